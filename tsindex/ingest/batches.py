"""The `data`, `ids` and `meta` of one `add`, as a stream of checked batches of a few megabytes."""

import math
import os
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from numbers import Number
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.records import Id, Record, Tokens
from tsindex.settings import Settings
from tsindex.store.chunks import CHUNK_VALUES
from tsindex.store.rows import BATCH_META_BYTES, batch_size
from tsindex.validate import frames, sequences, times
from tsindex.validate.axes import check_axes, oriented_item, oriented_stack
from tsindex.validate.metadata import meta_json
from tsindex.validate.sequences import Sequence
from tsindex.validate.times import Times

BATCH_VALUES = 1 << 18
BATCH_ROWS = 2048


@dataclass
class Batch:
    """Consecutive sequences, column by column, with their channels in the index's order."""

    values: Any = field(default_factory=list)  # a list of sequences, or one array with a sequence to a row
    ids: list[Id | None] = field(default_factory=list)
    times: list[Times | None] = field(default_factory=list)
    metas: list[str | None] = field(default_factory=list)
    keys: list[int] | None = None  # ascending; only where a folder of shards hands them out


def _owner(id: object, number: int) -> str:
    return f"sequence {number:,} of the data" if id is None else f"the sequence {id!r}"


class Column:
    """The `ids` or `meta` argument, which must end together with the data."""

    def __init__(self, name: str, given: Any) -> None:
        self.is_streamed = isinstance(given, Iterator)
        if frames.is_table(given):
            if name != "meta":
                raise InputError(f"{name} must be a list, not a DataFrame; give one of its columns")
            given = frames.row_dicts(given, name)
        if isinstance(given, str | bytes | Mapping | set | frozenset) or not (given is None or np.iterable(given)):
            raise InputError(f"{name} must be a list with one item for each sequence, in order, not {given!r:.80}")
        self._name = name
        self._items = None if given is None else iter(given)

    def take(self, count: int) -> list[Any] | None:
        if self._items is None:
            return None
        taken = list(islice(self._items, count))
        if len(taken) < count:
            raise self._too_few()
        return taken

    def stream(self, count: int) -> Iterator[Any] | None:
        """`take`, where an item is drawn only when it is asked for."""
        return None if self._items is None else self._draw(self._items, count)

    def _draw(self, items: Iterator[Any], count: int) -> Iterator[Any]:
        drawn = 0
        for item in islice(items, count):
            drawn += 1
            yield item
        if drawn < count:
            raise self._too_few()

    def _too_few(self) -> InputError:
        return InputError(f"{self._name} has fewer items than the data has sequences")

    def end(self) -> None:
        if self._items is not None and not isinstance(self._items, repeat) and list(islice(self._items, 1)):
            raise InputError(f"{self._name} has more items than the data has sequences")


