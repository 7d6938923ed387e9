"""How each field is named and coloured. The scales stay fixed from storm to storm."""

from dataclasses import dataclass
from functools import cache, cached_property

import cmweather  # noqa: F401 (registers the radar colour tables)
import matplotlib as mpl
import numpy as np
from bokeh.models import LinearColorMapper
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

NO_ECHO, NOT_OBSERVED = "#ffffff", "#b4b4b4"


@cache
def colours(name: str, count: int, start: float = 0.0, end: float = 1.0) -> tuple[str, ...]:
    """Evenly spaced colours from part of a Matplotlib table."""
    return tuple(map(to_hex, mpl.colormaps[name](np.linspace(start, end, count))))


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

    def colouring(self) -> dict[str, object]:
        """The properties of a colour mapper."""
        palette, low = list(self.palette), self.low
        if self.blank_below is not None:
            step = (self.high - low) / len(palette)
            palette, low = (
                palette[round((self.blank_below - low) / step) :],
                self.blank_below + self.high / 200,
            )
        under = palette[0] if self.blank_below is None else NO_ECHO
        return {"palette": palette, "low": low, "high": self.high, "low_color": under}

    def mapper(self) -> LinearColorMapper:
        return LinearColorMapper(nan_color=NOT_OBSERVED, **self.colouring())

    def colour(self, values: np.ndarray) -> np.ndarray:
        """The colour of each value."""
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
        return [(f"{v:.3g}", at) for v, at in zip(values, places, strict=True) if 0 <= at <= 100]


_RED_BLUE = colours("RdBu_r", 41, 0.05, 0.95)
SIGNED = (*_RED_BLUE[:20], NO_ECHO, *_RED_BLUE[21:])
_WIDTH = colours("YlGnBu", 20, 0.0, 0.75)
_REFLECTIVITY = {
    "NWS": Scale("Reflectivity", "Z", "dBZ", ("#dff3f5", *colours("NWSRef", 15)), 0, 80, 1, 0),
    "ChaseSpectral": Scale("Reflectivity", "Z", "dBZ", colours("ChaseSpectral", 45), -10, 80, 1, 0),
}
_OTHERS = {
    "spectrum_width": Scale("Spectrum width", "SW", "m/s", _WIDTH, 0, 10, 1, 0),
    "vorticity": Scale("Vorticity", "Vor", "10⁻³/s", SIGNED, -7, 7, 1000),
    "divergence": Scale("Divergence", "Div", "10⁻³/s", SIGNED, -7, 7, 1000),
}


def field_scale(name: str, palette: str = "NWS") -> Scale:
    """The scale of a radar field."""
    return _REFLECTIVITY[palette] if name == "reflectivity" else _OTHERS[name]


def round_up(value: float) -> float:
    """The least of 1, 2 or 5 times a power of ten that reaches `value`; 1 if there is none."""
    if not 0 < value < np.inf:
        return 1.0
    power = 10.0 ** np.floor(np.log10(value))
    return float(next(power * step for step in (1, 2, 5, 10) if power * step >= value * (1 - 1e-9)))


def largest(values: np.ndarray) -> float:
    """The greatest magnitude, ignoring NaN; 0 if there is none."""
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0.0))


def signed_scale(reach: float, like: Scale | None = None) -> Scale:
    """Blue, white and red over ±`reach`, with the name and units of `like`."""
    like, reach = like or Scale("Saliency", "", "", SIGNED, -1, 1), reach or 1.0
    return Scale(like.title, like.short, like.units, SIGNED, -reach, reach, like.factor)
