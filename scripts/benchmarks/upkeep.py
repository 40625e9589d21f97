"""An index that has been added to row by row, or half deleted, beside a fresh one. Nothing calls `compact`."""

from collections.abc import Iterator
from pathlib import Path

import corpora
import harness
import numpy as np

import tsindex


def beside_fresh(work: str, index: tsindex.Index, rows: np.ndarray, queries: np.ndarray) -> dict:
    ours, answers = harness.each(index.search, queries)
    with harness.indexed(rows) as fresh:
        theirs, expected = harness.each(fresh.search, queries)
    assert all(np.array_equal(a.distances, b.distances) for a, b in zip(answers, expected, strict=True))
    return {"work": work, "peer": "a fresh index", "peer_ms": theirs, "ours_ms": ours}


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    rows, queries = corpora.corpus("random walks", int(1_000_000 * scale), 256, 303, data)
    extra = corpora.generated("random walks", max(300, int(10_000 * scale)), 256, 4)
    with harness.indexed(rows[:0]) as index:
        for row in extra:
            index.add(row)
        yield beside_fresh(f"search after {len(extra):,} single adds to an empty index", index, extra, queries)
    with harness.indexed(rows[:1000]) as index:
        small, _ = harness.each(index.add, extra[:1000])
    with harness.indexed(rows) as index:
        large, _ = harness.each(index.add, extra[:1000])
        yield {"work": f"add one row to {len(rows):,}", "peer": "the same to 1,000", "peer_ms": small, "ours_ms": large}
        for row in extra[1000:]:
            index.add(row)
        rows = np.array([*rows, *(index.get(id).values for id in range(len(rows), len(index)))])
        yield beside_fresh(f"search after {len(extra):,} single adds to it", index, rows, queries)
        index.delete(range(0, len(rows), 2))
        yield beside_fresh("search after deleting every second row", index, rows[1::2], queries)
