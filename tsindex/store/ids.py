"""From ids to keys. SQLite's index of ids has no checksums, so what it says is held against the rows."""

from functools import cache

from tsindex.records import Id
from tsindex.store import state
from tsindex.store.connection import Connection, Damaged

INDEX = "sqlite_autoindex_sequences_1"
_ENTRIES = f"sequences AS entry INDEXED BY {INDEX}"
_AGREES = "entry.id IS (SELECT id FROM sequences WHERE key = entry.key)"
_ANY_BETWEEN = f"SELECT 1 FROM {_ENTRIES} WHERE id >= ? AND id <= ? LIMIT 1"


@cache
def _lookup(count: int) -> str:
    """For each wanted id: its key, and whether the entries on both sides of its place agree with their rows.

    A search ends between two neighbouring entries that it has compared, so if a changed entry has misled it,
    that entry is one of the two.
    """
    return f"""
        SELECT column1,
            (SELECT key FROM {_ENTRIES} WHERE id = column1),
            (SELECT {_AGREES} FROM {_ENTRIES} WHERE id >= column1 ORDER BY id LIMIT 1),
            (SELECT {_AGREES} FROM {_ENTRIES} WHERE id < column1 ORDER BY id DESC LIMIT 1)
        FROM (VALUES {", ".join(["(?)"] * count)}) WHERE column1 IS NOT NULL
    """


def _broken(connection: Connection) -> Damaged:
    return connection.damaged("its index of ids disagrees with its sequences", derived=True)


def insist_on_complete(connection: Connection) -> None:
    """Count the entries, once for each connection. A write does so first, while the ledger still holds."""
    if not connection.ids_counted:
        [(entries,)] = connection.read(f"SELECT count(*) FROM {_ENTRIES}")
        if entries != state.ledger(connection, state.stamp(connection)).count:
            raise _broken(connection)
        connection.ids_counted = True


def keys_of(connection: Connection, stored_ids: list[Id]) -> dict[Id, int]:
    """The key of each canonical id that is stored."""
    found: dict[Id, int] = {}
    for start in range(0, len(stored_ids), 256):
        some = stored_ids[start : start + 256]
        if len(some) > 2 and len(set(map(type, some))) == 1:
            ends = [min(some), max(some)]
            if not connection.read(_ANY_BETWEEN, *ends):  # all fall into one gap, as ascending ids do
                some = ends
        count = 1 if len(some) == 1 else 16 if len(some) <= 16 else 256
        for id, key, after, before in connection.read(_lookup(count), *some, *[None] * (count - len(some))):
            if after == 0 or (key is None and before == 0):
                raise _broken(connection)
            if key is None:
                insist_on_complete(connection)
            else:
                found[id] = key
    return found
