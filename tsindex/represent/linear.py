"""Piecewise linear approximation (after Keogh, Chu, Hart and Pazzani), in O(n log n)."""

import heapq
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tsindex.errors import InputError, real_number, whole_number
from tsindex.kernels import threads
from tsindex.represent.rows import BLOCK, Rows, equal_edges

# Edges, and a (pieces, 3) table of the fits that kernels/lines.py describes. Each method takes a series, the
# count of pieces or None, and the most summed squared error of a piece.
Pieces = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Lines:
    """Least-squares lines. Piece i covers `edges[i]:edges[i + 1]`.

    It starts at the value `intercepts[i]`, rises by `slopes[i]` a sample, and lies at the Euclidean distance
    `errors[i]` from its samples.
    """

    edges: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray

    def __len__(self) -> int:
        return len(self.slopes)

    def reconstruct(self) -> np.ndarray:
        """The lines' value at each sample."""
        widths = np.diff(self.edges)
        steps = np.arange(self.edges[-1]) - self.edges[:-1].repeat(widths)
        return self.intercepts.repeat(widths) + self.slopes.repeat(widths) * steps


def _fit(series: np.ndarray, edges: np.ndarray) -> Pieces:
    from tsindex.kernels import lines

    fits = np.empty((len(edges) - 1, 3))
    lines.fit_pieces(series, edges, fits)
    return edges, fits


def _merge(series: np.ndarray, pieces: Pieces, segments: int | None, limit: float) -> Pieces:
    """Merge the neighbours that add the least error, down to `segments` or until `limit` allows no more."""
    from tsindex.kernels import lines

    edges, fits = pieces
    count = len(fits)
    links = np.arange(count, dtype=np.int64)[:, None] + np.array([-1, 1])
    tree = np.full(2 << (count - 1).bit_length(), math.inf)
    state = series, edges, fits, links, tree, limit
    for span in threads.spans(count, BLOCK):
        lines.price_merges(*state, span.start, span.stop)
    while merged := lines.merge_cheapest(*state, min(BLOCK, count - (segments or 1))):
        count -= merged
    kept = links[:, 1] >= 0
    return edges[np.append(kept, True)], fits[kept]


def _equal(series: np.ndarray, segments: int | None, limit: float) -> Pieces:
    def fit(count: int) -> Pieces:
        return _fit(series, equal_edges(len(series), count))

    def enough(count: int) -> bool:
        return fit(count)[1][:, 2].max() <= limit

    if segments is None:
        too_few, segments = 0, 1
        while not enough(segments):
            too_few, segments = segments, min(2 * segments, len(series))
        while segments - too_few > 1:
            middle = (too_few + segments) // 2
            too_few, segments = (too_few, middle) if enough(middle) else (middle, segments)
    return fit(segments)


def _changepoints(series: np.ndarray, segments: int | None, limit: float) -> Pieces:
    """Binary segmentation. A cut between two changes may hit neither, so cut too often and merge back."""
    from tsindex.kernels import lines

    # Cuts that shave the ends would take quadratic time. Below this depth they keep to the middle half.
    free_depth = 2 * len(series).bit_length()
    waiting: list[tuple[float, int, int, int, int]] = []

    def consider(start: int, stop: int, depth: int) -> None:
        if stop - start > 1:
            margin = 1 if depth < free_depth else max(1, (stop - start) // 4)
            cut, whole, parted = lines.best_cut(series, start, stop, margin)
            if segments or whole > limit:
                heapq.heappush(waiting, (parted - whole, start, cut, stop, depth + 1))

    edges = [0, len(series)]
    consider(0, len(series), 0)
    while waiting and (segments is None or len(edges) <= 3 * segments):
        _, start, cut, stop, depth = heapq.heappop(waiting)
        edges.append(cut)
        consider(start, cut, depth)
        consider(cut, stop, depth)
    return _merge(series, _fit(series, np.sort(np.array(edges, np.int64))), segments, limit)


def _bottom_up(series: np.ndarray, segments: int | None, limit: float) -> Pieces:
    return _merge(series, _fit(series, np.arange(len(series) + 1, dtype=np.int64)), segments, limit)


METHODS = {"bottom-up": _bottom_up, "changepoints": _changepoints, "equal": _equal}


def pla(x: ArrayLike, segments: int | None = None, max_error: float | None = None, method: str = "bottom-up") -> Any:
    """Straight pieces that follow a series: `Lines`, or for a matrix a list of them.

    Give either their count, `segments`, or `max_error`: the most Euclidean distance between a piece and its
    line, and so also between any sample and its line. `method` is "equal" widths, cuts at "changepoints", or
    "bottom-up" merging by least squared error.
    """
    from tsindex.kernels.series import unit_scale

    rows = Rows.of(x)
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    if (segments is None) == (max_error is None):
        raise InputError("pla takes either segments (how many pieces) or max_error (how close); pass one")
    if segments is not None:
        segments = whole_number("segments", segments, 1, rows.length)
    allowed = math.inf if max_error is None else real_number("max_error", max_error)

    def approximate(series: np.ndarray) -> Lines:
        scale = unit_scale(float(np.abs(series).max()))
        series *= scale
        edges, fits = METHODS[method](series, segments, (allowed * scale) * (allowed * scale))
        means, slopes, squares = fits.T
        intercepts = series[edges[:-1]] + (means - slopes * (np.diff(edges) - 1) / 2)
        return Lines(edges, intercepts / scale, slopes / scale, np.sqrt(squares) / scale)

    blocks = rows.each(lambda span: [approximate(series) for series in rows.copy(span)])
    return rows.as_given([lines for block in blocks for lines in block])
