"""Standard output: tables, JSON and CSV."""

import io
import json
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tsindex.cli.console import say
from tsindex.cli.options import Format
from tsindex.matches import Match, Matches
from tsindex.output import spreadsheet, tables
from tsindex.output.text import BLOCKS, printable
from tsindex.records import Id

Answers = list[tuple[Id | None, Matches]]  # each with the name of its query

_IN_ASCII = str.maketrans(BLOCKS + "…", "_.,-~=*#~")


def width() -> float:
    """The columns to fill. A pipe or a file gets whole lines."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def write_lines(lines: Iterable[str]) -> None:
    """Write text that is printable already."""
    blocks = BLOCKS.encode(sys.stdout.encoding or "utf-8", "ignore").decode(sys.stdout.encoding or "utf-8") == BLOCKS
    sys.stdout.writelines((line if blocks else line.translate(_IN_ASCII)) + "\n" for line in lines)


def bold(text: str) -> str:
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb"
    return f"\x1b[1m{text}\x1b[0m" if styled else text


def write_facts(facts: dict[str, Any]) -> None:
    """Write names and values in two columns, without those that are None."""
    shown = {printable(name): value for name, value in facts.items() if value is not None}
    widest = max(map(len, shown))
    texts = (f"{value:,}" if type(value) is int else printable(value) for value in shown.values())
    write_lines(f"{bold(name.ljust(widest))}  {text}" for name, text in zip(shown, texts, strict=True))


def write_json(value: Any) -> None:
    """Write JSON. An array has an item to a line."""
    encode = json.JSONEncoder(allow_nan=False).encode
    if isinstance(value, dict):
        sys.stdout.write(encode(value) + "\n")
        return
    opening = "["
    for item in value:
        sys.stdout.write(f"{opening}\n  {encode(item)}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def write_csv(heading: list[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write CSV in UTF-8."""
    terminal = sys.stdout.isatty()
    if isinstance(sys.stdout, io.TextIOWrapper) and not terminal:
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    spreadsheet.write(sys.stdout, heading, rows, terminal)


def finite_or_none(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def match_as_json(match: Match) -> dict[str, Any]:
    fields = {name: finite_or_none(value) for name, value in spreadsheet.fields_of(match).items()}
    return fields | {"meta": match.meta}


def _write_tables(answers: Answers, align: bool) -> None:
    for position, (name, matches) in enumerate(answer for answer in answers if answer[1]):
        headings, *rows = tables.as_lines(matches, len(matches), width())
        write_lines(
            [*[""][:position], f"{printable(name)}: {tables.heading(matches, with_note=False)}", bold(headings), *rows]
        )
        for rank, match in enumerate(matches[: len(matches.excerpts)] if align else (), 1):
            alignment = matches.alignment(rank)
            title = f"{rank}. {printable(match.id)}: {alignment.summary()}"
            write_lines(["", bold(title), *alignment.lines(int(min(width(), 100)))])


def write_answers(
    answers: Answers, format: Format, windows: bool, align: bool = False, around: Callable[[Match], Any] | None = None
) -> None:
    """Write matches. `windows` tells that they come from `find`, and `around` gives a match's surroundings for JSON."""
    ranked = ((name, matches, rank, match) for name, matches in answers for rank, match in enumerate(matches, 1))
    if format == Format.table:
        _write_tables(answers, align)
    elif format == Format.json:
        write_json(
            {"query": name, "rank": rank}
            | match_as_json(match)
            | ({"around": around(match)} if around else {})
            | ({"alignment": matches.alignment(rank).pairs.tolist()} if align and rank <= len(matches.excerpts) else {})
            for name, matches, rank, match in ranked
        )
    else:
        rows = [((name, rank), match) for name, _, rank, match in ranked]
        write_csv(*spreadsheet.match_table(["query", "rank"], rows, windows))
    write_notes(answers)


def write_notes(answers: Answers) -> None:
    sys.stdout.flush()
    for name, matches in answers:
        if not matches:
            say(f"No match for {name}: ", tables.why_empty(matches))
        elif matches.note:
            say(f"Note on {name}: ", matches.note)
