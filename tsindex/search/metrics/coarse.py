"""`candidates=`: the blocks that an approximate Euclidean search scans.

faiss gives the rows with the nearest DFT points, and their blocks are scanned. A point holds few frequencies, so the
blocks whose boxes are nearest to the query are scanned as well: the boxes have more coordinates.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from tsindex.kernels.euclidean.probe_order import COLUMN, SEGMENT, ProbeOrder, block_distances
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, FANOUT, LIST_SIZE
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import groups_of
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


def _by_boxes(segments: "SegmentViews", order: ProbeOrder, wanted: int, lists: int) -> np.ndarray:
    """The `wanted` blocks nearest to each query, among those of its nearest `lists`."""
    blocks, columns = np.zeros_like(order.blocks), order.lists[:, COLUMN]
    for query in range(len(blocks)):
        ranks = np.argpartition(order.list_bounds[query, columns], lists - 1)[:lists]
        distances = block_distances(segments.for_kernels, order, query, ranks)
        last = min(wanted, distances.size) - 1
        near = distances <= np.partition(distances.ravel(), last)[last]
        blocks[query, columns[ranks]] = np.packbits(near, bitorder="little").view("<u2")
    return blocks


def _by_points(snapshot: Snapshot, segments: "SegmentViews", order: ProbeOrder, points: np.ndarray) -> np.ndarray:
    """The blocks of the rows whose DFT points are nearest to each query's, in the segment of its nearest list."""
    blocks = np.zeros_like(order.blocks)
    indexes = {  # the first query loads them all, so that no later one stalls
        segment: _point_index(snapshot, selection, segments.spec, part)
        for segment, (selection, part) in enumerate(zip(segments.selections, segments.parts, strict=True))
        if part.slots > FAISS_MIN_SLOTS and PointsSpec.name in selection.segment.stored_parts
    }
    nearest = order.list_bounds[:, order.lists[:, COLUMN]].argmin(axis=1)
    for segment, queries in groups_of(order.lists[nearest, SEGMENT]):
        if segment in indexes:
            slots = indexes[segment].nearest(points[queries], FAISS_ROWS)
            bits = ((slots >= 0) << slots // BLOCK_SIZE % FANOUT).astype(np.uint16)
            np.bitwise_or.at(blocks, (queries[:, None], segments.first_columns[segment] + slots // LIST_SIZE), bits)
    return blocks


def choose_blocks(
    snapshot: Snapshot, segments: "SegmentViews", order: ProbeOrder, points: np.ndarray, candidates: Candidates
) -> np.ndarray:
    """What `order.blocks` should be."""
    if not len(order.lists):
        return order.blocks
    count = min(candidates.max_count or 0, snapshot.count)
    least = min(candidates.k, count)  # under a filter a block has fewer allowed rows, and perhaps only one
    wanted = max(least, math.ceil(ROWS_PER_CANDIDATE * count / (BLOCK_SIZE * segments.share)))
    lists = min(len(order.lists), max(least, MIN_LISTS + LIST_FACTOR * wanted // FANOUT))
    return _by_boxes(segments, order, wanted, lists) | _by_points(snapshot, segments, order, points)
