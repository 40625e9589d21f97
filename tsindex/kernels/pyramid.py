"""Euclidean bounds for WIDTH neighbouring windows at once, from the means of ever narrower cells, in float32.

The squared difference of two cells' means, times their width, is at most that of their samples (Keogh et al.
2001). Each level of cells is summed from the query's largest to its smallest, and given up as soon as every
window is beyond the limit. The last level is the samples themselves.
"""

from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import bits, load, lowest_bit, prefetch, smallest, splat, store

WIDTH = 16  # windows in a group
STEP = 8  # cells between two looks at the limit
BLOCK = 2048  # windows whose cells are made at a time
FAN = 4  # a cell is so many of the level below
FARTHEST = 1e18  # see `rescale`
MOST_SHIFT = 4096.0  # rounding grows with a window's distance from the centre, in its own standard deviations


class Ladder(NamedTuple):
    """A query's cells, level by level from the samples up, and within a level channel by channel."""

    offsets: np.ndarray  # int64: where each cell starts in a window
    targets: np.ndarray  # float32: the query's mean over it
    cuts: np.ndarray  # (levels × channels + 1,) int64: where each level's and channel's cells begin


class Terrain(NamedTuple):
    """A strip in float32. A window's values are samples × factors[place] − shifts[place].

    Those two have a column for each place and WIDTH more, or just WIDTH columns that hold for every place.
    """

    samples: np.ndarray  # (channels, size + 2 × WIDTH)
    factors: np.ndarray
    shifts: np.ndarray  # NaN where float32 cannot tell anything


@kernel
def _widen(below: np.ndarray, start: int, width: int, size: int, above: np.ndarray, at: int) -> None:
    """From the cells of `width` over `size` samples to those of the next level. Places are flat."""
    for place in range(0, size - FAN * width + 1, WIDTH):
        left = load(below, start + place, WIDTH) + load(below, start + place + width, WIDTH)
        right = load(below, start + place + 2 * width, WIDTH) + load(below, start + place + 3 * width, WIDTH)
        store(above, at + place, (left + right) * 0.25)


@kernel
def _sift(cells: np.ndarray, base: int, factors: np.ndarray, shifts: np.ndarray, column: int, offsets: np.ndarray,
          targets: np.ndarray, fresh: bool, most: float, groups: np.ndarray, alive: np.ndarray,
          sums: np.ndarray, samples: np.ndarray, ahead: int) -> int:  # fmt: skip
    """Add one level of one channel to `sums`, and count the cells that it took.

    `alive` has a bit for each of `groups`, which is cleared once all of the group's windows are above `most`.
    """
    moving, work = np.int64(-(factors.shape[1] > WIDTH)), 0
    every, one, zero = np.uint64((1 << WIDTH) - 1), np.uint64(1), splat(np.float32(0), WIDTH)
    for word in range(len(alive)):
        kept, first = alive[word], 0
        while kept and first < len(offsets):
            waiting, stop = kept, min(first + STEP, len(offsets))
            while waiting:
                bit = lowest_bit(waiting)
                slot, waiting, work = 64 * word + bit, waiting & (waiting - one), work + STEP
                group = groups[np.uint64(slot)]
                even, odd = zero if fresh and first == 0 else load(sums, slot * WIDTH, WIDTH), zero
                factor = load(factors, column + (group & moving), WIDTH)
                shift = load(shifts, column + (group & moving), WIDTH)
                if first == 0:  # the next block comes from memory while this one is worked on
                    prefetch(factors, column + ((group + 64 * WIDTH) & moving))
                    prefetch(shifts, column + ((group + 64 * WIDTH) & moving))
                    prefetch(samples, ahead + group)
                if stop == first + STEP:
                    for step in range(STEP):
                        cell = np.uint64(first + step)
                        gap = load(cells, base + offsets[cell] + group, WIDTH) * factor - shift - targets[cell]
                        even, odd = odd, even + gap * gap
                else:
                    for step in range(first, stop):
                        gap = load(cells, base + offsets[step] + group, WIDTH) * factor - shift - targets[step]
                        even += gap * gap
                store(sums, slot * WIDTH, even + odd)
                kept ^= np.uint64(bits(even + odd > most) == every) << np.uint64(bit)
            first = stop
        alive[word] = kept
    return work


