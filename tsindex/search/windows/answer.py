"""From picked windows to Hits, with their stored offsets, their times and their surroundings."""

from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.matches import EXCERPTS, Excerpt, Hit
from tsindex.represent.preprocess import moments_of
from tsindex.search.windows import eligible
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.selected import SelectedWindows
from tsindex.search.windows.tiles import TileReader
from tsindex.store import chunks, rows
from tsindex.store.rows import Row
from tsindex.timeline.recording import Recording
from tsindex.validate.times import Times

MAX_EXCERPT_VALUES = 1 << 22  # a longer window is not kept for showing
VALUES_AT_ONCE = 1 << 18


class Picks(NamedTuple):
    """Windows, in the order of the answer."""

    window_ids: np.ndarray
    lengths: np.ndarray  # in points
    distances: np.ndarray


def _deviations_of(windows: np.ndarray) -> np.ndarray:
    """The `overall_deviations` of (windows, time, channels) values."""
    return eligible.overall_deviations(list(moments_of(windows.transpose(0, 2, 1))[1].T))


class _Deviations:
    """Those of many windows. They are computed some at a time, since numpy's fixed cost exceeds that of a window."""

    def __init__(self, count: int) -> None:
        self._found = np.zeros(count)
        self._waiting: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # by length and by index
        self._waiting_values = 0

    def add(self, index: int, window: np.ndarray) -> None:
        self._waiting[len(window)][index] = window
        self._waiting_values += window.size
        if self._waiting_values >= VALUES_AT_ONCE:
            self.finish()

    def finish(self) -> np.ndarray:
        threads.check_cancelled()
        for windows in self._waiting.values():
            self._found[list(windows)] = _deviations_of(np.array(list(windows.values())))
        self._waiting.clear()
        self._waiting_values = 0
        return self._found


def deviation_of(window: np.ndarray) -> float:
    """Of all (time, channels) values."""
    return _deviations_of(window[None]).item()


def _excerpt(reader: TileReader, row: Row, offset: int, length: int, compared: Any, around: Any) -> Excerpt | None:
    """`around` has the stored values of the window and its surroundings, if they are at hand."""
    if length * reader.channels > MAX_EXCERPT_VALUES:
        return None
    first = max(0, offset - length)
    if around is not None and not row.clock:
        return Excerpt(around, None, first, compared)
    values, times = chunks.read(reader.connection, row, first, offset + 2 * length)
    values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else values
    sampling = Recording(row, reader.cache, reader.read).sampling if row.clock and compared is not None else None
    return Excerpt(values, times and times.shown(), first, compared, sampling)


def _in_recording(reader: TileReader, rank: int, row: Row, points: np.ndarray, lengths: np.ndarray) -> list[list]:
    """The stored offsets and lengths, the starts and the ends of some windows of one sequence."""
    if not row.clock:
        return [points.tolist(), lengths.tolist(), *[[None] * len(points)] * 2]
    grid, lasts = reader.grid(rank, row), points + lengths - 1
    ticks = grid.times(np.concatenate([points, lasts])).reshape(2, -1)
    shown = Times(np.sort(ticks, axis=0).ravel(), grid.recording.zone).shown()
    shown = shown.tolist() if shown.dtype.kind in "if" else list(shown)
    return [
        *(column.tolist() for column in grid.stored_ranges(points, lasts)),
        shown[: len(points)],
        shown[len(points) :],
    ]


def as_hits(selected: SelectedWindows, picks: Picks, channels: tuple[int, ...], deviation: float = 0) -> list[Hit]:
    """`channels` are none for symbols. Amplitudes are multiples of `deviation`, and None if that is 0."""
    reader, order = selected.reader, picks.window_ids.argsort(kind="stable")
    window_ids, lengths, distances = (column[order] for column in picks)
    missing, deviations, compared, around = np.zeros(len(order)), _Deviations(len(order)), {}, {}
    is_shown = (order < EXCERPTS).tolist()
    for number, own in selected.by_tile(window_ids):
        tile = selected.tile(number)
        offsets = tile.offsets(window_ids[own])
        missing[own] = eligible.missing_shares(tile, channels, offsets, lengths[own])
        windows = zip(range(own.start, own.stop), offsets.tolist(), lengths[own].tolist(), strict=True)
        for index, offset, length in windows if channels else ():
            if deviation or is_shown[index]:
                values = tile.values()[offset : offset + length].take(channels, axis=1)
                deviations.add(index, values)
                if is_shown[index]:
                    compared[index], around[index] = values, tile.stored_values(offset - length, offset + 2 * length)
    with np.errstate(over="ignore"):
        amplitudes = (deviations.finish() / deviation).tolist() if deviation else [None] * len(order)

    hits: list[Any] = [None] * len(order)
    ranks, points = np.divmod(window_ids, ID_STRIDE)
    for rank, group in groupby(range(len(order)), ranks.tolist().__getitem__):
        indexes = list(group)
        own = slice(indexes[0], indexes[-1] + 1)
        [row] = rows.fetch(reader.connection, [int(reader.layout.keys[rank])])
        located = _in_recording(reader, rank, row, points[own], lengths[own])
        for index, offset, length, start, end in zip(indexes, *located, strict=True):
            at_hand = compared.get(index), around.get(index)
            excerpt = _excerpt(reader, row, offset, length, *at_hand) if is_shown[index] else None
            window = length, start, end, float(missing[index]), amplitudes[index]
            hits[order[index]] = float(distances[index]), row.key, offset, row.id, row.meta_json, excerpt, *window
    return hits
