"""One SQLite connection, how it waits for locks, and SQLite's errors in a user's terms."""

import ctypes
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from tsindex.errors import StorageError, argument


class Busy(StorageError):
    """Another connection holds the lock."""


class Damaged(StorageError):
    """Stored bytes are not what was written."""


class Unwritable(StorageError):
    """The file or its folder cannot be opened for writing."""


class DiskError(StorageError):
    """The disk is full or failing."""


# A damaged schema can make the driver fail while it decodes SQLite's own message.
DRIVER_ERRORS = (sqlite3.Error, DBAPIError, UnicodeDecodeError)
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
ROWS_PER_GROUP = 16


def _code(error: BaseException) -> int:
    return getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF


def busy_error(path: str, holder: str = "another writer") -> Busy:
    return Busy(f"{path} is locked by {holder}; try again when it is done, or raise ", argument("timeout", "="))


def storage_error(error: BaseException, path: str) -> StorageError:
    """The error to raise for one of DRIVER_ERRORS."""
    cause = getattr(error, "orig", error)
    code = _code(cause)
    if code in _LOCKED:
        return busy_error(path)
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return Unwritable(f"cannot use {path}: {cause}; check that its folder exists, and the permissions")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return DiskError(f"cannot use {path}: {cause}; check the disk and its free space")
    if code == sqlite3.SQLITE_TOOBIG:
        return StorageError(f"a value is too large for {path}: {cause}")
    return Damaged(f"{path} is damaged ({cause!s:.200}); run check, or restore it from a copy")


def forked_error(path: str) -> StorageError:
    return StorageError(
        f"this process was forked in the middle of a call on {path}, and cannot use it; "
        "start the process before that call, or with the 'spawn' method"
    )


def back_off() -> None:
    """Sleep for a random time of up to a millisecond, so that two processes do not retry in step."""
    time.sleep(os.urandom(1)[0] / 256_000)


def wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    """Poll `condition` for up to `timeout` seconds, and tell whether it came true. Ctrl-C ends the wait."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        back_off()
    return True


def create_engine(path: str | None, **options: str) -> sqlalchemy.Engine:
    """An engine without a pool, for an absolute path or, with None, for a database in memory."""
    url = sqlalchemy.URL.create("sqlite", database=file_uri(path), query={"uri": "true", **options})
    engine = sqlalchemy.create_engine(
        url,
        poolclass=sqlalchemy.NullPool,
        pool_reset_on_return=None,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": 0, "check_same_thread": False},
    )
    # SQLAlchemy closes a connection that Ctrl-C interrupts, which would be the end of an index in memory.
    sqlalchemy.event.listen(engine, "handle_error", lambda context: setattr(context, "is_disconnect", False))
    return engine


def file_uri(path: str | PurePath | None) -> str:
    """SQLite's URI of an absolute path. It refuses a host, so a Windows share becomes file:////server/share."""
    if path is None:
        return "file::memory:"
    posix = (PurePath(path) if isinstance(path, str) else path).as_posix()
    return "file://" + ("" if posix.startswith("/") else "/") + quote(os.fsencode(posix), safe="/:")


class _Abandoned:
    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        raise forked_error(self._path)


