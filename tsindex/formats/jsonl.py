"""JSON Lines, and JSON documents that hold the same in one array."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from tsindex.errors import InputError
from tsindex.formats.cells import DATE, NUMERIC, kind_of
from tsindex.formats.export import is_exported, restore
from tsindex.formats.options import refuse_options
from tsindex.formats.sources import NoSamples, NotData, Source
from tsindex.formats.table import table_records
from tsindex.formats.table.columns import table_of_items
from tsindex.formats.table.keys import NAMED_KEYS
from tsindex.formats.table.names import MAYBE_TIME, TIME, role_of
from tsindex.formats.table.nested import holds_sequence, object_records, timed_table
from tsindex.records import Record

Items = Iterator[tuple[str, Any]]  # each with its place in the file

_HEADINGS = ("columns", "column_names", "fields", "header", "headers")
_TOP_ITEMS = 20


def read(source: Source) -> Iterator[Record]:
    if source.suffix == ".json" and source.walked:
        raise NotData
    items = _items(source)
    top = list(islice(items, _TOP_ITEMS))
    if not top:
        raise NoSamples("it is empty")
    items = chain(top, items)
    if is_exported(top[0][1]):
        refuse_options(source.options.for_columns, "an export")
        source.how = "a tsindex export"
        return _restored(items)
    if not _are_rows([item for _, item in top], source):
        return object_records(source, items)
    table = table_of_items(items, source.options)
    if len(table) == 1 and len(table.names) > 1 and source.suffix == ".json" and not source.options.for_columns:
        raise InputError("it holds neither a list of rows nor a list of values")
    return table_records(source, table)


def _are_rows(top: list[Any], source: Source) -> bool:
    """Whether the items of a file are the rows of one table, and not a sequence each."""
    first, options = top[0], source.options
    tabular = options.layout in ("series", "wide", "long", "pairs")
    if isinstance(first, dict):
        flat = not any(isinstance(each, list) for each in first.values())
        return not holds_sequence(first) or (flat and (tabular or options.layout == "events"))
    if not isinstance(first, list):
        return not isinstance(first, str) or kind_of(first) == NUMERIC
    if any(isinstance(cell, list | dict) for cell in first) or options.layout == "rows":
        return False
    if tabular or options.for_columns or options.layout == "ucr":
        return len(top) > 1
    short = len(top) >= 8 and len(first) <= 4 and all(isinstance(row, list) and len(row) == len(first) for row in top)
    if short and not any(map(_is_word, first)):
        return True  # many short rows are a table without a header
    return len(top) > 1 and timed_table(top, options) is not None


def _items(source: Source) -> Items:
    lines = ((number, line) for number, line in source.lines() if not line.startswith(("//", "#")))
    for number, line in lines:
        following = next(lines, None)
        try:
            first = _parsed(line, number)
        except InputError:
            if following is None or (line[-1] not in "[{," and line[0] != "["):
                raise
            with source.text() as stream:
                text = "".join("\n" if each.startswith(("//", "#", "```")) else each for each in stream)
            first, following = _parsed(text, 1), None
        if following is None:
            yield from _document(first)
            return
        yield f"line {number}", first
        for number, line in chain([following], lines):
            yield f"line {number}", _parsed(line, number)


def _document(value: Any) -> Items:
    """The items of a file that is one JSON value."""
    if isinstance(value, dict) and not is_exported(value):
        value = _content(value)
    if isinstance(value, list) and len(value) > 1 and _are_names(value[0]) and not _are_names(value[1]):
        value = _with_names(value[0], value[1:])
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        yield from ((f"item {at}", _with_pairs(item)) for at, item in enumerate(value))
    else:
        yield "line 1", value


def _with_pairs(item: Any) -> Any:
    """An object whose fields that map times to samples have become lists of [time, value]."""
    if not isinstance(item, dict):
        return item
    timed = [name for name, each in item.items() if _is_keyed_by_time(each) and len(str(next(iter(each)))) >= 8]
    return item | {name: list(map(list, item[name].items())) for name in timed} if timed else item


def _are_columns(value: dict[str, Any]) -> bool:
    """Whether an object's lists are the columns of a long table: one holds numbers, and another names sequences."""
    lists = [
        each for each in value.values() if isinstance(each, list) and each and not isinstance(each[0], list | dict)
    ]
    if len(lists) != len(value) or len(set(map(len, lists))) != 1:
        return False
    roles = {name: role_of(name) for name in value}
    keys = [name for name, each in value.items() if roles[name] in NAMED_KEYS or _is_word(each[0])]
    keys = [name for name in keys if 1 < len(set(map(str, value[name]))) <= len(value[name]) / 2]
    numeric = [name for name, each in value.items() if isinstance(each[0], int | float) and name not in keys]
    return bool(keys) and any(roles[name] not in (TIME, MAYBE_TIME) and name != "timestamps" for name in numeric)


