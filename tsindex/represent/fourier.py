"""The discrete Fourier transform, scaled so that it keeps Euclidean distances."""

import math

import numpy as np


def _spectrum(rows: np.ndarray) -> np.ndarray:
    """The orthonormal half spectrum, with each coefficient weighted for its mirror image."""
    length = rows.shape[-1]
    spectrum = np.fft.rfft(rows)
    spectrum *= math.sqrt(2 / length)
    spectrum[..., :: length // 2 if length % 2 == 0 else length] *= math.sqrt(0.5)
    return spectrum


def coordinates(rows: np.ndarray) -> np.ndarray:
    """Each float64 row in the orthonormal real Fourier basis: the level, then cosine and sine by frequency."""
    parts = _spectrum(rows).view(np.float64)
    parts[..., 1] = parts[..., 0]
    return parts[..., 1 : rows.shape[-1] + 1]


def magnitudes(rows: np.ndarray) -> np.ndarray:
    """Half spectra whose Euclidean distances are those between the rows' full magnitude spectra."""
    return np.abs(_spectrum(rows))
