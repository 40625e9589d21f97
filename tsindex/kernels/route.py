"""Aiming queries at a shelf of codebooks, and the order in which the sweep visits its cells."""

import math
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.codebook import FAN
from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.lanes import bits, convert, load, maximum, root, splat, store
from tsindex.kernels.shelf import peek
from tsindex.kernels.slots import PLACES, REST_NORM, ROUNDING, Aim, take_aim

BUCKETS = 512


class Route(NamedTuple):
    points: np.ndarray  # (volumes, queries, width) float32, and
    sizes: np.ndarray  # (volumes, queries, 3) float64: an Aim for each volume
    gaps: np.ndarray  # (queries, columns) float64: a lower bound on the distance to anything in a cell
    stops: np.ndarray  # (cells with an allowed row, 2) int64, nearest first: the cell of the shelf, and its column
    floors: np.ndarray  # for each stop, the least gap from there on
    tickets: np.ndarray  # (1,) int64: the next stop that no thread has taken


@inner_kernel
def box_gaps(boxes: np.ndarray, group: int, aim: Aim, query: int) -> Any:
    """The squared distances from a query to FAN boxes, as lanes."""
    sides = boxes.shape[1]
    squares = splat(np.float32(0), FAN)
    for side in range(sides):
        value = aim.points[query, side] if side < sides - 1 else np.float32(aim.sizes[query, REST_NORM])
        at = (group * sides + side) * 2 * FAN
        gap = maximum(maximum(load(boxes, at, FAN) - value, value - load(boxes, at + FAN, FAN)), 0)
        squares += gap * gap
    return squares * (1 - 1e-5)


@inner_kernel
def _survey(shelf: np.ndarray, vectors: np.ndarray, points: np.ndarray, sizes: np.ndarray, gaps: np.ndarray,
            cells: np.ndarray, least: np.ndarray) -> int:  # fmt: skip
    """Aim and fill in `gaps`. List the cells that have an allowed row, each with its least gap, and count them."""
    first = count = 0
    for number in range(len(shelf)):
        volume = peek(shelf, number)
        aim, boxes = Aim(points[number], sizes[number], volume.scale), volume.book.cell_boxes
        take_aim(volume, vectors, aim)
        for query in range(len(vectors)):
            for group in range(len(boxes)):
                gap = convert(root(box_gaps(boxes, group, aim, query)), np.float64) - aim.sizes[query, ROUNDING]
                store(gaps, query * gaps.shape[1] + first + group * FAN, maximum(gap, 0) / volume.scale)
        for cell in range(len(volume.book.centres)):
            if bits(load(volume.members.open, cell * FAN, FAN) != 0):
                cells[count, 0], cells[count, 1], least[count] = number * PLACES + cell, first + cell, math.inf
                for query in range(len(vectors)):
                    least[count] = min(least[count], gaps[query, first + cell])
                count += 1
        first += len(boxes) * FAN
    return count


@kernel
def plan_route(shelf: np.ndarray, vectors: np.ndarray, width: int, columns: int) -> tuple:
    """The arrays of a Route for float64 `vectors`. Each volume takes FAN `columns` for each group of cell boxes."""
    points, sizes = np.empty((len(shelf), len(vectors), width), np.float32), np.empty((len(shelf), len(vectors), 3))
    gaps, cells, least = np.empty((len(vectors), columns)), np.empty((columns, 2), np.int64), np.empty(columns)
    count = _survey(shelf, vectors, points, sizes, gaps, cells, least)

    # A rough order serves, so the cells are counted into buckets; `floors` tells when the rest can be left.
    mean = 0.0
    for cell in range(count):
        mean += least[cell] / count
    starts, buckets = np.empty(BUCKETS + 1, np.int64), np.empty(count, np.int64)
    for bucket in range(BUCKETS + 1):
        starts[bucket] = 0
    for cell in range(count):
        share = least[cell] / (2 * mean)
        buckets[cell] = np.int64(share * BUCKETS) if share < 1 else BUCKETS - 1
        starts[buckets[cell] + 1] += 1
    for bucket in range(BUCKETS):
        starts[bucket + 1] += starts[bucket]
    stops, floors, tickets = np.empty((count, 2), np.int64), np.empty(count), np.empty(1, np.int64)
    for cell in range(count):
        stop = starts[buckets[cell]]
        stops[stop, 0], stops[stop, 1], floors[stop] = cells[cell, 0], cells[cell, 1], least[cell]
        starts[buckets[cell]] += 1
    for stop in range(count - 2, -1, -1):
        floors[stop] = min(floors[stop], floors[stop + 1])
    tickets[0] = 0
    return points, sizes, gaps, stops, floors, tickets
