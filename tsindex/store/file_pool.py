"""The connections of one process to one path.

One rule lets the file be copied, replaced or restored between calls: **the log is empty between calls**. The last
call to end copies it into the file (a checkpoint). Each call starts by comparing the file with what the previous one
left, and connects anew if it differs.

A file at rest uses a rollback journal, so it reads from anywhere. The first write switches it to WAL mode, in which
searches go on beside a write, and the last process to close it switches back.
"""

import os
import threading
import time
import weakref
from contextlib import nullcontext, suppress
from typing import Any

from tsindex.errors import StorageError
from tsindex.store import journal, locks, pool
from tsindex.store.connection import (
    Busy,
    Connection,
    DiskError,
    Unwritable,
    back_off,
    busy_error,
    create_engine,
    forked_error,
    wait_until,
)
from tsindex.store.file import IndexFile, size_of
from tsindex.store.pool import Loan, Pool

LONG_LOG_BYTES = 16 << 20  # a write that leaves a longer log waits for the searches that keep it from being emptied
LONG_LOG_TIMEOUT = 0.25  # seconds of that wait
CLOSE_ATTEMPTS, CLOSE_TIMEOUT = 4, 0.02  # seconds for each
PRAGMAS = (
    "trusted_schema=OFF", "cell_size_check=ON", "synchronous=EXTRA", "fullfsync=ON", "cache_size=-8192",
    "wal_autocheckpoint=0",
)  # fmt: skip

_by_path: "weakref.WeakValueDictionary[str, FilePool]" = weakref.WeakValueDictionary()
_inherited: set[str] = set()  # the paths to which this process has a connection of its parent's


def moved_error(name: str) -> StorageError:
    return StorageError(f"{name} was moved, replaced or deleted while it was open; open it again")


