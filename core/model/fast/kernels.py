"""The two loops of the fast engine that PyTorch has no fast operation for.

Arrays are flat and channels-last. Where things lie in them is worked out beforehand, as offsets:
`corners` of each pooling window, and `places` within a window. Offsets are unsigned, which spares
Numba a check for negative indices that would stop it vectorising.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

PLACES = 8
"""The cells in a pooling window. A smaller window repeats some."""
LANES, PIECES = 16, 9
"""A kernel is cut into pieces of 16 floats, and 9 of them are summed in registers at a time."""

_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")


@_compiled
def pool_and_activate(
    maps: np.ndarray,
    corners: np.ndarray,
    places: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    leak: np.float32,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Max-pool, leaky ReLU and batch norm, for maps that were negated where `scale` is negative.

    It returns the output, its slope against the winning value, and the first place that has that value.
    As in PyTorch, a window with a NaN gives NaN.
    """
    shape = (len(maps), len(corners), len(scale))
    output = np.empty(shape, np.float32)
    slopes = np.empty(shape, np.float32)
    winners = np.empty(shape, np.uint32)
    at = (places[0], places[1], places[2], places[3], places[4], places[5], places[6], places[7])
    for storm in range(len(maps)):
        for cell in range(len(corners)):
            corner = corners[cell]
            for c in range(np.uint64(len(scale))):
                best = maps[storm, corner + at[0] + c]
                winner = np.uint32(0)
                for place in range(1, PLACES):
                    value = maps[storm, corner + at[place] + c]
                    winner = np.uint32(place) if value > best else winner
                    best = value if value > best or value != value else best
                slope = abs(scale[c]) * (np.float32(1) if best * scale[c] > 0 else leak)
                output[storm, cell, c] = best * slope + shift[c]
                slopes[storm, cell, c] = slope
                winners[storm, cell, c] = winner
    return output, slopes, winners


@intrinsic
def _add_kernels(
    typing: Any, target: Any, offsets: Any, tiles: Any, maps: Any, amounts: Any, count: Any
) -> Any:
    """Sum `amounts[i] * tiles[maps[i]]` for i below `count`, and add each piece at its offset.

    All but `count` are addresses. LLVM wouldn't keep this sum in registers by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        real = ir.FloatType()
        whole = ir.IntType(64)
        piece = ir.VectorType(real, LANES)
        kinds = (real, whole, piece, whole, real)
        target, offsets, tiles, maps, amounts = (
            builder.inttoptr(address, kind.as_pointer())
            for address, kind in zip(arguments, kinds, strict=False)
        )
        sums = [cgutils.alloca_once_value(builder, piece(None)) for _ in range(PIECES)]
        with cgutils.for_range(builder, arguments[-1]) as loop:
            first = builder.mul(builder.load(builder.gep(maps, [loop.index])), whole(PIECES))
            amount = builder.load(builder.gep(amounts, [loop.index]))
            amount = builder.insert_element(piece(None), amount, whole(0))
            amount = builder.shuffle_vector(
                amount, amount, ir.VectorType(ir.IntType(32), LANES)(None)
            )
            for k, total in enumerate(sums):
                weights = builder.load(builder.gep(tiles, [builder.add(first, whole(k))]), align=4)
                product = builder.fmul(amount, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for k, total in enumerate(sums):
            offset = builder.load(builder.gep(offsets, [whole(k)]))
            place = builder.bitcast(builder.gep(target, [offset]), piece.as_pointer())
            added = builder.fadd(builder.load(place, align=4), builder.load(total))
            builder.store(added, place, align=4)

    return numba.void(*[numba.int64] * 6), generate


@_compiled
def scatter_back(
    amounts: np.ndarray,
    winners: np.ndarray,
    corners: np.ndarray,
    places: np.ndarray,
    tiles: np.ndarray,
    offsets: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add the gradient of a convolution's input to `result`, given that of the pool's winners.

    Only a window's winner has a gradient, so only it adds its kernel to the input: at most an
    eighth of the work of a transposed convolution, for windows of 8. `tiles` is (tile, map, piece,
    lane), and `offsets` says where in `result` each (tile, piece) lands.
    """
    storms, cells, count = amounts.shape
    # These hold, for each cell that has a gradient, its corner, its maps sorted by the place that
    # won, and where each place's run ends. Maps without a gradient are left out.
    starts = np.empty(cells, np.uint64)
    maps = np.empty((cells, count), np.int64)
    weights = np.empty((cells, count), np.float32)
    ends = np.empty((cells, PLACES), np.uint32)
    chosen = np.empty(count + 1, np.uint32)
    for storm in range(storms):
        used = 0
        for cell in range(cells):
            has_gradient = False
            for c in range(count):
                has_gradient |= amounts[storm, cell, c] != 0
            if not has_gradient:
                continue
            found = np.uint64(0)
            for c in range(count):
                chosen[found] = c
                found += np.uint64(amounts[storm, cell, c] != 0)
            for place in range(PLACES):
                ends[used, place] = 0
            for k in range(found):
                ends[used, winners[storm, cell, chosen[k]]] += 1
            total = np.uint32(0)
            for place in range(PLACES):
                won = ends[used, place]
                ends[used, place] = total
                total += won
            for k in range(found):
                winner = winners[storm, cell, chosen[k]]
                slot = ends[used, winner]
                maps[used, slot] = chosen[k]
                weights[used, slot] = amounts[storm, cell, chosen[k]]
                ends[used, winner] = slot + 1
            starts[used] = corners[cell]
            used += 1

        origin = np.int64(result.ctypes.data) + storm * result.strides[0]
        # Tiles are the outer loop, so that each stays in the nearest cache.
        for tile in range(len(tiles)):
            for cell in range(used):
                start = np.int64(0)
                for place in range(PLACES):
                    end = np.int64(ends[cell, place])
                    if end > start:
                        _add_kernels(
                            origin + 4 * np.int64(starts[cell] + places[place]),
                            np.int64(offsets.ctypes.data) + tile * offsets.strides[0],
                            np.int64(tiles.ctypes.data) + tile * tiles.strides[0],
                            np.int64(maps.ctypes.data) + 8 * (cell * count + start),
                            np.int64(weights.ctypes.data) + 4 * (cell * count + start),
                            end - start,
                        )
                    start = end
