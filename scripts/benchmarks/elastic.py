"""DTW, LCSS, Lp and spectrum search over 50,000 × 256, k = 10, with a band of 26.

Manhattan and spectrum also run over ten times the rows, which no cache holds.

Times are for each query. Peers get the rows normalised and in their own layout, and as many threads or processes.
The first query on a freshly opened file, which may build what the metric keeps in memory, is in the note.
"""

import math
import sys
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import corpora
import faiss
import harness
import numpy as np

import tsindex
from tsindex.kernels import threads

ROWS, LENGTH, K, BAND, EPSILON = 50_000, 256, 10, 26, 0.25
Timed = tuple[float, Any]  # milliseconds for each query, and the K distances of each

_series: list[np.ndarray] = []  # in a worker process


def _hold(rows: np.ndarray) -> None:
    _series.extend(rows.astype(np.float64))


def _by_dtaidistance(query: np.ndarray, rows: int | None = None) -> list[float]:
    from dtaidistance.subsequence.dtw import subsequence_search

    options = {"window": BAND + 1, "use_c": True}  # its window counts the diagonal
    search = subsequence_search(query.astype(np.float64), _series[:rows], options, use_lb=True, use_c=True)
    return [match.distance for match in search.kbest_matches(K)]


def dtw_peers(rows: np.ndarray, queries: np.ndarray) -> dict[str, Timed]:
    """dtaidistance loops over the rows in Python, so only processes let it use every core."""
    if not find_spec("dtaidistance"):
        print("dtaidistance is not installed, and is left out", file=sys.stderr)
        return {}
    with ProcessPoolExecutor(threads.count(), initializer=_hold, initargs=(rows,)) as pool:
        list(pool.map(partial(_by_dtaidistance, rows=2000), queries))
        elapsed, answers = harness.once(lambda: list(pool.map(_by_dtaidistance, queries)))
    return {"dtaidistance": (elapsed / len(queries), answers)}


