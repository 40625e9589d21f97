"""All pairs of windows, by SCAMP's recurrence along diagonals (Zimmerman et al., Matrix Profile XIV, 2019).

A *strip* is consecutive windows of one block. A tile pairs one strip, its rows, with a strip of columns in each lane
of a vector, so no step moves data between lanes. The inner loop takes four rows at a time, and asks only whether
any cell may beat its row's or its column's bound. The few cells that do become candidates, which are measured.

Arrays of *lines* are flat, and hold 64 bytes for each item: 8 lanes of float64, or 16 of float32.
"""

from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks, conditioned, may_be_nearest, steps
from tsindex.kernels.discovery.distances import distance, squared_limit, upper_bound, window_mean
from tsindex.kernels.discovery.neighbors import Nearest, record
from tsindex.kernels.simd import bits, line_lanes, load, lowest_bit, maximum, splat, store

PANEL = 64  # columns that all rows pass before the next; their lines fit a level 1 cache of 32 kB
SUM_RUN = 64  # terms of a dot product that are summed before they join the total; `margins32` counts on it
CANDIDATES = 1 << 14  # that wait to be measured. Most are beaten by then.
DF, DG, GAIN, MEAN = range(4)


class _Side(NamedTuple):
    """The rows of a tile with one lane, or its columns as lines."""

    strips: np.ndarray  # (lanes in use, 2)
    terms: np.ndarray  # (channels, 4: DF to MEAN, windows × lanes)
    samples: np.ndarray  # (channels, samples × lanes), conditioned
    first: np.ndarray  # (channels, length × lanes): each strip's first window, less its mean
    # A cell of two windows passes if its score is at least the `need` of one plus the `half` of the other.
    halves: np.ndarray  # half the energy less the margin; inf for a window that is no neighbour
    needs: np.ndarray  # that half less half the squared bound; inf for one that is no query
    edge: np.ndarray  # (channels, windows × all lanes): the covariance before each window's next cell


class _Tile(NamedTuple):
    blocks: Blocks
    roles: np.ndarray
    nearest: Nearest
    rows: _Side
    columns: _Side
    scores: np.ndarray  # (PANEL × 4 lines): Σ covariance × both gains − Σ level difference² / 2
    hits: np.ndarray  # (PANEL,): the columns whose scores may pass
    pairs: np.ndarray  # (CANDIDATES, 2): a query and its neighbour
    lower: np.ndarray  # (CANDIDATES,): their squared lower bounds
    waiting: np.ndarray  # (1,): how many there are


@inlined_kernel
def _line(array: np.ndarray, item: int) -> Any:
    return load(array, item * line_lanes(array), line_lanes(array))


@inlined_kernel
def _put(array: np.ndarray, item: int, line: Any) -> None:
    store(array, item * line_lanes(array), line)


@kernel
def aligned_zeros(size: int, like: np.ndarray) -> np.ndarray:
    """Aligned to a cache line."""
    found = np.zeros(size + 16, like.dtype)
    skip = -np.int64(found.ctypes.data) % 64 // like.itemsize
    return found[skip : skip + size]


@kernel
def _side(blocks: Blocks, strips: np.ndarray, lanes: int, like: np.ndarray) -> _Side:
    channels, length, size = len(blocks.values), blocks.length, 0
    for lane in range(len(strips)):
        size = max(size, strips[lane, 1] - strips[lane, 0])
    size = size // 8 * 8 + 8
    side = _Side(
        strips,
        aligned_zeros(channels * 4 * (size + 1) * lanes, like).reshape(channels, 4, -1),
        aligned_zeros(channels * (size + length) * lanes, like).reshape(channels, -1),
        aligned_zeros(channels * length * lanes, like).reshape(channels, -1),
        aligned_zeros(size * lanes, like),
        aligned_zeros(size * lanes, like),
        aligned_zeros(channels * size * line_lanes(like), like).reshape(channels, -1),
    )
    for lane in range(len(strips)):
        start, stop = strips[lane, 0], strips[lane, 1]
        block = blocks.block_of[start]
        for channel in range(channels):
            for offset in range(stop - start + length - 1):
                sample = conditioned(blocks, channel, block, start + offset)
                side.samples[channel, offset * lanes + lane] = sample
                if offset < length:
                    side.first[channel, offset * lanes + lane] = sample - blocks.means[channel, start]
            for offset in range(stop - start):
                at = offset * lanes + lane
                side.terms[channel, GAIN, at] = blocks.gains[channel, start + offset]
                if offset:  # a strip's first window takes no step: its edge holds the covariance itself
                    side.terms[channel, DF, at], side.terms[channel, DG, at] = steps(
                        blocks, channel, block, start + offset
                    )
    return side


