"""Finding the times of a table's rows, and putting rows in their order."""

from typing import Any

import numpy as np

from tsindex.formats.cells import BLANK, CLOCK, DATE, MISSING, NUMERIC, WORD, BadCell
from tsindex.formats.dates import assemble, parse_clock, parse_dates
from tsindex.formats.names import INDEX, KEY, MAYBE_KEY, MAYBE_TIME, PART, TIME, part_of, words_of
from tsindex.formats.options import option
from tsindex.formats.table import Table

_PARTS = ("year", "month", "day", "hour", "minute", "second")
# Counts of seconds since 1970 are taken for such from 1979 to 2100. Smaller ones are more often durations.
_EPOCHS = (3e8, 4.1e9)
_RUN_ROWS = 4  # shuffled rows often rise for fewer


def time_columns(table: Table) -> list[int]:
    """The columns that together give the time of a row: none, one, a date and a clock, or a date's parts."""
    options = table.options
    if options.time:
        return [] if options.time == ("none",) else table.find(options.time, "time")
    taken = table.find(options.id, "id") + table.find(options.columns, "columns")
    free = [column for column, kind in enumerate(table.kinds) if column not in taken and kind != BLANK]
    kinds, roles = table.kinds, table.roles
    dates = [column for column in free if kinds[column] == DATE and (roles[column] != KEY or TIME not in roles)]
    named = [column for column in free if roles[column] == TIME]
    clocks = [column for column in free if kinds[column] == CLOCK]
    if dates:
        date = min(dates, key=lambda column: _doubts(table, column) if len(dates) > 1 else ())
        hours = [column for column in free if roles[column] == PART and part_of(table.names[column]) == "hour"]
        return [date, *(clocks or hours)[:1]]
    parts = {part_of(table.names[column]): column for column in free if roles[column] == PART}
    calendar = [parts[part] for part in _PARTS[: next((n for n, part in enumerate(_PARTS) if part not in parts), 6)]]
    if len(calendar) > 1:
        return calendar + (clocks[:1] if len(calendar) == 3 else [])
    if named := [column for column in named if column not in clocks]:
        return [named[0], *clocks[:1]]
    if "year" in parts and (rest := parts.get("quarter", parts.get("week"))) is not None:
        return [parts["year"], rest]
    if calendar or clocks:
        return calendar or clocks[:1]
    return [column for column in free if len(free) > 1 and _runs_like_time(table, column)][:1]


