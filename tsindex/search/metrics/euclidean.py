"""The Euclidean distance. Its bounds come from `ivf_scan` for whole sequences, and from MASS or PAA for windows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tsindex.kernels.euclidean import exact
from tsindex.matches import Query
from tsindex.search import rows
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, NumericMetric
from tsindex.segments.segment import Selection

if TYPE_CHECKING:
    from tsindex.search.windows.scanner import WindowScanner

# Resident rows are compared directly where their values, and 64 more for each row, are no more than this. That takes
# about 20 µs, which is the fixed cost of `ivf_scan`.
MAX_BRUTE_FORCE = 1 << 18
CODE_COST = 0.03  # nanoseconds to compare one code with one query, as measured on a Zen 3


def normalized_length(context: Context, queries: np.ndarray) -> int:
    """The argument of that name to the kernels."""
    return queries.shape[2] if context.snapshot.settings.normalize else 0


def flattened(stack: np.ndarray) -> np.ndarray:
    return stack.reshape(len(stack), -1)


@dataclass(frozen=True)
class Euclidean(NumericMetric):
    """The root of the summed squared differences."""

    needs_equal_lengths = True
    has_similarity = True
    value_cost = CODE_COST

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.of_pairs(query[None], rows, np.zeros(len(rows), np.int64), np.arange(len(rows)), 0)

    def pair_distances(
        self, context: Context, queries: np.ndarray, rows: np.ndarray, query_of: np.ndarray, row_of: np.ndarray
    ) -> np.ndarray:
        return self.of_pairs(queries, rows, query_of, row_of, normalized_length(context, queries))

    def of_pairs(
        self, queries: np.ndarray, rows: np.ndarray, query_of: np.ndarray, row_of: np.ndarray, length: int
    ) -> np.ndarray:
        """`exact.pair_distances` for (count, channels, time) values."""
        return exact.pair_distances(flattened(queries), flattened(rows), query_of, row_of, length)

    def scan(self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates) -> None:
        most = MAX_BRUTE_FORCE // (queries.size // len(queries) + 64) if self.compares == "samples" else 0
        most //= min(4, 1 + len(queries) // 16)  # a batch shares that fixed cost
        few = [selection for selection in selections if selection.count <= most]
        if few and (resident := rows.of_small_index(self, context)):
            selections = [selection for selection in selections if selection.count > most]
            length, top = normalized_length(context, queries), candidates.heaps.mine()
            for selection in few:
                for keys, indexes, values in resident.stacks(selection):
                    found = exact.scan_rows(flattened(queries), flattened(values), keys, indexes, length, top)
                    candidates.batches.append(found)
        if selections:
            self._scan_codes(context, selections, queries, candidates)

    def _scan_codes(
        self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates
    ) -> None:
        from tsindex.search.metrics.ivf_scan import scan

        # A flat query normalises to zeros, and ties with all rows that have no flat channel. The scan looks for the
        # others alone.
        thresholds, (_, channels, length) = candidates.thresholds, queries.shape
        tie, below_tie = math.sqrt(channels * length), math.sqrt((channels - 0.5) * length)
        firsts, flat = queries[:, 0, 0].tolist(), []
        if 0 in firsts and candidates.k and not candidates.max_count and context.snapshot.settings.normalize:
            zero_first = [query for query, first in enumerate(firsts) if first == 0]
            flat = [query for query in zero_first if not queries[query].any() and thresholds[query] > below_tie]
        for query in flat:
            thresholds[query] = below_tie
        scan(context, selections, queries, candidates, magnitudes=self.compares == "spectra")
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
