"""The changes that one write transaction can make."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from tsindex.errors import InputError, Message, shown
from tsindex.filters import Filter
from tsindex.ingest import fit, recordings
from tsindex.ingest.append import parse_piece
from tsindex.ingest.batches import Batch, Batches
from tsindex.ingest.files import Appending
from tsindex.kernels import threads
from tsindex.records import Id
from tsindex.segments import derived
from tsindex.segments.snapshot import Snapshot
from tsindex.segments.writer import SegmentWriter
from tsindex.settings import Settings
from tsindex.store import chunks, codec, integrity, meta, rows, sources
from tsindex.store.connection import Connection
from tsindex.store.ids import check_complete, keys_of
from tsindex.store.meta import IndexMeta

KEYS_PER_DELETE = 65536


def assign_ids(index_meta: IndexMeta, given: list[Id | None]) -> tuple[list[Id], list[Id]]:
    """Fill in automatic ids, each above every whole number used so far. Returns the ids, and their stored forms."""
    first = index_meta.next_id
    if given.count(None) == len(given) and isinstance(codec.canonical(first + len(given)), int):
        index_meta.next_id += len(given)
        ids: list[Id] = list(range(first, index_meta.next_id))
        return ids, ids
    ids, stored = [], []
    for id in given:
        ids.append(index_meta.next_id if id is None else id)
        stored.append(codec.canonical(ids[-1]))
        number = index_meta.next_id if id is None else codec.as_counted_number(stored[-1])
        if number is not None:
            index_meta.next_id = max(index_meta.next_id, number + 1)
    return ids, stored


class Writer:
    """Changes rows, and on `finish` brings the segments and the index's meta into step with them."""

    def __init__(self, connection: Connection, index_meta: IndexMeta, snapshot: Snapshot | None) -> None:
        """`reindex` alone does without a snapshot, because it trusts no derived data."""
        self.connection, self.meta, self.snapshot = connection, replace(index_meta), snapshot
        self._segments = SegmentWriter(connection, snapshot.commit if snapshot else None)
        self._compact = False
        self._only_grows = True
        self.moved_keys: dict[int, int] = {}  # from the key that an appended piece was given, to that of its row
        self._was_empty = not index_meta.count
        if snapshot:
            check_complete(connection)

    def finish(self, continues_run: bool) -> None:
        """`continues_run` says that the previous commit was by the same handle."""
        manifest = self._segments.finish(self.meta, self._compact)
        if not self._only_grows:
            # Readers cache samples by key and offset for as long as commits share a lineage.
            self.meta.lineage, continues_run = [], False
        self.meta.advance(continues_run)
        meta.write(self.connection, self.meta, manifest)

    def refuse_shard(self) -> None:
        if self.meta.part:
            raise InputError(f"{self.connection.path} is part of a folder of shards; open the folder to change it so")

    def add(self, source: Batches, on_conflict: str, has_ids: bool, rules: Appending) -> list[Id]:
        batches = fit.fitted(source)
        added: list[Id] = []
        if on_conflict == "append":
            for batch in batches:
                self.meta.settings = source.settings
                added += self._append_batch(batch, rules)
            return added

        def derive(batch: Batch) -> tuple[Batch, derived.Derived]:
            return batch, derived.of_values(batch.values, source.settings)

        def stored() -> Iterator[list[rows.Row]]:
            for batch, (words, points) in threads.map_ahead(derive, batches):
                self.meta.settings = source.settings
                ids, new_rows = self._store(batch, words, points, on_conflict)
                added.extend(ids)
                yield new_rows

        # Where the rows to come are known in advance, segments are built as they pass and not read back.
        shape = source.shape if not has_ids or on_conflict == "error" else None
        self._segments.add_batches(self.meta, stored(), shape)
        return added

    def add_keyed(self, batches: Iterator[Batch], on_conflict: str, rules: Appending) -> None:
        """Store one shard's share of an add: checked batches that bring their ids and keys."""
        if on_conflict == "append":
            for batch in batches:
                self._append_batch(batch, rules)
            return
        settings = self.meta.settings
        with_derived = threads.map_ahead(lambda batch: (batch, *derived.of_values(batch.values, settings)), batches)
        stored = (self._store(batch, words, points, on_conflict)[1] for batch, words, points in with_derived)
        self._segments.add_batches(self.meta, stored, None)

    def _append_batch(self, batch: Batch, rules: Appending) -> list[Id]:
        """Extend the recordings whose ids are taken, and store the others."""
        ids = assign_ids(self.meta, batch.ids)[0]
        keys = batch.keys or list(range(self.meta.next_key, self.meta.next_key + len(ids)))
        trims = self.trims if rules.keeps_trims else {}
        new = recordings.extend_all(self, replace(batch, ids=list(ids), keys=keys), rules, trims)
        if new.ids:
            stored = self._store(new, *derived.of_values(new.values, self.meta.settings), "error")[1]
            self._segments.add([row.key for row in stored], [row.length for row in stored])
        self.meta.next_key = keys[-1] + 1
        return ids

    def _resolve_conflicts(self, batch: Batch, ids: list[Id], stored: list[Id], on_conflict: str) -> list[int]:
        """The indexes in the batch of the sequences that are to be stored."""
        taken = keys_of(self.connection, stored, self._was_empty)
        admitted: dict[Id, int] = {}
        for index, id in enumerate(stored):
            if id in taken or id in admitted:
                if batch.ids[index] is None:
                    raise InputError(f"the automatic id {ids[index]} is taken already; give ids of your own")
                if on_conflict == "error":
                    raise InputError(
                        f"the id {shown(ids[index])} is taken already; ",
                        Message("on_conflict 'skip'", "--on-conflict skip", ({"on_conflict": "skip"},)),
                        " keeps the sequence that has it, ",
                        Message("'append'", "--on-conflict append", ({"on_conflict": "append"},)),
                        " extends it, and ",
                        Message("'replace'", "--on-conflict replace", ({"on_conflict": "replace"},)),
                        " stores the new one",
                    )
                if on_conflict == "skip":
                    continue
                admitted.pop(id, None)
            admitted[id] = index
        if on_conflict == "replace":
            self.remove(list(taken.values()))
        return list(admitted.values())

    def _store(self, batch: Batch, words: list, points: list, on_conflict: str) -> tuple[list[Id], list[rows.Row]]:
        """Store a batch whose words and points are known. Returns its ids, and the rows for the segments."""
        ids, stored = assign_ids(self.meta, batch.ids)
        keys = batch.keys or list(range(self.meta.next_key, self.meta.next_key + len(ids)))
        self.meta.next_key = keys[-1] + 1
        are_ints = [int(type(id) is int) for id in ids]
        columns: list[Any] = [keys, stored, are_ints, batch.values, batch.times, batch.metas, words, points]
        if ids is not stored:  # else all are automatic, and so new
            admitted = self._resolve_conflicts(batch, ids, stored, on_conflict)
            if len(admitted) < len(ids):
                columns = [[column[index] for index in admitted] for column in columns]
        keys, stored, are_ints, values, times, metas, words, points = columns
        self.meta.count += len(keys)
        if not keys:
            return ids, []
        lengths, channels, dtypes, clocks, ticks, data = chunks.pack(self.connection, keys, values, times)
        columns = [keys, stored, are_ints, lengths, channels, dtypes, clocks, metas, ticks, data]
        return ids, rows.insert(self.connection, columns, words, points)

    def append(self, id: Id, values: Any, times: Any) -> None:
        assert self.snapshot
        row = self.snapshot.row(id, derived=True)
        recordings.extend(self, row, parse_piece(self.meta.settings, row, values, times))

    def changed(self, row: rows.Row, only_grows: bool) -> None:
        """Note a rewritten row. `only_grows` says that it still has its clock, and its samples at their offsets."""
        self._segments.remove([row.key])
        self._segments.add([row.key], [row.length])
        self._only_grows &= only_grows

    @cached_property
    def trims(self) -> dict[Id, sources.Trim]:
        return sources.read_trims(self.connection)

    def _selected(self, ids: list[Id] | None, where: Filter | None) -> Iterator[list[rows.Row]]:
        assert self.snapshot
        return self.snapshot.rows_among(ids, where, derived=True)

    def trim(self, ids: list[Id] | None, where: Filter | None, before: Any) -> int:
        return sum(recordings.trim(self, batch, before, ids is not None) for batch in self._selected(ids, where))

    def update(self, ids: list[Id] | None, where: Filter | None, changes: recordings.Update) -> int:
        return sum(recordings.update(self, batch, changes, ids is not None) for batch in self._selected(ids, where))

    def remove(self, keys: list[int]) -> None:
        for span in threads.spans(len(keys), KEYS_PER_DELETE):
            sources.forget_trims(self.connection, keys[span])
            rows.delete(self.connection, keys[span])
        self._segments.remove(keys)
        self.meta.count -= len(keys)

    def delete(self, ids: list[Id] | None, where: Filter | None) -> int:
        """Delete the sequences that have one of `ids` and pass `where`. At least one of those is given."""
        assert self.snapshot
        keys = self.snapshot.keys_among(ids, where)
        self.remove(keys.tolist())
        return len(keys)

    def compact(self, settings: Settings) -> None:
        """Merge the segments, and store the words that `append` left out. New frequencies rebuild all derived data."""
        assert self.snapshot
        self._compact = True
        if settings.frequencies != self.meta.settings.frequencies:
            self._segments = SegmentWriter(self.connection, None)
            self.reindex(settings)
            return
        for selection in [] if settings.symbolic else self.snapshot.select():
            long = selection.keys()[selection.lengths() > chunks.chunk_length(settings.channels)]
            self._derive([row for row in rows.fetch(self.connection, long.tolist(), True) if row.word is None])

    def _derive(self, batch: list[rows.Row]) -> None:
        words, points = derived.of_rows(self.connection, batch, self.meta.settings)
        rows.set_derived(self.connection, [row.key for row in batch], words, points)

    def refit(self, settings: Settings, min_gain: float = 0) -> Settings:
        """The settings with frequencies, and any alphabet that they lack, learned from the stored rows."""
        if settings.kind != "numeric" or self.meta.part or not self.meta.count:  # a folder decides for its shards
            return settings
        settings.check_sizes()
        keys, lengths = rows.lengths(self.connection).T
        energy = fit.sample_energy(self.connection, keys, lengths, settings, fit.FREQUENCY_ROWS / self.meta.count)
        settings = fit.with_frequencies(settings, energy, min_gain)
        if fit.needs_alphabet(settings):
            longest = int(lengths.max(initial=0))
            leading = rows.scan(self.connection, keys[: fit.alphabet_rows(settings, longest)], longest)
            values = [chunks.read_values(self.connection, row) for row in chain.from_iterable(leading)]
            settings = fit.with_alphabet(settings, values)
        return settings

    def reindex(self, settings: Settings, compact: bool = False) -> None:
        """Rebuild all derived data. `compact` leaves no tail."""
        self._compact |= compact
        settings.check_sizes()
        keys, lengths = rows.lengths(self.connection).T
        integrity.check_count(self.connection, self.meta.count, len(keys))
        self.meta.settings = settings
        integrity.clear_derived(self.connection)
        sources.keep_sound(self.connection, self.connection)
        for batch in rows.scan(self.connection, keys, settings.derived_size(int(lengths.max(initial=0)))):
            self._derive(batch)
        self._segments.add(keys.tolist(), lengths.tolist())
