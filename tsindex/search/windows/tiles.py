"""The sequences, laid end to end and cut into *tiles* of a size that suits the processor's cache.

A tile holds several whole sequences, or one piece of a long one with an *overlap*: the points after it that its last
windows need. Within a tile, a window is named by its offset.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_intdigest

from tsindex.errors import InputError
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.search.windows import runs
from tsindex.search.windows.layout import ID_STRIDE, Layout, lay_out
from tsindex.segments.cache import Priority, Value
from tsindex.segments.reader import ROW_DATA
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store import chunks, codec, rows
from tsindex.store.rows import Row
from tsindex.timeline.grid import Grid
from tsindex.timeline.placement import GridSpec
from tsindex.timeline.recording import Recording

TILE_SAMPLES = 1 << 18
TILE_VALUES = 1 << 21  # over all channels
MIN_ROW_SAMPLES = 16  # a shorter row counts as this many, for the memory that reading it takes
CACHED_BYTES_PER_VALUE = 12  # that a tile's values and their float32 form take together
# A filter that passes at least this share of the rows scans the tiles of all rows. The share depends on whether those
# tiles fit the cache.
# Reading and preparing a short row took about 170 times as long as scanning it in a cached tile.
MIN_SHARE_CACHED, MIN_SHARE_UNCACHED = 1 / 64, 1 / 2


class TileLayout(NamedTuple):
    """What a tile holds."""

    rank: int  # of its first sequence
    keys: np.ndarray
    starts: np.ndarray  # the offset in the tile of each sequence's first sample, and last the tile's size
    first: int  # the offset in its sequence of the tile's first sample
    windows_stop: int  # windows that start at this offset or later belong to the next tile
    longest: int  # of the sequences or the piece in it
    is_piece: bool  # of a long sequence
    cache_key: Hashable
    version: Hashable  # appending only adds samples and keys are never reused, so keys and sizes fix the values


class Tiling(NamedTuple):
    tiles: list[TileLayout]
    first_ids: np.ndarray  # the first window id of each tile


def _split_ranks(keys: np.ndarray, ends: np.ndarray, low: int, high: int, size: int) -> list[tuple[int, int]]:
    """Ranges of ranks of at most `size` samples, or of one sequence.

    Cuts fall where the keys' highest bit changes, so adding or deleting a sequence moves only the cuts beside it.
    """
    if high - low == 1 or ends[high] - ends[low] <= size:
        return [(low, high)]
    bit = int(keys[low] ^ keys[high - 1]).bit_length() - 1
    middle = int(keys.searchsorted(keys[high - 1] >> bit << bit))
    return _split_ranks(keys, ends, low, middle, size) + _split_ranks(keys, ends, middle, high, size)


def _make_tiling(layout: Layout, where: Filter | None, spec: GridSpec | None, size: int, overlap: int) -> Tiling:
    keys, lengths = layout.keys, layout.lengths
    ends = np.concatenate(([0], np.maximum(lengths, MIN_ROW_SAMPLES).cumsum()))
    timed_ranks = np.array(list(layout.timed), np.int64)
    tiles = []
    for low, high in _split_ranks(keys, ends, 0, len(keys), size + overlap):
        own_keys, longest = keys[low:high].copy(), int(lengths[low:high].max())
        name = int(keys[low]), size, overlap, spec if np.ptp(timed_ranks.searchsorted([low, high])) else None
        if longest <= size + overlap:
            starts = np.concatenate(([0], lengths[low:high].cumsum()))
            version: Hashable = xxh3_128_intdigest(own_keys.tobytes() + layout.stored_lengths[low:high].tobytes())
            cache_key: Hashable = name, where if len(own_keys) > 1 else None
            tiles.append(TileLayout(low, own_keys, starts, 0, int(starts[-1]), longest, False, cache_key, version))
            continue
        extents = layout.timed[low].extents if low in layout.timed else []
        block_starts = np.cumsum([0, *(extent.points for extent in extents)])
        for first in range(0, longest, size):
            count = min(size + overlap, longest - first)
            # Filling the piece's holes looks at one more overlap on each side.
            reach = first - overlap, min(first + size + 2 * overlap, longest)
            first_block = max(0, int(block_starts.searchsorted(reach[0])) - 1)
            blocks = slice(first_block, int(block_starts.searchsorted(reach[1], "right")))
            version = reach, *block_starts[blocks][:1].tolist(), *(extent.token for extent in extents[blocks])
            tiles.append(
                TileLayout(low, own_keys, np.array([0, count]), first, size, count, True, (name, first), version)
            )
    return Tiling(tiles, np.array([tile.rank * ID_STRIDE + tile.first for tile in tiles]))


def overlap_for(length: int, channels: int) -> int:
    """Queries with the same overlap share their tiles."""
    return max(min(TILE_SAMPLES, TILE_VALUES // channels) // 64, 1 << (length - 1).bit_length())


class TileReader:
    """The tiles of one query, which selects at least one sequence, and its access to the file. Threads share it."""

    def __init__(self, snapshot: Snapshot, where: Filter | None, length: int, spec: GridSpec | None) -> None:
        """`length` is that of the longest window. Without a spec, times play no part."""
        self.cache, self.connection, self.channels = snapshot.cache, snapshot.connection, snapshot.settings.channels
        self.overlap = overlap = overlap_for(length, self.channels)
        self.spec = spec = spec and spec.up_to(overlap)
        size = max(min(TILE_SAMPLES, TILE_VALUES // self.channels), 4 * overlap)

        def cached(name: Hashable, where: Filter | None, make: Callable[[], Value]) -> Value:
            priority = Priority.HIGH if where is None else Priority.PER_FILTER
            return self.cache.get(snapshot.commit, (name, where, spec), make, priority=priority)

        def layout_of(where: Filter | None) -> Layout:
            layout = cached("layout", where, lambda: lay_out(snapshot, snapshot.select(where), spec))
            layout.check_size(length)
            return layout

        self.passes_filter: np.ndarray | None = (
            None  # a bool for each rank, if the layout has rows that the filter fails
        )
        if where is not None and self._shares_tiles(snapshot, where):
            with suppress(InputError):  # which a row that the filter fails may have caused
                self.layout = layout_of(None)
                self.passes_filter = np.zeros(len(self.layout.keys), np.bool_)
                for selection in snapshot.select(where):
                    self.passes_filter[self._ranks(snapshot, selection)[selection.positions()]] = True
                where = None
        self.layout = layout_of(where)
        self.tiling = cached(("tiling", overlap), where, lambda: _make_tiling(self.layout, where, spec, size, overlap))

    def _shares_tiles(self, snapshot: Snapshot, where: Filter) -> bool:
        """Whether a filter is best applied to the tiles of all rows. Long rows have the same tiles under any filter."""

        def count_samples() -> int:
            return sum(int(selection.lengths().sum()) for selection in snapshot.select())

        samples = self.cache.get(snapshot.commit, "samples", count_samples)
        fits_cache = samples * self.channels * CACHED_BYTES_PER_VALUE <= self.cache.budget / 2
        share = sum(selection.count for selection in snapshot.select(where)) / snapshot.count
        are_short = samples <= snapshot.count * chunks.CHUNK_VALUES
        return are_short and share >= (MIN_SHARE_CACHED if fits_cache else MIN_SHARE_UNCACHED)

    def _ranks(self, snapshot: Snapshot, selection: Selection) -> np.ndarray:
        """By position in a segment. Those of dead rows mean nothing."""
        segment = selection.segment
        return self.cache.get(snapshot.commit, ("ranks", segment), lambda: self.layout.keys.searchsorted(segment.keys))

    def selected_in(self, layout: TileLayout) -> np.ndarray | None:
        """A bool for each sequence of a tile, or None if the query runs over all of them."""
        if self.passes_filter is None:
            return None
        passes = self.passes_filter[layout.rank : layout.rank + len(layout.keys)]
        return None if passes.all() else passes

    def read(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """`function(connection, *arguments)`, unless the call has been cancelled."""
        threads.check_cancelled()  # the connection may be in another transaction by now
        return function(self.connection, *arguments)

    def row(self, rank: int) -> Row:
        return self.read(rows.fetch, [int(self.layout.keys[rank])])[0]

    def has_grid(self, rank: int) -> bool:
        """Whether a sequence's points may differ from its samples."""
        timed = self.layout.timed.get(rank)
        return bool(self.spec and self.spec.step is not None and timed and not timed.is_as_stored)

    def grid(self, rank: int, row: Row) -> Grid:
        """Of a row that has times."""
        timed = self.layout.timed.get(rank)
        return Grid(Recording(row, self.cache, self.read), self.spec or GridSpec(), timed.extents if timed else None)


