"""`search`: the pipeline that every metric shares, from a filter through screening to the exact re-rank."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.kernels import threads
from tsindex.matches import EXCERPTS, Match, Matches, Question
from tsindex.metrics import DTW, LCS, LCSS, Euclidean, Lp, Spectrum
from tsindex.records import Values
from tsindex.search.asking import Cut
from tsindex.search.measure import Measure, Shortlist
from tsindex.search.ranking import best
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store import codec, rows, samples
from tsindex.store.rows import Row

# By name, so that a query imports and compiles its own metric alone.
MEASURES = {
    Euclidean: ("euclidean", "EuclideanMeasure"),
    Spectrum: ("euclidean", "EuclideanMeasure"),
    Lp: ("lp", "LpMeasure"),
    DTW: ("warping", "DTWMeasure"),
    LCSS: ("warping", "LCSSMeasure"),
    LCS: ("lcs", "LCSMeasure"),
}
EXCERPT_VALUES = 1 << 20  # a longer match is not kept for showing
HELD_BYTES = 2 << 20
BATCH = 256  # queries that are screened together
BATCH_ENTRIES = 1 << 22  # and at most so many matches between them


@cache
def _measure_type(metric: Any) -> type[Measure]:
    module, name = MEASURES[metric]
    return getattr(import_module(f"tsindex.search.{module}"), name)


def search(
    snapshot: Snapshot, questions: list[Question], cut: Cut, where: Any, candidates: int | None
) -> list[Matches]:
    selections = snapshot.select(where)
    selected = sum(selection.count for selection in selections)
    stats = {"stored": snapshot.count, "filtered": selected}
    if not selected:
        return [Matches([], question, stats=dict(stats), exact=not candidates) for question in questions]
    groups: dict[tuple, list[int]] = {}
    for place, question in enumerate(questions):
        length = None if snapshot.settings.symbolic else len(question.values)
        groups.setdefault((question.channels, length), []).append(place)

    answers: list[Any] = [None] * len(questions)
    k = cut.k if cut.k and cut.k < selected else 0
    metric = questions[0].metric
    kind: Any = type(metric)
    for (channels, length), places in groups.items():
        measure = _measure_type(kind)(metric, snapshot, channels)
        if measure.point_by_point and snapshot.settings.length is None:
            _check_lengths(snapshot, selections, length)
        for span in threads.spans(len(places), min(BATCH, BATCH_ENTRIES // (k or selected))):
            queries = measure.prepare([questions[place].values for place in places[span]])
            shortlist = Shortlist(len(queries), k, cut.max_distance, candidates)
            measure.screen(selections, queries, shortlist)
            for query, (place, listed) in enumerate(zip(places[span], _by_query(shortlist), strict=True)):
                stages = {stage: min(selected, int(counts[query])) for stage, counts in shortlist.stages.items()}
                ranked, count = _rerank(measure, queries[query], listed[:candidates], cut)
                stages |= {"reranked": count, "returned": len(ranked)}
                answers[place] = _answer(snapshot, ranked, questions[place], stats | stages, not candidates)
    return answers


def _check_lengths(snapshot: Snapshot, selections: list[Selection], length: int) -> None:
    for selection in selections:
        if selection.length_range() != (length, length):
            [row] = rows.fetch(snapshot.connection, selection.keys()[selection.lengths() != length][:1].tolist())
            raise InputError(
                f"the query has length {length:,} and the sequence {row.id!r} has length {row.length:,}, and this "
                "metric compares point by point; resample with length= in create or reindex, use find to look "
                "for the query inside longer sequences, or use an elastic metric such as 'dtw'"
            )


def _by_query(shortlist: Shortlist) -> list[np.ndarray]:
    """For each query, its (query, key, lower bound) rows within its threshold, by bound and then by key."""
    thresholds, pieces = shortlist.thresholds, shortlist.found
    found = pieces[0] if len(pieces) == 1 else np.concatenate([np.empty((0, 3)), *pieces])
    if len(thresholds) == 1:
        found = found.take(np.lexsort(found.T), axis=0)
        return [found[: found[:, 2].searchsorted(thresholds[0], "right")]]
    found = found[found[:, 2] <= thresholds[found[:, 0].astype(np.intp)]]
    found = found[np.lexsort((found[:, 1], found[:, 2], found[:, 0]))]
    return np.split(found, np.searchsorted(found[:, 0], np.arange(1, len(thresholds))))


def _rerank(measure: Measure, query: Any, listed: np.ndarray, cut: Cut) -> tuple[list[tuple], int]:
    """Exact distances in order of bound, until no bound can beat the k-th. Also counts the rows read."""
    ranked: list[tuple] = []  # distance, key, row
    snapshot = measure.snapshot
    done, kept, held, size = 0, 0, 0, min((cut.k or 512) + 8, 512)
    while done < len(listed):
        entries = listed[done : done + size].tolist()
        if kept == cut.k:
            entries = [entry for entry in entries if (entry[2], entry[1]) < ranked[-1][:2]]
            if not entries:
                break
        keys = [int(entry[1]) for entry in entries]
        fetched = rows.fetch(snapshot.connection, keys, True) if measure.needs_words else snapshot.rows(keys)
        distances = measure.distances(query, fetched).tolist()
        done, size = done + len(keys), min(2 * size, 512)
        held += sum([len(row.data or "") for row in fetched])
        if held > HELD_BYTES:  # a long answer must not hold the values of all its rows
            fetched = [Row(*row[:8], None, None, 0, None, None, 0) for row in fetched]
        ranked += zip(distances, keys, fetched, strict=True)
        # Sorting only when the list can be cut, or has doubled, keeps a long answer near linear.
        if len(ranked) >= (cut.k or 2 * kept):
            ranked = best(ranked, cut)
            kept = len(ranked)
    return ranked if kept == len(ranked) else best(ranked, cut), done


class _StoredExcerpt(tuple):
    """A row that serves as an Excerpt, and is unpacked only if someone looks at it."""

    __slots__ = ()
    times, first = None, 0

    @property
    def values(self) -> Values:
        row: Any = Row(*self)
        return codec.unpack(row.data, row.dtype, row.channels or 1)


def _answer(snapshot: Snapshot, ranked: list[tuple], question: Question, stats: dict[str, int], exact: bool) -> Matches:
    shown: list[Any] = []
    for _, key, row in ranked[:EXCERPTS]:
        if row.data is None and (row := snapshot.rows([key])[0]).data is None:
            if row.length * (row.channels or 1) > EXCERPT_VALUES:
                break
            row = row._replace(data=codec.pack(samples.read(snapshot.connection, row, timed=False)[0]))
        shown.append(_StoredExcerpt(row))
    matches = [Match(row.id, distance, row.meta) for distance, _, row in ranked]
    return Matches(matches, question, [entry[1] for entry in ranked], shown, stats, exact)
