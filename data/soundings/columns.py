"""The quantities of a sounding: what headings call them, and how their values become SI."""

import re
from typing import NamedTuple

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.tables.cells import is_code
from hookecho.data.tables.units import UNITS, bare, conversion


class Quantity(NamedTuple):
    """A kind of unit, the range that the atmosphere can hold in SI, and the bare headings."""

    kind: str
    low: float
    high: float
    headings: str


_HEIGHTS = "geopotentialheight heightagl heightmsl height altitude hght hgt alt gph z"
_DEWPOINTS = "dewpointtemperature dewpointtemp dewpoint dewpt dwpt dwp dpt td dp"
QUANTITIES = {
    "pressure": Quantity("pressure", 1, 1.1e5, "pressure airpressure press pres prs p level"),
    "height": Quantity("length", -1500, 9e4, _HEIGHTS),
    "temperature": Quantity("temperature", 150, 335, "airtemperature temperature temp tdry tmp t"),
    "dewpoint": Quantity("temperature", 100, 315, _DEWPOINTS),
    "relative_humidity": Quantity("share", 0, 1.1, "relativehumidity humidity relh rh"),
    "specific_humidity": Quantity("ratio", 0, 0.05, "specifichumidity q"),
    "mixing_ratio": Quantity("ratio", 0, 0.05, "mixingratio mixr"),
    "direction": Quantity("angle", 0, 360, "winddirection winddir direction wdir drct dir wd dd"),
    "speed": Quantity("speed", 0, 160, "windspeed speed wspd sknt sped spd ws ff"),
    "u_wind": Quantity("speed", -160, 160, "eastwardwind uwind windu uwnd u"),
    "v_wind": Quantity("speed", -160, 160, "northwardwind vwind windv vwnd v"),
}
SI = {
    "pressure": "Pa",
    "length": "m",
    "temperature": "K",
    "share": "dimensionless",
    "ratio": "kg/kg",
    "angle": "degree",
    "speed": "m/s",
}
"""MetPy's name for the unit in which each kind is kept."""

_MOISTURE = ("dewpoint", "relative_humidity", "specific_humidity", "mixing_ratio")
# The units that need no stating. An angle is in degrees, and CF writes kg/kg as 1.
_IMPLIED = {"angle": {"": "degree"}, "ratio": {"1": "kg/kg"}}


class Column(NamedTuple):
    """A column or a variable, by its name in the file. Its `unit` may be empty or unknown."""

    quantity: str
    name: str
    unit: str

    @property
    def known_unit(self) -> str | None:
        """MetPy's name for the unit, if it is one that suits the quantity."""
        kind = QUANTITIES[self.quantity].kind
        return (UNITS[kind] | _IMPLIED.get(kind, {})).get(bare(self.unit))

    def scale_and_offset(self) -> tuple[float, float]:
        """What takes the values to SI."""
        kind = QUANTITIES[self.quantity].kind
        if self.known_unit is None:
            problem = f"is in {self.unit!r}, which isn't known" if self.unit else "has no units"
            example = f"{self.quantity} ({next(iter(UNITS[kind].values()))})"
            raise HookechoError(f"{self.name!r} {problem}; state them, as in {example!r}")
        return conversion(self.known_unit, SI[kind])

    def in_si(self, values: pd.Series) -> pd.Series:
        """The values in SI, with NaN for each code that means "missing", such as -99 or 9999.

        A positive code counts only where it is impossible, since 999 hPa and 99.9% are real.
        """
        scale, offset = self.scale_and_offset()
        _, low, high, _ = QUANTITIES[self.quantity]
        converted = values * scale + offset
        return converted.mask(is_code(values) & ((values <= -99) | ~converted.between(low, high)))


def recognise(heading: str, unit_below: str = "") -> Column | None:
    """The quantity that a heading such as "Temp (°C)", "pressure_hPa" or "TMPC" names."""
    whole = bare(heading)
    before_bracket = bare(re.split(r"[(\[]", heading)[0])
    doubtful = None
    for name, quantity in QUANTITIES.items():
        for word in filter(whole.startswith, quantity.headings.split()):
            rest = whole.removeprefix(word).lstrip("/")
            unit = rest or bare(unit_below) or {"sknt": "kt"}.get(word, "")
            column = Column(name, heading.strip(), unit)
            if column.known_unit:
                return column
            if word == before_bracket and word != "level":
                doubtful = column
    return doubtful


def needed(quantities: set[str]) -> set[str]:
    """Those of a file's quantities that are read: one measure of moisture, and one of wind."""
    spare = [name for name in _MOISTURE if name in quantities][1:]
    if {"u_wind", "v_wind"} <= quantities:
        spare += ["direction", "speed"]
    elif len(half := quantities & {"direction", "speed"}) == 1:
        (absent,) = {"direction", "speed"} - half
        raise HookechoError(f"has a wind {half.pop()} but no {absent}; name that 'wind {absent}'")
    return quantities.difference(spare)
