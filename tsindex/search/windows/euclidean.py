"""Euclidean distances to windows: for each strip the quicker of two bounds, and sharper ones where many tie."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tsindex.kernels import series, sliding
from tsindex.matches import Question
from tsindex.search.windows import cells
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.strips import Strip

if TYPE_CHECKING:
    from tsindex.search.windows.correlation import Correlation

SCOUT_WINDOWS = 64  # a scout takes the best of each so many
BLUR = 1e-3  # float32 may not tell apart windows whose correlations with the query differ by less
CROWD = 1 / 16  # if more of a strip's windows are left, they may be repeats
SHARPEN_COST = 8  # a float64 pass costs about as much as measuring so many values for each sample of a strip


class EuclideanScanner(NumericScanner):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self._correlations: dict[Any, Correlation] = {}
        self._cells = None
        if self.query.size <= cells.MOST_VALUES and self.spread < 1e290:
            self._cells = cells.Cells(self.scaled, self.channels, None if self.normalize else self.centres, self.spread)

    def between(self, rows: np.ndarray) -> np.ndarray:
        return series.euclidean_rows(self.query.ravel(), rows.reshape(len(rows), -1))

    def _correlation(self, dtype: Any) -> "Correlation":
        if dtype not in self._correlations:
            from tsindex.search.windows.correlation import Correlation  # scipy takes long to import

            self._correlations[dtype] = Correlation(self, dtype)
        return self._correlations[dtype]

    def _squares(self, strip: Strip) -> np.ndarray:
        return strip.once("squares", lambda: self._correlation(np.float32).squares(strip))

    def scout(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        if self._cells and self._cells.can_scout and (found := self._cells.scout(strip, runs)):
            return found
        places = sliding.least_of_each(self._squares(strip), runs, SCOUT_WINDOWS)
        return places, self._correlation(np.float32).distances(self._squares(strip)[places])

    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        if self._cells and not strip.has("squares") and (found := self._cells.bound(strip, runs, limit)):
            return found
        single, squares = self._correlation(np.float32), self._squares(strip)
        places = single.within(squares, runs, limit)
        if limit < math.inf and len(places) > strip.size * CROWD:
            # A bound lies a little below its distance, so no bound can dismiss a tie. Repeats are cheap to measure.
            distinct, which = self.distinct(strip, places)
            if len(distinct) * self.length <= strip.size:
                distances = self.measure(strip, distinct, limit)
                near = (distances <= limit)[which]
                return places[near], distances[which[near]]
        return places, single.distances(squares[places])

    def sharpen(self, strip: Strip, places: np.ndarray, lower: np.ndarray, limit: float) -> np.ndarray | None:
        if len(places) * self.length <= SHARPEN_COST * strip.size:
            return None
        unit = math.sqrt(2 * self.length) * self.spread
        clear = math.sqrt(max(0.0, min(limit / unit, 1e19) ** 2 * (1 - BLUR) - BLUR)) * unit
        if np.count_nonzero(lower >= clear) * self.length <= SHARPEN_COST * strip.size:
            return None
        double = self._correlation(np.float64)
        return np.maximum(lower, double.distances(double.squares(strip)[places]))
