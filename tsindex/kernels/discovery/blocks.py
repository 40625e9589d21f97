"""Windows in blocks of like deviation, each block with its own origin and scale.

Bounds come from sums that run over a whole block, so their rounding is relative to the block's largest values. A
block ends where the deviation changes much, and so a spike or a level of 1e12 costs other windows no precision.
"""

from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, kernel
from tsindex.kernels.series import extremes, unit_scale
from tsindex.kernels.windows.moments import moments

MAX_RATIO = 32.0  # of two deviations in one block
# The bits of a window's role: it needs a neighbour; it may be one; and an equal one starts under 2 lengths before it.
QUERY, NEIGHBOR, COPY = 1, 2, 4


class Blocks(NamedTuple):
    """A block's *conditioned* samples are (value − pivot) × scale. Arrays of windows have an item for each sample.

    Two windows have the squared distance (both energies − 2 Σ covariance × both gains + Σ level difference²) / unit²,
    summed over channels. Levels count only without `normalize`.
    """

    values: np.ndarray  # (channels, samples) float64
    length: int
    normalize: bool
    unit: float  # without `normalize`, the scale of every block; otherwise 1
    tolerance: float  # the relative error of a sum over a block, in float64
    runs: np.ndarray  # (blocks, 2): the start and stop of each block's windows
    pivots: np.ndarray  # (channels, blocks)
    scales: np.ndarray  # (channels, blocks)
    block_of: np.ndarray  # (windows,) int32, or −1
    means: np.ndarray  # (channels, windows), conditioned
    gains: np.ndarray  # (channels, windows): 1 / the conditioned deviation, 0 if flat, 1 without `normalize`
    energies: np.ndarray  # (windows,)
    margins: np.ndarray  # (windows,): each window's share of the error of a squared distance in float64
    margins32: np.ndarray  # (windows,) float32: what a walk of the diagonals in float32 adds to that


@kernel
def cut_blocks(runs: np.ndarray, deviations: np.ndarray, most: int, normalize: bool) -> np.ndarray:
    """Cut runs into blocks of at most `most` windows. `deviations` is (channels, windows)."""
    blocks, count = np.empty((len(runs) + 64, 2), np.int64), 0
    least, greatest = np.empty(len(deviations)), np.empty(len(deviations))
    for run in range(len(runs)):
        start, end = runs[run, 0], runs[run, 1]
        while start < end:
            for channel in range(len(deviations)):
                least[channel], greatest[channel] = np.inf, 0.0
            stop = start
            while stop < min(end, start + most):
                fits = True
                for channel in range(len(deviations)):
                    deviation = deviations[channel, stop]
                    if deviation > 0 or not normalize:  # normalised, a flat channel is exactly zero
                        least[channel] = min(least[channel], deviation)
                        greatest[channel] = max(greatest[channel], deviation)
                        fits &= greatest[channel] <= MAX_RATIO * least[channel]
                if not fits:
                    break
                stop += 1
            if count == len(blocks):
                blocks = np.concatenate((blocks, blocks))
            blocks[count, 0], blocks[count, 1] = start, stop
            start, count = stop, count + 1
    return blocks[:count]


@inlined_kernel
def may_be_nearest(blocks: Blocks, roles: np.ndarray, query: int, other: int) -> bool:
    """A COPY loses the tie with the earlier window, unless the query is near enough to overlap that."""
    lag = abs(query - other)
    is_beaten = roles[other] & COPY != 0 and lag >= 3 * blocks.length
    return roles[query] & QUERY != 0 and roles[other] & NEIGHBOR != 0 and lag >= blocks.length and not is_beaten


@inlined_kernel
def conditioned(blocks: Blocks, channel: int, block: int, position: int) -> float:
    scale = blocks.scales[channel, block]
    return blocks.values[channel, np.uint64(position)] * scale - blocks.pivots[channel, block] * scale


@inlined_kernel
def steps(blocks: Blocks, channel: int, block: int, window: int) -> tuple[float, float]:
    """SCAMP's df and dg, from the window before to this one: cov(i, j) = cov(i−1, j−1) + df(i) dg(j) + df(j) dg(i)."""
    entering = conditioned(blocks, channel, block, window + blocks.length - 1)
    leaving = conditioned(blocks, channel, block, window - 1)
    means = blocks.means
    return (entering - leaving) / 2, (entering - means[channel, window]) + (leaving - means[channel, window - 1])


@kernel
def condition(blocks: Blocks, first: int, samples: np.ndarray) -> None:
    """Fill in the blocks from `first` on, and their conditioned `samples`: (channels, blocks, size), zeroed."""
    length = blocks.length
    for block in range(first, first + samples.shape[1]):
        start, stop = blocks.runs[block, 0], blocks.runs[block, 1]
        for channel in range(len(samples)):
            values = blocks.values[channel, start : stop + length - 1]
            least, greatest = extremes(values)
            scale = blocks.unit
            if blocks.normalize and least < greatest:
                scale = unit_scale(max(greatest / 2 - least / 2, 5e-324))
            shift = 0.0
            for value in values:
                shift += value * scale - least * scale
            blocks.pivots[channel, block] = min((least * scale + shift / len(values)) / scale, greatest)
            blocks.scales[channel, block] = scale

            own, squares = samples[channel, block - first, : len(values)], 0.0
            for offset in range(len(values)):
                own[offset] = conditioned(blocks, channel, block, start + offset)
                squares += own[offset] ** 2
            means, deviations = moments(own, length)
            passed = 0.0  # bounds the covariances that a diagonal has held so far
            for window in range(start, stop):
                deviation = deviations[window - start]
                gain = 1.0 if not blocks.normalize else 1 / deviation if deviation > 0 else 0.0
                passed += length * deviation**2
                blocks.block_of[window] = block
                blocks.means[channel, window] = means[window - start]
                blocks.gains[channel, window] = gain
                blocks.energies[window] += length * (deviation * gain) ** 2
                blocks.margins[window] += blocks.tolerance * squares * gain**2 + 1e-290
                if blocks.normalize:
                    roundings = 2 * passed + (96 + length / 64 + len(samples)) * squares
                    blocks.margins32[window] += 6.1e-8 * roundings * gain**2
