"""The answers to one call: how those of several shards merge, and the notes that explain them."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from tsindex import filters
from tsindex.errors import Message, argument, message
from tsindex.matches import Matches
from tsindex.search.query import ResultLimit


class Answers(NamedTuple):
    """From one file or from several. Notes are written once all have been merged."""

    matches: list[Matches]  # for each query
    unknown_fields: frozenset[str]  # the keys that the filter tests and no sequence has
    longest: int = 0  # of the selected sequences, for `find`


def merge(limit: ResultLimit, parts: list[Answers]) -> Answers:
    by_query = zip(*(part.matches for part in parts), strict=True)
    return Answers(
        [_merge_matches(limit, answers) for answers in by_query],
        frozenset.intersection(*(part.unknown_fields for part in parts)),
        max(part.longest for part in parts),
    )


def _merge_matches(limit: ResultLimit, answers: tuple[Matches, ...]) -> Matches:
    hits = limit.best(chain.from_iterable(answer.hits for answer in answers))
    stats: dict[str, int] = {}
    for answer in sorted(answers, key=lambda answer: -len(answer.stats)):  # an empty shard goes through fewer stages
        for stage, count in answer.stats.items():
            stats[stage] = stats.get(stage, 0) + count
    if "returned" in stats:
        stats["returned"] = len(hits)
    return Matches(hits, answers[0].query, stats, all(answer.exact for answer in answers))


def with_notes(answers: Answers) -> list[Matches]:
    """The answers of `search`."""
    for matches in answers.matches if answers.unknown_fields else ():
        if matches.stats["stored"]:
            matches.note = filters.describe_unknown(answers.unknown_fields)
    return answers.matches


def with_window_note(answers: Answers, limit: ResultLimit, min_std: float) -> Matches:
    """The answer of `find`, which also says why it is empty."""
    [matches] = with_notes(answers)
    if not matches:
        cause = _why_no_window(matches, answers.longest, limit, min_std)
        matches.note = message(cause, ": ", matches.note) if matches.note else cause
    return matches


def _why_no_window(matches: Matches, longest: int, limit: ResultLimit, min_std: float) -> str:
    stats, length = matches.stats, len(matches.query.values)
    if not stats["stored"]:
        return "the index is empty"
    if not stats["filtered"]:
        return Message("no sequence passes the filter", "no sequence passes --where")
    if not stats["windows"]:
        which = "sequence" if stats["filtered"] == stats["stored"] else "sequence that passes the filter"
        return f"every {which} is shorter than the query: the longest has length {longest:,}, and the query {length:,}"
    if not stats["unbroken"]:
        cause = "every window has a gap in time or a missing value; use a shorter query, or a larger "
        return message(cause, argument("max_gap"))
    if not stats["eligible"]:
        return message("every window has a standard deviation below ", argument("min_std"), f"={min_std:g}")
    if limit.max_distance < np.inf:
        return message("no window is within ", argument("max_distance"), f"={limit.max_distance:g}")
    return "every window is within the exclusion zone of the place that the query came from"
