"""Euclidean and spectrum search against the brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import search as reference
from transactions import reading

import tsindex
from tsindex.kernels import threads
from tsindex.search import rows as row_sources
from tsindex.segments import merge_policy

KINDS = [
    "noise",
    "walks",
    "offset",
    "tiny",
    "huge",
    "spikes",
    "near copies",
    "scales",
    "levels",
    "ties",
    "flat",
    "holes",
]


@pytest.fixture(autouse=True, scope="module", params=["resident", "fetched"])
def where_rows_are(request):
    """A small index is searched in memory, and by brute force. Without that, the codes are scanned at any size."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "fetched":
            patch.setattr(row_sources, "MAX_SMALL_BYTES", 0)
        yield


def rows_of(kind, rng, count, length):
    rows = rng.normal(size=(count, length))
    if kind == "walks":
        rows = rows.cumsum(axis=1)
    elif kind == "offset":
        rows += 1e9
    elif kind in ("tiny", "huge"):
        rows *= 1e-21 if kind == "tiny" else 1e150
    elif kind == "spikes":
        rows[rng.random(rows.shape) < 0.1 / length] = 9.96921e36
    elif kind == "near copies":
        rows = rows[rng.integers(min(3, count), size=count)] + 1e-7 * rng.normal(size=rows.shape)
    elif kind == "scales":
        rows *= 10.0 ** rng.integers(-30, 30, (count, 1))
    elif kind == "levels":
        rows += 1e9 * rng.integers(3, size=(count, 1))
    elif kind == "ties":
        rows = rng.integers(2, size=(count, length)).astype(float)
    elif kind == "flat":
        rows[rng.random(count) < 0.5] = rng.integers(3) / 10
    elif kind == "holes":
        rows[:, 1:][rng.random((count, length - 1)) < 0.2] = rng.choice([np.nan, np.inf, -np.inf])
    return rows


def truth_for(query, stored, distance=reference.euclidean, **form):
    query = reference.compared(query, **form)
    return {id: distance(query, reference.compared(values, **form)) for id, values in stored.items()}


