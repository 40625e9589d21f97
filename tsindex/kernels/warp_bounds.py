"""Lower bounds on DTW and LCSS from envelopes, in float32, for rows on their way into a Batch.

Both metrics are a least cost: for DTW the summed squares, and for LCSS minus the number of matches. A caller
writes a row to `batch.rows[lane]`, and its length and limit beside it. If `dtw_bound` or `lcss_bound` is within
the limit, the row keeps its lane, and `warp.fill_tables` settles all the lanes at once. Values, padding
included, must be finite and small enough that their squares add up.
"""

from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD, envelope, envelope_room, padded, reaches
from tsindex.kernels.lanes import load, maximum, minimum, select, splat, store, total

LANES = 32


class Batch(NamedTuple):
    """Up to LANES rows, and one thread's room to compare them with a query. All but `lengths` is float32."""

    rows: np.ndarray  # (LANES, channels, padded longest)
    lengths: np.ndarray  # (LANES,) int32
    limits: np.ndarray  # (LANES,): a cost above this is of no interest
    radii: np.ndarray  # (LANES,): for LCSS, the squared distance within which points match
    costs: np.ndarray  # (LANES,): the results; infinite where a table was abandoned
    row_shares: np.ndarray  # (runs + 1, LANES): the least that each run of PAD places of a row adds to its cost
    query_shares: np.ndarray  # likewise for the query, on top of those
    squares: np.ndarray  # (2, padded): for each place of the latest row and of the query, its gap to an envelope
    clamped: np.ndarray  # (1, padded): one channel of the latest row, moved into the envelope
    room: np.ndarray  # for `envelope`
    turned: np.ndarray  # (channels × PAD, LANES): a run of `rows`, transposed
    column: np.ndarray  # (query length + 1, LANES): the costs up to one place of the rows
    walls: np.ndarray  # (diagonals, LANES): infinite outside a lane's band, and else 0
    rests: np.ndarray  # (runs + 1, LANES): `query_shares`, summed from each run to the end


@kernel
def new_batch(channels: int, query_length: int, longest: int) -> Batch:
    size, query_size = padded(longest), padded(query_length)
    return Batch(
        np.zeros((LANES, channels, size), np.float32),
        np.zeros(LANES, np.int32),
        np.zeros(LANES, np.float32),
        np.zeros(LANES, np.float32),
        np.zeros(LANES, np.float32),
        np.zeros((size // PAD + 1, LANES), np.float32),
        np.zeros((query_size // PAD + 1, LANES), np.float32),
        np.empty((2, max(size, query_size)), np.float32),
        np.empty((1, max(size, query_size)), np.float32),
        envelope_room(query_length, longest),
        np.empty((channels * PAD, LANES), np.float32),
        np.empty((query_length + 1, LANES), np.float32),
        np.empty((query_length + longest, LANES), np.float32),
        np.empty((query_size // PAD + 1, LANES), np.float32),
    )


@inner_kernel
def _gaps(values: np.ndarray, start: int, sides: np.ndarray, low: int, high: int, size: int, squares: np.ndarray,
          at: int, add: bool, clamped: np.ndarray) -> float:  # fmt: skip
    """Set or add to `squares` the squared gaps from a series to an envelope, and sum them. Places are flat.

    `clamped` gets the series as moved into the envelope.
    """
    sums = splat(np.float32(0), PAD)
    for place in range(0, size, PAD):
        some = load(values, start + place, PAD)
        inside = minimum(maximum(some, load(sides, low + place, PAD)), load(sides, high + place, PAD))
        square = (some - inside) * (some - inside)
        sums += square
        store(squares, at + place, square + load(squares, at + place, PAD) if add else square)
        store(clamped, place, inside)
    return total(sums)


@kernel
def dtw_bound(batch: Batch, lane: int, query: np.ndarray, query_length: int, sides: np.ndarray, band: int) -> Any:
    """LB_Keogh, and while that is within the lane's limit, LB_Improved (Lemire 2009), channel by channel.

    `query` is (channels, padded length), and `sides` is its `query_envelope` for this row's length.
    """
    rows, squares, clamped, room = batch.rows, batch.squares, batch.clamped, batch.room
    zero = np.int64(0)  # a literal would compile each callee once more
    (channels, query_size), length, limit = query.shape, np.int64(batch.lengths[lane]), batch.limits[lane]
    (behind, ahead), size, second = reaches(query_length, length, band), padded(length), squares.shape[1]
    bound = np.float32(0)
    for channel in range(channels):
        start, low = (lane * channels + channel) * rows.shape[2], 2 * channel * size
        bound += _gaps(rows, start, sides, low, low + size, size, squares, zero, channel > 0, clamped)
        if bound > limit:
            return bound
        envelope(clamped, zero, length, behind, ahead, query_length, room)
        bound += _gaps(
            query, channel * query_size, room, zero, room.shape[1], query_size, squares, second, channel > 0, clamped
        )  # fmt: skip
        if bound > limit:
            return bound
    for run in range(size // PAD):
        batch.row_shares[run, lane] = total(load(squares, run * PAD, PAD))
    for run in range(query_size // PAD):
        batch.query_shares[run, lane] = total(load(squares, second + run * PAD, PAD))
    return bound


@kernel
def lcss_bound(batch: Batch, lane: int, query: np.ndarray, query_length: int, sides: np.ndarray, band: int) -> Any:
    """Minus the points within reach of the other side's envelope (Vlachos et al. 2003), for the side with fewer."""
    rows, squares, clamped, room = batch.rows, batch.squares, batch.clamped, batch.room
    zero = np.int64(0)  # a literal would compile each callee once more
    (channels, query_size), length, radius = query.shape, np.int64(batch.lengths[lane]), batch.radii[lane]
    (behind, ahead), size = reaches(query_length, length, band), padded(length)
    for channel in range(channels):
        start, low = (lane * channels + channel) * rows.shape[2], 2 * channel * size
        _gaps(rows, start, sides, low, low + size, size, squares, zero, channel > 0, clamped)
    none, bound = splat(np.float32(0), PAD), np.float32(0)
    for place in range(0, size, PAD):
        share = total(select(load(squares, place, PAD) <= radius, -1, none))
        share += np.float32(max(0, place + PAD - int(length)))  # the padding always lies within the envelope
        batch.row_shares[place // PAD, lane] = share
        bound += share
    if bound > batch.limits[lane]:
        return bound
    for channel in range(channels):
        envelope(rows, (lane * channels + channel) * rows.shape[2], length, behind, ahead, query_length, room)
        _gaps(query, channel * query_size, room, zero, room.shape[1], query_size, squares, zero, channel > 0, clamped)
    counts = none
    for place in range(0, query_size, PAD):
        counts += select(load(squares, place, PAD) <= radius, -1, none)
    return max(bound, total(counts) + np.float32(query_size - query_length))