class Filled(NamedTuple):
    """The values of a tile of numbers."""

    values: np.ndarray  # (size, channels) of any real type, with the missing ones filled in
    is_missing: np.ndarray | None  # (points, channels), from `lead` points before the tile to some after it
    lead: int = 0


class Tile:
    """One tile, while one thread works on it. It reads from the file only what is asked for and not cached."""

    def __init__(self, reader: TileReader, layout: TileLayout) -> None:
        self.reader, self.layout = reader, layout
        self.size = int(layout.starts[-1])
        self.first_id = layout.rank * ID_STRIDE + layout.first
        self.stop_id = self.first_id + (len(layout.keys) - 1) * ID_STRIDE + self.size - int(layout.starts[-2])
        self.eligible: dict[object, np.ndarray] = {}  # runs of windows, by the EligibleWindows that has counted them
        self._rows: list[Row] | None = None
        self._filled: Filled | None = None
        self._is_kept = False  # whether the cache has been offered `_filled`
        self._state: tuple[Any, Any] = None, None

    def cached(
        self, name: Hashable, make: Callable[[], Value], priority: Priority = Priority.NORMAL, variant: Hashable = None
    ) -> Value:
        """`make()`, kept between queries: for what follows from the tile and `name`. Only one `variant` is kept."""
        layout = self.layout
        return self.reader.cache.get(ROW_DATA, (layout.cache_key, name), make, (layout.version, variant), priority)

    def state_of(self, scanner: object, make: Callable[[], Value]) -> Value:
        """`make()`, kept between one scanner's calls on this tile."""
        if self._state[0] is not scanner:
            self._state = scanner, make()
        return self._state[1]

    def rows(self) -> list[Row]:
        if self._rows is None:
            self._rows = self.reader.read(rows.fetch, self.layout.keys.tolist())
        return self._rows

    def symbols(self) -> Any:
        """Those of all sequences end to end: a str, or a list of tokens."""
        found, first = self.rows(), self.layout.first
        pieces = [self.reader.read(chunks.read, row, first, first + self.size, False)[0] for row in found]
        return codec.join(pieces if len({row.dtype for row in found}) == 1 else [*map(list, pieces)])

    def values(self, keep: bool = True) -> np.ndarray:
        """The points end to end, as (size, channels). `keep` is false for a scanner that caches a form of its own."""
        return self._filled_values(keep).values

    def stored_values(self, start: int, stop: int) -> np.ndarray | None:
        """A copy of some of `values`, if this piece of a long sequence has them all and none has been filled in."""
        values, is_missing, _ = self._filled_values(keep=True)
        is_whole = self.layout.is_piece and is_missing is None and start >= 0 and stop <= self.size
        return values[start:stop].copy() if is_whole else None

    def keep_values(self) -> None:
        """Cache the values if they have been read, for a tile whose windows may yet be measured."""
        if self._filled:
            self._filled_values(keep=True)

    def _filled_values(self, keep: bool) -> Filled:
        has_many_rows = len(self.layout.keys) > 64  # which are slow to read
        if not self._is_kept and (keep or has_many_rows or self.reader.has_grid(self.layout.rank)):
            priority = Priority.HIGH if has_many_rows else Priority.LOW
            self._filled, self._is_kept = self.cached("values", lambda: self._filled or self._fill(), priority), True
        self._filled = self._filled or self._fill()
        return self._filled

    def _read(self, first: int, stop: int) -> np.ndarray:
        """The points of each sequence from `first` to `stop`, or to its end."""
        reader, found, ranks = (
            self.reader,
            self.rows(),
            range(self.layout.rank, self.layout.rank + len(self.layout.keys)),
        )
        gridded = list(map(reader.has_grid, ranks))
        alike = all(row.data is not None and row.dtype == found[0].dtype for row in found)
        if alike and not any(gridded) and not self.layout.is_piece:
            data = b"".join([row.data for row in found])  # type: ignore[misc]
            return np.frombuffer(data, found[0].dtype).reshape(self.size, -1)
        pieces = []
        for rank, row, has_grid in zip(ranks, found, gridded, strict=True):
            own_stop = min(stop, int(reader.layout.lengths[rank]))
            if has_grid:
                pieces.append(reader.grid(rank, row).read(first, own_stop))
            else:
                pieces.append(reader.read(chunks.read, row, first, own_stop, False)[0].reshape(own_stop - first, -1))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _fill(self) -> Filled:
        first, lead = self.layout.first, 0
        values = self._read(first, first + self.size)
        if values.dtype.kind != "f" or np.isfinite(values).all():
            return Filled(values, None)
        from tsindex.kernels.timeline.grid import fill_between

        if self.layout.is_piece and not np.isfinite(values[[0, -1]]).all():
            lead = min(first, self.reader.overlap)
            values = self._read(first - lead, first + self.size + self.reader.overlap)
        gap_offsets, gap_sizes = self.gaps(lead, len(values) - lead - self.size)
        cuts = np.concatenate([[0, len(values)], self.layout.starts[1:-1], gap_offsets[np.isinf(gap_sizes)] + lead])
        channels = values.T.astype(np.float64, order="C")
        fill_between(channels, np.unique(cuts))
        return Filled(channels.T[lead : lead + self.size].copy(), ~np.isfinite(values), lead)

    def holes(self, channels: tuple[int, ...]) -> np.ndarray:
        """The (start, stop) runs of points that are missing in one of these channels. They may reach past the tile."""

        def find() -> np.ndarray:
            _, is_missing, lead = self._filled_values(keep=False)
            if is_missing is None:
                return runs.NONE
            mask: Any = is_missing[:, channels].any(axis=1)
            borders = self.layout.starts[1:-1]
            return runs.without(runs.of_mask(mask) - lead, borders, borders)

        return self.cached(("holes", channels), find, Priority.HIGH) if channels else runs.NONE

    def gaps(self, before: int = 0, after: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The offsets that follow a gap, and the gaps' sizes: in the tile, and in some more points of a piece."""
        ids, sizes = self.reader.layout.gap_ids, self.reader.layout.gap_sizes
        own = slice(*ids.searchsorted([self.first_id - before, self.stop_id + after]))
        return self.offsets(ids[own]), sizes[own]

    def overlapping(self, id_runs: np.ndarray) -> np.ndarray:
        """The parts in the tile of ascending (start, stop) runs of window ids, as offsets."""
        own = id_runs[id_runs[:, 1].searchsorted(self.first_id, "right") : id_runs[:, 0].searchsorted(self.stop_id)]
        return self.offsets(own.clip(self.first_id, self.stop_id))

    def channel(self, column: int) -> np.ndarray:
        """A float64 copy of one channel."""
        threads.check_cancelled()
        return self.values()[:, column].astype(np.float64)

    def window_ids(self, offsets: np.ndarray) -> np.ndarray:
        layout = self.layout
        if len(layout.keys) == 1:
            return offsets + self.first_id
        members = layout.starts.searchsorted(offsets, "right") - 1
        return (members + layout.rank) * ID_STRIDE + offsets - layout.starts[members]

    def offsets(self, window_ids: np.ndarray) -> np.ndarray:
        layout = self.layout
        if len(layout.keys) == 1:
            return window_ids - self.first_id
        return layout.starts[window_ids // ID_STRIDE - layout.rank] + window_ids % ID_STRIDE
