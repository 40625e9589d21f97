"""The scan of the inverted lists, which finds every vector that may lie within a query's threshold.

Bounds go from cheap to tight: a list's box; a block's box; the integer dot product, level by level, with the
Cauchy–Schwarz inequality for the remaining levels (as in faiss's Panorama). The whole dot product gives an
upper bound too. A block is compared with all queries while it is in the processor's cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.euclidean.dot import add_dots
from tsindex.kernels.euclidean.probe_order import COLUMN, LIST, SEGMENT, ProbeOrder, box_distances, prefetch_list
from tsindex.kernels.euclidean.quantizer import (
    BLOCK_SIZE,
    ERROR,
    LIST_BLOCKS,
    LIST_SIZE,
    NORM,
    SCALE,
    QuantizedVectors,
    code_offset,
    sum_rounding,
)
from tsindex.kernels.euclidean.query_codes import (
    DOT_SCALE,
    FINE_ERROR,
    LATER_NORM,
    QUERY_ERROR,
    SQUARES,
    QueryCodes,
    fine_products,
    quantize_up_to,
    start_list,
)
from tsindex.kernels.euclidean.slots import SLOT_BOUND, offer_slot, to_candidates
from tsindex.kernels.euclidean.views import ROUNDING, ProjectedQueries, SegmentView, ViewList
from tsindex.kernels.heap import TopK, with_room
from tsindex.kernels.simd import bits, convert, fetch_add, load, lowest_bit, prefetch, smallest, splat, store

# In `Scratch.first_test`: the level after which blocks are first tested; and in the current list, the blocks that
# were scanned, and those that the first test pruned.
LEVEL, SCANNED, PRUNED = 0, 1, 2
# In `counts`: the slots whose codes were read, and those that their codes did not rule out.
READ, PASSED = 0, 1
PREFETCH_BLOCKS = 3  # ahead of the scan; on 1,000,000 random walks that was a tenth quicker than 1


class Scratch(NamedTuple):
    """One thread's working space."""

    coded: QueryCodes
    first_test: np.ndarray  # (queries, 3) int64: LEVEL, SCANNED and PRUNED
    block_bounds: np.ndarray  # (queries, LIST_BLOCKS) float32: squared distances to the blocks' boxes
    near_blocks: np.ndarray  # (queries,) uint64: a bit for each block that the query has to scan
    active_queries: np.ndarray  # (queries,) int64: those that may have a match in the list come first
    products: np.ndarray  # (BLOCK_SIZE,) float32: of the current query and block
    counts: np.ndarray  # (queries, 2) int64: READ and PASSED


@inner_kernel
def _move_first_test(first_test: np.ndarray, query: int, level_count: int, list_no: int) -> None:
    """Test later if the first test pruned under half in the previous list, and sooner if over three quarters."""
    scanned, pruned, level = first_test[query, SCANNED], first_test[query, PRUNED], first_test[query, LEVEL]
    # A test after the last level always prunes much. So from there, a sooner test is tried only in every eighth list.
    if scanned and (level < level_count - 1 or list_no % 8 == 0):
        if 2 * pruned < scanned:
            first_test[query, LEVEL] = min(level + 1, level_count - 1)
        elif 4 * pruned > 3 * scanned:
            first_test[query, LEVEL] = max(level - 1, 0)
    first_test[query, SCANNED] = first_test[query, PRUNED] = 0


@inlined_kernel
def _radius(projected: ProjectedQueries, top: TopK, query: int) -> float:
    """A query's threshold in the segment's scale, with the margin for its rounding."""
    return top.thresholds[query] * projected.scale + projected.norms[query, ROUNDING]


