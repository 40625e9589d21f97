"""Euclidean distances between a query and windows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsindex import forms
from tsindex.kernels import series, threads
from tsindex.matches import Question
from tsindex.search.windows import eligible
from tsindex.search.windows.scanner import Scanner
from tsindex.search.windows.strips import Strip


class EuclideanScanner(Scanner):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.normalize = question.settings.normalize
        self.query = forms.condition(np.asarray(question.values)[None], None, self.normalize)[0]

    def screen(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        places = eligible.places(runs)
        return places, np.zeros(len(places))

    def measure(self, strip: Strip, places: np.ndarray, limit: float) -> np.ndarray:
        windows = sliding_window_view(strip.values()[:, self.channels], self.length, 0).transpose(0, 2, 1)
        found = np.empty(len(places))
        for span in threads.spans(len(places), (1 << 16) // self.query.size):
            rows = forms.condition(windows[places[span]], None, self.normalize)
            found[span] = series.euclidean_rows(self.query.ravel(), rows.reshape(len(rows), -1))
        return found
