"""The mean and standard deviation of every window of a series, each from its own samples alone."""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.series import extremes, unit_scale

RUN = 1024  # terms that are summed before they join the total, so that rounding grows slowly with the length


def moments_rounding(length: int) -> float:
    """Twice the most that a standard deviation or a mean is off by, relative to that deviation."""
    return 4e-16 * (length + 1) * (8 + min(length, RUN + length / RUN))


@inner_kernel
def _directly(window: np.ndarray) -> tuple[float, float]:
    least, greatest = extremes(window)
    scale = unit_scale(max(-least, greatest))
    mean = squares = 0.0
    for value in window:
        mean += value * scale - least * scale
    mean /= len(window)
    for value in window:
        squares += (value * scale - least * scale - mean) ** 2
    return (least * scale + mean) / scale, max(math.sqrt(squares / len(window)) / scale, 5e-324)


@kernel
def moments(series: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Means and population standard deviations: exactly 0 where flat, and NaN where a value is missing.

    Every window holds exactly one pivot, a sample at a multiple of `length` less one. Sums of the differences
    from it run outwards both ways, so nothing is ever subtracted that a window does not hold, and a variance
    loses at most a factor of `length` to cancellation.
    """
    count = len(series) - length + 1
    means, deviations = np.empty(count), np.empty(count)
    inverse_length = 1.0 / length
    for first in range(0, count, length):
        size = min(length, count - first)
        before, after = series[first : first + length], series[first + length - 1 : first + length - 1 + size]
        sums, squares = means[first : first + size], deviations[first : first + size]
        scale = 1.0 if 1e-100 < abs(after[0]) < 1e100 else unit_scale(abs(after[0]))
        pivot, unscale = after[0] * scale, 1.0 / scale
        totals = squared = 0.0
        for run in range(0, length, RUN):
            total = square = 0.0
            for back in range(run, min(run + RUN, length)):
                offset = np.uint64(length - 1 - back)
                difference = before[offset] * scale - pivot
                total, square = total + difference, square + difference * difference
                if back >= length - size:
                    sums[offset], squares[offset] = totals + total, squared + square
            totals, squared = totals + total, squared + square
        totals = squared = 0.0
        for run in range(0, size, RUN):
            total = square = 0.0
            for ahead in range(run, min(run + RUN, size)):
                offset = np.uint64(ahead)
                difference = after[offset] * scale - pivot
                total, square = total + difference, square + difference * difference
                sums[offset] += totals + total
                squares[offset] += squared + square
            totals, squared = totals + total, squared + square
        in_range = True
        for at in range(size):
            total, square = sums[at], squares[at]
            in_range &= (square > 1e-280) & (square < 1e280)
            sums[at] = (pivot + total * inverse_length) * unscale
            deviation = math.sqrt(length * square - total * total) / length * unscale
            squares[at] = deviation if (square > 1e-280) & (square < 1e280) & (deviation > 0) else np.nan
        if not in_range or scale != 1.0:
            _redo_extreme(series[first : first + length - 1 + size], length, sums, squares)
    return means, deviations


@inner_kernel
def _redo_extreme(series: np.ndarray, length: int, means: np.ndarray, deviations: np.ndarray) -> None:
    """Compute the windows that were left at NaN: flat ones, and those whose squares leave the range of float64."""
    changed, missing = 0, -1  # the last offset of each so far
    for last in range(len(series)):
        if not math.isfinite(series[last]):
            missing = last
        elif last and series[last] != series[last - 1]:
            changed = last
        at = last - length + 1
        if at > missing and math.isnan(deviations[at]):
            means[at], deviations[at] = (series[at], 0.0) if changed <= at else _directly(series[at : last + 1])
