"""`since` and `until`: the points that lie between two times, or two offsets where there are no times."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument, shown
from tsindex.search.windows import runs
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.tiles import TileReader
from tsindex.timeline.grid import overlap_of
from tsindex.validate import periods


def _offsets(reader: TileReader, ranks: np.ndarray, since: Any, until: Any) -> np.ndarray:
    try:
        low = 0 if since is None else periods.period(since, "int64", "")[0]
        high = ID_STRIDE if until is None else periods.period(until, "int64", "")[1]
    except InputError:
        raise InputError(
            f"the sequence {reader.row(ranks[0]).id!r} has no times, so ", argument("since"), " and ",
            argument("until"), f" are offsets, not {shown(until if since is None else since)}; choose recordings with ",
            argument("where"),
        ) from None  # fmt: skip
    stops = np.minimum(reader.layout.lengths[ranks], min(int(high), ID_STRIDE) + 1).clip(min=0)
    return runs.between(ranks * ID_STRIDE + min(max(int(low), 0), ID_STRIDE), ranks * ID_STRIDE + stops)


def _times(reader: TileReader, since: Any, until: Any) -> Iterator[tuple[int, int]]:
    by_clock: dict[str, tuple[Any, Any]] = {}
    for rank, timed in reader.layout.timed.items():
        if reader.passes_filter is not None and not reader.passes_filter[rank]:
            continue
        if timed.clock not in by_clock:
            by_clock[timed.clock] = (
                None if since is None else periods.period(since, timed.clock, repr(timed.id))[0],
                None if until is None else periods.period(until, timed.clock, repr(timed.id))[1],
            )
        ticks, first_id = by_clock[timed.clock], rank * ID_STRIDE
        overlaps = {overlap_of(extent, *ticks) for extent in timed.extents}
        if overlaps == {"all"}:
            yield first_id, first_id + int(reader.layout.lengths[rank])
        elif overlaps != {None}:
            for start, stop in reader.grid(rank, reader.row(rank)).points_within(*ticks):
                yield first_id + start, first_id + stop


def points_within(reader: TileReader, since: Any, until: Any) -> np.ndarray | None:
    """Runs of window ids, or None if there is no limit."""
    if since is None and until is None:
        return None
    found = np.array(list(_times(reader, since, until)), np.int64).reshape(-1, 2)
    if len(reader.layout.timed) == len(reader.layout.keys):
        return found
    is_untimed = (
        np.ones(len(reader.layout.keys), np.bool_) if reader.passes_filter is None else reader.passes_filter.copy()
    )
    is_untimed[list(reader.layout.timed)] = False
    if is_untimed.any():
        found = np.concatenate([found, _offsets(reader, np.flatnonzero(is_untimed), since, until)])
    return found[found[:, 0].argsort()]
