"""The windows whose nearest neighbours are farthest.

Every window has an upper bound on that distance. Those with the highest bounds scan for their neighbours, and give up
as soon as their bounds are no longer among the highest (Keogh et al., HOT SAX, 2005). Each neighbour that is met
lowers the bounds along its diagonal too (Avogadro and Dominoni, HOT SAX Time, 2022).
"""

import numpy as np

from tsindex.discovery import profile
from tsindex.discovery.windows import Scan, Windows, greedy
from tsindex.kernels import threads
from tsindex.kernels.discovery import neighbors
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY
from tsindex.kernels.discovery.neighbors import NONE

RUN_LENGTH = 256  # consecutive windows, of which one at a time is scanned
BATCH = 8  # scans in one round
BUDGET = 0.5  # of the cost of all pairs, after which the scans give way to them


class _Ranking:
    """The highest of bounds that only fall. A window that is out of the running has −1."""

    def __init__(self, bounds: np.ndarray) -> None:
        self._groups = np.pad(bounds, (0, -len(bounds) % RUN_LENGTH), constant_values=-1).reshape(-1, RUN_LENGTH)
        self.bounds = self._groups.ravel()[: len(bounds)]
        self._tops = self._groups.max(axis=1)  # may be out of date

    def highest(self, count: int) -> list[int]:
        """The first window with the highest bound in each of the `count` highest groups, in that order."""
        tops, count = self._tops, min(count, len(self._tops))
        while True:
            least = np.partition(tops, -count)[-count]
            groups = np.concatenate([np.flatnonzero(tops > least), np.flatnonzero(tops == least)[:count]])
            before, tops[groups] = tops[groups], self._groups[groups].max(axis=1)
            if (before == tops[groups]).all():
                groups = groups[np.lexsort((groups, -before))][:count]
                return [int(group * RUN_LENGTH + self._groups[group].argmax()) for group in groups if tops[group] >= 0]


class _Search:
    def __init__(self, windows: Windows, roles: np.ndarray, bounds: np.ndarray) -> None:
        self.windows, self.roles, self.usable = windows, roles, roles & NEIGHBOR > 0
        self.ranking = _Ranking(np.where(roles & QUERY, bounds, -1))
        self.scanned: dict[int, tuple[int, float, int]] = {}  # the count of groups done, and their nearest window
        self._unused_neighbors, self._starts = (
            np.empty(len(roles), np.int64),
            [group.start for group in windows.block_groups],
        )

    def is_exact(self, query: int) -> bool:
        return query in self.scanned and self.scanned[query][0] == len(self.windows.block_groups)

    def advance(self, query: int, cutoff: float) -> float:
        """Scan until the query's bound is below `cutoff`, or exact. Returns the cost."""
        windows, bounds, block_groups = self.windows, self.ranking.bounds, len(self.windows.block_groups)
        done, best, neighbor = self.scanned.get(query, (0, np.inf, NONE))
        scan, before, first = Scan(windows, query), done, np.searchsorted(self._starts, windows.blocks.block_of[query])
        while done < block_groups and bounds[query] >= cutoff:
            threads.check_cancelled()
            windows.runner.report()
            # Outwards from the query, since like windows tend to be near in time.
            group = (first - 1 + (done + 1) // 2 * (1 if done % 2 else -1)) % block_groups
            candidates = scan.candidates(group, self.usable, min(best, bounds[query]))
            best, found = neighbors.nearest_of(windows.blocks, self.roles, query, *candidates, best, neighbor)
            if found != neighbor:
                neighbor, pair = found, np.array([[query, found]])
                neighbors.follow(windows.blocks, self.roles, pair, windows.length, bounds, self._unused_neighbors)
            bounds[query], done = min(bounds[query], best), done + 1
        self.scanned[query] = done, best, neighbor
        return (done - before + 1) * windows.group_cost


def discords(windows: Windows, roles: np.ndarray, bounds: np.ndarray, k: int) -> list[tuple[int, float, int]]:
    """Each discord's window, its distance and its neighbour. `bounds` are upper bounds, which this may lower."""
    runner, length = windows.runner, windows.length
    found: list[tuple[int, float, int]] = []
    if profile.worth_pruning(windows.blocks, roles):
        from tsindex.discovery.embeddings import Embeddings

        runner.stage("guessing neighbours", 0.5)
        Embeddings(windows).guess(roles, bounds)
        search = _Search(windows, roles, bounds)
        bounds, budget = search.ranking.bounds, BUDGET * profile.cost(windows.blocks, roles)
        runner.stage("scanning for discords", 0.7)
        while len(found) < k and budget > 0:
            runner.report(len(found) / k)
            highest = search.ranking.highest(2 * BATCH)
            if not highest:
                return found
            if search.is_exact(top := highest[0]):
                _, distance, neighbor = search.scanned[top]
                if distance < bounds[top] or neighbor == NONE:
                    bounds[top] = -1 if neighbor == NONE else distance
                    continue
                found.append((top, distance, neighbor))
                bounds[max(0, top - length + 1) : top + length] = -1
                continue
            cutoff = bounds[highest[-1]]
            batch: list[int] = []
            for query in highest[:BATCH]:
                if not search.is_exact(query) and all(abs(query - other) >= length for other in batch):
                    batch.append(query)
            budget -= sum(threads.run(lambda query: search.advance(query, cutoff), batch))  # noqa: B023
        roles = np.where(bounds < 0, roles & ~np.uint8(QUERY), roles)
    if len(found) < k:
        runner.stage("comparing all windows", 0.99)
        distances, nearest = profile.all_nearest(windows, roles, bounds)
        left = np.flatnonzero(nearest != NONE)
        picks = greedy(left, -distances[left], length, k - len(found))
        found += [(int(pick), float(distances[pick]), int(nearest[pick])) for pick in left[picks]]
    return found
