"""`--from`, `--to` and `--channels`: a part of a sequence."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Any

import numpy as np

from tsindex.cli.options import listed, option
from tsindex.errors import InputError
from tsindex.records import Record
from tsindex.validate import periods


class Unit(StrEnum):
    offset = "offset"
    time = "time"
    sample = "sample"


@dataclass
class Range:
    first: Annotated[str | None, option("The first sample: an offset from 0, or a time.", "A", "--from")] = None
    last: Annotated[str | None, option("The offset after the last sample, or the last time.", "B", "--to")] = None
    by: Annotated[
        Unit | None, option("offset or time: what A and B are, if in doubt. sample: `find` ignores times.", "UNIT")
    ] = None

    def __bool__(self) -> bool:
        return self.first is not None or self.last is not None


def _is_whole(text: str | None) -> bool:
    return text is None or bool(re.fullmatch(r"\s*-?[0-9]{1,18}\s*", text))


def typed_date(text: str, date_order: str | None) -> Any:
    """A date in a form that keeps its precision, so that it covers its whole period."""
    from tsindex.formats import Options, dates

    if re.fullmatch(r"[0-9]{4}(-(0[1-9]|1[0-2]))?", text):
        return text
    time = dates.parse_dates([text], Options(date_order=date_order))[0]
    if not isinstance(time, np.datetime64):  # with a zone, it is one moment
        return time
    units = (("D", "h", "m", "s"), ("m", "s"), ("s",))[min(text.count(":"), 2)]
    return next((str(time.astype(f"M8[{unit}]")) for unit in units if time.astype(f"M8[{unit}]") == time), time)


def _time(text: str | None, name: str, kind: str, date_order: str | None) -> Any:
    """A typed time, for a sequence whose times are of numpy's `kind`."""
    if text is None:
        return None
    from tsindex.formats import cells, dates

    try:
        if kind == "M":
            return typed_date(text, date_order)
        if kind == "m":
            span = periods.duration(text, name)
            return span if isinstance(span, np.timedelta64) else periods.duration(f"{span}s", name)
        return dates.parse_clock([text])[0] if ":" in text else int(text) if _is_whole(text) else float(text)
    except (cells.BadCell, ValueError):
        example = "a plain date such as '2024-03-01 14:30'" if kind == "M" else "a number, as this sequence's times are"
        raise InputError(f"{name} {text!r:.60} is neither an offset nor {example}") from None


def cut(index: Any, id: str, span: Range, date_order: str | None = None, is_query: bool = True) -> tuple[int, Record]:
    """The part of a stored sequence that a range names, and the offset at which it starts."""
    start, stop = offsets_of(index, id, span, date_order, is_query)
    return start, index.window(id, start, stop)


def offsets_of(
    index: Any, id: str, span: Range, date_order: str | None = None, is_query: bool = False
) -> tuple[int, int | None]:
    """Where a range starts and stops. The range of a query must have samples from its one end to the other."""
    from tsindex.timeline import offsets

    if not span:
        return 0, None
    times = index.window(id, 0, 1).times
    kind = None if times is None else times.dtype.kind

    def by_offset() -> tuple[int, int]:
        start = int(span.first or 0)
        if start < 0 or int(span.last or 0) < 0:
            raise InputError("offsets count from 0, so --from and --to cannot be negative")
        return index._backend.read_one(id, offsets.checked, start, None if span.last is None else int(span.last))

    def by_time(is_query: bool) -> tuple[int, int]:
        if kind is None:
            raise InputError(f"{id!r} has no times, so --from and --to are offsets: whole numbers from 0")
        first, last = _time(span.first, "--from", kind, date_order), _time(span.last, "--to", kind, date_order)
        return index._backend.read_one(id, offsets.locate_query if is_query else offsets.locate, first, last)

    whole = _is_whole(span.first) and _is_whole(span.last)
    if span.by == Unit.offset and not whole:
        raise InputError("with --by offset, --from and --to are whole numbers")
    if not whole or span.by == Unit.time:
        return by_time(is_query)
    if span.by == Unit.offset or kind in (None, "M", "m"):
        return by_offset()
    # The times are plain numbers too, so whole numbers may mean either.
    try:
        start, stop = by_time(False)
    except InputError:
        return by_offset()
    try:
        as_offsets = by_offset()
    except InputError:
        return by_time(is_query)
    if as_offsets in ((start, stop), (start, stop - 1)):
        return as_offsets
    raise InputError(f"the times of {id!r} are numbers, so the range could be either; add --by offset or --by time")


def channel_columns(id: Any, wanted: list[str], names: list[str] | None) -> list[int]:
    if not names:
        raise InputError("--channels needs an index whose channels have names")
    for name in wanted:
        if name not in names:
            raise InputError(f"{id!r} has no channel {name!r}, only {', '.join(names)}")
    return [names.index(name) for name in wanted]


def with_channels(record: Record, given: list[str] | None, known: list[str] | None) -> Record:
    """A record with the chosen channels alone. `known` names them where the record does not."""
    if not (wanted := listed(given)):
        return record
    if not isinstance(record.values, np.ndarray) or not (names := list(record.channels or known or ())):
        raise InputError("--channels needs an index whose channels have names")
    values = record.values.reshape(len(record.values), -1)
    if values.shape[1] != len(names) or (not record.channels and sorted(wanted) == sorted(names)):
        # The option names columns that have no names, unless it picks from all the index's channels.
        return replace(record, values=values, channels=wanted)
    return replace(record, values=values[:, channel_columns(record.id, wanted, names)], channels=wanted)
