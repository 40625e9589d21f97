"""Making an index file, recognising one, and bringing an older one up to date."""

import os
import re
import struct
from pathlib import Path

from tsindex.errors import InputError, NotFound, StorageError
from tsindex.settings import Settings
from tsindex.store import schema, state
from tsindex.store.connection import FAILURES, Connection, Damaged, explain
from tsindex.store.database import MEMORY, Database

MAGIC = b"SQLite format 3\0"
HEADER = struct.Struct(">16xH10xI36xI28x")  # page size, pages, application id


def connect(path: str, *, readonly: bool, timeout: float, create: Settings | None = None) -> tuple[Database, bool]:
    """Open the index at `path`, or with `create` make it if there is none. Also tells whether it is new."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, not an index file; tsindex.cluster.open reads a folder of shards")
    if create is None and (path == MEMORY or not os.path.exists(path)):
        raise NotFound(f"there is no index at {path}; tsindex.create or `tsindex add` makes one")
    if path != MEMORY and os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is a pipe or a device, not an index file")
    database = Database(path, readonly=readonly, timeout=timeout, create=create is not None)
    try:
        made = create is not None and _make(database, create)
        _recognise(database)
    except BaseException as error:
        database.close(tidy=False)
        if isinstance(error, Damaged) and error.__cause__ and (reason := _why_unreadable(path)):
            raise reason from error
        raise
    if database.file:
        database.file.pin()
    return database, made


def _foreign(path: str, what: str = "another program's SQLite database") -> StorageError:
    return StorageError(f"{path} is not a tsindex index: it is {what}")


def _truncated(path: str) -> Damaged:
    return Damaged(f"{path} is truncated; copy it again or restore it from a copy")


def _why_unreadable(path: str) -> StorageError | None:
    """What the header says of a file that SQLite refuses. Opening any other would drop this process's locks."""
    with open(path, "rb") as file:
        head = file.read(HEADER.size)
    if len(head) < HEADER.size:
        return _truncated(path) if MAGIC.startswith(head[: len(MAGIC)]) else _foreign(path, "not an SQLite file")
    page_size, pages, application = HEADER.unpack(head)
    if application != schema.APPLICATION_ID:
        return _foreign(path) if head.startswith(MAGIC) else _foreign(path, "not an SQLite file")
    return _truncated(path) if os.path.getsize(path) < pages * page_size else None


def _is_blank(connection: Connection) -> bool:
    # Reading comes first: it undoes a `create` that was killed.
    unused = connection.read("PRAGMA schema_version") == [(0,)]
    return unused and (connection.path == MEMORY or not os.path.getsize(connection.path))


def _make(database: Database, settings: Settings) -> bool:
    with database.connection() as connection:
        if not _is_blank(connection):
            return False
    with database.connection(None) as connection:
        connection.read(f"PRAGMA page_size={schema.PAGE_SIZE}")
    with database.writing(wal=False) as connection:
        if not _is_blank(connection):  # another process came first
            return False
        connection.read(f"PRAGMA application_id={schema.APPLICATION_ID}")
        try:
            schema.metadata.create_all(connection.core, checkfirst=False)
            connection.core.execute(schema.version.insert().values(version_num=schema.REVISION))
        except FAILURES as error:
            raise explain(error, database.path) from error
        state.write(connection, state.Ledger(settings), state.Manifest())
    return True


def _recognise(database: Database) -> None:
    path, file = database.path, database.file
    with database.connection() as connection:
        if _is_blank(connection):
            raise _foreign(path, "empty")
        if not connection.size():  # SQLite takes a file of one byte for an empty one
            raise _foreign(path, "not an SQLite file")
        if connection.read("PRAGMA application_id") != [(schema.APPLICATION_ID,)]:
            raise _foreign(path)
        # SQLite reads a last page that is cut short as if zeros followed. With a log, the page may be in there.
        if file and os.path.getsize(path) < connection.size() and not file.log_size():
            raise _truncated(path)
        revisions = [str(row[0]) for row in connection.read(schema.sql(schema.version.select()))]
        if len(revisions) != 1 or not re.fullmatch("[0-9]{4}", revisions[0]):
            raise connection.damaged("it does not state its format")
        if revisions == [schema.REVISION]:
            return _check_tables(connection)
    _upgrade(database, revisions[0])


def _check_tables(connection: Connection) -> None:
    """A table's definition has no checksum, and a changed type would convert what is stored in it."""
    for name, table in schema.metadata.tables.items():
        found = [row[1:3] for row in connection.read(f"PRAGMA table_info({name})")]
        if found != [(column.name, str(column.type)) for column in table.columns]:
            raise connection.damaged(f"its table {name!r} has other columns than it should")


def migrations_folder() -> Path:
    """The migrations inside an installed package, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_migrations" if (package / "_migrations").is_dir() else package.parent / "migrations"


def _upgrade(database: Database, revision: str) -> None:
    path = database.path
    if revision > schema.REVISION:
        raise StorageError(f"{path} was written by a newer version of tsindex (format {revision}); upgrade tsindex")
    if database.readonly:
        raise StorageError(f"{path} has the older format {revision}; open it once without readonly to upgrade it")
    from alembic import command, config, util

    options = config.Config()
    options.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    with database.writing(wal=False) as connection:
        options.attributes["connection"] = connection.core
        if not connection.core.in_transaction():
            connection.core.begin()  # or alembic would commit each migration by itself
        try:
            command.upgrade(options, schema.REVISION)
        except FAILURES as error:
            raise explain(error, path) from error
        except util.CommandError as error:
            raise connection.damaged(f"there is no format {revision}") from error
