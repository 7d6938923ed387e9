"""Colours, and the scales that give a value its colour."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import cmweather  # noqa: F401 (importing it registers the radar colour tables)
import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from hookecho.core.dataset.fields import Field
from hookecho.core.support.errors import HookechoError

NO_ECHO = "#ffffff"
NOT_OBSERVED = "#b4b4b4"
NEUTRAL = "#858c96"
"""A grey that reads on both light and dark."""
BLUE = "#2b8cde"
ORANGE = "#e69f00"
GREEN = "#0a9f6e"
RED = "#e03b30"
PURPLE = "#b366c9"
PALETTES = ("NWS", "ChaseSpectral")
"""The choices of colour table for reflectivity. The second is safe for colour-blind readers."""


@cache
def colours(name: str, count: int, start: float = 0.0, end: float = 1.0) -> tuple[str, ...]:
    """Return evenly spaced colours from part of a Matplotlib table."""
    if name not in mpl.colormaps:
        raise HookechoError(f"there is no colour table {name!r}; name one of Matplotlib's")
    return tuple(map(to_hex, mpl.colormaps[name](np.linspace(start, end, count))))


_RED_BLUE = colours("RdBu_r", 41, 0.05, 0.95)
SIGNED = (*_RED_BLUE[:20], NO_ECHO, *_RED_BLUE[21:])
# These tables are cut short at their dark ends, so that black contours show on every colour.
_TABLES = {
    "RdBu_r": SIGNED,
    "YlGnBu": colours("YlGnBu", 20, 0.0, 0.75),
    "viridis": colours("viridis", 40, 0.25, 1.0),
    "NWSRef": ("#dff3f5", *colours("NWSRef", 15)),
}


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
        One of `PALETTES`. It affects only fields that have the NWS reflectivity table.
    typical
        The range of the store's values, for the ends of the scale that the record leaves open.
    """
    wanted = field.colours
    if wanted.table == "NWSRef" and palette == "ChaseSpectral":
        wanted = replace(wanted, table=palette, low=-10)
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
    units = wanted.units or field.units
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
