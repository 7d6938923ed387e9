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
BITS = 64
"""Maps are looked at 64 at a time, with a bit for each."""
_NOBODY = np.uint32(255)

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


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector that has one value in every lane."""
    vector = ir.VectorType(value.type, lanes)(None)
    vector = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


@intrinsic
def _bytes_equal(typing: Any, address: Any, value: Any) -> Any:
    """Return a bit for each of the 64 bytes at an address, which is set if the byte is `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), BITS)
        found = builder.load(builder.inttoptr(arguments[0], vector.as_pointer()), align=1)
        equal = builder.icmp_unsigned("==", found, _spread(builder, arguments[1], BITS))
        return builder.bitcast(equal, ir.IntType(BITS))

    return numba.uint64(numba.int64, numba.uint8), generate


@intrinsic
def _add_kernels(
    typing: Any, target: Any, offsets: Any, tiles: Any, masks: Any, amounts: Any, words: Any
) -> Any:
    """Sum `amounts[m] * tiles[m]` for each bit m set in `masks`, and add each piece at its offset.

    All are addresses but `words`, the length of `masks`. LLVM wouldn't keep this sum in registers
    by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        real = ir.FloatType()
        whole = ir.IntType(64)
        piece = ir.VectorType(real, LANES)
        kinds = (real, whole, piece, whole, real)
        target, offsets, tiles, masks, amounts = (
            builder.inttoptr(address, kind.as_pointer())
            for address, kind in zip(arguments, kinds, strict=False)
        )
        sums = [cgutils.alloca_once_value(builder, piece(None)) for _ in range(PIECES)]
        remaining = cgutils.alloca_once(builder, whole)
        with cgutils.for_range(builder, arguments[-1]) as word:
            builder.store(builder.load(builder.gep(masks, [word.index])), remaining)
            with cgutils.for_range(builder, builder.ctpop(builder.load(remaining))):
                bits = builder.load(remaining)
                builder.store(builder.and_(bits, builder.sub(bits, whole(1))), remaining)
                lowest = builder.cttz(bits, cgutils.true_bit)
                chosen = builder.add(builder.mul(word.index, whole(BITS)), lowest)
                amount = _spread(builder, builder.load(builder.gep(amounts, [chosen])), LANES)
                tile = builder.gep(tiles, [builder.mul(chosen, whole(PIECES))])
                for k, total in enumerate(sums):
                    weights = builder.load(builder.gep(tile, [whole(k)]), align=4)
                    product = builder.fmul(amount, weights, flags=["contract"])
                    added = builder.fadd(builder.load(total), product, flags=["contract"])
                    builder.store(added, total)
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
    live: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Add the gradient of a convolution's input to `result`, given that of the pool's winners.

    Only a window's winner has a gradient, so only it adds its kernel to the input, and only if that
    gradient isn't zero. `amounts` and `winners` are (storm, window and map), and `tiles` is (tile,
    map, piece, lane). `offsets` says where in `result` each (tile, piece) lands. The last two arrays
    are room to work in. They are the caller's, as Numba may free an array that is used by address.
    """
    count = tiles.shape[1]
    words = masks.shape[1]
    last_word = ~np.uint64(0) >> np.uint64(words * BITS - count)
    # A job is one place of one window, with a bit for each map that has a gradient there.
    jobs = np.empty((len(masks), 2), np.int64)
    for storm in range(len(amounts)):
        for k in range(amounts.shape[1]):
            winner = winners[storm, k]
            live[k] = winner if amounts[storm, k] != 0 else _NOBODY
        used = 0
        for cell in range(len(corners)):
            for place in range(PLACES):
                any_map = np.uint64(0)
                for word in range(words):
                    start = np.int64(live.ctypes.data) + cell * count + word * BITS
                    mask = _bytes_equal(start, np.uint8(place))
                    mask = mask & last_word if word == words - 1 else mask
                    masks[used, word] = mask
                    any_map |= mask
                jobs[used, 0] = corners[cell] + places[place]
                jobs[used, 1] = cell * count
                used += any_map != 0

        # Tiles are the outer loop, so that each stays in the nearest cache.
        for tile in range(len(tiles)):
            for job in range(used):
                _add_kernels(
                    np.int64(result.ctypes.data) + storm * result.strides[0] + 4 * jobs[job, 0],
                    np.int64(offsets.ctypes.data) + tile * offsets.strides[0],
                    np.int64(tiles.ctypes.data) + tile * tiles.strides[0],
                    np.int64(masks.ctypes.data) + job * masks.strides[0],
                    np.int64(amounts.ctypes.data) + storm * amounts.strides[0] + 4 * jobs[job, 1],
                    words,
                )
