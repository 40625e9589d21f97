"""Reading the time of each row: from dates, clocks, the parts of a date, or numbers that stand for dates."""

import re
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument, hint
from tsindex.formats.cells import CLOCK, DATE, NUMERIC, TIMESTAMP, WORD, BadCell, spread
from tsindex.formats.dates import calendar_days, month_number, parse_clock, parse_dates, with_century
from tsindex.formats.options import DATE_ORDERS, shown
from tsindex.formats.table import names
from tsindex.formats.table.columns import Table, is_text
from tsindex.validate.frames import zoned
from tsindex.validate.order import is_ordered

DIVISIONS = ("day of year", "quarter", "week")
# Counts of seconds since 1970 are taken for such from 1979 to 2100. Smaller ones are more often durations.
_EPOCHS = (3e8, 4.1e9)


def has_time_of_day(table: Table, column: int) -> bool:
    cells = table.columns[column]
    sample = (str(cells[row]) for row in [*range(len(table))[:3], *spread(range(len(table)), 20)])
    clocks = (match["clock"] for cell in sample if (match := TIMESTAMP.fullmatch(cell.strip())))
    return any(clock and not re.match(r"0?0:00(?!:(?!00))|12:00(:00)? ?am", clock, re.I) for clock in clocks)


def is_epoch(values: np.ndarray) -> bool:
    """Whether all values could be seconds, ms, µs or ns since 1970."""
    return bool(len(values) and values[0] >= _EPOCHS[0] and _ticks_per_second(values).all())


