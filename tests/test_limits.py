"""Input at a limit works, input past it is refused before any work, and docs/limits.md states each."""

import re
import tracemalloc
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import tsindex
from tsindex import limits
from tsindex.search import rows as row_sources

ROW = np.arange(4.0)


@pytest.fixture
def index():
    with tsindex.create(":memory:") as index:
        yield index


def nested(depth, wrap):
    return reduce(lambda inner, _: wrap(inner), range(depth), {"a": 1})


def asked(index, **options):
    index.add(ROW, meta={"a": 1})
    return index.search(ROW, **options)


LAST = "channels-last"
USES = {
    "CHANNELS": lambda index, size: index.add([tsindex.Record("a", np.ones((2, size)))]),
    "K": lambda index, size: asked(index, k=size),
    "ID_CHARACTERS": lambda index, size: index.get(*index.add(ROW, ids="é" * size)),
    "META_BYTES": lambda index, size: index.add(ROW, meta={"a": "x" * (size - len('{"a":""}'))}),
    "META_DEPTH": lambda index, size: index.add(ROW, meta=nested(size - 1, lambda inner: {"a": inner})),
    "FILTER_DEPTH": lambda index, size: asked(index, where=nested(size, lambda inner: {"$or": [inner]})),
    "RESAMPLED_LENGTH": lambda index, size: (index.reindex(length=size), asked(index)),
    "WORD_SEGMENTS": lambda index, size: (index.reindex(words=tsindex.SAX(size)), asked(index, metric="lcs")),
    "STRETCH": lambda index, size: (index.add(ROW), index.find(ROW, stretch=(1, size))),
    "TREND_WIDTH": lambda index, size: index.trend(*index.add(ROW), width=size),
    "ALPHABET": lambda index, size: (index.reindex(words=tsindex.SAX(4, size)), asked(index, metric="lcs")),
}
# These would take gigabytes or minutes at the limit itself.
EXCESSES = {
    "LENGTH": [
        lambda index, size: index.add(np.broadcast_to(np.float32(1), size)),
        lambda index, size: index.add(np.broadcast_to(np.float32(1), (3, size))),
        lambda index, size: index.add(range(size)),
        lambda index, size: index.search(np.broadcast_to(1.0, size)),
        lambda index, size: index.append(*index.add(ROW), np.broadcast_to(1.0, size - len(ROW))),
    ],
    "GRID_POINTS": [
        lambda index, size: (
            index.add(tsindex.Record(0, ROW[:2], [0, size + 1], sampling="changes")),
            index.find(tsindex.Record(None, np.arange(20), np.arange(20))),
        )
    ],
    "ARRAY_ENTRIES": [lambda index, size: (index.add(np.ones((1 + int(size**0.5), 1))), index.distances())],
    "FILTER_VALUES": [lambda index, size: asked(index, where={"a": {"$in": range(size)}})],
    "TABLE_CELLS": [
        lambda index, size: (index.add(text := "ab" * int(size**0.5)), index.search(text)),
        lambda index, size: (index.add(text := "ab" * int(size**0.5)), index.find(text)),
    ],
    "EDIT_CELLS": [
        lambda index, size: (index.add(text := "ab" * int(size**0.5)), index.search(text, metric="levenshtein")),
    ],
    "RESAMPLED_VALUES": [
        lambda index, size: (index.reindex(length=10**6), index.add([np.ones((2, 1000))], axes=LAST)),
        lambda index, size: (index.add([np.ones((2, 1000))], axes=LAST), index.reindex(length=10**6)),
    ],
    "WORD_LETTERS": [
        lambda index, size: (index.reindex(words=tsindex.SAX(4096)), index.add(np.ones((300, 2, 1024)), axes=LAST)),
    ],
    "WARPING_CELLS": [
        lambda index, size, ask=ask, metric=metric: (
            index.add(row := np.arange(2 * size**0.5)),
            getattr(index, ask)(row, metric=metric(band=len(row))),
        )
        for ask, metric in [("search", tsindex.DTW), ("search", tsindex.LCSS), ("find", tsindex.DTW)]
    ],
}


@pytest.mark.parametrize("name", USES)
def test_input_at_a_limit_works(index, name):
    USES[name](index, getattr(limits, name))
    assert len(index) == 1 and index.check() == []


@pytest.mark.parametrize(
    ("name", "use"), [*USES.items(), *((name, use) for name, uses in EXCESSES.items() for use in uses)]
)
def test_input_past_a_limit_is_refused_with_the_limit(index, name, use):
    limit = getattr(limits, name)
    with pytest.raises(tsindex.InputError, match=rf"\b{limit:,}\b"):
        use(index, limit + 1)


def test_every_limit_is_tested_and_documented_once():
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert set(stated) == {*USES, *EXCESSES}
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    lines = re.findall(r"\| ([\d,]+) \| `([A-Z_]+)` \|", page)
    assert sorted((name, int(value.replace(",", ""))) for value, name in lines) == sorted(stated.items())


def test_numbering_goes_on_past_the_largest_stored_integer(index):
    index.add(ROW, ids=10**18 - 2)
    ids = index.add([ROW, ROW + 1, ROW + 2], on_conflict="replace")
    assert ids == [10**18 - 1, 10**18, 10**18 + 1] == index.ids()[1:]
    assert [index.get(id).values[0] for id in ids] == [0, 1, 2]


@pytest.mark.parametrize("k", [None, 4500])
def test_a_long_answer_does_not_hold_the_values_of_its_rows(index, monkeypatch, k):
    monkeypatch.setattr(row_sources, "MAX_SMALL_BYTES", 1 << 20)
    rows = np.random.default_rng(0).normal(size=(5000, 1024))
    index.add(rows)
    index.search(rows[0])
    tracemalloc.start()
    matches = index.search(rows[0], k=k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(matches) == (k or len(rows)) and peak < rows.nbytes / 2
    assert np.array_equal(matches.excerpts[0].values.ravel(), rows[0])
