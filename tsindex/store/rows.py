"""Reading and writing the rows of sequences. Every row that is read is checked against its checksum."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, column, func, null, select, table
from xxhash import xxh3_64_intdigest as xxh3

from tsindex.records import Id
from tsindex.store import schema
from tsindex.store.connection import Connection


class Row(NamedTuple):
    """A stored sequence. A long one has no `times` and no `data` here: they are in chunks."""

    key: int  # ascends in the order of adding, and is never used twice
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
_STORED = (_c.key, _c.id, _c.id_is_int, _c.length, _c.channels, _c.dtype, _c.clock, _c.meta, _c.times, _c.data)
_DERIVED = (_c.word, _c.point, _c.derived_checksum)
_FIELDS = (*_STORED, _c.checksum, *_DERIVED)  # of a Row
_KEY = _c.key == bindparam("wanted")
_DELETE = schema.compile(schema.sequences.delete().where(_KEY))
_DELETE_CHUNKS = schema.compile(schema.chunks.delete().where(schema.chunks.c.key == bindparam("wanted")))
_SET_DERIVED = schema.compile(
    schema.sequences.update().values({field: bindparam(field.name) for field in _DERIVED}).where(_KEY)
)
_META = Row._fields.index("meta_json")
BATCH_META_BYTES = 2 << 20
ROWS_PER_INSERT = 64  # binding costs more than SQLite's own work, so a statement takes many rows


def _select_by_keys(derived: bool) -> str:
    wanted = func.json_each(bindparam("keys")).table_valued("value")
    columns = _FIELDS if derived else (*_STORED, _c.checksum, null(), null(), null())
    # An outer join keeps the order of the list.
    return schema.compile(select(*columns).select_from(wanted.outerjoin(schema.sequences, _c.key == wanted.c.value)))


_SELECT_BY_KEYS = {derived: _select_by_keys(derived) for derived in (False, True)}


@cache
def _insert(names: tuple[str, ...], count: int) -> str:
    # OR FAIL spares SQLite a journal for the statement; the whole transaction is rolled back anyway.
    statement = table("sequences", *map(column, names)).insert().prefix_with("OR FAIL")
    return schema.compile(statement.values([dict.fromkeys(names, 0)] * count))


def _checksums(rows: Iterable[tuple]) -> list[int]:
    """`codec.checksum` of each row's first ten fields, spelled out because it runs for every row."""
    checksums, shared, shared_text = [], None, ""
    for row in rows:
        if row[2:9] != shared:  # neighbours mostly differ only in their key, id and data
            shared = id_is_int, length, channels, dtype, clock, meta, times = row[2:9]
            shared_text = f"{id_is_int} {length} {channels} {dtype} {clock} {meta} {times and xxh3(times)}"
        checksums.append(xxh3(row[9] or b"", xxh3(f"{row[0]} {shared_text} {row[1]}".encode())) >> 1)
    return checksums


def _derived_checksums(keys: Iterable[int], words: Iterable[Any], points: Iterable[Any]) -> list[int]:
    triples = zip(keys, words, points, strict=True)
    return [xxh3(point or b"", xxh3(f"{key} {word}".encode())) >> 1 for key, word, point in triples]


def insert(connection: Connection, columns: Sequence[Sequence[Any]], words: Sequence, points: Sequence) -> list[Row]:
    """Store rows, given as the columns of a Row's first ten fields, and return them."""
    count = len(columns[0])
    checksums = _checksums(zip(*columns, strict=True))
    columns = [*columns, checksums, words, points, _derived_checksums(columns[0], words, points)]
    # Columns that hold only NULL are left out, which saves binding them.
    bound = {field.name: values for field, values in zip(_FIELDS, columns, strict=True) if values.count(None) < count}
    parameters: list[Any] = [None] * (count * len(bound))  # row after row
    for index, values in enumerate(bound.values()):
        parameters[index :: len(bound)] = values
    in_full_statements = count // ROWS_PER_INSERT * ROWS_PER_INSERT
    for size, start, stop in ((ROWS_PER_INSERT, 0, in_full_statements), (1, in_full_statements, count)):
        if start < stop:
            firsts = range(start * len(bound), stop * len(bound), size * len(bound))
            groups = [tuple(parameters[first : first + size * len(bound)]) for first in firsts]
            connection.execute_many(_insert(tuple(bound), size), groups)
    return list(map(_as_row, zip(*columns, strict=True)))


