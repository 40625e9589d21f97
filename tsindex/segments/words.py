"""A segment's words or symbols, in blocks of 512 of like length, with one bit of every letter to a plane."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsindex import symbols
from tsindex.segments.recipes import Builder, Recipe, Source, expect, expect_starts
from tsindex.store import codec
from tsindex.store.parts import Arrays, aligned
from tsindex.store.rows import Row

BLOCK, STRIP = 512, 4  # rows and columns that `kernels.slices` takes at a time
SHORT = 256  # a block of longer words has planes only if it holds FEWEST of them
FEWEST = 24
LONGEST = 1 << 15  # a longer word is read from its row

SORTED_BITS = 32  # of the first letters
GOLDEN = (5**0.5 - 1) / 2


class Words:
    """Rows lie in *slots*, by length and then by their first letters: words that begin alike fail a query together.

    Block b has the slots from `starts[b]` to `starts[b + 1]`, and the strips from `strips[b]` to `strips[b + 1]` of
    `planes`, which is (strips, bits of a letter, STRIP × BLOCK bits). The number after the alphabet's last fills up
    short words. A block may have no strips, and then only the lengths of its words are known.
    """

    def __init__(self, arrays: Arrays, keys: np.ndarray) -> None:
        self._positions = expect(arrays["positions"], np.int32, -1, below=len(keys))
        self.keys = keys[self._positions]
        self.lengths = expect(arrays["lengths"], np.int64, len(self.keys), below=1 << 44)
        self.planes = expect(arrays["planes"], np.uint64, -1, -1, STRIP * BLOCK // 64)
        self.numbers = {symbol: number for number, symbol in enumerate(json.loads(arrays["alphabet"].tobytes()))}
        self._starts = starts = expect_starts(arrays["starts"], np.int64, len(self.keys))
        strips = expect_starts(expect(arrays["strips"], np.int64, len(starts)), np.int64, len(self.planes))
        expect(np.diff(starts) - 1, np.int64, -1, below=BLOCK)
        shortest, longest = (end.reduceat(self.lengths, starts[:-1]) for end in (np.minimum, np.maximum))
        if not np.all((np.diff(strips) == 0) | (np.diff(strips) == -(-longest // STRIP))):
            raise ValueError("the strips of a block do not fit its words")
        least_keys = np.minimum.reduceat(self.keys, starts[:-1])
        self.blocks = np.stack([starts[:-1], strips[:-1], np.diff(strips), shortest, longest, least_keys], 1)
        # An order that samples the sorted words evenly, so that a scan has a good threshold early.
        self._mixed = np.argsort(np.arange(len(self.blocks)) * GOLDEN % 1)
        self._longest, self.widest = longest[self._mixed], int(longest.max(initial=0))

    def order(self, length: int) -> np.ndarray:
        """The blocks, from those whose words are nearest to a length."""
        return self._mixed[np.abs(self._longest - length).argsort(kind="stable")]

    def open(self, mask: np.ndarray | None) -> np.ndarray:
        """A bit for each row that a mask over positions allows: (blocks, BLOCK bits) uint64."""
        allowed = np.arange(BLOCK) < np.diff(self._starts)[:, None]
        if mask is not None:
            allowed[allowed.copy()] = mask[self._positions]
        return np.packbits(allowed, axis=1, bitorder="little").view(np.uint64)

    def spelled(self, mask: np.ndarray | None, tokens: bool) -> Iterator[tuple[np.ndarray, list[str] | None]]:
        """Block by block, the keys that a mask allows, and their words if the block has them.

        Among `tokens`, letters alone do not tell a string from a list of characters, whose word has spaces.
        """
        points = np.array([0] if tokens else [*map(ord, self.numbers), 0], "<u4")
        for block, (slot, strip, strips, *_) in enumerate(self.blocks.tolist()):
            slots = np.arange(slot, self._starts[block + 1])
            slots = slots if mask is None else slots[mask[self._positions[slots]]]
            if tokens or not strips or not len(slots):
                yield self.keys[slots], None
                continue
            width = strips * STRIP
            letters = np.zeros((width, BLOCK), np.min_scalar_type(len(points)))
            for plane in range(self.planes.shape[1])[::-1]:
                bits = np.ascontiguousarray(self.planes[strip : strip + strips, plane]).view(np.uint8)
                letters += letters + np.unpackbits(bits, bitorder="little").reshape(width, BLOCK)
            # numpy ends a string before its trailing zeros, which is what the filler has become.
            words = points.take(letters.T[slots - slot], mode="clip").view(f"<U{width}").ravel().tolist()
            if "\0" in self.numbers:
                words = [word.ljust(length, "\0") for word, length in zip(words, self.lengths[slots], strict=True)]
            yield self.keys[slots], words


def _cuts(lengths: np.ndarray) -> list[int]:
    """The ends of the blocks for ascending lengths, so that little of a block is filling."""
    ends = [0]
    while (start := ends[-1]) < len(lengths):
        ends.append(start + int(np.searchsorted(lengths[start : start + BLOCK], lengths[start] * 3 // 2 + 64, "right")))
    return ends[1:]


class _WordsBuilder(Builder):
    def __init__(self, source: Source, channels: tuple[int, ...]) -> None:
        self._source, self._channels = source, channels
        self._lengths = symbols.word_lengths(source.lengths, source.settings, len(channels))
        self._known = np.zeros(len(source.keys), np.bool_)
        self._numbering = symbols.Numbering()
        self._letters: list[np.ndarray] = []

    def feed(self, positions: np.ndarray, rows: list[Row]) -> None:
        settings = self._source.settings
        words: list = [row.word for row in rows]
        known = self._lengths[positions] <= LONGEST
        if None in words or not known.all():
            known &= [word is not None for word in words]
            rows = [rows[place] for place in np.flatnonzero(known)]
            words = [row.word for row in rows]
        if settings.kind == "tokens":
            words = [codec.unpack(row.data, row.dtype, None) for row in rows]  # type: ignore[arg-type]
        elif len(self._channels) < settings.channels:
            words = [symbols.of_channels(word, self._channels, settings) for word in words]
        self._known[positions] = known
        self._letters.append(self._numbering.encode(words).astype(np.min_scalar_type(len(self._numbering))))

    def finish(self) -> Arrays:
        live, filler = self._source.live, len(self._numbering)
        letters = np.concatenate([*self._letters, np.zeros(LONGEST, np.uint8)])
        self._letters.clear()
        held = self._lengths * self._known
        offsets, beginnings, bits = np.cumsum(held) - held, np.zeros(len(held), np.int64), max(1, filler.bit_length())
        for place in range(SORTED_BITS // bits):
            beginnings = beginnings << bits | letters[place:].take(offsets) * (place < held)
        positions = live[np.lexsort((beginnings[live], self._lengths[live], ~self._known[live]))]
        lengths, known = self._lengths[positions], int(self._known.sum())
        starts = np.array([0, *_cuts(lengths[:known]), *(known + end for end in _cuts(lengths[known:]))], np.int64)
        shortest, longest = lengths[starts[:-1]], lengths[starts[1:] - 1]
        sliced = (starts[:-1] < known) & ((longest <= SHORT) | (np.diff(starts) >= FEWEST))
        widths = -(-longest // STRIP) * STRIP * sliced
        strips = np.cumsum([0, *widths // STRIP], dtype=np.int64)
        depth = max(1, filler - 1 + bool((shortest < widths).any())).bit_length()

        planes = aligned((int(strips[-1]), depth, STRIP * BLOCK // 8), np.uint8)
        for block in np.flatnonzero(widths).tolist():
            slots, width = slice(starts[block], starts[block + 1]), int(widths[block])
            words = sliding_window_view(letters, width)[offsets[positions[slots]]]
            if shortest[block] < width:
                words[np.arange(width) >= lengths[slots, None]] = filler
            columns = np.zeros((width, BLOCK), letters.dtype)
            columns[:, : len(words)] = words.T
            for plane in range(depth):
                packed = np.packbits(columns & (1 << plane), bitorder="little")
                planes[strips[block] : strips[block + 1], plane] = packed.reshape(width // STRIP, -1)
        return {
            "positions": positions.astype(np.int32),
            "lengths": lengths,
            "starts": starts,
            "strips": strips,
            "planes": planes.view(np.uint64),
            "alphabet": np.frombuffer(json.dumps(list(self._numbering)).encode(), np.uint8),
        }


@dataclass(frozen=True)
class WordsRecipe(Recipe[Words]):
    """The words of some channels, or the symbols."""

    channels: tuple[int, ...]
    needs_words = True

    @cached_property
    def name(self) -> str:
        return f"words {','.join(map(str, self.channels))}"

    def builder(self, source: Source) -> Builder:
        return _WordsBuilder(source, self.channels)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Words:
        return Words(arrays, keys)
