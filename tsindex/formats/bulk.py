"""What DuckDB reads: large tables in text, and Parquet."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np

from tsindex.formats.cells import MISSING_MARKS
from tsindex.formats.dates import with_zone
from tsindex.formats.sources import Source

_SQL_TYPES = {"number": "DOUBLE", "time": "TIMESTAMP", "utc": "TIMESTAMP", "text": "VARCHAR"}
_READ_CSV = """FROM read_csv($path, auto_detect = false, header = false, hive_partitioning = false,
    skip = $above, delim = $separator, quote = '"', escape = '"', columns = $columns,
    decimal_separator = $mark, compression = $compression, nullstr = $marks)"""


@contextmanager
def connection() -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory that downloads nothing, writes nothing and prints nothing."""
    settings: Any = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")
        try:
            yield database
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def literal_path(source: Source) -> str:
    """The path in a form that DuckDB takes for neither a pattern nor an address."""
    return glob.escape(os.path.abspath(source.path))


def filled(column: Any) -> Any:
    """A fetched column as a Table holds it, with NaN, NaT or "" for NULL."""
    kind = column.dtype.kind
    if hasattr(column, "mask"):
        if not column.mask.any():
            column = column.data
        elif kind in "iu":
            column = column.astype(np.float64).filled(np.nan)
        else:
            column = column.filled({"f": np.nan, "M": np.datetime64("NaT")}.get(kind, ""))
    return column.tolist() if kind == "O" else column


def _fetch(arguments: dict[str, Any], texts: list[int], marks: list[str]) -> list[Any] | None:
    try:
        with connection() as database:
            fetched = list(database.execute(_READ_CSV, {**arguments, "marks": marks}).fetchnumpy().values())
            # The marks apply to every column, but "NA" is a name like any other: such columns are read again.
            if again := [at for at in texts if marks != [""] and np.ma.is_masked(fetched[at])]:
                plain = {**arguments, "marks": [""], "columns": dict.fromkeys(arguments["columns"], "VARCHAR")}
                query = f"SELECT {', '.join(f'c{at}' for at in again)} {_READ_CSV}"
                for at, column in zip(again, database.execute(query, plain).fetchnumpy().values(), strict=True):
                    fetched[at] = column
            return fetched
    except duckdb.Error:
        return None


def read_large(
    source: Source, separator: str, above: int, types: list[str], mark: str, seen: set[str]
) -> list[Any] | None:
    """The columns of a table in text, or None if a row or a cell does not fit `types`.

    `seen` holds the cells of the top rows.
    """
    marks = {spelling for each in MISSING_MARKS for spelling in (each, each.lower(), each.upper())}
    marks = {each for each in marks.union(source.options.missing) if separator not in each and '"' not in each}
    arguments = {
        "path": literal_path(source),
        "above": above,
        "separator": separator,
        "columns": {f"c{at}": _SQL_TYPES[kind] for at, kind in enumerate(types)},
        "mark": mark,
        "compression": "gzip" if source.gzipped else "none",
    }
    texts = [at for at, kind in enumerate(types) if kind == "text"]
    # Every mark for a missing value slows the parser, so it first tries with those that are known to occur.
    fetched = _fetch(arguments, texts, sorted(marks & seen | {""})) or _fetch(arguments, texts, sorted(marks))
    if fetched is None:
        return None
    # DuckDB cannot tell an empty row, which is dropped, from a row of missing values, which is kept.
    typed = [column for column, kind in zip(fetched, types, strict=True) if kind != "text"]
    if typed and all(isinstance(column, np.ma.MaskedArray) for column in typed):
        empty = np.logical_and.reduce([np.ma.getmaskarray(column) for column in typed])
        if empty.any() and (not texts or np.ma.getmaskarray(fetched[texts[0]])[empty].any()):
            return None
    columns = [filled(column) for column in fetched]
    if not len(columns[0]):
        return None
    return [with_zone(column) if kind == "utc" else column for column, kind in zip(columns, types, strict=True)]
