"""Composites: one scan that stands for a set of storms, or for their attributions."""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_VARIABLES, field_record
from hookecho.core.dataset.polar import ZDR_BACKGROUND, is_polar
from hookecho.core.dataset.schema import as_batch, complete
from hookecho.core.dataset.values import clean_storms
from hookecho.core.explain.mean_sounding import mean_sounding
from hookecho.core.explain.methods import METHODS
from hookecho.core.support.errors import HookechoError

Preset = Literal["default", "as-published"]
FIELD_DIMS = ("field", "variable")
"""Names of a dimension whose entries are separate fields, each composited on its own."""
AUTHORS_PERCENTILE = 99.0


def require_preset(preset: str) -> None:
    """Refuse a name that is not one of `Preset`."""
    if preset not in get_args(Preset):
        raise HookechoError(f"there is no preset {preset!r}; choose default or as-published")


def require_percentile(max_percentile: float) -> None:
    """Refuse a trim that would leave nothing of the pool."""
    if not 50 < max_percentile <= 100:
        raise HookechoError(
            f"max_percentile must be above 50 and at most 100, not {max_percentile}"
        )


def _resampled(ordered: np.ndarray, count: int) -> np.ndarray:
    """Return `count` evenly spaced quantiles of sorted values, from the least to the greatest."""
    if len(ordered) == count:
        return ordered
    return np.interp(np.linspace(0, len(ordered) - 1, count), np.arange(len(ordered)), ordered)


def _members_quantiles(values: np.ndarray, count: int) -> np.ndarray:
    """Return, for each of `count` ranks, the mean over storms of each one's own value there."""
    observed = [storm[np.isfinite(storm)] for storm in values if np.isfinite(storm).any()]
    total = np.zeros(count)
    for storm in observed:
        total += _resampled(np.sort(storm), count)
    return total / len(observed)


def _pooled_quantiles(values: np.ndarray, count: int, max_percentile: float) -> np.ndarray:
    """Return `count` quantiles of all the storms' values together, trimmed as the authors do."""
    pool = np.sort(values[np.isfinite(values)]).astype(float)
    pool = pool[: np.searchsorted(pool, np.percentile(pool, max_percentile), side="right")]
    pool = pool[np.searchsorted(pool, np.percentile(pool, 100 - max_percentile)) :]
    return _resampled(pool, count)


def _matched(
    values: np.ndarray, max_percentile: float | None, merit: np.ndarray | None = None
) -> np.ndarray:
    """Rank the points of one field, given as (storm, point), by their mean, and deal them values.

    The values are the members' own quantiles or, with a `max_percentile`, those of their pool.
    A `merit` ranks the points in place of their mean, and those where it is NaN are dealt nothing.
    """
    known = np.isfinite(values)
    seen = known.any(axis=0) if merit is None else np.isfinite(merit)
    result = np.full(values.shape[1], np.nan)
    if not seen.any():
        return result
    if merit is None:
        merit = values.sum(axis=0, dtype=float, where=known) / np.maximum(known.sum(axis=0), 1)
    means = merit[seen]
    if max_percentile is None:
        dealt = _members_quantiles(values, len(means))
    else:
        dealt = _pooled_quantiles(values, len(means), max_percentile)

    # Points with equal means share the mean of the values that they would be dealt.
    _, group, sizes = np.unique(means, return_inverse=True, return_counts=True)
    shared = np.add.reduceat(dealt, np.cumsum(sizes) - sizes) / sizes
    if max_percentile is None and len(shared) > 1:
        # Sharing would flatten a peak for which several points tie, so each of them gets it whole.
        shared[[0, -1]] = dealt[[0, -1]]
    result[seen] = shared[group]
    return result


def _each_field(
    array: xr.DataArray, dim: str, reduce: Callable[[np.ndarray], np.ndarray]
) -> xr.DataArray:
    """Remove `dim` by calling `reduce` with each field's values as (storm, point)."""
    if not array.sizes.get(dim):
        raise HookechoError(f"there is nothing to composite along {dim!r}")
    fields = [name for name in FIELD_DIMS if name in array.dims]
    ordered = array.transpose(*fields, dim, ...)
    count = int(np.prod(ordered.shape[: len(fields)]))
    values = ordered.values.reshape(count, array.sizes[dim], -1)
    frame = ordered.isel({dim: 0}, drop=True)
    reduced = frame.copy(data=np.reshape([reduce(field) for field in values], frame.shape))
    return reduced.transpose(*[name for name in array.dims if name != dim])


def pmm(
    array: xr.DataArray, dim: str = "storm", max_percentile: float = AUTHORS_PERCENTILE
) -> xr.DataArray:
    """Return the probability-matched mean, as the authors of [2]_ compute it.

    Points are ranked by their mean, and dealt the pooled values in order. The trim removes a
    storm's sharpest peaks, and pooling mixes a sounding's levels: `composite` does neither.

    Parameters
    ----------
    array
        Values of any shape. NaN is ignored. A dimension named `field` or `variable` is
        composited an entry at a time.
    dim
        The dimension to remove.
    max_percentile
        Values above this percentile of the pool are dropped, and then as many from its low end.

    Returns
    -------
    xarray.DataArray
        The composite, in the units of `array`.

    Raises
    ------
    HookechoError
        If `dim` is absent or empty, or `max_percentile` is not above 50 and at most 100.

    References
    ----------
    .. [1] Ebert (2001), Monthly Weather Review 129, 2461-2480.
    .. [2] McGovern, Lagerquist and Gagne (2020), Appendix B.1.

    Examples
    --------
    >>> values = xr.DataArray([[0.0, 4.0, 1.0], [0.0, 1.0, 8.0]], dims=("storm", "x"))
    >>> pmm(values, max_percentile=100).values.tolist()
    [0.0, 1.0, 8.0]
    """
    require_percentile(max_percentile)
    return _each_field(array, dim, partial(_matched, max_percentile=max_percentile))


