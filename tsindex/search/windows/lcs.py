"""LCS over windows of symbols. One seaweed combing of a tile (Tiskin) gives the distance of every window in it."""

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.lcs import seaweeds
from tsindex.kernels.lcs.seaweeds import COLUMNS, LANES
from tsindex.matches import Query
from tsindex.represent.symbols import Numbering
from tsindex.search.metrics.lcs_exact import check_table
from tsindex.search.windows.scanner import Bounds, WindowScanner
from tsindex.search.windows.tiles import Tile

MIN_QUERY_LENGTHS = 13  # a shorter text is combed as one table, since its pieces would mostly overlap
CELL_COST = 0.1  # nanoseconds


def _numbered(tile: Tile) -> tuple[Numbering, np.ndarray]:
    numbering = Numbering()
    numbers = numbering.encode([tile.symbols()])
    return numbering, numbers.astype(np.min_scalar_type(len(numbering)))


def _comb_in_pieces(query: np.ndarray, text: np.ndarray) -> np.ndarray:
    step = -(-(len(text) - len(query) + 1) // LANES)
    step |= 64 * (step > 1024)  # lanes that lie a power of two apart would share lines of the processor's cache
    padded = np.zeros(LANES * step + len(query) + COLUMNS, query.dtype)
    padded[: len(text)] = text
    spans, across = np.empty_like(padded), np.zeros(len(query) * LANES, query.dtype)
    columns = COLUMNS * (1 + int(threads.TASK_COST / (CELL_COST * COLUMNS * len(across))))
    for span in threads.spans(step + len(query) - 1, columns):
        threads.check_cancelled()
        seaweeds.comb_pieces(query, padded, step, across, span.start, span.stop, spans)
    return spans[: len(text)]


def _comb_by_diagonals(query: np.ndarray, text: np.ndarray) -> np.ndarray:
    names = np.arange(len(text), dtype=np.uint32) + np.uint32(len(query))  # so that those from the left span a window
    backwards, across, down = query[::-1].copy(), np.zeros(len(query), np.uint32), names.copy()
    for span in threads.spans(len(query) + len(text) - 1, int(threads.TASK_COST / (CELL_COST * len(query)))):
        threads.check_cancelled()
        seaweeds.comb_diagonals(backwards, text, across, down, span.start, span.stop)
    return names - down


class LCSScanner(WindowScanner):
    """Query and window are equally long, so `over` makes no difference."""

    bounds_are_exact = True

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        check_table(self.length, self.length, "a window", "shorten the query")
        self._numbering = Numbering()
        self._query = self._numbering.encode([query.values])  # type: ignore[list-item]
        self._distances = np.arange(self.length + 1) / self.length  # by the symbols outside the LCS

    def lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        numbering, text = tile.cached("symbols", lambda: _numbered(tile))
        first, length = int(runs[0, 0]), self.length
        text = text[first : runs[-1, 1] + length - 1]
        narrow = np.min_scalar_type(max(length + COLUMNS - 1, len(numbering)))
        in_pieces = narrow.itemsize == 1 or (narrow.itemsize == 2 and len(text) >= MIN_QUERY_LENGTHS * length)
        in_tile = [numbering.get(symbol, len(numbering)) for symbol in self._numbering]
        query = np.array(in_tile, narrow if in_pieces else np.uint32)[self._query]
        spans = _comb_in_pieces(query, text) if in_pieces else _comb_by_diagonals(query, text.astype(np.uint32))
        max_misses = int(self._distances.searchsorted(threshold, "right")) - 1
        offsets, misses = seaweeds.windows_within(spans, length, runs - first, max_misses)
        return offsets + first, self._distances[misses]
