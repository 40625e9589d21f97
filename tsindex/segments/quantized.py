"""A segment's rows as quantised DFT vectors, which bound Euclidean distances. The DFT keeps those (Parseval)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsindex.kernels.euclidean.quantizer import LIST_BLOCKS, QuantizedVectors
from tsindex.kernels.euclidean.views import SegmentView, SlotRows, allow_slots
from tsindex.represent import fourier, preprocess
from tsindex.segments.parts import Builder, PartSpec, SegmentRows, expect, expect_starts
from tsindex.segments.quantizer import Quantizer, level_ends, stored_arrays
from tsindex.segments.segment import Selection
from tsindex.settings import Settings
from tsindex.store.chunks import CHUNK_VALUES
from tsindex.store.parts import Arrays, aligned


class QuantizedRows:
    """Quantised vectors, with the way from a query to their coordinates, and from their slots to rows."""

    def __init__(self, arrays: Arrays, keys: np.ndarray, size: int) -> None:
        self.token = object()  # for what is derived from this very object
        self._keys = keys
        self._positions = expect(arrays["positions"], np.int32, -1, below=len(keys))
        self._starts = expect_starts(arrays["starts"], np.int32, len(self._positions))
        self.slots = len(self._starts) - 1
        shapes = stored_arrays(self.slots, size)
        if "codes" in arrays:  # format 0001 has each block's codes together
            staged = arrays["staged_codes"] = aligned(shapes["staged_codes"][1], np.uint8)
            blocks = len(arrays["codes"])
            staged[:, :blocks] = arrays["codes"].reshape(blocks, len(staged), *staged.shape[2:]).swapaxes(0, 1)
        checked = [expect(arrays[name], dtype, *shape) for name, (dtype, shape) in shapes.items()]
        self.vectors = QuantizedVectors(*checked, level_ends=level_ends(size))  # type: ignore[misc]
        self._axes = expect(arrays["axes"], np.int64, size, below=size)
        self._origin = expect(arrays["origin"], np.float64, size)
        # Rows too large for float32 beside the others have no slot, and lie at least so far from the origin.
        self._scale, self.min_outlier_norm = expect(arrays["scalars"], np.float64, 2).tolist()
        self._slot_of = np.full(len(keys), -1, np.int32)
        self._slot_of[self._positions] = np.repeat(np.arange(self.slots, dtype=np.int32), np.diff(self._starts))

    def first_positions(self) -> np.ndarray:
        """For each slot, the position of one of its rows."""
        return self._positions[self._starts[:-1]]

    def view(self, selection: Selection) -> tuple[SegmentView, np.ndarray]:
        """The scan's view of the selected rows, and the keys of those that have no slot."""
        positions = selection.positions()
        allowed = np.zeros(len(self.vectors.centroids) * LIST_BLOCKS, np.uint64)
        allow_slots(self._slot_of, positions, allowed)
        is_complete = len(self._positions) == len(self._keys)
        outliers = positions[:0] if is_complete else positions[self._slot_of[positions] < 0]
        mask = np.empty(0, np.bool_) if selection.mask is None else selection.mask
        rows = SlotRows(self._starts, self._positions, self._keys, mask, allowed)
        return SegmentView(self.vectors, rows, self._origin, self._axes, self._scale), self._keys[outliers]


@dataclass(frozen=True)
class QuantizedSpec(PartSpec[QuantizedRows]):
    """Of some channels of the rows that compare at one length: their DFTs, or the magnitudes of those."""

    length: int
    channels: tuple[int, ...]
    magnitudes: bool = False

    reads = "values"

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

    def vectors(self, preprocessed: np.ndarray) -> np.ndarray:
        """From (rows, channels, time) to (rows, size) float64, keeping distances."""
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = (fourier.magnitudes if self.magnitudes else fourier.coordinates)(preprocessed)
        return np.ascontiguousarray(vectors).reshape(len(preprocessed), -1)

    def query_points(self, preprocessed: np.ndarray, vectors: np.ndarray, settings: Settings) -> np.ndarray:
        """The queries' points for faiss. `vectors` are theirs, and mostly save a second DFT."""
        if self.magnitudes or self.length > preprocess.POINT_SAMPLES:
            coordinates = preprocess.point_coordinates(preprocessed)
        else:
            coordinates = vectors.reshape(preprocessed.shape)
        return self.for_faiss(preprocess.points(coordinates, settings), settings)

    def for_faiss(self, points: np.ndarray, settings: Settings) -> np.ndarray:
        """(rows, dimensions) DFT points as they are or, for magnitudes, with each cosine and sine made one."""
        if not self.magnitudes:
            return points
        frequencies = (preprocess.point_axes(tuple(settings.frequencies or ())) + 1) // 2
        firsts = np.flatnonzero(np.diff(frequencies, prepend=-1))
        by_channel = np.abs(points.reshape(len(points), -1, len(frequencies)))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.hypot.reduceat(by_channel, firsts, axis=2).reshape(len(points), -1)

    def builder(self, source: SegmentRows) -> Builder:
        return Quantizer(source, self.channels, source.of_length(self.length), self.size, self.vectors)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> QuantizedRows:
        return QuantizedRows(arrays, keys, self.size)
