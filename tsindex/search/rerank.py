"""The exact re-rank: float64 distances from the stored rows, in the order of the candidates' lower bounds."""

from typing import NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.ranking import choose_next, group_by_query
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, Metric
from tsindex.search.query import ResultLimit
from tsindex.search.rows import RowSource

SPARE_ROWS = 8  # measured beyond k in a lone query's first round, which mostly saves a second
_ALL = 1 << 62


class Ranking(NamedTuple):
    """The matches of a batch of queries. Those of one query go by distance, and then by key."""

    matches: np.ndarray  # CANDIDATE records; a match's `bound` is its distance
    ranges: np.ndarray  # (queries, 3) int64: START and STOP in `matches`, and the number of rows MEASURED


def rerank(
    metric: Metric, context: Context, source: RowSource, queries: np.ndarray, candidates: Candidates, limit: ResultLimit
) -> Ranking:
    """Measure candidates, twice as many in each round, until no bound can beat a query's k-th match."""
    found, ranges = group_by_query(candidates.all(), candidates.thresholds)
    limits = limit.k or _ALL, limit.max_distance, min(candidates.max_count or _ALL, _ALL)
    size = limits[0] + (SPARE_ROWS if len(ranges) == 1 else 0)
    if source.is_resident and metric.value_cost:  # a distance then costs less than sorting for another round
        size = _ALL
    while (chosen := choose_next(found, ranges, *limits, size)).size:
        threads.check_cancelled()
        indexes = chosen[0]
        found["bound"][indexes] = source.distances(metric, context, queries, chosen[1], chosen[2])
        found["exact"][indexes] = True
        size = min(2 * size, _ALL)
    return Ranking(found, ranges)
