"""What the API says about stored sequences: pages of the list, trends and symbols."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tsindex.errors import InputError
from tsindex.index import Index
from tsindex.output.text import plain_time
from tsindex.timeline.description import COLUMNS
from tsindex.ui import limits
from tsindex.ui.requests import filter_of

_MILLISECOND, _SECOND = np.timedelta64(1, "ms"), np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")


def _containing(text: str) -> str:
    """The glob for ids that hold this text in either case."""

    def pattern(letter: str) -> str:
        cases = letter + letter.swapcase()
        return f"[{cases}]" if len(set(cases)) == 2 == len(cases) or letter in "*?[" else letter

    return "*" + "".join(map(pattern, text)) + "*"


def _plain(cell: Any) -> Any:
    if pd.isna(cell) is True:
        return None
    return plain_time(cell.to_timedelta64() if isinstance(cell, pd.Timedelta) else cell)


def sequences(index: Index, text: str, where: list[str], limit: int, offset: int) -> dict[str, Any]:
    passing = filter_of(where, {"$glob": _containing(text)} if text else None)
    rows = []
    for row in index.describe(passing, limit=limit, offset=offset).to_dict("records"):
        cells = {name: _plain(cell) for name, cell in row.items()}
        fixed = {name: cells.pop(name) for name in COLUMNS}
        meta = {name.removeprefix("meta."): cell for name, cell in cells.items() if cell is not None}
        rows.append(fixed | {"id": str(fixed["id"]), "meta": meta})
    return {"count": index.count(passing), "sequences": rows}


def _as_numbers(times: Any) -> list[float]:
    """Dates are milliseconds since 1970, and durations are seconds."""
    if isinstance(times, pd.DatetimeIndex):
        times = times.tz_convert(None).to_numpy()
    if times.dtype.kind == "M":
        return ((times - _EPOCH) / _MILLISECOND).tolist()
    return (times / _SECOND if times.dtype.kind == "m" else times).tolist()


def _as_time(number: float, like: Any) -> Any:
    """The inverse of `_as_numbers`, for a sequence with times `like` these."""
    if like.dtype.kind not in "Mm":
        return number
    try:
        if like.dtype.kind == "m":
            return np.timedelta64(round(number * 1e9), "ns")
        date = np.datetime64(round(number * 1e3), "us")
        return pd.Timestamp(date, tz=datetime.UTC) if isinstance(like, pd.DatetimeIndex) else date
    except (OverflowError, ValueError):
        raise InputError(f"the time {number:g} is out of range") from None


def locate(index: Index, id: str, first: float, last: float) -> dict[str, int]:
    """`Index.locate`, except that a range between two samples gives `start == stop`."""
    times = index.window(id, 0, 1).times
    ends = (first, last) if times is None else (_as_time(first, times), _as_time(last, times))
    with suppress(InputError):
        start, stop = index.locate(id, *ends)
        return {"start": start, "stop": stop}
    between = max(index.locate(id, ends[0], None)[0], index.locate(id, None, ends[1])[0])
    return {"start": between, "stop": between}


def trend(index: Index, id: str, start: int, stop: int | None, width: int, channels: list[int]) -> dict[str, Any]:
    found = index.trend(id, start, stop, width=width)
    count = found.low.shape[1]
    columns = channels or list(range(min(count, limits.CHANNELS)))
    if not all(0 <= column < count for column in columns):
        raise InputError(f"the channels of {id!r} are numbered from 0 to {count - 1}")
    answer: dict[str, Any] = {"sampling": found.sampling, "offsets": found.offsets.tolist(), "clock": None}
    if found.start is not None:
        answer["clock"] = {"M": "date", "m": "duration"}.get(found.start.dtype.kind, "number")
        answer |= {"start": _as_numbers(found.start), "end": _as_numbers(found.end)}
    if isinstance(found.start, pd.DatetimeIndex):
        answer["utc_offset"] = found.start[len(found.start) // 2].utcoffset() / datetime.timedelta(milliseconds=1)
    fields = "low", "high", "last", "missing", "after_hole"
    answer["channels"] = [
        {"name": found.channels and found.channels[column]}
        | {field: getattr(found, field)[:, column].tolist() for field in fields}
        for column in columns
    ]
    return answer


def symbols(index: Index, id: str, start: int, stop: int) -> dict[str, Any]:
    if stop - start > limits.SYMBOLS:
        raise InputError(f"ask for at most {limits.SYMBOLS:,} symbols at a time")
    values = index.window(id, start, stop).values
    if isinstance(values, np.ndarray):
        raise InputError(f"{id!r} is numbers, so ask for its trend")
    return {"symbols": values}
