"""The distance between magnitude spectra, which is Euclidean on other vectors."""

from dataclasses import dataclass

import numpy as np

from tsindex.errors import InputError
from tsindex.kernels.euclidean import exact
from tsindex.matches import Query
from tsindex.represent import fourier
from tsindex.search.metrics.euclidean import Euclidean, flattened

SCALE = 2.0**-64  # for values whose DFT overflows


@dataclass(frozen=True)
class Spectrum(Euclidean):
    """The Euclidean distance between the magnitudes of the orthonormal DFTs."""

    compares = "spectra"
    has_similarity = False

    def of_pairs(
        self, queries: np.ndarray, rows: np.ndarray, query_of: np.ndarray, row_of: np.ndarray, length: int
    ) -> np.ndarray:
        (used_queries, query_of), (used_rows, row_of) = _used(query_of), _used(row_of)
        # numpy transforms rows in groups of up to 8, and may round the leftovers differently. Equal rows must tie.
        count = len(used_queries) + len(used_rows)
        stack = np.zeros((count + -count % 8, *rows.shape[1:]))
        np.concatenate([rows[used_rows], queries[used_queries]], out=stack[:count])
        query_of = query_of + len(used_rows)

        def measure(values: np.ndarray) -> np.ndarray:
            magnitudes = flattened(fourier.magnitudes(values))
            return exact.pair_distances(magnitudes, magnitudes, query_of, row_of, length)

        with np.errstate(over="ignore", invalid="ignore"):
            distances = measure(stack)
            overflowed = ~np.isfinite(distances)
            if overflowed.any():
                distances[overflowed] = measure(stack * SCALE)[overflowed] / SCALE
        return distances

    def align(self, query: np.ndarray, match: np.ndarray) -> np.ndarray:
        raise InputError("the spectrum distance compares frequencies, so it pairs no samples")

    def window_scanner(self, query: Query) -> None:
        return None


def _used(indexes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, at a third of the fixed cost."""
    used = np.flatnonzero(np.bincount(indexes))
    return used, used.searchsorted(indexes)
