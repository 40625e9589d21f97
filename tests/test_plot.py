"""Pictures of matches: what their panels hold, and how they reach the user."""

import sys
import types

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose, assert_array_equal

import tsindex
from tsindex.plot import canvas

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

WALK = np.random.default_rng(0).normal(size=400).cumsum()


def ask(method, data, query, meta=None, settings=None, **options):
    with tsindex.create(":memory:", **settings or {}) as index:
        index.add(data, meta=meta)
        return getattr(index, method)(query, **options)


def normalised(values):
    return (values - values.mean()) / values.std()


def test_search_draws_the_query_over_each_match():
    rows = WALK.reshape(10, 40)
    matches = ask("search", rows, rows[0] * 4, k=3)
    panels = matches.plot().axes
    assert len(panels) == 3
    for panel, match in zip(panels, matches, strict=True):
        assert_allclose(panel.lines[0].get_ydata(), normalised(rows[match.id]))
        assert_allclose(panel.lines[1].get_ydata(), normalised(rows[0]))
        assert f"  {match.id}  ·  distance {match.distance:.4f}" in panel.get_title("left")
    assert not pyplot.get_fignums()


def test_find_draws_the_window_in_its_recording_up_to_a_hole():
    times = pd.date_range("2024-03-01", periods=400, freq="min", tz="Europe/Berlin")
    times = times[:90].append(times[90:] + pd.Timedelta("6h"))
    recording, overlay = ask("find", tsindex.Record("r", WALK, times), WALK[100:130], k=1).plot().axes
    around, window = recording.lines
    assert_array_equal(around.get_ydata(), WALK[90:160])
    assert_array_equal(window.get_ydata(), WALK[100:130])
    assert_allclose(window.get_xdata(), dates.date2num(times[100:130].tz_convert(None)), rtol=0, atol=1e-9)
    assert_allclose(overlay.lines[0].get_ydata(), normalised(WALK[100:130]))
    assert "2024-03-01 07:40+01:00 to 08:09+01:00" in recording.get_title("left")


def test_a_fill_value_nearby_does_not_flatten_the_window():
    values = WALK.copy()
    values[[95, 96]] = 1e36, np.nan
    low, high = ask("find", values, WALK[100:130], k=1).plot().axes[0].get_ylim()
    assert low <= WALK[100:130].min() < WALK[100:130].max() <= high < 100


def test_warping_is_drawn_as_links():
    matches = ask("search", [WALK[:20]], WALK[2:25], metric="dtw")
    links = np.array(matches.plot().axes[0].collections[0].get_segments())
    assert_array_equal(links[:, :, 0], matches.alignment().pairs)


def test_symbols_are_drawn_with_their_links_and_tokens_with_a_key():
    panel = ask("find", "TTTGACCATTT", "GACTA", k=1).plot().axes[0]
    assert "".join(text.get_text() for text in panel.texts) == "GACTA" + "GACCA"
    assert [link[0, 0] for link in panel.collections[-1].get_segments()] == [3, 4, 5, 7]
    legend = ask("search", [["in", "$_{"]], ["in", "out"]).plot().subfigs[0].legends[0]
    assert [text.get_text() for text in legend.texts] == ["1  in", "2  out", "3  $_{"]


@pytest.mark.parametrize(
    ("method", "data", "query", "options"),
    [
        ("search", [[5.0]], [5.0], {}),
        ("search", [[1, np.nan, 3, 0]], [9, 9, 9, 9], {"metric": "spectrum"}),
        ("search", [[1, 2, 3]], [50, 60, 70], {"metric": "lcss", "settings": {"normalize": False}}),
        ("search", WALK.reshape(1, 50, 8), WALK.reshape(50, 8), {"metric": "lcs"}),
        ("search", ["AAA"], "CC", {}),
        ("find", np.ones(30, np.int16), [1, 1, 1], {}),
        ("find", WALK.reshape(1, 200, 2), WALK[:20].reshape(10, 2), {"metric": "dtw"}),
        ("find", tsindex.Record(0, WALK, np.arange(400).astype("m8[ms]")), WALK[:9], {}),
        ("find", tsindex.Record(0, WALK, np.arange(400).astype("M8[M]")), WALK[:9], {}),
        ("find", tsindex.Record(0, WALK, np.arange(400).astype("M8[ns]")), WALK[:9], {}),
        ("find", tsindex.Record(0, WALK, np.zeros(400)), WALK[:9], {}),
    ],
)
def test_odd_answers_are_drawn_without_a_warning(method, data, query, options):
    figure = ask(method, data, query, k=1, **options).plot()
    assert "1 match for" in figure.subfigs[0].get_suptitle()
    assert all(np.isfinite(panel.get_ylim()).all() for panel in figure.axes)


def test_ids_are_never_formulas_and_a_file_is_what_its_name_says(tmp_path):
    record = tsindex.Record("$\\no$ 東\x00", WALK.reshape(200, 2), meta={"label": "$^$"}, channels=["$_$", "$\\y$"])
    matches = ask("search", [record], record)
    for name, start in (("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")):
        figure = matches.plot(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert "$\\no$ 東\\x00" in figure.axes[0].get_title("left")
    for path, cause in (("a.gif", r"\.png"), ("no/a.png", "cannot be written")):
        with pytest.raises(tsindex.InputError, match=cause):
            matches.plot(tmp_path / path)


def test_an_empty_answer_says_why():
    assert "shorter than the query" in ask("find", [1.0, 2.0], [1, 2, 3]).plot().subfigs[0].texts[0].get_text()


def test_a_long_series_keeps_its_extremes():
    values = np.random.default_rng(0).normal(size=100_001)
    kept = canvas.outline(values)
    assert len(kept) < 3 * canvas.BUCKETS and {0, 100_000, values.argmin(), values.argmax()} <= set(kept)


def test_a_window_opens_where_there_is_a_display_unless_a_file_was_asked_for(monkeypatch, tmp_path):
    matches, shown = ask("search", [[1, 2]], [1, 2]), []
    pyplot.close(pyplot.figure())
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "tk")
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    matches.plot(tmp_path / "a.png")
    matches.plot(show=False)
    assert not shown
    assert [matches.plot()] == shown
    pyplot.close("all")


def test_what_a_backend_sets_up_for_its_first_figure_stays(monkeypatch):
    def figure(make=pyplot.figure, **options):
        monkeypatch.setitem(matplotlib.rcParams, "interactive", True)
        return make(**options)

    monkeypatch.setattr(pyplot, "figure", figure)
    ask("search", [[1, 2]], [1, 2]).plot()
    assert matplotlib.is_interactive() and matplotlib.rcParams["text.parse_math"]


def test_a_notebook_gets_a_png(monkeypatch):
    figure, published = ask("search", [[1, 2]], [1, 2]).plot(), []
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(publish_display_data=published.append))
    figure._ipython_display_()
    assert [bundle["image/png"][:4] for bundle in published] == [b"\x89PNG"]
