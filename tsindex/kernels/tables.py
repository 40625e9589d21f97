"""The exact DTW and LCSS table of one pair, in float64, by antidiagonals: the cells of one are independent.

A cell holds a least cost: for DTW the summed squares, and for LCSS minus the number of matches. Antidiagonal d
has the cells (i, d − i) for i from `low` to `high`, and lies in `table[d % len(table)]` from place 1, between
two cells that stand for all outside the band.
"""

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.envelopes import reaches
from tsindex.kernels.lanes import load, maximum, minimum, select, splat, store

WIDTH = 8  # lanes; series and tables have this much room after their ends


@kernel
def extent(diagonal: int, query_length: int, length: int, behind: int, ahead: int) -> tuple[int, int]:
    """The lowest and the highest place of the query on an antidiagonal. With a band of 0, odd ones are empty."""
    low = max(0, diagonal - length + 1, (diagonal - ahead + 1) >> 1)
    return low, min(query_length - 1, diagonal, (diagonal + behind) >> 1)


@kernel
def laid_out(series: np.ndarray, backwards: bool) -> np.ndarray:
    """(channels, time) values as `advance` takes them: the query forwards, and the row backwards."""
    channels, length = series.shape
    result = np.zeros((channels, length + WIDTH))
    for channel in range(channels):
        for place in range(length):
            result[channel, length - 1 - place if backwards else place] = series[channel, place]
    return result


@kernel
def new_table(depth: int, query_length: int, length: int, band: int, radius: float) -> np.ndarray:
    """Room for the latest `depth` antidiagonals, which is at least 3, as it is before the first."""
    behind, ahead = reaches(query_length, length, band)
    width = min(query_length, length, (behind + ahead) // 2 + 1)
    table = np.full((depth, width + WIDTH + 2), np.inf if radius < 0 else 0.0)
    table[depth - 2, 0] = 0
    return table


@kernel
def advance(query: np.ndarray, row: np.ndarray, band: int, scale: float, radius: float, table: np.ndarray,
            start: int, stop: int) -> float:  # fmt: skip
    """Fill the antidiagonals from `start` to `stop`, and return the first cell of the last.

    Differences are multiplied by `scale`. Points match where their square is within `radius`; below 0 means DTW.
    """
    query_length, length = query.shape[1] - WIDTH, row.shape[1] - WIDTH
    (behind, ahead), (depth, size) = reaches(query_length, length, band), table.shape
    outside, zero = np.inf if radius < 0 else 0.0, splat(0.0, WIDTH)
    line, previous, earlier = start % depth, (start - 1) % depth, (start - 2) % depth
    previous_low = extent(start - 1, query_length, length, behind, ahead)[0]
    earlier_low = extent(start - 2, query_length, length, behind, ahead)[0]
    for diagonal in range(start, stop):
        low, high = extent(diagonal, query_length, length, behind, ahead)
        for place in range(low, high + 1, WIDTH):
            squares = zero
            for channel in range(len(query)):
                values = load(row, channel * row.shape[1] + length - 1 - diagonal + place, WIDTH)
                gap = (values - load(query, channel * query.shape[1] + place, WIDTH)) * scale
                # `maximum` keeps the product from fusing with the sum, so every processor rounds alike.
                squares += maximum(gap * gap, 0)
            at = previous * size + place - previous_low
            beside = minimum(load(table, at, WIDTH), load(table, at + 1, WIDTH))
            corner = load(table, earlier * size + place - earlier_low, WIDTH)
            if radius < 0:
                cost = minimum(beside, corner) + squares
            else:
                cost = minimum(beside, corner + select(squares <= radius, -1, zero))
            store(table, line * size + place - low + 1, cost)
        table[line, 0] = table[line, high - low + 2] = outside
        line, previous, earlier = line + 1 if line + 1 < depth else 0, line, previous
        previous_low, earlier_low = low, previous_low
    return table[previous, 1]


@kernel
def whole_tables(query: np.ndarray, rows: np.ndarray, band: int, scale: float, radius: float) -> np.ndarray:
    """The cost from (channels, time) to each of (rows, channels, time), in one call: for small tables."""
    query_length, length = query.shape[1], rows.shape[2]
    forwards, costs = laid_out(query, np.bool_(False)), np.empty(len(rows))
    for row in range(len(rows)):
        table = new_table(np.int64(3), query_length, length, band, radius)
        backwards = laid_out(rows[row], np.bool_(True))
        costs[row] = advance(forwards, backwards, band, scale, radius, table, np.int64(0), query_length + length - 1)
    return costs


@kernel
def trace(query: np.ndarray, row: np.ndarray, band: int, scale: float, radius: float, table: np.ndarray,
          start: int, cell: np.ndarray) -> np.ndarray:  # fmt: skip
    """Walk back from `cell`, a (query, row) pair of places, and leave it at the first before antidiagonal `start`.

    `table` holds the antidiagonals from `start` − 2. Returns the pairs passed, or for LCSS those that match.
    """
    query_length, length = query.shape[1] - WIDTH, row.shape[1] - WIDTH
    behind, ahead = reaches(query_length, length, band)
    place, time = cell[0], cell[1]
    pairs, used = np.empty((len(table), 2), np.int64), 0
    while place + time >= start and min(place, time) >= 0:
        square = 0.0
        for channel in range(len(query)):
            gap = (row[channel, length - 1 - time] - query[channel, place]) * scale
            square += gap * gap
        if radius < 0 or square <= radius:
            pairs[used, 0], pairs[used, 1], used = place, time, used + 1
        best, move = np.nan, (1, 1)
        for up, left in ((1, 1), (1, 0), (0, 1)):
            diagonal = place - up + time - left
            low, high = extent(diagonal, query_length, length, behind, ahead)
            if low <= place - up <= high and not table[diagonal % len(table), place - up - low + 1] >= best:
                best, move = table[diagonal % len(table), place - up - low + 1], (up, left)
        if square <= radius:
            move = (1, 1)
        place, time = place - move[0], time - move[1]
    cell[0], cell[1] = place, time
    return pairs[:used]
