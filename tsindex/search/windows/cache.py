"""What `find` keeps between queries, within a fixed number of bytes."""

import itertools
import os
import sys
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

Kept = TypeVar("Kept")

BUDGET = 1 << 30
CHEAP, DERIVED, DEAR = range(3)  # what a byte costs to make again; a dearer entry displaces a cheaper one

_changing = [threading.Lock()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _changing.__setitem__(0, threading.Lock()))


@dataclass(slots=True)
class _Entry:
    version: Hashable
    value: Any
    size: int
    worth: int
    turn: int  # of the last query that used it


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return 128 + max(value.nbytes, getattr(value.base, "nbytes", 0))
    return sys.getsizeof(value) + (sum(map(_size, value)) if isinstance(value, tuple | list) else 0)


class Shelf:
    """The entries of one open index. A slot holds one version, so what an append outdates does not pile up."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, _Entry] = {}
        self.size = 0
        self.turns = itertools.count()


class Cache:
    """One query's use of the shelf.

    An entry gives way to one of equal worth only if neither this query nor the one before has used it. So a
    scan of more than fits keeps its beginning and streams the rest, where least-recently-used would keep nothing.
    """

    def __init__(self, kept: dict[str, Any]) -> None:
        self._shelf: Shelf = kept.get("windows") or kept.setdefault("windows", Shelf())
        self._turn = next(self._shelf.turns)
        self._victims: dict[int, list[Hashable]] = {}  # by the newcomer's worth; the last goes first

    def holds(self, slot: Hashable, version: Hashable) -> bool:
        entry = self._shelf.entries.get(slot)
        return entry is not None and entry.version == version

    def get(self, slot: Hashable, version: Hashable, make: Callable[[], Kept], worth: int = DERIVED) -> Kept:
        """`make()`, which is arrays or text, perhaps in tuples. Nobody may change it afterwards."""
        entry = self._shelf.entries.get(slot)
        if entry is not None and entry.version == version:
            entry.turn = self._turn
            return entry.value
        value = make()
        entry = _Entry(version, value, 512 + _size(value), worth, self._turn)
        with _changing[0]:
            self._drop(slot)
            if self._make_room(entry):
                self._shelf.entries[slot] = entry
                self._shelf.size += entry.size
        return value

    def _drop(self, slot: Hashable) -> None:
        if entry := self._shelf.entries.pop(slot, None):
            self._shelf.size -= entry.size

    def _make_room(self, new: _Entry) -> bool:
        entries = self._shelf.entries

        def gives_way(slot: Hashable) -> bool:
            entry = entries.get(slot)
            return entry is not None and (entry.turn < self._turn - 1 or entry.worth < new.worth)

        while self._shelf.size + new.size > BUDGET >= new.size:
            if new.worth not in self._victims:
                slots = filter(gives_way, entries)
                self._victims[new.worth] = sorted(slots, key=lambda s: (-entries[s].turn, -entries[s].worth))
            if not self._victims[new.worth]:
                return False
            if gives_way(slot := self._victims[new.worth].pop()):
                self._drop(slot)
        return new.size <= BUDGET
