"""A query's residual from a list's centroid, quantised to 8 bits. A level is quantised when a block first needs it."""

import math
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel
from tsindex.kernels.euclidean.dot import add_dots, query_limit
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, LIST_BLOCKS, QuantizedVectors, code_offset, sum_rounding
from tsindex.kernels.simd import absolute, convert, largest, load, maximum, rint, splat, store, total

# In `QueryCodes.level_stats`:
#   QUERY_ERROR  the norm of the quantisation error up to this level
#   LATER_NORM   a bound on the norm of the later levels, divided by 255
#   DOT_SCALE    the factor from this level's integer products to floats
QUERY_ERROR, LATER_NORM, DOT_SCALE = 0, 1, 2
# In `QueryCodes.sums`:
#   SQUARES        the residual's squared norm
#   CODED_SQUARES  that of the levels quantised so far
#   ERROR_SQUARES  that of their quantisation error
#   FINE_ERROR     the norm of the error that `fine_codes` leave; negative until they are set
SQUARES, CODED_SQUARES, ERROR_SQUARES, FINE_ERROR = 0, 1, 2, 3


class QueryCodes(NamedTuple):
    """The queries as one thread has prepared them for the current list."""

    codes: np.ndarray  # (queries, width) int8
    fine_codes: np.ndarray  # (queries, width) int8: the quantisation error, quantised in turn
    level_stats: np.ndarray  # (queries, levels, 3) float32
    sums: np.ndarray  # (queries, 4) float32
    coded_levels: np.ndarray  # (queries,) int64: how many have been quantised


@inlined_kernel
def _residual(quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, query: int, axis: int) -> Any:
    width = vectors.shape[1]
    return load(vectors, query * width + axis, 16) - load(quantized.centroids, list_no * width + axis, 16)


@inlined_kernel
def start_list(quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, query: int, coded: QueryCodes) -> None:
    squares = splat(np.float32(0), 16)
    for axis in range(0, vectors.shape[1], 16):
        residual = _residual(quantized, list_no, vectors, query, axis)
        squares += residual * residual
    coded.sums[query, SQUARES] = total(squares)
    coded.sums[query, CODED_SQUARES] = coded.sums[query, ERROR_SQUARES] = 0
    coded.sums[query, FINE_ERROR] = -1
    coded.coded_levels[query] = 0


@inlined_kernel
def quantize_up_to(
    quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, query: int, last_level: int, coded: QueryCodes
) -> None:
    """The new levels share one DOT_SCALE, so that their products add up as integers. Only the last gets other stats."""
    steps, ends, width = quantized.steps, quantized.level_ends, vectors.shape[1]
    first_level = coded.coded_levels[query]
    first_axis = ends[first_level - 1] if first_level else 0
    start, high, squares = first_axis, splat(np.float32(1e-30), 16), splat(np.float32(0), 16)
    for level in range(first_level, last_level + 1):
        for axis in range(start, ends[level], 16):
            residual = _residual(quantized, list_no, vectors, query, axis)
            high = maximum(high, absolute(residual) * steps[list_no, level])
            squares += residual * residual
        start = ends[level]
    dot_scale = largest(high) * (np.float32(1) / query_limit())

    start, errors = first_axis, splat(np.float32(0), 16)
    for level in range(first_level, last_level + 1):
        coded.level_stats[query, level, DOT_SCALE] = dot_scale
        step, inverse_step = dot_scale / steps[list_no, level], steps[list_no, level] / dot_scale
        for axis in range(start, ends[level], 16):
            residual = _residual(quantized, list_no, vectors, query, axis)
            code = rint(residual * inverse_step)
            store(coded.codes, query * width + axis, convert(convert(code, np.int32), np.int8))
            errors += (residual - code * step) * (residual - code * step)
        start = ends[level]

    sums = coded.sums
    sums[query, CODED_SQUARES] += total(squares)
    sums[query, ERROR_SQUARES] += total(errors)
    later_squares = sums[query, SQUARES] * np.float32(1 + 2 * sum_rounding(width)) - sums[query, CODED_SQUARES]
    coded.level_stats[query, last_level, LATER_NORM] = math.sqrt(max(later_squares, np.float32(0))) * np.float32(
        1 / 255
    )
    coded.level_stats[query, last_level, QUERY_ERROR] = math.sqrt(sums[query, ERROR_SQUARES])
    coded.coded_levels[query] = last_level + 1


@inner_kernel
def fine_products(quantized: QuantizedVectors, block: int, vectors: np.ndarray, query: int, coded: QueryCodes) -> Any:
    """As lanes, a block's products with the query's quantisation error. Sets FINE_ERROR. All levels are quantised."""
    width, list_no, ends = vectors.shape[1], block // LIST_BLOCKS, quantized.level_ends
    products, errors, start = splat(np.float32(0), BLOCK_SIZE), splat(np.float32(0), 16), 0
    is_quantized = coded.sums[query, FINE_ERROR] >= 0
    for level in range(len(ends)):
        step = coded.level_stats[query, level, DOT_SCALE] / quantized.steps[list_no, level]
        fine_step = step * np.float32(0.5) / query_limit()
        sums = splat(np.int32(0), BLOCK_SIZE)
        for axis in range(start, ends[level], 16):
            at = query * width + axis
            if not is_quantized:
                code = convert(convert(load(coded.codes, at, 16), np.int32), np.float32)
                error = _residual(quantized, list_no, vectors, query, axis) - code * step
                code = rint(error * (np.float32(1) / fine_step))
                store(coded.fine_codes, at, convert(convert(code, np.int32), np.int8))
                errors += (error - code * fine_step) * (error - code * fine_step)
            sums = add_dots(sums, quantized.codes, code_offset(quantized.codes, block, axis), coded.fine_codes, at)
        products += convert(sums, np.float32) * (fine_step * quantized.steps[list_no, level])
        start = ends[level]
    if not is_quantized:
        coded.sums[query, FINE_ERROR] = math.sqrt(total(errors))
    return products
