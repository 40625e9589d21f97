"""Dates and clock times as people write them.

A column has few shapes, where a shape is a cell with each digit replaced by 0. Each shape is matched once,
which tells where its fields lie, and the fields of all its cells are then read as arrays.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from typing import Any

import numpy as np

from tsindex.formats.cells import BadCell
from tsindex.formats.options import Options, option, shown

_CLOCK = r"""(?P<hour>00?)(?:[:.-]?(?P<minute>00)(?:[:.-]?(?P<second>00)(?:[.,:](?P<fraction>0+))?)?)?
    \s?(?:(?P<half>[ap])\.?m\.?)?"""
# An abbreviation such as CST names several zones, so such a time is taken as the clock showed it.
_ZONE = r"\s?(?:(?P<utc>z|utc|gmt)|[a-z]{2,3}t)?(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
_NAME = r"(?P<name>[a-zä]{3,9})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|\.)?"
_DAYS = (
    r"(?P<year>0000)[-/.年](?P<month>00?)[-/.月](?P<day>00?)日?",
    r"(?P<first>00?)(?P<mark>[-/.])(?P<middle>00?)[-/.](?P<year>0000|00)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    rf"{_DAY}[-\s/]?{_NAME}[-\s/,]*(?P<year>0000|00)",
    rf"{_NAME}[-\s/]*{_DAY}[-,\s/]+(?P<year>0000|00)",
    rf"(?P<year>0000)[-\s/]{_NAME}[-\s/]{_DAY}",
)
_PERIODS = (
    r"(?P<year>0000)[-/m](?P<month>00?)",
    r"(?P<month>00?)/(?P<year>0000)",
    r"(?P<year>0000)[-\s]?q(?P<quarter>0)",
    r"q(?P<quarter>0)[-\s](?P<year>0000)",
    r"(?P<year>0000)-w(?P<week>00)(?:-(?P<day>0))?",
    rf"{_NAME}[-\s/]*(?P<year>0000)",
    rf"(?P<year>0000)[-\s/]{_NAME}",
    rf"{_NAME}\s+{_DAY}\s{_CLOCK}{_ZONE}\s(?P<year>0000)",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_PATTERNS = [rf"\s*{_WEEKDAY}{day}(?:(?:[t\s:_,-]+|(?<=0{{8}})){_CLOCK}{_ZONE}|z)?\s*" for day in _DAYS]
_PATTERNS += [rf"\s*{_WEEKDAY}{period}\s*" for period in _PERIODS]
_MONTH_NAMES = "jan feb mar/mär apr may/mai jun jul aug sep oct/okt nov dec/dez"
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES.split(), 1) for name in names.split("/")}
_ZEROS = str.maketrans("123456789", "0" * 9)
_BYTE_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
ISO_SHAPE = re.compile(r"0000-00-00(?:[ T]00:00(?::00(?:\.0{1,6})?)?)?")
_BLOCK = 1 << 17

Fields = dict[str, np.ndarray]


def shape_of(text: str) -> str:
    return text.translate(_ZEROS)


def parse_dates(cells: Sequence[str], options: Options, heading: str = "") -> Any:
    """Read cells as datetime64, or as a DatetimeIndex if they have offsets. Raises BadCell."""
    if options.date_format:
        return _by_format(cells, options.date_format)
    if ISO_SHAPE.fullmatch(shape_of(cells[0])):
        with suppress(ValueError):  # such as at 24:00, or a day that does not exist
            return parse_iso(np.array(cells, f"S{len(cells[0]) + 1}"))
    fields = _fields(cells, _PATTERNS)
    if "first" in fields:
        _settle_order(fields, cells, options.date_order or _order_in(heading))
    if "short" in fields:
        fields["year"] += fields["short"] * np.where(fields["year"] < 69, 2000, 1900)
    times = assemble(fields, cells)
    if "zoned" not in fields:
        return times
    _require(fields["zoned"] == fields["zoned"][0], cells, "differs from the first time in having a zone")
    offsets = (fields.get("zone_hour", 0) * 60 + fields.get("zone_minute", 0)) * fields["zoned"]
    fixed = int(offsets[0]) if offsets.min() == offsets.max() and abs(offsets[0]) < 1440 else 0
    return with_zone(times - offsets.astype("m8[m]"), timezone(timedelta(minutes=fixed)))


def parse_iso(cells: np.ndarray) -> np.ndarray:
    """Read an array of bytes that all have one ISO shape, or raise ValueError."""
    shapes = cells.tobytes().translate(_BYTE_ZEROS)
    shape = shapes[: cells.itemsize]
    if shapes != shape * len(cells) or shape[-1] or not ISO_SHAPE.fullmatch(shape.rstrip(b"\0").decode()):
        raise ValueError("the cells differ in shape")
    return cells.astype("M8[us]")


def with_zone(utc: np.ndarray, zone: Any = "UTC") -> Any:
    """Times in UTC as a DatetimeIndex in `zone`."""
    import pandas as pd

    return pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(zone)


def parse_clock(cells: Sequence[str]) -> np.ndarray:
    """Read times of day as seconds since midnight."""
    fields = _fields(cells, [rf"\s*{_CLOCK}\s*"])
    _require((fields.get("minute", 0) < 60) & (fields["hour"] >= 0), cells, "is not a time of day")
    return _seconds(fields) + fields.get("fraction", 0) / 1e9


def assemble(fields: Fields, cells: Any) -> np.ndarray:
    """Put together datetime64 values from arrays of years, months and so on. `cells` serve the message."""
    year, month, day = fields["year"], fields.get("month", 1), fields.get("day", 1)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    if "week" in fields:
        # Week 1 is the one that holds 4 January, and 1970 began on a Thursday.
        fourth = months.astype("M8[D]") + 3
        days = days + 3 - (fourth.astype(np.int64) + 3) % 7 + (fields["week"] - 1) * 7
        valid &= (fields["week"] >= 1) & (fields["week"] <= 53)
    seconds = _seconds(fields)
    valid &= (seconds <= 86400) & (fields.get("minute", 0) < 60) & (fields.get("second", 0) <= 60)
    _require(valid, cells, "is not a date that exists")
    times = days.astype("M8[us]") + seconds * np.int64(1_000_000)
    if "fraction" not in fields:
        return times
    if (fields["fraction"] % 1000).any() and year.min() > 1677 and year.max() < 2262:
        return times.astype("M8[ns]") + fields["fraction"]
    return times + fields["fraction"] // 1000


def _seconds(fields: Fields) -> Any:
    return fields.get("hour", 0) * 3600 + fields.get("minute", 0) * 60 + fields.get("second", 0)


def _fields(cells: Sequence[str], patterns: list[str]) -> Fields:
    """Take the cells apart. A field that only some cells have is 0 in the others."""
    fields: Fields = {}
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        shapes = shape_of("\0".join(block)).split("\0")
        if len(shapes) != len(block):
            shapes = [shape_of(cell) for cell in block]
        codes = dict.fromkeys(shapes, 0)
        matches: list[re.Match[str]] = []
        for shape in codes:
            codes[shape] = len(matches)
            found = next(filter(None, (re.fullmatch(each, shape, re.X | re.I) for each in patterns)), None)
            if not found or (found.groupdict().get("name") or "jan")[:3].lower() not in _MONTHS:
                row = shapes.index(shape)
                raise BadCell(
                    start + row,
                    f"{shown(block[row])} is not a time that can be read. Correct it, spell out its form with "
                    f"{option('date_format')}, or name the time column with {option('time')}",
                )
            matches.append(found)
        letters = np.array(block, f"U{max(map(len, codes))}").view(np.int32).reshape(len(block), -1)
        which = np.fromiter(map(codes.__getitem__, shapes), np.int32, len(block))
        for code, match in enumerate(matches):
            rows = np.flatnonzero(which == code)
            for name, values in _read_shape(match, letters[rows] - ord("0")).items():
                if name not in fields:
                    fields[name] = np.zeros(len(cells), np.int32)
                fields[name][start + rows] = values
    return fields


def _read_shape(match: re.Match[str], digits: np.ndarray) -> dict[str, Any]:
    """The fields of the cells of one shape. `digits` is (cells, characters)."""
    parts = {name: text.lower() for name, text in match.groupdict().items() if text}
    fields: dict[str, Any] = {"month": 1, "day": 1}
    for name, text in parts.items():
        if text[0] == "0":
            width = min(len(text), 9)
            highest = 8 if name == "fraction" else width - 1
            start = match.start(name)
            fields[name] = digits[:, start : start + width] @ 10 ** np.arange(highest, highest - width, -1)
    if "name" in parts:
        fields["month"] = _MONTHS[parts["name"][:3]]
    if "quarter" in parts:
        fields["month"] = fields.pop("quarter") * 3 - 2
    if "half" in parts:
        fields["hour"] = fields["hour"] % 12 + (12 if parts["half"] == "p" else 0)
    if "utc" in parts or "sign" in parts:
        fields["zoned"] = -1 if parts.get("sign") == "-" else 1
    if "mark" in parts:
        fields["mark"] = ord(parts["mark"])
    if parts.get("year") == "00":
        fields["short"] = 1
    return fields


def _order_in(heading: str) -> str | None:
    """The order that a column's name spells out, as in "Date (MM/DD/YYYY)"."""
    found = re.search(r"\b([dmy])\1*[-/.]([dmy])\2*[-/.]([dmy])", heading.lower())
    order = "".join(found.groups()) if found else None
    return order if order in ("dmy", "mdy", "ymd") else None


