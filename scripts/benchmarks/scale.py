"""1,000,000 and 10,000,000 × 256 float32 random walks, streamed from a generator. Needs 35 GB of disk."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corpora
import harness
import numpy as np

import tsindex

BLOCK = 10_000


def blocks(count: int) -> Iterator[np.ndarray]:
    return (corpora.generated("random walks", BLOCK, 256, 10 + seed) for seed in range(count // BLOCK))


def peak() -> float:
    """This process's peak memory in GB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def build(path: Path, count: int) -> tuple[float, float]:
    with tsindex.create(path) as index:
        elapsed, _ = harness.once(lambda: len(index.add(row for block in blocks(count) for row in block)))
    return elapsed, peak()


def search(path: Path, count: int) -> tuple[float, float]:
    queries = corpora.generated("random walks", 103, 256, 2)
    with tsindex.open(path) as index:
        elapsed, answers = harness.each(index.search, queries)
    held, asked = peak(), corpora.normalized(queries[:100])
    nearest = np.hstack([harness.Scan(corpora.normalized(block)).many(asked) for block in blocks(count)])
    harness.agree(answers, np.sort(nearest)[:, :10], 256)
    return elapsed, held


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    for count in (max(BLOCK, int(size * scale)) for size in (1_000_000, 10_000_000)):
        with harness.scratch() as folder:
            for step in (build, search):  # each in a new process, so that the peak is its own
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    elapsed, held = pool.submit(step, folder / "index.db", count).result()
                note = f"peak memory {held:.2f} GB; file {(folder / 'index.db').stat().st_size / 1e9:.2f} GB"
                yield {"work": f"{step.__name__}, {count:,} rows", "ours_ms": elapsed, "note": note}
