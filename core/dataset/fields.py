"""The table of fields: all that hookecho knows about each quantity, in one record.

A variable that isn't in the table gets a default record from its own attributes, so a new field
needs no code. An entry here gives it the colours and bounds that forecasters expect.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from hookecho.core.support.errors import HookechoError

HORIZONTAL_AXES = (("y", "x"), ("azimuth", "range"))
VERTICAL_AXES = ("height", "tilt")


@dataclass(frozen=True)
class Colours:
    """How a field is coloured. The scale stays fixed from storm to storm.

    Attributes
    ----------
    table
        The name of a Matplotlib or cmweather colour map.
    low, high
        The ends of the scale, in the units shown. None leaves an end to the store's values.
    factor, units
        Values are shown multiplied by `factor`, and are then in `units`. None keeps the field's.
    """

    table: str = "viridis"
    low: float | None = None
    high: float | None = None
    factor: float = 1.0
    units: str | None = None


@dataclass(frozen=True)
class Field:
    """One physical quantity.

    Attributes
    ----------
    name, title, short
        The variable's name, its name in a heading, and its name where there is little room.
    units, spellings
        The dataset's units, and other ways to write them, in lower case and without spaces.
    minimum, maximum
        The physical bounds, which backward optimisation respects. None is no bound.
    nothing
        The value that stands for "nothing there", such as no echo. None if there is none.
    mirror_sign
        -1 for a quantity that changes sign in a mirror image, and otherwise 1.
    colours
        Its colour scale.
    """

    name: str
    title: str
    short: str
    units: str
    spellings: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    nothing: float | None = None
    mirror_sign: int = 1
    colours: Colours = Colours()

    def measured_in(self, units: str) -> bool:
        """Return whether `units` is a way of writing this field's units."""
        bare = "".join(char for char in units.lower() if char not in " ^*.")
        return units == self.units or bare in (self.units.lower(), *self.spellings)


_SPEED = ("ms-1", "meter/second", "mps")
_RATE = ("s-1", "/s", "1/second")
_FRACTION = ("", "fraction", "dimensionless", "0to1", "0-1")
_RATE_COLOURS = Colours("RdBu_r", -7, 7, factor=1000, units="10⁻³/s")


def _by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


# The bounds are those of Appendix B.2 in McGovern, Lagerquist and Gagne (2020).
RADAR_FIELDS = _by_name(
    Field("reflectivity", "Reflectivity", "Z", "dBZ", minimum=0.0, nothing=0.0,
          colours=Colours("NWSRef", 0, 80)),
    Field("spectrum_width", "Spectrum width", "SW", "m/s", _SPEED, minimum=0.0, nothing=0.0,
          colours=Colours("YlGnBu", 0, 10)),
    Field("vorticity", "Vorticity", "Vor", "1/s", _RATE, nothing=0.0, mirror_sign=-1,
          colours=_RATE_COLOURS),
    Field("divergence", "Divergence", "Div", "1/s", _RATE, nothing=0.0, colours=_RATE_COLOURS),
)  # fmt: skip
SOUNDING_FIELDS = _by_name(
    Field("relative_humidity", "Relative humidity", "RH", "1", _FRACTION, 0.0, 1.0),
    Field("specific_humidity", "Specific humidity", "q", "kg/kg", ("kgkg-1", "1", "dimensionless"),
          0.0, 1.0),
    Field("virtual_potential_temperature", "Virtual potential temperature", "θv", "K", ("kelvin",),
          0.0),
    Field("u_wind", "Eastward wind", "u", "m/s", _SPEED),
    Field("v_wind", "Northward wind", "v", "m/s", _SPEED, mirror_sign=-1),
)  # fmt: skip
SOUNDING_VARIABLES = SOUNDING_FIELDS | _by_name(
    Field("pressure", "Pressure", "p", "Pa", ("pascal",))
)
KNOWN_FIELDS = RADAR_FIELDS | SOUNDING_VARIABLES


def field_record(name: str, attrs: Mapping[Any, Any]) -> Field:
    """Return the record of a variable: the table's entry, or a default, as its attributes amend it.

    Parameters
    ----------
    name
        The variable's name.
    attrs
        Its attributes. `long_name`, `minimum`, `maximum`, `nothing`, `mirror_sign`, `colour_table`,
        `colour_low` and `colour_high` override the record. `units` is used for an unknown field.

    Returns
    -------
    Field
    """
    record = KNOWN_FIELDS.get(name)
    if record is None:
        title = str(attrs.get("long_name", name.replace("_", " ")))
        record = Field(name, title, name[:6], str(attrs.get("units", "")))
    numbers = ("minimum", "maximum", "nothing", "mirror_sign")
    try:
        changes: dict[str, Any] = {key: float(attrs[key]) for key in numbers if key in attrs}
        ends = {
            end: float(attrs[key]) for end in ("low", "high") if (key := f"colour_{end}") in attrs
        }
    except (TypeError, ValueError) as error:
        raise HookechoError(f"an attribute of {name} should be a number: {error}") from error
    table = str(attrs.get("colour_table", record.colours.table))
    return replace(record, colours=replace(record.colours, table=table, **ends), **changes)  # type: ignore[arg-type]


def gridded_fields(storms: xr.Dataset) -> dict[str, Field]:
    """Return the record of each field of a dataset that lies on the horizontal grid.

    Parameters
    ----------
    storms
        Storms, or a result on their grid.

    Returns
    -------
    dict of str to Field
        The table's fields in the table's order, and then the others that have `units`.
    """
    names = [name for name in RADAR_FIELDS if name in storms.variables]
    names += [str(name) for name in storms.data_vars if name not in RADAR_FIELDS]
    found = {}
    for name in names:
        variable = storms.variables[name]
        on_grid = any(set(pair) <= set(variable.dims) for pair in HORIZONTAL_AXES)
        if on_grid and (name in RADAR_FIELDS or "units" in variable.attrs):
            found[name] = field_record(name, variable.attrs)
    return found


def vertical_axis(storms: xr.Dataset | xr.DataArray) -> str | None:
    """Return the name of the vertical axis of the gridded fields, or None if they have none."""
    return next((axis for axis in VERTICAL_AXES if axis in storms.dims), None)
