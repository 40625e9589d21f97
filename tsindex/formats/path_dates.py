"""Dates in the paths of files, as in `pump1_20241227.csv` and `2024/12/27/pump1.csv`."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_MARK = r"(?:[-_.]|/(?:month=|day=)?)"
_CLOCK = r"(?:T\d\d(?:[-_.:]?\d\d){0,2}Z?|[-_ ](?:[01]\d|2[0-3])(?:[-.:][0-5]\d(?:[-.:][0-5]\d)?|(?:[0-5]\d){2}))?"
_DAYS = rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|\d{{8}}"
_DATE = re.compile(
    rf"(?:\b(?:year|date|day|dt)=)?(?<!\d)(?:(?P<day>{_DAYS}){_CLOCK}|(?P<other>{_YEAR}{_MARK}{_MONTH}|\d{{6}}|{_YEAR}))(?!\d)",
    re.ASCII,
)
# By the number of digits, the ways in which they may be a date.
_ORDERS = {8: ("yyyymmdd", "ddmmyyyy", "mmddyyyy"), 6: ("yyyymm", "yymmdd"), 4: ("yyyy",)}
_NEAR = timedelta(days=31)  # an export may be named for the day on which it was made

Period = tuple[date, date]  # the first day and the last


class PathDate(NamedTuple):
    """Characters `start` to `stop` of a path, which may be a date."""

    start: int
    stop: int
    digits: int
    periods: tuple[Period, ...]  # one for each way of reading it
    is_certain: bool  # a whole day with marks between its parts, as no serial number is written

    def is_near(self, first: date, last: date) -> bool:
        margin = _NEAR if self.digits > 4 else timedelta()
        return any(start - margin <= last and first <= end + margin for start, end in self.periods)


@lru_cache(4096)
def _periods(digits: str) -> tuple[Period, ...]:
    periods = []
    for order in _ORDERS[len(digits)]:
        year, month, day = (digits[order.find(part) :][: order.count(part)] for part in "ymd")
        with suppress(ValueError):
            first = date(int(year) + (2000 if len(year) == 2 else 0), int(month or 1), int(day or 1))
            if 1900 <= first.year < 2100:
                periods.append((first, first + timedelta(0 if day else 30 if month else 365)))
    return tuple(periods)


def find_dates(path: str, name_start: int) -> list[PathDate]:
    """The dates in a path without extension, of which the first is the file's own. Its name begins at `name_start`.

    A bare number counts if it is the best that the name has, or if it is a whole folder name and agrees with that.
    """
    found = []
    for match in _DATE.finditer(path):
        text = match["day"] or match["other"]
        digits = "".join(filter(str.isdecimal, text))
        if periods := _periods(digits):
            is_certain = bool(match["day"]) and text != digits and "/" not in text
            found.append(PathDate(*match.span(), len(digits), periods, is_certain))
    candidates = [each for each in found if each.stop > name_start] or [each for each in found if each.digits == 8]
    if not candidates:
        return []
    own = max(candidates, key=lambda each: (each.is_certain, each.digits, each.start))

    def belongs(other: PathDate) -> bool:
        is_folder = path[other.start - 1] == "/" == path[other.stop : other.stop + 1] and other.stop >= name_start - 1
        return other.is_certain or ((is_folder or other.digits == 8) and other.is_near(*own.periods[0]))

    return [own, *(each for each in found if each is not own and belongs(each))]


def without_dates(path: str, dates: list[PathDate], start: int = 0, mark: str = "") -> str:
    """The path from `start` on with `mark` for each date. Without a mark, what set the date apart goes too."""
    for each in sorted(dates, reverse=True):
        if each.stop > start:
            path = path[: max(each.start, start)] + (mark or "\0") + path[each.stop :]
    if mark:
        return path[start:]
    parts = (
        re.sub(r"^(?:\0[-_. ]*)+|[-_. ]*\0", "", part) if "\0" in part else part for part in path[start:].split("/")
    )
    return "/".join(filter(None, parts))
