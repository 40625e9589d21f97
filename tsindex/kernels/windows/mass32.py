"""MASS in float32, with nothing prepared for the query's length: both bounds on the distance to every window.

Overlap-save blocks are taken BLOCKS at a time, one to a lane. Half of them are the real parts of `fft`'s signals and
half the imaginary parts, which a real query keeps apart. The windows' sums run down the same lanes in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import borrowed, inner_kernel, kernel
from tsindex.kernels.heap import TopK, offer, with_room
from tsindex.kernels.simd import (
    absolute,
    convert,
    load,
    maximum,
    minimum,
    prefetch,
    prefetch_far,
    root,
    select,
    splat,
    store,
    transpose,
)
from tsindex.kernels.windows import fft

BLOCKS = fft.POINT
MAX_VALUE = 1e15  # a larger sample becomes NaN, so that sums of squares stay finite
SAMPLE_ROUNDING = 3e-7  # relative: to float32, the lowest bit, and taking off a block's center
SCALE_SAMPLES = 15

WINDOW = np.dtype([("offset", "i8"), ("lower", "f8"), ("upper", "f8"), ("query", "i8")])


class Queries(NamedTuple):
    """Queries for one size of FFT and one tile."""

    spectra: np.ndarray  # (queries, channels, size, 2) float32: of each channel, centred and of norm 1
    lengths: np.ndarray  # int64, ascending
    means: np.ndarray  # (queries, channels) float64, in the units of the samples. Unused where windows are normalised
    norms: np.ndarray  # likewise, of the centred channels. 0 for a flat one
    scales: np.ndarray  # (queries,) float64: a distance is this times the root of a cost
    max_distances: np.ndarray  # (queries,) float64
    flat_distances: np.ndarray  # float64: the exact distance of every flat window, or 0 where they differ
    spacings: np.ndarray  # int64: windows that lie farther apart than this cannot both be excluded by one match
    rows: np.ndarray  # int64: each query's row in the TopK
    runs: np.ndarray  # (runs, 2) int64: the windows of all queries
    first_runs: np.ndarray  # (queries + 1,) int64
    normalize: bool


class Workspace(NamedTuple):
    """Working space. Each array is flat float32, with BLOCKS values for each sample or window of a block.

    Arrays may be one and the same where the first is no longer needed, which helps long blocks to stay in the
    processor's cache: `spectra` and `products` for one query, `products` and `lower` for one channel, and `norms`
    and `upper` for both.
    """

    samples: np.ndarray
    bits: np.ndarray  # the samples as int32
    spectra: np.ndarray
    products: np.ndarray
    norms: np.ndarray  # of the centred windows, or their inverses. 0 for a flat window
    means: np.ndarray
    lower: np.ndarray  # bounds on the cost, summed over the channels
    upper: np.ndarray
    blocks: np.ndarray  # four rows of BLOCKS values, named below


CENTER, ENERGY, ERROR, LEAST = 0, BLOCKS, 2 * BLOCKS, 3 * BLOCKS


@inner_kernel
def _median(values: np.ndarray) -> float:
    for index in range(1, len(values)):
        while index and values[index - 1] > values[index]:
            values[index - 1], values[index] = values[index], values[index - 1]
            index -= 1
    return values[len(values) // 2]


@kernel
def robust_scale(series: np.ndarray) -> tuple[float, float]:
    """The median and the median absolute deviation of a sample, which neither spikes nor missing values sway."""
    sample, count = np.empty(SCALE_SAMPLES), 0
    for index in range(SCALE_SAMPLES):
        sample[count] = series[int(index * 0.6180339887 % 1 * len(series))]
        count += abs(sample[count]) < 1e290
    center, kept = _median(sample[:count]) if count else 0.0, 0
    for index in range(count):
        sample[kept] = abs(sample[index] - center)
        kept += sample[kept] > 1e-290
    return center, _median(sample[:kept]) if kept else 1.0


@kernel
def to_float32(series: np.ndarray, center: float, unit: float, out: np.ndarray, bits: np.ndarray) -> None:
    """Write (series − center) / unit. The lowest bit tells whether a sample differs from the one before it."""
    factor = 2 / unit
    for at in range(len(series)):
        value = (np.float64(series[at]) * 0.5 - center * 0.5) * factor
        out[at] = value if abs(value) < MAX_VALUE else np.nan
    for at in range(len(series) - 1):
        bits[at + 1] = bits[at + 1] & np.int32(-2) | np.int32(series[at + 1] != series[at])


@kernel
def each_to_float32(series: np.ndarray, starts: np.ndarray, out: np.ndarray, bits: np.ndarray) -> None:
    """`to_float32` with a scale of its own for each sequence, which normalised windows do not feel."""
    for index in range(len(starts) - 1):
        own = slice(starts[index], starts[index + 1])
        center, unit = robust_scale(series[own])
        to_float32(series[own], center, unit, out[own], bits[own])


@inner_kernel
def _transform(series: np.ndarray, starts: np.ndarray, twiddles: np.ndarray, work: Workspace) -> None:
    """Take the blocks from `starts` into the lanes, and fill their spectra, centers, energies and errors."""
    size, blocks = 4 * len(twiddles), work.blocks
    for block in range(BLOCKS):
        blocks[CENTER + block] = series[starts[block] + fft.WIDTH]
    center, energy = load(blocks, CENTER, BLOCKS), splat(np.float32(0), BLOCKS)
    for first in range(0, size, fft.WIDTH):
        for block in range(BLOCKS):  # the processor does not follow so many streams by itself
            prefetch(series, starts[block] + first + 4 * fft.WIDTH)
        transpose(series[first:], starts, work.samples[first * BLOCKS :], BLOCKS)
        transpose(series[first:], starts[fft.WIDTH :], work.samples[first * BLOCKS + fft.WIDTH :], BLOCKS)
        for at in range(first * BLOCKS, (first + fft.WIDTH) * BLOCKS, BLOCKS):
            values = load(work.samples, at, BLOCKS) - center
            store(work.spectra, at, values)
            energy += values * values
    store(blocks, ENERGY, energy)
    # The most that a dot product with a query of norm 1 is off by. Both blocks of a complex signal add to it.
    for block in range(BLOCKS):
        both = np.float64(blocks[ENERGY + block]) + blocks[ENERGY + (block ^ fft.WIDTH)]
        blocks[ERROR + block] = math.sqrt(both) * (16 + 4 * math.log2(size)) * 1.2e-7 + 1e-15
    fft.forward(work.spectra, twiddles)


@inner_kernel
def _window_moments(work: Workspace, length: int, hop: int, normalize: bool, upcoming: np.ndarray) -> None:
    """This reads little memory, so it also prefetches the `upcoming` samples."""
    center, inverse_length = load(work.blocks, CENTER, BLOCKS), 1 / length
    sums, squares, changes = splat(0.0, BLOCKS), splat(0.0, BLOCKS), splat(np.int32(0), BLOCKS)
    for at in range(0, (length - 1) * BLOCKS, BLOCKS):
        values = convert(load(work.samples, at, BLOCKS) - center, np.float64)
        sums, squares = sums + values, squares + values * values
        changes += load(work.bits, at, BLOCKS) & 1
    for at in range(0, hop * BLOCKS, BLOCKS):
        prefetch_far(upcoming, at)
        prefetch_far(upcoming, at + fft.WIDTH)
        last = at + (length - 1) * BLOCKS
        values = convert(load(work.samples, last, BLOCKS) - center, np.float64)
        sums, squares = sums + values, squares + values * values
        changes += (load(work.bits, last, BLOCKS) & 1) - (load(work.bits, at, BLOCKS) & 1)
        means = sums * inverse_length
        variation = convert(squares - sums * means, np.float32)
        if normalize:
            store(work.norms, at, select(changes == 0, 0, 1 / root(variation)))
        else:
            store(work.norms, at, variation)
            store(work.means, at, convert(means, np.float32))
        values = convert(load(work.samples, at, BLOCKS) - center, np.float64)
        sums, squares = sums - values, squares - values * values


@inner_kernel
def _add_costs(work: Workspace, queries: Queries, query: int, channel: int, hop: int) -> None:
    """Add a channel's bounds: on 1 − ρ where windows are normalised, and else on the squared distance."""
    length, norm, blocks = queries.lengths[query], queries.norms[query, channel], work.blocks
    center, energy, error = load(blocks, CENTER, BLOCKS), load(blocks, ENERGY, BLOCKS), load(blocks, ERROR, BLOCKS)
    # The most that rounding has moved a window's samples, as a distance.
    moved = (absolute(center) * math.sqrt(length) + root(energy)) * SAMPLE_ROUNDING + 1e-15
    # A flat series normalises to zeros, which is half as far from any other as an uncorrelated series is.
    uncorrelated, flat = (1.0, 0.5) if norm else (0.5, 0.0)
    if queries.flat_distances[query] > queries.max_distances[query]:  # a bound could not settle that tie
        flat = MAX_VALUE
    mean = convert(queries.means[query, channel] - convert(center, np.float64), np.float32)
    fixed = error + moved * 2 if queries.normalize else moved * moved + error * (2 * norm) + energy * 3e-11
    least = splat(np.float32(np.inf), BLOCKS)
    for at in range(0, hop * BLOCKS, BLOCKS):
        products, norms = load(work.products, at, BLOCKS), load(work.norms, at, BLOCKS)
        if queries.normalize:
            cost, slack = select(norms == 0, flat, uncorrelated - products * norms), fixed * norms + 2e-6
            slack = select(slack < 0.5, slack, np.inf)
        else:
            offsets = load(work.means, at, BLOCKS) - mean
            squares = offsets * offsets * length + absolute(norms) + norm * norm
            cost, slack = squares - products * (2 * norm), moved * 3 * root(squares) + squares * 2e-6 + fixed
        lower, upper = maximum(cost - slack, 0), cost + slack
        if channel:
            lower, upper = lower + load(work.lower, at, BLOCKS), upper + load(work.upper, at, BLOCKS)
        store(work.lower, at, lower)
        store(work.upper, at, upper)
        least = minimum(least, lower)
    store(blocks, LEAST, least)


