"""Parquet files."""

from collections.abc import Iterator

import duckdb

from tsindex.errors import InputError
from tsindex.formats.bulk import connection, filled, literal_path
from tsindex.formats.dates import with_zone
from tsindex.formats.objects import object_records
from tsindex.formats.sequences import table_records
from tsindex.formats.sources import Source
from tsindex.formats.table import Table
from tsindex.records import Record

_AS_THEY_ARE = ("int", "float", "double", "timestamp", "varchar")


def read(source: Source) -> Iterator[Record]:
    try:
        with connection() as database:
            relation = database.read_parquet(literal_path(source), hive_partitioning=False)
            names, types = relation.columns, [each.id for each in relation.types]
            nested = "list" in types or "array" in types
            selected = ", ".join(_selected(at, kind, nested) for at, kind in enumerate(types, 1))
            query = f"SELECT {selected} FROM read_parquet(?, hive_partitioning = false)"
            result = database.execute(query, [literal_path(source)])
            if nested:
                batches = iter(lambda: result.fetchmany(1024), [])
                rows = (dict(zip(names, row, strict=True)) for batch in batches for row in batch)
                yield from object_records(source, ((f"row {at}", row) for at, row in enumerate(rows)))
                return
            columns = [filled(column) for column in result.fetchnumpy().values()]
    except duckdb.Error as error:
        raise InputError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}") from None
    columns = [
        with_zone(column) if kind == "timestamp with time zone" else column
        for column, kind in zip(columns, types, strict=True)
    ]
    yield from table_records(source, Table(names, columns, source.options, typed_by_hand=False))


def _selected(position: int, kind: str, nested: bool) -> str:
    """SQL for one column, by its position, so that no name in the file becomes SQL."""
    if nested:
        cast = "::VARCHAR" if kind == "timestamp with time zone" else ""
    elif kind in ("decimal", "date"):
        cast = "::DOUBLE" if kind == "decimal" else "::TIMESTAMP"
    else:
        cast = "" if kind != "interval" and any(word in kind for word in _AS_THEY_ARE) else "::VARCHAR"
    return f"#{position}{cast} AS c{position}"
