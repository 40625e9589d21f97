"""`compile`: each kind of call runs on a little data, and leaves its kernels in the cache on disk."""

import time
from collections.abc import Callable

import numpy as np

import tsindex
from tsindex.cli.console import progress, say
from tsindex.errors import StorageError


def _walks(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=1)


def _search() -> None:
    from tsindex.metrics import NAMED

    rows = _walks(9000, 48)  # too many for brute force, and for one segment's rows to be compared directly
    for length in (None, 40):
        with tsindex.create(":memory:", length=length) as index:
            index.add(rows[: 4000 if length else None], meta=None if length else [{"n": n} for n in range(len(rows))])
            index.add(rows[:300] + 1)
            index.add(rows[:5] + 2)
            for metric in (*NAMED, tsindex.Lp(3)):
                index.search(rows[0], metric=metric).alignment() if metric != "spectrum" else None
                index.search_many(rows[:2], metric=metric, candidates=20)
                index.kneighbors(rows[:2], metric=metric)
                index.distances(rows[:2], metric=metric, where=None if length else {"n": {"$lt": 9}})


def _symbols() -> None:
    letters = np.random.default_rng(0).choice(list("ACGT"), (300, 80))
    words = ["".join(word) for word in letters]
    for sequences in ([*words, "".join(words) * 2], [list(word) for word in words]):
        with tsindex.create(":memory:") as index:
            index.add(sequences)
            index.search(sequences[0]).alignment()
            index.distances(sequences[:2])
            index.find(sequences[0][:20])


def _windows() -> None:
    for dtype in (np.float32, np.float64):
        recording = _walks(1, 40_000)[0].astype(dtype)
        with tsindex.create(":memory:") as index:
            index.add(recording)
            for length in (16, 128, 1024):
                index.find(recording[:length])
            index.find(recording[:64], metric="dtw")


def _representations() -> None:
    from tsindex import represent

    for dtype in (np.float32, np.float64):
        rows = _walks(40, 64).astype(dtype)
        represent.sax(rows, 8, 4)
        represent.paa(represent.znormalize(rows), 8)
        represent.paa(rows, 8)
        represent.dft(rows, 4)
        represent.pla(rows, segments=4)
        with tsindex.create(":memory:", words=tsindex.Shapes(8, 4, 4)) as index:
            index.add(rows)


STEPS: dict[str, Callable[[], None]] = {
    "search": _search,
    "symbols": _symbols,
    "windows": _windows,
    "representations": _representations,
}


def compile() -> None:
    """Compile every kernel now, so that no query waits for that.

    Kernels are kept beside the package, or in NUMBA_CACHE_DIR if that is set. They suit one kind of processor.

    \b
    Example:
      NUMBA_CACHE_DIR=/opt/kernels tsindex compile
    """
    from tsindex.kernels.compiler import cache_folder

    folder = cache_folder()
    if folder is None:
        raise StorageError("no folder for compiled kernels can be written; set NUMBA_CACHE_DIR to one that can")
    start = time.monotonic()
    for name, step in STEPS.items():
        with progress(f"Compiling {name}"):
            step()
    say(f"The kernels are ready, under {folder} ({time.monotonic() - start:.0f} s)")
