"""Placing samples on a grid. Positions, steps and rates are float64, in steps of the grid."""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, kernel
from tsindex.kernels.series import fill, interpolate
from tsindex.kernels.timeline import LONG, MAX_JITTER, MIN_SAMPLES, RATE_RADIUS, SAME_RATE
from tsindex.kernels.timeline.rates import local_steps

# How a sample gives the points from its own up to the next sample's.
OWN = 0  # it is a point. Any further ones lie evenly on the line to the next sample
MEAN = 1  # it counts towards the mean of the point at or before it
LINE = 2  # the points from it on lie on the line to the next sample
HOLD = 3  # the points from it on have its value
OUTAGE = 4  # a flag: the points after the sample are missing

SHRINK = 2.0**-40  # keeps a sum of differences finite
MAX_POINTS = 2.0**40  # for one sample, so that sums stay within int64


class Rule(NamedTuple):
    is_calendar: bool
    is_changes: bool
    max_gap: float  # NaN if the user has given none
    splices: bool  # whether the long steps within it get no points
    max_jitter: float  # MAX_JITTER, or 0
    max_outage: int  # a longer outage is not laid out
    usual_rate: float  # for where the clock is coarser than the sampling


@inlined_kernel
def _agrees(steps: np.ndarray, index: int, rate: float, max_jitter: float) -> bool:
    if abs(rate - 1) <= SAME_RATE or abs(rate - 1) > max_jitter:
        return abs(rate - 1) <= SAME_RATE
    below = above = False
    for step in steps[max(0, index - RATE_RADIUS) : index + RATE_RADIUS + 1]:
        below |= rate / LONG <= step <= 1 + SAME_RATE
        above |= 1 - SAME_RATE <= step <= rate * LONG
    return below and above


@kernel
def agree_throughout(steps: np.ndarray, max_jitter: float) -> bool:
    """Whether the rate is the grid's at every step."""
    rates, agreeing = local_steps(steps), 0
    for index in range(len(steps)):
        agreeing += _agrees(steps, index, rates[index], max_jitter)
    return agreeing == len(steps)


@kernel
def place(positions: np.ndarray, steps: np.ndarray, rates: np.ndarray, rule: Rule) -> tuple:
    """For each sample: its count of points, its kind, and the points after it that are not laid out.

    Those are infinite at a break. `steps` and `rates` have one item fewer than `positions`, and at least one.
    """
    size = len(positions)
    counts, kinds, skipped = np.ones(size, np.int64), np.full(size, HOLD, np.uint8), np.zeros(size)
    has_max_gap, agreed = not math.isnan(rule.max_gap), False
    for index in range(0 if rule.is_changes else size):
        after = min(index, size - 2)
        agrees = _agrees(steps, after, rates[after], rule.max_jitter)
        kinds[index] = OWN if agrees or agreed else MEAN if rates[after] < 1 else LINE
        agreed = agrees
    even_steps = 0  # of the grid's own size, up to this sample
    for index in range(size - 1):
        even_steps = even_steps + 1 if index and abs(steps[index - 1] - 1) < 1e-6 else 0
        kind, step, here, there = kinds[index], steps[index], positions[index], positions[index + 1]
        rate = rates[index] if rates[index] > 0 else rule.usual_rate
        is_long = step > LONG * rate and not rule.is_changes
        if step < 0 or step > rule.max_gap:
            skipped[index] = math.inf
            continue
        if kind == OWN:
            is_spliced = (is_long and (rule.is_calendar or rule.splices)) or (not is_long and rate <= 1 + MAX_JITTER)
            count = 1.0 if is_spliced else max(1.0, np.rint(step))
        elif kind == MEAN:
            count = max(np.floor(there) - np.floor(here), 1.0 if kinds[index + 1] != MEAN else 0.0)
            count = min(count, 1.0) if rule.is_calendar else count
        elif kind == LINE and is_long and rule.is_calendar:
            kind, count = OWN, np.rint(rate)
        else:
            count = np.ceil(there) - np.ceil(here)
            if kind == HOLD and even_steps > RATE_RADIUS:
                count = max(count, 1.0)  # the last of a run at the grid's own step is kept, as the others are
        is_outage = is_long and not rule.is_calendar and not has_max_gap
        if kind != HOLD and np.rint(rate) > max(2, rule.max_outage / MIN_SAMPLES):  # too coarse for any window
            skipped[index], count, kind = min(max(count - 1, 0.0), 1e300), 1.0, OWN
        elif is_outage and count > rule.max_outage:
            kept = 0.0 if kind == LINE and here != np.floor(here) else 1.0
            skipped[index], count = min(count - kept, 1e300), kept
        counts[index] = np.int64(count if count < MAX_POINTS else MAX_POINTS)
        kinds[index] = kind | (OUTAGE if is_outage else 0)
    if kinds[-1] == LINE and positions[-1] != np.floor(positions[-1]):
        counts[-1] = 0
    return counts, kinds, skipped


class Means(NamedTuple):
    """By point and channel. A mean is its first value plus the mean difference from it, so a flat one is exact."""

    counts: np.ndarray
    differences: np.ndarray  # their sum, times SHRINK


@kernel
def finish_means(out: np.ndarray, means: Means) -> None:
    for point in range(len(out)):
        for channel in range(out.shape[1]):
            if means.counts[point, channel] > 1:
                difference = means.differences[point, channel] / means.counts[point, channel]
                out[point, channel] = (out[point, channel] * SHRINK + difference) / SHRINK


@kernel
def emit(
    values: np.ndarray, positions: np.ndarray, points: np.ndarray, kinds: np.ndarray, out: np.ndarray, means: Means
) -> None:
    """Write the points of some samples into `out`, which starts as NaN. Means then need `finish_means`.

    `values` (samples, channels), `positions` and `points`, the samples' first points in `out`, have one item more than
    `kinds`: the next sample.
    """
    counts, differences = means
    for index in range(len(kinds)):
        kind, first, count = kinds[index] & ~OUTAGE, points[index], points[index + 1] - points[index]
        for channel in range(values.shape[1]):
            value, following = values[index, channel], values[index + 1, channel]
            if kind == MEAN:
                if 0 <= first < len(out) and math.isfinite(value):
                    out[first, channel] = out[first, channel] if counts[first, channel] else value
                    counts[first, channel] += 1
                    differences[first, channel] += value * SHRINK - out[first, channel] * SHRINK
                continue
            lead = 0.0 if kind == OWN else np.ceil(positions[index]) - positions[index]
            span = float(count) if kind == OWN else positions[index + 1] - positions[index]
            for point in range(max(first, 0), min(first + count, len(out))):
                along = lead + (point - first)
                if kind == HOLD or along == 0:
                    out[point, channel] = value
                elif kinds[index] & OUTAGE:
                    break
                else:
                    out[point, channel] = interpolate(value, following, min(along, span), span) if span > 0 else value


@kernel
def fill_between(channels: np.ndarray, cuts: np.ndarray) -> None:
    """Fill the missing values of (channels, samples) in place, with no line across one of the ascending `cuts`."""
    for channel in channels:
        for index in range(len(cuts) - 1):
            fill(channel[cuts[index] : cuts[index + 1]])
