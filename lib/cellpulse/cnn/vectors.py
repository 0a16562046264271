"""Vectors and pointers for numba, with the operators of plain numbers.

The compiler cannot vectorise a loop over cells whose body loops over a template's terms, so the kernels name their
vectors themselves. A cached kernel that uses anything from this file must be an `entry`.
"""

import operator
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 256  # four of the widest registers, over which the cost of looking up a term is spread

# No kernel allocates, so none needs reference counts. One that only other kernels call needs no wrapper for Python.
_jit: Any = partial(cast(Any, njit), error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
inner = _jit(no_cpython_wrapper=True)
inline = _jit(no_cpython_wrapper=True, forceinline=True)
intrinsic: Any = extending.intrinsic

_EDITION = zlib.crc32(Path(__file__).read_bytes())


def entry(function: Any) -> Any:
    """Compile a kernel that Python calls, and cache it on disk.

    Numba notices an edit only to the kernel's own file. It names the cache after the kernel, so this file's checksum
    goes into that name.
    """
    function.__qualname__ += f"_{_EDITION:08x}"
    return _jit(cache=True, nogil=True)(function)


class Vector(types.Type):
    """`size` bytes of neighbours. With floats, a number beside one fills every lane, and a comparison gives bits."""

    def __init__(self, dtype: Any, size: int = VECTOR_BYTES) -> None:
        self.dtype, self.lanes = dtype, 8 * size // dtype.bitwidth
        super().__init__(f"Vector({self.lanes} x {dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if given == vector:
        return value
    index, empty = ir.IntType(32), context.get_value_type(vector)(None)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, vector.lanes)(None))


def _vector_among(*given: Any) -> Any:
    return next((kind for kind in given if isinstance(kind, Vector)), None)


def _operands(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    return [_spread(context, builder, *pair, _vector_among(*given)) for pair in zip(values, given, strict=True)]


def _define(function: Callable[..., Any], instruction: str) -> None:
    """Give vectors a binary operator: an LLVM instruction, or a comparison."""
    compares = not instruction.isalpha()

    @type_callable(function)
    def result(_: Any) -> Any:
        return lambda a, b: _vector_among(a, b) and (types.int64 if compares else _vector_among(a, b))

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _operands(context, builder, signature.args, values)
        if not compares:
            return getattr(builder, instruction)(a, b)
        lanes = (builder.fcmp_unordered if instruction == "!=" else builder.fcmp_ordered)(instruction, a, b)
        return builder.zext(builder.bitcast(lanes, ir.IntType(a.type.count)), ir.IntType(64))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
for _name, _instruction in {"lt": "<", "gt": ">", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _instruction)


@intrinsic
def where(_: Any, bits: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes whose bit is set, and `b` in the others."""
    vector = _vector_among(a, b)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        narrow = builder.trunc(values[0], ir.IntType(vector.lanes))
        lanes = builder.bitcast(narrow, ir.VectorType(ir.IntType(1), vector.lanes))
        return builder.select(lanes, *_operands(context, builder, (a, b), values[1:]))

    return vector(types.int64, a, b), emit


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, kind = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}", values[0].type
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), values)

    return vector(vector), emit


@intrinsic
def beside(_: Any, vector: Any, first: Any, last: Any) -> Any:
    """Each lane's neighbour to the left and to the right, given the numbers just outside the vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        middle, before, after = _operands(context, builder, signature.args, values)
        picks, lanes = ir.VectorType(ir.IntType(32), vector.lanes), vector.lanes
        left = builder.shuffle_vector(before, middle, picks(list(range(lanes - 1, 2 * lanes - 1))))
        right = builder.shuffle_vector(middle, after, picks(list(range(1, lanes + 1))))
        return context.make_tuple(builder, signature.return_type, [left, right])

    return types.UniTuple(vector, 2)(vector, first, last), emit


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """A contiguous array as a pointer to its first element, which is indexed flat and unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


def _address(context: Any, builder: Any, vector: Vector, values: Any) -> Any:
    return builder.bitcast(builder.gep(values[0], [values[1]]), context.get_value_type(vector).as_pointer())


@intrinsic
def load(_: Any, cells: Any, index: Any) -> Any:
    """The vector that starts at ``cells[index]``."""
    vector = Vector(cells.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, vector, values), align=1)

    return vector(cells, types.intp), emit


@intrinsic
def store(_: Any, cells: Any, index: Any, value: Any) -> Any:
    """Write a vector from ``cells[index]`` on."""
    vector = Vector(cells.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _spread(context, builder, values[2], value, vector)
        builder.store(lanes, _address(context, builder, vector, values), align=1)

    return types.void(cells, types.intp, value), emit


@intrinsic
def copy(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """Copy `count` cells from ``source[start]`` to ``target[at]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ends = builder.gep(values[0], [values[1]]), builder.gep(values[2], [values[3]])
        cgutils.raw_memcpy(builder, *ends, values[4], target.dtype.bitwidth // 8)

    return types.void(target, types.intp, target, types.intp, types.intp), emit
