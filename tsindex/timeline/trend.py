"""A stretch of a sequence, reduced to the width of a screen by the minimum and maximum of each bucket of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, argument, whole_number
from tsindex.kernels.timeline import LONG
from tsindex.records import Id
from tsindex.segments.snapshot import Snapshot
from tsindex.store import ranges
from tsindex.timeline import sampling
from tsindex.timeline.summaries import Runs, Summaries


@dataclass(eq=False)
class Trend:
    """Buckets of consecutive samples, in their stored order. Bucket i holds `offsets[i]` up to `offsets[i + 1]`.

    Buckets last about equally long, and those without a sample are left out. The fields from `low` on are
    (buckets, channels), and the values are NaN where a bucket has none.
    """

    id: Id
    channels: list[str] | None
    sampling: str | None  # None without times
    offsets: np.ndarray
    start: Any  # the earliest time in each bucket, or None without times
    end: Any  # the latest
    low: np.ndarray
    high: np.ndarray
    last: np.ndarray  # the newest value, which holds until the next bucket if the sampling is "changes"
    missing: np.ndarray  # the share of empty cells and absent rows within each bucket
    after_hole: np.ndarray  # whether a line must break between this bucket and the last one that has a value


def trend(snapshot: Snapshot, id: Id, start: int, stop: int | None, width: int) -> Trend:
    row, names = snapshot.row(id), snapshot.settings.names
    if snapshot.settings.symbolic:
        raise InputError(f"{row.id!r} is symbols, and a trend is of numbers")
    start, stop = ranges.checked_offsets(row, start, stop)
    width = whole_number(argument("width"), width, 1, limits.TREND_WIDTH)
    snapshot.cache.start_query()
    summaries = Summaries(snapshot, row)
    with np.errstate(over="ignore", invalid="ignore"):  # float times may span more than a float holds
        buckets = summaries.samples(start, stop) if stop - start <= width else _buckets(summaries, start, stop, width)
        after_hole = np.zeros(buckets.low.shape, np.bool_)
        for channel in range(0 if summaries.sampling == "changes" else buckets.low.shape[1]):
            after_hole[_after_holes(buckets, channel), channel] = True
    absent, counts = buckets.absent_within[:, None], (buckets.stop - buckets.start)[:, None]
    return Trend(
        row.id,
        list(names) if names and row.channels else None,
        summaries.sampling,
        np.append(buckets.start, stop),
        summaries.shown(buckets.earliest),
        summaries.shown(buckets.latest),
        buckets.low.copy(),
        buckets.high.copy(),
        buckets.last.copy(),
        (buckets.empty + absent) / (counts + absent),
        after_hole,
    )


def _after_holes(buckets: Runs, channel: int) -> np.ndarray:
    """The buckets whose value follows absent rows, or more empty cells than this channel usually has between two."""
    filled = np.flatnonzero(~np.isnan(buckets.low[:, channel]))
    is_hole = np.diff(np.cumsum(buckets.absent_before > 0)[filled]) > 0
    if (skips := np.diff(filled) > 1).any():
        steps = np.abs(sampling.steps_of(buckets.earliest[filled]))
        is_hole |= skips & (steps > LONG * sampling.local_steps(steps)) if len(steps) > 1 else skips
    return filled[1:][is_hole]


def _buckets(summaries: Summaries, start: int, stop: int, width: int) -> Runs:
    """A run goes to the bucket in which it begins. Time is the sum of the absolute steps, so it never goes back."""
    origin = summaries.samples(start, start + 1).step_before[0]
    total = sum(runs.step_before.sum() + runs.steps_within.sum() for runs in summaries.blocks(start, stop)) - origin
    bucket_length = total / width or 1.0

    def merged(runs: Runs, numbers: np.ndarray) -> tuple[Runs, np.ndarray]:
        firsts = np.append(0, np.flatnonzero(numbers[1:] > numbers[:-1]) + 1)
        return runs.merge(firsts, summaries.is_newest_first), numbers[firsts]

    pieces, numbers, elapsed = [], [], -origin
    for runs in _no_longer_than(bucket_length, summaries, start, stop):
        ends = elapsed + np.cumsum(runs.step_before + runs.steps_within)
        piece, own = merged(runs, np.floor((ends - runs.steps_within) / bucket_length).clip(0, width - 1))
        pieces.append(piece)
        numbers.append(own)
        elapsed = ends[-1]
    return merged(Runs.join(pieces), np.concatenate(numbers))[0]


def _no_longer_than(length: float, summaries: Summaries, start: int, stop: int) -> Iterator[Runs]:
    """The runs from `start` to `stop`, with single samples in place of those that last longer."""
    for runs in summaries.blocks(start, stop):
        long = np.flatnonzero(runs.steps_within > length)
        if not len(long):
            yield runs
            continue
        samples = summaries.samples(int(runs.start[long[0]]), int(runs.stop[long[-1]]))
        pieces = runs.take(slice(long[0])), samples, runs.take(slice(long[-1] + 1, None))
        yield from (piece for piece in pieces if len(piece.start))
