"""One shard on a worker: kept loaded between tasks, and checked against the cluster's manifest by every task."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tsindex.backend import LocalBackend, Result
from tsindex.cluster.folder import ClusterManifest, Folder, MemberFile, Membership
from tsindex.cluster.workers import default_memory
from tsindex.errors import InputError, StorageError
from tsindex.records import Id
from tsindex.segments.snapshot import Snapshot
from tsindex.store import meta
from tsindex.store.connection import Connection
from tsindex.store.meta import IndexMeta

if TYPE_CHECKING:
    from tsindex.ingest.writer import Writer

MOVED_SECONDS = 60  # a shard that is at home elsewhere stays loaded so long, in case it comes back
IDLE_SECONDS = 3600  # a shard unused for so long makes way when another is opened

_loaded: dict[str, tuple[MemberFile, float]] = {}  # by path, with the time of last use
_loaded_lock = threading.Lock()


def _unload(is_unwanted: Callable[[str, float], bool]) -> None:
    """`is_unwanted` takes a path and the seconds since its last use."""
    for path, (file, used) in list(_loaded.items()):
        if is_unwanted(path, time.monotonic() - used):
            del _loaded[path]
            file.close()


def _load(path: str) -> MemberFile:
    with _loaded_lock:
        if path not in _loaded:
            _unload(lambda other, idle: idle > IDLE_SECONDS or not os.path.exists(other))
        file = _loaded[path][0] if path in _loaded else MemberFile(path)
        _loaded[path] = file, time.monotonic()
        return file


def keep_only(manifest: ClusterManifest, numbers: range) -> None:
    """Let go of the folder's shards that are now at home on other workers."""
    kept = {manifest.file(number) for number in numbers}
    with _loaded_lock:
        _unload(lambda path, idle: idle > MOVED_SECONDS and path not in kept and os.path.dirname(path) == manifest.path)


class _DryRunEnded(Exception):
    """Rolls back the transaction of a dry run."""


class _ShardSnapshot(Snapshot):
    manifest: ClusterManifest
    number: int

    @property
    def path(self) -> str:
        return self.manifest.path

    def is_home_of(self, id: Id) -> bool:
        return self.manifest.shard_of(id) == self.number


class Shard:
    """One task's access to a shard, which refuses a file that is not the one the manifest means."""

    def __init__(self, manifest: ClusterManifest, number: int, any_settings: bool = False, at_home: int = 0) -> None:
        """`at_home` is the number of the folder's shards that share this worker's memory, if the task knows it."""
        self.manifest, self.number, self._any_settings = manifest, number, any_settings
        self.path = manifest.file(number)
        self._file = _load(self.path)
        memory = default_memory() if manifest.options.memory is None else manifest.options.memory
        if at_home or not self._file.backend:
            memory = memory and memory // (at_home or manifest.shards)
        else:
            memory = self._file.backend.reader.memory
        self._options = manifest.options._replace(memory=memory)

    def use(self, work: Callable[[LocalBackend], Result], write: bool = False) -> Result:
        return self._file.use(self._options._replace(readonly=not write), work)

    def membership(self, shard_meta: IndexMeta) -> Membership:
        manifest, part = self.manifest, shard_meta.part or {}
        if part.get("folder") != manifest.folder or "number" not in part:
            raise StorageError(f"{self.path} is not a shard of this folder; put back the file that belongs there")
        member = Membership(part["folder"], part["number"], part["step"], part["result"], part["shown"])
        if member.number != self.number:
            raise StorageError(f"{self.path} is in the wrong place; it belongs at {manifest.file(member.number)}")
        if member.step < manifest.steps[self.number]:
            raise StorageError(f"{self.path} is older than its folder; restore the whole folder from one copy")
        if member.step[0] > manifest.write and member.step[0] > self._latest_write():
            raise StorageError(f"{self.path} is newer than its register; restore the whole folder from one copy")
        try:
            if not self._any_settings:
                shard_meta.settings.check_same(manifest.settings, self.path)
        except InputError:
            raise StorageError(f"a reindex of {manifest.path} has not ended; wait, or run reindex again") from None
        return member

    def _latest_write(self) -> int:
        folder = Folder(self.manifest.path, self._options)
        try:
            return folder.read().write
        finally:
            folder.close()

    def read_rows(self, work: Callable[[Connection, IndexMeta], Result]) -> Result:
        """Call `work` in a transaction that needs no derived data."""

        def transaction(connection: Connection) -> Result:
            shard_meta = meta.read_meta(connection)
            self.membership(shard_meta)
            return work(connection, shard_meta)

        return self.use(lambda backend: backend.database.read(transaction))

    def read(self, operation: Callable[..., Result], arguments: tuple) -> Result:
        """Run an operation on a snapshot without the rows of an add that has not ended."""

        def on_visible_rows(whole: Snapshot) -> Result:
            connection, commit, cache = whole.connection, whole.commit, whole.cache
            key_limit = max(self.manifest.next_key, self.membership(commit.meta).shown)
            if commit.meta.next_key > key_limit:
                commit = commit.below(connection, key_limit)
            snapshot = _ShardSnapshot(connection, commit, cache)
            snapshot.manifest, snapshot.number = self.manifest, self.number
            if self.manifest.settings.kind is None:  # a first add fixes nothing before it ends
                snapshot.settings = self.manifest.settings
            return operation(snapshot, *arguments)

        return self.use(lambda backend: backend.read(None, on_visible_rows))

    def dry_run(self, work: Callable[["Writer", Membership], Any]) -> None:
        """Raise what `write` would, and change nothing."""

        def rolled_back(writer: "Writer") -> None:
            work(writer, self.membership(writer.meta))
            raise _DryRunEnded

        with suppress(_DryRunEnded):
            self.use(lambda backend: backend.write(rolled_back), write=True)

    def write(self, round: int, work: Callable[["Writer", Membership], Any], trust_derived: bool = True) -> Any:
        """Commit `work` as one round of the manifest's write, once however often its task runs."""
        step = [self.manifest.write, round]

        def once(writer: "Writer") -> Any:
            member = self.membership(writer.meta)
            if member.step > step:
                raise StorageError(f"a later write to {self.path} has overtaken this one")
            if member.step < step:
                member.result, member.step = work(writer, member), step
                writer.meta.part = vars(member)
            elif not trust_derived:  # the commit replaces all derived data, even when the task runs again
                writer.reindex(writer.meta.settings)
            return member.result

        return self.use(lambda backend: backend.write(once, trust_derived), write=True)
