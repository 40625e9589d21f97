"""`search`: the steps that every metric shares, from the filter through the metric's scan to the exact re-rank."""

from typing import Any

from tsindex.errors import InputError
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.matches import Matches, Query
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context
from tsindex.search.query import ResultLimit
from tsindex.search.rerank import as_hits, rerank
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.settings import RESAMPLING
from tsindex.store import rows

MAX_BATCH = 256  # queries that are scanned together
MAX_BATCH_MATCHES = 1 << 22  # and the most matches between them


def search(
    snapshot: Snapshot, queries: list[Query], limit: ResultLimit, where: Filter | None, max_candidates: int | None
) -> list[Matches]:
    selections = snapshot.select(where)
    selected = sum([selection.count for selection in selections])
    stats, exact = {"stored": snapshot.count, "filtered": selected}, not max_candidates
    if not selected or not queries:
        return [Matches([], query, stats=dict(stats), exact=exact) for query in queries]

    # Queries are scanned together if they have the same channels and, as numbers, the same length.
    groups: dict[tuple, list[int]] = {}
    metric = queries[0].metric
    values = [metric.unpadded(query.values, snapshot.settings) for query in queries]
    for index, query in enumerate(queries):
        length = None if snapshot.settings.symbolic else len(values[index])
        groups.setdefault((query.channels, length), []).append(index)

    answers: list[Any] = [None] * len(queries)
    k = limit.k if limit.k and limit.k < selected else 0
    for (channels, length), indexes in groups.items():
        context = Context(snapshot, channels)
        if metric.needs_equal_lengths and snapshot.settings.length is None:
            _check_lengths(snapshot, selections, length)
        for span in threads.spans(len(indexes), min(MAX_BATCH, MAX_BATCH_MATCHES // (k or selected))):
            prepared = metric.prepare(context, [values[index] for index in indexes[span]])
            candidates = Candidates(len(prepared), k, limit.max_distance, max_candidates)
            for group in snapshot.groups_within_budget(selections):
                metric.scan(context, group, prepared, candidates)
            for number, (index, found) in enumerate(zip(indexes[span], candidates.by_query(), strict=True)):
                ranked, reranked = rerank(metric, context, prepared[number], found[:max_candidates], limit)
                stages = {stage: min(selected, int(counts[number])) for stage, counts in candidates.stages.items()}
                stages |= {"reranked": reranked, "returned": len(ranked)}
                answers[index] = Matches(as_hits(snapshot, ranked), queries[index], stats | stages, exact)
    return answers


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
