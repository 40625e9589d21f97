"""Screening from levels, which DTW, LCSS and Lp share: survey every row, try the likeliest, then sift the rest."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.levels import Frame, take_frame, threshold_in
from tsindex.search.measure import NumericMeasure, Shortlist
from tsindex.segments.levels import MOST_VALUES, LevelledRows, LevelsRecipe, Roster
from tsindex.segments.segment import Selection

SEEDS = 32  # the fewest rows that are tried first, for a threshold
SEEDS_PER_MATCH = 3
THREAD_WORK = 1 << 20  # in values or table cells: less is done before a second thread wakes
CALL_WORK = 1 << 28  # and more is cut up, for Ctrl-C


class _Target(NamedTuple):
    """One segment, ready for a batch of queries."""

    rows: LevelledRows
    roster: Roster
    work: int  # about the most that sifting one of its rows takes


class Trial(NamedTuple):
    """One query at work on one segment. The arrays have a place, or *entry*, for each of `roster.slots`."""

    rows: LevelledRows
    roster: Roster
    work: int
    frame: Frame
    bounds: np.ndarray  # float32, in the frame: from the survey
    guesses: np.ndarray  # float32: the lower, the likelier a match
    lowers: np.ndarray  # float64, in the user's scale: from sifting; NaN for rows that are out


class SiftingMeasure(NumericMeasure):
    stages: ClassVar[tuple[str, ...]]  # names for what `sift` counts

    @abstractmethod
    def survey(self, trial: Trial, span: slice) -> None:
        """Set the bounds and the guesses of some entries."""

    @abstractmethod
    def sift(self, trial: Trial, entries: np.ndarray, heap: np.ndarray, threshold: np.ndarray) -> tuple[int, ...]:
        """Set the lower bounds of those ascending entries that may be matches, and lower the threshold."""

    @abstractmethod
    def work(self, query_length: int, length: int) -> int:
        """The most values or table cells that sifting one row takes."""

    def tighten(self, query: np.ndarray, trial: Trial, entries: np.ndarray, k: int) -> None:
        """Raise the lower bounds of the entries that are about to be listed, where that saves reading them."""

    def screen(self, selections: list[Selection], queries: np.ndarray, shortlist: Shortlist) -> None:
        everything = not shortlist.k and not shortlist.candidates and shortlist.thresholds[0] == math.inf
        if everything or queries[0].size > MOST_VALUES:
            for selection in selections:
                shortlist.add_unbounded(selection.keys())
            return
        targets = [self._target(selection, queries.shape[2]) for selection in selections]
        for target in targets:
            if len(target.roster.unlisted):
                shortlist.add_unbounded(target.roster.unlisted)
        if targets := [target for target in targets if len(target.roster.slots)]:
            # A thread cannot be interrupted, so it takes a whole query only if that is short.
            shared = THREAD_WORK < sum(len(target.roster.slots) * target.work for target in targets) < CALL_WORK
            counts = _each(
                lambda query: self._screen_one(targets, queries[query], query, shortlist), range(len(queries)), shared
            )
            shortlist.stages |= zip(self.stages, np.array(counts).T, strict=True)

    def _target(self, selection: Selection, query_length: int) -> _Target:
        rows = selection.part(self.snapshot.connection, LevelsRecipe(self.channels))
        roster = selection.memo(rows, lambda: rows.roster(selection.positions()))
        # Among rows shorter than the query, a table is largest at about half its length.
        lengths = {min(max(query_length // 2, roster.shortest), roster.longest), roster.longest}
        return _Target(rows, roster, max(self.work(query_length, length) for length in lengths))

    def _screen_one(self, targets: list[_Target], values: np.ndarray, query: int, shortlist: Shortlist) -> list[int]:
        threshold, trials = shortlist.thresholds[query : query + 1], []
        for target in targets:
            frame, count = Frame(*take_frame(values, target.rows.sample)), len(target.roster.slots)
            bounds, guesses = np.empty(count, np.float32), np.empty(count, np.float32)
            trials.append(Trial(*target, frame, bounds, guesses, np.full(count, math.nan)))
        wanted = shortlist.candidates or shortlist.k
        seeds = self._seeds(trials, wanted and max(SEEDS, SEEDS_PER_MATCH * wanted))
        heaps = [np.full((1, shortlist.k), math.inf)]
        counts = self._sift_all(list(zip(trials, seeds, strict=True)), heaps, threshold)
        if not shortlist.candidates:
            remaining = []
            for trial, tried in zip(trials, seeds, strict=True):
                waiting = trial.bounds <= np.float64(threshold_in(threshold[0], trial.frame.scale))
                waiting[tried] = False
                remaining.append((trial, np.flatnonzero(waiting)))
            counts += self._sift_all(remaining, heaps, threshold)
        for trial in trials:
            entries = np.flatnonzero(trial.lowers <= threshold[0])
            self.tighten(values, trial, entries, shortlist.k)
            keys, repeats = trial.roster.first_keys(entries, shortlist.k)
            shortlist.add(query, keys, np.repeat(trial.lowers[entries], repeats))
        return [sum(count[stage] for count in counts) for stage in range(len(self.stages))]

    def _seeds(self, trials: list[Trial], count: int) -> list[np.ndarray]:
        """Survey all entries, and return for each trial its share of the `count` likeliest, ascending."""

        def likeliest(task: tuple[int, slice]) -> np.ndarray:
            number, span = task
            self.survey(trials[number], span)
            guesses = trials[number].guesses[span]
            best = (np.argpartition(guesses, count) if 0 < count < len(guesses) else np.arange(len(guesses)))[:count]
            return np.array([guesses[best], np.full(len(best), number), best + span.start])

        tasks, values = [], 0
        for number, trial in enumerate(trials):
            entries, size = len(trial.bounds), 64 + trial.rows.levels.values.size // len(trial.rows.lossless)
            tasks += [(number, span) for span in _even_spans(entries, size)]
            values += size * entries
        found = np.hstack(_each(likeliest, tasks, values > THREAD_WORK))
        numbers, entries = found[1:, np.argsort(found[0])[:count]].astype(np.int64)
        return [np.sort(entries[numbers == number]) for number in range(len(trials))]

    def _sift_all(
        self, lists: list[tuple[Trial, np.ndarray]], heaps: list[np.ndarray], threshold: np.ndarray
    ) -> list[tuple[int, ...]]:
        """Sift on all threads. Each borrows one of `heaps`, and a copy serves as well: it holds no row twice."""

        def sift(task: tuple[Trial, np.ndarray]) -> tuple[int, ...]:
            heap = heaps.pop()
            counts = self.sift(*task, heap, threshold)
            heaps.append(heap)
            return counts

        tasks = [(trial, entries[span]) for trial, entries in lists for span in _even_spans(len(entries), trial.work)]
        shared = sum(trial.work * len(entries) for trial, entries in lists) > THREAD_WORK
        if shared:
            heaps += [heaps[-1].copy() for _ in range(min(len(tasks), threads.count()) - len(heaps))]
        return _each(sift, tasks, shared)


def _each(function: Callable[[Any], Any], items: Sequence[Any], on_threads: bool) -> list[Any]:
    return threads.each(function, items) if on_threads else [function(item) for item in items]


def _even_spans(count: int, work: int) -> list[slice]:
    """Spans of `count` rows of `work` each: a few for each thread, and each a multiple of SEEDS, to fill lanes."""
    share = min(CALL_WORK // work, max(THREAD_WORK // work, count // (2 * threads.count())))
    return threads.spans(count, -(-max(1, share) // SEEDS) * SEEDS)
