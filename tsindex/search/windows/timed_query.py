"""A query that has times, put on a grid of its own step.

A few samples cannot show how they were sampled. So an uneven query that was cut from a stored recording is taken from
that recording's grid, where it then finds itself. Each file makes a GriddedQuery, and the best of all shards counts.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, argument, hint, message
from tsindex.filters import Filter
from tsindex.kernels.timeline import RATE_RADIUS
from tsindex.matches import Query
from tsindex.search.windows.eligible import allowed_missing
from tsindex.search.windows.layout import max_sample_spacing
from tsindex.search.windows.options import FindOptions
from tsindex.search.windows.tiles import TileReader, overlap_for
from tsindex.segments.snapshot import Snapshot
from tsindex.store import codec
from tsindex.store.rows import Row
from tsindex.timeline import sampling
from tsindex.timeline.grid import Grid, overlap_of
from tsindex.timeline.placement import GridSpec, in_ticks
from tsindex.timeline.recording import Recording, Samples
from tsindex.timeline.steps import MAX_POINTS_PER_CHANGE, grid_step
from tsindex.validate import periods
from tsindex.validate.times import Times, parse_clock

NEARBY = 64  # samples on each side of a query's source that help to tell its step
MAX_SAMPLINGS = 64  # recordings that are asked whether they follow a calendar


class GridSource(IntEnum):
    """What a query's grid was chosen from. Where shards differ, the lowest value wins."""

    CUT_FROM_RECORDING = 0  # the query takes the grid of the stored recording that holds its samples
    OWN_TIMES = 1
    CALENDAR = 2  # the query's long steps are taken as pauses, since a selected recording has a calendar
    NO_CALENDAR = 3  # the query's values hold through its pauses, since no selected recording has a calendar
    REFUSAL = 4
    NO_TIMES = 5  # no selected recording has times of the query's kind


class GriddedQuery(NamedTuple):
    source_kind: GridSource
    key: int  # of the source
    query: Query | InputError


def by_sample(query: Query, options: FindOptions) -> Query:
    return query._replace(grid=GridSpec(max_gap=options.scope.max_gap))


def grid_query(
    snapshot: Snapshot, query: Query, times: Times, where: Filter | None, options: FindOptions
) -> GriddedQuery:
    """For a query of numbers. Its values may still be missing in places."""
    samples = Samples(np.arange(len(times.ticks)), periods.in_fixed_unit(times.ticks), query.values)
    samples = samples.present() if options.scope.max_gap is None else samples
    steps = sampling.steps_of(samples.ticks)
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        samples, steps = samples.take(slice(None, None, -1)), -steps[::-1]
    if not (steps > 0).any():
        return GriddedQuery(GridSource.OWN_TIMES, 0, by_sample(query, options))
    max_gap = options.scope.max_gap
    spec = GridSpec(
        channels=query.channels, max_gap=max_gap, splices=max_gap is not None and not options.scope.max_missing
    )
    is_even = np.ptp(steps) <= (1e-6 * steps[0] if samples.ticks.dtype.kind == "f" else 0)
    if is_even and len(steps) > RATE_RADIUS and np.isfinite(samples.values).all() and times.sampling != "changes":
        step = grid_step(samples, slice(None), "regular")
        return GriddedQuery(
            GridSource.OWN_TIMES, 0, query._replace(values=samples.values, grid=spec._replace(step=step))
        )

    reader = TileReader(snapshot, where, 2, GridSpec()) if snapshot.select(where) else None
    ranks = _comparable(reader, samples.ticks.dtype) if reader else []
    if not reader or not ranks:
        return GriddedQuery(GridSource.NO_TIMES, 0, by_sample(query, options))
    for recording, start, stop in _sources(reader, ranks, samples, query.channels, options):
        found = _gridded(query, recording, slice(start, stop), spec, options)
        return GriddedQuery(GridSource.CUT_FROM_RECORDING, recording.row.key, found)

    def as_sampled(stated: str | None) -> Query | InputError:
        recording = _as_recording(snapshot, samples, times._replace(sampling=stated))
        return _gridded(query, recording, slice(0, recording.length), spec, options)

    def meets_a_calendar() -> bool:
        return any(
            reader.grid(rank, reader.row(rank)).recording.sampling == "calendar" for rank in ranks[:MAX_SAMPLINGS]
        )

    query_sampling = times.sampling or _as_recording(snapshot, samples, times).sampling
    if query_sampling == "calendar" and not meets_a_calendar():
        return GriddedQuery(GridSource.NO_CALENDAR, 0, as_sampled("changes"))
    found = as_sampled(query_sampling)
    if not isinstance(found, InputError):
        return GriddedQuery(GridSource.OWN_TIMES, 0, found)
    if times.sampling is None and meets_a_calendar():
        return GriddedQuery(GridSource.CALENDAR, 0, as_sampled("calendar"))
    return GriddedQuery(GridSource.REFUSAL, 0, found)


def _comparable(reader: TileReader, dtype: np.dtype) -> list[int]:
    """The ranks of the selected recordings whose times are of the same kind as the query's: clock times or numbers."""
    clocks = {timed.clock for timed in reader.layout.timed.values()}
    alike = {clock for clock in clocks if (np.dtype(parse_clock(clock)[0]).kind in "Mm") == (dtype.kind in "Mm")}
    ranks = [rank for rank, timed in reader.layout.timed.items() if timed.clock in alike]
    return ranks if reader.passes_filter is None else [rank for rank in ranks if reader.passes_filter[rank]]


