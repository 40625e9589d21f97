"""The answers of several shards as one, in a form that is cheap to send."""

import gc
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile, zip_longest
from typing import NamedTuple

from tsindex.matches import EXCERPTS, Match, Matches, Question
from tsindex.search.asking import Cut
from tsindex.search.ranking import best


class Part(NamedTuple):
    """One query's answer from some of the shards. Plain tuples pickle several times faster than Match objects."""

    entries: list[tuple]  # distance, key, offset, length, start, end, id, meta, and the excerpt or None
    stats: dict[str, int]
    exact: bool
    note: str | None


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the cycle collector. A batch makes so many short-lived tuples that it would sweep the whole heap
    several times, which takes as long as the search."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _of_shard(answer: Matches) -> Part:
    entries = [
        (match.distance, key, match.offset, match.length, match.start, match.end, match.id, match.meta, excerpt)
        for match, key, excerpt in zip_longest(answer.matches, answer.keys, answer.excerpts)
    ]
    return Part(entries, answer.stats, answer.exact, answer.note)


def _merge(parts: tuple[Part, ...], cut: Cut) -> Part:
    if len(parts) == 1:
        return parts[0]
    entries = best([entry for part in parts for entry in part.entries], cut)
    stats: dict[str, int] = {}
    for part in sorted(parts, key=lambda part: -len(part.stats)):  # an empty shard goes through fewer stages
        for stage, count in part.stats.items():
            stats[stage] = stats.get(stage, 0) + count
    if "returned" in stats:
        stats["returned"] = len(entries)
    note = None if entries else next((part.note for part in parts if part.note), None)
    return Part(entries, stats, all(part.exact for part in parts), note)


def _as_matches(parts: tuple[Part, ...], cut: Cut, question: Question) -> Matches:
    entries, stats, exact, note = _merge(parts, cut)
    matches = [
        Match(id, distance, meta, offset, length, start, end)
        for distance, _, offset, length, start, end, id, meta, _ in entries
    ]
    excerpts = list(takewhile(lambda excerpt: excerpt is not None, [entry[8] for entry in entries[:EXCERPTS]]))
    return Matches(matches, question, [entry[1] for entry in entries], excerpts, stats, exact, note)


@_uncollected()
def reply(shards: Iterable[list[Matches]], cut: Cut) -> bytes:
    """One worker's Part for each query. As one message, since Dask would frame the items of a list one by one."""
    parts: list[Part] = []
    for answers in shards:
        found = [_of_shard(answer) for answer in answers]
        parts = [_merge(pair, cut) for pair in zip(parts, found, strict=True)] if parts else found
    return pickle.dumps(parts, pickle.HIGHEST_PROTOCOL)


@_uncollected()
def of_replies(replies: list[bytes], cut: Cut, questions: list[Question]) -> list[Matches]:
    by_query = zip(*map(pickle.loads, replies), strict=True)
    return [_as_matches(parts, cut, question) for parts, question in zip(by_query, questions, strict=True)]
