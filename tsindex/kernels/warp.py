"""The DTW and LCSS tables of one query and a Batch of rows, in float32, with a row in each vector lane."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD, padded, reaches
from tsindex.kernels.lanes import I32, address, bits, load, minimum, primitive, select, splat, store
from tsindex.kernels.warp_bounds import LANES, Batch

MOST_CELLS = 1 << 25  # in one row's table, times its channels, for a call that Ctrl-C can wait for


@primitive
def _transpose(typing: Any, source: Any, place: Any, stride: Any, target: Any, at: Any) -> Any:
    """Write 8 × 8 float32, whose lines lie `stride` apart from a flat place, transposed and LANES apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, kinds = ir.VectorType(ir.FloatType(), 8), signature.args

        def line(array: int, step: Any, number: int) -> Any:
            flat = builder.add(values[array + 1], builder.mul(step, step.type(number)))
            return address(context, builder, (kinds[array], types.intp), (values[array], flat), vector)

        lines = [builder.load(line(0, values[2], number), align=1, typ=vector) for number in range(8)]
        for bit in (4, 2, 1):  # exchange one bit of the line's number with that bit of the lane's
            for first in (number for number in range(8) if not number & bit):
                low = [lane - bit + 8 if lane & bit else lane for lane in range(8)]
                pair = lines[first], lines[first + bit]
                for number, picks in ((first, low), (first + bit, [pick + bit for pick in low])):
                    lines[number] = builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(I32, 8), picks))
        for number in range(8):
            builder.store(lines[number], line(3, values[2].type(LANES), number), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp), emit


@kernel
def rounding(channels: int, query_length: int, length: int) -> float:
    """The relative error of the root of a float32 DTW cost or bound, against exact arithmetic on its input."""
    return 1e-7 * (query_length + length + channels + 32)


@inner_kernel
def _squares(turned: np.ndarray, step: int, query: np.ndarray, place: int):  # type: ignore[no-untyped-def]
    """The squared distance, over the channels after the first, from one place of the rows to one of the query."""
    squares = splat(np.float32(0), LANES)
    for channel in range(1, len(query)):
        gap = load(turned, (channel * PAD + step) * LANES, LANES) - query[np.uint64(channel), np.uint64(place)]
        squares += gap * gap
    return squares


@kernel
def fill_tables(batch: Batch, count: int, query: np.ndarray, query_length: int, band: int, lcss: bool) -> None:
    """Set `batch.costs` for the first `count` lanes, each of which has been through its bound.

    A cost is infinite only if it is above its lane's limit. Work stops once that is sure of every lane. Rows may
    differ in length; the work is that of the union of their bands.
    """
    rows, turned, column, walls, rests = batch.rows, batch.turned, batch.column, batch.walls, batch.rests
    channels, stride = rows.shape[1:]
    shortest = longest = batch.lengths[0] + 0  # as int64
    for lane in range(1, count):
        shortest, longest = min(shortest, batch.lengths[lane]), max(longest, batch.lengths[lane])
    behind, ahead = reaches(query_length, shortest, band)[0], reaches(query_length, longest, band)[1]
    zero, infinite = splat(np.float32(0), LANES), splat(np.float32(np.inf), LANES)
    outside, plain = zero if lcss else infinite, channels == 1 and shortest == longest
    for lane in range(0 if plain else count):
        own_behind, own_ahead = reaches(query_length, np.int64(batch.lengths[lane]), band)
        for offset in range(-ahead, behind + 1):
            walls[offset + ahead, lane] = 0 if -own_ahead <= offset <= own_behind else np.inf
    lengths, limits, radii = load(batch.lengths, 0, LANES), load(batch.limits, 0, LANES), load(batch.radii, 0, LANES)
    rest = zero
    for run in range(padded(query_length) // PAD - 1, -1, -1):
        store(rests, run * LANES, rest)
        rest += zero if lcss else load(batch.query_shares, run * LANES, LANES)
    for place in range(query_length + 1):
        store(column, place * LANES, outside)

    costs, alive = infinite, (np.uint64(1) << np.uint64(count)) - np.uint64(1)
    first = last = 0
    for start in range(0, longest, PAD):
        for channel in range(channels):
            for lane in range(0, LANES, 8):
                for step in range(0, PAD, 8):
                    source = (lane * channels + channel) * stride + start + step
                    _transpose(rows, source, channels * stride, turned, (channel * PAD + step) * LANES + lane)
        for time in range(start, min(start + PAD, longest)):
            # column[place + 1] is the cost up to `place` of the query: at `time` − 1 before, and at `time` after.
            first, last = max(0, time - ahead), min(query_length, time + behind + 1)
            values, cost = load(turned, (time - start) * LANES, LANES), outside
            diagonal = load(column, first * LANES, LANES) if time else zero
            if plain and not lcss:
                for place in range(first, last):
                    gap, before = values - query[0, np.uint64(place)], load(column, (place + 1) * LANES, LANES)
                    cost, diagonal = minimum(minimum(diagonal, before), cost) + gap * gap, before
                    store(column, (place + 1) * LANES, cost)
            elif plain:
                for place in range(first, last):
                    gap, before = values - query[0, np.uint64(place)], load(column, (place + 1) * LANES, LANES)
                    diagonal += select(gap * gap <= radii, -1, zero)
                    cost, diagonal = minimum(minimum(diagonal, before), cost), before
                    store(column, (place + 1) * LANES, cost)
            else:
                for place in range(first, last):
                    gap, before = values - query[0, np.uint64(place)], load(column, (place + 1) * LANES, LANES)
                    square = load(walls, (place - time + ahead) * LANES, LANES) + gap * gap
                    if channels > 1:
                        square += _squares(turned, time - start, query, place)
                    if lcss:
                        cost = minimum(minimum(diagonal + select(square <= radii, -1, zero), before), cost)
                    else:
                        cost = minimum(minimum(diagonal, before), cost) + square
                    store(column, (place + 1) * LANES, cost)
                    diagonal = before
            if time + 1 >= shortest:
                costs = select(lengths == time + 1, load(column, query_length * LANES, LANES), costs)

        least = infinite
        for place in range(first, last):
            least = minimum(least, load(column, (place + 1) * LANES, LANES) + load(rests, place // PAD * LANES, LANES))
        for later in range(start + PAD, longest, PAD):
            least += select(lengths > later, load(batch.row_shares, later // PAD * LANES, LANES), zero)
        alive &= bits(least <= limits) & bits(lengths > start + PAD)
        if not alive:
            break
    store(batch.costs, 0, costs)
