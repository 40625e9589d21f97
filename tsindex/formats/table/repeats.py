"""Rows of one series that have the same time."""

from typing import Any

import numpy as np

from tsindex.validate.order import at_night, by_group, is_local, on_change_day, rises, ticks, ticks_per_hour

_DAYS_BETWEEN_CHANGES = 100  # clocks change no more often


class Repeats:
    """`rows` holds each run of rows with one group and one time, in the file's order. `starts` indexes the runs."""

    def __init__(self, times: Any, groups: np.ndarray | None) -> None:
        self.times = times
        self.groups = groups
        self.rows = self.starts = np.empty(0, np.intp)
        keys = ticks(times)
        if rises(keys, groups):
            return
        order = np.argsort(keys, kind="stable")
        if groups is not None and (grouped := by_group(groups[order])) is not None:
            order = order[grouped]
        same = np.diff(keys[order]) == 0
        if groups is not None:
            same &= np.diff(groups[order]) == 0
        follows = np.r_[False, same]
        in_run = follows | np.r_[same, False]
        self.rows = order[in_run]
        self.starts = np.flatnonzero(~follows[in_run])

    def __len__(self) -> int:
        """The number of rows whose time an earlier row has."""
        return len(self.rows) - len(self.starts)

    def conflicts(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Which runs have two different values in one of `arrays`."""
        found = np.zeros(len(self.starts), bool)
        for values in arrays:
            repeated = values[self.rows]
            found |= np.fmax.reduceat(repeated, self.starts) > np.fmin.reduceat(repeated, self.starts)
        return found

    def are_clock_changes(self, runs: np.ndarray) -> bool:
        """Whether some runs lie in single hours at night, months apart, among local times at most an hour apart."""
        if not is_local(self.times):
            return False
        hour = ticks_per_hour(self.times)
        everywhere = np.unique(ticks(self.times))
        repeated = np.unique(ticks(self.times)[self.rows[self.starts[runs]]])
        if 2 * len(repeated) >= len(everywhere) or np.median(np.diff(everywhere)) > hour:
            return False
        breaks = np.flatnonzero(np.diff(repeated) > _DAYS_BETWEEN_CHANGES * 24 * hour)
        spans = repeated[np.r_[breaks, -1]] - repeated[np.r_[0, breaks + 1]]
        return bool(at_night(repeated, hour).all() and (spans <= hour).all())

    def copies(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Which runs say the same thing twice, as where two exports overlap."""
        conflicts = self.conflicts(arrays)
        # Both passes of a repeated hour may have the same values.
        keys = ticks(self.times)[self.rows]
        likely = is_local(self.times) and (conflicts.any() or on_change_day(keys, ticks_per_hour(self.times)))
        return np.zeros_like(conflicts) if likely and self.are_clock_changes(np.ones_like(conflicts)) else ~conflicts

    def merge(self, runs: np.ndarray, arrays: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give the last row of some runs their last value that is not NaN. Returns the other rows, and the arrays."""
        lasts = np.r_[self.starts[1:], len(self.rows)] - 1
        merged = []
        for values in arrays:
            repeated = values[self.rows]
            present = np.where(repeated == repeated, np.arange(len(repeated)), 0)
            latest = np.maximum(np.maximum.reduceat(present, self.starts), self.starts)
            merged.append(values.copy())
            merged[-1][self.rows[lasts[runs]]] = repeated[latest[runs]]
        dropped = np.repeat(runs, lasts + 1 - self.starts)
        dropped[lasts] = False
        return self.rows[dropped], merged
