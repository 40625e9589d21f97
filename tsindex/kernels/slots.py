"""Queries in a codebook's coordinates, and the bounds on their distances to single slots.

Distances here are in the codebook's scale. Thresholds are in the user's, since segments share them.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.codebook import BLOCK, CELL, ERROR, FAR, LEAD, SCALE, TINY, Codebook, slack
from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.lanes import convert, load, splat, store, total
from tsindex.kernels.shelf import Members, Volume, peek
from tsindex.kernels.topk import offer


class Aim(NamedTuple):
    """Queries in one volume's coordinates."""

    points: np.ndarray  # (queries, width) float32
    sizes: np.ndarray  # (queries, 3) float64: REST_NORM, ROUNDING and WHOLE_NORM
    scale: float


PLACES = 1 << 32  # a slot or cell of a shelf is its volume's number times this, plus its own
# The norm beyond the lead; the error, infinite where float32 cannot hold the query; the norm in the user's scale.
REST_NORM, ROUNDING, WHOLE_NORM = 0, 1, 2


@kernel
def open_slots(slot_of: np.ndarray, positions: np.ndarray, open: np.ndarray) -> None:
    for place in range(len(positions)):
        slot = slot_of[positions[place]]
        if slot >= 0:
            open[slot // BLOCK] |= np.uint64(1) << np.uint64(slot % BLOCK)


@inner_kernel
def take_aim(volume: Volume, vectors: np.ndarray, aim: Aim) -> None:
    """Fill in the arrays of an Aim for float64 `vectors`."""
    points, sizes, origin, axes, scale = aim.points, aim.sizes, volume.origin, volume.axes, volume.scale
    for query in range(len(vectors)):
        for place in range(len(axes), points.shape[1]):
            points[query, place] = 0
        squares = rest = level = 0.0
        for place in range(len(axes)):
            value = (vectors[query, axes[place]] - origin[axes[place]]) * scale
            points[query, place] = value
            squares += value * value
            rest += value * value if place >= LEAD else 0.0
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


@inner_kernel
def _list_rows(shelf: np.ndarray, slots: np.ndarray, thresholds: np.ndarray, k: int, found: np.ndarray) -> int:
    """Count the rows, and write as many as `found` has room for."""
    used = 0
    for entry in range(len(slots)):
        query, place, lower = np.int64(slots[entry, 0]), np.int64(slots[entry, 1]), slots[entry, 2]
        if lower > thresholds[query]:
            continue
        members, slot, before = peek(shelf, place // PLACES).members, place % PLACES, used
        for member in range(members.starts[slot], members.starts[slot + 1]):
            position = members.positions[member]
            if len(members.mask) == 0 or members.mask[position]:
                if used < len(found):
                    found[used, 0], found[used, 1], found[used, 2] = query, members.keys[position], lower
                used += 1
                if used - before == k:
                    break
    return used


@kernel
def list_rows(shelf: np.ndarray, slots: np.ndarray, thresholds: np.ndarray, k: int) -> np.ndarray:
    """From (query, slot, lower bound) to (query, key, lower bound). Of equal rows, only the first k can match."""
    found = np.empty((0, 3))
    # Other threads go on writing the thresholds, so the count may differ the second time.
    while True:
        count = _list_rows(shelf, slots, thresholds, k, found)
        if count <= len(found):
            return found[:count]
        found = np.empty((count, 3))


@inner_kernel
def _try_slots(shelf: np.ndarray, number: int, points: np.ndarray, sizes: np.ndarray, slots: np.ndarray,
               heaps: np.ndarray, thresholds: np.ndarray, quads: np.ndarray, found: np.ndarray) -> int:  # fmt: skip
    volume, used = peek(shelf, number), 0
    aim = Aim(points[number], sizes[number], volume.scale)
    for query in range(len(slots)):
        for place in range(slots.shape[1]):
            slot = slots[query, place]
            if slot >= 0 and volume.members.open[slot // BLOCK] >> np.uint64(slot % BLOCK) & np.uint64(1):
                lower = refine(volume.book, volume.members, aim, query, slot, heaps, thresholds, quads)
                found[used, 0], found[used, 1], found[used, 2] = query, number * PLACES + slot, lower
                used += 1
    return used


@kernel
def try_slots(shelf: np.ndarray, number: int, points: np.ndarray, sizes: np.ndarray, slots: np.ndarray,
              heaps: np.ndarray, thresholds: np.ndarray) -> np.ndarray:  # fmt: skip
    """Bound the given (queries, n) slots of one volume; −1 is no slot. Returns (query, slot, lower bound) rows."""
    quads, found = np.empty(points.shape[2], np.uint8), np.empty((slots.size, 3))
    return found[: _try_slots(shelf, number, points, sizes, slots, heaps, thresholds, quads, found)]
