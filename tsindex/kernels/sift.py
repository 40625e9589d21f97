"""The second pass over levels for DTW and LCSS: envelope bounds, then tables in lanes, with margins for error."""

import math

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import query_envelope, table_cells
from tsindex.kernels.levels import TINY, Frame, Levels, decode, in_frame, threshold_in
from tsindex.kernels.survey import fetch_ahead, offer_each
from tsindex.kernels.warp import MOST_CELLS, fill_tables, rounding
from tsindex.kernels.warp_bounds import LANES, Batch, dtw_bound, lcss_bound, new_batch


@inner_kernel
def _distance(cost: float, error: float, frame: Frame, length: int, lcss: bool, side: int) -> float:
    """The least (`side` −1) or greatest (+1) distance for a cost, where `error` bounds that of a pair of points."""
    cost, length = np.float64(cost), np.int64(length)  # type: ignore[assignment]
    if lcss:  # the error went into the radius
        return (min(frame.length, length) + cost) / min(frame.length, length)
    slack, steps = rounding(len(frame.centres), frame.length, length), frame.length + length
    return max(0.0, math.sqrt(cost) * (1 + side * slack) + side * error * math.sqrt(steps)) / frame.scale


@inner_kernel
def _limit(threshold: float, error: float, frame: Frame, length: int, lcss: bool) -> float:
    """A cost above this is a distance above the threshold."""
    if lcss:
        return (threshold - 1) * min(frame.length, length) + 0.25
    slack, steps = rounding(len(frame.centres), frame.length, length), frame.length + length
    return ((threshold_in(threshold, frame.scale) + error * math.sqrt(steps)) * (1 + 2 * slack)) ** 2


@inner_kernel
def _radius(epsilon: float, error: float, frame: Frame, side: int) -> float:
    """The square within which points may match (`side` +1), or surely match (−1)."""
    reach = epsilon * frame.scale * (1 + side * 1e-7 * (len(frame.centres) + 8)) + side * (error + TINY)
    return min(reach * reach, 1e38) if reach > 0 else -1.0


@inner_kernel
def _settle(batch: Batch, count: int, held: np.ndarray, errors: np.ndarray, starts: np.ndarray, frame: Frame,
            band: int, epsilon: float, heap: np.ndarray, threshold: np.ndarray,
            lowers: np.ndarray) -> None:  # fmt: skip
    """Fill the tables of the entries `held` in the lanes, list those within the threshold, and lower it."""
    lcss, below, above, promising = epsilon >= 0, np.int64(-1), np.int64(1), False
    fill_tables(batch, count, frame.query, frame.length, band, lcss)
    for lane in range(count):
        lower = _distance(batch.costs[lane], errors[lane], frame, batch.lengths[lane], lcss, below)
        if batch.costs[lane] <= batch.limits[lane] and lower <= threshold[0]:
            lowers[held[lane]] = lower
            promising |= heap.size > 0 and lower < threshold[0]
    if not promising:
        return
    if lcss:  # the points that may match give the lower bound, and those that surely do the upper
        for lane in range(count):
            batch.radii[lane] = _radius(epsilon, errors[lane], frame, below)
        fill_tables(batch, count, frame.query, frame.length, band, lcss)
    for lane in range(count):
        upper = _distance(batch.costs[lane], errors[lane], frame, batch.lengths[lane], lcss, above)
        offer_each(heap, threshold, upper, starts[held[lane] + 1] - starts[held[lane]])


@kernel
def sift_warping(levels: Levels, slots: np.ndarray, starts: np.ndarray, entries: np.ndarray, bounds: np.ndarray,
                 frame: Frame, band: int, epsilon: float, heap: np.ndarray, threshold: np.ndarray,
                 lowers: np.ndarray) -> tuple:  # fmt: skip
    """As `sift_lp`, for ascending `entries`; an `epsilon` below 0 means DTW. Counts the rows read and the tables."""
    values, places, scales, query, centres = levels.values, levels.places, levels.scales, frame.query, frame.centres
    channels, lcss = len(query), epsilon >= 0
    batch = new_batch(channels, frame.length, places[slots[entries[-1]], 0])
    held, errors, sides = np.empty(LANES, np.int64), np.empty(LANES), np.empty((0, 0, 0), np.float32)
    length, count = np.int64(-1), np.int64(0)  # literals would compile each callee once more
    large, read, tabled = False, 0, count
    for turn in range(len(entries) + 1):
        last = turn == len(entries)
        entry = entries[turn - last]
        slot = slots[entry]
        # Lanes share the union of their bands, which must stay near the width of each.
        first = batch.lengths[0]
        apart = places[slot, 0] - first > 16 + band + abs(first - frame.length) // 2
        if count == LANES or (count and (last or apart)):
            _settle(batch, count, held, errors, starts, frame, band, epsilon, heap, threshold, lowers)
            count, tabled = np.int64(0), tabled + count
        fetch_ahead(levels, slots, entries, turn)
        if last or bounds[entry] > threshold_in(threshold[0], frame.scale):
            continue
        if places[slot, 0] != length:
            length = places[slot, 0]
            sides = query_envelope(query, frame.length, length, band)
            large = table_cells(frame.length, length, band) * channels > MOST_CELLS
        error, read = 0.0, read + 1
        for channel in range(channels):
            offset, step, own = in_frame(scales, slot, channel, centres, frame.scale)
            at = (count * channels + channel) * batch.rows.shape[2]
            decode(values, places[slot, 1] + channel * length, length, offset, step, batch.rows, at)
            error += (own + frame.error) ** 2
        if error == math.inf:
            lowers[entry] = bounds[entry] / frame.scale
            continue
        error = math.sqrt(error)
        batch.lengths[count], batch.limits[count] = length, _limit(threshold[0], error, frame, length, lcss)
        if lcss:
            batch.radii[count] = _radius(epsilon, error, frame, np.int64(1))
            bound = lcss_bound(batch, count, query, frame.length, sides, band)
        else:
            bound = dtw_bound(batch, count, query, frame.length, sides, band)
        if bound > batch.limits[count]:
            continue
        if large:
            lowers[entry] = _distance(bound, error, frame, batch.lengths[count], lcss, np.int64(-1))
        else:
            held[count], errors[count], count = entry, error, count + 1
    return read, tabled
