"""Choosing among overlapping windows. They come as ascending window ids, each with a lower bound or a distance."""

import numpy as np

from tsindex.kernels.compiler import kernel


@kernel
def local_best(window_ids: np.ndarray, bounds: np.ndarray, width: int) -> np.ndarray:
    """The index of the first least bound in each of consecutive groups that span `width` window_ids."""
    found, count, end = np.empty(len(bounds), np.int64), 0, -1
    for index in range(len(bounds)):
        if window_ids[index] >= end:
            found[count], end = index, window_ids[index] + width
            count += 1
        elif bounds[index] < bounds[found[count - 1]]:
            found[count - 1] = index
    return found[:count]


@kernel
def greedy_pick(
    window_ids: np.ndarray,
    exact: np.ndarray,
    order: np.ndarray,
    exclusions: np.ndarray,
    unmeasured_spacing: int,
    k: int,
    quota: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Take windows in `order`, until k with exact distances are picked or `quota` without one have been met.

    Returns the indexes of both. Ids count in lengths, as in `ExclusionTopK`, and there is an exclusion for each length.
    A pick excludes a window if the later of the two starts within the earlier one's exclusion. An unmeasured window
    puts those within `unmeasured_spacing` off to a later call.
    """
    hidden = np.empty(len(order), np.bool_)  # np.zeros and max are spelled out, which compiles more quickly
    for index in range(len(order)):
        hidden[index] = False
    picks, unmeasured = np.empty(min(k, len(order)), np.int64), np.empty(min(quota, len(order)), np.int64)
    picked = unmeasured_count = 0
    lengths, widest = len(exclusions), 0
    for exclusion in exclusions:
        widest = max(widest, exclusion)
    for index in order:
        if hidden[index]:
            continue
        if exact[index]:
            picks[picked], reach = index, widest
            picked += 1
        else:
            unmeasured[unmeasured_count], reach = index, unmeasured_spacing
            unmeasured_count += 1
        if picked == k or unmeasured_count == quota:
            break
        for step in (-1, 1):
            near = index + step
            while 0 <= near < len(order):
                apart = abs(window_ids[near] // lengths - window_ids[index] // lengths)
                if apart > reach:
                    break
                if lengths == 1 or apart <= exclusions[window_ids[min(near, index)] % lengths]:
                    hidden[near] = True
                near += step
    return picks[:picked], unmeasured[:unmeasured_count]