@inlined_kernel
def _margin(tile: _Tile, window: int) -> float:
    return tile.blocks.margins[window] + (tile.blocks.margins32[window] if tile.scores.itemsize == 4 else 0.0)


@inlined_kernel
def _need(tile: _Tile, window: int, earliest: int) -> float:
    """For neighbours from `earliest` on."""
    if not tile.roles[window] & QUERY or tile.nearest.copies[window] <= earliest:
        return np.inf
    limit = squared_limit(tile.blocks, tile.nearest.bounds[window])
    return (tile.blocks.energies[window] - _margin(tile, window) - limit) / 2


@inner_kernel
def _prepare(tile: _Tile, side: _Side, lanes: int, earliest: int) -> None:
    """Set what depends on the other side, or on the bounds."""
    blocks, origin = tile.blocks, tile.blocks.block_of[tile.rows.strips[0, 0]]
    for at in range(len(side.needs)):
        side.needs[at] = side.halves[at] = np.inf
    for lane in range(len(side.strips)):
        start = side.strips[lane, 0]
        for window in range(start, side.strips[lane, 1]):
            at = (window - start) * lanes + lane
            side.needs[at] = _need(tile, window, earliest)
            if tile.roles[window] & NEIGHBOR:
                side.halves[at] = (blocks.energies[window] - _margin(tile, window)) / 2
            for channel in range(0 if blocks.normalize else len(blocks.values)):
                side.terms[channel, MEAN, at] = window_mean(blocks, channel, window, origin)


@inlined_kernel
def _product(lines: np.ndarray, scalars: np.ndarray, term: int, shift: int, lines_slide: bool) -> Any:
    if lines_slide:
        return _line(lines, term + shift) * scalars[np.uint64(term)]
    return _line(lines, term) * scalars[np.uint64(term + shift)]


