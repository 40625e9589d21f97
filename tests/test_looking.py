"""`describe`, `trend`, `around` and `locate`, and the commands that show them."""

import io
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from commandline import answer, refusal, succeed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.trend import absent_before

import tsindex
from tsindex import InputError, Match, Record
from tsindex.output.text import sparkline
from tsindex.plot import canvas, trends
from tsindex.store import chunks
from tsindex.timeline import summaries

TIMES = pd.date_range("2024-02-29", periods=3000, freq="min", tz="Europe/Berlin")
WALK = np.random.default_rng(0).normal(size=3000).cumsum()
KEPT = np.r_[0:600, 1020:3000]  # without 10:00 to 17:00


@contextmanager
def holding(*records):
    with tsindex.create(":memory:") as index:
        index.add(list(records))
        yield index


@contextmanager
def in_small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_VALUES", 8)
        patch.setattr(summaries, "RUN_LENGTH", 5)
        yield


@st.composite
def recordings(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    length = draw(st.integers(2, 300))
    ticks = 1000 + np.where(random.random(length) < 0.04, random.integers(2, 90, length), 1).cumsum()
    values = random.normal(size=(length, 2))
    values[random.random(values.shape) < draw(st.sampled_from([0, 0.05, 0.7]))] = np.nan
    values[0] = 1
    return ticks, values


def regular(values, ticks):
    return Record("r", values, ticks, sampling="regular")


@given(recordings(), st.sampled_from([1, -1]), st.data())
def test_a_trend_equals_the_plain_reading(recording, order, data):
    ticks, values = recording
    ticks = order * ticks
    with in_small_chunks(), holding(regular(values, ticks)) as index:
        start = data.draw(st.integers(0, len(ticks) - 1))
        stop, width = data.draw(st.integers(start + 1, len(ticks))), data.draw(st.integers(1, 40))
        trend, [row] = index.trend("r", start, stop, width=width), index.describe().itertuples()
        is_newest_first = index._backend.read_one(
            "r", lambda at, id: summaries.Summaries(at, at.row(id)).is_newest_first
        )
    sign = -1 if is_newest_first else 1
    absent = absent_before((sign * ticks).tolist()) if trend.sampling == "regular" else [0] * len(ticks)
    empty = np.isnan(values)
    assert row.missing == pytest.approx((empty.sum() / 2 + sum(absent)) / (len(ticks) + sum(absent)))
    assert (row.start, row.end, row.length) == (ticks.min(), ticks.max(), len(ticks))
    assert (trend.offsets[0], trend.offsets[-1]) == (start, stop) and len(trend.low) <= width
    for bucket, (first, last) in enumerate(zip(trend.offsets, trend.offsets[1:], strict=False)):
        frame, lacking = pd.DataFrame(values[first:last]), sum(absent[first + 1 : last])
        assert_array_equal([trend.low[bucket], trend.high[bucket]], [frame.min(), frame.max()])
        assert_array_equal(trend.last[bucket], frame[::sign].ffill().iloc[-1])
        assert_allclose(trend.missing[bucket], (empty[first:last].sum(0) + lacking) / (last - first + lacking))
        assert (trend.start[bucket], trend.end[bucket]) == (ticks[first:last].min(), ticks[first:last].max())
        assert trend.end[bucket] - trend.start[bucket] <= 2 * np.ptp(ticks[start:stop]) / width
        if bucket and not np.isnan(trend.low[bucket - 1 : bucket + 1, 0]).any():
            assert trend.after_hole[bucket, 0] == (absent[first] > 0)


def test_absent_rows_and_empty_cells_give_the_same_hole():
    cells = np.where(np.isin(np.arange(3000), KEPT), WALK, np.nan)
    with holding(Record("rows", WALK[KEPT], TIMES[KEPT]), Record("cells", cells, TIMES)) as index:
        assert index.describe()["missing"].tolist() == pytest.approx([0.14, 0.14])
        for id in index:
            trend = index.trend(id, width=100)
            [bucket] = np.flatnonzero(trend.after_hole)
            assert abs(trend.start[bucket] - TIMES[1020]) <= pd.Timedelta("30min")


@pytest.mark.parametrize("width", [5000, 2500, 2000, 1700, 300])
def test_a_channel_at_half_the_rate_has_no_holes(width):
    with holding(Record("r", np.column_stack([WALK, np.where(np.arange(3000) % 2, np.nan, WALK)]), TIMES)) as index:
        assert not index.trend("r", width=width).after_hole.any()


def test_a_trend_follows_an_append():
    with in_small_chunks(), holding(Record("r", WALK[:200], TIMES[:200])) as index:
        assert index.trend("r", width=1).high[0, 0] == WALK[:200].max() and index.locate("r", "2024") == (0, 200)
        index.append("r", [1e6], TIMES[260:261])
        assert index.trend("r", width=1).high[0, 0] == 1e6 and index.locate("r", TIMES[250]) == (200, 201)
        assert index.describe()["missing"][0] == pytest.approx(60 / 261)


def test_a_trend_refuses_bad_arguments():
    with holding(Record("r", WALK)) as index:
        assert index.trend("r", 5, 6).start is None
        for arguments, cause in (({"width": 0}, "width"), ({"width": 10**6}, "20,000"), ({"stop": 3001}, "not a part")):
            with pytest.raises(InputError, match=cause):
                index.trend("r", **arguments)
    with holding(Record("r", "ACGT")) as index, pytest.raises(InputError, match="symbols"):
        index.trend("r")


def test_memory_does_not_grow_with_the_recording(tmp_path):
    def peak(length):
        with tsindex.create(tmp_path / f"{length}.db", memory=0) as index:
            index.add(Record("r", np.zeros(length, np.float32), np.arange(length)))
            tracemalloc.start()
            index.describe(), index.trend("r")
            size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return size

    assert peak(3_000_000) < 1.2 * peak(800_000)


def test_describe_has_a_row_for_each_sequence():
    records = Record("a", WALK, TIMES, {"id": 1, "site": "n"}), Record(7, [1, np.nan]), Record("c", [1, 2], [0, 5])
    with holding(*records) as index:
        frame = index.describe()
        assert list(index.describe({"site": "s"})) == list(frame)[:7]
    assert list(frame) == ["id", "length", "start", "end", "step", "sampling", "missing", "meta.id", "site"]
    assert frame.iloc[0].tolist() == ["a", 3000, TIMES[0], TIMES[-1], pd.Timedelta("1min"), "regular", 0, 1, "n"]
    assert frame["missing"][1] == 0.5 and frame.iloc[2, :5].tolist() == ["c", 2, 0, 5, 5]
    with holding(Record("s", "ACGT"), Record("t", "AC", TIMES[:2])) as index:
        assert index.describe()["missing"].tolist() == [0, 0]


def test_pages_follow_the_order_of_adding():
    with tsindex.create(":memory:") as index:
        index.add(np.ones((300, 2)), ids=range(299, -1, -1), meta=[{"odd": row % 2} for row in range(300)])
        index.add(np.ones((3, 2)), meta=[{"odd": 1}] * 3)
        index.delete([298, 5])
        every = index.ids({"odd": 1})
        assert index.count({"odd": 1}) == len(every) == 152 and index.count() == 301
        for offset, limit in ((0, 0), (0, 7), (147, 4), (151, None), (152, 1), (10**30, 10**30)):
            page = index.ids({"odd": 1}, limit=limit, offset=offset)
            assert page == every[offset:][:limit]
            assert index.describe({"odd": 1}, limit=limit, offset=offset)["id"].tolist() == page
        with pytest.raises(InputError, match="offset"):
            index.ids(offset=-1)


@given(recordings(), st.sampled_from([1, -1]), st.integers(0, 200), st.integers(0, 200), st.data())
def test_around_equals_the_plain_reading(recording, order, before, after, data):
    ticks = recording[0][::order]
    offset = data.draw(st.integers(0, len(ticks) - 2))
    first, last = sorted(ticks[offset : offset + 2])
    with in_small_chunks(), holding(Record("r", np.arange(len(ticks)), ticks.astype("M8[m]"))) as index:
        match = Match("r", 0, {}, offset, 2)
        by_time, by_count = (
            index.around(match, f"{before}min", f"{after * 60 + 59}s"),
            index.around(match, before, after),
        )
    assert_array_equal(by_time.values, np.flatnonzero((first - before <= ticks) & (ticks <= last + after)))
    lower, upper = (before, after)[::order]
    assert_array_equal(by_count.values, np.arange(len(ticks))[max(0, offset - lower) : offset + 2 + upper])


def test_around_a_match_has_all_channels_and_says_what_it_cannot_do():
    with holding(Record("r", np.column_stack([WALK, -WALK]), TIMES, channels=["x", "y"])) as index:
        [match] = index.find({"x": WALK[100:130]}, k=1)
        record = index.around(match, "1h", 5)
        assert record.channels == ["x", "y"] and list(record.times) == list(TIMES[40:135])
        assert len(index.around(match, "100000d", pd.Timedelta(0)).values) == 130
        for arguments, cause in (((match, -1), "before"), ((match, 0, 1.5), "'1h'"), (([match],), "one Match")):
            with pytest.raises(InputError, match=cause):
                index.around(*arguments)
        index.add(Record("r", np.ones((2000, 2)), TIMES[1000:], channels=["x", "y"]), on_conflict="replace")
        with pytest.raises(InputError, match="has changed"):
            index.around(match)
    with holding(Record("s", "GATTACA")) as index:
        assert index.around(index.find("TT", k=1)[0], 1, 1).values == "ATTA"
        with pytest.raises(InputError, match="no times"):
            index.around(index.find("TT", k=1)[0], "1h")


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tsindex.create("a.db") as index:
        index.add([Record("whole", WALK, TIMES, {"note": "=1\x1b"}), Record("holed", WALK[KEPT], TIMES[KEPT])])


@pytest.mark.parametrize(
    ("last", "count"),
    [("2024-02", 1440), ("2024-03-01", 2880), ("01.03.2024 --date-order dmy", 2880), ("'2024-02-29 00:09'", 10)],
)
def test_a_date_covers_its_whole_period(db, last, count):
    assert answer(f"find a.db --like whole --to {last} -k 1 --where id=whole --exclusion 0")[0]["length"] == count
    with tsindex.open("a.db") as index:
        assert index.locate("whole", "2024-03", "2024-03") == (1440, 3000)


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ("whole --from '2024-03-02 01:00' --to '2024-03-02 03:00'", "'whole' ends at 2024-03-02 01:59"),
        ("whole --from '2024-02-28 23:00' --to '2024-02-29 01:00'", "'whole' begins at 2024-02-29 00:00"),
        ("holed --from '2024-02-29 09:00' --to '2024-02-29 11:00'", "outage after 2024-02-29 09:59"),
        ("holed --from '2024-02-29 16:00' --to '2024-02-29 18:00'", "outage until 2024-02-29 17:00"),
    ],
)
def test_a_query_is_never_shorter_than_its_range(db, span, cause):
    assert cause in refusal(f"find a.db --like {span}")
    assert len(answer(f"get a.db {span}")["values"]) in (60, 61)


