"""The stored frame means: true lower bounds, and DTW and Lp answers without reading every row."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_search import KINDS, rows_of
from transactions import cache_of, reading

import tsindex
from tsindex.search.metrics import int16_scan, paa_filter
from tsindex.search.metrics.base import Context
from tsindex.segments import writer
from tsindex.segments.paa import PaaSpec

METRICS = [tsindex.Lp(1), tsindex.Lp(1.5), tsindex.Lp(3), tsindex.Lp(math.inf), tsindex.DTW(), tsindex.DTW(0)]


@pytest.fixture(autouse=True, scope="module")
def every_segment_stores_its_means():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "MIN_PAA_WEIGHT", 0)
        yield


def has_loaded_series(index):
    return any(str(entry.key).startswith("int16") for entry in cache_of(index).entries())


@settings(max_examples=100)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(KINDS),
    metric=st.sampled_from(METRICS),
    normalize=st.booleans(),
    channels=st.sampled_from([1, 2]),
)
def test_bounds_are_true_and_answers_exact(seed, kind, metric, normalize, channels):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([8, 13, 40]))
    rows = rows_of(kind, rng, 281 * channels, length).reshape(281, channels, length).swapaxes(1, 2)
    query = rows[int(rng.integers(2)), : length - 3 * isinstance(metric, tsindex.DTW) * int(rng.integers(2))]
    with pytest.MonkeyPatch.context() as patch, tsindex.create(":memory:", normalize=normalize) as index:
        patch.setattr(int16_scan, "MAX_READ_SHARE", math.inf)
        patch.setattr(paa_filter, "SEEDS", 1)
        index.add(rows[1:], meta=[{"odd": number % 2} for number in range(280)])
        [distances] = index.distances([query], metric=metric)
        with reading(index) as snapshot:
            context = Context(snapshot, tuple(range(channels)))
            part = snapshot.part(*snapshot.select(), PaaSpec(length, context.channels))
            [prepared] = metric.prepare(context, [metric.unpadded(query, snapshot.settings)])
            bounds, _ = paa_filter.bounds_of(part, length, prepared, *metric.paa_norm(prepared.shape[1]))
        assert (bounds.astype(float) / part.scale <= distances).all()
        index.delete([4, 5])
        index.add(rows[:1], meta=[{"odd": 2}])
        for options in ({}, {"where": {"odd": 1}}, {"k": None, "max_distance": np.sort(distances)[20]}):
            alone = index.search(query, metric=metric, **options)
            with pytest.MonkeyPatch.context() as unfiltered:
                unfiltered.setattr(PaaSpec, "stored_in", lambda *_: None)
                assert alone == index.search(query, metric=metric, **options)
            cache_of(index).keep_only(())


def test_series_are_loaded_once_queries_have_read_a_share_of_them():
    rows = rows_of("walks", np.random.default_rng(0), 5060, 64)
    with tsindex.create(":memory:") as index:
        index.add(rows[60:])
        first = index.search(rows[0], metric="manhattan")
        assert not has_loaded_series(index) and first.stats["cells"] < 500
        for row in rows[:60]:
            index.search(row, metric="manhattan")
        assert has_loaded_series(index) and index.search(rows[0], metric="manhattan") == first
