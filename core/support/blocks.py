"""Working through a store a block at a time, so that memory doesn't grow with the store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import xarray as xr

from hookecho.core.support.spread import spread

Progress = Callable[[int, int], None]
"""A function that is told the work done and the work in all. It cancels the job by raising."""

BLOCK = 64
_LONG_CHUNK_STORMS = 32
_LONG_CHUNK_BYTES = 2**21


def silent(done: int, total: int) -> None:
    """Ignore a report of progress, for a job that nobody is watching."""


def spans(count: int, size: int = BLOCK, progress: Progress = silent) -> Iterator[slice]:
    """Yield consecutive slices over `count` storms, and report each once the caller has used it."""
    for start in range(0, count, size):
        stop = min(start + size, count)
        yield slice(start, stop)
        progress(stop, count)


def long_chunk(variable: xr.Variable) -> int:
    """Return the storms in a chunk of the variable's file, or 0 if any block is quick to read."""
    count = variable.sizes.get("storm", 0)
    storms = min(variable.encoding.get("preferred_chunks", {}).get("storm", 0), count)
    is_long = storms > _LONG_CHUNK_STORMS and variable.nbytes * storms > _LONG_CHUNK_BYTES * count
    return storms if is_long else 0


def longest_chunk(storms: xr.Dataset) -> int:
    """Return the greatest `long_chunk` of any variable."""
    return max(map(long_chunk, storms.variables.values()), default=0)


def _computed(
    shared: tuple[xr.Dataset, Callable[[xr.Dataset], xr.Dataset]], part: slice
) -> xr.Dataset:
    storms, compute = shared
    return compute(storms.isel(storm=part)).load()


@contextmanager
def deferred(
    storms: xr.Dataset,
    compute: Callable[[xr.Dataset], xr.Dataset],
    size: int = BLOCK,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Iterator[xr.Dataset]:
    """Yield `compute(storms)` as Dask arrays, each block of which is computed as it is written.

    All the variables of a block come from one call, made here or on the cluster at `scheduler`.
    """
    count = storms.sizes["storm"]
    parts = list(spans(count, size))
    done = 0
    with spread(_computed, (storms, compute), parts, scheduler) as result:

        def run(k: int) -> xr.Dataset:
            nonlocal done
            block = result(k)
            done += block.sizes["storm"]
            progress(done, count)
            return block

        yield _joined(storms, parts, run)


def _joined(storms: xr.Dataset, parts: list[slice], run: Callable[[int], xr.Dataset]) -> xr.Dataset:
    """Return the blocks that `run` computes as one dataset.

    The first block is computed now, to learn the variables and their shapes.
    """
    import dask
    import dask.array as da

    first = run(0)
    if len(parts) == 1:
        return first
    blocks = [dask.delayed(lambda: first)()] + [dask.delayed(run)(k) for k in range(1, len(parts))]
    result = first.drop_dims("storm").assign_coords(storm=storms["storm"].variable)
    for name, sample in first.variables.items():
        if name == "storm" or "storm" not in sample.dims:
            continue
        if sample.ndim == 1 and name in storms and sample.dtype.kind in "OUTM":
            # Text and times can't be written in blocks, since their encoding depends on them all.
            result[name] = storms[name].variable
            continue
        sample = sample.transpose("storm", ...)
        pieces = [
            da.from_delayed(
                block.variables[name].transpose("storm", ...).values,
                (part.stop - part.start, *sample.shape[1:]),
                sample.dtype,
            )
            for part, block in zip(parts, blocks, strict=True)
        ]
        result[name] = (sample.dims, da.concatenate(pieces), sample.attrs)
    return result.set_coords(list(first.coords))
