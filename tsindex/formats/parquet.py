"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from tsindex.errors import InputError
from tsindex.formats.sources import Source
from tsindex.formats.table import table_records
from tsindex.formats.table.columns import table_of_arrays
from tsindex.formats.table.nested import object_records
from tsindex.records import Record
from tsindex.validate import frames

_BATCH_ROWS = 1024


def read(source: Source) -> Iterator[Record]:
    try:
        with parquet.ParquetFile(source.path) as file:
            if any(hasattr(field.type, "value_field") for field in file.schema_arrow):
                rows = (row for batch in file.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
                yield from object_records(source, ((f"row {at}", row) for at, row in enumerate(rows)))
                return
            # pandas restores what it has written: its index, its periods and its categories.
            frame = file.read().flatten().to_pandas(date_as_object=False, split_blocks=True)
    except pa.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}") from None
    table = table_of_arrays(frames.plain_columns(frame), source.options, frames.row_numbers(frame))
    yield from table_records(source, table)