class Connection:
    """A SQLAlchemy connection in autocommit mode, on which the caller issues BEGIN and COMMIT."""

    def __init__(self, engine: sqlalchemy.Engine, path: str, timeout: float) -> None:
        self.path = path  # as the user gave it, for messages
        self.file: str | None = None  # the absolute path; None in memory
        self.file_signature: Any = None  # the file's inode, time of change and header when it was opened
        self.timeout = timeout  # seconds that a statement waits for a lock
        self.thread: int | None = None  # that has borrowed it
        self.reusable = True
        self.closed = False
        self.revision: str | None = None  # the file's format, once it has been recognised as an index
        self.passed_checks: set[str] = set()  # slow checks that the file has passed, shared by its connections
        self._read_lock = threading.RLock()  # the threads of one call may read at once, and share cached statements
        try:
            self.core: Any = engine.connect()
        except DRIVER_ERRORS as error:
            raise storage_error(error, path) from error
        self.driver: Any = self.core.connection.driver_connection

    def execute(self, statement: sqlalchemy.Executable, parameters: Any = None) -> list[Any]:
        """Run a Core statement inside a transaction, and return its rows."""
        try:
            result = self.core.execute(statement, parameters)
            return result.all() if result.returns_rows else []
        except DRIVER_ERRORS as error:
            raise storage_error(error, self.path) from error

    def stream(self, statement: sqlalchemy.Executable, batch_bytes: int) -> Iterator[list[tuple]]:
        """The rows of a Core statement, in batches whose text and blobs come to about `batch_bytes`."""
        batch: list[tuple] = []
        size = 0
        try:
            with self.core.execute(statement) as result:
                for row in result:
                    batch.append(tuple(row))
                    size += sum(len(value) if isinstance(value, bytes | str) else 8 for value in row)
                    if size >= batch_bytes:
                        yield batch
                        batch, size = [], 0
        except DRIVER_ERRORS as error:
            raise storage_error(error, self.path) from error
        yield batch

    def execute_many(self, compiled: str, rows: list[Any]) -> None:
        """Run a statement from `schema.compile` once for each tuple of parameters."""
        try:
            if rows:
                self.core.exec_driver_sql(compiled, rows)
        except DRIVER_ERRORS as error:
            raise storage_error(error, self.path) from error

    def on_driver(self, sql: str, *parameters: Any) -> list[Any]:
        """Run SQL straight on the driver, waiting for locks.

        This is for what Core cannot express (PRAGMA, BEGIN), and for the compiled statements of a query's hot path.
        """
        deadline = 0.0
        while True:
            try:
                with self._read_lock:
                    return self.driver.execute(sql, parameters).fetchall()
            except DRIVER_ERRORS as error:
                deadline = deadline or time.monotonic() + self.timeout
                if _code(error) not in _LOCKED or time.monotonic() >= deadline:
                    raise storage_error(error, self.path) from error
            back_off()  # waiting here, and not inside SQLite, lets Ctrl-C through

    def leading_rows(self, is_enough: Callable[[list[Any]], bool], sql: str, *parameters: Any) -> list[Any]:
        """The rows of a compiled statement inside a transaction, until `is_enough` holds for the latest few."""
        found = []
        try:
            with self._read_lock, closing(self.driver.execute(sql, parameters)) as cursor:
                while group := cursor.fetchmany(ROWS_PER_GROUP):
                    found += group
                    if is_enough(group):
                        break
            return found
        except DRIVER_ERRORS as error:
            raise storage_error(error, self.path) from error

    def interruptibly(self, sql: str, *parameters: Any) -> list[Any]:
        """`on_driver` for a statement that goes through the whole file, during which Ctrl-C should work."""
        try:
            self.driver.set_progress_handler(lambda: None, 10_000)  # Python handles signals on entering it
            return self.on_driver(sql, *parameters)
        except StorageError as error:
            if _code(error.__cause__ or error) == sqlite3.SQLITE_INTERRUPT:  # the driver swallows the real one
                raise KeyboardInterrupt from None
            raise
        finally:
            self.driver.set_progress_handler(None, 0)

    def pragma(self, name: str) -> Any:
        """The value of a PRAGMA that gives one."""
        return self.on_driver(f"PRAGMA {name}")[0][0]

    def size(self) -> int:
        """The bytes of the file, with its log copied in."""
        return self.pragma("page_count") * self.pragma("page_size")

    def in_wal_mode(self) -> bool:
        """Whether the file used a write-ahead log when this connection last read it."""
        return self.pragma("journal_mode") == "wal"

    def copy_to(self, target: "Connection") -> None:
        """Replace all of `target` with this database, in one transaction of SQLite's backup API."""
        deadline = time.monotonic() + target.timeout

        def give_up_if_locked(status: int, remaining: int, total: int) -> None:
            if status in _LOCKED and time.monotonic() >= deadline:
                raise busy_error(target.path, "a long read")

        try:
            self.driver.backup(target.driver, pages=1024, progress=give_up_if_locked, sleep=0.001)
        except DRIVER_ERRORS as error:
            raise storage_error(error, target.path) from error

    def rollback(self) -> bool:
        """Roll back whatever is open, and tell whether the connection can be used again."""
        try:
            self.driver.rollback()
        except (sqlite3.Error, StorageError):
            return False
        return self.reusable

    def close(self) -> None:
        with suppress(*DRIVER_ERRORS, StorageError):
            self.core.close()
        self.closed = True

    def abandon(self) -> None:
        """In a forked child, never touch it again, even at exit: a rollback would undo the parent's work."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self.core, self.driver)))
        self.core = self.driver = _Abandoned(self.path)
        self._read_lock = threading.RLock()
        self.closed = True

    def damaged(self, what: str, derived: bool = False) -> Damaged:
        """The error for stored data that fails its check."""
        remedy = "reindex rebuilds it" if derived else "restore the file from a copy"
        return Damaged(f"{self.path} is damaged: {what}; {remedy}")