@given(
    seed=st.integers(0, 2**32),
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=3),
    length=st.sampled_from([1, 2, 3, 7, 16, 17, 40, 130]),
    normalize=st.booleans(),
    k=st.sampled_from([1, 3, 10, 200, None]),
    where=st.sampled_from([None, {"group": 0}, {"group": {"$ne": 1}}, {"number": {"$lt": 4}}]),
)
def test_answers_equal_the_brute_force(seed, kinds, length, normalize, k, where):
    rng, stored, metas = np.random.default_rng(seed), {}, {}
    with tsindex.create(":memory:", normalize=normalize) as index:
        for kind in kinds:
            rows = rows_of(kind, rng, rng.choice([2, 70, 300]), length)
            meta = [{"group": number % 3, "number": number} for number in range(len(rows))]
            ids = index.add(rows, meta=meta)
            stored |= zip(ids, rows, strict=True)
            metas |= zip(ids, meta, strict=True)
            gone = [id for id in list(stored)[1:] if rng.random() < 0.1]
            assert index.delete(gone) == len([stored.pop(id) for id in gone])
        queries = [rows_of(kinds[-1], rng, 1, length)[0], stored[rng.choice(list(stored))]]
        eligible = {id: row for id, row in stored.items() if reference.passes(metas[id], where)}
        for query, matches in zip(queries, index.search_many(queries, k, where=where), strict=True):
            truth = truth_for(query, eligible, normalize=normalize)
            tolerance = {"atol": 1e-9 if normalize else 1e-6 * ("holes" in kinds)}
            reference.assert_answer(matches, truth, k, **tolerance)
            assert matches == index.search(query, k, where=where)
            if len(matches):
                limit = matches[len(matches) // 2].distance
                within = index.search(query, k, where=where, max_distance=limit)
                assert list(within) == [match for match in matches if match.distance <= limit]


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_large_segments_equal_a_full_ranking(kind, normalize, monkeypatch):
    """Large enough for several lists, several segments and threads."""
    monkeypatch.setattr(merge_policy, "MAX_WEIGHT", 6000 * 64)
    monkeypatch.setattr(threads, "THREAD_COST", 1)
    rng = np.random.default_rng(len(kind))
    rows = rows_of(kind, rng, 11003, 50)
    with tsindex.create(":memory:", normalize=normalize) as index:
        index.add(rows[3:])
        index.delete(range(0, 11000, 9))
        assert index.info()["segments"] == 2
        everything = index.search_many(rows[:4], None)
        assert [len(matches) for matches in everything] == [len(index)] * 4
        for k in (1, 10, 300):
            assert [list(matches) for matches in index.search_many(rows[:4], k)] == [all[:k] for all in everything]
        nearest = {id: rows[3 + id] for id in sorted(everything[0].ids[:50] + everything[0].ids[50::97])}
        reference.assert_answer(index.search(rows[0]), truth_for(rows[0], nearest, normalize=normalize), atol=1e-12)


@given(seed=st.integers(0, 2**32), kind=st.sampled_from(KINDS), normalize=st.booleans(), spectrum=st.booleans())
def test_bounds_never_exceed_distances(seed, kind, normalize, spectrum):
    from tsindex.metrics import named
    from tsindex.search.candidates import Candidates
    from tsindex.search.metrics.base import Context

    rng = np.random.default_rng(seed)
    rows = rows_of(kind, rng, 150, int(rng.integers(1, 200)))
    metric = named("spectrum" if spectrum else "euclidean")
    with tsindex.create(":memory:", normalize=normalize) as index:
        index.add(rows[1:])
        distances = {match.id: match.distance for match in index.search(rows[0], None, metric=metric)}
        with reading(index) as snapshot:
            context, found = Context(snapshot, (0,)), Candidates(1, 0, math.inf)
            metric.scan(context, snapshot.select(), metric.prepare(context, [rows[0][:, None]]), found)
    assert sorted(found.all()["key"]) == list(range(149))
    assert all(candidate["bound"] <= distances[candidate["key"]] for candidate in found.all())


@pytest.mark.parametrize(("kind", "most_read"), [("walks", 0.4), ("noise", 1)])
def test_bounds_leave_few_rows(kind, most_read):
    rows = rows_of(kind, np.random.default_rng(0), 30010, 128).astype(np.float32)
    with tsindex.create(":memory:") as index:
        index.add(rows[10:])
        stats = [matches.stats for matches in index.search_many(rows[:10])]
    assert np.mean([line["boxes"] for line in stats]) <= most_read * 30000
    assert max(line["reranked"] for line in stats) < 40


def test_copies_are_not_read_one_by_one():
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(4, 32))
    with tsindex.create(":memory:") as index:
        index.add(np.tile(shapes, (2000, 1)))
        matches = index.search(shapes[2], 5)
    assert (matches.ids, matches.distances.tolist()) == ([2, 6, 10, 14, 18], [0] * 5)
    assert matches.stats["reranked"] == 5


def test_a_flat_query_ties_with_every_shape():
    rows = np.random.default_rng(0).normal(size=(3000, 64))
    rows[1700] = 4.2
    with tsindex.create(":memory:") as index:
        index.add(rows)
        matches = index.search(np.ones(64), 4)
    assert (matches.ids, matches.distances.tolist()) == ([1700, 0, 1, 2], [0, 8, 8, 8])
    assert matches.stats["reranked"] < 40


@given(seed=st.integers(0, 2**32), length=st.sampled_from([None, 1, 5, 33]), normalize=st.booleans())
def test_channels_subsets_resampling_and_spectrum(seed, length, normalize):
    rng = np.random.default_rng(seed)
    stored = {f"s{n}": rng.normal(size=(rng.integers(1, 40) if length else 12, 3)) for n in range(rng.choice([5, 270]))}
    query, columns = rng.normal(size=(12, 3)), rng.permutation(3)[: rng.integers(1, 4)]
    with tsindex.create(":memory:", normalize=normalize, length=length) as index:
        index.add(tsindex.Record(id, values, channels=list("xyz")) for id, values in stored.items())
        named = {"xyz"[column]: query[:, column] for column in columns}
        chosen = {id: values[:, columns] for id, values in stored.items()}
        for metric in ("euclidean", "spectrum"):
            truth = truth_for(query[:, columns], chosen, getattr(reference, metric), normalize=normalize, length=length)
            reference.assert_answer(index.search(named, metric=metric), truth)


def test_spectrum_ignores_a_circular_shift():
    rows = np.random.default_rng(0).normal(size=(400, 50))
    with tsindex.create(":memory:") as index:
        index.add(rows)
        assert index.search(rows[7], 1, metric="spectrum")[0].distance == 0
        [match] = index.search(np.roll(rows[7], 13), 1, metric="spectrum")
    assert (match.id, match.distance) == (7, pytest.approx(0, abs=1e-12))


