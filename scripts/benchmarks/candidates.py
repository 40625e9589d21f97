"""Recall against time for `candidates=` on 1,000,000 × 256, beside the exact search, and faiss's HNSW and IVF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import corpora
import faiss
import harness
import numpy as np

import tsindex

SHARES = 1000, 200, 110, 80  # `candidates=` is the number of rows divided by each
SETTINGS = {
    "HNSW32": ("efSearch", (10, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048)),
    "IVF1024,Flat": ("nprobe", (1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256, 512)),
}


def recall(distances: Any, exact: list) -> float:
    """The share of matches that are no farther than the true tenth."""
    return float(np.mean([found <= true[-1].distance * 1.0001 for found, true in zip(distances, exact, strict=True)]))


def curve(factory: str, plain: np.ndarray, asked: np.ndarray, exact: list) -> tuple[float, list[tuple]]:
    """The build time, and (recall, ms, setting) for each setting."""
    index = faiss.index_factory(256, factory)
    built, _ = harness.once(lambda: (index.train(plain[:: max(1, len(plain) // 50_000)]), index.add(plain)))
    name, values = SETTINGS[factory]
    points = []
    for value in values:
        faiss.ParameterSpace().set_index_parameter(index, name, value)
        elapsed, squares = harness.each(lambda query: index.search(query[None], 10)[0][0], asked)
        points.append((recall(np.sqrt(squares), exact), elapsed, f"{name}={value}"))
        if points[-1][0] == 1 or elapsed > 10:
            break
    return built, points


def compare(kind: str, count: int, data: Path | None) -> Iterator[dict]:
    """Each peer has the cheapest setting that reaches the same recall, or else its best."""
    rows, queries = corpora.corpus(kind, count, 256, 203, data)
    with harness.scratch() as folder, tsindex.create(folder / "index.db") as index:
        built, _ = harness.once(lambda: index.add(rows))
        exactly, exact = harness.each(index.search, queries)
        ours = {"exact": (1.0, exactly)}
        for candidates in (max(10, count // share) for share in SHARES):
            elapsed, answers = harness.each(lambda query, n=candidates: index.search(query, candidates=n), queries)
            reached = recall([matches.distances for matches in answers], exact)
            ours[name := f"candidates={candidates}"] = reached, elapsed
            row = {"work": f"{kind}: {name}", "peer": "exact", "peer_ms": exactly, "ours_ms": elapsed}
            yield row | {"note": f"recall {reached:.2f}"}
    for factory in SETTINGS:
        theirs, points = curve(factory, corpora.normalized(rows), corpora.normalized(queries), exact)
        yield {"work": f"{kind}: build", "peer": factory, "peer_ms": theirs, "ours_ms": built}
        for name, (reached, elapsed) in ours.items():
            found, peer_ms, setting = next((point for point in points if point[0] >= reached), points[-1])
            note = f"recall {reached:.2f}; the peer's {found:.2f} at {setting}"
            yield {"work": f"{kind}: {name}", "peer": factory, "peer_ms": peer_ms, "ours_ms": elapsed, "note": note}


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    yield from compare("speech" if data else "random walks", int(1_000_000 * scale), data)
