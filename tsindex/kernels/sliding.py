"""Lower bounds on the Euclidean distance to every window, from correlations that an FFT gives row by row.

The kernels work in float32 or in float64, whichever their arrays hold.
"""

import math

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import absolute, bits, load, lowest_bit, maximum, minimum, select, store
from tsindex.kernels.series import extremes, sum_of, sum_of_squares, unit_scale

WIDTH = 16  # the windows of a row are a multiple of this, and arrays by place are padded for a whole row
FAINTEST = 2000.0  # a row serves no window whose norm is more than so many times below its own
LAYERS = 8


@kernel
def _lay_run(samples: np.ndarray, spreads: np.ndarray, row: np.ndarray, ratios: np.ndarray) -> None:
    """Centre a run of overlapping windows and scale its loudest to 1. `ratios` gets what each spread becomes."""
    loudest = 0.0
    for at in range(len(spreads)):
        loudest = spreads[at] if spreads[at] > loudest else loudest
    scale = unit_scale(loudest)
    first = samples[0] * scale
    for at in range(len(samples)):
        row[at] = samples[at] * scale - first
    mean = sum_of(row) / len(row)
    for at in range(len(row)):
        row[at] -= mean
    for at in range(len(spreads)):
        ratios[at] = spreads[at] * scale


@kernel
def _lay_row(samples: np.ndarray, spreads: np.ndarray, length: int, row: np.ndarray, ratios: np.ndarray) -> None:
    """Fill `row` with the samples of the windows whose spread is positive, and with zeros elsewhere."""
    row[:] = 0.0
    ratios[:] = np.nan
    first = 0
    while first < len(spreads):
        if not spreads[first] > 0:
            first += 1
            continue
        last = first
        while True:  # the farthest window that overlaps the last one continues the run
            reach = min(last + length, len(spreads)) - 1
            while not spreads[reach] > 0:
                reach -= 1
            if reach == last:
                break
            last = reach
        stop = last + length
        _lay_run(samples[first:stop], spreads[first : last + 1], row[first:stop], ratios[first : last + 1])
        first = stop


@kernel
def lay_rows(series: np.ndarray, spreads: np.ndarray, length: int, cursor: np.ndarray, starts: np.ndarray,
             rows: np.ndarray, weights: np.ndarray) -> int:  # fmt: skip
    """Cut a series into rows of norm 1 for the FFT, and count them. `spreads` is used up.

    Row r is about the windows from `starts[r]`. A window's weight is 1 over its centred norm within the row,
    0 if it is flat, and NaN if the row does not serve it. Rounding in a row is relative to all of it, so windows
    that are faint beside a spike or a jump get another row, a *layer*, which holds their samples alone.
    `cursor` holds the place and the layer to go on from, once the rows are full.
    """
    size, step = rows.shape[1], weights.shape[1]
    row, ratios = np.empty(size), np.empty(step)
    start, layer, count = cursor[0], cursor[1], 0
    while count < len(rows):
        while layer == 0 and start < len(spreads) and math.isnan(spreads[start]):
            start += 1
        if start >= len(spreads):
            break
        waiting, out, served = spreads[start : start + step], rows[count], weights[count]
        _lay_row(series[start:], waiting, length, row, ratios)
        norm = math.sqrt(sum_of_squares(row))
        shrink, unit = 1.0 / norm if norm > 0 else 0.0, norm / math.sqrt(length)
        for at in range(size):
            out[at] = row[at] * shrink
        served[len(waiting) :] = np.nan
        faint = 0
        for at in range(len(waiting)):
            spread, weight = waiting[at], unit / ratios[at]
            clear = (weight <= FAINTEST) & (spread > 1e-300)  # a smaller spread has lost digits
            served[at] = 0.0 if spread == 0 else weight if clear else np.nan
            left = (spread > 1e-300) & ~clear
            waiting[at] = spread if left else np.nan
            faint += left
        starts[count] = start
        count += 1
        start, layer = (start, layer + 1) if faint and layer + 1 < LAYERS else (start + step, 0)
    cursor[0], cursor[1] = start, layer
    return count


