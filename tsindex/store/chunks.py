"""The values and times of a sequence, whether they lie in its row or in chunks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, literal_column, select

from tsindex.records import Values, unpack_values
from tsindex.store import codec, schema
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.validate.times import Times, parse_clock

CHUNK_VALUES = 32768

_c = schema.chunks.c
_SELECT = schema.compile(
    select(_c.checksum, _c.times, _c.data).where(_c.key == bindparam("wanted"), _c.start == bindparam("at"))
)
_REPLACE = schema.compile(schema.chunks.insert().prefix_with("OR REPLACE"))
_DELETE_FROM = schema.compile(schema.chunks.delete().where(_c.key == bindparam("wanted"), _c.start >= bindparam("at")))
_FIRST_TICK = func.substr(_c.times, literal_column("1"), literal_column("8"))
_FIRST_TICKS = schema.compile(select(_FIRST_TICK).where(_c.key == bindparam("wanted")).order_by(_c.start))


class Chunk(NamedTuple):
    """Samples `start` to `start + length` of a sequence, still packed."""

    row: Row
    start: int
    length: int
    times: Any
    data: bytes

    def values(self) -> Values:
        return unpack_values(self.data, self.row.dtype, self.row.channels)

    def ticks(self) -> Times:
        assert self.row.clock
        return codec.unpack_times(self.times, self.row.clock, self.length)


def first_step(run: list[Chunk]) -> np.ndarray | None:
    """The first two ticks of consecutive chunks, if their packed form shows that all steps are the same."""
    if any(len(chunk.times) != 16 for chunk in run):
        return None
    pairs = [chunk._replace(length=2).ticks().ticks for chunk in run]
    if pairs[0].dtype.kind == "f":  # equal steps between their bits are not equal steps between floats
        return None
    words = [pair.view(np.int64).tolist() for pair in pairs]
    first, step = words[0][0], words[0][1] - words[0][0]
    for chunk, (own, second) in zip(run, words, strict=True):
        if own != first + step * (chunk.start - run[0].start) or (chunk.length > 1 and second - own != step):
            return None
    return pairs[0] if abs(first + step * (run[-1].start + run[-1].length - run[0].start)) < 2**63 else None


def chunk_length(channels: int | None) -> int:
    """Samples in a full chunk. Chunks start at multiples of this, and a sequence no longer stays in its row."""
    return CHUNK_VALUES // (channels or 1)


def _checksum(key: int, start: int, times: bytes | None, data: bytes) -> int:
    return codec.checksum(f"{key} {start} {times and codec.checksum('', times)}", data)


def write_chunks(
    connection: Connection, key: int, channels: int | None, first: int, values: Values, times: Times | None
) -> None:
    """Store `values` as the chunks from offset `first`, which is the start of one."""
    size = chunk_length(channels)
    for at in range(0, len(values), size):
        data = codec.pack(values[at : at + size])
        packed = times and codec.pack_times(times.ticks[at : at + size])
        connection.execute_many(_REPLACE, [(key, first + at, _checksum(key, first + at, packed, data), packed, data)])


def delete_from(connection: Connection, key: int, start: int) -> None:
    connection.on_driver(_DELETE_FROM, key, start)


def first_ticks(connection: Connection, row: Row) -> Times:
    """The first tick of each chunk of a long sequence. No checksum covers these, so they only say where to read."""
    assert row.clock
    dtype, zone, sampling = parse_clock(row.clock)
    found = [tick for (tick,) in connection.on_driver(_FIRST_TICKS, row.key) if isinstance(tick, bytes)]
    if [len(tick) for tick in found] != [8] * -(-row.length // chunk_length(row.channels)):
        raise connection.damaged(f"the times of {row.id!r} are incomplete")
    return Times(np.frombuffer(b"".join(found), "<i8").view(dtype), zone, sampling)


def pack(connection: Connection, keys: list[int], values: Any, times: list[Times | None]) -> list[Any]:
    """The length, channels, dtype, clock, times and data columns of new rows. Long ones are written as chunks.

    `values` is a list of sequences, or one array with a sequence to a row.
    """

    def fields(key: int, one: Any, sample_times: Times | None) -> tuple:
        channels = one.shape[1] if getattr(one, "ndim", 1) == 2 else None
        packed: tuple = (None, None)
        if len(one) > chunk_length(channels):
            write_chunks(connection, key, channels, 0, one, sample_times)
        else:
            packed = sample_times and codec.pack_times(sample_times.ticks), codec.pack(one)
        return len(one), channels, codec.type_of(one), sample_times and sample_times.clock, *packed

    if isinstance(values, np.ndarray) and values[0].size <= CHUNK_VALUES and not any(times):
        shared = [[field] * len(keys) for field in fields(keys[0], values[0], None)[:-1]]
        flat = np.ascontiguousarray(values).reshape(len(keys), -1)
        # The driver binds a bytearray several times faster than bytes.
        return [*shared, list(map(bytearray, flat.view(f"V{flat[0].nbytes}").ravel().tolist()))]
    return list(zip(*map(fields, keys, values, times), strict=True))


def iter_chunks(connection: Connection, row: Row, start: int = 0, stop: int | None = None) -> Iterator[Chunk]:
    """The whole chunks that hold samples `start` to `stop`. A short sequence is one chunk."""
    if row.data is not None:
        yield Chunk(row, 0, row.length, row.times, row.data)
        return
    size = chunk_length(row.channels)
    for at in range(start // size * size, row.length if stop is None else min(stop, row.length), size):
        found = connection.on_driver(_SELECT, row.key, at)
        expected, times, data = found[0] if found else (None, None, b"")
        typed = isinstance(data, bytes) and isinstance(times, bytes | None)
        if not typed or _checksum(row.key, at, times, data) != expected:
            raise connection.damaged(f"the samples of {row.id!r} from offset {at:,} fail their checksum")
        yield Chunk(row, at, min(size, row.length - at), times, data)


def read(
    connection: Connection, row: Row, start: int = 0, stop: int | None = None, with_times: bool = True
) -> tuple[Any, Times | None]:
    """Samples `start` to `stop` (at least one), and their times if there are any and `with_times` asks for them."""
    return unpacked(row, iter_chunks(connection, row, start, stop), start, stop, with_times)


def unpacked(
    row: Row, found: Iterable[Chunk], start: int, stop: int | None, with_times: bool = True
) -> tuple[Any, Any]:
    """`read`, from the chunks that hold those samples."""
    stop = row.length if stop is None else min(stop, row.length)
    pieces, times = [], []
    numeric = row.dtype not in ("text", "tokens")
    shape = (stop - start,) if row.channels is None else (stop - start, row.channels)
    array = np.empty(shape, row.dtype) if numeric else None
    for chunk in found:
        within = slice(max(0, start - chunk.start), stop - chunk.start)
        piece = chunk.values()[within]
        if array is None:
            pieces.append(piece)
        else:
            array[max(0, chunk.start - start) :][: len(piece)] = piece
        if with_times and row.clock:
            whole = chunk.ticks()
            times.append(whole.ticks[within])
    values = codec.join(pieces) if array is None else array
    return values, whole._replace(ticks=np.concatenate(times)) if times else None


def read_values(connection: Connection, row: Row) -> Any:
    """All the values of a sequence."""
    return read(connection, row, with_times=False)[0]


def stack_by_length(connection: Connection, rows: list[Row]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Numeric rows in groups of one length and type: their indexes in `rows`, and (rows, time, channels)."""
    groups: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        if row.data is None:
            yield [index], read_values(connection, row).reshape(1, row.length, -1)
        else:
            groups[row.length, row.dtype].append(index)
    for (length, dtype), indexes in groups.items():
        data = b"".join([rows[index].data for index in indexes])  # type: ignore[misc]
        yield indexes, np.frombuffer(data, dtype).reshape(len(indexes), length, -1)
