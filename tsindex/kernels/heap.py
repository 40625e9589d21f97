"""What every pruned scan keeps: a top-k heap that sets its threshold, and the candidates that pass it."""

from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel

# A row that may be among a query's matches. `bound` is a lower bound on its distance, and with `exact` the distance.
CANDIDATE = np.dtype([("bound", "f8"), ("key", "i8"), ("query", "i4"), ("exact", "?")], align=True)


class TopK(NamedTuple):
    """For each query, the k least upper bounds that one thread has seen.

    A max-heap by bound and then by key, which starts full of infinity. k is 0 where every row within the threshold is
    wanted. Threads share `thresholds`; a lost update leaves a threshold that is higher, and still true.
    """

    upper_bounds: np.ndarray  # (queries, k) float64
    keys: np.ndarray  # (queries, k) int64
    thresholds: np.ndarray  # (queries,) float64: no match is farther


@inlined_kernel
def _is_before(bound: float, key: int, other_bound: float, other_key: int) -> bool:
    """Without a branch, which the processor would mispredict at every second level of the heap."""
    return (bound < other_bound) | ((bound == other_bound) & (key < other_key))


@inlined_kernel
def offer(top: TopK, query: int, upper: float, key: int) -> bool:
    """Note a row whose distance is at most `upper`, and tell whether it is among the k best so far.

    No row may be offered twice. A scan whose bounds never tie with distances gives the key 0.
    """
    bounds, keys, k = top.upper_bounds, top.keys, np.uint64(top.upper_bounds.shape[1])
    row, node, one = np.uint64(query), np.uint64(0), np.uint64(1)
    if k == 0 or not _is_before(upper, key, bounds[row, node], keys[row, node]):
        return False
    while node + node + one < k:
        child = node + node + one
        other = min(child + one, k - one)
        child += np.uint64(_is_before(bounds[row, child], keys[row, child], bounds[row, other], keys[row, other]))
        if not _is_before(upper, key, bounds[row, child], keys[row, child]):
            break
        bounds[row, node], keys[row, node] = bounds[row, child], keys[row, child]
        node = child
    bounds[row, node], keys[row, node] = upper, key
    if bounds[row, 0] < top.thresholds[row]:
        top.thresholds[row] = bounds[row, 0]
    return True


@inner_kernel
def set_candidate(candidates: np.ndarray, index: int, query: int, key: int, bound: float, exact: bool) -> None:
    candidate = candidates[index]
    candidate.query, candidate.key, candidate.bound, candidate.exact = query, key, bound, exact


@kernel
def with_room(records: np.ndarray, used: int, more: int) -> np.ndarray:
    """An array that begins with the first `used` of `records` and has room for `more`."""
    if used + more <= len(records):
        return records
    larger = np.empty(2 * used + more, records.dtype)
    for index in range(used):
        larger[index] = records[index]
    return larger
