"""One sequence as `find` compared it, for a user who wants to see or check that."""

import numpy as np

from tsindex.errors import InputError
from tsindex.matches import Query
from tsindex.records import Record
from tsindex.search.windows.tiles import overlap_for
from tsindex.segments.snapshot import Snapshot
from tsindex.store import ranges
from tsindex.store.rows import Row
from tsindex.timeline.grid import Grid
from tsindex.timeline.recording import Recording
from tsindex.validate.times import Times

MAX_VALUES = 1 << 28


def compared_record(snapshot: Snapshot, row: Row, query: Query) -> Record:
    """On a grid, an outage that is not laid out and a break each appear as a query's length of missing points."""
    length, channels = len(query.values), snapshot.settings.channels
    spec = query.grid.up_to(overlap_for(length, channels))
    grid = row.clock and spec.step is not None and Grid(Recording.of(row, snapshot.cache, snapshot.connection), spec)
    if not grid or grid.spec.step is None:
        return ranges.window(snapshot.connection, snapshot.settings, row)
    gaps = [extent.irregularities.gap_points + start for extent, start in zip(grid.extents, grid.starts, strict=False)]
    before, count = np.concatenate(gaps), int(grid.starts[-1])
    if (size := (count + len(before) * length) * channels) > MAX_VALUES:
        raise InputError(f"the grid of {row.id!r} has {size:,} values, and at most {MAX_VALUES:,} are returned")
    before = np.repeat(before, length)
    values = np.insert(grid.read(0, count).astype(np.float64), before, np.nan, axis=0)
    ticks = grid.times(np.arange(count)) if count else np.empty(0, spec.tick_type(grid.recording.dtype))
    times = Times(np.insert(ticks, before, ticks[before - 1]), grid.recording.zone).shown()
    names = snapshot.settings.names if row.channels else None
    return Record(row.id, values if row.channels else values[:, 0], times, row.meta, names and list(names))
