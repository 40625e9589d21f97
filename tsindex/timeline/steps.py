"""The step of the grid that suits some samples."""

import math
from typing import Any

import numpy as np

from tsindex.timeline import sampling
from tsindex.timeline.placement import in_ticks
from tsindex.timeline.recording import Samples
from tsindex.validate import periods

MAX_POINTS_PER_CHANGE = 64
ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)


def grid_step(samples: Samples, own: slice, kind: str) -> Any:
    """For the samples in `own`, of samples that ascend. The step is a round one, so that queries share their grids."""
    dtype = samples.ticks.dtype
    second = in_ticks(np.timedelta64(1, "s"), dtype) if dtype.kind in "Mm" else 1.0
    if kind == "changes":
        steps = sampling.steps_of(samples.ticks[own]) / second
        short = max(np.quantile(steps[steps > 0], 0.1, method="lower"), steps.mean() / MAX_POINTS_PER_CHANGE)
        step = _rounded_down(min(short, steps.mean()), dtype.kind in "Mm")
    else:
        step = max(_usual_step(samples, own, column, second) for column in range(samples.values.shape[1]))
    if dtype.kind in "Mm":
        return periods.timedelta(max(1, round(step * 1e9)) * 10**9)
    return int(step) if dtype.kind == "i" and step == int(step) else float(step)


def _rounded_down(step: float, is_in_seconds: bool) -> float:
    if is_in_seconds and step >= 1:
        return max(each for each in ROUND_SECONDS if each <= step) if step < 86_400 else step // 86_400 * 86_400
    power = 10.0 ** math.floor(math.log10(step) + 1e-9)
    return power * max(factor for factor in (1, 2, 5) if factor * power <= step * (1 + 1e-8))


def _usual_step(samples: Samples, own: slice, column: int, second: float) -> float:
    """Of one channel: the roundest step that the jitter of its times allows."""
    present = np.flatnonzero(np.isfinite(samples.values[:, column]))
    first, stop, _ = own.indices(len(samples.ticks))
    steps = sampling.steps_of(samples.ticks[present]) / second
    inside = (present[:-1] >= first) & (present[1:] < stop)
    rates = sampling.local_steps(steps)[inside]
    if not len(rates) or np.count_nonzero(rates <= 0) > len(rates) / 2:  # the clock is coarser than the sampling
        return sampling.median_step(steps) or sampling.median_step(sampling.steps_of(samples.ticks)) / second
    rate = sampling.median_step(rates)
    if np.count_nonzero(steps[inside] == rate) > 0.9 * len(rates) and samples.ticks.dtype.kind != "f":
        return rate
    usual = sampling.usual_steps(steps, rate)
    mean = float((usual / rate).mean()) * rate
    # Rounding changes the query's duration by half a step at most.
    tolerance = max(1e-7, min(0.05, 0.5 / len(rates), 2 * float((usual / mean).std()) / math.sqrt(len(usual))))
    units = (86_400, 3600, 60) if samples.ticks.dtype.kind in "Mm" else ()
    rounded = [round(mean / unit) * unit for unit in units] + [float(f"{mean:.{digits}g}") for digits in range(1, 9)]
    return next(step for step in rounded if abs(step / mean - 1) <= tolerance)
