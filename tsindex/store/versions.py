"""Making an index file, recognising one, and bringing an older one up to date."""

import os
import re
from pathlib import Path

from tsindex.errors import InputError, Message, NotFound, StorageError
from tsindex.settings import Settings
from tsindex.store import copies, journal, meta, schema
from tsindex.store.connection import DRIVER_ERRORS, Connection, Damaged, Unwritable, storage_error
from tsindex.store.database import MEMORY, Database
from tsindex.store.file import size_of


def connect(path: str, *, readonly: bool, timeout: float, create: Settings | None = None) -> tuple[Database, bool]:
    """Open the index at `path`, or with `create` make it if there is none. Also tells whether it is new."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, not an index file; tsindex.cluster.open reads a folder of shards")
    if create is None and (path == MEMORY or not os.path.exists(path)):
        makers = Message("tsindex.create or `tsindex add`", "`tsindex add`")
        raise NotFound(f"there is no index at {path}; ", makers, " makes one")
    if path != MEMORY and os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is a pipe or a device, not an index file")
    if path != MEMORY:
        touch(path)
    database = Database(path, readonly=readonly, timeout=timeout)
    try:
        is_new = create is not None and _create(database, create)
        revision = database.read(_revision)
        if revision != schema.REVISION and not readonly:
            database.write(_upgrade)
        database.check_format = _check_format
        database.read(lambda connection: None)
    except BaseException as error:
        database.close(tidy=False)
        if isinstance(error, Damaged) and error.__cause__ and (reason := _why_unreadable(path)):
            raise reason from error
        raise
    return database, is_new


def touch(path: str) -> None:
    """Make an empty file if there is none."""
    try:
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o666))
    except OSError as error:
        raise Unwritable(
            f"cannot use {path}: {error.strerror}; check that its folder exists, and the permissions"
        ) from error


def _foreign(path: str, what: str = "another program's SQLite database") -> StorageError:
    return StorageError(f"{path} is not a tsindex index: it is {what}")


def _truncated(path: str) -> Damaged:
    return Damaged(f"{path} is truncated; copy it again or restore it from a copy")


def _why_unreadable(path: str) -> StorageError | None:
    """What the header says of a file that SQLite refuses."""
    with open(path, "rb") as file:
        head = file.read(journal.HEADER_BYTES)
    if len(head) < journal.HEADER_BYTES:
        is_sqlite = journal.MAGIC.startswith(head[: len(journal.MAGIC)])
        return _truncated(path) if is_sqlite else _foreign(path, "not an SQLite file")
    header = journal.Header.parse(head)
    if header.application_id != schema.APPLICATION_ID:
        return _foreign(path) if head.startswith(journal.MAGIC) else _foreign(path, "not an SQLite file")
    return _truncated(path) if size_of(path) < header.pages * header.page_size else None


def _is_blank(connection: Connection) -> bool:
    # Reading comes first: it undoes a `create` that was killed.
    return connection.pragma("schema_version") == 0 and not (connection.file and size_of(connection.file))


def _create(database: Database, settings: Settings) -> bool:
    def fill(connection: Connection) -> bool:
        if not _is_blank(connection):  # another process came first
            return False
        copies.create_tables(connection)
        first = meta.IndexMeta(settings)
        first.advance(continues_run=False)
        meta.write(connection, first, meta.Manifest())
        return True

    return database.read(_is_blank) and database.write(fill)


def _revision(connection: Connection) -> str:
    """The format of an index that this version can read or upgrade. Refuses any other file."""
    path, file = connection.path, connection.file
    if _is_blank(connection):
        raise _foreign(path, "empty")
    if not connection.size():  # SQLite takes a file of one byte for an empty one
        raise _foreign(path, "not an SQLite file")
    if connection.pragma("application_id") != schema.APPLICATION_ID:
        raise _foreign(path)
    # SQLite reads a last page that is cut short as if zeros followed. With a log, the page may be in there.
    if file and not size_of(file + "-wal") and size_of(file) < connection.size():
        raise _truncated(path)
    revisions = [str(row[0]) for row in connection.execute(schema.version.select())]
    if len(revisions) != 1 or not re.fullmatch("[0-9]{4}", revisions[0]):
        raise connection.damaged("it does not state its format")
    if revisions[0] > schema.REVISION:
        raise StorageError(f"{path} was written by a newer version of tsindex (format {revisions[0]}); upgrade tsindex")
    return revisions[0]


def _check_format(connection: Connection) -> str:
    revision = _revision(connection)
    if revision not in (schema.REVISION, *schema.READABLE_REVISIONS):
        raise StorageError(
            f"{connection.path} has the older format {revision}; open it once without readonly to upgrade it"
        )
    # A table's definition has no checksum, and a changed type would convert what is stored in it.
    for name, columns in schema.column_types().items():
        if revision == "0001" and name in schema.TABLES_SINCE_0002:
            continue
        if [row[1:3] for row in connection.on_driver(f"PRAGMA table_info({name})")] != columns:
            raise connection.damaged(f"its table {name!r} has other columns than it should")
    return revision


def migrations_folder() -> Path:
    """The migrations inside an installed package, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_migrations" if (package / "_migrations").is_dir() else package.parent / "migrations"


def _upgrade(connection: Connection) -> None:
    from alembic import command, config, util

    revision = _revision(connection)
    options = config.Config()
    options.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    options.attributes["connection"] = connection.core
    if not connection.core.in_transaction():
        connection.core.begin()  # or alembic would commit each migration by itself
    connection.reusable = False
    try:
        command.upgrade(options, schema.REVISION)
    except DRIVER_ERRORS as error:
        raise storage_error(error, connection.path) from error
    except util.CommandError as error:
        raise connection.damaged(f"there is no format {revision}") from error
    connection.revision = None
