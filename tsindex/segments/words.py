"""A segment's words or symbols, in blocks of 512 of like length, with one bit of every letter to a plane."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsindex.records import unpack_values
from tsindex.represent import symbols
from tsindex.segments.parts import Builder, PartSpec, RowBatch, SegmentRows, expect, expect_starts
from tsindex.store.parts import Arrays, aligned

BLOCK_SIZE, STRIPE = 512, 4  # rows and columns that `kernels.lcs.bitsliced` takes at a time
SHORT_WORD = 256  # a block of longer words has planes only if it holds MIN_LONG_WORDS of them
MIN_LONG_WORDS = 24
MAX_LETTERS = 1 << 15  # a longer word is read from its row

SORTED_BITS = 32  # of the first letters, by which words of one length are sorted
GOLDEN_RATIO = (5**0.5 - 1) / 2


class Words:
    """Rows lie in *slots*, by length and then by their first letters: words that begin alike fail a query together.

    Block b has the slots from `starts[b]` to `starts[b + 1]`, and the stripes from `stripes[b]` to `stripes[b + 1]` of
    `planes`, which is (stripes, bits of a letter, STRIPE × BLOCK_SIZE bits). The number after the alphabet's last
    pads short words. A block may have no stripes, and then only the lengths of its words are known.
    """

    def __init__(self, arrays: Arrays, keys: np.ndarray) -> None:
        self.token = object()  # for what is derived from this very object
        self._positions = expect(arrays["positions"], np.int32, -1, below=len(keys))
        self.keys = keys[self._positions]
        self.lengths = expect(arrays["lengths"], np.int64, len(self.keys), below=1 << 44)
        self.planes = expect(arrays["planes"], np.uint64, -1, -1, STRIPE * BLOCK_SIZE // 64)
        self.numbers = {symbol: number for number, symbol in enumerate(json.loads(arrays["alphabet"].tobytes()))}
        self._starts = starts = expect_starts(arrays["starts"], np.int64, len(self.keys))
        stripes = expect_starts(expect(arrays["strips"], np.int64, len(starts)), np.int64, len(self.planes))
        expect(np.diff(starts) - 1, np.int64, -1, below=BLOCK_SIZE)
        shortest, longest = (end.reduceat(self.lengths, starts[:-1]) for end in (np.minimum, np.maximum))
        if not np.all((np.diff(stripes) == 0) | (np.diff(stripes) == -(-longest // STRIPE))):
            raise ValueError("the stripes of a block do not fit its words")
        least_keys = np.minimum.reduceat(self.keys, starts[:-1])
        self.blocks = np.stack([starts[:-1], stripes[:-1], np.diff(stripes), shortest, longest, least_keys], 1)
        # An order that samples the sorted words evenly, so that a scan has a good threshold early.
        self._interleaved = np.argsort(np.arange(len(self.blocks)) * GOLDEN_RATIO % 1)
        self._longest, self.widest = longest[self._interleaved], int(longest.max(initial=0))

    def order(self, length: int) -> np.ndarray:
        """The blocks, from those whose words are nearest to a length."""
        return self._interleaved[np.abs(self._longest - length).argsort(kind="stable")]

    def allowed(self, mask: np.ndarray | None) -> np.ndarray:
        """A bit for each row that a mask over positions allows: (blocks, BLOCK_SIZE bits) uint64."""
        allowed = np.arange(BLOCK_SIZE) < np.diff(self._starts)[:, None]
        if mask is not None:
            allowed[allowed.copy()] = mask[self._positions]
        return np.packbits(allowed, axis=1, bitorder="little").view(np.uint64)

    def decoded(self, mask: np.ndarray | None, tokens: bool) -> Iterator[tuple[np.ndarray, list[str] | None]]:
        """Block by block, the keys that a mask allows, and their words if the block has them.

        Among `tokens`, letters alone do not tell a string from a list of characters, whose word has spaces.
        """
        points = np.array([0] if tokens else [*map(ord, self.numbers), 0], "<u4")
        for block, (slot, stripe, stripes, *_) in enumerate(self.blocks.tolist()):
            slots = np.arange(slot, self._starts[block + 1])
            slots = slots if mask is None else slots[mask[self._positions[slots]]]
            if tokens or not stripes or not len(slots):
                yield self.keys[slots], None
                continue
            width = stripes * STRIPE
            letters = np.zeros((width, BLOCK_SIZE), np.min_scalar_type(len(points)))
            for plane in range(self.planes.shape[1])[::-1]:
                bits = np.ascontiguousarray(self.planes[stripe : stripe + stripes, plane]).view(np.uint8)
                letters += letters + np.unpackbits(bits, bitorder="little").reshape(width, BLOCK_SIZE)
            # numpy ends a string before its trailing zeros, which is what the padding has become.
            words = points.take(letters.T[slots - slot], mode="clip").view(f"<U{width}").ravel().tolist()
            if "\0" in self.numbers:
                words = [word.ljust(length, "\0") for word, length in zip(words, self.lengths[slots], strict=True)]
            yield self.keys[slots], words


def _block_ends(lengths: np.ndarray) -> list[int]:
    """The ends of the blocks for ascending lengths, so that little of a block is filling."""
    ends = [0]
    while (start := ends[-1]) < len(lengths):
        ends.append(
            start + int(np.searchsorted(lengths[start : start + BLOCK_SIZE], lengths[start] * 3 // 2 + 64, "right"))
        )
    return ends[1:]


class _WordsBuilder(Builder):
    def __init__(self, source: SegmentRows, channels: tuple[int, ...]) -> None:
        self._source, self._channels = source, channels
        self._lengths = symbols.word_lengths(source.lengths, source.settings, len(channels))
        self._known = np.zeros(len(source.keys), np.bool_)
        self._numbering = symbols.Numbering()
        self._letters: list[np.ndarray] = []

    def add(self, batch: RowBatch) -> None:
        positions, rows = batch.positions, batch.rows
        settings = self._source.settings
        words: list = [row.word for row in rows]
        known = self._lengths[positions] <= MAX_LETTERS
        if None in words or not known.all():
            known &= [word is not None for word in words]
            rows = [rows[index] for index in np.flatnonzero(known)]
            words = [row.word for row in rows]
        if settings.kind == "tokens":
            words = [unpack_values(row.data, row.dtype, None) for row in rows]  # type: ignore[arg-type]
        elif len(self._channels) < settings.channels:
            words = [symbols.of_channels(word, self._channels, settings) for word in words]
        self._known[positions] = known
        self._letters.append(self._numbering.encode(words).astype(np.min_scalar_type(len(self._numbering))))

    def finish(self) -> Arrays:
        live, padding = self._source.live, len(self._numbering)
        letters = np.concatenate([*self._letters, np.zeros(MAX_LETTERS, np.uint8)])
        self._letters.clear()
        kept_lengths = self._lengths * self._known
        offsets = np.cumsum(kept_lengths) - kept_lengths
        prefixes, bits = np.zeros(len(kept_lengths), np.int64), max(1, padding.bit_length())
        for offset in range(SORTED_BITS // bits):
            prefixes = prefixes << bits | letters[offset:].take(offsets) * (offset < kept_lengths)
        positions = live[np.lexsort((prefixes[live], self._lengths[live], ~self._known[live]))]
        lengths, known = self._lengths[positions], int(self._known.sum())
        starts = np.array(
            [0, *_block_ends(lengths[:known]), *(known + end for end in _block_ends(lengths[known:]))], np.int64
        )
        shortest, longest = lengths[starts[:-1]], lengths[starts[1:] - 1]
        sliced = (starts[:-1] < known) & ((longest <= SHORT_WORD) | (np.diff(starts) >= MIN_LONG_WORDS))
        widths = -(-longest // STRIPE) * STRIPE * sliced
        stripes = np.cumsum([0, *widths // STRIPE], dtype=np.int64)
        depth = max(1, padding - 1 + bool((shortest < widths).any())).bit_length()

        planes = aligned((int(stripes[-1]), depth, STRIPE * BLOCK_SIZE // 8), np.uint8)
        for block in np.flatnonzero(widths).tolist():
            slots, width = slice(starts[block], starts[block + 1]), int(widths[block])
            words = sliding_window_view(letters, width)[offsets[positions[slots]]]
            if shortest[block] < width:
                words[np.arange(width) >= lengths[slots, None]] = padding
            columns = np.zeros((width, BLOCK_SIZE), letters.dtype)
            columns[:, : len(words)] = words.T
            for plane in range(depth):
                packed = np.packbits(columns & (1 << plane), bitorder="little")
                planes[stripes[block] : stripes[block + 1], plane] = packed.reshape(width // STRIPE, -1)
        return {
            "positions": positions.astype(np.int32),
            "lengths": lengths,
            "starts": starts,
            "strips": stripes,
            "planes": planes.view(np.uint64),
            "alphabet": np.frombuffer(json.dumps(list(self._numbering)).encode(), np.uint8),
        }


@dataclass(frozen=True)
class WordsSpec(PartSpec[Words]):
    """The words of some channels, or the symbols."""

    channels: tuple[int, ...]
    reads = "derived"

    @cached_property
    def name(self) -> str:
        return f"words {','.join(map(str, self.channels))}"

    def builder(self, source: SegmentRows) -> Builder:
        return _WordsBuilder(source, self.channels)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Words:
        return Words(arrays, keys)
