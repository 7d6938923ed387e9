"""The probability-matched mean (Ebert 2001): the pattern of the mean, with the values of the pool."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.schema import complete
from hookecho.core.support.errors import HookechoError

FIELD_DIMS = ("field", "variable")
"""Names of a dimension whose entries are separate fields, each with its own pool."""


def _matched(values: np.ndarray, max_percentile: float) -> np.ndarray:
    """For one field, as (storm, point)."""
    known = ~np.isnan(values)
    counts, result = known.sum(axis=0), np.full(values.shape[1], np.nan)
    if not known.any():
        return result
    pool = np.sort(values[known]).astype(float)
    pool = pool[: np.searchsorted(pool, np.percentile(pool, max_percentile), side="right")]
    pool = pool[np.searchsorted(pool, np.percentile(pool, 100 - max_percentile)) :]
    means = np.nansum(values, axis=0, dtype=float)[counts > 0] / counts[counts > 0]
    places = np.linspace(0, len(pool) - 1, len(means))
    below = places.astype(int)
    dealt = pool[below] + (places - below) * (
        pool[np.minimum(below + 1, len(pool) - 1)] - pool[below]
    )
    # Points with equal means share the mean of the values that they would be dealt.
    _, group, sizes = np.unique(means, return_inverse=True, return_counts=True)
    result[counts > 0] = (np.add.reduceat(dealt, np.cumsum(sizes) - sizes) / sizes)[group]
    return result


def pmm(array: xr.DataArray, dim: str = "storm", max_percentile: float = 99) -> xr.DataArray:
    """The probability-matched mean over `dim`, ignoring NaN.

    Values above `max_percentile` of the pool are dropped, and then as many from its low end. A
    dimension named `field` or `variable` is composited an entry at a time.
    """
    if dim not in array.dims or not array.sizes[dim]:
        raise HookechoError(f"there is nothing to composite along {dim!r}")
    if not 50 < max_percentile <= 100:
        raise HookechoError(
            f"max_percentile must be above 50 and at most 100, not {max_percentile}"
        )
    fields = [name for name in FIELD_DIMS if name in array.dims]
    ordered = array.transpose(*fields, dim, ...)
    values = ordered.values.reshape(
        int(np.prod(ordered.shape[: len(fields)])), array.sizes[dim], -1
    )
    frame = ordered.isel({dim: 0}, drop=True)
    matched = np.reshape([_matched(field, max_percentile) for field in values], frame.shape)
    return frame.copy(data=matched).transpose(*[name for name in array.dims if name != dim])


def composite(storms: xr.Dataset, max_percentile: float = 99) -> xr.Dataset:
    """Every gridded variable's probability-matched mean, as a dataset of one scan.

    It takes storms, their attributions, or an optimised set alike.
    """
    gridded = [
        k for k, v in storms.items() if v.ndim > 1 and "storm" in v.dims and "step" not in v.dims
    ]
    loaded = storms[gridded].reset_coords(drop=True).load()
    means = loaded.map(pmm, keep_attrs=True, max_percentile=max_percentile).astype(np.float32)
    means = means.expand_dims(storm=["composite"]).assign_attrs(
        storms.attrs, storms=storms.sizes["storm"]
    )
    return complete(means) if "format" in storms.attrs else means
