"""Answers to queries."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from tsindex.records import Id, Values, unpack_values
from tsindex.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tsindex.output.alignment import Alignment
    from tsindex.search.metrics.base import Metric


@dataclass(slots=True)
class Match:
    """One sequence or, from `find`, one window. A field that does not apply is None.

    Those fields are typed `int | Any` and so on, so that `match.offset + 1` passes a type checker.
    """

    id: Id
    distance: float
    meta: dict[str, Any]
    offset: int | Any = None  # of the window's first stored sample
    length: int | Any = None  # in stored samples
    start: Any = None  # the time at which the window begins
    end: Any = None
    missing: float | Any = None  # the share of the window that was filled in
    amplitude: float | Any = None  # its standard deviation, as a multiple of the query's
    similarity: float | Any = None  # the correlation that a normalised Euclidean distance stands for
    neighbor: "Match | Any" = None  # of a discord: the nearest window that shares no sample with it


class Query(NamedTuple):
    """A checked query, with its metric and the settings of the index that it was put to."""

    values: Values  # numbers are (time, channels). In `find` they are filled, and on the grid
    channels: tuple[int, ...]  # for each of the query's channels, its column in the index
    metric: "Metric"
    settings: Settings
    grid: Any = None  # in `find`, the GridSpec by which the recordings were laid out


class Excerpt(NamedTuple):
    """Stored values of a match: the whole sequence from `search`, the window and its surroundings from `find`."""

    values: Values  # as stored; numbers are (time, all channels)
    times: Any = None
    first: int = 0  # the offset of values[0] in the sequence
    compared: Any = None  # of a window of numbers: its filled values on the grid, as (time, the query's channels)
    sampling: str | None = None  # of a recording
    is_asked: bool = False  # whether the user has chosen the surroundings


# A match as a plain tuple, which pickles quickly and which the garbage collector stops tracking. Hits sort as matches
# rank. The items are:
#   distance, key, offset or None, id, the metadata as JSON or None,
#   an Excerpt, or the data, dtype and channels of a whole row, or None,
#   and for a window the fields of a Match from `length` on.
Hit = tuple[Any, ...]

EXCERPTS = 50  # the leading matches keep their values, so that they can be shown after the index is closed


@dataclass(eq=False, repr=False)
class Matches(Sequence[Match]):
    """The matches of one query, nearest first. A slice is a Matches too.

    `exact` is false only after `candidates=`. `stats` holds the rows left after each stage of the search. `coverage`
    is the share of the selected windows that `find` compared.
    """

    hits: list[Hit]
    query: Query
    stats: dict[str, int] = field(default_factory=dict)
    exact: bool = True
    note: str | None = None  # why the answer is empty, what was left out, or what is odd about the filter
    coverage: float = 1.0

    @cached_property
    def matches(self) -> list[Match]:
        found = [
            Match(id, distance, json.loads(meta) if meta else {}, offset, *window)
            for distance, _, offset, id, meta, _, *window in self.hits
        ]
        values, channels, metric, settings, _ = self.query
        if found and settings.normalize and metric.has_similarity:
            length = settings.length if settings.length and found[0].offset is None else len(values)
            for match in found:
                match.similarity = 1 - match.distance**2 / (2 * length * len(channels))
        return found

    @cached_property
    def excerpts(self) -> list[Excerpt]:
        """Of the leading matches."""
        kept = takewhile(bool, (hit[5] for hit in self.hits[:EXCERPTS]))
        return [each if isinstance(each, Excerpt) else Excerpt(unpack_values(*each)) for each in kept]

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Match]:
        return iter(self.matches)

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice) -> "Matches": ...
    def __getitem__(self, index: int | slice) -> "Match | Matches":
        return replace(self, hits=self.hits[index]) if isinstance(index, slice) else self.matches[index]

    def __eq__(self, other: object) -> bool:
        return self.matches == list(other) if isinstance(other, Matches | list) else NotImplemented

    @property
    def ids(self) -> list[Id]:
        return [hit[3] for hit in self.hits]

    @property
    def distances(self) -> np.ndarray:
        return np.array([hit[0] for hit in self.hits], np.float64)

    @property
    def offsets(self) -> np.ndarray:
        """Of the windows, as int64. A whole sequence starts at 0."""
        return np.array([hit[2] or 0 for hit in self.hits], np.int64)

    def __repr__(self) -> str:
        from tsindex.output.tables import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from tsindex.output.tables import as_html

        return as_html(self)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each match, with its rank from 1, its fields, and a column for each key of the metadata."""
        from tsindex.output.tables import as_frame

        return as_frame(self)

    def alignment(self, rank: int = 1) -> "Alignment":
        """Which elements of the query and of one match are paired. The nearest match has rank 1."""
        from tsindex.output.alignment import align

        return align(self, rank)

    def plot(self, path: str | os.PathLike | None = None, *, show: bool | None = None) -> "Figure":
        """Draw the query over the leading matches, and save the picture if there is a `path`.

        Without a path it is shown, in a notebook or in a window. `show` overrides that either way.
        """
        from tsindex.plot.matches import plot

        return plot([("", self)], path, path is None if show is None else show)