def _sources(
    reader: TileReader, ranks: list[int], samples: Samples, channels: tuple[int, ...], options: FindOptions
) -> Iterator[tuple[Recording, int, int]]:
    """The recordings that hold these very samples, each with the offsets at which they start and stop."""
    earliest, latest = samples.ticks.min(), samples.ticks.max()
    value = samples.values[np.isfinite(samples.values)][:1]
    for rank in ranks:
        timed = reader.layout.timed[rank]
        is_alike = periods.kind_of_clock(parse_clock(timed.clock)[0]) == periods.kind_of_clock(earliest.dtype)
        if not is_alike or not any(overlap_of(extent, earliest, earliest) for extent in timed.extents):
            continue
        row = reader.row(rank)
        with np.errstate(all="ignore"):
            if row.data is not None and value.astype(row.dtype).tobytes() not in row.data:
                continue
        grid = reader.grid(rank, row)
        for start, stop in grid.points_within(earliest, latest):
            if not len(samples.ticks) <= stop - start <= 16 * len(samples.ticks) + grid.recording.block_length:
                continue
            stored = grid.recording.stored(start, stop).in_order(grid.recording)
            stored = stored._replace(values=stored.values[:, channels])
            stored = stored.present() if options.scope.max_gap is None else stored
            # Other samples may share the first time or the last.
            for first in range(min(len(stored.ticks) - len(samples.ticks) + 1, NEARBY)):
                own = stored.take(slice(first, first + len(samples.ticks)))
                if (own.ticks == samples.ticks).all() and np.array_equal(own.values, samples.values, equal_nan=True):
                    yield grid.recording, int(own.offsets.min()), int(own.offsets.max()) + 1


def _as_recording(snapshot: Snapshot, samples: Samples, times: Times) -> Recording:
    values, times = samples.values, times._replace(ticks=np.ascontiguousarray(samples.ticks))
    fields = -1, "the query", 0, len(values), values.shape[1], values.dtype.str, times.clock, None
    row = Row(*fields, codec.pack_times(times.ticks), codec.pack(values), 0, None, None, 0)
    return Recording.of(row, snapshot.cache, snapshot.connection)


def _gridded(
    query: Query, recording: Recording, cut: slice, spec: GridSpec, options: FindOptions
) -> Query | InputError:
    """The query as the points of a recording's grid that its samples in `cut` give."""
    columns = query.channels if recording.row.key >= 0 else tuple(range(len(query.channels)))
    nearby = recording.stored(max(0, cut.start - NEARBY), cut.stop + NEARBY).in_order(recording)
    nearby = nearby._replace(values=nearby.values[:, columns])
    inside = np.flatnonzero((nearby.offsets >= cut.start) & (nearby.offsets < cut.stop))
    own, ticks = slice(inside[0], inside[-1] + 1), nearby.ticks[inside]
    if (backwards := np.flatnonzero(ticks[1:] < ticks[:-1])).size:
        return _refusal(f"the query's time steps back at offset {backwards[0] + 1:,}")
    spec = spec._replace(step=grid_step(nearby, own, recording.sampling))
    length = math.ceil(sampling.steps_of(ticks).sum() / in_ticks(spec.step, ticks.dtype))
    if length > limits.GRID_POINTS and recording.sampling != "calendar":
        return _refusal("the query's steps differ too much for one grid")
    longest = overlap_for(min(length, MAX_POINTS_PER_CHANGE * len(ticks)) + 2, query.settings.channels)
    grid = Grid(recording, spec._replace(channels=columns).up_to(longest))
    point = grid.point_of(int(nearby.offsets[own.start]))
    if point == grid.starts[-1] or grid.times(np.array([point]))[0] != ticks[0]:  # the first sample is no point
        spec = spec._replace(phase=(ticks[0] - np.zeros((), ticks.dtype)) % spec.step)
        grid = Grid(recording, spec._replace(channels=columns).up_to(longest))
    first, last = sorted([grid.point_of(cut.start), grid.point_of(cut.stop - 1)])
    stop = min(last + 1, int(grid.starts[-1]))
    if stop - first < 2:
        return _refusal("the query is shorter than two of its own steps")
    values = grid.read(first, stop)[:, columns]
    return _why_unusable(grid, first, values, options) or query._replace(values=values, grid=spec)


def _why_unusable(grid: Grid, first: int, values: np.ndarray, options: FindOptions) -> InputError | None:
    """What would keep a window out, if a query's points have it."""
    is_missing, stop = ~np.isfinite(values).all(axis=1), first + len(values)
    absent, cause = 0.0, None
    for start, extent in zip(grid.starts, grid.extents, strict=False):
        points, sizes, coarse = extent.irregularities
        absent += sizes[(points + start > first) & (points + start < stop)].sum()
        touched = coarse[(coarse[:, 1] + start - 1 > first) & (coarse[:, 0] + start < stop)]
        if (touched[:, 2] > max_sample_spacing(len(values))).any():
            cause = "a part of the query has samples too far apart to hold a shape"
    if math.isinf(absent):
        cause = message("the query has a step in time above ", argument("max_gap"))
    elif not cause and is_missing.sum() + absent > allowed_missing(options.scope.max_missing, len(values)):
        share = (is_missing.sum() + absent) / (len(values) + absent)
        cause = message(
            f"{share:.0%} of the query is missing, as an outage, absent rows or empty cells, and ",
            argument("max_missing"), f" allows {options.scope.max_missing:.0%}",
        )  # fmt: skip
    return _refusal(cause) if cause else None


def _refusal(cause: str) -> InputError:
    return InputError(cause, "; choose another stretch, or compare its samples as they are with ", hint(by="sample"))
