"""The values of many like rows in one statement, for a reader that needs only those and the ids.

SQLite joins the values and writes the headers of the checksums while it does not hold the GIL. That takes half
the time of `rows.scan`.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from sqlalchemy import ColumnElement, Integer, LargeBinary, Text, bindparam, cast, func, literal_column, select
from xxhash import xxh3_64_intdigest as xxh3

from tsindex.records import Id
from tsindex.store import chunks, rows, schema
from tsindex.store.connection import Connection
from tsindex.store.rows import Row

MAX_META_LENGTH = 1024  # keeps the joined headers of a batch to a few megabytes


@dataclass(frozen=True)
class RowStack:
    """Rows of one shape and type."""

    values: np.ndarray  # (rows, time, channels)
    stored_ids: str  # JSON
    are_ints: str  # JSON: the column `id_is_int`

    def __len__(self) -> int:
        return len(self.values)


ScannedRows = RowStack | list[Row]


def ids_of(batch: ScannedRows) -> list[Id]:
    if isinstance(batch, list):
        return [row.id for row in batch]
    pairs = zip(json.loads(batch.stored_ids), json.loads(batch.are_ints), strict=True)
    return [int(id) if is_int else str(id) for id, is_int in pairs]


def by_length(connection: Connection, batch: ScannedRows) -> Iterable[tuple[list[int], np.ndarray]]:
    """`chunks.stack_by_length` for either kind of batch."""
    if isinstance(batch, list):
        return chunks.stack_by_length(connection, batch)
    return [(list(range(len(batch))), batch.values)]


@cache
def _select() -> str:
    c, wanted = schema.sequences.c, func.json_each(bindparam("keys")).table_valued("value")

    def text(sql: str) -> ColumnElement:
        return literal_column(sql, Text)

    meta = func.coalesce(c.meta, text("'None'"))
    # The header of `rows._checksums`. No UTF-8 text has the byte 0xFF, which separates the headers.
    fields = c.key, text("' '"), c.id_is_int, bindparam("shape", type_=Text), meta, text("' None '"), c.id
    header = reduce(lambda left, right: left.op("||")(right), fields)
    is_small = (func.length(meta) <= text(str(MAX_META_LENGTH))) & (func.length(c.data) == bindparam("size"))
    return schema.compile(
        select(
            func.json_group_array(c.key),
            func.json_group_array(cast(c.checksum, Integer)),
            cast(func.group_concat(header, text("x'ff'")), LargeBinary),
            cast(func.group_concat(c.data, text("''")), LargeBinary),
            func.json_group_array(c.id),
            func.json_group_array(c.id_is_int),
        ).select_from(wanted.outerjoin(schema.sequences, (c.key == wanted.c.value) & is_small))
    )


def _fetch(connection: Connection, keys: list[int], like: Row) -> RowStack | None:
    """None unless every row is like this one and passes its checksum."""
    assert like.data
    listed, shape = rows.json_list(keys), f" {like.length} {like.channels} {like.dtype} None "
    [(found_keys, expected, headers, data, *ids)] = connection.on_driver(_select(), shape, listed, len(like.data))
    if found_keys != listed or not headers or not data or len(data) != len(keys) * len(like.data):
        return None
    pieces = np.frombuffer(data, f"V{len(like.data)}").tolist()
    if [digest >> 1 for digest in map(xxh3, pieces, map(xxh3, headers.split(b"\xff")))] != json.loads(expected):
        return None
    return RowStack(np.frombuffer(data, like.dtype).reshape(len(keys), like.length, -1), *ids)


def _are_alike(batch: list[Row]) -> bool:
    """Whether rows have the same shape and type, no times, and little metadata."""
    shapes = {(row.length, row.channels, row.dtype) for row in batch}
    return len(shapes) == 1 and all(
        row.data and not row.clock and len(row.meta_json or "") <= MAX_META_LENGTH for row in batch
    )


def scan(connection: Connection, keys: np.ndarray, longest: int) -> Iterator[ScannedRows]:
    """`rows.scan` of numeric rows. A batch comes as a RowStack if its rows are like those of the one before."""
    size, like = rows.batch_size(longest), None
    for start in range(0, len(keys), size):
        wanted = keys[start : start + size]
        if like and (stack := _fetch(connection, wanted.tolist(), like)):
            yield stack
            continue
        for batch in rows.scan(connection, wanted, longest):  # this also names a damaged row
            like = batch[0] if _are_alike(batch) else None
            yield batch