class FilePool(Pool):
    """As many connections as there are calls at once. All handles of a process on one path share the pool."""

    @classmethod
    def of(cls, path: str, timeout: float, handle: object) -> "FilePool":
        with pool.fork_lock:
            shared = _by_path.get(path)
            if shared is None:
                shared = _by_path[path] = cls(path, timeout)
            shared.timeout = max(shared.timeout, timeout)
            shared.handles.add(handle)
            return shared

    def __init__(self, path: str, timeout: float) -> None:
        self.path = path
        self.handles: weakref.WeakSet[Any] = weakref.WeakSet()  # that have not been closed
        self.file: IndexFile | None = None
        self._engine = create_engine(path, mode="rw")
        self._signature: tuple | None = None  # of the file that the open connections know
        self._open: list[Connection] = []
        self._idle: list[Connection] = []
        self._state_lock = threading.RLock()  # for all of the above
        self._write_loan: dict[str, Loan] = {}  # the loan that holds the writer's lock, if any
        self._stuck_log_bytes = 0  # the size at which waiting last failed to empty the log
        super().__init__(timeout)

    def state_mark(self) -> tuple | None:
        with self._state_lock:
            # The log comes first: a commit that has left it is in the file, and has changed the header.
            return self.file.signature() if self.file and not self.file.has_log() else None

    def acquire(self, loan: Loan, path: str, write: bool) -> Connection:
        connection = self._borrow(loan, path)
        file = self.file
        assert file
        if write:
            if not file.main.writable:
                raise Unwritable(f"cannot write to {path}; check the permissions")
            if not wait_until(lambda: self._try_write_lock(loan), loan.timeout):
                raise busy_error(path)
        must_wait = not write and not file.in_wal_mode and file.has_live_journal()
        if must_wait and not wait_until(lambda: not file.has_live_journal(), loan.timeout):
            raise busy_error(path)
        return connection

    def _borrow(self, loan: Loan, name: str) -> Connection:
        with self._state_lock:
            if self.file and self._idle and self.file.signature() == self._signature:
                connection = loan.connection = self._idle[-1]
                connection.thread = threading.get_ident()
                self._idle.pop()
                connection.path, connection.timeout = name, loan.timeout
                if not locks.SURVIVE_CLOSE and self.file.in_wal_mode:
                    self._join_wal(connection)
                return connection
        return self._connect(loan, name)

    def _connect(self, loan: Loan, name: str) -> Connection:
        if self.path in _inherited:
            raise forked_error(name)
        # A fork may be waiting for this thread's call, so a call that needs a second connection does not wait for it.
        nested = any(connection.thread == threading.get_ident() for connection in self._open.copy())
        fork_lock: Any = nullcontext() if nested else pool.fork_lock
        deadline = time.monotonic() + loan.timeout
        while True:
            try:
                with fork_lock, self._state_lock:
                    return self._try_connect(loan, name)
            except Busy:
                if time.monotonic() >= deadline:
                    raise
            back_off()

    def _try_connect(self, loan: Loan, name: str) -> Connection:
        """Open a connection without waiting for any lock."""
        file = self._current_file(name)
        if file.has_live_journal():
            raise busy_error(name)
        signature = file.signature()
        if signature != self._signature:
            self._discard_connections()
        if not self._open:
            file.leave_wal()
            if not file.main.is_locked(locks.WRITER):  # a writer has checked them
                file.check_side_files(name)
        if not os.path.exists(file.journal):  # else our lock would keep SQLite from undoing a crashed change of mode
            file.join_wal(name, 0)
        if file.needs_repair():
            self._repair(file, name)
        try:
            connection = self._open_connection(loan, self._engine, name)
        except Unwritable:
            if file.has_log() or os.path.exists(file.journal):
                raise
            # In WAL mode with an empty log, in a folder where no wal-index can be made: the file alone is whole.
            # Such a connection notices no change, so it serves one call.
            connection = self._open_connection(loan, create_engine(self.path, mode="ro", immutable="1"), name)
            connection.reusable = False
        connection.passed_checks = file.passed_checks
        connection.file_signature = signature and signature[:-1]
        self._join_wal(connection)
        # What changes from here on makes the next call connect anew. The side files may only now have been made.
        current = file.signature()
        self._signature = current if signature and current and signature[:-1] == current[:-1] else None
        connection.timeout = loan.timeout
        return connection

    def _current_file(self, name: str) -> IndexFile:
        """The file that is at the path now."""
        if self.file and not self.file.is_at_path():
            self._close_idle()
            if self._open:
                raise busy_error(name, "a call on the file that it has replaced")
        if self.file is None:
            try:
                self.file = IndexFile(self.path)
            except FileNotFoundError:
                raise moved_error(name) from None
            except OSError as error:
                raise Unwritable(f"cannot use {name}: {error.strerror}; check the permissions") from error
            for other in list(_by_path.values()):
                if other is not self and other.file and not other.file.is_at_path():
                    other._close_idle()  # SQLite would share the old name's wal-index with this one
        return self.file

    def _repair(self, file: IndexFile, name: str) -> None:
        loan = Loan(0)
        try:
            if file.main.writable and not self._try_write_lock(loan):
                raise busy_error(name)
            if file.needs_repair():
                file.repair(name)
        finally:
            self._free_write_lock(loan)

    def _open_connection(self, loan: Loan, engine: Any, name: str) -> Connection:
        connection = loan.connection = Connection(engine, name, 0)
        connection.file = self.path
        connection.thread = threading.get_ident()
        connection.reusable = False
        self._open.append(connection)
        try:
            for setting in PRAGMAS:
                connection.on_driver(f"PRAGMA {setting}")
        except StorageError:
            self._close(connection)
            raise
        connection.reusable = True
        return connection

    def _join_wal(self, connection: Connection) -> None:
        assert self.file
        self.file.join_wal(connection.path, connection.timeout)
        self.file.lock_wal_index()

    def _try_write_lock(self, loan: Loan) -> bool:
        if self._write_loan.setdefault("holder", loan) is not loan:
            return False
        if self.file and self.file.main.try_lock(locks.WRITER, exclusive=True):
            return True
        self._write_loan.clear()
        return False

    def _free_write_lock(self, loan: Loan) -> None:
        if self._write_loan.get("holder") is loan:
            if self.file:
                self.file.main.unlock(locks.WRITER)
            self.writer = None
            self._write_loan.clear()

    def begin_write(self, connection: Connection, wal: bool) -> None:
        assert self.file
        self.writer = connection
        connection.on_driver("BEGIN IMMEDIATE")
        while wal and not connection.in_wal_mode():  # a loop, since a process that closes may switch straight back
            wal = self._switch_to_wal(connection)
            connection.on_driver("BEGIN IMMEDIATE")
        if not self.file.in_wal_mode and connection.in_wal_mode():
            with self._state_lock:
                self._join_wal(connection)
        header = self.file.header()
        connection.on_driver(journal.link_statement(header))
        if not self.file.in_wal_mode:  # that statement has made the journal
            connection.on_driver(journal.link_statement(header, journal.journal_tag(self.file.journal)))

    def _switch_to_wal(self, connection: Connection) -> bool:
        # The switch needs the file to itself. In exclusive mode a failed attempt keeps its claim, so new
        # searches wait and the running ones drain; otherwise overlapping searches would starve it.
        assert self.file
        reusable, connection.reusable = connection.reusable, False
        connection.on_driver("PRAGMA locking_mode=EXCLUSIVE")
        connection.on_driver("ROLLBACK")
        try:
            connection.on_driver("BEGIN EXCLUSIVE")
        except Busy as error:
            raise busy_error(connection.path, "a long read") from error
        self.file.remove_side_files()  # of a file that was here before
        connection.on_driver("ROLLBACK")
        connection.on_driver("PRAGMA locking_mode=NORMAL")
        switched = connection.pragma("journal_mode=WAL") == "wal"
        connection.reusable = reusable
        return switched

    def commit(self, connection: Connection) -> None:
        if not (self.file and self.file.is_at_path()):
            raise moved_error(connection.path)
        connection.on_driver("COMMIT")

    def overwrite(self, connection: Connection, source: Connection) -> None:
        assert self.file
        source.on_driver(journal.link_statement(self.file.header(), journal.UNTAGGED))
        source.copy_to(connection)
        with suppress(StorageError):  # one more commit, so that no copy of the file is untagged
            self.begin_write(connection, wal=False)
            self.commit(connection)

    def release(self, loan: Loan) -> None:
        connection = loan.connection
        if connection and not connection.closed and connection.thread == threading.get_ident():
            reusable = connection.rollback()
            if self.writer is connection or (self.file and self.file.has_log()):
                with suppress(StorageError):  # the commits are safe in the log, and `close` reports it
                    self._empty_log(loan, connection)
            self._free_write_lock(loan)
            with self._state_lock:
                if reusable and connection.reusable and not pool.forking:
                    if connection not in self._idle:
                        self._idle.append(connection)
                    connection.thread = None
                else:
                    self._close(connection)
        self._free_write_lock(loan)
        loan.connection = None

    def _empty_log(self, loan: Loan, connection: Connection) -> None:
        """Copy the log into the file, unless that falls to a call that is still running."""
        file = self.file
        assert file
        has_written = self.writer is connection
        if has_written and not file.in_wal_mode:
            self._signature = file.signature()
        # SQLite before 3.51.3 can corrupt a file when a write overlaps another connection's checkpoint
        # (sqlite.org/wal.html, "WAL-reset bug"). The writer's lock rules that out.
        while file.has_log() and file.main.writable and file.is_at_path() and self._try_write_lock(loan):
            emptied = self._checkpoint(file, connection, has_written)
            self._free_write_lock(loan)
            # A search that was in the way, and has ended meanwhile, found the lock taken and left this to us.
            if emptied or not locks.SURVIVE_CLOSE or not file.wal_index or file.wal_index.is_locked(locks.WAL_READERS):
                return

    def _checkpoint(self, file: IndexFile, connection: Connection, has_written: bool) -> bool:
        def truncate() -> bool:
            return not connection.pragma("wal_checkpoint(TRUNCATE)")

        is_known = has_written or file.signature() == self._signature
        size = size_of(file.wal)
        is_long = has_written and size > max(LONG_LOG_BYTES, 2 * self._stuck_log_bytes)
        emptied = wait_until(truncate, min(connection.timeout, LONG_LOG_TIMEOUT) if is_long else 0)
        if emptied or is_long:
            self._stuck_log_bytes = 0 if emptied else size
        if is_known:
            self._signature = file.signature()
        return emptied

    def _close(self, connection: Connection) -> None:
        # SQLite applies and removes the log when it finds that the last connection closes, even if the file has been
        # overwritten since. While this process holds SQLITE_SHARED for its use of the log, it never finds that.
        connection.close()
        for connections in (self._idle, self._open):
            if connection in connections:
                connections.remove(connection)

    def _discard_connections(self) -> None:
        """Close the idle connections now, and the others when their calls end."""
        for connection in self._open:
            connection.reusable = False
        for connection in self._idle.copy():
            self._close(connection)

    def _close_idle(self) -> None:
        """Close the idle connections, and the file if no other is left."""
        with self._state_lock:
            for connection in self._open.copy():
                if connection in self._idle or connection.closed:
                    self._close(connection)
            if self.file and not self._open:
                file, self.file = self.file, None
                file.close()

    def close(self, path: str, tidy: bool) -> None:
        try:
            for _ in range(CLOSE_ATTEMPTS if tidy else 0):
                if self._tidy(path):
                    break
                self._close_idle()
                back_off()
        finally:
            if not self.handles or not tidy:
                self._close_idle()

    def _tidy(self, name: str) -> bool:
        """Empty the log and, as the last user, return to one plain file. False if that is worth another try."""
        loan = Loan(0)
        try:
            connection = self._borrow(loan, name)
            if connection.in_wal_mode():
                self._empty_log(loan, connection)
                if not self.handles:
                    return self._leave_wal_mode(loan, connection)
        except Busy:
            return False
        except DiskError as error:
            if size_of(self.path + "-wal"):
                raise DiskError(
                    f"the latest changes to {name} are only in {name}-wal, because the disk is full or failing. "
                    "Keep that file beside the index, and copy neither alone; free some space, then open the index"
                ) from error
        except StorageError:
            pass  # the file is gone, damaged or not ours to change
        finally:
            self.release(loan)
        return True

    def _leave_wal_mode(self, loan: Loan, connection: Connection) -> bool:
        file = self.file
        assert file

        def is_done() -> bool:
            if file.main.is_locked(locks.WAL_USERS):  # that process will do it
                return True
            with suppress(Busy):  # one that has just left is still closing its connection
                return connection.pragma("journal_mode=DELETE") == "delete"
            return False

        with self._state_lock:
            self._discard_connections()
            if not file.main.writable or self._open != [connection]:
                return True
            # Each process gives up its lock before it looks for those of others, so the last one finds none.
            file.unlock_wal()
            if file.main.is_locked(locks.WAL_USERS):
                return True
            return self._try_write_lock(loan) and wait_until(is_done, CLOSE_TIMEOUT)

    def before_fork(self) -> None:
        def is_quiet() -> bool:
            self._close_idle()
            threads = {connection.thread for connection in self._open.copy()}
            return not threads or threading.get_ident() in threads

        start = time.monotonic()
        while not is_quiet() and time.monotonic() < start + self.fork_timeout():
            back_off()

    def after_fork(self, in_child: bool) -> None:
        if not in_child:
            return
        for connection in self._open:
            connection.abandon()
            _inherited.add(self.path)
        if self.file:
            self.file.close()
        self.file = self.writer = None
        self._open, self._idle, self._write_loan = [], [], {}
        self._state_lock = threading.RLock()
