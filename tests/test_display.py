"""Matches as text, HTML, a DataFrame and alignments."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsindex
from tsindex.output import tables
from tsindex.output.text import BLOCKS, cells, plain_time, printable, short_times, sparkline

ROWS = np.random.default_rng(0).normal(size=(60, 30)).cumsum(axis=1)


def search(data, query, meta=None, settings=None, **options):
    with tsindex.create(":memory:", **settings or {}) as index:
        index.add(data, meta=meta)
        return index.search(query, **options)


def test_repr_is_a_table_of_the_first_rows():
    lines = repr(search(ROWS, ROWS[4], [{"label": "V"}] * 60, k=25)).splitlines()
    assert lines[0] == "25 matches for 30 samples by euclidean" and lines[-1] == "and 5 more"
    assert lines[1].split() == ["#", "id", "distance", "similarity", "shape", "label"]
    assert lines[3].split() == ["1", "4", "0.0000", "1.000", lines[2].split()[1], "V"]
    assert "approximate" in repr(search(ROWS, ROWS[4], candidates=3))


def test_an_empty_answer_shows_in_every_form():
    with tsindex.create(":memory:") as index:
        index.add([1.0, 2.0])
        matches = index.find([1, 2, 3])
    assert "shorter than the query" in repr(matches) and "shorter than the query" in matches._repr_html_()
    assert list(matches.to_pandas()) == ["rank", "id", "distance"] and matches.to_pandas().empty
    with pytest.raises(tsindex.InputError, match="no match"):
        matches.alignment()


def test_html_escapes_ids_and_metadata():
    page = search({"<script>$x$": [1, 2]}, [1, 2], [{"<i>": "<b>&"}])._repr_html_()
    assert "&lt;script&gt;" in page and "&lt;b&gt;&amp;" in page
    assert not any(markup in page for markup in ("<script>", "<i>", "<b>", "$x$"))


def test_to_pandas_keeps_types_and_never_overwrites_a_column():
    times = pd.date_range("2024-01-01", periods=30, freq="h", tz="Asia/Tokyo")
    with tsindex.create(":memory:") as index:
        index.add([tsindex.Record("a", ROWS[0], times, {"id": 2**60 + 1}), tsindex.Record(7, ROWS[1], times, {"n": 1})])
        matches = index.find(ROWS[0], k=2)
    frame = matches.to_pandas()
    fields = ["rank", "id", "distance", "offset", "length", "start", "end", "similarity", "missing", "amplitude"]
    assert list(frame) == [*fields, "meta.id", "n"]
    assert frame["id"].tolist() == ["a", 7] and frame["meta.id"].tolist() == [2**60 + 1, None]
    assert frame["distance"].tolist() == matches.distances.tolist() and frame["end"][0] == times[-1]


@pytest.mark.parametrize("width", [60, 80, 100])
def test_a_table_fits_and_keeps_ids_whole(width):
    ids = ["東京/センサー1", "a/long/path/to/some/file"]
    matches = search(dict(zip(ids, ROWS, strict=False)), ROWS[0], [{"note": "長" * 90, "more": 1}] * 2)
    lines = tables.as_lines(matches, 2, width)
    assert max(map(cells, lines)) <= width and all(id in line for id, line in zip(ids, lines[2:], strict=True))
    assert len({cells(line[: line.index(".")]) for line in lines[2:]}) == 1


@given(st.text())
def test_printable_text_has_nothing_that_a_terminal_obeys(text):
    shown = printable(text)
    assert not any(ord(letter) < 32 or 127 <= ord(letter) < 160 or letter in "\u202e\u2028" for letter in shown)
    assert shown == text or not text.isprintable()


@pytest.mark.parametrize(("scale", "level"), [(1, 0), (1, 1e15), (2e307, 0), (5e-324, 0)])
def test_a_sparkline_shows_the_shape_at_any_scale(scale, level):
    assert sparkline(np.arange(8.0) * scale + level, 20) == BLOCKS


def test_sparklines_of_flat_missing_and_symbolic_values():
    assert sparkline(np.full(7, 0.1), 3) == "▄▄▄"
    assert sparkline(np.array([0, np.nan, np.inf, 1]), 4) == "▁  █"
    assert sparkline(["log in", 7, "leave"], 12) == "log in, 7, …"


def test_times_lose_only_what_is_zero():
    def short(*texts):
        return short_times([np.datetime64(text, "ns") for text in texts])

    assert short("2024-01-01", "2024-01-02") == ["2024-01-01", "2024-01-02"]
    assert short("2024-01-01", "2024-01-01T10:30") == ["2024-01-01 00:00", "2024-01-01 10:30"]
    assert short("2024-01-01T10:00:00.250") == ["2024-01-01 10:00:00.250"]
    assert short_times([pd.Timestamp("2024-01-01", tz="Asia/Tokyo"), 1.5]) == ["2024-01-01 00:00+09:00", "1.5"]
    assert plain_time(np.datetime64("2024-01-01T00:00:00.000000100")) == "2024-01-01T00:00:00.000000100"
    assert plain_time(np.timedelta64(1500, "ms")) == 1.5


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
@pytest.mark.parametrize("settings", [{}, {"normalize": False, "length": 12}])
def test_the_pairs_of_an_alignment_add_up_to_the_distance(metric, settings):
    matches = search(ROWS.reshape(30, 30, 2), ROWS[:2].T, settings=settings, metric=metric, k=3)
    for rank, match in enumerate(matches, 1):
        alignment = matches.alignment(rank)
        ours, theirs = alignment.pairs.T
        assert np.linalg.norm(alignment.query[ours] - alignment.match[theirs]) == pytest.approx(match.distance)


def test_the_alignment_of_a_window_adds_up_to_its_distance():
    with tsindex.create(":memory:", length=5) as index:
        index.add(ROWS.ravel())
        matches = index.find(ROWS[3, ::-1], metric="dtw")
    alignment = matches.alignment(2)
    ours, theirs = alignment.pairs.T
    assert np.linalg.norm(alignment.query[ours] - alignment.match[theirs]) == pytest.approx(matches[1].distance)


@pytest.mark.parametrize("metric", ["lcs", "lcss"])
def test_common_subsequences_of_numbers_have_as_many_pairs_as_the_distance_says(metric):
    matches = search(ROWS, ROWS[0] + np.sin(np.arange(30)), metric=metric)
    alignment = matches.alignment(2)
    assert 1 - len(alignment.pairs) / len(alignment.query) == pytest.approx(matches[1].distance)


@given(st.text("ACG", min_size=1, max_size=40), st.text("ACGT", min_size=1, max_size=40))
def test_aligned_letters_show_both_sequences_whole(query, stored):
    alignment = search([stored], query).alignment()
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(alignment.pairs.tolist()))
    lines = [line[7:].ljust(13) for line in alignment.lines(20)]
    top, bars, bottom = ("".join(lines[row::4]) for row in range(3))
    assert [row.replace("-", "").strip() for row in (top, bottom)] == [query, stored]
    assert bars.count("|") == len(alignment.pairs)
    assert all(a == b for a, bar, b in zip(top, bars, bottom, strict=True) if bar == "|")


def test_aligned_tokens_stand_side_by_side():
    alignment = search([["log in", "pay", 7]], ["log in", 7]).alignment()
    assert repr(alignment).splitlines()[1:] == [" query   match", "log in = log in", "     -   pay", "     7 = 7"]


@pytest.mark.parametrize(("rank", "cause"), [(0, "from 1 to 60"), (61, "from 1 to 60"), (51, "first 50")])
def test_a_rank_without_values_is_refused(rank, cause):
    with pytest.raises(tsindex.InputError, match=cause):
        search(ROWS, ROWS[0], k=None).alignment(rank)
