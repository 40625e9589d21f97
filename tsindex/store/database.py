"""The transactions on one index, and the upkeep of its journal.

A closed index uses a rollback journal, so it is one file that reads from anywhere. The first write switches
to a write-ahead log, so that searches go on beside it, and the last connection to close switches back.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import get_ident

from tsindex.errors import StorageError
from tsindex.store.connection import Busy, Connection, Damaged, pause
from tsindex.store.pools import LOG_BYTES, FilePool, MemoryPool, Pool

MEMORY = ":memory:"
LONG_WRITE, TURN = 0.02, 0.002  # seconds; after a long write, the lock stays free for a waiting writer to find
LOG_PATIENCE = 0.25  # seconds that a write waits for the searches which keep a long log from restarting
CLOSE_ATTEMPTS = 4


class Database:
    """Lends a connection to each transaction. Safe to share between threads."""

    def __init__(self, path: str, *, readonly: bool, timeout: float, create: bool = False) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self.closed = False
        self.file = None if path == MEMORY else FilePool(path, timeout, create)
        self._pool: Pool = self.file or MemoryPool(path, timeout)
        self._has_written = False
        self._next_turn = 0.0
        self._stuck_log = 0  # the size at which waiting last failed to restart it

    @contextmanager
    def connection(self, begin: str | None = "BEGIN") -> Iterator[Connection]:
        """A connection that sees one snapshot. Whatever it leaves uncommitted is rolled back."""
        if self.closed:
            raise StorageError(f"the index {self.path} is closed")
        pool, connection = self._pool, None
        if (writer := pool.writer) and writer.thread == get_ident() and not writer.has_log():
            # A read from a write's iterator. Without a log, no other connection could get in.
            try:
                yield writer
            except Damaged as error:
                raise StorageError(f"cannot search {self.path} from inside an add that replaces sequences") from error
            return
        try:
            connection = pool.take()
            if begin and self.file:
                connection.read(begin)
            yield connection
        finally:
            try:
                pool.give(connection)
            except KeyboardInterrupt:
                pool.give(connection)
                raise
            if self.closed:
                self.close()

    @contextmanager
    def writing(self, wal: bool) -> Iterator[Connection]:
        """The one writer's transaction, which is on disk when the block ends."""
        pool = self._pool
        if self.readonly:
            raise StorageError(f"{self.path} was opened with readonly=True; open it without to write")
        if (writer := pool.writer) and writer.thread == get_ident():
            raise StorageError(f"cannot write to {self.path} from inside another write to it")
        if self.file:
            self.file.insist_on_same_file()
        if (rest := self._next_turn - time.monotonic()) > 0:
            time.sleep(rest)
        with self.connection(None) as connection:
            connection.begin_write(wal and self.file is not None)
            start, connection.has_leaked, self._has_written = time.monotonic(), False, True
            try:
                pool.writer = connection
                yield connection
            finally:
                pool.writer = None
            connection.read("COMMIT")
            has_leaked = connection.has_leaked
        if has_leaked:
            self.vacuum()
        elif self.file and self.file.log_size() > LOG_BYTES:
            self._checkpoint(self.file)
        if (end := time.monotonic()) > start + LONG_WRITE:
            self._next_turn = end + TURN

    def _checkpoint(self, file: FilePool) -> None:
        """Copy the log into the file. The commit is safe already, so failing here loses nothing."""
        size = file.log_size()
        overgrown = size > max(4 * LOG_BYTES, 2 * self._stuck_log)
        with suppress(StorageError), self.connection(None) as guard, self.connection(None) as copier:
            try:
                guard.patience = min(self.timeout, LOG_PATIENCE) if overgrown else 0
                _copy_log(guard, copier, guard.patience)
                if overgrown:
                    guard.read("PRAGMA user_version=0")  # any write now restarts the log and shortens it
            finally:
                guard.patience = self.timeout
        if overgrown or size < self._stuck_log:
            self._stuck_log = file.log_size()

    def vacuum(self) -> None:
        """Give the file's free pages back."""
        with self.connection(None) as connection:
            connection.read_slowly("VACUUM")
        if self.file:
            self._checkpoint(self.file)

    def drop_idle(self) -> None:
        if self.file:
            self.file.drop_idle()

    def close(self, tidy: bool = True) -> None:
        """Close the connections. With `tidy`, leave log mode unless another connection is using the file."""
        file = self.file
        if file and self._has_written and not self.closed and file.log_size():
            self._checkpoint(file)  # whoever closes last may have no right to
        self.closed = True
        self._pool.close()
        if file is None or not tidy:
            return
        # Two that close at the same moment each find the other in the way, so both try again.
        for _ in range(CLOSE_ATTEMPTS):
            try:
                return _end_log(file.connect(0))
            except Busy:
                pause()
                pause()
            except StorageError:
                return


def _copy_log(guard: Connection, copier: Connection, patience: float) -> None:
    # SQLite before 3.51.3 can corrupt a file when a write overlaps another connection's checkpoint
    # (sqlite.org/wal.html, "WAL-reset bug"). Holding the write lock rules that out.
    guard.read("BEGIN IMMEDIATE")

    def is_copied() -> bool:
        [(busy, written, copied)] = copier.read("PRAGMA wal_checkpoint(PASSIVE)")
        return not busy and written == copied

    if not is_copied() and patience:
        start = time.monotonic()
        while not is_copied() and time.monotonic() < start + patience:
            pause()
        # Searches that began meanwhile still hold the log, and take about as long as those before them.
        time.sleep(min(patience, 2 * (time.monotonic() - start)))
    guard.read("ROLLBACK")


def _end_log(connection: Connection) -> None:
    try:
        connection.read("PRAGMA journal_mode=DELETE")
    finally:
        connection.close()
