"""Where the samples of one block of a recording lie on a grid."""

import datetime
import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument
from tsindex.kernels.timeline import LONG, MAX_JITTER, SAME_RATE
from tsindex.timeline import sampling
from tsindex.timeline.recording import Recording, Samples
from tsindex.validate.periods import attoseconds, in_fixed_unit
from tsindex.validate.times import zone_named


class GridSpec(NamedTuple):
    """How recordings are laid out for a query. Without a step, each sample is one point."""

    step: Any = None  # a timedelta64 or a number
    phase: Any = None  # the points lie so long after the multiples of the step. None puts one at the zone's midnight
    channels: tuple[int, ...] = ()  # a sample that is empty in all of these is an absent row
    max_gap: Any = None
    splices: bool = False  # whether the long steps within `max_gap` get no points
    max_outage: int = 0  # in points: a longer outage is not laid out. It is at least the length of a window

    def for_clock(self, dtype: np.dtype) -> "GridSpec":
        """A step in time says nothing about times that are plain numbers, nor the other way round."""
        if self.step is None or isinstance(self.step, np.timedelta64) == (dtype.kind in "Mm"):
            return self
        return GridSpec(max_gap=self.max_gap)

    def up_to(self, length: int) -> "GridSpec":
        """For windows of at most this length."""
        return self if self.step is None else self._replace(max_outage=length)

    def tick_type(self, dtype: np.dtype) -> np.dtype:
        """One that holds the times of the samples and those of the points."""
        return (
            dtype
            if self.step is None
            else _type_of_sum(dtype, np.result_type(self.step), np.result_type(self.phase or 0))
        )


@lru_cache(maxsize=64)
def _type_of_sum(ticks: np.dtype, step: np.dtype, phase: np.dtype) -> np.dtype:
    return (in_fixed_unit(np.empty(0, ticks)) + np.empty(0, step) + np.empty(0, phase)).dtype


def in_ticks(span: Any, dtype: np.dtype) -> float:
    """A duration or a number, in the unit of `sampling.steps_of`."""
    if not isinstance(span, np.timedelta64):
        return float(span)
    return attoseconds(span) / attoseconds(np.ones((), in_fixed_unit(np.empty(0, dtype)).dtype))


class Placement(NamedTuple):
    """The samples of a block that are not empty. `ticks` and `points` have one item more, for the next sample."""

    offsets: np.ndarray  # int64, from the oldest sample of the recording
    ticks: np.ndarray
    points: np.ndarray  # int64: each sample's first point, counted from the block's
    kinds: np.ndarray | None  # of `kernels.timeline.grid`. None where each sample is one point
    next_values: Any = None  # (1, channels)
    origin: Any = None  # the time of a point near the block's start


class Irregularities(NamedTuple):
    """What keeps windows out of a grid, beside its missing values. Points count from the block's first."""

    gap_points: np.ndarray  # int64: each follows a gap
    gap_sizes: np.ndarray  # float64: the absent points that are not laid out there. Infinite at a break
    undersampled: np.ndarray  # (runs, 3) int64: start, stop, and the points from one sample to the next, if over 2


NO_IRREGULARITIES = Irregularities(np.empty(0, np.int64), np.empty(0), np.empty((0, 3), np.int64))


def max_gap_in_ticks(recording: Recording, spec: GridSpec, dtype: np.dtype) -> float:
    """NaN without one."""
    if spec.max_gap is None:
        return math.nan
    is_duration, has_clock_times = isinstance(spec.max_gap, np.timedelta64), dtype.kind in "Mm"
    if is_duration == has_clock_times or not spec.max_gap or (not is_duration and spec.max_gap == math.inf):
        return in_ticks(spec.max_gap, dtype) if spec.max_gap else 0.0
    has, needs = ("clock times", "a duration like '5min'") if has_clock_times else ("plain numbers", "a number")
    name = argument("max_gap")
    raise InputError(
        f"the times of the sequence {recording.row.id!r} are {has}, so ", name, f" must be {needs}; if sequences have "
        "different kinds of times, choose one kind with where, or leave ", name, " out",
    )  # fmt: skip


def max_jitter(mean_rate: float) -> float:
    """Local rates scatter too widely to tell a step of 64 from one of 60. The mean over the recording tells."""
    return 0.0 if 2 * SAME_RATE < abs(mean_rate - 1) <= MAX_JITTER else MAX_JITTER


def jitter_of(recording: Recording, spec: GridSpec) -> float:
    return 0.0 if spec.step is None else max_jitter(recording.traits.mean_step / in_ticks(spec.step, recording.dtype))


def _phase(recording: Recording, spec: GridSpec, dtype: np.dtype) -> Any:
    if spec.phase is not None or recording.zone is None:
        return spec.phase or 0
    noon = datetime.datetime(2020, 1, 15, 12, tzinfo=zone_named(recording.zone))
    standard = (noon.utcoffset() or datetime.timedelta()) - (noon.dst() or datetime.timedelta())
    return -np.timedelta64(standard).astype(np.diff(np.zeros(2, dtype)).dtype)


