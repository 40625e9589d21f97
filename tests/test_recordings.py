"""Appending by time, `trim`, `update` and a stated sampling."""

import numpy as np
import pandas as pd
import pytest
from commandline import refusal, succeed
from hypothesis import given
from hypothesis import strategies as st
from reference.merge import merged

import tsindex
from tsindex import InputError, Record
from tsindex.formats import write
from tsindex.store import chunks

MINUTES = np.datetime64("2024-03-01T00:00") + np.arange(60)
NAN = np.nan


@pytest.fixture(autouse=True, scope="module")
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_VALUES", 12)
        yield


@pytest.fixture
def index():
    with tsindex.create(":memory:") as index:
        yield index


def put(index, how, records):
    """Store the pieces of one recording in one of three ways."""
    if how == "together":
        index.add(records, on_conflict="append")
        return
    for record in records:
        if how == "append" and record.id in index:
            index.append(record.id, record.values, record.times)
        else:
            index.add(record, on_conflict="append")


WAYS = st.sampled_from(["together", "add", "append"])
SPANS = st.lists(st.tuples(st.integers(0, 59), st.integers(1, 40)), min_size=1, max_size=6)


@given(SPANS, WAYS, st.sampled_from([1, 2]), st.integers(0, 999), st.booleans())
def test_overlapping_pieces_in_any_order_give_the_same_recording(spans, how, channels, seed, may_contradict):
    random = np.random.default_rng(seed)
    values, pieces = random.integers(5, size=(60, channels)).astype(float), []
    for start, count in spans:
        at = np.arange(60)[start : start + count : random.integers(1, 3)]
        at = [at, at[::-1], random.permutation(at)][random.integers(3)]
        own = np.where(random.random((len(at), channels)) < 0.2, NAN, values[at])
        own[0] = values[at[0]] + (may_contradict and random.random() < 0.3)
        pieces.append(Record("a", own, MINUTES[at]))
    expected = merged([zip(piece.times, piece.values, strict=True) for piece in pieces])
    with tsindex.create(":memory:") as index:
        if expected is None:
            with pytest.raises(InputError, match=r"'a' has .* at 2024-03-01.*, and what is appended has"):
                put(index, how, pieces)
            return
        put(index, how, pieces)
        put(index, how, pieces[::-1])
        found = index.get("a")
        np.testing.assert_array_equal(found.times, expected[0])
        np.testing.assert_array_equal(found.values, expected[1])
        assert index.info()["samples"] == len(found.values) and index.check() == []


