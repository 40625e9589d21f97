"""Other lengths, types, k, filters and sizes, each beside numpy's brute force for the same question."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import corpora
import faiss
import harness
import numpy as np

QUERIES = 33


def prepared(rows: np.ndarray, normalize: bool) -> np.ndarray:
    """Flat float32 rows for numpy, which needs nothing wider to agree here."""
    if not normalize:
        return rows.astype(np.float32)
    channels = np.moveaxis(np.atleast_3d(rows), 2, 1)
    return corpora.normalized(channels.reshape(-1, rows.shape[1])).reshape(len(rows), -1)


def shape(rows: np.ndarray, normalize: bool = True) -> tuple[float, float]:
    """numpy's time and ours, with the first rows as queries."""
    plain = prepared(rows, normalize)
    scan = harness.Scan(plain[QUERIES:])
    theirs, distances = harness.each(scan.one, plain[:QUERIES])
    with harness.indexed(rows[QUERIES:], normalize=normalize) as index:
        ours, answers = harness.each(index.search, rows[:QUERIES])
    harness.agree(answers, distances, 2 * float(scan.halves.mean()) * (1 if normalize else 10))
    return theirs, ours


def questions(rows: np.ndarray) -> Iterator[tuple[str, float, float]]:
    plain = prepared(rows, True)
    scan, count = harness.Scan(plain[QUERIES:]), len(rows) - QUERIES
    lots = np.random.default_rng(0).permutation(count)
    with harness.indexed(rows[QUERIES:], [{"lot": lot} for lot in lots.tolist()]) as index:

        def compare(name: str, ours: object, theirs: object) -> tuple[str, float, float]:
            (ours_ms, answers), (peer_ms, distances) = (harness.each(ask, range(QUERIES)) for ask in (ours, theirs))
            harness.agree(answers, distances, 256)
            return name, peer_ms, ours_ms

        for k in (1, 100, 1000):
            yield compare(f"k = {k:,}", lambda n, k=k: index.search(rows[n], k), lambda n, k=k: scan.one(plain[n], k))
        # Each radius lies in the widest gap near the 20th match, where float32 cannot miscount.
        near = [scan.one(query, 25)[15:] for query in plain[:QUERIES]]
        radii = [float(some[np.diff(some).argmax() :][:2].mean()) for some in near]
        yield compare(
            "max_distance, about 20 matches",
            lambda n: index.search(rows[n], None, max_distance=radii[n]),
            lambda n: scan.within(plain[n], radii[n]),
        )
        for share in (0.5, 0.01, 0.0001):
            passing = max(1, int(count * share))  # every query has another filter, so none is remembered
            yield compare(
                f"a new filter that passes {share * 100:g}%",
                lambda n, size=passing: index.search(rows[n], where={"lot": {"$gte": n, "$lt": n + size}}),
                lambda n, size=passing: scan.one(plain[n], 10, (lots >= n) & (lots < n + size)),
            )


def small() -> dict:
    rows = corpora.generated("random walks", 2000, 256, 1)
    plain, flat = corpora.normalized(rows), faiss.IndexFlatL2(256)
    flat.add(plain[:1000])
    with harness.scratch() as folder, closing(sqlite3.connect(folder / "bare.db")) as bare:
        bare.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB)")
        bare.executemany("INSERT INTO rows VALUES (?, ?)", enumerate(row.tobytes() for row in rows[:1000]))
        bare.commit()

        def peer(query: np.ndarray) -> np.ndarray:
            squares, ids = flat.search(query[None], 10)
            bare.execute("SELECT id, data FROM rows WHERE id IN (?,?,?,?,?,?,?,?,?,?)", ids[0].tolist()).fetchall()
            return squares[0]

        theirs, squares = harness.each(peer, plain[1000:], 100)
    with harness.indexed(rows[:1000]) as index:
        ours, answers = harness.each(index.search, rows[1000:], 100)
    harness.agree(answers, np.sqrt(squares), 256)
    return {"work": "1,000 rows", "peer": "IndexFlatL2, then sqlite3", "peer_ms": theirs, "ours_ms": ours}


def cases(kind: str, count: int) -> Iterator[tuple[str, float, float]]:
    def rows(length: int = 256, seed: int = 1) -> np.ndarray:
        return corpora.generated(kind, count + QUERIES, length, seed)

    for length in (24, 96, 256, 1000, 4096):
        yield f"length {length:,}", *shape(rows(length))
    yield "float64", *shape(rows().astype(np.float64))
    yield "int16", *shape((rows() * 100).astype(np.int16))
    yield "3 channels", *shape(np.stack([rows(256, seed) for seed in range(3)], axis=2))
    yield "normalize=False", *shape(rows(), normalize=False)
    yield "100 distinct rows", *shape(rows()[np.arange(count + QUERIES) % 100])
    yield from questions(rows())


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    yield small()
    for count in sorted({10_000, max(10_000, int(100_000 * scale))}):
        for kind in corpora.kinds(None):
            for name, theirs, ours in cases(kind, count):
                yield {"work": f"{count:,} {kind}: {name}", "peer": "numpy", "peer_ms": theirs, "ours_ms": ours}
