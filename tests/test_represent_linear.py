"""Piecewise linear approximation."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import represent as plain

from tsindex import InputError
from tsindex.kernels import lines
from tsindex.represent import pla

METHODS = ["equal", "changepoints", "bottom-up"]
ADAPTIVE = METHODS[1:]

walks = st.builds(
    lambda seed, length: np.random.default_rng(seed).normal(size=length).cumsum(),
    st.integers(0, 2**32), st.integers(1, 18),
)  # fmt: skip
with_ties = st.lists(st.integers(-3, 3), min_size=1, max_size=40).map(np.array)
levels = st.sampled_from([0, 1e9])


@given(walks | with_ties, levels, st.sampled_from(METHODS), st.data())
def test_each_piece_holds_its_least_squares_line(shape, level, method, data):
    series = shape + level
    segments = data.draw(st.integers(1, len(series)))
    found = pla(series, segments, method=method)
    assert len(found) == segments
    assert (found.edges[0], found.edges[-1]) == (0, len(series))
    expected = np.array([plain.line(series[start:stop]) for start, stop in pairwise(found.edges)], float)
    assert_allclose(found.intercepts, expected[:, 0], rtol=1e-15, atol=1e-12)
    assert_allclose(found.slopes, expected[:, 1], atol=1e-12)
    assert_allclose(found.errors, np.sqrt(expected[:, 2]), atol=1e-12)
    assert math.dist(found.reconstruct(), series) == pytest.approx(math.hypot(*found.errors), abs=1e-5)


@given(walks | with_ties, levels, st.sampled_from(METHODS), st.floats(0, 6))
def test_max_error_holds_for_every_piece_and_sample(shape, level, method, max_error):
    series = shape + level
    found = pla(series, max_error=max_error, method=method)
    for start, stop in pairwise(found.edges):
        assert math.sqrt(plain.squares(series[start:stop])) <= max_error + 1e-12
    assert np.abs(found.reconstruct() - series).max() <= max_error + 1e-6
    if method in ADAPTIVE:
        for start, stop in zip(found.edges, found.edges[2:], strict=False):
            assert math.sqrt(plain.squares(series[start:stop])) >= max_error - 1e-12
    elif len(found) > 1:
        assert pla(series, len(found) - 1, method=method).errors.max() >= max_error


@given(walks, levels, st.integers(1, 8), st.floats(0.01, 3))
def test_bottom_up_equals_its_reference(shape, level, segments, max_error):
    series, segments = shape + level, min(segments, len(shape))
    assert pla(series, segments).edges.tolist() == plain.bottom_up(series, segments)
    assert pla(series, max_error=max_error).edges.tolist() == plain.bottom_up(series, max_error=max_error)


@given(walks.filter(lambda series: len(series) > 4), levels)
def test_the_best_cut_equals_its_reference(shape, level):
    series = shape + level
    cut, whole, parted = lines.best_cut(series, 0, len(series), 1)
    assert cut == plain.best_cut(series)
    assert whole == pytest.approx(plain.squares(series))
    assert parted == pytest.approx(plain.squares(series[:cut]) + plain.squares(series[cut:]))


def test_equal_widths():
    assert pla(np.arange(10) ** 2, 3, method="equal").edges.tolist() == [0, 3, 6, 10]


@pytest.mark.parametrize("method", ADAPTIVE)
@pytest.mark.parametrize(("level", "scale"), [(0, 1), (1e9, 1), (0, 1e-300), (1e9, 1e290)])
def test_jumps_and_corners_are_found(method, level, scale):
    jumps = np.concatenate([np.zeros(31), 50 + 0.1 * np.arange(40), 20 - 0.3 * np.arange(17), np.full(5, 60)])
    for choice in ({"segments": 4}, {"max_error": 1e-3 * scale}):
        assert pla((jumps + level) * scale, method=method, **choice).edges.tolist() == [0, 31, 71, 88, 93]
    corners = np.interp(np.arange(200), [0, 50, 150, 199], [0, 7, 7, 0])
    assert pla((corners + level) * scale, 3, method=method).errors.max() < 1e-5 * scale


@pytest.mark.parametrize("method", ADAPTIVE)
def test_changes_are_found_in_noise(method):
    series = np.repeat([0, 8, 2, 11], [101, 250, 60, 89]) + np.random.default_rng(0).normal(0, 0.5, 500)
    assert pla(series, 4, method=method).edges.tolist() == [0, 101, 351, 411, 500]


@pytest.mark.parametrize("method", ADAPTIVE)
def test_a_fill_value_does_not_blur_its_neighbours(method):
    series = np.concatenate([[9.96921e36] * 3, np.zeros(20), np.ones(21)])
    assert pla(series, 3, method=method).edges.tolist() == [0, 3, 23, 44]


@pytest.mark.parametrize("method", METHODS)
def test_a_straight_series_is_one_piece(method):
    for series in (np.full(300, 0.1), 1e9 + 3 * np.arange(300), [4]):
        found = pla(series, max_error=0, method=method)
        assert len(found) == 1
        assert_array_equal(found.reconstruct(), series)


def test_a_series_longer_than_one_batch_of_merges():
    series = np.repeat([0, 1], [100_001, 50_000])
    assert pla(series, 2).edges.tolist() == [0, 100_001, 150_001]


def test_changepoints_never_scan_quadratically(monkeypatch):
    scanned, best_cut = [], lines.best_cut

    def counted(series, start, stop, margin):
        scanned.append(stop - start)
        return best_cut(series, start, stop, margin)

    monkeypatch.setattr(lines, "best_cut", counted)
    zigzag = np.arange(8192) % 2  # its best cut is always next to an end
    pla(zigzag, max_error=0.1, method="changepoints")
    assert sum(scanned) < 5 * 8192 * 13


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either segments"),
        ({"segments": 2, "max_error": 1}, "either segments"),
        ({"segments": 4}, "from 1 to 3"),
        ({"max_error": -1}, "max_error"),
        ({"max_error": math.nan}, "max_error"),
        ({"segments": 2, "method": "top-down"}, "'changepoints'"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        pla([1, 2, 3], **arguments)
