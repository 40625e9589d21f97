"""`kneighbors` and `distances`: answers as arrays, for many queries at once. Each runs on one file or one shard."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tsindex import limits, metrics
from tsindex.errors import InputError
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.kernels.ranking import START
from tsindex.records import unmistakable
from tsindex.search import nearest, query, rows
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, Metric
from tsindex.search.nearest import Batching, QueryBatch, QueryGroup
from tsindex.search.query import ResultLimit
from tsindex.search.rerank import rerank
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store import chunks
from tsindex.store import rows as stored_rows
from tsindex.validate.axes import check_axes, oriented_stack
from tsindex.validate.queries import each_query

TILE_QUERIES, TILE_ROWS = 64, 512  # of one task of `distances`, whose rows then stay in the processor's cache


class Request(NamedTuple):
    queries: Any  # as the user gave them, or None for the selected rows
    axes: str | None
    metric: Any
    where: Filter | None


class Neighbors(NamedTuple):
    """Each array is (queries, k), by distance and then by key."""

    distances: np.ndarray
    keys: np.ndarray
    ids: np.ndarray
    unknown_fields: frozenset[str]  # the keys that the filter tests and no sequence has

    def narrowed_ids(self) -> np.ndarray:
        """As int64 if they all fit, whatever other ids the index has."""
        return self.ids.astype(np.int64) if self.ids.dtype == object and rows.fit_int64(self.ids.flat) else self.ids

    def without(self, own_keys: np.ndarray) -> "Neighbors":
        """With one column less: each query's own row or, where earlier copies of it fill all columns, the last."""
        kept = self.keys != own_keys[:, None]
        kept[kept.all(axis=1), -1:] = False
        shape = len(kept), max(0, kept.shape[1] - 1)
        distances, keys, ids = (array[kept].reshape(shape) for array in self[:3])
        return Neighbors(distances, keys, ids, self.unknown_fields)


class Distances(NamedTuple):
    distances: np.ndarray  # (queries, sequences)
    keys: np.ndarray  # of the columns, ascending
    unknown_fields: frozenset[str]


