"""One panel of a scene in Bokeh: its image, its lines and its readout."""

from typing import Any

import numpy as np
from bokeh import models

from hookecho.dashboard.plots.base import compact
from hookecho.dashboard.scenes.lines import edges
from hookecho.dashboard.scenes.scales import NOT_OBSERVED, Scale
from hookecho.dashboard.scenes.scene import LINE_STYLES, Panel

_VALUE = "return isNaN(value) ? 'not observed' : String(+value.toPrecision(4))"
_ATTRIBUTION = "return isNaN(value) ? 'none' : (value > 0 ? '+' : '') + value.toPrecision(3)"


def panel_columns(panel: Panel, x: np.ndarray, y: np.ndarray, suffix: str = "") -> dict[str, Any]:
    """Return a panel's arrays and words, under names that end with `suffix`."""
    attribution = panel.attribution
    arrays = {
        "value": panel.values * panel.scale.factor,
        "saliency": np.full(panel.values.shape, np.nan) if attribution is None else attribution,
    }
    for name, points in panel.lines(x, y).items():
        arrays[f"{name}_x"] = points[:, 0]
        arrays[f"{name}_y"] = points[:, 1]
    columns: dict[str, Any] = {name: compact(array) for name, array in arrays.items()}
    columns |= {"label": panel.label, "units": panel.scale.units}
    return {name + suffix: value for name, value in columns.items()}


def one_row(columns: dict[str, Any]) -> dict[str, list[Any]]:
    """Return `panel_columns` as the data of a source. Bokeh can't send an empty array."""
    return {
        name: [value if len(value) or isinstance(value, str) else []]
        for name, value in columns.items()
    }


def colour_mapper(scale: Scale) -> Any:
    """Return the mapper that colours an image by a scale."""
    return models.LinearColorMapper(nan_color=NOT_OBSERVED, **scale.colouring()._asdict())


class PanelGlyphs:
    """Adds glyphs that share what they can, since each model slows every message to its page."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._rows = models.AllIndices()
        self._value = models.CustomJSHover(code=_VALUE)
        self._attribution = models.CustomJSHover(code=_ATTRIBUTION)

    def add(self, plot: Any, glyph: Any) -> Any:
        """Give a plot a glyph of the source, and return its renderer."""
        return plot.add_glyph(self._source, glyph, view=models.CDSView(filter=self._rows))

    def add_panel(
        self, plot: Any, x: np.ndarray, y: np.ndarray, mapper: Any, place: str, suffix: str = ""
    ) -> Any:
        """Give a plot the glyphs and readout of `panel_columns`, and return the image's glyph."""
        left, right = edges(x)
        bottom, top = edges(y)
        extent = {"x": left, "y": bottom, "dw": right - left, "dh": top - bottom}
        image = self.add(plot, models.Image(image=f"value{suffix}", color_mapper=mapper, **extent))
        for name, (colour, is_dashed) in LINE_STYLES.items():
            if f"{name}_x{suffix}" in self._source.data:
                style = {"line_color": colour, "line_dash": [3, 2] if is_dashed else []}
                self.add(
                    plot, models.MultiLine(xs=f"{name}_x{suffix}", ys=f"{name}_y{suffix}", **style)
                )
        readout = (
            f'<div style="font-size: 0.8em"><b>@value{suffix}{{custom}} @units{suffix}</b><br>'
            f"attribution @saliency{suffix}{{custom}}<br>{place}</div>"
        )
        formatters = {f"@value{suffix}": self._value, f"@saliency{suffix}": self._attribution}
        plot.add_tools(models.HoverTool(renderers=[image], tooltips=readout, formatters=formatters))
        return image.glyph
