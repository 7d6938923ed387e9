"""The inner loop of the Monte Carlo test: both composites of a shuffle, without sorting the pool.

Twice an average rank is a whole number. So a set of maps comes down to whole-number sums: one for
each point, which ranks the points, and one for each rank, which counts the pool at or below it.
"""

import numba
import numpy as np

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
_COLUMNS = 1024  # So many are summed at a time, to stay in the cache from shuffle to shuffle.
INDEX_BITS = 24
"""A point's key is its sum of ranks followed by this many bits of its index."""


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (2 * sizes.cumsum() - sizes + 1).astype(np.int32)[group]


def summaries(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of ranks and running counts for each of (map, point), and each rank's percentile."""
    doubled = np.array([_doubled_ranks(each) for each in maps])
    counts = np.array(
        [np.bincount(each, minlength=2 * maps.shape[1] + 1) for each in doubled], np.int32
    )
    occurring = np.flatnonzero(counts.any(axis=0))
    rows = np.concatenate([doubled, counts[:, occurring].cumsum(axis=1, dtype=np.int32)], axis=1)
    return rows, 50 * occurring / maps.shape[1]


@_compiled
def add_rows(base: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return, for each shuffle, `base` plus the rows that it chooses."""
    sums = np.empty((len(chosen), len(base)), np.int32)
    for first in range(0, len(base), _COLUMNS):
        # Unsigned indices spare Numba a check for negative ones, so that it can vectorise.
        start = np.uint64(first)
        stop = np.uint64(min(first + _COLUMNS, len(base)))
        for shuffle in range(len(chosen)):
            picks = np.flatnonzero(chosen[shuffle])
            for k in range(start, stop):
                sums[shuffle, k] = base[k]
            for at in range(0, len(picks) - 3, 4):  # Four rows a pass write the sums less often.
                a, b, c, d = picks[at : at + 4]
                for k in range(start, stop):
                    sums[shuffle, k] += np.int32(
                        np.int32(rows[a, k]) + rows[b, k] + rows[c, k] + rows[d, k]
                    )
            for a in picks[len(picks) // 4 * 4 :]:
                for k in range(start, stop):
                    sums[shuffle, k] += rows[a, k]
    return sums


@_compiled
def _sides(sums: np.ndarray, whole: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a key for each point and the running counts, for a set and for the maps left over."""
    keys = np.empty((2, points), np.int64)
    running = np.empty((2, len(whole) - points), np.int32)
    for point in range(points):
        keys[0, point] = (np.int64(sums[point]) << INDEX_BITS) | point
        keys[1, point] = (np.int64(whole[point] - sums[point]) << INDEX_BITS) | point
    for rank in range(running.shape[1]):
        at = np.uint64(points + rank)
        running[0, rank] = sums[at]
        running[1, rank] = whole[at] - sums[at]
    return keys, running


@_compiled
def _deal(
    keys: np.ndarray, running: np.ndarray, values: np.ndarray, top: float, result: np.ndarray
) -> None:
    """Write the probability-matched mean to `result`, from sorted keys and the pool's counts."""
    stop = running[np.searchsorted(running, int((running[-1] - 1) * (top / 100)), side="right")]
    rank = np.searchsorted(running, int(np.ceil((stop - 1) * ((100 - top) / 100))), side="right")
    start = running[rank - 1] if rank else 0
    stride = (stop - start - 1) / max(len(keys) - 1, 1)
    # Find the value that is due to each place in the order, and then give it to that place's point.
    due = np.empty(len(keys))
    at = np.uint64(rank)
    edge = float(running[at])
    for order in range(len(keys)):
        place = min(start + order * stride, stop - 1.0)
        while edge <= place:
            at += np.uint64(1)
            edge = float(running[at])
        due[order] = values[at]
        if place + 1 > edge:  # The place lies between this value and the next in the pool.
            following = at + np.uint64(1)
            while running[following] == running[at]:
                following += np.uint64(1)
            due[order] += (place + 1 - edge) * (values[following] - values[at])
    first = 0
    for order in range(1, len(keys) + 1):
        if order == len(keys) or (keys[order] ^ keys[order - 1]) >> INDEX_BITS:
            if order - first > 1:  # Tied points share their mean.
                total = 0.0
                for tied in range(first, order):
                    total += due[tied]
                for tied in range(first, order):
                    due[tied] = total / (order - first)
            first = order
    for order in range(len(keys)):
        result[np.uint64(keys[order] & ((1 << INDEX_BITS) - 1))] = due[order]


def difference(sums: np.ndarray, whole: np.ndarray, values: np.ndarray, top: float) -> np.ndarray:
    """Return the composite of the set that has these sums, less that of the maps left over."""
    keys, running = _sides(sums, whole, len(whole) - len(values))
    keys.sort()  # NumPy's sort is vectorised, and several times faster than Numba's.
    composites = np.empty(keys.shape)
    for side in range(2):
        _deal(keys[side], running[side], values, top, composites[side])
    return np.subtract(composites[0], composites[1], out=composites[0])


@_compiled
def tally(null: np.ndarray, observed: np.ndarray, counts: np.ndarray) -> None:
    """Count where a difference is at least as high, and at least as low, allowing for rounding."""
    for point in range(len(observed)):
        counts[0, point] += null[point] >= observed[point] - 1e-9
        counts[1, point] += null[point] <= observed[point] + 1e-9
