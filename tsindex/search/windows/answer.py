"""From the picked windows to Matches, with their times and their surroundings."""

import json
from itertools import groupby, zip_longest

import numpy as np

from tsindex.matches import EXCERPTS, Excerpt, Match, Matches, Query
from tsindex.search.query import ResultLimit
from tsindex.search.windows.tiles import ID_STRIDE, TileReader
from tsindex.search.windows.top_k import WindowCandidates
from tsindex.store import chunks, rows
from tsindex.store.rows import Row
from tsindex.validate.times import Times

MAX_EXCERPT_VALUES = 1 << 22  # a longer window is not kept for showing


def _set_times(reader: TileReader, row: Row, matches: list[Match], length: int) -> None:
    """Fill in the times of one sequence's matches, reading each chunk that holds an end once."""
    offsets = np.array([match.offset for match in matches])
    ends = np.concatenate([offsets, offsets + length - 1])
    order, size = ends.argsort(), chunks.chunk_length(row.channels)
    pieces = []
    for in_chunk in np.split(ends[order], np.flatnonzero(np.diff(ends[order] // size)) + 1):
        times = reader.times(row, int(in_chunk[0]), int(in_chunk[-1]) + 1)
        pieces.append(times.ticks[in_chunk - in_chunk[0]])
    shown = Times(np.concatenate(pieces)[order.argsort()], times.zone).shown()
    shown = shown.tolist() if shown.dtype.kind in "if" else list(shown)
    for match, start, end in zip(matches, shown, shown[len(matches) :], strict=False):
        match.start, match.end = start, end


def _excerpt(reader: TileReader, row: Row, offset: int, length: int) -> Excerpt:
    first = max(0, offset - length)
    values, times = chunks.read(reader.connection, row, first, offset + 2 * length)
    values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else values
    return Excerpt(values, times and times.shown(), first)


def as_matches(
    reader: TileReader, picks: WindowCandidates, query: Query, limit: ResultLimit, stats: dict[str, int]
) -> Matches:
    length = len(query.values)
    ranks, offsets = np.divmod(picks.ids, ID_STRIDE)
    ranked = limit.best(zip(picks.bounds.tolist(), reader.tiling.keys[ranks].tolist(), offsets.tolist(), strict=True))
    keys = [key for _, key, _ in ranked]
    matches: list[Match] = [None] * len(ranked)  # type: ignore[list-item]
    excerpt_count = min(len(ranked), EXCERPTS) if length * query.settings.channels <= MAX_EXCERPT_VALUES else 0
    excerpts: list[Excerpt] = [None] * excerpt_count  # type: ignore[list-item]
    for key, group in groupby(sorted(range(len(keys)), key=keys.__getitem__), keys.__getitem__):
        [row] = rows.fetch(reader.connection, [key])
        indexes = list(group)
        for index in indexes:
            distance, _, offset = ranked[index]
            matches[index] = Match(row.id, distance, row.meta, offset, length)
            if index < excerpt_count:
                excerpts[index] = _excerpt(reader, row, offset, length)
        if row.clock:
            _set_times(reader, row, [matches[index] for index in indexes], length)
    hits = [
        (m.distance, key, m.offset, m.id, json.dumps(m.meta), excerpt, m.length, m.start, m.end)
        for m, key, excerpt in zip_longest(matches, keys, excerpts)
    ]
    return Matches(hits, query, stats | {"returned": len(matches)})
