"""How far a variant's description lies from the original's."""

import itertools
from collections.abc import Callable

import numpy as np
import xarray as xr

from hookecho.core.support.errors import HookechoError

Distance = Callable[[np.ndarray, np.ndarray, float], np.ndarray]
EPS, THRESHOLD = 0.001, 0.5
UNORDERED = ("variant", "attribution", "field", "level", "height")
"""Dimensions along which a description can't be expected to slip by a cell."""


def relative(original: np.ndarray, variant: np.ndarray, eps: float) -> np.ndarray:
    """|a - b| / (|a| + |b| + eps), which is 0 where both are."""
    return np.abs(original - variant) / np.maximum(np.abs(original) + np.abs(variant) + eps, 1e-30)


def scaled(original: np.ndarray, variant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each divided by its mean size over the points that both cover, so that units don't matter."""
    both = np.isfinite(original) & np.isfinite(variant)
    if not both.any():
        return original, variant
    return original / (np.abs(original[both]).mean() or 1), variant / (
        np.abs(variant[both]).mean() or 1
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
    exact = distance(original, variant, eps)
    if not tolerance:
        return exact
    pads = [(tolerance,) * 2 if axis in axes else (0, 0) for axis in range(variant.ndim)]
    padded, least = np.pad(variant, pads, constant_values=np.nan), exact.copy()
    for starts in itertools.product(*(range(2 * pad + 1) for pad, _ in pads)):
        moved = padded[
            tuple(slice(at, at + n) for at, n in zip(starts, variant.shape, strict=True))
        ]
        np.fmin(least, distance(original, moved, eps), out=least)
    return np.where(np.isnan(exact), np.nan, least)


def variant_distance(
    original: xr.DataArray,
    variant: xr.DataArray,
    eps: float = EPS,
    tolerance: int = 0,
    distance: Distance = relative,
) -> xr.DataArray:
    """The distance at each of the original's points; NaN, "not compared", where the variant has none.

    The two are lined up by their coordinates, and each is divided by its mean over the points
    compared. With a `tolerance`, the distance is the least within that many cells.
    """
    if eps < 0 or tolerance < 0:
        raise HookechoError("eps and the tolerance can't be negative")
    if set(original.dims) != set(variant.dims):
        raise HookechoError(f"the variant has dimensions {variant.dims}, not {original.dims}")
    variant = variant.transpose(*original.dims)
    for dim in original.indexes.keys() & variant.indexes.keys():
        if original[dim].dtype.kind == "f" and original.sizes[dim] > 1:
            # Coordinates that differ only by rounding are the same.
            index, own = original.indexes[dim].sort_values(), variant[dim].values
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
