"""Filling, resampling, normalising and averaging float64 series, one to a row."""

import math

import numpy as np

from tsindex.kernels.compiler import kernel, reordering_kernel
from tsindex.kernels.lanes import largest, load, maximum, minimum, smallest, splat


@kernel
def extremes(series: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value of a contiguous series that holds no NaN."""
    low = high = splat(series[0], 8)
    whole = len(series) // 8 * 8
    for place in range(0, whole, 8):
        values = load(series, place, 8)
        low, high = minimum(low, values), maximum(high, values)
    least, greatest = smallest(low), largest(high)
    for place in range(whole, len(series)):
        least, greatest = min(least, series[place]), max(greatest, series[place])
    return least, greatest


@reordering_kernel
def sum_of(series: np.ndarray) -> float:
    result = 0.0
    for place in range(len(series)):
        result += series[place]
    return result


@reordering_kernel
def sum_of_squares(series: np.ndarray) -> float:
    result = 0.0
    for place in range(len(series)):
        result += series[place] * series[place]
    return result


@kernel
def unit_scale(magnitude: float) -> float:
    """A power of two that brings `magnitude` near 1, so that squares neither overflow nor vanish."""
    return math.ldexp(1.0, min(1000, max(-1000, -math.frexp(magnitude)[1])))


@kernel
def fill(series: np.ndarray) -> None:
    """Interpolate NaN and ±inf in place, with the nearest value at the ends. At least one value is finite."""
    known = -1
    for place in range(len(series)):
        value = series[place]
        if not math.isfinite(value):
            continue
        for hole in range(known + 1, place):
            series[hole] = value if known < 0 else _between(series[known], value, hole - known, place - known)
        known = place
    for hole in range(known + 1, len(series)):
        series[hole] = series[known]


@kernel
def _between(left: float, right: float, part: int, whole: int) -> float:
    # Equal ends give that value exactly, so flat stays flat. Halves keep the slope finite.
    rise = (0.5 * right - 0.5 * left) / whole * part
    return left + 2 * rise if abs(rise) < 1e307 else left + rise + rise


@kernel
def znormalize(series: np.ndarray) -> None:
    """Z-normalise finite values in place. A series whose maximum equals its minimum becomes zeros."""
    least, greatest = extremes(series)
    scale = unit_scale(max(-least, greatest))
    # Taking off the minimum first is exact where the level dwarfs the shape.
    for place in range(len(series)):
        series[place] = series[place] * scale - least * scale
    if least == greatest:
        return
    mean = sum_of(series) / len(series)
    for place in range(len(series)):
        series[place] -= mean
    inverse = 1.0 / math.sqrt(sum_of_squares(series) / len(series))
    for place in range(len(series)):
        series[place] *= inverse


@kernel
def condition_rows(rows: np.ndarray, normalize: bool) -> None:
    """Fill, and if asked z-normalise, each row in place."""
    for row in range(len(rows)):
        if not math.isfinite(sum_of(rows[row])):
            fill(rows[row])
        if normalize:
            znormalize(rows[row])


@kernel
def resample_rows(rows: np.ndarray, out: np.ndarray) -> None:
    """Resample each row linearly to the width of `out`, keeping its first point and its last."""
    steps = max(1, out.shape[1] - 1)
    for row in range(len(rows)):
        for place in range(out.shape[1]):
            left, part = divmod(place * (rows.shape[1] - 1), steps)
            value = rows[row, left]
            out[row, place] = _between(value, rows[row, left + 1], part, steps) if part else value


@reordering_kernel
def paa_rows(rows: np.ndarray, out: np.ndarray) -> None:
    """Means of equal segments of each row. A sample on a boundary is shared in proportion."""
    length, segments = rows.shape[1], out.shape[1]
    weight = segments / length
    for segment in range(segments):
        # In units of 1 / segments of a sample, every boundary is a whole number.
        first, before = divmod(segment * length, segments)
        last, within = divmod((segment + 1) * length, segments)
        for row in range(len(rows)):
            if first == last:
                out[row, segment] = rows[row, first]
                continue
            mean = rows[row, first] * ((segments - before) / length)
            for place in range(np.uint64(first + 1), np.uint64(last)):
                mean += rows[row, place] * weight
            out[row, segment] = mean + rows[row, last] * (within / length) if within else mean


@kernel
def spell(means: np.ndarray, cuts: np.ndarray, letters: np.ndarray) -> None:
    """For each of the flat `means`, the ASCII letter from `a` that counts the cuts at or below it."""
    for place in range(len(means)):
        letters[place] = 97
    for cut in cuts:
        for place in range(len(means)):
            letters[place] += np.uint8(means[place] >= cut)


@kernel
def euclidean_rows(query: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The Euclidean distance from `query` to each row, at any scale that float64 can hold."""
    distances = np.empty(len(rows))
    difference = np.empty(len(query))
    for row in range(len(rows)):
        for place in range(len(query)):
            difference[place] = rows[row, place] - query[place]
        squares, scale = sum_of_squares(difference), 1.0
        if not 1e-280 < squares < math.inf:
            least, greatest = extremes(difference)
            scale = unit_scale(max(-least, greatest))
            for place in range(len(query)):
                difference[place] *= scale
            squares = sum_of_squares(difference)
        distances[row] = math.sqrt(squares) / scale
    return distances