def _content(value: dict[str, Any]) -> Any:
    """The rows or the sequences in an object, below whatever describes them."""
    parts = {name: each for name, each in value.items() if isinstance(each, list | dict) and each}
    lists = [each for each in parts.values() if isinstance(each, list)]
    rows = [each for each in lists if isinstance(each[0], list)]
    heading = next((value[name] for name in _HEADINGS if _are_names(value.get(name), numbers_too=True)), None)
    if heading and len(rows) == 1:
        named = _with_names(heading, rows[0])
        index = value.get("index")  # as pandas writes it
        return [{"": at, **row} for at, row in zip(index, named, strict=False)] if isinstance(index, list) else named
    if _are_columns(value):
        return _with_names(list(value), list(map(list, zip(*value.values(), strict=True))))
    if _is_keyed_by_time(value):
        return [{"": key, **(each if isinstance(each, dict) else {"value": each})} for key, each in value.items()]
    if len(parts) == len(value) and all(map(_is_keyed_by_time, parts.values())) and value:
        keys = dict.fromkeys(key for column in value.values() for key in column)
        return [{"": key, **{name: column.get(key) for name, column in value.items()}} for key in keys]
    tables = [each for each in lists if isinstance(each[0], dict)]
    if len(tables) == 1:
        return _content(tables[0][0]) if len(tables[0]) == 1 and not holds_sequence(tables[0][0]) else tables[0]
    if tables or holds_sequence(value):
        return value
    inner = [_content(each) for each in parts.values() if isinstance(each, dict)]
    found = [each for each in inner if isinstance(each, list) or holds_sequence(each)]
    return found[0] if len(found) == 1 else value


def _are_names(row: Any, numbers_too: bool = False) -> bool:
    if not isinstance(row, list) or not row:
        return False
    return all(isinstance(cell, str | int) if numbers_too else _is_word(cell) for cell in row)


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and kind_of(cell) not in (NUMERIC, DATE)


def _with_names(names: list[Any], rows: list[Any]) -> list[Any]:
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        raise InputError(f"its rows do not all have the {len(names)} cells that its names call for")
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _is_keyed_by_time(value: Any) -> bool:
    """Whether an object maps dates, epochs or row numbers to samples or to rows."""
    if not isinstance(value, dict) or not value or any(isinstance(each, list) for each in value.values()):
        return False
    return all(kind_of(key) in (DATE, NUMERIC) for key in islice(value, _TOP_ITEMS))


def _parsed(text: str, line: int) -> Any:
    try:
        return json.loads(text.removesuffix(","))
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {line + error.lineno - 1} is not JSON: {error.msg} at character {error.colno}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"line {line} is nested too deeply or holds too long a number") from None


def _restored(items: Items) -> Iterator[Record]:
    for location, item in items:
        try:
            yield restore(item)
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise InputError(f"{location} is not a sequence as tsindex exports it ({error!r})") from None
