"""The distance between two windows: exact, or estimated from their blocks' moments."""

import math

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.discovery.blocks import Blocks, conditioned
from tsindex.kernels.series import extremes, unit_scale
from tsindex.kernels.simd import load, splat, total

# A normalised distance below this times √length is 0. Otherwise rounding alone would rank the periods of a
# computed sine wave, and every pair of them would have to be measured.
RESOLUTION = 1e-9
ROUNDING = 2.0**-40  # the most that `rounded` changes a distance by, relative to it


@kernel
def rounded(distance: float) -> float:
    """A normalised distance to 40 bits, so that rounding in the means and deviations does not break a tie."""
    split = distance * (2.0**13 + 1)
    return split - (split - distance) if split < np.inf else distance


@inner_kernel
def _sums(window: np.ndarray, scale: float) -> tuple[float, float]:
    """Of the scaled differences from the first sample, and of their squares."""
    origin, whole = window[0] * scale, len(window) // 16 * 16
    sums = squares = splat(0.0, 16)
    for offset in range(0, whole, 16):
        differences = load(window, offset, 16) * scale - origin
        sums, squares = sums + differences, squares + differences * differences
    summed, squared = total(sums), total(squares)
    for offset in range(whole, len(window)):
        difference = window[offset] * scale - origin
        summed, squared = summed + difference, squared + difference * difference
    return summed, squared


@inner_kernel
def _normalizer(window: np.ndarray) -> tuple[float, float, float]:
    """A window normalises to (sample − first sample) × scale × gain − shift. The gain of a flat one is 0."""
    scale = 1.0
    summed, squared = _sums(window, scale)
    if not 1e-200 < squared < 1e200:
        least, greatest = extremes(window)
        if least == greatest:
            return 1.0, 0.0, 0.0
        scale = unit_scale(max(-least, greatest))
        summed, squared = _sums(window, scale)
    gain = len(window) / math.sqrt(len(window) * squared - summed * summed)
    return scale, gain, summed / len(window) * gain


@inner_kernel
def _normalized_squares(left: np.ndarray, right: np.ndarray) -> float:
    left_scale, left_gain, left_shift = _normalizer(left)
    right_scale, right_gain, right_shift = _normalizer(right)
    if left_gain == 0 or right_gain == 0:
        return 0.0 if left_gain == right_gain else float(len(left))
    left_origin, right_origin = left[0] * left_scale, right[0] * right_scale
    squares, whole = splat(0.0, 16), len(left) // 16 * 16
    for offset in range(0, whole, 16):
        ours = (load(left, offset, 16) * left_scale - left_origin) * left_gain - left_shift
        theirs = (load(right, offset, 16) * right_scale - right_origin) * right_gain - right_shift
        squares += (ours - theirs) * (ours - theirs)
    squared = total(squares)
    for offset in range(whole, len(left)):
        our = (left[offset] * left_scale - left_origin) * left_gain - left_shift
        their = (right[offset] * right_scale - right_origin) * right_gain - right_shift
        squared += (our - their) ** 2
    return squared


@inner_kernel
def _raw_distance(left: np.ndarray, right: np.ndarray) -> float:
    squares, whole = splat(0.0, 16), len(left) // 16 * 16
    for offset in range(0, whole, 16):
        differences = load(left, offset, 16) - load(right, offset, 16)
        squares += differences * differences
    squared = total(squares)
    for offset in range(whole, len(left)):
        squared += (left[offset] - right[offset]) ** 2
    if 1e-200 < squared < 1e200:
        return math.sqrt(squared)
    found = 0.0
    for offset in range(len(left)):
        if left[offset] != right[offset]:
            found = math.hypot(found, left[offset] - right[offset])
    return found


@inner_kernel
def distance(blocks: Blocks, one: int, other: int) -> float:
    """From the two windows' values alone, and the same in either order."""
    found = 0.0
    for channel in range(len(blocks.values)):
        left = blocks.values[channel, one : one + blocks.length]
        right = blocks.values[channel, other : other + blocks.length]
        if blocks.normalize:
            found += _normalized_squares(left, right)
        else:
            found = math.hypot(found, _raw_distance(left, right))
    if blocks.normalize:
        return rounded(math.sqrt(found)) if found > RESOLUTION**2 * blocks.length else 0.0
    return found


@kernel
def distances(blocks: Blocks, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = np.empty(len(ones))
    for pair in range(len(ones)):
        found[pair] = distance(blocks, ones[pair], others[pair])
    return found


@inner_kernel
def covariance(blocks: Blocks, channel: int, one: int, other: int) -> float:
    """The summed products of two windows' conditioned samples, less their means."""
    values, ours, theirs = blocks.values[channel], blocks.block_of[one], blocks.block_of[other]
    our_scale, their_scale = blocks.scales[channel, ours], blocks.scales[channel, theirs]
    our_pivot, their_pivot = blocks.pivots[channel, ours] * our_scale, blocks.pivots[channel, theirs] * their_scale
    our_mean = blocks.means[channel, one]
    products, whole = splat(0.0, 32), blocks.length // 32 * 32
    for offset in range(0, whole, 32):
        centered = load(values, one + offset, 32) * our_scale - our_pivot - our_mean
        products += centered * (load(values, other + offset, 32) * their_scale - their_pivot)
    summed = total(products)
    for offset in range(whole, blocks.length):
        sample = conditioned(blocks, channel, ours, one + offset) - our_mean
        summed += sample * conditioned(blocks, channel, theirs, other + offset)
    return summed


@inlined_kernel
def window_mean(blocks: Blocks, channel: int, window: int, origin: int) -> float:
    """A window's mean above the pivot of the block `origin`, as a coordinate."""
    pivots, unit = blocks.pivots, blocks.unit
    above = pivots[channel, blocks.block_of[window]] * unit - pivots[channel, origin] * unit
    return (above + blocks.means[channel, window]) * math.sqrt(blocks.length)


@inlined_kernel
def channel_term(blocks: Blocks, channel: int, one: int, other: int, covariance: float) -> float:
    """What one channel adds to both windows' energies in their squared distance."""
    term = -2 * covariance * blocks.gains[channel, one] * blocks.gains[channel, other]
    if not blocks.normalize:
        origin = blocks.block_of[one]
        term += (window_mean(blocks, channel, one, origin) - window_mean(blocks, channel, other, origin)) ** 2
    return term


@inlined_kernel
def squared_limit(blocks: Blocks, distance: float) -> float:
    """A pair within `distance` has an estimate of at most this, plus its margins."""
    return (distance * blocks.unit) ** 2 * (1 + blocks.tolerance)


@inlined_kernel
def upper_bound(blocks: Blocks, squared: float) -> float:
    """Of the distance, from an estimate plus its margins."""
    return math.sqrt(squared) * (1 + blocks.tolerance) / blocks.unit + 5e-324
