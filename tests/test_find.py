"""`find` on inputs that other libraries get wrong, and its arguments."""

import datetime
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import tsindex
from tsindex import InputError, NotFound, Record

QUERY = np.array([0.0, 2, 1, 3])
SERIES = np.array([3.0, 1, 2, 0, 0, 2, 1, 3, 2, 2])
PROFILE = [4, 3.013091, 2.828427, 2.630833, 0, 3.244969, 1.714747]


def holding(data, meta=None, **settings):
    index = tsindex.create(":memory:", **settings)
    index.add(data, meta=meta)
    return index


def offsets(matches):
    return [match.offset for match in matches]


def profile(index, query, **options):
    return {match.offset: match.distance for match in index.find(query, None, exclusion=0, **options)}


@pytest.mark.parametrize(("scale", "level"), [(1, 0), (1, 1e9), (2.0**-30, 0), (1e-300, 0), (5e307, 0)])
def test_level_and_scale_change_nothing(scale, level):
    found = profile(holding(SERIES * scale + level), QUERY * scale + level)
    assert found == pytest.approx(dict(enumerate(PROFILE)), abs=1e-6)
    assert found[4] == 0


def test_a_fill_value_spoils_no_other_window():
    found = profile(holding(np.r_[9.96921e36, SERIES]), QUERY)
    assert [found[offset] for offset in range(1, 8)] == pytest.approx(PROFILE, abs=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_flat_windows_and_queries(metric):
    found = profile(holding([123456.7] * 4 + [2, 5]), [0.1] * 3, metric=metric)
    assert list(found.items()) == [(0, 0), (1, 0), (2, math.sqrt(3)), (3, math.sqrt(3))]
    index = holding([1] * 20)
    for query in ([5] * 8, range(8)):
        assert offsets(index.find(list(query), metric=metric)) == [0, 8]
        assert offsets(index.find(list(query), metric=metric, exclusion=2)) == [0, 3, 6, 9, 12]


def test_missing_values():
    index = holding([0, 2, np.nan, 3, 0, 2, 1, 3, np.inf, 1])
    assert profile(index, QUERY) == pytest.approx({4: 0, 3: 3.794733}, abs=1e-6)
    with pytest.raises(InputError, match=r"missing value.*offset 1"):
        index.find([0, np.nan, 1])


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
@pytest.mark.parametrize("normalize", [True, False])
def test_a_copy_is_within_a_distance_of_zero(normalize, metric):
    snippet = [100.3, 101.7, 100.9, 102.6, 101.1]
    index = holding([5, 90.2, *snippet, 7, 1e4], normalize=normalize)
    assert [(match.offset, match.distance) for match in index.find(snippet, max_distance=0, metric=metric)] == [(2, 0)]


def test_no_hidden_cutoff():
    matches = holding([0, 2, 1, 3, 9, 4, 0, 2, 1, 4, 8, 1, 0, 3, 1, 3]).find(QUERY, 3, exclusion=1)
    assert offsets(matches) == [0, 6, 12]
    assert matches.distances == pytest.approx([0, 0.371939, 0.652814], abs=1e-6)


def test_min_std():
    index = holding([5, 5.002, 5.001, 5.003, 5, 1, 21, 12, 29])
    [match] = index.find(QUERY * 10, 1, min_std=0.1)
    assert (match.offset, match.distance) == (5, pytest.approx(0.145567, abs=1e-6))
    assert offsets(index.find(QUERY * 10, 1)) == [0]
    assert offsets(holding([0, 0, 1, 1]).find([0, 1], min_std=0.5)) == [1]


def with_hole(unit="ns", zone=None):
    minutes = np.arange(10) + 360 * (np.arange(10) > 5)
    times = (pd.Timestamp("2024-03-01", tz=zone) + pd.to_timedelta(minutes, "min")).as_unit(unit)
    return holding({"log": pd.Series(SERIES, times)}), times


@pytest.mark.parametrize(("unit", "zone"), [("ns", None), ("s", None), ("us", "Europe/Berlin")])
def test_no_window_spans_a_hole(unit, zone):
    index, times = with_hole(unit, zone)
    assert set(profile(index, QUERY)) == {0, 1, 2, 6}
    for max_gap in ("361min", datetime.timedelta(hours=7), np.timedelta64(1, "D"), pd.Timedelta("7h"), math.inf, "inf"):
        best = index.find(QUERY, max_gap=max_gap)[0]
        assert (best.offset, best.length, best.start, best.end) == (4, 4, times[4], times[7])
    assert 4 not in profile(index, QUERY, max_gap=pd.Timedelta("361min") - pd.Timedelta(1))


@pytest.mark.parametrize(
    ("times", "max_gap", "expected"),
    [
        ([0, 1, 2, 3, 4, 0, 1, 2, 3, 4], math.inf, {0, 1, 5, 6}),
        ([0, 0, 0, 1, 1, 1, 2, 2, 2, 99], None, {0, 1, 2, 3, 4, 5}),
        ([7] * 10, None, set(range(7))),
        ([0, 1, 2, 3, 8, 9, 10, 11, 17, 18], None, {0, 4}),
        ([0, 1, 2, 3, 8, 9, 10, 11, 17, 18], 5, {0, 1, 2, 3, 4}),
        (np.r_[0:5, 6:11] + 1_700_000_000_000_000_000, 1, {0, 1, 5, 6}),
        (np.r_[-(2**63) + 1 : -(2**63) + 6, 2**63 - 6 : 2**63 - 1], math.inf, set(range(7))),
        (np.arange(10) * 0.1, 0.1, set(range(7))),
        (np.r_[0:5, 7:12].astype("datetime64[M]"), "31D", {0, 1, 5, 6}),
        (np.r_[0:5, 7:12].astype("timedelta64[ms]"), "2ms", {0, 1, 5, 6}),
    ],
)
def test_what_counts_as_a_gap(times, max_gap, expected):
    assert set(profile(holding(Record("a", SERIES, times)), QUERY, max_gap=max_gap)) == expected


def test_sequences_with_different_kinds_of_times():
    index, times = with_hole()
    index.add([Record("counted", SERIES, np.arange(10) * 2.5, {"plain": True}), Record("bare", SERIES)])
    assert [(match.id, match.start) for match in index.find(QUERY, 2)] == [("counted", 10.0), ("bare", None)]
    assert index.find(QUERY, max_gap=math.inf)[0].start == times[4]
    assert index.find(QUERY, max_gap=3, where={"plain": True}).ids[0] == "counted"
    for max_gap, culprit in ((3, "'log'.*duration"), ("3h", "'counted'.*a number")):
        with pytest.raises(InputError, match=culprit):
            index.find(QUERY, max_gap=max_gap)


def test_channels_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["x", "y", "z"])
    index, snippet = holding({"walk": frame}), frame[100:120]
    assert index.find(snippet[["z", "x", "y"]]) == index.find(snippet)
    best = index.find(snippet[["z", "x"]])[0]
    assert (best.offset, best.distance) == (100, 0)
    for wrong in (snippet.rename(columns={"x": "w"}), snippet.to_numpy()[:, :2]):
        with pytest.raises(InputError, match="channel"):
            index.find(wrong)


