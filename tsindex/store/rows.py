"""Reading and writing the rows of sequences. Every row that is read is checked against its checksum."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, column, null, select, table
from xxhash import xxh3_64_intdigest as xxh3

from tsindex.errors import NotFound
from tsindex.records import Id
from tsindex.store import schema
from tsindex.store.codec import canonical
from tsindex.store.connection import Connection
from tsindex.store.ids import keys_of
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


_as_row: Any = partial(tuple.__new__, Row)
_c = schema.sequences.c
_FIELDS = (
    _c.key, _c.id, _c.id_is_int, _c.length, _c.channels, _c.dtype, _c.clock, _c.meta, _c.times, _c.data, _c.checksum,
    _c.word, _c.point, _c.derived_checksum,
)  # fmt: skip
_DERIVED = _FIELDS[11:]
_COLUMNS = {False: (*_FIELDS[:11], null(), null(), null()), True: _FIELDS}
_KEY = _c.key == bindparam("wanted")
# A cross join keeps the order of the list.
_BY_KEYS = {
    words: sql(select(*columns)).replace("FROM sequences", "FROM json_each(?) AS wanted CROSS JOIN sequences")
    + " WHERE sequences.key = wanted.value"
    for words, columns in _COLUMNS.items()
}
_DELETE = sql(schema.sequences.delete().where(_KEY))
_DELETE_CHUNKS = sql(schema.chunks.delete().where(schema.chunks.c.key == bindparam("wanted")))
_SET_DERIVED = sql(schema.sequences.update().values({field: bindparam(field.name) for field in _DERIVED}).where(_KEY))
_LENGTHS = sql(select(_c.key, _c.length).where(_c.key > bindparam("low")).order_by(_c.key)) + " LIMIT 65536"


@cache
def _insert(names: tuple[str, ...], count: int) -> str:
    # OR FAIL spares SQLite a journal for the statement; the whole transaction is rolled back anyway.
    one = sql(table("sequences", *map(column, names)).insert().prefix_with("OR FAIL"))
    return one + f", {one[one.rindex('(') :]}" * (count - 1)


def _sums(rows: Iterable[tuple]) -> list[int]:
    """`codec.checksum` of each row's first ten fields, spelled out because it runs for every row."""
    return [
        xxh3(
            r[9] or b"", xxh3(f"{r[0]} {r[2]} {r[3]} {r[4]} {r[5]} {r[6]} {r[7]} {r[8] and xxh3(r[8])} {r[1]}".encode())
        )
        >> 1
        for r in rows
    ]


def _derived_sums(keys: Iterable[int], words: Iterable[Any], points: Iterable[Any]) -> list[int]:
    triples = zip(keys, words, points, strict=True)
    return [xxh3(point or b"", xxh3(f"{key} {word}".encode())) >> 1 for key, word, point in triples]


def insert(connection: Connection, columns: Sequence[Sequence[Any]], words: Sequence, points: Sequence) -> list[Row]:
    """Store rows, given as the columns of a Row's first ten fields, and return them."""
    count = len(columns[0])
    columns = [*columns, _sums(zip(*columns, strict=True)), words, points, _derived_sums(columns[0], words, points)]
    # Binding costs more than SQLite's own work, so empty columns are left out and statements take many rows.
    bound = {field.name: values for field, values in zip(_FIELDS, columns, strict=True) if values.count(None) < count}
    flat, whole = tuple(chain.from_iterable(zip(*bound.values(), strict=True))), count // 64 * 64 * len(bound)
    for size, start, stop in ((64, 0, whole), (1, whole, len(flat))):
        if step := size * len(bound) * (start < stop):
            connection.write(_insert(tuple(bound), size), [flat[at : at + step] for at in range(start, stop, step)])
    return list(map(_as_row, zip(*columns, strict=True)))


def set_derived(connection: Connection, keys: list[int], words: Sequence[Any], points: Sequence[Any]) -> None:
    connection.write(_SET_DERIVED, list(zip(words, points, _derived_sums(keys, words, points), keys, strict=True)))


def delete(connection: Connection, keys: list[int], with_chunks: bool = True) -> None:
    for statement in (_DELETE, _DELETE_CHUNKS) if with_chunks else (_DELETE,):
        connection.write(statement, [(key,) for key in keys])


def fetch(connection: Connection, keys: list[int], words: bool = False) -> list[Row]:
    """The rows with these keys, in that order. `words` also reads their words and points."""
    found = connection.read(_BY_KEYS[words], f"[{','.join(map(str, keys))}]")
    if _problem(keys, found, words):
        by_key = {row[0]: row for row in found}
        for key in keys:
            if problem := _problem([key], [by_key.get(key)], words):
                name = f"{by_key[key][1]!r:.80}" if key in by_key else f"with key {key}"
                raise connection.damaged(f"the sequence {name} {problem}", derived="word" in problem)
        raise connection.damaged("its table of sequences is out of order")
    return list(map(_as_row, found))


def _problem(keys: list[int], found: list[Any], words: bool) -> str | None:
    if None in found or [row[0] for row in found] != keys:
        return "is missing"
    problem = "fails its checksum"
    with suppress(TypeError):  # a column has changed its type
        if _sums(found) == [row[10] for row in found]:
            problem = "has a word or point that fails its checksum"
            if not words or not found:
                return None
            spelled, points, sums = zip(*[row[11:] for row in found], strict=True)
            if _derived_sums(keys, spelled, points) == list(sums):
                return None
    return problem


def batch_size(longest: int) -> int:
    """Rows to handle at a time, for rows of up to `longest` values: a few megabytes."""
    return max(8, min(2048, (1 << 18) // max(1, longest)))


def scan(connection: Connection, keys: np.ndarray, longest: int, words: bool = False) -> Iterator[list[Row]]:
    """`fetch` in batches."""
    size = batch_size(longest)
    for start in range(0, len(keys), size):
        yield fetch(connection, keys[start : start + size].tolist(), words)


def named(connection: Connection, id: Id, words: bool = False) -> Row:
    """The row of a user's id."""
    stored = canonical(id)
    key = keys_of(connection, [stored]).get(stored)
    if key is None:
        raise NotFound(f"{connection.path} has no sequence {id!r}")
    return fetch(connection, [key], words)[0]


def lengths(connection: Connection) -> np.ndarray:
    """The key and length of every row, by key, from the table itself: (rows, 2) int64."""
    pages = [np.empty((0, 2), np.int64)]
    while page := connection.read(_LENGTHS, last := int(pages[-1][-1, 0]) if len(pages[-1]) else -1):
        if page[-1][0] <= last or not all(type(length) is int for _, length in page):
            raise connection.damaged("its table of sequences is out of order")
        pages.append(np.array(page, np.int64))
    return np.concatenate(pages)
