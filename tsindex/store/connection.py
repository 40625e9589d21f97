"""One connection: its waiting for locks, its journal, and SQLite's errors put in a user's terms."""

import ctypes
import os
import sqlite3
import time
from contextlib import suppress
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from tsindex.errors import StorageError


class Busy(StorageError):
    """Another connection holds the lock."""


class Damaged(StorageError):
    """Stored bytes are not what was written."""


class Unwritable(StorageError):
    """The file or its folder cannot be opened for writing."""


# A damaged schema can make the driver fail while it decodes SQLite's own message.
FAILURES = (sqlite3.Error, DBAPIError, UnicodeDecodeError)
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explain(error: BaseException, path: str) -> StorageError:
    """The error to raise for one of FAILURES."""
    cause = getattr(error, "orig", error)
    code = _code(cause)
    if code in _LOCKED:
        return Busy(f"{path} is locked by another writer; try again when it is done, or raise timeout=")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return Unwritable(f"cannot use {path}: {cause}; check that its folder exists, and the permissions")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return StorageError(f"cannot use {path}: {cause}; check the disk and its free space")
    if code == sqlite3.SQLITE_TOOBIG:
        return StorageError(f"a value is too large for {path}: {cause}")
    return Damaged(f"{path} is damaged ({cause!s:.200}); run check, or restore it from a copy")


def forked_error(path: str) -> StorageError:
    return StorageError(
        f"this process was forked in the middle of a call on {path}, and cannot use it; "
        "start the process before that call, or with the 'spawn' method"
    )


def pause() -> None:
    """Sleep for up to a millisecond. The chance keeps two processes from retrying in step."""
    time.sleep(os.urandom(1)[0] / 256_000)


class _Abandoned:
    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        raise forked_error(self._path)


class Connection:
    """A SQLAlchemy connection in autocommit mode, on which the caller issues BEGIN and COMMIT."""

    def __init__(self, engine: sqlalchemy.Engine, path: str, patience: float) -> None:
        self.path = path
        self.patience = patience  # seconds that a statement waits for a lock
        self.thread: int | None = None  # that has borrowed it
        self.reusable, self.closed = True, False
        self.ids_counted = False  # whether the index of ids has been found complete
        self.has_leaked = False  # whether this transaction has left pages that only VACUUM gets back
        try:
            self.core: Any = engine.connect()
        except FAILURES as error:
            raise explain(error, path) from error
        self.driver: Any = self.core.connection.driver_connection

    def read(self, statement: str, *parameters: Any) -> list[Any]:
        """Run a compiled statement straight on the driver: a small query has microseconds to spend."""
        deadline = 0.0
        while True:
            try:
                return self.driver.execute(statement, parameters).fetchall()
            except FAILURES as error:
                deadline = deadline or time.monotonic() + self.patience
                if _code(error) not in _LOCKED or time.monotonic() >= deadline:
                    raise explain(error, self.path) from error
            pause()  # waiting here, and not inside SQLite, lets Ctrl-C through

    def read_slowly(self, statement: str) -> list[Any]:
        """`read` for a statement that goes through the whole file, during which Ctrl-C should work."""
        try:
            self.driver.set_progress_handler(lambda: None, 10_000)  # Python handles signals on entering it
            return self.read(statement)
        except StorageError as error:
            if _code(error.__cause__ or error) == sqlite3.SQLITE_INTERRUPT:  # the driver swallows the real one
                raise KeyboardInterrupt from None
            raise
        finally:
            self.driver.set_progress_handler(None, 0)

    def write(self, statement: str, rows: list[Any]) -> None:
        """Run a compiled statement once for each tuple of parameters."""
        try:
            if rows:
                self.core.exec_driver_sql(statement, rows)
        except FAILURES as error:
            raise explain(error, self.path) from error

    def size(self) -> int:
        """Of the file in bytes, with its log copied in."""
        return self.read("PRAGMA page_count")[0][0] * self.read("PRAGMA page_size")[0][0]

    def has_log(self) -> bool:
        """Whether the file was in log mode when this connection last read it."""
        return self.read("PRAGMA journal_mode") == [("wal",)]

    def begin_write(self, wal: bool) -> None:
        """Become the one writer, with `wal` in log mode if the file system allows that."""
        self.read("BEGIN IMMEDIATE")
        while wal and not self.has_log():  # a loop, since a connection that closes may switch straight back
            wal = self._start_log()
            self.read("BEGIN IMMEDIATE")

    def _start_log(self) -> bool:
        # The switch needs the file to itself. In exclusive mode a failed attempt keeps its claim, so new
        # searches wait and the running ones drain; otherwise overlapping searches would starve it.
        reusable, self.reusable = self.reusable, False
        self.read("PRAGMA locking_mode=EXCLUSIVE")
        self.read("ROLLBACK")
        try:
            self.read("BEGIN EXCLUSIVE")
        except Busy as error:
            raise Busy(f"{self.path} is locked by a long read; try again when it is done, or raise timeout=") from error
        self.read("ROLLBACK")
        self.read("PRAGMA locking_mode=NORMAL")
        started = self.read("PRAGMA journal_mode=WAL") == [("wal",)]
        self.reusable = reusable
        return started

    def end(self) -> bool:
        """Roll back whatever is open, and tell whether the connection can be used again."""
        try:
            self.driver.rollback()
        except (sqlite3.Error, StorageError):
            return False
        return self.reusable

    def close(self) -> None:
        with suppress(*FAILURES, StorageError):
            self.core.close()
        self.closed = True

    def abandon(self) -> None:
        """In a forked child, never touch it again, even at exit: a rollback would undo the parent's work."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self.core, self.driver)))
        self.core = self.driver = _Abandoned(self.path)
        self.closed = True

    def damaged(self, what: str, derived: bool = False) -> Damaged:
        """The error for stored data that fails its check."""
        way = "reindex rebuilds it" if derived else "restore the file from a copy"
        return Damaged(f"{self.path} is damaged: {what}; {way}")
