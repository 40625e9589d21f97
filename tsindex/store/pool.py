"""Pools of connections, and what becomes of them at a fork.

A child inherits SQLite's record of its locks but not the locks, so no connection to a file may cross a fork.
A fork waits for the calls of other threads and closes all connections. If one stays open, the child refuses that file.
"""

import concurrent.futures.thread  # noqa: F401  (its fork hook must take its lock after ours has waited for searches)
import os
import threading
import weakref
from abc import ABC, abstractmethod

from tsindex.store.connection import Connection, busy_error, create_engine

FORK_TIMEOUT = 2.0  # seconds that a fork waits for a write, whose iterator may be waiting for that very fork

fork_lock = threading.RLock()  # held across a fork, and while a connection opens
forking: "list[Pool]" = []  # the pools that a fork in progress has paused
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class Loan:
    """What one call has taken from a pool. `Pool.release` returns it, however far the call got."""

    __slots__ = ("connection", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.connection: Connection | None = None


class Pool(ABC):
    """Lends a connection to each call, and lets one call write at a time."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # of a fork's wait for reads
        self.writer: Connection | None = None  # the connection that is inside a write
        with fork_lock:
            _pools.add(self)

    def fork_timeout(self) -> float:
        return min(FORK_TIMEOUT, self.timeout) if self.writer else self.timeout

    def state_mark(self) -> tuple | None:
        """Found without a lock. While it stays the same and is not None, nothing has been committed."""
        return None

    @abstractmethod
    def acquire(self, loan: Loan, path: str, write: bool) -> Connection:
        """A connection with no transaction open. `path` is the name for messages."""

    @abstractmethod
    def release(self, loan: Loan) -> None:
        """Roll back what is uncommitted, and free all that the loan holds. It may be called again."""

    @abstractmethod
    def begin_write(self, connection: Connection, wal: bool) -> None:
        """Start the writer's transaction, with `wal` in WAL mode if the file system allows that."""

    @abstractmethod
    def commit(self, connection: Connection) -> None: ...

    @abstractmethod
    def overwrite(self, connection: Connection, source: Connection) -> None:
        """Replace the whole database with `source`, in one transaction of the writer's connection."""

    @abstractmethod
    def close(self, path: str, tidy: bool) -> None:
        """Close the idle connections. With `tidy`, leave one plain file unless others are using it."""

    @abstractmethod
    def before_fork(self) -> None: ...

    @abstractmethod
    def after_fork(self, in_child: bool) -> None: ...


class MemoryPool(Pool):
    """An index in memory is its one connection, which threads take in turn."""

    def __init__(self, path: str, timeout: float) -> None:
        self._lock = threading.RLock()
        self._connection = Connection(create_engine(None), path, timeout)
        self._paused = False
        super().__init__(timeout)

    def acquire(self, loan: Loan, path: str, write: bool) -> Connection:
        loan.connection = self._connection
        if not self._lock.acquire(timeout=loan.timeout):
            raise busy_error(path, "another thread")
        self._connection.thread = threading.get_ident()
        return self._connection

    def release(self, loan: Loan) -> None:
        if self._connection.thread == threading.get_ident():
            self._connection.rollback()
            self.writer = self._connection.thread = None
        try:  # noqa: SIM105  (Ctrl-C could land inside a context manager)
            self._lock.release()
        except RuntimeError:  # this thread does not hold it
            pass

    def begin_write(self, connection: Connection, wal: bool) -> None:
        self.writer = connection
        connection.on_driver("BEGIN IMMEDIATE")

    def commit(self, connection: Connection) -> None:
        connection.on_driver("COMMIT")

    def overwrite(self, connection: Connection, source: Connection) -> None:
        source.copy_to(connection)

    def close(self, path: str, tidy: bool) -> None:
        """Free the data, unless a call is running."""
        if self._lock.acquire(blocking=False):
            if self._connection.thread is None:
                self._connection.close()
            self._lock.release()

    def before_fork(self) -> None:
        self._paused = self._lock.acquire(timeout=self.fork_timeout())

    def after_fork(self, in_child: bool) -> None:
        if self._paused:
            self._lock.release()
        elif in_child:
            self._connection.abandon()
            self._lock = threading.RLock()
        self._paused = False


def _before_fork() -> None:
    fork_lock.acquire()
    forking.extend(_pools)
    for pool in forking:
        pool.before_fork()


def _after_fork(in_child: bool) -> None:
    while forking:
        forking.pop().after_fork(in_child)
    fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
