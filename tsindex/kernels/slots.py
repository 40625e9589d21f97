"""Queries in a codebook's coordinates, and the bounds on their distances to single slots.

Distances here are in the codebook's scale. Thresholds are in the user's, since segments share them.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.codebook import BLOCK, CELL, ERROR, FAR, SCALE, TINY, Codebook, slack
from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.lanes import convert, load, splat, store, total
from tsindex.kernels.topk import offer, with_room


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
    sizes: np.ndarray  # (queries, 3) float64: REST_NORM, ROUNDING and WHOLE_NORM
    scale: float


# The norm beyond the lead; the error, infinite where float32 cannot hold the query; the norm in the user's scale.
REST_NORM, ROUNDING, WHOLE_NORM = 0, 1, 2


@kernel
def open_slots(slot_of: np.ndarray, positions: np.ndarray, open: np.ndarray) -> None:
    for place in range(len(positions)):
        slot = slot_of[positions[place]]
        if slot >= 0:
            open[slot // BLOCK] |= np.uint64(1) << np.uint64(slot % BLOCK)


@kernel
def take_aim(vectors: np.ndarray, origin: np.ndarray, axes: np.ndarray, lead: int, scale: float,
             points: np.ndarray, sizes: np.ndarray) -> None:  # fmt: skip
    """Fill in the arrays of an Aim for float64 `vectors`. `points` starts as zeros."""
    for query in range(len(vectors)):
        squares = rest = level = 0.0
        for place in range(len(axes)):
            value = (vectors[query, axes[place]] - origin[axes[place]]) * scale
            points[query, place] = value
            squares += value * value
            rest += value * value if place >= lead else 0.0
            level += abs(vectors[query, place])
        norm = math.sqrt(squares)
        error = 4e-7 * norm + 1e-14 * level * scale + TINY
        if not norm + error < FAR:
            rest, error, norm = 0.0, math.inf, 0.0
            for place in range(len(axes)):
                points[query, place] = 0
        sizes[query, REST_NORM], sizes[query, ROUNDING] = math.sqrt(rest), error
        sizes[query, WHOLE_NORM] = (norm + error) / scale


@inner_kernel
def refine(book: Codebook, members: Members, aim: Aim, query: int, slot: int, heaps: np.ndarray,
           thresholds: np.ndarray, quads: np.ndarray) -> float:  # fmt: skip
    """Offer a slot's upper bound for each of its allowed rows, and return its lower bound. `quads` is scratch."""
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
    error = distance * slack(width) + book.figures[block, ERROR, lane] + aim.sizes[query, ROUNDING]
    upper = (distance + error) / aim.scale
    if heaps.shape[1] and upper < heaps[query, 0]:
        for member in range(members.starts[slot], members.starts[slot + 1]):
            if len(members.mask) == 0 or members.mask[members.positions[member]]:
                offer(heaps, thresholds, query, upper)
                if upper >= heaps[query, 0]:
                    break
    return max(0.0, distance - error) / aim.scale


@kernel
def list_rows(members: Members, slots: np.ndarray, count: int, thresholds: np.ndarray, k: int) -> np.ndarray:
    """From (query, slot, lower bound) to (query, key, lower bound). Of equal rows, only the first k can match."""
    found, used = np.empty((0, 3)), np.int64(0)
    for entry in range(count):
        query, slot, lower = np.int64(slots[entry, 0]), np.int64(slots[entry, 1]), slots[entry, 2]
        if lower > thresholds[query]:
            continue
        first, last = members.starts[slot], members.starts[slot + 1]
        room = min(k, last - first) if k else last - first
        found, stop = with_room(found, used, room + 64), used + room
        for member in range(first, last):
            position = members.positions[member]
            if len(members.mask) == 0 or members.mask[position]:
                found[used, 0], found[used, 1], found[used, 2] = query, members.keys[position], lower
                used += 1
                if used == stop:
                    break
    return found[:used]


@kernel
def try_slots(book: Codebook, members: Members, aim: Aim, slots: np.ndarray, heaps: np.ndarray,
              thresholds: np.ndarray) -> np.ndarray:  # fmt: skip
    """Bound the given (queries, n) slots alone; −1 is no slot. Returns (query, key, lower bound) rows."""
    quads, found, used = np.empty(aim.points.shape[1], np.uint8), np.empty((slots.size, 3)), np.int64(0)
    for query in range(len(slots)):
        for place in range(slots.shape[1]):
            slot = slots[query, place]
            if slot >= 0 and members.open[slot // BLOCK] >> np.uint64(slot % BLOCK) & np.uint64(1):
                lower = refine(book, members, aim, query, slot, heaps, thresholds, quads)
                found[used, 0], found[used, 1], found[used, 2] = query, slot, lower
                used += 1
    return list_rows(members, found, used, thresholds, heaps.shape[1])