def update(connection: Connection, row: Row) -> Row:
    """Store a changed row under its key, with the word and the point that it has."""
    delete(connection, [row.key], with_chunks=False)
    return insert(connection, [[field] for field in row[:10]], [row.word], [row.point])[0]


def set_derived(connection: Connection, keys: list[int], words: Sequence[Any], points: Sequence[Any]) -> None:
    checksums = _derived_checksums(keys, words, points)
    connection.execute_many(_SET_DERIVED, list(zip(words, points, checksums, keys, strict=True)))


def delete(connection: Connection, keys: list[int], with_chunks: bool = True) -> None:
    for statement in (_DELETE, _DELETE_CHUNKS) if with_chunks else (_DELETE,):
        connection.execute_many(statement, [(key,) for key in keys])


def fetch(connection: Connection, keys: list[int], derived: bool = False) -> list[Row]:
    """The rows with these keys, in that order. `derived` also reads their words and points."""
    return _checked(connection, keys, connection.on_driver(_SELECT_BY_KEYS[derived], json_list(keys)), derived)


def json_list(keys: list[int]) -> str:
    return f"[{','.join(map(str, keys))}]"


def _checked(connection: Connection, keys: list[int], found: list[Any], derived: bool) -> list[Row]:
    if not _are_sound(keys, found, derived):
        for key, row in zip(keys, found, strict=True):
            if row[0] != key:
                raise connection.damaged(f"the sequence with key {key} is missing")
            if not _are_sound([key], [row], False):
                raise connection.damaged(f"the sequence {row[1]!r:.80} fails its checksum")
            if not _are_sound([key], [row], derived):
                problem = f"the sequence {row[1]!r:.80} has a word or point that fails its checksum"
                raise connection.damaged(problem, derived=True)
    return list(map(_as_row, found))


def _are_sound(keys: list[int], found: list[Any], derived: bool) -> bool:
    try:
        if [row[0] for row in found] != keys or _checksums(found) != [row[10] for row in found]:
            return False
        if not derived or not found:
            return True
        words, points, checksums = zip(*[row[11:] for row in found], strict=True)
        return _derived_checksums(keys, words, points) == list(checksums)
    except TypeError:  # a column has changed its type
        return False


def batch_size(longest: int) -> int:
    """Rows to handle at a time, for rows of up to `longest` values: a few megabytes."""
    return max(8, min(2048, (1 << 18) // max(1, longest)))


def scan(connection: Connection, keys: np.ndarray, longest: int, derived: bool = False) -> Iterator[list[Row]]:
    """`fetch` in batches of a few megabytes. A batch ends early when its metadata is large."""
    start = meta_bytes = 0

    def has_enough_meta(group: list[Any]) -> bool:
        nonlocal meta_bytes
        meta_bytes += sum([len(row[_META]) for row in group if type(row[_META]) is str])
        return meta_bytes >= BATCH_META_BYTES

    while start < len(keys):
        wanted, meta_bytes = keys[start : start + batch_size(longest)].tolist(), 0
        found = connection.leading_rows(has_enough_meta, _SELECT_BY_KEYS[derived], json_list(wanted))
        start += len(found)
        yield _checked(connection, wanted[: len(found)], found, derived)


def lengths(connection: Connection) -> np.ndarray:
    """The key and length of every row, by key, from the table itself: (rows, 2) int64."""
    pages = [np.empty((0, 2), np.int64)]
    last = -1
    while page := connection.execute(select(_c.key, _c.length).where(_c.key > last).order_by(_c.key).limit(65536)):
        if page[-1][0] <= last or not all(type(length) is int for _, length in page):
            raise connection.damaged("its table of sequences is out of order")
        pages.append(np.array(list(map(tuple, page)), np.int64))
        last = page[-1][0]
    return np.concatenate(pages)
