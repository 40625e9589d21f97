"""One channel of a strip, made ready for queries of one length: its spectra, and its windows' statistics."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from tsindex.kernels import sliding
from tsindex.kernels.moments import moments
from tsindex.kernels.pyramid import rescale
from tsindex.search.windows.cells import typical
from tsindex.search.windows.strips import Strip

BUNDLE = 4  # the FFT takes so many rows across its vector lanes, and is slow on any left over


class Levels(NamedTuple):
    """The windows' means and standard deviations by place, as (mean − centre) / unit and deviation / unit."""

    means: np.ndarray
    spreads: np.ndarray
    centre: float
    unit: float


class Sheet(NamedTuple):
    """See `sliding.lay_rows`. `spectra` may have spare rows of zeros."""

    starts: np.ndarray
    spectra: np.ndarray
    weights: np.ndarray
    levels: Levels | None  # for raw distances


def row_windows(length: int) -> int:
    """A power of two, so that the rows of a full strip come in whole bundles."""
    rounded = 1 << (length - 1).bit_length()
    return max(256, rounded, min(8 * rounded, 1 << 16))


def row_size(length: int) -> int:
    """The length of the FFTs: even, with factors of 2, 3 and 5 alone."""
    step = row_windows(length)
    return step // 8 * scipy.fft.next_fast_len(8 + -(-8 * length // step), real=True)


def _levels(series: np.ndarray, means: np.ndarray, spreads: np.ndarray, dtype: Any) -> Levels:
    (centre, unit), size = typical(series), -(-len(means) // sliding.WIDTH) * sliding.WIDTH
    levels = Levels(np.zeros(size, dtype), np.zeros(size, dtype), centre, unit)
    rescale(means, centre, unit, levels.means)
    rescale(spreads, 0.0, unit, levels.spreads)
    return levels


def _make(strip: Strip, column: int, length: int, normalize: bool, dtype: Any) -> Sheet:
    series, extent = strip.channel(column), strip.extent
    means, spreads = (found[: extent.owned] for found in moments(series, length))
    sliding.forget_borders(spreads, extent.starts, length)
    levels = None if normalize else _levels(series, means, spreads, dtype)
    size, step = row_size(length), row_windows(length)
    pieces: list[list[np.ndarray]] = []
    cursor = np.zeros(2, np.int64)
    while cursor[0] < len(spreads):
        room = -(-(len(spreads) - cursor[0]) // step) + len(pieces)
        piece = np.empty(room, np.int64), np.empty((room, size), dtype), np.empty((room, step), dtype)
        count = sliding.lay_rows(series, spreads, length, cursor, *piece)
        pieces.append([array[:count] for array in piece])
    starts, rows, weights = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    if len(rows) > 1 and len(rows) % BUNDLE:
        rows = np.concatenate([rows, np.zeros((-len(rows) % BUNDLE, size), dtype)])
    weights = weights if len(starts) * 1.1 > room else weights.copy()
    return Sheet(starts, scipy.fft.rfft(rows, workers=1), weights, levels)


def sheet(strip: Strip, column: int, length: int, normalize: bool, dtype: Any) -> Sheet:
    settings = column, length, normalize, dtype
    return strip.kept(("sheet", *settings), lambda: _make(strip, *settings))