def test_list_in_each_format(db):
    heading, whole, holed = succeed("list a.db").out.splitlines()
    assert heading.split() == ["id", "length", "start", "end", "step", "sampling", "missing", "note"]
    assert "2024-02-29 00:00+01:00" in whole and "=1\\x1b" in whole and "1 min  regular     14.0%" in holed
    assert answer("list a.db --offset 1") == [
        {
            "id": "holed", "length": 2580, "start": "2024-02-29T00:00:00+01:00", "end": "2024-03-02T01:59:00+01:00",
            "step": 60, "sampling": "regular", "missing": 0.14, "meta": {},
        }
    ]  # fmt: skip
    result = succeed("list a.db --limit 1 --format csv")
    assert pd.read_csv(io.StringIO(result.out))["note"].tolist() == ["'=1\x1b"] and "1 of 2" in result.err
    assert "key 'site'" in succeed("list a.db --where site=1").err


def test_matches_show_their_similarity_in_every_form(db):
    line = "find a.db --like whole --from 10 --to 50 -k 2"
    heading, _, first, _ = succeed(line).out.splitlines()[1:]
    assert heading.split()[:5] == ["#", "id", "distance", "similarity", "offset"] and "missing" not in heading
    assert first.split()[1:7] == ["holed", "0.0000", "1.000", "10", "2024-02-29", "00:10+01:00"]
    expected = [1 - match["distance"] ** 2 / 80 for match in answer(line)]
    assert [match["similarity"] for match in answer(line)] == pytest.approx(expected)
    assert_allclose(pd.read_csv(io.StringIO(succeed(f"{line} --format csv").out))["similarity"], expected)


