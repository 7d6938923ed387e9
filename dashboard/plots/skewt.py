"""A skew-T log-p diagram, with a narrow plot beside it on the same pressure axis."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from bokeh import models

from hookecho.core.weather.thermo import FREEZING, KNOT
from hookecho.dashboard.plots import barbs
from hookecho.dashboard.plots.base import chart, compact, empty, reset_on_double_click
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.scales import BLUE, GREEN, NEUTRAL, ORANGE, RED
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.sounding import parcel_levels

_SKEW = 35.0
"""Degrees to the right for each e-folding of pressure."""
_BOTTOM_PA = 1.07e5
_TOP_PA = 1.45e4
_USUAL_SPAN = (-28.0, 50.0)
"""In °C at 1000 hPa. It widens for a sounding that would leave it."""
_ISOBARS = (1000, 850, 700, 500, 400, 300, 200, 150)
_BARB_COUNT = 16
_COLUMNS = ("y", "t", "td", "hpa", "km", "temperature", "dewpoint", "direction", "knots")
_READOUT = (
    "@hpa{0} hPa, @km{0.0} km<br>T @temperature{0.0} °C, Td @dewpoint{0.0} °C<br>"
    "wind @direction{0}° @knots{0} kt"
)


def log_p(pressure: Any) -> Any:
    """Return the diagram's vertical coordinate, from Pa."""
    return np.log(1e5 / pressure)


