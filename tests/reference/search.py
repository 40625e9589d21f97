"""What an answer is, by brute force in float64."""

import math

import numpy as np


def filled(series):
    series = np.array(series, np.float64)
    known = np.isfinite(series)
    series[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), series[known])
    return series


def normalized(series):
    series = np.asarray(series, np.float64)
    if series.max() == series.min():
        return np.zeros(len(series))
    series = series - series.min()
    series = series / series.max()
    return (series - series.mean()) / series.std()


def compared(values, normalize=True, length=None):
    """A (time,) or (time, channels) sequence as `search` compares it: (time, channels)."""
    columns = []
    for column in np.asarray(values).reshape(len(values), -1).T:
        column = filled(column)
        if length is not None:
            column = np.interp(np.linspace(0, len(column) - 1, length), np.arange(len(column)), column)
        columns.append(normalized(column) if normalize else column)
    return np.stack(columns, axis=1)


def euclidean(a, b):
    return math.hypot(*(a - b).ravel())


def spectrum(a, b):
    return euclidean(*(np.abs(np.fft.fft(x, axis=0, norm="ortho")) for x in (a, b)))


def passes(meta, where):
    def holds(name, operator, operand):
        if operator in ("$in", "$nin"):
            return any(holds(name, "$eq", item) for item in operand) == (operator == "$in")
        if operator == "$ne":
            return not holds(name, "$eq", operand)
        if name not in meta or (
            {type(meta[name]), type(operand)} - {int, float} and type(meta[name]) is not type(operand)
        ):
            return False
        value = meta[name]
        if operator == "$eq":
            return value == operand
        return {
            "$gt": value > operand,
            "$gte": value >= operand,
            "$lt": value < operand,
            "$lte": value <= operand,
        }[operator]

    def condition(name, wanted):
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(passes(meta, part) for part in wanted)
        return all(holds(name, *pair) for pair in (wanted if isinstance(wanted, dict) else {"$eq": wanted}).items())

    return all(condition(*pair) for pair in (where or {}).items())


def assert_answer(matches, truth, k=10, max_distance=math.inf, rtol=1e-9, atol=1e-9):
    """Check matches against `truth`, the distance of every eligible id in the order of adding.

    Rows whose true distances differ by rounding alone may swap; equal reported distances go by that order.
    """
    order = {id: place for place, id in enumerate(truth)}
    ranked = sorted(truth.values())
    margin = atol + rtol * max_distance
    surely = len([d for d in ranked if d == 0 or d <= max_distance - margin or max_distance == math.inf][:k])
    possibly = len([d for d in ranked if d <= max_distance + margin][:k])
    assert surely <= len(matches) <= possibly, (len(matches), surely, possibly)
    assert len(set(matches.ids)) == len(matches)
    np.testing.assert_allclose(matches.distances, ranked[: len(matches)], rtol, atol)
    np.testing.assert_allclose(matches.distances, [truth[id] for id in matches.ids], rtol, atol)
    reported = [(match.distance, order[match.id]) for match in matches]
    assert reported == sorted(reported)
    assert all(match.distance <= max_distance for match in matches)
