"""CSV that is safe to open in a spreadsheet, and matches as its rows."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from tsindex.matches import Match
from tsindex.output import tables
from tsindex.output.text import plain_time, printable
from tsindex.validate.meta_columns import meta_heading

_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def write(stream: TextIO, heading: list[str], rows: Iterable[Iterable[Any]], is_terminal: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        if isinstance(value, dict | list | bool):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        runs = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
        value = "'" + value if runs and not _NUMBER.fullmatch(value) else value
        return printable(value) if is_terminal else value

    class Lines:
        """The writer quotes a cell that holds a character of its line ending, so it is given both."""

        def write(self, line: str) -> None:
            stream.write(line[:-2] + "\n")

    writer = csv.writer(Lines(), lineterminator="\r\n")
    writer.writerow(map(cell, heading))
    writer.writerows(map(cell, row) for row in rows)


def fields_of(match: Match) -> dict[str, Any]:
    """All but the metadata, as plain values."""
    names = tables.FIELDS if match.neighbor else (*tables.WINDOW_FIELDS, *tables.MEASURES)
    fields = {name: plain_time(tables.field_of(match, name)) for name in names}
    return {"id": match.id, "distance": match.distance} | fields


def match_table(
    leading: list[str], rows: list[tuple[tuple[Any, ...], Match]], windows: bool
) -> tuple[list[str], Iterator[list[Any]]]:
    """The heading and the cells. Each match comes with its values of the `leading` columns."""
    matches = [match for _, match in rows]
    fixed = ["id", "distance", *(tables.WINDOW_FIELDS if windows else ())]
    meta = tables.meta_fields(matches)
    # These come last, for programs that read the other columns by their position.
    last = [name for name in tables.fields_in_use(matches) if name not in fixed]

    def cells(first: tuple[Any, ...], match: Match) -> list[Any]:
        fields = fields_of(match)
        return [*first, *map(fields.get, fixed), *map(match.meta.get, meta), *map(fields.get, last)]

    heading = [*leading, *fixed, *(meta_heading(field, leading + fixed + last) for field in meta), *last]
    return heading, (cells(*row) for row in rows)
