"""The greedy pick over windows that arrive strip by strip, with as few exact distances as it needs.

The k-th match can get worse when a better window turns up and excludes two earlier picks. A safe bar is the
worst of any k windows that lie more than 2 × exclusion apart, because one pick excludes at most one of them.
"""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsindex.kernels import picking
from tsindex.search.asking import Cut

LAST = np.iinfo(np.int64).max
WAITING = 1 << 14  # windows that may always wait for their exact distance


class Windows(NamedTuple):
    positions: np.ndarray  # int64
    values: np.ndarray  # float64: distances where `known`, and lower bounds elsewhere
    known: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Windows":
        return Windows(self.positions[chosen], self.values[chosen], self.known[chosen])


NONE = Windows(np.empty(0, np.int64), np.empty(0), np.empty(0, np.bool_))


def _joined(pieces: list[Windows]) -> Windows:
    windows = Windows(*map(np.concatenate, zip(NONE, *pieces, strict=True)))
    return windows.take(windows.positions.argsort(kind="stable"))


class Pool:
    """The windows that may still be matches. Threads share it."""

    def __init__(self, cut: Cut, exclusion: int) -> None:
        self.k, self.exclusion = cut.k, exclusion
        self.bar = cut.max_distance, LAST  # no match comes after this distance and position
        self._witnesses = [NONE]  # measured windows that set the bar; all but the first piece are new
        self._unheard = 0
        self._pieces: list[Windows] = []
        self._size = self._pruned = 0
        # So many windows can truly be under the bar. More than that are ties, or have loose bounds.
        self._room = max(WAITING, 8 * cut.k * (exclusion + 1)) if cut.k else math.inf
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        """Whether k windows are yet to set the bar."""
        return bool(self.k) and self.bar[1] == LAST

    def limit(self, first: int) -> float:
        """The greatest distance at which a window at position `first` or later may be a match."""
        distance, position = self.bar
        return distance if first <= position else math.nextafter(distance, -math.inf)

    def under_bar(self, windows: Windows) -> Windows:
        return Windows(*picking.under(*windows, *self.bar))

    def leaders(self, windows: Windows) -> np.ndarray:
        """Indexes, ascending, of a few well-spaced windows that would lower the bar the most."""
        if not self.k:
            return NONE.positions
        found = picking.local_best(windows.positions, windows.values, 2 * self.exclusion + 1)
        if len(found) <= 2 * self.k:
            return found
        values = windows.values[found]
        found = found[values <= np.partition(values, 2 * self.k)[2 * self.k]]
        return np.sort(found[windows.values[found].argsort(kind="stable")[: 2 * self.k]])

    def witness(self, windows: Windows) -> None:
        """Lower the bar by measured windows."""
        if not self.k or not len((windows := self.under_bar(windows)).positions):
            return
        with self._lock:
            self._witnesses.append(windows)
            self._unheard += len(windows.positions)
            if 16 * self._unheard < len(self._witnesses[0].positions):
                return
            heard = _joined(self._witnesses)
            order = heard.values.argsort(kind="stable")
            picks = picking.pick(heard.positions, heard.known, order, 2 * self.exclusion, 0, self.k, 1)[0]
            if len(picks) == self.k:
                self.bar = min(self.bar, (float(heard.values[picks[-1]]), int(heard.positions[picks[-1]])))
            self._witnesses, self._unheard = [self.under_bar(heard)], 0

    def has_room(self, count: int) -> bool:
        """Whether so many more windows can wait for their distances."""
        return self._size + count <= self._room

    def add(self, windows: Windows) -> None:
        with self._lock:
            self._pieces.append(windows)
            self._size += len(windows.positions)
            if self._size > 2 * self._pruned + WAITING // 4:
                self._pieces = [kept for piece in self._pieces if len((kept := self.under_bar(piece)).positions)]
                self._size = self._pruned = sum(len(piece.positions) for piece in self._pieces)

    def settle(self, measure: Callable[[np.ndarray], np.ndarray]) -> Windows:
        """The matches, given a way to measure ascending positions.

        A pick over bounds and distances together is the true one once it takes measured windows alone. Each
        round measures the others that it met, and looks at more of them, and closer together, than the last.
        """
        windows, self._pieces = _joined([self.under_bar(piece) for piece in self._pieces]), []
        k = self.k or LAST
        spread, quota = self.exclusion, k
        while True:
            order = windows.values.argsort(kind="stable")
            picks, wanted = picking.pick(
                windows.positions, windows.known, order, self.exclusion, spread, k, min(quota, LAST)
            )
            if not len(wanted):
                return windows.take(picks)
            wanted.sort()
            windows.values[wanted], windows.known[wanted] = measure(windows.positions[wanted]), True
            measured = windows.take(wanted)
            self.witness(measured.take(self.leaders(measured)))
            windows, spread, quota = self.under_bar(windows), spread // 4, quota * 4
