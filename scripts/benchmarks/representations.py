"""PAA, SAX and the DFT of 1,000,000 random walks of 256 samples, beside aeon, tslearn and pyts.

Run it alone as `python scripts/benchmarks/representations.py [SCALE]`. A peer that is not installed is left
out, with a note. aeon pins older versions of numpy and numba, so it may need an environment of its own.

Peers get their input ready in their own layout, and as many threads as tsindex: they take blocks of rows from
a pool where that is faster than one call. Their output stays as they give it, letters as integers included.
tslearn has no DFT, and those of aeon and pyts do not pick the strongest frequencies, which is less work.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

import numpy as np

from tsindex import represent
from tsindex.kernels import threads

ROWS, LENGTH, SEGMENTS, ALPHABET, K = 1_000_000, 256, 32, 8, 8
CHECKED = 300  # rows whose answers are compared
HOPELESS = 50  # a peer this many times slower than another on those rows is not run on them all
Transform = Callable[[np.ndarray], np.ndarray]
Peer = tuple[str, Transform, bool]  # the work, the call, and whether several threads may make it at once

OURS: dict[str, Callable[[np.ndarray], Any]] = {
    "paa": lambda rows: represent.paa(rows, SEGMENTS),
    "sax": lambda rows: represent.sax(rows, SEGMENTS, ALPHABET),
    "dft": lambda rows: represent.dft(rows, K),
}


def aeon() -> Iterator[Peer]:
    from aeon.transformations.collection import PeriodogramTransformer
    from aeon.transformations.collection.dictionary_based import PAA, SAX

    jobs = threads.count()
    yield "paa", lambda rows: PAA(SEGMENTS, n_jobs=jobs).fit_transform(rows[:, None])[:, 0], True
    words = SAX(SEGMENTS, ALPHABET, znormalized=False, n_jobs=jobs)  # runs numba's own threads
    yield "sax", lambda rows: words.fit_transform(rows[:, None])[:, 0], False
    yield (
        "dft",
        lambda rows: PeriodogramTransformer(pad_series=False).fit_transform(rows[:, None])[:, 0],
        True,
    )


def tslearn() -> Iterator[Peer]:
    from tslearn.piecewise import PiecewiseAggregateApproximation, SymbolicAggregateApproximation
    from tslearn.preprocessing import TimeSeriesScalerMeanVariance

    def words(rows: np.ndarray) -> np.ndarray:
        normalized = TimeSeriesScalerMeanVariance().fit_transform(rows[..., None])
        return SymbolicAggregateApproximation(SEGMENTS, ALPHABET).fit_transform(normalized)[..., 0]

    yield (
        "paa",
        lambda rows: PiecewiseAggregateApproximation(SEGMENTS).fit_transform(rows[..., None])[..., 0],
        True,
    )
    yield "sax", words, True


def pyts() -> Iterator[Peer]:
    from pyts import approximation
    from pyts.preprocessing import StandardScaler

    means = approximation.PiecewiseAggregateApproximation(LENGTH // SEGMENTS)
    letters = approximation.SymbolicAggregateApproximation(ALPHABET, "normal", alphabet="ordinal")

    def waves(rows: np.ndarray) -> np.ndarray:
        return approximation.DiscreteFourierTransform(2 * K - 1).fit_transform(rows)

    yield "paa", means.transform, True
    yield "sax", lambda rows: letters.transform(means.transform(StandardScaler().transform(rows))), True
    yield "dft", waves, True


def check(work: str, peer: str, rows: np.ndarray, theirs: np.ndarray) -> None:
    """Peers that work in float32 round more, so a rare mean falls on the other side of a breakpoint."""
    ours = OURS[work](rows)
    if work == "paa":
        np.testing.assert_allclose(theirs, ours, atol=1e-4)
    elif work == "sax":
        apart = np.abs(np.frombuffer("".join(ours).encode(), np.uint8) - 97.0 - theirs.ravel())
        assert apart.max() <= 1 and apart.mean() < 1e-3, f"{peer} spells other words"
    else:
        if peer == "pyts":  # the level, then real and imaginary parts
            theirs = np.column_stack([np.abs(theirs[:, 0]), np.hypot(theirs[:, 1::2], theirs[:, 2::2])])
        row, rank = np.nonzero(ours.frequencies < theirs.shape[1])
        cycles = ours.frequencies[row, rank]
        unscaled = np.abs(ours.coefficients[row, rank]) * np.sqrt(np.where(cycles, LENGTH / 2, LENGTH))
        np.testing.assert_allclose(theirs[row, cycles], unscaled, rtol=1e-4)


def milliseconds(function: Callable[[np.ndarray], Any], rows: np.ndarray, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(rows)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def at_its_best(transform: Transform, threaded: bool, rows: np.ndarray) -> Transform:
    """One call, or blocks of rows on a pool: whichever is faster on a tenth of the rows."""

    def in_blocks(size: int) -> Transform:
        def blocked(rows: np.ndarray) -> np.ndarray:
            with ThreadPoolExecutor(threads.count() if threaded else 1) as pool:
                blocks = (rows[span] for span in threads.spans(len(rows), size))
                return np.concatenate(list(pool.map(transform, blocks)))

        return blocked

    trial = rows[: max(CHECKED, len(rows) // 10)]
    return min(transform, in_blocks(2000), in_blocks(20_000), key=lambda way: milliseconds(way, trial, 1))


def contenders(
    work: str, peers: list[tuple[str, str, Transform, bool]], rows: np.ndarray
) -> list[tuple[str, Transform, bool]]:
    """Check each peer on these few rows, and keep those that are not hopelessly behind the fastest."""
    timed = []
    for peer, offered, transform, threaded in peers:
        if offered == work:
            check(work, peer, rows, transform(rows))
            timed.append((milliseconds(transform, rows, 1), (peer, transform, threaded)))
    return [entry for taken, entry in timed if taken <= HOPELESS * min(least for least, _ in timed)]


def run(scale: float = 1.0) -> list[dict]:
    """One row for each work and type, against the peer that is fastest at it."""
    peers: list[tuple[str, str, Transform, bool]] = []
    with warnings.catch_warnings(action="ignore"):
        for library in (aeon, tslearn, pyts):
            if find_spec(library.__name__):
                peers += [(library.__name__, *entry) for entry in library()]
            else:
                print(f"{library.__name__} is not installed, and is left out", file=sys.stderr)
    walks = np.random.default_rng(0).standard_normal((max(1, round(ROWS * scale)), LENGTH), np.float32)
    np.cumsum(walks, axis=1, out=walks)
    results = []
    for dtype in ("float32", "float64"):
        rows = walks.astype(dtype, copy=False)
        for work, ours in OURS.items():
            times = {
                peer: milliseconds(at_its_best(transform, threaded, rows), rows, 2)
                for peer, transform, threaded in contenders(work, peers, rows[:CHECKED])
            }
            if times:
                peer_ms, peer = min((taken, peer) for peer, taken in times.items())
                name = f"{work}, {len(rows):,} × {LENGTH} {dtype}"
                ours_ms = milliseconds(ours, rows, 2)
                results.append({"work": name, "peer": peer, "peer_ms": peer_ms, "ours_ms": ours_ms})
    return results


if __name__ == "__main__":
    for result in run(*map(float, sys.argv[1:2])):
        print("{work}: {peer} {peer_ms:.1f} ms, tsindex {ours_ms:.1f} ms".format(**result))
