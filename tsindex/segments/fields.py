"""A segment's metadata as an inverted index, which answers `where`."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from tsindex.filters import ORDERINGS, Filter, Test, kind_of
from tsindex.segments.recipes import Builder, Recipe, Source, expect, expect_starts
from tsindex.store.parts import Arrays
from tsindex.store.rows import Row


class Fields:
    """For each field and kind of value, the distinct values in order; for each value, its rows.

    `directory` lists [field, kind, first term, start, stop], where `values[start:stop]` is the JSON list of
    that field's values. The rows of term t are `positions[starts[t]:starts[t + 1]]`.
    """

    def __init__(self, arrays: Arrays, rows: int) -> None:
        self._rows = rows
        self._positions = expect(arrays["positions"], np.int32, -1, below=rows)
        self._starts = expect_starts(arrays["starts"], np.int64, len(self._positions))
        self._text = arrays["values"]
        self._directory = {(line[0], line[1]): line[2:] for line in json.loads(arrays["directory"].tobytes())}
        self._values: dict[tuple[str, str], list[Any]] = {}

    def passing(self, where: Filter) -> np.ndarray:
        """A bool for each position."""
        if isinstance(where, Test):
            mask = self._rows_of([self._terms(where, operand) for operand in where.operands])
            return ~mask if where.operator == "$nin" else mask
        if where.operator == "$or":
            return reduce(np.logical_or, map(self.passing, where.members))
        # Orderings on one field are one run of terms, which may be far shorter than each of them.
        runs: dict[str, range] = {}
        others = []
        for member in where.members:
            if isinstance(member, Test) and member.operator in ORDERINGS:
                terms = self._terms(member, member.operands[0])
                before = runs.get(member.field, terms)
                runs[member.field] = range(max(terms.start, before.start), min(terms.stop, before.stop))
            else:
                others.append(member)
        masks = chain((self._rows_of([terms]) for terms in runs.values()), map(self.passing, others))
        return reduce(np.logical_and, masks) if where.members else np.ones(self._rows, np.bool_)

    def _terms(self, test: Test, operand: tuple[str, Any]) -> range:
        """The terms that equal one operand of a test, or that pass its ordering."""
        kind, value = operand
        column = test.field, kind
        if column not in self._directory:
            return range(0)
        first, start, stop = self._directory[column]
        if column not in self._values:
            self._values[column] = json.loads(self._text[start:stop].tobytes())
        values = self._values[column]
        left, right = (0, 1) if kind == "null" else (bisect_left(values, value), bisect_right(values, value))
        spans = {"$lt": (0, left), "$lte": (0, right), "$gt": (right, len(values)), "$gte": (left, len(values))}
        low, high = spans.get(test.operator, (left, right))
        return range(first + low, first + high)

    def _rows_of(self, runs: list[range]) -> np.ndarray:
        mask = np.zeros(self._rows, np.bool_)
        for terms in filter(None, runs):
            mask[self._positions[self._starts[terms.start] : self._starts[terms.stop]]] = True
        return mask


class _FieldsBuilder(Builder):
    def __init__(self) -> None:
        self._by_text: dict[str, list[int]] = defaultdict(list)  # equal metadata is parsed once

    def feed(self, positions: np.ndarray, rows: list[Row]) -> None:
        for position, row in zip(positions.tolist(), rows, strict=True):
            if row.meta_json:
                self._by_text[row.meta_json].append(position)

    def finish(self) -> Arrays:
        columns: dict[tuple[str, str], dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
        while self._by_text:
            meta, positions = self._by_text.popitem()
            for field, value in json.loads(meta).items():
                if kind := kind_of(value):
                    columns[field, kind][value] += positions
        directory, text = [], bytearray()
        terms: list[list[int]] = []
        for column, by_value in columns.items():
            values = sorted(by_value)
            encoded = json.dumps(values, separators=(",", ":")).encode()
            directory.append([*column, len(terms), len(text), len(text) + len(encoded)])
            text += encoded
            terms += [by_value[value] for value in values]
        return {
            "directory": np.frombuffer(json.dumps(directory).encode(), np.uint8),
            "values": np.frombuffer(text, np.uint8),
            "starts": np.cumsum([0, *map(len, terms)], dtype=np.int64),
            "positions": np.fromiter(chain.from_iterable(terms), np.int32),
        }


class FieldsRecipe(Recipe[Fields]):
    name = "fields"

    def builder(self, source: Source) -> Builder:
        return _FieldsBuilder()

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Fields:
        return Fields(arrays, len(keys))
