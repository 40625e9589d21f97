"""One channel of a strip, made ready for queries of one length: its spectra, and its windows' statistics."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from tsindex.kernels import sliding
from tsindex.kernels.moments import moments
from tsindex.search.windows.strips import Strip

BUNDLE = 4  # the FFT takes so many rows across its vector lanes, and is slow on any left over
FARTHEST = 1e18  # levels are clipped to this, which only shrinks their differences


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


def row_size(length: int) -> int:
    """The length of the FFTs. Longer ones overlap less, and cost more for each sample."""
    return max(256, 1 << ((8 if length <= 1024 else 4) * length - 1).bit_length())


def row_windows(length: int) -> int:
    return (row_size(length) - length + 1) // sliding.WIDTH * sliding.WIDTH


def scaled(values: Any, centre: float, unit: float) -> Any:
    with np.errstate(over="ignore"):
        return np.clip((values * 0.5 - centre * 0.5) / (unit * 0.5), -FARTHEST, FARTHEST)


def _middle(values: np.ndarray, otherwise: float) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else otherwise


def _levels(means: np.ndarray, spreads: np.ndarray, dtype: Any) -> Levels:
    some = slice(None, None, 1 + len(means) // 256)
    centre = _middle(means[some][spreads[some] >= 0], 0.0)
    unit = _middle(spreads[some][spreads[some] > 1e-290], 1.0)
    padded = np.zeros((2, -(-len(means) // sliding.WIDTH) * sliding.WIDTH), dtype)
    padded[0, : len(means)], padded[1, : len(means)] = scaled(means, centre, unit), scaled(spreads, 0, unit)
    return Levels(padded[0].copy(), padded[1].copy(), centre, unit)


def _make(strip: Strip, column: int, length: int, normalize: bool, dtype: Any) -> Sheet:
    series, extent = strip.channel(column), strip.extent
    means, spreads = (found[: extent.owned] for found in moments(series, length))
    sliding.forget_borders(spreads, extent.starts, length)
    levels = None if normalize else _levels(means, spreads, dtype)
    size, step = row_size(length), row_windows(length)
    pieces, cursor = [], np.zeros(2, np.int64)
    while cursor[0] < len(spreads):
        room = (len(spreads) - cursor[0]) // step + 2 * BUNDLE
        piece = np.empty(room, np.int64), np.empty((room, size), dtype), np.empty((room, step), dtype)
        count = sliding.lay_rows(series, spreads, length, cursor, *piece)
        pieces.append([array[:count] for array in piece])
    starts, rows, weights = zip(*pieces, strict=True)
    count = sum(map(len, starts))
    spare = np.zeros((-count % BUNDLE if count > 1 else 0, size), dtype)
    spectra = scipy.fft.rfft(np.concatenate([*rows, spare]), workers=1)
    return Sheet(np.concatenate(starts), spectra, np.concatenate(weights), levels)


def sheet(strip: Strip, column: int, length: int, normalize: bool, dtype: Any) -> Sheet:
    settings = column, length, normalize, dtype
    return strip.kept(("sheet", *settings), lambda: _make(strip, *settings))
