"""The way to bound Euclidean distances that suits any data: overlap-save correlation, less its rounding."""

import math
from typing import Any

import numpy as np
import scipy.fft

from tsindex import forms
from tsindex.kernels import pyramid, sliding
from tsindex.kernels.moments import drift
from tsindex.search.windows import sheets
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.strips import Strip

TINY = 1e-30  # taken off every bound, for what underflow may have added


class Correlation:
    """A scanner's query, in one type of float. Bounds add up over the channels as squares, in units of `unit`."""

    def __init__(self, scanner: NumericScanner, dtype: Any) -> None:
        self._columns, self._length, self._normalize = scanner.channels, scanner.length, scanner.normalize
        self._moments, self._spread, self._dtype = scanner.moments, scanner.spread, dtype
        channels, length = scanner.query.shape
        size, last_bit = sheets.row_size(length), float(np.finfo(dtype).eps)
        self.unit = math.sqrt(2 * length) if scanner.normalize else math.sqrt(length) * scanner.spread
        # Scaled so that the inverse FFT gives the dot product with a query of norm 1.
        shapes = forms.condition(scanner.query.T[None], None, True)[0]
        spectra = scipy.fft.rfft(shapes, size, workers=1).conj() / (size * math.sqrt(length))
        self._spectra = spectra.astype(np.result_type(dtype, np.complex64))
        # Absolute, for a correlation between a row and a query of norm 1: the transforms, and centring the row.
        self._error = (8 + 2 * math.log2(size)) * last_bit + 1e-15 * math.sqrt(length)
        # Relative: for sums and products here and in the exact distance, and then for standard deviations too.
        self._slack = (8 + channels) * last_bit + 2e-16 * length * channels
        self._drift = self._slack + drift(length)

    def within(self, squares: np.ndarray, runs: np.ndarray, limit: float) -> np.ndarray:
        """The places in `runs` that `squares` leaves within a distance."""
        ratio = min(limit / self.unit, 1e19)
        return sliding.within(squares, runs, (ratio * ratio + 2 * TINY) / (1 - self._slack) ** 2)

    def distances(self, squares: np.ndarray) -> np.ndarray:
        """Some of `squares` as lower bounds on distances."""
        roots = np.sqrt(np.fmax(squares - TINY, 0, dtype=np.float64))
        return np.minimum(roots, 1e300 / max(self.unit, 1), out=roots) * (self.unit * (1 - self._slack))

    def prepare(self, strip: Strip) -> bool:
        """Cache a strip's spectra, and tell whether any were missing."""
        settings = [(column, self._length, self._normalize, self._dtype) for column in self._columns]
        return bool([sheets.sheet(strip, *own) for own in settings if not strip.holds(("sheet", *own))])

    def squares(self, strip: Strip) -> np.ndarray:
        """A bound for the window at every place."""
        squares = np.zeros(strip.size + sheets.row_size(self._length), self._dtype)
        for channel, column in enumerate(self._columns):
            sheet = sheets.sheet(strip, column, self._length, self._normalize, self._dtype)
            shapes = squares if self._normalize else np.zeros_like(squares)
            unlike, flat = (1.0, 0.5) if self._moments[channel][1] else (0.5, 0.0)
            found = scipy.fft.irfft(sheet.spectra * self._spectra[channel], norm="forward", workers=1)
            sliding.add_shapes(found, sheet.weights, sheet.starts, self._error, unlike - self._drift, flat, shapes)
            if sheet.levels:
                self._add_levels(sheet.levels, channel, shapes, squares)
        return squares

    def _add_levels(self, levels: sheets.Levels, channel: int, shapes: np.ndarray, squares: np.ndarray) -> None:
        own, scaled = np.array(self._moments[channel]), np.empty(2)
        pyramid.rescale(own[:1], levels.centre, levels.unit, scaled[:1])
        pyramid.rescale(own[1:], 0.0, levels.unit, scaled[1:])
        mean, spread = scaled.tolist()
        # A float64 mean is rounded relative to its own size, before any centre is taken off.
        doubt = self._slack * abs(mean) + self._drift * spread + 1e-15 * (abs(levels.centre) / levels.unit) + TINY
        margins, factor = (self._slack, self._drift, doubt), min(levels.unit / self._spread, pyramid.FARTHEST)
        sliding.add_levels(shapes, levels.means, levels.spreads, mean, spread, *margins, factor, squares)
