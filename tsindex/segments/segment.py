"""A segment in memory, and the selections of its rows that queries run over."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from tsindex.filters import Filter
from tsindex.segments.fields import FieldsRecipe
from tsindex.segments.recipes import Part, Recipe, Source, build, expect
from tsindex.settings import Settings
from tsindex.store import parts
from tsindex.store.connection import Connection
from tsindex.store.state import Listing

Kept = TypeVar("Kept")

KEPT_PARTS = 8  # for each segment
KEPT_FILTERS = 8

# Threads that need the same part wait for one of them to load it.
_loading = [threading.RLock()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _loading.__setitem__(0, threading.RLock()))


class Memo:
    """Keeps the latest few things that were worked out from an object that never changes."""

    _memo: dict[Hashable, Any] = {}  # noqa: RUF012  # replaced, and never changed

    def memo(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        found = self._memo.get(key)
        if found is None:
            found = make()
            self._memo = _with(self._memo, key, found, 2 * KEPT_PARTS)
        return found


def _with(kept: dict, key: Hashable, value: Any, most: int) -> dict:
    """A copy of a small cache with one more entry. Replacing it whole keeps other threads' reads safe."""
    return dict([*kept.items(), (key, value)][-most:])


class Segment:
    """A fixed set of rows, and the parts that have been loaded for them."""

    def __init__(self, listing: Listing, settings: Settings, keys: np.ndarray, lengths: np.ndarray) -> None:
        self.number, self.stored = listing.number, listing.parts
        self.settings = settings
        self.keys, self.lengths = keys, lengths  # by position; keys ascend
        self.loaded: dict[str, tuple[Any, int]] = {}  # each part, and the dead rows that it leaves out

    @classmethod
    def read(cls, connection: Connection, listing: Listing, settings: Settings) -> "Segment":
        arrays = parts.read(connection, listing.number, "rows")
        try:
            keys, lengths = (expect(arrays[name], np.int64, listing.rows) for name in ("keys", "lengths"))
        except (KeyError, ValueError) as error:
            raise parts.broken(connection, listing.number, "rows") from error
        return cls(listing, settings, keys, lengths)


class Selection(Memo):
    """The rows of a segment that are alive in a snapshot and pass a filter."""

    def __init__(self, segment: Segment, mask: np.ndarray | None, alive: "Selection | None" = None) -> None:
        self.segment = segment
        self.mask = mask  # a bool for each position, or None for all
        self.count = len(segment.keys) if mask is None else int(np.count_nonzero(mask))
        self.alive = alive  # the same without the filter
        self._filtered: dict[Filter, Selection] = {}

    @classmethod
    def read(cls, connection: Connection, listing: Listing, segment: Segment) -> "Selection":
        if not listing.dead:
            return cls(segment, None)
        bits = parts.read(connection, listing.number, "alive").get("bits", np.zeros(0, np.uint8))
        selection = cls(segment, np.unpackbits(bits.reshape(-1).view(np.uint8), count=listing.rows).view(np.bool_))
        if selection.count != listing.rows - listing.dead:
            raise parts.broken(connection, listing.number, "alive")
        return selection

    def positions(self) -> np.ndarray:
        return np.arange(self.count) if self.mask is None else np.flatnonzero(self.mask)

    def keys(self) -> np.ndarray:
        return self.segment.keys if self.mask is None else self.segment.keys[self.mask]

    def lengths(self) -> np.ndarray:
        return self.segment.lengths if self.mask is None else self.segment.lengths[self.mask]

    def length_range(self) -> tuple[int, int]:
        """The shortest and the longest stored length."""
        return self.memo("lengths", lambda: (int((lengths := self.lengths()).min()), int(lengths.max())))

    def filtered(self, connection: Connection, where: Filter) -> "Selection":
        selection = self._filtered.get(where)
        if selection is None:
            mask = self.part(connection, FieldsRecipe()).passing(where)
            # The copy has no cache of filters, so no cycle of references keeps a merged segment in memory.
            alive = Selection(self.segment, self.mask)
            selection = Selection(self.segment, mask if self.mask is None else mask & self.mask, alive)
            self._filtered = _with(self._filtered, where, selection, KEPT_FILTERS)
        return selection

    def part(self, connection: Connection, recipe: Recipe[Part]) -> Part:
        """A part that covers at least the segment's live rows: from memory, from the file, or built now."""
        segment, alive, name = self.segment, self.alive or self, recipe.name
        dead = len(segment.keys) - alive.count
        part, left_out = segment.loaded.get(name, (None, dead + 1))
        if left_out <= dead:  # rows only ever die, so an older snapshot's part covers a newer one's rows
            return part
        with _loading[0]:
            part, left_out = segment.loaded.get(name, (None, dead + 1))
            if left_out <= dead:
                return part
            if name in segment.stored:
                try:
                    part, left_out = (
                        recipe.assemble(parts.read(connection, segment.number, name), segment.keys),
                        0,
                    )
                except (KeyError, TypeError, ValueError) as error:
                    raise parts.broken(connection, segment.number, name) from error
            else:
                source = Source(connection, segment.settings, segment.keys, segment.lengths, alive.positions())
                part, left_out = recipe.assemble(next(build(source, [recipe])), segment.keys), dead
            segment.loaded = _with(segment.loaded, name, (part, left_out), KEPT_PARTS)
            return part
