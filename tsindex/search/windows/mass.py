"""The Euclidean bound that suits any data and any length: MASS in float64, less its rounding."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from tsindex.kernels import threads
from tsindex.kernels.windows import mass
from tsindex.kernels.windows.mass import MAX_VALUE, rescale
from tsindex.kernels.windows.mass32 import robust_scale
from tsindex.kernels.windows.moments import moments, moments_rounding
from tsindex.represent import preprocess
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.tiles import Tile
from tsindex.segments.cache import Priority

UNDERFLOW = 1e-30  # taken off every bound, for what underflow may have added
FFT_LANES = 4  # scipy transforms this many blocks at once, and is slow on any left over


class RawMoments(NamedTuple):
    """The windows' means and standard deviations by offset, as (mean − center) / spread and deviation / spread."""

    means: np.ndarray
    deviations: np.ndarray
    center: float
    spread: float


class TileSpectra(NamedTuple):
    """One channel of a tile, ready for queries of one length. See `mass.fill_blocks`."""

    starts: np.ndarray
    spectra: np.ndarray  # of the blocks, perhaps with spare ones of zeros
    inverse_norms: np.ndarray
    raw_moments: RawMoments | None  # where windows are not normalised


def _block_windows(length: int) -> int:
    """The windows that one FFT serves: a power of two, so that the blocks of a full tile fill all FFT_LANES."""
    rounded = 1 << (length - 1).bit_length()
    return max(256, rounded, min(8 * rounded, 1 << 16))


def _block_size(length: int) -> int:
    """The length of the FFTs: even, with factors of 2, 3 and 5 alone."""
    step = _block_windows(length)
    return step // 8 * scipy.fft.next_fast_len(8 + -(-8 * length // step), real=True)


def _raw_moments(series: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> RawMoments:
    center, spread = robust_scale(series)
    size = -(-len(means) // mass.WIDTH) * mass.WIDTH
    scaled = RawMoments(np.zeros(size), np.zeros(size), center, spread)
    rescale(means, center, spread, scaled.means)
    rescale(deviations, 0.0, spread, scaled.deviations)
    return scaled


def _tile_spectra(tile: Tile, column: int, length: int, normalize: bool) -> TileSpectra:
    series, layout = tile.channel(column), tile.layout
    means, deviations = (found[: layout.windows_stop] for found in moments(series, length))
    mass.mask_borders(deviations, layout.starts, length)
    raw_moments = None if normalize else _raw_moments(series, means, deviations)
    size, step = _block_size(length), _block_windows(length)
    pieces: list[list[np.ndarray]] = []
    cursor = np.zeros(2, np.int64)
    while cursor[0] < len(deviations):
        room = -(-(len(deviations) - cursor[0]) // step) + len(pieces)
        piece = np.empty(room, np.int64), np.empty((room, size)), np.empty((room, step))
        count = mass.fill_blocks(series, deviations, length, cursor, *piece)
        pieces.append([array[:count] for array in piece])
    starts, blocks, inverse_norms = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    if len(blocks) > 1 and len(blocks) % FFT_LANES:
        blocks = np.concatenate([blocks, np.zeros((-len(blocks) % FFT_LANES, size))])
    if len(starts) * 1.1 <= room:  # the cache should not hold the unused room
        inverse_norms = inverse_norms.copy()
    return TileSpectra(starts, scipy.fft.rfft(blocks, workers=1), inverse_norms, raw_moments)


class Mass:
    """A scanner's query. Its squared bounds are divided by `distance_scale`²."""

    def __init__(self, scanner: NumericScanner) -> None:
        self._columns, self._length, self._normalize = scanner.channels, scanner.length, scanner.normalize
        self._moments, self._scale = scanner.moments, scanner.scale
        channels, length = scanner.query.shape
        size, epsilon = _block_size(length), float(np.finfo(np.float64).eps)
        self.distance_scale = math.sqrt(2 * length) if scanner.normalize else math.sqrt(length) * scanner.scale
        # Scaled so that the inverse FFT gives the dot product with a query of norm 1.
        normalized = preprocess.preprocess(scanner.query.T[None], None, True)[0]
        self._spectra = scipy.fft.rfft(normalized, size, workers=1).conj() / (size * math.sqrt(length))
        # Absolute, for a correlation between a block and a query of norm 1: the transforms, and centring the block.
        self._fft_error = (8 + 2 * math.log2(size)) * epsilon + 1e-15 * math.sqrt(length)
        # Relative: for sums and products here and in the exact distance, and then for standard deviations too.
        self._rounding = (8 + channels) * epsilon + 2e-16 * length * channels
        self._deviation_rounding = self._rounding + moments_rounding(length)

    def within(self, squared_bounds: np.ndarray, runs: np.ndarray, threshold: float) -> np.ndarray:
        """The offsets in `runs` that `squared_bounds` leaves within a distance."""
        ratio = min(threshold / self.distance_scale, 1e19)
        return mass.within(squared_bounds, runs, (ratio * ratio + 2 * UNDERFLOW) / (1 - self._rounding) ** 2)

    def bounds(self, squared_bounds: np.ndarray) -> np.ndarray:
        """Some of `squared_bounds` as lower bounds on distances."""
        roots = np.sqrt(np.fmax(squared_bounds - UNDERFLOW, 0, dtype=np.float64))
        return np.minimum(roots, 1e300 / max(self.distance_scale, 1), out=roots) * (
            self.distance_scale * (1 - self._rounding)
        )

    def _spectra_of(self, tile: Tile, column: int) -> TileSpectra:
        variant = self._length, self._normalize
        return tile.cached(("spectra", column), lambda: _tile_spectra(tile, column, *variant), Priority.LOW, variant)

    def squared_bounds(self, tile: Tile) -> np.ndarray:
        """A squared bound for the window at every offset."""
        squared_bounds = np.zeros(tile.size + _block_size(self._length))
        for channel, column in enumerate(self._columns):
            threads.check_cancelled()
            starts, spectra, inverse_norms, raw_moments = self._spectra_of(tile, column)
            correlations = scipy.fft.irfft(spectra * self._spectra[channel], norm="forward", workers=1)
            # A flat series normalises to zeros, which is half as far from any other as an uncorrelated series is.
            uncorrelated, flat = (1.0, 0.5) if self._moments[channel][1] else (0.5, 0.0)
            uncorrelated -= self._deviation_rounding
            of_shapes = squared_bounds if self._normalize else np.zeros_like(squared_bounds)
            mass.add_correlation_bounds(
                correlations, inverse_norms, starts, self._fft_error, uncorrelated, flat, of_shapes
            )
            if raw_moments:
                query = self._raw_query(raw_moments, channel)
                mass.add_raw_bounds(of_shapes, raw_moments.means, raw_moments.deviations, query, squared_bounds)
        return squared_bounds

    def _raw_query(self, raw_moments: RawMoments, channel: int) -> mass.RawQuery:
        _, _, center, spread = raw_moments
        own, scaled = np.array(self._moments[channel]), np.empty(2)
        rescale(own[:1], center, spread, scaled[:1])
        rescale(own[1:], 0.0, spread, scaled[1:])
        mean, deviation = scaled.tolist()
        # A float64 mean is rounded relative to its own size, before any center is taken off.
        error = self._rounding * abs(mean) + self._deviation_rounding * deviation + 1e-15 * (abs(center) / spread)
        scale = min(spread / self._scale, MAX_VALUE)
        return mass.RawQuery(mean, deviation, error + UNDERFLOW, self._rounding, self._deviation_rounding, scale)
