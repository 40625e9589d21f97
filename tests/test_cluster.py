"""A folder of shards on real worker processes, held to one index that is given the same calls."""

import gzip
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from fixtures.contents import wave
from hypothesis import given, settings
from hypothesis import strategies as st

import tsindex
from tsindex import InputError, NotFound, Record, StorageError

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

from tsindex import cluster  # noqa: E402
from tsindex.cluster import sources, workers, writes  # noqa: E402
from tsindex.cluster.folder import Folder  # noqa: E402

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as local,
        cluster.connect(local.scheduler_address) as connected,
    ):  # fmt: skip
        yield connected


def walks(count, length=24, seed=0):
    return np.random.default_rng(seed).normal(size=(count, length)).cumsum(axis=1)


def plain(value):
    """A value in a form that == compares in full."""
    if isinstance(value, tsindex.Matches):
        excerpts = [(excerpt.values, excerpt.times, excerpt.first) for excerpt in value.excerpts]
        counts = [value.stats[stage] for stage in ("stored", "filtered")]
        return value.matches, [type(id) for id in value.ids], plain(excerpts), value.exact, value.note, counts
    if isinstance(value, Record):
        return plain(list(vars(value).values()))
    if isinstance(value, np.ndarray | pd.Index):
        return str(value.dtype), value.shape, np.asarray(value).astype(str).tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {name: item for name, item in value.items() if name not in ("path", "shards", "segments", "bytes")}
    return type(value), value


