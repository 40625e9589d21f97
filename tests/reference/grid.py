"""A recording on a grid of whole-number times. Each function gives {time: value}, with NaN for a hole."""

import math

import numpy as np


def one_to_one(times, values, step):
    known = dict(zip(times, values, strict=True))
    return {time: known.get(time, math.nan) for time in range(times[0], times[-1] + 1, step)}


def means(times, values, step):
    bins = {time: [] for time in range(times[0] // step * step, times[-1] + 1, step)}
    for time, value in zip(times, values, strict=True):
        bins[time // step * step].append(value)
    return {time: np.mean(own) if own else math.nan for time, own in bins.items()}


def lines(times, values, step, own_step):
    """A step of the recording that is longer than `own_step` is a hole."""
    points = {}
    for time in range(-(-times[0] // step) * step, times[-1] + 1, step):
        after = int(np.searchsorted(times, time))
        is_known = times[after] == time or times[after] - times[after - 1] == own_step
        points[time] = float(np.interp(time, times, values)) if is_known else math.nan
    return points


def held(times, values, step):
    grid = range(-(-times[0] // step) * step, times[-1] + step, step)
    return {time: values[np.searchsorted(times, time, "right") - 1] for time in grid}
