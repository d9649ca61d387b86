"""Bit and vector operations that Numba lacks, as portable LLVM instructions.

Short loops, such as those over one query's items, defeat the auto-vectoriser; these do not.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
# A table with more rows than this is worth prefetching from.
UNCACHED = 1 << 16

Lowering = tuple[Any, Callable[..., Any]]
_INT64 = ir.IntType(64)


def _lanes(context: Any, builder: Any, array_type: Any, array: Any, start: Any, width: int) -> Any:
    """A pointer to `array[start : start + width]` as one vector."""
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, _INT64(width - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), width)
    return builder.bitcast(builder.gep(view.data, [start]), vector.as_pointer())


def _comparison(operator: str, width: int) -> Any:
    def compare(_: Any, array: Any, start: Any, value: Any) -> Lowering:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = builder.load(_lanes(context, builder, array, args[0], args[1], width), align=1)
            lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
            single = builder.insert_element(ir.Constant(values.type, None), args[2], _INT64(0))
            repeated = builder.shuffle_vector(single, single, lane_zero)
            floats = isinstance(array.dtype, types.Float)
            mask = (builder.fcmp_ordered if floats else builder.icmp_signed)(operator, values, repeated)
            return builder.zext(builder.bitcast(mask, ir.IntType(width)), _INT64)

        return types.int64(array, types.int64, array.dtype), lower

    return intrinsic(compare)


# Each gives a mask whose bit j compares `array[start + j]` with a value.
mask_above = _comparison(">", LANES)
mask_at_least = _comparison(">=", LANES)
mask4_above = _comparison(">", 4)
mask4_below = _comparison("<", 4)


@intrinsic
def raise_lanes(_: Any, maxima: Any, lane: Any, array: Any, start: Any) -> Lowering:
    """Raise `maxima[lane + j]` to `array[start + j]`, for each of the `LANES` values of j."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _lanes(context, builder, maxima, args[0], args[1], LANES)
        old = builder.load(target, align=1)
        new = builder.load(_lanes(context, builder, array, args[2], args[3], LANES), align=1)
        builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), target, align=1)

    return types.none(maxima, types.int64, array, types.int64), lower


@intrinsic
def load_word(_: Any, array: Any, start: Any) -> Lowering:
    """Eight bytes from any place in a byte array, as one integer."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(
            builder.load(_lanes(context, builder, array, args[0], args[1], 8), align=1), _INT64
        )

    return types.uint64(array, types.int64), lower


@intrinsic
def store_word(_: Any, array: Any, start: Any, word: Any) -> Lowering:
    """The reverse of `load_word`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _lanes(context, builder, array, args[0], args[1], 8)
        builder.store(builder.bitcast(args[2], ir.VectorType(ir.IntType(8), 8)), target, align=1)

    return types.none(array, types.int64, types.uint64), lower


@intrinsic
def folded_product(_: Any, a: Any, b: Any) -> Lowering:
    """The high half of the 128-bit product XOR its low half, which mixes every bit into every other."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _INT64)

    return types.uint64(types.uint64, types.uint64), lower


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Lowering:
    """`a * b + c`, rounded once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, args: builder.fma(*args)


def _unary(result: Any, argument: Any, emit: Callable[[Any, Any], Any]) -> Any:
    def typed(_: Any, value: Any) -> Lowering:
        return result(argument), lambda context, builder, signature, args: emit(builder, args[0])

    return intrinsic(typed)


_ZERO_ALLOWED = ir.IntType(1)(0)
count_ones = _unary(types.int64, types.int64, lambda b, x: b.ctpop(x))
trailing_zeros = _unary(types.int64, types.int64, lambda b, x: b.cttz(x, _ZERO_ALLOWED))
bit_length = _unary(types.int64, types.int64, lambda b, x: b.sub(_INT64(64), b.ctlz(x, _ZERO_ALLOWED)))
swap_bytes = _unary(types.uint64, types.uint64, lambda b, x: b.bswap(x))
float_bits = _unary(types.int64, types.float64, lambda b, x: b.bitcast(x, _INT64))
bits_float = _unary(types.float64, types.int64, lambda b, x: b.bitcast(x, ir.DoubleType()))


@intrinsic
def choose(_: Any, condition: Any, chosen: Any, other: Any) -> Lowering:
    """`chosen if condition else other`, which LLVM may not turn into a branch."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return chosen(types.boolean, chosen, chosen), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Lowering:
    """Hint that `array[index]` is about to be used. Harmless past the array's end."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(value) for value in (0, 3, 1)]
        shape = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0"), [address, *hints]
        )

    return types.none(array, types.int64), lower
