"""A stored sequence that has times, read block by block."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsindex.segments.cache import Cache, Priority, Value
from tsindex.segments.reader import ROW_DATA
from tsindex.store import chunks
from tsindex.store.chunks import Chunk
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.timeline import sampling
from tsindex.validate.periods import attoseconds, in_fixed_unit, timedelta
from tsindex.validate.times import parse_clock

BLOCK_CHUNKS = 8  # in a block
JUDGED_SAMPLES = 1 << 18  # the sampling and the step are those of this many of the latest samples


class Samples(NamedTuple):
    """Samples of a recording."""

    offsets: np.ndarray  # int64
    ticks: np.ndarray
    values: Any  # (samples, channels), or None for symbols

    def take(self, chosen: Any) -> "Samples":
        return Samples(self.offsets[chosen], self.ticks[chosen], None if self.values is None else self.values[chosen])

    def present(self, channels: tuple[int, ...] | None = None) -> "Samples":
        """Without the samples that are empty in all of `channels`, so that an empty cell counts as an absent row."""
        if self.values is None or self.values.dtype.kind != "f":
            return self
        is_finite = np.isfinite(self.values)
        if is_finite.all():
            return self
        return self.take(np.flatnonzero((is_finite if channels is None else is_finite[:, channels]).any(axis=1)))

    def in_order(self, recording: "Recording") -> "Samples":
        """Oldest first, with ticks in a fixed unit."""
        samples = self.take(slice(None, None, -1)) if recording.is_newest_first else self
        return samples._replace(ticks=in_fixed_unit(samples.ticks))

    @staticmethod
    def joined(pieces: list["Samples"]) -> "Samples":
        if len(pieces) == 1:
            return pieces[0]
        offsets, ticks, values = zip(*pieces, strict=True)
        return Samples(
            np.concatenate(offsets), np.concatenate(ticks), None if values[0] is None else np.concatenate(values)
        )


class Traits(NamedTuple):
    """What the times of a recording show."""

    sampling: str
    step: float  # the median step in ticks of a fixed unit, or 0 if time never advances
    mean_step: float  # of the steps near that one
    is_newest_first: bool


def traits_of(samples: Samples) -> Traits:
    """Of samples in their stored order."""
    _, ticks, values = samples.present()
    steps = sampling.steps_of(ticks)
    is_newest_first = bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
    if is_newest_first:
        ticks, steps, values = ticks[::-1], -steps, None if values is None else values[::-1]
    step = sampling.median_step(steps)
    mean_step = float((sampling.usual_steps(steps, step) / step).mean()) * step if step else 0.0
    return Traits(sampling.infer(ticks, values), step, mean_step, is_newest_first)


class Recording:
    """A row with a clock, within one transaction. `read(function, *arguments)` calls a function of its connection."""

    def __init__(self, row: Row, cache: Cache, read: Callable[..., Any]) -> None:
        assert row.clock
        self.row, self.cache, self._read = row, cache, read
        self.length = row.length
        self.block_length = BLOCK_CHUNKS * chunks.chunk_length(row.channels)
        name, self.zone, self.stated_sampling = parse_clock(row.clock)
        self.dtype = np.dtype(name)  # of the ticks

    @classmethod
    def of(cls, row: Row, cache: Cache, connection: Connection) -> "Recording":
        """For a connection that nothing else uses meanwhile."""
        lock = threading.Lock()

        def read(function: Callable[..., Any], *arguments: Any) -> Any:
            with lock:
                return function(connection, *arguments)

        return cls(row, cache, read)

    def cached(self, name: Hashable, make: Callable[[], Value], version: Hashable, priority: Priority) -> Value:
        """`make()`, kept between queries if the recording is long."""
        if self.row.data is not None:
            return make()
        return self.cache.get(ROW_DATA, (self.row.key, name), make, version, priority)

    def peek(self, name: Hashable, version: Hashable) -> Any:
        return self.cache.peek(ROW_DATA, (self.row.key, name), version)

    @cached_property
    def traits(self) -> Traits:
        def judge() -> Traits:
            return traits_of(self.stored(max(0, self.length - min(JUDGED_SAMPLES, self.block_length)), self.length))

        traits = self.cached("traits", judge, self.length, Priority.HIGH)
        return traits._replace(sampling=self.stated_sampling) if self.stated_sampling else traits

    @property
    def sampling(self) -> str:
        """As stated, or else as inferred."""
        return self.traits.sampling

    @property
    def is_newest_first(self) -> bool:
        return self.traits.is_newest_first

    @property
    def step(self) -> Any:
        """The median step: a timedelta64 or a number. None if time never advances."""
        step, dtype = self.traits.step, in_fixed_unit(np.empty(0, self.dtype)).dtype
        if not step or dtype.kind == "f":
            return step or None
        return int(step) if dtype.kind == "i" else timedelta(int(step) * attoseconds(np.ones((), dtype)))

    def chunks(self, start: int, stop: int) -> list[Chunk]:
        return self._read(lambda connection: list(chunks.iter_chunks(connection, self.row, start, stop)))

    def values(self, start: int, stop: int) -> np.ndarray:
        """The (samples, channels) numbers from offset `start` to `stop`."""
        values = chunks.unpacked(self.row, self.chunks(start, stop), start, stop, with_times=False)[0]
        return values.reshape(len(values), -1)

    def stored(self, start: int, stop: int) -> Samples:
        """The samples from offset `start` to `stop`, in their stored order."""
        values, times = chunks.unpacked(self.row, self.chunks(start, stop), start, stop)
        values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else None
        return Samples(np.arange(start, start + len(times.ticks)), times.ticks, values)