@given(st.permutations([(0, 14), (9, 25), (12, 13), (21, 33), (30, 40), (0, 40)]), WAYS, st.sampled_from([str, list]))
def test_events_that_share_times_keep_their_order(spans, how, kind):
    symbols, times = "abcd" * 10, MINUTES[np.arange(40) // 4]
    with tsindex.create(":memory:") as index:
        put(index, how, [Record("a", kind(symbols[start:stop]), times[start:stop]) for start, stop in spans])
        assert index.get("a").values == kind(symbols) and list(index.get("a").times) == list(times)


def test_an_event_that_happens_twice_at_one_time_is_stored_twice(index):
    for _ in range(2):
        index.add(Record("a", ["go", "go", "stop"], [1, 1, 2]), on_conflict="append")
        index.append("a", ["wait", "go"], [2, 3])
    assert index.get("a").values == ["go", "go", "stop", "wait", "go"]


LOCAL = pd.date_range("2024-10-27 00:00", periods=36, freq="10min", tz="Europe/Berlin").tz_localize(None).to_numpy()


@pytest.mark.parametrize("values", [np.arange(36.0), np.ones(36)])
@pytest.mark.parametrize("spans", [[(0, 15), (0, 23), (0, 36)], [(26, 36), (0, 5), (3, 30)], [(0, 30), (20, 36)]])
def test_the_hour_that_local_times_repeat_keeps_both_passes(index, spans, values):
    for start, stop in spans * 2:
        index.add(Record("a", values[start:stop], LOCAL[start:stop]), on_conflict="append")
    assert list(index.get("a").values) == list(values) and list(index.get("a").times) == list(LOCAL)


def test_a_second_pass_alone_is_refused_with_the_cause(index):
    index.add(Record("a", np.arange(18), LOCAL[:18]))
    with pytest.raises(InputError, match="clocks went back"):
        index.append("a", np.arange(18, 30), LOCAL[18:30])


@pytest.mark.parametrize("length", [5, 13, 40])
def test_a_recording_that_was_stored_newest_first_is_put_in_order(index, length):
    index.add(Record("a", np.arange(length)[::-1], MINUTES[:length][::-1]))
    index.append("a", np.arange(3, 50), MINUTES[3:50])
    assert list(index.get("a").values) == list(range(50))


def test_a_contradiction_undoes_the_whole_add(index):
    index.add([Record(id, [1, 2], MINUTES[:2]) for id in "ab"])
    with pytest.raises(InputError, match="'b' has 2 at 2024-03-01T00:01, and what is appended has 5"):
        index.add([Record(id, [5], MINUTES[[at]]) for id, at in (("a", 2), ("c", 0), ("b", 1))], on_conflict="append")
    assert index.info()["samples"] == 4


def test_a_piece_without_any_value_extends_a_recording_and_makes_none(index):
    blank = Record("a", [NAN, NAN], MINUTES[2:4])
    with pytest.raises(InputError, match="no value at all"):
        index.add(blank, on_conflict="append")
    index.add([blank, Record("a", [1, 2], MINUTES[:2])], on_conflict="append")
    index.add(Record("a", [NAN], MINUTES[4:5]), on_conflict="append")
    np.testing.assert_array_equal(index.get("a").values, [1, 2, NAN, NAN, NAN])


@pytest.mark.parametrize("whole", [list(range(30)), "abcdefghij" * 3])
def test_without_times_only_a_longer_version_is_appended(index, whole):
    for stop in (5, 5, 3, 20, 30, 30):
        index.add({"a": whole[:stop]}, on_conflict="append")
    with pytest.raises(InputError, match="no times, and the new values do not begin as it does"):
        index.add({"a": whole[4:9]}, on_conflict="append")
    assert list(index.get("a").values) == list(whole)


def test_appending_keeps_the_order_and_lays_metadata_over(index):
    index.add([Record(id, [1], [0], {"site": "n", "day": 1}) for id in "ab"])
    assert index.add([Record("c", [1], [0]), Record("a", [2], [1], {"day": 2})], on_conflict="append") == ["c", "a"]
    assert index.ids() == ["a", "b", "c"] and index.get("a").meta == {"site": "n", "day": 2}
    assert index.ids({"day": 2}) == ["a"]


def test_a_late_sample_rewrites_the_chunks_from_its_own(index, monkeypatch):
    index.add(Record("a", np.arange(100), np.arange(100) * 2))
    starts, write_chunks = [], chunks.write_chunks
    monkeypatch.setattr(chunks, "write_chunks", lambda *given: [starts.append(given[3]), write_chunks(*given)])
    index.append("a", np.arange(100), np.arange(100) * 2)
    index.append("a", [10, 11, -1], [20, 22, 151])
    assert starts == [72]


@given(st.integers(1, 60), st.integers(0, 61), st.sampled_from(["numbers", "channels", "text", "tokens"]))
def test_trim_leaves_what_adding_the_rest_would(length, cut, kind):
    numbers = np.random.default_rng(length).integers(9, size=length)
    text = "".join(map(str, numbers))
    values = {"numbers": numbers, "channels": np.c_[numbers, -numbers], "text": text, "tokens": list(text)}[kind]
    with tsindex.create(":memory:") as index:
        index.add(Record("a", values, MINUTES[:length], {"site": "n"}))
        assert index.trim(MINUTES[0] + cut) == min(cut, length)
        assert index.check() == [] and index.ids({"site": "n"}) == (["a"] if cut < length else [])
        if cut < length:
            index.add(Record("b", values[cut:], MINUTES[cut:length]))
            trimmed, added = index.get("a"), index.get("b")
            np.testing.assert_equal(
                (trimmed.values, trimmed.times, trimmed.word), (added.values, added.times, added.word)
            )


def test_trim_selects_recordings_and_reads_a_date_in_their_zone(index):
    times = pd.date_range("2024-02-29 22:00", periods=5, freq="h", tz="Asia/Tokyo")
    index.add([Record(id, np.arange(5), times, {"site": id}) for id in "abc"] + [Record("plain", [1, 2])])
    assert index.trim("2024-03", "a") == index.trim("2024-03", where={"site": "b"}) == index.trim("2024-03") == 2
    assert [list(index.get(id).values) for id in index] == [[2, 3, 4]] * 3 + [[1, 2]]
    for arguments, cause in (({"ids": "plain"}, "no times"), ({"where": {"sight": "a"}}, "nothing was changed")):
        with pytest.raises(InputError, match=cause):
            index.trim("2025", **arguments)
    with pytest.raises(InputError, match="are dates"):
        index.trim(None)


@pytest.mark.parametrize("count", [4, 40])
def test_a_channel_that_trim_leaves_without_values_does_not_disturb_queries(index, count):
    values = np.c_[np.arange(count + 2) % 3, np.r_[1, 2, [NAN] * count]]
    index.add([Record("a", values, np.arange(count + 2)), Record("b", query := values[2:, [0, 0]])])
    index.trim(2)
    index.compact()
    assert index.search(query).ids == ["b", "a"] and np.isfinite(index.search(query).distances).all()
    assert index.find(query[:3], k=1).ids == ["b"] and index.check() == []


def test_trim_drops_a_recording_of_which_only_missing_values_are_left(index):
    index.add(Record("a", [1, 2, NAN], [1, 2, 3]))
    assert index.trim(3) == 3 and len(index) == 0


def test_update_lays_metadata_over_and_keeps_the_order(index):
    index.add(np.random.default_rng(0).normal(size=(300, 8)), meta=[{"n": n, "site": "a"} for n in range(300)])
    word = index.get(7).word
    assert index.update([7, 3, 999], meta={"site": "b", "built": np.datetime64("2019-05-01"), "x": NAN}) == 2
    assert index.update(where={"n": {"$gte": 298}}, meta={"site": "b"}) == 2
    assert index.get(7).meta == {"n": 7, "site": "b", "built": "2019-05-01", "x": None} and index.get(7).word == word
    assert index.ids({"site": "b"}) == [3, 7, 298, 299] and index.ids() == list(range(300))
    assert index.update(meta=pd.DataFrame({"k": [50, 20]}, index=[5, 2])) == 2
    assert index.update(where={"site": "b"}, meta=pd.DataFrame({"k": [1, 2, 3, 4]})) == 4
    assert [index.get(id).meta["k"] for id in (2, 5, 3, 299)] == [20, 50, 1, 4] and index.check() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ids": 0}, "needs meta or sampling"),
        ({"where": {}, "meta": {"a": 1}}, "needs a condition"),
        ({"where": {"sight": 1}, "meta": {"a": 1}}, "no sequence has the key 'sight'"),
        ({"ids": [0, 1], "meta": {"a": 1}, "sampling": "changes"}, "1 has no times"),
        ({"ids": 0, "sampling": "often"}, "'regular', 'calendar', 'changes' or 'auto'"),
        ({"ids": [0, 1], "meta": [{"a": 1}]}, "fewer items"),
        ({"ids": 0, "meta": {"a": object()}}, "cannot be stored"),
    ],
)
def test_a_bad_update_changes_nothing(index, arguments, cause):
    index.add([Record(0, [1, 2], [1, 2]), Record(1, [1, 2])])
    with pytest.raises(InputError, match=cause):
        index.update(**arguments)
    assert (index.get(0).meta, index.get(0).sampling) == ({}, None)


