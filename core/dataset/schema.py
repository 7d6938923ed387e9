"""The storm dataset: its names, units and axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import KNOWN_FIELDS, Field
from hookecho.core.support.errors import HookechoError

FORMAT_VERSION = 1
SPACING = 1500.0
HEIGHTS = np.arange(1000.0, 12001.0, 1000.0)
LEVELS = np.arange(0.0, 12001.0, 250.0)
RADAR_AXES = ("height", "y", "x")
SOUNDING_AXES = ("level",)
TORNADIC, NONTORNADIC, UNKNOWN = 1, 0, -1
METRES = Field("distance", "Distance", "", "m", ("meter", "meters", "metre", "metres"))

# What is known of each scan, with its units and its value when unknown.
DETAILS: dict[str, tuple[str | None, Any]] = {
    "label": (None, np.int8(UNKNOWN)),
    "time": (None, np.datetime64("NaT", "ns")),
    "track": (None, ""),
    "latitude": ("degrees_north", np.nan),
    "longitude": ("degrees_east", np.nan),
    "motion_u": ("m/s", np.nan),
    "motion_v": ("m/s", np.nan),
}


def centred_axis(cells: int, spacing: float = SPACING) -> np.ndarray:
    """Distances of the cells' centres from the storm's centre, in metres."""
    return (np.arange(cells) - (cells - 1) / 2) * spacing


def complete(storms: xr.Dataset) -> xr.Dataset:
    """Add the units, the format version, and "unknown" for each detail that is absent."""
    count = storms.sizes["storm"]
    storms = storms.assign(
        {
            name: ("storm", np.full(count, unknown))
            for name, (_, unknown) in DETAILS.items()
            if name not in storms
        }
    ).copy()
    units = {name: quantity.units for name, quantity in KNOWN_FIELDS.items()}
    units |= dict.fromkeys((*RADAR_AXES, *SOUNDING_AXES), "m")
    units |= {name: unit for name, (unit, _) in DETAILS.items() if unit}
    for name in units.keys() & storms.variables.keys():
        storms.variables[name].attrs["units"] = units[name]
    return storms.assign_attrs(format="hookecho storms", format_version=FORMAT_VERSION)


def require_units(name: str, variable: xr.Variable, quantity: Field) -> None:
    """Refuse a variable that states other units than the dataset's."""
    stated = str(variable.attrs.get("units", quantity.units))
    if stated != quantity.units and not quantity.measured_in(stated):
        raise HookechoError(f"{name} is in {stated!r}; convert it to {quantity.units}")


def as_batch(storms: xr.Dataset) -> xr.Dataset:
    """Give a single scan, such as `storms.isel(storm=0)`, its storm dimension back.

    Storms without ids are numbered.
    """
    if "storm" not in storms.dims:
        storms = storms.expand_dims("storm")
    if "storm" not in storms.variables:
        storms = storms.assign_coords(storm=np.arange(storms.sizes["storm"]).astype(str))
    return storms


def is_simulated(storms: xr.Dataset | xr.DataArray) -> bool:
    """Whether these storms, or the storms behind this result, came from the simulator."""
    return bool(storms.attrs.get("simulated", 0))


def track_numbers(storms: xr.Dataset) -> np.ndarray:
    """One integer a track. A scan of no known track counts as a track of its own."""
    alone = np.arange(storms.sizes["storm"])
    if "track" not in storms:
        return alone
    names = pd.Series(storms["track"].values, dtype=object)
    numbers, known = pd.factorize(names.mask(names == ""))
    return np.where(numbers >= 0, numbers, len(known) + alone)


def scan_marks(storms: xr.Dataset) -> np.ndarray:
    """A number for each scan that is shared by its track on that day, in whichever store."""
    ids = storms["storm"].values.astype(str)
    track = storms["track"].values.astype(str) if "track" in storms else ids
    day = storms["time"].values.astype("datetime64[D]").astype(str) if "time" in storms else "NaT"
    names = np.char.add(np.where(track == "", ids, track), day)
    return pd.util.hash_array(names.astype(object)).view(np.int64)


def positions(storms: xr.Dataset, axes: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Where the wanted coordinates lie in the store, for each axis that needs cutting."""
    found = {}
    for axis, wanted in axes.items():
        if axis not in storms.variables:
            raise HookechoError(f"the storms have no {axis} coordinate, which the model needs")
        have = storms.variables[axis].values
        if np.array_equal(have, wanted):
            continue
        distance = np.abs(np.subtract.outer(wanted, have))
        if distance.min(axis=1).max() > 1.0:
            raise HookechoError(
                f"the model needs {axis} at {_span(wanted)}, but the storms have {_span(have)}; "
                "use storms on a grid that covers the model's, or train a model on these"
            )
        found[axis] = distance.argmin(axis=1)
    return found


def _span(values: Any) -> str:
    return f"{len(values)} points from {min(values):g} to {max(values):g} m"
