"""The integer dot product of the Euclidean scan, in the best form that the processor has."""

from typing import Any

from llvmlite import ir
from numba import types

from tsindex.kernels.simd import I32, address, broadcast, call, primitive

I8, I16 = ir.IntType(8), ir.IntType(16)


def _lanes_from(builder: Any, vector: Any, start: int, count: int) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(I32, count), [*range(start, start + count)])
    )


def _joined(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        count = 2 * vectors[0].type.count
        order = ir.Constant(ir.VectorType(I32, count), [*range(count)])
        vectors = [builder.shuffle_vector(*vectors[at : at + 2], order) for at in range(0, len(vectors), 2)]
    return vectors[0]


def _filled(element: Any, value: int, count: int) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def _vnni(builder: Any, codes: list[Any], query: list[Any], carried: Any) -> Any:
    """AVX-512 multiplies four bytes and adds them to a 32-bit lane in one instruction."""
    for pair in zip(codes, query, strict=True):
        words = (builder.bitcast(vector, carried.type) for vector in pair)  # the form that every LLVM accepts
        carried = call(builder, "llvm.x86.avx512.vpdpbusd.512", carried.type, carried, *words)
    return carried


def _avx2(builder: Any, codes: list[Any], query: list[Any], carried: Any) -> Any:
    """AVX2 multiplies two bytes into a 16-bit lane. The lanes may wrap on the way, but not in the end."""
    for pair in zip(codes, query, strict=True):
        carried = builder.add(carried, call(builder, "llvm.x86.avx2.pmadd.ub.sw", carried.type, *pair))
    return carried


def _portable(builder: Any, codes: list[Any], query: list[Any], carried: Any) -> Any:
    """The same 16-bit lanes, from operations that every vector unit has."""
    eight = _filled(I16, 8, carried.type.count)
    for pair in zip(codes, query, strict=True):
        unsigned, signed = (builder.bitcast(vector, carried.type) for vector in pair)
        even = builder.mul(
            builder.lshr(builder.shl(unsigned, eight), eight), builder.ashr(builder.shl(signed, eight), eight)
        )
        odd = builder.mul(builder.lshr(unsigned, eight), builder.ashr(signed, eight))
        carried = builder.add(carried, builder.add(even, odd))
    return carried


def _widened(builder: Any, sums: Any, multiply: Any) -> Any:
    """One 32-bit lane for each row."""
    if multiply is _vnni:
        return sums
    rows = ir.VectorType(I32, sums.type.count // 2)
    if multiply is _avx2:
        return call(builder, "llvm.x86.avx2.pmadd.wd", rows, sums, _filled(I16, 1, sums.type.count))
    pairs, sixteen = builder.bitcast(sums, rows), _filled(I32, 16, rows.count)
    return builder.add(builder.ashr(builder.shl(pairs, sixteen), sixteen), builder.ashr(pairs, sixteen))


def _features(context: Any) -> list[str]:
    return context.codegen().magic_tuple()[2].split(",")


@primitive
def query_limit(typing: Any) -> Any:
    """The largest code of a query, as a float32. Without VNNI, eight products with ±127 must add up in 16 bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.FloatType()(127 if "+avx512vnni" in _features(context) else 31)

    return types.float32(), emit


@primitive
def add_dots(typing: Any, sums: Any, codes: Any, offset: Any, query: Any, start: Any) -> Any:
    """Add to 64 int32 lanes the products of 16 coordinates of 64 rows with those of a query.

    From flat `offset`, `codes` holds uint8 as (4 groups, 64 rows, 4 coordinates), each 128 above its value.
    From flat `start`, `query` holds 16 int8 within ±`query_limit()`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        features = _features(context)
        multiply, rows = (
            (_vnni, 16) if "+avx512vnni" in features else (_avx2, 8) if "+avx2" in features else (_portable, 4)
        )
        register = ir.VectorType(I8, 4 * rows)
        code_pointer = address(context, builder, signature.args[1:3], values[1:3], I8)
        query_pointer = address(context, builder, signature.args[3:], values[3:], I8)

        def read(pointer: Any, shift: int, kind: Any) -> Any:
            moved = builder.gep(pointer, [I32(shift)], source_etype=I8)
            return builder.load(builder.bitcast(moved, kind.as_pointer()), align=1, typ=kind)

        query_quads = [
            builder.bitcast(broadcast(builder, read(query_pointer, 4 * group, I32), rows), register)
            for group in range(4)
        ]
        zero = _filled(I32, 0, rows) if multiply is _vnni else _filled(I16, 0, 2 * rows)
        shift = builder.sub(zero, multiply(builder, [_filled(I8, -128, 4 * rows)] * 4, query_quads, zero))
        results = []
        for row in range(0, 64, rows):
            block = [read(code_pointer, 256 * group + 4 * row, register) for group in range(4)]
            products = _widened(builder, multiply(builder, block, query_quads, shift), multiply)
            results.append(builder.add(_lanes_from(builder, values[0], row, rows), products))
        return _joined(builder, results)

    return sums(sums, codes, offset, query, start), emit
