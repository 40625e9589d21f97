"""Lower bounds on the DTW distance to windows: the means of cells first, and then envelopes and float32 tables."""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import bits, load, lowest_bit, maximum, splat
from tsindex.kernels.warp import fill_tables, rounding
from tsindex.kernels.warp_bounds import LANES, dtw_bound, new_batch

WIDTH = 16  # arrays by place are readable so far past the last window
FARTHEST = 1e12  # values are clipped to this, which brings them no farther from the query


class View(NamedTuple):
    """A strip as the query sees it: a window's values are (series − means[place]) × factors[place]. All float64."""

    series: np.ndarray  # (channels, samples)
    means: np.ndarray  # (channels, places)
    factors: np.ndarray
    errors: np.ndarray  # (places,): the most that rounding these values moves a distance; may be infinite


@kernel
def sift_cells(view: View, cells: np.ndarray, width: int, steps: np.ndarray, sides: np.ndarray, runs: np.ndarray,
               limit: float) -> np.ndarray:  # fmt: skip
    """The places in `runs` that LB_PAA (Keogh 2002) leaves within `limit`.

    `cells` is shaped like the series, and has the mean of `width` samples from each place. A row of `steps` is a
    cell's channel and offset in the window, and that of `sides` the means of the query's envelope over it.
    """
    means, factors, errors = view.means, view.factors, view.errors
    found, count = np.empty(len(errors), np.int64), 0
    every = np.uint64((1 << WIDTH) - 1)
    for run in range(len(runs)):
        for start in range(runs[run, 0], runs[run, 1], WIDTH):
            reach = load(errors, start, WIDTH) + limit
            allowed, sums = reach * reach * (1.000001 / width), splat(0.0, WIDTH)
            for step in range(len(steps)):
                channel, offset = steps[step, 0], steps[step, 1]
                at = channel * means.shape[1] + start
                value = load(cells, channel * cells.shape[1] + start + offset, WIDTH) - load(means, at, WIDTH)
                value *= load(factors, at, WIDTH)
                gap = maximum(maximum(value - sides[step, 1], sides[step, 0] - value), 0)
                sums += gap * gap
                if step & 3 == 3 and bits(sums > allowed) == every:
                    break
            passing = bits(sums > allowed) ^ every
            while passing:
                found[count] = start + lowest_bit(passing)
                count += found[count] < runs[run, 1]
                passing &= passing - np.uint64(1)
    return found[:count]


@kernel
def _lay(samples: np.ndarray, mean: float, factor: float, row: np.ndarray) -> None:
    for at in range(len(samples)):
        value = (samples[at] - mean) * factor
        value = value if value < FARTHEST else FARTHEST
        row[at] = value if value > -FARTHEST else -FARTHEST


@kernel
def sift_tables(view: View, places: np.ndarray, query: np.ndarray, length: int, sides: np.ndarray, band: int,
                tabled: bool, limit: float) -> np.ndarray:  # fmt: skip
    """A bound for each window, which is close to its distance if `tabled` and within `limit`."""
    series, means, factors, errors = view
    batch, slack = new_batch(len(query), length, length), rounding(len(query), length, length)
    rows, limits = batch.rows, batch.limits
    batch.lengths[:] = length
    costs, held, count = np.zeros(len(places)), np.empty(LANES, np.int64), np.int64(0)
    for turn in range(len(places)):
        place = places[turn]
        if errors[place] < math.inf:
            for channel in range(len(query)):
                samples = series[channel, place : place + length]
                _lay(samples, means[channel, place], factors[channel, place], rows[count, channel])
            limits[count] = ((limit + errors[place]) * (1 + 2 * slack)) ** 2
            costs[turn] = dtw_bound(batch, count, query, length, sides, band)
            if tabled and costs[turn] <= limits[count]:
                held[count] = turn
                count += 1
        if count == LANES or (count and turn == len(places) - 1):
            fill_tables(batch, count, query, length, band, np.bool_(False))
            for lane in range(count):
                costs[held[lane]] = batch.costs[lane]
            count = np.int64(0)
    for turn in range(len(places)):
        costs[turn] = max(0.0, math.sqrt(costs[turn]) * (1 - slack) - errors[places[turn]])
    return costs
