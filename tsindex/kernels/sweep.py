"""The sweep over a codebook, which finds every vector that may lie within a query's threshold.

Bounds go from cheap to tight: a cell's box, a block's box, the integer dot product stage by stage with the
Cauchy–Schwarz inequality for the rest, and last the float distance to one decoded vector. Distances here are
in the codebook's scale. Thresholds are in the user's, since segments share them.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.codebook import BLOCK, CELL, ERROR, FAN, NORM, SCALE, TINY, Codebook, slack
from tsindex.kernels.compiler import kernel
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
    prefetch,
    splat,
    store,
    take_ticket,
    total,
)
from tsindex.kernels.topk import offer, with_room

FAR = 2.0**50  # in the codebook's scale; float32 squares of larger vectors could overflow
MISS, REST, OWN, STEP = 0, 1, 2, 3  # figures of a query in a cell, for each stage


class Members(NamedTuple):
    """The rows in each slot (equal rows share one), and which of them a query may return."""

    starts: np.ndarray  # (slots + 1,) int32, into `positions`
    positions: np.ndarray  # int32, ascending within a slot
    keys: np.ndarray  # int64, by position
    mask: np.ndarray  # bool, by position; empty to allow all
    open: np.ndarray  # (cells × FAN,) uint64: a bit for each slot of a block that has an allowed row


class Aim(NamedTuple):
    """Queries in a codebook's coordinates."""

    points: np.ndarray  # (queries, width) float32
    rests: np.ndarray  # (queries,) float32: the norm beyond the lead
    errors: np.ndarray  # (queries,) float64; infinite where float32 cannot hold the query
    norms: np.ndarray  # (queries,) float64, in the user's scale
    scale: float


