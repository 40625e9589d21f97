"""Which places of two series DTW or LCSS pairs up, for showing a match."""

import math

import numpy as np

from tsindex.kernels import tables
from tsindex.metrics import DTW, LCSS
from tsindex.search.tables import Rule, check_size, stretches

KEPT_CELLS = 1 << 22  # a table up to this size is kept whole


def pairs(query: np.ndarray, row: np.ndarray, metric: DTW | LCSS) -> np.ndarray:
    """The (query place, row place) pairs on the best DTW path, or those that LCSS matches: (pairs, 2), ascending.

    Both series are (time, channels), and finite, as they are compared.
    """
    rule = Rule.of(metric, len(query))
    check_size(len(query), len(row), query.shape[1], rule.band)
    forwards = tables.laid_out(np.array(query.T, np.float64, order="C"), False)
    backwards = tables.laid_out(np.array(row.T, np.float64, order="C"), True)
    cost, found = _walk(forwards, backwards, len(query), len(row), rule)
    if again := rule.rescaled(cost):
        found = _walk(forwards, backwards, len(query), len(row), again)[1]
    return found


def _walk(query: np.ndarray, row: np.ndarray, query_length: int, length: int, rule: Rule) -> tuple[float, np.ndarray]:
    """The cost and the pairs. Of a large table, two antidiagonals before each block are kept to fill it again."""
    count = query_length + length - 1
    width = tables.new_table(3, query_length, length, rule.band, rule.radius).shape[1]
    block = min(count, max(math.isqrt(2 * count), KEPT_CELLS // width))
    table = tables.new_table(block + 2, query_length, length, rule.band, rule.radius)

    def fill(start: int) -> float:
        return [
            tables.advance(query, row, *rule, table, stretch.start, stretch.stop)
            for stretch in stretches(len(query), table, start, min(start + block, count))
        ][-1]

    def before(start: int) -> list[int]:
        return [(start - 2) % len(table), (start - 1) % len(table)]

    kept, cost = [], math.nan
    for start in range(0, count, block):
        kept.append((start, table[before(start)]))
        cost = fill(start)
    cell = np.array([query_length - 1, length - 1], np.int64)
    pieces: list[np.ndarray] = []
    for start, lines in reversed(kept):
        if pieces:
            table[before(start)] = lines
            fill(start)
        pieces.append(tables.trace(query, row, *rule, table, start, cell))
    return cost, np.concatenate(pieces)[::-1].copy()
