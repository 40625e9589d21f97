"""The quick way to bound Euclidean distances, for a query that is short or smooth and has close matches."""

import math

import numpy as np

from tsindex.kernels import pyramid, threads
from tsindex.kernels.moments import drift, moments
from tsindex.kernels.pyramid import FAN, WIDTH, Ladder, Terrain
from tsindex.search.windows.strips import Strip

PACE = 56  # cells for each WIDTH windows and channel that take as long as correlating by FFT
REACH = 2.5  # cells are tried if an unrelated window passes the squared limit so many times over at that pace
FEWEST_CELLS = 8  # in the top level
TELLING = 0.5  # a level whose cells hold less of the query's variance is skipped
PIECE = 1 << 15  # windows whose float64 statistics are worked out at a time, within the processor's cache
MOST_VALUES = 1 << 16  # in a query; more would lose too much to rounding in float32 sums


def typical(values: np.ndarray) -> tuple[float, float]:
    """A centre and a unit for a series, which neither spikes nor missing values sway."""
    some = values[:: 1 + len(values) // 250]
    some = np.sort(some[np.abs(some) < 1e290])
    if not len(some):
        return 0.0, 1.0
    apart = np.sort(np.abs(some - some[len(some) // 2]))
    apart = apart[apart > 1e-290]
    return float(some[len(some) // 2]), float(apart[len(apart) // 2]) if len(apart) else 1.0


def _samples(strip: Strip, channels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The channels in float32, and the centre and the unit of each."""
    samples, frames = np.zeros((len(channels), strip.size + 2 * WIDTH), np.float32), np.empty((len(channels), 2))
    for line, frame, column in zip(samples, frames, channels, strict=True):
        frame[:] = typical(series := strip.channel(column))
        pyramid.rescale(series, *frame, line)
    return samples, frames


def _normalizers(strip: Strip, channels: tuple[int, ...], frames: np.ndarray, length: int) -> tuple[np.ndarray, float]:
    """Factors and shifts, and the norm of the channels' largest shifts."""
    found = np.zeros((2, len(channels), strip.size - length + 1 + WIDTH), np.float32)
    largest = [0.0] * len(channels)
    for span in threads.spans(strip.size - length + 1, max(PIECE, 8 * length)):
        for channel, column in enumerate(channels):
            series = strip.values()[span.start : span.stop + length - 1, column].astype(np.float64)
            own = pyramid.normalizers(*moments(series, length), *frames[channel], *found[:, channel, span])
            largest[channel] = max(largest[channel], own)
    return found, math.hypot(*largest)


class Cells:
    """A query of (channels, time) values, less its `centres` and over its `spread`, so that its variance is near 1.

    `centres` is None where windows are normalised.
    """

    def __init__(self, query: np.ndarray, channels: tuple[int, ...], centres: np.ndarray | None, spread: float) -> None:
        self._channels, self._centres, self._spread = channels, centres, spread
        count, length = query.shape
        levels = [query]  # the query's means over cells of 1, FAN, FAN², ... samples
        while (cells := levels[-1].shape[1] // FAN) >= FEWEST_CELLS:
            wider = levels[-1][:, : cells * FAN].reshape(count, cells, FAN).mean(axis=2)
            if np.square(wider).sum() * FAN ** len(levels) < TELLING * np.square(query).sum():
                break
            levels.append(wider)
        orders = [np.argsort(-np.abs(means), axis=1) for means in levels]
        targets = [np.take_along_axis(means, order, 1) for means, order in zip(levels, orders, strict=True)]
        self._ladder = Ladder(
            np.concatenate([order.ravel() * FAN**level for level, order in enumerate(orders)]),
            np.concatenate(targets, axis=None, dtype=np.float32),
            np.cumsum([0, *(means.shape[1] for means in levels for _ in channels)]),
        )
        self._length, self._top = length, len(levels) - 1
        self._rounding = 1.2e-7 * (len(levels) + 3) + drift(length)  # of a value, relative to it and its shift
        self._slack = 1e-7 * (query.size / 2 + 32) + self._rounding  # of a distance, relative
        # What an unrelated window has added up by the time that it has cost as much as the FFT would.
        early = np.square(targets[-1].ravel()[: PACE * count])
        self._reach = math.sqrt(float(early.sum() + len(early)) * FAN**self._top / REACH) * spread
        self.can_scout = levels[-1].shape[1] <= PACE
        self._failures = self._rest = 0  # threads may race on these, which costs time at most

    def _terrain(self, strip: Strip) -> tuple[Terrain, float] | None:
        """The strip, and the norm of its channels' largest shifts."""
        channels, length = self._channels, self._length
        samples, frames = strip.kept(("samples", channels), lambda: _samples(strip, channels))
        if self._centres is None:
            name = "normalizers", channels, length
            found, largest = strip.kept(name, lambda: _normalizers(strip, channels, frames, length))
            return Terrain(samples, found[0], found[1]), largest
        with np.errstate(over="ignore"):
            factors, shifts = frames[:, 1] / self._spread, (self._centres - frames[:, 0]) / self._spread
        largest = math.hypot(*shifts)
        if not (factors.min() > 1e-7 and factors.max() < 1e12 and largest < pyramid.MOST_SHIFT):
            return None
        found = np.repeat(np.array([factors, shifts], np.float32)[:, :, None], WIDTH, axis=2)
        return Terrain(samples, found[0], found[1]), largest

    def _descend(self, strip: Strip, runs: np.ndarray, limit: float, scouting: bool) -> tuple | None:
        if (prepared := self._terrain(strip)) is None:
            return None
        (terrain, largest), channels = prepared, len(self._channels)
        error = self._rounding * (largest + 2 * channels) * math.sqrt(self._length)
        most = min(limit / self._spread * (1 + 2 * self._slack) + error, 1e100) ** 2
        places, squares = np.empty(strip.size, np.int64), np.empty(strip.size, np.float32)
        pace = (2.0 if scouting else 1.0) * PACE * channels
        count = pyramid.descend(terrain, self._ladder, self._length, scouting, runs, most, pace, places, squares)
        if count < 0:
            return None
        lower = np.sqrt(squares[:count], dtype=np.float64) * (1 - self._slack) - error
        return places[:count], np.minimum(np.maximum(lower, 0), 1e300 / max(self._spread, 1)) * self._spread

    def scout(self, strip: Strip, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The best of each WIDTH windows by the top level alone."""
        return self._descend(strip, runs, math.inf, True)

    def is_ready(self, strip: Strip) -> bool:
        raw = self._centres is not None
        return strip.holds(("samples", self._channels) if raw else ("normalizers", self._channels, self._length))

    def promises(self, limit: float) -> bool:
        """Whether cells should beat the FFT on the next strip. Each failure in a row doubles a pause."""
        self._rest -= 1
        return limit <= self._reach and self._rest < 0

    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray] | None:
        """As `Scanner.screen`, or None if it turns out slower than the FFT."""
        found = self._descend(strip, runs, limit, False)
        self._failures = 0 if found else self._failures + 1
        self._rest = 2**self._failures // 2 - 1
        return found
