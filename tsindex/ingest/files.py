"""Adding files: what a reading learns of the earlier ones, and what the index notes of this one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from tsindex.errors import Message
from tsindex.ingest import append
from tsindex.records import Id, Record
from tsindex.segments.snapshot import Snapshot
from tsindex.store import codec, rows, sources
from tsindex.store.ids import keys_of
from tsindex.store.sources import FileEntry
from tsindex.validate.merge import Conflict


@runtime_checkable
class FileReading(Protocol):
    """What `tsindex.read` returns."""

    entries: list[FileEntry]  # of the files read. Their `keys` are the numbers of their Records, from 0
    grown_stems: set[str]  # of the files that were last read while a line was half written

    def resume(self, known: list[FileEntry], kept: dict[str, bool], on_conflict: str, arguments: str) -> bool: ...

    def restart_without(self, conflict: Callable[[Record], Message | None]) -> bool: ...


class Appending(NamedTuple):
    """How `on_conflict="append"` treats what comes from files."""

    keeps_trims: bool = False  # samples before a recording's trim are passed over
    grown_stems: frozenset[str] = frozenset()  # the last sample of their recordings may be corrected

    @classmethod
    def of(cls, reading: FileReading | None) -> "Appending":
        return cls() if reading is None else cls(True, frozenset(reading.grown_stems))

    def last_may_change(self, id: Id) -> bool:
        return any(f"{id}/".startswith(f"{stem}/") for stem in self.grown_stems)


def reading_of(new: Any) -> FileReading | None:
    """The reading in the arguments of an `add`, unless they give its Records other ids or metadata by position."""
    by_position = new.ids is not None or not (new.meta is None or isinstance(new.meta, dict))
    return new.data if isinstance(new.data, FileReading) and not by_position else None


def runs_of(keys: np.ndarray) -> list[list[int]]:
    """Distinct, ascending keys as runs."""
    breaks = np.flatnonzero(np.diff(keys) != 1) + 1
    return np.column_stack([keys[np.r_[0, breaks]], keys[np.r_[breaks - 1, -1]] + 1]).tolist() if len(keys) else []


def kept_keys(snapshot: Snapshot, runs: np.ndarray) -> np.ndarray:
    """How many keys of each of some runs have not been deleted. A recording that `trim` has emptied counts as kept."""
    trimmed = [key for trim in sources.read_trims(snapshot.connection).values() for key in trim.keys]
    keys = np.union1d(snapshot.keys()[0], np.array(trimmed, np.int64))
    return np.searchsorted(keys, runs[:, 1]) - np.searchsorted(keys, runs[:, 0])


def resume(new: Any, on_conflict: str, known: list[FileEntry], count_kept: Any) -> FileReading | None:
    """Tell the reading of an `add` of the earlier ones, and return it unless it has begun.

    `count_kept(runs)` is `kept_keys` of the whole index.
    """
    runs = np.array([run for entry in known for run in entry.keys], np.int64).reshape(-1, 2)
    owners = np.repeat(np.arange(len(known)), [len(entry.keys) for entry in known])
    kept = count_kept(runs) if len(runs) else np.empty(0)
    counts, totals = (np.bincount(owners, each, len(known)).tolist() for each in (kept, runs[:, 1] - runs[:, 0]))
    stored = {entry.path: count == total for entry, count, total in zip(known, counts, totals, strict=True) if count}
    return new.data if new.data.resume(known, stored, on_conflict, repr((new.meta, new.sampling))) else None


def _conflict(snapshot: Snapshot, id: Id, record: Record, rules: Appending) -> Message | None:
    """Why a Record cannot be appended to the stored sequence that has its id, if there is one."""
    connection = snapshot.connection
    keys = keys_of(connection, [codec.canonical(id)])
    for row in rows.fetch(connection, list(keys.values())):
        piece = append.parse_piece(snapshot.settings, row, record, None)
        try:
            if row.clock is None:
                append.beyond_stored(connection, row, piece)
            else:
                append.extended(connection, row, piece, rules.last_may_change(row.stored_id))
        except Conflict as error:
            return error.message
    return None


def add_naming_conflicts(backend: Any, new: Any, on_conflict: str) -> list[Id]:
    """`backend.add`. If files conflict with stored samples, the error names one, or the add runs again without them.

    The writer sees whole recordings, so the files are found by holding each against the index.
    """
    try:
        return backend.add(new, on_conflict)
    except Conflict:
        reading = reading_of(new)
        rules = Appending.of(reading)

        def conflict(record: Record) -> Message | None:
            return None if record.id is None else backend.read_one(record.id, _conflict, record, rules)

        if not (reading and reading.restart_without(conflict)):
            raise
    return backend.add(new, on_conflict)


def with_keys(entries: list[FileEntry], first_key: int, moved: dict[int, int]) -> list[FileEntry]:
    """A reading's entries with the keys of their sequences.

    Each Record has used up one key from `first_key` on. `moved` maps that to the key of the row that it went into.
    """
    result = []
    for entry in entries:
        runs = [[first_key + start, first_key + stop] for start, stop in entry.keys]
        if moved:
            runs = runs_of(np.unique([moved.get(key, key) for run in runs for key in range(*run)]))
        result.append(entry._replace(keys=runs))
    return result
