"""Merging the samples of one recording by time: repeats are dropped, and contradictions are errors."""

from collections import defaultdict, deque
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument, message
from tsindex.validate import order
from tsindex.validate.sequences import exactly
from tsindex.validate.times import Times


class Conflict(InputError):
    """Samples cannot go into a sequence because of those that it has."""


class Samples(NamedTuple):
    """Values with their times. Symbols are an array of objects."""

    values: np.ndarray
    times: Times

    @classmethod
    def of(cls, values: Any, times: Times) -> "Samples":
        return cls(values if isinstance(values, np.ndarray) else np.array(list(values), object), times)

    def at(self, index: Any) -> "Samples":
        return Samples(self.values[index], self.times._replace(ticks=self.times.ticks[index]))

    def values_like(self, given: Any) -> Any:
        """The values as an array, a string or a list of tokens, as `given` is."""
        if isinstance(given, np.ndarray):
            return self.values
        return "".join(self.values) if isinstance(given, str) else self.values.tolist()


def kind_of_times(times: Times | None) -> str:
    if times is None:
        return "no times"
    kind = {"M": "datetimes", "m": "durations"}.get(times.ticks.dtype.kind, "numbers for times")
    return f"{kind} with a zone" if times.zone else kind


def in_one_type(arrays: list[np.ndarray], name: str) -> list[np.ndarray]:
    """The arrays in the type of the first if it holds the others exactly, and else in a wider one."""
    with suppress(TypeError, OverflowError):  # between units of time, such as months and days
        for dtype in (arrays[0].dtype, np.result_type(*{array.dtype for array in arrays})):
            cast = [array if array.dtype == dtype else exactly(array, dtype) for array in arrays]
            if all(array is not None for array in cast):
                return cast  # type: ignore[return-value]
    other = next(array.dtype for array in arrays if array.dtype != arrays[0].dtype)
    raise InputError(f"no type holds both the {arrays[0].dtype} in {name} and the appended {other} exactly")


def concatenate(arrays: list[np.ndarray], name: str) -> np.ndarray:
    arrays = in_one_type(arrays, name)
    return np.concatenate(arrays, dtype=arrays[0].dtype)


def time_order(times: Times) -> np.ndarray | None:
    """The offsets in order of time, or None if they stand so. An hour that local times repeat keeps both passes."""
    ticks = times.ticks
    if (ticks[1:] >= ticks[:-1]).all():
        return None
    if times.zone:
        offsets = np.arange(len(ticks))[:: -1 if ticks[0] > ticks[-1] else 1]
        return offsets[np.argsort(ticks[offsets], kind="stable")]
    found = order.chronological(ticks + np.timedelta64(0, "s") if ticks.dtype.kind == "M" else ticks, None)
    return None if found is None or (np.diff(found) == 1).all() else found


def in_time_order(samples: Samples) -> Samples:
    """Numbers that come again after a step back in time, as where two exports overlap, are kept once."""
    offsets = time_order(samples.times)
    if offsets is None:
        return samples
    samples = samples.at(offsets)
    if samples.values.dtype == object:
        return samples
    ticks, rows = samples.times.ticks, samples.values.reshape(len(offsets), -1)
    is_equal = ((rows[1:] == rows[:-1]) | (np.isnan(rows[1:]) & np.isnan(rows[:-1]))).all(axis=1)
    is_repeat = is_equal & (ticks[1:] == ticks[:-1]) & (np.abs(np.diff(offsets)) > 1)
    return samples.at(np.r_[True, ~is_repeat])


def merge(old: Samples, new: Samples, name: str, last_may_change: bool = False) -> tuple[Samples, int]:
    """Both as one, and the first offset at which that differs from `old`. Each is in time order.

    A missing value gives way to a known one. Symbols never contradict, since events may share a time.
    `last_may_change` lets `new` correct the last sample of `old`.
    """
    old_ticks, new_ticks = in_one_type([old.times.ticks, new.times.ticks], name)
    values, new_values = in_one_type([old.values, new.values], name)
    old, new = Samples(values, old.times._replace(ticks=old_ticks)), Samples(new_values, Times(new_ticks))
    partners = _partners(old, new)
    changed, last = len(values), len(values) - 1
    if values.dtype == object:
        corrections = np.flatnonzero((partners < 0) & (new_ticks == old_ticks[last]))
        if last_may_change and len(corrections) and last not in partners:
            partners[corrections[0]] = changed = last
            values = np.r_[values[:last], new_values[corrections[:1]]]
    is_new = partners < 0
    if values.dtype != object:
        at, given = partners[~is_new], new_values[~is_new]
        stored = values[at]
        differs = (stored != given) & ~np.isnan(given)
        contradicts = _any_channel(differs & ~np.isnan(stored))
        if last_may_change:
            contradicts &= at != last
        if contradicts.any():
            first = int(contradicts.argmax())
            raise _contradiction(name, old.at([at[first]]), given[first])
        if differs.any():
            values = values.copy()
            values[at] = np.where(differs, given, stored)
            changed = int(at[_any_channel(differs)].min())
    offsets = _insertion_offsets(old, new, partners)[is_new]
    ticks = np.insert(old_ticks, offsets, new_ticks[is_new])
    merged = Samples(np.insert(values, offsets, new_values[is_new], axis=0), old.times._replace(ticks=ticks))
    return merged, int(offsets.min(initial=changed))


