"""Exact DTW and LCSS distances between float64 series, at any scale and in steps that Ctrl-C can interrupt."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError
from tsindex.kernels import envelopes, series, tables, threads
from tsindex.metrics import DTW, LCSS

CALL_CELLS = 1 << 26  # for one call of a kernel
THREAD_CELLS = 1 << 19  # fewer are filled before a second thread wakes
DIAGONAL_CELLS = 32  # what an antidiagonal costs, however short


class Rule(NamedTuple):
    """What the kernels need of a metric, in the order that they take it."""

    band: int
    scale: float  # of the differences, so that the squares that matter neither overflow nor vanish
    radius: float  # the largest scaled square at which points match; −1 for DTW

    @classmethod
    def of(cls, metric: DTW | LCSS, query_length: int) -> "Rule":
        band = min(metric.band_for(query_length), limits.LENGTH)
        if isinstance(metric, DTW):
            return cls(band, 1.0, -1.0)
        scale = series.unit_scale(max(metric.epsilon, math.ulp(0)))
        reach = metric.epsilon * scale
        radius = reach * reach
        while radius < math.inf and math.sqrt(above := math.nextafter(radius, math.inf)) <= reach:
            radius = above
        return cls(band, scale, radius)

    def rescaled(self, cost: float) -> "Rule | None":
        """The rule to try again with, if a DTW cost has left the range in which float64 is precise."""
        if self.radius >= 0 or 1e-280 < cost < math.inf:
            return None
        return self._replace(scale=2.0 ** (600 if cost < 1 else -600))


def fits(cells: int) -> bool:
    return cells <= limits.WARPING_CELLS


def check_size(query_length: int, length: int, channels: int, band: int, other: str = "a sequence") -> None:
    """Refuse a table past the limit."""
    cells = envelopes.table_cells(query_length, length, band) * channels
    if not fits(cells):
        raise InputError(
            f"comparing the query, of length {query_length:,}, with {other} of length {length:,} within a band of "
            f"{band:,} takes a table of {cells:,} cells, and the limit is {limits.WARPING_CELLS:,}; use a narrower "
            "band, resample with length= in create or reindex, or use find to look inside long sequences"
        )


def stretches(channels: int, table: np.ndarray, start: int, stop: int) -> Iterator[range]:
    """Antidiagonals `start` to `stop` of a table, cut into the work of one call each."""
    size = max(1, CALL_CELLS // (max(table.shape[1], DIAGONAL_CELLS) * channels))
    return (range(first, min(first + size, stop)) for first in range(start, stop, size))


def _long_cost(query: np.ndarray, row: np.ndarray, rule: Rule) -> float:
    lengths, cost = (query.shape[1], row.shape[1]), math.nan
    query, row = tables.laid_out(query, False), tables.laid_out(row, True)
    table = tables.new_table(3, *lengths, rule.band, rule.radius)
    for stretch in stretches(len(query), table, 0, sum(lengths) - 1):
        cost = tables.advance(query, row, *rule, table, stretch.start, stretch.stop)
    return cost


def _costs(query: np.ndarray, rows: np.ndarray, rule: Rule) -> np.ndarray:
    lengths = query.shape[1], rows.shape[2]
    work = len(query) * max(envelopes.table_cells(*lengths, rule.band), DIAGONAL_CELLS * sum(lengths))
    if work > CALL_CELLS:  # on this thread alone, since Ctrl-C would wait for another to finish its table
        return np.array([_long_cost(query, row, rule) for row in rows])
    share = max(THREAD_CELLS // work, min(CALL_CELLS // work, -(-len(rows) // threads.count())))
    spans = threads.spans(len(rows), share)
    return np.concatenate(threads.each(lambda span: tables.whole_tables(query, rows[span], *rule), spans))


def distances(metric: DTW | LCSS, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From (channels, time) to each of at least one (rows, channels, time). Both are C-contiguous float64."""
    rule = Rule.of(metric, query.shape[1])
    check_size(query.shape[1], rows.shape[2], len(query), rule.band)
    costs = _costs(query, rows, rule)
    if isinstance(metric, LCSS):
        shorter = min(query.shape[1], rows.shape[2])
        return (shorter + costs) / shorter
    found = np.sqrt(costs)
    for place, cost in enumerate(costs.tolist()):
        if again := rule.rescaled(cost):
            found[place] = math.sqrt(_costs(query, rows[place : place + 1], again)[0]) / again.scale
    return found
