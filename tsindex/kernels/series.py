"""Filling, resampling, z-normalising and PAA for float64 series, one to a row."""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel, reordering_kernel
from tsindex.kernels.simd import (
    convert,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    select,
    smallest,
    splat,
    store,
    total,
)


@inner_kernel
def extremes(series: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value of a contiguous series that holds no NaN."""
    low = high = splat(series[0], 8)
    whole = len(series) // 8 * 8
    for index in range(0, whole, 8):
        values = load(series, index, 8)
        low, high = minimum(low, values), maximum(high, values)
    least, greatest = smallest(low), largest(high)
    for index in range(whole, len(series)):
        least, greatest = min(least, series[index]), max(greatest, series[index])
    return least, greatest


@reordering_kernel
def sum_of(series: np.ndarray) -> float:
    result = 0.0
    for index in range(len(series)):
        result += series[index]
    return result


@reordering_kernel
def sum_of_squares(series: np.ndarray) -> float:
    result = 0.0
    for index in range(len(series)):
        result += series[index] * series[index]
    return result


@kernel
def unit_scale(magnitude: float) -> float:
    """A power of two that brings `magnitude` near 1, so that squares neither overflow nor vanish."""
    return math.ldexp(1.0, min(1000, max(-1000, -math.frexp(magnitude)[1])))


@inner_kernel
def fill(series: np.ndarray) -> None:
    """Interpolate NaN and ±inf in place, with the nearest value at the ends. Without a finite value, zeros."""
    known = -1
    for index in range(len(series)):
        value = series[index]
        if not math.isfinite(value):
            continue
        for hole in range(known + 1, index):
            series[hole] = value if known < 0 else interpolate(series[known], value, hole - known, index - known)
        known = index
    for hole in range(known + 1, len(series)):
        series[hole] = series[known] if known >= 0 else 0.0


@inner_kernel
def interpolate(left: float, right: float, part: float, whole: float) -> float:
    # Equal ends give that value exactly, so flat stays flat. Halves keep the slope finite.
    rise = (0.5 * right - 0.5 * left) / whole * part
    return left + 2 * rise if abs(rise) < 1e307 else left + rise + rise


@inner_kernel
def znormalize(series: np.ndarray) -> None:
    """Z-normalise finite values in place. A series whose maximum equals its minimum becomes zeros."""
    least, greatest = extremes(series)
    scale = unit_scale(max(-least, greatest))
    # Taking off the minimum first is exact where the level dwarfs the shape.
    for index in range(len(series)):
        series[index] = series[index] * scale - least * scale
    if least == greatest:
        return
    mean = sum_of(series) / len(series)
    for index in range(len(series)):
        series[index] -= mean
    deviation = math.sqrt(sum_of_squares(series) / len(series))
    for index in range(len(series)):
        series[index] /= deviation  # not a product with the inverse, so that two points always become ±1


@kernel
def preprocess_rows(rows: np.ndarray, normalize: bool) -> None:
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
        for index in range(out.shape[1]):
            left, part = divmod(index * (rows.shape[1] - 1), steps)
            value = rows[row, left]
            out[row, index] = interpolate(value, rows[row, left + 1], part, steps) if part else value


@inner_kernel
def _run_sum(values: np.ndarray, start: int, stop: int) -> float:
    """The float64 sum of a run of the flat, contiguous `values`."""
    result = 0.0
    if stop - start >= 8:
        sums = convert(load(values, start, 8), np.float64)
        start += 8
        while stop - start >= 8:
            sums += convert(load(values, start, 8), np.float64)
            start += 8
        result = total(sums)
    while start < stop:
        result += values[np.uint64(start)]
        start += 1
    return result


@inner_kernel
def _weighted_mean(series: np.ndarray, segment: int, segments: int) -> float:
    """One segment's mean, term by term, for values whose sum overflows."""
    start, stop = segment * len(series), (segment + 1) * len(series)
    mean, least, greatest = 0.0, math.inf, -math.inf
    for index in range(start // segments, (stop - 1) // segments + 1):
        value = np.float64(series[index])
        if not math.isfinite(value):
            return value
        mean += value * ((min(stop, (index + 1) * segments) - max(start, index * segments)) / len(series))
        least, greatest = min(least, value), max(greatest, value)
    return min(greatest, max(least, mean))


@kernel
def paa_rows(rows: np.ndarray, out: np.ndarray) -> None:
    """Means of equal segments of each row. A sample on a boundary is shared in proportion.

    `rows` is float32 or float64. A mean is finite exactly if all of its samples are.
    """
    length, segments = rows.shape[1], out.shape[1]
    values = rows.ravel()
    # In units of 1 / segments of a sample, every boundary is a whole number.
    whole, part = divmod(length, segments)
    divisor = float(length if part else whole)
    for row in range(len(rows)):
        first, before = row * length, 0
        if part == 0:
            for segment in range(segments):
                prefetch(values, first + 512)
                out[row, segment] = _run_sum(values, first, first + whole)
                first += whole
        else:
            for segment in range(segments):
                last, within = first + whole, before + part
                if within >= segments:
                    last, within = last + 1, within - segments
                shared = values[first] * (length if first == last else segments - before)
                if within and first < last:
                    shared += values[last] * within
                out[row, segment] = shared + _run_sum(values, first + 1, last) * segments
                first, before = last, within
        finite = True
        for segment in range(segments):
            out[row, segment] /= divisor
            finite &= abs(out[row, segment]) < math.inf
        if not finite:
            for segment in range(segments):
                out[row, segment] = _weighted_mean(rows[row], segment, segments)


@kernel
def sax_letters(means: np.ndarray, cuts: np.ndarray, letters: np.ndarray) -> None:
    """For each of the flat `means`, the ASCII letter from `a` that counts the cuts at or below it."""
    whole = len(means) // 16 * 16
    for index in range(0, whole, 16):
        values, counts = load(means, index, 16), splat(97, 16)
        for cut in range(len(cuts)):
            counts = select(values >= cuts[cut], counts + 1, counts)
        store(letters, index, convert(counts, np.uint8))
    for index in range(whole, len(means)):
        letters[index] = 97
        for cut in range(len(cuts)):
            letters[index] += np.uint8(means[index] >= cuts[cut])
