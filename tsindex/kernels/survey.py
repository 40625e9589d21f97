"""The first pass over levels, from the means of their cells, and the second pass for Lp distances.

A pass takes *entries*: places in `slots`. Bounds are in the frame until they are listed, and then in the user's
scale, as thresholds are.
"""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD, padded, query_envelope
from tsindex.kernels.lanes import (
    absolute,
    convert,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    select,
    splat,
    store,
    total,
)
from tsindex.kernels.levels import CELL, FAR, Frame, Levels, in_frame, threshold_in
from tsindex.kernels.norms import FLAT_POWER, norm, rounding
from tsindex.kernels.topk import offer

GROUP = 64  # rows that are surveyed together
STRAIGHT = np.float32(0.7)  # the weight in a guess of the cells' distance without warping
AHEAD = 6  # rows between asking for one from memory and reading it


@kernel
def _cell_sides(frame: Frame, length: int, band: int) -> np.ndarray:
    """For each cell of a row, the means of the query's envelope and of the query stretched to the row's length.

    (channels, 3, padded cells): the lower side, the upper side and the query. The padding bounds nothing.
    """
    sides, cells = query_envelope(frame.query, frame.length, length, band), length // CELL
    result = np.empty((len(sides), 3, padded(cells)), np.float32)
    for channel in range(len(sides)):
        for cell in range(result.shape[2]):
            low, high, middle = (0.0, 0.0, 0.0) if cell < cells else (-math.inf, math.inf, 0.0)
            for place in range(cell * CELL, min(cell + 1, cells) * CELL):
                low, high = low + sides[channel, 0, place], high + sides[channel, 1, place]
                middle += frame.query[channel, place * frame.length // length]
            result[channel, 0, cell], result[channel, 1, cell] = low / CELL, high / CELL
            result[channel, 2, cell] = middle / CELL
    return result


@inner_kernel
def _cell_gaps(means: np.ndarray, start: int, cells: int, figures: np.ndarray, row: int, sides: np.ndarray, p: float,
               band: int) -> tuple:  # fmt: skip
    """Over a row's cells: the squared gaps to the envelope, their sum if p < 2 or else the largest, and a guess."""
    squares = other = unwarped = zero = splat(np.float32(0), PAD)
    channels, _, size = sides.shape
    for channel in range(channels):
        offset, step = figures[np.uint64(row), np.uint64(channel), 0], figures[np.uint64(row), np.uint64(channel), 1]
        for cell in range(0, size, PAD):
            values = convert(load(means, start + channel * cells + cell, PAD), np.float32) * step + offset
            at = 3 * channel * size + cell
            low = load(sides, at, PAD)
            gap = values - minimum(maximum(values, low), load(sides, at + size, PAD))
            squares += gap * gap
            if p != 2:
                other = other + absolute(gap) if p < 2 else maximum(other, absolute(gap))
            if band:
                gap = select(low > -np.inf, values - load(sides, at + 2 * size, PAD), zero)
                unwarped += gap * gap
    return (
        total(squares),
        np.float32(0) if p == 2 else total(other) if p < 2 else largest(other),
        total(unwarped) if band else np.float32(0),
    )


@kernel
def survey(levels: Levels, slots: np.ndarray, frame: Frame, band: int, p: float, bounds: np.ndarray,
           guesses: np.ndarray) -> None:  # fmt: skip
    """For each slot, a lower bound on the Lp norm of its gaps to the query's envelope, and a guess at its rank.

    The gap to an interval is convex, so the gap between a cell's means is at most its mean gap (Zhu and Shasha
    2003). The norms for 1, 2 and infinity bound the others, by the inequality of power means. The guess adds some
    of the distance without warping, which tells apart the rows within the envelope.
    """
    means, places, scales, centres = levels.means, levels.places, levels.scales, frame.centres
    channels, first = len(centres), 0
    figures, errors = np.empty((GROUP, channels, 2), np.float32), np.empty(GROUP, np.float32)
    starts, sums = np.empty(GROUP, np.int64), np.empty((3, GROUP), np.float32)
    while first < len(slots):
        length = places[slots[first], 0]
        sides, cells = _cell_sides(frame, length, band), length // CELL
        weight, terms = CELL ** (1 / p) * (1 - rounding(sides.size)), max(1, channels * cells)
        of_squares = np.float32(weight * terms ** min(0.0, 1 / p - 0.5))
        of_other = np.float32(weight * terms ** (1 / p - 1) if p < 2 else weight)
        spread = np.float32((channels * length) ** (1 / p))
        # Three short loops over a group keep more rows in flight than one long loop.
        while first < len(slots) and places[slots[first], 0] == length:
            count = 0
            for slot in slots[first : first + GROUP]:
                if places[np.uint64(slot), 0] != length:
                    break
                error = 0.0
                for channel in range(channels):
                    offset, step, own = in_frame(scales, slot, channel, centres, frame.scale)
                    figures[count, channel, 0], figures[count, channel, 1], error = offset, step, max(error, own)
                errors[count], starts[count], count = error + frame.error, places[np.uint64(slot), 2], count + 1
            for row in range(count):
                prefetch(means, starts[row] + 1024)
                found = _cell_gaps(means, starts[row], cells, figures, row, sides, p, band)
                sums[0, row], sums[1, row], sums[2, row] = found
            for row in range(count):
                near = max(np.sqrt(sums[0, row]) * of_squares, sums[1, row] * of_other)
                bound, guess = max(np.float32(0), near - errors[row] * spread), near + np.sqrt(sums[2, row]) * STRAIGHT
                bounds[np.uint64(first + row)] = bound if errors[row] < np.inf else np.float32(FAR / 8)
                guesses[np.uint64(first + row)] = guess if errors[row] < np.inf else errors[row]
            first += count


@inner_kernel
def fetch_ahead(levels: Levels, slots: np.ndarray, entries: np.ndarray, turn: int) -> None:
    """Ask memory for the start of a row that comes a little after `entries[turn]`, and the figures of a later one."""
    slot = slots[entries[min(turn + AHEAD, len(entries) - 1)]]
    for place in range(0, min(512, levels.places[slot, 0] * levels.scales.shape[1]), 32):
        prefetch(levels.values, levels.places[slot, 1] + place)
    slot = slots[entries[min(turn + 2 * AHEAD, len(entries) - 1)]]
    prefetch(levels.places, 3 * slot)
    prefetch(levels.scales, 2 * levels.scales.shape[1] * slot)


@inner_kernel
def offer_each(heap: np.ndarray, threshold: np.ndarray, upper: float, rows: int) -> None:
    """Offer the upper bound that the rows of one slot share."""
    for _ in range(min(rows, heap.shape[1])):
        offer(heap, threshold, np.int64(0), upper)


@kernel
def sift_lp(levels: Levels, slots: np.ndarray, starts: np.ndarray, entries: np.ndarray, bounds: np.ndarray,
            frame: Frame, p: float, heap: np.ndarray, threshold: np.ndarray, lowers: np.ndarray) -> int:  # fmt: skip
    """Set `lowers` for those of `entries` that may be within the threshold. Returns how many were read.

    `starts` counts the rows of each entry. `heap` is (1, k) and `threshold` (1,), as `offer` takes them.
    """
    values, places, scales, query, centres = levels.values, levels.places, levels.scales, frame.query, frame.centres
    (channels, size), length, read = query.shape, frame.length, 0
    gaps = np.empty(channels * size, np.float32)
    inside = np.zeros(size, np.float32)
    for place in range(length):
        inside[place] = 1
    slack, spread = rounding(len(gaps)), (channels * length) ** (1 / p)
    for turn in range(len(entries)):
        entry = entries[turn]
        fetch_ahead(levels, slots, entries, turn)
        if bounds[entry] > threshold_in(threshold[0], frame.scale):
            continue
        slot, error, read = slots[entry], 0.0, read + 1
        sums = high = splat(np.float32(0), PAD)
        for channel in range(channels):
            offset, step, own = in_frame(scales, slot, channel, centres, frame.scale)
            start, error = places[slot, 1] + channel * length, max(error, own)
            for place in range(0, size, PAD):
                some = convert(load(values, start + place, PAD), np.float32) * step + offset
                gap = absolute(some - load(query, channel * size + place, PAD)) * load(inside, place, PAD)
                if p == 1:
                    sums += gap
                else:
                    high = maximum(high, gap)
                    store(gaps, channel * size + place, gap)
        distance = np.float64(total(sums) if p == 1 else largest(high))
        if 1 < p < FLAT_POWER:
            distance = norm(gaps, distance, p)
        error = (error + frame.error) * spread + distance * slack
        lower = max(bounds[entry], distance - error) / frame.scale
        if lower <= threshold[0]:
            lowers[entry] = lower
            offer_each(heap, threshold, (distance + error) / frame.scale, starts[entry + 1] - starts[entry])
    return read
