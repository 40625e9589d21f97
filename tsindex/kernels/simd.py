"""Vectors of a fixed number of lanes as values inside kernels.

LLVM splits a vector over the registers that the processor has, so the same kernel runs on AVX-512, AVX2 and
NEON. Operators work lane by lane, and a scalar operand takes the type of the lanes. Comparisons give lanes
of booleans. `load` and `store` address a C-contiguous array by flat index, unchecked. Lane counts must
be constants.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

I32, I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    """The numba type of `count` values of `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}x{count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def primitive(definition: Callable[..., Any]) -> Any:
    """Declare an operation that writes its own LLVM code, and sees constants as such."""
    return intrinsic(prefer_literal=True)(definition)


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic by name."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def address(context: Any, builder: Any, kinds: Any, values: Any, pointee: Any) -> Any:
    """A pointer to the flat index values[1] of the array values[0]."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], kinds[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    """An LLVM vector with `scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(I32, count), None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    return broadcast(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)


def _common(left: Any, right: Any) -> Lanes | None:
    for lanes, other in ((left, right), (right, left)):
        if isinstance(lanes, Lanes) and (other == lanes or isinstance(other, types.Number)):
            return lanes
    return None


def _is_float(lanes: Lanes) -> bool:
    return isinstance(lanes.dtype, types.Float)


def _suffix(lanes: Lanes) -> str:
    return f"v{lanes.count}{'f' if _is_float(lanes) else 'i'}{lanes.dtype.bitwidth}"


def _compare(builder: Any, lanes: Lanes, sign: str, left: Any, right: Any) -> Any:
    if _is_float(lanes):
        return (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(sign, left, right)
    return (builder.icmp_signed if lanes.dtype.signed else builder.icmp_unsigned)(sign, left, right)


def _binary(functions: list[Any], emit: Callable[..., Any], boolean: bool = False) -> None:
    def typing(context: Any) -> Any:
        def result(left: Any, right: Any) -> Lanes | None:
            lanes = _common(left, right)
            return Lanes(types.boolean, lanes.count) if lanes and boolean else lanes

        return result

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _common(*signature.args)
        assert lanes is not None
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, lanes, *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    for function in functions:
        type_callable(function)(typing)
        for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *kinds)(lowering)


