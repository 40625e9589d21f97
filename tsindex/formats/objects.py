"""Rows that each hold a whole sequence, as a list: in JSON, Parquet or a DataFrame."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tsindex.errors import InputError
from tsindex.formats import names
from tsindex.formats.cells import NUMERIC, kind_of_column
from tsindex.formats.numbers import blank_out, parse_numbers
from tsindex.formats.options import listed, option, shown
from tsindex.formats.sources import Source
from tsindex.formats.table import Table
from tsindex.formats.timeline import chronological, read_times
from tsindex.records import Record

_VALUE_NAMES = ("values", "value", "target", "data", "series", "sequence", "tokens", "events", "text")
_TIME_NAMES = ("t", "timestamps", "dates")
_STRING_NAMES = ("values", "sequence", "seq", "text")


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def holds_sequence(item: Any) -> bool:
    """Whether a JSON value is a whole sequence, and not one row of a table."""
    if not isinstance(item, dict):
        return isinstance(item, list | str)
    if any(isinstance(item.get(name), str) and kind_of_column([item[name]]) != NUMERIC for name in _STRING_NAMES):
        return not any(names.role_of(name) == names.TIME for name in item)
    lists = {name: value for name, value in item.items() if isinstance(value, list)}
    return any(
        name in _VALUE_NAMES or (value and not isinstance(value[0], str | dict)) for name, value in lists.items()
    )


def object_records(source: Source, items: Iterable[tuple[str, Any]]) -> Iterator[Record]:
    """Records from lists, strings or dicts of fields, each given with its place in the file."""
    source.how = "a sequence per row"

    def entries() -> Iterator[tuple[Any, ...]]:
        for row, (place, item) in enumerate(items):
            try:
                yield from _entries(source, row, item if isinstance(item, dict) else {"values": item})
            except InputError as error:
                raise InputError(f"{place}: {error}") from None

    return source.records(entries())


def _entries(source: Source, row: int, item: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    options = source.options
    for name in (*options.id, *options.columns, *options.time):
        if name not in item and name != "none":
            raise InputError(f"it has no field {shown(name)}, only {listed(item)}")
    lists = [name for name, value in item.items() if is_list(value)]
    timed = [name for name in lists if name in _TIME_NAMES or names.role_of(name) == names.TIME]
    time = [name for name in options.time or timed[:1] if name in lists]
    lists = [name for name in lists if name not in time and name != "channels"]
    usual = [name for name in _VALUE_NAMES if name in lists] or [name for name in lists if _is_numeric(item[name])]
    strings = [name for name in _STRING_NAMES if isinstance(item.get(name), str)]
    chosen = (
        list(options.columns) or (usual[:1] if set(usual) & set(_VALUE_NAMES) else usual) or strings[:1] or lists[:1]
    )
    if not chosen:
        raise InputError(f"none of its fields ({listed(item)}) is a list of values. Name one with {option('columns')}")
    plain = [name for name, value in item.items() if isinstance(value, str | int | np.integer) and name not in chosen]
    keys = options.id or [name for name in plain if names.role_of(name) == names.KEY][:1] or {"name"} & set(plain)
    parts = [_plain(item[name]) for name in keys] or [row]
    key = parts[0] if len(parts) == 1 else "/".join(map(str, parts))
    meta = {name: _plain(value) for name, value in item.items() if name not in (*chosen, *time, *keys, "channels")}
    if isinstance(meta.get("meta"), dict):
        meta.update(meta.pop("meta"))
    if options.label in meta:
        meta["label"] = meta.pop(options.label)
    arrays = [_values(item[name], options.missing) for name in chosen]
    times = order = None
    if time:
        from tsindex.formats.frames import column_of

        times = read_times(Table(time[:1], [column_of(list(item[time[0]]))], options, place="time {}".format), [0])
        order = chronological(times, None)
    if (time or options.layout == "channels") and {len(array) for array in arrays} != {len(item[(time or chosen)[0]])}:
        raise InputError(f"the lists {listed(time + chosen)} differ in length")
    if order is not None and times is not None:
        times = times[order]
        arrays = [each[order] if isinstance(each, np.ndarray) else [each[at] for at in order] for each in arrays]
    if options.layout == "channels" and len(arrays) > 1:
        yield key, np.column_stack(arrays), times, meta, chosen
    elif len(arrays) == 1:
        yield key, arrays[0], times, meta, _plain(item.get("channels"))
    else:
        for name, values in zip(chosen, arrays, strict=True):
            yield f"{key}/{name}", values, times, {**meta, "column": name}


def _is_numeric(items: Any) -> bool:
    return any(item is not None and not isinstance(item, str | dict | bool) for item in items[:20])


def _values(items: Any, missing: tuple[str, ...]) -> Any:
    """A list as numbers, (time, channels) numbers or tokens. A string stays one."""
    if not isinstance(items, str) and not is_list(items):
        raise InputError(f"{shown(items)} is not a list of values")
    if not len(items):
        raise InputError("its sequence is empty. Remove it")
    if isinstance(items, str):
        return items
    if isinstance(items, np.ndarray) and items.dtype.kind in "iuf":
        return blank_out(items, missing)
    types = set(map(type, items))
    if types == {str} and kind_of_column(list(items), missing) != NUMERIC:
        return list(items)
    if types == {np.str_}:
        return items.tolist()
    if str in types:
        return parse_numbers(["" if item is None else str(item) for item in items], ".", missing)
    try:
        values = np.array(list(items), np.float64)
    except (ValueError, TypeError, OverflowError):
        values = np.empty(())
    if values.ndim not in (1, 2):
        raise InputError("its values are neither numbers, rows of numbers of one length, nor words")
    return blank_out(values, missing)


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
