"""Proposing a Description of a table, from the options, the names of its columns and what they hold."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from tsindex.errors import InputError, Message, argument, hint, message
from tsindex.formats.cells import BLANK, CLOCK, DATE, NUMERIC, WORD, kind_of
from tsindex.formats.description import Description
from tsindex.formats.options import NONE, listed, refuse_options
from tsindex.formats.sources import NoSamples
from tsindex.formats.table import names
from tsindex.formats.table.columns import Table
from tsindex.formats.table.keys import IDS, key_columns
from tsindex.formats.table.matrix import block_layout, either_way
from tsindex.formats.table.time_columns import restates_time, unnamed_parts
from tsindex.formats.table.times import six_digit_orders
from tsindex.validate.order import rises, ticks

_SAMPLE_ROWS = 120  # that tell whether series run along the rows


def _described(table: Table, layout: str, time: list[int], keys: list[int], values: list[int]) -> Description:
    label, quality = (next(iter(table.find(option)), None) for option in ("label", "quality"))
    columns = tuple(time), tuple(keys), tuple(values), label, quality
    return Description(layout, tuple(table.names), *columns, table.headed, table.separator)


def propose_rows(table: Table, timed: bool) -> Description | None:
    """The description of a table with a series in each row, or None if it is not one."""
    options, layout = table.options, table.options.layout
    if layout in ("rows", "ucr"):
        refuse_options({"time", "quality"}.intersection(options.for_columns), "a series per row")
    elif layout or {"time", "quality"}.intersection(options.for_columns) or (timed and len(table.names) < 12):
        return None
    keys = table.find("id")
    labels = table.find("label") or ([0] if layout == "ucr" else [])
    labels = labels or [column for column, role in enumerate(table.roles) if role == names.LABEL][:1]
    values = table.find("columns") or [
        column
        for column, kind in enumerate(table.kinds)
        if column not in keys + labels
        and (kind == NUMERIC or (kind == BLANK and table.names[column]))
        and not _is_bookkeeping(table, column, None)
    ]
    while values and table.kinds[values[-1]] == BLANK and not table.headed:
        values.pop()
    headings = [table.names[column] for column in values]
    if not labels and not options.columns and headings[-1:] in (["target"], ["y"]) and _numbered(headings[:-1]):
        labels = [values.pop()]
        headings.pop()
    if not layout and len(values) < 2:
        return None
    others = sorted(set(range(len(table.names))).difference(values, labels))
    words = [column for column in others if table.kinds[column] in (WORD, DATE) or table.roles[column] in IDS]
    unique = [column for column in words if table.count(column) == len(table)] if options.id != NONE else []
    if not layout and not _holds_rows(table, values, timed, bool(labels), unique):
        return None
    if not values:
        raise InputError(f"found no columns of numbers among {listed(table.names)}")
    if not table.headed and not (labels or keys or unique):
        labels = words[:1]
    return replace(_described(table, "rows", [], keys or unique[:1], values), label=next(iter(labels), None))


def _holds_rows(table: Table, values: list[int], timed: bool, labelled: bool, unique: list[int]) -> bool:
    """Whether the names and the shape of a table say that each row is a series. Raises if they leave it open."""
    headings = [table.names[column] for column in values]
    if table.headed and all(kind_of(name) in (DATE, CLOCK) or re.fullmatch(r"(19|20)\d\d", name) for name in headings):
        return True
    numbered = _numbered(headings)
    broad = len(values) >= max(16, len(table))
    if timed:
        return table.headed and broad and len(values) >= 24 and all(kind_of(name) == NUMERIC for name in headings)
    if numbered and (broad or unique or (labelled and len(values) >= 16)):
        top = np.column_stack([table.numbers(column)[:_SAMPLE_ROWS] for column in values])
        if unique or block_layout(top) != "wide":
            return True
    unnamed = numbered and (headings[0].isdecimal() or len(values) >= (4 if labelled else 32))
    led_by_names = unique[:1] == [0] and table.roles[0] is None and not table.options.time
    chosen = table.options.columns and not table.headed
    if (unnamed or led_by_names) and not table.find("id") and not chosen:
        leading = [table.numbers(column) for column in values[:2]] if values[:2] == [0, 1] else []
        raise either_way(
            f"a table of {len(table):,} rows and {len(values):,} columns with no times",
            leading,
            *_likely_ways(table, values),
        )
    return False


def _likely_ways(table: Table, values: list[int]) -> list[Message]:
    """Ways on for a table without names, where its first row or one of its columns stands out."""
    if table.headed or len(table) < 8:
        return []
    try:
        block = np.column_stack([table.numbers(column) for column in values]).astype(np.float64)
    except InputError:
        return []
    ways = []
    low, high = block[1:].min(axis=0), block[1:].max(axis=0)
    if (np.maximum(low - block[0], block[0] - high) > high - low).mean() > 0.5:
        ways.append(message(hint(header=True, layout="wide"), " if its first row is a header of numbers, "))
    if len(parts := unnamed_parts(table, values[:1], short_years=True)) > 2:
        ways.append(message(hint(time=parts), " if those columns are the parts of a date, "))
    for column, cells in zip(values, block.T, strict=True):
        if table.is_whole(column) and cells.max() > 1e5 and "ymd" in six_digit_orders(cells):
            return [*ways, message(hint(time=column, date_format="%y%m%d"), " if that column holds dates, ")]
        if rises(cells, None):
            return [*ways, message(hint(time=column), " if that column is the time, ")]
    return ways


def _numbered(headings: list[str]) -> bool:
    """Whether the names differ only in a number, as t1, t2, t3 do, and are not those of instruments."""
    if headings and re.match(r"ch|sensor|eeg|emg|lead|meter|probe|series", headings[0], re.I):
        return False
    return len({re.sub(r"[\d.]+", "0", name) for name in headings}) == 1 and bool(re.search(r"\d", headings[0]))


def propose_columns(table: Table, time: list[int], times: Any) -> Description:
    """The description of a table whose rows are samples."""
    options, layout = table.options, table.options.layout
    keys, chosen = table.find("id"), table.find("columns")
    taken = time + keys + table.find("label") + table.find("quality")
    numeric = [column for column, kind in enumerate(table.kinds) if kind == NUMERIC and column not in taken]
    values = chosen or [column for column in numeric if not _is_bookkeeping(table, column, times)]
    if not values and WORD not in table.kinds:
        values = [column for column in numeric if table.roles[column] in (None, names.COUNTER, names.MAYBE_TIME)][-1:]
    if not chosen and len(values) > 1:
        values = [at for at in values if table.roles[at] != names.QUALITY or not table.is_whole(at)] or values
    if chosen:
        of_tokens = len(chosen) == 1 and table.kinds[chosen[0]] == WORD and not options.missing
    else:
        of_tokens = not values or (names.CASE in table.roles and names.ACTIVITY in table.roles)
    if layout == "events" or (layout is None and of_tokens):
        return _propose_events(table, time, taken)
    if not values:
        raise _no_values(table, taken)
    if not options.id and layout not in ("series", "wide"):
        keys = key_columns(table, taken + chosen, values, times)
        values = [column for column in values if column not in keys]
    if layout == "long" and not keys:
        raise InputError("name the column that tells the sequences apart with ", argument("id"))
    if layout == "series" and len(values) > 1:
        cause = f"it has several columns of numbers ({listed(table.names[column] for column in values)}). Pick one"
        raise InputError(cause, ", as in ", hint(columns=table.references(values[:1])))
    if layout != "channels":
        layout = "long" if keys else "series" if len(values) == 1 else "wide"
    return _described(table, layout, time, keys, values)


def _is_bookkeeping(table: Table, column: int, times: Any) -> bool:
    """Whether a column of numbers counts the rows, names their sequence or repeats their time."""
    role = table.roles[column]
    if len(table.names) == 1:
        return False
    if role in IDS:
        return "." not in str(table.name_at(column, 0))  # the drain current "Id" is no id
    if role == names.INDEX:
        return table.is_whole(column) and (column == 0 or bool(table.names[column]) or not table.typed_by_hand)
    if table.options.layout in ("rows", "ucr"):
        return False
    if role == names.PART:
        return table.is_whole(column)
    may_count = names.names_counter(table.names[column])
    if may_count or (times is not None and (role == names.MAYBE_TIME or not table.headed) and len(table.names) > 2):
        values = table.numbers(column)
        if table.is_whole(column) and len(values) > (1 if may_count else 7):
            steps = np.diff(values.astype(np.float64))
            by_one = (
                steps * np.sign(np.diff(ticks(times))) == 1
                if times is not None and not may_count
                else np.abs(steps) == 1
            )
            # A sensor's counter rises too, but not by one in every row.
            if names.words_of(table.names[column]) == "counter":
                return bool(by_one.all())
            if by_one.mean() > (0.8 if may_count else 0.95):
                return True
            if may_count and table.count(column) == len(table) == np.ptp(values) + 1:
                return True
    return restates_time(table, column, times)


def _propose_events(table: Table, time: list[int], taken: list[int]) -> Description:
    options, roles = table.options, table.roles
    refuse_options([name for name in ("quality", "repeats") if getattr(options, name)], "an event log")
    keys, activity = table.find("id"), table.find("columns")
    free = [
        column
        for column, kind in enumerate(table.kinds)
        if column not in taken + activity and kind not in (BLANK, DATE) and roles[column] != names.INDEX
    ]
    open_id = not options.id
    if open_id:
        for role in (names.CASE, names.KEY, names.MAYBE_KEY):
            named = (at for at in free if roles[at] == role and (role == names.CASE or table.count(at) < len(table)))
            keys = keys or list(named)[:1]
    free = [column for column in free if column not in keys]
    activity = activity or [column for column in free if roles[column] == names.ACTIVITY][:1]
    free = [column for column in free if column not in activity]
    if open_id and not keys and (len(free) == 1 if activity else len(free) == 2 and (taken or options.layout)):
        keys = [free.pop(0)]
        if table.count(keys[0]) == len(table) > 2 and not options.layout:
            raise _no_values(table, taken)  # no case would have two events
    if not activity and len(free) == 1 and (keys or options.layout):
        activity = [free.pop()]
    if len(activity) != 1:
        raise _no_values(table, taken + keys)
    if free and open_id and not keys and not options.layout:
        case = hint(id=table.references([min(free, key=table.count)]))
        raise InputError("name the column of cases, as in ", case, ", or read all rows as one with ", hint(id="none"))
    return _described(table, "events", time, keys, activity)


def _no_values(table: Table, taken: list[int]) -> InputError:
    words = [column for column, kind in enumerate(table.kinds) if kind == WORD and column not in taken]
    words = [column for column in words if not table.is_missing(column).any()]
    way_on: Message = message("Name it with ", argument("columns"))
    if words:
        example = hint(layout="events", columns=table.references(words[-1:]))
        way_on = message("For sequences of tokens name their column, as in ", example)
    error = NoSamples if BLANK in table.kinds else InputError
    return error(f"found no column of values among {listed(table.names)}. ", way_on)
