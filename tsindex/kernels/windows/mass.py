"""MASS (Mueen's algorithm for similarity search) as a lower bound on the Euclidean distance to every window.

The sliding dot products come from overlap-save FFT convolution, block by block, and the bound allows for their
rounding. All arrays are float64.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.series import extremes, sum_of, sum_of_squares, unit_scale
from tsindex.kernels.simd import absolute, bits, load, lowest_bit, maximum, minimum, select, store

WIDTH = 16  # the windows of a block are a multiple of this, and arrays by offset are padded for a whole block
MAX_INVERSE_NORM = 2000.0  # a block serves no window whose norm is more than this many times below its own
MAX_PASSES = 8
MAX_VALUE = 1e18


@kernel
def rescale(values: np.ndarray, center: float, unit: float, out: np.ndarray) -> None:
    """Write (values − center) / unit, clipped to MAX_VALUE, which only brings it nearer to any query in that range."""
    factor = 2 / unit
    for at in range(len(values)):
        value = (values[at] * 0.5 - center * 0.5) * factor
        value = MAX_VALUE if value > MAX_VALUE else value
        out[at] = -MAX_VALUE if value < -MAX_VALUE else value


@kernel
def _center_run(samples: np.ndarray, deviations: np.ndarray, block: np.ndarray, ratios: np.ndarray) -> None:
    """Centre a run of overlapping windows and scale its largest deviation to about 1, as `ratios` shows."""
    largest = 0.0
    for at in range(len(deviations)):
        largest = deviations[at] if deviations[at] > largest else largest
    scale = unit_scale(largest)
    first = samples[0] * scale
    for at in range(len(samples)):
        block[at] = samples[at] * scale - first
    mean = sum_of(block) / len(block)
    for at in range(len(block)):
        block[at] -= mean
    for at in range(len(deviations)):
        ratios[at] = deviations[at] * scale


@kernel
def _fill_block(
    samples: np.ndarray, deviations: np.ndarray, length: int, block: np.ndarray, ratios: np.ndarray
) -> None:
    """Fill `block` with the samples of the windows whose deviation is positive, and with zeros elsewhere."""
    block[:] = 0.0
    ratios[:] = np.nan
    first = 0
    while first < len(deviations):
        if not deviations[first] > 0:
            first += 1
            continue
        last = first
        while True:  # the farthest window that overlaps the last one continues the run
            reach = min(last + length, len(deviations)) - 1
            while not deviations[reach] > 0:
                reach -= 1
            if reach == last:
                break
            last = reach
        stop = last + length
        _center_run(samples[first:stop], deviations[first : last + 1], block[first:stop], ratios[first : last + 1])
        first = stop


@kernel
def fill_blocks(
    series: np.ndarray,
    deviations: np.ndarray,
    length: int,
    cursor: np.ndarray,
    starts: np.ndarray,
    blocks: np.ndarray,
    inverse_norms: np.ndarray,
) -> int:
    """Cut a series into blocks of norm 1 for the FFT, and count them. `deviations` is overwritten.

    Block b serves the windows from `starts[b]`. A window's inverse norm is 1 over its centred norm within the block,
    0 if it is flat, and NaN if the block does not serve it. Rounding in a block is relative to all of it, so windows
    whose norm is small beside a spike or a jump get another block, which holds their samples alone.
    `cursor` holds the offset and the attempt to go on from, once `blocks` is full.
    """
    size, step = blocks.shape[1], inverse_norms.shape[1]
    block, ratios = np.empty(size), np.empty(step)
    start, attempt, count = cursor[0], cursor[1], 0
    while count < len(blocks):
        while attempt == 0 and start < len(deviations) and math.isnan(deviations[start]):
            start += 1
        if start >= len(deviations):
            break
        pending, out, served = deviations[start : start + step], blocks[count], inverse_norms[count]
        _fill_block(series[start:], pending, length, block, ratios)
        norm = math.sqrt(sum_of_squares(block))
        shrink, unit = 1.0 / norm if norm > 0 else 0.0, norm / math.sqrt(length)
        for at in range(size):
            out[at] = block[at] * shrink
        served[len(pending) :] = np.nan
        unserved = 0
        for at in range(len(pending)):
            deviation, inverse_norm = pending[at], unit / ratios[at]
            clear = (inverse_norm <= MAX_INVERSE_NORM) & (deviation > 1e-300)  # a smaller deviation has lost digits
            served[at] = 0.0 if deviation == 0 else inverse_norm if clear else np.nan
            left = (deviation > 1e-300) & ~clear
            pending[at] = deviation if left else np.nan
            unserved += left
        starts[count] = start
        count += 1
        start, attempt = (start, attempt + 1) if unserved and attempt + 1 < MAX_PASSES else (start + step, 0)
    cursor[0], cursor[1] = start, attempt
    return count


@kernel
def add_correlation_bounds(
    correlations: np.ndarray,
    inverse_norms: np.ndarray,
    starts: np.ndarray,
    error: float,
    uncorrelated: float,
    flat: float,
    squared_bounds: np.ndarray,
) -> None:
    """Add a bound on 1 − ρ for each window: its squared z-normalised distance over twice its length.

    A correlation is off by at most `error`. `uncorrelated` is the cost at ρ = 0, and `flat` that of a flat window.
    """
    size, step = correlations.shape[1], inverse_norms.shape[1]
    for block in range(len(starts)):
        for at in range(0, step, WIDTH):
            inverse_norm, offset = load(inverse_norms, block * step + at, WIDTH), starts[block] + at
            cost = uncorrelated - (load(correlations, block * size + at, WIDTH) + error) * inverse_norm
            store(
                squared_bounds,
                offset,
                load(squared_bounds, offset, WIDTH) + select(inverse_norm == 0, flat, maximum(cost, 0)),
            )


class RawQuery(NamedTuple):
    """One channel of a query that is not normalised, in the units of the windows' statistics."""

    mean: float
    deviation: float
    error: float  # of those two
    mean_rounding: float  # a window's mean and deviation are off by at most this times its mean,
    deviation_rounding: float  # plus this times its deviation
    scale: float  # into the units of the bound


