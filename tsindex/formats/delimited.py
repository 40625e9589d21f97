"""Tables in text, once their separator and header are known."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats import names
from tsindex.formats.cells import DATA, DATE, NUMERIC, BadCell, kind_of, spread
from tsindex.formats.dates import ISO_SHAPE, parse_iso, shape_of
from tsindex.formats.grid import Numbered, Outline, body, is_footer
from tsindex.formats.matrix import matrix_layout, matrix_records
from tsindex.formats.numbers import parse_numbers, proven_mark
from tsindex.formats.options import shown
from tsindex.formats.sequences import table_records
from tsindex.formats.sources import Source
from tsindex.formats.table import Table
from tsindex.records import Record

_BLOCK_CELLS = 1 << 18
_PLAIN = {mark: re.compile(rf"[-+\d{mark}eE ]*|[^\d]*") for mark in ".,"}
_SPACED = re.compile(r'"([^"]*)"|(\S+)')


def split(lines: Iterable[str], separator: str, before: int, whole: bool = True) -> Iterator[Numbered]:
    """Cut lines into fields. `before` lines lie above them, and they may end in mid-row unless `whole`."""
    if separator == " ":
        for number, line in enumerate(lines, before + 1):
            yield number, [a or b for a, b in _SPACED.findall(line)] if '"' in line else line.split()
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = before + 1
    try:
        for row in reader:
            end = before + reader.line_num
            if whole and end > number and _has_swallowed_rows(row, separator):
                raise csv.Error
            yield number, row
            number = end + 1
    except csv.Error:
        if whole:
            raise InputError(f"line {number} opens a quote that is never closed. Correct it") from None


def _has_swallowed_rows(row: list[str], separator: str) -> bool:
    """Whether a field of several lines is the work of a stray quote: a line in it reads as a row of data."""
    inner = (line.split(separator) for cell in row for line in cell.split("\n")[1:])
    return any(len(cells) >= len(row) and any(kind_of(cell) in DATA for cell in cells) for cells in inner)


class Delimited:
    """Reads the rows of a table. A library reads clean ones whole, and any others are gone through singly."""

    def __init__(self, source: Source, separator: str, shape: Outline, top: list[Numbered]) -> None:
        self.source = source
        self.separator = separator
        self.shape = shape
        self.names = shape.names
        self.above = top[0][0] - 1  # lines above the first row of data
        self.top = [row for _, row in top]
        self.sample = [row for row in spread(self.top, 8) if len(row) >= len(shape.kinds)]
        numeric = [at for at, kind in enumerate(shape.kinds) if kind == NUMERIC]
        self.mark = source.options.decimal or proven_mark(row[at] for row in self.sample for at in numeric)

    def records(self) -> Iterator[Record]:
        if layout := matrix_layout(self.source, self.shape, self.top):
            yield from matrix_records(self.source, self.rows(ragged=True), layout, self.separator != ";")
            return
        types = [self._type(column) for column in range(len(self.names))]
        columns = self._read_clean(types) or self._read_singly(types)
        table = Table(
            self.names, columns, self.source.options, self.shape.header is not None, self._place,
            self.mark if "number" in types else None, self.separator != ";",
        )  # fmt: skip
        yield from table_records(self.source, table)

    def rows(self, ragged: bool = False) -> Iterator[Numbered]:
        with self.source.text() as stream:
            # A line of spaces must not pass for the lone "" of a missing value.
            lines = ("\n" if line.isspace() else line for line in islice(stream, self.above, None))
            yield from body(split(lines, self.separator, self.above), self.shape, ragged)

    def _place(self, row: int) -> str:
        return next((f"line {line}" for line, _ in islice(self.rows(), row, None)), f"row {row}")

    def _type(self, column: int) -> str:
        """How a column can be read in bulk: as a "number", a "time" (ISO), "utc" (ISO with Z) or "text"."""
        options, name, kind = self.source.options, self.names[column], self.shape.kinds[column]
        cells = [row[column] for row in self.sample]
        role = names.role_of(name) if self.shape.header else None
        keys = options.id + (() if options.label is None else (options.label,))
        if not cells or role in (names.KEY, names.CASE) or names.is_named(name, column, keys):
            return "text"
        if kind == DATE and not options.date_format:
            zoned = all(cell.endswith("Z") for cell in cells)
            if all(ISO_SHAPE.fullmatch(shape_of(cell[:-1] if zoned else cell)) for cell in cells):
                return "utc" if zoned else "time"
        if kind != NUMERIC or (self.mark is None and self.separator == ";") or options.date_format:
            return "text"
        if options.layout == "events" or role in (names.ACTIVITY, names.LABEL, names.MAYBE_KEY):
            return "text"
        if options.columns and not names.is_named(name, column, options.columns + options.time):
            return "text"
        if len(cells[0]) == 19 and cells[0].isdecimal():
            return "text"  # nanoseconds, which a float cannot hold
        return "number" if all(map(_PLAIN[self.mark or "."].fullmatch, cells)) else "text"

    def _read_clean(self, types: list[str]) -> list[Any] | None:
        """The columns, or None if some row is not like those at the top."""
        if self.source.content() is None and self._suits_duckdb():
            from tsindex.formats.bulk import read_large

            seen = set(chain.from_iterable(self.top))
            columns = read_large(self.source, self.separator, self.above, types, self.mark or ".", seen)
        else:
            columns = self._read_by_numpy(types)
        if not columns:
            return None
        for column, cells in enumerate(columns):
            # Neither library takes a quote after a space for a quote, minds one left open, or knows a comment.
            text = "".join(cells) if isinstance(cells, list) else ""
            if "\n" in text or ' "' in text or (column == 0 and self.shape.kinds[0] in DATA and "#" in text):
                return None
        return None if is_footer([str(cells[-1]) for cells in columns], self.shape) else columns

    def _suits_duckdb(self) -> bool:
        if self.source.options.encoding != "utf-8" or self.separator not in ",;\t|" or self.separator == self.mark:
            return False
        # It skips rows and not lines, which differ if a quoted name runs over two.
        with self.source.text() as stream:
            return not any(line.count('"') % 2 for line in islice(stream, self.above))

    def _read_by_numpy(self, types: list[str]) -> list[Any] | None:
        """NumPy starts faster than DuckDB, which counts for small files, and reads padded columns."""
        if "number" not in types or self.mark == ",":
            return None
        dtypes = ["f8" if kind == "number" else "O" for kind in types]
        for column, kind in enumerate(types):
            if kind == "time" and len(lengths := {len(row[column]) for row in self.sample}) == 1:
                dtypes[column] = f"S{lengths.pop() + 1}"  # one to spare, in which a longer cell shows
        separator = self.separator
        try:
            with self.source.text() as stream:
                lines: Any = stream
                if self.source.content() is not None:
                    text = stream.read()
                    if dtypes[0][0] == "S" and "O" not in dtypes and separator != " ":
                        for after in (separator, separator, "\n"):  # an empty field is a missing value
                            text = text.replace(separator + after, f"{separator}nan{after}")
                    lines = text.split("\n") if '"' not in text else io.StringIO(text)
                rows = np.loadtxt(
                    lines, [("", dtype) for dtype in dtypes], comments=None, quotechar='"', ndmin=1,
                    delimiter=separator.strip(" ") or None, skiprows=self.above,
                )  # fmt: skip
            columns = [rows[name] for name in rows.dtype.names or ()]
            columns = [parse_iso(column) if column.dtype.kind == "S" else column for column in columns]
        except ValueError:
            return None
        return [column.tolist() if column.dtype == object else column for column in columns]

    def _read_singly(self, types: list[str]) -> list[Any]:
        """The columns, of which those of plain numbers are converted block by block to save memory."""
        blocks: list[list[Any]] = [[] for _ in types]
        large = self.source.content() is None
        rows = self.rows()
        while block := list(islice(rows, max(1, _BLOCK_CELLS // len(types)))):
            lines, fields = zip(*block, strict=True)
            for column, cells in enumerate(zip(*fields, strict=True)):
                if not large or types[column] != "number":
                    blocks[column].append(cells)
                    continue
                try:
                    blocks[column].append(parse_numbers(cells, self.mark or ".", self.source.options.missing))
                except BadCell as error:
                    raise InputError(f"line {lines[error.row]}, column {shown(self.names[column])}: {error}") from None
        if not large:
            types[:] = ["text"] * len(types)
        return [
            np.concatenate(parts) if parts and kind == "number" else list(chain.from_iterable(parts))
            for parts, kind in zip(blocks, types, strict=True)
        ]
