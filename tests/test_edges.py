"""Extreme but legal input gets the right answer or a refusal, in bounded time and memory."""

import operator
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import stress
from hypothesis import given
from hypothesis import strategies as st

import tsindex
from tsindex.search import grep
from tsindex.search.windows import scan, tiles

ROW = np.array([0.0, 1, 3, 2])


@pytest.fixture
def index():
    with tsindex.create(":memory:") as index:
        yield index


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("far", ["2607-01-01", np.datetime64("9000"), np.datetime64("2607-01-01T00:00:00")])
def test_locate_with_a_date_that_nanoseconds_cannot_hold(index, far, zone):
    index.add(tsindex.Record(0, np.arange(5), pd.date_range("2020", periods=5, freq="YS", unit="ns", tz=zone)))
    assert index.locate(0, None, far) == index.locate(0, "1400-01-01", far) == (0, 5)
    with pytest.raises(tsindex.InputError, match="has no sample"):
        index.locate(0, far)


def test_locate_with_a_time_that_is_finer_than_the_stored_ones(index):
    index.add(
        tsindex.Record(0, np.arange(4), np.array(["1500-01-01", "2020-01-01", "2020-01-02", "2700-01-01"], "M8[D]"))
    )
    noon = np.datetime64("2020-01-01T12", "ns")
    assert (index.locate(0, noon), index.locate(0, None, noon)) == ((2, 4), (0, 2))
    assert index.locate(0, np.datetime64("2020-01-01", "ns"), noon) == (1, 2)


@pytest.mark.parametrize("metric", ["spectrum", "euclidean", "manhattan", "dtw"])
def test_an_exact_copy_of_the_largest_floats_is_found(metric):
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[1, 2], [1.7e308, -1.7e308], [1.6e308, -1.6e308]])
        assert index.search([1.7e308, -1.7e308], 1, metric=metric) == [tsindex.Match(1, 0, {})]
        assert index.search([1.7e308, -1.7e308], 2, metric=metric).ids == [1, 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.search(ROW, max_distance=10**400),
        lambda index: index.search(ROW, k=10**5000),
        lambda index: index.find(ROW, min_std=10**400),
        lambda index: index.find(ROW, max_gap=10**5000),
        lambda index: index.search(ROW, where={"a": {"$in": range(10**30)}}),
        lambda index: index.add(ROW, meta={"a": np.longdouble(1)}),
        lambda index: tsindex.Lp(10**400),
        lambda index: tsindex.open("a.db", timeout=10**400),
    ],
)
def test_a_number_that_is_too_large_is_an_input_error(index, call):
    index.add(ROW)
    with pytest.raises(tsindex.InputError):
        call(index)


def test_ctrl_c_stops_every_kind_of_query(capsys, monkeypatch):
    monkeypatch.setattr("stressing.interrupts.DEADLINE", np.inf)  # scripts/stress.py times it, on a quiet machine
    assert stress.main(["--only", "interrupts", "--interrupts", "56"]) == 0
    assert "56 interrupted" in capsys.readouterr().out


def test_grep_answers_or_refuses_a_pattern_that_backtracks(index, monkeypatch):
    monkeypatch.setattr(grep, "BASE_SECONDS", 0.2)
    index.add(["abcdefgh" * 4, "a" * 40 + "b", "ACGT" * 50_000])
    assert index.grep("^([a-h]+)+z") == [] and index.grep("A.{0,5}T$") == [2]
    for pattern in ("A.*N", "^(a|a)*$", r"^(a|a)*\Z"):
        with pytest.raises(tsindex.InputError, match="backtracks too much"):
            index.grep(pattern)


@given(
    pieces=st.lists(st.sampled_from([*"ab.^$|*+?", "[ab]", "[^a]", "(a|b)", "{2}", r"\b", "(?=b)", r"\Z"]), max_size=5),
    words=st.lists(st.text("abc\n", min_size=1, max_size=5) | st.text("ab", min_size=1, max_size=5), max_size=8),
)
def test_grep_agrees_with_pythons_own_module(pieces, words):
    try:
        pattern = re.compile("".join(pieces))
    except re.error:
        return
    with tsindex.create(":memory:") as index:
        index.add(words)
        expected = [id for id, word in enumerate(words) if pattern.search(word)]
        assert index.grep(pattern.pattern) == index.grep(pattern) == expected


def test_large_metadata_is_streamed(tmp_path):
    def records():
        return (
            tsindex.Record(n, ROW + n, meta={"log": f"{n:04}" * 25_000, "list": [f"{n:04}" * 500] * 10})
            for n in range(600)
        )

    with tsindex.create(tmp_path / "a.db") as index:
        index.add(np.tile(ROW, (300, 1)), ids=range(1000, 1300))  # loads the kernels
        assert peak_bytes(lambda: index.add(records())) < 30e6  # of 70 MB
        assert index.ids({"log": "0007" * 25_000}) == [7]


LONG_TEXTS = st.builds(
    lambda count, end: "a" * count + end, st.sampled_from([0, 255, 256, 300]), st.text("ab", max_size=2)
)


@given(st.lists(LONG_TEXTS, min_size=2, max_size=8))
def test_long_text_compares_as_short_text_does(texts):
    orderings = {"$eq": operator.eq, "$ne": operator.ne, "$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt}
    with tsindex.create(":memory:") as index:
        index.add([ROW] * len(texts), meta=[{"text": text} for text in texts])
        index.compact()
        index.delete(0)
        for name, compare in orderings.items():
            expected = [id for id, text in enumerate(texts) if id and compare(text, texts[0])]
            assert index.ids({"text": {name: texts[0], "$gte": ""}}) == expected


def test_a_wide_exclusion_zone_keeps_few_windows(index, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 1 << 15)
    values = np.random.default_rng(0).normal(size=2_000_000).astype(np.float32)
    index.add(values)
    index.find(values[100:200], exclusion=150_000)  # leaves the samples in the cache
    found = []
    assert peak_bytes(lambda: found.extend(index.find(values[:100], exclusion=150_000))) < values.nbytes
    monkeypatch.setattr(scan, "MIN_WIDE_SAMPLES", np.inf)
    assert found == index.find(values[:100], exclusion=150_000)
