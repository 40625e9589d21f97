"""Euclidean distances to windows: for each strip the quicker of two bounds, and sharper ones where many tie."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tsindex.kernels import series, sliding
from tsindex.matches import Question
from tsindex.search.windows import cache, cells
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.strips import Strip

if TYPE_CHECKING:
    from tsindex.search.windows.correlation import Correlation

SCOUT_WINDOWS = 64  # a scout takes the best of each so many
BLUR = 1e-3  # float32 may not tell apart windows whose correlations with the query differ by less
PASS_COST = 6  # a further pass costs about as much as measuring so many values for each sample of a strip
LISTING_COST = 128  # and a window costs at least so many on its way through the pick
SINGLE_LENGTH = 1 << 14  # a longer window differs so little from its neighbours that float32 confuses them
GRADUAL = 4  # queries over which cells are added to strips that have spectra
BOTH_BYTES = 21  # that cells and spectra take for each value


class EuclideanScanner(NumericScanner):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self._correlations: dict[Any, Correlation] = {}
        self._dtype = np.float32 if self.length <= SINGLE_LENGTH else np.float64
        self._cells, self._additions = None, itertools.count()
        if self.length <= SINGLE_LENGTH and self.query.size <= cells.MOST_VALUES and self.spread < 1e290:
            self._cells = cells.Cells(self.scaled, self.channels, None if self.normalize else self.centres, self.spread)

    def between(self, rows: np.ndarray) -> np.ndarray:
        return series.euclidean_rows(self.query.ravel(), rows.reshape(len(rows), -1))

    def _correlation(self, dtype: Any) -> "Correlation":
        if dtype not in self._correlations:
            from tsindex.search.windows.correlation import Correlation  # scipy takes long to import

            self._correlations[dtype] = Correlation(self, dtype)
        return self._correlations[dtype]

    def _squares(self, strip: Strip) -> np.ndarray:
        return strip.once("squares", lambda: self._correlation(self._dtype).squares(strip))

    def _takes_cells(self, strip: Strip) -> bool:
        """Whether to try cells on a strip, arranged so that no query but the first of a length prepares much.

        The FFT serves any query, so a cache with room gets the spectra at once. Cells then follow bit by bit.
        """
        if not self._cells or strip.has("squares"):
            return False
        if self._cells.is_ready(strip):
            return True
        plan = strip.corpus.plan
        if len(plan.extents) < GRADUAL or plan.samples * len(self.channels) * BOTH_BYTES > cache.BUDGET / 2:
            return True
        if self._correlation(self._dtype).prepare(strip):
            return True
        return next(self._additions) < len(plan.extents) / GRADUAL

    def scout(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        quick = self._cells
        if quick and quick.can_scout and self._takes_cells(strip) and (found := quick.scout(strip, runs)):
            return found
        places = sliding.least_of_each(self._squares(strip), runs, SCOUT_WINDOWS)
        return places, self._correlation(self._dtype).distances(self._squares(strip)[places])

    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        quick = self._cells
        if quick and quick.promises(limit) and self._takes_cells(strip) and (found := quick.bound(strip, runs, limit)):
            places, lower = found
        else:
            correlation, squares = self._correlation(self._dtype), self._squares(strip)
            places = correlation.within(squares, runs, limit)
            lower = correlation.distances(squares[places])
        if self._crowded(strip, lower, limit, max(self.length, LISTING_COST)):
            # A bound lies a little below its distance, so it cannot dismiss a tie. Repeats are cheap to measure.
            distinct, which = self.distinct(strip, places)
            if len(distinct) * self.length <= strip.size:
                distances = self.measure(strip, distinct, limit)
                near = (distances <= limit)[which]
                return places[near], distances[which[near]]
        return places, lower

    def _crowded(self, strip: Strip, lower: np.ndarray, limit: float, cost: int) -> bool:
        """Whether so many windows nearly tie with the limit that, at a `cost` each, another pass is cheaper."""
        if len(lower) * cost <= PASS_COST * strip.size:
            return False
        unit = math.sqrt(2 * self.length) * self.spread
        clear = math.sqrt(max(0.0, min(limit / unit, 1e19) ** 2 * (1 - BLUR) - BLUR)) * unit
        return int(np.count_nonzero(lower >= clear)) * cost > PASS_COST * strip.size

    def sharpen(self, strip: Strip, places: np.ndarray, lower: np.ndarray, limit: float) -> np.ndarray | None:
        if self._dtype is np.float64 or not self._crowded(strip, lower, limit, self.length):
            return None
        double = self._correlation(np.float64)
        return np.maximum(lower, double.distances(double.squares(strip)[places]))
