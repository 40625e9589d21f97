"""What the Euclidean suites share: timing, scratch indexes, the peers, and the check of their answers."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import tsindex


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    """Milliseconds, and the result."""
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1000, result


def read(answer: Any) -> Any:
    """Take the ids and the distances out of tsindex's answers, as a user would."""
    for matches in answer if isinstance(answer, list) else [answer]:
        if isinstance(matches, tsindex.Matches):
            _ = matches.ids, matches.distances
    return answer


def each(ask: Callable[[Any], Any], queries: Any, warm: int = 3) -> tuple[float, list[Any]]:
    """The mean milliseconds over distinct queries, each asked once, after the last `warm` have warmed up."""
    gc.collect()  # what building left behind
    time.sleep(0.3)  # the other side's idle threads stop spinning
    for query in queries[len(queries) - warm :]:
        ask(query)
    elapsed, answers = once(lambda: [read(ask(query)) for query in queries[: len(queries) - warm]])
    return elapsed / len(answers), answers


def batch(ask: Callable[[Any], Any], queries: Any) -> tuple[float, Any]:
    """The milliseconds for each query in the better of two calls."""
    time.sleep(0.3)
    elapsed, answers = min((once(lambda: read(ask(queries))) for _ in range(2)), key=lambda result: result[0])
    return elapsed / len(queries), answers


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tsindex-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def indexed(rows: Any, meta: Any = None, **settings: Any) -> Iterator[tsindex.Index]:
    """The rows in an index file that has been closed and opened again."""
    with scratch() as folder:
        with tsindex.create(folder / "index.db", **settings) as index:
            index.add(rows, meta=meta)
        with tsindex.open(folder / "index.db") as index:
            yield index


class Scan:
    """numpy's brute force over prepared rows, whose norms are given for free. It answers with distances."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.halves = rows, np.einsum("ij,ij->i", rows, rows) / 2

    def one(self, query: np.ndarray, k: int = 10, mask: np.ndarray | None = None) -> np.ndarray:
        if mask is not None and np.count_nonzero(mask) < len(mask) / 10:
            chosen = np.flatnonzero(mask)
            scores = self.halves[chosen] - self.rows[chosen] @ query
        else:
            scores = self.rows @ query
            np.subtract(self.halves, scores, out=scores)
            scores = scores if mask is None else scores[mask]
        best = np.sort(scores[np.argpartition(scores, min(k, len(scores)) - 1)[:k]])
        return np.sqrt(np.maximum(2 * best + query @ query, 0))

    def within(self, query: np.ndarray, radius: float) -> np.ndarray:
        scores = self.halves - self.rows @ query
        near = np.flatnonzero(scores <= (radius**2 - query @ query) / 2)
        return np.sqrt(np.maximum(2 * np.sort(scores[near]) + query @ query, 0))

    def many(self, queries: np.ndarray, k: int = 10) -> np.ndarray:
        """A matrix product in blocks. Only the queries whose k-th best a block beats pay for a selection."""
        wide = np.column_stack([-queries, np.ones(len(queries), queries.dtype)])
        if not hasattr(self, "wide"):
            self.wide = np.column_stack([self.rows, self.halves])
        best = np.full((len(queries), k), np.inf, queries.dtype)
        for start in range(0, len(self.rows), 4096):
            scores = wide @ self.wide[start : start + 4096].T
            better = np.flatnonzero(scores.min(axis=1) < best[:, -1])
            best[better] = np.sort(np.partition(np.hstack([best[better], scores[better]]), k - 1)[:, :k])
        return np.sqrt(np.maximum(2 * best + np.einsum("ij,ij->i", queries, queries)[:, None], 0))


def panorama(rows: np.ndarray) -> Any:
    """faiss's fastest exact index: every list is probed, and PCA puts the strong coordinates first."""
    index = faiss.index_factory(rows.shape[1], f"PCA{rows.shape[1]},IVF256,FlatPanorama16")
    index.train(np.ascontiguousarray(rows[:: max(1, len(rows) // 65536)]))
    index.add(rows)
    faiss.extract_index_ivf(index).nprobe = 256
    return index


def agree(ours: Iterable[Any], theirs: Iterable[np.ndarray], size: float) -> None:
    """Both sides found the same distances, up to the float32 rounding of squared norms of about `size`."""
    for matches, distances in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(matches.distances**2, np.square(distances), rtol=1e-4, atol=size * 2e-5)
