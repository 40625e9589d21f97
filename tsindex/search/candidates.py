"""What a scan collects for a batch of queries: candidates with lower bounds, and the thresholds that prune them."""

import math
import threading

import numpy as np

from tsindex.kernels.heap import CANDIDATE, TopK

_NO_KEY = np.iinfo(np.int64).max
_RAW = np.dtype((np.void, CANDIDATE.itemsize))  # numpy joins and reorders plain bytes much faster than records


def new_top_k(thresholds: np.ndarray, k: int) -> TopK:
    bounds, keys = np.empty((len(thresholds), k)), np.empty((len(thresholds), k), np.int64)
    bounds.fill(math.inf)
    keys.fill(_NO_KEY)
    return TopK(bounds, keys, thresholds)


class ThreadHeaps:
    """A TopK for each thread of a scan, over shared thresholds."""

    def __init__(self, thresholds: np.ndarray, k: int) -> None:
        self.thresholds, self.k = thresholds, k
        self._by_thread: dict[int, TopK] = {}
        self._start: TopK | None = None

    def mine(self) -> TopK:
        top = self._by_thread.get(threading.get_ident())
        if top is None:
            top = _copy(self._start) if self._start else new_top_k(self.thresholds, self.k)
            self._by_thread[threading.get_ident()] = top
        return top

    def share(self) -> None:
        """Let threads that join later start from a copy of this thread's heap, which still holds no row twice."""
        self._start = _copy(self.mine())


def _copy(top: TopK) -> TopK:
    return TopK(top.upper_bounds.copy(), top.keys.copy(), top.thresholds)


class Candidates:
    """A scan leaves a row out only if it is beyond its query's threshold, or k others are known to come before it."""

    def __init__(self, queries: int, k: int, max_distance: float, max_count: int | None = None) -> None:
        self.k = k  # 0 where every row within `max_distance` is wanted
        self.max_count = max_count  # the user's `candidates=`, under which a scan may miss rows
        self.thresholds = np.array([max_distance] * queries)  # no match is farther; scans lower them
        self.heaps = ThreadHeaps(self.thresholds, k)
        self.batches: list[np.ndarray] = []  # CANDIDATE records. Threads may append
        self.stages: dict[str, np.ndarray] = {}  # for each query, about how many rows each stage left, in order

    def add(self, query: int, keys: np.ndarray, bounds: np.ndarray | float = 0.0) -> None:
        found = np.zeros(len(keys), CANDIDATE)
        found["query"], found["key"], found["bound"] = query, keys, bounds
        self.batches.append(found)

    def add_unbounded(self, keys: np.ndarray) -> None:
        """List rows for every query, with nothing known of their distances."""
        for query in range(len(self.thresholds)):
            self.add(query, keys)

    def count_stage(self, stage: str, counts: np.ndarray) -> None:
        self.stages[stage] = self.stages[stage] + counts if stage in self.stages else counts

    def all(self) -> np.ndarray:
        if len(self.batches) == 1:
            return self.batches[0]
        return np.concatenate([np.empty(0, _RAW), *(batch.view(_RAW) for batch in self.batches)]).view(CANDIDATE)