def test_a_table_shows_length_and_missing_where_they_say_something(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    with holding(Record("r", WALK, TIMES)) as index:
        matches = index.find(WALK[:30], k=2)
    assert "length" not in repr(matches)
    matches[1].length, matches[1].missing, matches[0].neighbor = 27, 0.1, matches[1]
    lines = repr(matches).splitlines()
    assert lines[1].split()[5:7] == ["length", "missing"] and lines[4].split()[5:7] == ["27", "10.0%"]
    frame = matches.to_pandas()
    assert frame["missing"][1] == 0.1 and frame["neighbor_offset"][0] == matches[1].offset


def test_the_sparkline_of_35_days_shows_three_short_drops():
    minutes = np.arange(35 * 1440)
    values = 3 * np.sin(minutes / 1440 * 2 * np.pi) + np.random.default_rng(0).normal(0, 0.3, len(minutes))
    for start in (5000, 20_000, 44_000):
        values[start : start + 20] -= 12
    assert [at for at, block in enumerate(sparkline(values, 32)) if block < "▅"] == [3, 12, 27]
    assert [at for at, block in enumerate(sparkline(-values, 32)) if block > "▄"] == [3, 12, 27]


@pytest.fixture
def figures(monkeypatch):
    """Those that commands save."""
    saved, save = [], canvas.save
    monkeypatch.setattr(canvas, "save", lambda figure, path: (saved.append(figure), save(figure, path)))
    return saved


def shaded_hours(panel):
    [holes] = [each for each in panel.collections if type(each).__name__ == "PolyCollection"]
    return [round(24 * np.ptp(path.vertices[:, 0])) for path in holes.get_paths()]


def test_plot_breaks_the_line_at_a_hole(db, figures):
    succeed("plot a.db whole holed --from 2024-02-29 --to 2024-02-29 -o a.svg")
    whole, holed = figures[0].axes
    assert (shaded_hours(whole), shaded_hours(holed)) == ([], [7])
    assert [np.isnan(panel.lines[0].get_ydata()).sum() for panel in (whole, holed)] == [0, 1]
    assert "12:00" in [label.get_text() for label in holed.get_xticklabels()]
    assert "no sequence 'x'" in refusal("plot a.db x") and ".png" in refusal("plot a.db whole -o a.gif")


def test_plot_has_a_panel_for_each_channel(tmp_path, figures):
    with tsindex.create(tmp_path / "a.db") as index:
        index.add(
            Record(
                "$x$",
                np.column_stack([WALK, np.where(np.arange(3000) == 9, 1, np.nan), -WALK]),
                channels=["a", "b", "c"],
            )
        )
    for more in ([], ["--channels", "c,a"]):
        succeed("plot", tmp_path / "a.db", "$x$", "-o", tmp_path / "a.png", *more)
    assert [[panel.get_ylabel() for panel in figure.axes] for figure in figures] == [["a", "b", "c"], ["c", "a"]]
    assert figures[1].axes[0].lines[0].get_ydata().max() == -WALK.min()
    assert "up to 64" in refusal("plot", tmp_path / "a.db", *["$x$"] * 22, "-o", tmp_path / "a.png")


@pytest.mark.parametrize("name", ["outage_rows", "outage_cells"])
def test_get_draws_an_outage_on_an_axis_of_dates(data, tmp_path, figures, name):
    succeed("add", tmp_path / "a.db", data / f"plant/{name}.csv")
    succeed("get", tmp_path / "a.db", name, "--plot", tmp_path / "a.png")
    assert [shaded_hours(panel) for panel in figures[0].axes] == [[7]] * 4
    assert "12:00" in [label.get_text() for label in figures[0].axes[-1].get_xticklabels()]


def test_values_that_no_axis_can_hold_are_refused():
    with holding(Record("r", [0, 1.7e308, -1.7e308])) as index, pytest.raises(InputError, match="no axis"):
        trends.draw([index.trend("r")])


def test_a_historian_is_drawn_in_steps(data):
    with holding(*tsindex.read(data / "plant/historian.csv")) as index:
        [panel] = trends.draw([index.trend(index.ids()[0], width=200)]).axes
    assert panel.lines[0].get_drawstyle() == "steps-post" and not panel.collections
