"""Looking at what an index holds: one record, the words, a summary, and what is damaged."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.records import Record, unmistakable
from tsindex.segments.snapshot import Catalog, Snapshot
from tsindex.segments.words import WordsRecipe
from tsindex.store import parts, repair, rows, samples, schema, state
from tsindex.store.connection import Connection, Damaged
from tsindex.store.rows import Row

MOST_PROBLEMS = 100


def _derived(snapshot: Snapshot, row: Row) -> tuple[str, bytes | None]:
    """A row's word and point, worked out now if it is a long one that does not store them."""
    if row.word is not None:
        return row.word, row.point
    from tsindex.ingest.derive import derive_long

    return derive_long(snapshot.connection, row, snapshot.settings)


def word(snapshot: Snapshot, row: Row) -> str:
    """A row's word. That of a recording which has been appended to is worked out once for each length."""
    if row.word is not None or snapshot.settings.symbolic:
        return _derived(snapshot, row)[0]
    kept = snapshot.kept.setdefault("words", {})
    length, found = kept.get(row.key, (0, ""))
    if length != row.length:
        found = _derived(snapshot, row)[0]
        kept[row.key] = row.length, found
    return found


def record(snapshot: Snapshot, row: Row) -> Record:
    values, times = samples.read(snapshot.connection, row)
    word, point = _derived(snapshot, row)
    names = snapshot.settings.names if row.channels else None
    return Record(
        row.id, unmistakable(values), times and times.shown(), row.meta, names and list(names),
        word=word, point=None if point is None else np.frombuffer(point, "<f4").copy(),
    )  # fmt: skip


def grep(snapshot: Snapshot, pattern: Any, where: Any) -> Iterator[Row]:
    try:
        search = re.compile(pattern).search
        search("")
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"the pattern {pattern!r:.80} is not a regular expression over text: {error}") from error
    settings, selections = snapshot.settings, snapshot.select(where)
    found, unread = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for selection in selections:
        part = selection.part(snapshot.connection, WordsRecipe(tuple(range(settings.channels))))
        for keys, words in part.spelled(selection.mask, settings.kind == "tokens"):
            if words is None:
                unread.append(keys)
            else:
                found.append(keys[list(compress(range(len(keys)), map(search, words)))])
    longest = settings.channels * max((selection.length_range()[1] for selection in selections), default=0)
    for batch in rows.scan(snapshot.connection, np.concatenate(unread), longest, words=True):
        found.append(np.array([row.key for row in batch if search(word(snapshot, row))], np.int64))
    for batch in rows.scan(snapshot.connection, np.sort(np.concatenate(found)), longest):
        yield from batch


def summary(snapshot: Snapshot) -> dict[str, Any]:
    settings, selections = snapshot.settings, snapshot.select()
    ranges = [selection.length_range() for selection in selections]
    return {
        "sequences": snapshot.count,
        "kind": "symbolic" if settings.symbolic else settings.kind,
        "samples": sum(int(selection.lengths().sum()) for selection in selections),
        "shortest": min((low for low, _ in ranges), default=None),
        "longest": max((high for _, high in ranges), default=None),
        "channels": settings.channels if settings.kind == "numeric" else None,
        "channel_names": settings.names and list(settings.names),
        "normalize": settings.normalize,
        "length": settings.length,
        "words": {name: value for name, value in settings.words.items() if name != "centroids"},
        "segments": len(snapshot.generation.manifest.segments),
        "bytes": snapshot.connection.size(),
        "format": schema.REVISION,
    }


def _check_rows(connection: Connection, keys: list[int]) -> None:
    for row in rows.fetch(connection, keys, words=True):
        if row.data is None:
            deque(samples.chunks(connection, row), 0)


def problems(connection: Connection) -> list[str]:
    """Check SQLite's pages, every checksum, and that rows, ids and segments agree."""
    found: list[str] = []

    @contextmanager
    def noting(what: str) -> Iterator[None]:
        try:
            yield
        except Damaged as error:  # SQLite's own errors do not say what was being read
            found.append(f"cannot read {what}: {error}" if error.__cause__ else str(error))

    with noting("its pages"):
        found += [f"SQLite reports: {line}" for line in repair.integrity(connection)]
    stored = None
    with noting("the table of sequences"):
        stored = rows.lengths(connection)
        size = rows.batch_size(int(stored[:, 1].max(initial=0)))
        for start in range(0, len(stored), size):
            keys = stored[start : start + size, 0].tolist()
            try:
                _check_rows(connection, keys)
            except Damaged:
                for key in keys:
                    with noting(f"the sequence with key {key}"):
                        _check_rows(connection, [key])
            if len(found) >= MOST_PROBLEMS:
                break
        count = state.ledger(connection, state.stamp(connection)).count
        if count != len(stored):
            raise connection.damaged(f"it should hold {count:,} sequences, and has {len(stored):,}")
    with noting("the segments"):
        snapshot = Catalog().snapshot(connection)
        for listing in snapshot.generation.manifest.segments:
            for name in listing.parts:
                with noting(f"the part {name!r} of segment {listing.number}"):
                    parts.read(connection, listing.number, name)
        indexed = snapshot.keys()[0]
        if stored is not None and not np.array_equal(indexed, stored[:, 0]):
            raise connection.damaged("its segments do not list the stored sequences", derived=True)
    return list(dict.fromkeys(found))[:MOST_PROBLEMS]