def _any_channel(flags: np.ndarray) -> Any:
    return flags if flags.ndim == 1 else flags.any(axis=1)


def _partners(old: Samples, new: Samples) -> np.ndarray:
    """For each new sample, the offset of the old one that it repeats or contradicts, or -1.

    Samples that share a time pair up by value, and the numbers that remain in their order.
    """
    old_ticks, new_ticks = old.times.ticks, new.times.ticks
    partners = np.full(len(new_ticks), -1)
    shared = np.flatnonzero((old_ticks >= new_ticks.min()) & (old_ticks <= new_ticks.max()))
    if not len(shared):
        return partners
    is_symbolic = old.values.dtype == object
    by_value = old_ticks[shared] if is_symbolic else np.r_[_repeated(old_ticks[shared]), _repeated(new_ticks)]
    unpaired: dict[Any, deque[int]] = defaultdict(deque)
    for offset, sample in _hashable(old, by_value):
        unpaired[sample].append(offset)
    for offset, sample in _hashable(new, by_value):
        if unpaired.get(sample):
            partners[offset] = unpaired[sample].popleft()
    if is_symbolic:
        return partners
    old_rest, new_rest = shared[~np.isin(shared, partners)], np.flatnonzero(partners < 0)
    old_rest = old_rest[np.argsort(old_ticks[old_rest], kind="stable")]
    new_rest = new_rest[np.argsort(new_ticks[new_rest], kind="stable")]
    old_sorted, new_sorted = old_ticks[old_rest], new_ticks[new_rest]
    occurrence = np.arange(len(new_sorted)) - np.searchsorted(new_sorted, new_sorted)
    rank = np.searchsorted(old_sorted, new_sorted) + occurrence
    is_paired = rank < np.searchsorted(old_sorted, new_sorted, "right")
    partners[new_rest[is_paired]] = old_rest[rank[is_paired]]
    return partners


def _repeated(ticks: np.ndarray) -> np.ndarray:
    ticks = np.sort(ticks, kind="stable")
    return ticks[1:][ticks[1:] == ticks[:-1]]


def _hashable(samples: Samples, ticks: np.ndarray) -> list[tuple[int, tuple]]:
    """The samples at some times, each after its offset."""
    offsets = np.flatnonzero(np.isin(samples.times.ticks, ticks))
    chosen = samples.at(offsets)
    values = (
        chosen.values.tolist() if chosen.values.dtype == object else map(np.ndarray.tobytes, chosen.values[:, None])
    )
    return list(zip(offsets.tolist(), zip(chosen.times.ticks.tolist(), values, strict=True), strict=True))


def _insertion_offsets(old: Samples, new: Samples, partners: np.ndarray) -> np.ndarray:
    """Before which old sample each new one goes: by time, but on its own side of the samples that both have."""
    # The running maximum puts the second pass of a repeated hour after the first.
    old_ticks, new_ticks = np.maximum.accumulate(old.times.ticks), np.maximum.accumulate(new.times.ticks)
    is_earlier = (new_ticks[0], new_ticks[-1]) < (old_ticks[0], old_ticks[-1])
    offsets = np.searchsorted(old_ticks, new_ticks, "left" if is_earlier else "right")
    next_shared = np.minimum.accumulate(np.where(partners < 0, len(old_ticks), partners)[::-1])[::-1]
    return np.maximum.accumulate(np.maximum(np.minimum(offsets, next_shared), partners + 1))


def _contradiction(name: str, stored: Samples, given: Any) -> Conflict:
    ticks, time = stored.times.ticks, stored.times.shown()[0]
    way_on = message("Correct the new data, or replace the sequence")
    if ticks.dtype.kind == "M" and not stored.times.zone:
        time, seconds = np.datetime_as_string(time, "auto"), order.ticks(ticks.astype("M8[s]"))
        if order.at_night(seconds, 3600).all() and order.on_change_day(seconds, 3600):
            way_on = message(way_on, ". If the clocks went back then, append that whole hour twice in one piece, or ")
            way_on = message(way_on, "store the times with a zone, as ", argument("timezone", "="), " does for files")
    values = f"{stored.values[0].tolist()!s:.80} at {time}, and what is appended has {given.tolist()!s:.80}"
    return Conflict(f"{name} has {values}. ", way_on)


def merge_all(pieces: list[Samples], name: str) -> Samples:
    """Pieces with one kind of times, in any order, as one. It has the zone and the sampling of the earliest."""
    pieces = sorted(map(in_time_order, pieces), key=lambda piece: piece.times.ticks[0])
    done = pieces[:1]
    for piece in pieces[1:]:
        if piece.times.ticks[0] > done[-1].times.ticks.max():
            done.append(piece)
        else:
            done[-1] = merge(done[-1], piece, name)[0]
    ticks = concatenate([piece.times.ticks for piece in done], name)
    return Samples(concatenate([piece.values for piece in done], name), done[0].times._replace(ticks=ticks))
