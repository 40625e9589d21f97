"""Piecewise aggregate approximation and symbolic aggregate approximation (Lin, Keogh, Lonardi and Chiu)."""

from functools import cache

import numpy as np

from tsindex import limits
from tsindex.errors import whole_number
from tsindex.kernels import series

ON_BREAKPOINT = 1e-9  # a mean this close below a breakpoint takes the upper letter


def breakpoints(alphabet: int) -> np.ndarray:
    """The standard Gaussian's quantiles at i / alphabet, which part the letters."""
    from scipy.special import ndtri

    alphabet = whole_number("alphabet", alphabet, 2, limits.ALPHABET)
    return ndtri(np.arange(1, alphabet) / alphabet)


@cache
def _cuts(alphabet: int) -> np.ndarray:
    return breakpoints(alphabet) - ON_BREAKPOINT


def letters(normalized: np.ndarray, segments: int, alphabet: int) -> np.ndarray:
    """The SAX words of z-normalised float64 rows, as ASCII codes: (rows, segments) uint8."""
    means = np.empty((len(normalized), segments))
    series.paa_rows(normalized, means)
    codes = np.empty(means.shape, np.uint8)
    series.spell(means.ravel(), _cuts(alphabet), codes.ravel())
    return codes
