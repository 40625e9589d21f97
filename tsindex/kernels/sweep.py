"""The sweep over a codebook, which finds every vector that may lie within a query's threshold.

Bounds go from cheap to tight: a cell's box, a block's box, the integer dot product stage by stage with the
Cauchy–Schwarz inequality for the rest, and last the float distance to one decoded vector. A block is compared
with all queries while it is in the cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.codebook import BLOCK, CELL, ERROR, FAN, NORM, SCALE, Codebook, slack
from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.dot import QUERY_LIMIT, add_dots
from tsindex.kernels.lanes import (
    absolute,
    bits,
    convert,
    largest,
    load,
    lowest_bit,
    maximum,
    nearest,
    ones,
    prefetch,
    smallest,
    splat,
    store,
    take_ticket,
    total,
)
from tsindex.kernels.route import Route, box_gaps
from tsindex.kernels.shelf import peek
from tsindex.kernels.slots import PLACES, ROUNDING, Aim, list_rows, refine
from tsindex.kernels.topk import with_room

# For each stage: the norm of the query's rounding so far; its norm after the stage, over 255; its squared norm
# (in stage 0, that of all stages); and what one unit of the integer product is worth.
MISS, REST, OWN, STEP = 0, 1, 2, 3
# The stage after which blocks are first tested; and in this cell, the blocks met, and those which that test dropped.
FIRST, MET, DROPPED = 0, 1, 2


class Scratch(NamedTuple):
    """The queries as one thread has prepared them for the cell at hand."""

    letters: np.ndarray  # (queries, width) int8: the offset from the cell's centre, rounded
    plan: np.ndarray  # (queries, stages, 4) float32: MISS, REST, OWN and STEP
    pace: np.ndarray  # (queries, 3) int64: FIRST, MET and DROPPED
    gaps: np.ndarray  # (queries, FAN) float32: squared distances to the blocks' boxes
    active: np.ndarray  # (queries,) int64: those that reach into the cell come first
    quads: np.ndarray  # (width,) uint8
    digits: np.ndarray  # (width,) int8
    products: np.ndarray  # (BLOCK,) float32


@inner_kernel
def _centre_on(book: Codebook, cell: int, points: np.ndarray, query: int, scratch: Scratch) -> None:
    """Round the query's offset from a cell's centre to small integers, and plan its bounds."""
    centres, steps, ends, plan, pace = book.centres, book.steps, book.ends, scratch.plan, scratch.pace
    # A test that drops nothing is wasted, and one that drops much might have come sooner.
    if pace[query, MET]:
        change = 1 if pace[query, DROPPED] == 0 else -1 if 4 * pace[query, DROPPED] > pace[query, MET] else 0
        if pace[query, FIRST] == len(ends) - 1 and cell % 8:  # the last test always drops much
            change = 0
        pace[query, FIRST] = min(max(pace[query, FIRST] + change, 0), len(ends) - 1)
    pace[query, MET] = pace[query, DROPPED] = 0

    width, first, start, shared = points.shape[1], pace[query, FIRST], 0, np.float32(0)
    for stage in range(len(ends)):
        high, squares = splat(np.float32(1e-30), 16), splat(np.float32(0), 16)
        for axis in range(start, ends[stage], 16):
            offset = load(points, query * width + axis, 16) - load(centres, cell * width + axis, 16)
            high = maximum(high, absolute(offset))
            squares += offset * offset
        plan[query, stage, OWN] = total(squares)
        plan[query, stage, STEP] = largest(high) * steps[cell, stage] * np.float32(1 / QUERY_LIMIT)
        shared = max(shared, plan[query, stage, STEP]) if stage <= first else shared
        start = ends[stage]
    errors, start = splat(np.float32(0), 16), 0
    for stage in range(len(ends)):
        if stage <= first:  # these share one STEP, so that their products add up as integers
            plan[query, stage, STEP] = shared
        unit = plan[query, stage, STEP] / steps[cell, stage]
        for axis in range(start, ends[stage], 16):
            offset = load(points, query * width + axis, 16) - load(centres, cell * width + axis, 16)
            code = nearest(offset * (np.float32(1) / unit))
            store(scratch.letters, query * width + axis, convert(convert(code, np.int32), np.int8))
            errors += (offset - code * unit) * (offset - code * unit)
        if stage >= first:
            plan[query, stage, MISS] = math.sqrt(total(errors))
        start = ends[stage]
    after = np.float32(0)
    for stage in range(len(ends) - 1, -1, -1):
        if stage >= first:
            plan[query, stage, REST] = math.sqrt(after) * np.float32(1 / 255)
        after += plan[query, stage, OWN]
    plan[query, 0, OWN] = after


@inlined_kernel
def _within(book: Codebook, block: int, products: Any, unknown: Any, own: float, reach: float) -> int:
    """A bit for each slot that may lie within `reach`, by |y − z|² = |y|² + |z|² − 2 y·z.

    `own` is |y|². The product y·z is at most `products` times a slot's scale plus `unknown` times its norm.
    """
    figures, keep = book.figures, np.float32(1 - 4 * slack(book.centres.shape[1]))
    norms = load(figures, (block * 3 + NORM) * BLOCK, BLOCK)
    most = products * load(figures, (block * 3 + SCALE) * BLOCK, BLOCK) + unknown * norms
    limit = load(figures, (block * 3 + ERROR) * BLOCK, BLOCK) + reach
    return bits((norms * norms + own) * keep - most * 2 <= limit * limit)


@inner_kernel
def _sharpen(book: Codebook, block: int, points: np.ndarray, query: int, scratch: Scratch, reach: float) -> int:
    """Test a block again, with what rounding took from the query as a second digit."""
    width, cell, plan, digits = points.shape[1], block // FAN, scratch.plan, scratch.digits
    products, errors, start = splat(np.float32(0), BLOCK), splat(np.float32(0), 16), 0
    for stage in range(len(book.ends)):
        unit = plan[query, stage, STEP] / book.steps[cell, stage]
        fine = unit * np.float32(0.5 / QUERY_LIMIT)
        for axis in range(start, book.ends[stage], 16):
            at = query * width + axis
            code = convert(convert(load(scratch.letters, at, 16), np.int32), np.float32)
            left = load(points, at, 16) - load(book.centres, cell * width + axis, 16) - code * unit
            code = nearest(left * (np.float32(1) / fine))
            store(digits, axis, convert(convert(code, np.int32), np.int8))
            errors += (left - code * fine) * (left - code * fine)
        sums = splat(np.int32(0), BLOCK)
        for axis in range(start, book.ends[stage], 16):
            sums = add_dots(sums, book.codes, (block * width + axis) * BLOCK, digits, axis)
        products += convert(sums, np.float32) * (fine * book.steps[cell, stage])
        start = book.ends[stage]
    products += load(scratch.products, 0, BLOCK)
    return _within(book, block, products, math.sqrt(total(errors)), plan[query, 0, OWN], reach)


@inlined_kernel
def _prefetch_block(book: Codebook, block: int, depth: int) -> None:
    for line in range(0, 3 * BLOCK, 16):
        prefetch(book.figures, block * 3 * BLOCK + line)
    for line in range(0, 2 * BLOCK, BLOCK):
        prefetch(book.tails, block * len(book.ends) * BLOCK + line)
    for line in range(0, depth * BLOCK, 64):
        prefetch(book.codes, block * book.centres.shape[1] * BLOCK + line)


@inner_kernel
def _prefetch_cell(shelf: np.ndarray, place: int) -> None:
    book, cell = peek(shelf, place // PLACES).book, place % PLACES
    box, width = book.block_boxes.shape[1] * 2 * FAN, book.centres.shape[1]
    for line in range(0, box, 16):
        prefetch(book.block_boxes, cell * box + line)
    for line in range(0, min(width, 512), 16):
        prefetch(book.centres, cell * width + line)


@inner_kernel
def _scan_cell(shelf: np.ndarray, route: Route, stop: int, scratch: Scratch, heaps: np.ndarray,
               thresholds: np.ndarray, counts: np.ndarray, busy: int, found: np.ndarray, used: int) -> int:  # fmt: skip
    """Compare a cell with the first `busy` active queries, add to the `used` rows of `found`, and count them."""
    number, cell = route.stops[stop, 0] // PLACES, route.stops[stop, 0] % PLACES
    book, members, _, _, scale = peek(shelf, number)
    aim = Aim(route.points[number], route.sizes[number], scale)
    codes, tails, ends = book.codes, book.tails, book.ends
    letters, plan, pace, gaps, active = scratch.letters, scratch.plan, scratch.pace, scratch.gaps, scratch.active
    width, stages = letters.shape[1], len(ends)
    wanted = nearest_block = np.uint64(0)
    allowed, reaching = bits(load(members.open, cell * FAN, FAN) != 0), 0
    for place in range(busy):
        query = active[place]
        squares = box_gaps(book.block_boxes, cell, aim, query)
        near = allowed & bits(squares <= (thresholds[query] * aim.scale + aim.sizes[query, ROUNDING]) ** 2)
        if near:
            store(gaps, query * FAN, squares)
            if not reaching:  # the nearest block goes first, since it tightens the threshold most
                nearest_block = near & bits(squares == smallest(squares))
                _prefetch_block(book, cell * FAN + lowest_bit(nearest_block if nearest_block else near), 32)
            _centre_on(book, cell, aim.points, query, scratch)
            active[reaching], reaching, wanted = query, reaching + 1, wanted | near

    _prefetch_cell(shelf, route.stops[min(stop + 1, len(route.stops) - 1), 0])

    while wanted:
        block = cell * FAN + lowest_bit(nearest_block if nearest_block else wanted)
        wanted, nearest_block = wanted ^ np.uint64(1) << np.uint64(block - cell * FAN), np.uint64(0)
        # The next block is fetched in step with this one as deep as it will surely be read; then this one goes on.
        ahead, fetched = cell * FAN + lowest_bit(wanted) if wanted else block, 0
        _prefetch_block(book, ahead, 0)
        for place in range(reaching):
            query = active[place]
            reach = np.float32(thresholds[query] * aim.scale + aim.sizes[query, ROUNDING])
            if gaps[query, block - cell * FAN] > reach * reach:
                continue
            alive, start, stage = members.open[block], 0, pace[query, FIRST]
            products = splat(np.float32(0), BLOCK)
            while alive and stage < stages:
                sums = splat(np.int32(0), BLOCK)
                for axis in range(start, ends[stage], 16):
                    if axis >= fetched:
                        soon = ahead * width + axis if axis <= ends[pace[query, FIRST]] else block * width + axis + 16
                        for line in range(0, 16 * BLOCK, 64):
                            prefetch(codes, soon * BLOCK + line)
                    sums = add_dots(sums, codes, (block * width + axis) * BLOCK, letters, query * width + axis)
                products += convert(sums, np.float32) * plan[query, stage, STEP]
                prefetch(tails, (ahead * stages + stage) * BLOCK)
                tail = convert(convert(load(tails, (block * stages + stage) * BLOCK, BLOCK), np.int32), np.float32)
                unknown = tail * plan[query, stage, REST] + plan[query, stage, MISS]
                alive &= _within(book, block, products, unknown, plan[query, 0, OWN], reach)
                start, stage = ends[stage], stage + 1
            fetched = max(fetched, start)
            pace[query, MET] += 1
            pace[query, DROPPED] += alive == 0 and stage == pace[query, FIRST] + 1
            counts[query, 0] += BLOCK
            sharpened = False
            while alive:
                # Once there is a threshold, a second pass over the block is cheaper than decoding three slots.
                if not sharpened and thresholds[query] < math.inf and total(ones(splat(alive, 1))) > 2:
                    store(scratch.products, 0, products)
                    reach = np.float32(thresholds[query] * aim.scale + aim.sizes[query, ROUNDING])
                    alive, sharpened = alive & _sharpen(book, block, aim.points, query, scratch, reach), True
                    continue
                slot = block * BLOCK + lowest_bit(alive)
                alive &= alive - np.uint64(1)
                counts[query, 1] += 1
                lower = refine(book, members, aim, query, slot, heaps, thresholds, scratch.quads)
                if lower <= thresholds[query]:
                    found[used, 0], found[used, 1], found[used, 2] = query, number * PLACES + slot, lower
                    used += 1
    return used


@kernel
def sweep(shelf: np.ndarray, route: Route, stages: int, quota: int, heaps: np.ndarray, thresholds: np.ndarray,
          counts: np.ndarray) -> np.ndarray:  # fmt: skip
    """Take up to `quota` stops of a route that threads share, and list the rows there that may be near enough.

    Returns (query, key, lower bound) rows. `counts` (queries, 2) gains the slots whose codes were read, and those
    that were decoded. The route is done when its tickets reach the number of its stops.
    """
    _, count, width = route.points.shape
    scratch = Scratch(
        np.empty((count, width), np.int8), np.empty((count, stages, 4), np.float32), np.empty((count, 3), np.int64),
        np.empty((count, FAN), np.float32), np.empty(count, np.int64), np.empty(width, np.uint8),
        np.empty(width, np.int8), np.empty(BLOCK, np.float32),
    )  # fmt: skip
    for query in range(count):
        scratch.pace[query, FIRST] = scratch.pace[query, MET] = 0
    gaps, stops, floors, tickets = route.gaps, route.stops, route.floors, route.tickets
    found, used = np.empty((0, 3)), np.int64(0)
    for _ in range(quota):
        stop = take_ticket(tickets, 0)
        if stop >= len(stops):
            break
        busy, farthest = np.int64(0), 0.0
        for query in range(count):
            farthest = max(farthest, thresholds[query])
            if gaps[query, stops[stop, 1]] <= thresholds[query]:
                scratch.active[busy] = query
                busy += 1
        if busy:
            if used + busy * CELL > len(found):
                found = with_room(found, used, busy * CELL + 256)
            used = _scan_cell(shelf, route, stop, scratch, heaps, thresholds, counts, busy, found, used)
        elif floors[stop] > farthest:
            tickets[0] = len(stops)
            break
    return list_rows(shelf, found[:used], thresholds, heaps.shape[1])