class _Progress(NamedTuple):
    """For each query, as its windows are listed in ascending order."""

    runs: np.ndarray  # int64: the run that has been reached
    best_offsets: np.ndarray  # int64: of the best window since the last that was offered, or −1
    best_uppers: np.ndarray


@inner_kernel
def _rounding(queries: Queries) -> float:
    """Relative, of a distance whose cost is summed over the channels in float32."""
    return 2e-7 * (4 + queries.spectra.shape[1])


@inner_kernel
def _max_cost(queries: Queries, query: int, top: TopK) -> float:
    ratio = min(queries.max_distances[query], top.thresholds[queries.rows[query]]) / queries.scales[query]
    return (ratio * (1 + 2 * _rounding(queries))) ** 2


@inner_kernel
def _list_block(
    work: Workspace, block: int, start: int, hop: int, queries: Queries, query: int, progress: _Progress, top: TopK,
    found: np.ndarray,
) -> int:  # fmt: skip
    """Write the windows of a block that may be within the threshold, and count them. Well-spaced ones lower it."""
    runs, run, last_run = queries.runs, progress.runs[query], queries.first_runs[query + 1]
    scale, rounding = queries.scales[query], _rounding(queries)
    max_cost, count = _max_cost(queries, query, top), 0
    for index in range(hop):
        at, offset = np.uint64(index * BLOCKS + block), start + index
        if work.lower[at] > max_cost:
            continue
        while run < last_run and runs[run, 1] <= offset:
            run += 1
        if run == last_run or offset < runs[run, 0]:
            continue
        upper = math.sqrt(work.upper[at]) * (1 + rounding) * scale if work.upper[at] >= 0 else math.inf
        window = found[count]
        window.offset, window.query, window.upper = offset, query, upper
        window.lower = min(math.sqrt(work.lower[at]) * (1 - rounding) * scale, 1e308)
        count += 1
        best = progress.best_offsets[query]
        if best >= 0 and offset > best + queries.spacings[query]:
            offer(top, queries.rows[query], progress.best_uppers[query], 0)
            best, max_cost = -1, _max_cost(queries, query, top)
        if best < 0 or upper < progress.best_uppers[query]:
            progress.best_offsets[query], progress.best_uppers[query] = offset, upper
    progress.runs[query] = run
    return count


