"""The closest pairs of windows, each with the windows that resemble it.

Motifs are first picked from guessed neighbours. The last one's distance is a threshold, and a join or a walk of all
pairs finds every window's nearest neighbour within it. Then they are picked again. A window whose neighbour went
with an earlier motif keeps that distance as a lower bound, so few have to be searched for again.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tsindex.discovery import profile
from tsindex.discovery.copies import Copies
from tsindex.discovery.windows import Scan, Windows, greedy
from tsindex.kernels import threads
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks
from tsindex.kernels.discovery.distances import distances, rounded
from tsindex.kernels.discovery.neighbors import NONE

if TYPE_CHECKING:
    from tsindex.discovery.embeddings import Embeddings

Pair = tuple[float, int, int]  # the distance, the earlier window and the later one
NO_PAIR: Pair = (math.inf, NONE, NONE)
SIMILARITIES = 0.95, 0.75  # between which a default radius is kept
LOOK_AHEAD = 8  # motifs that one threshold is to cover


class Found(NamedTuple):
    pair: Pair
    radius: float
    windows: np.ndarray  # the matches, nearest first
    distances: np.ndarray


def default_radius(blocks: Blocks, distance: float) -> float:
    if not blocks.normalize:
        return 2 * distance
    least, most = (math.sqrt(2 * blocks.length * len(blocks.values) * (1 - share)) for share in SIMILARITIES)
    return max(distance, min(max(2 * distance, least), most))


class _Search:
    def __init__(self, windows: Windows, radius: float | None) -> None:
        self._windows, self._blocks, self._runner = windows, windows.blocks, windows.runner
        self._copies, self._radius = Copies(windows), radius
        size = len(self._blocks.block_of)
        # A known neighbour of each query, and an upper bound on its distance.
        self._bounds, self._nearest = np.full(size, np.inf), np.full(size, NONE)
        self._floors = np.zeros(size)  # lower bounds on the distance of each query's nearest neighbour
        self._is_nearest = np.zeros(size, np.bool_)  # the known one

    @cached_property
    def _points(self) -> "Embeddings":
        from tsindex.discovery.embeddings import Embeddings

        return Embeddings(self._windows)

    def _paired(self, roles: np.ndarray) -> np.ndarray:
        """The queries whose known neighbours remain."""
        self._runner.report()
        queries = np.flatnonzero((roles & QUERY > 0) & (self._nearest != NONE))
        return queries[roles[self._nearest[queries]] & NEIGHBOR > 0]

    def _closest_known(self, queries: np.ndarray) -> Pair:
        if not len(queries):
            return NO_PAIR
        queries = queries[self._bounds[queries] == self._bounds[queries].min()]
        earlier, later = np.sort([queries, self._nearest[queries]], axis=0)
        best = np.lexsort((later, earlier))[:1]
        return float(distances(self._blocks, earlier[best], later[best])[0]), int(earlier[best[0]]), int(later[best[0]])

    def _threshold(self, roles: np.ndarray, count: int) -> float:
        """The greatest distance among the next `count` motifs, were the known neighbours the nearest."""
        roles, pair = roles.copy(), self._closest_known(self._paired(roles))
        threshold = pair[0]
        for _ in range(count - 1):
            if pair != NO_PAIR:
                self.take(pair, roles)
                pair = self._closest_known(self._paired(roles))
                threshold = threshold if pair == NO_PAIR else max(threshold, pair[0])
        return threshold

    def closest(self, roles: np.ndarray, count: int, end: float) -> Pair:
        """Of the windows that have a role. `count` motifs are still to come, and `end` is the share done after one."""
        paired = self._paired(roles)
        best = self._closest_known(paired)
        doubtful = (roles & QUERY > 0) & (self._floors <= best[0])
        doubtful[paired[self._is_nearest[paired]]] = False
        asked = self._copies.thinned(self._copies.thinned(roles, QUERY), NEIGHBOR)
        asked[~doubtful] &= ~np.uint8(QUERY)
        if not (asked & QUERY).any() or not (asked & NEIGHBOR).any():
            return best

        plan, threshold, parts = None, best[0], []
        if profile.worth_pruning(self._blocks, asked):
            if best == NO_PAIR:
                self._runner.stage("guessing neighbours", end / 2)
                self._bounds[:] = np.inf
                self._nearest = self._points.guess(asked, self._bounds)
                self._is_nearest[:] = False
            threshold = self._threshold(roles, min(count, LOOK_AHEAD))
            plan = self._points.plan_join(asked, threshold)
        if plan:
            self._runner.stage("joining near windows", max(end, 0.9) if plan.left_out is None else 0.7)
            parts.append(profile.merged(self._points.run_join(asked, plan, threshold)))
        if not plan or plan.left_out is not None:
            self._runner.stage("comparing noisy windows" if plan else "comparing all windows", max(end, 0.9))
            bounds, paired = np.full(len(roles), threshold), self._paired(roles)
            bounds[paired] = np.minimum(self._bounds[paired], threshold)
            parts.append(profile.all_nearest(self._windows, asked, bounds, plan.left_out if plan else None))
        found = profile.merged(iter(parts))
        self._runner.report()
        searched = np.flatnonzero(asked & QUERY)
        self._floors[searched] = np.nextafter(threshold, np.inf)
        within = searched[(found[0][searched] <= threshold) & (found[1][searched] != NONE)]
        self._floors[within] = self._bounds[within] = found[0][within]
        self._nearest[within], self._is_nearest[within] = found[1][within], True
        return min(best, self._closest_known(self._paired(roles)))

    def take(self, pair: Pair, roles: np.ndarray) -> Found:
        """The motif of a pair. The windows that overlap it lose their roles."""
        blocks, runner, query, remaining = self._blocks, self._runner, pair[1], roles > 0
        radius = default_radius(blocks, pair[0]) if self._radius is None else self._radius
        scan, limit = Scan(self._windows, query), rounded(radius) if blocks.normalize else radius
        block_groups = runner.run(
            lambda group: scan.candidates(group, remaining, limit)[0], range(len(self._windows.block_groups))
        )
        near = np.concatenate(block_groups)
        found = np.empty(len(near))

        def measure(span: slice) -> None:
            found[span] = distances(blocks, np.full(span.stop - span.start, query), near[span])

        runner.run(measure, threads.task_spans(len(near), 50 + 0.3 * blocks.length * len(blocks.values)))
        near, found = near[found <= limit], found[found <= limit]
        picks = greedy(near, found, blocks.length, len(near))
        matches = np.concatenate([[query], near[picks]])
        for window in (*matches.tolist(), pair[2]):
            roles[max(0, window - blocks.length + 1) : window + blocks.length] = 0
        return Found(pair, radius, matches, np.concatenate([[0.0], found[picks]]))


def motifs(windows: Windows, roles: np.ndarray, k: int, radius: float | None) -> list[Found]:
    search, roles = _Search(windows, radius), roles.copy()
    found: list[Found] = []
    while len(found) < k and (pair := search.closest(roles, k - len(found), 0.99 * (len(found) + 1) / k)) != NO_PAIR:
        found.append(search.take(pair, roles))
    return found
