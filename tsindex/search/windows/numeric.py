"""What the scanners of numbers share: the conditioned query, flat queries, and exact distances to windows."""

from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
        if len(places) * self.length <= TWIN_COST * strip.size:
            return self.measure_each(strip, places, limit)
        firsts = self._first_twins(strip, places)
        distinct, distances = np.flatnonzero(firsts == np.arange(len(places))), np.empty(len(places))
        distances[distinct] = self.measure_each(strip, places[distinct], limit)
        return distances[firsts]

    def measure_each(self, strip: Strip, places: np.ndarray, limit: float) -> np.ndarray:
        """`measure`, with no search for repeats."""
        windows = sliding_window_view(strip.values(), self.length, 0)  # (places, all channels, time)
        distances, columns = np.empty(len(places)), np.array(self.channels)
        for span in threads.spans(len(places), BATCH_VALUES // self.query.size):
            stack = windows[places[span, None], columns].transpose(0, 2, 1)
            distances[span] = self.between(forms.condition(stack, None, self.normalize))
        return distances

    def _first_twins(self, strip: Strip, places: np.ndarray) -> np.ndarray:
        """Windows with the very same steps normalise to the very same values, as all those of a counter do."""
        marks = np.empty((len(self.channels), 1 + self.normalize, strip.size))
        for lines, column in zip(marks, self.channels, strict=True):
            if self.normalize:
                twins.exact_steps(strip.channel(column), *lines)
            else:
                lines[0] = strip.values()[:, column]
        return twins.first_twins(marks.reshape(-1, strip.size).view(np.uint64), places, self.length - self.normalize)
