"""The longest common subsequence of numbers that match within a distance (Vlachos et al. 2002)."""

import math
from dataclasses import dataclass

import numpy as np

from tsindex.errors import real_number
from tsindex.kernels import series
from tsindex.kernels.int16.dtw_cascade import Warping
from tsindex.search.metrics import dtw_exact
from tsindex.search.metrics.dtw_exact import TableRule
from tsindex.search.metrics.warping import WarpingMetric


@dataclass(frozen=True)
class LCSS(WarpingMetric):
    """The share of points left unmatched, where points match within `epsilon` and `band` samples."""

    epsilon: float = 0.25
    band: int | None = None

    has_paa_bound = False  # one stray point moves a mean as far as it likes

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon))

    def warping(self, query_length: int) -> Warping:
        return Warping(self.band_for(query_length), lcss=True, epsilon=self.epsilon)

    def table_rule(self, query_length: int) -> TableRule:
        scale = series.unit_scale(max(self.epsilon, math.ulp(0)))
        epsilon = self.epsilon * scale
        radius = epsilon * epsilon  # raised to the largest float whose root is within epsilon
        while radius < math.inf and math.sqrt(math.nextafter(radius, math.inf)) <= epsilon:
            radius = math.nextafter(radius, math.inf)
        return TableRule(self.band_for(query_length), scale, lcss=True, radius=radius)

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        shorter = min(query.shape[1], rows.shape[2])
        return (shorter + dtw_exact.costs(query, rows, self.table_rule(query.shape[1]))) / shorter
