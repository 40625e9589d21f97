"""Deciding how the columns of a table make up sequences."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats import names
from tsindex.formats.cells import BLANK, DATE, NUMERIC, WORD, kind_of, spread
from tsindex.formats.options import listed, option, shown
from tsindex.formats.table import Table
from tsindex.formats.timeline import chronological, ticks

_IDS = (names.KEY, names.CASE)


@dataclass
class Plan:
    """A layout, and the positions of the columns that play each part in it."""

    layout: str
    values: list[int]
    keys: list[int] = field(default_factory=list)
    label: int | None = None


def rows_or_columns(shape: str) -> InputError:
    """The error for a block of numbers that can be read either way."""
    return InputError(
        f"{shape} can be read in more than one way. Give {option('layout', 'rows')} for a series per row, "
        "'ucr' if each row starts with a label, 'wide' for a series per column, or 'channels' for one recording"
    )


def plan_rows(table: Table, timed: bool) -> Plan | None:
    """The plan for a table with a series in each row, or None if it is not one."""
    options = table.options
    if options.layout not in (None, "rows", "ucr") or (timed and not options.layout and len(table.names) < 12):
        return None
    keys = table.find(options.id, "id")
    labels = table.find(() if options.label is None else (options.label,), "label")
    if options.layout == "ucr":
        labels = labels or [0]
    labels = labels or [column for column, role in enumerate(table.roles) if role == names.LABEL][:1]
    values = _value_columns(table, keys + labels, blank_too=True)
    while values and table.kinds[values[-1]] == BLANK and not table.headed:
        values.pop()
    headings = [table.names[column] for column in values]
    if not labels and not options.columns and headings[-1:] in (["target"], ["y"]) and _numbered(headings[:-1]):
        labels, headings = [values.pop()], headings[:-1]
    words = [
        column
        for column, kind in enumerate(table.kinds)
        if column not in values + labels and (kind in (WORD, DATE) or table.roles[column] in _IDS)
    ]
    distinct = [column for column in words if len(table.codes(column)[1]) == len(table)]
    if not options.layout:
        if len(values) < 2 or (timed and not (table.headed and all(kind_of(name) != WORD for name in headings))):
            return None
        numbered, broad = _numbered(headings), len(values) >= max(16, len(table))
        dated = table.headed and all(kind_of(name) == DATE or re.fullmatch(r"(19|20)\d\d", name) for name in headings)
        if timed and not (dated or (broad and len(values) >= 24)):
            return None
        if not (dated or (numbered and (broad or distinct or (labels and len(values) >= 16)))):
            bare = numbered and (headings[0].isdecimal() or len(values) >= (4 if labels else 32))
            if not keys and (bare or (distinct and table.roles[distinct[0]] is None and distinct[0] == 0)):
                raise rows_or_columns(f"a table of {len(table):,} rows and {len(values):,} columns with no times")
            return None
    if not labels and not table.headed and not keys and words and not distinct:
        labels = words[:1]
    return Plan("rows", values, keys or distinct[:1], labels[0] if labels else None)


def _numbered(headings: list[str]) -> bool:
    """Whether the names differ only in a number, as t1, t2, t3 do, and are not those of instruments."""
    if headings and re.match(r"ch|sensor|eeg|emg|lead|meter|probe|series", headings[0], re.I):
        return False
    return len({re.sub(r"[\d.]+", "0", name) for name in headings}) == 1 and bool(re.search(r"\d", headings[0]))


def plan_columns(table: Table, time: list[int], times: Any) -> Plan:
    """The plan for a table whose rows are samples."""
    options, layout = table.options, table.options.layout
    keys = table.find(options.id, "id")
    labels = table.find(() if options.label is None else (options.label,), "label")
    label = labels[0] if labels else None
    taken = time + keys + labels
    values = _value_columns(table, taken, timed=bool(time))
    if layout == "events" or (layout is None and (not values or _has_activities(table, values))):
        return _plan_events(table, taken, keys, label)
    if not keys and layout not in ("series", "wide"):
        keys = _find_keys(table, taken, values, times)
        values = [column for column in values if column not in keys]
    if not values:
        raise _no_values(table)
    if layout == "long" and not keys:
        raise InputError(f"name the column that tells the sequences apart with {option('id')}")
    if layout == "series" and len(values) > 1:
        raise InputError(
            f"it has several columns of numbers ({listed(table.names[column] for column in values)}). "
            f"Pick one with {option('columns')}"
        )
    if layout != "channels":
        layout = "long" if keys else "series" if len(values) == 1 else "wide"
    return Plan(layout, values, keys, label)


def _value_columns(table: Table, taken: list[int], timed: bool = False, blank_too: bool = False) -> list[int]:
    if table.options.columns:
        return table.find(table.options.columns, "columns")
    return [
        column
        for column, kind in enumerate(table.kinds)
        if column not in taken
        and (kind == NUMERIC or (blank_too and kind == BLANK and table.names[column]))
        and not _is_bookkeeping(table, column, timed)
    ]


def _is_bookkeeping(table: Table, column: int, timed: bool) -> bool:
    """Whether a column of numbers counts the rows, names their sequence or repeats their time."""
    role, name = table.roles[column], table.names[column].lower()
    if len(table.names) == 1 or role is None:
        return False
    if role in _IDS:
        return "." not in str(table.name_at(column, 0))  # the drain current "Id" is no id
    if role == names.PART or role == names.TIME:
        if not timed:
            return table.options.time != ("none",) and table.options.layout not in ("rows", "ucr")
        values = table.numbers(column)
        if role == names.PART:
            return _is_whole(table, column)
        return bool(values.min() > 3e8 or (values[1:] >= values[:-1]).all())
    if role == names.INDEX or name in ("index", "idx", "row"):
        values = table.numbers(column)
        if role == names.INDEX:
            return bool((np.floor(values) == values).all()) and (column == 0 or bool(name))
        return bool((np.abs(np.diff(values.astype(np.float64))) == 1).all())
    return False


def _has_activities(table: Table, values: list[int]) -> bool:
    if table.options.columns:
        return len(values) == 1 and table.kinds[values[0]] == WORD
    return names.CASE in table.roles and names.ACTIVITY in table.roles


def _plan_events(table: Table, taken: list[int], keys: list[int], label: int | None) -> Plan:
    activity = table.find(table.options.columns, "columns")
    free = [
        column
        for column, kind in enumerate(table.kinds)
        if column not in taken + activity and kind not in (BLANK, DATE) and table.roles[column] != names.INDEX
    ]
    for role in (names.CASE, names.KEY, names.MAYBE_KEY):
        repeating = (column for column in free if len(table.codes(column)[1]) < len(table) or role == names.CASE)
        keys = keys or [column for column in repeating if table.roles[column] == role][:1]
    free = [column for column in free if column not in keys]
    activity = activity or [column for column in free if table.roles[column] == names.ACTIVITY][:1]
    free = [column for column in free if column not in activity]
    if not keys and (len(free) == 1 if activity else len(free) == 2 and (taken or table.options.layout)):
        keys, free = free[:1], free[1:]
    activity = activity or (free if len(free) == 1 and (keys or table.options.layout) else [])
    if len(activity) != 1 or (free and not keys and not table.options.layout):
        raise _no_values(table)
    return Plan("events", activity, keys, label)


def _no_values(table: Table) -> InputError:
    return InputError(
        f"found no column of values among {listed(table.names)}. Name it with {option('columns')}; for an "
        f"event log that is the activity, and {option('id')} names the case"
    )


def _find_keys(table: Table, taken: list[int], values: list[int], times: Any) -> list[int]:
    """The columns that tell apart the sequences of a long table, or none."""
    roles = table.roles
    named = (*_IDS, names.MAYBE_KEY)
    candidates = [
        column
        for column, kind in enumerate(table.kinds)
        if column not in taken
        and not (table.options.columns and column in values)
        and (kind == WORD or (roles[column] in named and (column not in values or _is_whole(table, column))))
        and 1 < len(table.codes(column)[1]) < len(table)
    ]
    candidates.sort(key=lambda column: (roles[column] not in _IDS, roles[column] not in named))
    repeats = _repeats(ticks(times), None) if times is not None and (candidates or len(values) > 1) else 0
    if repeats:
        # Take each column that sets apart a good share of the rows that have the same time.
        keys: list[int] = []
        left = repeats
        for column in candidates:
            if (keys or roles[column] not in named) and left < len(table) / 5:
                continue
            if (after := _repeats(ticks(times), table.groups([*keys, column]))) < left * 0.9 or (
                roles[column] in _IDS and not keys
            ):
                keys, left = [*keys, column], after
        if left >= len(table) / 5 and len(values) > 1 and not table.options.columns:
            for column in values:
                few = _is_whole(table, column) and len(table.codes(column)[1]) <= len(table) / 2
                if few and not _repeats(ticks(times), table.groups([*keys, column])):
                    raise _one_or_many(table, column)
        if keys:
            return keys
    for column in candidates:
        if roles[column] in _IDS or (roles[column] in named and table.kinds[column] == WORD):
            return [column]
    for column in candidates:
        codes, words = table.codes(column)
        if table.options.layout == "long" and len(candidates) == 1:
            return [column]
        plain = {str(word).lower() for word in words[:3]} <= {"true", "false", "yes", "no", "on", "off"}
        if roles[column] in (None, names.MAYBE_KEY) and not plain and "" not in words:
            in_blocks = np.count_nonzero(np.diff(codes)) == len(words) - 1
            if np.bincount(codes).min() > 1 and (len(set(values) - {column}) == 1 or in_blocks):
                raise _one_or_many(table, column)
    # The id of a lone sequence, which must not be read as a series of its own.
    return [
        column
        for column, role in enumerate(roles)
        if role in named
        and column not in taken
        and set(values) - {column}
        and not table.options.columns
        and len(words := table.codes(column)[1]) == 1
        and words != [""]
    ][:1]


def _is_whole(table: Table, column: int) -> bool:
    values = spread(table.numbers(column), 1000)
    return bool((np.floor(values) == values).all())


def _repeats(times: np.ndarray, groups: np.ndarray | None) -> int:
    """The number of rows that have the time of an earlier row of their group."""
    if (times[1:] > times[:-1]).all():
        return 0
    if groups is None:
        times = np.sort(times, kind="stable")
        return int(np.count_nonzero(times[1:] == times[:-1]))
    if (order := chronological(times, groups)) is not None:
        times, groups = times[order], groups[order]
    return int(np.count_nonzero((times[1:] == times[:-1]) & (groups[1:] == groups[:-1])))


def _one_or_many(table: Table, column: int) -> InputError:
    return InputError(
        f"column {shown(table.names[column])} may tell several sequences apart. If it does, give "
        f"{option('id', table.names[column])}; if not, {option('layout', 'wide')}"
    )
