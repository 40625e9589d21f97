"""The first pass over levels, from the means of their cells, and the second pass for Lp distances.

A pass takes *entries*: places in `slots`. Bounds are in the frame until they are listed, and then in the user's
scale, as thresholds are.
"""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD, padded, query_envelope
from tsindex.kernels.lanes import absolute, convert, load, maximum, prefetch, select, splat, store, total
from tsindex.kernels.levels import CELL, FAR, Frame, Levels, in_frame, threshold_in
from tsindex.kernels.norms import norm, rounding
from tsindex.kernels.topk import offer

AHEAD = 4  # rows between asking for one from memory and reading it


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


@kernel
def survey(levels: Levels, slots: np.ndarray, frame: Frame, band: int, p: float, bounds: np.ndarray,
           guesses: np.ndarray) -> None:  # fmt: skip
    """For each slot, a lower bound on the Lp norm of its gaps to the query's envelope, and a guess at its rank.

    The gap to an interval is convex, so the gap between a cell's means is at most its mean gap (Zhu and Shasha
    2003). The guess adds some of the distance without warping, which tells apart the rows within the envelope.
    """
    means, places, scales, centres = levels.means, levels.places, levels.scales, frame.centres
    channels, length, weight = len(centres), -1, CELL ** (1 / p)
    sides, gaps, zero = np.empty((0, 0, 0), np.float32), np.empty(0, np.float32), splat(np.float32(0), PAD)
    cells, size, keep, spread = 0, 0, 0.0, 0.0
    for entry in range(len(slots)):
        slot = slots[entry]
        if places[slot, 0] != length:
            length = places[slot, 0]
            sides, cells = _cell_sides(frame, length, band), length // CELL
            size = sides.shape[2]
            gaps = np.empty(channels * size, np.float32)
            keep, spread = weight * (1 - rounding(len(gaps))), (channels * length) ** (1 / p)
        squares, error = zero, 0.0
        for channel in range(channels):
            offset, step, own = in_frame(scales, slot, channel, centres, frame.scale)
            start, error = places[slot, 2] + channel * cells, max(error, own)
            prefetch(means, start + 1024)
            for cell in range(0, size, PAD):
                values = convert(load(means, start + cell, PAD), np.float32) * step + offset
                at = 3 * channel * size + cell
                low, high = load(sides, at, PAD), load(sides, at + size, PAD)
                store(gaps, channel * size + cell, maximum(maximum(low - values, values - high), 0))
                gap = select(low <= FAR * -2, zero, values - load(sides, at + 2 * size, PAD))
                squares += gap * gap
        near = norm(gaps, channels * size, p)
        bounds[entry] = max(0.0, near * keep - (error + frame.error) * spread) if error < math.inf else FAR / 8
        guesses[entry] = near + 0.25 * math.sqrt(total(squares)) if error < math.inf else math.inf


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
        for channel in range(channels):
            offset, step, own = in_frame(scales, slot, channel, centres, frame.scale)
            start, error = places[slot, 1] + channel * length, max(error, own)
            for place in range(0, size, PAD):
                some = convert(load(values, start + place, PAD), np.float32) * step + offset
                gap = absolute(some - load(query, channel * size + place, PAD))
                store(gaps, channel * size + place, gap * load(inside, place, PAD))
        distance = norm(gaps, len(gaps), p)
        error = (error + frame.error) * spread + distance * slack
        lower = max(bounds[entry], distance - error) / frame.scale
        if lower <= threshold[0]:
            lowers[entry] = lower
            offer_each(heap, threshold, (distance + error) / frame.scale, starts[entry + 1] - starts[entry])
    return read
