"""Checking and converting the units that a variable or a spec states."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import Field
from hookecho.core.support.errors import HookechoError

CELLS = "cell"
"""The units of an axis that had no coordinates, and so counts cells from its centre."""
METRES = Field("distance", "Distance", "", "m", ("meter", "meters", "metre", "metres"))
_KILOMETRES = Field(
    "distance", "Distance", "", "km", ("kilometer", "kilometers", "kilometre", "kilometres")
)


def metres_per_unit(units: str) -> float | None:
    """Return 1 for metres, 1000 for kilometres, and None for any other units."""
    if METRES.measured_in(units):
        return 1.0
    return 1000.0 if _KILOMETRES.measured_in(units) else None


def converted(values: np.ndarray, units: str, field: Field) -> np.ndarray | None:
    """Return values in a field's own units, or None if `units` measure something else."""
    if field.measured_in(units):
        return values
    from metpy.units import units as registry  # This import takes a second.

    try:
        quantity = registry.Quantity(values, registry.parse_units(units))
        return quantity.m_as(registry.parse_units(field.units))
    except Exception:  # Pint raises errors of many kinds.
        return None


def require_units(name: str, variable: xr.Variable, field: Field) -> None:
    """Refuse a variable that states other units than the field's, however they are spelt."""
    stated = str(variable.attrs.get("units", field.units))
    if field.measured_in(stated):
        return
    sample = np.array([1.0, 2.0])
    restated = converted(sample, stated, field)
    if restated is None or not np.allclose(restated, sample):
        wanted = "fractions" if field.units == "1" else field.units
        raise HookechoError(f"{name} is in {stated!r}; convert it to {wanted}")
