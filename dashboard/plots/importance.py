"""The Variants page's plots: a map under its mask, a gallery of descriptions, and a curve of shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh import models

from hookecho.dashboard.plots import marks
from hookecho.dashboard.plots.base import (
    BLUE,
    GREEN,
    NEUTRAL,
    ORANGE,
    PURPLE,
    RED,
    chart,
    compact,
    empty,
)
from hookecho.dashboard.plots.scales import NOT_OBSERVED, Scale
from hookecho.dashboard.plots.study_maps import StudyMap
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render

NOT_COMPARED = -1.0
_KIND_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED)
_IMAGE = (
    "value",
    "importance",
    "distance",
    "verdict",
    "point",
    "x",
    "y",
    "dw",
    "dh",
    "verdicts",
    "points",
)
# Images hold numbers, so the words for them travel beside them, and are looked up under the cursor.
_LOOK_UP = "return source.data[format][0][value] ?? ''"
_NUMBERS = "importance @importance{0.00}, distance @distance{0.00}"
_READOUT = "<b>@verdict{verdicts}</b><br>@point{points} " + _NUMBERS


def _mapper(scale: Scale) -> dict[str, Any]:
    return scale.colouring() | {"low_color": NOT_OBSERVED, "low": -1e-6, "nan_color": (0, 0, 0, 0)}


class MaskedMap:
    """An image with hatching, whose readout says which variant flagged the point."""

    def __init__(self, name: str) -> None:
        self._image, self._hatch, self._target = empty(*_IMAGE), empty("x", "y"), empty("x", "y")
        self._image.name, self._hatch.name = name, f"{name} hatch"
        self._mapper, self._title, self._bar = (
            models.LinearColorMapper([NOT_OBSERVED]),
            Live(),
            Live(),
        )
        figure = chart(match_aspect=True, name=f"panel {name}")
        figure.grid.visible = False
        figure.x_range.range_padding = figure.y_range.range_padding = 0
        image = figure.image(
            "value", "x", "y", "dw", "dh", source=self._image, color_mapper=self._mapper
        )
        figure.x_range.renderers = figure.y_range.renderers = [image]
        figure.line("x", "y", source=self._hatch, color="white", width=1.3)
        figure.scatter(
            "x",
            "y",
            source=self._target,
            marker="square",
            size=9,
            fill_alpha=0,
            color=RED,
            line_width=2,
        )
        words = models.CustomJSHover(args={"source": self._image}, code=_LOOK_UP)
        formatters = {"@verdict": words, "@point": words}
        figure.add_tools(
            models.HoverTool(renderers=[image], tooltips=_READOUT, formatters=formatters)
        )
        self.view = layout.grid(
            self._title, layout.plot(figure), self._bar, rows="auto 1fr auto", gap=0
        )

    def prepare(
        self,
        maps: StudyMap,
        scale: Scale,
        layers: dict[str, np.ndarray],
        verdicts: list[str],
        hatched: np.ndarray | None,
    ) -> Paint:
        """`layers` are the value to colour and those to read out, over the description's points."""
        left, right, bottom, top = maps.extent
        points = np.arange(layers["value"].size).reshape(layers["value"].shape)
        data: dict[str, Any] = {
            k: [compact(maps.image(v))] for k, v in (layers | {"point": points}).items()
        }
        data |= {
            "x": [left],
            "y": [bottom],
            "dw": [right - left],
            "dh": [top - bottom],
            "verdicts": [verdicts],
        }
        data["points"] = [[] if maps.names is None else [f"{name}:" for name in maps.names]]
        lines = compact(
            marks.hatch(maps.x, maps.y, None if hatched is None else maps.image(hatched, False)).T
        )
        title, bar = (
            render("note", title=scale.title, text=scale.units),
            render("bars", rows=[[scale]]),
        )
        target = {
            axis: [] if maps.target is None else [maps.target[k]] for k, axis in enumerate("xy")
        }

        def paint() -> None:
            self._image.data, self._hatch.data = data, {"x": lines[0], "y": lines[1]}
            self._target.data, self._title.html, self._bar.html = target, title, bar
            self._mapper.update(**_mapper(scale))

        return paint


class Gallery:
    """Every member's description, on one colour scale."""

    def __init__(self) -> None:
        self._images, self._mapper = (
            empty("value", "x", "y", "dw", "dh", "name", "colour"),
            models.LinearColorMapper([NOT_OBSERVED]),
        )
        self._images.name = "gallery"
        self.figure = chart(match_aspect=True)
        self.figure.axis.visible = self.figure.grid.visible = False
        self.figure.outline_line_color = None
        self.figure.x_range.range_padding, self.figure.y_range.range_padding = 0, 0.08
        self.figure.image(
            "value", "x", "y", "dw", "dh", source=self._images, color_mapper=self._mapper
        )
        self.figure.text(
            "x",
            "y",
            "name",
            source=self._images,
            anchor="top_left",
            text_font_size="0.8em",
            text_color="colour",
        )

    def prepare(
        self, images: Sequence[np.ndarray], names: np.ndarray, failed: np.ndarray, scale: Scale
    ) -> Paint:
        tall = max(images[0].shape[0] / images[0].shape[1], 0.15)
        per_row = 10 if tall > 0.6 else 5
        row, column = np.divmod(np.arange(len(images)), per_row)
        data = {
            "value": [compact(image) for image in images],
            "x": 1.05 * column,
            "y": -(tall + 0.2) * row,
            "dw": np.ones(len(images)),
            "dh": np.full(len(images), tall),
            "name": [
                f"{name} (failed)" if bad else name for name, bad in zip(names, failed, strict=True)
            ],
            "colour": [RED if bad else NEUTRAL for bad in failed],
        }

        def paint() -> None:
            self._images.data = data
            self._mapper.update(**_mapper(scale))

        return paint


class Shares:
    """The share flagged against the threshold, for each type of variant."""

    def __init__(self) -> None:
        self._lines, self._key = empty("xs", "ys", "colour"), Live()
        figure = chart(x_range=(0, 1), y_range=(0, 1.02), x_axis_label="Threshold")
        figure.yaxis.formatter, figure.min_border_right = (
            models.NumeralTickFormatter(format="0%"),
            10,
        )
        figure.multi_line("xs", "ys", color="colour", line_width=2, source=self._lines)
        figure.add_layout(span := models.Span(location=0.5, dimension="height", line_color=NEUTRAL))
        self._span = span
        self.view = layout.grid(self._key, layout.plot(figure), rows="auto 1fr", gap=2)

    def prepare(self, distances: dict[str, np.ndarray], threshold: float) -> Paint:
        thresholds = np.r_[threshold, np.linspace(0, 1, 51)]
        known = [np.sort(each[np.isfinite(each)]) for each in distances.values()]
        shares: list[Any] = [
            1 - each.searchsorted(thresholds, "right") / (len(each) or np.nan) for each in known
        ]
        colours = [_KIND_COLOURS[k % len(_KIND_COLOURS)] for k in range(len(shares))]
        lines = {
            "xs": [thresholds[1:]] * len(shares),
            "ys": [each[1:] for each in shares],
            "colour": colours,
        }
        key = render(
            "shares", rows=zip(distances, colours, (each[0] for each in shares), strict=True)
        )

        def paint() -> None:
            self._lines.data, self._key.html, self._span.location = lines, key, threshold

        return paint
