"""The .tsf files of the Monash forecasting archive."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats.dates import parse_dates
from tsindex.formats.declared import declarations, each_line, numbers
from tsindex.formats.sources import Source
from tsindex.records import Record

_MONTHS = {"yearly": 12, "quarterly": 3, "monthly": 1}
_SECONDS = {
    "weekly": 604_800, "daily": 86_400, "hourly": 3600, "hours": 3600, "half_hourly": 1800,
    "minutely": 60, "minutes": 60, "seconds": 1,
}  # fmt: skip


def read(source: Source) -> Iterator[Record]:
    found, lines = declarations(source)
    attributes = [rest.split() for keyword, rest in found if keyword == "attribute" and rest]
    frequency = dict(found).get("frequency", "").lower()
    source.how = "a series per row (.tsf)"

    def parse(row: int, line: str) -> tuple[Any, ...]:
        *fields, data = line.split(":")
        if len(fields) != len(attributes):
            raise InputError(f"it has {len(fields)} fields before its values, where {len(attributes)} are declared")
        values = numbers(source, data)
        meta: dict[str, Any] = {}
        times = None
        for (name, *kind), text in zip(attributes, map(str.strip, fields), strict=True):
            if kind == ["date"] and times is None:
                times = _times(parse_dates([text], source.options)[0], frequency, len(values))
                if times is not None:
                    continue
            meta[name] = int(text) if kind == ["numeric"] and text.isdecimal() else text
        return meta.pop("series_name", row), values, times, meta

    return source.records(each_line(lines, parse))


def _times(start: Any, frequency: str, count: int) -> np.ndarray | None:
    if frequency in _MONTHS:
        month = np.datetime64(start, "M")
        months = month + np.arange(count)[:, None] * _MONTHS[frequency] + np.arange(2)
        # A start on the 31st falls on the last day of a shorter month.
        firsts, nexts = months.astype("M8[D]").T
        day = np.datetime64(start, "D")
        return np.minimum(firsts + (day - month), nexts - 1) + (start - day)
    multiple, unit = re.fullmatch(r"(?:(\d{1,6})_)?(.*)", frequency).groups("1")  # type: ignore[union-attr]
    if unit not in _SECONDS:
        return None
    return start + np.arange(count) * np.timedelta64(int(multiple) * _SECONDS[unit], "s")
