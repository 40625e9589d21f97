"""Euclidean distances to windows: bounds from overlap-save correlation, with its rounding taken off."""

import math
from typing import Any

import numpy as np
import scipy.fft

from tsindex import forms
from tsindex.kernels import series, sliding
from tsindex.matches import Question
from tsindex.search.windows import sheets
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.strips import Strip

BLUR = 1e-3  # float32 may not tell apart windows whose correlations with the query differ by less
SHARPEN_COST = 8  # a float64 pass costs about as much as measuring so many values for each sample of a strip
SCOUT_WINDOWS = 64  # a scout takes the best of each so many
TINY = 1e-30  # taken off every bound, for what underflow may have added


class _Precision:
    """The query's spectra in one type of float, and the margins for that type."""

    def __init__(self, shapes: np.ndarray, dtype: Any) -> None:
        channels, length = shapes.shape
        size, last_bit = sheets.row_size(length), float(np.finfo(dtype).eps)
        self.dtype = dtype
        # Scaled so that the inverse FFT gives the dot product with a query of norm 1.
        spectra = scipy.fft.rfft(shapes, size, workers=1).conj() / (size * math.sqrt(length))
        self.spectra = spectra.astype(np.result_type(dtype, np.complex64))
        # Absolute, for a correlation between a row and a query of norm 1: the transforms, and centring the row.
        self.error = (8 + 2 * math.log2(size)) * last_bit + 1e-15 * math.sqrt(length)
        # Relative, for sums and products here, the windows' statistics, and the exact distances themselves.
        self.slack = min(0.5, (8 + channels) * last_bit + 1e-15 * (length + channels) * length)


class EuclideanScanner(NumericScanner):
    """Bounds add up over the channels as squares, in units of `self._unit`."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self._shapes = forms.condition(self.query.T[None], None, True)[0]
        self._single, self._double = _Precision(self._shapes, np.float32), None
        self._unit = math.sqrt(2 * self.length) if self.normalize else math.sqrt(self.length) * self.spread

    def between(self, rows: np.ndarray) -> np.ndarray:
        return series.euclidean_rows(self.query.ravel(), rows.reshape(len(rows), -1))

    def scout(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        squares = strip.once("squares", lambda: self._squares(strip, self._single))
        places = sliding.least_of_each(squares, runs, SCOUT_WINDOWS)
        return places, self._roots(squares[places], self._single)

    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        squares = strip.once("squares", lambda: self._squares(strip, self._single))
        ratio = min(limit / self._unit, 1e19)
        places = sliding.within(squares, runs, (ratio * ratio + 2 * TINY) / (1 - self._single.slack) ** 2)
        return places, self._roots(squares[places], self._single)

    def sharpen(self, strip: Strip, places: np.ndarray, lower: np.ndarray, limit: float) -> np.ndarray | None:
        if len(places) * self.length <= SHARPEN_COST * strip.size:
            return None
        clear = math.sqrt(max(0.0, min(limit / self._unit, 1e19) ** 2 * (1 - BLUR) - BLUR)) * self._unit
        if np.count_nonzero(lower >= clear) * self.length <= SHARPEN_COST * strip.size:
            return None
        double = self._double = self._double or _Precision(self._shapes, np.float64)
        return self._roots(self._squares(strip, double)[places], double)

    def _roots(self, squares: np.ndarray, precision: _Precision) -> np.ndarray:
        roots = np.fmax(squares - TINY, 0, dtype=np.float64)
        with np.errstate(over="ignore"):
            return np.multiply(np.sqrt(roots, out=roots), self._unit * (1 - precision.slack), out=roots)

    def _squares(self, strip: Strip, precision: _Precision) -> np.ndarray:
        """A bound for the window at every place."""
        squares = np.zeros(strip.size + sheets.row_size(self.length), precision.dtype)
        for channel, column in enumerate(self.channels):
            sheet = sheets.sheet(strip, column, self.length, self.normalize, precision.dtype)
            shapes = squares if self.normalize else np.zeros_like(squares)
            self._add_shapes(sheet, channel, precision, shapes)
            if sheet.levels:
                self._add_levels(sheet.levels, channel, precision, shapes, squares)
        return squares

    def _add_shapes(self, sheet: sheets.Sheet, channel: int, precision: _Precision, shapes: np.ndarray) -> None:
        unlike, flat = (1.0, 0.5) if self.moments[channel][1] else (0.5, 0.0)
        correlations = scipy.fft.irfft(sheet.spectra * precision.spectra[channel], norm="forward", workers=1)
        sliding.add_shapes(
            correlations, sheet.weights, sheet.starts, precision.error, unlike - precision.slack, flat, shapes
        )

    def _add_levels(
        self, levels: sheets.Levels, channel: int, precision: _Precision, shapes: np.ndarray, squares: np.ndarray
    ) -> None:
        mean, spread = self.moments[channel]
        mean, spread = sheets.scaled(mean, levels.centre, levels.unit), sheets.scaled(spread, 0, levels.unit)
        # A float64 mean is rounded relative to its own size, before any centre is taken off.
        doubt = precision.slack * (abs(mean) + spread) + 1e-15 * (abs(levels.centre) / levels.unit) + TINY
        factor = min(levels.unit / self.spread, sheets.FARTHEST)
        sliding.add_levels(shapes, levels.means, levels.spreads, mean, spread, precision.slack, doubt, factor, squares)
