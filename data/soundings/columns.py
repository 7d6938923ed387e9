"""What a table's headings mean: which quantity a column holds, and in what units."""

import re
from typing import NamedTuple

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.thermo import FREEZING, KNOT


def _spelt(spellings: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    return {word: to_si for words, to_si in spellings.items() for word in words.split()}


# Each unit as (scale, offset) to SI. The first of each kind is the one that messages suggest.
_PRESSURE = _spelt(
    {"hpa mb mbar millibar millibars hectopascal": (100, 0), "pa pascal": (1, 0), "kpa": (1e3, 0)}
)
_LENGTH = _spelt(
    {
        "m gpm meter meters metre metres magl masl mmsl mamsl": (1, 0),
        "km": (1e3, 0),
        "ft feet ftagl ftmsl": (0.3048, 0),
    }
)
_TEMPERATURE = _spelt(
    {
        "c degc degreesc celsius degreecelsius degreescelsius": (1, FREEZING),
        "k degk kelvin": (1, 0),
        "f degf degreesf fahrenheit": (5 / 9, FREEZING - 160 / 9),
    }
)
_SPEED = _spelt(
    {
        "kt kts kn knot knots": (KNOT, 0),
        "m/s ms ms1 mps m/sec": (1, 0),
        "km/h kmh kmh1 kph": (1 / 3.6, 0),
        "mph": (0.44704, 0),
    }
)
_ANGLE = _spelt({"deg degree degrees": (1, 0)}) | {"": (1, 0)}
_SHARE = _spelt({"% percent pct": (0.01, 0), "1 fraction": (1, 0)})
_RATIO = _spelt({"g/kg gkg gkg1": (1e-3, 0), "kg/kg kgkg kgkg1": (1, 0)})

_QUANTITIES = {
    "pressure": ("pressure airpressure press pres prs p level", _PRESSURE),
    "height": (
        "geopotentialheight heightagl heightmsl height altitude hght hgt alt gph z",
        _LENGTH,
    ),
    "temperature": ("airtemperature temperature temp tmp t", _TEMPERATURE),
    "dewpoint": ("dewpointtemperature dewpointtemp dewpoint dewpt dwpt dwp dpt td", _TEMPERATURE),
    "relative_humidity": ("relativehumidity humidity relh rh", _SHARE),
    "mixing_ratio": ("mixingratio mixr", _RATIO),
    "specific_humidity": ("specifichumidity q", _RATIO),
    "direction": ("winddirection winddir direction wdir drct dir wd dd", _ANGLE),
    "speed": ("windspeed speed wspd sknt sped spd ws ff", _SPEED),
    "u_wind": ("eastwardwind uwind windu uwnd u", _SPEED),
    "v_wind": ("northwardwind vwind windv vwnd v", _SPEED),
}
_TIME_NAMES = ("time", "datetime", "validtime", "valid", "timeutc", "validutc")


class Column(NamedTuple):
    """A recognised heading. `unit` is as the heading spells it, and may be empty or unknown."""

    quantity: str
    heading: str
    unit: str

    def to_si(self) -> tuple[float, float]:
        """The scale and offset that take this column's values to SI."""
        known = _QUANTITIES[self.quantity][1]
        if self.unit not in known:
            problem = f"is in {self.unit!r}, which isn't known" if self.unit else "has no units"
            raise HookechoError(
                f"the column {self.heading!r} {problem}; "
                f"head it like '{self.quantity} ({next(iter(known))})'"
            )
        return known[self.unit]


def _bare(text: str) -> str:
    return re.sub(r"[^a-z0-9%/]", "", text.lower().replace("℃", "c"))


def is_time(heading: str) -> bool:
    """Whether a column holds the time of the ascent."""
    return _bare(heading) in _TIME_NAMES


def recognise(heading: str, unit_below: str = "") -> Column | None:
    """The quantity that a heading such as "Temp (°C)", "pressure_hPa" or "TMPC" names."""
    bare = _bare(heading)
    before_bracket = _bare(re.split(r"[(\[]", heading)[0])
    doubtful = None
    for quantity, (names, units) in _QUANTITIES.items():
        for name in filter(bare.startswith, names.split()):
            rest = bare.removeprefix(name).lstrip("/")
            unit = rest or _bare(unit_below) or {"sknt": "kt"}.get(name, "")
            if unit in units:
                return Column(quantity, heading.strip(), unit)
            if name == before_bracket and name != "level":
                doubtful = Column(quantity, heading.strip(), unit)
    return doubtful
