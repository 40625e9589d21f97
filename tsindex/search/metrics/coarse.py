"""`candidates=`: the blocks that an approximate Euclidean search scans.

faiss gives the rows with the nearest DFT points, and their blocks are scanned. A point holds few frequencies, so the
blocks whose boxes are nearest to the query are scanned as well: the boxes have more coordinates.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from tsindex.kernels.euclidean.probe_order import COLUMN, ProbeOrder, block_distances
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, FANOUT, LIST_SIZE
from tsindex.segments.cache import Priority
from tsindex.segments.points import PointIndex, PointsSpec
from tsindex.segments.quantized import QuantizedRows, QuantizedSpec
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot

if TYPE_CHECKING:
    from tsindex.search.metrics.ivf_scan import SegmentViews

ROWS_PER_CANDIDATE = 16  # whose codes are scanned
# Chosen on 1,000,000 rows of speech and of random walks, for the best recall in a given time:
FAISS_ROWS = 16  # from each segment
MIN_LISTS, LIST_FACTOR = 8, 4  # the blocks are picked from the nearest lists, which hold so many times as many
FAISS_MIN_SLOTS = 4096  # a smaller segment is left to the boxes


def _point_index(snapshot: Snapshot, selection: Selection, spec: QuantizedSpec, part: QuantizedRows) -> PointIndex:
    def assemble() -> PointIndex:
        points = snapshot.load(selection.unfiltered or selection, PointsSpec())[0]
        points = points.take(part.first_positions(), axis=0)
        if len(spec.channels) < points.shape[1]:
            points = points.take(spec.channels, axis=1)
        return PointIndex(spec.for_faiss(points.reshape(len(points), -1), snapshot.settings))

    return snapshot.cache.get(selection.segment, ("faiss", spec.name), assemble, part.token, Priority.HIGH)


def choose_by_boxes(segments: "SegmentViews", order: ProbeOrder, k: int, max_count: int) -> int:
    """Leave in `order.blocks` only those nearest to each query, and return how many they are."""
    blocks, columns = order.blocks, order.lists[:, COLUMN]
    # Under a filter a block has fewer allowed rows, and perhaps only one.
    wanted = max(min(k, max_count), math.ceil(ROWS_PER_CANDIDATE * max_count / (BLOCK_SIZE * segments.share)))
    lists = min(len(columns), max(min(k, max_count), MIN_LISTS + LIST_FACTOR * wanted // FANOUT))
    blocks[:] = 0
    for query in range(len(blocks) if lists else 0):
        ranks = np.argpartition(order.list_bounds[query, columns], lists - 1)[:lists]
        distances = block_distances(segments.for_kernels, order, query, ranks)
        last = min(wanted, distances.size) - 1
        near = distances <= np.partition(distances.ravel(), last)[last]
        blocks[query, columns[ranks]] = np.packbits(near, bitorder="little").view("<u2")
    return min(wanted, lists * FANOUT)


def add_by_points(snapshot: Snapshot, segments: "SegmentViews", order: ProbeOrder, points: np.ndarray) -> None:
    """Add to `order.blocks` those that hold the rows whose DFT points are nearest to each query's."""
    queries = np.arange(len(points))[:, None]
    for selection, part, first_column in zip(segments.selections, segments.parts, segments.first_columns, strict=True):
        if part.slots > FAISS_MIN_SLOTS and PointsSpec.name in selection.segment.stored_parts:
            slots = _point_index(snapshot, selection, segments.spec, part).nearest(points, FAISS_ROWS)
            bits = ((slots >= 0) << slots // BLOCK_SIZE % FANOUT).astype(np.uint16)
            np.bitwise_or.at(order.blocks, (queries, first_column + slots // LIST_SIZE), bits)
