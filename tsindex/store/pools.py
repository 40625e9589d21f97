"""Where connections come from, and what becomes of them at a fork.

A child inherits SQLite's record of its locks but not the locks, so no connection to a file may cross a fork.
A fork waits for the calls of other threads and closes them all. If one stays open, the child refuses that file.
"""

import concurrent.futures.thread  # noqa: F401  (its hook must take its lock after ours has waited for searches)
import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy

from tsindex.errors import StorageError
from tsindex.store.connection import Busy, Connection, Unwritable, forked_error, pause

LOG_BYTES = 4 << 20  # a longer log is copied into the file
FORK_PATIENCE = 2.0  # seconds that a fork waits for a write, whose iterator may be waiting for that very fork
SETTINGS = (
    "trusted_schema=OFF", "cell_size_check=ON", "synchronous=EXTRA", "fullfsync=ON", "cache_size=-8192",
    "wal_autocheckpoint=0", f"journal_size_limit={LOG_BYTES}",
)  # fmt: skip

_gate = threading.RLock()  # held across a fork, and while a connection opens
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_forking: "list[Pool]" = []
_inherited: set[Path] = set()  # files with a connection of the parent's in this process


def _engine(name: str, **options: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(
        sqlalchemy.URL.create("sqlite", database=name, query={"uri": "true", **options}),
        poolclass=sqlalchemy.NullPool,
        pool_reset_on_return=None,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": 0, "check_same_thread": False},
    )
    # SQLAlchemy closes a connection that Ctrl-C interrupts, which would be the end of an index in memory.
    sqlalchemy.event.listen(engine, "handle_error", lambda context: setattr(context, "is_disconnect", False))
    return engine


class Pool(ABC):
    """Lends connections. Each `take`, even one that failed, is followed by a `give`, which may be repeated."""

    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self.writer: Connection | None = None  # the one that is inside a write

    def _join(self) -> None:
        with _gate:
            _pools.add(self)

    def _fork_patience(self) -> float:
        return min(FORK_PATIENCE, self.timeout) if self.writer else self.timeout

    @abstractmethod
    def take(self) -> Connection: ...

    @abstractmethod
    def give(self, connection: Connection | None) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def before_fork(self) -> None: ...

    @abstractmethod
    def after_fork(self, in_child: bool) -> None: ...


class MemoryPool(Pool):
    """An index in memory is its one connection, which threads take in turn."""

    def __init__(self, path: str, timeout: float) -> None:
        super().__init__(path, timeout)
        self._turn = threading.RLock()
        self._only = Connection(_engine("file::memory:"), path, timeout)
        self._paused = False
        self._join()

    def take(self) -> Connection:
        if not self._turn.acquire(timeout=self.timeout):
            raise Busy(f"{self.path} is in use by another thread; try again when it is done, or raise timeout=")
        self._only.thread = threading.get_ident()
        return self._only

    def give(self, connection: Connection | None) -> None:
        if connection and connection.thread == threading.get_ident():
            connection.end()
            connection.thread = None
        with suppress(RuntimeError):  # it is not this thread's turn
            self._turn.release()

    def close(self) -> None:
        """Free the data, unless a call is running."""
        if self._turn.acquire(blocking=False):
            if not self.writer:
                self._only.close()
            self._turn.release()

    def before_fork(self) -> None:
        self._paused = self._turn.acquire(timeout=self._fork_patience())

    def after_fork(self, in_child: bool) -> None:
        if self._paused:
            self._turn.release()
        elif in_child:
            self._only.abandon()
            self._turn = threading.RLock()
        self._paused = False


class FilePool(Pool):
    """As many connections to a file as there are calls at once."""

    def __init__(self, path: str, timeout: float, create: bool) -> None:
        super().__init__(path, timeout)
        self.file = Path(path).resolve()
        self._engine = _engine(self.file.as_uri(), mode="rwc" if create else "rw")
        self._is_guest = not os.access(self.file.parent, os.W_OK)
        self._identity: tuple[int, int] | None = None
        self._idle: list[Connection] = []
        self._opened: list[weakref.ref[Connection]] = []
        self._join()

    def _identify(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := self.file.stat()).st_dev, status.st_ino
        return None

    def pin(self) -> None:
        """From now on, refuse any other file at this path: what is in memory describes this one."""
        self._identity = self._identify()

    def _has_moved(self) -> bool:
        return self._identity is not None and self._identity != self._identify()

    def insist_on_same_file(self) -> None:
        if self._has_moved():
            raise StorageError(f"{self.path} was moved, replaced or deleted while it was open; open it again")

    def _open_connections(self) -> list[Connection]:
        return [connection for link in self._opened.copy() if (connection := link()) and not connection.closed]

    def _borrowed(self) -> list[Connection]:
        return [connection for connection in self._open_connections() if connection.thread == threading.get_ident()]

    def _open(self, engine: sqlalchemy.Engine, patience: float) -> Connection:
        # A fork may be waiting for this thread's call, so a call that needs a second connection passes the gate.
        gate: Any = nullcontext() if self._borrowed() else _gate
        with gate:
            connection = Connection(engine, self.path, patience)
            connection.thread = threading.get_ident()
            self._opened.append(weakref.ref(connection, self._opened.remove))
        try:
            for setting in SETTINGS:
                connection.read(f"PRAGMA {setting}")
        except BaseException:
            connection.close()
            raise
        return connection

    def connect(self, patience: float) -> Connection:
        if self.file in _inherited:
            raise forked_error(self.path)
        self.insist_on_same_file()
        try:
            return self._open(self._engine, patience)
        except Unwritable:
            if self.log_size() or os.path.exists(f"{self.file}-journal"):
                raise
        # Left in log mode with no log, in a folder where none can be made: the file alone is whole.
        # Such a connection notices no change, so it serves one call.
        connection = self._open(_engine(self.file.as_uri(), mode="ro", immutable="1"), patience)
        connection.reusable = False
        return connection

    def log_size(self) -> int:
        with suppress(OSError):
            return os.path.getsize(f"{self.file}-wal")
        return 0

    def take(self) -> Connection:
        try:
            connection = self._idle.pop()
            connection.thread = threading.get_ident()
            if self._is_guest:
                connection.read("PRAGMA schema_version")
            return connection
        except Unwritable:  # the owner has left the file in log mode meanwhile
            connection.close()
        except IndexError:
            pass
        return self.connect(self.timeout)

    def give(self, connection: Connection | None) -> None:
        if connection is None or connection.thread != threading.get_ident():
            return
        if connection.end() and not _forking:
            connection.thread = None
            self._idle.append(connection)
        else:
            connection.close()

    def drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        if self._has_moved():  # SQLite would leave the log, and the commits in it, under the old name
            with suppress(IndexError, StorageError):
                self._idle[0].read("PRAGMA wal_checkpoint(TRUNCATE)")
        self.drop_idle()

    def before_fork(self) -> None:
        start = time.monotonic()
        while True:
            self.drop_idle()
            threads = {connection.thread for connection in self._open_connections()}
            if not threads or threading.get_ident() in threads or time.monotonic() > start + self._fork_patience():
                return
            pause()

    def after_fork(self, in_child: bool) -> None:
        for connection in self._open_connections() if in_child else []:
            connection.abandon()
            _inherited.add(self.file)
            self._idle, self.writer = [], None


def _before_fork() -> None:
    _gate.acquire()
    _forking.extend(_pools)
    for pool in _forking:
        pool.before_fork()


def _after_fork(in_child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(in_child)
    _gate.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