class Twins:
    """Makes each call on a sharded index and on a single one, and insists on the same outcome."""

    def __init__(self, folder, client, shards=3, **settings):
        self.sharded = cluster.create(folder, shards=shards, client=client, **settings)
        self.single = tsindex.create(":memory:", **settings)

    def __getattr__(self, method):
        def call(*arguments, **options):
            expected = getattr(self.single, method)(*arguments, **options)
            found = getattr(self.sharded, method)(*arguments, **options)
            assert plain(found) == plain(expected)
            return found

        return call

    def refuse(self, method, *arguments, **options):
        with pytest.raises(tsindex.Error) as expected:
            getattr(self.single, method)(*arguments, **options)
        with pytest.raises(type(expected.value)) as found:
            getattr(self.sharded, method)(*arguments, **options)
        return str(found.value), str(expected.value)

    def agree(self):
        ids = self.ids()
        self.info()
        assert self.sharded._backend.settings().words == self.single._backend.settings().words
        for id in ids[:: max(1, len(ids) // 3)]:
            self.search(self.get(id).values, k=None, metric="lcs")


@pytest.fixture
def twins(tmp_path, client):
    return Twins(tmp_path / "shards", client)


def test_shards_list_page_and_draw_as_one_index_does(twins):
    clock = pd.date_range("2024-01-01", periods=24, freq="h", tz="Asia/Tokyo")
    twins.add([Record(f"{'ns'[row % 2]}/{row}", values, clock) for row, values in enumerate(walks(40))])
    north = {"$id": {"$glob": "n/*"}}
    assert twins.count(north) == 20 and twins.ids(north, limit=2, offset=17) == ["n/34", "n/36"]
    assert twins.ids(offset=40) == []
    pd.testing.assert_frame_equal(*(each.describe(limit=9, offset=5) for each in (twins.sharded, twins.single)))
    assert len(twins.around(twins.single.find(walks(40)[7, 5:12], k=1)[0], "2h", 1).values) == 10
    trends = (list(vars(each.trend("s/7", width=5)).values()) for each in (twins.sharded, twins.single))
    assert plain(next(trends)) == plain(next(trends))


def shard_files(index):
    return sorted(os.path.join(index.path, name) for name in os.listdir(index.path) if name.startswith("shard-"))


@pytest.fixture(scope="module")
def filled(tmp_path_factory, client):
    """Read-only: walks with many exact ties, some in segments and some in tails."""
    both = Twins(tmp_path_factory.mktemp("filled") / "shards", client)
    rows = walks(900)
    rows[1::7] = rows[0]
    both.add(rows, meta=[{"label": "abc"[at % 3], "year": 2000 + at % 30} for at in range(900)])
    both.add({"late": rows[0], "2000": rows[5], 2001: rows[6]})
    both.delete([8, "15", 16])
    return both


def test_is_an_index_that_pickles_as_its_folder(filled):
    assert type(filled.sharded) is tsindex.Index
    with pickle.loads(pickle.dumps(filled.sharded)) as again:
        assert again.ids() == filled.single.ids()
        with pytest.raises(ValueError, match="No clients found"):
            distributed.default_client()


@pytest.mark.parametrize("metric", [*tsindex.metrics.NAMED, tsindex.Lp(3), tsindex.DTW(band=1), tsindex.LCS("min")])
def test_search_with_every_metric(filled, metric):
    queries = np.concatenate([walks(1), walks(2, seed=1)])
    answers = filled.search_many(queries, k=60, metric=metric)
    assert len(answers[0].excerpts) == 50 and answers[0].stats["returned"] == 60
    filled.search(queries[1], k=None, metric=metric, max_distance=answers[1][20].distance, where={"label": "b"})


@pytest.mark.parametrize("metric", ["euclidean", "dtw", "lcs"])
def test_arrays(filled, metric):
    some = {"year": {"$lt": 2003}}
    assert filled.kneighbors(walks(3), 200, metric=metric)[1].shape == (3, 200)
    assert filled.kneighbors(k=5, metric=metric, where=some)[0].shape == (90, 5)
    assert filled.distances(metric=metric, where=some).shape == (90, 90)
    assert filled.distances(walks(2), metric=metric).shape == (2, 900)
    assert filled.kneighbors(where={"year": 0})[1].shape == (0, 0)


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_find(filled, metric):
    snippet = walks(1)[0, 4:14]
    assert filled.find(snippet, k=3, metric=metric).ids == [0, 1, 22]
    assert filled.find(snippet, k=3, metric=metric, without=("1", 4)).ids == [0, 22, 29]
    filled.find(walks(1, 8, seed=2)[0], k=70, metric=metric, exclusion=1, min_std=1, where={"year": {"$gt": 2020}})


def test_an_empty_answer_speaks_of_all_shards(twins):
    assert twins.find([1, 2, 3]).note == "the index is empty"
    twins.add([np.arange(length) ** 2 for length in range(3, 12)], meta=[{"n": n} for n in range(9)])
    assert "length 11" in twins.find(np.arange(20)).note
    assert "length 3" in twins.find(np.arange(20), where={"n": 0}).note
    assert "max_distance" in twins.find(-np.arange(11), max_distance=0.1).note


def test_looking(filled):
    assert list(filled.sharded) == list(filled.single) and len(filled.sharded) == 900
    assert [id in filled.sharded for id in (2000, "7", 8, "none", 1.5)] == [True, True, False, False, False]
    assert filled.ids({"year": {"$in": [2003, 2029]}}) and filled.grep("aab", where={"label": "a"})
    assert filled.get(2000).id == "2000" and filled.check() == [] and filled.info()["shards"] == 3
    assert filled.search_many([]) == [] and not filled.search(walks(1)[0], where={"label": "z"})
    assert not filled.sharded.search(walks(1)[0], candidates=5).exact
    filled.window("late", 3, 9)
    assert sum(len(tsindex.open(file, readonly=True)) for file in shard_files(filled.sharded)) == 900
    assert not [name for name in os.listdir(filled.sharded.path) if name.endswith(("-wal", "-shm"))]


@pytest.mark.parametrize(
    ("method", "arguments", "options"),
    [
        ("search", ["text"], {}), ("search", [[1, 2]], {"k": 0}), ("search", [[1, 2]], {"where": {"a": {"$no": 1}}}),
        ("search_many", ["text"], {}), ("find", [[1, np.nan]], {}), ("find", [[1, 2]], {"without": 3}),
        ("grep", ["("], {}), ("delete", [], {}), ("add", [[1, 2]], {"on_conflict": "drop"}),
        ("add", [walks(3)], {"ids": ["new", "newer", 7]}), ("add", [walks(3)], {"ids": ["a", "b"]}),
        ("add", [walks(2)], {"ids": [5000, "5000"]}), ("append", [0, "text"], {}), ("reindex", [], {"length": 0}),
    ],
)  # fmt: skip
def test_bad_input_gets_the_same_message_and_changes_nothing(filled, method, arguments, options):
    found, expected = filled.refuse(method, *arguments, **options)
    assert found == expected
    filled.ids()


def test_other_refusals(filled, client, tmp_path):
    for call in (("get", 8), ("append", 8, [1]), ("search", [1, 2]), ("append", 0, (n for n in [1]))):
        filled.refuse(*call)
    path = filled.sharded.path
    for error, words, attempt in [
        (InputError, "exists already", lambda: cluster.create(path, shards=3, client=client)),
        (InputError, "shards=3", lambda: cluster.create(path, shards=2, client=client, exist_ok=True)),
        (InputError, "length", lambda: cluster.create(path, shards=3, client=client, exist_ok=True, length=5)),
        (InputError, "empty folder", lambda: cluster.create(os.path.dirname(path), shards=3, client=client)),
        (InputError, "shards must", lambda: cluster.create(tmp_path / "no", shards=0, client=client)),
        (InputError, "Dask Client", lambda: cluster.create(tmp_path / "no", shards=1, client=None)),
        (NotFound, "no sharded index", lambda: cluster.open(tmp_path / "no", client=client)),
        (InputError, "is a file", lambda: cluster.open(shard_files(filled.sharded)[0], client=client)),
        (StorageError, "readonly", lambda: cluster.open(path, client=client, readonly=True).delete(1)),
        (InputError, "folder of shards", lambda: tsindex.open(shard_files(filled.sharded)[0]).add(walks(1))),
        (InputError, "no Dask scheduler", lambda: cluster.connect("bad://127.0.0.1").__enter__()),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    assert not os.listdir(tmp_path)
    with cluster.create(path, shards=3, client=client, exist_ok=True) as index:
        assert len(index) == 900
    with pytest.raises(StorageError, match="closed"):
        len(index)
    with cluster.connect(client.scheduler.address) as other:
        index = cluster.open(path, client=other)
    with pytest.raises(StorageError, match="client is closed"):
        len(index)


def test_without_dask_the_error_names_the_extra():
    code = "import sys, tsindex\nsys.modules['dask'] = None\ntry: tsindex.cluster\nexcept tsindex.Error as e: print(e)"
    assert "tsindex[cluster]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


IDS = st.sampled_from([None, None, 0, 1, "1", 3, 9, "a", "b", -2])
STEPS = st.one_of(
    st.tuples(st.just("add"), st.lists(IDS, max_size=5), st.sampled_from(["error", "skip", "replace"])),
    st.tuples(st.sampled_from(["delete", "append"]), IDS.filter(lambda id: id is not None), st.none()),
)


@settings(max_examples=8)
@given(steps=st.lists(STEPS, min_size=3, max_size=5))
def test_any_writes(tmp_path_factory, client, steps):
    both = Twins(tmp_path_factory.mktemp("any") / "shards", client, shards=2)
    for at, (method, ids, on_conflict) in enumerate(steps):
        outcomes = []
        for index in (both.single, both.sharded):
            try:
                if method == "add":
                    outcome = index.add([Record(id, [at, 2, n]) for n, id in enumerate(ids)], on_conflict=on_conflict)
                else:
                    outcome = index.delete(ids) if method == "delete" else index.append(ids, [at])
            except tsindex.Error as error:
                outcome = type(error)
            outcomes.append(outcome)
        assert outcomes[0] == outcomes[1]
    both.add([1, 2, 4])
    both.search([1, 2, 3], k=None, metric="lcs")


def test_recordings_with_times_and_channels(twins):
    clock = pd.date_range("2024-03-01", periods=300, freq="min", tz="Europe/Paris")
    frames = {f"pump{n}": pd.DataFrame(walks(2, 300, n).T, clock, ["flow", "heat"]) for n in range(5)}
    twins.add({id: frame[:200] for id, frame in frames.items()})
    query = frames["pump3"][["heat"]][190:220]
    twins.find(query)
    twins.append("pump3", frames["pump3"][200:][["heat", "flow"]])
    assert twins.find(query)[0].start == clock[190]
    assert twins.locate("pump3", clock[10], clock[19]) == (10, 20)
    assert "no sequence has the key 'a'" in twins.refuse("delete", ["pump0", "pump1"], where={"a": {"$ne": 1}})[0]
    assert twins.delete(["pump0", "pump1"]) == 2 - len(twins.ids()) + 3
    twins.compact()
    twins.get("pump3")
    assert twins.check() == []


def test_shards_agree_on_the_grid_of_a_query_and_on_its_coverage(twins):
    random, start = np.random.default_rng(0), np.datetime64("2024-03-01T00:00:00")
    seconds = {
        "minutes": np.delete(np.arange(400) * 60, np.s_[100:200]), "fast": np.arange(300) * 10,
        "days": np.arange(300) * 86_400, "changes": random.integers(1, 600, 300).cumsum(),
    }  # fmt: skip
    twins.add([Record(id, walks(1, 300, n)[0], start + own) for n, (id, own) in enumerate(seconds.items())])
    for id in ("minutes", "changes"):
        query = twins.window(id, 20, 50)
        matches = twins.find(query, stretch=(0.9, 1.1), since="2024-03-01 00:10")
        assert (matches[0].id, matches[0].offset, matches[0].distance) == (id, 20, 0)
        assert matches.coverage == twins.single.find(query, stretch=(0.9, 1.1), since="2024-03-01 00:10").coverage < 1
        twins.grid("fast", matches)
        twins.find_many([query, query.values], without=(id, 20))
    assert "of the query is missing" in twins.refuse("find", twins.window("minutes", 90, 110))[0]


def test_all_shards_share_the_kind(twins):
    twins.add("GATTACA")
    for id in range(1, 6):  # whichever shard this would go to
        twins.refuse("add", [1.0, 2.0], ids=id)
    twins.add(["TACA", "CATTAG", "GAGA"] * 300)
    twins.refuse("add", [["A", "T"], "CAT"], ids=["tokens", 0])
    twins.refuse("search", [1, 2])
    twins.search("GATA")
    twins.add([["A", 7]], ids=[2], on_conflict="replace")
    assert twins.search([7, 7]).ids[0] == 2
    twins.find("ATT", k=20)
    twins.agree()


@pytest.mark.parametrize("source", ["array", "dask", "files"])
def test_a_learned_alphabet_is_that_of_one_index(tmp_path, client, source):
    both = Twins(tmp_path / "shards", client, words=tsindex.Shapes(width=4, step=2, count=5))
    rows = walks(90)
    for part in range(3):
        np.save(tmp_path / f"{part}.npy", rows[part::3])
    data = {"array": lambda: rows, "files": lambda: tsindex.read(tmp_path / "*.npy")}.get(source)
    assert both.single.add(data() if data else rows) == both.sharded.add(data() if data else da.from_array(rows, 25))
    both.agree()
    if source == "array":
        both.delete(range(10))
        both.reindex(words=tsindex.Shapes(width=3, step=1, count=4), length=16, normalize=False)
        both.agree()
        both.search(walks(1, 40)[0])


def test_a_dask_array_in_several_rounds(twins, monkeypatch):
    monkeypatch.setattr(sources, "ROUND_BYTES", 4000)
    rows = walks(100).astype(">f4").reshape(100, 12, 2)
    ids, meta = [50, "x", *range(200, 298)], [{"at": at} for at in range(100)]
    array = da.from_array(rows, chunks=(17, 5, 1), asarray=False)
    assert twins.sharded.add(array, ids=iter(ids), meta=meta) == twins.single.add(array.compute(), ids=ids, meta=meta)
    chosen = array[array[:, 0, 0] > 0]  # of unknown size
    assert twins.sharded.add(chosen) == twins.single.add(chosen.compute())
    rows = rows.copy()
    rows[93] = np.nan
    for on_conflict, ids, name in (("error", None, "93 of the data"), ("replace", range(200, 300), "293")):
        with pytest.raises(InputError, match=f"sequence {name} has no value"):
            twins.sharded.add(da.from_array(rows, chunks=(17, 12, 2)), ids=ids, on_conflict=on_conflict)
    with pytest.raises(InputError, match="ids has more items"):
        twins.sharded.add(array, ids=range(1000, 1101))
    assert sum(len(tsindex.open(file)) for file in shard_files(twins.sharded)) == len(twins.single)
    twins.add(rows[:2])
    twins.agree()


def test_a_flat_dask_array_is_one_recording(twins):
    assert twins.sharded.add(da.arange(50, chunks=7), ids="ramp", meta={"a": 1}) == ["ramp"]
    assert twins.sharded.get("ramp").values.tolist() == list(range(50))


def test_files_are_read_on_the_workers(twins, tmp_path, monkeypatch):
    (tmp_path / "logs/deep").mkdir(parents=True)
    for at in range(7):
        np.savetxt(tmp_path / f"logs/{'deep/' * (at % 2)}{at // 2}.csv", walks(1, 30, at)[0])
    (tmp_path / "logs/notes.txt").write_text("These are the logs of the pumps, as they were sent.\nAsk before use.\n")
    (tmp_path / "logs/z.npy").write_text("broken")
    monkeypatch.chdir(tmp_path)
    there, here = (tsindex.read("logs", skip_bad_files=True) for _ in range(2))
    expected = twins.single.add(here)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "ROUND_BYTES", 100_000)
        patch.setattr(tsindex.formats.reading, "_records", None)  # nothing can be read in this process
        with pytest.raises(InputError, match=r"z\.npy"):
            twins.sharded.add_files("logs")
        assert twins.sharded.info()["kind"] is None
        assert twins.sharded.add(there) == expected
    assert (there.summary(), there.skipped, there.passed_over) == (here.summary(), here.skipped, here.passed_over)
    assert list(there) == []
    assert twins.sharded.add_files("logs/deep", on_conflict="skip") == twins.single.add(
        tsindex.read("logs/deep"), on_conflict="skip"
    )
    begun = [tsindex.read("logs/*.csv") for _ in range(2)]
    assert [next(reading).id for reading in begun] == ["0", "0"]
    assert twins.sharded.add(begun[0], on_conflict="replace") == twins.single.add(begun[1], on_conflict="replace")
    twins.agree()


@contextmanager
def client_dies(monkeypatch, function):
    """End the client's work, with no tidying up, once every shard but the last has committed `function`."""
    on_shards = workers.Workers.on_shards

    def some(self, works):
        if next(iter(works.values()))[0].args[0].func is not function:
            return on_shards(self, works)
        left.append(works.popitem()[1])
        on_shards(self, works)
        raise KeyboardInterrupt

    left = []  # the task that did not run
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workers.Workers, "on_shards", some)
        yield left


@pytest.mark.parametrize("ids", [None, [f"id{at}" for at in range(900)]], ids=["automatic", "given"])
def test_an_add_that_fails_part_way_shows_nothing_and_can_run_again(twins, client, monkeypatch, ids):
    twins.add(walks(800, seed=1))
    rows = walks(900)
    with client_dies(monkeypatch, writes.store) as left:
        twins.sharded.add(rows, ids=ids)
    assert sum(len(tsindex.open(file)) for file in shard_files(twins.sharded)) > 1200
    twins.agree()
    twins.search(rows[0])
    twins.find(rows[0, :9], k=900)
    for id in (ids or range(800, 900))[:4]:
        assert id not in twins.sharded and twins.refuse("get", id)
    twins.add(rows, ids=ids)
    assert "overtaken" in str(client.submit(*left[0]).result())
    twins.add(rows[:5])
    twins.agree()


def test_rows_show_once_the_register_has_them(twins, monkeypatch):
    twins.add(walks(9, seed=1))
    rows, save = walks(9), Folder.save

    def look_then_save(self, *arguments):
        twins.search(rows[0])
        twins.find(rows[0, :9])
        save(self, *arguments)

    monkeypatch.setattr(Folder, "save", look_then_save)
    assert twins.sharded.add(rows) == twins.single.add(rows)
    assert twins.search(rows[0]).ids[0] == twins.find(rows[0, :9]).ids[0] == 9


def test_a_replacing_add_that_fails_part_way_loses_no_id(twins, monkeypatch):
    twins.add(walks(20, seed=1))
    rows, ids = list(walks(30)), [*range(10), *[None] * 10, *"abcdefghij"]
    with client_dies(monkeypatch, writes.store):
        twins.sharded.add(rows, ids=ids, on_conflict="replace")
    assert set(twins.sharded) > set(range(20))
    twins.add(rows, ids=ids, on_conflict="replace")
    twins.agree()


def test_a_reindex_that_fails_part_way_stops_queries_until_it_runs_again(twins, monkeypatch):
    twins.add(walks(20))
    with client_dies(monkeypatch, writes.reindex):
        twins.sharded.reindex(normalize=False)
    with pytest.raises(StorageError, match="run reindex again"):
        twins.sharded.search(walks(1)[0])
    twins.reindex(normalize=False)
    twins.search(walks(1)[0])


def test_two_clients(twins, client):
    with cluster.connect(client.scheduler.address) as other, ThreadPoolExecutor(4) as pool:
        handles = [twins.sharded, cluster.open(twins.sharded.path, client=other)]
        adds = [pool.submit(handles[at % 2].add, walks(10, seed=at)) for at in range(4)]
        while not all(add.done() for add in adds):
            assert len(handles[1]) % 10 == 0
        for _, at in sorted((add.result()[0], at) for at, add in enumerate(adds)):
            assert twins.single.add(walks(10, seed=at)) == adds[at].result()
        impatient = cluster.open(twins.sharded.path, client=other, timeout=0.05)
        with pytest.raises(StorageError, match="another writer"):
            twins.sharded._backend.folder.with_write_lock(lambda: pool.submit(impatient.delete, 0).result())
    twins.agree()


def test_a_wrong_file_is_an_error_even_when_the_shard_is_loaded(twins, filled, tmp_path):
    index, (first, second, _) = twins.sharded, shard_files(twins.sharded)
    register, query = os.path.join(index.path, "register.db"), walks(1)[0]
    twins.add(walks(20))
    shutil.copytree(index.path, tmp_path / "old")
    twins.add(walks(20, seed=1))
    shutil.copytree(index.path, tmp_path / "good")
    (tmp_path / "junk").write_bytes(b"junk" * 4096)
    for source, target, words in [
        (None, first, "No such file"), (second, first, "wrong place"), (tmp_path / "junk", first, "not a tsindex"),
        (shard_files(filled.sharded)[0], first, "not a shard of this"),
        (tmp_path / "old/shard-0000.db", first, "older than"), (tmp_path / "old/register.db", register, "newer than"),
    ]:  # fmt: skip
        twins.search(query, k=40)
        shutil.copyfile(source, target) if source else os.remove(target)
        for attempt in (lambda: index.search(query), lambda: index.add(query), lambda: index.delete(range(40))):
            with pytest.raises(StorageError, match=words):
                attempt()
        assert words in index.check()[0]
        shutil.copyfile(tmp_path / "good" / os.path.basename(target), target)
    twins.agree()


def test_a_folder_restored_from_a_copy_is_loaded_anew(twins, client, tmp_path):
    shutil.copytree(twins.sharded.path, tmp_path / "copy")
    twins.sharded.add(walks(1000, seed=1))
    twins.sharded.search(walks(1)[0])
    assert cluster.open(tmp_path / "copy", client=client).add(walks(1000)) == twins.single.add(walks(1000))
    shutil.copytree(tmp_path / "copy", twins.sharded.path, dirs_exist_ok=True)
    twins.search_many(walks(5))


def test_shards_stay_loaded_and_workers_use_their_threads(twins, client):
    def state():
        from tsindex.cluster.shard import _loaded
        from tsindex.kernels import threads

        held = {path: file.backend.reader._state[1] for path, (file, _) in _loaded.items() if path.startswith(folder)}
        return threads.count(), {path: id(cache) for path, cache in held.items()}

    folder = twins.sharded.path
    twins.add(walks(20))
    twins.search(walks(1)[0])
    before = client.run(state)
    twins.add(walks(20))
    twins.search(walks(1)[0])
    assert client.run(state) == before
    assert sorted(len(loaded) for _, loaded in before.values()) == [1, 2]
    assert [count for count, _ in before.values()] == [int(os.environ.get("TSINDEX_THREADS", 1))] * 2


@contextmanager
def a_worker_dies(client):
    """Insist that a worker process is lost inside the block, and wait for the one that takes its place."""
    before = set(client.nthreads())
    yield
    assert before - set(client.nthreads())
    client.wait_for_workers(2, timeout=60)


def test_a_worker_is_killed_during_a_query(twins, client):
    twins.add(walks(50))
    home = min(client.nthreads())
    pid = client.run(os.getpid)[home]
    lock = sqlite3.connect(shard_files(twins.sharded)[0], isolation_level=None, check_same_thread=False)

    def kill():
        with closing(lock):
            deadline = time.monotonic() + 20
            while not client.call_stack().get(home) and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(pid, signal.SIGKILL)

    lock.execute("BEGIN EXCLUSIVE")  # holds the query on its worker
    with a_worker_dies(client):
        killer = threading.Thread(target=kill)
        killer.start()
        twins.search_many(walks(3, seed=1))
        killer.join()


@pytest.mark.parametrize("write", ["add", "append"])
def test_a_worker_is_killed_after_its_commit(twins, client, tmp_path, write):
    def arm(fuse):
        from tsindex.cluster.shard import Shard

        change = Shard.write

        def commit_and_die(*arguments, **options):
            result = change(*arguments, **options)
            Shard.write = change
            try:
                os.remove(fuse)
            except FileNotFoundError:
                return result
            os.kill(os.getpid(), signal.SIGKILL)

        Shard.write = commit_and_die

    twins.add(walks(5, seed=1))
    (tmp_path / "fuse").touch()
    client.run(arm, str(tmp_path / "fuse"))
    with a_worker_dies(client):
        if write == "add":
            assert twins.sharded.add(da.from_array(walks(200), chunks=30)) == twins.single.add(walks(200))
        else:
            twins.append(3, [1, 2, 3])
    assert len(twins.get(3).values) == (24 if write == "add" else 27)
    twins.agree()


def test_a_folder_of_format_0001_reads_as_it_is_and_is_upgraded_by_a_writer(tmp_path, client):
    for kept in (Path(__file__).parent / "fixtures/0001-shards").iterdir():
        (tmp_path / kept.stem).write_bytes(gzip.decompress(kept.read_bytes()))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    ids = [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, "late"]
    for readonly, revision in ((True, "0001"), (False, "0002")):
        with cluster.open(tmp_path, client=client, readonly=readonly) as index:
            assert (index.ids(), index.check(), index.info()["format"]) == (ids, [], revision)
            assert (
                index.search(wave(7), 1, where={"n": {"$gt": 2}}).ids
                == index.search(wave(7), 1, candidates=3).ids
                == [7]
            )
            assert all(file.read_bytes() == content for file, content in before.items()) == readonly
    with cluster.open(tmp_path, client=client) as index:
        assert index.search(wave(3)[:10], 1)[0].distance == 0  # its padding is now dropped
        assert index.add(wave(30)) == [12]


def test_backup_dry_run_and_unknown_keys(twins, client, tmp_path):
    twins.add(walks(30), meta=[{"rare": 1}, *[{}] * 29])
    assert twins.delete(where={"rare": {"$ne": 1}}, dry_run=True) == list(range(1, 30))
    assert twins.search(walks(1)[0], where={"rare": 1}).note is None and twins.search(walks(1)[0], where={"x": 1}).note
    twins.sharded.backup(tmp_path / "copy")
    assert twins.delete(where={"rare": 1}) == 1
    with cluster.open(tmp_path / "copy", client=client, memory=0) as copy:
        assert len(copy) == 30 and copy.check() == [] and copy.search(walks(1)[0], 1).ids == [0]
        assert copy.add(walks(1)) == [30]


def test_writes_are_seen_where_the_files_times_never_change(twins, client):
    def freeze_times(frozen):
        import tsindex.store.file

        def stat(path):
            return os.stat_result((*os.stat(path)[:7], 0, 0, 0), {"st_mtime_ns": 0})

        tsindex.store.file.os = SimpleNamespace(**vars(os) | {"stat": stat}) if frozen else os

    client.run(freeze_times, True)
    freeze_times(True)
    try:
        for seed in range(8):
            twins.add(walks(3, seed=seed))
            twins.search(walks(1)[0])
    finally:
        client.run(freeze_times, False)
        freeze_times(False)


def test_the_timeout_holds_while_the_workers_are_paused(twins, client):
    def pause(paused, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9 if paused else 0.8

    twins.add(walks(5))
    client.run(pause, True)
    try:
        while {worker["status"] for worker in client.scheduler_info()["workers"].values()} != {"paused"}:
            time.sleep(0.05)
        with pytest.raises(StorageError, match=r"has paused.*timeout="):
            len(cluster.open(twins.sharded.path, client=client, timeout=0.5))
    finally:
        client.run(pause, False)
    assert len(twins.sharded) == 5
