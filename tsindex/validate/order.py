"""Putting rows in order of time."""

from typing import Any

import numpy as np

_RUN_ROWS = 4  # shuffled rows often rise for fewer


def ticks(times: Any) -> np.ndarray:
    """Times as plain numbers in the same order."""
    if times.dtype.kind not in "Mm":
        return times
    return times.view(np.int64) if isinstance(times, np.ndarray) else times.asi8


def ticks_per_hour(times: Any) -> int:
    unit = np.datetime_data(times.dtype)[0] if isinstance(times, np.ndarray) else times.unit
    return 3600 * {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit, 1)


def is_local(times: Any) -> bool:
    """Whether times are dates without a zone, which repeat when the clocks go back."""
    return isinstance(times, np.ndarray) and times.dtype.kind == "M"


def by_group(groups: np.ndarray | None) -> np.ndarray | None:
    """The rows of each group together and in the file's order, or None if they stand so."""
    if groups is None or not (groups[1:] < groups[:-1]).any():
        return None
    return np.argsort(groups.astype(np.uint16) if groups.max() < 1 << 16 else groups, kind="stable")


def rises(keys: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether each row has a greater key than the row before it in its group."""
    if groups is None:
        return bool((keys[1:] > keys[:-1]).all())
    if (order := by_group(groups)) is not None:
        keys, groups = keys[order], groups[order]
    return bool(((keys[1:] > keys[:-1]) | (groups[1:] != groups[:-1])).all())


def chronological(times: Any, groups: np.ndarray | None) -> np.ndarray | None:
    """The rows by group and then by time, or None if they stand so.

    The file's order holds among equal times, in an hour that a clock change repeats, where a logger's count starts
    again, and in a typical year.
    """
    order = by_group(groups)
    if times is None:
        return order
    keys = ticks(times)
    if order is not None and groups is not None:
        keys, groups = keys[order], groups[order]
    together = True if groups is None else groups[1:] == groups[:-1]
    back = (keys[1:] < keys[:-1]) & together
    if not back.any():
        return order
    order = np.arange(len(keys)) if order is None else order
    groups = np.zeros(len(keys), np.int8) if groups is None else groups
    if times.dtype.kind == "M" and _has_one_year_per_month(keys, groups, 24 * ticks_per_hour(times)):
        return order
    forward = (keys[1:] > keys[:-1]) & together
    if back.sum() > forward.sum():  # newest first
        order, keys, groups, back = order[::-1], keys[::-1], groups[::-1], forward[::-1]
    if is_local(times) and back.sum() <= len(keys) // 5 + 1:
        keys = _hold_repeated_hours(keys, np.flatnonzero(back), groups, ticks_per_hour(times))
    by_time = np.lexsort((keys, groups))
    if times.dtype.kind == "M":
        as_written = _is_typical_year(keys, groups, 24 * ticks_per_hour(times))
    else:
        as_written = _starts_again(keys, back, groups) and not is_even(keys[by_time], groups[by_time])
    return order[np.argsort(groups, kind="stable") if as_written else by_time]


def is_even(keys: np.ndarray, groups: np.ndarray | None = None) -> bool:
    """Whether keys rise in steps of about one size within their groups."""
    steps = np.diff(keys) if groups is None else np.diff(keys)[groups[1:] == groups[:-1]]
    return len(steps) > 0 and bool(steps.min() > 0 and steps.max() < 1.1 * steps.min())


def counts_within(ids: np.ndarray, counts: np.ndarray) -> bool:
    """Whether one column stays the same over blocks of rows, in each of which another starts again and steps evenly."""
    within = np.diff(ids) == 0
    restarts = (np.diff(counts)[~within] < 0).all()
    return len(ids) > 3 and bool(within[0] and within.mean() > 0.5 and restarts and is_even(counts, ids))


def _is_typical_year(keys: np.ndarray, groups: np.ndarray, day: int) -> bool:
    """Whether each group runs through the calendar at most once, with its months taken from different years."""
    steps = np.diff(keys)[groups[1:] == groups[:-1]] / day
    within_year = (steps + 2) % 365.2425 - 2  # leap days move a date by up to two days
    jumps = np.abs(steps) > 300
    usual = np.median(steps)
    if not jumps.any() or jumps.mean() > 1 / 20 or not 0 < usual <= 1:
        return False
    in_one_year = np.bincount(groups).max() * usual < 367
    return bool(in_one_year and (within_year < 3).all() and (steps[~jumps] > 0).all())


def _has_one_year_per_month(keys: np.ndarray, groups: np.ndarray, day: int) -> bool:
    """Whether each group runs once through eight or more months, as an excerpt of a typical year does."""
    months = (keys // day).astype("M8[D]").astype("M8[M]").view(np.int64)
    onward = np.where(np.diff(months) == 0, np.diff(keys) > 0, np.diff(months % 12) > 0)
    return bool(onward[groups[1:] == groups[:-1]].all() and len(np.unique(months[groups == groups[0]])) >= 8)


def _starts_again(keys: np.ndarray, back: np.ndarray, groups: np.ndarray) -> bool:
    """Whether every step back is a reset: it parts two runs of rows that cover the same times from their start."""
    edges = np.flatnonzero(np.r_[True, back | (groups[1:] != groups[:-1]), True])
    firsts, lasts = keys[edges[:-1]], keys[edges[1:] - 1]
    long = np.diff(edges) >= _RUN_ROWS
    early = firsts[1:] <= firsts[:-1] + (lasts[:-1] - firsts[:-1]) / 10
    resets = long[:-1] & long[1:] & early & (lasts[1:] > firsts[:-1])
    return bool(resets[back[edges[1:-1] - 1]].all())


def _hold_repeated_hours(keys: np.ndarray, backs: np.ndarray, groups: np.ndarray, hour: int) -> np.ndarray:
    """Give the second pass of an hour, when clocks go back, the sort key of the end of the first."""
    keys = keys.copy()
    drops = keys[backs] - keys[backs + 1]
    for last in backs[(drops >= hour // 2) & (drops <= hour) & (backs > 0) & at_night(keys[backs + 1], hour)]:
        end = last + 2
        while end < len(keys) and groups[end] == groups[last] and keys[end - 1] <= keys[end] <= keys[last]:
            end += 1
        # Both passes hold more than one row, which tells this from a row that is out of place.
        two_passes = end > last + 2 and keys[last + 1] <= keys[last - 1] <= keys[last]
        uneven = end > last + _RUN_ROWS and on_change_day(keys[last : last + 1], hour)
        if two_passes and (keys[end - 1] == keys[last] or uneven):
            keys[last + 1 : end] = keys[last]
    return keys


def at_night(keys: np.ndarray, hour: int) -> np.ndarray:
    """Which times lie from 23:00 to 04:00, where every country changes its clocks."""
    return (keys + hour) % (24 * hour) <= 5 * hour


def on_change_day(keys: np.ndarray, hour: int) -> bool:
    """Whether all times lie on Sundays in the months in which clocks go back."""
    days = ((keys + hour) // (24 * hour)).astype("M8[D]")
    months = days.astype("M8[M]").astype(np.int64) % 12 + 1
    return bool((np.is_busday(days, weekmask="Sun") & np.isin(months, (2, 3, 4, 9, 10, 11))).all())


def is_ordered(values: np.ndarray) -> bool:
    """Whether values rise throughout, or fall."""
    return rises(values, None) or rises(values[::-1], None)
