"""Reading stored soundings for a model, with gaps treated as they are in a sounding file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS, SOUNDING_VARIABLES, Field
from hookecho.core.dataset.schema import SOUNDING_AXES
from hookecho.core.dataset.values import Rows, read_fields
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.profile import predictors, storm_profile


def _extend(values: np.ndarray, names: Sequence[str], storms: xr.Dataset, row: int) -> None:
    """Fill what is missing from one scan's (field, level) array, if its profile reaches far enough."""
    stored = [name for name in SOUNDING_VARIABLES if name in storms.variables]
    columns = read_fields(storms, stored, SOUNDING_AXES, slice(row, row + 1))[0]
    levels = storms["level"].values
    scan = xr.Dataset(
        {name: ("level", column) for name, column in zip(stored, columns, strict=True)},
        {"level": levels},
    )
    with suppress(HookechoError):  # A sounding that is too short counts as none.
        profile = storm_profile(scan)
        extended = {} if profile is None else predictors(profile, levels)
        for name, column in zip(names, values, strict=True):
            np.copyto(column, extended.get(name, np.nan), where=np.isnan(column))


def read_soundings(
    storms: xr.Dataset, names: Sequence[str], rows: Rows, records: Mapping[str, Field] | None = None
) -> np.ndarray:
    """Return some storms' soundings as (storm, field, level).

    `read_fields` interpolates the gaps inside a sounding. One that starts a little above the ground,
    or that ends early, is extended here by the rules for a file. Whatever is still NaN is unknown.
    """
    values = read_fields(storms, names, SOUNDING_AXES, rows, records)
    missing = np.isnan(values)
    if missing.any() and SOUNDING_FIELDS.keys() <= storms.variables.keys():
        places = np.arange(storms.sizes["storm"])[rows]
        # Relative humidity follows from the others, but no other field can be wholly absent.
        needed = [name != "relative_humidity" for name in names]
        is_hopeless = missing[:, needed].all(axis=2).any(axis=1) | missing.all(axis=(1, 2))
        for scan in np.flatnonzero(missing.any(axis=(1, 2)) & ~is_hopeless):
            _extend(values[scan], names, storms, places[scan])
    return values
