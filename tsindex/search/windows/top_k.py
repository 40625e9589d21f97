"""The k best windows under an exclusion zone, chosen greedily from lower bounds with few exact distances.

The k-th match can get worse when a better window turns up and excludes two earlier picks. A safe threshold is the
worst of any k windows that lie more than 2 × exclusion apart, because one pick excludes at most one of them.
"""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsindex.kernels.windows import greedy
from tsindex.search.query import ResultLimit

MAX_INT = np.iinfo(np.int64).max
MIN_CAPACITY = 1 << 14  # candidates that may always wait for their exact distance


class WindowCandidates(NamedTuple):
    ids: np.ndarray  # int64, ascending
    bounds: np.ndarray  # float64: lower bounds, and distances where `exact`
    exact: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "WindowCandidates":
        return WindowCandidates(self.ids[chosen], self.bounds[chosen], self.exact[chosen])


NO_WINDOWS = WindowCandidates(np.empty(0, np.int64), np.empty(0), np.empty(0, np.bool_))


def concatenate(pieces: list[WindowCandidates]) -> WindowCandidates:
    windows = WindowCandidates(*map(np.concatenate, zip(NO_WINDOWS, *pieces, strict=True)))
    return windows.take(windows.ids.argsort(kind="stable"))


class Threshold(NamedTuple):
    """No match ranks after this distance and, at that distance, this window."""

    distance: float
    window_id: int


class ExclusionTopK:
    """The windows that may still be matches. Threads share it.

    There is an exclusion for each length of window. A candidate's id is its window id × the number of lengths + the
    index of its length.
    """

    def __init__(self, limit: ResultLimit, exclusions: list[int]) -> None:
        self.k, self._exclusions = limit.k, np.array(exclusions)
        self.exclusion = exclusion = max(exclusions)
        self.threshold = Threshold(limit.max_distance, MAX_INT)
        self._exact = [NO_WINDOWS]  # windows with exact distances: those that set the threshold, and then newer ones
        self._newer_count = 0
        self._candidates: list[WindowCandidates] = []
        self._count = 0  # of the candidates
        self._count_after_pruning = 0
        # This many windows can truly be within the threshold. More than that are ties, or have loose bounds.
        self._capacity = max(MIN_CAPACITY, 8 * limit.k * (exclusion + 1) * len(exclusions)) if limit.k else math.inf
        self._lock = threading.Lock()

    @property
    def needs_seeds(self) -> bool:
        """Whether k windows are yet to set the threshold."""
        return bool(self.k) and self.threshold.window_id == MAX_INT

    def threshold_from(self, first_id: int) -> float:
        """The greatest distance at which a window with this id or a later one may be a match."""
        distance, window_id = self.threshold
        return distance if first_id <= window_id else math.nextafter(distance, -math.inf)

    def prune(self, windows: WindowCandidates) -> WindowCandidates:
        distance, window_id = self.threshold
        is_within = windows.bounds <= distance
        if window_id != MAX_INT:
            is_within &= (windows.bounds < distance) | (windows.ids <= window_id)
        return windows.take(is_within.nonzero()[0])

    def most_promising(self, windows: WindowCandidates) -> np.ndarray:
        """The indexes, ascending, of up to 2k well-spaced windows that would lower the threshold the most."""
        if not self.k:
            return NO_WINDOWS.ids
        best = greedy.local_best(windows.ids, windows.bounds, (2 * self.exclusion + 1) * len(self._exclusions))
        if len(best) <= 2 * self.k:
            return best
        bounds = windows.bounds[best]
        best = best[bounds <= np.partition(bounds, 2 * self.k)[2 * self.k]]
        return np.sort(best[windows.bounds[best].argsort(kind="stable")[: 2 * self.k]])

    def tighten(self, windows: WindowCandidates) -> None:
        """Lower the threshold by windows whose distances are exact."""
        windows = self.prune(windows) if self.k else NO_WINDOWS
        if not len(windows.ids):
            return
        with self._lock:
            self._exact.append(windows)
            self._newer_count += len(windows.ids)
            if 16 * self._newer_count < len(self._exact[0].ids):  # too few to be worth a sort of all
                return
            known = concatenate(self._exact)
            order = known.bounds.argsort(kind="stable")
            spacings = np.full_like(self._exclusions, 2 * self.exclusion)
            picks, _ = greedy.greedy_pick(known.ids, known.exact, order, spacings, 0, self.k, 1)
            if len(picks) == self.k:
                worst = Threshold(float(known.bounds[picks[-1]]), int(known.ids[picks[-1]]))
                self.threshold = min(self.threshold, worst)
            self._exact = [self.prune(known)]
            self._newer_count = 0

    def lower_to(self, distance: float) -> None:
        """For a distance within which k well-spaced windows are known to lie."""
        if distance < self.threshold.distance:
            with self._lock:
                self.threshold = min(self.threshold, Threshold(distance, MAX_INT))

    def has_room(self, count: int) -> bool:
        """Whether this many more candidates can wait for their exact distances."""
        return self._count + count <= self._capacity

    def add(self, windows: WindowCandidates) -> None:
        with self._lock:
            self._candidates.append(windows)
            self._count += len(windows.ids)
            if self._count > 2 * self._count_after_pruning + MIN_CAPACITY // 4:
                self._candidates = [piece for piece in map(self.prune, self._candidates) if len(piece.ids)]
                self._count = self._count_after_pruning = sum(len(piece.ids) for piece in self._candidates)

    def finish(self, distances: Callable[[np.ndarray], np.ndarray]) -> WindowCandidates:
        """The matches, given a function from ascending window ids to their exact distances.

        Each round picks greedily in order of bound, and then measures the unmeasured windows that it has met. A round
        that meets none has made the true pick. Each round may measure more windows, closer together, than the last.
        """
        windows = concatenate([self.prune(piece) for piece in self._candidates])
        self._candidates = []
        k = self.k or MAX_INT
        spacing, quota = self.exclusion, k
        while True:
            order = windows.bounds.argsort(kind="stable")
            picks, unmeasured = greedy.greedy_pick(
                windows.ids, windows.exact, order, self._exclusions, spacing, k, min(quota, MAX_INT)
            )
            if not len(unmeasured):
                return windows.take(picks)
            unmeasured.sort()
            windows.bounds[unmeasured] = distances(windows.ids[unmeasured])
            windows.exact[unmeasured] = True
            computed = windows.take(unmeasured)
            self.tighten(computed.take(self.most_promising(computed)))
            windows = self.prune(windows)
            spacing //= 4
            quota *= 4
