"""A skew-T log-p diagram, with a narrow plot beside it on the same pressure axis."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from bokeh import models

from hookecho.core.weather.thermo import FREEZING, KNOT
from hookecho.dashboard.plots import barbs
from hookecho.dashboard.plots.base import (
    BLUE,
    GREEN,
    NEUTRAL,
    ORANGE,
    RED,
    chart,
    compact,
    empty,
    reset_on_double_click,
)

_SKEW = 35.0  # °C to the right for each e-folding of pressure
_BOTTOM, _TOP = 1.07e5, 1.45e4  # Pa
_LEFT, _RIGHT = -28.0, 50.0  # °C at 1000 hPa
_ISOBARS = (1000, 850, 700, 500, 400, 300, 200, 150)
_BARBS = 16
_COLUMNS = ("y", "t", "td", "hpa", "km", "temperature", "dewpoint", "direction", "knots")
_READOUT = (
    "@hpa{0} hPa, @km{0.0} km<br>T @temperature{0.0} °C, Td @dewpoint{0.0} °C<br>"
    "wind @direction{0}° @knots{0} kt"
)


def log_p(pressure: Any) -> Any:
    """The diagram's vertical coordinate."""
    return np.log(1e5 / pressure)


def skewed(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """The diagram's horizontal coordinate, from K and Pa."""
    return temperature - FREEZING + _SKEW * log_p(pressure)


@cache
def guide_lines() -> list[tuple[list[np.ndarray], list[np.ndarray], str]]:
    """Isotherms, dry adiabats and moist adiabats, each with its colour."""
    from hookecho.core.weather.indices import adiabats

    p = np.geomspace(_BOTTOM, _TOP, 20)
    families = [
        (np.arange(-100, 51, 10)[:, None] + FREEZING + 0 * p, NEUTRAL),
        (adiabats(p, np.arange(-20, 161, 20) + FREEZING, moist=False), ORANGE),
        (adiabats(p, np.arange(0, 33, 8) + FREEZING, moist=True), BLUE),
    ]
    return [
        ([compact(skewed(line, p)) for line in lines], [compact(log_p(p))] * len(lines), colour)
        for lines, colour in families
    ]


def trace(profile: xr.Dataset | None) -> dict[str, Any]:
    """A profile as the columns of a data source."""
    if profile is None:
        return {name: [] for name in _COLUMNS}
    names = ("pressure", "height", "temperature", "dewpoint", "u_wind", "v_wind")
    p, height, t, td, u, v = (profile[name].values for name in names)
    columns = [log_p(p), skewed(t, p), skewed(td, p), p / 100, height / 1000, t - FREEZING]
    columns += [td - FREEZING, np.degrees(np.arctan2(-u, -v)) % 360, np.hypot(u, v) / KNOT]
    return dict(zip(_COLUMNS, map(compact, columns), strict=True))


def _barbs(columns: dict[str, Any]) -> dict[str, Any]:
    y, knots, direction = (np.asarray(columns[name]) for name in ("y", "knots", "direction"))
    known = np.flatnonzero(np.isfinite(knots) & (y < log_p(_TOP)))
    if len(known):
        wanted = np.linspace(y[known[0]], log_p(_TOP), _BARBS)
        known = np.unique(known[np.abs(y[known] - wanted[:, None]).argmin(axis=1)])
    pictures = [barbs.barb(speed) for speed in knots[known]]
    return {"y": y[known], "url": pictures, "angle": -np.radians(direction[known])}


class SkewT:
    """Temperature red, dewpoint green, the parcel dashed, and barbs in knots."""

    def __init__(self, side_range: Any) -> None:
        spans = (_LEFT, _RIGHT), (log_p(_BOTTOM), log_p(_TOP))
        x_range, y_range = (models.Range1d(*span, bounds=span) for span in spans)
        frame = {"min_border_bottom": 24, "min_border_top": 4, "y_range": y_range}
        self.figure = chart(x_range=x_range, tools="pan,wheel_zoom", name="skewt", **frame)
        self.figure.toolbar.active_scroll = self.figure.select_one(models.WheelZoomTool)
        reset_on_double_click(self.figure)
        self.side = chart(x_range=side_range, y_axis_location=None, **frame)
        self.side.grid.visible = self.figure.xgrid.visible = False
        ticks = {float(log_p(100 * hpa)): str(hpa) for hpa in _ISOBARS}
        self.figure.yaxis.ticker, self.figure.yaxis.major_label_overrides = list(ticks), ticks
        self.figure.ygrid.ticker = list(ticks)
        self.figure.xaxis.formatter = models.PrintfTickFormatter(format="%d°")
        for xs, ys, colour in guide_lines():
            self.figure.multi_line(xs, ys, color=colour, alpha=0.28)

        self._main, self._parcel = empty(*_COLUMNS), empty("x", "y")
        self._main.name = "sounding"
        self._barbs, self._levels = empty("y", "url", "angle"), empty("y", "text")
        self.figure.line("x", "y", source=self._parcel, color=NEUTRAL, width=2, line_dash=[5, 3])
        line = self.add_trace(self._main, width=2.2)
        size = {"w": barbs.SIZE, "h": barbs.SIZE, "w_units": "screen", "h_units": "screen"}
        self.figure.image_url(
            "url", _RIGHT - 6, "y", angle="angle", anchor="center", source=self._barbs, **size
        )
        self.figure.segment(_LEFT, "y", _LEFT + 4, "y", source=self._levels, color=NEUTRAL, width=2)
        words = {"text_font_size": "10px", "text_color": NEUTRAL, "text_baseline": "middle"}
        self.figure.text(_LEFT + 5, "y", "text", source=self._levels, **words)
        self.figure.add_tools(
            models.HoverTool(
                renderers=[line], tooltips=_READOUT, mode="hline", line_policy="nearest"
            )
        )

    def add_trace(self, source: Any = None, colour: str = "", **style: Any) -> Any:
        """Draw the temperature and dewpoint of `trace` columns. Returns the temperature's line."""
        source = source or empty(*_COLUMNS)
        self.figure.line("td", "y", source=source, color=colour or GREEN, **style)
        return self.figure.line("t", "y", source=source, color=colour or RED, **style)

    def show(self, columns: dict[str, Any], indices: xr.Dataset | None = None) -> None:
        """Show a `trace`, with the parcel and its levels if `indices` are given."""
        self._main.data, self._barbs.data = columns, _barbs(columns)
        parcel: dict[str, Any] = {"x": [], "y": []}
        levels = {}
        if indices is not None:
            pressure = indices["pressure"].values
            parcel = {
                "x": skewed(indices["parcel_temperature"].values, pressure),
                "y": log_p(pressure),
            }
            found = {
                name: float(indices[f"{name.lower()}_pressure"]) for name in ("LCL", "LFC", "EL")
            }
            levels = {name: log_p(value) for name, value in found.items() if np.isfinite(value)}
            if levels.get("LFC", np.inf) - levels.get("LCL", 0) < 0.05:
                levels["LCL, LFC"] = (levels.pop("LFC") + levels.pop("LCL")) / 2
        self._parcel.data = parcel
        self._levels.data = {"y": list(levels.values()), "text": list(levels)}
