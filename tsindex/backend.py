"""Where an Index runs its operations: the contract, and the backend for one file. `cluster/` has that for shards."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np

from tsindex.errors import InputError
from tsindex.filters import Filter, unknown_fields_error
from tsindex.records import Id
from tsindex.segments.reader import Reader
from tsindex.segments.snapshot import Snapshot
from tsindex.settings import Settings
from tsindex.store import copies, integrity, journal, meta, parts, schema, sources, versions
from tsindex.store.connection import Connection, Damaged
from tsindex.store.database import Database

if TYPE_CHECKING:
    from tsindex.ingest.batches import Batches
    from tsindex.ingest.files import FileReading
    from tsindex.ingest.writer import Writer

MANIFEST_FILE = "register.db"  # in a folder of shards

Result = TypeVar("Result")


class OpenOptions(NamedTuple):
    """What belongs to a handle and not to the index."""

    readonly: bool
    timeout: float
    memory: int | None


class NewData(NamedTuple):
    """The arguments of `add` that describe the sequences."""

    data: Any
    ids: Any = None
    meta: Any = None
    axes: str | None = None
    sampling: str | None = None
    are_pieces: bool = False  # they may extend stored sequences

    def batches(self, settings: Settings, first: int = 0) -> "Batches":
        from tsindex.ingest.batches import Batches

        options: dict[str, Any] = {"axes": self.axes, "sampling": self.sampling, "are_pieces": self.are_pieces}
        return Batches(self.data, self.ids, self.meta, settings, first, **options)


class Backend(ABC):
    """An Index has checked the arguments as far as it can without the stored settings. It pickles as its path."""

    path: str
    is_one_file: ClassVar[bool] = False  # so that no step of a call has to agree with other files

    @abstractmethod
    def read(
        self, merge: Callable[[list[Result]], Result], operation: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`operation(snapshot, *arguments)` on every file. `merge` makes one result of several, in any grouping."""

    def read_resident(
        self, merge: Callable[[list[Result]], Result], operation: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`read`, for an operation that a small index may answer from memory."""
        return self.read(merge, operation, *arguments)

    @abstractmethod
    def read_one(self, id: Id, operation: Callable[..., Result], *arguments: Any) -> Result:
        """`operation(snapshot, id, *arguments)` on the file that would hold the id."""

    @abstractmethod
    def discover(self, search: Callable[..., Result], progress: Any) -> Result:
        """`search(read, runner)`, which calls `read` several times, and gives its long steps to a Runner."""

    @abstractmethod
    def settings(self) -> Settings: ...

    @abstractmethod
    def add(self, new: NewData, on_conflict: str) -> list[Id]: ...

    @abstractmethod
    def files(self) -> list[sources.FileEntry]:
        """The files that have been added."""

    def resume(self, new: NewData, on_conflict: str) -> "FileReading | None":
        """`ingest.files.resume`, outside a transaction."""
        from tsindex.ingest import files

        merge: Any = sum
        count_kept = partial(self.read, merge, files.kept_keys)
        return files.resume(new, on_conflict, self.files(), count_kept) if files.reading_of(new) else None

    @abstractmethod
    def append(self, id: Id, values: Any, times: Any) -> None: ...

    @abstractmethod
    def delete(self, ids: list[Id] | None, where: Filter | None) -> int:
        """A key of the filter that no sequence has is an error."""

    @abstractmethod
    def change(self, method: str, ids: list[Id] | None, where: Filter | None, argument: Any) -> int:
        """`Writer.trim` or `Writer.update`, by its name. A key of the filter that no sequence has is an error."""

    @abstractmethod
    def compact(self) -> None: ...

    @abstractmethod
    def reindex(self, choices: dict[str, Any]) -> None: ...

    @abstractmethod
    def check(self) -> list[str]: ...

    @abstractmethod
    def copy_to(self, path: str) -> None:
        """Write a whole, closed copy to a path where there is nothing."""

    @property
    @abstractmethod
    def owns(self) -> Callable[[str], bool]:
        """A test of whether a path is the index, or one of its files. Nothing is opened to tell."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What `info` says of the backend, beside the path."""

    @property
    @abstractmethod
    def closed(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...


def index_files(index_path: str) -> Callable[[str], bool]:
    """A test of whether a path is an index under any name, one of its side files, or in its folder of shards.

    It looks each folder up once, so it is for one call.
    """
    index_path, real_folder = os.path.realpath(index_path), cache(os.path.realpath)
    names = {index_path + suffix for suffix in ("", *journal.SIDE_FILES)}
    index_status = os.stat(index_path) if os.path.exists(index_path) else None

    def is_index_file(path: str) -> bool:
        try:
            status = os.lstat(path)
        except OSError:
            status = None
        if status and stat.S_ISREG(status.st_mode):
            folder, name = os.path.split(path)
            path = os.path.join(real_folder(folder), name)
        else:
            path = os.path.realpath(path)
            status = os.stat(path) if os.path.exists(path) else None
        is_same = bool(status and index_status and os.path.samestat(status, index_status))
        return is_same or path in names or path.startswith(index_path + os.sep)

    return is_index_file


class _NeedsFile(Exception):
    pass


class _NoConnection:
    def __getattr__(self, name: str) -> Any:
        raise _NeedsFile


class LocalBackend(Backend):
    """One file, or a database in memory. Each call is one transaction."""

    is_one_file = True

    def __init__(self, database: Database, memory: int | None) -> None:
        self.path, self.database, self.reader = database.path, database, Reader(memory)
        self._last_commit: tuple[int, str | None] | None = None  # that this handle has written
        self._resident: tuple[tuple | None, Snapshot] | None = None  # a state mark, and the commit that followed

    @classmethod
    def open(cls, path: str, options: OpenOptions, create: Settings | None = None) -> tuple["LocalBackend", bool]:
        """Open an index, or with `create` make it if there is none. Also tells whether it is new."""
        database, is_new = versions.connect(path, readonly=options.readonly, timeout=options.timeout, create=create)
        database.inode = database.current_inode()
        backend = cls(database, options.memory)
        if not options.readonly:
            with suppress(Damaged):  # `check` reports it, and the derived data stays right for the settings it has
                found = database.read(meta.read_meta)
                if found.settings.resamples_padding and not found.part:  # a folder does this for its shards
                    backend.reindex({}, compact=True)
        return backend, is_new

    def __reduce__(self) -> tuple:
        database = self.database
        if database.file is None:
            raise InputError("an index in memory cannot be copied or sent to another process; give it a file by backup")
        return _reopen, (database.file, OpenOptions(database.readonly, database.timeout, self.reader.memory))

    def snapshot(self, connection: Connection) -> Snapshot:
        return Snapshot(connection, *self.reader.current(connection))

    def read(self, merge: Any, operation: Callable[..., Result], *arguments: Any) -> Result:
        return self.database.read(lambda connection: operation(self.snapshot(connection), *arguments))

    def read_resident(self, merge: Any, operation: Callable[..., Result], *arguments: Any) -> Result:
        """No transaction begins while the file is unchanged and the operation needs nothing from it."""
        resident = self._resident
        mark = self.database.state_mark() if resident else None
        if resident and mark and resident[0] == mark:
            try:
                return operation(resident[1], *arguments)
            except _NeedsFile:
                pass

        def transaction(connection: Connection) -> Result:
            snapshot, nothing = self.snapshot(connection), cast(Connection, _NoConnection())
            result, commit = operation(snapshot, *arguments), snapshot.commit
            self._resident = (mark, Snapshot(nothing, commit, snapshot.cache)) if commit.is_resident else None
            return result

        return self.database.read(transaction)

    def read_one(self, id: Id, operation: Callable[..., Result], *arguments: Any) -> Result:
        return self.read(None, operation, id, *arguments)

    def discover(self, search: Callable[..., Result], progress: Any) -> Result:
        from tsindex.discovery.runner import Runner

        def on(snapshot: Snapshot) -> Result:
            return search(
                lambda _, operation, *arguments: operation(snapshot, *arguments), Runner(progress, warns=True)
            )

        return self.read(None, on)

    def settings(self) -> Settings:
        return self.database.read(meta.read_meta).settings

    def write(self, work: Callable[["Writer"], Result], trust_derived: bool = True) -> Result:
        """Commit what `work` does. Without `trust_derived` it must call `reindex`, and may meet damaged pages."""
        from tsindex.ingest.writer import Writer

        results = []

        def commit(connection: Connection, before: meta.IndexMeta, snapshot: Snapshot | None) -> None:
            writer = Writer(connection, before, snapshot)
            results.append(work(writer))
            writer.finish(continues_run=before.commit_id == self._last_commit)
            self._last_commit = writer.meta.commit_id

        def in_place(connection: Connection) -> None:
            snapshot = self.snapshot(connection) if trust_derived else None
            commit(connection, snapshot.commit.meta if snapshot else meta.read_meta(connection), snapshot)

        def in_fresh_file(old: Connection, new: Connection) -> None:
            new.on_driver("BEGIN")
            copies.copy_tables(old, new, (schema.sequences, schema.chunks))
            sources.keep_sound(old, new)
            commit(new, meta.read_meta(old), None)
            new.on_driver("COMMIT")

        if trust_derived or self.database.read(integrity.has_sound_pages):
            self.database.write(in_place, _wants_wal)
        else:  # emptying a damaged tree would fail, or free pages that hold values
            self.database.rewrite(in_fresh_file, _wants_wal)
        return results[0]

    def add(self, new: NewData, on_conflict: str) -> list[Id]:
        from tsindex.ingest import files

        def add(writer: "Writer") -> list[Id]:
            assert writer.snapshot
            writer.refuse_shard()
            if reading := files.reading_of(new):
                known = sources.read_files(writer.connection)
                reading = files.resume(new, on_conflict, known, partial(files.kept_keys, writer.snapshot))
            first_key, source = writer.meta.next_key, new.batches(writer.meta.settings)
            added = writer.add(source, on_conflict, new.ids is not None, files.Appending.of(reading))
            if reading:
                sources.write_files(writer.connection, files.with_keys(reading.entries, first_key, writer.moved_keys))
            return added

        return self.write(add)

    def files(self) -> list[sources.FileEntry]:
        return self.database.read(sources.read_files)

    def append(self, id: Id, values: Any, times: Any) -> None:
        self.write(lambda writer: writer.append(id, values, times))

    def delete(self, ids: list[Id] | None, where: Filter | None) -> int:
        def delete(writer: "Writer") -> int:
            if writer.snapshot and (unknown := writer.snapshot.unknown_fields(where)):
                raise unknown_fields_error(unknown)
            return writer.delete(ids, where)

        return self.write(delete)

    def change(self, method: str, ids: list[Id] | None, where: Filter | None, argument: Any) -> int:
        def change(writer: "Writer") -> int:
            if writer.snapshot and (unknown := writer.snapshot.unknown_fields(where)):
                raise unknown_fields_error(unknown, "changed")
            return getattr(writer, method)(ids, where, argument)

        return self.write(change)

    def compact(self) -> None:
        from tsindex.ingest.fit import MIN_ENERGY_GAIN

        self.write(lambda writer: writer.compact(writer.refit(writer.meta.settings, MIN_ENERGY_GAIN)))
        self.vacuum()

    def vacuum(self) -> None:
        """Give the file's free pages back."""
        self.database.rewrite(copies.vacuum, _wants_wal)

    def reindex(self, choices: dict[str, Any], compact: bool = False) -> None:
        def reindex(writer: "Writer") -> None:
            if choices:
                writer.refuse_shard()
            settings = writer.meta.settings
            writer.reindex(settings if writer.meta.part else writer.refit(settings.choose(**choices)), compact)

        self.write(reindex, trust_derived=False)

    def check(self) -> list[str]:
        return self.database.read(_problems)

    def copy_to(self, path: str) -> None:
        self.database.read(lambda connection: copies.backup(connection, path))

    @property
    def owns(self) -> Callable[[str], bool]:
        return index_files(self.database.file) if self.database.file else lambda path: False

    def describe(self) -> dict[str, Any]:
        return {}

    @property
    def closed(self) -> bool:
        return self.database.closed

    def close(self) -> None:
        self.reader, self._resident = Reader(self.reader.memory), None
        self.database.close()


def _reopen(path: str, options: OpenOptions) -> LocalBackend:
    return LocalBackend.open(path, options)[0]


def _wants_wal(connection: Connection) -> bool:
    return meta.read_meta(connection).settings.wal


def _problems(connection: Connection) -> list[str]:
    """Check SQLite's pages, every checksum, and that rows, ids and segments agree."""
    problems = integrity.Problems()
    integrity.check_pages(connection, problems)
    keys = integrity.check_rows(connection, problems)
    with problems.while_reading("the record of files"):
        sources.read_files(connection)
        sources.read_trims(connection)
    with problems.while_reading("the segments"):
        snapshot = Snapshot(connection, *Reader(0).current(connection))
        for info in snapshot.commit.manifest.segments:
            for name in info.parts:
                with problems.while_reading(f"the part {name!r} of segment {info.number}"):
                    parts.read(connection, info.number, name)
        indexed = snapshot.keys()[0]
        if keys is not None and not np.array_equal(indexed, keys):
            raise connection.damaged("its segments do not list the stored sequences", derived=True)
    return list(dict.fromkeys(problems))[: integrity.MAX_PROBLEMS]