def test_rows_longer_than_a_chunk():
    rows = np.random.default_rng(0).normal(size=(4, 40000))
    with tsindex.create(":memory:") as index:
        index.add(rows[1:])
        reference.assert_answer(index.search(rows[0], 2), truth_for(rows[0], dict(enumerate(rows[1:]))), 2)


def test_values_at_the_ends_of_float64():
    rows = np.array([[1.7e308, -1.7e308, 1e308], [5e-324, 0, 1e-323], [1e300, 2e300, 3e300], [0, 0, 0]])
    for normalize in (True, False):
        with tsindex.create(":memory:", normalize=normalize) as index:
            index.add(rows)
            for id, row in enumerate(rows):
                assert [(match.id, match.distance) for match in index.search(row, 1)] == [(id, 0)]


@pytest.mark.parametrize(
    ("rows", "query", "options", "ids", "distances"),
    [
        ([[1e8 + 3], [1e8 + 1], [1e8]], [1e8], {}, [2, 1, 0], [0, 1, 3]),
        ([[1, 0]] * 30 + [[0, 0]], [0, 0], {"k": 3}, [30, 0, 1], [0, 1, 1]),
        ([[3, 4]], [0, 0], {"max_distance": 5}, [0], [5]),
        ([[3, 4]], [0, 0], {"max_distance": 4.999}, [], []),
        ([[1], [2]], [0], {"k": 5}, [0, 1], [1, 2]),
        ([], [0], {}, [], []),
    ],
)
def test_small_known_answers(rows, query, options, ids, distances):
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(rows)
        matches = index.search(query, **options)
    assert (matches.ids, matches.distances.tolist(), matches.exact) == (ids, distances, True)


def test_a_large_batch_does_not_cancel():
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[20003, 20000], [20001, 20000], [20000, 20000]])
        answers = index.search_many(np.full((70000, 2), 20000))
    assert {(*matches.ids, *matches.distances) for matches in answers} == {(2, 1, 0, 0, 1, 3)}


def test_numbers_are_not_used_twice():
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[10], [20], [30]])
        index.delete(0)
        index.add([[40]])
        assert index.search([30]).ids == [2, 1, 3]


@pytest.mark.parametrize("where", [None, {"rare": True}])
def test_candidates_stop_early_with_true_distances(where):
    rows = rows_of("walks", np.random.default_rng(0), 20020, 64)
    with tsindex.create(":memory:") as index:
        index.add(rows[20:], meta=[{"rare": number % 500 == 0} for number in range(20000)])
        exact = index.search_many(rows[:20], 200, where=where)
        rough = index.search_many(rows[:20], where=where, candidates=100)
    assert all(not matches.exact and len(matches) == 10 and matches.stats["reranked"] <= 100 for matches in rough)
    assert all(match in list(truth) for matches, truth in zip(rough, exact, strict=True) for match in matches)
    assert np.mean([len({*a.ids} & {*b.ids[:10]}) for a, b in zip(rough, exact, strict=True)]) > 8


def test_other_lengths_are_an_error_unless_filtered_out():
    with tsindex.create(":memory:") as index:
        index.add(np.random.default_rng(0).normal(size=(300, 8)))
        index.add({"odd": [1, 2, 3]}, meta=[{"odd": True}])
        index.compact()
        with pytest.raises(tsindex.InputError, match=r"'odd' has length 3.*length=.*find.*dtw"):
            index.search(np.arange(8))
        assert index.search([2, 4, 6], where={"odd": True}).ids == ["odd"]
        assert len(index.search(np.arange(8), where={"odd": {"$ne": True}})) == 10


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        ([1, 2, 3], {"k": 0}, "k must be"),
        ([1, 2, 3], {"k": 2.5}, "k must be"),
        ([1, 2, 3], {"k": True}, "k must be"),
        ([1, 2, 3], {"max_distance": -1}, "max_distance"),
        ([1, 2, 3], {"max_distance": math.nan}, "max_distance"),
        ([1, 2, 3], {"candidates": 0}, "candidates"),
        ([1, 2, 3], {"metric": "cosine"}, "unknown metric"),
        ([], {}, "empty"),
        (5, {}, "type int"),
        ([np.nan] * 3, {}, "no value"),
        ([1j, 2, 3], {}, "complex"),
        (np.ones((3, 2)), {}, "2 channel"),
        (np.ones((1, 3, 1)), {}, "shape"),
        ("abc", {}, "symbols"),
    ],
)
def test_bad_queries(query, options, cause):
    with tsindex.create(":memory:") as index:
        index.add([1, 2, 4])
        with pytest.raises(tsindex.InputError, match=cause):
            index.search(query, **options)
