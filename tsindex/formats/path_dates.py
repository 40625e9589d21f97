"""Dates in the paths of files, as in `pump1_20241227.csv` and `2024/12/27/pump1.csv`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_ANY_MONTH, _ANY_DAY = rf"(?:{_MONTH}|[1-9])", rf"(?:{_DAY}|[1-9])"
_MONTH_NAME = (
    r"(?i:(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)(?![a-z]))"
)
_MARK = r"(?:[-_.]|/(?:month=|day=)?)"
_HOUR, _MINUTE = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
_CLOCK = rf"(?:T\d\d(?:[-_.:]?\d\d){{0,2}}Z?|[-_ ]{_HOUR}(?:(?:[-.:]{_MINUTE}){{1,2}}|(?:{_MINUTE}){{2}}))?"
_NUMBER = r"(?<![^-_./ ])(?:month=|day=)?(\d{1,3})(?![^-_./ ])"
_PADDED_DAY = rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}"
_DAYS = (
    _PADDED_DAY,
    rf"\d{{8}}(?=(?:{_HOUR}(?:{_MINUTE}){{1,2}})?(?!\d))|20\d{{6}}(?={_HOUR}(?!\d))",
    rf"{_YEAR}(?:-{_ANY_MONTH}-|\.{_ANY_MONTH}\.|{_MARK}[1-9]{_MARK}){_ANY_DAY}",
    rf"{_ANY_DAY}(?:-{_ANY_DAY}-|\.{_ANY_DAY}\.){_YEAR}(?![-_.]{_MONTH}(?!\d))",
    rf"{_ANY_DAY}(?:{_MONTH_NAME}|-{_MONTH_NAME}-){_YEAR}",
    rf"{_YEAR}(?:{_MONTH_NAME}|-{_MONTH_NAME}-|/{_MONTH_NAME}/){_ANY_DAY}",
    rf"{_MONTH_NAME}[-_ ]?{_ANY_DAY},?[-_ ]{_YEAR}",
)
_OTHERS = (
    rf"{_YEAR}{_MARK}{_MONTH}",
    rf"{_YEAR}/(?:month=)?[1-9](?=/.*{_NUMBER})",
    rf"{_YEAR}{_MARK}?{_MONTH_NAME}|{_MONTH_NAME}[-_. ]?{_YEAR}",
    rf"1\d{{9}}(?:\d{{3}})?|\d{{6}}|{_YEAR}",
)
_DATE = (
    rf"(?a)(?:\b(?:year|date|day|dt)=)?(?<!\d)"
    rf"(?:(?P<day>{'|'.join(_DAYS)})(?:(?<=\d{{8}})\d{{2,6}}|{_CLOCK})|(?P<other>{'|'.join(_OTHERS)}))(?!\d)"
)
# By the number of digits, the ways in which they may be a date.
_ORDERS = {8: ("yyyymmdd", "ddmmyyyy", "mmddyyyy"), 6: ("yyyymm", "yymmdd"), 4: ("yyyy",)}
_NEAR = timedelta(days=31)  # an export may be named for the day on which it was made

Period = tuple[date, date]  # the first day and the last


class PathDate(NamedTuple):
    """Characters `start` to `stop` of a path, which may be a date."""

    start: int
    stop: int
    digits: int  # 4 for a year, 6 for a month or yymmdd, 8 for a day, and more for a count since 1970
    periods: tuple[Period, ...]  # one for each way of reading it
    is_certain: bool  # a whole day with marks between its parts, as no serial number is written

    def is_near(self, first: date, last: date) -> bool:
        margin = _NEAR if self.digits > 4 else timedelta()
        return any(start - margin <= last and first <= end + margin for start, end in self.periods)


@lru_cache(4096)
def _periods(digits: str) -> tuple[Period, ...]:
    if len(digits) > 8:
        since_1970 = date(1970, 1, 1) + timedelta(seconds=int(digits[:10]))
        return ((since_1970, since_1970),)
    periods = []
    for order in _ORDERS[len(digits)]:
        year, month, day = (digits[order.find(part) :][: order.count(part)] for part in "ymd")
        with suppress(ValueError):
            first = date(int(year) + (2000 if len(year) == 2 else 0), int(month or 1), int(day or 1))
            if 1900 <= first.year < 2100:
                periods.append((first, first + timedelta(0 if day else 30 if month else 365)))
    return tuple(periods)


def _digits(text: str) -> str:
    """A date in digits alone, with two for the month and two for the day."""
    parts = re.findall(rf"\d+|{_MONTH_NAME}", text)
    if not all(map(str.isdecimal, parts)):
        from tsindex.formats.dates import month_number

        parts.sort(key=lambda part: 1 if part.isalpha() else 0 if len(part) == 4 else 2)  # year, month, day
        parts[1] = str(month_number(parts[1]))
    return "".join(part.zfill(2) for part in parts)


def find_dates(path: str, name_start: int) -> list[PathDate]:
    """The dates in a path without extension, of which the first is the file's own. Its name begins at `name_start`.

    A bare number counts if it is the best that the name has, or if it is a whole folder name and agrees with that.
    """
    found = []
    for match in re.finditer(_DATE, path):
        text = match["day"] or match["other"]
        digits = _digits(text)
        if periods := _periods(digits):
            is_certain = bool(re.fullmatch(_PADDED_DAY, text)) and "/" not in text
            found.append(PathDate(*match.span(), len(digits), periods, is_certain))
    if written := [each for each in found if each.digits <= 8]:  # a count since 1970 must agree with one of these
        found = [each for each in found if any(other.is_near(*each.periods[0]) for other in written)]
    candidates = [each for each in found if each.stop > name_start] or [each for each in found if each.digits >= 8]
    if not candidates:
        return []
    own = max(candidates, key=lambda each: (each.is_certain, each.digits, each.start))

    def belongs(other: PathDate) -> bool:
        is_folder = path[other.start - 1] == "/" == path[other.stop : other.stop + 1] and other.stop >= name_start - 1
        return other.is_certain or ((is_folder or other.digits == 8) and other.is_near(*own.periods[0]))

    return [own, *(each for each in found if each is not own and belongs(each))]


def with_a_number(path: str, dates: list[PathDate], name_start: int) -> Iterator[list[PathDate]]:
    """For each number that may narrow a month or a year, as in `2024/01/p_05` and `2024/365`, the dates with it."""
    own = dates[0]
    first, last = own.periods[0]
    for match in re.compile(_NUMBER, re.ASCII).finditer(path, name_start) if first < last else ():
        if any(each.start < match.end() and match.start() < each.stop for each in dates):
            continue
        if own.digits == 4 and len(match[1]) < 3:
            digits = f"{first:%Y}{match[1]:0>2}"
        elif own.digits == 4:
            digits = f"{first + timedelta(int(match[1]) - 1):%Y%m%d}"
        else:
            digits = f"{first:%Y%m}{match[1]:0>2}"
        if len(digits) <= 8 and (periods := _periods(digits)) and first <= periods[0][0] <= last:
            yield [PathDate(*match.span(), len(digits), periods[:1], False), *dates]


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
