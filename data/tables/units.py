"""The units that tables name in their headings, such as "u (kn)" or "pressure_hPa"."""

import re
from functools import cache

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.tables.cells import heading_of

# For each kind of quantity, MetPy's name for a unit, and the ways in which headings spell it.
# MetPy can't read the spellings itself: it takes "kt" for kilotonnes and "C" for coulombs.
_SPELLINGS = {
    "pressure": {
        "hPa": "hpa mb mbar millibar millibars hectopascal hectopascals",
        "Pa": "pa pascal pascals",
        "kPa": "kpa",
    },
    "length": {
        "m": "m gpm meter meters metre metres magl masl mmsl mamsl",
        "km": "km",
        "cm": "cm",
        "mm": "mm",
        "ft": "ft feet ftagl ftmsl",
        "inch": "in inch inches",
    },
    "temperature": {
        "degC": "c degc degreec degreesc celsius degreecelsius degreescelsius",
        "K": "k degk degreek degreesk kelvin degreekelvin degreeskelvin",
        "degF": "f degf degreesf fahrenheit",
    },
    "speed": {
        "knot": "kt kts kn knot knots",
        "m/s": "m/s ms ms1 mps m/sec meter/second meters/second meterspersecond metrespersecond",
        "km/hour": "km/h km/hr kmh kmh1 kmph kph",
        "mph": "mph mi/h",
    },
    "angle": {"degree": "deg degree degrees degreetrue degreestrue"},
    "share": {"percent": "% percent pct", "dimensionless": "1 fraction"},
    "ratio": {"g/kg": "g/kg gram/kg gram/kilogram gkg gkg1", "kg/kg": "kg/kg kgkg kgkg1"},
}
UNITS = {
    kind: {word: unit for unit, words in spellings.items() for word in words.split()}
    for kind, spellings in _SPELLINGS.items()
}
"""For each kind of quantity, MetPy's name for each bare spelling. The usual unit comes first."""


def bare(text: str) -> str:
    """A name or a unit in lower case, without spaces or punctuation other than % and /."""
    plain = text.lower().replace("℃", "c").replace("¹", "1")
    return re.sub(r"[^a-z0-9%/]", "", plain)


def is_unit(text: str) -> bool:
    """Whether this is a spelling of any known unit."""
    return any(bare(text) in spellings for spellings in UNITS.values())


def split_heading(heading: str) -> tuple[str, str]:
    """A heading's name and its unit. The unit is in brackets, or is a known one at the end."""
    if bracketed := re.match(r"(.*?)\s*[(\[]+(.*?)[)\]]*$", heading):
        return bracketed[1], bracketed[2].strip()
    for gap in re.finditer(r"[\s_,]+", heading):
        if is_unit(heading[gap.end() :]):
            return heading[: gap.start()], heading[gap.end() :]
    return heading, ""


@cache
def conversion(unit: str, to: str) -> tuple[float, float]:
    """The scale and the offset that take values from one of MetPy's units to another."""
    if unit == to:
        return 1.0, 0.0
    from metpy.units import units  # MetPy takes a second to import, and most tables don't need it.

    offset = units.Quantity(0.0, unit).m_as(to)
    return units.Quantity(1.0, unit).m_as(to) - offset, offset


def unit_of(cells: pd.Series, kind: str, default: str = "") -> str:
    """MetPy's name for the unit in a column's heading, which must be of this kind."""
    heading = heading_of(cells)
    stated = split_heading(heading)[1]
    unit = UNITS[kind].get(bare(stated), "") if stated else default
    if not unit:
        problem = (
            f"is in {stated!r}, which is no known unit of {kind}" if stated else "has no units"
        )
        example = f"{cells.name} ({next(iter(UNITS[kind]))})"
        raise HookechoError(f"the column {heading!r} {problem}; head it like {example!r}")
    return unit