def _rounding(ticks: np.ndarray) -> float:
    """What float times may be off by. So 0.3 − 0.2 is no more than a max_gap of 0.1."""
    return 2 * float(np.spacing(np.abs(ticks).max())) if ticks.dtype.kind == "f" else 0.0


def positions_of(ticks: np.ndarray, origin: Any, spec: GridSpec) -> np.ndarray:
    """In steps from `origin`. One that rounding alone keeps from a point is put on it."""
    step = in_ticks(spec.step, ticks.dtype)
    if ticks.dtype.kind != "f":
        return (ticks.view(np.int64) - np.asarray(origin, ticks.dtype).view(np.int64)) / step
    positions = (ticks - origin) / step
    nearest = np.rint(positions)
    return np.where(np.abs(positions - nearest) <= 1e-6 + 2 * _rounding(ticks) / step, nearest, positions)


def one_to_one(recording: Recording, spec: GridSpec, samples: Samples, own: slice) -> tuple[Placement, Irregularities]:
    """For the samples in `own`. The others are their neighbours."""
    traits, ticks = recording.traits, samples.ticks
    steps = sampling.steps_of(ticks) * (-1 if traits.is_newest_first else 1)
    sizes = np.zeros(len(steps))
    if spec.max_gap is None and traits.sampling == "regular":
        rates = sampling.local_steps(steps)
        rates = np.where(rates > 0, rates, traits.step or math.inf)
        with np.errstate(over="ignore"):
            sizes = np.where(steps > LONG * rates, np.rint(steps / rates).clip(2, 1e300) - 1, 0)
    sizes[(steps < 0) | (steps > max_gap_in_ticks(recording, spec, ticks.dtype) + _rounding(ticks))] = math.inf
    before_gaps = np.flatnonzero(sizes[own])
    placement = Placement(samples.offsets[own], ticks[own], np.arange(own.stop - own.start + 1), None)
    return placement, NO_IRREGULARITIES._replace(gap_points=before_gaps + 1, gap_sizes=sizes[own][before_gaps])


def in_time(recording: Recording, spec: GridSpec, samples: Samples, own: slice) -> tuple[Placement, Irregularities]:
    """Like `one_to_one`, on the points of a grid with a step."""
    from tsindex.kernels.timeline import grid

    traits, dtype = recording.traits, spec.tick_type(recording.dtype)
    ticks = in_fixed_unit(samples.ticks).astype(dtype)
    step = in_ticks(spec.step, dtype)
    origin = ticks[0] - (ticks[0] - np.zeros((), dtype) - _phase(recording, spec, dtype)) % spec.step
    positions = positions_of(ticks, origin, spec)
    steps = sampling.steps_of(ticks) / step
    rates = steps if traits.sampling == "changes" else sampling.local_steps(steps)
    rule = grid.Rule(
        is_calendar=traits.sampling == "calendar",
        is_changes=traits.sampling == "changes",
        max_gap=(max_gap_in_ticks(recording, spec, dtype) + _rounding(ticks)) / step,
        splices=spec.splices,
        max_jitter=jitter_of(recording, spec),
        max_outage=spec.max_outage,
        usual_rate=traits.step / in_ticks(spec.step, recording.dtype),
    )
    if len(steps):
        counts, kinds, skipped = (found[own] for found in grid.place(positions, steps, rates, rule))
    else:
        counts, kinds, skipped = np.ones(1, np.int64), np.full(1, grid.OWN, np.uint8), np.zeros(1)
    points = np.concatenate([[0], counts.cumsum()])
    following = min(own.stop, len(ticks) - 1)
    placement = Placement(
        samples.offsets[own], np.append(ticks[own], ticks[following]), points, kinds,
        samples.values[following : following + 1].copy(), origin,
    )  # fmt: skip
    before_gaps = np.flatnonzero(skipped)
    coarse = NO_IRREGULARITIES.undersampled if rule.is_changes else _coarse_runs(rates[own], points)
    return placement, Irregularities(points[before_gaps + 1], skipped[before_gaps], coarse)


def _coarse_runs(rates: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The runs of points whose samples lie over 2 points apart. A run starts just after its first sample."""
    if not len(rates) or rates.max() < 2.5:
        return NO_IRREGULARITIES.undersampled
    ratios = np.rint(rates.clip(0, 2.0**60)).astype(np.int64)
    edges = np.flatnonzero(np.diff(ratios, prepend=-1, append=-1))
    runs = np.stack([points[edges[:-1]] + 1, points[edges[1:]] + 1, ratios[edges[:-1]]], axis=1)
    return runs[(runs[:, 2] > 2) & (runs[:, 0] < runs[:, 1])]
