"""The contract for a *part* of a segment, such as its codes: how it is built from rows, and assembled from arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from tsindex.kernels import threads
from tsindex.represent import preprocess
from tsindex.settings import Settings
from tsindex.store import rows as stored_rows
from tsindex.store import stacks
from tsindex.store.connection import Connection
from tsindex.store.parts import Arrays
from tsindex.store.rows import Row

Part = TypeVar("Part")


class SegmentRows(NamedTuple):
    """The rows that a part is built from. A row's position is its index in `keys`."""

    connection: Connection
    settings: Settings
    keys: np.ndarray  # int64, ascending
    lengths: np.ndarray  # int64, as stored
    live: np.ndarray  # the positions that the builder will get, ascending

    def of_length(self, length: int) -> np.ndarray:
        """For each position, whether its row compares at this length."""
        return (self.lengths == length) | (self.settings.length is not None)


Compared = list[tuple[np.ndarray, np.ndarray]]  # positions, and their (rows, channels, time) float64 values


class RowBatch:
    """Consecutive live rows. The builders of a segment share it, and so the work of preprocessing."""

    def __init__(self, source: SegmentRows, positions: np.ndarray, read: stacks.ScannedRows) -> None:
        self._source, self._read, self.positions = source, read, positions
        self.rows = read if isinstance(read, list) else []  # none where all builders read only values
        self._compared: dict[tuple, Compared] = {}

    def _stacks(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # The rows of a RowStack have one length, so all of them are wanted or none.
        read = self._read if wanted.all() else list(compress(self.rows, wanted))
        for indexes, stack in stacks.by_length(self._source.connection, read):
            yield self.positions[wanted][indexes], stack

    def compared(self, included: np.ndarray, channels: tuple[int, ...], drop_padding: bool) -> Compared:
        """`preprocess.as_compared` of the rows that are `included`, which goes by their length.

        `included` has a bool for each position. The values are shared, and must not be changed.
        """
        wanted = included[self.positions]
        key = wanted.tobytes(), channels
        if (key, drop_padding) not in self._compared:
            found, has_padding = [], False
            for positions, stack in self._stacks(wanted):
                has_padding |= preprocess.has_padding(stack[:, -1:, channels])
                pieces = preprocess.as_compared(stack, self._source.settings, channels, drop_padding)
                found += [(positions[some], values) for some, values in pieces]
            for dropped in (drop_padding,) if has_padding else (False, True):
                self._compared[key, dropped] = found
        return self._compared[key, drop_padding]


class Builder(ABC):
    """Takes a segment's live rows batch by batch, in order, perhaps on another thread."""

    @abstractmethod
    def add(self, batch: RowBatch) -> None: ...

    @abstractmethod
    def finish(self) -> Arrays: ...


class PartSpec(ABC, Generic[Part]):
    """One kind of part, with its parameters.

    A segment reads the part if it has stored one under `name`, and otherwise builds it in memory on first use.
    """

    # What the builder reads: `RowBatch.compared` alone, the rows, or the rows with their words and points.
    reads: ClassVar[Literal["values", "rows", "derived"]] = "rows"

    @property
    @abstractmethod
    def name(self) -> str:
        """Differs whenever the part would."""

    @abstractmethod
    def builder(self, source: SegmentRows) -> Builder: ...

    @abstractmethod
    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Part:
        """The part as queries use it. Raises ValueError or KeyError unless the arrays are safe for a kernel."""


def expect(array: np.ndarray, dtype: Any, *shape: int, below: int | None = None) -> np.ndarray:
    """Check an array's type and shape (−1 for any size) and, with `below`, that its values are indexes below that."""
    fits = array.ndim == len(shape) and all(want in (-1, have) for want, have in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits:
        raise ValueError(f"expected {np.dtype(dtype)} {shape}, found {array.dtype} {array.shape}")
    if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
        raise ValueError(f"an index lies outside 0 to {below}")
    return array


def expect_starts(array: np.ndarray, dtype: Any, end: int) -> np.ndarray:
    """Check that an array cuts `range(end)` into consecutive runs."""
    if not len(expect(array, dtype, -1)) or array[0] != 0 or array[-1] != end or (np.diff(array) < 0).any():
        raise ValueError(f"runs do not cover 0 to {end}")
    return array


def _read(source: SegmentRows, specs: list[PartSpec]) -> Iterator[stacks.ScannedRows]:
    keys, longest = source.keys[source.live], source.settings.derived_size(int(source.lengths.max()))
    reads = {spec.reads for spec in specs}
    if reads == {"values"}:
        return stacks.scan(source.connection, keys, longest)
    return stored_rows.scan(source.connection, keys, longest, "derived" in reads)


def build(source: SegmentRows, specs: list[PartSpec], batches: Iterable[list[Row]] | None = None) -> Iterator[Arrays]:
    """Build several parts in one pass over the live rows, which are read unless `batches` brings them."""
    builders, done = [spec.builder(source) for spec in specs], 0

    def add(read: stacks.ScannedRows) -> None:
        nonlocal done
        batch = RowBatch(source, source.live[done : done + len(read)], read)
        done += len(read)
        for builder in builders:
            builder.add(batch)

    for _ in threads.map_ahead(add, _read(source, specs) if batches is None else batches):
        pass
    while builders:
        yield builders.pop(0).finish()
