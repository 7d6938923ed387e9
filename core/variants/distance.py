"""How far a variant's description lies from the original's."""

import itertools
from collections.abc import Callable

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import VERTICAL_AXES
from hookecho.core.support.errors import HookechoError

Distance = Callable[[np.ndarray, np.ndarray, float], np.ndarray]
EPS = 0.001
THRESHOLD = 0.5
WIDEST_TOLERANCE = 20
UNORDERED = ("variant", "attribution", "field", "level", *VERTICAL_AXES)
"""Dimensions along which a description can't be expected to slip by a cell."""


def relative(original: np.ndarray, variant: np.ndarray, eps: float) -> np.ndarray:
    """|a - b| / (|a| + |b| + eps), which is 0 where both are."""
    return np.abs(original - variant) / np.maximum(np.abs(original) + np.abs(variant) + eps, 1e-30)


def scaled(original: np.ndarray, variant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each divided by its mean size over the points that both cover, so that units don't matter."""
    both = np.isfinite(original) & np.isfinite(variant)
    if not both.any():
        return original, variant
    original_size = np.abs(original[both]).mean() or 1
    variant_size = np.abs(variant[both]).mean() or 1
    return original / original_size, variant / variant_size


def require_settings(eps: float, tolerance: int) -> None:
    """Refuse an eps or a tolerance that is out of range."""
    if not (0 <= eps < np.inf and tolerance in range(WIDEST_TOLERANCE + 1)):
        raise HookechoError(
            f"eps can't be negative, and the tolerance must be 0 to {WIDEST_TOLERANCE} whole cells"
        )


def least_distance(
    original: np.ndarray,
    variant: np.ndarray,
    eps: float,
    tolerance: int,
    axes: tuple[int, ...],
    distance: Distance = relative,
) -> np.ndarray:
    """The least distance to any of the variant's points within `tolerance` cells along `axes`."""
    require_settings(eps, tolerance)
    exact = distance(original, variant, eps)
    if not tolerance:
        return exact
    pads = [(tolerance,) * 2 if axis in axes else (0, 0) for axis in range(variant.ndim)]
    padded = np.pad(variant, pads, constant_values=np.nan)
    least = exact.copy()
    for starts in itertools.product(*(range(2 * pad + 1) for pad, _ in pads)):
        moved = padded[tuple(map(slice, starts, np.add(starts, variant.shape)))]
        np.fmin(least, distance(original, moved, eps), out=least)
    return np.where(np.isnan(exact), np.nan, least)


def variant_distance(
    original: xr.DataArray,
    variant: xr.DataArray,
    eps: float = EPS,
    tolerance: int = 0,
    distance: Distance = relative,
) -> xr.DataArray:
    """Measure how far a variant's description lies from the original's, at each point.

    The two are lined up by their coordinates, and each is divided by its mean over the points
    that both cover.

    Parameters
    ----------
    original, variant : xarray.DataArray
        Importance over the same dimensions, in any units.
    eps : float
        Added to the denominator, in units of the mean importance, to spare unimportant points.
    tolerance : int
        Take the least distance within this many cells, up to 20, along the horizontal axes.
    distance : callable
        ``distance(a, b, eps)`` for two arrays. The default is ``|a - b| / (|a| + |b| + eps)``,
        which is inferred from the properties that the paper states.

    Returns
    -------
    xarray.DataArray
        The distance at the original's points, from 0 to 1 by default. It is NaN, which means "not
        compared", where the variant has no value.

    Raises
    ------
    HookechoError
        If the descriptions can't be lined up, or `eps` or `tolerance` is out of range.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> original = xr.DataArray([1.0, 3.0], {"x": [0, 1]})
    >>> variant = xr.DataArray([30.0, 10.0], {"x": [0, 1]})
    >>> variant_distance(original, variant, eps=0).values
    array([0.5, 0.5])
    """
    if set(original.dims) != set(variant.dims):
        raise HookechoError(f"the variant has dimensions {variant.dims}, not {original.dims}")
    variant = variant.transpose(*original.dims)
    for dim in original.indexes.keys() & variant.indexes.keys():
        if original[dim].dtype.kind == "f" and original.sizes[dim] > 1:
            # Coordinates that differ only by rounding are the same.
            index = original.indexes[dim].sort_values()
            own = variant[dim].values
            found = index.get_indexer(own, "nearest", tolerance=1e-3 * np.diff(index).min())
            variant = variant.assign_coords({dim: np.where(found < 0, own, index[found])})
    try:
        first, second = xr.align(original.astype(float), variant.astype(float), join="outer")
    except ValueError as error:
        raise HookechoError("the descriptions differ in size; give both coordinates") from error
    axes = tuple(axis for axis, dim in enumerate(first.dims) if dim not in UNORDERED)
    found = least_distance(*scaled(first.values, second.values), eps, tolerance, axes, distance)
    result = first.copy(data=found).reindex_like(original).rename("distance")
    return result.drop_attrs(deep=False).assign_attrs(eps=eps, tolerance=tolerance)
