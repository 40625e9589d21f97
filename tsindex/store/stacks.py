"""The values of many like rows in one statement, for a reader that needs nothing else of them.

SQLite joins the values and writes the headers of the checksums while it does not hold the GIL. That takes a third of
the time of `rows.scan`.
"""

import json
from collections.abc import Iterator
from functools import reduce

import numpy as np
from sqlalchemy import ColumnElement, Integer, LargeBinary, Text, bindparam, cast, func, literal_column, select
from xxhash import xxh3_64_intdigest as xxh3

from tsindex.store import rows, schema
from tsindex.store.connection import Connection
from tsindex.store.rows import Row

MAX_META_LENGTH = 1024  # keeps the joined headers of a batch to a few megabytes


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
        ).select_from(wanted.outerjoin(schema.sequences, (c.key == wanted.c.value) & is_small))
    )


_SELECT = _select()


def _fetch(connection: Connection, keys: list[int], like: Row) -> np.ndarray | None:
    """(rows, time, channels), or None unless every row is like this one and passes its checksum."""
    assert like.data
    listed, shape = rows.json_list(keys), f" {like.length} {like.channels} {like.dtype} None "
    [(found_keys, expected, headers, data)] = connection.on_driver(_SELECT, shape, listed, len(like.data))
    if found_keys != listed or not headers or not data or len(data) != len(keys) * len(like.data):
        return None
    pieces = np.frombuffer(data, f"V{len(like.data)}").tolist()
    if [digest >> 1 for digest in map(xxh3, pieces, map(xxh3, headers.split(b"\xff")))] != json.loads(expected):
        return None
    return np.frombuffer(data, like.dtype).reshape(len(keys), like.length, -1)


def _are_alike(batch: list[Row]) -> bool:
    """Whether rows have the same shape and type, no times, and little metadata."""
    shapes = {(row.length, row.channels, row.dtype) for row in batch}
    return len(shapes) == 1 and all(
        row.data and not row.clock and len(row.meta_json or "") <= MAX_META_LENGTH for row in batch
    )


def scan(connection: Connection, keys: np.ndarray, longest: int) -> Iterator[np.ndarray | list[Row]]:
    """`rows.scan` of numeric rows. A batch comes as (rows, time, channels) values if it is like the one before."""
    size, like = rows.batch_size(longest), None
    for start in range(0, len(keys), size):
        wanted = keys[start : start + size]
        if like and (stack := _fetch(connection, wanted.tolist(), like)) is not None:
            yield stack
            continue
        for batch in rows.scan(connection, wanted, longest):  # this also names a damaged row
            like = batch[0] if _are_alike(batch) else None
            yield batch
