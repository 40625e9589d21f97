"""The files of a sharded index: the shards, the register that ties them together, and the writers' lock.

The register is an index file without sequences. Its ledger holds the folder's settings, its next key and
its next id. An add takes effect when the register's next key moves past its rows.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from typing import Any

import xxhash

from tsindex import index
from tsindex.errors import InputError, NotFound, StorageError
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store import state
from tsindex.store.database import Database

REGISTER, LOCK = "register.db", "writer.lock"
MOST_SHARDS = 4096


@dataclass
class Register:
    """The state of a folder. Every task carries a copy, and holds its shard to it."""

    path: str  # of the folder, absolute
    timeout: float
    settings: Settings
    next_key: int
    next_id: int
    folder: str  # a random name that its shards share
    steps: list[list[int]]  # for each shard, the write and the round that it must have reached
    write: int = 0  # the number of the latest write to begin
    unfinished: str | None = None  # "add" while one has not ended, or "replace" if it may replace rows

    @property
    def shards(self) -> int:
        return len(self.steps)

    def file(self, number: int) -> str:
        return os.path.join(self.path, f"shard-{number:04}.db")

    def shard_of(self, id: Id) -> int:
        """Where a sequence lives. 7 and "7" spell the same, so they meet."""
        return xxhash.xxh64_intdigest(str(id).encode()) % len(self.steps)


@dataclass
class Membership:
    """What a shard's ledger says of its place in the folder."""

    folder: str
    number: int
    step: list[int]  # the write and the round that it took last
    history: list[str]  # random names of its latest commits
    result: Any = None  # of that step, for a task that runs again
    shown: int = 0  # rows below this key have replaced others, so they show before their add has ended


def ledger_of(opened: index.Index) -> state.Ledger:
    with opened._database.connection() as connection:
        return state.ledger(connection, state.stamp(connection))


class File:
    """An open index that follows its path when the file there is changed, replaced or removed."""

    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._held: tuple[tuple, index.Index, state.Ledger] | None = None

    def current(self) -> tuple[index.Index, state.Ledger]:
        try:
            status = os.stat(self.path)
        except OSError as error:
            self._held = None
            raise StorageError(
                f"cannot read {self.path}: {error.strerror}; every worker must reach the whole folder at this "
                "path, and a lost file must be restored from a copy"
            ) from error
        signature = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        held = self._held
        if held is None or held[0] != (*signature, self.timeout):
            opened = index.open(self.path, timeout=self.timeout)
            ledger = ledger_of(opened)
            history = (ledger.part or {}).get("history", [])
            if held and history and (held[2].part or {}).get("history", [None])[-1] in history:
                opened._catalog = held[1]._catalog  # the file descends from the one whose segments are loaded
            held = self._held = ((*signature, self.timeout), opened, ledger)
        return held[1], held[2]


def _stamp(path: str, part: dict[str, Any], settings: Settings) -> None:
    with (
        index._connect(path, False, index.TIMEOUT, settings)[0] as made,
        made._database.writing(wal=False) as connection,
    ):
        state.write(connection, state.Ledger(settings, part=part), state.Manifest())


def _part(register: Register) -> dict[str, Any]:
    return {field.name: getattr(register, field.name) for field in fields(Register)[5:]}


class Folder:
    """A client's hold on the register and the lock."""

    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._file = File(os.path.join(path, REGISTER), timeout)
        self._lock = Database(os.path.join(path, LOCK), readonly=False, timeout=timeout, create=True)

    def read(self) -> Register:
        if not os.path.exists(self._file.path):
            if os.path.isfile(self.path):
                raise InputError(f"{self.path} is a file, not a folder of shards; tsindex.open reads an index file")
            raise NotFound(
                f"there is no sharded index at {self.path}: it has no {REGISTER}; "
                "tsindex.cluster.create or `tsindex add --shards N` makes one"
            )
        ledger = ledger_of(self._file.current()[0])
        if "steps" not in (part := ledger.part or {}):
            raise StorageError(f"{self._file.path} is not the register of a sharded index; restore it from a copy")
        return Register(self.path, self.timeout, ledger.settings, ledger.next_key, ledger.next_id, **part)

    def save(self, register: Register) -> None:
        ledger = state.Ledger(
            register.settings, next_key=register.next_key, next_id=register.next_id, part=_part(register)
        )
        with self._file.current()[0]._database.writing(wal=False) as connection:
            state.write(connection, ledger, state.Manifest())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one writer. The system frees the lock if this process dies."""
        try:
            with self._lock.writing(wal=False):
                yield
        finally:
            self._lock.drop_idle()

    def make(self, shards: int, settings: Settings) -> bool:
        """Make the files unless there is a register, and tell whether they are new."""
        if os.path.exists(self._file.path):
            return False
        try:
            os.makedirs(self.path, exist_ok=True)
            found = os.listdir(self.path)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from error
        if LOCK in found or not found:
            with self.locked():
                if os.path.exists(self._file.path):  # another client came first
                    return False
                if all(name.startswith(LOCK) for name in os.listdir(self.path)):
                    self._fill(shards, settings)
                    return True
        raise InputError(f"{self.path} holds files and no {REGISTER}; give a new or an empty folder")

    def _fill(self, shards: int, settings: Settings) -> None:
        register = Register(self.path, self.timeout, settings, 0, 0, secrets.token_hex(16), [[0, 0]] * shards)
        files, draft = [register.file(number) for number in range(shards)], f"{self._file.path}.new"
        try:
            for number, file in enumerate(files):
                _stamp(file, vars(Membership(register.folder, number, [0, 0], [secrets.token_hex(8)])), settings)
            _stamp(draft, _part(register), settings)
        except BaseException:
            for file in (*files, draft):
                with suppress(OSError):
                    os.remove(file)
            raise
        os.replace(draft, self._file.path)
