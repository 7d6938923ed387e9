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
WEAK_ECHO = 10.0
"""The dBZ below which a radar's velocities aren't used, by the importer and by training alike."""
NUMERIC_OVERRIDES = ("minimum", "maximum", "nothing", "mirror_sign", "colour_low", "colour_high")
OVERRIDES = (*NUMERIC_OVERRIDES, "colour_table", "long_name")
"""The attributes of a variable, and the keys of a model's spec, that amend a field's record."""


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
    possible
        The range outside which a value must be a mistake, such as other units. None if unknown.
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
    possible: tuple[float, float] | None = None

    @property
    def floor(self) -> float | None:
        """The value below which all is "nothing there", as weak echo is. None for a signed field."""
        return self.nothing if self.nothing == self.minimum else None

    def measured_in(self, units: str) -> bool:
        """Return whether `units` is a way of writing this field's units."""
        return units == self.units or _bare(units) in (_bare(self.units), *self.spellings)


def _bare(units: str) -> str:
    return "".join(char for char in units.lower() if char not in " ^*.")


_SPEED = ("ms-1", "meter/second", "mps")
_RATE = ("s-1", "/s", "1/second")
_FRACTION = ("", "fraction", "dimensionless", "0to1", "0-1")
_RATE_COLOURS = Colours("RdBu_r", -7, 7, factor=1000, units="10⁻³/s")


def _by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


# The bounds are those of Appendix B.2 in McGovern, Lagerquist and Gagne (2020).
RADAR_FIELDS = _by_name(
    Field("reflectivity", "Reflectivity", "Z", "dBZ", minimum=0.0, nothing=0.0,
          colours=Colours("NWSRef", 0, 80), possible=(-100, 200)),
    Field("spectrum_width", "Spectrum width", "SW", "m/s", _SPEED, minimum=0.0, nothing=0.0,
          colours=Colours("YlGnBu", 0, 10), possible=(-100, 100)),
    Field("vorticity", "Vorticity", "Vor", "1/s", _RATE, nothing=0.0, mirror_sign=-1,
          colours=_RATE_COLOURS, possible=(-0.5, 0.5)),
    Field("divergence", "Divergence", "Div", "1/s", _RATE, nothing=0.0,
          colours=_RATE_COLOURS, possible=(-0.5, 0.5)),
)  # fmt: skip
# What a single radar measures besides. Rain and empty air alike stand at a correlation of 1, so that
# the edge of an echo is never blended into the low values that mean debris.
SINGLE_RADAR_FIELDS = _by_name(
    Field("radial_velocity", "Radial velocity", "V", "m/s", _SPEED, nothing=0.0,
          colours=Colours("velocity", -40, 40), possible=(-500, 500)),
    Field("correlation_coefficient", "Correlation coefficient", "CC", "1", _FRACTION, 0.0, 1.06,
          nothing=1.0, colours=Colours("correlation", 0.2, 1.05), possible=(-0.5, 2)),
    Field("differential_reflectivity", "Differential reflectivity", "ZDR", "dB", nothing=0.0,
          colours=Colours("ZDR", -4, 8), possible=(-50, 50)),
    Field("specific_differential_phase", "Specific differential phase", "KDP", "degree/km",
          ("deg/km", "degrees/km", "°/km", "degkm-1", "degreeskm-1", "degreekm-1"), nothing=0.0,
          colours=Colours("KDP", -2, 7, units="°/km"), possible=(-98, 98)),
    Field("range_folded", "Range folding", "RF", "1", (*_FRACTION, "binary"), 0.0, 1.0, nothing=0.0,
          colours=Colours("folding", 0, 1), possible=(-1, 2)),
)  # fmt: skip
SOUNDING_FIELDS = _by_name(
    Field("relative_humidity", "Relative humidity", "RH", "1", _FRACTION, 0.0, 1.0,
          possible=(-0.5, 2)),
    Field("specific_humidity", "Specific humidity", "q", "kg/kg", ("kgkg-1", "1", "dimensionless"),
          0.0, 1.0, possible=(-0.05, 0.2)),
    Field("virtual_potential_temperature", "Virtual potential temperature", "θv", "K", ("kelvin",),
          0.0, possible=(200, 2000)),
    Field("u_wind", "Eastward wind", "u", "m/s", _SPEED, possible=(-300, 300)),
    Field("v_wind", "Northward wind", "v", "m/s", _SPEED, mirror_sign=-1, possible=(-300, 300)),
)  # fmt: skip
SOUNDING_VARIABLES = SOUNDING_FIELDS | _by_name(
    Field("pressure", "Pressure", "p", "Pa", ("pascal",), possible=(1100, 2e5))
)
KNOWN_FIELDS = RADAR_FIELDS | SINGLE_RADAR_FIELDS | SOUNDING_VARIABLES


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
    if not any(key in attrs for key in OVERRIDES):
        return record
    try:
        changes: dict[str, Any] = {
            key: float(attrs[key]) for key in NUMERIC_OVERRIDES if key in attrs
        }
    except (TypeError, ValueError) as error:
        raise HookechoError(f"an attribute of {name} should be a number: {error}") from error
    colours = replace(
        record.colours,
        table=str(attrs.get("colour_table", record.colours.table)),
        low=changes.pop("colour_low", record.colours.low),
        high=changes.pop("colour_high", record.colours.high),
    )
    return replace(record, colours=colours, **changes)


def on_grid(variable: xr.Variable) -> bool:
    """Return whether a variable has both axes of a horizontal grid."""
    return any(set(pair) <= set(variable.dims) for pair in HORIZONTAL_AXES)


def _fields_over(storms: xr.Dataset, layouts: list[set[str]]) -> dict[str, Field]:
    """Return the records of the variables whose dimensions, beside `storm`, are one of `layouts`."""
    names = [name for name in KNOWN_FIELDS if name in storms.variables]
    for name, variable in storms.variables.items():
        if name not in KNOWN_FIELDS and name not in storms.coords and "units" in variable.attrs:
            names.append(str(name))
    each_storm = {"storm"} & set(storms.dims)
    return {
        name: field_record(name, storms.variables[name].attrs)
        for name in names
        if set(storms.variables[name].dims) in [layout | each_storm for layout in layouts]
    }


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
    axes = grid_axes(storms)
    return _fields_over(storms, [set(axes), set(axes[-2:])]) if axes else {}


def sounding_fields(storms: xr.Dataset) -> dict[str, Field]:
    """Return the record of each field over `level`, in the same order. Pressure is among them."""
    return _fields_over(storms, [{"level"}])


def vertical_axis(storms: xr.Dataset | xr.DataArray) -> str | None:
    """Return the name of the vertical axis of the gridded fields, or None if they have none."""
    dims = set(storms.dims)
    if isinstance(storms, xr.Dataset):
        dims = {dim for each in storms.variables.values() if on_grid(each) for dim in each.dims}
    return next((axis for axis in VERTICAL_AXES if axis in dims), None)


def grid_axes(storms: xr.Dataset | xr.DataArray) -> tuple[str, ...]:
    """Return the vertical axis, if there is one, and then the two horizontal ones, if there are."""
    for pair in HORIZONTAL_AXES:
        if set(pair) <= set(storms.dims):
            vertical = vertical_axis(storms)
            return (vertical, *pair) if vertical else pair
    return ()