@kernel
def add_raw_bounds(
    correlation_bounds: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    query: RawQuery,
    squared_bounds: np.ndarray,
) -> None:
    """Add a bound on the mean squared raw difference: (μ − μ′)² + (σ − σ′)² + 2σσ′(1 − ρ), by scale²."""
    scale = query.scale
    for offset in range(0, len(means), WIDTH):
        mean, deviation = load(means, offset, WIDTH), load(deviations, offset, WIDTH)
        margin = absolute(mean) * query.mean_rounding + deviation * query.deviation_rounding + query.error
        of_means = maximum(absolute(mean - query.mean) - margin, 0) * scale
        of_deviations = maximum(absolute(deviation - query.deviation) - margin, 0) * scale
        of_shapes = load(correlation_bounds, offset, WIDTH) * (deviation * scale) * (2 * query.deviation * scale)
        bound = load(squared_bounds, offset, WIDTH) + of_means * of_means + of_deviations * of_deviations + of_shapes
        store(squared_bounds, offset, minimum(1e37, bound))


@kernel
def least_of_each(squared_bounds: np.ndarray, runs: np.ndarray, size: int) -> np.ndarray:
    """The offset of the least bound in each `size` offsets of the (start, stop) `runs`."""
    found, count = np.empty(len(runs) + len(squared_bounds) // size, np.int64), 0
    for run in range(len(runs)):
        for start in range(runs[run, 0], runs[run, 1], size):
            group = squared_bounds[start : min(start + size, runs[run, 1])]
            best, least = 0, extremes(group)[0]
            while group[best] > least:
                best += 1
            found[count] = start + best
            count += 1
    return found[:count]


@kernel
def within(squared_bounds: np.ndarray, runs: np.ndarray, max_square: float) -> np.ndarray:
    """The offsets in the (start, stop) `runs` whose bound is not above `max_square`."""
    found, count = np.empty(64 * WIDTH, np.int64), 0
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        while start < stop:
            if count + WIDTH > len(found):
                found = np.concatenate((found, np.empty(3 * len(found), np.int64)))
            start, count = _gather(squared_bounds, start, stop, max_square, found, count)
    return found[:count]


@kernel
def _gather(
    squared_bounds: np.ndarray, start: int, stop: int, max_square: float, found: np.ndarray, count: int
) -> tuple[int, int]:
    while start < stop and count + WIDTH <= len(found):
        passing = bits(load(squared_bounds, start, WIDTH) > max_square) ^ np.uint64((1 << WIDTH) - 1)
        while passing:
            found[count] = start + lowest_bit(passing)
            count += found[count] < stop
            passing &= passing - np.uint64(1)
        start += WIDTH
    return start, count


@kernel
def mask_borders(deviations: np.ndarray, starts: np.ndarray, length: int) -> None:
    """Set the deviation of each window that runs from one sequence into the next to NaN."""
    for piece in range(1, len(starts) - 1):
        deviations[max(starts[piece - 1], starts[piece] - length + 1) : starts[piece]] = np.nan
