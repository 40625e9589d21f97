"""`find` over 9,000,000 samples, k = 10, with queries from outside the corpus.

tsindex answers through an index file, and each of its queries has a length that it has not seen. Peers get the samples
in memory, the windows' statistics for free, and as many threads. They are checked on queries of one length.
"""

import math
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import corpora
import harness
import numba
import numpy as np
import scipy.fft
from scipy.signal import oaconvolve

import tsindex
from tsindex.kernels import threads

SAMPLES, K, LENGTHS, QUERIES = 9_000_000, 10, (64, 256, 1024, 4096), 13
PIECE = 1 << 18  # oaconvolve is quickest on pieces that stay in the processor's cache
HUGE_SAMPLES = 200_000_000
FFT = "oaconvolve, float32"


def signals(size: int, data: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each kind of recording: its name, `size` samples, and later samples to take queries from."""
    for name, file in corpora.RECORDINGS.items() if data else ():
        with np.load(data / "long" / file) as arrays:
            whole = np.concatenate([arrays[key] for key in arrays.files])
        size = min(size, len(whole) * 19 // 20)
        yield name, whole[:size], whole[size:]
    for name in ("random walks",) if data else ("random walks", "white noise"):
        yield name, corpora.generated(name, 1, size, 1)[0], corpora.generated(name, 1, 100_000, 2)[0]


def snippets(source: np.ndarray, length: int, count: int = QUERIES) -> list[np.ndarray]:
    return [
        source[start : start + length] for start in np.random.default_rng(3).integers(len(source) - length, size=count)
    ]


def statistics(values: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The windows' means and standard deviations. A flat one's is infinite, so that it normalises to zeros."""
    means, spreads = np.empty((2, len(values) - length + 1, *values.shape[1:]))
    for span in threads.spans(len(means), PIECE):
        piece = values[span.start : span.stop + length - 1].astype(np.float64)
        sums = np.zeros((2, len(piece) + 1, *values.shape[1:]))
        sums[0, 1:], sums[1, 1:] = np.cumsum(piece - piece[0], axis=0), np.cumsum((piece - piece[0]) ** 2, axis=0)
        own, squares = (sums[:, length:] - sums[:, :-length]) / length
        means[span], spreads[span] = (
            own + piece[0],
            np.sqrt(np.where(squares - own**2 > 1e-9, squares - own**2, math.inf)),
        )
    return means, spreads


def normalized(query: np.ndarray) -> np.ndarray:
    return (query - query.mean(axis=0, dtype=np.float64)) / query.std(axis=0, dtype=np.float64)


def greedy(scores: np.ndarray, exclusion: int) -> np.ndarray:
    """The K least scores that lie more than `exclusion` apart, in one pass. It spoils `scores`."""
    starts, picks = np.arange(0, len(scores), 4096), []
    least = np.minimum.reduceat(scores, starts)
    while len(picks) < K and least.min() < math.inf:
        start = starts[least.argmin()]
        window_start = start + scores[start : start + 4096].argmin()
        picks.append(scores[window_start])
        low, high = max(0, window_start - exclusion), min(len(scores), window_start + exclusion + 1)
        scores[low:high] = math.inf
        for block in range(low // 4096, (high - 1) // 4096 + 1):
            least[block] = scores[block * 4096 : (block + 1) * 4096].min()
    return np.array(picks, np.float64)


def by_fft(recordings: list[np.ndarray], queries: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
    """Float32 convolution of (time,) or (time, channels) recordings laid end to end."""
    length, values = len(queries[0]), np.concatenate(recordings)
    values = values.reshape(len(values), -1)
    weights = np.ascontiguousarray(-2 / statistics(values, length)[1].T, np.float32)
    for end in np.cumsum([len(recording) for recording in recordings[:-1]], dtype=int):
        weights[:, end - length + 1 : end] = 0
    lines = np.ascontiguousarray((values - values.mean(axis=0, dtype=np.float64)).T, np.float32)
    scores = np.empty(weights.shape[1], np.float32)

    def score(taps: np.ndarray, span: slice) -> None:
        for channel, line in enumerate(lines):
            found = oaconvolve(line[span.start : span.stop + length - 1], taps[channel], "valid")
            if channel:
                scores[span] += found * weights[channel, span]
            else:
                np.multiply(found, weights[channel, span], out=scores[span])

    def ask(query: np.ndarray) -> np.ndarray:
        taps = np.ascontiguousarray(normalized(query.reshape(length, -1))[::-1].T, np.float32)
        list(pool.map(partial(score, taps), threads.spans(len(scores), PIECE)))
        return np.sqrt(np.maximum(2 * query.size + greedy(scores, length - 1), 0))

    with ThreadPoolExecutor(threads.count()) as pool:
        return harness.each(ask, queries, warm=1)


def ours(index: Any, source: np.ndarray, length: int, **options: Any) -> float:
    """The milliseconds for a query. Their lengths lie around `length`, and no two are the same."""
    lengths = [length + step for step in range(-QUERIES // 2, QUERIES // 2 + 2) if step]
    queries = [query[:own] for query, own in zip(snippets(source, max(lengths), len(lengths)), lengths, strict=True)]
    return harness.each(lambda query: list(index.find(query, K, **options)), queries, warm=1)[0]


def warm_up(index: Any, source: np.ndarray) -> None:
    """Import, compile and read the samples, at lengths that are not timed."""
    for query in snippets(source, 24, 4):
        index.find(query)


def agree(index: Any, queries: list[np.ndarray], theirs: list[np.ndarray], **options: Any) -> None:
    answers = [index.find(query, K, **options) for query in queries[: len(theirs)]]
    harness.agree(answers, theirs, 50 * queries[0].size)  # float32 errs in proportion to the loudest neighbour


def row(work: str, peer: str, peer_ms: float, ours_ms: float) -> dict:
    return {"work": f"find: {work}", "peer": peer, "peer_ms": peer_ms, "ours_ms": ours_ms}


def stumpy_row(index: Any, work: str, values: np.ndarray, queries: list, elapsed: float) -> dict:
    import stumpy

    series, length = values.astype(np.float64), len(queries[0])
    (means, spreads), query = statistics(series, length), queries[0].astype(np.float64)
    given = {"M_T": means, "Σ_T": spreads, "T_subseq_isconstant": np.isinf(spreads)}

    def by_mass(query: np.ndarray) -> np.ndarray:
        return greedy(stumpy.mass(query.astype(np.float64), series, **given), length - 1)

    stumpy.mass(query, series[: 3 * length])
    with scipy.fft.set_workers(threads.count()):
        mass, theirs = harness.each(by_mass, queries[:2], warm=0)
    agree(index, queries, theirs)
    return row(work, "stumpy.mass", mass, elapsed)


def fft_row(index: Any, work: str, recordings: list[np.ndarray], source: np.ndarray, length: int) -> dict:
    queries, elapsed = snippets(source, length, 6), ours(index, source, length)
    peer, theirs = by_fft(recordings, queries)
    agree(index, queries, theirs)
    return row(f"{work}, length {length}", FFT, peer, elapsed)


def long_rows(name: str, values: np.ndarray, source: np.ndarray, with_stumpy: bool) -> Iterator[dict]:
    """One recording; the same samples as 10,000 short ones; and a ninth of them."""
    work, by_length = f"{name}, {len(values):,} samples", {}
    with harness.indexed(values) as index:
        warm_up(index, source)
        for length in LENGTHS:
            by_length[length] = fft_row(index, work, [values], source, length)
            yield by_length[length]
        usual = by_length[256]
        if with_stumpy:
            yield stumpy_row(
                index, usual["work"].removeprefix("find: "), values, snippets(source, 256), usual["ours_ms"]
            )
        firsts = []
        for query in snippets(source, 256, 5):
            with tsindex.open(index.path) as fresh:
                firsts.append(harness.once(lambda: fresh.find(query, K))[0])  # noqa: B023
        yield row(f"{work}, first after opening", FFT, usual["peer_ms"], float(np.median(firsts)))
        templates = snippets(source, 256, 100)
        loop, theirs = harness.once(lambda: [index.find(query, K) for query in templates])
        together, answers = harness.once(lambda: index.find_many(templates, K))
        assert answers == theirs
        yield row(f"{work}, `find_many` of 100, each", "a loop of `find`", loop / 100, together / 100)
    short = values[: len(values) // 900 * 900].reshape(-1, 900)
    with harness.indexed(short) as index:
        warm_up(index, source)
        elapsed = ours(index, source, 256)
        yield row(
            f"{name}, {len(short):,} recordings of 900, length 256", "tsindex, one recording", usual["ours_ms"], elapsed
        )
    with harness.indexed(ninth := values[: len(values) // 9]) as index:
        warm_up(index, source)
        yield fft_row(index, f"{name}, {len(ninth):,} samples", [ninth], source, 256)


def huge_row(size: int) -> dict:
    values, source = (corpora.generated("random walks", 1, count, seed)[0] for count, seed in ((size, 1), (100_000, 2)))
    with harness.indexed(values[:PIECE]) as index:
        for piece in threads.spans(size - PIECE, 16 * PIECE):
            index.append(0, values[PIECE:][piece])
        warm_up(index, source)
        return fft_row(index, f"random walks, {size:,} samples", [values], source, 256)


def tie_rows(size: int) -> Iterator[dict]:
    source = corpora.generated("random walks", 1, 100_000, 2)[0]
    for name, period in (("flat", 1), ("period 100", 100)):
        values = np.resize(corpora.generated("white noise", 1, period, 1)[0], size)
        with harness.indexed(values) as index:
            elapsed, matches = ours(index, source, 1024), index.find(source[:1024], K)
        assert np.ptp(matches.distances) == 0 and matches[0].offset < period
        peer = by_fft([values], snippets(source, 1024, 4))[0]
        yield row(f"{name}, {size:,} samples, length 1024", FFT, peer, elapsed)


def channel_rows(scale: float, data: Path | None) -> Iterator[dict]:
    if data:
        with np.load(data / "long" / "imu_hapt.npz") as arrays:
            *recordings, source = (arrays[key] for key in arrays.files)
    else:
        *recordings, source = corpora.generated("random walks", 61 * 6, 18_000, 1).reshape(61, 6, -1).transpose(0, 2, 1)
    recordings = recordings[: math.ceil(len(recordings) * scale)]
    work = f"{'IMU' if data else 'random walks'}, {sum(map(len, recordings)):,} samples × 6 channels"
    with harness.indexed(recordings) as index:
        warm_up(index, source)
        yield fft_row(index, work, recordings, source, 128)


@numba.njit(nogil=True, fastmath={"contract"})
def _cascade(values, means, spreads, query, order, low, high, band, most, costs):
    """LB_Keogh from the query's extremes inwards, then a table abandoned early (Rakthanmanon et al. 2012)."""
    length = len(query)
    shares, above, line = np.zeros(length + 1), np.empty(length + 1), np.empty(length + 1)
    for window_start in range(len(costs)):
        mean, factor, bound, costs[window_start] = means[window_start], 1 / spreads[window_start], 0.0, math.inf
        for at in order:
            value = (values[window_start + at] - mean) * factor
            shares[at] = max(value - high[at], low[at] - value, 0.0) ** 2
            bound += shares[at]
            if bound > most:
                break
        above[0] = 0.0
        for at in range(length if bound <= most else 0):
            first, stop, least = max(0, at - band), min(length, at + band + 1), math.inf
            if at == 0:
                above[1:] = math.inf
            elif at + band < length:
                above[stop] = math.inf
            value, line[first], bound = (values[window_start + at] - mean) * factor, math.inf, bound - shares[at]
            for other in range(first, stop):
                line[other + 1] = min(above[other], above[other + 1], line[other]) + (value - query[other]) ** 2
                least = min(least, line[other + 1])
            above, line = line, above
            if least + bound > most:
                break
            if at == length - 1:
                costs[window_start] = above[length]


def warping_rows(name: str, values: np.ndarray, source: np.ndarray) -> Iterator[dict]:
    """The peer is the UCR suite's cascade in numba, which is also told the distance of the last match."""
    length, band, queries = 256, 26, snippets(source, 256, 4)
    with harness.indexed(values) as index:
        index.find(source[:24], metric="dtw")
        elapsed, answers = harness.each(lambda query: index.find(query, K, metric="dtw"), queries, warm=1)
    series, (means, spreads), costs = values.astype(np.float64), statistics(values, length), np.empty(len(values) - 255)

    def ask(turn: int, windows: int = len(costs)) -> np.ndarray:
        query, most = normalized(queries[turn]), answers[turn].distances[-1] ** 2 * 1.001
        near = np.lib.stride_tricks.sliding_window_view(np.pad(query, band, "edge"), 2 * band + 1)
        given = query, np.argsort(-np.abs(query)), near.min(axis=1), near.max(axis=1), band, most
        spans = threads.spans(windows, 1 << 16)
        list(
            pool.map(
                lambda span: _cascade(series[span.start :], means[span], spreads[span], *given, costs[span]), spans
            )
        )
        return np.sqrt(greedy(costs[:windows], length - 1))

    with ThreadPoolExecutor(threads.count()) as pool:
        ask(0, 1)
        peer, theirs = harness.each(ask, range(len(answers)), warm=0)
    harness.agree(answers, theirs, 50)
    yield row(f"DTW, {name}, {len(values):,} samples, length 256, band 26", "UCR cascade in numba", peer, elapsed)


def run(scale: float = 1.0, data: Path | None = None) -> list[dict]:
    size, rows = max(100_000, int(SAMPLES * scale)), []
    if not (has_stumpy := bool(find_spec("stumpy"))):
        print("stumpy is not installed, and is left out", file=sys.stderr)
    for number, (name, values, source) in enumerate(signals(size, data)):
        rows += long_rows(name, values, source, has_stumpy and number == 0)
        if number == 0:
            rows += warping_rows(name, values, source)
    return [*rows, *tie_rows(size), *channel_rows(min(scale, 1), data), huge_row(int(HUGE_SAMPLES * scale))]
