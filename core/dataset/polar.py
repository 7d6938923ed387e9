"""The polar grid: a radar's own rays and gates, in a sector around each storm.

The scans of a store share their coordinates, so `azimuth` and `range` are offsets from the centre of
the sector. Each scan's `centre_azimuth` and `centre_range` say where that centre lies from the radar.

Values are as the radar gave them. So NaN means that there was no echo, and not that the place was
unobserved, and weak echo keeps its negative dBZ.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from hookecho.core.dataset.axes import centred_axis
from hookecho.core.dataset.fields import KNOWN_FIELDS

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

RAY = 0.5
"""Degrees between rays."""
GATE = 250.0
"""Metres between gates."""
TILTS = np.array([0.5, 0.9])
AZIMUTHS = centred_axis(120, RAY)
RANGES = centred_axis(240, GATE)
POLAR_AXES = ("tilt", "azimuth", "range")
POLAR_SHAPE = (len(TILTS), len(AZIMUTHS), len(RANGES))
POLAR_EVENT = "tornado on the ground"
CENTRE_UNITS = {"centre_azimuth": "degrees", "centre_range": "m"}
SECTOR_DETAILS = {**CENTRE_UNITS, "lower_tilt": "degrees", "upper_tilt": "degrees"}
"""What places a scan, with its units. The tilts are the true ones, if the import knows them."""
TORNET_CATEGORIES = {"TOR": "tornadic", "WRN": "warned, no tornado", "NUL": "random null"}
ZDR_BACKGROUND = -8.0
"""The dB that TorNet has in place of a missing differential reflectivity."""

# A radar reports values beyond the bounds that these fields have on the usual grid.
_BOUNDS = {"reflectivity": {"minimum": -33.0}}


def is_polar(axes: Iterable[Any]) -> bool:
    """Return whether these axes or dimensions include azimuth and range."""
    return {"azimuth", "range"} <= set(axes)


def is_measurement(names: Sequence[str], values: np.ndarray) -> np.ndarray:
    """Return where polar values over (storm, field, ...) are neither a flag nor a background."""
    measured = np.isfinite(values)
    for k, name in enumerate(names):
        if name == "range_folded":
            measured[:, k] = False
        if name == "differential_reflectivity":
            measured[:, k] &= values[:, k] != ZDR_BACKGROUND
    return measured


def unwrapped(storms: Labelled) -> Labelled:
    """Return storms whose azimuths run on across north, as 359, 360, 361, so that they sort."""
    if not is_polar(storms.dims) or storms["azimuth"].dtype.kind not in "fiu":
        return storms
    azimuth = storms["azimuth"]
    values = np.unwrap(azimuth.values.astype(float), period=360)
    steps = np.diff(values)
    if np.array_equal(values, azimuth) or not ((steps > 0).all() or (steps < 0).all()):
        return storms
    return storms.assign_coords(azimuth=("azimuth", values, azimuth.attrs))


def as_polar(fields: dict[str, xr.Variable]) -> xr.Dataset:
    """Return fields over storm and `POLAR_AXES` as a dataset on TorNet's grid."""
    axes = {
        "tilt": ("tilt", TILTS, {"units": "degrees"}),
        "azimuth": ("azimuth", AZIMUTHS, {"units": "degrees"}),
        "range": ("range", RANGES, {"units": "m"}),
    }
    storms = xr.Dataset(fields, axes, {"event": POLAR_EVENT})
    for name in fields:
        storms.variables[name].attrs = {"units": KNOWN_FIELDS[name].units, **_BOUNDS.get(name, {})}
    return storms
