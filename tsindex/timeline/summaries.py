"""Summaries of runs of consecutive samples: their extremes, their times, and what they lack."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.timeline import LONG
from tsindex.segments.reader import ROW_DATA
from tsindex.segments.snapshot import Snapshot
from tsindex.store import chunks
from tsindex.store.rows import Row
from tsindex.timeline import sampling
from tsindex.timeline.recording import BLOCK_CHUNKS, Recording
from tsindex.validate.times import Times

# A trend reads the samples themselves where a pixel holds fewer than this, and else one summary for this many.
RUN_LENGTH = 128
CONTEXT = 16  # samples on each side of a stretch, which cover the reach of the local rates at its ends


class Runs(NamedTuple):
    """An entry for each run. Values and `empty` are (runs, channels). Without times, a sample's tick is its offset."""

    start: np.ndarray  # the offset of its first sample
    stop: np.ndarray
    earliest: np.ndarray  # ticks, as int64 or float64
    latest: np.ndarray
    step_before: np.ndarray  # from the sample before the run, as an absolute value
    steps_within: np.ndarray  # the sum of the absolute steps
    absent_before: np.ndarray  # rows that a regular recording lacks
    absent_within: np.ndarray
    empty: np.ndarray  # cells
    low: np.ndarray  # float64, and NaN if all cells are empty
    high: np.ndarray
    last: np.ndarray  # the newest value

    def take(self, chosen: slice) -> "Runs":
        return Runs(*(field[chosen] for field in self))

    @staticmethod
    def join(pieces: list["Runs"]) -> "Runs":
        return Runs(*map(np.concatenate, zip(*pieces, strict=True)))

    def merge(self, firsts: np.ndarray, is_newest_first: bool) -> "Runs":
        """Longer runs, which begin at the ascending indexes `firsts`."""
        count = len(self.start)
        lasts = np.append(firsts[1:], count) - 1

        def within(before: np.ndarray, own: np.ndarray) -> np.ndarray:
            both = before + own
            both[firsts] = own[firsts]
            return np.add.reduceat(both, firsts)

        last = self.last[firsts if is_newest_first else lasts]
        if np.isnan(last).any():
            pick, oldest = (np.minimum, count - 1) if is_newest_first else (np.maximum, 0)
            newest = pick.reduceat(np.where(np.isnan(self.last), oldest, np.arange(count)[:, None]), firsts)
            last = np.take_along_axis(self.last, newest.clip(firsts[:, None], lasts[:, None]), 0)
        return Runs(
            self.start[firsts],
            self.stop[lasts],
            np.minimum.reduceat(self.earliest, firsts),
            np.maximum.reduceat(self.latest, firsts),
            self.step_before[firsts],
            within(self.step_before, self.steps_within),
            self.absent_before[firsts],
            within(self.absent_before, self.absent_within),
            np.add.reduceat(self.empty, firsts, dtype=np.int64),
            np.fmin.reduceat(self.low, firsts),
            np.fmax.reduceat(self.high, firsts),
            last,
        )


class Summaries:
    """Of one stored sequence, within one transaction. Symbols count as one channel of zeros."""

    def __init__(self, snapshot: Snapshot, row: Row) -> None:
        self._snapshot, self._row = snapshot, row
        self.recording = Recording.of(row, snapshot.cache, snapshot.connection) if row.clock else None
        self.sampling = self.recording.sampling if self.recording else None
        self.is_newest_first = bool(self.recording and self.recording.traits.is_newest_first)

    def samples(self, start: int, stop: int) -> Runs:
        """A run for each sample from offset `start` to `stop`."""
        first = max(0, start - CONTEXT)
        values, times = chunks.read(self._snapshot.connection, self._row, first, stop + CONTEXT)
        wanted, offsets = slice(start - first, stop - first), np.arange(start, stop + 1)
        ticks = np.arange(first, first + len(values)) if times is None else times.ticks
        steps = sampling.steps_of(ticks)
        steps = -steps if self.is_newest_first else steps
        zeros = np.zeros(stop - start)
        absent = _absent_rows(steps)[wanted] if self.sampling == "regular" else zeros
        values = values[wanted] if isinstance(values, np.ndarray) else zeros
        values = values.reshape(stop - start, -1).astype(np.float64)
        empty = ~np.isfinite(values)
        values[empty] = np.nan
        ticks = (ticks.view(np.int64) if ticks.dtype.kind in "Mm" else ticks)[wanted]
        before = np.abs(np.append(0.0, steps)[wanted])
        return Runs(offsets[:-1], offsets[1:], ticks, ticks, before, zeros, absent, zeros, empty, *[values] * 3)

    def blocks(self, start: int, stop: int) -> Iterator[Runs]:
        """Runs that cover just the samples from `start` to `stop`, a few megabytes of values at a time."""
        row, size = self._row, BLOCK_CHUNKS * chunks.chunk_length(self._row.channels)
        if row.data is not None:
            yield self.samples(start, stop)
            return
        for at in range(start // size * size, stop, size):
            first, last = max(at, start), min(at + size, stop)
            runs = self._block(at, min(at + size, row.length))
            runs = runs.take(slice(runs.start.searchsorted(first), runs.stop.searchsorted(last, "right")))
            if not len(runs.start):
                yield self.samples(first, last)
                continue
            if first < runs.start[0]:
                yield self.samples(first, int(runs.start[0]))
            yield runs
            if runs.stop[-1] < last:
                yield self.samples(int(runs.stop[-1]), last)

    def _block(self, start: int, stop: int) -> Runs:
        def summarize() -> Runs:
            samples = self.samples(start, stop)
            firsts, steps = np.arange(0, stop - start, RUN_LENGTH), samples.step_before
            # The longest steps begin runs too, so that a trend can show an outage without reading the samples.
            long = np.flatnonzero(steps > 2 * steps.mean())
            long = long[steps[long].argsort()[-len(firsts) :]]
            return samples.merge(np.union1d(firsts, long), self.is_newest_first)

        row = self._row
        version = min(stop + CONTEXT, row.length), row.clock, self.sampling, self.is_newest_first
        return self._snapshot.cache.get(ROW_DATA, (row.key, ("runs", start)), summarize, version)

    def shown(self, ticks: Any) -> Any:
        """Ticks of runs as users get times, or None."""
        return self.recording and Times(np.asarray(ticks).view(self.recording.dtype), self.recording.zone).shown()


def _absent_rows(steps: np.ndarray) -> np.ndarray:
    """For each sample, the rows that would fill the step before it at the local rate."""
    absent = np.zeros(len(steps) + 1)
    if len(steps) and steps.min() < steps.max():
        rates = sampling.local_steps(steps)
        long = np.flatnonzero((steps / LONG > rates) & (rates > 0))
        with np.errstate(over="ignore"):
            absent[long + 1] = np.rint(steps[long] / rates[long]).clip(2, 2**53) - 1
    return absent
