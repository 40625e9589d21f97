"""A recording that was appended to equals one that was added whole, and appending costs little."""

import datetime
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transactions import reading

import tsindex
from tsindex import Record
from tsindex.records import Tokens
from tsindex.store import chunks

MAKERS = {
    "numbers": lambda random, n: random.normal(size=n).astype("f4"),
    "channels": lambda random, n: random.integers(99, size=(n, 3), dtype="i2"),
    "text": lambda random, n: "".join(random.choice(list("aé𝄞"), n)),
    "tokens": lambda random, n: Tokens(["x", 7, "7"][place] for place in random.integers(3, size=n)),
}


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 12)
    with tsindex.create(":memory:") as index:
        yield index


@given(st.sampled_from(list(MAKERS)), st.lists(st.sampled_from([1, 3, 4, 11, 12, 13, 30]), min_size=2, max_size=5))
def test_pieces_across_chunk_borders_make_the_whole(kind, sizes):
    random, ends = np.random.default_rng(sizes), np.cumsum(sizes).tolist()
    values, times = MAKERS[kind](random, ends[-1]), random.integers(1, 3, ends[-1]).cumsum()
    cut = (lambda start, stop: Tokens(values[start:stop])) if kind == "tokens" else lambda *span: values[slice(*span)]
    with pytest.MonkeyPatch.context() as patch, tsindex.create(":memory:") as index:
        patch.setattr(chunks, "CHUNK_VALUES", 12)
        index.add([Record("pieces", cut(0, ends[0]), times[: ends[0]], {"a": 1}), Record("whole", values, times)])
        for start, stop in zip(ends, ends[1:], strict=False):  # noqa: RUF007
            index.append("pieces", cut(start, stop), times[start:stop])
        pieces, whole = index.get("pieces"), index.get("whole")
        assert list(map(repr, pieces.values)) == list(map(repr, values))
        assert pieces.times.tolist() == times.tolist()
        assert (pieces.word, pieces.meta) == (whole.word, {"a": 1})
        assert np.array_equal(pieces.point, whole.point)
        assert [(match.id, match.distance) for match in index.search(values)] == [("pieces", 0), ("whole", 0)]
        assert index.check() == []


@pytest.mark.parametrize("length", [3, 12, 40])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("i1", [100], "i1"),
        ("i1", np.array([300], "i2"), "i2"),
        ("u1", np.array([-1], "i1"), "i2"),
        ("i2", [np.nan], "f8"),
        ("f4", [0.5, np.nan], "f4"),
        ("f4", [0.1], "f8"),
        (">f4", [0.5], ">f4"),
        ("?", [2], "i8"),
    ],
)
def test_the_type_widens_only_where_it_must(index, length, old, new, expected):
    first = (np.arange(length) % 2).astype(old)
    index.append(*index.add(first), new)
    values = index.get(0).values
    assert values.dtype == expected
    np.testing.assert_array_equal(values, [*first.tolist(), *np.asarray(new).tolist()])
    assert index.check() == []


DAYS = np.arange("2020-01-01", "2020-01-31", dtype="M8[D]")
BERLIN = pd.date_range("2021-10-30 12:00", periods=30, freq="h", tz="Europe/Berlin")  # the clocks go back


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (DAYS, np.array(["2020-02-01T00:00:00.001"], "M8[ms]")),
        (DAYS.astype("M8[ns]"), np.array(["2020-02-01"], "M8[D]")),
        (DAYS - DAYS[0], np.array([90_000_001], "m8[m]")),
        (np.arange(30), [30.5]),
        (np.arange(30) / 7, [5]),
        (np.arange(30) + 2**62, [-(2**62)]),
    ],
)
def test_times_keep_their_value_in_any_unit(index, old, new):
    index.add(Record(0, np.arange(30), old))
    index.append(0, [1], new)
    assert list(index.get(0).times) == sorted([*old, *new])


