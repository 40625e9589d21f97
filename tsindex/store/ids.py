"""From ids to keys. SQLite's index of ids has no checksums, so what it says is held against the rows."""

from functools import cache

from tsindex.records import Id
from tsindex.store import state
from tsindex.store.connection import Connection, Damaged

INDEX = "sqlite_autoindex_sequences_1"
_ENTRIES = f"sequences AS entry INDEXED BY {INDEX}"
_ANY_BETWEEN = f"SELECT 1 FROM {_ENTRIES} WHERE id >= ? AND id <= ? LIMIT 1"


def _beside(id: str, side: str, what: str = "id", skip: int = 0) -> str:
    """SQL for `what` of the nearest entry on one side, "<" or ">", of an id."""
    order = "DESC" if side == "<" else "ASC"
    return f"(SELECT {what} FROM {_ENTRIES} WHERE id {side} {id} ORDER BY id {order} LIMIT 1 OFFSET {skip})"


def _is_sound(side: str, back: str) -> str:
    """SQL: on one side of an absent id, the nearest entry is its row's, is in order, and leads back to the other."""
    return f"""coalesce((
        SELECT near IS (SELECT id FROM sequences WHERE key = near_key)
            AND coalesce({_beside("column1", side, skip=1)} {side} near, 1)
            AND {_beside("near", back)} IS {_beside("column1", back)}
        FROM {_beside("column1", side, "id AS near, key AS near_key")}
    ), 1)"""


@cache
def _lookup(count: int, is_new: bool) -> str:
    """For each wanted id: its key if it has one, and whether that can be believed.

    A search ends between two entries that it has compared. If a changed entry or pointer has misled it, then
    one of those two is wrong or out of place.
    """
    is_absent = "1" if is_new else f"{_is_sound('<', '>')} AND {_is_sound('>', '<')}"
    return f"""
        SELECT column1, hit.key, CASE WHEN hit.key IS NULL THEN {is_absent}
            ELSE column1 IS (SELECT id FROM sequences WHERE key = hit.key) END
        FROM (VALUES {", ".join(["(?)"] * count)}) LEFT JOIN sequences AS hit INDEXED BY {INDEX} ON hit.id = column1
        WHERE column1 IS NOT NULL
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


def keys_of(connection: Connection, stored_ids: list[Id], is_new: bool = False) -> dict[Id, int]:
    """The key of each canonical id that is stored. `is_new` says that this transaction wrote every entry."""
    found: dict[Id, int] = {}
    for start in range(0, len(stored_ids), 256):
        some = stored_ids[start : start + 256]
        if len(some) > 2 and len(set(map(type, some))) == 1:
            ends = [min(some), max(some)]
            if not connection.read(_ANY_BETWEEN, *ends):  # all fall into one gap, as ascending ids do
                some = ends
        count = 1 if len(some) == 1 else 16 if len(some) <= 16 else 256
        for id, key, is_sound in connection.read(_lookup(count, is_new), *some, *[None] * (count - len(some))):
            if not is_sound:
                raise _broken(connection)
            if key is None:
                insist_on_complete(connection)
            else:
                found[id] = key
    return found
