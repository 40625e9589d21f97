"""The scan that DTW, LCSS and Lp share: LB_PAA for every row, the likeliest rows for a threshold, then the rest."""

import math
from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.heap import TopK
from tsindex.kernels.int16.lb_paa import lb_paa
from tsindex.kernels.int16.series import ScaledQuery, SegmentScan, scale_query, scaled_threshold
from tsindex.search.candidates import Candidates, ThreadHeaps
from tsindex.search.metrics.base import Context, NumericMetric
from tsindex.segments.int16 import MAX_VALUES, Int16Rows, Int16Spec, SelectedSlots
from tsindex.segments.paa import PaaSpec
from tsindex.segments.segment import Selection

MIN_SEEDS = 32  # the fewest rows that are tried first, for a threshold: one batch of the DTW tables
SEEDS_PER_MATCH = 3
MAX_READ_SHARE = 1 / 3  # once queries have read this share of a segment's rows singly, all of them are loaded
VALUE_COST = 0.25  # nanoseconds for one value or one cell of a float32 table


class _Segment(NamedTuple):
    """One selection, ready for a batch of queries."""

    rows: Int16Rows
    selected: SelectedSlots
    row_cost: float  # about the most that `refine_bounds` takes for one row


class Int16Metric(NumericMetric):
    stages: ClassVar[tuple[str, ...]]  # names for what `refine_bounds` counts
    has_paa_bound: ClassVar[bool] = True  # else the frames' means give only the estimates

    @abstractmethod
    def paa_norm(self, query_length: int) -> tuple[int, float]:
        """The band and the p of LB_PAA."""

    @abstractmethod
    def refine_bounds(self, scan: SegmentScan, entries: np.ndarray, top: TopK) -> tuple[int, ...]:
        """Set the final bounds of those ascending entries that may be matches, and lower the threshold."""

    @abstractmethod
    def row_size(self, query: np.ndarray, length: int) -> int:
        """The most values or table cells that `refine_bounds` takes for a row of this length."""

    def break_ties(self, query: np.ndarray, rows: Int16Rows, scan: SegmentScan, entries: np.ndarray, k: int) -> None:
        """Raise the bounds of the entries that are about to be listed, where that saves reading their rows."""

    def scan(self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates) -> None:
        wants_all = not candidates.k and not candidates.max_count and candidates.thresholds[0] == math.inf
        if wants_all or queries[0].size > MAX_VALUES:
            for selection in selections:
                candidates.add_unbounded(selection.keys())
            return
        few = self._survivors(context, selections, queries, candidates)
        segments = [self._segment(context, each, queries[0]) for each in selections if each not in few]
        spec = Int16Spec(context.channels, self.drops_padding)
        for some in (some for some in few.values() if some.count):
            rows = context.snapshot.load(some, spec)[0]
            segments.append(self._with_cost(rows, rows.select(some.positions()), queries[0]))
        for segment in segments:
            if len(segment.selected.too_long):
                candidates.add_unbounded(segment.selected.too_long)
        segments = [segment for segment in segments if len(segment.selected.slots)]
        if segments:
            query_cost = sum(len(segment.selected.slots) * segment.row_cost for segment in segments)
            counts = threads.run(
                lambda number: self._scan_query(segments, queries[number], number, candidates),
                range(len(queries)),
                query_cost * len(queries) if query_cost > threads.THREAD_COST else 0,  # Python's share holds the GIL
            )
            for stage, stage_counts in zip(self.stages, np.array(counts).T, strict=True):
                candidates.count_stage(stage, stage_counts)

    def _survivors(
        self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates
    ) -> dict[Selection, Selection]:
        """For segments that are not in memory, the rows that their stored frame means leave, while those are few."""
        if len(queries) > 1 or candidates.max_count or not self.has_paa_bound:
            return {}
        snapshot, channels = context
        loaded = Int16Spec(channels, drop_padding=True).name
        specs = {
            selection: spec
            for selection in selections
            if (spec := PaaSpec.stored_in(selection.segment, channels))
            and not snapshot.cache.peek(selection.segment, loaded)
        }
        if not specs:
            return {}
        from tsindex.search.metrics import paa_filter

        few = paa_filter.survivors(self, context, specs, queries, self.paa_norm(queries.shape[2]), candidates)
        for selection in specs:
            segment = selection.segment
            segment.rows_read += few[selection].count + paa_filter.SEEDS
            if segment.rows_read > MAX_READ_SHARE * len(segment.keys):
                segment.rows_read = 0  # the cache may not keep what is loaded now
                del few[selection]
        return few

    def _segment(self, context: Context, selection: Selection, query: np.ndarray) -> _Segment:
        spec = Int16Spec(context.channels, drop_padding=True)
        rows = context.snapshot.part(selection, spec)
        if rows.has_dropped_padding and not self.drops_padding:  # else all metrics share one part
            spec = Int16Spec(context.channels, drop_padding=False)
            rows = context.snapshot.part(selection, spec)
        selected = context.snapshot.for_selection(
            selection, spec.name, rows.token, lambda: rows.select(selection.positions())
        )
        return self._with_cost(rows, selected, query)

    def _with_cost(self, rows: Int16Rows, selected: SelectedSlots, query: np.ndarray) -> _Segment:
        # Among rows shorter than the query, a table is largest at about half its length.
        lengths = {min(max(query.shape[1] // 2, selected.shortest), selected.longest), selected.longest}
        return _Segment(rows, selected, VALUE_COST * max(self.row_size(query, length) for length in lengths))

    def _scan_query(self, segments: list[_Segment], query: np.ndarray, number: int, found: Candidates) -> list[int]:
        """Returns the count of each stage."""
        heaps = ThreadHeaps(found.thresholds[number : number + 1], found.k)
        scans = [_new_scan(segment, query) for segment in segments]
        wanted = found.max_count or found.k
        seeds = self._likeliest(segments, scans, max(MIN_SEEDS, SEEDS_PER_MATCH * wanted) if wanted else 0)
        counts = self._refine(segments, scans, seeds, heaps)
        if not found.max_count:
            heaps.share()
            remaining = []
            for scan, tried in zip(scans, seeds, strict=True):
                within = scan.paa_bounds <= np.float64(scaled_threshold(heaps.thresholds[0], scan.query.scale))
                within[tried] = False
                remaining.append(np.flatnonzero(within))
            counts += self._refine(segments, scans, remaining, heaps)
        for segment, scan in zip(segments, scans, strict=True):
            entries = np.flatnonzero(scan.bounds <= heaps.thresholds[0])
            self.break_ties(query, segment.rows, scan, entries, found.k)
            keys, repeats = segment.selected.first_keys(entries, found.k)
            found.add(number, keys, np.repeat(scan.bounds[entries], repeats))
        return [sum(count[stage] for count in counts) for stage in range(len(self.stages))]

    def _likeliest(self, segments: list[_Segment], scans: list[SegmentScan], count: int) -> list[np.ndarray]:
        """Set all PAA bounds, and return each segment's share of the `count` likeliest entries, ascending."""

        def best_of_span(task: tuple[int, slice]) -> np.ndarray:
            segment, span = task
            lb_paa(scans[segment], span.start, span.stop, *self.paa_norm(scans[segment].query.length))
            if not self.has_paa_bound:
                scans[segment].paa_bounds[span] = 0
            estimates = scans[segment].estimates[span]
            order = np.argpartition(estimates, count) if 0 < count < len(estimates) else np.arange(len(estimates))
            best = order[:count]
            return np.array([estimates[best], np.full(len(best), segment), best + span.start])

        tasks, cost = [], 0.0
        for segment, (rows, selected, _) in enumerate(segments):
            row_cost = VALUE_COST * (16 + rows.series.means.size // len(rows.lossless))
            entry_count = len(selected.slots)
            shares = threads.count_for(row_cost * entry_count)
            tasks += [(segment, span) for span in threads.spans(entry_count, -(-entry_count // shares))]
            cost += row_cost * entry_count
        if len(tasks) == 1:
            return [np.sort(best_of_span(tasks[0])[2].astype(np.int64))]
        estimates, segment_numbers, entries = np.hstack(threads.run(best_of_span, tasks, cost))
        best = np.argsort(estimates)[:count]
        segment_numbers, entries = segment_numbers[best], entries[best].astype(np.int64)
        return [np.sort(entries[segment_numbers == segment]) for segment in range(len(segments))]

    def _refine(
        self, segments: list[_Segment], scans: list[SegmentScan], entries: list[np.ndarray], heaps: ThreadHeaps
    ) -> list[tuple[int, ...]]:
        tasks, cost = [], 0.0
        for segment, scan, own in zip(segments, scans, entries, strict=True):
            tasks += [(scan, own[span]) for span in threads.task_spans(len(own), segment.row_cost, MIN_SEEDS)]
            cost += segment.row_cost * len(own)
        return threads.run(lambda task: self.refine_bounds(*task, heaps.mine()), tasks, cost)


def _new_scan(segment: _Segment, query: np.ndarray) -> SegmentScan:
    rows, selected, _ = segment
    count = len(selected.slots)
    return SegmentScan(
        series=rows.series,
        query=ScaledQuery(*scale_query(query, rows.sample)),
        slots=selected.slots,
        row_starts=selected.starts,
        paa_bounds=np.empty(count, np.float32),
        estimates=np.empty(count, np.float32),
        bounds=np.full(count, math.nan),
    )