def _common_lengths(query: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The banded LCSS table of a query and (time, rows) values, a line of all the tables at a time."""
    table = np.zeros((LENGTH + 1, columns.shape[1]), np.int16)
    for sample, value in enumerate(query):
        low, high = max(0, sample - BAND), min(LENGTH, sample + BAND + 1)
        gaps = columns[low:high] - value
        line = table[low + 1 : high + 1]
        np.maximum(line, table[low:high] + (np.abs(gaps, out=gaps) <= EPSILON), out=line)
        for time in range(1, len(line)):  # faster than maximum.accumulate
            np.maximum(line[time], line[time - 1], out=line[time])
    return table[-1]


def lcss_peers(rows: np.ndarray, queries: np.ndarray) -> dict[str, Timed]:
    """tslearn compares one pair at a time, which is slower than numpy across the rows."""
    blocks = [block.T.copy() for block in np.array_split(rows, threads.count() * (1 + len(rows) // 32768))]
    with ThreadPoolExecutor(threads.count()) as pool:

        def ask(query: np.ndarray) -> np.ndarray:
            return np.sort(1 - np.concatenate(list(pool.map(partial(_common_lengths, query), blocks))) / LENGTH)[:K]

        return {"numpy": harness.each(ask, queries, warm=0)}


def _flat(rows: np.ndarray, p: float) -> Any:
    index = faiss.IndexFlat(LENGTH, {1: faiss.METRIC_L1, math.inf: faiss.METRIC_Linf}.get(p, faiss.METRIC_Lp))
    index.metric_arg = p
    index.add(rows)
    return index


def lp_peers(rows: np.ndarray, queries: np.ndarray, p: float) -> dict[str, Timed]:
    """faiss gives one query one thread, so each thread gets a share of the rows."""
    shares = np.array_split(rows, threads.count())
    indexes = [_flat(share, p) for share in shares]
    blocks = [np.array_split(share, 1 + len(share) // 1024) for share in shares]

    def by_faiss(query: np.ndarray, share: int) -> np.ndarray:
        return indexes[share].search(query[None], K)[0][0]

    def by_numpy(query: np.ndarray, share: int) -> np.ndarray:
        powers = []
        for block in blocks[share]:
            gaps = block - query
            np.abs(gaps, out=gaps)
            factors = [gaps] * int(p) if p < math.inf else []
            powers.append(np.einsum(",".join(["ij"] * len(factors)) + "->i", *factors) if factors else gaps.max(axis=1))
        return np.concatenate(powers)

    def ask(by: Callable[..., np.ndarray], query: np.ndarray) -> np.ndarray:
        powers = np.concatenate(threads.run(partial(by, query), range(len(shares))))
        return np.sort(np.partition(powers, K - 1)[:K]) ** (1 / p or 1)

    return {
        name: harness.each(partial(ask, by), queries, warm=0) for name, by in (("faiss", by_faiss), ("numpy", by_numpy))
    }


def spectrum_peers(rows: np.ndarray, queries: np.ndarray) -> dict[str, Timed]:
    def magnitudes(values: np.ndarray) -> np.ndarray:
        half = np.abs(np.fft.rfft(values, norm="ortho"))
        half[..., 1:-1] *= math.sqrt(2)  # each stands for its mirror image too
        return half

    scan = harness.Scan(magnitudes(rows))
    return {"numpy": harness.each(lambda query: scan.one(magnitudes(query)), queries, warm=0)}


# The name, the metric, the peers, the number of queries, and how far float32 may move a peer's distance.
WORK: list[tuple[str, Any, Callable[..., dict[str, Timed]], int, float]] = [
    ("DTW", tsindex.DTW(BAND), dtw_peers, 10, 1e-4),
    ("LCSS", tsindex.LCSS(EPSILON, BAND), lcss_peers, 4, 1.01 / LENGTH),
    ("manhattan", "manhattan", partial(lp_peers, p=1), 20, 1e-3),
    ("chebyshev", "chebyshev", partial(lp_peers, p=math.inf), 20, 1e-4),
    ("Lp(3)", tsindex.Lp(3), partial(lp_peers, p=3), 10, 1e-4),
    ("spectrum", "spectrum", spectrum_peers, 100, 1e-2),
]


def compare(kind: str, count: int, data: Path | None, names: Container[str]) -> Iterator[dict]:
    rows, queries = corpora.corpus(kind, count, LENGTH, 101, data)
    kind = f"{count:,} {kind}"
    plain, asked = corpora.normalized(rows), corpora.normalized(queries)
    with harness.indexed(rows) as built, harness.indexed(rows[:100]) as small:
        for name, metric, peers, number, tolerance in (work for work in WORK if work[0] in names):
            small.search(queries[-1], metric=metric)  # loads the kernels
            with tsindex.open(built.path) as index:
                ask = partial(index.search, k=K, metric=metric)
                first, _ = harness.once(partial(ask, queries[-1]))
                ours, answers = harness.each(ask, queries[:number], warm=0)
            timed = peers(plain, asked[:number])
            for _, distances in timed.values():
                np.testing.assert_allclose([matches.distances for matches in answers], distances, 1e-4, tolerance)
            peer_ms, peer = min(((taken, peer) for peer, (taken, _) in timed.items()), default=(None, None))
            note = f"first query {first:,.0f} ms"
            yield {"work": f"{name}, {kind}", "peer": peer, "peer_ms": peer_ms, "ours_ms": ours, "note": note}
        ours, answers = harness.batch(partial(built.search_many, k=K, metric="manhattan"), queries[:40])
        peer_ms, (distances, _) = harness.batch(partial(_flat(plain, 1).search, k=K), asked[:40])
        np.testing.assert_allclose([matches.distances for matches in answers], distances, 1e-4, 1e-3)
        yield {"work": f"manhattan, {kind}, batch of 40", "peer": "faiss", "peer_ms": peer_ms, "ours_ms": ours}


def run(scale: float = 1.0, data: Path | None = None) -> list[dict]:
    kinds = corpora.RECORDINGS if data else corpora.kinds(None)
    count = max(2 * K, int(ROWS * scale))
    sizes = {count: [work[0] for work in WORK], 10 * count: ["manhattan", "spectrum"]}
    return [row for size, names in sizes.items() for kind in kinds for row in compare(kind, size, data, names)]