@kernel
def open_slots(slot_of: np.ndarray, positions: np.ndarray, open: np.ndarray) -> None:
    for position in positions:
        slot = slot_of[position]
        if slot >= 0:
            open[slot // BLOCK] |= np.uint64(1) << np.uint64(slot % BLOCK)


@kernel
def take_aim(
    vectors: np.ndarray, origin: np.ndarray, axes: np.ndarray, scale: float, book: Codebook
) -> tuple:
    """The arrays of an Aim, for float64 `vectors`."""
    count, width, lead = len(vectors), book.centres.shape[1], book.block_boxes.shape[1] - 1
    points, rests = np.zeros((count, width), np.float32), np.zeros(count, np.float32)
    errors, norms = np.empty(count), np.empty(count)
    for query in range(count):
        squares = rest = level = 0.0
        for place in range(len(axes)):
            value = (vectors[query, axes[place]] - origin[axes[place]]) * scale
            points[query, place] = value
            squares += value * value
            rest += value * value if place >= lead else 0.0
            level += abs(vectors[query, place])
        norm = math.sqrt(squares)
        rests[query], errors[query] = math.sqrt(rest), 4e-7 * norm + 1e-14 * level * scale + TINY
        norms[query] = (norm + errors[query]) / scale
        if not norm < FAR:
            rests[query], errors[query], norms[query] = 0, math.inf, math.inf
            for place in range(width):
                points[query, place] = 0
    return points, rests, errors, norms


@kernel
def _box_gaps(boxes: np.ndarray, group: int, points: np.ndarray, rest: float, query: int):  # type: ignore[no-untyped-def]
    """The squared distances from a query to FAN boxes."""
    sides = boxes.shape[1]
    squares = splat(np.float32(0), FAN)
    for side in range(sides):
        value = points[query, side] if side < sides - 1 else rest
        at = (group * sides + side) * 2 * FAN
        gap = maximum(maximum(load(boxes, at, FAN) - value, value - load(boxes, at + FAN, FAN)), 0)
        squares += gap * gap
    return squares * (1 - 1e-5)


@kernel
def _centre_on(
    book: Codebook, cell: int, points: np.ndarray, query: int, letters: np.ndarray, plan: np.ndarray
) -> None:
    """Round the query's offset from a cell's centre to small integers, and note what the bounds need.

    For each stage, `plan[query]` gets the norm of all rounding so far (MISS), the offset's norm after the
    stage (REST), its whole squared norm (OWN), and what one unit of the integer product is worth (STEP).
    """
    centres, steps, ends = book.centres, book.steps, book.ends
    width, missed, start = points.shape[1], np.float32(0), 0
    for stage in range(len(ends)):
        high = squares = errors = splat(np.float32(0), 16)
        for axis in range(start, ends[stage], 16):
            offset = load(points, query * width + axis, 16) - load(centres, cell * width + axis, 16)
            high = maximum(high, absolute(offset))
            squares += offset * offset
        unit = max(largest(high), np.float32(1e-30)) / np.float32(QUERY_LIMIT)
        for axis in range(start, ends[stage], 16):
            offset = load(points, query * width + axis, 16) - load(centres, cell * width + axis, 16)
            code = nearest(offset * (np.float32(1) / unit))
            store(letters, query * width + axis, convert(convert(code, np.int32), np.int8))
            errors += (offset - code * unit) * (offset - code * unit)
        missed += total(errors)
        plan[query, stage, MISS], plan[query, stage, OWN] = math.sqrt(missed), total(squares)
        plan[query, stage, STEP] = unit * steps[cell, stage]
        start = ends[stage]
    after = np.float32(0)
    for stage in range(len(ends) - 1, -1, -1):
        plan[query, stage, REST] = math.sqrt(after) / np.float32(255)
        after += plan[query, stage, OWN]
    plan[query, 0, OWN] = after


@kernel
def _refine(book: Codebook, members: Members, aim: Aim, query: int, slot: int, heaps: np.ndarray,
            thresholds: np.ndarray, quads: np.ndarray) -> float:  # fmt: skip
    """Offer a slot's upper bound for each of its allowed rows, and return its lower bound."""
    codes, centres, points, ends = book.codes, book.centres, aim.points, book.ends
    cell, block, lane, width = slot // CELL, slot // BLOCK, slot % BLOCK, points.shape[1]
    for group in range(width // 4):
        store(quads, 4 * group, load(codes, ((block * (width // 4) + group) * BLOCK + lane) * 4, 4))
    squares, start = splat(np.float32(0), 16), 0
    for stage in range(len(ends)):
        step = book.figures[block, SCALE, lane] * book.steps[cell, stage]
        for axis in range(start, ends[stage], 16):
            offset = load(points, query * width + axis, 16) - load(centres, cell * width + axis, 16)
            gap = offset - convert(convert(load(quads, axis, 16), np.int32) - 128, np.float32) * step
            squares += gap * gap
        start = ends[stage]
    distance = math.sqrt(total(squares))
    error = distance * slack(width) + book.figures[block, ERROR, lane] + aim.errors[query]
    upper = (distance + error) / aim.scale
    for member in range(members.starts[slot], members.starts[slot + 1]):
        if heaps.shape[1] == 0 or not upper < heaps[query, 0]:
            break
        if len(members.mask) == 0 or members.mask[members.positions[member]]:
            offer(heaps, thresholds, query, upper)
    return max(0.0, distance - error) / aim.scale


@kernel
def _list_rows(members: Members, slots: np.ndarray, count: int, thresholds: np.ndarray, k: int) -> np.ndarray:
    """From (query, slot, lower bound) to (query, key, lower bound). Of equal rows, the first k can be chosen."""
    found, used = np.empty((0, 3)), 0
    for entry in range(count):
        query, slot, lower = np.int64(slots[entry, 0]), np.int64(slots[entry, 1]), slots[entry, 2]
        if lower > thresholds[query]:
            continue
        first, last = members.starts[slot], members.starts[slot + 1]
        room = min(k, last - first) if k else last - first
        found = with_room(found, used, room + 64)
        for member in range(first, last):
            position = members.positions[member]
            if room and (len(members.mask) == 0 or members.mask[position]):
                found[used, 0], found[used, 1], found[used, 2] = query, members.keys[position], lower
                used, room = used + 1, room - 1
            elif not room:
                break
    return found[:used]


@kernel
def try_slots(book: Codebook, members: Members, aim: Aim, slots: np.ndarray, heaps: np.ndarray,
              thresholds: np.ndarray) -> np.ndarray:  # fmt: skip
    """Bound the given (queries, n) slots alone; −1 is no slot. Returns (query, key, lower bound) rows."""
    quads, found, used = np.empty(aim.points.shape[1], np.uint8), np.empty((slots.size, 3)), 0
    for query in range(len(slots)):
        for slot in slots[query]:
            if slot >= 0 and members.open[slot // BLOCK] >> np.uint64(slot % BLOCK) & np.uint64(1):
                lower = _refine(book, members, aim, query, slot, heaps, thresholds, quads)
                found[used, 0], found[used, 1], found[used, 2] = query, slot, lower
                used += 1
    return _list_rows(members, found, used, thresholds, heaps.shape[1])


@kernel
def _nearest_first(gaps: np.ndarray, cells: int) -> np.ndarray:
    """The cells in order of their least gap to any query, by Shell's sort."""
    least, order = np.empty(cells, np.float32), np.empty(cells, np.int64)
    for cell in range(cells):
        least[cell], order[cell] = gaps[0, cell], cell
    for query in range(1, len(gaps)):
        for cell in range(cells):
            least[cell] = min(least[cell], gaps[query, cell])
    for stride in (301, 57, 10, 4, 1):
        for place in range(stride, cells):
            cell, hole = order[place], place
            while hole >= stride and least[order[hole - stride]] > least[cell]:
                order[hole] = order[hole - stride]
                hole -= stride
            order[hole] = cell
    return order


@kernel
def sweep(book: Codebook, members: Members, aim: Aim, tickets: np.ndarray, heaps: np.ndarray,
          thresholds: np.ndarray, counts: np.ndarray) -> np.ndarray:  # fmt: skip
    """Returns (query, key, lower bound) for each allowed row that may be within its query's threshold.

    Threads that share `tickets` share out the cells. `counts` (queries, 2) gains the slots whose codes were
    read, and those that were decoded.
    """
    codes, figures, tails, ends, points = book.codes, book.figures, book.tails, book.ends, aim.points
    (count, width), stages, cells = points.shape, len(ends), len(book.centres)
    keep, scale = np.float32(1 - 4 * slack(width)), aim.scale
    gaps = np.empty((count, len(book.cell_boxes) * FAN), np.float32)
    for query in range(count):
        for group in range(len(book.cell_boxes)):
            squares = _box_gaps(book.cell_boxes, group, points, aim.rests[query], query)
            store(gaps, query * gaps.shape[1] + group * FAN, squares)
    order = _nearest_first(gaps, cells)

    letters, plan = np.empty((count, width), np.int8), np.empty((count, stages, 4), np.float32)
    block_gaps, quads = np.empty((count, FAN), np.float32), np.empty(width, np.uint8)
    active = np.empty(count, np.int64)
    first_test = np.zeros(count, np.int64)  # tests before the stage that dropped the last block rarely pay
    found, used = np.empty((0, 3)), 0
    while True:
        ticket = take_ticket(tickets, 0)
        if ticket >= cells:
            break
        cell, busy, wanted = order[ticket], 0, np.uint64(0)
        allowed = bits(load(members.open, cell * FAN, FAN) != 0)
        for query in range(count if allowed else 0):
            reach = np.float32((thresholds[query] * scale + aim.errors[query]) ** 2)
            if gaps[query, cell] <= reach:
                squares = _box_gaps(book.block_boxes, cell, points, aim.rests[query], query)
                near = bits(squares <= reach) & allowed
                if near:
                    store(block_gaps, query * FAN, squares)
                    _centre_on(book, cell, points, query, letters, plan)
                    active[busy], busy, wanted = query, busy + 1, wanted | near
        if used + busy * CELL > len(found):
            found = with_room(found, used, busy * CELL)

        while wanted:
            place = lowest_bit(wanted)
            wanted &= wanted - np.uint64(1)
            block = cell * FAN + place
            # The next block is fetched in step with this one, so about as deep as it will be read.
            ahead = cell * FAN + lowest_bit(wanted) if wanted else order[min(ticket + 1, cells - 1)] * FAN
            for line in range(0, 3 * BLOCK, 16):
                prefetch(figures, ahead * 3 * BLOCK + line)
            fetched = 0
            for query in active[:busy]:
                reach = np.float32(thresholds[query] * scale + aim.errors[query])
                if block_gaps[query, place] > reach * reach:
                    continue
                counts[query, 0] += BLOCK
                alive, start = members.open[block], 0
                products = splat(np.float32(0), BLOCK)
                for stage in range(stages):
                    sums = splat(np.int32(0), BLOCK)
                    for axis in range(start, ends[stage], 16):
                        if axis >= fetched:
                            for line in range(0, 16 * BLOCK, 64):
                                prefetch(codes, (ahead * width + axis) * BLOCK + line)
                        sums = add_dots(
                            sums, codes, (block * width + axis) * BLOCK, letters, query * width + axis
                        )
                    products += convert(sums, np.float32) * plan[query, stage, STEP]
                    start = ends[stage]
                    if stage < first_test[query]:
                        continue
                    prefetch(tails, (ahead * stages + stage) * BLOCK)
                    norms = load(figures, (block * 3 + NORM) * BLOCK, BLOCK)
                    tail = convert(
                        convert(load(tails, (block * stages + stage) * BLOCK, BLOCK), np.int32), np.float32
                    )
                    unknown = (tail * plan[query, stage, REST] + plan[query, stage, MISS]) * norms
                    most = products * load(figures, (block * 3 + SCALE) * BLOCK, BLOCK) + unknown
                    limit = load(figures, (block * 3 + ERROR) * BLOCK, BLOCK) + reach
                    alive &= bits((norms * norms + plan[query, 0, OWN]) * keep - most * 2 <= limit * limit)
                    if not alive:
                        break
                first_test[query] = min(max(0, stage - 1), first_test[query] + 1)
                fetched = max(fetched, start)
                while alive:
                    slot = block * BLOCK + lowest_bit(alive)
                    alive &= alive - np.uint64(1)
                    counts[query, 1] += 1
                    lower = _refine(book, members, aim, query, slot, heaps, thresholds, quads)
                    if lower <= thresholds[query]:
                        found[used, 0], found[used, 1], found[used, 2] = query, slot, lower
                        used += 1
    return _list_rows(members, found, used, thresholds, heaps.shape[1])
