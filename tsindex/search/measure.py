"""The contract between the query pipeline and a metric."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from tsindex import forms
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store import samples
from tsindex.store.rows import Row


class Shortlist:
    """What screening leaves for a batch of queries: rows, each with a lower bound on its distance.

    A row may be left off only if it cannot be in the answer: it is beyond its query's threshold, or k
    others are known to come before it.
    """

    def __init__(self, queries: int, k: int, max_distance: float, candidates: int | None) -> None:
        self.k = k  # 0 where every row within `max_distance` is wanted
        self.candidates = candidates
        self.thresholds = np.array([max_distance] * queries)  # no match is farther; screening lowers them
        self.found: list[np.ndarray] = []  # (rows, 3) float64: query, key, lower bound. Threads may append
        self.stages: dict[str, np.ndarray] = {}  # for each query, the rows left after each stage, in order

    def heaps(self) -> np.ndarray:
        """Fresh heaps for `kernels.topk.offer`."""
        heaps = np.empty((len(self.thresholds), self.k))
        heaps.fill(math.inf)
        return heaps

    def add(self, query: int, keys: np.ndarray, lower: np.ndarray | float = 0.0) -> None:
        found = np.empty((len(keys), 3))
        found[:, 0], found[:, 1], found[:, 2] = query, keys, lower
        self.found.append(found)

    def add_unbounded(self, keys: np.ndarray) -> None:
        """List rows for every query, with nothing known of their distances."""
        for query in range(len(self.thresholds)):
            self.add(query, keys)


class Measure(ABC):
    """One metric at work on one snapshot, over some of the index's channels."""

    point_by_point: ClassVar[bool] = False  # whether rows must have the query's length
    needs_words: ClassVar[bool] = False  # whether `distances` reads `row.word`

    def __init__(self, metric: Any, snapshot: Snapshot, channels: tuple[int, ...]) -> None:
        self.metric, self.snapshot, self.channels = metric, snapshot, channels  # `channels` ascend

    def prepare(self, queries: list[Any]) -> Any:
        """Checked queries in the form that `screen` takes; `distances` takes one item of it.

        Numeric queries are (time, channels) and of one length. By default they become (queries, channels, time).
        """
        settings = self.snapshot.settings
        stack = queries[0][None] if len(queries) == 1 else np.array(queries, np.float64)
        return forms.condition(stack, settings.length, settings.normalize)

    @abstractmethod
    def screen(self, selections: list[Selection], queries: Any, shortlist: Shortlist) -> None:
        """List, once each, every selected row that may be among a query's matches."""

    @abstractmethod
    def distances(self, query: Any, rows: list[Row]) -> np.ndarray:
        """The exact float64 distances, from what is stored."""


class NumericMeasure(Measure):
    """A metric on filled, resampled and normalised values."""

    def distances(self, query: np.ndarray, rows: list[Row]) -> np.ndarray:
        distances = np.empty(len(rows))
        for places, stack in samples.stacks(self.snapshot.connection, rows):
            found = self.between(query, forms.compared(stack, self.snapshot.settings, self.channels))
            if len(places) == len(rows):
                return found
            distances[places] = found
        return distances

    @abstractmethod
    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Exact distances from (channels, time) to each of (rows, channels, time), all float64."""
