"""The running k-th smallest upper bound, which is the threshold that prunes a scan."""

import numpy as np

from tsindex.kernels.compiler import kernel


@kernel
def offer(heaps: np.ndarray, thresholds: np.ndarray, query: int, upper: float) -> None:
    """Note one more row whose distance to `query` is at most `upper`. No row may be offered twice.

    `heaps` is (queries, k), this thread's own: max-heaps that start as infinity, or of width 0 for no k.
    Threads share `thresholds`. A lost update leaves a threshold that is higher, and still true.
    """
    size = heaps.shape[1]
    if size == 0 or not upper < heaps[query, 0]:
        return
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and heaps[query, child + 1] > heaps[query, child]:
            child += 1
        if heaps[query, child] <= upper:
            break
        heaps[query, place] = heaps[query, child]
        place = child
    heaps[query, place] = upper
    if heaps[query, 0] < thresholds[query]:
        thresholds[query] = heaps[query, 0]


@kernel
def with_room(found: np.ndarray, used: int, more: int) -> np.ndarray:
    """A (rows, 3) float64 buffer that begins with the `used` rows of `found` and has room for `more`."""
    if used + more <= len(found):
        return found
    larger = np.empty((2 * used + more, 3))
    for row in range(used):
        for column in range(3):
            larger[row, column] = found[row, column]
    return larger
