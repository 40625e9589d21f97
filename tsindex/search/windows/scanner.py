"""The contract between `find` and a metric."""

from abc import ABC, abstractmethod

import numpy as np

from tsindex.matches import Question
from tsindex.search.windows.strips import Strip


class Scanner(ABC):
    """One query at work under one metric. Several threads call it at once, each with a strip of its own.

    `limit` is a distance, perhaps infinite: a window beyond it is of no interest, and one exactly at it is.
    Where ties can no longer win, the limit is the float just below them.
    """

    exact = False  # whether `screen` gives the distances themselves, so that `measure` is never called

    def __init__(self, question: Question) -> None:
        self.metric, self.channels, self.length = question.metric, question.channels, len(question.values)

    @abstractmethod
    def screen(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """The windows that may be within `limit`: ascending int64 places, and float64 lower bounds.

        Only windows in `runs` may be listed. These are (start, stop) rows of places; there is at least one.
        """

    def scout(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Like `screen`, but just a few promising windows. They give the first limit, while there is none."""
        return None

    def sharpen(self, strip: Strip, places: np.ndarray, lower: np.ndarray, limit: float) -> np.ndarray | None:
        """Tighter bounds for what a screen has left within `limit`, if that is cheaper than measuring it."""
        return None

    def measure(self, strip: Strip, places: np.ndarray, limit: float) -> np.ndarray:
        """The exact distances of the windows at ascending places. Any value above `limit` may stand for another."""
        raise NotImplementedError
