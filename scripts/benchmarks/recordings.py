"""`find` in time, over 9,000,000 samples with k = 10. Every query has a new length, near 256 points.

pandas and `oaconvolve` get the recording in memory, and the windows' statistics for free.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pandas as pd
import windows
from windows import K

import tsindex

START, LENGTH = np.datetime64("2024-01-01T00:00:00"), 256


def timed(values: np.ndarray, seconds: int) -> tsindex.Record:
    return tsindex.Record(None, values, START + seconds * np.arange(len(values)))


def mean_ms(ask: Callable[[np.ndarray], Any], source: np.ndarray) -> float:
    queries = [query[: LENGTH - 20 + turn] for turn, query in enumerate(windows.snippets(source, LENGTH + 20, 40))]
    return harness.each(lambda query: list(ask(query)), queries)[0]


def own_step_rows(name: str, values: np.ndarray, source: np.ndarray) -> Iterator[dict]:
    with harness.indexed(values) as plain, harness.indexed(timed(values, 10)) as index:
        untimed = mean_ms(lambda query: plain.find(query, K), source)
        whole = mean_ms(lambda query: index.find(timed(query, 10), K), source)
        assert (index.find(timed(source[:LENGTH], 10)).offsets == plain.find(source[:LENGTH]).offsets).all()
        yield windows.row(f"{name}, times at the query's step", "tsindex, no times", untimed, whole)

        since = START + 10 * (len(values) * 99 // 100)
        recent = mean_ms(lambda query: index.find(timed(query, 10), K, since=since), source)
        assert min(match.start for match in index.find(timed(source[:LENGTH], 10), since=since)) >= since
        yield windows.row(f"{name}, `since` the last hundredth", "tsindex, all of it", whole, recent)

        def loop(query: np.ndarray) -> float:
            lengths = {round(LENGTH * 1.02**power) for power in range(-18, 17)}
            resampled = (np.interp(np.linspace(0, LENGTH - 1, own), np.arange(LENGTH), query) for own in lengths)
            return min(plain.find(each, K)[0].distance * (LENGTH / len(each)) ** 0.5 for each in resampled)

        queries = windows.snippets(source, LENGTH, 6)
        peer, theirs = harness.each(loop, queries, warm=1)
        elapsed, answers = harness.each(lambda query: plain.find(query, K, stretch=(0.7, 1.4)), queries, warm=1)
        np.testing.assert_allclose([matches[0].distance for matches in answers], theirs)
        yield windows.row(f"{name}, `stretch=(0.7, 1.4)`", "a loop of `find` over its 35 lengths", peer, elapsed)


def resampled_rows(
    work: str, series: pd.Series, source: np.ndarray, resample: Callable, **stated: Any
) -> Iterator[dict]:
    queries = windows.snippets(source, LENGTH, 6)
    resampling, gridded = min(
        (harness.once(lambda: resample(series).to_numpy()) for _ in range(2)), key=lambda run: run[0]
    )
    convolving, theirs = windows.by_fft([gridded], queries)
    with harness.indexed(tsindex.Record(0, series, **stated)) as index:
        elapsed = mean_ms(lambda query: index.find(timed(query, 60), K), source)
        harness.agree([index.find(timed(query, 60), K) for query in queries[: len(theirs)]], theirs, 50 * LENGTH)
        with tsindex.open(index.path) as fresh:
            first = harness.once(lambda: fresh.find(timed(queries[0], 60), K))[0]
    peer = "pandas' `resample`, then oaconvolve"
    yield windows.row(work, peer, resampling + convolving, elapsed)
    yield windows.row(f"{work}, first after opening", peer, resampling + convolving, first)


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    name, values, source = next(windows.signals(max(100_000, int(windows.SAMPLES * scale)), data))
    values, count = values.astype(np.float32), len(values)
    yield from own_step_rows(name, values, source)

    def at(seconds: np.ndarray) -> pd.Series:
        return pd.Series(values, START + seconds)

    finer, coarser = at(10 * np.arange(count)), at(120 * np.arange(count))
    changes = at(60 * np.random.default_rng(0).geometric(0.4, count).cumsum())
    yield from resampled_rows(f"{name}, 6 times finer", finer, source[::6], lambda own: own.resample("1min").mean())
    yield from resampled_rows(f"{name}, half the rate", coarser, source, lambda own: own.resample("1min").interpolate())
    yield from resampled_rows(
        f"{name}, changes", changes, source, lambda own: own.resample("1min").ffill(), sampling="changes"
    )
