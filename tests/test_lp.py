"""Lp distances through `search`. Their bounds are tested with those of DTW, in test_warping.py."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import elastic
from reference.search import assert_answer, compared

import tsindex
from tsindex import Lp

powers = st.sampled_from([1, 1.000001, 1.5, 2.5, 3, 64, 901, 1e6, 1e308, math.inf])
scales = st.sampled_from([1, 1e-21, 1e-300, 1e36, 1e300])


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 3), powers, scales, st.booleans())
def test_answers_equal_the_reference(seed, length, channels, p, scale, normalize):
    values = np.cumsum(np.random.default_rng(seed).normal(size=(90, length, channels)), axis=1) * scale
    query, rows = values[0], values[1:]
    truth = {id: elastic.lp(compared(query, normalize), compared(row, normalize), p) for id, row in enumerate(rows)}
    with tsindex.create(":memory:", normalize=normalize) as index:
        index.add(rows)
        for k in (1, 10, None):
            assert_answer(index.search(query, k, metric=Lp(p)), truth, k, atol=1e-9 if normalize else 0)
        assert index.search(rows[5], 1, metric=Lp(p), max_distance=0).distances.tolist() == [0]


@pytest.mark.parametrize(("metric", "distance"), [("manhattan", 12), ("chebyshev", 5), (Lp(3), 216 ** (1 / 3))])
def test_known_values_and_an_inclusive_limit(metric, distance):
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[3, -4, 5], [3, 4, 5.001], [5, 3, 4]])
        matches = index.search([0, 0, 0], None, metric=metric, max_distance=distance)
    assert matches.ids == [0, 2] and matches.distances.tolist() == [distance] * 2


@pytest.mark.parametrize("p", [1, 3, math.inf])
def test_whole_numbers_tie_without_every_row_being_read(p):
    rng = np.random.default_rng(0)
    rows = rng.permuted(np.tile(np.arange(40) % 3 - 1, (3000, 1)), axis=1) + 10**9
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(rows)
        matches = index.search(np.full(40, 10**9), metric=Lp(p))
    assert matches.ids == list(range(10)) and matches.stats["reranked"] < 30


@pytest.mark.parametrize("length", [40_000, 140_000])
def test_long_rows(length):
    rows = np.random.default_rng(1).normal(size=(5, length))
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(rows[1:])
        matches = index.search(rows[0], 2, metric=Lp(1.5))
    assert_answer(matches, dict(enumerate(np.linalg.norm(rows[1:] - rows[0], 1.5, axis=1))), 2)


def test_another_length_is_an_error_unless_it_is_filtered_out():
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[1, 2], [1, 2, 3], [4, 4, 4], [1, 2, 3, 4]], meta=[{"n": n} for n in (2, 3, 3, 4)])
        with pytest.raises(tsindex.InputError, match="length="):
            index.search([1, 2, 4], metric="manhattan")
        assert index.search([1, 2, 4], 1, metric="manhattan", where={"n": 3}).ids == [1]
