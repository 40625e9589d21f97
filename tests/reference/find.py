"""What `find` returns, by brute force in float64."""

import math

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


def breaks(times, max_gap, present):
    """For each step between plain numbers, whether no window may span it. Most steps tell which way time runs."""
    steps, between_values = np.diff(times), np.diff(np.asarray(times)[present])
    if np.sum(between_values < 0) > np.sum(between_values > 0):
        steps = -steps
    return (steps < 0) | (steps > max_gap)


def filled(values, cuts=()):
    """(time, channels) with lines through the missing values, the nearest value at the ends, and no line over a cut."""
    values = values.copy()
    for stretch in np.split(values, cuts):
        for channel in stretch.T:
            known = np.flatnonzero(np.isfinite(channel))
            for at in np.flatnonzero(~np.isfinite(channel)) if len(known) else ():
                left, right = (
                    known[max(0, known.searchsorted(at) - 1)],
                    known[min(len(known) - 1, known.searchsorted(at))],
                )
                half_rise = (channel[right] / 2 - channel[left] / 2) / max(1, right - left) * (at - left)
                channel[at] = channel[left] + 2 * half_rise
    return values


def missing_counts(is_missing, length, most, absent=None):
    """For each window its missing points, or infinity if they are too many or it touches a longer hole.

    `absent` has the rows that are absent at each step.
    """
    counts = sliding_window_view(is_missing, length).sum(axis=1).astype(float)
    if absent is not None:
        counts += sliding_window_view(absent, length - 1).sum(axis=1)
    edges = np.flatnonzero(np.diff(is_missing, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges[edges[:, 1] - edges[:, 0] > most]:
        counts[max(0, start - length + 1) : stop] = math.inf
    return np.where(counts > most, math.inf, counts)


def profile(values, query, normalize=True, *, absent=None, max_missing=0.1, min_std=0, deviations=None, band=None):
    """The distance at each offset; NaN where the window may not be a match. `absent` is infinite at a break."""
    values, query = (np.asarray(given, np.float64).reshape(len(given), -1) for given in (values, query))
    length = len(query)
    if len(values) < length:
        return np.empty(0)
    counts = missing_counts(~np.isfinite(values).all(axis=1), length, int(max_missing * length + 1e-9), absent)
    cuts = () if absent is None else np.flatnonzero(np.isinf(absent)) + 1
    windows = sliding_window_view(filled(values, cuts), length, axis=0)
    found, offsets = np.full(len(windows), np.nan), np.flatnonzero(counts < math.inf)
    for start in range(0, len(offsets), 2048):
        some = offsets[start : start + 2048]
        if min_std:
            some = some[(windows[some].std(axis=2) >= min_std).any(axis=1)]
        if deviations:
            overall = np.sqrt(windows[some].var(axis=2).sum(axis=1))
            some = some[(overall >= deviations[0]) & (overall <= deviations[1])]
        found[some] = distances(conditioned(windows[some], normalize), conditioned(query.T, normalize), band)
    return found


def stretched(query, low, high):
    """The query at each of its lengths under `stretch`."""
    query, size = np.asarray(query, np.float64).reshape(len(query), -1), len(query)
    lengths = {round(size * 1.02**power) for power in range(-200, 200) if low <= 1.02**power <= high} - {0, 1}
    at = {length: np.linspace(0, size - 1, length) for length in sorted(lengths)}
    return [np.stack([np.interp(at[length], np.arange(size), channel) for channel in query.T], axis=1) for length in at]


def greedy_over_lengths(profiles, k):
    """(id, offset, length, distance) of each match, given a profile for each id and length. None overlap."""
    windows = [
        (distance, rank, offset, length, id)
        for rank, (id, by_length) in enumerate(profiles.items())
        for length, found in by_length.items()
        for offset, distance in enumerate(found)
        if not math.isnan(distance)
    ]
    matches = []
    for distance, _, offset, length, id in sorted(windows):
        overlaps = any(id == other and offset < at + size and at < offset + length for other, at, size, _ in matches)
        if not overlaps and len(matches) != k:
            matches.append((id, offset, length, distance))
    return matches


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
