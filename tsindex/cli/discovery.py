"""`motifs`, `discords` and `profile`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from tsindex.cli.console import compiling, progress, say
from tsindex.cli.indexes import check_target, opened
from tsindex.cli.options import (
    WINDOWS,
    Channels,
    Format,
    IndexLocation,
    MaxGap,
    MaxMissing,
    Normalize,
    OutputFormat,
    Where,
    listed,
    option,
)
from tsindex.cli.output import bold, finite_or_none, match_as_json, width, write_csv, write_json, write_lines
from tsindex.cli.period import Period
from tsindex.errors import whole_number
from tsindex.output import discovery, spreadsheet, tables
from tsindex.output.text import counted, number, printable
from tsindex.plot import picture_format
from tsindex.validate import conditions

if TYPE_CHECKING:
    from tsindex.discovery.answers import Motifs


@dataclass
class Compared:
    """Which windows are compared."""

    length: Annotated[str, option("Of a window: a number of samples, or a duration such as 2h.", "SPAN")]
    where: Where = None
    against: Annotated[
        list[str] | None, option("Neighbours come only from sequences that pass this. Repeatable.", "TEST")
    ] = None
    channels: Channels = None
    normalize: Normalize = None
    min_std: Annotated[
        float | None,
        option("Leave out windows that vary less. Default: a tenth of the 95th percentile.", "X", group=WINDOWS),
    ] = None
    max_missing: MaxMissing = 0.1
    max_gap: MaxGap = None

    def keywords(self) -> dict[str, Any]:
        filters = {"where": conditions.parse(self.where), "against": conditions.parse(self.against)}
        return vars(self) | filters | {"channels": listed(self.channels)}


@dataclass
class Output:
    format: OutputFormat = Format.table
    plot: Annotated[str | None, option("Draw the answer into a .png, .svg or .pdf file.", "FILE")] = None

    def draw(self, has_answer: bool, plot: Callable[[str], Any]) -> None:
        if self.plot is not None and has_answer:
            with progress("Drawing"):
                plot(self.plot)

    def finish(self, noun: str, has_answer: bool, note: str | None) -> None:
        sys.stdout.flush()
        if note:
            say("Note: " if has_answer else f"No {noun}: ", note)
        if self.plot is not None:
            say(f"Wrote {self.plot}" if has_answer else f"There is nothing to draw, so {self.plot} was not written")


def _ask(call: str, location: IndexLocation, compared: Compared, period: Period, output: Output, **more: Any) -> Any:
    if output.plot is not None:
        picture_format(output.plot)
        check_target(output.plot, location)
    asked, state = compared.keywords() | period.keywords() | more, [(0, 1000, "")]

    def report(share: float, words: str) -> None:
        state[0] = int(1000 * share), 1000, words

    with opened(location) as index, compiling(), progress("Searching", lambda: state[0]):
        return getattr(index, call)(**asked, progress=report)


def write_motif_tables(found: "Motifs", every: bool = False) -> None:
    for rank, motif in enumerate(found, 1):
        count = len(motif.matches) if every else discovery.MATCHES_SHOWN
        title, headings, *lines = discovery.motif_lines(motif, rank, count, width())
        write_lines([*[""][: rank - 1], title, bold(headings), *lines])


def discords(
    location: IndexLocation,
    compared: Compared,
    period: Period,
    output: Output,
    k: Annotated[int, option("The number of discords. Default: 10.", "N", "-k")] = 10,
) -> None:
    """List the windows that are least like any other.

    \b
    Example:
      tsindex discords plant.db --length 2h --plot discords.png
      tsindex discords plant.db --length 2h --where id=p4 --against 'id!=p4'
    """
    found = _ask("discords", location, compared, period, output, k=whole_number("-k", k, 1))
    output.draw(bool(found), found.plot)
    if output.format == Format.json:
        write_json({"rank": rank} | match_as_json(match) for rank, match in enumerate(found, 1))
    elif output.format == Format.csv:
        write_csv(*spreadsheet.match_table(["rank"], [((rank,), match) for rank, match in enumerate(found, 1)], True))
    elif found:
        headings, *rows = discovery.discord_lines(found, width())
        write_lines([discovery.discords_heading(found), bold(headings), *rows])
    output.finish("discord", bool(found), found.note)


def motifs(
    location: IndexLocation,
    compared: Compared,
    period: Period,
    output: Output,
    k: Annotated[int, option("The number of motifs. Default: 3.", "N", "-k")] = 3,
    radius: Annotated[
        float | None, option("The greatest distance of a match. Default: about twice the closest pair's.", "X")
    ] = None,
    every: Annotated[bool, option("List every match in the table, not the first five.", None, "--all")] = False,
) -> None:
    """List the shapes that repeat most closely, and where each occurs.

    \b
    Example:
      tsindex motifs plant.db --length 2h --plot motifs.png
      tsindex motifs plant.db --length 120 -k 5 --format csv
    """
    found = _ask("motifs", location, compared, period, output, k=whole_number("-k", k, 1), radius=radius)
    output.draw(bool(found), found.plot)
    if output.format == Format.json:
        write_json(
            {"motif": rank, "distance": finite_or_none(motif.distance), "radius": finite_or_none(motif.radius)}
            | {"pair": list(map(match_as_json, motif.pair)), "matches": list(map(match_as_json, motif.matches))}
            for rank, motif in enumerate(found, 1)
        )
    elif output.format == Format.csv:
        rows = [((at, rank), match) for at, motif in enumerate(found, 1) for rank, match in enumerate(motif.matches, 1)]
        write_csv(*spreadsheet.match_table(["motif", "rank"], list(rows), True))
    else:
        write_motif_tables(found, every)
    output.finish("motif", bool(found), found.note)


def profile(location: IndexLocation, compared: Compared, period: Period, output: Output) -> None:
    """List each window's nearest neighbour: the matrix profile.

    \b
    Example:
      tsindex profile plant.db --length 2h --format csv > profile.csv
    """
    found = _ask("profile", location, compared, period, output)
    names, has_answer = list(found.columns), not found.empty

    def plot(path: str) -> None:
        from tsindex.plot.discovery import plot_profile

        plot_profile(found, path, show=False)

    output.draw(has_answer, plot)
    rows = found.itertuples(index=False, name=None)
    if output.format == Format.json:
        write_json(dict(zip(names, map(finite_or_none, row), strict=True)) for row in rows)
    elif output.format == Format.csv:
        write_csv(names, rows)
    elif has_answer:
        columns = []
        for name, values in found.head(tables.SHOWN).items():
            cells = map(number if name == "distance" else printable, values.tolist())
            columns.append(tables.Column(name.removeprefix("neighbor_"), [name, *cells]))
        headings, *lines = tables.aligned(columns)
        more = [f"and {len(found) - len(lines):,} more, which --format csv lists"] * (len(found) > len(lines))
        write_lines([counted(len(found), "window"), bold(headings), *lines, *more])
    output.finish("window", has_answer, found.attrs["note"])
