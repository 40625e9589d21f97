"""`kneighbors` and `distances`, and one query on a small index. Every side normalises its queries."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import corpora
import harness
import numpy as np
from llvmlite import binding
from scipy.spatial.distance import cdist

import tsindex

FAISS = """
import sys, time, faiss, numpy as np
file, times = np.load(sys.argv[1]), []
queries, rows = file["queries"], file["rows"]
for _ in range(2):
    start = time.perf_counter()
    squares, _ = faiss.knn(queries, rows, int(sys.argv[2]))
    times.append(time.perf_counter() - start)
np.save(sys.argv[3], squares)
print(1000 * min(times))
"""


def faiss_knn(queries: np.ndarray, rows: np.ndarray, k: int) -> tuple[float, float, np.ndarray]:
    """The milliseconds at best and as installed, and the squared distances.

    The OpenBLAS in faiss's wheel may not know the processor, and is several times faster when it is told.
    """
    features = binding.get_host_cpu_features()
    kernels = [name for name, needs in (("SkylakeX", "avx512vl"), ("Haswell", "avx2")) if features.get(needs)]
    with harness.scratch() as folder:
        np.savez(folder / "in.npz", queries=queries, rows=rows)
        command = [sys.executable, "-c", FAISS, folder / "in.npz", str(k), folder / "out.npy"]
        settings = [{}, *({"OPENBLAS_CORETYPE": name} for name in kernels[:1])]
        times = [float(subprocess.check_output(command, env=os.environ | setting)) for setting in settings]
        return min(times), times[0], np.load(folder / "out.npy")


def neighbors(kind: str, count: int, length: int, queries: int, k: int, data: Path | None) -> dict:
    """With no queries, of every row."""
    rows, asked = corpora.corpus(kind, count, length, queries or 1, data)
    plain, own = corpora.normalized(rows), int(not queries)
    theirs, installed, squares = faiss_knn(plain if own else corpora.normalized(asked), plain, k + own)
    with harness.indexed(rows) as index:
        calls = [harness.once(lambda: index.kneighbors(None if own else asked, k)[0]) for _ in range(3)]
    np.testing.assert_allclose(calls[0][1] ** 2, squares[:, own:], rtol=1e-4, atol=length * 2e-5)
    return {
        "work": f"{kind}: k = {k} for {f'{queries:,} queries on' if queries else 'all of'} {count:,} × {length}",
        "peer": "`faiss.knn`", "peer_ms": theirs, "ours_ms": min(elapsed for elapsed, _ in calls[1:]),
        "note": f"first call {calls[0][0]:,.0f} ms; faiss as installed {installed:,.0f} ms",
    }  # fmt: skip


def matrix(count: int) -> dict:
    rows = corpora.generated("random walks", count, 128, 1)
    plain = corpora.normalized(rows).astype(np.float64)
    theirs, expected = harness.batch(lambda some: cdist(some, some), plain)
    with harness.indexed(rows) as index:
        ours, found = harness.once(index.distances)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    work = f"`distances`, {count:,} × 128, first call"
    return {"work": work, "peer": "scipy's `cdist`", "peer_ms": theirs * count, "ours_ms": ours}


def one_query(kind: str, count: int, data: Path | None) -> dict:
    rows, queries = corpora.corpus(kind, count, 128, 1003, data)
    scan = harness.Scan(corpora.normalized(rows))

    def by_numpy(query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        query = (query - query.mean()) / query.std()
        scores = scan.halves - scan.rows @ query
        best = np.argpartition(scores, 9)[:10]
        best = best[scores[best].argsort()]
        return best, np.sqrt(np.maximum(2 * scores[best] + query @ query, 0))

    theirs, expected = harness.each(by_numpy, queries)
    with harness.indexed(rows) as index:
        ours, answers = harness.each(index.search, queries)
    harness.agree(answers, [distances for _, distances in expected], 128)
    return {"work": f"{kind}: one query on {count:,} × 128", "peer": "numpy", "peer_ms": theirs, "ours_ms": ours}


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    with tsindex.create(":memory:") as index:  # loads the kernels
        index.add(corpora.generated("white noise", 3000, 128, 0))
        index.kneighbors()
    for kind in corpora.kinds(data):
        yield neighbors(kind, int(20_000 * scale), 128, 0, 15, data)
        yield neighbors(kind, int(100_000 * scale), 256, int(2000 * scale), 100, data)
    yield matrix(int(1500 * scale))
    for kind in corpora.kinds(None):
        for count in (1000, 10_000):
            yield one_query(kind, count, data)