def test_a_stated_sampling_stays_with_the_recording(index, tmp_path):
    index.add(Record("a", np.arange(30), MINUTES[:30]), sampling="changes")
    index.append("a", [0.5], MINUTES[30:31])
    index.trim(MINUTES[2])
    write([index.get("a"), index.window("a", 1, 3)], tmp_path / "out.jsonl")
    index.add(tsindex.read(tmp_path / "out.jsonl"), ids=["b", "c"])
    assert [index.get(id).sampling for id in index] == ["changes"] * 3
    index.update("a", sampling="auto")
    index.add(Record("b", [1], MINUTES[40:41], sampling="calendar"), on_conflict="append")
    assert [index.get(id).sampling for id in index] == [None, "calendar", "changes"] and index.check() == []
    for data in ([1, 2], np.ones((2, 2))):
        with pytest.raises(InputError, match="no times, so it has no sampling"):
            index.add(data, sampling="regular")


CHANGES = {
    "late": lambda index: index.append("a", [9.0], [21]),
    "filled": lambda index: index.append("a", [9.0], [100]),
    "wider": lambda index: index.append("a", [0.1], [999]),
    "trim": lambda index: index.trim(30),
    "sampling": lambda index: index.update("a", sampling="calendar"),
    "later": lambda index: index.append("a", [9.0], [999]),
    "meta": lambda index: index.update("a", meta={"site": "south"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_handle_drops_its_cache_when_stored_samples_change(tmp_path, change):
    def answer(index):
        return [(match.offset, match.distance, match.meta) for match in index.find(values[48:53] * [1, 1, 0, 1, 1])]

    values = np.random.default_rng(0).normal(size=200).astype("f4")
    stored = np.where(np.arange(200) == 50, NAN, values).astype("f4")
    with tsindex.create(path := tmp_path / "a.db") as writer, tsindex.open(path, readonly=True) as reader:
        writer.add(Record("a", stored, np.arange(200) * 2))
        answer(reader)
        cache = reader._backend.reader._state[1]
        CHANGES[change](writer)
        writer.append("a", [1.0], [1000])
        with tsindex.open(path) as fresh:
            assert answer(reader) == answer(writer) == answer(fresh)
        assert (reader._backend.reader._state[1] is cache) == (change in ("later", "meta"))


def test_the_commands_update_and_trim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range(end=pd.Timestamp.now() - pd.Timedelta("3h"), periods=10, freq="D")
    with tsindex.create("a.db") as index:
        index.add([Record("naive", np.arange(10), days), Record("zoned", np.arange(10), days.tz_localize("UTC"))])
        index.add(Record("old", [1, 2], MINUTES[:2]))
        assert "Updated 1 sequence" in succeed("update a.db naive --meta site=north --meta n=3 --sampling changes").err
        assert (index.get("naive").meta, index.get("naive").sampling) == ({"site": "north", "n": 3}, "changes")
        assert "Trimmed 1 sample from" in succeed("trim a.db old --before", "2024-03-01 00:01").err
        assert "Trimmed 7 samples from" in succeed("trim a.db --where site=north --before 3d").err
        assert "and with them 1 whole recording" in succeed("trim a.db --before 3d").err
        assert index.ids() == ["naive", "zoned"] and len(index.get("zoned").values) < 5
    assert "KEY=VALUE" in refusal("update a.db naive --meta site")
    assert "no sequence 'nave'" in refusal("trim a.db nave --before 1d")
    assert "not 'soon'" in refusal("trim a.db --before soon")
