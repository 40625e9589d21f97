"""Choosing among windows, which come as ascending positions with a value each."""

import numpy as np

from tsindex.kernels.compiler import kernel


@kernel
def under(
    positions: np.ndarray, values: np.ndarray, known: np.ndarray, distance: float, position: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The windows that come no later than `distance` at `position`."""
    chosen, count = np.empty(len(values) + 1, np.int64), 0
    for at in range(len(values)):
        chosen[count] = at
        count += (values[at] < distance) | ((values[at] == distance) & (positions[at] <= position))
    kept = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
    for to in range(count):
        at = chosen[to]
        kept[0][to], kept[1][to], kept[2][to] = positions[at], values[at], known[at]
    return kept


@kernel
def local_best(positions: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """The index of the first least value in each of consecutive groups that span `width` positions."""
    found, count, end = np.empty(len(values), np.int64), 0, -1
    for at in range(len(values)):
        if positions[at] >= end:
            found[count], end = at, positions[at] + width
            count += 1
        elif values[at] < values[found[count - 1]]:
            found[count - 1] = at
    return found[:count]


@kernel
def pick(
    positions: np.ndarray,
    known: np.ndarray,
    order: np.ndarray,
    exclusion: int,
    spread: int,
    k: int,
    quota: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Take windows in `order`, until k known ones are picked or `quota` others are wanted.

    A pick hides the windows within `exclusion` of it, and a wanted window those within `spread`.
    """
    hidden = np.zeros(len(order), np.bool_)
    picks, wanted = np.empty(min(k, len(order)), np.int64), np.empty(min(quota, len(order)), np.int64)
    picked = asked = 0
    for at in order:
        if hidden[at]:
            continue
        if known[at]:
            picks[picked], reach = at, exclusion
            picked += 1
        else:
            wanted[asked], reach = at, spread
            asked += 1
        if picked == k or asked == quota:
            break
        for step in (-1, 1):
            near = at + step
            while 0 <= near < len(order) and abs(positions[near] - positions[at]) <= reach:
                hidden[near] = True
                near += step
    return picks[:picked], wanted[:asked]