@inlined_kernel
def _within(quantized: QuantizedVectors, block: int, products: Any, slack: Any, squares: float, radius: float) -> int:
    """A bit for each slot that may lie within `radius`, by |y − z|² = |y|² + |z|² − 2 y·z for the two residuals.

    `squares` is the query's |y|². The product y·z is at most `products` times a slot's scale plus `slack` times |z|.
    """
    per_slot, margin = quantized.scale_norm_error, np.float32(1 - 4 * sum_rounding(quantized.centroids.shape[1]))
    norms = load(per_slot, (block * 3 + NORM) * BLOCK_SIZE, BLOCK_SIZE)
    max_product = products * load(per_slot, (block * 3 + SCALE) * BLOCK_SIZE, BLOCK_SIZE) + slack * norms
    reach = load(per_slot, (block * 3 + ERROR) * BLOCK_SIZE, BLOCK_SIZE) + radius
    return bits((norms * norms + squares) * margin - max_product * 2 <= reach * reach)


@inlined_kernel
def _bound_survivors(
    view: SegmentView,
    projected: ProjectedQueries,
    block: int,
    survivors: Any,
    query: int,
    scratch: Scratch,
    top: TopK,
    found: np.ndarray,
) -> int:
    """Offer the upper bounds of a block's survivors. Writes SLOT_BOUNDs without their segment, and counts them.

    The query's fine codes tighten the bounds first. On noise, that saves a third of the rows in the re-rank.
    """
    quantized, per_slot, coded = view.quantized, view.quantized.scale_norm_error, scratch.coded
    radius, squares = np.float32(_radius(projected, top, query)), coded.sums[query, SQUARES]
    products = load(scratch.products, 0, BLOCK_SIZE) + fine_products(quantized, block, projected.vectors, query, coded)
    store(scratch.products, 0, products)
    slack = coded.sums[query, FINE_ERROR]
    survivors &= _within(quantized, block, products, slack, squares, radius)
    margin, unscale, used = 4 * sum_rounding(projected.vectors.shape[1]), 1 / projected.scale, 0
    while survivors:
        lane = np.uint64(lowest_bit(survivors))
        survivors &= survivors - np.uint64(1)
        slot, norm = block * BLOCK_SIZE + np.int64(lane), np.float64(per_slot[block, NORM, lane])
        squared = norm * norm + squares - 2.0 * scratch.products[lane] * per_slot[block, SCALE, lane]
        squared_error = (norm * norm + squares) * margin + 2 * slack * norm
        error = per_slot[block, ERROR, lane] + projected.norms[query, ROUNDING]
        entry = found[np.uint64(used)]
        entry.query, entry.slot = query, slot
        entry.bound = max(0.0, math.sqrt(max(0.0, squared - squared_error)) - error) * unscale
        used += entry.bound <= top.thresholds[query]
        upper = (math.sqrt(max(0.0, squared + squared_error)) + error) * unscale
        if upper < top.thresholds[query]:
            offer_slot(view.rows, slot, query, upper, top)
    scratch.counts[query, PASSED] += used
    return used


@inlined_kernel
def _prefetch_codes(codes: np.ndarray, block: int, axis: int) -> None:
    for offset in range(0, 16 * BLOCK_SIZE, 64):
        prefetch(codes, code_offset(codes, block, axis) + offset)


@inlined_kernel
def _prefetch_block(quantized: QuantizedVectors, block: int, coordinates: int) -> None:
    for offset in range(0, 3 * BLOCK_SIZE, 16):
        prefetch(quantized.scale_norm_error, block * 3 * BLOCK_SIZE + offset)
    for offset in range(0, 2 * BLOCK_SIZE, BLOCK_SIZE):
        prefetch(quantized.suffix_norms, block * len(quantized.level_ends) * BLOCK_SIZE + offset)
    for axis in range(0, coordinates, 16):
        _prefetch_codes(quantized.codes, block, axis)


