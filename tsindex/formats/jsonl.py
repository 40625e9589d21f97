"""JSON Lines, and JSON documents that hold the same in one array."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tsindex.errors import InputError
from tsindex.formats.export import is_exported, restore
from tsindex.formats.frames import column_of
from tsindex.formats.objects import holds_sequence, object_records
from tsindex.formats.sequences import table_records
from tsindex.formats.sources import NotData, Source
from tsindex.formats.table import Table
from tsindex.records import Record

Items = Iterator[tuple[str, Any]]  # each with its place in the file


def read(source: Source) -> Iterator[Record]:
    if source.suffix == ".json" and source.walked:
        raise NotData
    items = _items(source)
    for first in items:
        items = chain([first], items)
        if is_exported(first[1]):
            source.how = "a tsindex export"
            return _restored(items)
        tabular = source.options.layout in ("series", "wide", "long", "events") and isinstance(first[1], dict)
        if holds_sequence(first[1]) and not (tabular and not any(isinstance(each, list) for each in first[1].values())):
            return object_records(source, items)
        return table_records(source, _table(source, items))
    raise InputError("it is empty")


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
                first, following = _parsed(stream.read(), 1), None
        if following is None:
            yield from _document(first)
            return
        yield f"line {number}", first
        for number, line in chain([following], lines):
            yield f"line {number}", _parsed(line, number)


def _document(value: Any) -> Items:
    """The items of a file that is one JSON value."""
    if isinstance(value, dict) and not is_exported(value):
        tables = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        value = tables[0] if len(tables) == 1 else value
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        yield from ((f"item {at}", item) for at, item in enumerate(value))
    else:
        yield "line 1", value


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
    for place, item in items:
        try:
            yield restore(item)
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise InputError(f"{place} is not a sequence as tsindex exports it ({error!r})") from None


def _table(source: Source, items: Items) -> Table:
    columns: dict[str, list[Any]] = {}
    places: list[str] = []
    for place, item in items:
        for name, value in _flattened(item if isinstance(item, dict) else {"value": item}):
            column = columns.setdefault(name, [])
            column += [None] * (len(places) - len(column))
            column[len(places) :] = [value]
        places.append(place)
    cells = [column_of(column + [None] * (len(places) - len(column))) for column in columns.values()]
    return Table(list(columns), cells, source.options, place=places.__getitem__, typed_by_hand=False)


def _flattened(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in item.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
