"""The writes that change stored sequences and keep their keys: append, trim and update."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument
from tsindex.ingest import append
from tsindex.ingest.append import Piece
from tsindex.ingest.batches import Batch, Column, check_row_order
from tsindex.ingest.files import Appending
from tsindex.records import Id
from tsindex.store import codec, rows, sources
from tsindex.store.ids import keys_of
from tsindex.store.rows import Row
from tsindex.store.sources import Trim
from tsindex.validate import frames, merge, periods, sequences, times
from tsindex.validate.metadata import meta_json, overlaid

if TYPE_CHECKING:
    from tsindex.ingest.writer import Writer


class Update(NamedTuple):
    """The changes of one `update`."""

    meta: str | None  # as JSON, for every sequence
    meta_by_id: dict[Id, str | None]  # by stored id
    sampling: str | None


def parse_update(
    ids: Any, meta: Any, sampling: Any, selected: Callable[[], list[Id]]
) -> tuple[list[Id] | None, Update]:
    """The ids and changes of an `update`. Without ids, rows of `meta` go by their labels, or with `selected()`."""
    times.check_sampling(sampling)
    if meta is None and sampling is None:
        raise InputError("update needs ", argument("meta"), " or ", argument("sampling"))
    checked = None if ids is None else sequences.check_ids(ids)
    if meta is None or isinstance(meta, dict):
        return checked, Update(meta_json(meta, "the update"), {}, sampling)
    if checked is None:
        checked = sequences.check_ids(frames.row_labels(meta) or selected())
    if frames.is_table(meta):
        check_row_order(meta, checked)
    column = Column("meta", meta)
    pairs = zip(checked, column.take(len(checked)) or (), strict=True)
    by_id = {codec.canonical(id): meta_json(own, f"the sequence {id!r}") for id, own in pairs}
    column.end()
    return checked, Update(None, by_id, sampling)


def _with_fields(row: Row, meta: str | None, sampling: str | None) -> Row:
    """The row with `meta` laid over its own, and with a stated sampling or "auto"."""
    clock = times.stating(row.clock, sampling) if row.clock and sampling else row.clock
    merged = meta and meta_json(overlaid(row.meta_json, meta), f"the sequence {row.id!r}")
    return row._replace(clock=clock, meta_json=merged or row.meta_json)


def extend(writer: "Writer", row: Row, piece: Piece, meta: str | None = None, last_may_change: bool = False) -> None:
    """Append to a row that was fetched with its word and its point."""
    connection = writer.connection
    new = _with_fields(row, meta, piece[1] and piece[1].sampling)
    tail = append.extended(connection, new, piece, last_may_change) if len(piece[0]) else None
    if tail:
        new = append.write_tails(connection, writer.meta.settings, new, [tail])
    elif new != row:
        rows.update(connection, new)
    else:
        return
    writer.changed(new, only_grows=new.clock == row.clock and (tail is None or tail.only_grows))


def _tick(trim: Trim) -> Any:
    return np.array(trim.tick).astype(trim.dtype)[()]


def _after_trim(piece: Piece, trim: Trim | None) -> Piece:
    values, sample_times = piece
    if (
        not trim
        or not sample_times
        or periods.kind_of_clock(trim.dtype) != periods.kind_of_clock(sample_times.ticks.dtype)
    ):
        return piece
    kept = merge.Samples.of(values, sample_times).at(sample_times.ticks >= _tick(trim))
    return kept.values_like(values), kept.times


def extend_all(writer: "Writer", batch: Batch, rules: Appending, trims: dict[Id, Trim]) -> Batch:
    """Append the sequences of a batch whose ids are taken. Returns the others, with the pieces of each id as one.

    The batch has all its ids and keys.
    """
    assert batch.keys
    by_id: dict[Id, list[int]] = {}
    for index, id in enumerate(batch.ids):
        by_id.setdefault(codec.canonical(id), []).append(index)  # type: ignore[arg-type]
    taken = keys_of(writer.connection, list(by_id))
    rest = []
    for stored_id, indexes in by_id.items():
        id, key, trim = batch.ids[indexes[0]], batch.keys[indexes[0]], trims.get(stored_id)
        piece = append.combined(id, [(batch.values[index], batch.times[index]) for index in indexes])
        piece = _after_trim(piece, trim)
        meta = meta_json(overlaid(*(batch.metas[index] for index in indexes)), f"the sequence {id!r}")
        if stored_id in taken:
            key = taken[stored_id]
            [row] = rows.fetch(writer.connection, [key], derived=True)
            if row.clock is None:
                piece = append.beyond_stored(writer.connection, row, piece)
            extend(writer, row, piece, meta, rules.last_may_change(stored_id))
        elif trim and not (len(piece[0]) and _has_values(piece[0])):
            key = trim.keys[-1]
        else:
            if not _has_values(piece[0]):
                raise sequences.blank_error(f"the sequence {id!r}", writer.meta.settings.channels)
            rest.append((piece[0], id, piece[1], meta, key))
        writer.moved_keys |= {batch.keys[index]: key for index in indexes if batch.keys[index] != key}
    return Batch(*map(list, zip(*rest, strict=True)))


def _has_values(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or sequences.first_blank(values.reshape(1, len(values), -1)) is None


def _no_times(row: Row, consequence: str) -> InputError:
    return InputError(f"the sequence {row.id!r} has no times, so {consequence}")


def _first_kept(before: Any, row: Row) -> Any:
    assert row.clock
    if isinstance(before, periods.Ago) and np.dtype(times.parse_clock(row.clock)[0]).kind != "M":
        raise InputError(f"the times of {row.id!r} are no dates, so they have no age")
    return periods.period(before, row.clock, repr(row.id))[0]


def trim(writer: "Writer", batch: list[Row], before: Any, are_named: bool) -> int:
    """Drop the samples before a time, and count them. A row without times is passed over unless it was named."""
    connection, dropped = writer.connection, 0
    ticks: dict[str, Any] = {}
    notes = []
    for row in batch:
        if row.clock is None:
            if are_named:
                raise _no_times(row, "it cannot be trimmed")
            continue
        if row.clock not in ticks:
            ticks[row.clock] = _first_kept(before, row)
        tick = ticks[row.clock]
        if not (count := append.count_before(connection, row, tick)):
            continue
        earlier = writer.trims.get(row.stored_id)
        keys = sorted({row.key, *(earlier.keys if earlier else ())})
        notes.append(
            Trim(
                row.stored_id, tick.dtype.name, (tick if tick.dtype.kind == "f" else tick.astype(np.int64)).item(), keys
            )
        )
        if count == row.length:
            writer.remove([row.key])
        else:
            tails = append.trimmed(connection, row, tick)
            writer.changed(append.write_tails(connection, writer.meta.settings, row, tails), only_grows=False)
        dropped += count
    sources.write_trims(connection, notes)
    return dropped


def update(writer: "Writer", batch: list[Row], changes: Update, are_named: bool) -> int:
    """Returns the count of rows that the changes apply to. The rows were fetched with their words and points."""
    count = 0
    for row in batch:
        if changes.sampling and row.clock is None and are_named:
            raise _no_times(row, "it has no sampling")
        meta = changes.meta_by_id.get(row.stored_id, changes.meta)
        count += bool(row.clock or meta or not changes.sampling)
        new = _with_fields(row, meta, changes.sampling)
        if new != row:
            writer.changed(rows.update(writer.connection, new), only_grows=new.clock == row.clock)
    return count
