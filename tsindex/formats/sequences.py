"""Cutting a table into Records."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats.cells import BLANK, DATE, MISSING, NUMERIC, WORD, BadCell, kind_of
from tsindex.formats.dates import parse_dates
from tsindex.formats.layouts import Plan, plan_columns, plan_rows
from tsindex.formats.names import INDEX
from tsindex.formats.options import listed, option, shown
from tsindex.formats.sources import Source
from tsindex.formats.table import Table
from tsindex.formats.timeline import chronological, read_times, time_columns, untimed_rows
from tsindex.records import Record

PHRASES = {
    "series": "one series",
    "wide": "a series per column",
    "long": "a series per id",
    "rows": "a series per row",
    "ucr": "a series per row, label first",
    "channels": "the channels of one recording",
    "events": "an event log",
}

Entry = tuple[Any, ...]  # the arguments of Source.record


def table_records(source: Source, table: Table) -> Iterator[Record]:
    """The Records of a table, in the layout that the options name or that is plain to see."""
    return source.records(table_entries(source, table))


def table_entries(source: Source, table: Table) -> Iterator[Entry]:
    if table.options.layout == "lines":
        raise InputError(f"{option('layout', 'lines')} is for text files")
    time = [] if table.options.layout in ("rows", "ucr") else time_columns(table)
    if plan := plan_rows(table, bool(time)):
        source.how = PHRASES["rows"]
        return _rows(source, table, plan)
    times = None
    if time:
        table = _without_empty_rows(table, time[0])
        times = read_times(table, time)
    plan = plan_columns(table, time, times)
    parts = {"time": time, "id": plan.keys, "values": plan.values if len(plan.values) == 1 else []}
    named = [f"{part} {listed(table.names[each] for each in at)}" for part, at in parts.items() if at]
    source.how = PHRASES[plan.layout] + (f" ({', '.join(named)})" if named and table.headed else "")
    used = {*time, *plan.keys, *plan.values, plan.label}
    if not table.options.columns:
        unused = [column for column in range(len(table.names)) if column not in used]
        source.left_out += [table.names[column] for column in unused if table.roles[column] != INDEX]
    return _columns(source, table, plan, times)


def trimmed(values: np.ndarray) -> np.ndarray:
    """A row without the NaN that pads it to the length of the longest."""
    if values.dtype.kind != "f" or (len(values) and not np.isnan(values[-1]).all()):
        return values
    present = np.flatnonzero(~np.isnan(values).all(axis=tuple(range(1, values.ndim))))
    return values[: present[-1] + 1 if len(present) else 0]


def _without_empty_rows(table: Table, time: int) -> Table:
    untimed = untimed_rows(table, time)
    if not untimed.any():
        return table
    for row in np.flatnonzero(untimed):
        for cells, role in zip(table.columns, table.roles, strict=True):
            cell = cells[row]
            if role != INDEX and (cell.strip().lower() not in MISSING if isinstance(cell, str) else cell == cell):
                raise InputError(
                    f"{table.place(int(row))} has no time in column {shown(table.names[time])}. "
                    f"Correct it, or read the rows in their order with {option('time', 'none')}"
                )
    return table.keep(np.flatnonzero(~untimed))


def _distinct(names: list[str]) -> list[str]:
    """Names in which a repeat has a number after it."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def _columns(source: Source, table: Table, plan: Plan, times: Any) -> Iterator[Entry]:
    groups = table.groups(plan.keys) if plan.keys else None
    order = chronological(times, groups)
    titles = _distinct([table.names[column] or str(column) for column in plan.values])
    for column in plan.keys + (plan.values if plan.layout == "events" else []):
        codes, words = table.codes(column)
        if "" in words:
            row = int(np.argmax(codes == words.index("")))
            raise InputError(f"{table.place(row)} has nothing in column {shown(table.names[column])}. Fill it in")
    if plan.layout == "events":
        codes, words = table.codes(plan.values[0])
        arrays = [np.array(words, object)[codes]]
    else:
        arrays = [table.numbers(column) for column in plan.values]
    if order is not None:
        arrays = [array[order] for array in arrays]
        times = None if times is None else times[order]
    spans = [(0, len(table))] if groups is None else list(pairwise([0, *np.cumsum(np.bincount(groups)).tolist()]))
    for start, end in spans:
        row = start if order is None else int(order[start])
        meta = {table.names[column]: table.name_at(column, row) for column in plan.keys}
        key = list(meta.values()) if len(spans) > 1 else []
        if plan.label is not None:
            meta["label"] = table.name_at(plan.label, row)
        own_times = None if times is None else times[start:end]
        parts = [array[start:end] for array in arrays]
        if plan.layout == "events":
            yield _joined(key), parts[0].tolist(), own_times, meta
        elif plan.layout == "channels":
            yield _joined(key), np.column_stack(parts), own_times, meta, titles if table.headed else None
        else:
            for title, values in zip(titles, parts, strict=True):
                name = _joined([*key, title] if len(parts) > 1 else key)
                if values[0] != values[0] and np.isnan(values).all():
                    source.left_out.append(str(name or title))
                else:
                    yield name, values, own_times, {**meta, "column": title} if len(parts) > 1 else meta


def _joined(key: list[Any]) -> Any:
    return None if not key else key[0] if len(key) == 1 else "/".join(map(str, key))


def _rows(source: Source, table: Table, plan: Plan) -> Iterator[Entry]:
    if not plan.values:
        raise InputError(f"found no columns of numbers among {listed(table.names)}")
    matrix = np.column_stack([table.numbers(column) for column in plan.values])
    times = _heading_times(table, [table.names[column] for column in plan.values])
    if (order := chronological(times, None)) is not None:
        matrix, times = matrix[:, order], times[order]
    used = {*plan.values, plan.label}
    described = {
        table.names[column]: column
        for column, kind in enumerate(table.kinds)
        if column not in used and table.headed and table.roles[column] != INDEX and kind not in (BLANK, NUMERIC)
    }
    if plan.label is not None:
        described["label"] = plan.label
    for row, values in enumerate(matrix):
        key = _joined([table.name_at(column, row) for column in plan.keys]) if plan.keys else row
        if not len(values := trimmed(values)):
            source.left_out.append(str(key))
            continue
        meta = {name: table.name_at(column, row) for name, column in described.items()}
        yield key, values, None if times is None else times[: len(values)], meta


def _heading_times(table: Table, headings: list[str]) -> Any:
    """The times of a table whose columns are named by dates or years."""
    kinds = {kind_of(name) for name in headings} if table.headed else {WORD}
    if kinds == {DATE}:
        try:
            return parse_dates(headings, table.options)
        except BadCell as error:
            raise InputError(f"in the header, {error}") from None
    if kinds == {NUMERIC} and all(len(name) == 4 and name.isdecimal() for name in headings):
        return np.array(headings, np.int64)
    return None
