"""`compile`: each kind of call runs on a little data, and leaves its kernels in the cache on disk."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tsindex
from tsindex.cli.console import progress, say
from tsindex.errors import StorageError


def _walks(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=1)


def _search() -> None:
    from tsindex.metrics import NAMED

    metrics: list[Any] = [*NAMED, tsindex.Lp(3)]
    rows = _walks(5000, 48)  # enough for faiss, and too many for brute force
    with tsindex.create(":memory:", length=40) as index:
        for part in (rows, rows[:300] + 1, rows[:5] + 2):  # two segments and a tail
            index.add(part)
        for metric in metrics:
            found = index.search(rows[0], metric=metric)
            if metric != "spectrum":
                found.alignment()
            index.search_many(rows[:2], metric=metric, candidates=20)
            index.kneighbors(rows[:2], metric=metric)
    with tsindex.create(":memory:") as index:
        index.add(_walks(4096, 4096))  # large enough to store its frame means
        index.search(_walks(1, 4096)[0], metric="manhattan")


def _symbols() -> None:
    letters = np.random.default_rng(0).choice(list("ACGT"), (300, 80))
    words = ["".join(word) for word in letters]
    for sequences in ([*words, "".join(words) * 2], [list(word) for word in words]):
        with tsindex.create(":memory:") as index:
            index.add(sequences)
            index.search(sequences[0]).alignment()
            index.distances(sequences[:2])
            index.find(sequences[0][:20])
    with tsindex.create(":memory:") as index:
        index.add("".join(words))
        for length in (300, 20_000):  # the kernel and its types depend on the length
            index.find("".join(words)[:length])


def _windows() -> None:
    from tsindex.search.windows.mass32 import MAX_LENGTH

    walk, steps = _walks(1, 40_000)[0], np.arange(40_000)
    with_holes = np.where(steps % 997 == 500, np.nan, walk)
    uneven = np.cumsum(np.where(steps < 20_000, 1, 2) + (steps % 5000 == 0) * 300)
    for values, times in (
        (walk.astype(np.float32), None),
        (np.column_stack([walk, with_holes]), steps.astype("datetime64[s]")),
        (with_holes, uneven.astype("datetime64[s]")),
        (with_holes, uneven * 0.1),
        (walk[:2000], (steps * 100 + steps % 3)[:2000].astype("datetime64[ms]")),  # short, with jitter
        (steps % 50 * (steps < 30_000), None),  # windows that tie, and flat ones
    ):
        with tsindex.create(":memory:") as index:
            index.add(tsindex.Record(0, values, times))
            for length, normalize in ((16, True), (128, False), (1024, True)):
                index.find(index.window(0, 600, 600 + length), normalize=normalize)
            query = index.window(0, 600, 664)
            index.find(query, metric="dtw")
            index.find(query, stretch=(0.98, 1.02), amplitude=(0.5, 2), exclusion=20_000)
    with tsindex.create(":memory:") as index:
        [longest] = _walks(1, MAX_LENGTH + 100)
        index.add(longest)
        for normalize in (True, False):
            index.find(longest[: MAX_LENGTH + 1], normalize=normalize)  # in float64


def _discovery() -> None:
    walks = _walks(2, 70_000)  # enough for pruning, and for a tree that threads build
    noise = np.diff(walks[0])  # which is compared along the diagonals
    for values in (walks[0].astype(np.float32), walks.T, noise, np.arange(20_000) % 50):
        with tsindex.create(":memory:") as index:
            index.add(tsindex.Record(0, values))
            for normalize in (True, False):
                index.discords(64, normalize=normalize)
                index.motifs(64, normalize=normalize)
                index.profile(64, normalize=normalize)
            index.trend(0)


def _representations() -> None:
    from tsindex import represent

    for dtype in (np.float32, np.float64):
        rows = _walks(40, 64).astype(dtype)
        represent.sax(rows, 8, 4)
        represent.paa(represent.znormalize(rows), 8)
        represent.paa(rows, 8)
        represent.dft(rows, 4)
        represent.pla(rows, segments=4)
        represent.pla(rows, segments=4, method="changepoints")
        with tsindex.create(":memory:", words=tsindex.Shapes(8, 4, 4)) as index:
            index.add(rows)


STEPS: dict[str, Callable[[], None]] = {
    "search": _search,
    "symbols": _symbols,
    "windows": _windows,
    "discovery": _discovery,
    "representations": _representations,
}


def compile() -> None:
    """Compile every kernel now, so that no query waits for that.

    Kernels are kept beside the package, or in NUMBA_CACHE_DIR if that is set. They suit one kind of processor.

    \b
    Example:
      tsindex compile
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
