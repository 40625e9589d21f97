"""`find`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from tsindex.cli.console import progress
from tsindex.cli.indexes import opened, running_kernels
from tsindex.cli.options import WINDOWS, Files, IndexLocation, MaxGap, MaxMissing, MetricOptions, Normalize, option
from tsindex.cli.output import Answers
from tsindex.cli.period import Period
from tsindex.cli.queries import Source, gather
from tsindex.cli.search import Limits, OutputOptions
from tsindex.cli.snippets import Range, Unit
from tsindex.cli.surroundings import Surroundings
from tsindex.errors import InputError
from tsindex.records import Record

HAS_MATCH = 3  # the exit status under --exit-code
BATCH = 32  # queries between two steps of the progress bar


def _pair(text: str | None, name: str) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        least, most = map(float, text.replace(":", ",").split(","))
    except ValueError:
        raise InputError(f"{name} takes the least and the greatest multiple, as in {name} 0.7,1.4") from None
    return least, most


@dataclass
class Windows:
    """Which windows `find` looks at."""

    stretch: Annotated[
        str | None, option("Also find it faster or slower, as in 0.7,1.4 times as long.", "A,B", group=WINDOWS)
    ] = None
    amplitude: Annotated[
        str | None, option("Only windows that vary as in 0.5,2 times the query.", "A,B", group=WINDOWS)
    ] = None
    min_std: Annotated[float, option("Leave out windows whose standard deviation is lower.", "X", group=WINDOWS)] = 0
    max_missing: MaxMissing = 0.1
    max_gap: MaxGap = None
    exclusion: Annotated[
        int | None,
        option("Drop windows within N offsets of a better one. Default: those that overlap it.", "N", group=WINDOWS),
    ] = None
    min_similarity: Annotated[float | None, option("Leave out matches that correlate less.", "X")] = None
    normalize: Normalize = None

    def keywords(self) -> dict[str, Any]:
        pairs = {"stretch": _pair(self.stretch, "--stretch"), "amplitude": _pair(self.amplitude, "--amplitude")}
        return vars(self) | pairs


def _answers(index: Any, queries: list[Record], asked: dict[str, Any]) -> Iterator[Any]:
    for start in range(0, len(queries), BATCH):
        batch = queries[start : start + BATCH]
        try:
            yield from index.find_many(batch, **asked)
        except InputError:
            for query in batch if queries[1:] else ():  # to name the one at fault by its id
                try:
                    index.find(query, **asked)
                except InputError as error:
                    raise InputError(f"{query.id}: ", error.message) from None
            raise


def find(
    location: IndexLocation,
    source: Source,
    span: Range,
    limits: Limits,
    period: Period,
    windows: Windows,
    metric: MetricOptions,
    output: OutputOptions,
    surroundings: Surroundings,
    files: Files,
    exit_code: Annotated[
        bool, option(f"End with status {HAS_MATCH} if there is a match.", None, "--exit-code")
    ] = False,
) -> None:
    """List where a snippet occurs, anywhere in any sequence.

    \b
    Example:
      tsindex find plant.db snippet.csv --plot matches.png
      tsindex find plant.db --like pump-1 --from 1200 --to 1320 --stretch 0.7,1.4
      tsindex find plant.db surge.csv --since 1d --min-similarity 0.9 --exit-code
      tsindex find genome.db --query GATTACAGATTACA -k 3 --align
    """
    source.check(span)
    output.check(location)
    asked = {**limits.keywords(), **period.keywords(files.date_order), **windows.keywords(), "metric": metric.chosen()}
    asked["by"] = "sample" if span.by == Unit.sample else "time"
    answers: Answers = []
    with opened(location) as index:
        queries, offset = gather(index, source, span, files)
        if source.like is not None:
            asked["without"] = queries[0].id, offset

        def gauge() -> tuple[int, int | None, str]:
            done = len(answers)
            return (done, len(queries), f"{done:,} of {len(queries):,}") if len(queries) > BATCH else (0, None, "")

        with running_kernels(index), progress("Searching", gauge):
            for query, matches in zip(queries, _answers(index, queries, asked), strict=True):
                answers.append((query.id, matches))
        output.show(index, answers, windows=True, surroundings=surroundings)
    if exit_code and any(matches for _, matches in answers):
        raise typer.Exit(HAS_MATCH)
