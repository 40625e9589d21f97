"""`kneighbors` and `distances` against the definitions, and against `search` bit for bit."""

import csv
import io
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from commandline import refusal, succeed
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import edits, elastic, lcs
from reference import search as reference
from test_search import KINDS, rows_of

import tsindex
from tsindex import limits
from tsindex.kernels import threads
from tsindex.search import nearest
from tsindex.search import rows as row_sources
from tsindex.store.database import Database

DEFINITIONS = {
    "euclidean": reference.euclidean,
    "spectrum": reference.spectrum,
    "manhattan": partial(elastic.lp, p=1),
    "dtw": elastic.dtw,
    "lcss": elastic.lcss,
}


def assert_as_search(index, queries, k, **options):
    distances, ids = index.kneighbors(queries, k, **options)
    answers = index.search_many(queries, k, **options)
    assert distances.dtype == np.float64 and distances.tolist() == [found.distances.tolist() for found in answers]
    assert ids.tolist() == [found.ids for found in answers]


def assert_graph_follows_matrix(index, k, **options):
    """Returns the matrix."""
    matrix, ids = index.distances(**options), index.ids(options.get("where"))
    distances, neighbors = index.kneighbors(k=k, **options)
    assert distances.shape == neighbors.shape == (len(ids), min(k, len(ids) - 1))
    for own, row in enumerate(matrix):
        best = [column for column in np.argsort(row, kind="stable") if column != own][:k]
        assert (neighbors[own].tolist(), distances[own].tolist()) == ([ids[n] for n in best], row[best].tolist())
    return matrix


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(KINDS),
    metric=st.sampled_from([*DEFINITIONS, "euclidean", "lcs", "levenshtein"]),
    normalize=st.booleans(),
    k=st.sampled_from([1, 4, 500]),
    rows_in=st.sampled_from(["a small index", "memory", "the file"]),
)
def test_arrays_agree_with_search_and_with_each_other(seed, kind, metric, normalize, k, rows_in):
    rng = np.random.default_rng(seed)
    rows, where = rows_of(kind, rng, 290, int(rng.choice([2, 9, 20]))), {"group": 0}
    with (
        pytest.MonkeyPatch.context() as patch,
        tsindex.create(":memory:", normalize=normalize, memory=0 if rows_in == "the file" else None) as index,
    ):
        patch.setattr(nearest, "BATCH_PER_THREAD", 7)
        if rows_in == "memory":
            patch.setattr(row_sources, "MAX_SMALL_BYTES", 0)
        for part in (rows[3:270], rows[270:]):  # a segment and a tail
            index.add(part, meta=[{"group": number % 9} for number in range(len(part))])
        index.delete([0, 10, 18])
        assert_as_search(index, rows[:4], k, metric=metric)
        assert_as_search(index, list(rows[:4]), k, metric=metric, where=where)
        matrix = assert_graph_follows_matrix(index, k, metric=metric, where=where)
        chosen = rows[3:][index.ids(where)]
        np.testing.assert_array_equal(index.distances(chosen[:3], metric=metric, where=where), matrix[:3])
    if metric in DEFINITIONS and kind in ("noise", "walks", "ties", "flat", "huge", "tiny") and metric != "lcss":
        compared = [reference.compared(row, normalize) for row in chosen]
        truth = np.array([DEFINITIONS[metric](compared[1], row) for row in compared])
        np.testing.assert_allclose(matrix[1], truth, 1e-9, 1e-9 * max(truth.max(), normalize))


@pytest.mark.parametrize("kind", ["walks", "noise", "near copies"])
def test_a_large_graph_on_threads(kind, monkeypatch):
    monkeypatch.setattr(threads, "THREAD_COST", 1)
    rows = rows_of(kind, np.random.default_rng(0), 5000, 40)
    with tsindex.create(":memory:") as index:
        index.add(rows)
        distances, ids = index.kneighbors(k=15)
        matrix = index.distances(rows[::50])
    matrix[np.arange(100), np.arange(0, 5000, 50)] = np.inf
    np.testing.assert_array_equal(ids[::50], np.argsort(matrix, kind="stable")[:, :15])
    np.testing.assert_array_equal(distances[::50], np.sort(matrix)[:, :15])