def test_without_leaves_out_one_place_of_one_sequence():
    index = holding({"a": SERIES, "b": SERIES})
    assert [(m.id, m.offset) for m in index.find(QUERY, exclusion=100, without=("a", 4))] == [("b", 4)]
    assert set(profile(holding(SERIES), QUERY, without=(0, 4))) == {0, 1, 2, 3, 5, 6}
    with pytest.raises(NotFound):
        index.find(QUERY, without=("c", 0))


def test_an_empty_answer_explains_itself():
    index, _ = with_hole()
    notes = {
        "index is empty": tsindex.create(":memory:").find(QUERY),
        "passes the filter": index.find(QUERY, where={"a": 1}),
        "shorter than the query": index.find(np.arange(11)),
        "with a gap": index.find(np.arange(7)),
        "min_std": index.find(QUERY, min_std=99),
        "max_distance": index.find(QUERY, max_distance=0.1),
        "exclusion": index.find(QUERY, without=("log", 4), exclusion=9),
    }
    for reason, matches in notes.items():
        assert not matches and reason in matches.note
        assert list(matches.stats) == list(index.find(QUERY).stats)


def test_matches_carry_their_surroundings_and_can_be_sent():
    values, times = np.random.default_rng(1).normal(size=70_000), pd.date_range("2024", periods=70_000, freq="s")
    index = holding({"short": [1, 2], "long": pd.Series(values, times)}, length=16)
    matches = pickle.loads(pickle.dumps(index.find(values[32_760:32_790], 60)))
    assert (matches[0].start, matches[0].end, len(matches)) == (times[32_760], times[32_789], 60)
    assert len(matches.excerpts) == 50 and matches.excerpts[0].first == 32_730
    assert np.array_equal(matches.excerpts[0].values[:, 0], values[32_730:32_820])
    assert np.array_equal(matches.excerpts[0].times, times[32_730:32_820])
    assert list(matches.stats.items())[:3] == [("stored", 2), ("filtered", 2), ("windows", 69_971)]


@pytest.mark.parametrize(
    "options",
    [
        {"exclusion": -1}, {"exclusion": 1.5}, {"min_std": -1}, {"min_std": math.nan}, {"max_gap": -1},
        {"max_gap": "soon"}, {"max_gap": "-5min"}, {"max_gap": math.nan}, {"max_gap": pd.NaT}, {"max_gap": True},
        {"max_gap": np.timedelta64("NaT")}, {"max_gap": np.timedelta64(5)}, {"max_gap": ""}, {"without": 3},
        {"without": (0, 10)}, {"metric": "lcss"}, {"metric": "lcs"}, {"metric": "manhattan"},
    ],
)  # fmt: skip
def test_bad_arguments_are_named(options):
    with pytest.raises(InputError, match=r"exclusion|min_std|max_gap|without|offset|find takes"):
        holding(SERIES).find(QUERY, **options)


def test_a_query_needs_two_samples():
    with pytest.raises(InputError, match="at least 2"):
        holding(SERIES).find([1])


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "u8", "f2", ">f8"])
def test_every_type_of_number(dtype):
    values = SERIES.astype(dtype)
    index = holding([values, SERIES[::-1].astype(np.float32)])
    assert index.find(values[3:9]) == holding([values.astype(float), SERIES[::-1]]).find(values[3:9])
    assert holding(values).find(values[3:9])[0].distance == 0
