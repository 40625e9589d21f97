"""The Euclidean scan of an inverted file.

1. The queries are projected into each segment, and the inverted lists of all segments are ordered by lower bound.
2. Each query's nearest lists are scanned first, and the upper bounds of their rows seed its threshold.
3. The other lists are scanned, and what lies beyond the threshold is pruned. The threshold falls as they go.

Threads that have no batch of their own take lists from the same queue.
"""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.euclidean.probe_order import COLUMN, ProbeOrder, order_lists
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, LIST_BLOCKS, LIST_SIZE
from tsindex.kernels.euclidean.scan import PASSED, READ, scan_codes
from tsindex.kernels.euclidean.views import WHOLE_NORM, append_view, new_views
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context
from tsindex.search.metrics.euclidean import CODE_COST
from tsindex.segments.cache import Priority
from tsindex.segments.quantized import QuantizedRows, QuantizedSpec
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot

NEAR = 0.5  # a batch scans the lists whose bounds are within this share of the threshold before the others

_spec = lru_cache(64)(QuantizedSpec)


class SegmentViews:
    """The quantised vectors of several selections, ready for one scan."""

    def __init__(self, snapshot: Snapshot, selections: list[Selection], spec: QuantizedSpec) -> None:
        self.selections, self.spec = selections, spec
        self.share = sum(each.count for each in selections) / sum(len(each.segment.keys) for each in selections)
        self.parts = [snapshot.part(selection, spec) for selection in selections]
        self.views, self.outliers = zip(*map(QuantizedRows.view, self.parts, selections), strict=True)
        self.for_kernels = new_views(self.views[0])
        for view in self.views[1:]:
            append_view(self.for_kernels, view)
        self.width = self.parts[0].vectors.centroids.shape[1]
        # Of `ProbeOrder.list_bounds`: where each segment's columns start, and how many there are in all.
        *self.first_columns, self.columns = accumulate(
            [0, *(len(p.vectors.list_boxes) * LIST_BLOCKS for p in self.parts)]
        )
        self.with_outliers = [segment for segment, keys in enumerate(self.outliers) if len(keys)]
        self.query_cost = sum(  # if nothing is pruned
            CODE_COST * part.vectors.codes.size * min(1, BLOCK_SIZE * selection.count / len(selection.segment.keys))
            for selection, part in zip(selections, self.parts, strict=True)
        )


def scan(
    context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates, magnitudes: bool
) -> None:
    """`Metric.scan`, over DFT vectors or their `magnitudes`."""
    snapshot, channels = context
    spec = _spec(queries.shape[2], channels, magnitudes)
    if not spec.is_possible:
        for selection in selections:
            candidates.add_unbounded(selection.keys())
        return
    priority = Priority.PER_FILTER if selections[0].unfiltered else Priority.NORMAL
    segments = snapshot.cache.get(
        snapshot.commit, (spec.name, *selections), lambda: SegmentViews(snapshot, selections, spec), priority=priority
    )
    vectors, counts = spec.vectors(queries), np.zeros((len(queries), 2), np.int64)
    order = _probe_order(segments, vectors, candidates)
    if candidates.max_count:
        from tsindex.search.metrics.coarse import choose_blocks

        points = spec.query_points(queries, vectors, snapshot.settings)
        blocks = choose_blocks(snapshot, segments, order, points, candidates)
        cost = CODE_COST * segments.width * BLOCK_SIZE * blocks * len(queries)
        _scan_queue(segments, order, threads.count_for(cost), candidates, counts)
    elif len(queries) == 1:
        _scan_lone_query(segments, order, candidates, counts)
    else:
        _scan_batch(segments, order, candidates, counts)
    candidates.count_stage("boxes", counts[:, READ])
    candidates.count_stage("codes", counts[:, PASSED])


def _probe_order(segments: SegmentViews, vectors: np.ndarray, candidates: Candidates) -> ProbeOrder:
    """Also lists the rows that have no codes."""
    order = ProbeOrder(*order_lists(segments.for_kernels, vectors, segments.width, segments.columns))
    for segment in segments.with_outliers:
        for query, norm in enumerate(order.norms[segment, :, WHOLE_NORM].tolist()):
            bound = segments.parts[segment].min_outlier_norm - norm  # the triangle inequality
            candidates.add(query, segments.outliers[segment], bound if 0 < bound < math.inf else 0.0)
    return order


def _scan_lists(
    segments: SegmentViews, order: ProbeOrder, cost: float, candidates: Candidates, counts: np.ndarray
) -> None:
    """Scan as many lists from the queue as take about `cost` nanoseconds."""
    quota = 1 + int(cost / (CODE_COST * LIST_SIZE * segments.width * len(counts)))
    candidates.batches.append(scan_codes(segments.for_kernels, order, quota, candidates.heaps.mine(), counts))


def _scan_queue(
    segments: SegmentViews, order: ProbeOrder, workers: int, candidates: Candidates, counts: np.ndarray
) -> None:
    """Scan all lists that are left in the queue."""

    def work(_: int) -> np.ndarray:
        own_counts = np.zeros(counts.shape, np.int64)
        while order.next_list[0] < len(order.lists):
            threads.check_cancelled()
            _scan_lists(segments, order, threads.TASK_COST, candidates, own_counts)
        return own_counts

    counts += sum(threads.run(work, range(workers)))


def _scan_lone_query(segments: SegmentViews, order: ProbeOrder, candidates: Candidates, counts: np.ndarray) -> None:
    """The nearest lists are often all that is needed, and tell how many threads the rest is worth."""
    _scan_lists(segments, order, threads.THREAD_COST / 4, candidates, counts)
    scanned, lists = order.next_list.item(), len(order.lists)
    if scanned < lists:
        within = int(order.min_remaining_bound.searchsorted(candidates.thresholds[0], "right"))
        # The fewer lists are left, the less of each is read. The threshold will also fall further.
        cost = segments.query_cost * (max(0, within - scanned) / lists) ** 2 / 2
        candidates.heaps.share()
        _scan_queue(segments, order, threads.count_for(cost), candidates, counts)


def _scan_batch(segments: SegmentViews, order: ProbeOrder, candidates: Candidates, counts: np.ndarray) -> None:
    """The queue has one order for all queries, so there are three passes: the nearest lists, near ones, the rest."""
    bounds, unscanned = order.list_bounds, order.blocks
    workers = threads.count_for(segments.query_cost * len(counts))

    def scan_pass(wanted: np.ndarray) -> None:
        blocks = unscanned * wanted
        unscanned[:] -= blocks
        _scan_queue(
            segments, order._replace(blocks=blocks, next_list=np.zeros(1, np.int64)), workers, candidates, counts
        )

    if candidates.k and len(order.lists):
        scan_pass(bounds <= bounds[:, order.lists[:, COLUMN]].min(axis=1, keepdims=True))
        scan_pass(bounds <= NEAR * candidates.thresholds[:, None])
    _scan_queue(segments, order, workers, candidates, counts)
