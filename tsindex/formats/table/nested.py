"""Rows that each hold a whole sequence, as a list: in JSON, Parquet or a DataFrame."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument
from tsindex.formats.cells import NUMERIC, kind_of_column
from tsindex.formats.description import Description
from tsindex.formats.numbers import mark_missing, parse_numbers, settle_mark
from tsindex.formats.options import NONE, Options, listed, refuse_options, shown
from tsindex.formats.sources import Entry, Source
from tsindex.formats.table import Table, names, table_entries
from tsindex.formats.table.columns import column_of, table_of_items
from tsindex.formats.table.records import without_repeats
from tsindex.formats.table.time_columns import time_columns
from tsindex.formats.table.times import is_dated, read_times
from tsindex.records import Record
from tsindex.validate.order import chronological, is_even

_VALUE_NAMES = ("values", "value", "target", "data", "series", "sequence", "tokens", "events", "text")
_TIME_NAMES = ("t", "timestamps", "dates")
_STRING_NAMES = ("values", "sequence", "seq", "text")
_LEAST_PAIRS = 8  # in which even steps show that the first number is a time


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def holds_sequence(item: Any) -> bool:
    """Whether a JSON value is a whole sequence, and not one row of a table."""
    if not isinstance(item, dict):
        return isinstance(item, list | str)
    if any(isinstance(item.get(name), str) and kind_of_column([item[name]]) != NUMERIC for name in _STRING_NAMES):
        return not any(names.role_of(name) == names.TIME for name in item)
    lists = {name: value for name, value in item.items() if isinstance(value, list) and value}
    if any(names.role_of(name) == names.TIME for name in item.keys() - lists.keys()):
        return any(name in _VALUE_NAMES or len(value) > 4 for name, value in lists.items() if _is_numeric(value))
    return any(
        name in _VALUE_NAMES or _is_numeric(value) or timed_table(value, Options()) for name, value in lists.items()
    )


def timed_table(items: Any, options: Options) -> Table | None:
    """A list of rows that each have a time, such as [time, value] pairs, as a Table. None for any other list."""
    if not is_list(items) or not len(items) or not (is_list(items[0]) or isinstance(items[0], dict)):
        return None
    if not all(isinstance(item, type(items[0])) for item in items) or not len(items[0]):
        return None
    if is_list(items[0]) and len(set(map(len, items))) > 1:
        return None
    table = table_of_items(((f"sample {at}", item) for at, item in enumerate(items)), options)
    if table.headed:
        return table if time_columns(table) else None
    dated = [column for column in (0, 1)[: len(table.names)] if len(table.names) > 1 and is_dated(table, column)]
    if not dated and len(table.names) == 2 and len(table) >= _LEAST_PAIRS and table.kinds[0] == NUMERIC:
        dated = [0] if options.layout != "channels" and is_even(table.numbers(0)) else []
    if not dated or (dated[0] == 1 and len(table.names) > 2):
        return None
    if len(table.names) > 3 and all(is_dated(table, column) for column in (1, 2, 3)):
        return None  # rows of values that are as large as times since 1970
    return replace(table, options=replace(options, time=(str(dated[0]),)))


def object_records(
    source: Source, items: Iterable[tuple[str, Any]], labels: list[int] | None = None
) -> Iterator[Record]:
    """Records from lists, strings or dicts of fields, each given with its place in the file and perhaps a label."""
    refuse_options({"quality"}.intersection(source.options.for_columns), "a sequence per row")
    refuse_options(["layout"] * (source.options.layout in ("lines", "pairs", "ucr")), "a sequence per row")

    def entries() -> Iterator[Entry]:
        for row, (location, item) in enumerate(items):
            fields = item if isinstance(item, dict) else {"values": item}
            try:
                yield from _entries(source, labels[row] if labels else row, fields)
            except InputError as error:
                raise InputError(f"{location}: ", error.message) from None
        source.how = "a sequence per row"

    return source.records(entries())


def _entries(source: Source, row: int, item: dict[str, Any]) -> Iterator[Entry]:
    options = source.options
    for option in options.for_columns:
        for name in (options.label,) if option == "label" else getattr(options, option):
            if name not in item or (option == "time" and not is_list(item[name])):
                raise InputError(argument(option), f" names {shown(name)}, which is not among {listed(item)}")
    time = _time_field(item, options)
    chosen = list(options.columns) or _value_fields(item, time)
    keys = [] if options.id == NONE else list(options.id) or _key_fields(item, chosen)
    parts = [_plain(item[name]) for name in keys] or [row]
    key = parts[0] if len(parts) == 1 else "/".join(map(str, parts))
    meta = {name: _plain(value) for name, value in item.items() if name not in (*chosen, time, *keys, "channels")}
    if isinstance(meta.get("meta"), dict):
        meta.update(meta.pop("meta"))
    if options.label in meta:
        meta["label"] = meta.pop(options.label)
    found = list(_sequences(source, item, chosen, time))
    if len(found) == 1:
        yield key, *found[0][1:3], meta, found[0][3] or _plain(item.get("channels"))
        return
    for name, values, times, channels in found:
        yield f"{key}/{name}", values, times, {**meta, "column": name}, channels


def _time_field(item: dict[str, Any], options: Options) -> str | None:
    if options.time:
        return None if options.time == NONE else options.time[0]
    lists = [name for name, value in item.items() if is_list(value) and len(value) and name not in options.columns]
    named = [name for name in lists if name in _TIME_NAMES or names.role_of(name) == names.TIME]
    # A list of dates or of rising epochs beside other lists is their time, whatever its name.
    for name in () if named or len(lists) < 2 else lists:
        if not is_list(item[name][0]) and name not in _VALUE_NAMES:
            table = Table([name], [column_of(list(item[name]))], options)
            if is_dated(table, 0) and chronological(read_times(table, [0]), None) is None:
                return name
    return next(iter(named), None)


def _value_fields(item: dict[str, Any], time: str | None) -> list[str]:
    lists = [name for name, value in item.items() if is_list(value) and name not in (time, "channels")]
    usual = [name for name in _VALUE_NAMES if name in lists]
    numeric = [name for name in lists if _is_numeric(item[name])]
    strings = [name for name in _STRING_NAMES if isinstance(item.get(name), str)]
    tables = [name for name in lists if len(item[name]) and isinstance(item[name][0], dict)]
    tables = [name for name in tables if timed_table(item[name], Options())] or tables[:1]
    if chosen := usual[:1] or numeric or strings[:1] or tables or lists[:1]:
        return chosen
    raise InputError(f"none of its fields ({listed(item)}) is a list of values. Name one with ", argument("columns"))


def _key_fields(item: dict[str, Any], chosen: list[str]) -> list[str]:
    plain = [name for name, value in item.items() if isinstance(value, str | int | np.integer) and name not in chosen]
    named = [name for name in plain if names.role_of(name) == names.KEY]
    return named[:1] or [name for name in plain if name in ("name", "target")][:1]


def _sequences(source: Source, item: dict[str, Any], chosen: list[str], time: str | None) -> Iterator[Entry]:
    """The name, the values, the times and the channels of each sequence in the chosen fields."""
    options = source.options
    layout = "channels" if options.layout == "channels" or "channels" in item else None
    inner = replace(options, time=(), id=(), columns=(), label=None, layout=layout)
    tables = {name: timed_table(item[name], inner) for name in chosen if not (time or options.time)}
    for name, table in tables.items():
        if table is not None:
            for key, values, times, _, *channels in table_entries(source, table):
                title = name if key is None else key if len(chosen) == 1 else f"{name}/{key}"
                yield title, values, times, next(iter(channels), None)
    chosen = [name for name in chosen if tables.get(name) is None]
    arrays = [_values(item[name], options) for name in chosen]
    if (time or options.layout == "channels") and len({*map(len, arrays), *([len(item[time])] if time else [])}) > 1:
        raise InputError(f"the lists {listed([time, *chosen] if time else chosen)} differ in length")
    times = None
    if time:
        arrays, times = _in_order(
            Table([time], [column_of(list(item[time]))], options, location="time {}".format), arrays
        )
    if options.layout == "channels" and len(arrays) > 1:
        yield None, np.column_stack(arrays), times, chosen
    else:
        yield from ((name, values, times, None) for name, values in zip(chosen, arrays, strict=True))


def _in_order(table: Table, arrays: list[Any]) -> tuple[list[Any], Any]:
    """Sequences and the times in the one column of `table`, in order of time. Numbers have one value for each time."""
    times = read_times(table, [0])
    order = chronological(times, None)
    if all(isinstance(each, np.ndarray) for each in arrays):
        channels = [channel for each in arrays for channel in each.reshape(len(each), -1).T]
        merged, order = without_repeats(table, Description("series", time=(0,)), channels, times, None, order)
        if merged is not channels:
            rest = iter(merged)
            arrays = [np.column_stack(list(islice(rest, each[0].size))).reshape(each.shape) for each in arrays]
    if order is None:
        return arrays, times
    return [each[order] if isinstance(each, np.ndarray) else [each[at] for at in order] for each in arrays], times[
        order
    ]


def _is_numeric(items: Any) -> bool:
    return any(item is not None and not isinstance(item, str | dict | bool) for item in items[:20])


def _values(items: Any, options: Options) -> Any:
    """A list as numbers, (time, channels) numbers or tokens. A string stays one."""
    missing = options.missing
    if not isinstance(items, str) and not is_list(items):
        raise InputError(f"{shown(items)} is not a list of values")
    if not len(items):
        raise InputError("its sequence is empty. Remove it")
    if isinstance(items, str):
        return items
    if isinstance(items, np.ndarray) and items.dtype.kind in "iuf":
        return mark_missing(items, missing)
    types = set(map(type, items))
    if types == {str} and kind_of_column(list(items), missing) != NUMERIC:
        return list(items)
    if types == {np.str_}:
        return items.tolist()
    if str in types:
        cells = ["" if item is None else str(item) for item in items]
        return parse_numbers(cells, options.decimal or settle_mark(cells, None, True), missing, options.unit)
    try:
        values = np.array(list(items), np.float64)
    except (ValueError, TypeError, OverflowError):
        values = np.empty(())
    if values.ndim not in (1, 2):
        raise InputError("its values are neither numbers, rows of numbers of one length, nor words")
    return mark_missing(values, missing)


def _plain(value: Any) -> Any:
    """A field as JSON data."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.astype(str).tolist() if value.dtype.kind in "Mm" else value.tolist()
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    if is_list(value):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
