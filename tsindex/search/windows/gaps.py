"""Where time steps back or jumps ahead, so that no window may span the step."""

import datetime
import math
from collections.abc import Callable
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError
from tsindex.search.windows.cache import DEAR
from tsindex.search.windows.strips import Corpus, Strip
from tsindex.store import codec, samples
from tsindex.store.rows import Row

MEDIAN_STEPS = 5  # the default max_gap
STRETCH = 1 << 18  # steps of a long sequence that are in memory at a time
SKETCH = 256  # a sketch holds every so-many-th of a stretch's sorted steps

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
        "max_gap must be a number of at least 0 where times are numbers, a duration such as '5min' where "
        f"they are datetimes, or inf for no limit, not {given!r:.80}"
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


def _limit(max_gap: MaxGap, row: Row) -> float:
    """`max_gap` in the unit of a row's steps."""
    dtype = _fixed(np.empty(0, str(row.clock).partition(" ")[0])).dtype
    if max_gap.amount in (0, math.inf):
        return float(max_gap.amount)
    if max_gap.is_duration != (dtype.kind in "Mm"):
        has, way = ("plain numbers", "a number") if max_gap.is_duration else ("clock times", "a duration like '5min'")
        raise InputError(
            f"the times of the sequence {row.id!r} are {has}, so max_gap must be {way}; if sequences have "
            "different kinds of times, choose one kind with where, or leave max_gap out"
        )
    return float(max_gap.amount // _seconds(dtype)) if max_gap.is_duration else max_gap.amount


def _even_step(corpus: Corpus, row: Row, start: int, stop: int) -> float | None:
    """The one step between samples `start` to `stop`, where that can be told without unpacking their times."""
    pair = samples.first_step(corpus.chunks(row, start, stop))
    return None if pair is None or _fixed(pair) is not pair else float(_steps(pair)[0])


def _long_median(corpus: Corpus, row: Row, above: float) -> float:
    """The median of a row's steps that exceed `above`, from sketches that bracket it and a pass that settles it."""

    def stretch(start: int) -> np.ndarray:
        steps = _steps(corpus.ticks(row, start, start + STRETCH + 1).ticks)
        return steps[steps > above]

    def sketch(start: int) -> tuple[int, np.ndarray]:
        if (step := _even_step(corpus, row, start, start + STRETCH + 1)) is not None and step > above:
            count = min(STRETCH, row.length - 1 - start)
            return count, np.full(-(-count // SKETCH), step)
        steps = np.sort(stretch(start))
        return len(steps), steps[::SKETCH].copy()

    def kept(start: int) -> tuple[int, np.ndarray]:
        version = min(row.length, start + STRETCH + 1), row.clock
        return corpus.cache.get(("sketch", row.key, start, above), version, lambda: sketch(start), DEAR)

    starts = range(0, row.length - 1, STRETCH)
    counts, sketches = zip(*map(kept, starts), strict=True)
    if not (count := sum(counts)):
        return 0.0
    middles, marks = np.array([count - 1, count]) // 2, np.sort(np.concatenate(sketches))
    # Mark i has at most i × SKETCH steps below it, and more than (i − stretches) × SKETCH at or below it.
    low, last = marks[middles[0] // SKETCH], middles[1] // SKETCH + len(starts) + 1
    high = marks[last] if last < len(marks) else math.inf
    if low == high:
        return float(low)
    lowest, between = 0, []
    for steps in map(stretch, starts):
        lowest += int(np.count_nonzero(steps <= low))
        between.append(steps[(steps > low) & (steps < high)])
    ordered = np.concatenate([[low], np.sort(np.concatenate(between)), [high]])
    return float(ordered[np.clip(middles - lowest + 1, 0, len(ordered) - 1)].mean())


def _default(median_above: Callable[[float], float]) -> float:
    """Where most steps are 0, as with a clock that is coarser than the sampling, the steps forward count."""
    median = median_above(-math.inf)
    return MEDIAN_STEPS * (median if median > 0 else median_above(0))


def _too_wide(ticks: np.ndarray, limit: float | None, given: bool) -> np.ndarray:
    """The offsets of the samples that follow a gap. Without a limit, these ticks are a whole sequence's."""
    steps = _steps(ticks)
    if limit is None:
        if not len(steps) or 0 < steps.max() <= MEDIAN_STEPS * steps.min():
            return np.empty(0, np.int64)
        limit = _default(lambda above: float(np.median(some)) if len(some := steps[steps > above]) else 0.0)
    # 0.3 − 0.2 is no more than a max_gap of 0.1, whatever rounding has made of the three.
    rounding = np.spacing(np.abs(ticks[1:]) + np.abs(ticks[:-1])) if given and ticks.dtype.kind == "f" else 0
    return np.flatnonzero((steps < 0) | (steps > limit + rounding)) + 1


def _whole_breaks(strip: Strip, max_gap: MaxGap | None) -> np.ndarray:
    found = [np.empty(0, np.int64)]
    for row, start in zip(strip.rows(), strip.extent.starts.tolist(), strict=False):
        if row.clock:
            limit = None if max_gap is None else _limit(max_gap, row)
            if row.times is None:
                ticks = strip.corpus.ticks(row, 0, row.length).ticks
            else:
                ticks = codec.unpack_times(row.times, row.clock, row.length).ticks
            if len(after := _too_wide(ticks, limit, max_gap is not None)):
                found.append(after + start)
    return np.concatenate(found)


def rule(strip: Strip, max_gap: MaxGap | None) -> Any:
    """All that a strip's breaks depend on, beside its own times. For a stretch, that is its clock and limit."""
    if not strip.extent.partial:
        return max_gap

    def of_row() -> tuple[str | None, float]:
        [row] = strip.rows()
        if not row.clock:
            return None, math.inf
        if max_gap is not None:
            return row.clock, _limit(max_gap, row)
        return row.clock, _default(lambda above: _long_median(corpus, row, above))

    corpus, rank = strip.corpus, strip.extent.rank
    slot = "limit", int(corpus.plan.keys[rank]), max_gap
    return corpus.once(slot, lambda: corpus.cache.get(slot, int(corpus.plan.lengths[rank]), of_row, DEAR))


def breaks(strip: Strip, max_gap: MaxGap | None) -> np.ndarray:
    """The places, ascending, of the samples that follow a gap."""
    extent = strip.extent
    if not extent.partial:
        return strip.kept(("breaks", max_gap), lambda: _whole_breaks(strip, max_gap), DEAR)
    clock, limit = rule(strip, max_gap)
    if clock is None:
        return np.empty(0, np.int64)

    def find() -> np.ndarray:
        stretch = strip.rows()[0], extent.first, extent.first + strip.size
        if (step := _even_step(strip.corpus, *stretch)) is not None and 0 <= step <= limit:
            return np.empty(0, np.int64)
        return _too_wide(strip.corpus.ticks(*stretch).ticks, limit, max_gap is not None)

    return strip.corpus.cache.get((extent.slot, "breaks", max_gap), (extent.version, clock, limit), find, DEAR)
