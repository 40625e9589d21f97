"""What one transaction sees of an index: its rows, selections of them, and the parts of their segments."""

from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from tsindex import filters
from tsindex.errors import NotFound
from tsindex.filters import Condition, Filter
from tsindex.records import Id
from tsindex.segments.cache import Cache, Priority, Value
from tsindex.segments.fields import Fields, FieldsSpec, FilterEvaluator, IdsSpec
from tsindex.segments.parts import Part, PartSpec, SegmentRows, build
from tsindex.segments.reader import Commit
from tsindex.segments.segment import Selection
from tsindex.store import codec, parts, rows
from tsindex.store.connection import Connection
from tsindex.store.ids import keys_of
from tsindex.store.rows import Row

PART_BYTES_PER_VALUE = 3  # the largest part, which is the int16 series, takes a little less


class Snapshot:
    """A commit, with a connection whose transaction holds the file at it."""

    def __init__(self, connection: Connection, commit: Commit, cache: Cache) -> None:
        self.connection, self.commit, self.cache = connection, commit, cache
        self.settings, self.count = commit.meta.settings, commit.meta.count

    def select(self, where: Filter | None = None) -> list[Selection]:
        """The rows that pass a filter, segment by segment. No selection is empty."""
        selections = self.commit.selections(self.connection)
        if where is None:
            return selections

        def apply_filter() -> list[Selection]:
            passing = (selection.where(self._passing(selection, where)) for selection in selections)
            return [selection for selection in passing if selection.count]

        return self.cache.get(self.commit, where, apply_filter, priority=Priority.PER_FILTER)

    def _passing(self, selection: Selection, where: Filter) -> np.ndarray:
        """A bool for each position."""
        if isinstance(where, Condition):
            where = filters.Group("$and", (where,))
        if where.operator == "$or":
            return reduce(np.logical_or, (self._passing(selection, member) for member in where.members))
        by_part: dict[type[FieldsSpec], list[Condition]] = {}
        groups = []
        for member in where.members:
            if isinstance(member, Condition):
                by_part.setdefault(IdsSpec if member.field == filters.ID else FieldsSpec, []).append(member)
            else:
                groups.append(member)
        masks = chain(
            (self._evaluator(selection, spec()).passing(conditions) for spec, conditions in by_part.items()),
            (self._passing(selection, group) for group in groups),
        )
        return reduce(np.logical_and, masks) if where.members else np.ones(len(selection.segment.keys), np.bool_)

    def _evaluator(self, selection: Selection, spec: FieldsSpec) -> FilterEvaluator:
        fields: Fields = self.part(selection, spec)

        def terms(column: tuple[str, str]) -> list[Any]:
            # A part that is built in memory can be built again from fewer rows.
            key = "terms", spec.name, column
            return self.cache.get(selection.segment, key, lambda: fields.terms(column), fields.token)

        def stored_values(field: str, positions: np.ndarray) -> Iterator[tuple[int, Any]]:
            live = positions if selection.mask is None else positions[selection.mask[positions]]
            longest = selection.length_range()[1] * self.settings.channels
            batches = rows.scan(self.connection, selection.segment.keys[live], longest)
            return zip(live.tolist(), (row.meta[field] for batch in batches for row in batch), strict=True)

        return FilterEvaluator(fields, terms, stored_values)

    def unknown_fields(self, where: Filter | None) -> frozenset[str]:
        """The keys that a filter tests and no live row has."""

        def find(unknown: set[str]) -> frozenset[str]:
            for selection in self.select():
                if unknown:
                    fields = self.part(selection, FieldsSpec())
                    unknown = {field for field in unknown if not fields.has(field, selection.mask)}
            return frozenset(unknown)

        if where is None:
            return frozenset()
        tested = filters.fields_of(where)
        return self.cache.get(self.commit, frozenset(tested), lambda: find(tested), priority=Priority.PER_FILTER)

    def part(self, selection: Selection, spec: PartSpec[Part]) -> Part:
        """A part that covers at least the segment's live rows: from the cache, from the file, or built now."""
        live = selection.unfiltered or selection
        part, covered = self.cache.get(live.segment, spec.name, lambda: self.load(live, spec), priority=Priority.HIGH)
        # Rows only ever die, so a part that was built for a later commit may lack some of this one's.
        return part if covered >= live.count else self.load(live, spec)[0]

    def load(self, live: Selection, spec: PartSpec[Part]) -> tuple[Part, int]:
        """A part, past the cache, and the number of rows that it covers."""
        segment, connection = live.segment, self.connection
        if spec.name not in segment.stored_parts:
            source = SegmentRows(connection, self.settings, segment.keys, segment.lengths, live.positions())
            return spec.assemble(next(build(source, [spec])), segment.keys), live.count
        try:
            return spec.assemble(parts.read(connection, segment.number, spec.name), segment.keys), len(segment.keys)
        except (KeyError, TypeError, ValueError) as error:
            raise parts.damaged(connection, segment.number, spec.name) from error

    def for_selection(self, selection: Selection, key: str, token: Hashable, make: Callable[[], Value]) -> Value:
        """`make()`, cached: for what follows from a selection and from the part that has this `token`."""
        if selection.unfiltered:
            return self.cache.get(self.commit, (key, selection), make, token, Priority.PER_FILTER)
        return self.cache.get(selection.segment, ("live", key), make, (token, selection.count))

    def groups_within_budget(self, selections: list[Selection]) -> Iterator[list[Selection]]:
        """Runs of selections whose parts fit the cache together, so that a search holds no more than that at once."""
        group: list[Selection] = []
        size = 0
        for selection in selections:
            own = PART_BYTES_PER_VALUE * selection.segment.weight
            if group and size + own > self.cache.budget:
                yield group
                group, size = [], 0
            group.append(selection)
            size += own
        yield group

    def keys(self, where: Filter | None = None) -> tuple[np.ndarray, int]:
        """The keys that pass a filter, ascending, and the most values that one of them holds."""
        selections = self.select(where)
        keys = np.sort(np.concatenate([np.empty(0, np.int64), *(selection.keys() for selection in selections)]))
        return keys, longest_of(selections) * self.settings.channels

    def keys_among(self, ids: list[Id] | None, where: Filter | None) -> np.ndarray:
        """The keys, ascending, of the rows that have one of `ids` and pass `where`."""
        if ids is None:
            return self.keys(where)[0]
        found = keys_of(self.connection, list(map(codec.canonical, ids))).values()
        keys = np.array(sorted(key for key in found if key < self.commit.meta.next_key), np.int64)
        return keys if where is None else np.intersect1d(keys, self.keys(where)[0])

    def rows_among(self, ids: list[Id] | None, where: Filter | None, derived: bool = False) -> Iterator[list[Row]]:
        """The rows of `keys_among`, in batches."""
        longest = longest_of(self.select()) * self.settings.channels
        return rows.scan(self.connection, self.keys_among(ids, where), longest, derived)

    def row(self, id: Id, derived: bool = False) -> Row:
        """The row of a user's id. `derived` also reads its word and its point."""
        keys = self.keys_among([id], None).tolist()
        if not keys:
            raise NotFound(f"{self.path} has no sequence {id!r}")
        return rows.fetch(self.connection, keys, derived)[0]

    @property
    def path(self) -> str:
        """Of the index, for messages."""
        return self.connection.path

    def is_home_of(self, id: Id) -> bool:
        """Whether this file would hold the id, and not another shard."""
        return True


def longest_of(selections: list[Selection]) -> int:
    """The greatest stored length, or 0."""
    return max((selection.length_range()[1] for selection in selections), default=0)
