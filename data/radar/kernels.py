"""The importer's loops over gates. All of them step around NaN."""

import numpy as np
from numba import njit

BIN = 1000.0
"""Metres between the range bins of the common polar grid, whose rays are 1° apart."""

_LEAST_KNOWN = 0.3
_WIDEST = 20.0  # degrees


@njit(cache=True, nogil=True)
def _between(position: float, size: int) -> tuple[int, int, float]:
    """Return the indices on either side of a position, and its share of the way between them."""
    position = min(max(position, 0.0), size - 1.0)
    low = int(position)
    return low, min(low + 1, size - 1), position - low


@njit(cache=True, nogil=True)
def _trilinear(fields: np.ndarray, at: np.ndarray) -> np.ndarray:
    count, levels, rows, columns = fields.shape
    found = np.full((count, at.shape[1]), np.nan, np.float32)
    for point in range(at.shape[1]):
        z = at[0, point]
        y = at[1, point]
        x = at[2, point]
        if not (-0.5 <= z <= levels - 0.5 and -0.5 <= y <= rows - 0.5):
            continue
        if not -0.5 <= x <= columns - 0.5:
            continue
        z0, z1, dz = _between(z, levels)
        y0, y1, dy = _between(y, rows)
        x0, x1, dx = _between(x, columns)
        for field in range(count):
            total = 0.0
            known = 0.0
            for level, by_level in ((z0, 1 - dz), (z1, dz)):
                if by_level == 0:
                    continue
                for row, by_row in ((y0, 1 - dy), (y1, dy)):
                    for column, by_column in ((x0, 1 - dx), (x1, dx)):
                        value = fields[field, level, row, column]
                        if not np.isnan(value):
                            weight = by_level * by_row * by_column
                            total += weight * value
                            known += weight
            if known >= 0.5:
                found[field, point] = total / known
    return found


def interpolate(fields: np.ndarray, *positions: np.ndarray) -> np.ndarray:
    """Interpolate an array over (field, level, row, column) at fractional indices, which broadcast.

    A value is NaN outside the array, or where over half of its weight falls on NaN.
    """
    at = np.stack(np.broadcast_arrays(*positions), dtype=np.float32)
    found = _trilinear(np.ascontiguousarray(fields, np.float32), at.reshape(3, -1))
    return found.reshape(len(fields), *at.shape[1:])


@njit(cache=True, nogil=True)
def median_of_nine(values: np.ndarray) -> np.ndarray:
    """Return each gate's median with its eight neighbours, or NaN unless five are known."""
    rays, gates = values.shape
    found = np.full((rays, gates), np.nan, np.float32)
    near = np.empty(9, np.float32)
    for ray in range(rays):
        for gate in range(1, gates - 1):
            if np.isnan(values[ray, gate]):
                continue
            count = 0
            for other in ((ray + rays - 1) % rays, ray, (ray + 1) % rays):
                for step in range(gate - 1, gate + 2):
                    value = values[other, step]
                    if np.isnan(value):
                        continue
                    place = count
                    while place and near[place - 1] > value:
                        near[place] = near[place - 1]
                        place -= 1
                    near[place] = value
                    count += 1
            if count >= 5:
                found[ray, gate] = near[count // 2]
    return found


@njit(cache=True, nogil=True)
def _biweight(share: float) -> float:
    return max(1 - share * share, 0.0) ** 2


@njit(cache=True, nogil=True)
def _around_ring(sums: np.ndarray, azimuth: np.ndarray, across: float) -> np.ndarray:
    """Share out (ray, 3) sums among the whole degrees within `across` of each ray."""
    ring = np.zeros((360, 3))
    for ray in range(len(azimuth)):
        for degree in range(int(np.ceil(azimuth[ray] - across)), int(azimuth[ray] + across) + 1):
            weight = _biweight((degree - azimuth[ray]) / across)
            slot = degree - 360 if degree >= 360 else degree
            for part in range(3):
                ring[slot, part] += weight * sums[ray, part]
    return ring


@njit(cache=True, nogil=True)
def regrid(
    values: np.ndarray, azimuth: np.ndarray, ranges: np.ndarray, radius: float, bins: int
) -> np.ndarray:
    """Put (ray, gate) values on the common polar grid, as weighted means within `radius` metres.

    The radius is widened to reach the next ray or gate, and a mean is NaN if most of its gates are.
    """
    along = max(radius, ranges[1] - ranges[0])
    least = max(1.0, np.median(np.diff(np.sort(azimuth))))
    rays = len(values)
    by_gate = np.ascontiguousarray(values.T)
    grid = np.full((360, bins), np.nan, np.float32)
    for cell in range(bins):
        centre = (cell + 0.5) * BIN
        total = np.zeros(rays)
        known = np.zeros(rays)
        possible = np.zeros(rays)
        for gate in np.flatnonzero(np.abs(ranges - centre) < along):
            weight = _biweight((ranges[gate] - centre) / along)
            ring = by_gate[gate]
            for ray in range(rays):
                is_known = not np.isnan(ring[ray])
                total[ray] += weight * ring[ray] if is_known else 0.0
                known[ray] += weight if is_known else 0.0
                possible[ray] += weight
        if known.any():
            across = min(max(np.degrees(radius / centre), least), _WIDEST)
            sums = _around_ring(np.column_stack((total, known, possible)), azimuth, across)
            for slot in range(360):
                if sums[slot, 1] > _LEAST_KNOWN * sums[slot, 2]:
                    grid[slot, cell] = sums[slot, 0] / sums[slot, 1]
    return grid
