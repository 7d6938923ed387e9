"""A study on the page: two maps that change on every key, the shares flagged, and the gallery."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hookecho.dashboard.plots import charts
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.scales import NEUTRAL, NOT_OBSERVED, RED, Scale
from hookecho.dashboard.scenes.scene import Panel
from hookecho.dashboard.scenes.study import TRUTH_COLOURS, Gallery, StudyScene, map_title
from hookecho.dashboard.scenes.study_map import StudyMap

_NOT_COMPARED = -1.0
_IMAGE = ("value", "importance", "distance", "verdict", "point", "x", "y", "dw", "dh")
# Images hold numbers, so the words for them travel beside them, and are looked up under the cursor.
_LOOK_UP = "return source.data[format][0][value] ?? ''"
_READOUT = (
    "<b>@verdict{verdicts}</b><br>"
    "@point{points} importance @importance{0.00}, distance @distance{0.00}"
)


def _colouring(scale: Scale) -> dict[str, Any]:
    """Return the properties of a colour mapper that shows negative values in grey."""
    return {"palette": list(scale.palette), "low": -1e-6, "high": scale.high}


def _columns(points: np.ndarray) -> dict[str, np.ndarray]:
    return {name: points[:, k].astype(np.float32) for k, name in enumerate("xy")}


class _MaskedMap:
    """An image with hatching, whose readout says which variant flagged the point."""

    def __init__(self, name: str) -> None:
        from bokeh import models, plotting

        def source(suffix: str, *columns: str) -> Any:
            return models.ColumnDataSource({k: [] for k in columns}, name=name + suffix)

        self._image = source("", *_IMAGE, "verdicts", "points")
        self._hatch = source(" hatch", "x", "y")
        self._moved = source(" moved", "x", "y")
        self._outlines = source(" outlines", "x", "y")
        self._target = source(" target", "x", "y")
        self._truth = source(" truth", "xs", "ys", "colour")
        self._mapper = models.LinearColorMapper(
            [NOT_OBSERVED], low=0, high=1, low_color=NOT_OBSERVED, nan_color=(0, 0, 0, 0)
        )
        self._map: StudyMap | None = None
        self._figure = figure = plotting.figure(
            name=f"panel {name}", title=" ", tools="", match_aspect=True, sizing_mode="stretch_both"
        )
        charts.dress(figure)

        def draw(glyph: Any, data: Any) -> Any:
            return figure.add_glyph(data, glyph, selection_glyph=None, nonselection_glyph=None)

        image = draw(models.Image(image="value", color_mapper=self._mapper), self._image)
        draw(models.Line(line_color="black", line_alpha=0.45, line_width=2.8), self._hatch)
        draw(models.Line(line_color="white", line_width=1.3), self._hatch)
        draw(models.Line(line_color=NEUTRAL, line_width=1.5), self._outlines)
        draw(models.MultiLine(line_color="colour", line_width=2.5, line_cap="square"), self._truth)
        draw(models.Scatter(size=4, fill_color="black", line_color="white"), self._moved)
        square = {"marker": "square", "size": 9, "fill_alpha": 0, "line_width": 2}
        draw(models.Scatter(line_color=RED, **square), self._target)
        charts.trim_renderers(figure)
        for extent in (figure.x_range, figure.y_range):
            extent.update(range_padding=0, renderers=[image])
        bar = models.ColorBar(
            color_mapper=self._mapper,
            height=8,
            padding=2,
            background_fill_alpha=0,
            major_label_text_color=NEUTRAL,
            major_label_text_font_size="10px",
        )
        figure.add_layout(bar, "below")
        words = models.CustomJSHover(args={"source": self._image}, code=_LOOK_UP)
        formatters = {"@verdict": words, "@point": words}
        figure.add_tools(
            models.HoverTool(renderers=[image], tooltips=_READOUT, formatters=formatters)
        )
        self.view = charts.empty_pane()

    def _move_to(self, place: StudyMap) -> None:
        self._map = place
        self._outlines.data = _columns(place.outlines)
        self._moved.data = _columns(np.reshape([each[:2] for each in place.moved], (-1, 2)))
        self._target.data = _columns(np.reshape(place.target or (), (-1, 2)))
        self._figure.aspect_scale = 1 / place.aspect
        self._figure.xaxis.axis_label = charts.plain_text(place.labels[0])
        self._figure.yaxis.axis_label = charts.plain_text(place.labels[1])

    def show(self, panel: Panel, scene: StudyScene) -> None:
        """Draw one of a scene's two maps."""
        place = scene.map
        if place is not self._map:
            self._move_to(place)
        is_unknown = np.isnan(panel.values) & (place.points >= 0)
        images = {
            "value": np.where(is_unknown, _NOT_COMPARED, panel.values),
            "importance": scene.importance.values,
            "distance": scene.distance.values,
            "verdict": scene.verdict,
            "point": place.points,
        }
        left, right, bottom, top = place.extent
        row = {name: np.ascontiguousarray(image, np.float32) for name, image in images.items()} | {
            "x": left,
            "y": bottom,
            "dw": right - left,
            "dh": top - bottom,
            "verdicts": scene.verdicts,
            "points": [f"{name}:" for *_, name in place.places],
        }
        self._image.data = {name: [value] for name, value in row.items()}
        self._hatch.data = _columns(place.hatching(panel.hatched))
        outlines = [_columns(points) for points in scene.truth.values()]
        self._truth.data = {
            "xs": [line["x"] for line in outlines],
            "ys": [line["y"] for line in outlines],
            "colour": [TRUTH_COLOURS[name] for name in scene.truth],
        }
        self._mapper.update(**_colouring(panel.scale))
        self._figure.title.text = charts.plain_text(map_title(panel))
        # The figure goes on the page only now, since it can't find its ranges without an image.
        if self.view.object is None:
            self.view.object = self._figure