@kernel
def bound_windows(
    samples: np.ndarray,
    starts: np.ndarray,
    stop: int,
    queries: Queries,
    twiddles: np.ndarray,
    work: Workspace,
    top: TopK,
) -> np.ndarray:
    """The WINDOWs that may be within their query's threshold, ascending for each query.

    `samples` is (channels, time) from `to_float32`, and readable for a block past each of `starts`. The next tile's
    windows begin at `stop`. With several channels there must be one query.
    """
    samples, queries, twiddles, work, top = borrowed((samples, queries, twiddles, work, top))
    count, channels = len(queries.lengths), len(samples)
    hop = 4 * len(twiddles) - queries.lengths[count - 1] + 1
    progress = _Progress(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    for query in range(count):
        progress.runs[query], progress.best_offsets[query] = queries.first_runs[query], -1
    found, used, own_starts = np.empty(2 * hop, WINDOW), np.int64(0), np.empty(BLOCKS, np.int64)
    for first in range(0, len(starts), BLOCKS):
        for block in range(BLOCKS):
            own_starts[block] = starts[min(first + block, len(starts) - 1)]
        for channel in range(channels):
            _transform(samples[channel], own_starts, twiddles, work)
            next_start = own_starts[0] if channel + 1 < channels else starts[min(first + BLOCKS, len(starts) - 1)]
            upcoming = samples[(channel + 1) % channels, next_start:]
            for query in range(count):
                if query == 0 or queries.lengths[query] != queries.lengths[query - 1]:
                    _window_moments(work, queries.lengths[query], hop, queries.normalize, upcoming)
                fft.convolve(work.spectra, queries.spectra[query, channel], twiddles, work.products)
                _add_costs(work, queries, query, channel, hop)
                max_cost = _max_cost(queries, query, top)
                for block in range(min(BLOCKS, len(starts) - first) if channel == channels - 1 else 0):
                    if work.blocks[LEAST + block] > max_cost:
                        continue
                    if used + hop > len(found):
                        used = _prune(found, used, top.thresholds, queries.rows)
                        found = with_room(found, used, used + hop)
                    used += _list_block(
                        work, block, own_starts[block], hop, queries, query, progress, top, found[used:]
                    )
    for query in range(count):
        if 0 <= progress.best_offsets[query] < stop - queries.spacings[query]:
            offer(top, queries.rows[query], progress.best_uppers[query], 0)
    return found[: _prune(found, used, top.thresholds, queries.rows)]


@inner_kernel
def _prune(found: np.ndarray, used: int, thresholds: np.ndarray, rows: np.ndarray) -> int:
    kept = 0
    for index in range(used):
        if found[index].lower <= thresholds[rows[found[index].query]]:
            found[kept] = found[index]
            kept += 1
    return kept
