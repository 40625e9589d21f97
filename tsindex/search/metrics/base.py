"""The contract between a search and a metric."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from tsindex.represent import preprocess, symbols
from tsindex.segments import derived
from tsindex.segments.reader import ROWS
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.settings import Settings
from tsindex.store import chunks, rows
from tsindex.store.rows import Row

if TYPE_CHECKING:
    from tsindex.matches import Query
    from tsindex.search.candidates import Candidates
    from tsindex.search.windows.scanner import WindowScanner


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
    needs_derived: ClassVar[bool] = False  # whether the rows for `distances` should be fetched with their words

    def simplified(self) -> "Metric":
        """The quickest metric that gives the same distances."""
        return self

    def unpadded(self, values: Any, settings: Settings) -> Any:
        """A (time, channels) series as far as this metric compares it. Resampling drops the padding by itself."""
        if not self.drops_padding or settings.length is not None:
            return values
        return next(preprocess.without_padding(values[None]))[1][0]

    @abstractmethod
    def prepare(self, context: Context, queries: list[Any]) -> Any:
        """The values of checked queries in the form that `scan` takes. `distances` takes one item of it."""

    @abstractmethod
    def scan(self, context: Context, selections: list[Selection], queries: Any, candidates: "Candidates") -> None:
        """List, once each, every selected row that may be among a query's matches. Other segments may follow."""

    @abstractmethod
    def distances(self, context: Context, query: Any, rows: list[Row]) -> np.ndarray:
        """The exact float64 distances, from what is stored."""

    @abstractmethod
    def align(self, query: Any, match: Any) -> np.ndarray:
        """The offsets that are paired, as ascending (pairs, 2). Numbers are (time, channels), and preprocessed."""

    def window_scanner(self, query: "Query") -> "WindowScanner | None":
        """What `find` runs for this query, or None if it does not take the metric."""
        return None


class NumericMetric(Metric):
    """A metric on filled, resampled and normalised values."""

    def prepare(self, context: Context, queries: list[Any]) -> np.ndarray:
        """From (time, channels) of one length to (queries, channels, time) float64."""
        stack = queries[0][None] if len(queries) == 1 else np.array(queries, np.float64)
        return preprocess.for_search(stack, context.snapshot.settings)

    def distances(self, context: Context, query: np.ndarray, rows: list[Row]) -> np.ndarray:
        snapshot, channels = context
        distances = np.empty(len(rows))
        for indexes, stack in chunks.stack_by_length(snapshot.connection, rows):
            for some, values in preprocess.as_compared(stack, snapshot.settings, channels, self.drops_padding):
                if len(values) == len(rows):
                    return self.between(query, values)
                distances[np.array(indexes)[some]] = self.between(query, values)
        return distances

    @abstractmethod
    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Exact distances from (channels, time) to each of (rows, channels, time), all float64."""

    def align(self, query: np.ndarray, match: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(len(query)), 2).reshape(-1, 2)


class WordMetric(Metric):
    """A metric on symbols, and on the words of numbers."""

    compares = "words"

    def prepare(self, context: Context, queries: list[Any]) -> list[Any]:
        settings = context.snapshot.settings
        return queries if settings.symbolic else preprocess.words_of_values(np.array(queries, np.float64), settings)

    def symbols_of(self, context: Context, row: Row) -> symbols.Symbols:
        snapshot, channels = context
        if snapshot.settings.symbolic:
            return chunks.read_values(snapshot.connection, row)
        if not self.needs_derived:
            [row] = rows.fetch(snapshot.connection, [row.key], derived=True)
        return symbols.of_channels(word_of(snapshot, row), channels, snapshot.settings)


def word_of(snapshot: Snapshot, row: Row) -> str:
    """The word of a row that was fetched with it. That of a long recording is worked out once for each length."""

    def derive() -> str:
        return derived.of_row(snapshot.connection, row, snapshot.settings)[0]

    if row.word is not None or snapshot.settings.symbolic:
        return derive()
    return snapshot.cache.get(ROWS, ("word", row.key), derive, row.length)
