"""LCS over windows of symbols. One combing of a strip gives the distance of every window in it."""

import numpy as np

from tsindex.kernels import seaweeds, threads
from tsindex.kernels.seaweeds import COLUMNS, LANES
from tsindex.matches import Question
from tsindex.search.subsequence import check_table
from tsindex.search.windows.scanner import Scanner
from tsindex.search.windows.strips import Strip
from tsindex.symbols import Numbering

STRETCHES = 13  # a text of fewer query lengths is combed as one table, as its stretches would mostly overlap
CALL_CELLS = 1 << 30


def _numbered(strip: Strip) -> tuple[Numbering, np.ndarray]:
    numbering = Numbering()
    numbers = numbering.encode([strip.read()])
    return numbering, numbers.astype(np.min_scalar_type(len(numbering)))


def _by_stretches(query: np.ndarray, text: np.ndarray) -> np.ndarray:
    step = -(-(len(text) - len(query) + 1) // LANES)
    step |= 64 * (step > 1024)  # lanes that lie a power of two apart would share lines of the cache
    padded = np.zeros(LANES * step + len(query) + COLUMNS, query.dtype)
    padded[: len(text)] = text
    spans = np.empty_like(padded)
    seaweeds.comb_stretches(query, padded, step, np.iinfo(query.dtype).max + 1 - COLUMNS, spans)
    return spans[: len(text)]


def _by_diagonals(query: np.ndarray, text: np.ndarray) -> np.ndarray:
    names = np.arange(len(text), dtype=np.uint32) + np.uint32(len(query))  # so that those from the left span a window
    backwards, across, down = query[::-1].copy(), np.zeros(len(query), np.uint32), names.copy()
    for span in threads.spans(len(query) + len(text) - 1, CALL_CELLS // len(query)):
        seaweeds.comb_diagonals(backwards, text, across, down, span.start, span.stop)
    return names - down


class LCSScanner(Scanner):
    """Query and window are equally long, so `over` makes no difference."""

    exact = True

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        check_table(self.length, self.length, "a window", "shorten the query")
        self._numbering = Numbering()
        self._query = self._numbering.encode([question.values])  # type: ignore[list-item]
        self._distances = np.arange(self.length + 1) / self.length  # by the symbols outside the LCS

    def screen(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        numbering, numbers = strip.kept("symbols", lambda: _numbered(strip))
        first, length = int(runs[0, 0]), self.length
        numbers = numbers[first : runs[-1, 1] + length - 1]
        narrow = np.min_scalar_type(max(length + COLUMNS - 1, len(numbering)))
        stretched = narrow.itemsize == 1 or (narrow.itemsize == 2 and len(numbers) >= STRETCHES * length)
        theirs = [numbering.get(symbol, len(numbering)) for symbol in self._numbering]
        query = np.array(theirs, narrow if stretched else np.uint32)[self._query]
        spans = _by_stretches(query, numbers) if stretched else _by_diagonals(query, numbers.astype(np.uint32))
        most = int(self._distances.searchsorted(limit, "right")) - 1
        places, misses = seaweeds.windows_within(spans, length, runs - first, most)
        return places + first, self._distances[misses]
