"""Euclidean and spectrum distances: faiss gives the first threshold, and the sweep proves what lies within it."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsindex.kernels import series, threads
from tsindex.kernels.codebook import CELL
from tsindex.kernels.slots import WHOLE_NORM, Aim, Members, try_slots
from tsindex.kernels.sweep import sweep
from tsindex.metrics import Spectrum
from tsindex.search.measure import NumericMeasure, Shortlist
from tsindex.segments.codes import Codes, CodesRecipe
from tsindex.segments.segment import Selection

SEED_SLOTS = 4 * CELL  # a smaller segment is swept in less time than a call to faiss takes
THREAD_VALUES = 1 << 23  # less work than this, in codes times queries, is done before a second thread wakes
CELLS_PER_CANDIDATE = 1 / 64  # for `candidates=`: faiss picks one in 16 of the points that it sees

_recipe = lru_cache(64)(CodesRecipe)


class _Target(NamedTuple):
    """One segment, ready for a batch of queries."""

    codes: Codes
    members: Members
    aim: Aim
    share: float  # of its rows that are selected
    tickets: np.ndarray


class EuclideanMeasure(NumericMeasure):
    point_by_point = True

    def _recipe(self, length: int) -> CodesRecipe:
        return _recipe(length, self.channels, isinstance(self.metric, Spectrum))

    def _is_flat(self, query: np.ndarray) -> bool:
        return self.snapshot.settings.normalize and query[0, 0] == 0 and not query.any()

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self._is_flat(query):  # exactly, so that rounding does not break what is a tie
            return np.sqrt(rows.shape[2] * rows.any(axis=2).sum(axis=1))
        if not isinstance(self.metric, Spectrum):
            return series.euclidean_rows(query.ravel(), rows.reshape(len(rows), -1))
        # numpy transforms rows in groups of up to 8, and may round the leftovers differently. Equal rows must tie.
        stack = np.zeros((len(rows) // 8 * 8 + 8, *query.shape))
        stack[: len(rows)], stack[-1] = rows, query
        vectors = self._recipe(query.shape[1]).vectors(stack)
        return series.euclidean_rows(vectors[-1], vectors[: len(rows)])

    def screen(self, selections: list[Selection], queries: np.ndarray, shortlist: Shortlist) -> None:
        recipe = self._recipe(queries.shape[2])
        if not recipe.is_possible:
            for selection in selections:
                shortlist.add_unbounded(selection.keys())
            return
        vectors = recipe.vectors(queries)
        targets = [self._target(selection, recipe, vectors, shortlist) for selection in selections]
        targets = [target for target in targets if target.codes.slots]
        if shortlist.candidates:
            _take_candidates(targets, shortlist, shortlist.candidates)
            return
        # A flat query is equally far from all rows without a flat channel. The sweep looks for the others alone.
        flat = [query for query in range(len(queries)) if shortlist.k and self._is_flat(queries[query])]
        tied = math.sqrt(queries[0].size)
        nearer = math.sqrt(queries[0].size - queries.shape[2] / 2)
        flat = [query for query in flat if shortlist.thresholds[query] > nearer]
        for query in flat:
            shortlist.thresholds[query] = nearer
        _sweep(targets, shortlist)
        for query in flat:
            if shortlist.thresholds[query] == nearer:
                shortlist.thresholds[query] = tied
                listed = np.concatenate([found[found[:, 0] == query, 1] for found in shortlist.found] or [[]])
                for selection in selections:
                    shortlist.add(query, np.setdiff1d(selection.keys()[: shortlist.k + len(listed)], listed), tied)

    def _target(self, selection: Selection, recipe: CodesRecipe, vectors: np.ndarray, shortlist: Shortlist) -> _Target:
        codes = selection.part(self.snapshot.connection, recipe)
        members, uncoded = selection.memo(codes, lambda: codes.members(selection.mask, selection.positions()))
        aim = codes.aim(vectors)
        for query in range(len(vectors) if len(uncoded) else 0):
            lower = codes.floor - float(aim.sizes[query, WHOLE_NORM])
            shortlist.add(query, uncoded, lower if 0 < lower < np.inf else 0.0)
        return _Target(codes, members, aim, selection.count / len(selection.segment.keys), np.zeros(1, np.int64))


def _take_candidates(targets: list[_Target], shortlist: Shortlist, count: int) -> None:
    """List only what faiss finds near each query."""
    heaps, seen = shortlist.heaps(), np.zeros(len(shortlist.thresholds), np.int64)
    for codes, members, aim, share, _ in targets:
        wanted, open = min(count, codes.slots), members.open if share < 1 else None
        slots = codes.coarse.nearest(aim.points, wanted, 2 + int(wanted * CELLS_PER_CANDIDATE / share), open)
        short = slots[:, -1] < 0  # the selected rows lie elsewhere
        if short.any():
            slots[short] = codes.coarse.nearest(aim.points[short], wanted, codes.slots, open)
        seen += (slots >= 0).sum(axis=1)
        shortlist.found.append(try_slots(codes.book, members, aim, slots, heaps, shortlist.thresholds))
    shortlist.stages["coarse"] = seen


def _sweep(targets: list[_Target], shortlist: Shortlist) -> None:
    thresholds, k = shortlist.thresholds, shortlist.k
    seeded = [target for target in targets if k and target.codes.slots > SEED_SLOTS and target.share > 1 / 8]
    if len(thresholds) == 1:  # a lone query meets its nearest cells first anyway, so one segment's candidates do
        del seeded[1:]

    def work(worker: int) -> np.ndarray:
        # The sweep meets the coarse candidates again, so they have heaps of their own.
        heaps = shortlist.heaps()
        if mine := seeded[worker::workers]:
            for codes, members, aim, share, _ in mine:
                count = min(int((k + 6) / share), codes.slots)
                slots = codes.coarse.nearest(aim.points, count, 1 + 2 * count // CELL)
                try_slots(codes.book, members, aim, slots, heaps, thresholds)
            heaps = shortlist.heaps()
        counts = np.zeros((len(thresholds), 2), np.int64)
        for codes, members, aim, _, tickets in targets[::-1] if worker % 2 else targets:
            if tickets[0] < len(codes.book.centres):
                shortlist.found.append(sweep(codes.book, members, aim, tickets, heaps, thresholds, counts))
        return counts

    values = sum(target.codes.book.codes.size * min(1, 64 * target.share) for target in targets) * len(thresholds)
    workers = min(threads.count(), 1 + int(values // THREAD_VALUES))
    counts, *others = threads.each(work, range(workers))
    shortlist.stages["boxes"], shortlist.stages["codes"] = sum(others, counts).T