def _doubts(table: Table, column: int) -> tuple[bool, ...]:
    """What speaks against one of several columns of dates: it never changes, ends a span, or has no such name."""
    cells = table.columns[column]
    constant = bool(cells[0] == cells[len(cells) // 2] == cells[-1])
    ending = bool({"end", "ende", "to", "until", "bis", "stop"} & set(words_of(table.names[column]).split()))
    return constant, ending, table.roles[column] != TIME


def _runs_like_time(table: Table, column: int) -> bool:
    """Whether a column of numbers whose name leaves doubt is the time, to judge by its values."""
    role = table.roles[column]
    if table.options.date_format and table.kinds[column] == WORD:
        return column == 0
    if table.kinds[column] != NUMERIC or not (role in (MAYBE_TIME, PART) or (column == 0 and role in (None, INDEX))):
        return False
    values = table.numbers(column).astype(np.float64, copy=False)
    steps = np.diff(values)
    if not len(steps):
        return False
    steady = bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.05, atol=0)
    one_way = bool((steps > 0).all()) or steady
    if role == INDEX or table.names[column].lower() == "index":
        return one_way and (bool((values % 1).any()) or _epoch_scale(values) is not None)
    if role is None:
        if table.headed:
            return steady and len(steps) > 2 and _epoch_scale(values) is not None
        if table.options.layout in ("wide", "channels"):
            return steady and len(steps) > 2
        return steady or (len(table.columns) == 2 and (one_way or _epoch_scale(values) is not None))
    spatial = "z" in map(words_of, table.names) or (table.options.layout == "channels" and not steady)
    if words_of(table.names[column]) == "x" and spatial:
        return False
    if table.names[column] == "t" and len(np.unique(values)) == len(values) and not (values % 1).any():
        return True
    keyed = bool(table.options.id) or WORD in table.kinds or KEY in table.roles or MAYBE_KEY in table.roles
    if keyed and not one_way and not (values % 1).any():
        # In a long table the count starts again for each sequence, or stands still while they take turns.
        return bool((steps >= 0).all() or (steps == 1).mean() >= 0.5)
    return one_way and (steady or column == 0)


def untimed_rows(table: Table, column: int) -> np.ndarray:
    """Which rows have no time."""
    cells = table.columns[column]
    if not isinstance(cells, list):
        return np.asarray(cells != cells)
    if min(map(len, cells)) > 7 and not min(cells).isspace():
        return np.zeros(len(cells), bool)
    return np.array([cell.strip().lower() in MISSING for cell in cells])


def read_times(table: Table, columns: list[int]) -> Any:
    """The time of each row, from the columns that `time_columns` gave."""
    first = columns[0]
    with table.reading(first):
        if len(columns) == 1:
            return _read_column(table, first)
        if table.options.date_format:
            texts = [[str(table.name_at(column, row)) for row in range(len(table))] for column in columns]
            return parse_dates([" ".join(row) for row in zip(*texts, strict=True)], table.options)
        last = columns[-1]
        if table.kinds[last] == CLOCK or table.kinds[first] == DATE:
            days = read_times(table, columns[:-1])
            if days.dtype.kind != "M":
                raise BadCell(0, f"this is not a date. Name the time column with {option('time')}")
            local = days if isinstance(days, np.ndarray) else days.tz_localize(None).to_numpy()
            if (local != local.astype("M8[D]")).any():
                return days  # the dates have their own time of day
            with table.reading(last):
                clock = table.kinds[last] == CLOCK
                seconds = parse_clock(table.columns[last]) if clock else _whole(table, last) * 3600
            return days + np.round(seconds * 1e6).astype("m8[us]")
        parts = [part_of(table.names[column]) for column in columns]
        if parts[1] not in ("quarter", "week"):
            parts = list(_PARTS[: len(columns)])
        fields = {part: _whole(table, column) for part, column in zip(parts, columns, strict=False)}
        if "quarter" in fields:
            fields["month"] = fields.pop("quarter") * 3 - 2
        return assemble(fields, np.column_stack(list(fields.values())))


def _whole(table: Table, column: int) -> np.ndarray:
    """One part of a date, as whole numbers. Months may have names and quarters a Q."""
    with table.reading(column):
        if table.kinds[column] == WORD:
            months = parse_dates([f"{cell} 1970" for cell in table.columns[column]], table.options)
            months = months.astype("M8[M]").astype(np.int64)
            return (months // 3 if part_of(table.names[column]) == "quarter" else months) + 1
        values = table.numbers(column)
        if not (whole := (np.abs(values) < 1e5) & (np.floor(values) == values)).all():
            raise BadCell(int(np.argmin(whole)), "a part of the date is missing or not a whole number")
        return values.astype(np.int64)


def _read_column(table: Table, column: int) -> Any:
    cells, kind, name = table.columns[column], table.kinds[column], table.names[column]
    if kind == DATE and not isinstance(cells, list):
        return cells
    if table.options.date_format:
        return parse_dates([str(table.name_at(column, row)) for row in range(len(table))], table.options)
    if kind == CLOCK:
        seconds = parse_clock(cells)
        across_midnight = np.unwrap(seconds, period=86400)
        steps = np.diff(across_midnight)
        return across_midnight if (steps >= 0).all() or (steps <= 0).all() else seconds
    if kind != NUMERIC:
        return parse_dates(cells, table.options, name)
    if isinstance(cells, list) and all(len(cell) == 19 and cell.isdecimal() and cell < "9" for cell in cells):
        return _from_numbers(np.array(cells, np.int64), table, name)  # nanoseconds overflow a float's digits
    return _from_numbers(table.numbers(column), table, name)


def _from_numbers(values: np.ndarray, table: Table, name: str) -> Any:
    """Numbers as the dates that they plainly stand for, or else as they are."""
    if not (finite := np.isfinite(values)).all():
        raise BadCell(int(np.argmin(finite)), "the time is not a finite number. Correct it")
    low, high = float(values.min()), float(values.max())
    whole = values.dtype.kind != "f" or (max(-low, high) < 2**63 and bool((np.floor(values) == values).all()))
    values = values.astype(np.int64 if whole else np.float64, copy=False)
    words = words_of(name).split()
    dated = bool({"date", "datum", "datetime", "ds", "month", "day"} & set(words))
    for digits in (6, 8, 12, 14) if dated else (8, 12, 14):
        if whole and 1700 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2100:
            # Written as 20240131, with or without a time of day.
            fields = {part: values // 10 ** (digits - 4 - 2 * n) for n, part in enumerate(_PARTS[: digits // 2 - 1])}
            try:
                return assemble({part: each if part == "year" else each % 100 for part, each in fields.items()}, values)
            except BadCell:
                if dated:
                    raise
    if scale := _epoch_scale(values):
        if scale == 10**9:
            return values.astype(np.int64).view("M8[ns]")
        return (values * (10**6 // scale) if whole else np.round(values * (1e6 / scale))).astype("M8[us]")
    if dated and "day" not in words and 20_000 < low <= high < 70_000:
        # A spreadsheet's count of days.
        return np.datetime64("1899-12-30", "us") + np.round(values * 86_400_000.0).astype("m8[ms]")
    return values


def _epoch_scale(values: np.ndarray) -> int | None:
    """The ticks in a second, if the values are times since 1970."""
    low, high = float(values.min()), float(values.max())
    return next((n for n in (1, 10**3, 10**6, 10**9) if _EPOCHS[0] <= low / n <= high / n < _EPOCHS[1]), None)


def ticks(times: Any) -> np.ndarray:
    """Times as plain numbers in the same order."""
    if times.dtype.kind != "M":
        return times
    return times.view(np.int64) if isinstance(times, np.ndarray) else times.asi8


def _per_second(times: Any) -> int:
    unit = np.datetime_data(times.dtype)[0] if isinstance(times, np.ndarray) else times.unit
    return {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit, 1)


def chronological(times: Any, groups: np.ndarray | None) -> np.ndarray | None:
    """The rows by group and then by time, or None if they stand so. Ties keep the order of the file."""
    order = None
    if groups is not None and (groups[1:] < groups[:-1]).any():
        order = np.argsort(groups.astype(np.uint16) if groups.max() < 1 << 16 else groups, kind="stable")
        groups = groups[order]
    if times is None:
        return order
    keys = ticks(times) if order is None else ticks(times)[order]
    together = True if groups is None else groups[1:] == groups[:-1]
    back = (keys[1:] < keys[:-1]) & together
    if not back.any():
        return order
    order = np.arange(len(keys)) if order is None else order
    groups = np.zeros(len(keys), np.int8) if groups is None else groups
    forward = (keys[1:] > keys[:-1]) & together
    if back.sum() > forward.sum():  # newest first
        order, keys, groups, back = order[::-1], keys[::-1], groups[::-1], forward[::-1]
    if isinstance(times, np.ndarray) and times.dtype.kind == "M" and back.sum() <= len(keys) // 5 + 1:
        keys = _hold_repeated_hours(keys, np.flatnonzero(back), groups, 3600 * _per_second(times))
    by_time = np.lexsort((keys, groups))
    if times.dtype.kind != "M" and _starts_again(keys, back, groups) and not _is_even(keys[by_time], groups[by_time]):
        return order[np.argsort(groups, kind="stable")]
    return order[by_time]


def _starts_again(keys: np.ndarray, back: np.ndarray, groups: np.ndarray) -> bool:
    """Whether every step back is a reset: it parts two runs of rows that cover the same times from their start."""
    edges = np.flatnonzero(np.r_[True, back | (groups[1:] != groups[:-1]), True])
    firsts, lasts = keys[edges[:-1]], keys[edges[1:] - 1]
    long = np.diff(edges) >= _RUN_ROWS
    early = firsts[1:] <= firsts[:-1] + (lasts[:-1] - firsts[:-1]) / 10
    resets = long[:-1] & long[1:] & early & (lasts[1:] > firsts[:-1])
    return bool(resets[back[edges[1:-1] - 1]].all())


def _is_even(keys: np.ndarray, groups: np.ndarray) -> bool:
    """Whether sorted times step evenly, as those of one recording do whose rows were sorted by another column."""
    steps = np.diff(keys)[groups[1:] == groups[:-1]]
    return bool(steps.max() < 1.1 * steps.min())


def _hold_repeated_hours(keys: np.ndarray, backs: np.ndarray, groups: np.ndarray, hour: int) -> np.ndarray:
    """Give the second pass of an hour, when clocks go back, the sort key of the end of the first."""
    keys = keys.copy()
    drops = keys[backs] - keys[backs + 1]
    for last in backs[(drops >= hour // 2) & (drops <= hour) & (backs > 0)]:
        end = last + 2
        while end < len(keys) and groups[end] == groups[last] and keys[end - 1] <= keys[end] <= keys[last]:
            end += 1
        # Both passes hold more than one row, which tells this from a row that is out of place.
        if end > last + 2 and keys[last + 1] <= keys[last - 1] <= keys[last]:
            keys[last + 1 : end] = keys[last]
    return keys
