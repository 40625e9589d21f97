"""What `find` returns, by brute force in float64."""

import math
import statistics

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def conditioned(windows, normalize):
    """(windows, channels, time) values as they are compared."""
    if not normalize:
        return windows
    windows = windows / 2 - windows.min(axis=-1, keepdims=True) / 2
    heights = windows.max(axis=-1, keepdims=True)
    windows = windows / np.where(heights > 0, heights, 1)
    spreads = windows.std(axis=-1, keepdims=True)
    return (windows - windows.mean(axis=-1, keepdims=True)) / np.where(spreads > 0, spreads, 1)


def distances(windows, query, band):
    """Euclidean where `band` is None, and else DTW."""
    if band is None:
        return np.hypot.reduce((windows - query).reshape(len(windows), query.size), axis=1)
    length = query.shape[1]
    above = {-1: 0.0}  # roots of the summed squares, which neither overflow nor vanish
    for row in range(length):
        line = {}
        for column in range(max(0, row - band), min(length, row + band + 1)):
            step = np.hypot.reduce(windows[:, :, column] - query[:, row], axis=1)
            before = np.minimum(above.get(column - 1, math.inf), above.get(column, math.inf))
            line[column] = np.hypot(step, np.minimum(before, line.get(column - 1, math.inf)))
        above = line
    return above[length - 1]


def gaps(times, max_gap):
    """For each step between plain numbers, whether it is a gap."""
    times = np.asarray(times).tolist()
    steps = [after - before for before, after in zip(times, times[1:], strict=False)]  # noqa: RUF007
    if max_gap is None:
        median = statistics.median(steps)
        max_gap = 5 * (median if median > 0 else statistics.median([step for step in steps if step > 0] or [0]))
    return np.array([step < 0 or step > max_gap for step in steps])


def profile(values, query, normalize=True, times=None, max_gap=None, min_std=0, band=None):
    """The distance at each offset; NaN where the window may not be a match."""
    values, query = (np.asarray(given, np.float64).reshape(len(given), -1) for given in (values, query))
    length = len(query)
    if len(values) < length:
        return np.empty(0)
    windows = sliding_window_view(values, length, axis=0)
    allowed = sliding_window_view(np.isfinite(values).all(axis=1), length).all(axis=1)
    if times is not None:
        allowed &= ~sliding_window_view(gaps(times, max_gap), length - 1).any(axis=1)
    found, offsets = np.full(len(windows), np.nan), np.flatnonzero(allowed)
    for start in range(0, len(offsets), 2048):
        some = offsets[start : start + 2048]
        if min_std:
            some = some[(windows[some].std(axis=2) >= min_std).any(axis=1)]
        found[some] = distances(conditioned(windows[some], normalize), conditioned(query.T, normalize), band)
    return found


def greedy(profiles, k, exclusion, max_distance=math.inf):
    """(id, offset, distance) of each match, given each id's profile in the order of adding."""
    left, matches = {id: np.where(np.isnan(p), math.inf, p) for id, p in profiles.items() if len(p)}, []
    while left and len(matches) != k:
        id = min(left, key=lambda id: left[id].min())
        offset = int(left[id].argmin())
        if left[id][offset] > max_distance or left[id][offset] == math.inf:
            break
        matches.append((id, offset, left[id][offset]))
        left[id][max(0, offset - exclusion) : offset + exclusion + 1] = math.inf
    return matches


def assert_greedy(matches, profiles, k, exclusion, max_distance=math.inf, rtol=1e-9, atol=1e-9):
    """Check that each match is the best that was left. Windows that differ by rounding alone may swap."""
    left = {id: np.where(np.isnan(found), math.inf, found) for id, found in profiles.items()}

    def least():
        return min((found.min(initial=math.inf) for found in left.values()), default=math.inf)

    for match in matches:
        true = left[match.id][match.offset]
        assert true < math.inf, f"{match} is excluded"
        assert abs(match.distance - true) <= atol + rtol * true, (match, true)
        assert true <= least() * (1 + rtol) + atol, (match, least())
        assert match.distance <= max_distance
        left[match.id][max(0, match.offset - exclusion) : match.offset + exclusion + 1] = math.inf
    assert k is None or len(matches) <= k
    if len(matches) != k and least() < math.inf:
        assert least() * (1 + rtol) + atol > max_distance, f"a window at {least()} is missing"
    order = [(match.distance, list(profiles).index(match.id), match.offset) for match in matches]
    assert order == sorted(order)
