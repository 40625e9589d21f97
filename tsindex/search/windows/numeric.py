"""What the scanners of numbers share: the conditioned query, flat queries, and exact distances to windows."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from tsindex import forms
from tsindex.kernels import threads, twins
from tsindex.kernels.moments import moments
from tsindex.matches import Question
from tsindex.search.windows import eligible
from tsindex.search.windows.scanner import Scanner
from tsindex.search.windows.strips import Strip

BATCH_VALUES = 1 << 15
TWIN_COST = 8  # looking for repeats costs about as much as measuring so many values for each sample of a strip


class NumericScanner(Scanner):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.normalize = question.settings.normalize
        self.query = forms.condition(np.asarray(question.values)[None], None, self.normalize)[0]  # (channels, time)
        self.exact = self.normalize and not self.query.any()
        self.moments = [[float(found[0]) for found in moments(line, self.length)] for line in self.query]
        # Bounds work on values less `centres` and over `spread`, where the query's variance is at most 1.
        self.centres, self.spread, self.scaled = np.zeros(len(self.query)), 1.0, self.query
        if not self.normalize:
            self.centres, spreads = np.array(self.moments).T
            self.spread = min(max(float(spreads.max()), 1e-290), 1e300) if spreads.any() else 1.0
            self.scaled = (self.query * 0.5 - self.centres[:, None] * 0.5) / (self.spread * 0.5)
        self.batch = BATCH_VALUES // self.query.size  # windows that are measured at a time

    def screen(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        if not self.exact:
            return self.bound(strip, runs, limit)
        # To a flat query, each channel of a window is at 0 or at exactly the root of the length. Measuring
        # would let rounding break those ties.
        shaped = sum(moments(strip.channel(column), self.length)[1] > 0 for column in self.channels)
        places = eligible.places(runs)
        distances = np.sqrt(np.asarray(shaped)[places] * float(self.length))
        return places[distances <= limit], distances[distances <= limit]

    @abstractmethod
    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """`screen`, for a query with a shape."""

    @abstractmethod
    def between(self, rows: np.ndarray) -> np.ndarray:
        """Exact distances to conditioned windows, (rows, channels, time) float64."""

    def measure(self, strip: Strip, places: np.ndarray, limit: float) -> np.ndarray:
        return self.once_each(strip, places, 1, lambda distinct: self._measure_all(strip, distinct))

    def once_each(
        self, strip: Strip, places: np.ndarray, cost: float, work: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`work(places)`, which has a `cost` for each value. Where that is much, repeated windows share a result."""
        if len(places) * self.length * cost <= TWIN_COST * strip.size:
            return work(places)
        distinct, which = self.distinct(strip, places)
        return work(distinct)[which]

    def _measure_all(self, strip: Strip, places: np.ndarray) -> np.ndarray:
        values = strip.values()
        shape, strides = (strip.size - self.length + 1, values.shape[1], self.length), values.strides
        windows = np.ndarray(shape, values.dtype, values, 0, (*strides, strides[0]))  # overlapping views
        distances, columns = np.empty(len(places)), np.array(self.channels)
        for span in threads.spans(len(places), self.batch):
            strip.corpus.go_on()
            stack = windows[places[span, None], columns].transpose(0, 2, 1)
            distances[span] = self.between(forms.condition(stack, None, self.normalize))
        return distances

    def distinct(self, strip: Strip, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places less most of those that repeat an earlier window, and for each place the index of its like.

        Windows with the very same steps normalise to the very same values, as all those of a counter do.
        """
        marks = np.empty((len(self.channels), 1 + self.normalize, strip.size))
        for lines, column in zip(marks, self.channels, strict=True):
            if self.normalize:
                twins.exact_steps(strip.channel(column), *lines)
            else:
                lines[0] = strip.values()[:, column]
        return twins.distinct(marks.reshape(-1, strip.size).view(np.uint64), places, self.length - self.normalize)
