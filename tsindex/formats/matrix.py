"""Numbers without a header, a series to a row, as in the UCR archive. Rows stream."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from tsindex.errors import InputError
from tsindex.formats.cells import BLANK, CLOCK, DATE, NUMERIC, WORD, BadCell
from tsindex.formats.grid import Numbered, Outline, Row
from tsindex.formats.layouts import rows_or_columns
from tsindex.formats.numbers import parse_numbers, proven_mark, settle_mark
from tsindex.formats.sequences import PHRASES, Entry, trimmed
from tsindex.formats.sources import Source
from tsindex.records import Record

_ARCHIVE_NAME = re.compile(r"_(TRAIN|TEST)$")
_WHOLE = re.compile(r"\s*(?:[-+]?\d+(?:[.,]0*)?(?:e\+?0+)?|\d\.\d0*e\+0*1|nan|)\s*", re.I)


def matrix_layout(source: Source, shape: Outline, top: list[Row]) -> str | None:
    """ "rows" or "ucr" if the rows at the top of a file are series, and None if it is another table."""
    options, kinds = source.options, shape.kinds
    if shape.header is not None or options.id or options.columns or options.time or options.label:
        return None
    lone = len(top) == 1 and not {DATE, CLOCK} & set(kinds) and WORD in kinds[1:]
    if lone and options.layout in (None, "series", "rows"):
        return "rows"  # where the word is refused, and not taken for a column of names
    if len(kinds) == 1 or not set(kinds[1:]) <= {NUMERIC, BLANK}:
        return None
    if options.layout == "ucr" or (_ARCHIVE_NAME.search(source.stem) and not options.layout):
        return "ucr" if kinds[0] in (NUMERIC, WORD) else None
    if kinds[0] != NUMERIC:
        return None
    if len(top) == 1 and options.layout in (None, "series"):
        return "rows"
    if options.layout:
        return "rows" if options.layout == "rows" else None
    width = max(map(len, top))
    ragged = sum(len(row) != len(kinds) for row in top) * 3 >= len(top)
    firsts = [row[0] for row in top]
    broad = width >= max(16, len(top))
    if all(map(_WHOLE.fullmatch, firsts)):
        repeating = len(set(firsts)) < len(firsts)
        archived = source.suffix in (".tsv", ".txt") and width > max(3, len(top))
        if (repeating and width >= 8) or archived:
            if not all(_WHOLE.fullmatch(cell) for row in top[:8] for cell in row[1:200]):
                if repeating or len(top) < 4:
                    return "ucr"
            elif not repeating or len(set(firsts)) * 2 > len(firsts):
                return "rows" if broad or ragged else None
            raise rows_or_columns(f"a block of numbers with {width:,} columns and no header")
    return "rows" if broad or (ragged and width > 3) else None


def matrix_records(source: Source, rows: Iterable[Numbered], layout: str, point_is_usual: bool) -> Iterator[Record]:
    source.how = PHRASES[layout]
    return source.records(_entries(source, iter(rows), int(layout == "ucr"), point_is_usual))


def _entries(source: Source, rows: Iterator[Numbered], labels: int, point_is_usual: bool) -> Iterator[Entry]:
    options = source.options
    top = list(islice(rows, 20))
    mark = options.decimal or proven_mark(cell for _, row in top for cell in row[labels:])
    for number, (line, row) in enumerate(chain(top, rows)):
        try:
            own_mark = mark or settle_mark(row[labels:], None, point_is_usual)
            values = trimmed(parse_numbers(row[labels:], own_mark, options.missing))
        except BadCell as error:
            raise InputError(f"line {line}, field {error.row + labels + 1}: {error}") from None
        if len(values):
            yield number, values, None, {"label": row[0].strip()} if labels else None
        else:
            source.left_out.append(f"{source.stem}/{number}")
