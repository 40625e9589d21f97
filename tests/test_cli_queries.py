"""`search` and `find` on the command line, held to the library's answers."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commandline import answer, refusal, succeed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tsindex
from tsindex.store import chunks

ROWS = np.random.default_rng(0).normal(size=(70, 40)).cumsum(axis=1)
LONG = np.random.default_rng(1).normal(size=(600, 2)).cumsum(axis=0)
TIMES = pd.date_range("2024-10-27 00:00", periods=600, freq="min", tz="Europe/Berlin")  # clocks go back at 03:00


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    contents = {
        "rows": [tsindex.Record(row, values, meta={"odd": row % 2}) for row, values in enumerate(ROWS)],
        "long": [tsindex.Record("r", LONG, TIMES, channels=["x", "y"])],
        "years": [tsindex.Record("r", LONG[:, 0], 200 + np.arange(600))],
        "text": {"one": "GATTACA", "two": "TTTGACCATTT"},
        "events": {"one": ["log in", "pay, late", "leave"], "two": ["log in", "leave"]},
    }
    for name, data in contents.items():
        with tsindex.create(folder / f"{name}.db") as index:
            index.add(data)
    np.save(folder / "two.npy", ROWS[:2, ::-1])
    return folder


@pytest.fixture(autouse=True)
def inside(made, monkeypatch):
    monkeypatch.chdir(made)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}), ("-k 3 --where odd=1", {"k": 3, "where": {"odd": 1}}), ("--metric Spectrum", {"metric": "spectrum"}),
        ("--all --max-distance 6", {"k": None, "max_distance": 6}), ("--p 3", {"metric": tsindex.Lp(3)}),
        ("--metric dtw --band 0", {"metric": tsindex.DTW(0)}), ("--over min", {"metric": tsindex.LCS("min")}),
        ("--epsilon 0.5 --band 2", {"metric": tsindex.LCSS(0.5, 2)}), ("--candidates 4", {"candidates": 4}),
    ],
)  # fmt: skip
def test_each_series_of_a_file_is_a_query(options, arguments):
    with tsindex.open("rows.db") as index:
        expected = [
            (f"two/{row}", rank, match.id, match.distance, match.meta)
            for row, matches in enumerate(index.search_many(ROWS[:2, ::-1], **arguments))
            for rank, match in enumerate(matches, 1)
        ]
    found = answer(f"search rows.db two.npy {options}")
    assert [(m["query"], m["rank"], m["id"], m["distance"], m["meta"]) for m in found] == expected != []


@pytest.mark.parametrize(("options", "count"), [("-k 4", 4), ("-k 4 --where odd=0", 4), ("--all", 69)])
def test_like_leaves_itself_out_and_still_returns_k(options, count):
    ids = [match["id"] for match in answer(f"search rows.db --like 3 {options}")]
    with tsindex.open("rows.db") as index:
        others = [id for id in index.search(ROWS[3], None).ids if id != 3 and ("odd" not in options or id % 2 == 0)]
    assert ids == others[:count] and len(ids) == count


def test_every_row_of_a_long_table_has_its_own_sparkline():
    everything = succeed("search rows.db --like 3 --all").out.splitlines()
    assert len(everything) == 3 + 69
    for row in (everything[3], everything[-1]):
        _, id, _, _, shape, _ = row.split()
        assert succeed(f"search rows.db --like {id} -k 1").out.splitlines()[2].split() == ["(query)", shape]


def test_a_table_fits_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    lines = succeed("find long.db --like r --from 0 --to 30", terminal=True).out.splitlines()
    assert max(map(len, lines)) <= 80 and lines[1].split() == [
        "#",
        "id",
        "distance",
        "similarity",
        "offset",
        "start",
        "shape",
    ]
    assert "end" in succeed("find long.db --like r --from 0 --to 30").out


@pytest.mark.parametrize(
    "span",
    [
        "--from 30 --to 60",
        "--from '2024-10-27 00:30' --to 27.10.2024T00:59",
        "--from 2024-10-26T22:30Z --to 2024-10-26T22:59Z",
    ],
)
def test_find_like_takes_offsets_or_times_and_leaves_its_place_out(span):
    with tsindex.open("long.db") as index:
        expected = index.find({"y": LONG[30:60, 1]}, 6)[1:]
    found = answer(f"find long.db --like r {span} -k 5 --channels y")
    assert [(m["offset"], m["length"], m["distance"]) for m in found] == [(m.offset, 30, m.distance) for m in expected]
    assert [(m["start"], m["end"]) for m in found] == [(m.start.isoformat(), m.end.isoformat()) for m in expected]


def test_whole_numbers_that_could_be_times_or_offsets():
    def values(span):
        return answer(f"get years.db r {span}")["values"]

    assert "--by" in refusal("get years.db r --from 300 --to 302")
    assert values("--from 300 --to 302 --by offset") == LONG[300:302, 0].tolist()
    assert values("--from 300 --to 302 --by time") == values("--from 300.0 --to 302") == LONG[100:103, 0].tolist()
    assert values("--from 10 --to 12") == LONG[10:12, 0].tolist()
    assert values("--from 700 --to 701") == LONG[500:502, 0].tolist()


def test_a_query_file_names_its_channels_in_any_order(tmp_path):
    pd.DataFrame({"y": LONG[100:130, 1], "x": LONG[100:130, 0]}).to_csv(tmp_path / "q.csv", index=False)
    np.save(tmp_path / "q.npy", LONG[100:130, 1])
    np.save(tmp_path / "yx.npy", LONG[100:130, ::-1])
    for query in ("q.csv", "q.csv --channels x", "q.npy --channels y", "yx.npy --channels y,x"):
        [best] = answer(f"find long.db {tmp_path}/{query} -k 1")
        assert (best["offset"], best["distance"]) == (100, pytest.approx(0, abs=1e-9))


def test_a_rising_channel_of_a_query_is_not_its_time(tmp_path):
    (tmp_path / "q.csv").write_text("x,y\n1,5\n2,3\n4,9\n")
    with tsindex.open("long.db") as index:
        expected = index.find([[1, 5], [2, 3], [4, 9]]).distances.tolist()
    assert [match["distance"] for match in answer(f"find long.db {tmp_path}/q.csv")] == expected


def test_options_of_find_reach_the_library():
    with tsindex.open("years.db") as index:
        expected = index.find([0, 2, 1, 3], exclusion=0, min_std=1.0, max_gap=1)
    found = answer("find years.db --query 0,2,1,3 --exclusion 0 --min-std 1 --max-gap 1")
    assert [(match["offset"], match["start"]) for match in found] == [(m.offset, m.start) for m in expected]


def test_symbols_and_their_alignment():
    assert "query  G-TTACA\n       | |||||\nmatch  GATTACA" in succeed("search text.db --query GTTACA -k 1 --align").out
    [best] = answer("find text.db --query GACCA -k 1 --align")
    assert (best["id"], best["offset"], best["alignment"]) == ("two", 3, [[place, place] for place in range(5)])
    for query in ('log in, "pay, late", leave', '["log in", "pay, late", "leave"]'):
        assert [match["distance"] for match in answer("search events.db --query", query)] == [0, 1 / 3]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search rows.db --like 3 --where odd=7", "--where"), ("search rows.db --like 3 --max-distance 0", "no other"),
        ("find rows.db --query " + ",".join("12" * 30), "shorter than the query"),
        ("find long.db --like r --from 0 --to 9 --max-gap 10s", "raise --max-gap"),
    ],
)  # fmt: skip
def test_an_empty_answer_explains_itself(line, cause, tmp_path):
    result = succeed(line, "--plot", tmp_path / "none.png")
    assert not result.out and cause in result.err and not os.listdir(tmp_path)
    assert answer(line) == []


def test_an_infinite_distance_is_null_in_json(tmp_path):
    with tsindex.create(tmp_path / "a.db", normalize=False) as index:
        index.add([[1.7e308, -1.7e308]])
    assert [match["distance"] for match in answer(f"search {tmp_path}/a.db --query -1.7e308,1.7e308")] == [None]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search rows.db", "one query"),
        ("search rows.db two.npy --like 1", "one query"),
        ("search rows.db 3", "--like"),
        ("search rows.db two.npy --from 1", "--like"),
        ("search rows.db --like 3 -k 0", "-k"),
        ("search rows.db --like 3 -k 2 --all", "not both"),
        ("search rows.db --like 3 --metric lp", "--p"),
        ("search rows.db --like 3 --metric euclidean --band 2", "--band"),
        ("search rows.db --like 3 --metric x", "dtw"),
        ("search rows.db --like 3 --metric manhattan --p 2", "--p"),
        ("search rows.db --query ACGT", "numbers"),
        ("search rows.db --query 1,2", "reindex --length"),
        ("search rows.db --like 3 --plot no/a.png", "no folder"),
        ("search rows.db --like 3 --metric spectrum --align", "pairs no"),
        ("search text.db --like one --band 1", "lcs"),
        ("find rows.db --like 3 --from 2024-01-01", "no times"),
        ("find long.db --like r --from 9 --to 601", "0 to 600"),
        ("find long.db --like r --from -5", "negative"),
        ("find long.db --like r --from soon", "--from"),
        ("find long.db --like r --from '2024-10-27 02:30'", "twice"),
        ("find long.db --like r --from 2030-01-01", "runs from"),
        ("find long.db --like r --channels z", "only x, y"),
        ("find long.db --like r --max-gap long", "--max-gap"),
    ],
)
def test_a_mistake_gets_one_line(line, cause):
    assert cause in refusal(line)


def test_plot_writes_a_picture_and_queries_change_no_file(tmp_path):
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    succeed("search rows.db two.npy -k 1 --plot", tmp_path / "a.svg")
    succeed("get long.db r --channels y --to 50 --plot", tmp_path / "a.PNG")
    assert "two/1" in (tmp_path / "a.svg").read_text() and (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


@given(st.lists(st.integers(-3, 6), min_size=1, max_size=30), st.integers(-5, 40), st.integers(0, 20))
def test_a_range_of_times_is_the_earliest_run_within_it(steps, first, width):
    times = np.cumsum(steps)
    inside = [first <= time <= first + width for time in times]
    with pytest.MonkeyPatch.context() as patch, tsindex.create(":memory:") as index:
        patch.setattr(chunks, "CHUNK_VALUES", 4)
        index.add(tsindex.Record("r", np.arange(len(times), dtype=float), times))
        if not any(inside):
            with pytest.raises(tsindex.InputError, match="no sample"):
                index.locate("r", first, first + width)
            return
        start = inside.index(True)
        stop = [*inside, False].index(False, start)
        assert index.locate("r", first, first + width) == (start, stop)
        part = index.window("r", start, stop)
        assert_array_equal(part.values, np.arange(start, stop))
        assert_array_equal(part.times, times[start:stop])
