"""Numbers without a header: telling whether series run along the rows, and streaming those that do."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from tsindex.errors import InputError, Message, hint, message
from tsindex.formats.cells import BLANK, CLOCK, DATE, NUMERIC, WORD, BadCell
from tsindex.formats.description import Description
from tsindex.formats.numbers import parse_numbers, proven_mark, settle_mark, trimmed
from tsindex.formats.sources import Source
from tsindex.formats.table.outline import Numbered, Outline, Row, extent
from tsindex.records import Record, Tokens
from tsindex.validate.order import counts_within, is_even

_ARCHIVE_NAME = re.compile(r"_(TRAIN|TEST)$")
_LEAST_WIDTH = 16  # of rows that are taken for series unasked


def either_way(shape: str, leading: list[np.ndarray], *likely: Message) -> InputError:
    """The error for a block of numbers that can be read in several ways. `leading` may hold its first two columns."""
    counted = [key for key in (0, 1) if leading and counts_within(leading[key], leading[1 - key])]
    return InputError(
        f"{shape} can be read in more than one way. Give ",
        *(message(hint(id=key, time=1 - key), " if those columns are an id and a time, ") for key in counted),
        *likely,
        *(hint(layout="rows"), " for a series per row, ", hint(layout="ucr"), " if each row starts with a label, "),
        *(hint(layout="wide"), " for a series per column, or ", hint(layout="channels"), " for one recording"),
    )


def block_layout(block: np.ndarray) -> str | None:
    """ "rows" or "wide", if a 2-D array changes much less from cell to cell along its rows, or down its columns."""
    if min(block.shape) < 3:
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        steps = [np.abs(np.diff(block.astype(np.float64), axis=axis)) for axis in (0, 1)]
        down, along = (each[np.isfinite(each)].sum() / max(1, np.isfinite(each).sum()) for each in steps)
    return "rows" if along < 0.8 * down else "wide" if down < 0.25 * along and len(block) >= 8 else None


def matrix_layout(source: Source, shape: Outline, top: list[Row]) -> str | None:
    """ "rows", "ucr" or "events" if each of the top rows of a file is a sequence, and None if it is another table."""
    options, kinds, layout = source.options, shape.kinds, source.options.layout
    if shape.header is not None or options.for_columns:
        return None
    if {DATE, CLOCK} & set(kinds):
        return None
    if layout == "events":
        return layout if len(kinds) > 3 or len(set(map(extent, top))) > 1 else None
    numeric = len(kinds) > 1 and set(kinds[1:]) <= {NUMERIC, BLANK}
    if numeric and (layout == "ucr" or (_ARCHIVE_NAME.search(source.stem) and not layout)):
        return "ucr" if kinds[0] in (NUMERIC, WORD) else None
    if len(top) == 1 and len(kinds) > 1 and layout in (None, "series") and kinds[0] == NUMERIC:
        return "rows"  # in which a word is refused, and not taken for a column of names
    if not numeric:
        return None
    if kinds[0] != NUMERIC or layout:
        return "rows" if layout == "rows" and kinds[0] == NUMERIC else None
    return _unasked_layout(top, source.suffix)


def _unasked_layout(top: list[Row], suffix: str) -> str | None:
    widths = list(map(extent, top))
    width = max(widths)
    block = np.full((len(top), min(width, 500)), np.nan)
    mark = proven_mark(top[0]) or "."
    for row, cells in zip(block, top, strict=True):
        try:
            row[: len(cells)] = parse_numbers(cells[: len(row)], mark)
        except BadCell:
            continue
    whole = ((block == np.rint(block)) | np.isnan(block)).all(axis=0)
    lengths = list(map(len, top))
    ragged = (len(top) - max(map(lengths.count, lengths))) * 3 >= len(top)
    if whole.all() and (ragged or (width > 4 and len(set(lengths)) > 1 and len(top) < 8)):
        cause = "its lines of whole numbers differ in length. Give "
        raise InputError(cause, hint(layout="rows"), " if they are series, or ", hint(layout="events"), " for tokens")
    leading = block[:, :4]
    years, large = (leading > 1700) & (leading < 2200), leading > 1e7
    if (whole[:4] & (years.all(axis=0) | large.all(axis=0))).any() and not (ragged or whole.all()):
        return None  # a column of years, dates or epochs
    labelled = whole[0] and width > 3 and not whole[1] and suffix in (".tsv", ".txt") and len(top) < 4
    if labelled:
        return "ucr"
    broad = width >= max(_LEAST_WIDTH, len(top)) or (ragged and width > 3)
    direction = block_layout(block[:, 1:])
    if (
        direction == "wide"
        or (len(top) > 7 and is_even(block[:, 0]))
        or not (broad or (direction == "rows" and width >= _LEAST_WIDTH))
    ):
        return None
    labels = len(np.unique(block[:, 0]))
    first, second = np.abs(np.diff(block[:, :3])).mean(axis=0)
    continuous = direction == "rows" and labels > 1 and first < 2 * second  # a label would stand apart from its row
    if not whole[0] or (whole.all() and (labels * 2 > len(top) or continuous)):
        return "rows" if broad else None
    if not whole[1:3].any() and labels < len(top):
        return "ucr"
    raise either_way(f"a block of numbers with {width:,} columns and no header", [block[:, 0], block[:, 1]])


def matrix_records(source: Source, rows: Iterable[Numbered], layout: str, separator: str | None) -> Iterator[Record]:
    source.how = Description(layout, separator=separator)
    if layout == "events":
        cases = (Tokens(filter(None, map(str.strip, row))) for _, row in rows)
        return source.records(enumerate(cases))
    return source.records(_entries(source, iter(rows), int(layout == "ucr"), point_is_usual=separator != ";"))


def _entries(source: Source, rows: Iterator[Numbered], labels: int, point_is_usual: bool) -> Iterator[tuple[Any, ...]]:
    options = source.options
    top = list(islice(rows, 20))
    mark = options.decimal or proven_mark(cell for _, row in top for cell in row[labels:])
    for number, (line, row) in enumerate(chain(top, rows)):
        try:
            own_mark = mark or settle_mark(row[labels:], None, point_is_usual)
            values = trimmed(parse_numbers(row[labels:], own_mark, options.missing, options.unit))
        except BadCell as error:
            raise InputError(f"line {line}, field {error.row + labels + 1}: ", error.message) from None
        if len(values):
            yield number, values, None, {"label": row[0].strip()} if labels else None
        else:
            source.left_out.append(f"{source.stem}/{number}")
