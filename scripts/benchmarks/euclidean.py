"""Euclidean search over 1,000,000 × 256 float32, k = 10: single queries and a batch of 256."""

from collections.abc import Iterator
from pathlib import Path

import corpora
import faiss
import harness
import numpy as np


def compare(kind: str, count: int, data: Path | None) -> Iterator[dict]:
    rows, queries = corpora.corpus(kind, count, 256, 256 + 103, data)
    plain, asked = corpora.normalized(rows), corpora.normalized(queries)
    scan, panorama = harness.Scan(plain), harness.panorama(plain)
    lists = faiss.extract_index_ivf(panorama)

    def by_panorama(some: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(panorama.search(np.atleast_2d(some), 10)[0], 0)).squeeze()

    with harness.indexed(rows) as index:
        ours, answers = harness.each(index.search, queries[256:])
        peers = {"numpy": harness.each(scan.one, asked[256:])}
        for lists.parallel_mode, name in ((0, "Panorama"), (1, "Panorama, `parallel_mode=1`")):
            peers[name] = harness.each(by_panorama, asked[256:])
        yield row(f"{kind}, single", ours, answers, peers)
        lists.parallel_mode = 0
        ours, answers = harness.batch(index.search_many, queries[:256])
        peers = {
            "numpy": harness.batch(scan.many, asked[:256]),
            "Panorama": harness.batch(by_panorama, asked[:256]),
        }
        yield row(f"{kind}, batch of 256", ours, answers, peers)


def row(work: str, ours: float, answers: list, peers: dict) -> dict:
    for _, distances in peers.values():
        harness.agree(answers, distances, 256)
    fast, *slower = sorted(peers, key=lambda name: peers[name][0])
    note = "; ".join(f"{name} {peers[name][0]:.3g} ms" for name in slower)
    return {"work": work, "peer": fast, "peer_ms": peers[fast][0], "ours_ms": ours, "note": note}


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    for kind in corpora.kinds(data):
        yield from compare(kind, int(1_000_000 * scale), data)