def skewed(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Return the diagram's horizontal coordinate, from K and Pa."""
    return temperature - FREEZING + _SKEW * log_p(pressure)


@cache
def guide_lines() -> list[tuple[list[np.ndarray], list[np.ndarray], str]]:
    """Return the isotherms, dry adiabats and moist adiabats, each with its colour."""
    from hookecho.core.weather.indices import adiabats

    p = np.geomspace(_BOTTOM_PA, _TOP_PA, 20)
    families = [
        (np.arange(-130, 51, 10)[:, None] + np.full(p.shape, FREEZING), NEUTRAL),
        (adiabats(p, np.arange(-40, 161, 20) + FREEZING, moist=False), ORANGE),
        (adiabats(p, np.arange(0, 33, 8) + FREEZING, moist=True), BLUE),
    ]
    return [
        ([compact(skewed(line, p)) for line in lines], [compact(log_p(p))] * len(lines), colour)
        for lines, colour in families
    ]


def trace(profile: xr.Dataset | None) -> dict[str, Any]:
    """Return a profile as the columns of a data source."""
    if profile is None:
        return {name: [] for name in _COLUMNS}
    names = ("pressure", "height", "temperature", "dewpoint", "u_wind", "v_wind")
    p, height, t, td, u, v = (profile.variables[name].values for name in names)
    columns = {
        "y": log_p(p),
        "t": skewed(t, p),
        "td": skewed(td, p),
        "hpa": p / 100,
        "km": height / 1000,
        "temperature": t - FREEZING,
        "dewpoint": td - FREEZING,
        "direction": np.degrees(np.arctan2(-u, -v)) % 360,
        "knots": np.hypot(u, v) / KNOT,
    }
    return {name: compact(values) for name, values in columns.items()}


def _span(columns: dict[str, Any]) -> tuple[float, float]:
    """Return a range of x that holds both traces."""
    inside = np.asarray(columns["y"]) < log_p(_TOP_PA)
    x = np.r_[np.asarray(columns["t"])[inside], np.asarray(columns["td"])[inside]]
    left = np.fmin.reduce(x - 2, initial=_USUAL_SPAN[0])
    right = np.fmax.reduce(x + 10, initial=_USUAL_SPAN[1])
    return float(np.floor(left)), float(np.ceil(right))


def _barbs(columns: dict[str, Any], x: float) -> dict[str, Any]:
    y, knots, direction = (np.asarray(columns[name]) for name in ("y", "knots", "direction"))
    known = np.flatnonzero(np.isfinite(knots) & (y < log_p(_TOP_PA)))
    if len(known):
        wanted = np.linspace(y[known[0]], log_p(_TOP_PA), _BARB_COUNT)
        known = np.unique(known[np.abs(y[known] - wanted[:, None]).argmin(axis=1)])
    return {
        "x": [x] * len(known),
        "y": y[known].tolist(),
        "url": [barbs.barb(speed) for speed in knots[known]],
        "angle": (-np.radians(direction[known])).tolist(),
    }


def _parcel(indices: xr.Dataset | None) -> dict[str, Any]:
    """Return the virtual temperatures of the parcel and its surroundings, which CAPE lies between."""
    if indices is None:
        return {"parcel": [], "virtual": [], "y": []}
    pressure = indices.variables["pressure"].values
    names = {"parcel": "parcel_virtual_temperature", "virtual": "virtual_temperature"}
    lines = {key: skewed(indices.variables[name].values, pressure) for key, name in names.items()}
    return {key: compact(values) for key, values in (lines | {"y": log_p(pressure)}).items()}


class SkewT:
    """Temperature red, dewpoint green, the parcel dashed, and barbs in knots.

    Attributes
    ----------
    figure, side
        The diagram, and the empty plot beside it, whose x range is `side_range`.
    """

    def __init__(self, side_range: Any) -> None:
        heights = log_p(_BOTTOM_PA), log_p(_TOP_PA)
        y_range = models.Range1d(*heights, bounds=heights)
        frame = {"min_border_bottom": 24, "min_border_top": 4, "y_range": y_range}
        x_range = models.Range1d(*_USUAL_SPAN, bounds=_USUAL_SPAN)
        figure = chart(x_range=x_range, tools="pan,wheel_zoom", name="skewt", **frame)
        figure.toolbar.active_scroll = figure.select_one(models.WheelZoomTool)
        reset_on_double_click(figure)
        self.figure = figure
        self.side = chart(x_range=side_range, y_axis_location=None, **frame)
        self.side.grid.visible = False
        figure.xgrid.visible = False
        ticks = {float(log_p(100 * hpa)): str(hpa) for hpa in _ISOBARS}
        figure.yaxis.ticker = list(ticks)
        figure.yaxis.major_label_overrides = ticks
        figure.ygrid.ticker = list(ticks)
        figure.xaxis.formatter = models.PrintfTickFormatter(format="%d°")
        for xs, ys, colour in guide_lines():
            figure.multi_line(xs, ys, color=colour, alpha=0.28)

        self._main = empty(*_COLUMNS)
        self._main.name = "sounding"
        self._parcel = empty("parcel", "virtual", "y")
        self._barbs = empty("x", "y", "url", "angle")
        self._levels = empty("x", "y", "text")
        figure.line("parcel", "y", source=self._parcel, color=NEUTRAL, width=2, line_dash=[5, 3])
        figure.line("virtual", "y", source=self._parcel, color=RED, line_dash=[1, 2])
        line = self.add_trace(self._main, width=2.2)
        size = {"w": barbs.SIZE, "h": barbs.SIZE, "w_units": "screen", "h_units": "screen"}
        figure.image_url(
            "url", "x", "y", angle="angle", anchor="center", source=self._barbs, **size
        )
        words = {"text_font_size": "10px", "text_color": NEUTRAL, "text_baseline": "middle"}
        figure.text("x", "y", "text", source=self._levels, **words)
        readout = {"tooltips": _READOUT, "mode": "hline", "line_policy": "nearest"}
        figure.add_tools(models.HoverTool(renderers=[line], **readout))

    def add_trace(self, source: Any = None, colour: str = "", **style: Any) -> Any:
        """Draw the temperature and dewpoint of `trace` columns, and return the first's line."""
        source = source or empty(*_COLUMNS)
        self.figure.line("td", "y", source=source, color=colour or GREEN, **style)
        return self.figure.line("t", "y", source=source, color=colour or RED, **style)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare a sounding with its parcel, off the event loop."""
        columns = trace(sounding.profile if sounding else None)
        span = _span(columns)
        left, right = span
        winds = _barbs(columns, right - (right - left) / 13)
        parcel = _parcel(sounding.indices if sounding else None)
        levels = parcel_levels(sounding) if sounding else {}
        labels = {
            "x": [left] * len(levels),
            "y": [log_p(pressure) for pressure in levels.values()],
            "text": [f"— {name}" for name in levels],
        }

        def paint() -> None:
            if self.figure.x_range.bounds != span:
                ends = {"start": left, "end": right, "reset_start": left, "reset_end": right}
                self.figure.x_range.update(bounds=span, **ends)
            self._main.data = columns
            self._barbs.data = winds
            self._parcel.data = parcel
            self._levels.data = labels

        return paint
