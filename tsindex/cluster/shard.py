"""One shard on a worker: kept loaded between tasks, and held to the register by every task."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tsindex.cluster.folder import File, Folder, Membership, Register
from tsindex.errors import InputError, StorageError
from tsindex.index import Index
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store.state import Ledger

if TYPE_CHECKING:
    from tsindex.ingest.writer import Writer

HISTORY = 16  # commits that a worker may miss and still keep a shard's segments
MOVED_SECONDS = 60  # a shard that is at home elsewhere stays so long, in case it comes back
IDLE_SECONDS = 3600  # a shard unused for so long makes way when another is opened

_files: dict[str, tuple[File, float]] = {}  # by path, with the time of last use
_files_lock = threading.Lock()


def _file(path: str, timeout: float) -> File:
    with _files_lock:
        now = time.monotonic()
        if path not in _files:
            for other, (_, used) in list(_files.items()):
                if now - used > IDLE_SECONDS or not os.path.exists(other):
                    del _files[other]
        file = _files[path][0] if path in _files else File(path, timeout)
        file.timeout, _files[path] = timeout, (file, now)
        return file


def keep_only(register: Register, numbers: range) -> None:
    """Let go of the folder's shards that are now at home on other workers."""
    kept = {register.file(number) for number in numbers}
    with _files_lock:
        for path, (_, used) in list(_files.items()):
            if path not in kept and os.path.dirname(path) == register.path and time.monotonic() - used > MOVED_SECONDS:
                del _files[path]


class Committed(Snapshot):
    """A snapshot without the rows from `limit` on, whose add has not ended."""

    def __init__(self, whole: Snapshot, limit: int) -> None:
        vars(self).update(vars(whole))
        self._limit, self.kept = limit, {}  # what is worked out from these rows must not outlive the limit
        self.count = sum(selection.count for selection in self.select())

    def select(self, where: object = None) -> list[Selection]:
        visible = []
        for selection in super().select(where):
            mask = selection.segment.keys < self._limit
            if mask.all():
                visible.append(selection)
                continue
            mask = mask if selection.mask is None else mask & selection.mask
            visible.append(Selection(selection.segment, mask, selection.alive or selection))
        return [selection for selection in visible if selection.count]


class Shard(Index):
    """One task's view of a shard, which refuses a file that is not the one the register means."""

    def __init__(self, register: Register, number: int, any_settings: bool = False) -> None:
        self.register, self.number, self._any_settings = register, number, any_settings
        self._opened, ledger = _file(register.file(number), register.timeout).current()
        self.path, self._database, self._catalog = self._opened.path, self._opened._database, self._opened._catalog
        self.settings = ledger.settings
        self.membership(ledger)

    def membership(self, ledger: Ledger) -> Membership:
        register, part = self.register, ledger.part or {}
        if part.get("folder") != register.folder or "number" not in part:
            raise StorageError(f"{self.path} is not a shard of this folder; put back the file that belongs there")
        member = Membership(**part)
        if member.number != self.number:
            raise StorageError(f"{self.path} is in the wrong place; it belongs at {register.file(member.number)}")
        if member.step < register.steps[self.number]:
            raise StorageError(f"{self.path} is older than its folder; restore the whole folder from one copy")
        if member.step[0] > register.write and member.step[0] > Folder(register.path, register.timeout).read().write:
            raise StorageError(f"{self.path} is newer than its register; restore the whole folder from one copy")
        try:
            if not self._any_settings:
                ledger.settings.insist_on(register.settings, self.path)
        except InputError:
            raise StorageError(f"a reindex of {register.path} has not ended; wait, or run reindex again") from None
        return member

    def limit(self, snapshot: Snapshot) -> int:
        """The first key that readers do not see."""
        return max(self.register.next_key, self.membership(snapshot.generation.ledger).shown)

    @contextmanager
    def _reading(self) -> Iterator[Snapshot]:
        with super()._reading() as snapshot:
            limit = self.limit(snapshot)
            if self.register.settings.kind is None:  # a first add fixes nothing before it ends
                snapshot.settings = self.register.settings
            yield Committed(snapshot, limit) if snapshot.generation.ledger.next_key > limit else snapshot

    def change(self, round: int, work: Callable[["Writer", Membership], Any], trust_derived: bool = True) -> Any:
        """Commit `work` as one round of the register's write, once however often its task runs."""
        step = [self.register.write, round]
        with self._writing(trust_derived) as writer:
            member = replace(self.membership(writer.ledger))
            if member.step > step:
                raise StorageError(f"a later write to {self.path} has overtaken this one")
            if member.step < step:
                member.result, member.step = work(writer, member), step
                member.history = [*member.history[1 - HISTORY :], secrets.token_hex(8)]
                writer.ledger.part = vars(member)
        return member.result
