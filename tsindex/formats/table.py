"""A table of any origin, whose columns are read as numbers, times or names when they are needed."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats.cells import BLANK, DATE, NUMERIC, WORD, BadCell, kind_of_column, spread
from tsindex.formats.names import role_of
from tsindex.formats.numbers import blank_out, parse_numbers, proven_mark, settle_mark
from tsindex.formats.options import Options, listed, option, shown


@dataclass
class Table:
    """Columns of equal length: lists of text, arrays of numbers or datetime64, or DatetimeIndexes."""

    names: list[str]
    columns: list[Any]
    options: Options
    headed: bool = True
    place: Callable[[int], str] = "row {}".format  # where a row lies in the file
    mark: str | None = None  # the decimal mark, where columns that are already numbers have proved it
    point_is_usual: bool = True  # false between semicolons, where 1.234 may well be a thousand
    typed_by_hand: bool = True  # then names lose the spaces around them
    kinds: list[str] = field(init=False)
    roles: list[str | None] = field(init=False)

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise InputError("it has no rows of data")
        self.kinds = [self._kind(column) for column in self.columns]
        self.roles = [role_of(name) if self.headed else None for name in self.names]
        self._numbers: dict[int, np.ndarray] = {}
        self._codes: dict[int, tuple[np.ndarray, list[Any]]] = {}

    def __len__(self) -> int:
        return len(self.columns[0])

    def _kind(self, column: Any) -> str:
        if isinstance(column, list):
            kind = kind_of_column(column, self.options.missing)
            # Outside text files, a column of nothing but "NA" is as good a name as any.
            return WORD if kind == BLANK and any(spread(column, 3)) and not self.typed_by_hand else kind
        return DATE if column.dtype.kind == "M" else NUMERIC

    def find(self, references: tuple[str, ...], name: str) -> list[int]:
        """The positions of the columns that the option `name` refers to."""
        folded = [each.strip().lower() for each in self.names] if references else []
        positions = []
        for reference in references:
            if reference in self.names:
                positions.append(self.names.index(reference))
            elif reference.strip().lower() in folded:
                positions.append(folded.index(reference.strip().lower()))
            elif reference.isdecimal() and int(reference) < len(folded):
                positions.append(int(reference))
            elif "," in reference:
                positions += self.find(tuple(reference.split(",")), name)
            else:
                raise InputError(
                    f"{option(name)} names {shown(reference)}, but the columns are {listed(self.names, 20)}"
                )
        return list(dict.fromkeys(positions))

    @contextmanager
    def reading(self, column: int) -> Iterator[None]:
        """Add the line and the column to the complaint about a cell."""
        try:
            yield
        except BadCell as error:
            raise InputError(f"{self.place(error.row)}, column {shown(self.names[column])}: {error}") from None

    def numbers(self, column: int) -> np.ndarray:
        """A column as numbers, with NaN for the missing."""
        if column not in self._numbers:
            cells, options = self.columns[column], self.options
            if isinstance(cells, list):
                with self.reading(column):
                    mark = options.decimal or settle_mark(cells, self._table_mark(), self.point_is_usual)
                    self._numbers[column] = parse_numbers(cells, mark, options.missing)
            elif self.kinds[column] == DATE:
                raise InputError(f"column {shown(self.names[column])} holds times, not values")
            else:
                self._numbers[column] = np.ascontiguousarray(blank_out(cells, options.missing))
        return self._numbers[column]

    def _table_mark(self) -> str | None:
        if self.mark is None:
            pairs = zip(self.columns, self.kinds, strict=True)
            written = [cells for cells, kind in pairs if kind == NUMERIC and isinstance(cells, list)]
            marks = set(map(proven_mark, written)) - {None}
            self.mark = marks.pop() if len(marks) == 1 else ""
        return self.mark or None

    def codes(self, column: int) -> tuple[np.ndarray, list[Any]]:
        """A column as numbers from 0 in order of first appearance, and the name that each stands for."""
        if column not in self._codes:
            cells = self.columns[column]
            raw = cells if isinstance(cells, list) else cells.tolist()
            names: dict[Any, int] = {}
            code_of = {cell: names.setdefault(self._name(cell), len(names)) for cell in dict.fromkeys(raw)}
            self._codes[column] = np.fromiter(map(code_of.__getitem__, raw), np.int32, len(raw)), list(names)
        return self._codes[column]

    def _name(self, cell: Any) -> int | str:
        if isinstance(cell, str):
            return (
                unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip(" \t\0")) if self.typed_by_hand else cell
            )
        if cell != cell or cell is None:
            return ""
        if isinstance(cell, int) or (isinstance(cell, float) and cell.is_integer()):
            return str(int(cell)) if self.typed_by_hand else int(cell)
        return str(cell)

    def groups(self, columns: list[int]) -> np.ndarray:
        """Number the rows from 0 by what they hold in all of `columns`, in order of first appearance."""
        codes = self.codes(columns[0])[0]
        for column in columns[1:]:
            more, names = self.codes(column)
            pairs = codes.astype(np.int64) * len(names) + more
            _, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
            codes = np.argsort(np.argsort(firsts))[codes]
        return codes

    def name_at(self, column: int, row: int) -> int | str:
        codes, names = self.codes(column)
        return names[codes[row]]

    def keep(self, rows: np.ndarray) -> "Table":
        """The table of just these rows."""
        columns = [[cells[row] for row in rows] if isinstance(cells, list) else cells[rows] for cells in self.columns]
        return Table(
            self.names, columns, self.options, self.headed, lambda row: self.place(int(rows[row])),
            self.mark, self.point_is_usual, self.typed_by_hand,
        )  # fmt: skip