@inlined_kernel
def _test_block(
    view: SegmentView,
    vectors: np.ndarray,
    block: int,
    next_block: int,
    prefetched: int,
    query: int,
    scratch: Scratch,
    radius: float,
) -> tuple[int, int]:
    """A bit for each slot of a block that its codes leave within `radius`, and the number of coordinates read.

    Coordinates from `prefetched` on are new to the cache. Reading them prefetches the same ones of `next_block`.
    """
    quantized, coded, first_level = view.quantized, scratch.coded, scratch.first_test[query, LEVEL]
    codes, suffix_norms, ends = quantized.codes, quantized.suffix_norms, quantized.level_ends
    level_stats, width = coded.level_stats, vectors.shape[1]
    survivors, start, level = view.rows.allowed[block], 0, first_level
    products = splat(np.float32(0), BLOCK_SIZE)
    while survivors and level < len(ends):
        if coded.coded_levels[query] <= level:
            quantize_up_to(quantized, block // LIST_BLOCKS, vectors, query, level, coded)
        sums = splat(np.int32(0), BLOCK_SIZE)
        for axis in range(start, ends[level], 16):
            if axis >= prefetched:
                _prefetch_codes(codes, next_block, axis)
            sums = add_dots(sums, codes, code_offset(codes, block, axis), coded.codes, query * width + axis)
        products += convert(sums, np.float32) * level_stats[query, level, DOT_SCALE]
        prefetch(suffix_norms, (next_block * len(ends) + level) * BLOCK_SIZE)
        suffix = convert(load(suffix_norms, (block * len(ends) + level) * BLOCK_SIZE, BLOCK_SIZE), np.int32)
        slack = (
            convert(suffix, np.float32) * level_stats[query, level, LATER_NORM] + level_stats[query, level, QUERY_ERROR]
        )
        survivors &= _within(quantized, block, products, slack, coded.sums[query, SQUARES], radius)
        start = ends[level]
        level += 1
    if survivors:
        store(scratch.products, 0, products)
    scratch.first_test[query, SCANNED] += 1
    scratch.first_test[query, PRUNED] += survivors == 0 and level == first_level + 1
    scratch.counts[query, READ] += BLOCK_SIZE
    return survivors, start


@inlined_kernel
def _scan_list(
    view: SegmentView, order: ProbeOrder, rank: int, active_count: int, scratch: Scratch, top: TopK, found: np.ndarray
) -> int:
    """Compare `order.lists[rank]` with the active queries. Writes SLOT_BOUNDs to `found`, and counts them."""
    segment, list_no, quantized = order.lists[rank, SEGMENT], order.lists[rank, LIST], view.quantized
    projected = ProjectedQueries(order.vectors[segment], order.norms[segment], view.scale)
    first_block = list_no * LIST_BLOCKS

    # Bits for the list's blocks: those with an allowed row, those that some query needs, and the one to start with.
    allowed = bits(load(view.rows.allowed, first_block, LIST_BLOCKS) != 0)
    wanted = nearest_block = np.uint64(0)
    near_queries = 0
    for index in range(active_count):
        query = scratch.active_queries[index]
        squares = box_distances(quantized.block_boxes, list_no, projected, query)
        chosen = allowed & np.uint64(order.blocks[query, order.lists[rank, COLUMN]])
        near = chosen & bits(squares <= _radius(projected, top, query) ** 2)
        if near:
            store(scratch.block_bounds, query * LIST_BLOCKS, squares)
            scratch.near_blocks[query] = near
            if not near_queries:  # the nearest block goes first, since it tightens the threshold most
                nearest_block = near & bits(squares == smallest(squares))
                _prefetch_block(quantized, first_block + lowest_bit(nearest_block if nearest_block else near), 32)
            _move_first_test(scratch.first_test, query, len(quantized.level_ends), list_no)
            start_list(quantized, list_no, projected.vectors, query, scratch.coded)
            scratch.active_queries[near_queries] = query
            near_queries += 1
            wanted |= near

    used, ahead = 0, wanted ^ (nearest_block & (~nearest_block + np.uint64(1)))
    for _ in range(PREFETCH_BLOCKS - 1):
        if ahead:
            _prefetch_block(quantized, first_block + lowest_bit(ahead), 16)
            ahead &= ahead - np.uint64(1)
    while wanted:
        lane = lowest_bit(nearest_block if nearest_block else wanted)
        nearest_block = np.uint64(0)
        wanted ^= np.uint64(1) << np.uint64(lane)
        block = first_block + lane
        next_block = first_block + lowest_bit(ahead) if ahead else block
        ahead &= ahead - np.uint64(1)
        _prefetch_block(quantized, next_block, 0)
        prefetched = np.int64(0)
        for index in range(near_queries):
            query = np.uint64(scratch.active_queries[index])
            if not scratch.near_blocks[query] >> np.uint64(lane) & np.uint64(1):
                continue
            radius = np.float32(_radius(projected, top, query))
            if scratch.block_bounds[query, lane] > radius * radius:
                continue
            survivors, coordinates = _test_block(
                view, projected.vectors, block, next_block, prefetched, query, scratch, radius
            )
            prefetched = max(prefetched, coordinates)
            if survivors:
                used += _bound_survivors(view, projected, block, survivors, query, scratch, top, found[used:])
    for index in range(used):
        found[index].segment = segment
    return used


@kernel
def scan_codes(views: ViewList, order: ProbeOrder, quota: int, top: TopK, counts: np.ndarray) -> np.ndarray:
    """Scan up to `quota` inverted lists from the shared queue, and return the CANDIDATEs in them.

    `counts` is (queries, 2), and gains READ and PASSED. The scan is done when `order.next_list` is past the last list.
    """
    _, queries, width = order.vectors.shape
    by_segment = views.items
    level_count = len(by_segment.getitem_unchecked(0).quantized.level_ends)
    coded = QueryCodes(
        np.empty((queries, width), np.int8),
        np.empty((queries, width), np.int8),
        np.empty((queries, level_count, 3), np.float32),
        np.empty((queries, 4), np.float32),
        np.empty(queries, np.int64),
    )
    scratch = Scratch(
        coded,
        np.empty((queries, 3), np.int64),
        np.empty((queries, LIST_BLOCKS), np.float32),
        np.empty(queries, np.uint64),
        np.empty(queries, np.int64),
        np.empty(BLOCK_SIZE, np.float32),
        counts,
    )
    for query in range(queries):
        scratch.first_test[query, LEVEL] = scratch.first_test[query, SCANNED] = scratch.first_test[query, PRUNED] = 0
    list_bounds, lists, thresholds = order.list_bounds, order.lists, top.thresholds
    found, used = np.empty(0, SLOT_BOUND), np.int64(0)
    following = fetch_add(order.next_list, 0)
    while following < len(lists):
        # The next list is taken early, so that it can be prefetched.
        rank, quota = following, quota - 1
        following = fetch_add(order.next_list, 0) if quota else len(lists)
        active_count, max_threshold, column = np.int64(0), 0.0, lists[rank, COLUMN]
        for query in range(queries):
            max_threshold = max(max_threshold, thresholds[query])
            if order.blocks[query, column] and list_bounds[query, column] <= thresholds[query]:
                scratch.active_queries[active_count] = query
                active_count += 1
        if active_count:
            if used + active_count * LIST_SIZE > len(found):
                found = with_room(found, used, active_count * LIST_SIZE + 256)
            view = by_segment.getitem_unchecked(lists[rank, SEGMENT])
            soon = min(following, len(lists) - 1)
            prefetch_list(by_segment.getitem_unchecked(lists[soon, SEGMENT]), lists[soon, LIST], min(width, 512))
            used += _scan_list(view, order, rank, active_count, scratch, top, found[used:])
        elif order.min_remaining_bound[rank] > max_threshold:
            order.next_list[0] = len(lists)
            break
    return to_candidates(views, found[:used], top)
