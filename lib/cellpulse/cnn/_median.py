"""Compiled medians of nine: the end states of the median and pseudo-median networks.

The plain median names its vectors itself. A loop left to the compiler ends each row with up to a vector's worth of
single pixels, which on 8-bit images cost more than the rest of the row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from cellpulse.cnn.vectors import Vector, entry, inline, intrinsic

VECTOR_BYTES = 128  # two cache lines; the compiler splits a vector that is wider than the processor's registers
_STRIP_ROWS = 8  # rows finished before moving right; more would evict each other from the first cache
_CACHE_BYTES = 8 << 20  # larger images come from main memory, and are fetched a whole strip ahead


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the vector that starts at a flat index of a contiguous array."""
    array = signature.args[0]
    start = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(start, context.get_value_type(Vector(array.dtype, VECTOR_BYTES)).as_pointer())


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Vector(array.dtype, VECTOR_BYTES)(array, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for a vector to be brought into the cache. An index outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # for reading, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        for line in range(0, VECTOR_BYTES, 64):
            builder.call(prefetch, [builder.gep(address, [ir.IntType(32)(line)]), *flags])

    return types.void(array, types.intp), emit


@intrinsic
def _order(_: Any, a: Any, b: Any) -> Any:
    """``(min, max)`` of two floats, or lane by lane of two vectors."""

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(getattr(a, "dtype", a), types.Float) else builder.icmp_unsigned
        return context.make_tuple(
            builder, signature.return_type, [builder.select(compare(op, *pair), *pair) for op in "<>"]
        )

    return types.UniTuple(a, 2)(a, b), emit


@intrinsic
def _at_border(_: Any, vector: Any, offset: Any) -> Any:
    """Each lane's neighbour at an `offset` of 1 or 3 either way; a lane that has none stands in for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, lanes = arguments[0], range(vector.lanes)
        for shift in (-3, -1, 1, 3):
            picks = ir.VectorType(ir.IntType(32), len(lanes))([i + shift if i + shift in lanes else i for i in lanes])
            wanted = builder.icmp_signed("==", arguments[1], arguments[1].type(shift))
            result = builder.select(wanted, builder.shuffle_vector(arguments[0], arguments[0], picks), result)
        return result

    return vector(vector, types.intp), emit


@intrinsic
def _finite(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(vector.dtype, types.Float):
            return ir.IntType(1)(1)
        zero_or_nan, bits = builder.fsub(arguments[0], arguments[0]), ir.IntType(vector.lanes)
        nans = builder.bitcast(builder.fcmp_unordered("uno", zero_or_nan, zero_or_nan), bits)
        return builder.icmp_unsigned("==", nans, bits(0))

    return types.boolean(vector), emit


@inline
def _sorted(a: Any, b: Any, c: Any) -> Any:
    a, b = _order(a, b)
    b, c = _order(b, c)
    a, b = _order(a, b)
    return a, b, c


@inline
def _median(above: Any, level: Any, below: Any) -> Any:
    """The median of three sorted triples: of their largest low, their middle middle and their smallest high."""
    low = _order(_order(above[0], level[0])[1], below[0])[1]
    high = _order(_order(above[2], level[2])[0], below[2])[0]
    return _sorted(low, _sorted(above[1], level[1], below[1])[1], high)[1]


@inline
def _triple(image: Any, channels: int, at: int, first: bool, last: bool) -> Any:
    """A vector's samples, each sorted with its left and right neighbour; and whether they are finite."""
    centre = _load(image, at)
    left = _at_border(centre, -channels) if first else _load(image, at - channels)
    right = _at_border(centre, channels) if last else _load(image, at + channels)
    return _sorted(left, centre, right), _finite(centre)


@inline
def _strip(image: Any, channels: int, out: Any, top: int, bottom: int, x: int, border: Any) -> bool:
    """Walk down one vector's width of the image, so that each row's triples are sorted once."""
    height, width = image.shape
    first, last = border and x == 0, border and (width - x) * image.itemsize == VECTOR_BYTES
    ahead = 2 * VECTOR_BYTES // image.itemsize if image.nbytes < _CACHE_BYTES else _STRIP_ROWS * width
    at, end = top * width + x, (height - 1) * width + x
    above = _triple(image, channels, at - width if top else at, first, last)[0]
    level, finite = _triple(image, channels, at, first, last)
    for _ in range(top, bottom):
        _prefetch(image, at + width + ahead)
        _prefetch(out, at + ahead)
        below, also_finite = _triple(image, channels, at + width if at < end else at, first, last)
        _store(out, at, _median(above, level, below))
        above, level, at, finite = level, below, at + width, finite & also_finite
    return finite


@entry
def median_rows(image: np.ndarray, channels: int, out: np.ndarray, start: int, stop: int) -> bool:
    """Fill rows `start` to `stop` of `out`, and say whether all that was read is finite.

    The arrays are contiguous, of shape (H, W * channels). A row is one vector long, or at least two pixels longer.
    """
    width, lanes = image.shape[1], VECTOR_BYTES // image.itemsize
    last, finite = width - lanes, True
    for top in range(start, stop, _STRIP_ROWS):
        bottom = top + _STRIP_ROWS if top + _STRIP_ROWS < stop else stop
        for column in range(0, width, lanes):
            if 0 < column < last:  # a vector that would leave its last lanes without neighbours steps back
                x = column if column < last - channels else last - channels
                finite &= _strip(image, channels, out, top, bottom, x, np.bool_(False))
            else:
                finite &= _strip(image, channels, out, top, bottom, last if column else 0, np.bool_(True))
    return finite


@inline
def _four_draws(key: np.uint64, counter: int) -> tuple[float, float, float, float]:
    """Four uniform numbers in (-1, 1): the 16-bit quarters of output `counter` of SplitMix64."""
    z = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = np.int64(z ^ (z >> np.uint64(31)))
    return (
        ((bits & 0xFFFF) - 32767.5) / 32768,
        ((bits >> 16 & 0xFFFF) - 32767.5) / 32768,
        ((bits >> 32 & 0xFFFF) - 32767.5) / 32768,
        ((bits >> 48 & 0xFFFF) - 32767.5) / 32768,
    )


@entry
def perturbed_median(padded: np.ndarray, reach: float, key: np.uint64, first: int, out: np.ndarray) -> None:
    """The median of each pixel and its eight neighbours, each neighbour moved by up to `reach` either way.

    `padded` has a border of one pixel. The draws depend only on `key` and the pixel's number, counted from `first`.
    """
    height, width = out.shape
    for y in range(height):
        up, here, down, row = padded[y], padded[y + 1], padded[y + 2], out[y]
        for x in range(width):
            number = first + y * width + x
            a, b = _four_draws(key, 2 * number), _four_draws(key, 2 * number + 1)
            row[x] = _median(
                _sorted(up[x] + reach * a[0], up[x + 1] + reach * a[1], up[x + 2] + reach * a[2]),
                _sorted(here[x] + reach * a[3], here[x + 1], here[x + 2] + reach * b[0]),
                _sorted(down[x] + reach * b[1], down[x + 1] + reach * b[2], down[x + 2] + reach * b[3]),
            )