def gallery_columns(gallery: Gallery, most: int = 10) -> int:
    """Return how many members go in a row, so that the rows are few and about equally full."""
    high, wide = gallery.images[0].shape
    most = most if high / wide > 0.6 else most // 2
    rows = -(-len(gallery.images) // most)
    return -(-len(gallery.images) // rows)


def _fill_gallery(figure: Any, gallery: Gallery, columns: int) -> None:
    mosaic, feet = gallery.mosaic(columns)
    image, names = figure.renderers
    high, wide = mosaic.shape
    image.data_source.data = {"image": [mosaic], "x": [0], "y": [0], "dw": [wide], "dh": [high]}
    image.glyph.color_mapper.update(**_colouring(gallery.scale))
    names.data_source.data = _columns(feet) | {"name": gallery.names}


def _finish_gallery(gallery: Gallery, columns: int, plot: Any, _: Any) -> None:
    from bokeh.models import DataRange1d

    figure = plot.state
    charts.dress(figure)
    figure.title.visible = bool(figure.title.text)
    figure.axis.visible = False
    figure.match_aspect = True
    figure.x_range = DataRange1d(range_padding=0)
    figure.y_range = DataRange1d(range_padding=0.02)
    figure.renderers[0].data_source.name = "gallery"
    charts.trim_renderers(figure)
    _fill_gallery(figure, gallery, columns)


def gallery_element(
    gallery: Gallery, columns: int, backends: Sequence[str] = charts.BACKENDS, title: str = ""
) -> Any:
    """Return a study's members as a HoloViews overlay of one image and their names.

    With a title it stands on its own, and so has a colour bar too.
    """
    hv = charts.holoviews(backends)
    mosaic, feet = gallery.mosaic(columns)
    high, wide = mosaic.shape
    colours: dict[str, Any] = {"cmap": list(gallery.scale.palette), "clim": (0, gallery.scale.high)}
    colours["colorbar"] = bool(title)
    image = hv.Image(mosaic[::-1], vdims="importance", bounds=(0, 0, wide, high))
    charts.styled(image, backends, bokeh=colours, matplotlib=colours | {"interpolation": "nearest"})
    names = charts.styled(
        hv.Labels((*feet.T, gallery.names), vdims="name"),
        backends,
        bokeh={"text_baseline": "top", "text_font_size": "0.9em", "text_color": NEUTRAL},
        matplotlib={"verticalalignment": "top", "size": 6, "color": "black"},
    )
    bare = {"xaxis": None, "yaxis": None, "title": title}
    hooks = [partial(_finish_gallery, gallery, columns)]
    return charts.styled(
        image * names,
        backends,
        bokeh=bare | {"hooks": hooks, "width": 900, "height": round(900 * high / wide)},
        matplotlib=bare | {"aspect": "equal", "show_frame": False, "fig_size": 250},
    )


class StudyPlots:
    """Shows a `StudyScene`. `importance`, `distance`, `shares` and `gallery` are Panel objects."""

    def __init__(self) -> None:
        self._importance = _MaskedMap("importance")
        self._distance = _MaskedMap("distance")
        self._shares = charts.ChartView()
        self._in_gallery: Gallery | None = None
        self.importance = self._importance.view
        self.distance = self._distance.view
        self.shares = self._shares.view
        self.gallery = charts.empty_pane()

    def painter(self, scene: StudyScene) -> Paint:
        """Prepare a scene, off the event loop. The gallery is sent only if it has changed."""
        gallery = scene.gallery
        columns = gallery_columns(gallery)
        figure = None
        if self._in_gallery is None:
            figure = charts.bokeh_figure(gallery_element(gallery, columns, ["bokeh"]))

        def paint() -> None:
            self._importance.show(scene.importance, scene)
            self._distance.show(scene.distance, scene)
            if self._in_gallery is None:
                self.gallery.object = figure
            elif gallery is not self._in_gallery:
                _fill_gallery(self.gallery.object, gallery, columns)
            self._in_gallery = gallery

        return in_turn(paint, self._shares.painter(scene.shares))