class _Queries:
    """The queries of a request, checked."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        snapshot.cache.start_query()
        given, axes, metric, where = request
        check_axes(axes)
        settings = snapshot.settings
        self.snapshot, self.selections = snapshot, snapshot.select(where)
        self.selected = sum(selection.count for selection in self.selections)
        self.own_keys = snapshot.keys(where)[0] if given is None else None
        self.metric, self.groups = metrics.resolve(metric, settings.symbolic), []
        if _is_plain_stack(given):
            stack = oriented_stack(given, axes, settings.channels if settings.kind else None, "the array of queries")
            channels = query.parse(stack[0], metric, settings, "query 0").channels
            stack = stack.reshape(*stack.shape[:2], -1)
            self.groups = [QueryGroup(range(len(stack)), channels, stack)]
        elif given is not None:
            items = each_query(given, axes, settings.channels if settings.kind else None)
            self.groups = nearest.grouped(query.parse_many(items, metric, settings))
        self.count = self.selected if given is None else sum(len(group.numbers) for group in self.groups)

    def batching(self, k: int) -> Batching:
        return Batching(self.metric, self.snapshot, self.selections, self.count, k)

    def batches(self, batching: Batching, k: int) -> Iterator[QueryBatch]:
        """Their numbers are the rows of the answer that they fill."""
        if not self.selected:
            return
        yield from batching.of_groups(self.groups)
        if self.own_keys is not None:
            context = Context(self.snapshot, tuple(range(self.snapshot.settings.channels)))
            source = _source(self.metric, context, self.selected * k)
            for keys, indexes, values in chain.from_iterable(map(source.stacks, self.selections)):
                for span in batching.spans(len(keys), values.size // len(values)):
                    yield QueryBatch(
                        self.own_keys.searchsorted(keys[span]), context, partial(values.take, indexes[span], 0)
                    )


def _is_plain_stack(given: Any) -> bool:
    """Whether the queries are an array of finite numbers, so that what holds for the first holds for all."""
    is_stack = type(given) is np.ndarray and given.dtype.kind in "biuf" and given.ndim in (2, 3) and given.size > 0
    return is_stack and bool(np.isfinite(given).all())


def _source(metric: Metric, context: Context, matches: int) -> rows.RowSource:
    return rows.for_many_matches(metric, context, matches) or rows.FetchedRows(metric, context)


def check_size(queries: int, columns: int) -> None:
    if queries * columns > limits.ARRAY_ENTRIES:
        raise InputError(
            f"the answer would have {queries:,} × {columns:,} entries, and the limit is {limits.ARRAY_ENTRIES:,}; "
            "give the queries a part at a time, or ask for fewer neighbours"
        )


def kneighbors(snapshot: Snapshot, request: Request, k: int) -> Neighbors:
    """With fewer than k columns if fewer rows qualify."""
    queries = _Queries(snapshot, request)
    metric, k = queries.metric, min(k + (request.queries is None), queries.selected)
    check_size(queries.count, k)
    distances = np.empty((queries.count, k))
    keys, ids = np.empty(distances.shape, np.int64), np.empty(distances.shape, np.int64)
    other_ids = []  # of the batches that have one which int64 cannot hold

    def answer(numbers: Any, context: Context, prepared: np.ndarray) -> None:
        numbers = np.asarray(numbers)
        candidates = Candidates(len(prepared), k if k < queries.selected else 0, math.inf)
        nearest.scan(metric, context, queries.selections, prepared, candidates)
        source = _source(metric, context, distances.size)
        matches, ranges = rerank(metric, context, source, prepared, candidates, ResultLimit(k, math.inf))
        best = ranges[:, START, None] + np.arange(k)
        distances[numbers], keys[numbers] = matches["bound"][best], matches["key"][best]
        found = source.ids(keys[numbers])
        if found.dtype == object:
            other_ids.append((numbers, found))
        else:
            ids[numbers] = found

    batching = queries.batching(k)
    batching.run(answer, queries.batches(batching, k))
    ids = ids.astype(object) if other_ids else ids
    for numbers, found in other_ids:
        ids[numbers] = found
    neighbors = Neighbors(distances, keys, ids, snapshot.unknown_fields(request.where))
    return neighbors if queries.own_keys is None else neighbors.without(queries.own_keys)


def merge_neighbors(k: int, parts: list[Neighbors]) -> Neighbors:
    distances, keys, ids = map(np.hstack, zip(*(part[:3] for part in parts), strict=True))
    best = np.lexsort((keys, distances))[:, :k]
    distances, keys, ids = (np.take_along_axis(array, best, axis=1) for array in (distances, keys, ids))
    return Neighbors(distances, keys, ids, frozenset.intersection(*(part.unknown_fields for part in parts)))


def distances(snapshot: Snapshot, request: Request) -> Distances:
    queries = _Queries(snapshot, request)
    check_size(queries.count, queries.selected)
    keys, matrix = snapshot.keys(request.where)[0], np.empty((queries.count, queries.selected))
    by_context: dict[Context, list[tuple[np.ndarray, np.ndarray]]] = {}
    for numbers, context, prepare in queries.batches(queries.batching(1), 1):
        prepared = prepare()
        nearest.check_comparable(queries.metric, context, queries.selections, prepared)
        by_context.setdefault(context, []).append((np.asarray(numbers), prepared))
    for context, batches in by_context.items():
        _fill(matrix, keys, queries.metric, context, queries.selections, batches)
    return Distances(matrix, keys, snapshot.unknown_fields(request.where))


def _fill(
    matrix: np.ndarray,
    keys: np.ndarray,
    metric: Metric,
    context: Context,
    selections: list[Selection],
    batches: list[tuple[np.ndarray, np.ndarray]],
) -> None:
    """Set the distances of some queries, given as numbers and prepared values, in one pass over the stored rows."""
    query_tiles = [
        (numbers[span], prepared[span])
        for numbers, prepared in batches
        for span in threads.spans(len(numbers), TILE_QUERIES)
    ]

    def fill_tile(task: tuple[np.ndarray, np.ndarray, rows.Stack]) -> None:
        numbers, prepared, (row_keys, indexes, values) = task
        query_of, row_of = np.repeat(np.arange(len(numbers)), len(indexes)), np.tile(indexes, len(numbers))
        found = metric.pair_distances(context, prepared, values, query_of, row_of).reshape(len(numbers), -1)
        columns = keys.searchsorted(row_keys)
        if (np.diff(columns) == 1).all():
            matrix[numbers, columns[0] : columns[-1] + 1] = found
        else:
            matrix[numbers[:, None], columns] = found

    source = _source(metric, context, 0)
    for row_keys, indexes, values in chain.from_iterable(map(source.stacks, selections)):
        row_tiles = [rows.Stack(row_keys[s], indexes[s], values) for s in threads.spans(len(indexes), TILE_ROWS)]
        threads.run(fill_tile, [(*some, tile) for tile in row_tiles for some in query_tiles])


def merge_distances(parts: list[Distances]) -> Distances:
    keys = np.sort(np.concatenate([part.keys for part in parts]))
    check_size(len(parts[0].distances), len(keys))
    matrix = np.empty((len(parts[0].distances), len(keys)))
    for part in parts:
        matrix[:, keys.searchsorted(part.keys)] = part.distances
    return Distances(matrix, keys, frozenset.intersection(*(part.unknown_fields for part in parts)))


def stored_values(snapshot: Snapshot, where: Filter | None) -> list[tuple[int, Any]]:
    """The key and the values of each selected row, to be the queries of all shards."""
    selected = chain.from_iterable(stored_rows.scan(snapshot.connection, *snapshot.keys(where)))
    return [(row.key, unmistakable(chunks.read_values(snapshot.connection, row))) for row in selected]
