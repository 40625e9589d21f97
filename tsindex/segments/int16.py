"""A segment's preprocessed values as int16 in memory, which bound DTW, LCSS and Lp distances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsindex.kernels.dtw.envelopes import PAD
from tsindex.kernels.int16.series import CODES_START, FRAME, LENGTH, Int16Series, encode
from tsindex.segments.distinct import DistinctRows
from tsindex.segments.parts import Builder, PartSpec, RowBatch, SegmentRows
from tsindex.store.parts import Arrays

MAX_VALUES = 1 << 17  # longer rows come few at a time, and are compared directly
SAMPLE_ROWS = 16  # that tell a query what scale to work in


class SelectedSlots(NamedTuple):
    """The rows that a query may return, by the slot that equal rows share."""

    slots: np.ndarray  # int64, by length and then ascending
    starts: np.ndarray  # (slots + 1,) int64, into `keys`
    keys: np.ndarray  # int64, ascending for each slot
    too_long: np.ndarray  # the keys of rows that have no slot
    shortest: int  # the lengths of the first slot and of the last
    longest: int

    def first_keys(self, entries: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The keys of some entries of `slots`, up to `most` each (0 for all), and how many each has."""
        starts = self.starts[entries]
        if len(self.keys) == len(self.slots):
            return self.keys[starts], np.ones(len(entries), np.int64)
        counts = np.minimum(self.starts[entries + 1] - starts, most or len(self.keys))
        return self.keys[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())], counts


class Int16Rows:
    """Int16Series, with the way from rows to slots."""

    def __init__(self, arrays: Arrays, keys: np.ndarray) -> None:
        self.token = object()  # for what is derived from this very object
        self.series = Int16Series(*(arrays[name] for name in Int16Series._fields))
        self.lossless = arrays["lossless"]  # by slot: whether its codes give back its values exactly
        self.has_dropped_padding = bool(arrays["has_dropped_padding"])
        self._slot_of, self._keys = arrays["slot_of"], keys
        scales = self.series.scales
        chosen = np.random.default_rng(0).choice(len(scales), min(len(scales), SAMPLE_ROWS), replace=False)
        self.sample = scales[chosen]

    def select(self, positions: np.ndarray) -> SelectedSlots:
        slots = self._slot_of[positions]
        too_long = self._keys[positions[slots < 0]]
        positions, slots = positions[slots >= 0], slots[slots >= 0]
        lengths = self.series.layout[:, LENGTH]
        order = np.argsort(lengths[slots] << 32 | slots, kind="stable")
        slots, keys = slots[order], self._keys[positions[order]]
        firsts = np.flatnonzero(np.diff(slots, prepend=-1))
        shortest, longest = lengths[slots[[0, -1]]].tolist() if len(slots) else (1, 1)
        starts = np.append(firsts, len(slots))
        return SelectedSlots(slots[firsts].astype(np.int64), starts, keys, too_long, shortest, longest)

    def decoded(self, slots: np.ndarray, length: int) -> np.ndarray:
        """(slots, channels, time) float64, for slots of one length."""
        codes, _, layout, scales = self.series
        runs = np.lib.stride_tricks.sliding_window_view(codes, scales.shape[1] * length)
        rows = runs[layout[slots, CODES_START]].reshape(len(slots), -1, length) * scales[slots, :, 1:]
        rows += scales[slots, :, :1]
        return rows


class _Int16Builder(Builder):
    def __init__(self, source: SegmentRows, channels: tuple[int, ...], drop_padding: bool) -> None:
        resampled = source.settings.length
        lengths = np.full_like(source.lengths, resampled) if resampled else source.lengths
        included = lengths * len(channels) <= MAX_VALUES
        self._distinct = DistinctRows(source, channels, included, drop_padding)
        lengths = lengths[source.live][included[source.live]]
        # Pages that repeated rows leave unwritten take no memory.
        self._series = Int16Series(
            codes=np.zeros(lengths.sum() * len(channels) + PAD, np.int16),
            means=np.zeros((lengths // FRAME).sum() * len(channels) + PAD, np.int16),
            layout=np.zeros((len(lengths) + 1, 3), np.int64),
            scales=np.empty((len(lengths), len(channels), 2)),
        )
        self._lossless = np.empty(len(lengths), np.bool_)

    def add(self, batch: RowBatch) -> None:
        for first, values in self._distinct.add(batch):
            count, channels, length = values.shape
            layout = self._series.layout[first : first + count + 1]  # the last holds the next free starts
            sizes = [channels * length, channels * (length // FRAME)]
            layout[:, CODES_START:] = layout[0, CODES_START:] + np.arange(count + 1)[:, None] * sizes
            layout[:, LENGTH] = length
            encode(values, self._series, first, self._lossless)

    def finish(self) -> Arrays:
        count = len(self._distinct)
        series = self._series._replace(layout=self._series.layout[:count], scales=self._series.scales[:count])
        return series._asdict() | {
            "lossless": self._lossless[:count],
            "slot_of": self._distinct.number_of,
            "has_dropped_padding": np.array(self._distinct.has_dropped_padding),
        }


@dataclass(frozen=True)
class Int16Spec(PartSpec[Int16Rows]):
    """Of some channels. It is never stored: it would add half to the size of float32 data."""

    channels: tuple[int, ...]
    drop_padding: bool

    reads = "values"

    @property
    def name(self) -> str:
        return f"int16 {','.join(map(str, self.channels))} {self.drop_padding}"

    def builder(self, source: SegmentRows) -> Builder:
        return _Int16Builder(source, self.channels, self.drop_padding)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Int16Rows:
        return Int16Rows(arrays, keys)
