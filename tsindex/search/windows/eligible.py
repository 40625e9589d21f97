"""Which windows of a tile may be matches at all."""

import math
from typing import NamedTuple

import numpy as np

from tsindex.search.windows import runs
from tsindex.search.windows.tiles import Tile
from tsindex.segments.cache import Priority


class WindowFilter(NamedTuple):
    length: int
    channels: tuple[int, ...]  # none for symbols
    max_missing: float
    min_std: float = 0
    deviations: tuple[float, float] | None = None  # the least and the most, by `overall_deviations`


class Stages(NamedTuple):
    """Runs of windows, each stage within the one before. A stage that leaves out none is the same object."""

    windows: np.ndarray  # within one sequence
    fine: np.ndarray  # that span enough samples
    unbroken: np.ndarray  # with no outage, and few enough missing points
    eligible: np.ndarray  # that pass the limits on the standard deviation


def allowed_missing(max_missing: float, length: int) -> int:
    return math.floor(max_missing * length + 1e-9)


def overall_deviations(by_channel: list[np.ndarray]) -> np.ndarray:
    """The root of the channels' summed variances."""
    if len(by_channel) == 1:
        return by_channel[0]
    with np.errstate(over="ignore"):
        return np.hypot.reduce(by_channel, axis=0)


def _with_few_missing(tile: Tile, window_filter: WindowFilter, windows: np.ndarray) -> np.ndarray:
    """Less the windows that touch an outage, or that have too many missing points in all."""
    holes, (gap_offsets, gap_sizes) = tile.holes(window_filter.channels), tile.gaps()
    if not len(holes) and not len(gap_offsets):
        return windows
    length = window_filter.length
    allowed = allowed_missing(window_filter.max_missing, length)
    is_long_hole, is_long_gap = holes[:, 1] - holes[:, 0] > allowed, gap_sizes > allowed
    # A window holds a missing point if it holds the offsets from `first` to `last`. An absent one lies between two.
    empty = runs.offsets_in(holes[~is_long_hole])
    absent = np.repeat(gap_offsets[~is_long_gap], gap_sizes[~is_long_gap].astype(np.int64))
    doubled = np.sort(np.concatenate([2 * empty, 2 * absent - 1]))
    first, last = doubled[: max(0, len(doubled) - allowed)] // 2, -(-doubled[allowed:] // 2)
    is_crowded = last - first < length
    starts = np.concatenate([holes[is_long_hole, 0], gap_offsets[is_long_gap], last[is_crowded]]) - length + 1
    stops = np.concatenate([holes[is_long_hole, 1], gap_offsets[is_long_gap], first[is_crowded] + 1])
    return runs.without(windows, starts, stops)


def missing_shares(tile: Tile, channels: tuple[int, ...], offsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of eligible windows."""
    holes, (gap_offsets, gap_sizes) = tile.holes(channels), tile.gaps()
    counts = np.zeros(len(offsets))
    if len(holes):
        empty = runs.offsets_in(holes)
        counts += empty.searchsorted(offsets + lengths) - empty.searchsorted(offsets)
    if len(gap_offsets):
        absent = np.append(0, np.minimum(gap_sizes, lengths.max()).cumsum())
        counts += absent[gap_offsets.searchsorted(offsets + lengths)] - absent[gap_offsets.searchsorted(offsets + 1)]
    return counts / lengths


def _within_deviations(tile: Tile, window_filter: WindowFilter, windows: np.ndarray) -> np.ndarray:
    from tsindex.kernels.windows.moments import moments

    passing = np.zeros(tile.size - window_filter.length + 1, np.bool_)
    overall = np.zeros(len(passing))
    for column in window_filter.channels:
        deviations = moments(tile.channel(column), window_filter.length)[1]
        passing |= deviations >= window_filter.min_std
        if window_filter.deviations:
            overall = overall_deviations([overall, deviations]) if len(window_filter.channels) > 1 else deviations
    if window_filter.deviations:
        passing &= (overall >= window_filter.deviations[0]) & (overall <= window_filter.deviations[1])
    return runs.intersection(windows, runs.of_mask(passing))


def _of_all_sequences(tile: Tile, window_filter: WindowFilter) -> Stages:
    layout, length = tile.layout, window_filter.length
    windows = fine = runs.between(layout.starts[:-1], np.minimum(layout.starts[1:] - length + 1, layout.windows_stop))
    if len(tile.reader.layout.undersampled):
        coarse = tile.overlapping(tile.reader.layout.too_coarse(length))
        fine = runs.without(windows, coarse[:, 0] - length + 1, coarse[:, 1] - 1)
    unbroken = eligible = _with_few_missing(tile, window_filter, fine) if len(fine) else fine
    if len(unbroken) and (window_filter.min_std or window_filter.deviations):
        eligible = _within_deviations(tile, window_filter, unbroken)
    return Stages(windows, fine, unbroken, eligible)


def stages(tile: Tile, window_filter: WindowFilter, period: np.ndarray | None) -> Stages:
    """For the selected sequences. `period` has the runs of point ids that `since` and `until` keep."""
    layout, length = tile.layout, window_filter.length
    is_regular = not len(tile.reader.layout.gap_ids) and not len(tile.reader.layout.undersampled)
    has_limits = window_filter.min_std or window_filter.deviations
    if len(layout.keys) == 1 and is_regular and not has_limits and not len(tile.holes(window_filter.channels)):
        stop = min(tile.size - length + 1, layout.windows_stop)
        found = Stages(*[np.array([[0, stop]]) if stop > 0 else runs.NONE] * 4)
    else:
        found = tile.cached("stages", lambda: _of_all_sequences(tile, window_filter), Priority.HIGH, window_filter)
    selected = tile.reader.selected_in(layout)
    if selected is None and period is None:
        return found

    def restricted(stage: np.ndarray) -> np.ndarray:
        if selected is not None:
            stage = stage.take(np.flatnonzero(selected[layout.starts.searchsorted(stage[:, 0], "right") - 1]), axis=0)
        if period is None:
            return stage
        points = tile.overlapping(period)
        return runs.intersection(stage, runs.between(points[:, 0], points[:, 1] - length + 1))

    distinct = {id(stage): stage for stage in found}
    distinct = {key: restricted(stage) for key, stage in distinct.items()}
    return Stages(*(distinct[id(stage)] for stage in found))
