"""Project queries into each segment, and order the inverted lists of all segments by their lower bounds."""

import math
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.euclidean.quantizer import LIST_BLOCKS
from tsindex.kernels.euclidean.views import (
    ROUNDING,
    SUFFIX_NORM,
    ProjectedQueries,
    SegmentView,
    ViewList,
    project_queries,
)
from tsindex.kernels.simd import bits, convert, load, maximum, minimum, prefetch, root, select, splat, store

ALL_BLOCKS = (1 << LIST_BLOCKS) - 1
BUCKETS = 512  # of the counting sort
CENTER_WEIGHT = 0.05  # the recall was best at 0.1 on speech and random walks, and at 0.03 on ECG
SEGMENT, LIST, COLUMN = 0, 1, 2  # in `ProbeOrder.lists`; COLUMN is the list's in `list_bounds` and `blocks`


class ProbeOrder(NamedTuple):
    """A queue of lists, nearest first, which threads share."""

    vectors: np.ndarray  # (segments, queries, width) float32, and
    norms: np.ndarray  # (segments, queries, 3) float64: the ProjectedQueries of each segment
    list_bounds: np.ndarray  # (queries, columns) float64: a lower bound on the distance to anything in a list
    blocks: np.ndarray  # (queries, columns) uint16: a bit for each block of a list that the query is to scan
    lists: np.ndarray  # (lists that have an allowed row, 3) int64: SEGMENT, LIST and COLUMN
    min_remaining_bound: np.ndarray  # for each of `lists`, the least bound of any query from there on
    next_list: np.ndarray  # (1,) int64: the first that no thread has taken


@inner_kernel
def box_distances(boxes: np.ndarray, group: int, projected: ProjectedQueries, query: int) -> Any:
    """The squared distances from a query to LIST_BLOCKS bounding boxes, as lanes."""
    dims = boxes.shape[1]
    squares = splat(np.float32(0), LIST_BLOCKS)
    for dim in range(dims):
        value = projected.vectors[query, dim] if dim < dims - 1 else np.float32(projected.norms[query, SUFFIX_NORM])
        low = (group * dims + dim) * 2 * LIST_BLOCKS
        excess = maximum(
            maximum(load(boxes, low, LIST_BLOCKS) - value, value - load(boxes, low + LIST_BLOCKS, LIST_BLOCKS)), 0
        )
        squares += excess * excess
    return squares * (1 - 1e-5)


@inlined_kernel
def prefetch_list(view: SegmentView, list_no: int, coordinates: int) -> None:
    """Prefetch the boxes of a list's blocks, and so many coordinates of its centroid."""
    boxes, centroids = view.quantized.block_boxes, view.quantized.centroids
    box_size = boxes.shape[1] * 2 * LIST_BLOCKS
    for offset in range(0, box_size, 16):
        prefetch(boxes, list_no * box_size + offset)
    for offset in range(0, coordinates, 16):
        prefetch(centroids, list_no * centroids.shape[1] + offset)


@inner_kernel
def _bound_lists(view: SegmentView, projected: ProjectedQueries, list_bounds: np.ndarray, first_column: int) -> None:
    boxes = view.quantized.list_boxes
    for query in range(len(list_bounds)):
        for group in range(len(boxes)):
            distances = convert(root(box_distances(boxes, group, projected, query)), np.float64)
            bounds = maximum(distances - projected.norms[query, ROUNDING], 0) / view.scale
            store(list_bounds, query * list_bounds.shape[1] + first_column + group * LIST_BLOCKS, bounds)


