"""A table of any origin, whose columns are read as numbers, times or names when they are needed."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats.cells import BLANK, DATA, DATE, GAP, NUMERIC, WORD, BadCell, kind_of, kind_of_column, spread
from tsindex.formats.numbers import mark_missing, parse_numbers, proven_mark, settle_mark
from tsindex.formats.option_checks import positions
from tsindex.formats.options import NONE, Options, shown
from tsindex.formats.sources import NoSamples
from tsindex.formats.table.names import COUNTER, REMARK, role_of


def is_text(column: Any) -> bool:
    return not hasattr(column, "dtype")


def column_of(items: list[Any]) -> Any:
    """Python objects, with None or NaN for the missing, as a Table holds them."""
    types = set(map(type, items))
    if types == {str}:
        return items
    if types == {int} and max(map(abs, items)) < 2**63:
        return np.array(items, np.int64)
    if bool not in types and all(issubclass(each, Real | None) for each in types) and types != {type(None)}:
        try:
            return np.array(items, np.float64)
        except OverflowError:
            pass
    return ["" if item is None or (isinstance(item, float) and item != item) else str(item) for item in items]


@dataclass
class Table:
    """Columns of equal length: text (a list or an Arrow array), arrays of numbers or times, or DatetimeIndexes."""

    names: list[str]
    columns: list[Any]
    options: Options
    headed: bool = True
    location: Callable[[int], str] = "row {}".format  # where a row lies in the file
    mark: str | None = None  # the decimal mark, where columns that are already numbers have proved it
    separator: str | None = None
    typed_by_hand: bool = True  # then names lose the spaces around them
    row_labels: list[int] | None = None  # a DataFrame's unnamed index of integers
    kinds: list[str] = field(init=False)
    roles: list[str | None] = field(init=False)

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise NoSamples("it has no rows of data")
        self._numbers: dict[int, np.ndarray] = {}
        self._distinct: dict[int, tuple[np.ndarray, list[Any]]] = {}
        self._codes: dict[int, tuple[np.ndarray, list[Any]]] = {}
        self.kinds = [self._kind(column) for column in range(len(self.columns))]
        self.roles = [role_of(name) if self.headed else None for name in self.names]
        for column, name in enumerate(self.names):
            if self.kinds[column] == WORD and name.lower() == "unit":
                self.roles[column] = REMARK  # of measurement; a unit that is a machine has a number
            if self.kinds[column] == WORD and self.roles[column] == COUNTER:
                self.roles[column] = None  # such as a production line
            if self.kinds[column - 1 : column + 1] == [BLANK, WORD] and self._holds_settings(column):
                self.kinds[column : column + 2] = [BLANK, BLANK]

    def __len__(self) -> int:
        return len(self.columns[0])

    def _kind(self, column: int) -> str:
        cells = self.columns[column]
        if not is_text(cells):
            return DATE if cells.dtype.kind == "M" else NUMERIC
        sample = [str(cells[row]) for row in spread(range(len(cells)), 7)]
        kinds = {kind_of(cell, self.options.missing) for cell in sample}
        if len(kinds) == 1 and (kind := kinds.pop()) in DATA:
            return kind
        codes, words = self.distinct(column)
        sample = spread(words, 100) + [words[code] for code in spread(codes, 200)]
        kind = kind_of_column(sample, self.options.missing)
        # Outside text files, a column of nothing but "NA" is as good a name as any.
        return WORD if kind == BLANK and any(words) and not self.typed_by_hand else kind

    def _holds_settings(self, column: int) -> bool:
        """Whether a column and the next are a short list of names and values that stands beside the rows."""
        if column + 1 == len(self.columns) or len(self) < 10:
            return False
        unnamed, empty = self.is_missing(column), self.is_missing(column + 1)
        return bool(not unnamed[0] and unnamed[len(self) // 2 :].all() and empty[unnamed].all())

    def find(self, option: str) -> list[int]:
        """The positions of the columns that an option names."""
        given = getattr(self.options, option)
        if given in (None, ()) or (given == NONE and option in ("time", "id")):
            return []
        references = [given] if isinstance(given, str) else given
        return list(dict.fromkeys(column for each in references for column in self._find(each, option)))

    def _find(self, reference: str, option: str) -> list[int]:
        is_list = "," in reference and reference.strip().casefold() not in (
            name.strip().casefold() for name in self.names
        )
        return positions(self.names, reference.split(",") if is_list else [reference], option)

    def references(self, columns: Iterable[int]) -> Any:
        """Columns as the value of an option in a hint: by name, or by position where the name would not do."""
        found: list[str | int] = []
        for column in columns:
            name = self.names[column]
            usable = name.isprintable() and name == name.strip() and name not in ("", "none") and not {*',"'} & {*name}
            found.append(name if self.headed and usable and self.names.index(name) == column else column)
        return found[0] if len(found) == 1 else found

    def error_at(self, row: int, column: int, *cause: str) -> InputError:
        return InputError(f"{self.location(int(row))}, column {shown(self.names[column])}: ", *cause)

    def distinct(self, column: int) -> tuple[np.ndarray, list[Any]]:
        """A column as codes from 0 in order of first appearance, and the cell that each code stands for."""
        if column not in self._distinct:
            cells = self.columns[column]
            found: tuple[np.ndarray, list[Any]]
            if isinstance(cells, list):
                code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
                found = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells)), list(code_of)
            elif is_text(cells):
                encoded = cells.dictionary_encode()
                found = np.from_dlpack(encoded.indices), encoded.dictionary.to_pylist()
            else:
                import pandas as pd

                codes, words = pd.factorize(cells, use_na_sentinel=False)
                found = codes, pd.Index(words).tolist()
            self._distinct[column] = found
        return self._distinct[column]

    def parsed(self, column: int, parse: Callable[[list[Any]], np.ndarray]) -> np.ndarray:
        """Parse each distinct cell of a column once, and give the result for every row."""
        codes, words = self.distinct(column)
        try:
            return parse(words)[codes]
        except BadCell as error:
            raise self.error_at(int(np.argmax(codes == error.row)), column, error.message) from None

    def numbers(self, column: int) -> np.ndarray:
        """A column as numbers, with NaN for the missing. Durations are in seconds."""
        if column not in self._numbers:
            cells = self.columns[column]
            if is_text(cells):
                values = self.parsed(column, self._parse_numbers)
            elif cells.dtype.kind == "M":
                raise InputError(f"column {shown(self.names[column])} holds times, not values")
            else:
                values = cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells
                values = np.ascontiguousarray(mark_missing(values, self.options.missing, self.mark or "."))
            self._numbers[column] = values
        return self._numbers[column]

    def _parse_numbers(self, words: list[str]) -> np.ndarray:
        options = self.options
        # Between semicolons, 1.234 may well be a thousand.
        mark = options.decimal or settle_mark(words, self._table_mark(), point_is_usual=self.separator != ";")
        return parse_numbers(words, mark, options.missing, options.unit)

    def _table_mark(self) -> str | None:
        if self.mark is None:
            written = [at for at, kind in enumerate(self.kinds) if kind == NUMERIC and is_text(self.columns[at])]
            marks = {proven_mark(self.distinct(column)[1]) for column in written} - {None}
            self.mark = marks.pop() if len(marks) == 1 else ""
        return self.mark or None

    def is_whole(self, column: int) -> bool:
        """Whether a column holds nothing but whole numbers."""
        if self.kinds[column] != NUMERIC:
            return False
        try:
            values = self.numbers(column)
        except InputError:
            return False
        return all(np.isfinite(part).all() and (np.rint(part) == part).all() for part in (values[:8], values))

    def is_missing(self, column: int) -> np.ndarray:
        """Which rows have no value in a column."""
        cells, missing = self.columns[column], self.options.missing
        if not is_text(cells):
            return np.asarray(cells != cells)
        return self.parsed(column, lambda words: np.array([kind_of(word, missing) in (BLANK, GAP) for word in words]))

    def codes(self, column: int) -> tuple[np.ndarray, list[Any]]:
        """As `distinct`, with the cells as the names of ids, labels and tokens."""
        if column not in self._codes:
            codes, words = self.distinct(column)
            names: dict[Any, int] = {}
            merged = np.array([names.setdefault(self._name(word), len(names)) for word in words], np.int32)
            self._codes[column] = codes if len(names) == len(words) else merged[codes], list(names)
        return self._codes[column]

    def count(self, column: int) -> int:
        """The number of distinct names in a column."""
        return len(self.codes(column)[1])

    def _name(self, cell: Any) -> int | str:
        if isinstance(cell, str):
            tidy = unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip(" \t\0"))
            return tidy if self.typed_by_hand else cell
        if cell != cell or cell is None:
            return ""
        if isinstance(cell, int) or (isinstance(cell, float) and cell.is_integer()):
            return str(int(cell)) if self.typed_by_hand else int(cell)
        return str(cell)

    def name_at(self, column: int, row: int) -> int | str:
        codes, names = self.codes(column)
        return names[codes[row]]

    def groups(self, columns: Sequence[int]) -> np.ndarray | None:
        """Number the rows from 0 by what they hold in all of `columns`, in order of first appearance."""
        codes = self.codes(columns[0])[0] if columns else None
        for column in columns[1:]:
            import pandas as pd

            codes = pd.factorize(np.asarray(codes, np.int64) * self.count(column) + self.codes(column)[0])[0]
        return codes

    def with_rows(self, rows: np.ndarray) -> "Table":
        columns = [
            [cells[row] for row in rows] if isinstance(cells, list) else cells.take(rows) for cells in self.columns
        ]
        return replace(self, columns=columns, location=lambda row: self.location(int(rows[row])), row_labels=None)

    def with_columns(self, columns: Sequence[int], names: list[str], options: Options) -> "Table":
        return replace(self, names=names, columns=[self.columns[at] for at in columns], options=options)


def table_of_items(items: Iterable[tuple[str, Any]], options: Options) -> Table:
    """A Table from rows that are dicts, lists or single values, each given with its place in the file."""
    columns: dict[str, list[Any]] = {}
    locations: list[str] = []
    headed = True
    for location, item in items:
        if isinstance(item, list | tuple | np.ndarray):
            item = {str(at): cell for at, cell in enumerate(item)}
            headed = False
        for name, value in _flattened(item if isinstance(item, dict) else {"value": item}):
            column = columns.setdefault(name, [])
            column += [None] * (len(locations) - len(column))
            column[len(locations) :] = [value]
        locations.append(location)
    cells = [column_of(column + [None] * (len(locations) - len(column))) for column in columns.values()]
    return Table(list(columns), cells, options, headed, locations.__getitem__, typed_by_hand=False)


def _flattened(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in item.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def table_of_arrays(named: Iterable[tuple[str, Any]], options: Options, row_labels: list[int] | None = None) -> Table:
    """A Table from named columns that already have types: arrays, DatetimeIndexes or lists of objects."""
    pairs = list(named)
    columns = [_typed_column(column) for _, column in pairs]
    return Table([name for name, _ in pairs], columns, options, typed_by_hand=False, row_labels=row_labels)


def _typed_column(column: Any) -> Any:
    """An array of any dtype as a Table holds it: numbers, times or a list of text."""
    if isinstance(column, list):
        return column_of(column)
    kind = column.dtype.kind
    if kind in "iufm" or (kind == "M" and not isinstance(column, np.ndarray)):
        return column
    if kind == "M":
        return column if np.datetime_data(column.dtype)[0] in ("s", "ms", "us", "ns") else column.astype("M8[us]")
    return column_of(column.astype(str).tolist() if kind == "S" else column.tolist())
