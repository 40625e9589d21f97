"""Euclidean and spectrum distances: faiss gives the first threshold, and the sweep proves what lies within it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tsindex.kernels import series, threads
from tsindex.kernels.codebook import CELL
from tsindex.kernels.route import Route, plan_route
from tsindex.kernels.slots import PLACES, WHOLE_NORM, list_rows, try_slots
from tsindex.kernels.sweep import sweep
from tsindex.metrics import Spectrum
from tsindex.search.measure import NumericMeasure, Shortlist
from tsindex.segments.codes import CodesRecipe, Shelf
from tsindex.segments.segment import Selection

THREAD_VALUES = 1 << 23  # less work than this, in codes times queries, is done before a second thread wakes
CALL_VALUES = 1 << 34  # the most work in one kernel call, so that Ctrl-C gets through
CELLS_PER_CANDIDATE = 1 / 64  # for `candidates=`: faiss picks one in 16 of the points that it sees

_recipe = lru_cache(64)(CodesRecipe)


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
        connection = self.snapshot.connection
        shelf = self.snapshot.generation.memo(
            (recipe.name, *selections),
            lambda: Shelf(selections, [some.part(connection, recipe) for some in selections]),
        )
        route = Route(*plan_route(shelf.table, recipe.vectors(queries), shelf.width, shelf.columns))
        for number, keys in shelf.uncoded:
            for query, norm in enumerate(route.sizes[number, :, WHOLE_NORM].tolist()):
                lower = shelf.codes[number].floor - norm
                shortlist.add(query, keys, lower if 0 < lower < math.inf else 0.0)
        if shortlist.candidates:
            _take_candidates(shelf, route, shortlist, shortlist.candidates)
            return
        # A flat query is equally far from all rows without a flat channel. The sweep looks for the others alone.
        flat = [query for query in range(len(queries)) if shortlist.k and self._is_flat(queries[query])]
        tied = math.sqrt(queries[0].size)
        nearer = math.sqrt(queries[0].size - queries.shape[2] / 2)
        flat = [query for query in flat if shortlist.thresholds[query] > nearer]
        for query in flat:
            shortlist.thresholds[query] = nearer
        _sweep(shelf, route, shortlist)
        for query in flat:
            if shortlist.thresholds[query] == nearer:
                shortlist.thresholds[query] = tied
                listed = np.concatenate([found[found[:, 0] == query, 1] for found in shortlist.found] or [[]])
                for selection in selections:
                    shortlist.add(query, np.setdiff1d(selection.keys()[: shortlist.k + len(listed)], listed), tied)


def _take_candidates(shelf: Shelf, route: Route, shortlist: Shortlist, count: int) -> None:
    """List only what faiss finds near each query."""
    heaps, thresholds = shortlist.heaps(), shortlist.thresholds
    seen = shortlist.stages["coarse"] = np.zeros(len(thresholds), np.int64)
    for number, (codes, share) in enumerate(zip(shelf.codes, shelf.shares, strict=True)):
        if not codes.slots:
            continue
        points, wanted = route.points[number], min(count, codes.slots)
        open = shelf.volumes[number].members.open if share < 1 else None
        slots = codes.coarse.nearest(points, wanted, 2 + int(wanted * CELLS_PER_CANDIDATE / share), open)
        short = slots[:, -1] < 0  # the selected rows lie elsewhere
        if short.any():
            slots[short] = codes.coarse.nearest(points[short], wanted, codes.slots, open)
        seen += (slots >= 0).sum(axis=1)
        bounds = try_slots(shelf.table, number, route.points, route.sizes, slots, heaps, thresholds)
        shortlist.found.append(list_rows(shelf.table, bounds, thresholds, shortlist.k))


def _seed(shelf: Shelf, route: Route, shortlist: Shortlist, numbers: Sequence[int]) -> None:
    """Lower the thresholds by faiss's candidates in some volumes. The sweep meets them again, with other heaps."""
    heaps = shortlist.heaps()
    for number in numbers:
        if number in shelf.seeding:
            codes = shelf.codes[number]
            count = min(int(shortlist.k / shelf.shares[number]), codes.slots)
            slots = codes.coarse.nearest(route.points[number], count, 1 + 2 * count // CELL)
            try_slots(shelf.table, number, route.points, route.sizes, slots, heaps, shortlist.thresholds)


def _sweep(shelf: Shelf, route: Route, shortlist: Shortlist) -> None:
    thresholds, tickets, stops = shortlist.thresholds, route.tickets, len(route.stops)
    tallies = [(shortlist.heaps(), np.zeros((len(thresholds), 2), np.int64))]  # for each thread
    seeded: Sequence[int] = range(len(shelf.codes) if shortlist.k and stops else 0)
    values = shelf.work * len(thresholds)

    def advance(worker: int, quota: int) -> None:
        heaps, counts = tallies[worker]
        shortlist.found.append(sweep(shelf.table, route, shelf.stages, quota, heaps, thresholds, counts))

    def work(worker: int) -> None:
        try:
            _seed(shelf, route, shortlist, seeded[worker :: len(tallies)])
            while tickets[0] < stops:
                advance(worker, 1 + CALL_VALUES // (CELL * shelf.width * len(thresholds)))
        except BaseException:
            tickets[0] = stops  # stops the other threads too
            raise

    if len(thresholds) == 1 and stops:
        # A lone query takes candidates from the volume that has its nearest cell, and is often done after a
        # few cells. Only then is it known whether waking another thread would pay.
        _seed(shelf, route, shortlist, [int(route.stops[0, 0]) // PLACES] if seeded else [])
        advance(0, 1 + THREAD_VALUES // (4 * CELL * shelf.width))
        seeded, left = (), 0 if tickets[0] >= stops else route.floors.searchsorted(thresholds[0], "right") - tickets[0]
        values *= left / stops / 2
    if tickets[0] < stops:
        for _ in range(min(threads.count() - 1, int(values // THREAD_VALUES))):
            tallies.append((shortlist.heaps(), np.zeros_like(tallies[0][1])))
        threads.each(work, range(len(tallies)))
    total = sum([counts for _, counts in tallies[1:]], tallies[0][1])
    shortlist.stages["boxes"], shortlist.stages["codes"] = total[:, 0], total[:, 1]