@kernel
def _sort_roughly(lists: np.ndarray, bounds: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` lists after a counting sort by bound, and the least bound from each one on."""
    mean = 0.0
    for index in range(count):
        mean += bounds[index] / count
    starts, buckets = np.empty(BUCKETS + 1, np.int64), np.empty(count, np.int64)
    for bucket in range(BUCKETS + 1):
        starts[bucket] = 0
    for index in range(count):
        share = bounds[index] / (2 * mean)
        buckets[index] = np.int64(share * BUCKETS) if share < 1 else BUCKETS - 1
        starts[buckets[index] + 1] += 1
    for bucket in range(BUCKETS):
        starts[bucket + 1] += starts[bucket]
    ordered, remaining = np.empty((count, 3), np.int64), np.empty(count)
    for index in range(count):
        rank = starts[buckets[index]]
        starts[buckets[index]] += 1
        remaining[rank] = bounds[index]
        for field in range(3):
            ordered[rank, field] = lists[index, field]
    for rank in range(count - 2, -1, -1):
        remaining[rank] = min(remaining[rank], remaining[rank + 1])
    return ordered, remaining


@kernel
def order_lists(views: ViewList, queries: np.ndarray, width: int, columns: int) -> tuple:
    """The arrays of a ProbeOrder for float64 DFT vectors. A group of lists takes LIST_BLOCKS `columns`."""
    vectors = np.empty((len(views.items), len(queries), width), np.float32)
    norms = np.empty((len(views.items), len(queries), 3))
    list_bounds = np.empty((len(queries), columns))
    blocks = np.empty((len(queries), columns), np.uint16)
    for start in range(0, blocks.size, LIST_BLOCKS):
        store(blocks, start, splat(np.uint16(ALL_BLOCKS), LIST_BLOCKS))
    lists, least_bounds = np.empty((columns, 3), np.int64), np.empty(columns)
    first_column = count = np.int64(0)
    for segment in range(len(views.items)):
        view = views.items.getitem_unchecked(segment)
        projected = ProjectedQueries(vectors[segment], norms[segment], view.scale)
        project_queries(view, queries, projected)
        _bound_lists(view, projected, list_bounds, first_column)
        for list_no in range(len(view.quantized.centroids)):
            if bits(load(view.rows.allowed, list_no * LIST_BLOCKS, LIST_BLOCKS) != 0):
                column = first_column + list_no
                lists[count, SEGMENT], lists[count, LIST], lists[count, COLUMN] = segment, list_no, column
                least_bounds[count] = math.inf
                for query in range(len(queries)):
                    least_bounds[count] = min(least_bounds[count], list_bounds[query, column])
                count += 1
        first_column += len(view.quantized.list_boxes) * LIST_BLOCKS
    lists, min_remaining_bound = _sort_roughly(lists, least_bounds, count)
    next_list = np.empty(1, np.int64)
    next_list[0] = 0
    return vectors, norms, list_bounds, blocks, lists, min_remaining_bound, next_list


@inner_kernel
def _center_distances(boxes: np.ndarray, group: int, projected: ProjectedQueries, query: int) -> Any:
    """The squared distances from a query's leading coordinates to the centers of LIST_BLOCKS boxes, as lanes."""
    squares = splat(np.float32(0), LIST_BLOCKS)
    for dim in range(boxes.shape[1] - 1):
        low = (group * boxes.shape[1] + dim) * 2 * LIST_BLOCKS
        centers = (load(boxes, low, LIST_BLOCKS) + load(boxes, low + LIST_BLOCKS, LIST_BLOCKS)) * 0.5
        offsets = centers - projected.vectors[query, dim]
        squares += offsets * offsets
    return squares


@kernel
def block_distances(views: ViewList, order: ProbeOrder, query: int, ranks: np.ndarray) -> np.ndarray:
    """(ranks, LIST_BLOCKS) float32: how far a query is from the blocks of `order.lists[ranks]`, as estimates.

    A block's box gives most of one, and its center tells apart the boxes that hold the query. They are in the
    first segment's scale, and infinite for a block without an allowed row.
    """
    distances = np.empty((len(ranks), LIST_BLOCKS), np.float32)
    for index in range(len(ranks)):
        soon = ranks[min(index + 2, len(ranks) - 1)]
        prefetch_list(views.items.getitem_unchecked(order.lists[soon, SEGMENT]), order.lists[soon, LIST], np.int64(0))
        segment, list_no = order.lists[ranks[index], SEGMENT], order.lists[ranks[index], LIST]
        view = views.items.getitem_unchecked(segment)
        projected = ProjectedQueries(order.vectors[segment], order.norms[segment], view.scale)
        boxes = view.quantized.block_boxes
        to_centers = _center_distances(boxes, list_no, projected, query)
        own = root(box_distances(boxes, list_no, projected, query) + to_centers * CENTER_WEIGHT)
        own *= views.items.getitem_unchecked(0).scale / view.scale
        allowed = load(view.rows.allowed, list_no * LIST_BLOCKS, LIST_BLOCKS) != 0
        store(distances, index * LIST_BLOCKS, select(allowed, minimum(own, 1e38), np.inf))
    return distances
