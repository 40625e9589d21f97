"""The first DTW or Lp query after opening 800,000 × 256, beside queries once the series are in memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import corpora
import harness
import numpy as np

import tsindex

QUERIES = 7


def compare(kind: str, count: int, data: Path | None) -> Iterator[dict]:
    """Medians. Each query is asked both ways, and first in a handle of its own."""
    rows, queries = corpora.corpus(kind, count, 256, QUERIES, data)
    with harness.indexed(rows) as warm:
        loading, _ = harness.once(lambda: warm.search_many(queries[:2], metric="manhattan"))
        for metric in ("manhattan", "dtw"):
            warm.search(queries[0], metric=metric)  # loads the kernels
            first, later = [], []
            for query in queries:
                with tsindex.open(warm.path) as fresh:
                    first.append(harness.once(partial(fresh.search, query, metric=metric)))
                later.append(harness.once(partial(warm.search, query, metric=metric)))
                assert first[-1][1] == later[-1][1]
            first_ms, later_ms = ([elapsed for elapsed, _ in calls] for calls in (first, later))
            yield {
                "work": f"{kind}: first {metric} query", "peer": "later queries",
                "peer_ms": float(np.median(later_ms)), "ours_ms": float(np.median(first_ms)),
                "note": f"slowest {max(first_ms):,.0f} ms; loading all series {loading:,.0f} ms",
            }  # fmt: skip


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    for kind in ["random walks", *(corpora.RECORDINGS if data else ())]:
        yield from compare(kind, int(800_000 * scale), data)
