"""One pass of a scanner over the strips, and the exact distances that the pick then asks for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tsindex.kernels import threads
from tsindex.search.windows import eligible
from tsindex.search.windows.greedy import Pool, Windows
from tsindex.search.windows.scanner import Scanner
from tsindex.search.windows.strips import SPACING, Corpus, Stopped, Strip

STAGES = "windows", "unbroken", "eligible", "screened", "reranked"


class Scan:
    """`left_out` is the position of a window that counts as picked already."""

    def __init__(
        self, corpus: Corpus, scanner: Scanner, rules: eligible.Rules, pool: Pool, left_out: int | None
    ) -> None:
        self.corpus, self.scanner, self.rules, self.pool, self.left_out = corpus, scanner, rules, pool, left_out
        self._counts: list[tuple[int, ...]] = []  # by STAGES; threads append

    def run(self) -> tuple[Windows, dict[str, int]]:
        """The matches, and the windows left after each stage."""
        extents = self.corpus.plan.extents
        self._each(self._visit, [at for at, extent in enumerate(extents) if extent.longest >= self.rules.length])
        picks = self.pool.settle(self._measure_anywhere)
        return picks, dict(zip(STAGES, map(sum, zip(*self._counts, strict=True)), strict=True))

    def _each(self, work: Callable[[int], Any], numbers: list[int]) -> list[Any]:
        """`threads.each`, where an error or Ctrl-C also ends the strips that other threads are in the middle of."""

        def guarded(number: int) -> Any:
            try:
                return work(number)
            except Stopped:
                return None
            except BaseException:
                self.corpus.stop()
                raise

        try:
            return threads.each(guarded, numbers)
        except BaseException:
            self.corpus.stop()
            raise

    def _eligible(self, strip: Strip) -> eligible.Eligible:
        found, extent = eligible.eligible(strip, self.rules), strip.extent
        if self.left_out is None or not 0 <= (piece := self.left_out // SPACING - extent.rank) < len(extent.keys):
            return found
        place, reach = int(strip.places(np.array(self.left_out))), self.pool.exclusion
        start, stop = max(place - reach, extent.starts[piece]), min(place + reach + 1, extent.starts[piece + 1])
        return found._replace(runs=eligible.without(found.runs, start, stop)) if start < stop else found

    def _visit(self, number: int) -> None:
        pool, strip = self.pool, Strip(self.corpus, self.corpus.plan.extents[number])
        runs, counts = self._eligible(strip)
        self._counts.append((*counts, 0, 0))
        first = int(self.corpus.plan.firsts[number])
        if not len(runs) or pool.limit(first) < 0:
            return
        if pool.is_open and not self.scanner.exact and (scouted := self.scanner.scout(strip, runs, pool.bar[0])):
            self._narrow(strip, Windows(strip.positions(scouted[0]), scouted[1], np.zeros(len(scouted[0]), np.bool_)))
        places, lower = self.scanner.screen(strip, runs, max(0.0, pool.limit(first)))
        if not len(places):
            return
        self._counts.append((0, 0, 0, len(places), 0))
        windows = Windows(strip.positions(places), lower, np.full(len(places), self.scanner.exact))
        windows = self._narrow(strip, windows)
        if len(windows.positions) and not self.scanner.exact:
            sharper = self.scanner.sharpen(strip, strip.places(windows.positions), windows.values, pool.bar[0])
            if sharper is not None:
                np.copyto(windows.values, sharper, where=~windows.known)
                windows = self._narrow(strip, windows)
        if not self.scanner.exact and not pool.has_room(len(windows.positions)):
            self._measure(strip, windows, np.flatnonzero(~windows.known))
            windows = self._narrow(strip, pool.under_bar(windows))
        pool.add(windows)

    def _narrow(self, strip: Strip, windows: Windows) -> Windows:
        """Lower the bar by the most promising windows, and drop those that are then above it."""
        leaders = self.pool.leaders(windows)
        self._measure(strip, windows, leaders[~windows.known[leaders]])
        self.pool.witness(windows.take(leaders))
        return self.pool.under_bar(windows)

    def _distances(self, strip: Strip, positions: np.ndarray) -> np.ndarray:
        self._counts.append((0, 0, 0, 0, len(positions)))
        return self.scanner.measure(strip, strip.places(positions), self.pool.bar[0])

    def _measure(self, strip: Strip, windows: Windows, chosen: np.ndarray) -> None:
        if len(chosen) and not self.scanner.exact:
            windows.values[chosen] = self._distances(strip, windows.positions[chosen])
            windows.known[chosen] = True

    def _measure_anywhere(self, positions: np.ndarray) -> np.ndarray:
        plan = self.corpus.plan
        cuts = [*positions.searchsorted(plan.firsts).tolist(), len(positions)]

        def measure(number: int) -> np.ndarray:
            return self._distances(Strip(self.corpus, plan.extents[number]), positions[cuts[number] : cuts[number + 1]])

        return np.concatenate(self._each(measure, np.flatnonzero(np.diff(cuts)).tolist()))
