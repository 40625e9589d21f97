"""The order of the exact re-rank. A query is done when the k candidates with the least bounds are exact."""

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.heap import CANDIDATE, set_candidate

# In `ranges`, for each query: where its candidates start and stop, and how many have been chosen for measuring.
START, STOP, MEASURED = 0, 1, 2


@kernel
def group_by_query(found: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The CANDIDATEs that are within their queries' thresholds after a counting sort, and the (queries, 3) `ranges`."""
    ranges = np.empty((len(thresholds), 3), np.int64)
    for query in range(len(ranges)):
        ranges[query, STOP] = ranges[query, MEASURED] = 0
    for index in range(len(found)):
        ranges[found[index].query, STOP] += found[index].bound <= thresholds[found[index].query]
    count = 0
    for query in range(len(ranges)):
        ranges[query, START] = count
        count += ranges[query, STOP]
        ranges[query, STOP] = ranges[query, START]
    grouped = np.empty(count, CANDIDATE)
    for index in range(len(found)):
        query = found[index].query
        if found[index].bound <= thresholds[query]:
            grouped[ranges[query, STOP]] = found[index]
            ranges[query, STOP] += 1
    return grouped, ranges


@inner_kernel
def _shell_sort(found: np.ndarray, start: int, stop: int) -> None:
    """Sort by bound and then by key. Runs are mostly short or nearly sorted, where this is quicker than a heap."""
    gap = stop - start
    while gap > 1:
        gap = gap // 4 | 1
        for index in range(start + gap, stop):
            entry = found[np.uint64(index)]
            query, key, bound, exact = np.int64(entry.query), entry.key, entry.bound, entry.exact
            hole = index
            while hole - gap >= start:
                earlier = found[np.uint64(hole - gap)]
                if earlier.bound < bound or (earlier.bound == bound and earlier.key <= key):
                    break
                found[np.uint64(hole)] = earlier
                hole -= gap
            set_candidate(found, hole, query, key, bound, exact)


@inner_kernel
def _has_exact(found: np.ndarray, start: int, stop: int) -> bool:
    while start < stop and not found[start].exact:
        start += 1
    return start < stop


@kernel
def choose_next(
    found: np.ndarray, ranges: np.ndarray, k: int, max_distance: float, max_count: int, size: int
) -> np.ndarray:
    """Sort each range, and end it after `max_count` candidates, at `max_distance`, or after the k-th exact one.

    Returns (3, n): the index, query and key of the first `size` candidates of each query that are not exact.
    """
    count = 0
    for query in range(len(ranges)):
        start, stop = ranges[query, START], ranges[query, STOP]
        if stop - start <= min(size, max_count) and not _has_exact(found, start, stop):
            count += stop - start  # all are chosen, so their order does not matter yet
            continue
        _shell_sort(found, start, stop)
        stop, exact = start, 0
        while stop < min(ranges[query, STOP], start + max_count) and exact < k and found[stop].bound <= max_distance:
            exact += found[stop].exact
            stop += 1
        ranges[query, STOP] = stop
        count += min(size, stop - start - exact)
    chosen, used = np.empty((3, count), np.int64), 0
    for query in range(len(ranges)):
        first = used
        for index in range(ranges[query, START], ranges[query, STOP]):
            if not found[index].exact and used - first < size:
                chosen[0, used], chosen[1, used], chosen[2, used] = index, found[index].query, found[index].key
                used += 1
        ranges[query, MEASURED] += used - first
    return chosen
