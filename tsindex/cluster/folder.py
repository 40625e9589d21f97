"""The files of a sharded index: the shards, the cluster's manifest (`register.db`), and the writers' lock.

The manifest is stored as an index file without sequences. It holds the folder's settings, its next key and its next
id. An add takes effect when the manifest's next key moves past its rows.
"""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import xxhash

from tsindex.backend import MANIFEST_FILE, LocalBackend, OpenOptions, Result
from tsindex.errors import InputError, Message, NotFound, StorageError
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store import meta, schema, sources, versions
from tsindex.store.connection import Connection, Damaged
from tsindex.store.database import Database
from tsindex.store.meta import IndexMeta

LOCK_FILE = "writer.lock"
MAX_SHARDS = 4096


@dataclass
class ClusterManifest:
    """The state of a folder. Every task carries a copy, and checks its shard against it."""

    path: str  # of the folder, absolute
    options: OpenOptions  # of the handle that read it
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

    def as_meta(self) -> IndexMeta:
        part = {"folder": self.folder, "steps": self.steps, "write": self.write, "unfinished": self.unfinished}
        return IndexMeta(self.settings, next_key=self.next_key, next_id=self.next_id, part=part)


@dataclass
class Membership:
    """What a shard says of its place in the folder."""

    folder: str
    number: int
    step: list[int]  # the write and the round that it took last
    result: Any = None  # of that step, for a task that runs again
    shown: int = 0  # rows below this key have replaced others, so they show before their add has ended


class MemberFile:
    """A file of the folder. It is opened on first use, and follows its path when the file there is replaced."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.backend: LocalBackend | None = None

    def use(self, options: OpenOptions, work: Callable[[LocalBackend], Result]) -> Result:
        try:
            os.stat(self.path)
        except OSError as error:
            raise StorageError(
                f"cannot read {self.path}: {error.strerror}; every worker must reach the whole folder at this "
                "path, and a lost file must be restored from a copy"
            ) from error
        backend = self.backend
        if backend is None or (backend.database.readonly and not options.readonly):
            backend = self._open(options)
        backend.database.timeout, backend.reader.memory = options.timeout, options.memory
        try:
            return work(backend)
        except Damaged:
            self._open(options)  # which says what else the file is, if it is no index
            raise

    def _open(self, options: OpenOptions) -> LocalBackend:
        backend, _ = LocalBackend.open(self.path, options)
        backend.database.inode = None
        if self.backend:
            backend.reader = self.backend.reader
        self.backend = backend
        return backend

    def close(self) -> None:
        backend, self.backend = self.backend, None
        if backend:
            backend.database.close(tidy=False)


def _write_meta(backend: LocalBackend, new: IndexMeta, files: list[sources.FileEntry] | None = None) -> None:
    def write(connection: Connection) -> None:
        meta.write(connection, new, meta.Manifest())
        sources.write_files(connection, files or [])

    backend.database.write(write)


def _create_member(path: str, first: IndexMeta, options: OpenOptions) -> None:
    backend, _ = LocalBackend.open(path, options, first.settings)
    try:
        first.advance(continues_run=False)
        _write_meta(backend, first)
    finally:
        backend.close()


class Folder:
    """A client's access to the manifest and the lock."""

    def __init__(self, path: str, options: OpenOptions) -> None:
        self.path, self._options = path, options
        self._manifest = MemberFile(os.path.join(path, MANIFEST_FILE))
        self._reading = options._replace(readonly=True)

    def close(self) -> None:
        self._manifest.close()

    def read(self) -> ClusterManifest:
        if not os.path.exists(self._manifest.path):
            if os.path.isfile(self.path):
                raise InputError(f"{self.path} is a file, not a folder of shards; tsindex.open reads an index file")
            makers = Message("tsindex.cluster.create or `tsindex add --shards N`", "`tsindex add --shards N`")
            raise NotFound(
                f"there is no sharded index at {self.path}: it has no {MANIFEST_FILE}; ", makers, " makes one"
            )
        found = self._manifest.use(self._reading, lambda backend: backend.database.read(meta.read_meta))
        if not found.part or "steps" not in found.part:
            raise StorageError(f"{self._manifest.path} is not the register of a sharded index; restore it from a copy")
        return ClusterManifest(self.path, self._options, found.settings, found.next_key, found.next_id, **found.part)

    def has_older_format(self) -> bool:
        revision = self._manifest.use(self._reading, lambda backend: backend.database.read(lambda c: c.revision))
        return revision != schema.REVISION

    def save(self, manifest: ClusterManifest, files: list[sources.FileEntry] | None = None) -> None:
        """`files` are those that the add which ends with this has read."""
        self._manifest.use(self._options, lambda backend: _write_meta(backend, manifest.as_meta(), files))

    def files(self) -> list[sources.FileEntry]:
        return self._manifest.use(self._reading, lambda backend: backend.database.read(sources.read_files))

    def drop_damaged_files(self) -> None:
        def drop(connection: Connection) -> None:
            sources.keep_sound(connection, connection)

        self._manifest.use(self._options, lambda backend: backend.database.write(drop))

    def with_write_lock(self, work: Callable[[], Result]) -> Result:
        """Call `work` as the one writer. The system frees the lock if this process dies."""
        path = os.path.join(self.path, LOCK_FILE)
        versions.touch(path)
        lock = Database(path, readonly=False, timeout=self._options.timeout)
        try:
            return lock.with_write_lock(work)
        finally:
            lock.close(tidy=False)

    def create(self, shards: int, settings: Settings) -> bool:
        """Make the files unless there is a manifest, and tell whether they are new."""
        if os.path.exists(self._manifest.path):
            return False
        try:
            os.makedirs(self.path, exist_ok=True)
            found = os.listdir(self.path)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from error
        not_empty = InputError(f"{self.path} holds files and no {MANIFEST_FILE}; give a new or an empty folder")
        if found and LOCK_FILE not in found:
            raise not_empty

        def create() -> bool:
            if os.path.exists(self._manifest.path):  # another client came first
                return False
            if not all(name.startswith(LOCK_FILE) for name in os.listdir(self.path)):
                raise not_empty
            self._create_files(shards, settings)
            return True

        return self.with_write_lock(create)

    def _create_files(self, shards: int, settings: Settings) -> None:
        manifest = ClusterManifest(self.path, self._options, settings, 0, 0, secrets.token_hex(16), [[0, 0]] * shards)
        files, draft = [manifest.file(number) for number in range(shards)], f"{self._manifest.path}.new"
        try:
            for number, file in enumerate(files):
                membership = Membership(manifest.folder, number, [0, 0])
                _create_member(file, IndexMeta(settings, part=vars(membership)), self._options)
            _create_member(draft, manifest.as_meta(), self._options)
        except BaseException:
            for file in (*files, draft):
                with suppress(OSError):
                    os.remove(file)
            raise
        os.replace(draft, self._manifest.path)

    def copy_to(self, target: str) -> None:
        """Copy every file into a new folder. The caller holds the lock."""
        manifest = self.read()
        os.mkdir(target)
        for path in (*map(manifest.file, range(manifest.shards)), self._manifest.path):
            file, copy = MemberFile(path), os.path.join(target, os.path.basename(path))
            try:
                file.use(self._reading, lambda backend, copy=copy: backend.copy_to(copy))  # type: ignore[misc]
            finally:
                file.close()
