"""The Euclidean distance. Its bounds come from `ivf_scan` for whole sequences, and from MASS or PAA for windows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tsindex.kernels import series
from tsindex.matches import Query
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, NumericMetric
from tsindex.segments.segment import Selection
from tsindex.store.rows import Row

if TYPE_CHECKING:
    from tsindex.search.windows.scanner import WindowScanner


def _is_flat(context: Context, query: np.ndarray) -> bool:
    """A flat series normalises to zeros. Its distance to any channel that is not flat is √length."""
    return context.snapshot.settings.normalize and query.item(0) == 0 and not query.any()


@dataclass(frozen=True)
class Euclidean(NumericMetric):
    """The root of the summed squared differences."""

    needs_equal_lengths = True
    has_similarity = True

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return series.euclidean_rows(query.ravel(), rows.reshape(len(rows), -1))

    def distances(self, context: Context, query: np.ndarray, rows: list[Row]) -> np.ndarray:
        distances = super().distances(context, query, rows)
        if _is_flat(context, query):  # exactly, so that rounding does not break what is a tie
            length = query.shape[1]
            return np.sqrt(length * np.rint(distances**2 / length))
        return distances

    def scan(self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates) -> None:
        from tsindex.search.metrics import ivf_scan

        # A flat query ties with all rows that have no flat channel. The scan looks for the others alone.
        thresholds = candidates.thresholds
        tie = math.sqrt(queries[0].size)
        below_tie = math.sqrt(queries[0].size - queries.shape[2] / 2)
        flat = []
        if candidates.k and not candidates.max_count:
            flat = [n for n, query in enumerate(queries) if _is_flat(context, query) and thresholds[n] > below_tie]
        for query in flat:
            thresholds[query] = below_tie
        ivf_scan.scan(context, selections, queries, candidates, magnitudes=self.compares == "spectra")
        for query in flat:
            if thresholds[query] == below_tie:  # fewer than k are nearer, so the earliest ties count too
                thresholds[query] = tie
                found = candidates.all()
                listed = found["key"][found["query"] == query]
                for selection in selections:
                    candidates.add(query, np.setdiff1d(selection.keys()[: candidates.k + len(listed)], listed), tie)

    def window_scanner(self, query: Query) -> "WindowScanner | None":
        from tsindex.search.windows.euclidean import EuclideanScanner

        return EuclideanScanner(query)
