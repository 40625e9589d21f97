"""The connections to one index file, its journal and its transactions.

A closed index uses a rollback journal, so it is one file that reads from anywhere. The first write switches
to a write-ahead log, so that searches go on beside it, and the last connection to close switches back.
"""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import sqlalchemy

from tsindex.errors import StorageError
from tsindex.store.connection import Busy, Connection, Unwritable

MEMORY = ":memory:"
LOG_BYTES = 4 << 20  # a longer log is copied into the file

_open: "weakref.WeakSet[Database]" = weakref.WeakSet()


def _before_fork() -> None:
    # A child inherits SQLite's record of its locks but not the locks, so no connection may cross a fork.
    for database in list(_open):
        database.drop_idle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


class Database:
    """Lends a connection to each transaction. Safe to share between threads."""

    def __init__(self, path: str, *, readonly: bool, timeout: float, create: bool = False) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self.closed = False
        self._file = None if path == MEMORY else Path(path).resolve()
        self._options = {"mode": "rwc" if create else "rw"}
        self._idle: list[Connection] = []
        self._writer: int | None = None  # the thread that is inside a write
        self._turn: AbstractContextManager = nullcontext() if self._file else threading.RLock()
        self._engine = self._make_engine()
        self._only = None if self._file else self._connect()  # an index in memory is its one connection
        _open.add(self)

    def _make_engine(self) -> sqlalchemy.Engine:
        name = self._file.as_uri() if self._file else "file::memory:"
        options = {"uri": "true", **self._options} if self._file else {"uri": "true"}
        return sqlalchemy.create_engine(
            sqlalchemy.URL.create("sqlite", database=name, query=options),
            poolclass=sqlalchemy.NullPool,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            connect_args={"timeout": self.timeout, "check_same_thread": False},
        )

    def _connect(self) -> Connection:
        connection = Connection(self._engine, self.path)
        try:
            for setting in (
                "trusted_schema=OFF", "cell_size_check=ON", "synchronous=EXTRA", "fullfsync=ON",
                "cache_size=-8192", "wal_autocheckpoint=0", f"journal_size_limit={LOG_BYTES}",
            ):  # fmt: skip
                connection.read(f"PRAGMA {setting}")
        except StorageError as error:
            connection.close()
            if not isinstance(error, Unwritable) or "immutable" in self._options or self._has_journal():
                raise
            # Left in log mode with no log, in a folder where none can be made: the file alone is whole.
            self._options["immutable"] = "1"
            self._engine = self._make_engine()
            return self._connect()
        return connection

    def _has_journal(self) -> bool:
        return any(os.path.exists(f"{self._file}-{kind}") for kind in ("wal", "journal"))

    @contextmanager
    def connection(self, begin: str | None = "BEGIN") -> Iterator[Connection]:
        """A connection that sees one snapshot. Whatever it leaves uncommitted is rolled back."""
        with self._turn:
            if self.closed:
                raise StorageError(f"the index {self.path} is closed")
            if self._only and self._only.driver.in_transaction:  # a read from inside a write's iterator
                yield self._only
                return
            try:
                connection = self._only or self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                if begin:
                    connection.read(begin)
                yield connection
            finally:
                if connection.end() and not self._only:
                    self._idle.append(connection)
                    if self.closed:
                        self.close()

    @contextmanager
    def writing(self, wal: bool) -> Iterator[Connection]:
        """The one writer's transaction, which is on disk when the block ends."""
        if self.readonly:
            raise StorageError(f"{self.path} was opened with readonly=True; open it without to write")
        if self._writer == threading.get_ident():
            raise StorageError(f"cannot write to {self.path} from inside another write to it")
        with self.connection(None) as connection:
            self._wait_for(connection, *(["PRAGMA journal_mode=WAL"] if wal else []), "BEGIN IMMEDIATE")
            try:
                self._writer = threading.get_ident()
                yield connection
            finally:
                self._writer = None
            connection.read("COMMIT")
        self._checkpoint()

    def _wait_for(self, connection: Connection, *statements: str) -> None:
        """Run statements that need the lock. Waiting here, and not inside SQLite, lets Ctrl-C through."""
        deadline = time.monotonic() + self.timeout
        with self._impatient(connection):
            for statement in statements:
                while True:
                    try:
                        connection.read(statement)
                        break
                    except Busy:
                        if time.monotonic() > deadline:
                            raise
                        time.sleep(0.001)

    @contextmanager
    def _impatient(self, connection: Connection, milliseconds: int = 50) -> Iterator[None]:
        connection.read(f"PRAGMA busy_timeout={milliseconds}")
        try:
            yield
        finally:
            connection.read(f"PRAGMA busy_timeout={int(self.timeout * 1000)}")

    def _checkpoint(self) -> None:
        """Copy a long log into the file. The commit is safe already, so failing here loses nothing."""
        with suppress(OSError, StorageError):
            size = os.path.getsize(f"{self._file}-wal") if self._file else 0
            if size <= LOG_BYTES:
                return
            with self.connection(None) as guard, self.connection(None) as copier, self._impatient(guard, 0):
                # SQLite before 3.51.3 can corrupt a file when a write overlaps another connection's
                # checkpoint (sqlite.org/wal.html, "WAL-reset bug"). Holding the write lock rules that out.
                guard.read("BEGIN IMMEDIATE")
                copier.read("PRAGMA wal_checkpoint(PASSIVE)")
                guard.read("ROLLBACK")
                if size > 4 * LOG_BYTES:
                    guard.read("PRAGMA user_version=0")  # any write now restarts the log and shortens it

    def vacuum(self) -> None:
        """Give the file's free pages back."""
        with self.connection(None) as connection:
            self._wait_for(connection, "VACUUM")
        self._checkpoint()

    def drop_idle(self, keep: int = 0) -> None:
        with suppress(IndexError):
            while len(self._idle) > keep:
                self._idle.pop().close()

    def close(self, tidy: bool = True) -> None:
        """Close the connections. With `tidy`, leave log mode unless another connection is using the file."""
        self.closed = True
        if self._only:
            with self._turn:
                self._only.close()
        self.drop_idle(keep=1)
        with suppress(IndexError):
            last = self._idle.pop()
            with suppress(StorageError):
                last.read("PRAGMA busy_timeout=0")
                if tidy:
                    last.read("PRAGMA schema_version")  # notices a log that another connection began
                    last.read("PRAGMA journal_mode=DELETE")
            last.close()
