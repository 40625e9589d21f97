"""The reading operations of an Index. Each runs on the snapshot of one file, which may be one shard of many."""

from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsindex.errors import InputError
from tsindex.filters import Filter
from tsindex.matches import Query
from tsindex.records import Id, Record, unmistakable
from tsindex.search import query
from tsindex.search.answers import Answers
from tsindex.search.query import ResultLimit
from tsindex.segments.snapshot import Snapshot, longest_of
from tsindex.store import chunks, ranges
from tsindex.validate.queries import each_query

if TYPE_CHECKING:
    from tsindex.search.windows.options import FindOptions
    from tsindex.search.windows.timed_query import GriddedQuery

KeyedIds = list[tuple[int, Id]]  # each id after its key, ascending


def count(snapshot: Snapshot) -> int:
    return snapshot.count


def merge_counts(results: list[int]) -> int:
    return sum(results)


def contains(snapshot: Snapshot, id: Id) -> bool:
    return bool(len(snapshot.keys_among([id], None)))


def unknown_fields(snapshot: Snapshot, where: Filter | None) -> frozenset[str]:
    return snapshot.unknown_fields(where)


def grep(snapshot: Snapshot, pattern: str, where: Filter | None) -> KeyedIds:
    from tsindex.search.grep import matching_rows

    return [(row.key, row.id) for row in matching_rows(snapshot, pattern, where)]


def merge_ids(results: list[KeyedIds]) -> KeyedIds:
    return sorted(chain.from_iterable(results))


def deletions(snapshot: Snapshot, ids: list[Id] | None, where: Filter | None) -> tuple[frozenset[str], KeyedIds]:
    """The filter's keys that no sequence has, and what a delete would remove."""
    batches = snapshot.rows_among(ids, where)
    return snapshot.unknown_fields(where), [(row.key, row.id) for batch in batches for row in batch]


def merge_deletions(results: list[tuple[frozenset[str], KeyedIds]]) -> tuple[frozenset[str], KeyedIds]:
    return frozenset.intersection(*(unknown for unknown, _ in results)), merge_ids([doomed for _, doomed in results])


def get(snapshot: Snapshot, id: Id) -> Record:
    row = snapshot.row(id, derived=True)
    values, times = chunks.read(snapshot.connection, row)
    word, point = row.word, row.point
    if word is None:
        from tsindex.segments import derived

        word, point = derived.of_row(snapshot.connection, row, snapshot.settings)
    names = snapshot.settings.names if row.channels else None
    record = Record(row.id, unmistakable(values), times and times.shown(), row.meta, names and list(names), word=word)
    record.sampling = times and times.sampling
    record.point = None if point is None else np.frombuffer(point, "<f4").copy()
    return record


def window(snapshot: Snapshot, id: Id, start: int, stop: int | None) -> Record:
    return ranges.window(snapshot.connection, snapshot.settings, snapshot.row(id), start, stop)


def info(snapshot: Snapshot) -> dict[str, Any]:
    settings, selections = snapshot.settings, snapshot.select()
    return {
        "sequences": snapshot.count,
        "kind": "symbolic" if settings.symbolic else settings.kind,
        "samples": sum(int(selection.lengths().sum()) for selection in selections),
        "shortest": min((selection.length_range()[0] for selection in selections), default=None),
        "longest": longest_of(selections) or None,
        "channels": settings.channels if settings.kind == "numeric" else None,
        "channel_names": settings.names and list(settings.names),
        "normalize": settings.normalize,
        "length": settings.length,
        "words": {name: value for name, value in settings.words.items() if name != "centroids"},
        "frequencies": settings.frequencies and list(settings.frequencies),
        "segments": len(snapshot.commit.manifest.segments),
        "bytes": snapshot.connection.size(),
        "format": snapshot.connection.revision,
    }


def merge_info(results: list[dict[str, Any]]) -> dict[str, Any]:
    totals = {name: sum(result[name] for result in results) for name in ("sequences", "samples", "segments", "bytes")}
    for name, pick in (("shortest", min), ("longest", max)):
        totals[name] = pick((result[name] for result in results if result[name]), default=None)
    return results[0] | totals


def search(
    snapshot: Snapshot,
    given: Any,
    axes: str | None,
    metric: Any,
    limit: ResultLimit,
    where: Filter | None,
    candidates: int | None,
) -> Answers:
    from tsindex.search.nearest import search

    snapshot.cache.start_query()
    settings = snapshot.settings
    queries = query.parse_many(each_query(given, axes, settings.channels if settings.kind else None), metric, settings)
    return Answers(search(snapshot, queries, limit, where, candidates), snapshot.unknown_fields(where))


class RawQueries(NamedTuple):
    """Queries as the user gave them."""

    queries: Any
    axes: str | None
    metric: Any

    @property
    def may_have_times(self) -> bool:
        kinds = set(map(type, self.queries)) if type(self.queries) is list else {type(self.queries)}
        return not kinds <= {np.ndarray, list, str}


def grid_queries(
    snapshot: Snapshot, asked: RawQueries, where: Filter | None, options: "FindOptions"
) -> list["GriddedQuery"]:
    """The queries of `find`, checked and put on their grids."""
    from tsindex.search.windows.find import grid_query

    queries = each_query(asked.queries, asked.axes, snapshot.settings.channels if snapshot.settings.kind else None)
    named = zip(queries, query.names(len(queries)), strict=True)
    return [grid_query(snapshot, each, name, asked.metric, where, options) for each, name in named]


def merge_gridded(results: list[list["GriddedQuery"]]) -> list["GriddedQuery"]:
    return [min(by_shard, key=lambda each: each[:2]) for by_shard in zip(*results, strict=True)]


def find(
    snapshot: Snapshot,
    gridded: "list[GriddedQuery] | RawQueries",
    limit: ResultLimit,
    where: Filter | None,
    options: "FindOptions",
) -> Answers:
    from tsindex.search.windows.find import find

    snapshot.cache.start_query()
    if isinstance(gridded, RawQueries):
        gridded = grid_queries(snapshot, gridded, where, options)
    queries = {}
    for name, (_, _, gridded_query) in zip(query.names(len(gridded)), gridded, strict=True):
        if isinstance(gridded_query, InputError):
            raise InputError(f"{name}: " if gridded[1:] else "", gridded_query.message)
        queries[name] = gridded_query
    found = find(snapshot, queries, limit, where, options)
    return Answers([matches for matches, _ in found], snapshot.unknown_fields(where), [each for _, each in found])


def grid(snapshot: Snapshot, id: Id, asked: Query) -> Record:
    from tsindex.search.windows.compared import compared_record

    return compared_record(snapshot, snapshot.row(id), asked)
