"""The distance between magnitude spectra, which is Euclidean on other vectors."""

from dataclasses import dataclass

import numpy as np

from tsindex.errors import InputError
from tsindex.kernels import series
from tsindex.matches import Query
from tsindex.represent import fourier
from tsindex.search.metrics.euclidean import Euclidean

SCALE = 2.0**-64  # for values whose DFT overflows


@dataclass(frozen=True)
class Spectrum(Euclidean):
    """The Euclidean distance between the magnitudes of the orthonormal DFTs."""

    compares = "spectra"
    has_similarity = False

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # numpy transforms rows in groups of up to 8, and may round the leftovers differently. Equal rows must tie.
        stack = np.zeros((len(rows) // 8 * 8 + 8, *query.shape))
        stack[: len(rows)], stack[-1] = rows, query
        with np.errstate(over="ignore", invalid="ignore"):
            distances = _to_last(stack)[: len(rows)]
            overflowed = ~np.isfinite(distances)
            if overflowed.any():
                distances[overflowed] = _to_last(stack * SCALE)[: len(rows)][overflowed] / SCALE
        return distances

    def align(self, query: np.ndarray, match: np.ndarray) -> np.ndarray:
        raise InputError("the spectrum distance compares frequencies, so it pairs no samples")

    def window_scanner(self, query: Query) -> None:
        return None


def _to_last(stack: np.ndarray) -> np.ndarray:
    """The distance of each of (rows, channels, time) to the last."""
    magnitudes = fourier.magnitudes(stack).reshape(len(stack), -1)
    return series.euclidean_rows(magnitudes[-1], magnitudes)
