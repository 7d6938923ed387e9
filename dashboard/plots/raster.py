"""A picture of a field, with its value and attribution under the cursor."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from bokeh import models
from matplotlib.colors import to_rgba_array

from hookecho.dashboard.plots.canvas import Canvas, Layer, Stroke, compact
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.scales import NOT_OBSERVED, Scale
from hookecho.dashboard.scenes.scene import LINE_STYLES, Panel

BLANK = -np.inf
"""The value of a pixel that is no part of any panel."""
_READOUT = "<b>@value{value}</b><br>attribution @attribution{attribution}<br>$x{place}"
_FORMAT = """
const [left, bottom, width, height] = extent
const column = Math.floor((special_vars.x - left) / width * across.length)
const row = Math.floor((special_vars.y - bottom) / height * up.length)
if (format == "place") return `${across[column]}, ${up[row]}`
if (format == "attribution") return isFinite(value) ? (value > 0 ? "+" : "") + value.toPrecision(3) : "none"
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


@lru_cache(64)
def _colour_table(scale: Scale) -> np.ndarray:
    """Return the colours for too low, for each step of the scale, for NaN and for `BLANK`."""
    colouring = scale.colouring()
    colours = [colouring.low_color, *colouring.palette, NOT_OBSERVED, "none"]
    return np.round(255 * to_rgba_array(colours)).astype(np.uint8).view(np.uint32)[:, 0]


def pixels(panel: Panel, rows: Any = slice(None), columns: Any = slice(None)) -> Pixels:
    """Return some of a panel's rows and columns, coloured by its scale."""
    value = compact(panel.values[rows][:, columns] * panel.scale.factor)
    palette, low, high, _ = panel.scale.colouring()
    step = np.clip(np.floor((value - low) / (high - low) * len(palette)), -1, len(palette) - 1) + 1
    step[np.isnan(value)] = -2
    step[value == BLANK] = -1
    attribution = np.full_like(value, np.nan)
    if panel.attribution is not None:
        attribution[:] = panel.attribution[rows][:, columns]
    return Pixels(_colour_table(panel.scale)[step.astype(int)], value, attribution)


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
        replace = self.replace({k: [v] for k, v in zip(self.source.data, values, strict=True)})

        def paint() -> None:
            replace()
            self._format.args = places._asdict()

        return paint
