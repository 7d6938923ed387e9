"""Colours, and the scales that give a value its colour."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import cmweather  # noqa: F401 (importing it registers the radar colour tables)
import matplotlib as mpl
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba_array
from matplotlib.ticker import MaxNLocator

from hookecho.core.dataset.fields import Field
from hookecho.core.support.errors import HookechoError

NO_ECHO = "#ffffff"
NOT_OBSERVED = "#b4b4b4"
RANGE_FOLDED = "#8a2be2"
NEUTRAL = "#858c96"
"""A grey that reads on both light and dark."""
BLUE = "#2b8cde"
ORANGE = "#e69f00"
GREEN = "#0a9f6e"
RED = "#e03b30"
PURPLE = "#b366c9"
PALETTES = ("NWS", "ChaseSpectral")
"""The choices of colour table for reflectivity and velocity. The second is safe for colour-blind readers."""

# These stand in a panel's values for what no scale has a colour for. NaN is "not observed".
BLANK = -np.inf
"""No part of the panel, as outside a sector."""
EMPTY = -(2.0**100)
"""No echo, in a field that has no value for that."""
FOLDED = 2.0**100
"""A velocity that range folding hides."""


@cache
def colours(name: str, count: int, start: float = 0.0, end: float = 1.0) -> tuple[str, ...]:
    """Return evenly spaced colours from part of a Matplotlib table."""
    if name not in mpl.colormaps:
        raise HookechoError(f"there is no colour table {name!r}; name one of Matplotlib's")
    return tuple(map(to_hex, mpl.colormaps[name](np.linspace(start, end, count))))


def _blended(count: int, stops: dict[float, str]) -> tuple[str, ...]:
    """Return the colours of even steps through a table that is given at some of its values."""
    values = np.array(list(stops))
    places = (values - values[0]) / np.ptp(values)
    table = LinearSegmentedColormap.from_list("", list(zip(places, stops.values(), strict=True)))
    return tuple(map(to_hex, table.resampled(4096)((np.arange(count) + 0.5) / count)))


_RED_BLUE = colours("RdBu_r", 41, 0.05, 0.95)
SIGNED = (*_RED_BLUE[:20], NO_ECHO, *_RED_BLUE[21:])
# These tables are cut short at their dark ends, so that black contours show on every colour.
_TABLES = {
    "RdBu_r": SIGNED,
    "YlGnBu": colours("YlGnBu", 20, 0.0, 0.75),
    "viridis": colours("viridis", 40, 0.25, 1.0),
    "NWSRef": ("#dff3f5", *colours("NWSRef", 15)),
    # These follow the Weather Service's displays: green is toward the radar, and debris is blue.
    "velocity": _blended(80, {
        -40: "#b8fff4", -32: "#30f0a0", -25: "#14e014", -8: "#17861f", -0.01: "#93a593",
        0.01: "#a59393", 8: "#9c1a1a", 25: "#fa1414", 32: "#ff6a8a", 40: "#ffdcb4",
    }),
    "correlation": _blended(170, {
        0.2: "#b4b2c8", 0.45: "#3632a8", 0.65: "#2222ee", 0.75: "#8987d6", 0.8: "#5cff59",
        0.85: "#8bcf02", 0.9: "#fffb00", 0.93: "#ffb400", 0.96: "#ff4a00", 0.98: "#d40000",
        1.0: "#a81060", 1.05: "#faacd1",
    }),
    "ZDR": _blended(96, {
        -4: "#505050", 0: "#c9c9c9", 0.15: "#8c78b4", 0.4: "#3434c0", 1: "#2398d3", 1.5: "#44ffd2",
        2: "#57db56", 2.5: "#ffff60", 3: "#ff9045", 4: "#e00000", 5: "#b40a0a", 6: "#f782be",
        8: "#ffe6f4",
    }),
    "KDP": _blended(90, {
        -2: "#505050", 0.05: "#989090", 0.25: "#a5203c", 0.6: "#d5475c", 1: "#eb78b9",
        1.25: "#9681b7", 1.5: "#62fffa", 2: "#14b932", 2.5: "#0aff0a", 3: "#ffff00", 4: "#ff7814",
        7: "#ffcd82",
    }),
    "folding": (NO_ECHO, RANGE_FOLDED),
}  # fmt: skip


class Colouring(NamedTuple):
    """`palette` is spread evenly from `low` to `high`, and lower values get `low_color`."""

    palette: list[str]
    low: float
    high: float
    low_color: str


@dataclass(frozen=True)
class Scale:
    """A quantity as it is shown: its values times `factor`, coloured from `low` to `high`."""

    title: str
    short: str
    units: str
    palette: tuple[str, ...]
    low: float
    high: float
    factor: float = 1.0
    blank_below: float | None = None
    """Values up to this are left white, as no echo."""

    def colouring(self) -> Colouring:
        """Return what a plotting library needs to colour an image."""
        if self.blank_below is None:
            return Colouring(list(self.palette), self.low, self.high, self.palette[0])
        span = self.high - self.low
        blank = round((self.blank_below - self.low) / span * len(self.palette))
        lowest = self.blank_below + span / 200
        return Colouring(list(self.palette[blank:]), lowest, self.high, NO_ECHO)

    def colour(self, values: np.ndarray) -> np.ndarray:
        """Return the colour of each value."""
        place = np.nan_to_num((values - self.low) / (self.high - self.low)) * len(self.palette)
        chosen = np.array(self.palette)[place.astype(int).clip(0, len(self.palette) - 1)]
        return np.where(np.isnan(values), NOT_OBSERVED, chosen)

    @cached_property
    def _packed(self) -> np.ndarray:
        """The colours for too low, for each step, and for `FOLDED`, `EMPTY`, NaN and `BLANK`."""
        colouring = self.colouring()
        every = [
            colouring.low_color,
            *colouring.palette,
            RANGE_FOLDED,
            NO_ECHO,
            NOT_OBSERVED,
            "none",
        ]
        return np.round(255 * to_rgba_array(every)).astype(np.uint8).view(np.uint32)[:, 0]

    def picture(self, shown: np.ndarray) -> np.ndarray:
        """Return the colours of values in the units shown, as RGBA bytes packed into integers."""
        palette, low, high, _ = self.colouring()
        step = (
            np.clip(np.floor((shown - low) / (high - low) * len(palette)), -1, len(palette) - 1) + 1
        )
        step[shown >= FOLDED] = -4
        step[shown <= EMPTY] = -3
        step[np.isnan(shown)] = -2
        step[shown == BLANK] = -1
        return self._packed[step.astype(int)]

    @cached_property
    def gradient(self) -> str:
        """The colour bar, in CSS."""
        share = 100 / len(self.palette)
        stops = (f"{c} {k * share:.1f}% {(k + 1) * share:.1f}%" for k, c in enumerate(self.palette))
        return f"linear-gradient(90deg, {', '.join(stops)})"

    @cached_property
    def ticks(self) -> list[tuple[str, float]]:
        """Labels, each with its place along the bar in per cent."""
        values = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(self.low, self.high))
        places = np.round(100 * (values - self.low) / (self.high - self.low), 1)
        return [(f"{v:.4g}", at) for v, at in zip(values, places, strict=True) if 0 <= at <= 100]


def field_scale(field: Field, palette: str = "NWS", typical: tuple[float, float] = (0, 1)) -> Scale:
    """Return the scale of a field.

    Parameters
    ----------
    field
        The field's record.
    palette
        One of `PALETTES`. It affects only fields that have the NWS tables for reflectivity
        and velocity.
    typical
        The range of the store's values, for the ends of the scale that the record leaves open.
    """
    wanted = field.colours
    if wanted.table == "NWSRef" and palette == "ChaseSpectral":
        wanted = replace(wanted, table=palette, low=-10)
    if wanted.table == "velocity" and palette == "ChaseSpectral":
        wanted = replace(wanted, table="RdBu_r")
    low = wanted.factor * typical[0] if wanted.low is None else wanted.low
    high = wanted.factor * typical[1] if wanted.high is None else wanted.high
    table = _TABLES.get(wanted.table) or colours(wanted.table, 45)
    left_open = wanted.low is None and wanted.high is None and wanted.table == "viridis"
    if left_open and low < 0 < high and 0.25 < -low / high < 4:
        table = SIGNED
        high = max(high, -low)
        low = -high
    blank = field.nothing if field.nothing == field.minimum else None
    blank = None if blank is None or blank * wanted.factor < low else blank * wanted.factor
    units = wanted.units or ("" if field.units == "1" else field.units)
    high = high if high > low else low + 1
    return Scale(field.title, field.short, units, table, low, high, wanted.factor, blank)


def signed_scale(reach: float, like: Scale | None = None) -> Scale:
    """Return blue, white and red over ±`reach`, with the name and units of `like`."""
    like = like or Scale("Attribution", "", "", SIGNED, -1, 1)
    reach = reach or 1.0
    return Scale(like.title, like.short, like.units, SIGNED, -reach, reach, like.factor)


def round_up(value: float) -> float:
    """Return the least of 1, 2 or 5 times a power of ten that reaches `value`, or 1 if none does."""
    if not 0 < value < np.inf:
        return 1.0
    power = 10.0 ** np.floor(np.log10(value))
    return float(next(power * step for step in (1, 2, 5, 10) if power * step >= value * (1 - 1e-9)))


def largest(values: np.ndarray) -> float:
    """Return the greatest magnitude, ignoring NaN, or 0 if there is none."""
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0.0))