def test_a_copy_is_a_neighbour_and_the_sequence_itself_is_not():
    with tsindex.create(":memory:", normalize=False) as index:
        index.add([[1, 1]] * 4 + [[4, 5]])
        distances, ids = index.kneighbors(k=2)
    assert ids.dtype == np.int64 and ids.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert distances.tolist() == [[0, 0]] * 4 + [[5, 5]]


@pytest.mark.parametrize("metric", ["dtw", "lcss"])
def test_padded_series_of_many_lengths(metric):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(length, 2)) for length in rng.integers(3, 12, 25)]
    padded = np.array([np.pad(one, ((0, 12 - len(one)), (0, 0)), constant_values=np.nan) for one in series])
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(padded)
        matrix = assert_graph_follows_matrix(index, 3, metric=metric)
        turned = index.distances(padded.swapaxes(1, 2), metric=metric, axes="channels-first")
    np.testing.assert_allclose(matrix, [[DEFINITIONS[metric](a, b) for b in series] for a in series])
    np.testing.assert_array_equal(turned, matrix)


@pytest.mark.parametrize("form", [str, list])
@pytest.mark.parametrize(("metric", "definition"), [("lcs", lcs.distance), ("levenshtein", edits.distance)])
def test_symbols(form, metric, definition):
    words = [form(word) for word in ("kitten", "sitting", "mitten", "bit", "kitten", "x")]
    with tsindex.create(":memory:") as index:
        index.add(words, ids=["a", 7, "c", "d", 2**70, "f"])
        matrix = assert_graph_follows_matrix(index, 2, metric=metric)
        assert_as_search(index, words, 3, metric=metric)
    np.testing.assert_allclose(matrix, [[definition(a, b) for b in words] for a in words])


def test_resident_rows_follow_writes():
    rows = np.random.default_rng(0).normal(size=(300, 8))
    with tsindex.create(":memory:", length=8) as index:
        index.add(rows)
        assert index.kneighbors(rows[5:7], 1)[1].tolist() == [[5], [6]]
        index.append(5, [9, 9, 9])
        index.delete(6)
        distances, ids = index.kneighbors([rows[5], rows[6], [*rows[5], 9, 9, 9]], 1)
    assert distances[:2].all() and ids[1] != 6 and (ids[2], distances[2]) == (5, 0)


def test_no_object_is_made_for_a_match():
    with tsindex.create(":memory:") as index:
        index.add(np.random.default_rng(0).normal(size=(3000, 16)))
        index.kneighbors(k=1)
        tracemalloc.start()
        distances, _ = index.kneighbors(k=300)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 150 * distances.size  # a tuple with its float and its id takes more


def test_empty_answers_and_refusals(monkeypatch):
    with tsindex.create(":memory:") as index:
        assert index.kneighbors()[1].shape == index.distances().shape == (0, 0)
        assert index.kneighbors(np.ones((2, 3)))[0].shape == index.distances(["ab", "c"]).shape == (2, 0)
        index.add([[1, 2, 3]])
        assert index.kneighbors()[0].shape == (1, 0) and index.distances([]).shape == (0, 1)
        with pytest.warns(UserWarning, match="lable"):
            assert index.distances(where={"lable": 1}).shape == (0, 0)
        index.add({"odd": [1, 2]})
        monkeypatch.setattr(limits, "ARRAY_ENTRIES", 5)
        for call in (index.kneighbors, index.distances):
            for queries, cause in [
                (None, "'odd' has length 2"),
                (np.array([[1, 2, 3], [np.nan] * 3]), "query 1 has no value"),
                (np.arange(3.0), "shape|type"),
                (np.ones((3, 3)), "the limit is 5"),
            ]:
                with pytest.raises(tsindex.InputError, match=cause):
                    call(queries)
        with pytest.raises(tsindex.InputError, match="k must be"):
            index.kneighbors(k=0)
        with pytest.raises(tsindex.InputError, match="axes"):
            index.kneighbors(np.ones((1, 3, 1)), axes="first")


