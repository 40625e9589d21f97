"""Reading and writing the rows of sequences. Every row that is read is checked against its checksum."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, null, select

from tsindex.errors import NotFound
from tsindex.records import Id
from tsindex.store import schema
from tsindex.store.codec import canonical, checksum
from tsindex.store.connection import Connection
from tsindex.store.schema import sql


class Row(NamedTuple):
    """A stored sequence. A long one has no `times` and no `data` here: they are in chunks."""

    key: int  # its place in the order of adding
    stored_id: Id
    id_is_int: int
    length: int
    channels: int | None  # None for symbols and for values given as 1-D
    dtype: str  # numpy's spelling, "text" or "tokens"
    clock: str | None
    meta_json: str | None
    times: bytes | None
    data: bytes | None
    checksum: int
    word: str | None  # None unless asked for, and for a long sequence whose word is worked out on demand
    point: bytes | None
    derived_checksum: int

    @property
    def id(self) -> Id:
        return int(self.stored_id) if self.id_is_int else str(self.stored_id)

    @property
    def meta(self) -> dict[str, Any]:
        return json.loads(self.meta_json) if self.meta_json else {}


_c = schema.sequences.c
_STORED = (
    _c.key,
    _c.id,
    _c.id_is_int,
    _c.length,
    _c.channels,
    _c.dtype,
    _c.clock,
    _c.meta,
    _c.times,
    _c.data,
)
_DERIVED = (_c.word, _c.point, _c.derived_checksum)
_COLUMNS = {False: (*_STORED, _c.checksum, null(), null(), null()), True: (*_STORED, _c.checksum, *_DERIVED)}
_KEY = _c.key == bindparam("wanted")
_BY_KEY = {words: sql(select(*columns).where(_KEY)) for words, columns in _COLUMNS.items()}
_BY_RANGE = {
    words: sql(select(*columns).where(_c.key.between(bindparam("low"), bindparam("high"))))
    for words, columns in _COLUMNS.items()
}
_INSERT = sql(schema.sequences.insert())
_DELETE = sql(schema.sequences.delete().where(_KEY))
_DELETE_CHUNKS = sql(schema.chunks.delete().where(schema.chunks.c.key == bindparam("wanted")))
_SET_DERIVED = sql(
    schema.sequences.update().values({column: bindparam(column.name) for column in _DERIVED}).where(_KEY)
)
_LENGTHS = sql(select(_c.key, _c.length).where(_c.key > bindparam("low")).order_by(_c.key)) + " LIMIT 65536"


@cache
def _by_ids(count: int) -> str:
    return sql(select(_c.id, _c.key).where(_c.id.in_([bindparam(f"id{place}") for place in range(count)])))


def _sum(key: int, id: Id, is_int: int, length: int, channels: Any, dtype: str, clock: Any, meta: Any,
         times: Any, data: Any) -> int:  # fmt: skip
    header = f"{key} {is_int} {length} {channels} {dtype} {clock} {meta} {times and checksum('', times)} {id}"
    return checksum(header, data)


def _derived_sum(key: int, word: str | None, point: bytes | None) -> int:
    return checksum(f"{key} {word}", point)


def insert(connection: Connection, rows: list[tuple], words: Sequence[Any], points: Sequence[Any]) -> None:
    """Store rows, each given as the first ten fields of a Row."""
    connection.write(
        _INSERT,
        [
            (*row[:8], _sum(*row), word, point, _derived_sum(row[0], word, point), row[8], row[9])
            for row, word, point in zip(rows, words, points, strict=True)
        ],
    )


def set_derived(connection: Connection, keys: list[int], words: Sequence[Any], points: Sequence[Any]) -> None:
    changes = zip(keys, words, points, strict=True)
    connection.write(
        _SET_DERIVED, [(word, point, _derived_sum(key, word, point), key) for key, word, point in changes]
    )


def delete(connection: Connection, keys: list[int], with_chunks: bool = True) -> None:
    for statement in (_DELETE, _DELETE_CHUNKS) if with_chunks else (_DELETE,):
        connection.write(statement, [(key,) for key in keys])


def fetch(connection: Connection, keys: list[int], words: bool = False) -> list[Row]:
    """The rows with these keys, in that order. `words` also reads their words and points."""
    if len(keys) > 32 and max(keys) - min(keys) < 2 * len(keys):
        by_key = {row[0]: row for row in connection.read(_BY_RANGE[words], min(keys), max(keys))}
        found = [by_key.get(key) for key in keys]
    else:
        read, statement = connection.read, _BY_KEY[words]
        found = [rows[0] if (rows := read(statement, key)) else None for key in keys]
    for key, row in zip(keys, found, strict=True):
        if row is None or row[0] != key:
            raise connection.damaged(f"the sequence with key {key} is missing")
        try:
            sound = _sum(*row[:10]) == row[10]
        except TypeError:  # a column has changed its type
            sound = False
        if not sound:
            raise connection.damaged(f"the sequence {row[1]!r:.80} fails its checksum")
        if words and (
            not isinstance(row[12], bytes | None) or _derived_sum(key, row[11], row[12]) != row[13]
        ):
            raise connection.damaged(f"the word or point of {row[1]!r} fails its checksum", derived=True)
    return [tuple.__new__(Row, row) for row in found]  # type: ignore[arg-type]


def batch_size(longest: int) -> int:
    """Rows to handle at a time, for rows of up to `longest` values: a few megabytes."""
    return max(8, min(2048, (1 << 18) // max(1, longest)))


def scan(connection: Connection, keys: np.ndarray, longest: int, words: bool = False) -> Iterator[list[Row]]:
    """`fetch` in batches."""
    size = batch_size(longest)
    for start in range(0, len(keys), size):
        yield fetch(connection, keys[start : start + size].tolist(), words)


def keys_of(connection: Connection, stored_ids: list[Id]) -> dict[Id, int]:
    """The key of each canonical id that is stored."""
    found: dict[Id, int] = {}
    for start in range(0, len(stored_ids), 256):
        some = stored_ids[start : start + 256]
        count = 1 if len(some) == 1 else 16 if len(some) <= 16 else 256
        found.update(connection.read(_by_ids(count), *some, *[None] * (count - len(some))))
    return found


def named(connection: Connection, id: Id, words: bool = False) -> Row:
    """The row of a user's id."""
    stored = canonical(id)
    key = keys_of(connection, [stored]).get(stored)
    if key is None:
        raise NotFound(f"{connection.path} has no sequence {id!r}")
    [row] = fetch(connection, [key], words)
    if row.stored_id != stored:
        raise connection.damaged(f"the id {id!r} leads to another sequence", derived=True)
    return row


def lengths(connection: Connection) -> np.ndarray:
    """The key and length of every row, by key, from the table itself: (rows, 2) int64."""
    pages = [np.empty((0, 2), np.int64)]
    while page := connection.read(_LENGTHS, last := int(pages[-1][-1, 0]) if len(pages[-1]) else -1):
        if page[-1][0] <= last or not all(type(length) is int for _, length in page):
            raise connection.damaged("its table of sequences is out of order")
        pages.append(np.array(page, np.int64))
    return np.concatenate(pages)


def rebuild_id_index(connection: Connection) -> None:
    connection.read("REINDEX")


def integrity(connection: Connection) -> list[str]:
    """What SQLite itself finds wrong with the file's pages and indexes."""
    return [str(line) for (line,) in connection.read("PRAGMA integrity_check(20)") if line != "ok"]
