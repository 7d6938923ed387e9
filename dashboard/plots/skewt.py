"""A skew-T log-p diagram, with a narrow plot beside it on the same pressure axis."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from bokeh import models

from hookecho.core.weather.thermo import FREEZING, KNOT
from hookecho.dashboard.plots import barbs
from hookecho.dashboard.plots.canvas import (
    Canvas,
    Labels,
    Layer,
    Lines,
    Stroke,
    Words,
    add_boxes,
    compact,
    fixed_range,
    set_range,
)
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.lines import joined
from hookecho.dashboard.scenes.scales import BLUE, GREEN, NEUTRAL, ORANGE, RED
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.sounding import parcel_levels
from hookecho.dashboard.scenes.words import number

_SKEW = 35.0
"""Degrees to the right for each e-folding of pressure."""
_BOTTOM_PA = 1.07e5
_TOP_PA = 1.45e4
_USUAL_SPAN = (-28.0, 50.0)
"""In °C at 1000 hPa. It widens for a sounding that would leave it."""
_ISOBARS = (1000, 850, 700, 500, 400, 300, 200, 150)
_BARB_COUNT = 16
_READOUT_COUNT = 150


def log_p(pressure: Any) -> Any:
    """Return the diagram's vertical coordinate, from Pa."""
    return np.log(1e5 / pressure)