def matched_mean(array: xr.DataArray, preset: Preset = "default") -> xr.DataArray:
    """Return the composite over `storm` of gridded values or of an attribution."""
    if preset == "as-published":
        return pmm(array)
    return _each_field(array, "storm", partial(_matched, max_percentile=None))


def _matched_echo(array: xr.DataArray, strength: xr.DataArray | None) -> xr.DataArray:
    """Return the composite of a field on a polar grid, where NaN means that there is no echo.

    Its echo has the members' mean area, and lies where most of them have one. Among equals it lies
    where `strength`, their mean reflectivity, is greatest.
    """
    is_zdr = array.name == "differential_reflectivity"
    has_background = is_zdr and bool((array == ZDR_BACKGROUND).any())
    array = array.where(array != ZDR_BACKGROUND) if has_background else array
    array = array.transpose("storm", ...)
    frame = array.isel(storm=0, drop=True)
    values = array.values.reshape(len(array), -1)
    counts = np.isfinite(values).sum(axis=0)
    ties = counts
    if strength is not None and set(strength.dims) == set(frame.dims):
        ties = strength.transpose(*frame.dims).values.ravel()
    nothing = field_record(str(array.name), array.attrs).nothing
    filled = array if nothing is None else array.fillna(nothing)
    merit = filled.mean("storm", dtype=float).values.flatten()
    merit[np.lexsort((-ties, -counts))[round(counts.sum() / len(array)) :]] = np.nan
    matched = frame.copy(data=_matched(values, None, merit).reshape(frame.shape))
    return matched.fillna(ZDR_BACKGROUND) if has_background else matched


def _matched_fields(members: xr.Dataset) -> xr.Dataset:
    """Return the default composite of storms or attributions that have no soundings."""
    if not is_polar(members.dims) or members.attrs.get("method") in METHODS:
        return members.map(matched_mean, keep_attrs=True)
    strength = None
    if "reflectivity" in members:
        strength = members["reflectivity"].fillna(0).mean("storm")
    return members.map(_matched_echo, keep_attrs=True, strength=strength)


def _sounding_names(storms: xr.Dataset) -> list[str]:
    """Return the variables that hold a sounding. An attribution has their names, but holds none."""
    if storms.attrs.get("method") in METHODS:
        return []
    names = []
    for name, variable in storms.items():
        known = SOUNDING_VARIABLES.get(str(name))
        in_its_units = not known or known.measured_in(str(variable.attrs.get("units", known.units)))
        if set(variable.dims) == {"storm", "level"} and in_its_units:
            names.append(str(name))
    return names


def composite(
    storms: xr.Dataset, max_percentile: float | None = None, *, preset: Preset = "default"
) -> xr.Dataset:
    """Return one scan that a set's members could have had.

    The points of a gridded field, or of any attribution, are ranked by their mean. Rank r is dealt
    the mean over storms of each storm's own r-th value, so the peak is the members' mean peak. A
    sounding is averaged level by level, and stays physical and within its members' range. The
    composite of one storm is that storm. NaN is ignored.

    Polar storms are composited in beam coordinates: ray by ray and gate by gate, from the centre of
    each sector. The composite has echo over their mean area, where most of them have it.

    Parameters
    ----------
    storms
        Storms, their attributions or an optimised set.
    max_percentile
        If given, every variable gets `pmm` with this trim instead.
    preset
        "as-published" gives every variable `pmm`, with the authors' trim at the 99th percentile.

    Returns
    -------
    xarray.Dataset
        One scan, with the id "composite", of each gridded or sounding variable in its own units.
        The attribute `storms` counts the members, and `mean_probability` is their mean forecast
        if they carry one.

    Raises
    ------
    HookechoError
        If there are no storms, a scan has an impossible value, or the preset is unknown.

    References
    ----------
    .. [1] Ebert (2001), Monthly Weather Review 129, 2461-2480, for ranking points by their mean.

    Examples
    --------
    >>> storms = xr.Dataset({"rain": (("storm", "x"), [[0.0, 4.0, 1.0], [0.0, 1.0, 8.0]])})
    >>> composite(storms)["rain"].values.tolist()
    [[0.0, 1.0, 6.0]]
    """
    require_preset(preset)
    storms = as_batch(storms)
    if not storms.sizes["storm"]:
        raise HookechoError("there are no storms to composite")
    names = [
        name
        for name, variable in storms.items()
        if variable.ndim > 1 and "storm" in variable.dims and "step" not in variable.dims
        if variable.dtype.kind in "fiub"
    ]
    members = storms[names].reset_coords(drop=True).compute()
    if storms.attrs.get("method") not in METHODS:
        members = clean_storms(members)
    if preset == "as-published" and max_percentile is None:
        max_percentile = AUTHORS_PERCENTILE
    if max_percentile is None:
        sounding = _sounding_names(members)
        means = _matched_fields(members.drop_vars(sounding))
        if sounding:
            means.update(mean_sounding(members[sounding]))
        about: dict[str, object] = {"composite": "default"}
    else:
        means = members.map(pmm, keep_attrs=True, max_percentile=max_percentile)
        about = {"composite": "as-published", "max_percentile": max_percentile}
    for name in names:
        means[name] = means[name].astype(np.result_type(members[name].dtype, np.float32))

    about["storms"] = storms.sizes["storm"]
    if "probability" in storms.variables:
        about["mean_probability"] = float(storms["probability"].mean())
    means = means[names].expand_dims(storm=["composite"]).assign_attrs(storms.attrs | about)
    return complete(means) if "format" in storms.attrs else means
