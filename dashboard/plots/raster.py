"""A picture of a field, with its value and attribution under the cursor."""

from typing import Any, NamedTuple

import numpy as np
from bokeh import models

from hookecho.dashboard.plots.canvas import Canvas, Layer, Stroke, compact
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.scene import LINE_STYLES, Panel

_READOUT = "<b>@value{value}</b><br>attribution @attribution{attribution}<br>$x{place}"
_FORMAT = """
const [left, bottom, width, height] = extent
const column = Math.floor((special_vars.x - left) / width * across.length)
const row = Math.floor((special_vars.y - bottom) / height * up.length)
if (format == "place" && radar.length) {
  const [east, north] = [parseFloat(across[column]) - radar[0], parseFloat(up[row]) - radar[1]]
  const azimuth = (Math.atan2(east, north) * 180 / Math.PI + 360) % 360
  return `${azimuth.toFixed(1)}°, ${Math.hypot(east, north).toFixed(1)} km from the radar`
}
if (format == "place") return `${across[column]}, ${up[row]}`
if (format == "attribution") return isFinite(value) ? (value > 0 ? "+" : "") + value.toPrecision(3) : "none"
if (value == -Infinity) return "outside the panel"
if (Math.abs(value) > 1e30) return value > 0 ? "range folded" : "no echo"
return isFinite(value) ? `${+value.toPrecision(4)} ${units[column]}` : "not observed"
"""


class Pixels(NamedTuple):
    """Arrays of (y, x), whose first row is the lowest. `value` is in the units that are shown."""

    colour: np.ndarray
    value: np.ndarray
    attribution: np.ndarray


class Places(NamedTuple):
    """Where a picture is, and the words for each of its columns and rows."""

    extent: list[float]
    """Its left, bottom, width and height, in the plot's coordinates."""
    across: list[str]
    up: list[str]
    units: list[str]
    radar: tuple[float, ...] = ()
    """Where the radar is, if places are to be given by their azimuth and range."""


def pixels(panel: Panel, rows: Any = slice(None), columns: Any = slice(None)) -> Pixels:
    """Return some of a panel's rows and columns, coloured by its scale."""
    value = compact(panel.raster(panel.values, rows, columns) * panel.scale.factor)
    attribution = np.full_like(value, np.nan)
    if panel.attribution is not None:
        attribution[:] = panel.raster(panel.attribution, rows, columns)
    return Pixels(panel.scale.picture(value), value, attribution)


def panel_strokes(lines: dict[str, np.ndarray]) -> list[Stroke]:
    """Give the result of `Panel.lines` its colours and dashes."""
    return [
        Stroke(lines[name], colour, dash=(3, 2) if is_dashed else ())
        for name, (colour, is_dashed) in LINE_STYLES.items()
        if name in lines
    ]


class Raster(Layer):
    """A plot's one picture."""

    def __init__(self, canvas: Canvas) -> None:
        glyph = models.ImageRGBA(image="colour", x="x", y="y", dw="width", dh="height")
        super().__init__(canvas, "picture", glyph, [*Pixels._fields, "x", "y", "width", "height"])
        self._format = models.CustomJSHover(code=_FORMAT)
        formatters = dict.fromkeys(["@value", "@attribution", "$x"], self._format)
        readout = models.HoverTool(
            renderers=[self.renderer], tooltips=_READOUT, formatters=formatters
        )
        canvas.plot.add_tools(readout)

    def painter(self, picture: Pixels, places: Places) -> Paint:
        """Prepare a picture, off the event loop."""
        values = [*picture, *places.extent]
        replace = self.replace({k: [v] for k, v in zip(self.columns, values, strict=True)})

        def paint() -> None:
            replace()
            self._format.args = places._asdict()

        return paint
