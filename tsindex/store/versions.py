"""Making an index file, recognising one, and bringing an older one up to date."""

import os
from pathlib import Path

from tsindex.errors import InputError, NotFound, StorageError
from tsindex.settings import Settings
from tsindex.store import schema, state
from tsindex.store.connection import FAILURES, Connection, Damaged, explain
from tsindex.store.database import MEMORY, Database


def connect(
    path: str, *, readonly: bool, timeout: float, create: Settings | None = None
) -> tuple[Database, bool]:
    """Open the index at `path`, or with `create` make it if there is none. Also tells whether it is new."""
    if os.path.isdir(path):
        raise InputError(
            f"{path} is a folder, not an index file; tsindex.cluster.open reads a folder of shards"
        )
    if create is None and (path == MEMORY or not os.path.exists(path)):
        raise NotFound(f"there is no index at {path}; tsindex.create or `tsindex add` makes one")
    database = Database(path, readonly=readonly, timeout=timeout, create=create is not None)
    try:
        made = create is not None and _make(database, create)
        _recognise(database)
    except BaseException as error:
        database.close(tidy=False)
        if isinstance(error, Damaged) and "disk image" in str(error):
            raise Damaged(
                f"{path} is truncated, or its first page is damaged; copy it again or restore it from a copy"
            ) from error
        raise
    return database, made


def _is_blank(connection: Connection) -> bool:
    return connection.read("PRAGMA schema_version") == [(0,)]


def _make(database: Database, settings: Settings) -> bool:
    with database.connection(None) as connection:
        if not _is_blank(connection):
            return False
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
    path = database.path
    with database.connection() as connection:
        if _is_blank(connection):
            raise StorageError(f"{path} is not a tsindex index: it is empty")
        if connection.read("PRAGMA application_id") != [(schema.APPLICATION_ID,)]:
            raise StorageError(f"{path} is not a tsindex index: it is another program's SQLite database")
        if path != MEMORY and os.path.getsize(path) % 512:
            raise Damaged(f"{path} is truncated; copy it again or restore it from a copy")
        revisions = [row[0] for row in connection.read(schema.sql(schema.version.select()))]
        if len(revisions) != 1:
            raise connection.damaged("it does not state its format")
    if revisions != [schema.REVISION]:
        _upgrade(database, revisions[0])


def migrations_folder() -> Path:
    """The migrations inside an installed package, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_migrations" if (package / "_migrations").is_dir() else package.parent / "migrations"


def _upgrade(database: Database, revision: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    if revision not in {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}:
        raise StorageError(
            f"{database.path} was written by a newer version of tsindex (format {revision!r}); upgrade tsindex"
        )
    with database.writing(wal=False) as connection:
        config.attributes["connection"] = connection.core
        command.upgrade(config, "head")
