"""From times to offsets: the samples between two times, and those around a match."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument
from tsindex.kernels.timeline import LONG
from tsindex.matches import Match
from tsindex.records import Id, Record
from tsindex.segments.cache import Priority
from tsindex.segments.snapshot import Snapshot
from tsindex.store import chunks, ranges
from tsindex.timeline.recording import Recording
from tsindex.validate import periods, times
from tsindex.validate.times import Times

EDGE_SAMPLES = 16  # at each end of a query, whose median step says when the next sample was due
SHORTENING = 0.1  # the share of a query that an outage at one of its ends may take


def _spelled(time: Any, otherwise: str = "") -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto"))
    if isinstance(time, np.timedelta64):
        return f"{periods.attoseconds(time) / 10**18:.15g} s"
    return otherwise if time is None else str(time)


def _extent(recording: Recording, start: int, stop: int) -> tuple[Any, Any]:
    ticks = recording.stored(start, stop).ticks
    return ticks.min(), ticks.max()


def _chunk_extents(recording: Recording) -> Iterator[tuple[int, int, Any, Any]]:
    """For each chunk: its start, its stop, its earliest tick and its latest."""
    size = chunks.chunk_length(recording.row.channels)
    for start in range(0, recording.length, size):
        stop = min(start + size, recording.length)
        make = partial(_extent, recording, start, stop)
        yield start, stop, *recording.cached(("extent", start), make, (stop, recording.row.clock), Priority.HIGH)


def locate(snapshot: Snapshot, id: Id, first: Any, last: Any) -> tuple[int, int]:
    row = snapshot.row(id)
    if not row.clock:
        raise InputError(f"{row.id!r} has no times; give offsets")
    recording = Recording.of(row, snapshot.cache, snapshot.connection)
    low = None if first is None else periods.period(first, row.clock, repr(row.id))[0]
    high = None if last is None else periods.period(last, row.clock, repr(row.id))[1]

    def within(earliest: Any, latest: Any) -> Any:
        return np.logical_and(low is None or low <= earliest, high is None or latest <= high)

    found, ends = None, []
    for start, stop, *extent in _chunk_extents(recording):
        ends += extent
        if within(*extent):
            found = start if found is None else found
        elif found is not None or within(*extent[::-1]):  # the chunk overlaps the range
            ticks = recording.stored(start, stop).ticks
            inside = within(ticks, ticks)
            if found is None and inside.any():
                found = start + int(inside.argmax())
                inside[: found - start] = True
            if found is not None and not inside.all():
                return found, start + int(inside.argmin())
    if found is None:
        earliest, latest = Times(np.array([min(ends), max(ends)]), recording.zone).shown()
        raise InputError(
            f"{row.id!r} has no sample from {_spelled(first, 'its start')} to {_spelled(last, 'its end')}; "
            f"it runs from {_spelled(earliest)} to {_spelled(latest)}"
        )
    return found, row.length


def locate_query(snapshot: Snapshot, id: Id, first: Any, last: Any) -> tuple[int, int]:
    """`locate`, unless a time lies beyond the recording or deep in an outage, which would shorten the query."""
    start, stop = locate(snapshot, id, first, last)
    recording = Recording.of(snapshot.row(id), snapshot.cache, snapshot.connection)
    row, order = recording.row, -1 if recording.traits.is_newest_first else 1
    assert row.clock
    near = min(stop - start, EDGE_SAMPLES)
    edges = [recording.stored(at, at + near).ticks[::order] for at in (start, stop - near)][::order]
    ends, is_outermost = (edges[0][0], edges[1][-1]), (start == 0, stop == row.length)[::order]
    for side, given in enumerate((first, last)):
        if given is None:
            continue
        # A period such as "2024-03" may reach beyond the samples, as long as some of it does not.
        nearest = periods.period(given, row.clock, repr(row.id))[1 - side]
        lacking = (_as_number(nearest) - _as_number(ends[side])) * (1 if side else -1)
        steps = np.diff([_as_number(tick) for tick in edges[side]])
        if not len(steps) or lacking <= LONG * sorted(steps.tolist())[len(steps) // 2]:
            continue
        sample = _spelled(Times(np.array([ends[side]]), recording.zone).shown()[0])
        if is_outermost[side]:
            cause = f"{row.id!r} {('begins', 'ends')[side]} at {sample}"
        elif recording.sampling == "regular" and lacking > SHORTENING * (_as_number(ends[1]) - _as_number(ends[0])):
            cause = f"{row.id!r} has an outage {('until', 'after')[side]} {sample}"
        else:
            continue
        raise InputError(f"the query cannot {('begin', 'end')[side]} at {_spelled(given)}: {cause}")
    return start, stop


def checked(snapshot: Snapshot, id: Id, start: int, stop: int | None) -> tuple[int, int]:
    return ranges.checked_offsets(snapshot.row(id), start, stop)


def around(snapshot: Snapshot, id: Id, match: Match, before: Any, after: Any) -> Record:
    row = snapshot.row(id)
    start, stop = around_offsets(snapshot, id, match, before, after)
    return ranges.window(snapshot.connection, snapshot.settings, row, start, stop)


def around_offsets(snapshot: Snapshot, id: Id, match: Match, before: Any, after: Any) -> tuple[int, int]:
    """Where a match with its surroundings starts and stops. `before` is the earlier side, whatever the stored order."""
    row = snapshot.row(id)
    offset = match.offset or 0
    start, stop = ranges.checked_offsets(row, offset, match.length and offset + match.length)
    recording = Recording.of(row, snapshot.cache, snapshot.connection) if row.clock else None
    ends = recording and _ends(recording, match, start, stop)
    order = -1 if recording and recording.traits.is_newest_first else 1
    for side, name, given in ((-1, "before", before), (1, "after", after)):
        reach, direction = periods.duration(given, argument(name)), side * order
        edge = start if direction < 0 else stop
        if isinstance(reach, int):
            edge = min(max(edge + direction * reach, 0), row.length)
        elif recording and ends and isinstance(reach, float) == (recording.dtype.kind in "if"):
            reach = reach if isinstance(reach, float) else periods.attoseconds(reach)
            edge = _walk(recording, edge, direction, sorted([ends[side > 0] + side * reach, ends[side < 0]]))
        else:
            clock = periods.kind_of_clock(recording.dtype) + " for times" if recording else "no times"
            other = "a float for a span of time" if clock.startswith("numbers") else "a duration such as '1h'"
            raise InputError(
                f"{row.id!r} has {clock}, so ",
                argument(name),
                f" is a whole number of samples{f', or {other}' if recording else ''}, not {given}",
            )
        start, stop = (edge, stop) if direction < 0 else (start, edge)
    return start, stop


def _as_number(tick: Any) -> Any:
    """Attoseconds, or the number that a tick is. Sums of these cannot overflow."""
    return periods.attoseconds(tick) if tick.dtype.kind in "Mm" else tick.item()


def _ends(recording: Recording, match: Match, start: int, stop: int) -> list[Any]:
    """The times at which a match begins and ends. On a grid they may lie between those of its samples."""
    stored = sorted(_as_number(recording.stored(at, at + 1).ticks[0]) for at in (start, stop - 1))
    if match.start is None:
        return stored
    ends = sorted(map(_as_number, times.parse([match.start, match.end], 2, "the match").ticks))
    if stored[0] > ends[1] or (stored[1] < ends[0] and recording.sampling != "changes"):
        raise InputError(f"{match.id!r} has changed since this match was found; find it again")
    return ends


def _walk(recording: Recording, edge: int, direction: int, bounds: list[Any]) -> int:
    """Move `edge` outwards over the samples whose times lie within two bounds, which are as from `_as_number`."""
    size, (low, high) = chunks.chunk_length(recording.row.channels), bounds
    while edge != (0 if direction < 0 else recording.length):
        ticks = periods.in_fixed_unit(recording.stored(*sorted([edge, max(0, edge + direction * size)])).ticks)
        if ticks.dtype.kind in "Mm":
            unit = periods.attoseconds(np.ones((), ticks.dtype))
            ticks, low, high = ticks.view(np.int64), -(-bounds[0] // unit), bounds[1] // unit
        inside = ((low <= ticks) & (ticks <= high))[::direction]
        if not inside.all():
            return edge + direction * int(inside.argmin())
        edge += direction * len(ticks)
    return edge
