"""The longest common subsequence (LCS) of words and symbols."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tsindex import limits
from tsindex.errors import InputError
from tsindex.kernels import threads
from tsindex.kernels.lcs.bitparallel import OVER
from tsindex.matches import Query
from tsindex.represent.symbols import Symbols
from tsindex.search.candidates import Candidates
from tsindex.search.metrics import lcs_exact, word_scan
from tsindex.search.metrics.base import Context, WordMetric
from tsindex.segments.segment import Selection

if TYPE_CHECKING:
    from tsindex.search.windows.scanner import WindowScanner

TASK_CELLS, TASK_SYMBOLS = 1 << 25, 1 << 20  # rows that are compared one by one go to a thread in such amounts


@dataclass(frozen=True)
class LCS(WordMetric):
    """1 − L / d for the longest common subsequence, where d is the "max", "mean" or "min" of the lengths."""

    over: str = "max"

    def __post_init__(self) -> None:
        if self.over not in OVER:
            raise InputError(f"over must be 'max', 'mean' or 'min', not {self.over!r}")

    def check_sizes(self, context: Context, selections: list[Selection], queries: np.ndarray) -> None:
        word_scan.check_sizes(context, selections, queries, limits.TABLE_CELLS)

    def scan(self, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates) -> None:
        word_scan.scan(context, selections, queries.tolist(), OVER.index(self.over), candidates)

    def between(self, query: Symbols, rows: np.ndarray) -> np.ndarray:
        ends = np.cumsum(np.fromiter(map(len, rows), np.int64))
        task_of = ends // max(1, min(TASK_SYMBOLS, TASK_CELLS // (len(query) + 1)))
        tasks = np.split(rows, np.flatnonzero(np.diff(task_of)) + 1)
        return np.concatenate(threads.run(lambda words: lcs_exact.distances(query, words.tolist(), self.over), tasks))

    def align(self, query: Symbols, match: Symbols) -> np.ndarray:
        return lcs_exact.aligned_pairs(query, match)

    def window_scanner(self, query: Query) -> "WindowScanner | None":
        from tsindex.search.windows.lcs import LCSScanner

        return None if isinstance(query.values, np.ndarray) else LCSScanner(query)
