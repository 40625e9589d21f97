"""A segment's compared values as 16-bit levels in memory, which bound DTW, LCSS and Lp distances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_intdigest

from tsindex import forms
from tsindex.kernels.envelopes import PAD
from tsindex.kernels.levels import CELL, Levels, encode
from tsindex.segments.recipes import Builder, Recipe, Source
from tsindex.store import samples
from tsindex.store.parts import Arrays
from tsindex.store.rows import Row

MOST_VALUES = 1 << 17  # longer rows come few at a time, and are compared directly
SAMPLE = 16  # rows that tell a query what scale to work in


class Roster(NamedTuple):
    """The rows that a query may return, by the slot that equal rows share."""

    slots: np.ndarray  # int64, by length and then ascending
    starts: np.ndarray  # (slots + 1,) int64, into `keys`
    keys: np.ndarray  # int64, ascending for each slot
    unlisted: np.ndarray  # the keys of rows that have no slot
    shortest: int  # the lengths of the first slot and of the last
    longest: int

    def first_keys(self, entries: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The keys of some entries of `slots`, up to `most` each (0 for all), and how many each has."""
        starts = self.starts[entries]
        if len(self.keys) == len(self.slots):
            return self.keys[starts], np.ones(len(entries), np.int64)
        counts = np.minimum(self.starts[entries + 1] - starts, most or len(self.keys))
        return self.keys[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())], counts


class LevelledRows:
    """Levels, with the way from rows to slots."""

    def __init__(self, arrays: Arrays, keys: np.ndarray) -> None:
        self.levels = Levels(*(arrays[name] for name in Levels._fields))
        self.lossless = arrays["lossless"]  # by slot: whether its levels give back its values exactly
        self._slot_of, self._keys = arrays["slot_of"], keys
        scales = self.levels.scales
        self.sample = scales[np.random.default_rng(0).choice(len(scales), min(len(scales), SAMPLE), replace=False)]

    def roster(self, positions: np.ndarray) -> Roster:
        slots = self._slot_of[positions]
        unlisted, positions, slots = positions[slots < 0], positions[slots >= 0], slots[slots >= 0]
        order = np.argsort(self.levels.places[slots, 0] << 32 | slots, kind="stable")
        slots, keys = slots[order], self._keys[positions[order]]
        firsts = np.flatnonzero(np.diff(slots, prepend=-1))
        shortest, longest = self.levels.places[slots[[0, -1]], 0].tolist() if len(slots) else (1, 1)
        starts = np.append(firsts, len(slots))
        return Roster(slots[firsts].astype(np.int64), starts, keys, self._keys[unlisted], shortest, longest)

    def decoded(self, slots: np.ndarray, length: int) -> np.ndarray:
        """(slots, channels, time) float64, for slots of one length."""
        values, _, places, scales = self.levels
        windows = np.lib.stride_tricks.sliding_window_view(values, scales.shape[1] * length)
        rows = windows[places[slots, 1]].reshape(len(slots), -1, length) * scales[slots, :, 1:]
        rows += scales[slots, :, :1]
        return rows


class _Leveller(Builder):
    def __init__(self, source: Source, channels: tuple[int, ...]) -> None:
        self._source, self._channels = source, channels
        resampled = source.settings.length
        lengths = np.full_like(source.lengths, resampled) if resampled else source.lengths
        self._fits = lengths * len(channels) <= MOST_VALUES
        lengths = lengths[source.live][self._fits[source.live]]
        # Pages that repeated rows leave unwritten take no memory.
        self._levels = Levels(
            np.zeros(lengths.sum() * len(channels) + PAD, np.int16),
            np.zeros((lengths // CELL).sum() * len(channels) + PAD, np.int16),
            np.zeros((len(lengths) + 1, 3), np.int64),
            np.empty((len(lengths), len(channels), 2)),
        )
        self._lossless = np.empty(len(lengths), np.bool_)
        self._slots: dict[int, int] = {}  # by the 128-bit digest of the values
        self._slot_of = np.full(len(source.keys), -1, np.int32)

    def feed(self, positions: np.ndarray, rows: list[Row]) -> None:
        fitting = np.flatnonzero(self._fits[positions])
        if len(fitting) < len(rows):
            positions, rows = positions[fitting], [rows[place] for place in fitting]
        for places, stack in samples.stacks(self._source.connection, rows):
            compared = forms.compared(stack, self._source.settings, self._channels)
            slots, first = self._slots, len(self._slots)
            found = [slots.setdefault(xxh3_128_intdigest(row), len(slots)) for row in compared]
            self._slot_of[positions[places]] = found
            if len(slots) - first < len(found):
                distinct, firsts = np.unique(found, return_index=True)
                compared = compared[firsts[distinct >= first]]
            count, channels, length = compared.shape
            new = self._levels.places[first : first + count + 1]  # the last holds the next free starts
            new[:, 1:] = new[0, 1:] + np.arange(count + 1)[:, None] * [channels * length, channels * (length // CELL)]
            new[:, 0] = length
            encode(compared, self._levels, first, self._lossless)

    def finish(self) -> Arrays:
        count, levels = len(self._slots), self._levels
        levels = levels._replace(places=levels.places[:count], scales=levels.scales[:count])
        return levels._asdict() | {"lossless": self._lossless[:count], "slot_of": self._slot_of}


@dataclass(frozen=True)
class LevelsRecipe(Recipe[LevelledRows]):
    """Levels of some channels. They are never stored: they would add half to the size of float32 data."""

    channels: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"levels {','.join(map(str, self.channels))}"

    def builder(self, source: Source) -> Builder:
        return _Leveller(source, self.channels)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> LevelledRows:
        return LevelledRows(arrays, keys)
