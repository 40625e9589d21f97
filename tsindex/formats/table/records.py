"""Cutting a table into Records: propose a Description, check it, and read by it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument, hint
from tsindex.formats.cells import BLANK, CLOCK, DATE, NUMERIC, WORD, BadCell, kind_of
from tsindex.formats.dates import parse_clock, parse_dates
from tsindex.formats.description import Description
from tsindex.formats.numbers import trimmed
from tsindex.formats.options import NONE, refuse_options, shown
from tsindex.formats.sources import Entry, Source, distinct_names
from tsindex.formats.table.checks import check_columns, check_keys, check_repeats
from tsindex.formats.table.columns import Table, is_text
from tsindex.formats.table.names import INDEX
from tsindex.formats.table.pairs import column_pairs
from tsindex.formats.table.proposal import propose_columns, propose_rows
from tsindex.formats.table.repeats import Repeats
from tsindex.formats.table.time_columns import time_columns
from tsindex.formats.table.times import read_times
from tsindex.records import Record
from tsindex.validate.order import chronological


def table_records(source: Source, table: Table) -> Iterator[Record]:
    """The Records of a table, in the layout that the options name or that is plain to see."""
    return source.records(table_entries(source, table))


def table_entries(source: Source, table: Table) -> Iterator[Entry]:
    layout = table.options.layout
    if layout == "lines":
        raise InputError(argument("layout"), " 'lines' is for text files")
    if blocks := column_pairs(table):
        return _pairs(source, table, blocks)
    time = [] if layout in ("rows", "ucr") else time_columns(table)
    if description := propose_rows(table, bool(time)):
        source.how = description
        return _rows(source, table, description)
    return _columns(source, table, time)


def _columns(source: Source, table: Table, time: list[int], titled: bool = False) -> Iterator[Entry]:
    """A table with a sample in each row. With `titled`, a lone column of values is named as several would be."""
    table, times = _with_times(source, table, time)
    source.how = description = propose_columns(table, time, times)
    keys, values, events = description.id, description.columns, description.layout == "events"
    for column in keys + (values if events else ()):
        codes, words = table.codes(column)
        if "" in words:
            rows = _without_bad_rows(source, table, codes == words.index(""), column, "has nothing")
            yield from _columns(source, rows, time, titled)
            return
    groups = table.groups(keys)
    check_columns(table, description, times, groups)
    order = chronological(times, groups)
    if events:
        codes, words = table.codes(values[0])
        arrays = [np.array(words, object)[codes]]
    else:
        arrays, order = _samples(table, description, times, groups, order)
    if not table.options.columns:
        used = {*time, *keys, *values, description.label, description.quality}
        unused = [column for column in range(len(table.names)) if column not in used]
        unused = [at for at in unused if table.roles[at] != INDEX and (table.headed or table.kinds[at] != BLANK)]
        source.left_out += [table.names[column] for column in unused]
    yield from _cut(source, table, description, arrays, times, order, titled or len(values) > 1)


def _cut(
    source: Source, table: Table, description: Description, arrays: list[Any], times: Any, order: Any, titled: bool
) -> Iterator[Entry]:
    """Take the rows of `order`, or all, and cut them into a sequence for each id and each of `arrays`."""
    keys, values, events = description.id, description.columns, description.layout == "events"
    groups = table.groups(keys)
    if order is not None:
        arrays = [array[order] for array in arrays]
        times = None if times is None else times[order]
        groups = None if groups is None else groups[order]
    edges = [0, len(arrays[0])] if groups is None else [0, *np.cumsum(np.bincount(groups)).tolist()]
    titles = distinct_names([table.names[column] or str(column) for column in values])
    for start, end in pairwise(edges):
        row = start if order is None else int(order[start])
        meta = {table.names[column]: table.name_at(column, row) for column in keys}
        key = list(meta.values()) if len(edges) > 2 else []
        if description.label is not None:
            meta["label"] = table.name_at(description.label, row)
        own_times = None if times is None else times[start:end]
        parts = [array[start:end] for array in arrays]
        if events:
            yield _joined(key), parts[0].tolist(), own_times, meta
        elif description.layout == "channels":
            yield _joined(key), np.column_stack(parts), own_times, meta, titles if table.headed else None
        else:
            for title, part in zip(titles, parts, strict=True):
                name = _joined([*key, title] if titled else key)
                if part[0] != part[0] and np.isnan(part).all():
                    source.left_out.append(str(name or title))
                else:
                    yield name, part, own_times, {**meta, "column": title} if titled else meta


def _samples(
    table: Table, description: Description, times: Any, groups: np.ndarray | None, order: np.ndarray | None
) -> tuple[list[np.ndarray], np.ndarray | None]:
    """The columns of values, with NaN for bad samples, and `order` without the rows that repeat another."""
    options = table.options
    arrays = [table.numbers(column) for column in description.columns]
    if description.quality is not None:
        codes, words = table.codes(description.quality)
        good = np.array([str(word) in options.good for word in words])[codes]
        arrays = [np.where(good, values, np.nan) for values in arrays]
    arrays, order = without_repeats(table, description, arrays, times, groups, order)
    check_keys(table, description, order)
    return arrays, order


def without_repeats(
    table: Table, description: Description, arrays: list[np.ndarray], times: Any, groups: Any, order: Any
) -> tuple[list[np.ndarray], np.ndarray | None]:
    """The values with rows of one time merged, and `order` without the others. Refuses rows that contradict."""
    if times is None or table.options.repeats == "keep" or not (repeats := Repeats(times, groups)):
        return arrays, order
    rows = np.arange(len(table)) if order is None else order
    if table.options.repeats == "last":
        merged = np.ones(len(repeats.starts), bool)
    else:
        back = times[rows[1:]] < times[rows[:-1]]
        within = True if groups is None else np.diff(groups[rows]) == 0
        reset = times.dtype.kind != "M" and bool((back & within).any())
        check_repeats(table, description, repeats, repeats.conflicts(arrays), reset)
        merged = repeats.copies(arrays) & (not reset)
    dropped, arrays = repeats.merge(merged, arrays)
    return arrays, rows[~np.isin(rows, dropped)]


def _with_times(source: Source, table: Table, time: list[int]) -> tuple[Table, Any]:
    """The table without its rows that have no time, and the time of each row."""
    if not time:
        return table, None
    column = time[0]
    if is_text(table.columns[column]) or not table.is_missing(column).any():
        try:
            return table, read_times(table, time)
        except InputError:
            kind = table.kinds[column]
            timeless = table.is_missing(column)
            if kind != WORD and is_text(table.columns[column]) and not table.options.date_format:
                timeless = table.parsed(column, lambda words: np.array([kind_of(word) != kind for word in words]))
            if not timeless.any() or timeless.all():
                raise
    else:
        timeless = table.is_missing(column)
    others = [table.is_missing(at) for at, role in enumerate(table.roles) if role != INDEX]
    empty = np.logical_and.reduce(others)
    if (timeless & ~empty).any():
        table = _without_bad_rows(source, table, timeless & ~empty, column, "has no time")
    else:
        table = table.with_rows(np.flatnonzero(~timeless))
    return _with_times(source, table, time)


def _without_bad_rows(source: Source, table: Table, bad: np.ndarray, column: int, fault: str) -> Table:
    row = int(bad.argmax())
    if not table.options.skip_bad_rows:
        cell = table.name_at(column, row)
        cause = f"{table.location(row)} {fault} in column {shown(table.names[column])}"
        cause += f", but {shown(cell)}" if cell != "" else ""
        raise InputError(cause, ". Correct it, or leave out such rows with ", hint(skip_bad_rows=True))
    source.leave_out_rows(int(bad.sum()))
    return table.with_rows(np.flatnonzero(~bad))


def _pairs(source: Source, table: Table, blocks: list[list[int]]) -> Iterator[Entry]:
    """Each block of columns as a table of its own."""
    refuse_options({"id", "label", "quality"}.intersection(table.options.for_columns), "pairs of columns")
    chosen = table.find("columns")
    titles = dict(enumerate(distinct_names(table.names)))
    time: list[int] = []
    values: list[int] = []
    for block in blocks:
        wanted = tuple(titles[column] for column in block if column in chosen)
        if chosen and not wanted:
            continue
        options = replace(table.options, layout="wide", time=(titles[block[0]],), id=NONE, columns=wanted)
        part = table.with_columns(block, [titles[column] for column in block], options)
        lead = [0, 1] if part.kinds[:2] == [DATE, CLOCK] else [0]
        yield from _columns(source, part, lead, titled=True)
        assert isinstance(source.how, Description)
        time += [block[column] for column in lead]
        values += [block[column] for column in source.how.columns]
    source.how = Description(
        "pairs", tuple(table.names), tuple(time), (), tuple(values), header=table.headed, separator=table.separator
    )


def _joined(key: list[Any]) -> Any:
    return None if not key else key[0] if len(key) == 1 else "/".join(map(str, key))


def _rows(source: Source, table: Table, description: Description) -> Iterator[Entry]:
    """A table with a series in each row."""
    matrix = np.column_stack([table.numbers(column) for column in description.columns])
    times = _heading_times(table, description.named(description.columns))
    if (order := chronological(times, None)) is not None:
        matrix, times = matrix[:, order], times[order]
    used = {*description.columns, description.label}
    unused = [column for column in range(len(table.names)) if column not in used and table.roles[column] != INDEX]
    described = {table.names[at]: at for at in unused if table.headed and table.kinds[at] not in (BLANK, NUMERIC)}
    if description.label is not None:
        described["label"] = description.label
    labels = table.row_labels or range(len(table))
    for row, values in enumerate(matrix):
        key = _joined([table.name_at(column, row) for column in description.id]) if description.id else labels[row]
        if not len(values := trimmed(values)):
            source.left_out.append(str(key))
            continue
        meta = {name: table.name_at(column, row) for name, column in described.items()}
        yield key, values, None if times is None else times[: len(values)], meta


def _heading_times(table: Table, headings: list[str]) -> Any:
    """The times of a table whose columns are named by dates, years or times of day."""
    kinds = {kind_of(name) for name in headings} if table.headed else {WORD}
    try:
        if kinds == {DATE}:
            return parse_dates(headings, table.options)
        if kinds == {CLOCK}:
            return np.unwrap(parse_clock(headings), period=86400)
    except BadCell as error:
        raise InputError("in the header, ", error.message) from None
    if kinds == {NUMERIC} and all(len(name) == 4 and name.isdecimal() for name in headings):
        return np.array(headings, np.int64)
    return None
