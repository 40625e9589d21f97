"""SQLite's own view of the file's pages, and starting afresh with those that hold derived data."""

from contextlib import suppress

from tsindex.store import ids, parts
from tsindex.store.connection import Connection, Damaged

DERIVED_TREES = ("parts", "sqlite_autoindex_parts_1", "sqlite_autoindex_chunks_1", ids.INDEX)


def integrity(connection: Connection) -> list[str]:
    """What SQLite itself finds wrong with the file's pages and indexes."""
    reports = connection.read_slowly("PRAGMA integrity_check(20)")
    return [line for (report,) in reports for line in str(report).splitlines() if line != "ok" and "***" not in line]


def _has_sound_pages(connection: Connection) -> bool:
    with suppress(Damaged):
        return connection.read_slowly("PRAGMA quick_check(1)") == [("ok",)]
    return False


def _replant(connection: Connection) -> None:
    """Give each derived tree an empty root. Emptying a damaged one would fail, or free pages that hold values."""
    connection.reusable, connection.has_leaked = False, True
    for number in range(len(DERIVED_TREES)):
        connection.read(f"CREATE TABLE seedling_{number} (id UNIQUE)")
    connection.read("PRAGMA writable_schema=ON")
    for number, name in enumerate(DERIVED_TREES):
        connection.read(
            "UPDATE sqlite_master AS tree SET rootpage = "
            "(SELECT rootpage FROM sqlite_master WHERE tbl_name = ? AND type = tree.type) WHERE name = ?",
            f"seedling_{number}",
            name,
        )
        connection.read("DELETE FROM sqlite_master WHERE tbl_name = ?", f"seedling_{number}")
    connection.read("PRAGMA writable_schema=RESET")


def clear_derived(connection: Connection) -> None:
    """Rebuild SQLite's indexes, and drop every part and the state, which the commit writes anew."""
    if not _has_sound_pages(connection):
        _replant(connection)
    parts.delete_all(connection)
    connection.read("DELETE FROM state")
    connection.read_slowly("REINDEX")
