"""Changing the samples of a stored sequence. An append rewrites the chunks from the first that it affects."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import hint
from tsindex.ingest.batches import in_index_order
from tsindex.records import Record
from tsindex.segments import derived
from tsindex.settings import Settings
from tsindex.store import chunks, codec, rows
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.validate import merge, sequences, times
from tsindex.validate.merge import Conflict, Samples
from tsindex.validate.times import Times

Piece = tuple[Any, Times | None]  # values, with their channels in the index's order


class Tail(NamedTuple):
    """What a sequence is to hold from `start`, which is the start of a chunk, to its end."""

    start: int
    values: Any
    times: Times | None
    only_grows: bool = True  # no stored sample changes or moves


def parse_piece(settings: Settings, row: Row, given: Any, given_times: Any) -> Piece:
    """The arguments of `Index.append`, checked."""
    owner = f"what is appended to {row.id!r}"
    sequence = sequences.parse(given, settings, owner)
    values = in_index_order(sequence, settings, owner)
    dated = getattr(getattr(sequence.times, "dtype", None), "kind", "") in ("M", "m")
    if given_times is None and (row.clock or dated or (isinstance(given, Record) and given.times is not None)):
        given_times = sequence.times  # a pandas index of row numbers is no reason to refuse
    return values, times.with_sampling(given_times, len(values), getattr(given, "sampling", None), owner)


def _kind(values: Any) -> str:
    return "numeric" if isinstance(values, np.ndarray) else codec.type_of(values)


def _fitted(id: Any, stored: Piece, piece: Piece) -> Piece:
    """A piece with the shape of the stored values. Refuses another kind of values or of times."""
    for kind, index in ((_kind, 0), (merge.kind_of_times, 1)):
        if kind(stored[index]) != kind(piece[index]):
            old, new = (f"{'has' if index else 'is'} {kind(each[index])}" for each in (stored, piece))
            raise Conflict(f"the sequence {id!r} {old}, and what is appended to it {new}")
    values = piece[0]
    return values.reshape(-1, *stored[0].shape[1:]) if isinstance(values, np.ndarray) else values, piece[1]


def combined(id: Any, pieces: list[Piece]) -> Piece:
    """The pieces that one `add` has for an id, as one in time order."""
    pieces = [_fitted(id, pieces[0], piece) for piece in pieces]
    if pieces[0][1] is None:
        longest = max(pieces, key=lambda piece: len(piece[0]))
        for values, _ in pieces:
            _require_same_start(id, longest[0], values)
        return longest
    samples = merge.merge_all([Samples.of(*piece) for piece in pieces], f"the sequence {id!r}")  # type: ignore[arg-type]
    stated = [piece[1].sampling for piece in pieces if piece[1] and piece[1].sampling]
    return samples.values_like(pieces[0][0]), samples.times._replace(sampling=stated[-1] if stated else None)


def _require_same_start(id: Any, old: Any, new: Any) -> None:
    count = min(len(old), len(new))
    old, new = old[:count], new[:count]
    if not (np.array_equal(old, new, equal_nan=True) if isinstance(old, np.ndarray) else old == new):
        raise Conflict(
            f"the sequence {id!r} has no times, and the new values do not begin as it does, so they cannot be told "
            "from a repeat. Give them times, add them to its end with Index.append, or store them in its place with ",
            hint(on_conflict="replace"),
        )


def beyond_stored(connection: Connection, row: Row, piece: Piece) -> Piece:
    """What a piece adds to a sequence without times, of which it must be a shorter or a longer version."""
    stored = chunks.read(connection, row)
    values, _ = _fitted(row.id, stored, piece)
    _require_same_start(row.id, stored[0], values)
    return values[row.length :], None


def _first_affected(connection: Connection, row: Row, new_times: Times | None) -> int:
    """The start of the first chunk that may hold a sample as late as one of `new_times`."""
    size = chunks.chunk_length(row.channels)
    if row.length <= size or new_times is None or row.clock is None:
        return (row.length - 1) // size * size
    starts = chunks.first_ticks(connection, row)
    if merge.kind_of_times(starts) != merge.kind_of_times(new_times) or (starts.ticks[1:] < starts.ticks[:-1]).any():
        return 0
    firsts, new_ticks = merge.in_one_type([starts.ticks, new_times.ticks], f"the sequence {row.id!r}")
    earliest = new_ticks.min()
    if firsts.dtype.kind == "M" and not starts.zone:
        earliest = earliest - np.timedelta64(1, "h")  # the clocks may have gone back
    return max(0, int(np.searchsorted(firsts, earliest)) - 1) * size


def extended(connection: Connection, row: Row, piece: Piece, last_may_change: bool = False) -> Tail | None:
    """How a piece changes a sequence, or None if all of it is stored."""
    name, size = f"the sequence {row.id!r}", chunks.chunk_length(row.channels)
    channels = row.channels or 1
    if piece[1] is None:
        sequences.check_size(row.length + len(piece[0]), channels, name)
    for start in (_first_affected(connection, row, piece[1]), 0):
        old, old_times = chunks.read(connection, row, start)
        new, new_times = _fitted(row.id, (old, old_times), piece)
        if old_times is None or new_times is None:
            values = merge.concatenate([old, new], name) if isinstance(old, np.ndarray) else old + new
            ticks, changed, is_sorted = None, len(old), True
        else:
            stored, offsets = Samples.of(old, old_times), merge.time_order(old_times)
            is_sorted = offsets is None
            stored = stored if is_sorted else stored.at(offsets)
            merged, changed = merge.merge(
                stored, merge.in_time_order(Samples.of(new, new_times)), name, last_may_change
            )
            values, ticks = merged.values_like(old), merged.times
        if changed == len(values):
            return None
        is_same_type = (codec.type_of(values), ticks and ticks.clock) == (row.dtype, row.clock)
        if not start or (is_sorted and is_same_type):  # else every chunk changes
            break
    sequences.check_size(start + len(values), channels, name)
    if not (is_sorted and is_same_type):
        return Tail(0, values, ticks, only_grows=False)
    kept = min(changed, len(old) - 1) // size * size
    return Tail(start + kept, values[kept:], ticks and ticks._replace(ticks=ticks.ticks[kept:]), changed == len(old))


def write_tails(connection: Connection, settings: Settings, row: Row, tails: Iterable[Tail]) -> Row:
    """Store consecutive stretches of a sequence, of which the last is its end. Returns the new row."""
    size = chunks.chunk_length(row.channels)
    for tail in tails:
        length = tail.start + len(tail.values)
        if length >= size and (row.data is None or length > size):
            chunks.write_chunks(connection, row.key, row.channels, tail.start, tail.values, tail.times)
    # The word of a long recording depends on all of it, so it waits until someone asks.
    row = row._replace(length=length, dtype=codec.type_of(tail.values), clock=tail.times and tail.times.clock)
    row = row._replace(times=None, data=None, word=None, point=None)
    if length <= size:
        [word], [point] = derived.of_values([tail.values], settings)
        packed_times = tail.times and codec.pack_times(tail.times.ticks)
        row = row._replace(times=packed_times, data=codec.pack(tail.values), word=word, point=point)
    chunks.delete_from(connection, row.key, 0 if length <= size else length)
    return rows.update(connection, row)


def count_before(connection: Connection, row: Row, tick: Any) -> int:
    """The samples that a trim drops: those before `tick`, or all if only missing values would be left."""
    count, leaves_a_value = 0, False
    for chunk in chunks.iter_chunks(connection, row):
        is_kept = chunk.ticks().ticks >= tick
        count += chunk.length - int(is_kept.sum())
        if not leaves_a_value and is_kept.any():
            values = chunk.values()
            leaves_a_value = not isinstance(values, np.ndarray) or bool(np.isfinite(values[is_kept]).any())
    return count if leaves_a_value else row.length


def trimmed(connection: Connection, row: Row, tick: Any) -> Iterator[Tail]:
    """The samples from `tick` on, a chunk at a time. Each may be written before the next is read."""
    size, start = chunks.chunk_length(row.channels), 0
    held: Samples | None = None
    for chunk in chunks.iter_chunks(connection, row):
        values, sample_times = chunk.values(), chunk.ticks()
        kept = Samples.of(values, sample_times).at(sample_times.ticks >= tick)
        if held is not None:
            ticks = np.concatenate([held.times.ticks, kept.times.ticks])
            kept = Samples(codec.join([held.values, kept.values]), kept.times._replace(ticks=ticks))  # type: ignore[arg-type]
        held = kept
        if len(held.values) > size:
            full, held = held.at(slice(size)), held.at(slice(size, None))
            yield Tail(start, full.values_like(values), full.times)
            start += size
    assert held is not None
    yield Tail(start, held.values_like(values), held.times)
