"""The rule that infers how a recording was sampled. docs/find.md states it for users."""

import numpy as np

from tsindex.kernels.timeline import LONG
from tsindex.validate.periods import in_fixed_unit

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MIN_PAUSE = 4 * HOUR  # a shorter pause that recurs is a logger's duty cycle, and no night
SATURDAY = 2 * DAY  # after the start of 1970, a Thursday


def steps_of(ticks: np.ndarray) -> np.ndarray:
    """Float64 steps in a fixed unit. Whole ticks are subtracted first, so that nanoseconds since 1970 lose nothing."""
    if ticks.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.diff(ticks).clip(-1e308, 1e308)
    whole = in_fixed_unit(ticks).view(np.int64)
    steps = np.diff(whole)
    if not len(steps) or int(whole.max()) - int(whole.min()) < 2**63:
        return steps.astype(np.float64)
    return np.where(whole[1:] >= whole[:-1], steps.view(np.uint64), -1.0 * (-steps).view(np.uint64))


def local_steps(steps: np.ndarray) -> np.ndarray:
    """The running median of the steps. A step of more than LONG times its rate is an outage, a pause or a hold."""
    if not len(steps) or steps.min() == steps.max():  # so that an even recording needs no kernel
        return steps
    from tsindex.kernels.timeline import rates

    return rates.local_steps(steps)


def median_step(steps: np.ndarray) -> float:
    """Of the steps forward, or 0. It is one of them."""
    forward = steps[steps > 0]
    return float(np.partition(forward, (len(forward) - 1) // 2)[(len(forward) - 1) // 2]) if len(forward) else 0.0


def usual_steps(steps: np.ndarray, rate: float) -> np.ndarray:
    """The steps forward at about a rate that hold no absent row. Their mean is the rate, however the times jitter."""
    steps = steps[(steps > 0) & (np.abs(local_steps(steps) - rate) <= rate * 0.4)]
    longest = max(LONG * rate, min(2 * rate - steps.min(initial=rate), 1.9 * rate))
    steps = steps[steps <= longest]
    return steps if len(steps) else np.array([rate])


def infer(ticks: np.ndarray, values: np.ndarray | None) -> str:
    """The sampling of samples that are not empty. `values` is (samples, channels), or None for symbols."""
    if values is None:
        return "calendar"
    steps = steps_of(ticks)
    forward = np.flatnonzero(steps > 0)
    steps = steps[forward]
    if not len(steps) or steps.min() == steps.max():
        return "regular"
    rates = local_steps(steps)
    is_long = steps > LONG * rates
    long, short = np.count_nonzero(is_long), np.count_nonzero(steps <= rates / 2)
    is_off = np.abs(steps - rates) > rates / 5
    least, greatest = np.quantile(steps, [0.1, 0.9])
    has_no_rate = np.count_nonzero(is_off) > max(2, len(steps) / 2) and greatest / 4 > least
    if has_no_rate or min(long, short) > max(1, len(steps) / 10) or _has_heartbeat(steps, is_off):
        return "changes"
    if long and ticks.dtype.kind == "M" and _follows_a_calendar(ticks, forward[is_long]):
        return "calendar"
    return "changes" if long > max(2, len(steps) / 20) and _has_deadband(values) else "regular"


def _has_heartbeat(steps: np.ndarray, is_off: np.ndarray) -> bool:
    """Whether most of the time passes in equal steps that hardly any exceeds, between bursts of uneven shorter ones."""
    beat = np.quantile(steps, 0.995, method="lower")
    is_shorter = steps < 0.9 * beat
    if (
        len(steps) < 20
        or (steps[np.abs(steps - beat) <= beat / 50] / beat).sum() < (steps / beat).clip(max=2).sum() / 2
    ):
        return False
    in_bursts = np.convolve(is_shorter, np.ones(5), "same") == 5
    return bool(np.count_nonzero(in_bursts & is_off) >= max(5, np.count_nonzero(in_bursts) / 5))


def _follows_a_calendar(ticks: np.ndarray, long: np.ndarray) -> bool:
    """Whether the steps at the indexes `long` mostly pass over times of the day or the week that have no sample."""
    seconds = ticks.astype("M8[s]").view(np.int64)
    rate = max(1.0, median_step(np.diff(seconds)))
    lengths = seconds[long + 1] - seconds[long]
    middles, span = seconds[long] + lengths // 2, np.ptp(seconds)
    for cycle in (DAY, WEEK):
        phases = np.unique(seconds % cycle)
        phases = np.concatenate([phases[-1:] - cycle, phases, phases[:1] + cycle])
        after = phases.searchsorted(middles % cycle)
        is_closed = phases[after] - phases[after - 1] > 1.5 * rate
        pauses = np.count_nonzero(is_closed & (lengths >= MIN_PAUSE))
        is_weekend = cycle == WEEK and ((middles - SATURDAY) % WEEK <= 2 * DAY)[lengths.argmax()] and rate >= 20 * HOUR
        recurs = pauses >= max(1 if is_weekend else 2, span / cycle / 3) and (is_weekend or span >= 2 * cycle)
        if recurs and lengths[is_closed].sum() >= 0.6 * lengths.sum():
            return True
    return False


def _has_deadband(values: np.ndarray) -> bool:
    """Whether the changes of value crowd just above a least size, and hardly any is zero, as in a historian."""
    column = values[:, 0].astype(np.float64)
    with np.errstate(over="ignore"):
        changes = np.abs(np.diff(column[np.isfinite(column)]))
    moved = changes[changes > 0]
    least = np.count_nonzero(moved / 1.5 <= moved.min(initial=np.inf))
    return bool(least >= max(10, len(changes) / 20) and len(changes) - len(moved) < least / 5)
