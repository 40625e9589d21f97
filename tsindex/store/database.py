"""Transactions on one index.

A transaction is a function that is called with a connection, and not a `with` block: Ctrl-C can land between a
context manager's `__enter__` and its block, which would leave the locks held.
"""

import os
import tempfile
import time
from collections.abc import Callable
from threading import get_ident
from typing import TypeVar

from tsindex.errors import StorageError
from tsindex.store import schema
from tsindex.store.connection import Connection, Damaged, create_engine
from tsindex.store.file_pool import FilePool, moved_error
from tsindex.store.pool import Loan, MemoryPool, Pool

Result = TypeVar("Result")

MEMORY = ":memory:"
LONG_WRITE = 0.02  # seconds
YIELD_TIME = 0.002  # seconds after a long write in which the lock stays free, for a waiting writer to find


def readonly_error(path: str) -> StorageError:
    return StorageError(f"{path} was opened with readonly=True; open it without to write")


class Database:
    """One handle on an SQLite file. Safe to share between threads."""

    def __init__(self, path: str, *, readonly: bool, timeout: float) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self.file = None if path == MEMORY else os.path.realpath(path)
        self.closed = False
        self.inode: int | None = None  # if set, writes to any other file at the path are refused
        self.check_format: Callable[[Connection], str] | None = None  # gives the revision, or refuses the file
        self._pool: Pool = MemoryPool(path, timeout) if self.file is None else FilePool.of(self.file, timeout, self)
        self._next_write = 0.0

    def read(self, work: Callable[[Connection], Result]) -> Result:
        """Call `work` with a connection that sees one snapshot."""
        writer = self._pool.writer
        if writer and writer.thread == get_ident() and not writer.in_wal_mode():
            # A read from a write's iterator. Without a log, no other connection could get in.
            try:
                return work(writer)
            except Damaged as error:
                raise StorageError(f"cannot search {self.path} from inside an add that replaces sequences") from error

        def transaction(connection: Connection) -> Result:
            if self.file:
                connection.on_driver("BEGIN")
            if self.check_format and connection.revision is None:
                connection.revision = self.check_format(connection)
            return work(connection)

        return self._with_connection(transaction, write=False)

    def write(self, work: Callable[[Connection], Result], wal: Callable[[Connection], bool] | None = None) -> Result:
        """Call `work` in the one writer's transaction, which is on disk when this returns.

        `wal` tells whether the file is to be in WAL mode.
        """

        def transaction(connection: Connection) -> Result:
            self._begin_write(connection, wal)
            start = time.monotonic()
            result = work(connection)
            self._pool.commit(connection)
            end = time.monotonic()
            self._next_write = end + YIELD_TIME if end > start + LONG_WRITE else 0.0
            return result

        return self._as_writer(transaction)

    def rewrite(self, fill: Callable[[Connection, Connection], None], wal: Callable[[Connection], bool]) -> None:
        """Replace the whole database, in one transaction, with what `fill(old, new)` puts into an empty one."""

        def transaction(connection: Connection) -> None:
            self._begin_write(connection, wal)
            connection.on_driver("ROLLBACK")  # the writer's lock stays
            with tempfile.TemporaryDirectory(prefix="tsindex-", dir=os.environ.get("SQLITE_TMPDIR")) as folder:
                file = os.path.abspath(f"{folder}/draft.db")
                draft = Connection(create_engine(file), self.path, 0)
                draft.file = file
                try:
                    for setting in (f"page_size={schema.PAGE_SIZE}", "synchronous=OFF"):
                        draft.on_driver(f"PRAGMA {setting}")
                    fill(connection, draft)
                    self._pool.overwrite(connection, draft)
                finally:
                    draft.close()

        self._as_writer(transaction)

    def with_write_lock(self, work: Callable[[], Result]) -> Result:
        """Call `work` as the one writer, and write nothing."""

        def transaction(connection: Connection) -> Result:
            connection.on_driver("BEGIN IMMEDIATE")
            return work()

        return self._as_writer(transaction)

    def _begin_write(self, connection: Connection, wal: Callable[[Connection], bool] | None) -> None:
        if self.inode is not None and self.inode != self.current_inode():
            raise moved_error(self.path)
        if self.check_format is None:
            connection.on_driver(f"PRAGMA page_size={schema.PAGE_SIZE}")  # for a file that is still empty
        elif connection.revision != schema.REVISION:
            connection.on_driver("BEGIN")
            connection.revision = self.check_format(connection)
            connection.on_driver("ROLLBACK")
            if connection.revision != schema.REVISION:
                raise moved_error(self.path)
        self._pool.begin_write(connection, bool(wal and self.file and (connection.in_wal_mode() or wal(connection))))

    def state_mark(self) -> tuple | None:
        """See `Pool.state_mark`."""
        return None if self.closed else self._pool.state_mark()

    def current_inode(self) -> int | None:
        """Of the file that the latest call has used."""
        return self._pool.file.main.inode if isinstance(self._pool, FilePool) and self._pool.file else None

    def _as_writer(self, transaction: Callable[[Connection], Result]) -> Result:
        if self.readonly:
            raise readonly_error(self.path)
        writer = self._pool.writer
        if writer and writer.thread == get_ident():
            raise StorageError(f"cannot write to {self.path} from inside another write to it")
        if self._next_write:
            time.sleep(max(0.0, self._next_write - time.monotonic()))
        return self._with_connection(transaction, write=True)

    def _with_connection(self, transaction: Callable[[Connection], Result], write: bool) -> Result:
        if self.closed:
            raise StorageError(f"the index {self.path} is closed")
        loan = Loan(self.timeout)
        try:
            return transaction(self._pool.acquire(loan, self.path, write))
        finally:
            try:
                self._pool.release(loan)
            except KeyboardInterrupt:
                self._pool.release(loan)
                raise
            if self.closed:  # by another thread, meanwhile
                self.close()

    def close(self, tidy: bool = True) -> None:
        """Close the connections. With `tidy`, leave one plain file unless others are using it."""
        self.closed = True
        if isinstance(self._pool, FilePool):
            self._pool.handles.discard(self)
        self._pool.close(self.path, tidy)
