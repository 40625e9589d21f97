"""A segment's metadata and its ids as inverted indexes, which answer `where`."""

import fnmatch
import json
import operator
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from tsindex.filters import GLOBS, ID, ORDERINGS, Condition, id_term, kind_of
from tsindex.records import Id
from tsindex.segments.parts import Builder, PartSpec, RowBatch, SegmentRows, expect, expect_starts
from tsindex.store.parts import Arrays

MAX_TERM_LENGTH = 256  # longer text is indexed by this many of its first characters, under the kind "prefix"
MAX_UNPARSED_BYTES = 2 << 20

Column = tuple[str, str]  # a field, and a kind of value

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class Fields:
    """For each field and kind of value, the distinct values (*terms*) in order; for each term, its rows.

    `directory` lists [field, kind, first term, start, stop], where `values[start:stop]` is the JSON list of
    that column's terms. The rows of term t are `positions[starts[t]:starts[t + 1]]`. Without `starts`, each
    term has one row.
    """

    def __init__(self, arrays: Arrays, rows: int) -> None:
        self.token = object()  # for what is derived from this very object
        self.rows = rows
        self._positions = expect(arrays["positions"], np.int32, -1, below=rows)
        starts = arrays["starts"] if "starts" in arrays else np.arange(len(self._positions) + 1)
        self._starts = expect_starts(starts, np.int64, len(self._positions))
        self._text = arrays["values"]
        directory = json.loads(arrays["directory"].tobytes())
        firsts = [*(first for _, _, first, _, _ in directory), len(self._starts) - 1]
        self._spans = {(field, kind): slice(start, stop) for field, kind, _, start, stop in directory}
        self.term_numbers = {column: range(*firsts[index : index + 2]) for index, column in enumerate(self._spans)}

    def terms(self, column: Column) -> list[Any]:
        return json.loads(self._text[self._spans[column]].tobytes())

    def positions(self, terms: range) -> np.ndarray:
        """The rows of consecutive terms."""
        return self._positions[self._starts[terms.start] : self._starts[max(terms.start, terms.stop)]]

    def positions_where(self, terms: range, chosen: np.ndarray) -> np.ndarray:
        """The rows of those consecutive terms for which `chosen` is true."""
        return self.positions(terms)[np.repeat(chosen, np.diff(self._starts[terms.start : terms.stop + 1]))]

    def has(self, field: str, mask: np.ndarray | None) -> bool:
        """Whether some row that the mask allows has the field."""
        found = (self.positions(terms) for (name, _), terms in self.term_numbers.items() if name == field)
        return any(mask is None or mask[positions[:64]].any() or mask[positions].any() for positions in found)


def _each(passes: Callable[[str], Any], texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(bool, map(passes, texts)), np.bool_)


def _spells_numbers(condition: Condition) -> bool:
    """Whether it orders ids as text, where 7 counts as "7"."""
    return condition.field == ID and condition.operator in ORDERINGS and condition.operands[0][0] == "text"


class FilterEvaluator:
    """Evaluates conditions on one inverted index."""

    def __init__(
        self,
        fields: Fields,
        terms: Callable[[Column], list[Any]],
        stored_values: Callable[[str, np.ndarray], Iterable[tuple[int, Any]]],
    ) -> None:
        """`terms` is `fields.terms` behind a cache. `stored_values` reads a field from the live ones of some rows."""
        self._fields, self._terms, self._stored_values = fields, terms, stored_values

    def passing(self, conditions: list[Condition]) -> np.ndarray:
        """A bool for each position: whether all the conditions hold."""
        # Orderings on one field are one run of terms, which may be far shorter than each of them.
        ordered: dict[str, range] = {}
        others = []
        for each in conditions:
            if each.operator in ORDERINGS and not self._has_long_text(each) and not _spells_numbers(each):
                [run] = self._runs(*each)
                before = ordered.get(each.field, run)
                ordered[each.field] = range(max(run.start, before.start), min(run.stop, before.stop))
            else:
                others.append(each)
        masks = chain((self._mask([run]) for run in ordered.values()), map(self._passing_one, others))
        return reduce(np.logical_and, masks)

    def _passing_one(self, condition: Condition) -> np.ndarray:
        field, comparison, operands = condition
        if comparison in GLOBS:
            mask = self._matching(field, operands[0][1])
        else:
            mask = self._mask(self._runs(*condition))
            if self._has_long_text(condition):
                self._add_long_text(condition, mask)
            if _spells_numbers(condition):
                self._add_numbers(lambda text: _ORDERINGS[comparison](text, operands[0][1]), mask)
        return ~mask if comparison in ("$nin", "$nglob") else mask

    def _matching(self, field: str, pattern: str) -> np.ndarray:
        """The rows whose text matches a glob. Only terms that begin as the pattern does are tried."""
        matches = re.compile(fnmatch.translate(pattern)).match
        prefix = re.split(r"[*?\[]", pattern)[0]
        mask = self._mask([])
        numbers, texts = self._with_prefix((field, "text"), prefix)
        if pattern == prefix + "*":
            mask[self._fields.positions(numbers)] = True
        else:
            mask[self._fields.positions_where(numbers, _each(matches, texts))] = True
        long = self._mask([self._with_prefix((field, "prefix"), prefix[:MAX_TERM_LENGTH])[0]])
        for position, text in self._stored_values(field, np.flatnonzero(long)):
            mask[position] = bool(matches(text))
        if field == ID and not re.search(r"[^-0-9*?]", pattern.partition("[")[0]):  # it may match a number
            self._add_numbers(matches, mask)
        return mask

    def _with_prefix(self, column: Column, prefix: str) -> tuple[range, list[str]]:
        """The terms that begin with `prefix`, and their numbers."""
        if column not in self._fields.term_numbers:
            return range(0), []
        terms = self._terms(column)
        found = slice(bisect_left(terms, prefix), bisect_right(terms, prefix, key=lambda term: term[: len(prefix)]))
        return self._fields.term_numbers[column][found], terms[found]

    def _add_numbers(self, passes: Callable[[str], Any], mask: np.ndarray) -> None:
        """Test the ids that are numbers by their digits."""
        if numbers := self._fields.term_numbers.get((ID, "number")):
            mask[self._fields.positions_where(numbers, _each(passes, map(str, self._terms((ID, "number")))))] = True

    def _runs(self, field: str, comparison: str, operands: Iterable[tuple[str, Any]]) -> list[range]:
        """For each operand, the numbers of the terms that equal it, or that pass an ordering."""
        runs, by_kind = [], {}
        for kind, operand in operands:
            numbers = self._fields.term_numbers.get((field, kind))
            if not numbers or kind == "null":
                runs.append(numbers or range(0))
                continue
            if kind not in by_kind:
                by_kind[kind] = self._terms((field, kind))
            left, right = bisect_left(by_kind[kind], operand), bisect_right(by_kind[kind], operand)
            spans = {"$lt": (0, left), "$lte": (0, right), "$gt": (right, None), "$gte": (left, None)}
            runs.append(numbers[slice(*spans.get(comparison, (left, right)))])
        return runs

    def _mask(self, runs: list[range]) -> np.ndarray:
        mask = np.zeros(self._fields.rows, np.bool_)
        for terms in filter(None, runs):
            mask[self._fields.positions(terms)] = True
        return mask

    def _has_long_text(self, condition: Condition) -> bool:
        return (condition.field, "prefix") in self._fields.term_numbers

    def _add_long_text(self, condition: Condition, mask: np.ndarray) -> None:
        """A prefix decides unless it is the operand's own. Then the stored text does."""
        field, comparison, operands = condition
        texts = {operand for kind, operand in operands if kind == "text"}
        prefixes = [("prefix", text[:MAX_TERM_LENGTH]) for text in texts]
        if comparison in ORDERINGS:
            mask |= self._mask(self._runs(field, comparison, prefixes))
        undecided = np.flatnonzero(self._mask(self._runs(field, "$in", prefixes)))
        for position, text in self._stored_values(field, undecided):
            mask[position] = _ORDERINGS[comparison](text, *texts) if comparison in ORDERINGS else text in texts


