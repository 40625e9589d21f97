"""`search`: the steps that every metric shares, from the filter through the metric's scan to the exact re-rank."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.matches import EXCERPTS, Hit, Matches, Query
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, Metric
from tsindex.search.query import ResultLimit
from tsindex.search.rerank import rerank
from tsindex.search.rows import KEY, VALUES, FetchedRows, Label, label_of, of_small_index
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.settings import RESAMPLING
from tsindex.store import chunks, codec, rows

BATCH_PER_THREAD = 256  # queries that are scanned together
MIN_BATCH = 16  # a thread with fewer queries of its own would spend its time waiting for memory
MAX_BATCH_MATCHES = 1 << 22  # the most matches of the batches that are scanned at one time
MAX_BATCH_VALUES = 1 << 24  # and the most values in their queries
BATCHES_AT_ONCE = 8  # for each thread, that are taken from an iterator before the first is run
MAX_EXCERPT_VALUES = 1 << 20  # a longer match is not kept for showing


class QueryGroup(NamedTuple):
    """Queries that can be scanned together: they have the same channels and, as numbers, the same length."""

    numbers: Any  # in the call: a list or a range
    channels: tuple[int, ...]
    values: Any  # a list or an array, with an item for each


def grouped(queries: list[Query]) -> list[QueryGroup]:
    groups: dict[tuple, Any] = {}
    for number, (values, channels, metric, settings, _) in enumerate(queries):
        values = metric.unpadded(values, settings)
        key = channels, settings.symbolic or len(values)
        group = groups[key] = groups.get(key) or QueryGroup([], channels, [])
        group.numbers.append(number)
        group.values.append(values)
    return list(groups.values())


class QueryBatch(NamedTuple):
    """Queries that are scanned together."""

    numbers: Sequence[int] | np.ndarray  # in the call
    context: Context
    prepare: Callable[[], np.ndarray]  # gives their values as `Metric.prepare` does


class Batching:
    """How the queries of a call are cut into batches, and the threads that take those."""

    def __init__(self, metric: Metric, snapshot: Snapshot, selections: list[Selection], count: int, k: int) -> None:
        self._metric, self._snapshot, self._k = metric, snapshot, k
        self._size, self._workers = BATCH_PER_THREAD * threads.count(), 1
        # Parts that do not fit the cache together are read again for each batch.
        if count >= 2 * MIN_BATCH and len(list(snapshot.groups_within_budget(selections))) == 1:
            values = snapshot.settings.channels * sum(each.count * each.length_range()[1] for each in selections)
            self._workers = min(threads.count_for(metric.value_cost * values * count), count // MIN_BATCH)
        if self._workers > 1:
            rounds = -(-count // (BATCH_PER_THREAD * self._workers))
            self._size = -(-count // (rounds * self._workers))

    def spans(self, count: int, query_size: int) -> list[slice]:
        most = min(MAX_BATCH_MATCHES // self._k, MAX_BATCH_VALUES // query_size) // self._workers
        return threads.spans(count, min(self._size, most))

    def of_groups(self, groups: list[QueryGroup]) -> Iterator[QueryBatch]:
        for numbers, channels, values in groups:
            context = Context(self._snapshot, channels)
            for span in self.spans(len(numbers), (self._snapshot.settings.length or len(values[0])) * len(channels)):
                yield QueryBatch(numbers[span], context, partial(self._metric.prepare, context, values[span]))

    def run(self, answer: Callable[[Any, Context, np.ndarray], None], batches: Iterator[QueryBatch]) -> None:
        """Call `answer` with the numbers, the context and the prepared queries of each batch."""

        def work(batch: QueryBatch) -> None:
            answer(batch.numbers, batch.context, batch.prepare())

        while some := list(islice(batches, BATCHES_AT_ONCE * self._workers)):
            threads.run(work, some, (self._workers - 1) * threads.THREAD_COST)


def check_comparable(metric: Metric, context: Context, selections: list[Selection], queries: np.ndarray) -> None:
    """Refuse prepared queries that the metric cannot compare with every selected row."""
    if metric.needs_equal_lengths and context.snapshot.settings.length is None:
        _check_lengths(context.snapshot, selections, queries.shape[2])
    metric.check_sizes(context, selections, queries)


def scan(
    metric: Metric, context: Context, selections: list[Selection], queries: np.ndarray, candidates: Candidates
) -> None:
    check_comparable(metric, context, selections, queries)
    for group in context.snapshot.groups_within_budget(selections):
        metric.scan(context, group, queries, candidates)


def search(
    snapshot: Snapshot, queries: list[Query], limit: ResultLimit, where: Filter | None, max_candidates: int | None
) -> list[Matches]:
    selections = snapshot.select(where)
    selected = sum([selection.count for selection in selections])
    stats, exact = {"stored": snapshot.count, "filtered": selected}, not max_candidates
    if not selected or not queries:
        return [Matches([], query, stats=dict(stats), exact=exact) for query in queries]

    answers: list[Any] = [None] * len(queries)
    metric = queries[0].metric
    k = limit.k if limit.k and limit.k < selected else 0

    def answer(numbers: Any, context: Context, prepared: np.ndarray) -> None:
        candidates = Candidates(len(prepared), k, limit.max_distance, max_candidates)
        scan(metric, context, selections, prepared, candidates)
        source = of_small_index(metric, context) or FetchedRows(metric, context, len(prepared))
        matches, ranges = rerank(metric, context, source, prepared, candidates, limit)
        distances, keys = matches["bound"], matches["key"]
        for query, (start, stop, measured) in enumerate(ranges.tolist()):
            hits = _as_hits(snapshot, distances[start:stop].tolist(), source.labels(keys[start:stop]))
            stages = stats.copy()
            for stage, counts in candidates.stages.items():
                stages[stage] = min(selected, counts.item(query))
            stages["reranked"], stages["returned"] = max(measured, len(hits)), len(hits)
            answers[numbers[query]] = Matches(hits, queries[numbers[query]], stages, exact)

    if len(queries) == 1:  # grouping and batching would add a tenth to a query on a small index
        context = Context(snapshot, queries[0].channels)
        answer([0], context, metric.prepare(context, [metric.unpadded(queries[0].values, snapshot.settings)]))
    else:
        batching = Batching(metric, snapshot, selections, len(queries), k or selected)
        batching.run(answer, batching.of_groups(grouped(queries)))
    return answers


def _as_hits(snapshot: Snapshot, distances: list[float], labels: list[Label]) -> list[Hit]:
    """The leading ones have their values, up to the first that is too long to show."""
    hits: list[Hit] = []
    for distance, label in zip(distances[:EXCERPTS], labels, strict=False):
        if label[VALUES] is None and (label := _with_values(snapshot, label))[VALUES] is None:
            break
        hits.append((distance, *label))
    if (count := len(hits)) < len(labels):
        hits += [
            (distance, *label[:VALUES], None) for distance, label in zip(distances[count:], labels[count:], strict=True)
        ]
    return hits


def _with_values(snapshot: Snapshot, label: Label) -> Label:
    [row] = rows.fetch(snapshot.connection, [label[KEY]])
    if row.data is None and row.length * (row.channels or 1) <= MAX_EXCERPT_VALUES:
        row = row._replace(data=codec.pack(chunks.read_values(snapshot.connection, row)))
    return label_of(row)


def _check_lengths(snapshot: Snapshot, selections: list[Selection], length: int) -> None:
    for selection in selections:
        if selection.length_range() != (length, length):
            [row] = rows.fetch(snapshot.connection, selection.keys()[selection.lengths() != length][:1].tolist())
            raise InputError(
                f"the query has length {length:,} and the sequence {row.id!r} has length {row.length:,}, and this "
                "metric compares point by point; resample with ",
                RESAMPLING,
                ", use find to look for the query inside longer sequences, or use an elastic metric such as 'dtw'",
            )
