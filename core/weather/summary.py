"""A storm and its environment in the few numbers that a forecaster would ask for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from hookecho.core.dataset.fields import gridded_fields
from hookecho.core.dataset.schema import RADAR_AXES, as_batch
from hookecho.core.dataset.values import clean_storms
from hookecho.core.weather.profile import storm_profile

LOW_LEVELS = 2000.0
"""The height in metres up to which rotation counts as low-level."""
_CENTRE = 15_000.0
"""Beyond this many metres from the centre, an echo or a vortex is taken for a neighbour's."""
_TOPS = {"echo_top": ("Echo top", 18.0), "core_top": ("45 dBZ top", 45.0)}
_INDICES = ("cape", "lcl_height", "helicity_1km", "shear_1km", "shear_6km")


class Vortex(NamedTuple):
    """The strongest low-level cyclone: its vorticity in 1/s, and its place in metres."""

    vorticity: float
    y: float
    x: float


def has_volume(storms: xr.Dataset, name: str) -> bool:
    """Return whether the storms have this field over height, y and x."""
    return name in storms and set(RADAR_AXES) <= set(storms[name].dims)


def _is_central(storms: xr.Dataset) -> np.ndarray:
    y = storms["y"].values
    x = storms["x"].values
    distance = np.hypot(y[:, None] - y.mean(), x - x.mean())
    return distance <= max(_CENTRE, distance.min())


def low_level_vortices(storms: xr.Dataset) -> list[Vortex]:
    """Return each storm's peak of the mean vorticity of the lowest 2 km, or NaN if it has none.

    The peak is looked for in a smoothed copy, so that a single noisy cell isn't taken for it.
    """
    low = storms["vorticity"].isel(height=storms["height"].values <= LOW_LEVELS)
    is_central = _is_central(storms)
    vortices = []
    for layers in low.transpose("storm", *RADAR_AXES).values:
        mean = np.ma.masked_invalid(layers).mean(axis=0).filled(np.nan)
        smooth = ndimage.gaussian_filter(np.nan_to_num(mean), 1.0)
        candidates = np.where(is_central & np.isfinite(mean), smooth, -np.inf)
        row, column = np.unravel_index(candidates.argmax(), mean.shape)
        vortices.append(Vortex(mean[row, column], storms.y.values[row], storms.x.values[column]))
    return vortices


def _top(storm: xr.Dataset, dbz: float) -> float:
    """Return the greatest height with this reflectivity, interpolated, or 0 if none has it."""
    volume = storm["reflectivity"].squeeze("storm").transpose(*RADAR_AXES).sortby("height")
    peaks = np.nan_to_num(volume.values[:, _is_central(storm)]).max(axis=1)
    heights = volume["height"].values
    reached = np.flatnonzero(peaks >= dbz)
    if not len(reached):
        return 0.0
    layer = slice(reached[-1], reached[-1] + 2)
    return float(np.interp(-dbz, -peaks[layer], heights[layer]))


def _radar_terms(storm: xr.Dataset) -> dict[str, xr.Variable]:
    terms = {}
    if has_volume(storm, "vorticity") and storm["height"].min() <= LOW_LEVELS:
        about = {"long_name": "Low-level rotation", "units": "1/s"}
        terms["low_level_rotation"] = xr.Variable((), low_level_vortices(storm)[0].vorticity, about)
    if has_volume(storm, "reflectivity") and storm.sizes["height"] > 1:
        for name, (title, dbz) in _TOPS.items():
            about = {"long_name": title, "units": "m", "grid_top": storm["height"].max().item()}
            terms[name] = xr.Variable((), _top(storm, dbz), about)
    if terms:
        return terms
    for name, field in gridded_fields(storm).items():
        if name == "range_folded":  # It is a flag, and not a measurement.
            continue
        about = {"long_name": f"Greatest {field.title}", "units": field.units}
        terms[f"greatest_{name}"] = xr.Variable((), storm[name].max().item(), about)
    return terms


def storm_summary(
    storms: xr.Dataset, find_indices: Callable[[xr.Dataset], xr.Dataset] | None = None
) -> xr.Dataset:
    """Describe each storm in a forecaster's terms, as before and after an experiment.

    Parameters
    ----------
    storms : xarray.Dataset
        A few storms. A sounding's indices take about a tenth of a second.
    find_indices : callable, optional
        Stands in for `sounding_indices`, so that a server can keep its results.

    Returns
    -------
    xarray.Dataset
        Over `storm`, those of these that the storms can give, each with `long_name` and `units`:

        - `low_level_rotation` (1/s), the peak of the mean vorticity of the lowest 2 km;
        - `echo_top` and `core_top` (m), the greatest heights with 18 and with 45 dBZ. Neither can
          exceed the top of the grid, which is their attribute `grid_top`;
        - `cape`, `lcl_height`, `helicity_1km`, `shear_1km` and `shear_6km`, as in
          `sounding_indices`.

        The first three are measured within 15 km of the centre. Storms of other fields get the
        greatest value of each instead, as `greatest_NAME`.

    Examples
    --------
    >>> from hookecho import core, data
    >>> list(core.storm_summary(data.simulate_storms(1, seed=0)))[:4]
    ['low_level_rotation', 'echo_top', 'core_top', 'cape']
    """
    storms = as_batch(storms)
    scans = []
    for row in range(storms.sizes["storm"]):
        storm = clean_storms(storms.isel(storm=[row]))
        terms = _radar_terms(storm)
        if (profile := storm_profile(storm)) is not None:
            # MetPy is slow to import, and the dashboard's first picture doesn't need it.
            from hookecho.core.weather.indices import sounding_indices

            indices = (find_indices or sounding_indices)(profile)
            terms |= {name: indices[name].variable for name in _INDICES}
        scans.append(xr.Dataset(terms).expand_dims(storm=storm["storm"].values))
    return xr.concat(scans, "storm", data_vars="all")