def skewed(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Return the points of a line on the diagram, from K and Pa."""
    y = log_p(pressure)
    return np.c_[temperature - FREEZING + _SKEW * y, y]


@cache
def guide_lines() -> list[Stroke]:
    """Return the isobars and isotherms, the dry adiabats and the moist adiabats."""
    from hookecho.core.weather.indices import adiabats

    pressure = np.geomspace(_BOTTOM_PA, _TOP_PA, 20)
    ends = pressure[[0, -1]]
    straight = [skewed(np.full(2, FREEZING + celsius), ends) for celsius in range(-130, 51, 10)]
    straight += [skewed(np.array([100, 400]), np.full(2, 100 * hpa)) for hpa in _ISOBARS]
    dry = adiabats(pressure, np.arange(-40, 161, 20) + FREEZING, moist=False)
    moist = adiabats(pressure, np.arange(0, 33, 8) + FREEZING, moist=True)
    families = {
        NEUTRAL: straight,
        ORANGE: [skewed(line, pressure) for line in dry],
        BLUE: [skewed(line, pressure) for line in moist],
    }
    return [Stroke(joined(lines), colour, alpha=0.28) for colour, lines in families.items()]


class Levels(NamedTuple):
    """A profile in the units that forecasters use."""

    hpa: np.ndarray
    km: np.ndarray
    temperature: np.ndarray
    dewpoint: np.ndarray
    direction: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, profile: xr.Dataset | None) -> "Levels":
        """Return a profile's levels, or none."""
        names = ("pressure", "height", "temperature", "dewpoint", "u_wind", "v_wind")
        arrays = [np.empty(0) if profile is None else profile.variables[k].values for k in names]
        pressure, height, temperature, dewpoint, u, v = arrays
        return cls(
            pressure / 100,
            height / 1000,
            temperature - FREEZING,
            dewpoint - FREEZING,
            np.degrees(np.arctan2(-u, -v)) % 360,
            np.hypot(u, v) / KNOT,
        )

    @property
    def y(self) -> np.ndarray:
        """The diagram's vertical coordinate."""
        return log_p(100 * self.hpa)

    def strokes(self, colour: str = "", **style: Any) -> list[Stroke]:
        """Return the dewpoint and the temperature, in green and red unless a colour is given."""
        return [
            Stroke(skewed(celsius + FREEZING, 100 * self.hpa), colour or usual, **style)
            for celsius, usual in ((self.dewpoint, GREEN), (self.temperature, RED))
        ]

    def nearest(self, count: int, among: np.ndarray | bool = True) -> np.ndarray:
        """Return the places of at most `count` levels, evenly spread over the diagram."""
        found = np.flatnonzero(among & (self.y < log_p(_TOP_PA)))
        if not len(found):
            return found
        wanted = np.linspace(self.y[found[0]], log_p(_TOP_PA), count)
        return np.unique(found[np.abs(self.y[found] - wanted[:, None]).argmin(axis=1)])


def bands(y: np.ndarray, notes: list[str]) -> dict[str, Any] | None:
    """Return invisible boxes across a plot, each of which shows the note of the level that it holds."""
    if not notes:
        return None
    borders = np.r_[y[0] - 0.01, (y[1:] + y[:-1]) / 2, y[-1] + 0.01]
    return {
        "left": np.full(len(y), -1000, np.float32),
        "right": np.full(len(y), 1000, np.float32),
        "bottom": compact(borders[:-1]),
        "top": compact(borders[1:]),
        "colour": np.zeros(len(y), np.uint32),
        "note": notes,
    }


def _readout(levels: Levels) -> dict[str, Any] | None:
    chosen = levels.nearest(_READOUT_COUNT)
    notes = [
        f"{hpa:.0f} hPa, {km:.1f} km: T {number(temperature, 1)} °C, Td {number(dewpoint, 1)} °C, "
        f"wind {number(direction)}° {number(knots)} kt"
        for hpa, km, temperature, dewpoint, direction, knots in np.transpose(levels)[chosen]
    ]
    return bands(levels.y[chosen], notes)


def _span(traces: Sequence[Stroke]) -> tuple[float, float]:
    """Return a range of x that holds every trace, and leaves room for the barbs."""
    x, y = np.concatenate([trace.points for trace in traces]).T
    x = x[y < log_p(_TOP_PA)]
    left = np.fmin.reduce(x - 2, initial=_USUAL_SPAN[0])
    right = np.fmax.reduce(x + 10, initial=_USUAL_SPAN[1])
    return float(np.floor(left)), float(np.ceil(right))


def _barbs(levels: Levels, x: float) -> dict[str, Any]:
    chosen = levels.nearest(_BARB_COUNT, np.isfinite(levels.knots))
    return {
        "x": [x] * len(chosen),
        "y": levels.y[chosen].tolist(),
        "url": [barbs.barb(speed) for speed in levels.knots[chosen]],
        "angle": (-np.radians(levels.direction[chosen])).tolist(),
    }


def _parcel(indices: xr.Dataset | None) -> list[Stroke]:
    """Return the virtual temperatures of the parcel and its surroundings, which CAPE lies between."""
    if indices is None:
        return []
    names = ("pressure", "parcel_virtual_temperature", "virtual_temperature")
    pressure, parcel, surroundings = (indices.variables[name].values for name in names)
    return [
        Stroke(skewed(parcel, pressure), NEUTRAL, width=2, dash=(5, 3)),
        Stroke(skewed(surroundings, pressure), RED, dash=(1, 2)),
    ]


class SkewT:
    """Temperature red, dewpoint green, the parcel dashed, and barbs in knots.

    Attributes
    ----------
    canvas, side : Canvas
        The diagram, and the empty plot beside it.
    """

    def __init__(self) -> None:
        heights = fixed_range(log_p(_BOTTOM_PA), log_p(_TOP_PA))
        frame = {"y_range": heights, "min_border_bottom": 24, "min_border_top": 4}
        self.canvas = Canvas("skew-T", fixed_range(*_USUAL_SPAN), min_border_right=8, **frame)
        self.side = Canvas("beside the skew-T", **frame)
        self.canvas.allow_zoom()
        self.canvas.add_axis("left", {float(log_p(100 * hpa)): str(hpa) for hpa in _ISOBARS})
        self.canvas.add_axis("below", formatter=models.PrintfTickFormatter(format="%d°"))
        self.lines = Lines(self.canvas)
        size = {"w": barbs.SIZE, "h": barbs.SIZE, "w_units": "screen", "h_units": "screen"}
        picture = models.ImageURL(url="url", x="x", y="y", angle="angle", anchor="center", **size)
        self._barbs = Layer(self.canvas, "barbs", picture, ["x", "y", "url", "angle"])
        self._labels = Labels(self.canvas)
        self._readout = add_boxes(self.canvas)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare a sounding, with its parcel and any profiles behind it, off the event loop."""
        levels = Levels.of(sounding.profile if sounding else None)
        traces = levels.strokes(width=2.2)
        for other in sounding.others if sounding else ():
            dash = (2, 2) if other.colour else ()
            traces = [*Levels.of(other.profile).strokes(other.colour, dash=dash), *traces]
        left, right = _span(traces)
        parcel = _parcel(sounding.indices if sounding else None)
        named = parcel_levels(sounding) if sounding else {}
        # The LFC's leader is longer, so that its label never lies on the LCL's.
        labels = [
            Words(left, log_p(at), f"{'————' if name == 'LFC' else '—'} {name}", "center_left")
            for name, at in named.items()
        ]
        return in_turn(
            lambda: set_range(self.canvas.plot.x_range, left, right),
            self.lines.painter([*guide_lines(), *parcel, *traces]),
            self._barbs.replace(_barbs(levels, right - (right - left) / 13)),
            self._labels.painter(labels),
            self._readout.replace(_readout(levels)),
        )
