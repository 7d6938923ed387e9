"""A skew-T with the sounding's attribution beside it, or with an optimisation's change."""

from typing import Any

import numpy as np
from bokeh import models

from hookecho.core.dataset.fields import SOUNDING_FIELDS
from hookecho.dashboard.layout import grids
from hookecho.dashboard.plots.base import compact, empty
from hookecho.dashboard.plots.skewt import SkewT, log_p, trace
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import scales
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.sounding import Strip, attribution_strip

_CELLS = ("left", "right", "bottom", "top", "colour", "field", "km", "saliency")
_CHANGES = {"temperature": scales.RED, "dewpoint": scales.GREEN, "knots": scales.BLUE}


def _cells(strip: Strip | None) -> dict[str, Any]:
    if strip is None:
        return {name: [] for name in _CELLS}
    count = len(strip.fields)
    levels = len(strip.km)
    y = log_p(strip.borders)
    left = np.repeat([list(SOUNDING_FIELDS).index(field.name) for field in strip.fields], levels)
    values = strip.values.ravel()
    return {
        "left": compact(left),
        "right": compact(left + 1),
        "bottom": compact(np.tile(y[:-1], count)),
        "top": compact(np.tile(y[1:], count)),
        "colour": scales.signed_scale(scales.largest(values)).colour(values).tolist(),
        "field": np.repeat([field.title for field in strip.fields], levels).tolist(),
        "km": compact(np.tile(strip.km, count)),
        "saliency": compact(values),
    }


class AttributedSkewT:
    """A skew-T, with a column of coloured cells for each of the sounding's fields."""

    def __init__(self) -> None:
        self._skewt = SkewT(models.Range1d(0, len(SOUNDING_FIELDS)))
        side = self._skewt.side
        ticks = {k + 0.5: field.short for k, field in enumerate(SOUNDING_FIELDS.values())}
        side.xaxis.ticker = list(ticks)
        side.xaxis.major_label_overrides = ticks
        words = {"text_font_size": "10px", "text_color": scales.NEUTRAL, "anchor": "top_center"}
        side.text(len(ticks) / 2, side.y_range.end, ["attribution"], y_offset=3, **words)
        self._cells = empty(*_CELLS)
        self._cells.name = "sounding saliency"
        side.quad("left", "right", "top", "bottom", color="colour", source=self._cells)
        tip = "@field at @km{0.00} km: @saliency{%+.2g}"
        side.add_tools(models.HoverTool(tooltips=tip, formatters={"@saliency": "printf"}))
        plots = grids.plot(self._skewt.figure), grids.plot(side)
        self.view = grids.grid(*plots, columns="1fr 84px", gap=0)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare a sounding, off the event loop."""
        cells = _cells(attribution_strip(sounding) if sounding else None)

        def paint() -> None:
            self._cells.data = cells
            self._skewt.side.visible = bool(len(cells["left"]))

        return in_turn(self._skewt.painter(sounding), paint)


class ChangedSkewT:
    """An optimised sounding over its original and a pinned one, with the change beside them."""

    def __init__(self) -> None:
        self._skewt = SkewT(models.Range1d(-1, 1))
        self._original = self._skewt.add_trace(width=1, alpha=0.8).data_source
        pinned = self._skewt.add_trace(colour=scales.PURPLE, width=1.5, line_dash=[2, 2])
        self._pinned = pinned.data_source
        self._change = empty("y", "km", *_CHANGES)
        side = self._skewt.side
        side.xaxis.ticker.desired_num_ticks = 3
        side.add_layout(models.Span(location=0, dimension="height", line_color=scales.NEUTRAL))
        lines = [side.line(name, "y", source=self._change, color=c) for name, c in _CHANGES.items()]
        tip = "@km{0.0} km: T @temperature{+0.0} K, Td @dewpoint{+0.0} K, speed @knots{+0.0} kt"
        side.add_tools(models.HoverTool(renderers=lines[:1], tooltips=tip, mode="hline"))
        plots = grids.plot(self._skewt.figure), grids.plot(side)
        self.view = grids.grid(*plots, columns="3fr 1fr", gap=0)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare the sounding of an optimisation's scene, off the event loop."""
        others = {each.label: each.profile for each in sounding.others} if sounding else {}
        before = trace(others.get("Original"))
        after = trace(sounding.profile if sounding else None)
        pinned = trace(others.get("Pinned"))
        change = {name: np.subtract(after[name], before[name]) for name in _CHANGES}
        reach = 1.2 * scales.round_up(max(1.0, *map(scales.largest, change.values())))

        def paint() -> None:
            self._skewt.side.x_range.update(start=-reach, end=reach)
            self._original.data = before
            self._pinned.data = pinned
            self._change.data = change | {"y": after["y"], "km": after["km"]}

        return in_turn(self._skewt.painter(sounding), paint)
