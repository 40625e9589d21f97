"""What one transaction sees of an index, and the memory that snapshots share."""

from typing import Any

import numpy as np

from tsindex import filters
from tsindex.segments.segment import Memo, Segment, Selection
from tsindex.store import rows, state
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.store.state import Listing

RESIDENT_BYTES = 32 << 20
ROW_BYTES = 400  # what Python adds to a row


class Generation(Memo):
    """One committed state of the file. It takes over the loaded segments of the one before."""

    def __init__(self, connection: Connection, stamp: list[Any], before: "Generation | None") -> None:
        self.stamp = stamp
        self.ledger, self.manifest = state.ledger(connection, stamp), state.manifest(connection, stamp)
        known = before.alive if before else {}
        self.alive: dict[int, Selection] = {
            listing.number: known[listing.number] for listing in self.manifest.segments if listing.number in known
        }
        self.selections: list[Selection] | None = None
        self.rows_read = 0
        self.resident: dict[int, Row] = {}  # every row of a small index that is in use

    def selection(self, connection: Connection, listing: Listing) -> Selection:
        """The live rows of one segment."""
        known = self.alive.get(listing.number)
        if known is None or known.count != listing.rows - listing.dead:
            segment = known.segment if known else Segment.read(connection, listing, self.ledger.settings)
            known = Selection.read(connection, listing, segment)
            self.alive = self.alive | {listing.number: known}
        return known

    def all_selections(self, connection: Connection) -> list[Selection]:
        if self.selections is None:
            selections = [self.selection(connection, listing) for listing in self.manifest.segments]
            if tail := self.manifest.tail:
                keys, lengths = np.array(tail, np.int64).T.copy()
                segment = Segment(Listing(-1, len(tail), 0, 0, []), self.ledger.settings, keys, lengths)
                selections.append(Selection(segment, None))
            self.selections = selections
        return self.selections


class Snapshot:
    """A generation, with a connection whose transaction holds the file at it."""

    def __init__(self, connection: Connection, generation: Generation, kept: dict[str, Any]) -> None:
        self.connection, self.generation = connection, generation
        self.settings = generation.ledger.settings
        self.count = generation.ledger.count
        self.kept = kept  # caches that outlive a generation, by their owner's name

    def select(self, where: object = None) -> list[Selection]:
        """The rows that pass a user's filter, segment by segment. No selection is empty."""
        selections = self.generation.all_selections(self.connection)
        if where is None:
            return selections
        parsed = filters.parse(where)
        passing = (selection.filtered(self.connection, parsed) for selection in selections)
        return [selection for selection in passing if selection.count]

    def rows(self, keys: list[int]) -> list[Row]:
        """Rows without their words. A small index moves into memory once that costs no more than reading it has."""
        generation, connection = self.generation, self.connection
        if resident := generation.resident:
            return [resident[key] for key in keys]
        before, count = generation.rows_read, generation.ledger.count
        generation.rows_read += len(keys)
        if 3 * before <= count < 3 * generation.rows_read and connection.size() + ROW_BYTES * count < RESIDENT_BYTES:
            every = [key for selection in generation.all_selections(connection) for key in selection.keys().tolist()]
            generation.resident = dict(zip(every, rows.fetch(connection, every), strict=True))
        return rows.fetch(connection, keys)

    def keys(self, where: object = None) -> tuple[np.ndarray, int]:
        """The keys that pass a filter, ascending, and the most values that one of them holds."""
        selections = self.select(where)
        keys = np.sort(np.concatenate([np.empty(0, np.int64), *(selection.keys() for selection in selections)]))
        longest = max((selection.length_range()[1] for selection in selections), default=0)
        return keys, longest * self.settings.channels


class Catalog:
    """Hands out snapshots, and reloads only what a commit has changed."""

    def __init__(self) -> None:
        self._latest: Generation | None = None
        self._kept: dict[str, Any] = {}

    def snapshot(self, connection: Connection) -> Snapshot:
        stamp, generation = state.stamp(connection), self._latest
        if generation is None or generation.stamp != stamp:
            generation = Generation(connection, stamp, generation)
            # A call that began before a commit must not displace what later calls have loaded.
            if not self._latest or generation.ledger.generation >= self._latest.ledger.generation:
                self._latest = generation
        return Snapshot(connection, generation, self._kept)