class _FieldsBuilder(Builder):
    def __init__(self) -> None:
        self._unparsed: dict[str, list[int]] = defaultdict(list)  # equal metadata is parsed once
        self._unparsed_bytes = 0
        self._columns: dict[Column, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))

    def add(self, batch: RowBatch) -> None:
        for position, row in zip(batch.positions.tolist(), batch.rows, strict=True):
            if row.meta_json:
                self._unparsed[row.meta_json].append(position)
                self._unparsed_bytes += len(row.meta_json)
        if self._unparsed_bytes > MAX_UNPARSED_BYTES:
            self._parse()

    def _parse(self) -> None:
        for meta, positions in self._unparsed.items():
            for field, value in json.loads(meta).items():
                kind = kind_of(value)
                if kind is None:  # a list or an object equals nothing, but shows that the row has the field
                    kind, value = "other", None
                elif kind == "text" and len(value) > MAX_TERM_LENGTH:
                    kind, value = "prefix", value[:MAX_TERM_LENGTH]
                self._columns[field, kind][value] += positions
        self._unparsed.clear()
        self._unparsed_bytes = 0

    def finish(self) -> Arrays:
        self._parse()
        terms = {column: sorted(by_term) for column, by_term in self._columns.items()}
        postings = [self._columns[column][term] for column in terms for term in terms[column]]
        return _packed(terms) | {
            "starts": np.cumsum([0, *map(len, postings)], dtype=np.int64),
            "positions": np.fromiter(chain.from_iterable(postings), np.int32),
        }


class _IdsBuilder(Builder):
    def __init__(self) -> None:
        self._ids: list[Id] = []
        self._positions = [np.empty(0, np.int32)]

    def add(self, batch: RowBatch) -> None:
        self._ids += [row.stored_id for row in batch.rows]
        self._positions.append(batch.positions)

    def finish(self) -> Arrays:
        ids = [id if type(id) is int else id_term(id) for id in self._ids]
        terms, order = {}, []
        for kind, wanted in (("number", int), ("text", str)):
            if indexes := sorted([index for index, id in enumerate(ids) if type(id) is wanted], key=ids.__getitem__):
                terms[ID, kind] = [ids[index] for index in indexes]
                order += indexes
        return _packed(terms) | {"positions": np.concatenate(self._positions, dtype=np.int32)[order]}


def _packed(columns: dict[Column, list[Any]]) -> Arrays:
    """The `directory` and the `values` of these sorted terms."""
    directory, text, first = [], bytearray(), 0
    for column, terms in columns.items():
        encoded = json.dumps(terms, separators=(",", ":")).encode()
        directory.append([*column, first, len(text), len(text) + len(encoded)])
        text += encoded
        first += len(terms)
    return {
        "directory": np.frombuffer(json.dumps(directory).encode(), np.uint8),
        "values": np.frombuffer(text, np.uint8),
    }


class FieldsSpec(PartSpec[Fields]):
    name = "fields"

    def builder(self, source: SegmentRows) -> Builder:
        return _FieldsBuilder()

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> Fields:
        return Fields(arrays, len(keys))


class IdsSpec(FieldsSpec):
    """The one field "$id". It is a part of its own, so that a filter on the metadata need not load it."""

    name = "ids"

    def builder(self, source: SegmentRows) -> Builder:
        return _IdsBuilder()
