"""Which elements of a match are paired with the query's."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from tsindex.errors import InputError, whole_number
from tsindex.matches import Matches
from tsindex.output.tables import values_of
from tsindex.output.text import cells, counted, printable, shortened
from tsindex.records import Values


@dataclass(eq=False, repr=False)
class Alignment:
    """The query and a match as the metric compared them, and the pairs of offsets that it lined up.

    Numbers are (time, channels), after any filling, resampling and normalising. For LCS on numbers, both are
    words. `pairs` is (pairs, 2): an offset in `query`, and one in `match`, which for `find` is the window.
    """

    query: Values
    match: Values
    pairs: np.ndarray

    def summary(self) -> str:
        noun = "samples" if isinstance(self.query, np.ndarray) else "symbols"
        return f"{counted(len(self.pairs), 'pair')} between {len(self.query):,} and {len(self.match):,} {noun}"

    def lines(self, width: int = 80) -> list[str]:
        """Letters one above the other, tokens side by side, or the offsets of numbers in pairs."""
        if isinstance(self.query, np.ndarray):
            return textwrap.wrap(" ".join(f"{left}:{right}" for left, right in self.pairs.tolist()), width)
        steps = list(self.steps())
        lettered = isinstance(self.query, str) and isinstance(self.match, str)
        return list(_across(steps, width) if lettered else _down(steps, width))

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self.lines()])

    def steps(self) -> Iterator[tuple[str, str, str]]:
        """Every symbol of both in order: the query's or a dash, a bar if they are a pair, and the match's or a dash."""
        query, match = ([printable(symbol) for symbol in side] for side in (self.query, self.match))
        after = 0, 0
        for left, right in [*self.pairs.tolist(), (len(query), len(match))]:
            for ours, theirs in zip_longest(query[after[0] : left], match[after[1] : right], fillvalue="-"):
                yield ours, " ", theirs
            if left < len(query):
                yield query[left], "|", match[right]
            after = left + 1, right + 1


def _across(steps: list[tuple[str, str, str]], width: int) -> Iterator[str]:
    starts = ["query  ", "       ", "match  "]
    rows, used = starts, len(starts[0])
    for step in steps:
        widest = max(map(cells, step))
        if used + widest > width and rows is not starts:
            yield from (*map(str.rstrip, rows), "")
            rows, used = starts, len(starts[0])
        rows = [row + " " * (widest - cells(text)) + text for row, text in zip(rows, step, strict=True)]
        used += widest
    yield from map(str.rstrip, rows)


def _down(steps: list[tuple[str, str, str]], width: int) -> Iterator[str]:
    steps = [("query", " ", "match"), *steps]
    room = max(8, (width - 3) // 2)
    widest = min(room, max(cells(ours) for ours, _, _ in steps))
    for ours, bar, theirs in steps:
        ours = shortened(ours, room)
        yield f"{' ' * (widest - cells(ours))}{ours} {bar.replace('|', '=')} {shortened(theirs, room)}"


def compared(matches: Matches, index: int) -> tuple[Any, Any]:
    """The query's numbers and a match's, (time, channels), as a numeric metric sees them."""
    from tsindex.represent.preprocess import for_search, preprocess

    metric, settings = matches.query.metric, matches.query.settings
    sides: Any = matches.query.values, values_of(matches, index)
    if matches[index].offset is None:
        query, match = (for_search(metric.unpadded(values, settings)[None], settings)[0].T for values in sides)
    else:  # under `stretch` the query takes the window's length
        query, match = (preprocess(values[None], len(sides[1]), settings.normalize)[0].T for values in sides)
    return query, match


def align(matches: Matches, rank: int) -> Alignment:
    if not matches:
        raise InputError("there is no match to align")
    index = whole_number("rank", rank, 1, len(matches)) - 1
    if index >= len(matches.excerpts):
        raise InputError(
            f"the values of the match at rank {rank} were not kept: only those of the first {len(matches.excerpts)} are"
        )
    metric = matches.query.metric
    query, match = _words(matches, index) if metric.compares == "words" else compared(matches, index)
    return Alignment(query, match, metric.align(query, match))


def _words(matches: Matches, index: int) -> tuple[Any, Any]:
    """The symbols of the query and of a match or, for numbers, the words of the query's channels."""
    from tsindex.represent.preprocess import words_of_values

    sides: Any = matches.query.values, values_of(matches, index)
    if isinstance(sides[0], np.ndarray):
        sides = tuple(words_of_values(values[None], matches.query.settings)[0] for values in sides)
    return sides
