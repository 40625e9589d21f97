"""The answers to one call: how those of several shards merge, and the notes that explain them."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tsindex import filters
from tsindex.errors import Message, argument, message
from tsindex.matches import Matches
from tsindex.search.coverage import Coverage
from tsindex.search.query import ResultLimit

if TYPE_CHECKING:
    from tsindex.search.windows.options import FindOptions


class Answers(NamedTuple):
    """From one file or from several. Notes are written once all have been merged."""

    matches: list[Matches]  # for each query
    unknown_fields: frozenset[str]  # the keys that the filter tests and no sequence has
    coverages: Sequence[Coverage] = ()  # for each query of `find`


def merge(limit: ResultLimit, parts: list[Answers]) -> Answers:
    by_query = zip(*(part.matches for part in parts), strict=True)
    return Answers(
        [_merge_matches(limit, answers) for answers in by_query],
        frozenset.intersection(*(part.unknown_fields for part in parts)),
        [reduce(Coverage.merge, each) for each in zip(*(part.coverages for part in parts), strict=True)],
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


def with_window_notes(answers: Answers, limit: ResultLimit, options: "FindOptions") -> list[Matches]:
    """The answers of `find`, which also say what they left out, and why they are empty."""
    for matches, coverage in zip(with_notes(answers), answers.coverages, strict=True):
        matches.coverage = coverage.share
        left_out = coverage.note(options.scope.max_missing, options.scope.max_gap is not None)
        is_explained = matches or (left_out and not coverage.compared)
        cause = None if is_explained else _why_no_window(matches, coverage.longest, limit, options)
        notes = [note for note in (cause, matches.note, left_out) if note]
        if notes:
            matches.note = message(notes[0], *chain.from_iterable(("; ", note) for note in notes[1:]))
    return answers.matches


def _why_no_window(matches: Matches, longest: int, limit: ResultLimit, options: "FindOptions") -> str:
    stats, length = matches.stats, min(options.lengths(len(matches.query.values)))
    if not stats["stored"]:
        return "the index is empty"
    if not stats["filtered"]:
        return Message("no sequence passes the filter", "no sequence passes --where")
    if longest < length:
        which = "sequence" if stats["filtered"] == stats["stored"] else "sequence that passes the filter"
        unit = "" if matches.query.grid.step is None else ", in steps of the query"
        lengths = f"the longest has length {longest:,}, and the query {length:,}{unit}"
        return f"every {which} is shorter than the query: {lengths}"
    if not stats["windows"]:
        return message("no window lies within ", argument("since"), " and ", argument("until"))
    if not stats["eligible"] and options.amplitude:
        return message("no window has a standard deviation within ", argument("amplitude"))
    if not stats["eligible"]:
        return message("every window has a standard deviation below ", argument("min_std"), f"={options.min_std:g}")
    if options.min_similarity is not None:
        return message("no window reaches ", argument("min_similarity"), f"={options.min_similarity:g}")
    if limit.max_distance < np.inf:
        return message("no window is within ", argument("max_distance"), f"={limit.max_distance:g}")
    return "every window is within the exclusion zone of the place that the query came from"
