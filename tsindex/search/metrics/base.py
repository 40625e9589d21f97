"""The contract between a search and a metric."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from tsindex.represent import preprocess, symbols
from tsindex.segments import derived
from tsindex.segments.reader import ROW_DATA
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.settings import Settings
from tsindex.store import chunks, stacks
from tsindex.store.rows import Row

if TYPE_CHECKING:
    from tsindex.matches import Query
    from tsindex.search.candidates import Candidates
    from tsindex.search.windows.scanner import WindowScanner

STACK_SYMBOLS = 1 << 23  # in a stack of words, beyond its last one


class Context(NamedTuple):
    """What a search runs over."""

    snapshot: Snapshot
    channels: tuple[int, ...]  # of the index, ascending


class Metric(ABC):
    """A distance, with its lower bounds and its alignment. Subclasses are frozen dataclasses of its parameters."""

    compares: ClassVar[Literal["samples", "spectra", "words"]] = "samples"
    needs_equal_lengths: ClassVar[bool] = False  # else it is elastic
    drops_padding: ClassVar[bool] = False  # whether missing values at the end of a series are left out, or filled
    has_similarity: ClassVar[bool] = False  # whether a distance between normalised series stands for a correlation
    needs_derived: ClassVar[bool] = False  # whether the rows for `compared` should be fetched with their words
    # Nanoseconds to scan one stored value for one query, if threads should take whole batches of queries. A metric
    # whose scan holds the GIL for much of the time leaves this 0, and spreads its kernels over threads by itself.
    value_cost: ClassVar[float] = 0

    def simplified(self) -> "Metric":
        """The quickest metric that gives the same distances."""
        return self

    def unpadded(self, values: Any, settings: Settings) -> Any:
        """A (time, channels) series as far as this metric compares it. Resampling drops the padding by itself."""
        if not self.drops_padding or settings.length is not None:
            return values
        return next(preprocess.without_padding(values[None]))[1][0]

    def check_sizes(self, context: Context, selections: list[Selection], queries: Any) -> None:  # noqa: B027
        """Refuse prepared queries before any work, if comparing one with a selected row would be past a limit."""

    @abstractmethod
    def prepare(self, context: Context, queries: Any) -> np.ndarray:
        """The values of checked queries as they are compared, with a query to a row."""

    @abstractmethod
    def compared(self, context: Context, rows: stacks.ScannedRows) -> Iterator[tuple[Any, np.ndarray]]:
        """Stored rows in the form that `prepare` gives, as stacks of one shape, each after its index in `rows`."""

    @abstractmethod
    def scan(self, context: Context, selections: list[Selection], queries: Any, candidates: "Candidates") -> None:
        """List, once each, every selected row that may be among a query's matches. Other segments may follow."""

    @abstractmethod
    def between(self, query: Any, rows: np.ndarray) -> np.ndarray:
        """The exact float64 distances from one prepared query to a stack of rows."""

    def pair_distances(
        self, context: Context, queries: np.ndarray, rows: np.ndarray, query_of: np.ndarray, row_of: np.ndarray
    ) -> np.ndarray:
        """For each pair, the exact distance from `queries[query_of[pair]]` to `rows[row_of[pair]]`."""
        if len(queries) == 1:
            return self.between(queries[0], rows[row_of])
        distances = np.empty(len(row_of))
        for query, pairs in groups_of(query_of):
            distances[pairs] = self.between(queries[query], rows[row_of[pairs]])
        return distances

    @abstractmethod
    def align(self, query: Any, match: Any) -> np.ndarray:
        """The offsets that are paired, as ascending (pairs, 2). Numbers are (time, channels), and preprocessed."""

    def window_scanner(self, query: "Query") -> "WindowScanner | None":
        """What `find` runs for this query, or None if it does not take the metric."""
        return None


class NumericMetric(Metric):
    """A metric on filled, resampled and normalised values."""

    def prepare(self, context: Context, queries: Any) -> np.ndarray:
        """From (time, channels) of one length to (queries, channels, time) float64."""
        stack = queries[0][None] if len(queries) == 1 else np.asarray(queries, np.float64)
        return preprocess.for_search(stack, context.snapshot.settings)

    def compared(self, context: Context, rows: stacks.ScannedRows) -> Iterator[tuple[Any, np.ndarray]]:
        snapshot, channels = context
        for indexes, stack in stacks.by_length(snapshot.connection, rows):
            for some, values in preprocess.as_compared(stack, snapshot.settings, channels, self.drops_padding):
                yield slice(None) if len(values) == len(rows) else np.array(indexes)[some], values

    def align(self, query: np.ndarray, match: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(len(query)), 2).reshape(-1, 2)


class WordMetric(Metric):
    """A metric on symbols, and on the words of numbers."""

    compares = "words"
    needs_derived = True

    def prepare(self, context: Context, queries: Any) -> np.ndarray:
        """An array of objects: strings, or lists of tokens."""
        settings = context.snapshot.settings
        words = queries if settings.symbolic else preprocess.words_of_values(np.asarray(queries, np.float64), settings)
        return np.fromiter(words, object)

    def compared(self, context: Context, rows: stacks.ScannedRows) -> Iterator[tuple[Any, np.ndarray]]:
        assert isinstance(rows, list)  # as `needs_derived` has them read
        words, size = [], 0
        for stop, row in enumerate(rows, 1):
            words.append(_symbols_of(context, row))
            size += len(words[-1])
            if stop == len(rows) or size >= STACK_SYMBOLS:
                yield slice(stop - len(words), stop), np.fromiter(words, object)
                words, size = [], 0


def _symbols_of(context: Context, row: Row) -> symbols.Symbols:
    snapshot, channels = context
    if snapshot.settings.symbolic:
        return chunks.read_values(snapshot.connection, row)
    return symbols.of_channels(word_of(snapshot, row), channels, snapshot.settings)


def groups_of(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct number, none of which is negative, with the indexes at which it stands."""
    order = np.argsort(numbers, kind="stable")
    ends = np.cumsum(np.bincount(numbers)).tolist()
    for number, (start, stop) in enumerate(pairwise([0, *ends])):
        if start < stop:
            yield number, order[start:stop]


def word_of(snapshot: Snapshot, row: Row) -> str:
    """The word of a row that was fetched with it. That of a long recording is worked out once for each length."""

    def derive() -> str:
        return derived.of_row(snapshot.connection, row, snapshot.settings)[0]

    if row.word is not None or snapshot.settings.symbolic:
        return derive()
    return snapshot.cache.get(ROW_DATA, ("word", row.key), derive, row.length)
