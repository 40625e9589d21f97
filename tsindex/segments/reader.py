"""From the stored documents to commits in memory, loading only what has changed."""

from dataclasses import replace

import numpy as np

from tsindex.segments.cache import Cache
from tsindex.segments.segment import Segment, Selection
from tsindex.store import meta
from tsindex.store.connection import Connection
from tsindex.store.meta import Documents, IndexMeta, SegmentInfo

# The default budget is BASE_MEMORY, for `find`, and as much again as all parts of all segments take.
BASE_MEMORY = 1 << 30
BYTES_PER_VALUE = 6
ROW_DATA = "rows"  # the cache's owner of what follows from stored rows alone, whichever segment lists them


class Commit:
    """One committed state of the file. It takes over the loaded segments of an earlier one."""

    def __init__(self, connection: Connection, documents: Documents) -> None:
        self.documents, self.file_signature = documents, connection.file_signature
        self.meta = meta.read_meta(connection, documents)
        self.manifest = meta.read_manifest(connection, documents)
        self.is_resident = False  # whether a search has found all of its rows in memory
        self.live: dict[int, Selection] = {}  # by segment number, as far as they are loaded
        # Threads may load the selections at once. All use the first list, since caches know a segment by its identity.
        self._selections: list[list[Selection]] = []

    def live_rows(self, connection: Connection, info: SegmentInfo) -> Selection:
        known = self.live.get(info.number)
        if known is None or known.count != info.rows - info.dead:
            known = Selection.read(connection, info, known.segment if known else Segment.read(connection, info))
            self.live = self.live | {info.number: known}
        return known

    def selections(self, connection: Connection) -> list[Selection]:
        """The live rows of every segment, and the tail as one more."""
        if not self._selections:
            selections = [self.live_rows(connection, info) for info in self.manifest.segments]
            if tail := self.manifest.tail:
                keys, lengths = np.array(tail, np.int64).T.copy()
                selections.append(Selection(Segment(SegmentInfo(-1, len(tail), 0, 0, []), keys, lengths), None))
            self._selections.append(selections)
        return self._selections[0]

    def below(self, connection: Connection, key_limit: int) -> "Commit":
        """This commit without the rows from `key_limit` on."""
        restricted = Commit(connection, self.documents)
        selections = [each.where(each.segment.keys < key_limit) for each in self.selections(connection)]
        restricted._selections.append([selection for selection in selections if selection.count])
        restricted.meta = replace(self.meta, count=sum(each.count for each in selections), next_key=key_limit)
        return restricted


class Reader:
    """Follows the commits of the file at one path, with one cache for as long as they share a history."""

    def __init__(self, memory: int | None) -> None:
        self.memory = memory  # the cache's budget, or None for the default
        # The latest call's commit, the cache, and the newest commit that the cache has served. Replaced as a whole.
        self._state: tuple[Commit, Cache, IndexMeta] | None = None

    def current(self, connection: Connection) -> tuple[Commit, Cache]:
        """The commit that a transaction sees, and the cache that serves it."""
        documents, state = meta.read_documents(connection), self._state
        if state and state[0].documents == documents:
            commit, cache, _ = state
            # Format 0001 has no lineage, so it is known to be the same file only while that is unchanged.
            if commit.meta.lineage or commit.file_signature == connection.file_signature:
                if self.memory is not None:
                    cache.budget = self.memory
                return commit, cache
        commit = Commit(connection, documents)
        cache, newest = self._cache_for(commit, *state) if state else (Cache(0), commit.meta)
        weight = sum(info.weight for info in commit.manifest.segments)
        cache.budget = BASE_MEMORY + BYTES_PER_VALUE * weight if self.memory is None else self.memory
        self._state = commit, cache, newest
        return commit, cache

    @staticmethod
    def _cache_for(commit: Commit, previous: Commit, cache: Cache, newest: IndexMeta) -> tuple[Cache, IndexMeta]:
        is_newest = commit.meta.descends_from(newest)
        # An older commit is that of a call which began before the newest, or of a restored copy.
        if not is_newest and not newest.descends_from(commit.meta):
            return Cache(0), commit.meta  # the file has been replaced, or restored and then changed
        numbers = {info.number for info in commit.manifest.segments}
        commit.live = {number: live for number, live in previous.live.items() if number in numbers}
        if is_newest:
            cache.keep_only({ROW_DATA, *(live.segment for live in commit.live.values())})
        return cache, commit.meta if is_newest else newest
