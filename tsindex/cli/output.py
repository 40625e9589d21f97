"""Standard output: tables, JSON and CSV."""

import csv
import io
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tsindex.cli.console import say
from tsindex.cli.options import Format
from tsindex.matches import Match, Matches
from tsindex.output import tables
from tsindex.output.text import BLOCKS, plain_time, printable
from tsindex.records import Id
from tsindex.validate.meta_columns import meta_heading

Answers = list[tuple[Id | None, Matches]]  # each with the name of its query

_IN_ASCII = str.maketrans(BLOCKS + "…", "_.,-~=*#~")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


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
    """Write CSV in UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    terminal = sys.stdout.isatty()

    def cell(value: Any) -> Any:
        if isinstance(value, dict | list | bool):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        runs = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
        value = "'" + value if runs and not _NUMBER.fullmatch(value) else value
        return printable(value) if terminal else value

    if isinstance(sys.stdout, io.TextIOWrapper) and not terminal:
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")

    class Lines:
        """The writer quotes a cell that holds a character of its line ending, so it is given both."""

        def write(self, line: str) -> None:
            sys.stdout.write(line[:-2] + "\n")

    writer = csv.writer(Lines(), lineterminator="\r\n")
    writer.writerow(map(cell, heading))
    writer.writerows(map(cell, row) for row in rows)


def _fields(name: Id | None, rank: int, match: Match) -> dict[str, Any]:
    fields = {"query": name, "rank": rank, "id": match.id, "distance": match.distance}
    names = tables.FIELDS if match.neighbor else (*tables.WINDOW_FIELDS, *tables.MEASURES)
    return fields | {field: plain_time(tables.field_of(match, field)) for field in names}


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
            _fields(name, rank, match)
            | {"meta": match.meta}
            | ({"around": around(match)} if around else {})
            | ({} if math.isfinite(match.distance) else {"distance": None})
            | ({} if math.isfinite(match.amplitude or 0) else {"amplitude": None})
            | ({"alignment": matches.alignment(rank).pairs.tolist()} if align and rank <= len(matches.excerpts) else {})
            for name, matches, rank, match in ranked
        )
    else:
        every = [match for _, matches in answers for match in matches]
        fixed = ["query", "rank", "id", "distance", *(tables.WINDOW_FIELDS if windows else ())]
        meta = tables.meta_fields(every)
        # These come last, for programs that read the other columns by their position.
        last = [name for name in tables.fields_in_use(every) if name not in fixed]

        def row(fields: dict[str, Any], match: Match) -> list[Any]:
            return [*map(fields.get, fixed), *map(match.meta.get, meta), *map(fields.get, last)]

        heading = [*fixed, *(meta_heading(field, fixed + last) for field in meta), *last]
        write_csv(heading, (row(_fields(name, rank, match), match) for name, _, rank, match in ranked))
    write_notes(answers)


def write_notes(answers: Answers) -> None:
    sys.stdout.flush()
    for name, matches in answers:
        if not matches:
            say(f"No match for {name}: ", _why_empty(matches))
        elif matches.note:
            say(f"Note on {name}: ", matches.note)


def _why_empty(matches: Matches) -> str:
    if matches.stats.get("stored") == 0:
        return "the index is empty"
    if matches.note:
        return matches.note
    if matches.stats.get("filtered") == 0:
        return "no sequence passes --where"
    return "no other sequence qualifies" if matches.stats.get("returned") else "nothing is within --max-distance"
