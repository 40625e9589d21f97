"""Euclidean distances between float64 series, at any scale that float64 can hold."""

import math

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.heap import CANDIDATE, TopK, offer, set_candidate
from tsindex.kernels.simd import load, prefetch, splat, total


@inner_kernel
def _rescaled_distance(queries: np.ndarray, query: int, rows: np.ndarray, row: int) -> float:
    """For differences whose squares overflow or vanish. They are first multiplied by a power of two."""
    peak = 0.0
    for offset in range(rows.shape[1]):
        peak = max(peak, abs(rows[row, offset] - queries[query, offset]))
    scale, squares = 2.0**600 if peak < 1 else 2.0**-600, 0.0
    for offset in range(rows.shape[1]):
        squares += ((rows[row, offset] - queries[query, offset]) * scale) ** 2
    return math.sqrt(squares) / scale


@inlined_kernel
def _distance(queries: np.ndarray, query: int, rows: np.ndarray, row: int, flat_length: int) -> float:
    size = rows.shape[1]
    lanes, whole = splat(0.0, 16), size // 16 * 16
    for offset in range(0, whole, 16):
        differences = load(rows, row * size + offset, 16) - load(queries, query * size + offset, 16)
        lanes += differences * differences
    squares = total(lanes)
    for offset in range(whole, size):
        squares += (rows[row, offset] - queries[query, offset]) ** 2
    if flat_length:  # exactly, so that rounding does not break what is a tie
        return math.sqrt(flat_length * np.rint(squares / flat_length))
    return math.sqrt(squares) if 1e-280 < squares < math.inf else _rescaled_distance(queries, query, rows, row)


@inner_kernel
def _flat_length(queries: np.ndarray, query: int, normalized_length: int) -> int:
    """`normalized_length` if the query is all zeros, and else 0."""
    for offset in range(queries.shape[1] if normalized_length else 0):
        if queries[query, offset] != 0:
            return 0
    return normalized_length


@kernel
def pair_distances(
    queries: np.ndarray, rows: np.ndarray, query_of: np.ndarray, row_of: np.ndarray, normalized_length: int
) -> np.ndarray:
    """For each pair, the distance from `queries[query_of[pair]]` to `rows[row_of[pair]]`. Both are (count, size).

    `normalized_length` is the length of z-normalised series, or 0 for others. A flat query is then all zeros, and
    each channel of a row adds that length or nothing to its squared distance.
    """
    distances, size = np.empty(len(row_of)), rows.shape[1]
    query, flat_length = np.int64(-1), np.int64(0)
    for pair in range(len(row_of)):
        if query_of[pair] != query:
            query = query_of[pair]
            flat_length = _flat_length(queries, query, normalized_length)
        soon = row_of[min(pair + 2, len(row_of) - 1)]
        if soon != row_of[pair] + 2:  # the processor finds consecutive rows by itself
            for offset in range(0, min(size, 256), 8):
                prefetch(rows, soon * size + offset)
        distances[pair] = _distance(queries, query, rows, row_of[pair], flat_length)
    return distances


@kernel
def scan_rows(
    queries: np.ndarray, rows: np.ndarray, keys: np.ndarray, row_of: np.ndarray, normalized_length: int, top: TopK
) -> np.ndarray:
    """Brute force over `rows[row_of]`, which have these keys. Returns exact CANDIDATEs, and lowers the thresholds."""
    found, used = np.empty(len(queries) * len(keys), CANDIDATE), np.int64(0)
    thresholds, has_heap = top.thresholds, top.upper_bounds.shape[1] > 0
    for query in range(len(queries)):
        flat_length = _flat_length(queries, query, normalized_length)
        for index in range(len(keys)):
            distance = _distance(queries, query, rows, row_of[index], flat_length)
            if distance <= thresholds[query] and (offer(top, query, distance, keys[index]) or not has_heap):
                set_candidate(found, used, query, keys[index], distance, np.bool_(True))
                used += 1
    return found[:used]
