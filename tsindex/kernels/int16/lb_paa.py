"""LB_PAA (Keogh 2002; Zhu and Shasha 2003): the first pass over a segment, which reads only the frames' means."""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.dtw.envelopes import PAD, padded, query_envelope
from tsindex.kernels.int16.lp import norm_rounding
from tsindex.kernels.int16.series import FRAME, LENGTH, MAX_VALUE, MEANS_START, ScaledQuery, SegmentScan, in_query_scale
from tsindex.kernels.simd import absolute, convert, largest, load, maximum, minimum, prefetch, select, splat, total

GROUP = 64  # rows that are bounded together
UNWARPED_WEIGHT = np.float32(0.7)  # in an estimate, of the frames' distance without warping


@kernel
def paa_envelope(query: ScaledQuery, length: int, band: int) -> np.ndarray:
    """For each frame of a row, the means of the query's envelope and of the query stretched to the row's length.

    (channels, 3, padded frames): the lower side, the upper side and the query. The padding bounds nothing.
    """
    sides, frames = query_envelope(query.values, query.length, length, band), length // FRAME
    result = np.empty((len(sides), 3, padded(frames)), np.float32)
    for channel in range(len(sides)):
        for frame in range(result.shape[2]):
            low, high, middle = (0.0, 0.0, 0.0) if frame < frames else (-math.inf, math.inf, 0.0)
            for offset in range(frame * FRAME, min(frame + 1, frames) * FRAME):
                low += sides[channel, 0, offset]
                high += sides[channel, 1, offset]
                middle += query.values[channel, offset * query.length // length]
            result[channel, 0, frame] = low / FRAME
            result[channel, 1, frame] = high / FRAME
            result[channel, 2, frame] = middle / FRAME
    return result


@inner_kernel
def _excess(
    means: np.ndarray, start: int, frames: int, scales: np.ndarray, row: int, sides: np.ndarray, p: float, band: int
) -> tuple:
    """How far the frames of a row lie outside the envelope.

    Returns the summed squares; the sum if p < 2, or else the largest; and the summed squares without warping.
    """
    squares = other = unwarped = zero = splat(np.float32(0), PAD)
    channels, _, size = sides.shape
    for channel in range(channels):
        center, step = scales[np.uint64(row), np.uint64(channel), 0], scales[np.uint64(row), np.uint64(channel), 1]
        for frame in range(0, size, PAD):
            values = convert(load(means, start + channel * frames + frame, PAD), np.float32) * step + center
            at = 3 * channel * size + frame
            low = load(sides, at, PAD)
            excess = values - minimum(maximum(values, low), load(sides, at + size, PAD))
            squares += excess * excess
            if p != 2:
                other = other + absolute(excess) if p < 2 else maximum(other, absolute(excess))
            if band:
                difference = select(low > -np.inf, values - load(sides, at + 2 * size, PAD), zero)
                unwarped += difference * difference
    return (
        total(squares),
        np.float32(0) if p == 2 else total(other) if p < 2 else largest(other),
        total(unwarped) if band else np.float32(0),
    )


@inner_kernel
def _weights(sides: np.ndarray, frames: int, p: float) -> tuple:
    """The factors that make lower bounds of the first two results of `_excess`, after the root of the first."""
    weight, terms = FRAME ** (1 / p) * (1 - norm_rounding(sides.size)), max(1, len(sides) * frames)
    other_weight = weight * terms ** (1 / p - 1) if p < 2 else weight
    return np.float32(weight * terms ** min(0.0, 1 / p - 0.5)), np.float32(other_weight)


@kernel
def lb_paa_codes(
    codes: np.ndarray, sides: np.ndarray, band: int, p: float, bounds: np.ndarray, estimates: np.ndarray
) -> None:
    """`lb_paa` for rows of one length, whose means are `codes` as they stand. `sides` allows for their errors."""
    channels = len(sides)
    frames, identity = (len(codes) - PAD) // (len(bounds) * channels), np.empty((1, channels, 2), np.float32)
    for channel in range(channels):
        identity[0, channel, 0], identity[0, channel, 1] = 0, 1
    squares_weight, other_weight = _weights(sides, frames, p)
    for row in range(len(bounds)):
        squares, other, unwarped = _excess(codes, row * channels * frames, frames, identity, 0, sides, p, band)
        bounds[row] = max(np.sqrt(squares) * squares_weight, other * other_weight)
        estimates[row] = bounds[row] + np.sqrt(unwarped) * UNWARPED_WEIGHT


@kernel
def lb_paa(scan: SegmentScan, first: int, stop: int, band: int, p: float) -> None:
    """Set `paa_bounds` and `estimates` for the entries from `first` to `stop`, for the Lp norm within a band.

    The distance to an interval is convex, so that between a frame's means is at most its mean distance. The norms for
    1, 2 and infinity bound the others, by the inequality of power means. The estimate adds some of the distance without
    warping, which tells apart the rows that lie within the envelope.
    """
    means, layout, scales = scan.series.means, scan.series.layout, scan.series.scales
    query, slots, bounds, estimates = scan.query, scan.slots, scan.paa_bounds, scan.estimates
    centers = query.centers
    channels = len(centers)
    group_scales, errors = np.empty((GROUP, channels, 2), np.float32), np.empty(GROUP, np.float32)
    starts, sums = np.empty(GROUP, np.int64), np.empty((3, GROUP), np.float32)
    while first < stop:
        length = layout[slots[first], LENGTH]
        sides, frames = paa_envelope(query, length, band), length // FRAME
        squares_weight, other_weight = _weights(sides, frames, p)
        error_weight = np.float32((channels * length) ** (1 / p))
        # Three short loops over a group keep more rows in flight than one long loop.
        while first < stop and layout[slots[first], LENGTH] == length:
            count = 0
            for slot in slots[first : min(first + GROUP, stop)]:
                if layout[np.uint64(slot), LENGTH] != length:
                    break
                error = 0.0
                for channel in range(channels):
                    center, step, channel_error = in_query_scale(scales, slot, channel, centers, query.scale)
                    group_scales[count, channel, 0], group_scales[count, channel, 1] = center, step
                    error = max(error, channel_error)
                errors[count] = error + query.error
                starts[count] = layout[np.uint64(slot), MEANS_START]
                count += 1
            for row in range(count):
                prefetch(means, starts[row] + 1024)
                excess = _excess(means, starts[row], frames, group_scales, row, sides, p, band)
                sums[0, row], sums[1, row], sums[2, row] = excess
            for row in range(count):
                distance = max(np.sqrt(sums[0, row]) * squares_weight, sums[1, row] * other_weight)
                bound = max(np.float32(0), distance - errors[row] * error_weight)
                estimate = distance + np.sqrt(sums[2, row]) * UNWARPED_WEIGHT
                bounds[np.uint64(first + row)] = bound if errors[row] < np.inf else np.float32(MAX_VALUE / 8)
                estimates[np.uint64(first + row)] = estimate if errors[row] < np.inf else errors[row]
            first += count
