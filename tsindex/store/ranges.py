"""A part of a stored sequence, in memory that does not grow with the sequence."""

from tsindex.errors import InputError, whole_number
from tsindex.records import Record
from tsindex.settings import Settings
from tsindex.store import chunks
from tsindex.store.connection import Connection
from tsindex.store.rows import Row


def checked_offsets(row: Row, start: int, stop: int | None) -> tuple[int, int]:
    start = whole_number("start", start, 0)
    stop = row.length if stop is None else whole_number("stop", stop, 0)
    if not start < stop <= row.length:
        raise InputError(
            f"the offsets {start:,} to {stop:,} are not a part of {row.id!r}, which runs from 0 to {row.length:,}"
        )
    return start, stop


def window(connection: Connection, settings: Settings, row: Row, start: int = 0, stop: int | None = None) -> Record:
    values, times = chunks.read(connection, row, *checked_offsets(row, start, stop))
    names = list(settings.names) if settings.names and row.channels else None
    return Record(row.id, values, times and times.shown(), row.meta, names, sampling=times.sampling if times else None)
