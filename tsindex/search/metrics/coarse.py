"""`candidates=`: the blocks that an approximate Euclidean search scans.

faiss gives the rows with the nearest DFT points, and their blocks are scanned. A point holds few frequencies, so the
blocks whose boxes are nearest to the query are scanned as well: the boxes have more coordinates.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from tsindex.kernels.euclidean.probe_order import COLUMN, ProbeOrder, block_distances
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, LIST_BLOCKS
from tsindex.search.candidates import Candidates
from tsindex.segments.cache import Priority
from tsindex.segments.points import PointIndex, PointsSpec
from tsindex.segments.quantized import QuantizedRows, QuantizedSpec
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot

if TYPE_CHECKING:
    from tsindex.search.metrics.ivf_scan import SegmentViews

ROWS_PER_CANDIDATE = 16  # whose codes are scanned
# Chosen on 1,000,000 rows of speech and of random walks, for the best recall in a given time:
FAISS_ROWS = 16  # from one segment; asking all of them gave less recall than more boxes did in that time
MIN_LISTS, LIST_FACTOR = 8, 3  # the blocks are picked from the nearest lists, which hold so many times as many
FAISS_MIN_SLOTS = 4096  # a smaller segment is left to the boxes


def _point_index(snapshot: Snapshot, selection: Selection, spec: QuantizedSpec, part: QuantizedRows) -> PointIndex:
    def assemble() -> PointIndex:
        points = snapshot.load(selection.unfiltered or selection, PointsSpec())[0]
        points = points.take(part.first_positions(), axis=0)
        if len(spec.channels) < points.shape[1]:
            points = points.take(spec.channels, axis=1)
        return PointIndex(spec.for_faiss(points.reshape(len(points), -1), snapshot.settings))

    return snapshot.cache.get(selection.segment, ("faiss", spec.name), assemble, part.token, Priority.HIGH)


def _by_boxes(chosen: np.ndarray, segments: "SegmentViews", order: ProbeOrder, wanted: int, lists: int) -> None:
    """Choose the `wanted` blocks nearest to each query, among those of its nearest `lists`."""
    columns, last = order.lists[:, COLUMN], min(wanted, lists * LIST_BLOCKS) - 1
    for query in range(len(chosen)):
        ranks = order.list_bounds[query].take(columns).argpartition(lists - 1)[:lists]
        distances = block_distances(segments.for_kernels, order, query, ranks)
        chosen[query][columns[ranks]] = distances <= np.partition(distances.ravel(), last)[last]


def _by_points(
    chosen: np.ndarray, snapshot: Snapshot, segments: "SegmentViews", order: ProbeOrder, points: np.ndarray
) -> None:
    """Choose the blocks of the rows with the DFT points nearest to a query's, in the segment of its nearest list."""
    nearest_columns = order.list_bounds.argmin(axis=1)
    for selection, part, first in zip(segments.selections, segments.parts, segments.first_columns, strict=True):
        if part.slots > FAISS_MIN_SLOTS and PointsSpec.name in selection.segment.stored_parts:
            index = _point_index(snapshot, selection, segments.spec, part)  # now, so that no later query stalls
            own_columns = range(first, first + len(part.vectors.centroids))
            if queries := [query for query, column in enumerate(nearest_columns.tolist()) if column in own_columns]:
                blocks = np.maximum(index.nearest(points[queries], FAISS_ROWS), 0) // BLOCK_SIZE
                chosen.reshape(len(chosen), -1)[np.array(queries)[:, None], blocks + first * LIST_BLOCKS] = True


def choose_blocks(
    snapshot: Snapshot, segments: "SegmentViews", order: ProbeOrder, points: np.ndarray, candidates: Candidates
) -> int:
    """Set `order.blocks`, and return about how many each query has."""
    count = min(candidates.max_count or 0, snapshot.count)
    least = min(candidates.k, count)  # under a filter a block has fewer allowed rows, and perhaps only one
    wanted = max(least, math.ceil(ROWS_PER_CANDIDATE * count / (BLOCK_SIZE * segments.share)))
    lists = min(len(order.lists), max(least, MIN_LISTS + LIST_FACTOR * wanted // LIST_BLOCKS))
    if lists:
        chosen = np.zeros((*order.blocks.shape, LIST_BLOCKS), np.bool_)
        _by_boxes(chosen, segments, order, wanted, lists)
        _by_points(chosen, snapshot, segments, order, points)
        order.blocks.ravel()[:] = np.packbits(chosen, bitorder="little").view("<u2")
    return min(wanted, lists * LIST_BLOCKS)