@kernel
def descend(terrain: Terrain, ladder: Ladder, length: int, scouting: bool, runs: np.ndarray, most: float, pace: float,
            places: np.ndarray, squares: np.ndarray) -> int:  # fmt: skip
    """List the windows in `runs` whose summed squares stay within `most`, and count them.

    `scouting` stops after the top level, and lists just the best window of each group.
    The count is −1 if the work comes to much more than `pace` cells for each group.
    """
    (samples, factors, shifts), (offsets, targets, cuts) = terrain, ladder
    channels, stride = samples.shape
    levels, block = (len(cuts) - 1) // channels, max(BLOCK, 4 * length)
    lowest = levels - 1 if scouting else 0
    span = (block + length) // WIDTH * WIDTH + 4 * WIDTH
    pyramid = np.zeros(((levels - 1) * channels, span), np.float32)
    groups, sums = np.empty(block, np.int64), np.empty(block * WIDTH, np.float32)
    masks = np.empty(block // 64 + 1, np.uint64)
    found, credit = 0, pace * stride / WIDTH / 8 + 32.0 * channels * length
    run, start, first_run = 0, runs[0, 0], 0
    while run < len(runs):
        origin, count = start, 0
        while run < len(runs) and start < origin + block:
            while start < min(runs[run, 1], origin + block):
                groups[count], start, count = start, start + WIDTH, count + 1
            if start >= runs[run, 1]:
                run += 1
                start = runs[run, 0] if run < len(runs) else 0
        size = groups[count - 1] - origin + WIDTH + length - 1
        for line in range(len(pyramid)):
            below, at = (samples, line * stride + origin) if line < channels else (pyramid, (line - channels) * span)
            _widen(below, at, FAN ** (line // channels), size, pyramid, line * span)
        credit += pace * count
        alive = masks[: (count + 63) // 64]
        alive[:] = ~np.uint64(0)
        alive[-1] >>= np.uint64(-count % 64)
        for level in range(levels - 1, lowest - 1, -1):
            for channel in range(channels):
                line, allowed = level * channels + channel, most / FAN**level
                cells, base = (pyramid, (line - channels) * span - origin) if level else (samples, channel * stride)
                own, column = slice(cuts[line], cuts[line + 1]), channel * factors.shape[1]
                credit -= _sift(
                    cells, base, factors, shifts, column, offsets[own], targets[own], channel == 0, allowed, groups,
                    alive, sums, samples, channel * stride + block + length,
                )  # fmt: skip
        for turn in range(count if alive.any() else 0):
            if not alive[turn // 64] >> np.uint64(turn % 64) & np.uint64(1):
                continue
            while groups[turn] >= runs[first_run, 1]:
                first_run += 1
            own_sums = load(sums, turn * WIDTH, WIDTH)
            inside = ~bits(own_sums > (smallest(own_sums) if scouting else np.float32(most)))
            inside &= (np.uint64(1) << np.uint64(min(WIDTH, runs[first_run, 1] - groups[turn]))) - np.uint64(1)
            while inside:
                lane = lowest_bit(inside)
                square = sums[turn * WIDTH + lane]
                places[found], squares[found] = groups[turn] + lane, min(square, 1e37) if square > 0 else 0
                credit -= 2 * channels * length * (square != square)  # it will have to be measured
                found, inside = found + 1, inside & (inside - np.uint64(1))
        if credit < 0:
            return -1
    return found


@kernel
def rescale(values: np.ndarray, centre: float, unit: float, out: np.ndarray) -> None:
    """Write (values − centre) / unit, clipped, which only brings it nearer to any query that is in range."""
    factor = 2 / unit
    for at in range(len(values)):
        value = (values[at] * 0.5 - centre * 0.5) * factor
        value = FARTHEST if value > FARTHEST else value
        out[at] = -FARTHEST if value < -FARTHEST else value


@kernel
def normalizers(means: np.ndarray, spreads: np.ndarray, centre: float, unit: float, factors: np.ndarray,
                shifts: np.ndarray) -> float:  # fmt: skip
    """Write the factor and shift that z-normalise each window of rescaled samples, and return the largest shift.

    A float64 mean is rounded relative to its own size, which counts as a small part of the shift.
    """
    largest = np.int32(0)
    for at in range(len(means)):
        inverse = 1 / spreads[at]
        factor, shift = unit * inverse, (means[at] - centre) * inverse
        size = abs(shift) + 1e-8 * abs(centre) * inverse
        sound = (factor > 1e-7) & (factor < 1e12) & (size < MOST_SHIFT)  # so no sample of it has been clipped
        factors[at] = factor if sound else 0.0
        shifts[at] = shift if sound else 0.0 if spreads[at] == 0 else np.nan
        largest = max(largest, np.int32(size if sound else 0.0))
    return largest + 1.0