def _settle_order(fields: Fields, cells: Sequence[str], order: str | None) -> None:
    """Tell day from month in dates such as 01/02/2024, by the whole column."""
    rows = np.flatnonzero(fields["mark"])
    first, middle, last = (fields[name][rows] for name in ("first", "middle", "year"))
    if order is None:
        mark = chr(fields["mark"][rows[0]])
        orders = [order for order, month in (("dmy", middle), ("mdy", first)) if month.max() <= 12]
        if len(orders) == 2 and (mark == "." or (first == middle).all()):
            orders = ["dmy"]  # no country writes the month first with points
        if "short" in fields and middle.max() <= 12 and last.min() >= 1 and last.max() <= 31:
            changes = [np.count_nonzero(np.diff(field)) for field in (first, middle, last)]
            if first.max() > 31:
                orders = ["ymd"]
            elif changes[2] > changes[0] or (mark == "-" and changes[2] == changes[0]):
                orders.append("ymd")
        if len(orders) > 1:
            raise BadCell(
                int(rows[0]),
                f"{shown(cells[rows[0]])} can be read in more than one order, and no other date settles it. "
                f"Give {' or '.join(option('date_order', order) for order in orders)}",
            )
        # With no order that fits all, the commoner one is taken, so that the error falls on an odd cell.
        order = orders[0] if orders else "dmy" if (first > 12).sum() >= (middle > 12).sum() else "mdy"
    for letter, values in zip(order, (first, middle, last), strict=True):
        fields[{"d": "day", "m": "month", "y": "year"}[letter]][rows] = values


def _by_format(cells: Sequence[str], form: str) -> Any:
    import pandas as pd

    try:
        zoned = "%z" in form.lower()
        times = pd.to_datetime([cell.strip() for cell in cells], format=form, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise BadCell(0, f"{option('date_format', form)} cannot be used: {error}") from None
    _require(~times.isna(), cells, f"does not fit {option('date_format', form)}")
    return times if times.tz else times.to_numpy()


def _require(valid: Any, cells: Sequence[Any], cause: str) -> None:
    if not valid.all():
        row = int(np.argmin(valid))
        raise BadCell(row, f"{shown(cells[row])} {cause}. Correct it")
