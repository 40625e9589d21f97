"""The stored rows as a metric compares them: read from the file as they are needed, or resident in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Final, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.records import Id
from tsindex.search.metrics.base import Context, Metric, groups_of
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot, longest_of
from tsindex.store import rows as stored_rows
from tsindex.store import stacks
from tsindex.store.chunks import CHUNK_VALUES
from tsindex.store.rows import Row

MAX_SMALL_BYTES = 64 << 20  # an index whose resident rows take less is *small*; 15,000 rows of 256 load in 50 ms
ROW_OVERHEAD_BYTES = 400  # what Python adds to a row
MAX_FETCH = 512  # rows at a time
MAX_HELD_BYTES = 2 << 20  # of values for each of up to 32 queries, after which fetched rows are kept without them


# A Hit without its distance: the key, None, the id, the metadata, and the stored values if they are at hand.
Label = tuple[int, None, Id, str | None, tuple | None]
KEY: Final = 0
ID: Final = 2
VALUES: Final = 4


def label_of(row: Row, with_values: bool = True) -> Label:
    values = (row.data, row.dtype, row.channels or 1) if with_values and row.data else None
    return row.key, None, row.id, row.meta_json, values


class Stack(NamedTuple):
    """Selected rows of one shape."""

    keys: np.ndarray  # int64
    indexes: np.ndarray  # int64: where each lies in `values`
    values: np.ndarray  # from `Metric.compared`


def fit_int64(ids: Iterable[Id]) -> bool:
    return all(type(id) is int and id.bit_length() < 64 for id in ids)


def id_array(ids: list[Id]) -> np.ndarray:
    return np.array(ids, np.int64 if fit_int64(ids) else object)


class RowSource(ABC):
    """Only a source that `is_resident` may serve several batches of queries."""

    is_resident = False

    @abstractmethod
    def stacks(self, selection: Selection) -> Iterable[Stack]:
        """All rows of a selection."""

    @abstractmethod
    def distances(
        self, metric: Metric, context: Context, queries: Any, query_of: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        """For each pair, the exact distance from `queries[query_of[pair]]` to the row with `keys[pair]`."""

    @abstractmethod
    def labels(self, keys: np.ndarray) -> list[Label]:
        """Of the rows with these keys."""

    @abstractmethod
    def ids(self, keys: np.ndarray) -> np.ndarray:
        """The `id_array` of these keys."""


class FetchedRows(RowSource):
    """Rows from the file. It keeps those that it has measured, so it serves one batch of queries."""

    def __init__(self, metric: Metric, context: Context, queries: int = 0) -> None:
        """`queries` is the number of answers that will show the values of their matches."""
        self._metric, self._context = metric, context
        self._held: dict[int, Label] = {}
        self._room = MAX_HELD_BYTES * min(queries, 32)

    def stacks(self, selection: Selection) -> Iterator[Stack]:
        remaining = selection.keys()
        for batch in _batches(self._metric, self._context.snapshot, selection, with_labels=False):
            keys, remaining = np.split(remaining, [len(batch)])
            for indexes, values in self._metric.compared(self._context, batch):
                yield Stack(keys[indexes], np.arange(len(values)), values)

    def _fetch(self, keys: list[int], derived: bool) -> list[Row]:
        fetched = stored_rows.fetch(self._context.snapshot.connection, keys, derived)
        self._room -= sum([len(row.data or "") for row in fetched])
        self._held |= {row.key: label_of(row, self._room >= 0) for row in fetched}
        return fetched

    def distances(
        self, metric: Metric, context: Context, queries: Any, query_of: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        distances = np.empty(len(keys))
        for span in threads.spans(len(keys), MAX_FETCH):
            for pairs, values in metric.compared(context, self._fetch(keys[span].tolist(), metric.needs_derived)):
                row_of = np.arange(len(values))
                distances[span][pairs] = metric.pair_distances(context, queries, values, query_of[span][pairs], row_of)
        return distances

    def labels(self, keys: np.ndarray) -> list[Label]:
        wanted, held = keys.tolist(), self._held
        if missing := [key for key in wanted if key not in held]:
            for span in threads.spans(len(missing), MAX_FETCH):
                self._fetch(missing[span], False)
        return [held[key] for key in wanted]

    def ids(self, keys: np.ndarray) -> np.ndarray:
        distinct, inverse = np.unique(keys, return_inverse=True)
        return id_array([label[ID] for label in self.labels(distinct)])[inverse]


def _batches(
    metric: Metric, snapshot: Snapshot, selection: Selection, with_labels: bool
) -> Iterator[stacks.ScannedRows]:
    longest = max(selection.length_range()[1], snapshot.settings.length or 0) * snapshot.settings.channels
    if with_labels or metric.needs_derived:
        return stored_rows.scan(snapshot.connection, selection.keys(), longest, metric.needs_derived)
    return stacks.scan(snapshot.connection, selection.keys(), longest)


class _Labels(NamedTuple):
    items: np.ndarray  # of objects
    memory_bytes: int


class _GrowingStack:
    def __init__(self, like: np.ndarray, capacity: int) -> None:
        self._keys: list[np.ndarray] = []
        self._values, self._count = np.empty((capacity, *like.shape[1:]), like.dtype), 0

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        start, self._count = self._count, self._count + len(keys)
        if self._count > len(self._values):
            self._values = np.resize(self._values, (2 * self._count, *values.shape[1:]))
        self._values[start : self._count] = values
        self._keys.append(keys)

    def finish(self) -> Stack:
        values = self._values if self._count == len(self._values) else self._values[: self._count].copy()
        return Stack(np.concatenate(self._keys), np.arange(self._count), values)


class _SegmentRows:
    """The rows of a segment that were live when it was read. `ids` and `labels` follow `keys`."""

    def __init__(self, metric: Metric, context: Context, live: Selection, with_labels: bool) -> None:
        self.keys = live.keys()
        ids: list[Id] = []
        rows: list[Row] = []
        has_one_length = context.snapshot.settings.length is not None or len(set(live.length_range())) == 1
        by_shape: dict[tuple, _GrowingStack] = {}

        def add(batch: stacks.ScannedRows) -> None:
            keys = self.keys[len(ids) :][: len(batch)]
            for indexes, values in metric.compared(context, batch):
                if values.shape[1:] not in by_shape:
                    is_uniform = not by_shape and len(values) == len(batch) and has_one_length
                    by_shape[values.shape[1:]] = _GrowingStack(values, live.count if is_uniform else len(values))
                by_shape[values.shape[1:]].add(keys[indexes], values)
            ids.extend(stacks.ids_of(batch))
            rows.extend(batch if with_labels and isinstance(batch, list) else ())

        for _ in threads.map_ahead(add, _batches(metric, context.snapshot, live, with_labels)):
            pass
        self.ids, self.stacks = id_array(ids), [stack.finish() for stack in by_shape.values()]
        size = sum([ROW_OVERHEAD_BYTES + len(row.data or "") + len(row.meta_json or "") for row in rows])
        self.labels = _Labels(np.fromiter(map(label_of, rows), object), size)

    def selected_stacks(self, selection: Selection) -> list[Stack]:
        if selection.mask is None:
            return self.stacks
        selected = []
        for keys, _, values in self.stacks:
            indexes = np.flatnonzero(selection.mask[selection.segment.keys.searchsorted(keys)])
            selected += [Stack(keys[indexes], indexes, values)] if len(indexes) else []
        return selected


class ResidentRows(RowSource):
    """All rows of a commit, in float64 or as symbols. A write leaves those of unchanged segments in the cache."""

    is_resident = True

    def __init__(self, metric: Metric, context: Context, with_labels: bool) -> None:
        snapshot = context.snapshot
        self._segments = {}
        self._values: list[np.ndarray] = []
        by_stack = []  # of each stack: the keys, its number, the indexes in it, the ids and the labels
        for selection in snapshot.select():
            own = self._segments[selection.segment] = _segment_rows(metric, context, selection, with_labels)
            for keys, indexes, values in own.selected_stacks(selection):
                at = own.keys.searchsorted(keys)
                numbers = np.full_like(keys, len(self._values))
                by_stack.append((keys, numbers, indexes, own.ids[at], own.labels.items[at] if with_labels else at))
                self._values.append(values)
        joined = [np.concatenate(column) for column in zip(*by_stack, strict=True)]
        order = np.argsort(joined[0])
        self._keys, self._stack_of, self._index_of, self._ids, self._labels = (column[order] for column in joined)
        self._first_key = int(self._keys[0]) if self._keys[-1] - self._keys[0] == len(self._keys) - 1 else None

    def _at(self, keys: np.ndarray) -> np.ndarray:
        """The indexes of some keys. Those of consecutive keys need no binary search."""
        return self._keys.searchsorted(keys) if self._first_key is None else keys - self._first_key

    def stacks(self, selection: Selection) -> list[Stack]:
        return self._segments[selection.segment].selected_stacks(selection)

    def distances(
        self, metric: Metric, context: Context, queries: Any, query_of: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        at = self._at(keys)
        if len(self._values) == 1:
            return metric.pair_distances(context, queries, self._values[0], query_of, self._index_of[at])
        distances = np.empty(len(keys))
        for number, pairs in groups_of(self._stack_of[at]):
            row_of = self._index_of[at[pairs]]
            distances[pairs] = metric.pair_distances(context, queries, self._values[number], query_of[pairs], row_of)
        return distances

    def labels(self, keys: np.ndarray) -> list[Label]:
        return self._labels[self._at(keys)].tolist()

    def ids(self, keys: np.ndarray) -> np.ndarray:
        return self._ids[self._at(keys)]


def _cache_key(metric: Metric, context: Context, with_labels: bool) -> tuple:
    return "rows", metric.compares == "words", metric.drops_padding, context.channels, with_labels


def _segment_rows(metric: Metric, context: Context, selection: Selection, with_labels: bool) -> _SegmentRows:
    live = selection.unfiltered or selection
    read = partial(_SegmentRows, metric, context, live, with_labels)
    own = context.snapshot.cache.get(live.segment, _cache_key(metric, context, with_labels), read)
    return own if len(own.keys) >= live.count else read()  # it was read for a later commit


def _value_bytes(context: Context) -> int:
    """Of all rows in float64. Symbols take no more."""
    snapshot, channels = context
    if snapshot.settings.length:
        return 8 * len(channels) * snapshot.settings.length * snapshot.count
    return 8 * len(channels) * sum(int(selection.lengths().sum()) for selection in snapshot.select())


def of_small_index(metric: Metric, context: Context) -> ResidentRows | None:
    """The resident rows, if the index is small."""
    snapshot = context.snapshot
    if ROW_OVERHEAD_BYTES * snapshot.count > MAX_SMALL_BYTES:
        return None
    key = _cache_key(metric, context, True)
    resident = snapshot.cache.peek(snapshot.commit, key)
    if resident is None:
        size = snapshot.connection.size() + ROW_OVERHEAD_BYTES * snapshot.count + _value_bytes(context)
        is_small = size <= min(MAX_SMALL_BYTES, snapshot.cache.budget / 4)
        resident = snapshot.cache.get(snapshot.commit, key, lambda: is_small and ResidentRows(metric, context, True))
        # The values of a long match are read from its chunks.
        has_chunks = longest_of(snapshot.select()) * snapshot.settings.channels > CHUNK_VALUES
        snapshot.commit.is_resident = is_small and not has_chunks
    return resident or None


def for_many_matches(metric: Metric, context: Context, matches: int) -> ResidentRows | None:
    """Resident rows that give ids but no labels, if they fit the cache and fetching so many would take longer."""
    if small := of_small_index(metric, context):
        return small
    snapshot, key = context.snapshot, _cache_key(metric, context, False)
    if 2 * matches < snapshot.count or 2 * _value_bytes(context) > snapshot.cache.budget:
        return snapshot.cache.peek(snapshot.commit, key)
    return snapshot.cache.get(snapshot.commit, key, lambda: ResidentRows(metric, context, False))
