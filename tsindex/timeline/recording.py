"""A stored sequence that has times, read block by block."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsindex.segments.cache import Cache, Priority, Value
from tsindex.segments.reader import ROWS
from tsindex.store import chunks
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.timeline import sampling
from tsindex.validate.periods import in_fixed_unit
from tsindex.validate.times import parse_clock

BLOCK_CHUNKS = 8  # in a block
JUDGED_SAMPLES = 1 << 18  # the sampling and the step are those of this many of the latest samples


class Samples(NamedTuple):
    """Samples of a recording, oldest first."""

    offsets: np.ndarray  # int64, counted from the oldest sample
    ticks: np.ndarray
    values: Any  # (samples, channels), or None for symbols

    def take(self, chosen: Any) -> "Samples":
        return Samples(self.offsets[chosen], self.ticks[chosen], None if self.values is None else self.values[chosen])

    def present(self) -> "Samples":
        """Without the samples that are empty in every channel, so that an empty cell counts as an absent row."""
        if self.values is None or self.values.dtype.kind != "f":
            return self
        is_finite = np.isfinite(self.values)
        return self if is_finite.all() else self.take(np.flatnonzero(is_finite.any(axis=1)))


class Traits(NamedTuple):
    """What the times of a recording show."""

    sampling: str
    step: float  # the median step in ticks of a fixed unit, or 0 if time never advances
    is_newest_first: bool


def traits_of(samples: Samples) -> Traits:
    """Of samples in their stored order."""
    _, ticks, values = samples.present()
    steps = sampling.steps_of(ticks)
    is_newest_first = bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
    if is_newest_first:
        ticks, steps, values = ticks[::-1], -steps, None if values is None else values[::-1]
    return Traits(sampling.infer(ticks, values), sampling.median_step(steps), is_newest_first)


class Recording:
    """A row with a clock, within one transaction. `read(function, *arguments)` calls a function of its connection."""

    def __init__(self, row: Row, cache: Cache, read: Callable[..., Any]) -> None:
        assert row.clock
        self.row, self.cache, self._read = row, cache, read
        self.length = row.length
        self.block_length = BLOCK_CHUNKS * chunks.chunk_length(row.channels)
        name, self.zone, self._stated_sampling = parse_clock(row.clock)
        self.dtype = np.dtype(name)  # of the ticks

    @classmethod
    def of(cls, row: Row, cache: Cache, connection: Connection) -> "Recording":
        """For one thread."""
        return cls(row, cache, lambda function, *arguments: function(connection, *arguments))

    def cached(self, name: Hashable, make: Callable[[], Value], version: Hashable, priority: Priority) -> Value:
        """`make()`, kept between queries if the recording is long."""
        if self.row.data is not None:
            return make()
        return self.cache.get(ROWS, (self.row.key, name), make, version, priority)

    @cached_property
    def traits(self) -> Traits:
        def judge() -> Traits:
            return traits_of(self.stored(max(0, self.length - min(JUDGED_SAMPLES, self.block_length)), self.length))

        traits = self.cached("traits", judge, self.length, Priority.HIGH)
        return traits._replace(sampling=self._stated_sampling) if self._stated_sampling else traits

    @property
    def sampling(self) -> str:
        """As stated, or else as inferred."""
        return self.traits.sampling

    @property
    def step(self) -> Any:
        """The median step: a timedelta64 or a number. None if time never advances."""
        step, dtype = self.traits.step, in_fixed_unit(np.empty(0, self.dtype)).dtype
        if not step or dtype.kind == "f":
            return step or None
        return int(step) if dtype.kind == "i" else np.timedelta64(min(int(step), 2**63 - 1), np.datetime_data(dtype))

    def stored(self, start: int, stop: int) -> Samples:
        """The samples from offset `start` to `stop`, in their stored order."""
        values, times = self._read(chunks.read, self.row, start, stop)
        values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else None
        return Samples(np.arange(start, start + len(times.ticks)), times.ticks, values)
