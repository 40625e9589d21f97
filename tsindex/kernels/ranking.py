"""The order of the exact re-rank. A query is done when the k candidates with the least bounds are exact."""

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.heap import CANDIDATE, set_candidate

# In `runs`, for each query: where its candidates start and stop, and how many have been chosen for measuring.
START, STOP, MEASURED = 0, 1, 2


@kernel
def group_by_query(found: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The CANDIDATEs that are within their queries' thresholds after a counting sort, and the (queries, 3) `runs`."""
    runs = np.empty((len(thresholds), 3), np.int64)
    for query in range(len(runs)):
        runs[query, STOP] = runs[query, MEASURED] = 0
    for index in range(len(found)):
        runs[found[index].query, STOP] += found[index].bound <= thresholds[found[index].query]
    count = 0
    for query in range(len(runs)):
        runs[query, START] = count
        count += runs[query, STOP]
        runs[query, STOP] = runs[query, START]
    grouped = np.empty(count, CANDIDATE)
    for index in range(len(found)):
        query = found[index].query
        if found[index].bound <= thresholds[query]:
            grouped[runs[query, STOP]] = found[index]
            runs[query, STOP] += 1
    return grouped, runs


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


@kernel
def choose_next(
    found: np.ndarray, runs: np.ndarray, k: int, max_distance: float, max_count: int, size: int
) -> np.ndarray:
    """Sort each run, and end it after `max_count` candidates, at `max_distance`, or after the k-th exact one.

    Returns (3, n): the index, query and key of the first `size` candidates of each run that are not exact.
    """
    count = 0
    for run in range(len(runs)):
        start = runs[run, START]
        _shell_sort(found, start, runs[run, STOP])
        stop, exact = start, 0
        while stop < min(runs[run, STOP], start + max_count) and exact < k and found[stop].bound <= max_distance:
            exact += found[stop].exact
            stop += 1
        runs[run, STOP] = stop
        count += min(size, stop - start - exact)
    chosen, used = np.empty((3, count), np.int64), 0
    for run in range(len(runs)):
        first = used
        for index in range(runs[run, START], runs[run, STOP]):
            if not found[index].exact and used - first < size:
                chosen[0, used], chosen[1, used], chosen[2, used] = index, found[index].query, found[index].key
                used += 1
        runs[run, MEASURED] += used - first
    return chosen
