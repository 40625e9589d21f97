"""The arguments that every kind of query shares, checked once."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tsindex import limits, metrics
from tsindex.errors import argument, real_number, whole_number
from tsindex.matches import Query
from tsindex.settings import Settings
from tsindex.validate import sequences, times
from tsindex.validate.times import Times

if TYPE_CHECKING:
    from tsindex.search.metrics.base import Metric

Entry = TypeVar("Entry", bound=tuple)
_MAX_DISTANCE = argument("max_distance")


class ResultLimit(NamedTuple):
    """Where an answer ends."""

    k: int | None
    max_distance: float

    @classmethod
    def parse(cls, k: object, max_distance: object) -> "ResultLimit":
        return cls(
            None if k is None else whole_number("k", k, 1, limits.K),
            math.inf if max_distance is None else real_number(_MAX_DISTANCE, max_distance),
        )

    def best(self, entries: Iterable[Entry]) -> list[Entry]:
        """The one order of matches, in a file and across shards. An entry begins with distance, key and any offset."""
        return sorted([entry for entry in entries if entry[0] <= self.max_distance])[: self.k]


def parse(given: Any, metric: "Metric | str | None", settings: Settings, name: str = "the query") -> Query:
    """Check a query against the index. Numbers become (time, channels), with the channels in the index's order."""
    return parse_timed(given, metric, settings, name, with_times=False)[0]


def parse_timed(
    given: Any, metric: "Metric | str | None", settings: Settings, name: str, with_times: bool
) -> tuple[Query, Times | None]:
    """`parse`, and the query's times if it has any and they are wanted."""
    sequence = sequences.parse(given, settings, name)
    values = sequence.values
    if settings.kind is None:  # nothing has been added, so any query fits
        channels = tuple(range(sequence.channels))
    else:
        channels = sequences.columns(sequence, settings, name, subset=True)
    if sequence.kind == "numeric":
        values = values.reshape(len(values), -1).copy()
        if len(channels) > 1:
            values, channels = values[:, np.argsort(channels)], tuple(sorted(channels))
        if sequences.first_blank(values[None]) is not None:
            raise sequences.blank_error(name, len(channels))
    query = Query(values, channels, metrics.resolve(metric, sequence.kind != "numeric"), settings)
    return query, times.parse(sequence.times, len(values), name) if with_times and sequence.times is not None else None


def names(count: int) -> list[str]:
    """Messages name a query by its index in the batch, unless it is the only one."""
    return ["the query"] if count == 1 else [f"query {index}" for index in range(count)]


def parse_many(given: list[Any], metric: "Metric | str | None", settings: Settings) -> list[Query]:
    return [parse(query, metric, settings, name) for query, name in zip(given, names(len(given)), strict=True)]
