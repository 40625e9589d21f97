"""A segment's frame means (PAA) in 8 bits. They are small enough to store, and so bound the first DTW or Lp query."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsindex.kernels.dtw.envelopes import PAD
from tsindex.kernels.int16.series import FRAME
from tsindex.kernels.series import paa_rows
from tsindex.segments.parts import Builder, PartSpec, RowBatch, SegmentRows, expect
from tsindex.segments.segment import Segment
from tsindex.store.parts import Arrays

MAX_CODE = 127
SAMPLE_MEANS = 1 << 16  # about this many set the range of the codes
RANGE_QUANTILE = 0.999  # a mean beyond the range gets the last code, which loosens its bound and keeps it true


class PaaCodes(NamedTuple):
    """A code is `(mean − center) × scale`, clipped to ±MAX_CODE and rounded."""

    codes: np.ndarray  # int8: (positions, channels, frames) in one dimension, then PAD more
    known: np.ndarray  # bool, by position: False for a row of another length, or with padding
    centers: np.ndarray  # (channels,) float64
    scale: float


class _PaaBuilder(Builder):
    def __init__(self, source: SegmentRows, spec: "PaaSpec") -> None:
        self._spec, self._included = spec, source.of_length(spec.length)
        self._means = np.zeros((len(source.keys), len(spec.channels), spec.length // FRAME))
        self._known = np.zeros(len(source.keys), np.bool_)

    def add(self, batch: RowBatch) -> None:
        _, channels, frames = self._means.shape
        for positions, values in batch.compared(self._included, self._spec.channels, drop_padding=True):
            if values.shape[2] == self._spec.length:
                means = np.empty((len(values) * channels, frames))
                paa_rows(np.ascontiguousarray(values[:, :, : frames * FRAME]).reshape(len(means), -1), means)
                self._means[positions] = means.reshape(-1, channels, frames)
                self._known[positions] = True

    def finish(self) -> Arrays:
        means, known = self._means, np.flatnonzero(self._known)
        sample = means[known[:: 1 + means.size // SAMPLE_MEANS]] if len(known) else means[:1]
        centers = np.quantile(sample, 0.5, axis=(0, 2), method="lower")
        codes = np.zeros(means.size + PAD, np.int8)
        with np.errstate(over="ignore"):
            radius = np.quantile(np.abs(sample - centers[:, None]), RANGE_QUANTILE, method="lower")
            scale = MAX_CODE / np.clip(radius, 1e-200, 1e200)
            means -= centers[:, None]
            means *= scale
        codes[: means.size] = np.rint(means.clip(-MAX_CODE, MAX_CODE, out=means), out=means).ravel()
        return {"codes": codes, "known": self._known, "centers": centers, "scale": np.array([scale])}


@dataclass(frozen=True)
class PaaSpec(PartSpec[PaaCodes]):
    """Of the rows that compare at one length."""

    length: int
    channels: tuple[int, ...]

    reads = "values"

    @property
    def name(self) -> str:
        return f"paa {self.length} {','.join(map(str, self.channels))}"

    @classmethod
    def stored_in(cls, segment: Segment, channels: tuple[int, ...]) -> "PaaSpec | None":
        """The one that a segment has stored for these channels, at whatever length."""
        specs = (cls(int(name.split()[1]), channels) for name in segment.stored_parts if name.startswith("paa "))
        return next((spec for spec in specs if spec.name in segment.stored_parts), None)

    def builder(self, source: SegmentRows) -> Builder:
        return _PaaBuilder(source, self)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> PaaCodes:
        return PaaCodes(
            expect(arrays["codes"], np.int8, len(keys) * len(self.channels) * (self.length // FRAME) + PAD),
            expect(arrays["known"], np.bool_, len(keys)),
            expect(arrays["centers"], np.float64, len(self.channels)),
            expect(arrays["scale"], np.float64, 1).item(),
        )
