"""Where time steps back or jumps ahead, so that no window may span the step."""

import datetime
import math
from collections.abc import Callable
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument, shown
from tsindex.search.windows.tiles import Tile, TileReader
from tsindex.segments.cache import Priority
from tsindex.segments.reader import ROWS
from tsindex.store import chunks, codec
from tsindex.store.rows import Row
from tsindex.validate.times import parse_clock

MEDIAN_STEPS = 5  # the default max_gap
STEPS_AT_ONCE = 1 << 18  # steps of a long sequence that are in memory at a time
SKETCH_STRIDE = 256  # a sketch holds every so-many-th of a piece's sorted steps

_SECONDS = {"Y": 31556952, "M": 2629746, "W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    f"{prefix}s": Fraction(1, 1000**power) for power, prefix in enumerate("munpfa", 1)
}


class MaxGap(NamedTuple):
    amount: Any  # a float in the times' own unit, or exact seconds
    is_duration: bool


def _seconds(dtype: np.dtype) -> Any:
    """The length of one tick."""
    unit, count = np.datetime_data(dtype)
    return Fraction(_SECONDS[unit]) * count


def parse(given: Any) -> MaxGap | None:
    """Check a user's `max_gap`."""
    if given is None:
        return None
    value = given
    try:
        if isinstance(value, str):
            try:
                value = float(value)
            except ValueError:
                import pandas as pd

                value = pd.Timedelta(value)
        if isinstance(value, datetime.timedelta):
            value = value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)
        if isinstance(value, np.timedelta64):
            if (ticks := int(value.astype(np.int64))) >= 0:
                return MaxGap(ticks * _seconds(value.dtype), True)
        elif isinstance(value, Real) and not isinstance(value, bool) and float(value) >= 0:
            return MaxGap(float(value), False)
    except (KeyError, OverflowError, ValueError):
        pass
    raise InputError(
        argument("max_gap"),
        " must be a number of at least 0 where times are numbers, a duration such as '5min' where "
        f"they are datetimes, or inf for no limit, not {shown(given)}",
    )


def _fixed(ticks: np.ndarray) -> np.ndarray:
    """Ticks in a unit of fixed length, which months and years are not."""
    calendar = ticks.dtype.kind == "M" and np.datetime_data(ticks.dtype)[0] in "YM"
    return ticks.astype("datetime64[D]") if calendar else ticks


def _steps(ticks: np.ndarray) -> np.ndarray:
    """Float64 steps. Whole ticks are subtracted first, so that nanoseconds since 1970 lose nothing."""
    if ticks.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.diff(ticks)
    whole = _fixed(ticks).view(np.int64)
    steps = np.diff(whole)
    if int(whole.max()) - int(whole.min()) < 2**63:
        return steps.astype(np.float64)
    return np.where(whole[1:] >= whole[:-1], steps.view(np.uint64), -1.0 * (-steps).view(np.uint64))


def _tick_type(row: Row) -> np.dtype:
    return _fixed(np.empty(0, parse_clock(str(row.clock))[0])).dtype