def _is_one_sequence(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and not (len(data) and (isinstance(data[0], str) or np.ndim(data[0])))
    if isinstance(data, Tokens):
        return True
    if isinstance(data, list | tuple | range):
        return bool(data) and isinstance(data[0], Number | np.bool_ | None)
    return isinstance(data, str | Record) or frames.is_column(data)


def _is_in_memory(items: Any) -> bool:
    """Whether `items` can be iterated twice. A length does not show that: a progress bar has one too."""
    return isinstance(items, list | tuple | range | KeysView | ValuesView | np.ndarray) or frames.is_column(items)


def _time_axis_varies(data: Any) -> bool:
    """Whether these are 2-D arrays of several lengths and one width, which shows that they are (time, channels)."""
    if not _is_in_memory(data) or getattr(next(iter(data)), "ndim", 1) != 2:
        return False
    shapes = {getattr(item, "shape", ()) for item in data}
    return len(shapes) > 1 and len({shape[1:] for shape in shapes}) == 1


def check_row_order(meta: Any, ids: Any) -> None:
    """Refuse a DataFrame of metadata that is indexed by the ids in another order, since rows go by position."""
    if not _is_in_memory(ids) or (labels := frames.row_labels(meta)) is None:
        return
    names = [str(id) for id in ids]
    rows = [str(label) for label in labels]
    if names != rows and set(names) == set(rows):
        raise InputError(
            "meta is indexed by the ids in another order than the data's; give meta.loc[ids] to match them by id, "
            "or meta.reset_index(drop=True) to keep the order of its rows"
        )


class Batches:
    """Iterates over the batches. `settings` gains the kind and channels that the first sequence fixes."""

    def __init__(
        self,
        data: Any,
        ids: Any,
        meta: Any,
        settings: Settings,
        first: int = 0,
        *,
        axes: str | None = None,
        sampling: str | None = None,
        are_pieces: bool = False,
    ) -> None:
        """`first` is the number that messages give to the first row of an array.

        `are_pieces` says that the sequences may extend stored ones, and so need not have a value in every channel.
        """
        check_axes(axes)
        self._sampling, self._are_pieces = sampling, are_pieces
        self.settings = settings
        self._first = first
        self._axes = axes
        if frames.is_table(data):
            raise InputError(
                "a DataFrame can hold one sequence or many: add {id: frame} for one sequence with named "
                "channels, tsindex.read(frame) for a series per column or key, or frame.to_numpy() for one per row"
            )
        if isinstance(data, Mapping):
            if ids is not None:
                raise InputError("a dict brings its own ids; leave out ids=")
            ids, data = data.keys(), data.values()
        elif frames.is_column(data) and (rows := frames.nested_rows(data)) is not None:
            ids = frames.row_labels(data) if ids is None else ids
            data = rows
        elif _is_one_sequence(data):
            data = [data]
            ids = [ids] if isinstance(ids, str | Number) else ids
            meta = [meta] if isinstance(meta, dict) else meta
        elif isinstance(data, bytes | os.PathLike) or not np.iterable(data):
            raise InputError(
                f"cannot add {type(data).__name__}; give arrays, strings, token lists, Records or tsindex.read(path)"
            )
        elif not isinstance(data, np.ndarray) and hasattr(data, "__array__"):
            self.__init__(np.asarray(data), ids, meta, settings, first, axes=axes, sampling=sampling)  # type: ignore[misc]
            return
        if frames.is_table(meta):
            check_row_order(meta, ids)
        self._is_array = isinstance(data, np.ndarray) and data.ndim > 1 and data.dtype.kind not in "OUT"
        self._data = oriented_stack(data, axes, self._channels, "the data") if self._is_array else data
        self._ids = Column("ids", ids)
        is_shared = isinstance(meta, dict) and isinstance(data, Iterator)
        self._metas = Column("meta", repeat(meta) if is_shared else meta)

    @property
    def _channels(self) -> int | None:
        return None if self.settings.kind is None else self.settings.channels

    @property
    def shape(self) -> tuple[int, int] | None:
        """The number of sequences and their length, if the data is one array and its batches are equally large."""
        return self._data.shape[:2] if self._is_array and not self._metas.is_streamed else None

    def __iter__(self) -> Iterator[Batch]:
        yield from self._of_array(self._data) if self._is_array else self._of_items(self._data)
        self._ids.end()
        self._metas.end()

    def _of_array(self, data: np.ndarray) -> Iterator[Batch]:
        if data.ndim > 3:
            raise InputError(f"the data has the shape {data.shape}; at most (sequences, time, channels) fits")
        if len(data):
            times.with_sampling(None, 0, self._sampling, "a row of the data")
            self.conform(sequences.parse(data[0], self.settings, "a row of the data"), "a row of the data")
        width = max(data[:1].size, (self.settings.length or 0) * self.settings.channels)
        size = batch_size(width) if width <= CHUNK_VALUES else 1
        start = 0
        while start < len(data):
            # Metadata that is in memory already sets the size of all batches by the first.
            is_fixed = start > 0 and not self._metas.is_streamed
            ids, metas = self._take(start, min(size, len(data) - start), math.inf if is_fixed else BATCH_META_BYTES)
            values = sequences.numbers(data[start : start + len(ids)], "the data")
            blank = sequences.first_blank(values.reshape(len(values), data.shape[1], -1))
            if blank is not None:
                raise sequences.blank_error(_owner(ids[blank], self._first + start + blank), self.settings.channels)
            yield Batch(values, ids, [None] * len(ids), metas)
            start += len(ids)
            if not self._metas.is_streamed:
                size = len(ids)

    def _take(self, start: int, count: int, most_bytes: float) -> tuple[list[Id | None], list[str | None]]:
        """The ids and metadata of `count` rows from `start`, or of fewer if their metadata reaches `most_bytes`."""
        texts: list[str | None] = []
        held = 0
        metas = self._metas.stream(count)
        for row, meta in enumerate(metas or (), self._first + start):
            text = meta_json(meta, _owner(None, row))
            texts.append(text)
            held += len(text or "")
            if held >= most_bytes:
                break
        if metas is None:
            texts = [None] * count
        given = self._ids.take(len(texts))
        return [None] * len(texts) if given is None else [sequences.check_id(id) for id in given], texts

    def _of_items(self, data: Any) -> Iterator[Batch]:
        batch, held = Batch(), 0
        for number, item in enumerate(data):
            id, meta = (item.id, item.meta) if isinstance(item, Record) else (None, None)
            [id], [extra] = self._ids.take(1) or [id], self._metas.take(1) or [None]
            id = None if id is None else sequences.check_id(id)
            owner = _owner(id, number)
            if extra is not None:
                meta = meta | extra if isinstance(meta, dict) and isinstance(extra, dict) else extra
            if self._axes is not None or (number == 0 and not _time_axis_varies(data)):
                item = oriented_item(item, self._axes, self._channels, owner)
            sequence = sequences.parse(item, self.settings, owner)
            values = self.conform(sequence, owner)
            sampling = self._sampling or (item.sampling if isinstance(item, Record) else None)
            stamps = times.with_sampling(sequence.times, len(values), sampling, owner)
            size = len(values) * sequence.channels
            if isinstance(values, np.ndarray):
                if not self._are_pieces and sequences.first_blank(values.reshape(1, len(values), -1)) is not None:
                    raise sequences.blank_error(owner, sequence.channels)
                # An iterator may fill the same buffers again.
                values = values.copy()
            batch.values.append(values)
            batch.ids.append(id)
            batch.times.append(stamps and stamps._replace(ticks=stamps.ticks.copy()))
            batch.metas.append(meta_json(meta, owner))
            held += max(size, self.settings.length or 0) + len(batch.metas[-1] or "") // 4
            if held >= BATCH_VALUES or len(batch.ids) == BATCH_ROWS:
                yield batch
                batch, held = Batch(), 0
        if batch.ids:
            yield batch

    def conform(self, sequence: Sequence, owner: str) -> Any:
        if self.settings.kind is None:
            self.settings = replace(self.settings, kind=sequence.kind, channels=sequence.channels, names=sequence.names)
        elif self.settings.kind == "text" and sequence.kind == "tokens":
            self.settings = replace(self.settings, kind="tokens")
        return in_index_order(sequence, self.settings, owner)


def in_index_order(sequence: Sequence, settings: Settings, owner: str) -> Any:
    """The values of a sequence that fits the index, with their channels in its order."""
    columns = sequences.columns(sequence, settings, owner, subset=False)
    return sequence.values if list(columns) == sorted(columns) else sequence.values[:, np.argsort(columns)]
