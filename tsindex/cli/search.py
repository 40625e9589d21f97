"""`search`, and the options that `find` shares with it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from tsindex.cli.console import progress, say
from tsindex.cli.indexes import check_target, opened, running_kernels
from tsindex.cli.options import Files, Format, IndexLocation, MetricOptions, OutputFormat, Where, option
from tsindex.cli.output import Answers, write_answers, write_notes
from tsindex.cli.queries import Source, gather
from tsindex.cli.snippets import Range
from tsindex.cli.surroundings import Surroundings
from tsindex.errors import InputError, whole_number
from tsindex.matches import EXCERPTS, Excerpt, Matches
from tsindex.plot import picture_format
from tsindex.records import Id
from tsindex.validate import conditions

SHAPES = 200  # rows of a table that have a sparkline
SHAPE_VALUES = 1 << 24  # and the most values that are read for them


@dataclass
class Limits:
    """Which matches count."""

    k: Annotated[int | None, option("The number of matches. Default: 10.", "N", "-k")] = None
    all: Annotated[bool, option("Every match, within --max-distance if that is given.", None, "--all")] = False
    max_distance: Annotated[float | None, option("Leave out matches that are farther.", "X")] = None
    where: Where = None

    def keywords(self) -> dict[str, Any]:
        if self.all and self.k is not None:
            raise InputError("give -k or --all, not both")
        k = None if self.all else whole_number("-k", 10 if self.k is None else self.k, 1)
        return {"k": k, "max_distance": self.max_distance, "where": conditions.parse(self.where)}


@dataclass
class OutputOptions:
    """What becomes of the answers."""

    format: OutputFormat = Format.table
    plot: Annotated[str | None, option("Draw the matches into a .png, .svg or .pdf file.", "FILE")] = None
    align: Annotated[bool, option("Show which elements line up with the query's.", None, "--align")] = False
    stats: Annotated[bool, option("Say how many rows each stage left.", None, "--stats")] = False

    def check(self, location: IndexLocation) -> None:
        if self.align and self.format == Format.csv:
            raise InputError("--align goes with --format table or json")
        if self.plot is not None:
            picture_format(self.plot)
            check_target(self.plot, location)

    def show(self, index: Any, answers: Answers, windows: bool, surroundings: Surroundings | None = None) -> None:
        for _, matches in answers:
            if self.format == Format.table or self.align:
                _fetch_excerpts(index, matches)
            if surroundings:
                surroundings.widen_excerpts(index, matches)
            if self.align and matches:
                matches.alignment()  # a metric that has none fails before anything is written
        # The picture comes first, so that a reader who closes the pipe still gets it.
        drawn = self.plot is not None and _draw(answers, self.plot)
        if surroundings and self.format == Format.csv:
            surroundings.write_samples(index, answers)
            write_notes(answers)
        else:
            around = partial(surroundings.as_json, index) if surroundings else None
            write_answers(answers, self.format, windows, self.align, around)
        for name, matches in answers if self.stats else ():
            say(f"{name}: " + ", ".join(f"{stage} {count:,}" for stage, count in matches.stats.items()))
        if self.plot is not None:
            say(f"Wrote {self.plot}" if drawn else f"There is nothing to draw, so {self.plot} was not written")


def _draw(answers: Answers, path: str) -> bool:
    from tsindex.plot.matches import plot

    if not any(matches for _, matches in answers):
        return False
    with progress("Drawing"):
        plot([(str(name), matches) for name, matches in answers], path, show=False)
    return True


def _fetch_excerpts(index: Any, matches: Matches) -> None:
    """Read the values of the later matches. Where fewer came with the answer, they are too long to show."""
    budget = SHAPE_VALUES
    if len(matches.excerpts) < EXCERPTS - 1:  # --like takes one away
        return
    for match in matches[len(matches.excerpts) : SHAPES]:
        if match.missing or (match.length and match.length != len(matches.query.values)):
            break  # the stored samples are not what was compared
        start = match.offset or 0
        values = index.window(match.id, start, match.length and start + match.length).values
        values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else values
        matches.excerpts.append(Excerpt(values, first=start))
        if (budget := budget - getattr(values, "size", len(values))) < 0:
            break


def _without(matches: Matches, id: Id | None, k: int | None) -> Matches:
    """An answer that was asked for one match more than `k`, less one sequence."""
    return replace(matches, hits=[hit for hit, own in zip(matches.hits, matches.ids, strict=True) if own != id][:k])


def search(
    location: IndexLocation,
    source: Source,
    span: Range,
    limits: Limits,
    metric: MetricOptions,
    output: OutputOptions,
    files: Files,
    candidates: Annotated[int | None, option("Rank only N coarse candidates: faster, and not exact.", "N")] = None,
) -> None:
    """List the whole sequences that are nearest to a query.

    \b
    Example:
      tsindex search beats.db query.csv -k 5 --where label=V
      tsindex search beats.db --like beats/17 --metric dtw --plot near.png
      tsindex search proteins.db --query MKTAYIAKQR --align
    """
    source.check(span)
    output.check(location)
    asked = {**limits.keywords(), "metric": metric.chosen(), "candidates": candidates}
    k = asked["k"]
    if source.like is not None:
        asked |= {"k": k and k + 1, "candidates": candidates + 1 if candidates and candidates > 0 else candidates}
    with opened(location) as index:
        queries, _ = gather(index, source, span, files)
        with running_kernels(index), progress("Searching"):
            found = index.search_many(queries, **asked)
        if source.like is not None:
            found[0] = _without(found[0], queries[0].id, k)
        output.show(index, [(query.id, matches) for query, matches in zip(queries, found, strict=True)], windows=False)
