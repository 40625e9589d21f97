"""The Levenshtein distance between words and symbols.

Each symbol of the longer sequence that is outside the LCS takes an edit, so the LCS scan gives a lower bound. rapidfuzz
computes the distance itself.
"""

from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein as edits

from tsindex import limits
from tsindex.kernels.lcs.bitparallel import COUNT
from tsindex.represent.symbols import Numbering, Symbols
from tsindex.search import rows
from tsindex.search.candidates import Candidates
from tsindex.search.metrics import word_scan
from tsindex.search.metrics.base import Context, WordMetric
from tsindex.segments.segment import Selection


@dataclass(frozen=True)
class Levenshtein(WordMetric):
    """The fewest insertions, deletions and substitutions that turn one sequence into the other."""

    def check_sizes(self, context: Context, selections: list[Selection], queries: np.ndarray) -> None:
        word_scan.check_sizes(context, selections, queries, limits.EDIT_CELLS)

    def scan(self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates) -> None:
        source = rows.of_small_index(self, context) or rows.FetchedRows(self, context)
        counts = np.zeros(len(queries), np.int64)
        for number, query in enumerate(queries):
            threshold, k = candidates.thresholds[number], candidates.k
            if k and not candidates.max_count:
                # The k rows with the least bounds give a threshold.
                nearest = self._bounds(context, selections, query, k, threshold).all()
                keys = nearest["key"][np.argsort(nearest["bound"])[:k]]
                if len(keys) == k:
                    distances = source.distances(self, context, queries, np.full_like(keys, number), keys)
                    threshold = candidates.thresholds[number] = min(threshold, distances.max())
            within = self._bounds(context, selections, query, candidates.max_count or 0, threshold)
            found = within.all()
            candidates.add(number, found["key"], found["bound"])
            counts[number] = within.stages["lengths"][0]
        candidates.count_stage("lengths", counts)

    def _bounds(
        self, context: Context, selections: list[Selection], query: Symbols, k: int, threshold: float
    ) -> Candidates:
        """The k rows whose bounds are least, or for a k of 0 all within the threshold."""
        found = Candidates(1, min(k, sum(selection.count for selection in selections)), threshold)
        word_scan.scan(context, selections, [query], COUNT, found)
        for some in found.batches:
            some["exact"] = False
        return found

    def between(self, query: Symbols, rows: np.ndarray) -> np.ndarray:
        return np.fromiter((edits.distance(*_comparable(query, word)) for word in rows), np.float64)

    def align(self, query: Symbols, match: Symbols) -> np.ndarray:
        """The symbols that a shortest series of edits leaves as they are."""
        blocks = edits.editops(*_comparable(query, match)).as_matching_blocks()
        pairs = [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
        return np.array(pairs, np.int64).reshape(-1, 2)


def _comparable(first: Symbols, second: Symbols) -> tuple:
    """rapidfuzz compares tokens by their hashes, under which 97 is "a". Numbers keep them apart."""
    if isinstance(first, str) and isinstance(second, str):
        return first, second
    numbering = Numbering()
    return numbering.encode([first]).tolist(), numbering.encode([second]).tolist()
