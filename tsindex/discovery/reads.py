"""What motifs, discords and the matrix profile read from one file, which may be one shard of many."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from tsindex.discovery.windows import mask_of
from tsindex.errors import StorageError
from tsindex.filters import Filter
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY
from tsindex.matches import Hit
from tsindex.records import Id
from tsindex.search.coverage import Coverage
from tsindex.search.windows.answer import Picks, as_hits
from tsindex.search.windows.end_to_end import end_to_end, grid_steps
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.selected import Scope, SelectedWindows
from tsindex.segments.snapshot import Snapshot, longest_of
from tsindex.settings import Settings
from tsindex.store import rows
from tsindex.timeline.placement import GridSpec
from tsindex.timeline.trend import Trend, trend


class Filters(NamedTuple):
    queries: Filter | None
    neighbors: Filter | None
    either: Filter | None


class Survey(NamedTuple):
    settings: Settings
    counts: np.ndarray  # of the sequences: all, those with queries, and those with neighbours
    unknown_fields: frozenset[str]
    steps: Counter


def survey(snapshot: Snapshot, filters: Filters, needs_steps: bool) -> Survey:
    snapshot.cache.start_query()
    counts = [sum(selection.count for selection in snapshot.select(where)) for where in (None, *filters[:2])]
    unknown = snapshot.unknown_fields(filters.queries) | snapshot.unknown_fields(filters.neighbors)
    has_steps = needs_steps and not snapshot.settings.symbolic
    steps = grid_steps(snapshot, filters.either) if has_steps else Counter()
    return Survey(snapshot.settings, np.array(counts), unknown, steps)


def merge_surveys(parts: list[Survey]) -> Survey:
    settings, counts, unknown, steps = zip(*parts, strict=True)
    return Survey(settings[0], np.sum(counts, axis=0), frozenset.intersection(*unknown), sum(steps, Counter()))


class WindowSpec(NamedTuple):
    """The arguments of `end_to_end`."""

    where: Filter | None
    scope: Scope
    spec: GridSpec
    channels: tuple[int, ...]
    length: int


class Span(NamedTuple):
    """Consecutive points of one sequence, from its first selected window to its last."""

    key: int
    first: int  # the point of the sequence at which it begins
    id: Id
    values: np.ndarray  # (points, channels)
    roles: np.ndarray  # (points,) uint8: of the window at each
    offsets: np.ndarray | None  # (points,): each window's stored offset, unless that is its point
    stored: tuple[int, int]  # the start and stop of its stored samples


def spans(snapshot: Snapshot, filters: Filters, window_spec: WindowSpec) -> tuple[list[Span], Coverage]:
    longest, length = longest_of(snapshot.select(window_spec.where)), window_spec.length
    if not longest or (longest < length and window_spec.spec.step is None):
        return [], Coverage(longest=longest)
    found = end_to_end(snapshot, *window_spec)
    reader, starts = found.selected.reader, found.stretch_starts
    usable = mask_of(found.runs, len(found.values)).view(np.uint8)
    firsts = np.unique(starts.searchsorted(found.runs[:, 0], "right") - 1, return_index=True)[1]
    ends = zip(found.runs[firsts, 0].tolist(), found.runs[np.roll(firsts, -1) - 1, 1].tolist(), strict=True)
    ranks, points = np.divmod(found.window_ids(found.runs[firsts, 0]), ID_STRIDE)
    keys = reader.layout.keys[ranks]
    roles = QUERY * np.isin(keys, snapshot.keys(filters.queries)[0])
    roles |= NEIGHBOR * np.isin(keys, snapshot.keys(filters.neighbors)[0])
    scanned = rows.scan(snapshot.connection, np.unique(keys), longest * snapshot.settings.channels)
    ids, result = {row.key: row.id for row in chain.from_iterable(scanned)}, []
    for rank, key, first, role, (start, stop) in zip(
        *(each.tolist() for each in (ranks, keys, points, roles)), ends, strict=True
    ):
        own, offsets, stored = slice(start, stop + length - 1), None, (first, first + stop - start + length - 1)
        if rank in reader.layout.timed and window_spec.spec.step is not None:
            windows = first + np.arange(stop - start)
            offsets, lengths = reader.grid(rank, reader.row(rank)).stored_ranges(windows, windows + length - 1)
            offsets, stored = np.pad(offsets, (0, length - 1)), (int(offsets.min()), int((offsets + lengths).max()))
        result.append(Span(key, first, ids[key], found.values[own], usable[own] * np.uint8(role), offsets, stored))
    return result, found.coverage


def merge_spans(parts: list[tuple[list[Span], Coverage]]) -> tuple[list[Span], Coverage]:
    coverage = Coverage()
    for _, own in parts:
        coverage = coverage.merge(own)
    return sorted(chain.from_iterable(found for found, _ in parts), key=lambda span: span[:2]), coverage


class Wanted(NamedTuple):
    """Windows that are to become the hits of one Matches."""

    ids: list[Id]
    keys: np.ndarray
    points: np.ndarray
    distances: np.ndarray
    digests: list[int]  # of their values as they were compared
    deviation: float  # of which amplitudes are multiples, or 0


def digest(window: np.ndarray) -> int:
    """Of (time, channels) values."""
    return xxh3_64_intdigest(np.ascontiguousarray(window, np.float64).data)


def _window_ids(
    selected: SelectedWindows | None, window_spec: WindowSpec, wanted: Wanted, own: np.ndarray
) -> np.ndarray:
    """Shards are read twice, so a write may have come between."""
    if selected and np.isin(wanted.keys[own], selected.reader.layout.keys).all():
        ranks = selected.reader.layout.keys.searchsorted(wanted.keys[own])
        window_ids = ranks * ID_STRIDE + wanted.points[own]
        order, digests = window_ids.argsort(), []
        for number, span in selected.by_tile(window_ids[order]):
            tile = selected.tile(number)
            values = tile.values()
            digests += [
                digest(values[at : at + window_spec.length, window_spec.channels])
                for at in tile.offsets(window_ids[order[span]])
            ]
        if digests == [wanted.digests[index] for index in own[order]]:
            return window_ids
    raise StorageError("a sequence of the answer was changed or deleted while the call ran; run it again")


def hits(
    snapshot: Snapshot, window_spec: WindowSpec, groups: list[Wanted], ranges: dict[Id, tuple[int, int]]
) -> tuple[dict[tuple[int, int], Hit], dict[Id, Trend]]:
    """This file's hits, by their group and their index in it, and its trends of the `ranges` of stored samples."""
    where, scope, spec, channels, length = window_spec
    selected = SelectedWindows(snapshot, where, scope, spec, length) if snapshot.select(where) else None
    found: dict[tuple[int, int], Hit] = {}
    for number, wanted in enumerate(groups):
        own = np.flatnonzero([snapshot.is_home_of(id) for id in wanted.ids])
        if len(own):
            picks = Picks(
                _window_ids(selected, window_spec, wanted, own), np.full(len(own), length), wanted.distances[own]
            )
            assert selected
            located = as_hits(selected, picks, channels, wanted.deviation)
            found |= {(number, index): hit for index, hit in zip(own.tolist(), located, strict=True)}
    return found, {id: trend(snapshot, id, *span, 1000) for id, span in ranges.items() if snapshot.is_home_of(id)}


def merge_hits(parts: list[tuple[dict, dict]]) -> tuple[dict, dict]:
    found, trends = (dict(chain.from_iterable(each.items() for each in kind)) for kind in zip(*parts, strict=True))
    return found, trends
