"""Lp distances, with Manhattan and Chebyshev: LB_PAA, then the norm over int16 values, and last the exact norm."""

import math
from dataclasses import dataclass

import numpy as np

from tsindex import metrics
from tsindex.errors import real_number
from tsindex.kernels import threads
from tsindex.kernels.heap import TopK
from tsindex.kernels.int16.lp import lp_rows, scan_lp
from tsindex.kernels.int16.series import SegmentScan
from tsindex.search.metrics.base import Metric
from tsindex.search.metrics.int16_scan import Int16Metric
from tsindex.segments.int16 import Int16Rows

DECODED_VALUES = 1 << 16  # at a time


@dataclass(frozen=True)
class Lp(Int16Metric):
    """The Lp norm of the difference, for p from 1 to infinity."""

    p: float

    needs_equal_lengths = True
    stages = ("cells",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", real_number("p", self.p, 1))

    def simplified(self) -> Metric:
        return metrics.named("euclidean") if self.p == 2 else self

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return lp_rows(query.ravel(), rows.reshape(len(rows), -1), self.p)

    def row_size(self, query: np.ndarray, length: int) -> int:
        return len(query) * max(64, length)

    def paa_norm(self, query_length: int) -> tuple[int, float]:
        return 0, self.p

    def refine_bounds(self, scan: SegmentScan, entries: np.ndarray, top: TopK) -> tuple[int, ...]:
        return (scan_lp(scan, entries, self.p, top),)

    def break_ties(self, query: np.ndarray, rows: Int16Rows, scan: SegmentScan, entries: np.ndarray, k: int) -> None:
        """Whole numbers tie in great numbers, and only exact distances end a tie. Their codes are exact too."""
        if k and len(entries) > 2 * k + 16:
            entries = entries[rows.lossless[scan.slots[entries]]]
            for span in threads.spans(len(entries), DECODED_VALUES // query.size):
                scan.bounds[entries[span]] = self.between(
                    query, rows.decoded(scan.slots[entries[span]], query.shape[1])
                )


def manhattan() -> Lp:
    return Lp(1)


def chebyshev() -> Lp:
    return Lp(math.inf)