@pytest.mark.parametrize(
    "later",
    [
        pd.DatetimeIndex(["2021-11-01 07:00"], tz="America/New_York"),
        [datetime.datetime(2021, 11, 1, 11, tzinfo=datetime.UTC)],
        ["2021-11-01T13:00+02:00"],
    ],
)
def test_times_in_another_zone_keep_their_instant(index, later):
    index.add(pd.Series(np.arange(30), BERLIN))
    index.append(0, [1], later)
    times = index.get(0).times
    assert (list(times), str(times.tz)) == ([*BERLIN, pd.Timestamp("2021-11-01 11:00Z")], "Europe/Berlin")


def test_a_frame_brings_its_times_and_its_order_of_channels(index):
    frame = pd.DataFrame({"a": np.arange(30), "b": np.arange(30) ** 2}, BERLIN)
    index.add({0: frame[:7]})
    index.append(0, frame[7:][["b", "a"]])
    assert np.array_equal(index.get(0).values, frame) and list(index.get(0).times) == list(BERLIN)


@pytest.mark.parametrize(
    ("first", "values", "times", "cause"),
    [
        (Record(0, np.arange(30), DAYS), [1], None, "has datetimes, and .* has no times"),
        (Record(0, np.arange(30)), [1], DAYS[:1], "has no times, and .* has datetimes"),
        (Record(0, [1, 2]), Record(0, [1], [5]), None, "has no times, and .* has numbers"),
        (Record(0, [1, 2]), pd.Series([1], DAYS[:1] - DAYS[0]), None, "has no times, and .* has durations"),
        (Record(0, np.arange(30), BERLIN), [1], DAYS[:1], "with a zone"),
        (Record(0, np.arange(30), DAYS), [1], [5], "numbers for times"),
        (Record(0, np.arange(30), DAYS), [1, 2], DAYS[:1], "for each of its 2 samples"),
        (Record(0, [1], np.array(["3000"], "M8[D]")), [1], np.array([1], "M8[ns]"), "no type holds both"),
        (Record(0, [1], np.array([1], "m8[M]")), [1], np.array([1], "m8[D]"), "no type holds both"),
        (Record(0, [2**62 + 1, *range(30)]), [0.5], None, "no type holds both"),
        (Record(0, [1, 2]), np.ones((2, 2)), None, "2 channel"),
        (Record(0, [1, 2]), "ab", None, "is symbols"),
        (Record(0, "ab"), ["a", "b"], None, "is text, and .* is tokens"),
        (Record(0, [1, 2]), [], None, "is empty"),
        (Record(1, [1, 2]), [3], None, "has no sequence 0"),
    ],
)
def test_a_piece_that_does_not_fit_changes_nothing(index, first, values, times, cause):
    index.add(first)
    with pytest.raises(tsindex.Error, match=cause):
        index.append(0, values, times)
    assert list(index.get(first.id).values) == list(first.values) and index.check() == []


def test_regular_times_take_almost_no_space():
    def size(times):
        with tsindex.create(":memory:") as index:
            index.add(Record(0, values, times))
            return index.info()["bytes"]

    values = np.arange(500_000, dtype="f4")
    plain, regular = size(None), pd.date_range("2020", periods=len(values) + 99, freq="s")
    assert size(regular[:-99]) <= 1.01 * plain
    assert size(regular.delete(range(7, 400_000, 4050))) <= 1.02 * plain  # with holes
    assert size(np.arange(len(values)) * 0.01) <= 1.15 * plain  # floats round, so their steps differ


def test_the_bytes_written_follow_the_piece_and_not_the_recording(tmp_path):
    def written(length, piece):
        path = tmp_path / f"{length} {piece}.db"
        with tsindex.create(path) as index:
            index.add(Record(0, random.normal(size=length), np.arange(length)))
        with tsindex.open(path) as index:
            index.delete(-1)
            with reading(index):  # which keeps every page that changes in the log
                index.append(0, random.normal(size=piece), length + np.arange(piece))
                return os.path.getsize(f"{path}-wal")

    random, chunk = np.random.default_rng(0), 8 * chunks.CHUNK_VALUES
    for length in (100_000, 2_000_000):
        assert written(length, 10) < 2 * chunk
        assert 8 * 300_000 < written(length, 300_000) < 8 * 300_000 + 2 * chunk
