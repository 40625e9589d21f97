"""The windows that a call selects, by its filter and its period, and the counts of those that it leaves out."""

from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument, real_number, shown
from tsindex.filters import Filter
from tsindex.search.coverage import Coverage, Example
from tsindex.search.windows import eligible, runs
from tsindex.search.windows.eligible import Stages, WindowFilter
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.period import points_within
from tsindex.search.windows.tiles import Tile, TileReader
from tsindex.segments.snapshot import Snapshot
from tsindex.timeline.placement import GridSpec
from tsindex.validate import periods

MAX_MISSING = 0.1


class Scope(NamedTuple):
    """The arguments that say which windows count, beside the filter."""

    since: Any = None
    until: Any = None
    max_missing: float = MAX_MISSING
    max_gap: Any = None

    @classmethod
    def parse(cls, since: Any, until: Any, max_missing: Any = MAX_MISSING, max_gap: Any = None) -> "Scope":
        if real_number(argument("max_missing"), max_missing) >= 1:
            raise InputError(argument("max_missing"), f" is a share from 0 to below 1, not {shown(max_missing)}")
        gap = None if max_gap is None else periods.duration(max_gap, argument("max_gap"))
        return cls(since, until, float(max_missing), gap)


class SelectedWindows:
    """For a filter that at least one sequence passes. `length` is that of the longest window."""

    def __init__(self, snapshot: Snapshot, where: Filter | None, scope: Scope, spec: GridSpec, length: int) -> None:
        needs_times = not snapshot.settings.symbolic or any(
            given is not None for given in (scope.since, scope.until, scope.max_gap)
        )
        self.reader = reader = TileReader(snapshot, where, length, spec if needs_times else None)
        self._eligible: dict[WindowFilter, EligibleWindows] = {}
        self.period = points_within(reader, scope.since, scope.until)
        numbers: Any = range(len(reader.tiling.tiles))
        if self.period is not None:
            ends = reader.tiling.first_ids.searchsorted(self.period - [0, 1], "right")
            numbers = np.unique(runs.offsets_in(ends - [1, 0])).tolist()
        self.tile_numbers = [  # of the tiles that may hold a selected window
            number
            for number in numbers
            if (selected := reader.selected_in(reader.tiling.tiles[number])) is None or selected.any()
        ]

    def windows(self, window_filter: WindowFilter) -> "EligibleWindows":
        if window_filter not in self._eligible:
            self._eligible[window_filter] = EligibleWindows(self, window_filter)
        return self._eligible[window_filter]

    def tile(self, number: int) -> Tile:
        return Tile(self.reader, self.reader.tiling.tiles[number])

    def by_tile(self, window_ids: np.ndarray) -> list[tuple[int, slice]]:
        """The number of each tile that holds some of the ascending ids, and which those are."""
        cuts = np.append(window_ids.searchsorted(self.reader.tiling.first_ids), len(window_ids))
        return [
            (number, slice(*cuts[number : number + 2].tolist())) for number in np.flatnonzero(np.diff(cuts)).tolist()
        ]


class EligibleWindows:
    """The eligible windows of one length, tile by tile, and their count at each stage. Threads share it."""

    def __init__(self, selected: SelectedWindows, window_filter: WindowFilter) -> None:
        self._reader, self._period, self.filter = selected.reader, selected.period, window_filter
        self._counts: dict[int, list[int]] = {}  # by tile
        self._first_coarse: list[int] = []  # window ids, at most one for each tile
        self._first_broken: list[int] = []

    def eligible(self, tile: Tile) -> np.ndarray:
        if tile.layout.longest < self.filter.length:
            return runs.NONE
        if self not in tile.eligible:  # queries of one length share the result
            tile.eligible[self] = self._count_eligible(tile)
        return tile.eligible[self]

    def _count_eligible(self, tile: Tile) -> np.ndarray:
        stages = eligible.stages(tile, self.filter, self._period)
        if stages.eligible is stages.windows:
            self._counts[tile.first_id] = [runs.count(stages.windows)] * len(stages)
            return stages.windows
        self._counts[tile.first_id] = counts = list(map(runs.count, stages))
        for stage, firsts in enumerate((self._first_coarse, self._first_broken)):
            if counts[stage + 1] < counts[stage]:
                firsts.append(int(tile.window_ids(runs.without(stages[stage], *stages[stage + 1].T)[:1, 0])[0]))
        return stages.eligible

    def counts(self) -> Any:
        """The Stages of all tiles so far, with a count for each."""
        return Stages(*map(sum, zip([0] * len(Stages._fields), *self._counts.values(), strict=True)))  # type: ignore[arg-type]

    def coverage(self) -> Coverage:
        reader, counts = self._reader, self.counts()
        lengths = reader.layout.lengths if reader.passes_filter is None else reader.layout.lengths[reader.passes_filter]
        coarse, broken = self._first_coarse, self._first_broken
        skipped_coarse = skipped_broken = 0.0
        if len(reader.layout.gap_ids):
            ids, sizes = self._outages()
            is_coarse = runs.contain(reader.layout.too_coarse(self.filter.length), ids)
            skipped_coarse, skipped_broken = float(sizes[is_coarse].sum()), float(sizes[~is_coarse].sum())
            coarse, broken = coarse + ids[is_coarse][:1].tolist(), broken + ids[~is_coarse][:1].tolist()
        unlike = reader.layout.other_clock_ranks
        unlike = (unlike if reader.passes_filter is None else unlike[reader.passes_filter[unlike]]) * ID_STRIDE
        return Coverage(
            selected=counts.windows + skipped_coarse + skipped_broken,
            compared=counts.unbroken,
            too_coarse=counts.windows - counts.fine + skipped_coarse,
            coarse_example=self._example(coarse),
            broken_example=self._example(broken),
            unlike_example=self._example(unlike[:1].tolist()),
            has_breaks=bool(broken) and bool(np.isinf(reader.layout.gap_sizes).any()),
            longest=int(lengths.max()),
        )

    def _outages(self) -> tuple[np.ndarray, np.ndarray]:
        """The selected gaps that no window may span, and the windows that would start in each."""
        reader, period = self._reader, self._period
        ids, sizes = reader.layout.gap_ids, reader.layout.gap_sizes
        chosen = (sizes > eligible.allowed_missing(self.filter.max_missing, self.filter.length)) & np.isfinite(sizes)
        ids, sizes = ids[chosen], sizes[chosen].clip(max=1e18)
        ranks, lengths = ids // ID_STRIDE, reader.layout.lengths
        is_in_time = reader.spec is not None and reader.spec.step is not None
        # A sequence that is shorter than a window has none to leave out.
        chosen = lengths[ranks] + is_in_time * np.bincount(ranks, sizes)[ranks] >= self.filter.length
        if reader.passes_filter is not None:
            chosen = chosen & reader.passes_filter[ranks]
        if period is not None:
            chosen = chosen & runs.contain(period, ids) & runs.contain(period, ids - 1)
        return ids[chosen], sizes[chosen]

    def _example(self, window_ids: list[int]) -> Example:
        if not window_ids:
            return None
        row = self._reader.row(min(window_ids) // ID_STRIDE)
        return row.key, row.id