def _ticks_per_second(values: np.ndarray) -> np.ndarray:
    """The unit of each time since 1970, or 0. An export may change from ms to µs along the way."""
    units = np.array([1, 10**3, 10**6, 10**9])
    band = np.searchsorted(np.outer(units, _EPOCHS).ravel(), values, side="right")
    return np.where(band % 2 == 1, units[np.minimum(band // 2, 3)], 0)


def epoch_times(values: np.ndarray) -> np.ndarray:
    """Values that pass `is_epoch`, as datetime64 in UTC."""
    units = _ticks_per_second(values)
    finest, unit = (10**9, "M8[ns]") if units.max() == 10**9 else (10**6, "M8[us]")
    scaled = values.astype(np.int64) * (finest // units)
    if values.dtype.kind == "f":
        scaled += np.rint(values % 1 * (finest // units)).astype(np.int64)
    return scaled.view(unit)


def read_times(table: Table, columns: list[int]) -> Any:
    """The time of each row, from the columns that `time_columns` gave."""
    first = columns[0]
    try:
        if table.options.date_format and (
            len(columns) > 1 or is_text(table.columns[first]) or table.kinds[first] != DATE
        ):
            texts = [" ".join(str(table.name_at(at, row)) for at in columns) for row in range(len(table))]
            return parse_dates(texts, table.options)
        if len(columns) == 1:
            return _read_column(table, first)
        days, clock = _read_days(table, columns)
    except BadCell as error:
        raise table.error_at(error.row, first, error.message) from None
    if not clock or (table.kinds[first] == DATE and has_time_of_day(table, first)):
        return days  # the dates have their own time of day
    return days + np.rint(_read_seconds(table, clock) * 1e6).astype("m8[us]")


def _read_days(table: Table, columns: list[int]) -> tuple[Any, list[int]]:
    """The days that the first of several columns give, and the columns that are left for the time of day."""
    first = _read_column(table, columns[0])
    if first.dtype.kind == "M":
        return first, columns[1:]
    if table.kinds[columns[1]] == CLOCK:
        raise BadCell(0, "this is not a date. Name the time column with ", argument("time"))
    year, number = _whole(table, columns[0]), _whole(table, columns[1])
    year = with_century(year) if year.max() < 100 else year
    division = next((part for part in names.parts_of(table.names[columns[1]]) if part in DIVISIONS), None)
    used = 3 if division is None and len(columns) > 2 else 2
    if division is None:
        days = calendar_days(year, number, _whole(table, columns[2]) if used == 3 else 1)
    elif division == "quarter":
        days = calendar_days(year, number * 3 - 2, 1)
    elif division == "week":
        # Week 1 is the one that holds 4 January, and 1970 began on a Thursday.
        fourth = calendar_days(year, 1, 4)
        days = fourth + ((number - 1) * 7 - (fourth.astype("M8[D]").view(np.int64) + 3) % 7).astype("m8[D]")
    else:
        days = calendar_days(year, 1, 1) + (number - 1).astype("m8[D]")
    if np.isnat(days).any():
        raise BadCell(int(np.argmax(np.isnat(days))), "this is not a date that exists. Correct it")
    return days, columns[used:]


def _read_seconds(table: Table, columns: list[int]) -> np.ndarray:
    """Seconds since midnight: from a clock, from hours, minutes and seconds, or from digits such as 1430."""
    if table.kinds[columns[0]] != NUMERIC:
        return table.parsed(columns[0], lambda words: parse_clock(list(map(str, words))))
    hours, *rest = [_whole(table, column) for column in columns[:2]] + [table.numbers(at) for at in columns[2:3]]
    cells = table.columns[columns[0]]
    width = max(len(str(hours.max())), len(str(cells[0]).strip()) if is_text(cells) else 0)
    if not rest and width > 2:
        digits = hours * 100 if width <= 4 else hours
        hours, rest = digits // 10_000, [digits // 100 % 100, digits % 100]
    minutes, seconds = [*rest, np.zeros(1), np.zeros(1)][:2]
    if not (valid := (hours >= 0) & (hours <= 24) & (minutes < 60) & (seconds < 61)).all():
        cause = "this is not a time of day. Correct it, or name the time column with "
        raise table.error_at(int(np.argmin(valid)), columns[0], cause, argument("time"))
    return hours * 3600 + minutes * 60 + seconds


def _whole(table: Table, column: int) -> np.ndarray:
    """One part of a date, as whole numbers. Months may have names and quarters a Q."""
    if table.kinds[column] == WORD:
        codes, words = table.codes(column)
        quarters = {f"Q{number}": number for number in range(1, 5)}
        values = np.array([quarters.get(word.upper()) or month_number(word) or np.nan for word in words])[codes]
    else:
        values = table.numbers(column)
    if not (whole := (np.abs(values) < 1e6) & (np.floor(values) == values)).all():
        row = int(np.argmin(whole))
        raise table.error_at(row, column, f"{shown(table.name_at(column, row))} is not a part of a date. Correct it")
    return values.astype(np.int64)


def _read_column(table: Table, column: int) -> Any:
    cells, kind = table.columns[column], table.kinds[column]
    if not is_text(cells) and cells.dtype.kind in "Mm":
        return cells
    if kind == CLOCK:
        seconds = table.parsed(column, parse_clock)
        across_midnight = np.unwrap(seconds, period=86400)
        steps = np.diff(across_midnight)
        return across_midnight if (steps >= 0).all() or (steps <= 0).all() else seconds
    if kind != NUMERIC:
        return parse_dates(cells, table.options, table.names[column])
    if is_text(cells) and all(
        word.isdecimal() and word < "9" and len(word) == 19 for word in table.distinct(column)[1]
    ):
        values = table.parsed(column, lambda words: np.array(words, np.int64))  # more digits than a float holds
    else:
        values = table.numbers(column)
    times = _from_numbers(values, table.names[column], table.options.timezone)
    named = {"date", "datum", "fecha"} & set(names.words_of(table.names[column]).split())
    if named and times.dtype.kind == "i" and (orders := six_digit_orders(times)):
        return _from_six_digits(times, orders, table.options.date_order)
    return times


def six_digit_orders(values: np.ndarray) -> list[str]:
    """The orders in which whole numbers such as 580329 are all dates with a year of two digits."""
    if not 10_100 < values.max() < 1e6 or values.min() < 101:
        return []
    return [order for order in DATE_ORDERS if not np.isnat(_six_digit_days(values, order)).any()]


def _six_digit_days(values: np.ndarray, order: str) -> np.ndarray:
    digits = values.astype(np.int64)
    fields = dict(zip(order, (digits // 10_000, digits // 100 % 100, digits % 100), strict=True))
    return calendar_days(with_century(fields["y"]), fields["m"], fields["d"])


def _from_six_digits(values: np.ndarray, orders: list[str], given: str | None) -> np.ndarray:
    if given in orders:
        return _six_digit_days(values, str(given))
    if "ymd" in orders and not given and is_ordered(values):
        orders = ["ymd"]
    if len(orders) > 1 or given:
        ways = [part for order in orders for part in (" or ", hint(date_order=order))]
        raise BadCell(0, f"the order of day, month and year in {values[0]:06} is in doubt. Give ", *ways[1:])
    return _six_digit_days(values, orders[0])


def _from_numbers(values: np.ndarray, name: str, zone: Any) -> Any:
    """Numbers as the dates that they plainly stand for, or else as they are. Epochs are shown in any `zone`."""
    if not (finite := np.isfinite(values)).all():
        raise BadCell(int(np.argmin(finite)), "the time is not a finite number. Correct it")
    low, high = float(values.min()), float(values.max())
    whole = values.dtype.kind != "f" or (max(-low, high) < 2**63 and bool((np.floor(values) == values).all()))
    values = values.astype(np.int64 if whole else np.float64, copy=False)
    dated = names.names_day(name)
    for digits in (6, 8, 10, 12, 14) if dated else (8, 12, 14):
        if whole and 1700 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2100:
            times = _from_digits(values * 10 ** (14 - digits) + (10**6 if digits == 6 else 0))
            if not np.isnat(times).any():
                return times
            if dated and digits != 10:  # ten digits may be seconds since 1970 too
                raise BadCell(int(np.argmax(np.isnat(times))), "this is not a date that exists. Correct it")
    if is_epoch(values):
        return zoned(epoch_times(values), zone) if zone else epoch_times(values)
    if 20_000 < low <= high < 70_000 and ((dated and "day" not in name.lower()) or _are_whole_seconds(values)):
        # A spreadsheet's count of days.
        return np.datetime64("1899-12-30", "us") + np.round(values * 86_400_000.0).astype("m8[ms]")
    return values


def _are_whole_seconds(days: np.ndarray) -> bool:
    """Whether numbers with long fractions all fall on whole seconds, if they count days."""
    seconds, millionths = days * 86_400.0, days * 1e6
    return bool(
        (np.abs(seconds - np.rint(seconds)) < 1e-3).all() and (np.abs(millionths - np.rint(millionths)) > 0.01).any()
    )


def _from_digits(digits: np.ndarray) -> np.ndarray:
    """Numbers such as 20240131143000 as datetime64, or NaT."""
    month, day, hour, minute, second = (digits // 10**power % 100 for power in (8, 6, 4, 2, 0))
    month = np.where((hour <= 24) & (minute < 60) & (second <= 60), month, 0)
    return calendar_days(digits // 10**10, month, day) + (hour * 3600 + minute * 60 + second).astype("m8[s]")


def is_dated(table: Table, column: int) -> bool:
    """Whether a column holds dates in any form, epochs and 20240131 among them."""
    try:
        return table.kinds[column] in (DATE, NUMERIC) and read_times(table, [column]).dtype.kind == "M"
    except InputError:
        return table.kinds[column] == DATE
