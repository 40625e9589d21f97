"""The client's side of a write: one writer at a time, and an add that is all or nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tsindex.cluster import pieces, reads, writes
from tsindex.cluster.folder import Folder, Register
from tsindex.cluster.pieces import Piece, Place, Summary
from tsindex.cluster.sources import is_open
from tsindex.cluster.workers import Workers, task
from tsindex.errors import Error
from tsindex.ingest.batches import BATCH_ROWS
from tsindex.ingest.derive import FIT_BATCHES, fit_alphabet, needs_fitting
from tsindex.ingest.writer import number
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store.rows import batch_size
from tsindex.store.state import Ledger

Round = tuple[list[Any], list[Summary]]  # Pieces or their futures, and what each holds


class Change:
    """The writes of one call, made while it holds the folder's lock."""

    def __init__(self, folder: Folder, workers: Workers) -> None:
        self._folder, self._workers = folder, workers
        self.register = folder.read()

    def _begin(self) -> Register:
        """Take the next write's number, by which shards turn away the stragglers of earlier ones."""
        self.register.write += 1
        self._folder.save(self.register)
        return deepcopy(self.register)

    def _run(self, works: dict[int, tuple], round: int = 0) -> dict[int, Any]:
        results = self._workers.on_shards(works)
        for shard in works:
            self.register.steps[shard] = [self.register.write, round]
        return results

    def each(self, function: Callable[..., Any], arguments: dict[int, tuple]) -> list[Any]:
        """One write: `function(register, shard, *arguments[shard])` for some shards."""
        register = self._begin()
        results = self._run({shard: (task(function, register, shard, *own),) for shard, own in arguments.items()})
        self._folder.save(self.register)
        return list(results.values())

    def everywhere(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.each(function, dict.fromkeys(range(self.register.shards), arguments))

    def undo(self, rebuild: bool = False) -> None:
        """Take back an add that did not end."""
        register = self.register
        if register.unfinished:
            register.next_key = max(register.next_key, *self.everywhere(writes.undo, rebuild))
            register.unfinished = None
            self._folder.save(register)

    def _summaries(self, some: list[Any]) -> list[Summary]:
        if isinstance(some[0], Piece):
            return [pieces.summary(piece) for piece in some]
        return self._workers.gather([self._workers.submit(task(pieces.summary), future) for future in some])

    def add(self, rounds: Iterator[list[Any]], on_conflict: str) -> list[Id]:
        checked: Iterable[Round] = ((some, self._summaries(some)) for some in rounds)
        settings = self.register.settings
        replacing = on_conflict == "replace" and not is_open(settings)  # else there is no row to replace
        if replacing:
            # What is replaced cannot be brought back, so all of the data is checked before any is stored.
            checked = list(checked)
            self.register.settings = _widest(settings, (each for _, own in checked for each in own))
        try:
            return self._add(checked, settings, on_conflict, replacing)
        except Exception:
            with suppress(Error):  # the next write tries again
                self.register = self._folder.read()
                self.undo()
            raise

    def _add(self, checked: Iterable[Round], settings: Settings, on_conflict: str, replacing: bool) -> list[Id]:
        register = self.register
        counter = Ledger(settings, next_key=register.next_key, next_id=register.next_id)
        added: list[Id] = []
        for round, (some, summaries) in enumerate(checked):
            if not round:
                register.unfinished = "replace" if replacing else "add"
                begun = self._begin()
            parcels: dict[int, list[Any]] = {}
            settings = _widest(counter.settings, summaries)
            if settings != counter.settings:  # empty shards follow too
                counter.settings, parcels = settings, {shard: [] for shard in range(register.shards)}
            for piece, summary in zip(some, summaries, strict=True):
                start = counter.next_key, counter.next_id
                ids = number(counter, summary.ids)[0]
                counter.next_key += len(ids)
                added += ids
                for shard, parcel in self._split(begun, piece, ids, start, (counter.next_key, counter.next_id)):
                    parcels.setdefault(shard, []).append(parcel)
            self._run(
                {
                    shard: (task(writes.store, begun, shard, round, settings, on_conflict), *parcels[shard])
                    for shard in sorted(parcels)
                },
                round,
            )
        if register.unfinished:
            self.register = replace(
                register, settings=counter.settings, next_key=counter.next_key, next_id=counter.next_id, unfinished=None
            )
            self._folder.save(self.register)
        return added

    def _split(self, register: Register, piece: Any, ids: list[Id], start: Place, end: Place) -> list[tuple[int, Any]]:
        """The shards that get some of a piece, each with its parcel or the future of it."""
        if isinstance(piece, Piece):
            return [(shard, own) for shard, own in enumerate(pieces.split(register, start, end, piece)) if own.batches]
        parcels = self._workers.submit(task(pieces.split, register, start, end), piece)
        shards = range(register.shards) if len(ids) > register.shards else {register.shard_of(id) for id in ids}
        return [(shard, self._workers.submit(task(pieces.share, shard), parcels)) for shard in shards]

    def reindex(self, choices: dict[str, Any]) -> None:
        settings = self.register.settings.choose(**choices)
        self.undo(rebuild=True)
        if needs_fitting(settings) and settings.kind == "numeric":
            settings = self._fitted(settings)
        self.register.settings = settings
        self.everywhere(writes.reindex)

    def _fitted(self, settings: Settings) -> Settings:
        """Learn the alphabet from the sequences that one index would learn it from."""
        register, on_groups = self.register, self._workers.on_groups
        heads = on_groups(register.shards, reads.leading_keys, register, FIT_BATCHES * BATCH_ROWS)
        longest = max(settings.length or 0, *(length for _, length in heads)) * settings.channels
        keys = np.sort(np.concatenate([keys for keys, _ in heads]))[: FIT_BATCHES * batch_size(longest)]
        found = on_groups(register.shards, reads.leading_values, register, int(keys.max(initial=-1)), longest)
        return fit_alphabet(settings, [values for _, values in sorted(chain(*found), key=itemgetter(0))])


def _widest(settings: Settings, summaries: Iterable[Summary]) -> Settings:
    """The settings after these pieces, which differ at most in that some have turned text into tokens."""
    for summary in summaries:
        if settings.kind != "tokens":
            settings = summary.settings
    return settings


@contextmanager
def changing(folder: Folder, workers: Workers, reindexing: bool = False) -> Iterator[Change]:
    """Hold the lock, with every shard in its place and nothing left of an add that did not end."""
    with folder.locked():
        change = Change(folder, workers)
        workers.on_groups(change.register.shards, reads.verify, change.register, reindexing)
        if not reindexing:
            change.undo()
        yield change