def _limit(max_gap: MaxGap, row: Row) -> float | None:
    """`max_gap` in the unit of a row's steps, or None if it is of another kind than the row's times."""
    dtype = _tick_type(row)
    if max_gap.amount in (0, math.inf):
        return float(max_gap.amount)
    if max_gap.is_duration != (dtype.kind in "Mm"):
        return None
    return float(max_gap.amount // _seconds(dtype)) if max_gap.is_duration else max_gap.amount


def clock_error(row: Row) -> InputError:
    """For a row to whose kind of times `max_gap` does not apply."""
    is_clock = _tick_type(row).kind in "Mm"
    has, needs = ("clock times", "a duration like '5min'") if is_clock else ("plain numbers", "a number")
    name = argument("max_gap")
    return InputError(
        f"the times of the sequence {row.id!r} are {has}, so ", name, f" must be {needs}; if sequences have "
        "different kinds of times, choose one kind with where, or leave ", name, " out",
    )  # fmt: skip


def _even_step(reader: TileReader, row: Row, start: int, stop: int) -> float | None:
    """The one step between samples `start` to `stop`, where that can be told without unpacking their times."""
    pair = chunks.first_step(reader.chunks(row, start, stop))
    return None if pair is None or _fixed(pair) is not pair else float(_steps(pair)[0])


def _long_median(reader: TileReader, row: Row, above: float) -> float:
    """The median of a row's steps that exceed `above`, from sketches that bracket it and a pass that settles it."""

    def piece(start: int) -> np.ndarray:
        steps = _steps(reader.times(row, start, start + STEPS_AT_ONCE + 1).ticks)
        return steps[steps > above]

    def sketch(start: int) -> tuple[int, np.ndarray]:
        if (step := _even_step(reader, row, start, start + STEPS_AT_ONCE + 1)) is not None and step > above:
            count = min(STEPS_AT_ONCE, row.length - 1 - start)
            return count, np.full(-(-count // SKETCH_STRIDE), step)
        steps = np.sort(piece(start))
        return len(steps), steps[::SKETCH_STRIDE].copy()

    def cached_sketch(start: int) -> tuple[int, np.ndarray]:
        version = min(row.length, start + STEPS_AT_ONCE + 1), row.clock
        return reader.cache.get(ROWS, ("sketch", row.key, start, above), lambda: sketch(start), version, Priority.HIGH)

    starts = range(0, row.length - 1, STEPS_AT_ONCE)
    counts, sketches = zip(*map(cached_sketch, starts), strict=True)
    if not (count := sum(counts)):
        return 0.0
    middles, quantiles = np.array([count - 1, count]) // 2, np.sort(np.concatenate(sketches))
    # In units of SKETCH_STRIDE, quantile i has at most i steps below it, and more than i − pieces at or below it.
    low, last = quantiles[middles[0] // SKETCH_STRIDE], middles[1] // SKETCH_STRIDE + len(starts) + 1
    high = quantiles[last] if last < len(quantiles) else math.inf
    if low == high:
        return float(low)
    lowest, between = 0, []
    for steps in map(piece, starts):
        lowest += int(np.count_nonzero(steps <= low))
        between.append(steps[(steps > low) & (steps < high)])
    ordered = np.concatenate([[low], np.sort(np.concatenate(between)), [high]])
    return float(ordered[np.clip(middles - lowest + 1, 0, len(ordered) - 1)].mean())


def _default(median_above: Callable[[float], float]) -> float:
    """Where most steps are 0, as with a clock that is coarser than the sampling, the steps forward count."""
    median = median_above(-math.inf)
    return MEDIAN_STEPS * (median if median > 0 else median_above(0))


def _after_gaps(ticks: np.ndarray, limit: float | None, given: bool) -> np.ndarray:
    """The offsets of the samples that follow a gap. Without a limit, these ticks are a whole sequence's."""
    steps = _steps(ticks)
    if limit is None:
        if not len(steps) or 0 < steps.max() <= MEDIAN_STEPS * steps.min():
            return np.empty(0, np.int64)
        limit = _default(lambda above: float(np.median(some)) if len(some := steps[steps > above]) else 0.0)
    # 0.3 − 0.2 is no more than a max_gap of 0.1, whatever rounding has made of the three.
    rounding = np.spacing(np.abs(ticks[1:]) + np.abs(ticks[:-1])) if given and ticks.dtype.kind == "f" else 0
    return np.flatnonzero((steps < 0) | (steps > limit + rounding)) + 1


def excerpt_without_gaps(ticks: np.ndarray, window: slice) -> slice:
    """A window of some ticks, and as much on each side as has no gap by the window's own steps."""
    usual = float(np.median(_steps(ticks[window])))
    after = _after_gaps(ticks, MEDIAN_STEPS * usual, False)
    return slice(after[after <= window.start].max(initial=0), after[after >= window.stop].min(initial=len(ticks)))


def _gaps_of_sequences(tile: Tile, max_gap: MaxGap | None) -> tuple[np.ndarray, np.ndarray]:
    found, wrong_clock = [np.empty(0, np.int64)], []
    for member, (row, start) in enumerate(zip(tile.rows(), tile.layout.starts.tolist(), strict=False)):
        if not row.clock:
            continue
        limit = None if max_gap is None else _limit(max_gap, row)
        if max_gap is not None and limit is None:
            wrong_clock.append(member)
            continue
        if row.times is None:
            ticks = tile.reader.times(row, 0, row.length).ticks
        else:
            ticks = codec.unpack_times(row.times, row.clock, row.length).ticks
        after = _after_gaps(ticks, limit, max_gap is not None)
        if len(after):
            found.append(after + start)
    return np.concatenate(found), np.array(wrong_clock, np.int64)


def _clock_and_limit(tile: Tile, max_gap: MaxGap | None) -> tuple[str | None, float]:
    """Of the long sequence that a tile is a piece of."""
    reader, rank = tile.reader, tile.layout.rank

    def compute() -> tuple[str | None, float]:
        [row] = tile.rows()
        if not row.clock:
            return None, math.inf
        limit = _default(lambda above: _long_median(reader, row, above)) if max_gap is None else _limit(max_gap, row)
        if limit is None:
            raise clock_error(row)
        return row.clock, limit

    if rank not in reader.gap_limits:  # the query keeps it even if the cache cannot
        key, length = int(reader.tiling.keys[rank]), int(reader.tiling.lengths[rank])
        reader.gap_limits[rank] = reader.cache.get(ROWS, ("gap limit", key, max_gap), compute, length, Priority.HIGH)
    return reader.gap_limits[rank]


def version(tile: Tile, max_gap: MaxGap | None) -> Any:
    """What a tile's gaps depend on, beside its own times and `max_gap`."""
    return _clock_and_limit(tile, max_gap) if tile.layout.is_piece else None


def find_gaps(tile: Tile, max_gap: MaxGap | None) -> tuple[np.ndarray, np.ndarray]:
    """The ascending offsets of the samples that follow a gap, and the sequences that `max_gap` does not apply to."""
    layout, reader, nothing = tile.layout, tile.reader, np.empty(0, np.int64)
    if not layout.is_piece:
        return tile.cached(("gaps", max_gap), lambda: _gaps_of_sequences(tile, max_gap), Priority.HIGH)
    clock, limit = _clock_and_limit(tile, max_gap)
    if clock is None:
        return nothing, nothing

    def compute() -> np.ndarray:
        piece = tile.rows()[0], layout.first, layout.first + tile.size
        step = _even_step(reader, *piece)
        if step is not None and 0 <= step <= limit:
            return nothing
        return _after_gaps(reader.times(*piece).ticks, limit, max_gap is not None)

    key = layout.cache_key, "gaps", max_gap
    return reader.cache.get(ROWS, key, compute, (layout.version, clock, limit), Priority.HIGH), nothing
