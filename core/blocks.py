"""Working through a store a block at a time, so that memory doesn't grow with the store."""

from collections.abc import Callable, Iterator

import xarray as xr

Progress = Callable[[int, int], None]
"""Told the work done and the work in all. It cancels the job by raising."""

BLOCK = 64


def silent(done: int, total: int) -> None:
    """The progress report of a job that nobody is watching."""


def spans(count: int, size: int = BLOCK, progress: Progress = silent) -> Iterator[slice]:
    """Consecutive slices over `count` storms, each reported once the caller is through with it."""
    for start in range(0, count, size):
        stop = min(start + size, count)
        yield slice(start, stop)
        progress(stop, count)


def deferred(
    storms: xr.Dataset,
    compute: Callable[[xr.Dataset], xr.Dataset],
    size: int = BLOCK,
    progress: Progress = silent,
) -> xr.Dataset:
    """`compute(storms)` as Dask arrays, each block of which is computed as it is written.

    All the variables of a block come from one call.
    """
    import dask
    import dask.array as da

    count = storms.sizes["storm"]
    parts = list(spans(count, size))
    done = 0

    def run(part: slice) -> xr.Dataset:
        nonlocal done
        block = compute(storms.isel(storm=part)).load()
        done += part.stop - part.start
        progress(done, count)
        return block

    first = run(parts[0])
    if len(parts) == 1:
        return first
    blocks = [dask.delayed(lambda: first)()] + [dask.delayed(run)(part) for part in parts[1:]]
    result = first.drop_dims("storm").assign_coords(storm=storms["storm"].variable)
    for name, sample in first.variables.items():
        if name == "storm" or "storm" not in sample.dims:
            continue
        if sample.ndim == 1 and name in storms and sample.dtype.kind in "OUTM":
            result[name] = storms[name].variable  # text and times are encoded as a whole
            continue
        pieces = [
            da.from_delayed(
                block.variables[name].transpose("storm", ...).values,
                (part.stop - part.start, *sample.transpose("storm", ...).shape[1:]),
                sample.dtype,
            )
            for part, block in zip(parts, blocks, strict=True)
        ]
        result[name] = (sample.transpose("storm", ...).dims, da.concatenate(pieces), sample.attrs)
    return result.set_coords(list(first.coords))
