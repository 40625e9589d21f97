"""The backend of a folder of shards. Operations run on the workers, and their results are merged there and here."""

import os
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Any

from tsindex import operations
from tsindex.backend import Backend, NewData, OpenOptions, Result, index_files
from tsindex.cluster import reads
from tsindex.cluster.folder import Folder
from tsindex.cluster.workers import Workers, client_at, task
from tsindex.errors import StorageError
from tsindex.filters import Filter, unknown_fields_error
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store.database import readonly_error
from tsindex.store.integrity import MAX_PROBLEMS
from tsindex.store.sources import FileEntry

if TYPE_CHECKING:
    from tsindex.cluster.writer import ClusterWriter


class ShardedBackend(Backend):
    """Threads and clients may share the folder."""

    own_client: ExitStack | None = None  # closes the client that unpickling connected

    def __init__(self, path: str, client: Any, options: OpenOptions) -> None:
        self.path, self._options = path, options
        self._workers = Workers(client, options.timeout)
        self._folder: Folder | None = Folder(os.path.abspath(path), options)

    @classmethod
    def open(cls, path: str, client: Any, options: OpenOptions) -> "ShardedBackend":
        backend = cls(path, client, options)
        backend.folder.read()
        if not options.readonly:
            backend.upgrade()
        return backend

    def upgrade(self) -> None:
        """Bring an older format up to date. The manifest comes last, so an upgrade that is cut short runs again."""
        folder = self.folder

        def upgrade() -> None:
            manifest = folder.read()
            self._workers.on_groups(manifest.shards, reads.upgrade, manifest)
            folder.save(manifest)

        if folder.has_older_format():
            folder.with_write_lock(upgrade)
        if self.settings().resamples_padding:
            self.reindex({})

    def __reduce__(self) -> tuple:
        return _reopen, (self.folder.path, self._workers.scheduler_address(), self._options)

    @property
    def folder(self) -> Folder:
        if self._folder is None:
            raise StorageError(f"the index {self.path} is closed")
        return self._folder

    def read(
        self, merge: Callable[[list[Result]], Result], operation: Callable[..., Result], *arguments: Any
    ) -> Result:
        manifest = self.folder.read()
        replies = self._workers.on_groups(manifest.shards, reads.on_shards, manifest, merge, operation, arguments)
        results = list(map(pickle.loads, replies))
        return merge(results) if len(results) > 1 else results[0]

    def read_one(self, id: Id, operation: Callable[..., Result], *arguments: Any) -> Result:
        manifest = self.folder.read()
        shard = manifest.shard_of(id)
        work = task(reads.on_one_shard, manifest, shard, operation, (id, *arguments))
        return pickle.loads(self._workers.on_shards({shard: (work,)})[shard])

    def discover(self, search: Callable[..., Result], progress: Any) -> Result:
        from tsindex.cluster.spread import ClusterWork

        return search(self.read, ClusterWork(self._workers, progress))

    def settings(self) -> Settings:
        return self.folder.read().settings

    def _write(self, work: Callable[["ClusterWriter"], Result], reindexing: bool = False) -> Result:
        from tsindex.cluster.writer import ClusterWriter

        if self._options.readonly:
            raise readonly_error(self.path)
        folder = self.folder
        return folder.with_write_lock(lambda: work(ClusterWriter.begin(folder, self._workers, reindexing)))

    def add(self, new: NewData, on_conflict: str) -> list[Id]:
        """The workers read a Dask array, or the files of `tsindex.read(...)`, themselves."""
        from tsindex.cluster.sources import rounds

        def add(writer: "ClusterWriter") -> list[Id]:
            reading = self.resume(new, on_conflict)
            return writer.add(rounds(self._workers, new, writer.manifest.settings), on_conflict, reading)

        return self._write(add)

    def files(self) -> list[FileEntry]:
        return self.folder.files()

    def append(self, id: Id, values: Any, times: Any) -> None:
        self._write(lambda writer: writer.append(id, values, times))

    def delete(self, ids: list[Id] | None, where: Filter | None) -> int:
        def delete(writer: "ClusterWriter") -> int:
            if where is not None and (unknown := self.read(_in_all, operations.unknown_fields, where)):
                raise unknown_fields_error(unknown)
            return writer.delete(ids, where)

        return self._write(delete)

    def change(self, method: str, ids: list[Id] | None, where: Filter | None, argument: Any) -> int:
        def change(writer: "ClusterWriter") -> int:
            if where is not None and (unknown := self.read(_in_all, operations.unknown_fields, where)):
                raise unknown_fields_error(unknown, "changed")
            return writer.change(method, ids, where, argument)

        return self._write(change)

    def compact(self) -> None:
        self._write(lambda writer: writer.compact())

    def reindex(self, choices: dict[str, Any]) -> None:
        self._write(lambda writer: writer.reindex(choices), reindexing=True)

    def check(self) -> list[str]:
        """Also lists the shards that are missing or misplaced."""
        manifest = self.folder.read()
        found = sorted(
            chain(*self._workers.on_groups(manifest.shards, reads.check, manifest)), key=lambda each: each[0]
        )
        return list(dict.fromkeys(problem for _, problem in found))[:MAX_PROBLEMS]

    def copy_to(self, path: str) -> None:
        """Writes wait meanwhile, so that all files are copied in one state."""
        folder = self.folder
        folder.with_write_lock(lambda: folder.copy_to(path))

    @property
    def owns(self) -> Callable[[str], bool]:
        return index_files(self.folder.path)

    def describe(self) -> dict[str, Any]:
        return {"shards": self.folder.read().shards}

    @property
    def closed(self) -> bool:
        return self._folder is None

    def close(self) -> None:
        """The caller's client stays connected, and the shards stay loaded for whoever asks next."""
        folder, self._folder = self._folder, None
        if folder:
            folder.close()
        if self.own_client:
            self.own_client.close()


def _in_all(sets: list[frozenset[str]]) -> frozenset[str]:
    return frozenset.intersection(*sets)


def _reopen(path: str, scheduler: str, options: OpenOptions) -> ShardedBackend:
    with ExitStack() as stack:
        backend = ShardedBackend.open(path, stack.enter_context(client_at(scheduler)), options)
        backend.own_client = stack.pop_all()
    return backend
