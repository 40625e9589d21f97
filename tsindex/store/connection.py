"""One connection, with SQLite's errors put in a user's terms."""

import sqlite3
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


def explain(error: BaseException, path: str) -> StorageError:
    """The error to raise for one of FAILURES."""
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Busy(f"{path} is locked by another writer; try again when it is done, or raise timeout=")
    if code == sqlite3.SQLITE_NOTADB:
        return StorageError(f"{path} is not a tsindex index: it is not an SQLite file")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return Unwritable(f"cannot use {path}: {cause}; check that its folder exists, and the permissions")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return StorageError(f"cannot use {path}: {cause}; check the disk and its free space")
    if code == sqlite3.SQLITE_TOOBIG:
        return StorageError(f"a value is too large for {path}: {cause}")
    return Damaged(f"{path} is damaged ({cause}); restore it from a copy")


class Connection:
    """A SQLAlchemy connection in autocommit mode, on which the caller issues BEGIN and COMMIT."""

    def __init__(self, engine: sqlalchemy.Engine, path: str) -> None:
        self.path = path
        try:
            self.core = engine.connect()
        except FAILURES as error:
            raise explain(error, path) from error
        self.driver: Any = self.core.connection.driver_connection

    def read(self, statement: str, *parameters: Any) -> list[Any]:
        """Run a compiled statement straight on the driver: a small query has microseconds to spend."""
        try:
            return self.driver.execute(statement, parameters).fetchall()
        except FAILURES as error:
            raise explain(error, self.path) from error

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

    def end(self) -> bool:
        """Roll back whatever is open, and tell whether the connection can be used again."""
        try:
            self.driver.rollback()
        except sqlite3.Error:  # SQLAlchemy closes a connection that Ctrl-C interrupts
            return False
        return True

    def close(self) -> None:
        self.core.close()

    def damaged(self, what: str, derived: bool = False) -> Damaged:
        """The error for stored data that fails its check."""
        way = "reindex rebuilds it" if derived else "restore the file from a copy"
        return Damaged(f"{self.path} is damaged: {what}; {way}")