@kernel
def add_shapes(correlations: np.ndarray, weights: np.ndarray, starts: np.ndarray, error: float, unlike: float,
               flat: float, lower: np.ndarray) -> None:  # fmt: skip
    """Add to `lower` a bound on 1 − ρ for each window: its squared z-normalised distance over twice its length.

    `error` is the most that a correlation is off by, `unlike` the cost at ρ = 0, and `flat` that of a flat window.
    """
    size, step = correlations.shape[1], weights.shape[1]
    for row in range(len(starts)):
        for at in range(0, step, WIDTH):
            weight, place = load(weights, row * step + at, WIDTH), starts[row] + at
            cost = unlike - (load(correlations, row * size + at, WIDTH) + error) * weight
            store(lower, place, load(lower, place, WIDTH) + select(weight == 0, flat, maximum(cost, 0)))


@kernel
def add_levels(shapes: np.ndarray, means: np.ndarray, spreads: np.ndarray, mean: float, spread: float,
               rounding: float, drift: float, doubt: float, factor: float, lower: np.ndarray) -> None:  # fmt: skip
    """Add to `lower` a bound on the mean squared raw difference: (μ − μ′)² + (σ − σ′)² + 2σσ′(1 − ρ), by factor².

    A window's μ and σ may be off by `rounding` × |μ| + `drift` × σ, and the query's `mean` and `spread` by `doubt`.
    """
    for place in range(0, len(means), WIDTH):
        level, width = load(means, place, WIDTH), load(spreads, place, WIDTH)
        margin = absolute(level) * rounding + width * drift + doubt
        apart = maximum(absolute(level - mean) - margin, 0) * factor
        wider = maximum(absolute(width - spread) - margin, 0) * factor
        shape = load(shapes, place, WIDTH) * (width * factor) * (2 * spread * factor)
        store(lower, place, minimum(1e37, load(lower, place, WIDTH) + apart * apart + wider * wider + shape))


@kernel
def least_of_each(lower: np.ndarray, runs: np.ndarray, size: int) -> np.ndarray:
    """The place of the least bound in each `size` places of the (start, stop) `runs`."""
    found, count = np.empty(len(runs) + len(lower) // size, np.int64), 0
    for run in range(len(runs)):
        for start in range(runs[run, 0], runs[run, 1], size):
            some = lower[start : min(start + size, runs[run, 1])]
            best, least = 0, extremes(some)[0]
            while some[best] > least:
                best += 1
            found[count] = start + best
            count += 1
    return found[:count]


@kernel
def within(lower: np.ndarray, runs: np.ndarray, limit: float) -> np.ndarray:
    """The places in the (start, stop) `runs` whose bound is not above `limit`."""
    found, count = np.empty(64 * WIDTH, np.int64), 0
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        while start < stop:
            if count + WIDTH > len(found):
                found = np.concatenate((found, np.empty(3 * len(found), np.int64)))
            start, count = _gather(lower, start, stop, limit, found, count)
    return found[:count]


@kernel
def _gather(lower: np.ndarray, start: int, stop: int, limit: float, found: np.ndarray, count: int) -> tuple[int, int]:
    while start < stop and count + WIDTH <= len(found):
        passing = bits(load(lower, start, WIDTH) > limit) ^ np.uint64((1 << WIDTH) - 1)
        while passing:
            found[count] = start + lowest_bit(passing)
            count += found[count] < stop
            passing &= passing - np.uint64(1)
        start += WIDTH
    return start, count


@kernel
def forget_borders(spreads: np.ndarray, starts: np.ndarray, length: int) -> None:
    """Set the spread of each window that runs from one sequence into the next to NaN."""
    for piece in range(1, len(starts) - 1):
        spreads[max(starts[piece - 1], starts[piece] - length + 1) : starts[piece]] = np.nan
