"""The client's side of a write: one writer at a time, and an add that is all or nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tsindex.cluster import pieces, reads, writes
from tsindex.cluster.folder import ClusterManifest, Folder
from tsindex.cluster.pieces import Counters, Piece, Summary
from tsindex.cluster.workers import Workers, task
from tsindex.errors import Error
from tsindex.filters import Filter
from tsindex.ingest import files, fit
from tsindex.ingest.writer import assign_ids
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store.meta import IndexMeta

Round = tuple[list[Any], list[Summary]]  # Pieces or their futures, and what each holds


class ClusterWriter:
    """The writes of one call, made while it holds the folder's lock."""

    def __init__(self, folder: Folder, workers: Workers) -> None:
        self._folder, self._workers = folder, workers
        self.manifest = folder.read()

    @classmethod
    def begin(cls, folder: Folder, workers: Workers, reindexing: bool) -> "ClusterWriter":
        """Check that every shard is in its place, and remove what is left of an add that did not end."""
        writer = cls(folder, workers)
        writer._count_rows(any_settings=reindexing)
        if not reindexing:
            writer.undo()
        return writer

    def _count_rows(self, any_settings: bool) -> int:
        return sum(self._workers.on_groups(self.manifest.shards, reads.count_rows, self.manifest, any_settings))

    def _next_write(self) -> ClusterManifest:
        """Take the next write's number, by which shards refuse late tasks of earlier ones."""
        self.manifest.write += 1
        self._folder.save(self.manifest)
        return deepcopy(self.manifest)

    def _run(self, works: dict[int, tuple], round: int = 0) -> dict[int, Any]:
        results = self._workers.on_shards(works)
        for shard in works:
            self.manifest.steps[shard] = [self.manifest.write, round]
        return results

    def each(self, function: Callable[..., Any], arguments: dict[int, tuple]) -> list[Any]:
        """One write: `function(manifest, shard, *arguments[shard])` for some shards."""
        manifest = self._next_write()
        results = self._run({shard: (task(function, manifest, shard, *own),) for shard, own in arguments.items()})
        self._folder.save(self.manifest)
        return list(results.values())

    def everywhere(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.each(function, dict.fromkeys(range(self.manifest.shards), arguments))

    def undo(self, rebuild: bool = False) -> None:
        """Take back an add that did not end."""
        manifest = self.manifest
        if manifest.unfinished:
            manifest.next_key = max(manifest.next_key, *self.everywhere(writes.undo, rebuild))
            manifest.unfinished = None
            self._folder.save(manifest)

    def _summaries(self, round_pieces: list[Any]) -> list[Summary]:
        if isinstance(round_pieces[0], Piece):
            return [pieces.summary(piece) for piece in round_pieces]
        return self._workers.gather([self._workers.submit(task(pieces.summary), future) for future in round_pieces])

    def add(self, rounds: Iterator[list[Any]], on_conflict: str, reading: files.FileReading | None) -> list[Id]:
        checked: Iterable[Round] = ((round_pieces, self._summaries(round_pieces)) for round_pieces in rounds)
        settings = self.manifest.settings
        replacing = on_conflict in ("replace", "append") and fit.is_fitted(settings)  # else there is no row to replace
        if replacing:
            # What is replaced cannot be brought back, so all of the data is checked before any is stored.
            checked = list(checked)
            summaries = [each for _, own in checked for each in own]
            self.manifest.settings = _widest(settings, summaries)
            if on_conflict == "append" and summaries:  # one round, so that its dry run meets every contradiction
                checked = [([piece for own, _ in checked for piece in own], summaries)]
        try:
            return self._add(checked, settings, on_conflict, replacing, reading)
        except Exception:
            with suppress(Error):  # the next write tries again
                self.manifest = self._folder.read()
                self.undo()
            raise

    def _add(
        self,
        checked: Iterable[Round],
        settings: Settings,
        on_conflict: str,
        replacing: bool,
        reading: files.FileReading | None,
    ) -> list[Id]:
        manifest = self.manifest
        rules = files.Appending.of(reading)
        moved_keys: dict[int, int] = {}
        counter = IndexMeta(settings, next_key=manifest.next_key, next_id=manifest.next_id)
        added: list[Id] = []
        for round, (round_pieces, summaries) in enumerate(checked):
            if not round:
                manifest.unfinished = "replace" if replacing else "add"
                started = self._next_write()
            shares: dict[int, list[Any]] = {}
            settings = _widest(counter.settings, summaries)
            if settings != counter.settings:  # empty shards follow too
                counter.settings, shares = settings, {shard: [] for shard in range(manifest.shards)}
            for piece, summary in zip(round_pieces, summaries, strict=True):
                start = counter.next_key, counter.next_id
                ids = assign_ids(counter, summary.ids)[0]
                counter.next_key += len(ids)
                added += ids
                for shard, share in self._split(started, piece, ids, start, (counter.next_key, counter.next_id)):
                    shares.setdefault(shard, []).append(share)
            if replacing and on_conflict == "append" and len(shares) > 1:
                self._workers.on_shards(_store_tasks(started, shares, None, settings, on_conflict, rules))
            results = self._run(_store_tasks(started, shares, round, settings, on_conflict, rules), round)
            moved_keys.update(chain(*results.values()))
        if manifest.unfinished:
            self.manifest = replace(
                manifest, settings=counter.settings, next_key=counter.next_key, next_id=counter.next_id, unfinished=None
            )
        if reading or manifest.unfinished:
            entries = files.with_keys(reading.entries if reading else [], manifest.next_key, moved_keys)
            self._folder.save(self.manifest, entries)
        return added

    def _split(
        self, manifest: ClusterManifest, piece: Any, ids: list[Id], start: Counters, end: Counters
    ) -> list[tuple[int, Any]]:
        """The shards that get some of a piece, each with its share or the future of it."""
        if isinstance(piece, Piece):
            return [(shard, own) for shard, own in enumerate(pieces.split(manifest, start, end, piece)) if own.batches]
        shares = self._workers.submit(task(pieces.split, manifest, start, end), piece)
        shards = range(manifest.shards) if len(ids) > manifest.shards else {manifest.shard_of(id) for id in ids}
        return [(shard, self._workers.submit(task(pieces.for_shard, shard), shares)) for shard in shards]

    def append(self, id: Id, values: Any, times: Any) -> None:
        self.each(writes.append, {self.manifest.shard_of(id): (id, values, times)})

    def _by_shard(self, ids: list[Id] | None) -> dict[int, Any]:
        """The shards that would hold some ids, each with its own. None stands for all, in every shard."""
        if ids is None:
            return dict.fromkeys(range(self.manifest.shards))
        by_shard: dict[int, list[Id]] = {}
        for id in ids:
            by_shard.setdefault(self.manifest.shard_of(id), []).append(id)
        return by_shard

    def delete(self, ids: list[Id] | None, where: Filter | None) -> int:
        return sum(self.each(writes.delete, {shard: (own, where) for shard, own in self._by_shard(ids).items()}))

    def change(self, method: str, ids: list[Id] | None, where: Filter | None, argument: Any) -> int:
        """A dry run comes first, so that an error in one shard leaves the others as they are."""
        calls = {shard: (method, own, where, argument) for shard, own in self._by_shard(ids).items()}
        if len(calls) > 1:
            tasks = {shard: (task(writes.change, self.manifest, shard, True, *call),) for shard, call in calls.items()}
            self._workers.on_shards(tasks)
        return sum(self.each(writes.change, {shard: (False, *call) for shard, call in calls.items()}))

    def compact(self) -> None:
        self.manifest.settings = self._refit(self.manifest.settings, fit.MIN_ENERGY_GAIN)
        self.everywhere(writes.compact)

    def reindex(self, choices: dict[str, Any]) -> None:
        settings = self.manifest.settings.choose(**choices)
        settings.check_sizes()
        self.undo(rebuild=True)
        self._folder.drop_damaged_files()
        self.manifest.settings = self._refit(settings)
        self.everywhere(writes.reindex)

    def _refit(self, settings: Settings, min_gain: float = 0) -> Settings:
        """As `Writer.refit`, from the sequences that one file would learn from."""
        manifest, on_groups = self.manifest, self._workers.on_groups
        count = self._count_rows(any_settings=True)
        if settings.kind != "numeric" or not count:
            return settings
        energies = on_groups(manifest.shards, reads.sample_energy, manifest, settings, fit.FREQUENCY_ROWS / count)
        settings = fit.with_frequencies(settings, np.sum(energies, axis=0), min_gain)
        if not fit.needs_alphabet(settings):
            return settings
        heads = on_groups(manifest.shards, reads.leading_keys, manifest, fit.alphabet_rows(settings, 1))
        longest = max(length for _, length in heads)
        keys = np.sort(np.concatenate([keys for keys, _ in heads]))[: fit.alphabet_rows(settings, longest)]
        found = on_groups(manifest.shards, reads.leading_values, manifest, int(keys.max(initial=-1)), longest)
        return fit.with_alphabet(settings, [values for _, values in sorted(chain(*found), key=itemgetter(0))])


def _store_tasks(manifest: ClusterManifest, shares: dict[int, list[Any]], *arguments: Any) -> dict[int, tuple]:
    return {shard: (task(writes.store, manifest, shard, *arguments), *shares[shard]) for shard in sorted(shares)}


def _widest(settings: Settings, summaries: Iterable[Summary]) -> Settings:
    """The settings after these pieces, which differ at most in that some have turned text into tokens."""
    for summary in summaries:
        if settings.kind != "tokens":
            settings = summary.settings
    return settings
