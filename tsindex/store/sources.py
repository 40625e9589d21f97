"""What an index remembers for adding files again: each file that it has read, and where recordings were trimmed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Table, bindparam, func, select

from tsindex.records import Id
from tsindex.store import codec, schema
from tsindex.store.connection import Connection, Damaged

TABLES = schema.files, schema.trims

_DELETED_IDS = select(schema.sequences.c.id).where(
    schema.sequences.c.key.in_(select(func.json_each(bindparam("keys")).table_valued("value").c.value))
)
_FORGET_TRIMS = schema.compile(schema.trims.delete().where(schema.trims.c.name.in_(_DELETED_IDS)))
_ANY_TRIM = schema.compile(select(select(schema.trims.c.name).exists()))


class FileEntry(NamedTuple):
    """One file as it was last read. docs/format.md describes the fields."""

    path: str
    folder: str | None
    name: str
    stem: str | None
    group: dict[str, Any] | None
    signature: str
    ends_mid_line: bool
    keys: list[list[int]]  # runs, each a start and a stop


class Trim(NamedTuple):
    """The time before which a recording was trimmed, as a tick of `dtype`, and the keys that its id had."""

    id: Id  # in its stored form
    dtype: str
    tick: int | float
    keys: list[int]


def _read(connection: Connection, table: Table, skip_damaged: bool = False) -> list[tuple[Any, str]]:
    """The name and the body of each row."""
    if connection.revision == "0001":
        return []
    found = []
    for name, body, checksum in connection.on_driver(schema.compile(table.select())):
        if codec.checksum(f"{name} {body}") == checksum:
            found.append((name, body))
        elif not skip_damaged:
            raise connection.damaged(f"a row of its table {table.name!r} fails its checksum", derived=True)
    return found


def _write(connection: Connection, table: Table, bodies: Iterable[tuple[Any, str]]) -> None:
    if rows := [(name, body, codec.checksum(f"{name} {body}")) for name, body in bodies]:
        connection.execute_many(schema.compile(table.insert().prefix_with("OR REPLACE")), rows)


def read_files(connection: Connection) -> list[FileEntry]:
    return [FileEntry(**json.loads(body)) for _, body in _read(connection, schema.files)]


def write_files(connection: Connection, entries: list[FileEntry]) -> None:
    # A path need not be valid text.
    names = [entry.path.encode(errors="backslashreplace").decode() for entry in entries]
    _write(connection, schema.files, zip(names, (json.dumps(entry._asdict()) for entry in entries), strict=True))


def read_trims(connection: Connection) -> dict[Id, Trim]:
    return {id: Trim(**json.loads(body)) for id, body in _read(connection, schema.trims)}


def write_trims(connection: Connection, trims: list[Trim]) -> None:
    _write(connection, schema.trims, [(trim.id, json.dumps(trim._asdict())) for trim in trims])


def forget_trims(connection: Connection, keys: list[int]) -> None:
    """For rows that are about to be deleted, so that their files may bring them back whole."""
    if keys and connection.on_driver(_ANY_TRIM) != [(0,)]:
        connection.on_driver(_FORGET_TRIMS, json.dumps(keys))


def keep_sound(source: Connection, target: Connection) -> None:
    """Leave in `target`, which may be `source` itself, the rows of `source` that can be read."""
    for table in TABLES:
        sound = []
        with suppress(Damaged):
            sound = _read(source, table, skip_damaged=True)
        target.execute(table.delete())
        _write(target, table, sound)