def _arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        if _is_float(lanes):
            return getattr(builder, on_floats)(left, right, flags=["contract"])
        return getattr(builder, on_integers)(left, right)

    _binary([getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")], emit)


def _comparison(function: Any, sign: str) -> None:
    _binary([function], lambda builder, lanes, a, b: _compare(builder, lanes, sign, a, b), boolean=True)


def _choice(function: Any, sign: str) -> None:
    _binary([function], lambda builder, lanes, a, b: builder.select(_compare(builder, lanes, sign, a, b), a, b))


def minimum(left: Any, right: Any) -> Any:
    """The smaller value in each lane; `right` where either is NaN."""
    raise NotImplementedError("only inside a kernel")


def maximum(left: Any, right: Any) -> Any:
    """The larger value in each lane; `right` where either is NaN."""
    raise NotImplementedError("only inside a kernel")


for _names in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
):
    _arithmetic(*_names)
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="), ("ne", "!=")):
    _comparison(getattr(operator, _name), _sign)
_choice(minimum, "<")
_choice(maximum, ">")


@primitive
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` values from a flat index of `array`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(address(context, builder, signature.args, values, vector), align=1, typ=vector)

    return lanes(array, index, count), emit


@primitive
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `lanes` at a flat index of `array`, which has their type."""
    if array.dtype != lanes.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, signature.args, values, values[2].type), align=1)

    return types.void(array, index, lanes), emit


@primitive
def splat(typing: Any, scalar: Any, count: Any) -> Any:
    """`scalar` in each of `count` lanes."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(types.unliteral(scalar), count.literal_value)
    return lanes(scalar, count), lambda c, builder, s, values: _as_lanes(c, builder, values[0], scalar, lanes)


@primitive
def convert(typing: Any, lanes: Any, dtype: Any) -> Any:
    """The lanes as another type of number, such as np.float32. Floats are cut towards zero."""
    result = Lanes(dtype.instance_type, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        before, after = (getattr(kind.dtype, "bitwidth", 1) for kind in (lanes, result))
        signed = getattr(lanes.dtype, "signed", False)
        if _is_float(lanes):
            name = "fptosi" if not _is_float(result) else "fpext" if after > before else "fptrunc"
        elif _is_float(result):
            name = "sitofp" if signed else "uitofp"
        else:
            name = "trunc" if after < before else "sext" if signed else "zext"
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@primitive
def select(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `condition` holds, and `otherwise` in the rest."""
    lanes = _common(chosen, otherwise)
    if lanes is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = (_as_lanes(context, builder, values[side], signature.args[side], lanes) for side in (1, 2))
        return builder.select(values[0], *sides)

    return lanes(condition, chosen, otherwise), emit


@primitive
def bits(typing: Any, condition: Any) -> Any:
    """Up to 64 boolean lanes as the bits of a uint64, the first lane lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(condition.count)), I64)

    return types.uint64(condition), emit


def _unary(name: str) -> Any:
    def definition(typing: Any, lanes: Any) -> Any:
        full = f"llvm.{name}.{_suffix(lanes)}"
        return lanes(lanes), lambda c, builder, s, values: call(builder, full, values[0].type, values[0])

    return primitive(definition)


absolute, root, rint = _unary("fabs"), _unary("sqrt"), _unary("rint")  # of float lanes
popcount = _unary("ctpop")  # the set bits in each integer lane


def _reduction(combine: Callable[..., Any]) -> Any:
    def definition(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector, count = values[0], lanes.count
            while count := count // 2:
                picks = (ir.Constant(ir.VectorType(I32, count), [*range(at, at + count)]) for at in (0, count))
                vector = combine(builder, lanes, *(builder.shuffle_vector(vector, vector, p) for p in picks))
            return builder.extract_element(vector, I32(0))

        return lanes.dtype(lanes), emit

    return primitive(definition)


# Across the lanes, whose count is a power of two.
total = _reduction(lambda builder, lanes, a, b: (builder.fadd if _is_float(lanes) else builder.add)(a, b))
largest = _reduction(lambda builder, lanes, a, b: builder.select(_compare(builder, lanes, ">", a, b), a, b))
smallest = _reduction(lambda builder, lanes, a, b: builder.select(_compare(builder, lanes, "<", a, b), a, b))


@primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The index of the lowest set bit of a uint64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


def _prefetch(locality: int) -> Any:
    def definition(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            pointer = address(context, builder, signature.args, values, ir.IntType(8))
            call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(locality), I32(1))

        return types.void(array, index), emit

    return primitive(definition)


# Ask for the cache line at a flat index of an array: into the first-level cache, or into the second. An index past the
# end is harmless.
prefetch, prefetch_far = _prefetch(3), _prefetch(2)


@primitive
def fetch_add(typing: Any, counters: Any, index: Any) -> Any:
    """Add one to an int64 counter that threads share, and return its value before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature.args, values, I64)
        return builder.atomic_rmw("add", pointer, I64(1), "monotonic")

    return types.int64(counters, index), emit


@primitive
def transpose(typing: Any, source: Any, starts: Any, target: Any, stride: Any) -> Any:
    """Read 16 values from each of the first 16 int64 `starts`, and write the i-th of all at `target[i × stride]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = context.get_value_type(Lanes(source.dtype, 16))

        def pointer(argument: int, index: Any, pointee: Any) -> Any:
            return address(
                context, builder, (signature.args[argument], types.int64), (values[argument], index), pointee
            )

        firsts = [builder.load(pointer(1, I64(row), I64), typ=I64) for row in range(16)]
        rows = [builder.load(pointer(0, first, vector), align=1, typ=vector) for first in firsts]
        # Interleaving each row with the one eight below it, four times over, is a transposition.
        halves = [ir.Constant(ir.VectorType(I32, 16), [at + i // 2 + i % 2 * 16 for i in range(16)]) for at in (0, 8)]
        for _ in range(4):
            rows = [builder.shuffle_vector(rows[row], rows[row + 8], half) for row in range(8) for half in halves]
        step = context.cast(builder, values[3], signature.args[3], types.int64)
        for index, row in enumerate(rows):
            builder.store(row, pointer(2, builder.mul(step, I64(index)), vector), align=1)

    return types.void(source, starts, target, stride), emit


@primitive
def exchange(typing: Any, words: Any, index: Any, value: Any) -> Any:
    """Swap an int64 that threads share for `value`, and order the memory accesses around it as a lock does."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature.args, values, I64)
        return builder.atomic_rmw("xchg", pointer, values[2], "acq_rel")

    return types.int64(words, index, types.int64), emit


@primitive
def line_lanes(typing: Any, array: Any) -> Any:
    """How many values of `array` fill a cache line of 64 bytes, as a constant."""
    count = 512 // array.dtype.bitwidth
    return types.literal(count)(array), lambda context, builder, signature, values: I64(count)