def test_the_commands(tmp_path):
    with tsindex.create(tmp_path / "a.db", normalize=False) as index:
        index.add({"a": [0, 0], "=b": [3, 4], "c": [0, 1]}, meta=[{"n": 1}, {"n": 1}, {"n": 2}])
    np.save(tmp_path / "q.npy", np.array([3.0, 0]))

    def table(line, *more):
        return list(csv.reader(io.StringIO(succeed(line, tmp_path / "a.db", *more).out)))

    assert table("distances --where n=1") == [["query", "a", "'=b"], ["a", "0.0", "5.0"], ["'=b", "5.0", "0.0"]]
    assert [row[:3] for row in table("kneighbors -k 1")[1:]] == [["a", "1", "c"], ["'=b", "1", "c"], ["c", "1", "a"]]
    assert [row[2:] for row in table("kneighbors -k 1 --metric manhattan", tmp_path / "q.npy")[1:]] == [["a", "3.0"]]
    assert "Note: " in succeed("distances --where m=1", tmp_path / "a.db").err
    assert "-k" in refusal("kneighbors -k 0", tmp_path / "a.db")


@pytest.mark.parametrize("wal", [True, False])
def test_a_small_index_answers_without_a_transaction_until_the_file_changes(tmp_path, monkeypatch, wal):
    path, reads, read = tmp_path / "a.db", [], Database.read
    with tsindex.create(path, normalize=False, wal=wal) as index:
        index.add([[0.0], [5.0]])
        index.backup(tmp_path / "before.db")
        for _ in range(3):
            index.search([3.0])
        monkeypatch.setattr(Database, "read", lambda *arguments: reads.append(1) or read(*arguments))
        assert index.search([3.0]).ids == [1, 0] and not reads
        assert index.search([3.0], metric="dtw").ids == [1, 0] and reads

        # Another process commits, and a reader keeps that commit in the log for a while.
        with closing(sqlite3.connect(path, isolation_level=None)) as reader:
            if wal:
                reader.execute("BEGIN")
                reader.execute("SELECT count(*) FROM sequences").fetchall()
            program = "import sys, tsindex; tsindex.open(sys.argv[1]).delete(1)"
            subprocess.run([sys.executable, "-c", program, path], check=True)
            assert [index.search([3.0]).ids for _ in range(3)] == [[0]] * 3
        assert [index.search([3.0]).ids for _ in range(3)] == [[0]] * 3
        shutil.copyfile(tmp_path / "before.db", path)
        assert [index.search([3.0]).ids for _ in range(3)] == [[1, 0]] * 3
    with pytest.raises(tsindex.StorageError, match="closed"):
        index.search([3.0])


@pytest.mark.parametrize("rows_in", ["a small index", "the file"])
def test_threads_take_batches_of_their_own_from_a_file_that_was_just_opened(tmp_path, monkeypatch, rows_in):
    monkeypatch.setattr(threads, "count", lambda: 4)
    monkeypatch.setattr(nearest, "BATCH_PER_THREAD", 20)
    if rows_in == "the file":
        monkeypatch.setattr(row_sources, "MAX_SMALL_BYTES", 0)
    rows = rows_of("walks", np.random.default_rng(0), 5150, 32)
    stored, queries = rows[:5000], rows[5000:]
    ids = [*range(4990), *"abcdefghij"]  # only some batches meet an id that is text
    with tsindex.create(tmp_path / "a.db") as index:
        index.add(stored, ids=ids)
    queries[7] = stored[-1]
    compared = np.array([reference.compared(row, True) for row in rows]).reshape(len(rows), -1)
    truth = np.linalg.norm(compared[5000:, None] - compared[:5000], axis=2)
    expected = [[ids[row] for row in best] for best in truth.argsort(axis=1)[:, :3]]
    with tsindex.open(tmp_path / "a.db") as index:
        assert [found.ids for found in index.search_many(queries, 3)] == expected
    with tsindex.open(tmp_path / "a.db") as index:
        distances, neighbors = index.kneighbors(queries, 3)
    assert neighbors.tolist() == expected
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :3], atol=1e-9)
