"""Finding the columns that give the time of a row, and those that only repeat it."""

from typing import Any

import numpy as np

from tsindex.formats.cells import BLANK, CLOCK, DATE, NUMERIC, WORD
from tsindex.formats.options import NONE
from tsindex.formats.table import names
from tsindex.formats.table.columns import Table, is_text
from tsindex.formats.table.times import DIVISIONS, has_time_of_day, is_dated, is_epoch, read_times
from tsindex.validate.order import counts_within, is_even, is_local, is_ordered, rises, ticks, ticks_per_hour

_RANGES = {
    "year": (1700, 2200),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_CALENDAR = tuple(_RANGES)


def time_columns(table: Table) -> list[int]:
    """The columns that together give the time of a row: none, one, a date and a clock, or a date's parts."""
    if table.options.time:
        return table.find("time")
    taken = table.find("id") + table.find("columns") + table.find("label")
    kinds, roles = table.kinds, table.roles
    free = [column for column, kind in enumerate(kinds) if column not in taken and kind != BLANK]
    dates = [
        column for column in free if kinds[column] == DATE and (roles[column] != names.KEY or names.TIME not in roles)
    ]
    if dates:
        date = min(dates, key=lambda column: _doubts(table, column)) if len(dates) > 1 else dates[0]
        return [date, *_clock_columns(table, date, free)]
    calendar = _named_parts(table, free, _CALENDAR) if table.headed else unnamed_parts(table, free)
    if len(calendar) < 2 and table.headed and names.TIME not in roles:
        calendar = _parts_under_other_names(table, free) or calendar
    if len(calendar) > 1:
        return calendar + (_clock_columns(table, calendar[-1], free) if len(calendar) == 3 else [])
    for division in DIVISIONS:
        if len(parts := _named_parts(table, free, ("year", division))) == 2:
            return parts + (_clock_columns(table, parts[-1], free) if division == "day of year" else [])
    if named := [column for column in free if roles[column] == names.TIME and kinds[column] != CLOCK]:
        first = named[0]
        dated = kinds[first] == WORD or (table.is_whole(first) and names.names_day(table.names[first]))
        return [first, *(_clock_columns(table, first, free) if dated else [])]
    for column in free[:3]:
        if len(free) > 1 and roles[column] in (None, names.MAYBE_TIME) and _is_digit_date(table, column):
            return [column, *_clock_columns(table, column, free)]
    clocks = [column for column in free if kinds[column] == CLOCK]
    years = [column for column in calendar if roles[column] == names.PART]
    return (years or clocks or [column for column in free if len(free) > 1 and _runs_like_time(table, column)])[:1]


def _is_digit_date(table: Table, column: int) -> bool:
    """Whether a column holds nothing but dates such as 20240131."""
    plausible = len(table) > 1 and table.is_whole(column) and 1.8e7 < table.numbers(column)[0] < 2.1e7
    return plausible and is_dated(table, column)


def _doubts(table: Table, column: int) -> tuple[bool, ...]:
    """What speaks against one of several columns of dates: it never changes, ends a span, or has no such name."""
    cells = table.columns[column]
    constant = bool(cells[0] == cells[len(cells) // 2] == cells[-1])
    return constant, names.names_end(table.names[column]), table.roles[column] != names.TIME


def _clock_columns(table: Table, date: int, free: list[int]) -> list[int]:
    """The columns that add a time of day to a date."""
    others = [column for column in free if column != date]
    clocks = [column for column in others if table.kinds[column] == CLOCK]
    clocks.sort(key=lambda column: table.roles[column] not in (names.TIME, names.MAYBE_TIME, names.PART))
    digits = [column for column in others if names.words_of(table.names[column]) in ("time", "zeit", "uhrzeit")]
    found = clocks[:1] or _named_parts(table, others, _CALENDAR[3:]) or list(filter(table.is_whole, digits))[:1]
    if not found or (table.kinds[date] == DATE and has_time_of_day(table, date)):
        return []
    role = table.roles[found[0]]
    plain = role == names.PART or (bool(clocks) and (role in (names.TIME, names.MAYBE_TIME) or not table.headed))
    # A column such as "MST", "sunrise" or "hr" counts only if the dates alone repeat, or if it never changes.
    return found if plain or table.count(date) < len(table) or table.count(found[0]) == 1 else []


def _named_parts(table: Table, free: list[int], parts: tuple[str, ...]) -> list[int]:
    """The columns named as `parts`, up to the first part that has none."""
    found: list[int] = []
    for part in parts:
        named = [column for column in free if column not in found and part in names.parts_of(table.names[column])]
        named = [at for at in named if table.roles[at] == names.PART or _is_in_range(table, at, part)]
        named = [at for at in named if table.roles[at] == names.PART or not found or _adjoins(at, found)]
        if not named:
            break
        found.append(named[0])
    return found


def _adjoins(column: int, others: list[int]) -> bool:
    return column - 1 in others or column + 1 in others


def _is_in_range(table: Table, column: int, part: str) -> bool:
    if not table.is_whole(column):
        return part == "month" and table.kinds[column] == WORD
    low, high = _RANGES.get(part, (0, 366))
    values = table.numbers(column)
    name = table.names[column]
    short = table.headed and (name.lower() == "hhmm" or (part == "year" and part in names.parts_of(name)))
    return bool(short or low <= values.min() <= values.max() <= high)


def unnamed_parts(table: Table, free: list[int], short_years: bool = False) -> list[int]:
    """Columns side by side without names that hold a year, a month and so on, as far as they tell the rows apart."""
    for start in free[:3]:
        found: list[int] = []
        for column, part in zip(range(start, len(table.names) - 1), _CALENDAR, strict=False):
            is_short = short_years and part == "year" and table.is_whole(column) and table.numbers(column).max() < 100
            if not is_short and not _is_in_range(table, column, part):
                break
            found.append(column)
            groups = table.groups([*range(start), *found])
            if len(found) > 1 and groups is not None and groups.max() == len(table) - 1:
                return found
    return []


def _parts_under_other_names(table: Table, free: list[int]) -> list[int]:
    """`unnamed_parts` below names of another language or the words of a comment, if the dates stand in order."""
    if len(table) < 12 or any(set(names.parts_of(name)) & set(DIVISIONS) for name in table.names):
        return []
    found = unnamed_parts(table, free)
    if not found or table.count(found[1]) < min(12, len(table) / 31):
        return []
    digits = sum(table.numbers(column) * 100.0**-position for position, column in enumerate(found))
    return found if is_ordered(np.asarray(digits)) else []


def _runs_like_time(table: Table, column: int) -> bool:
    """Whether a column of numbers whose name leaves doubt is the time, to judge by its values."""
    role, name = table.roles[column], table.names[column]
    if table.kinds[column] != NUMERIC:
        return column == 0 and bool(table.options.date_format)
    if role is None and table.find("id")[-1:] == [column - 1] and table.is_whole(column):
        return counts_within(table.codes(column - 1)[0], table.numbers(column))
    if len(table) < 2 or not (column == 0 or role in (names.MAYBE_TIME, names.PART)):
        return False
    values = table.numbers(column)
    if not np.isfinite(values).all():
        return False
    rising = rises(values, None)
    if not is_text(cells := table.columns[column]) and cells.dtype.kind == "m":
        return rising
    if role == names.INDEX or name.lower() == "index":
        labels = name.startswith("index_level_")
        return not labels and (is_epoch(values) or (rising and not table.is_whole(column)))
    if role is None and table.headed:
        axis = names.names_axis(name) and table.options.layout != "channels" and len(table) > 7 and is_even(values)
        return axis or (len(table) > 3 and is_epoch(values) and is_even(np.unique(values)))
    if role is None:
        # A column without a name must step evenly, unless it holds epochs or the table has only one other.
        if table.options.layout in ("wide", "channels"):
            return len(table) > 3 and (is_even(values) or (rising and is_epoch(values)))
        steady = is_even(values) and len(table) > min(7, len(table.names) - 1)
        return steady or is_epoch(values) or (rising and len(table.names) == 2)
    if role not in (names.MAYBE_TIME, names.PART):
        return False
    if names.words_of(name) == "x":
        spatial = "z" in map(names.words_of, table.names) or table.options.layout == "channels"
        if spatial and ("z" in map(names.words_of, table.names) or not is_even(values)):
            return False
    if is_epoch(values) or (rising and (column == 0 or is_even(values))):
        return True
    keys = table.find("id") or [at for at in range(len(table.names)) if at != column and _may_group(table, at)]
    groups = table.groups(keys)
    if groups is not None and groups.max() < len(table) / 2 and rises(values, groups) and not rising:
        return True
    # A count such as "t" or "step" may stand in any order, if its values form a grid.
    counts = role == names.PART or name == "t" or name.lower() in ("step", "cycle", "frame", "tick", "period")
    distinct = np.unique(values)
    return counts and is_even(distinct) and (len(distinct) == len(table) or name == "t" or bool(keys))


def _may_group(table: Table, column: int) -> bool:
    named = table.roles[column] in (names.KEY, names.MAYBE_KEY, names.CASE)
    return named or (table.kinds[column] == WORD and table.roles[column] is None)


def restates_time(table: Table, column: int, times: Any) -> bool:
    """Whether a column of numbers is the time over again: an epoch, a decimal year, or the time elapsed."""
    role = table.roles[column]
    if not table.headed and times is not None and times.dtype.kind == "f" and (table.numbers(column) == times).all():
        return True
    if role not in (names.TIME, names.MAYBE_TIME) and (times is None or times.dtype.kind != "M"):
        return False
    values = table.numbers(column)
    if role == names.TIME and table.options.time != NONE and (times is None or rises(values, None)):
        return True
    if role == names.TIME and is_epoch(values):
        return True
    if times is None:
        return False
    if role in (names.TIME, names.MAYBE_TIME) and len(values) > 2:
        with np.errstate(all="ignore"):  # a constant column gives NaN
            if np.corrcoef(ticks(times) - ticks(times)[0], values)[0, 1] > 1 - 1e-6:
                return True
    if is_local(times) and table.is_whole(column) and _is_part_of(values, times):
        return True
    if times.dtype.kind != "M" or not (values[0] > 1.7e7 or 1700 < values[0] < 2200):
        return False
    days = ticks(times) / (24 * ticks_per_hour(times))
    if values[0] < 2200:
        years = 1970 + days / 365.2425
        return bool(0 < np.ptp(values) < 2 * np.ptp(years) and (np.abs(years - values) < 0.1).all())
    if not is_dated(table, column):
        return False
    own = read_times(table, [column])
    return bool((np.abs(ticks(own) / (24 * ticks_per_hour(own)) - days) < 32).all())


def _is_part_of(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether whole numbers are the month, the day or the hour of the times, and are seen to start again."""
    if not 0 <= values[0] <= 366:
        return False
    for unit, within in (("M", "Y"), ("D", "M"), ("D", "Y"), ("h", "D")):
        for rows in (slice(20), slice(None)):
            dates = times[rows].astype(f"M8[{unit}]")
            part = (dates - dates.astype(f"M8[{within}]")).astype(np.int64) + (unit != "h")
            if (part != values[rows]).any():
                break
        else:
            return bool((np.diff(part) < -10).any())
    return False