@inlined_kernel
def _sliding_dots(lines: np.ndarray, scalars: np.ndarray, length: int, lines_slide: bool, out: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] = 0
    zero = _line(out, 0)
    for run in range(0, length, SUM_RUN):
        for at in range(0, len(out) // line_lanes(out), 8):
            a = b = c = d = e = f = g = h = zero
            for term in range(run, min(run + SUM_RUN, length)):
                a += _product(lines, scalars, term, at, lines_slide)
                b += _product(lines, scalars, term, at + 1, lines_slide)
                c += _product(lines, scalars, term, at + 2, lines_slide)
                d += _product(lines, scalars, term, at + 3, lines_slide)
                e += _product(lines, scalars, term, at + 4, lines_slide)
                f += _product(lines, scalars, term, at + 5, lines_slide)
                g += _product(lines, scalars, term, at + 6, lines_slide)
                h += _product(lines, scalars, term, at + 7, lines_slide)
            for shift, summed in enumerate((a, b, c, d, e, f, g, h)):
                _put(out, at + shift, _line(out, at + shift) + summed)


@inlined_kernel
def _four(array: np.ndarray, at: int) -> tuple:
    index = np.uint64(at)
    return array[index], array[index + np.uint64(1)], array[index + np.uint64(2)], array[index + np.uint64(3)]


@inlined_kernel
def _advance(tile: _Tile, channel: int, row: int, start: int, stop: int, apart: int, alone: bool) -> int:
    """Take one channel of four rows through a panel. The last channel lists the hits in `apart` lanes, and counts them.

    `alone` is a constant: this is the only channel, and it is normalised. Scores then stay in registers.
    """
    rows, columns, scores = tile.rows, tile.columns, tile.scores
    left, above = rows.edge[channel], columns.edge[channel]
    dfs, dgs, gains = columns.terms[channel, DF], columns.terms[channel, DG], columns.terms[channel, GAIN]
    df, dg = _four(rows.terms[channel, DF], row), _four(rows.terms[channel, DG], row)
    gain, levels = _four(rows.terms[channel, GAIN], row), _four(rows.terms[channel, MEAN], row)
    need, half = min(_four(rows.needs, row)), min(_four(rows.halves, row))
    a, b, c, d = _line(left, row + 1), _line(left, row + 2), _line(left, row + 3), _line(left, row + 4)
    count = 0
    for column in range(start, stop):
        their_df, their_dg, their_gain = _line(dfs, column), _line(dgs, column), _line(gains, column)
        before = _line(above, column)
        _put(above, column, d)
        d = c + their_df * dg[3] + their_dg * df[3]
        c = b + their_df * dg[2] + their_dg * df[2]
        b = a + their_df * dg[1] + their_dg * df[1]
        a = before + their_df * dg[0] + their_dg * df[0]
        parts = a * gain[0], b * gain[1], c * gain[2], d * gain[3]
        at = 4 * (column - start)
        if alone:
            best = maximum(maximum(parts[0], parts[1]), maximum(parts[2], parts[3])) * their_gain
        else:
            best = splat(scores.dtype.type(-np.inf), line_lanes(scores))
            for below in range(4):
                score = parts[below] * their_gain
                if not tile.blocks.normalize:
                    difference = _line(columns.terms[channel, MEAN], column) - levels[below]
                    score -= difference * difference * 0.5
                if channel:
                    score += _line(scores, at + below)
                _put(scores, at + below, score)
                best = maximum(best, score)
            if channel < len(rows.edge) - 1:
                continue
        if bits((best >= _line(columns.halves, column) + need) | (best >= _line(columns.needs, column) + half)) & apart:
            tile.hits[count] = column
            count += 1
            for below in range(4 if alone else 0):
                _put(scores, at + below, parts[below] * their_gain)
    for below, last in enumerate((a, b, c, d)):
        _put(left, row + 1 + below, last)
    return count


@inner_kernel
def _measure(tile: _Tile) -> None:
    """Measure the waiting candidates that no later one has beaten."""
    nearest = tile.nearest
    for index in range(tile.waiting[0]):
        if nearest.stop[0]:
            break
        query, other = tile.pairs[index, 0], tile.pairs[index, 1]
        if tile.lower[index] <= squared_limit(tile.blocks, nearest.bounds[query]) and other < nearest.copies[query]:
            record(nearest, query, other, distance(tile.blocks, query, other))
    tile.waiting[0] = 0


@inlined_kernel
def _offer(tile: _Tile, query: int, other: int, squared: float, margin: float) -> None:
    bounds = tile.nearest.bounds
    if may_be_nearest(tile.blocks, tile.roles, query, other) and other < tile.nearest.copies[query]:
        if squared - margin > squared_limit(tile.blocks, bounds[query]):
            return
        bounds[query] = min(bounds[query], upper_bound(tile.blocks, squared + margin))
        at = tile.waiting[0]
        tile.pairs[at, 0], tile.pairs[at, 1], tile.lower[at] = query, other, squared - margin
        tile.waiting[0] = at + 1


@inner_kernel
def _take_hits(tile: _Tile, first_row: int, start: int, count: int, apart: int) -> None:
    rows, columns, lanes = tile.rows, tile.columns, line_lanes(tile.scores)
    for hit in range(count):
        column = tile.hits[hit]
        if tile.waiting[0] > CANDIDATES - 8 * lanes:
            _measure(tile)
        for row in range(first_row, first_row + 4):
            at, one = 4 * (column - start) + row - first_row, rows.strips[0, 0] + row
            scores = _line(tile.scores, at)
            for_row = scores >= _line(columns.halves, column) + rows.needs[row]
            passing = bits(for_row | (scores >= _line(columns.needs, column) + rows.halves[row])) & apart
            while passing:
                lane = lowest_bit(passing)
                passing &= passing - np.uint64(1)
                other = columns.strips[lane, 0] + column
                if abs(one - other) < tile.blocks.length:
                    continue
                squared = tile.blocks.energies[one] + tile.blocks.energies[other] - 2.0 * tile.scores[at * lanes + lane]
                margin = _margin(tile, one) + _margin(tile, other)
                _offer(tile, one, other, squared, margin)
                _offer(tile, other, one, squared, margin)
                rows.needs[row] = _need(tile, one, columns.strips[0, 0])
                columns.needs[column * lanes + lane] = _need(tile, other, one)


@inner_kernel
def _walk_tile(tile: _Tile) -> None:
    rows, columns, length, lanes = tile.rows, tile.columns, tile.blocks.length, line_lanes(tile.scores)
    first, width = rows.strips[0, 0], len(columns.needs) // lanes
    yes, no = np.bool_(True), np.bool_(False)  # numba would compile a callee again for each literal
    _prepare(tile, rows, np.int64(1), columns.strips[0, 0])
    _prepare(tile, columns, np.int64(lanes), first)
    for channel in range(len(rows.edge)):
        _sliding_dots(columns.first[channel], rows.samples[channel], length, no, rows.edge[channel])
        _sliding_dots(columns.samples[channel], rows.first[channel], length, yes, columns.edge[channel])
    near = np.uint64(0)  # the lanes whose strips overlap the rows
    for lane in range(len(columns.strips)):
        if columns.strips[lane, 0] - length < rows.strips[0, 1] and first - length < columns.strips[lane, 1]:
            near |= np.uint64(1 << lane)
    for start in range(0, width, PANEL):
        if tile.nearest.stop[0]:
            return
        stop = min(start + PANEL, width)
        for row in range(0, rows.strips[0, 1] - first, 4):
            apart, doubtful = np.uint64(0xFFFF), near
            while doubtful:
                lag = columns.strips[lowest_bit(doubtful), 0] - (first + row)
                if lag + start - 3 > -length and lag + stop <= length:
                    apart ^= np.uint64(1 << lowest_bit(doubtful))
                doubtful &= doubtful - np.uint64(1)
            count = np.int64(0)
            if len(rows.edge) == 1 and tile.blocks.normalize:
                count = _advance(tile, np.int64(0), row, start, stop, apart, yes)
            else:
                for channel in range(len(rows.edge)):
                    count = _advance(tile, channel, row, start, stop, apart, no)
            if count:
                _take_hits(tile, row, start, count, apart)


@kernel
def walk(
    blocks: Blocks, roles: np.ndarray, nearest: Nearest, rows: np.ndarray, columns: np.ndarray, like: np.ndarray
) -> None:
    """Pair each strip of `rows` with the ascending strips of `columns`, at most one a lane, in the dtype of `like`."""
    lanes = line_lanes(like)
    column_side = _side(blocks, columns, np.int64(lanes), like)
    scratch = aligned_zeros(np.int64(PANEL * 4 * lanes), like), np.empty(PANEL, np.int64)
    candidates = np.empty((CANDIDATES, 2), np.int64), np.empty(CANDIDATES), np.zeros(1, np.int64)
    for index in range(len(rows)):
        if nearest.stop[0]:
            return
        row_side = _side(blocks, rows[index : index + 1], np.int64(1), like)
        tile = _Tile(blocks, roles, nearest, row_side, column_side, *scratch, *candidates)
        _walk_tile(tile)
        if index == len(rows) - 1:
            _measure(tile)
