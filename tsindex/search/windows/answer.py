"""From picked windows to Hits, with their stored offsets, their times and their surroundings."""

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


def deviations_of(values: np.ndarray, channels: Any, offsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of windows of (time, channels) values."""
    found = np.empty(len(offsets))
    for length in set(lengths.tolist()):
        indexes = np.flatnonzero(lengths == length)
        for span in threads.spans(len(indexes), VALUES_AT_ONCE // (length * len(channels))):
            threads.check_cancelled()
            points = offsets[indexes[span], None, None] + np.arange(length)[:, None]
            found[indexes[span]] = _deviations_of(values[points, channels])
    return found


def deviation_of(window: np.ndarray) -> float:
    """Of all (time, channels) values."""
    return _deviations_of(window[None]).item()


def _excerpt(reader: TileReader, row: Row, offset: int, length: int, compared: Any) -> Excerpt | None:
    if length * reader.channels > MAX_EXCERPT_VALUES:
        return None
    first = max(0, offset - length)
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
    missing, deviations, compared = np.zeros(len(order)), np.zeros(len(order)), {}
    for number, own in selected.by_tile(window_ids):
        tile = selected.tile(number)
        offsets = tile.offsets(window_ids[own])
        missing[own] = eligible.missing_shares(tile, channels, offsets, lengths[own])
        if deviation:
            deviations[own] = deviations_of(tile.values(), channels, offsets, lengths[own])
        for index in np.flatnonzero(order[own] < EXCERPTS).tolist() if channels else ():
            compared[own.start + index] = tile.values()[offsets[index] :][: lengths[own][index], channels]
    with np.errstate(over="ignore"):
        amplitudes = (deviations / deviation).tolist() if deviation else [None] * len(order)

    hits: list[Any] = [None] * len(order)
    ranks, points = np.divmod(window_ids, ID_STRIDE)
    for rank, group in groupby(range(len(order)), ranks.tolist().__getitem__):
        indexes = list(group)
        own = slice(indexes[0], indexes[-1] + 1)
        [row] = rows.fetch(reader.connection, [int(reader.layout.keys[rank])])
        located = _in_recording(reader, rank, row, points[own], lengths[own])
        for index, offset, length, start, end in zip(indexes, *located, strict=True):
            excerpt = _excerpt(reader, row, offset, length, compared.get(index)) if order[index] < EXCERPTS else None
            window = length, start, end, float(missing[index]), amplitudes[index]
            hits[order[index]] = float(distances[index]), row.key, offset, row.id, row.meta_json, excerpt, *window
    return hits
