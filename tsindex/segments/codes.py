"""A segment's rows as coded DFT vectors, which bound Euclidean distances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsindex import forms
from tsindex.kernels import slots
from tsindex.kernels.codebook import BLOCK, FAN, Codebook
from tsindex.kernels.shelf import VOLUME_BYTES, Members, Volume, shelve
from tsindex.represent import fourier
from tsindex.segments.coarse import CoarseIndex
from tsindex.segments.encoding import Encoder, shapes, stage_ends
from tsindex.segments.recipes import Builder, Recipe, Source, expect, expect_starts
from tsindex.segments.segment import Selection
from tsindex.store.parts import Arrays
from tsindex.store.samples import CHUNK_VALUES

SEED_SLOTS = 4096  # a smaller segment is swept in less time than a call to faiss takes


class Codes:
    """A codebook, with the way from a query to its coordinates and from its slots to rows."""

    def __init__(self, arrays: Arrays, keys: np.ndarray, size: int) -> None:
        self._keys = keys
        self._positions = expect(arrays["positions"], np.int32, -1, below=len(keys))
        self._starts = expect_starts(arrays["starts"], np.int32, len(self._positions))
        self.slots = len(self._starts) - 1
        checked = {
            name: expect(arrays[name], dtype, *shape) for name, (dtype, shape) in shapes(self.slots, size).items()
        }
        self.book = Codebook(**checked, ends=stage_ends(size))
        self._axes = expect(arrays["axes"], np.int64, size, below=size)
        self._origin = expect(arrays["origin"], np.float64, size)
        # Rows too large for float32 beside the others have no slot, and lie at least `floor` from the origin.
        self._scale, self.floor = expect(arrays["scalars"], np.float64, 2).tolist()
        self._slot_of = np.full(len(keys), -1, np.int32)
        self._slot_of[self._positions] = np.repeat(np.arange(self.slots, dtype=np.int32), np.diff(self._starts))

    @cached_property
    def coarse(self) -> CoarseIndex:
        return CoarseIndex(self.book, self.slots)

    def volume(self, selection: Selection) -> tuple[Volume, np.ndarray]:
        """The sweep's view of the selected rows, and the keys of those that have no slot."""
        open, positions = np.zeros(len(self.book.centres) * FAN, np.uint64), selection.positions()
        slots.open_slots(self._slot_of, positions, open)
        complete = len(self._positions) == len(self._keys)
        uncoded = positions[:0] if complete else positions[self._slot_of[positions] < 0]
        mask = np.empty(0, np.bool_) if selection.mask is None else selection.mask
        members = Members(self._starts, self._positions, self._keys, mask, open)
        return Volume(self.book, members, self._origin, self._axes, self._scale), self._keys[uncoded]


class Shelf:
    """The codes of several selections, laid out for one sweep. It keeps alive what `table` points to."""

    def __init__(self, selections: list[Selection], codes: list[Codes]) -> None:
        self.codes, self.shares = codes, [selection.count / len(selection.segment.keys) for selection in selections]
        self.table = np.empty((len(codes), VOLUME_BYTES), np.uint8)
        self.volumes: list[Volume] = []
        self.uncoded: list[tuple[int, np.ndarray]] = []  # a volume's number, and its keys without a slot
        self.columns, self.work = 0, 0.0  # of a route's gaps; and about the codes that a query may read
        for number, selection in enumerate(selections):
            volume, uncoded = codes[number].volume(selection)
            shelve(self.table, number, volume)
            self.volumes.append(volume)
            if len(uncoded):
                self.uncoded.append((number, uncoded))
            self.columns += len(volume.book.cell_boxes) * FAN
            self.work += volume.book.codes.size * min(1, BLOCK * self.shares[number])
        # The volumes that give an exact search its coarse candidates; faiss would find few that a narrow filter allows.
        self.seeding = {
            number for number, share in enumerate(self.shares) if share > 1 / 8 and codes[number].slots > SEED_SLOTS
        }
        for number in self.seeding:
            codes[number].coarse  # noqa: B018  # assembled with the rest, and not in some later query
        self.width, self.stages = codes[0].book.centres.shape[1], len(codes[0].book.ends)


@dataclass(frozen=True)
class CodesRecipe(Recipe[Codes]):
    """Codes of some channels of the rows that compare at one length: of their DFTs, or of its magnitudes."""

    length: int
    channels: tuple[int, ...]
    magnitudes: bool = False

    @cached_property
    def name(self) -> str:
        return f"{'magnitudes' if self.magnitudes else 'codes'} {self.length} {','.join(map(str, self.channels))}"

    @property
    def size(self) -> int:
        return len(self.channels) * (self.length // 2 + 1 if self.magnitudes else self.length)

    @property
    def is_possible(self) -> bool:
        """Longer rows come few at a time, and are compared directly."""
        return self.size <= CHUNK_VALUES

    def vectors(self, conditioned: np.ndarray) -> np.ndarray:
        """From (rows, channels, time) to (rows, size) float64, keeping distances."""
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = (fourier.magnitudes if self.magnitudes else fourier.coordinates)(conditioned)
        return np.ascontiguousarray(vectors).reshape(len(conditioned), -1)

    def builder(self, source: Source) -> Builder:
        settings = source.settings
        fits = (source.lengths == self.length) | (settings.length is not None)
        return Encoder(
            source,
            fits,
            self.size,
            lambda stack: forms.compared(stack, settings, self.channels),
            self.vectors,
        )

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Codes:
        return Codes(arrays, keys, self.size)
