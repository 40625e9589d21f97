"""Threads share an index, processes share a file, and a fork takes neither's locks along."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import stress
from forking import FORK, PATIENCE, child, in_child
from stressing.history import LENGTH, History, holds
from transactions import reading, writing

import tsindex
from tsindex.search import nearest, query
from tsindex.segments.reader import Commit
from tsindex.store import file_pool, parts

ROWS = np.random.default_rng(0).normal(size=(3000, LENGTH))
KINDS = {"log": {"path": "a.db"}, "journal": {"path": "a.db", "wal": False}, "memory": {"path": ":memory:"}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def filled(kind="log", **options):
    index = tsindex.create(**KINDS[kind], length=LENGTH, **options)
    index.add(ROWS[:1500])
    return index


@contextmanager
def in_the_middle_of_an_add(index):
    """Another thread has written more than SQLite's cache holds, and commits when the block ends."""

    def rows():
        yield from np.tile(ROWS[1500:1520], 3000)
        halfway.set()
        assert go_on.wait(PATIENCE)

    halfway, go_on = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(index.add, rows())
        assert halfway.wait(PATIENCE)
        try:
            yield
        finally:
            go_on.set()
        adding.result()


@contextmanager
def meanwhile(*functions):
    """Call each function over and over, on a thread of its own."""

    def repeat(function):
        while not done.is_set():
            function()

    done = threading.Event()
    with ThreadPoolExecutor(len(functions)) as pool:
        running = [pool.submit(repeat, function) for function in functions]
        try:
            yield
        finally:
            done.set()
        for each in running:
            each.result()


def long_read(index, seconds):
    index._backend.read(None, lambda snapshot: time.sleep(seconds))


def test_readers_beside_writers_get_no_wrong_answer(capfd):  # which also shows a forked child's traceback
    assert stress.main(["--seconds", "2", "--only", "crowd"]) == 0
    assert " 0 right answers" not in capfd.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
def test_threads_share_an_index(kind):
    def write(history):
        for _ in range(8):
            history.step(index)

    def read():
        assert index.search(ROWS[3], k=1)[0].distance == 0
        time.sleep(0.002)

    histories = [History(1, writer) for writer in range(2)]
    with tsindex.create(**KINDS[kind], length=LENGTH) as index:
        index.add(ROWS[3], ids="fixed")
        with meanwhile(read, read), ThreadPoolExecutor(2) as pool:
            list(pool.map(write, histories))
        index.delete("fixed")
        state = histories[0].state | histories[1].state
        assert len(index) == len(state) and index.check() == []
        assert holds(index, {id: state[id] for id in index}, ROWS[0])


def test_searches_go_on_during_an_add_and_a_second_writer_gives_up():
    with filled() as index, tsindex.open("a.db", timeout=0.05) as other:
        before = other.search(ROWS[1500])
        with in_the_middle_of_an_add(index):
            assert other.search(ROWS[1500]) == index.search(ROWS[1500]) == before and len(other) == 1500
            with pytest.raises(tsindex.StorageError, match=r"locked by another writer.*timeout="):
                other.delete(0)
        assert len(other) == 1520 and other.delete(0) == 1


def test_a_reader_loads_only_what_a_commit_has_changed(monkeypatch):
    with filled() as writer, tsindex.open("a.db") as reader:
        reader.search(ROWS[0])
        writer.add(ROWS[2000])
        writer.delete(0)
        loaded, read = [], parts.read
        monkeypatch.setattr(parts, "read", lambda *arguments: loaded.append(arguments[2]) or read(*arguments))
        assert reader.search(ROWS[2000], k=1).ids == [1500] and reader.search(ROWS[0], k=1).ids != [0]
        assert loaded == ["alive"]


@pytest.mark.parametrize("metric", ["euclidean", "spectrum", "lcs"])
def test_an_older_snapshot_keeps_its_rows(metric):
    def ask(snapshot):
        parsed = query.parse(ROWS[0], metric, snapshot.settings)
        return nearest.search(snapshot, [parsed], query.ResultLimit.parse(10, None), None, None)[0]

    with filled() as index:
        with tsindex.open("a.db") as other:
            before = other.search(ROWS[0], metric=metric)
        with reading(index) as old:
            old.select()
            index.delete(before.ids)
            after = index.search(ROWS[0], metric=metric)  # builds parts that leave those rows out
            assert ask(old) == before and not set(after.ids) & set(before.ids)
            assert index.search(ROWS[0], metric=metric) == after
            index.reindex(normalize=False)
            assert ask(old) == before


def test_overlapping_searches_do_not_starve_the_first_write():
    filled().close()
    with tsindex.open("a.db") as index:
        with meanwhile(lambda: long_read(index, 0.13), lambda: long_read(index, 0.17), lambda: long_read(index, 0.2)):
            time.sleep(0.05)
            assert index.delete(0) == 1
        assert os.path.exists("a.db-wal")


def test_a_first_write_that_gives_up_leaves_no_lock():
    filled().close()
    with tsindex.open("a.db", timeout=0.05) as index, tsindex.open("a.db", timeout=0) as other:
        with reading(other), pytest.raises(tsindex.StorageError, match="locked by a long read"):
            index.delete(0)
        assert len(other) == 1500 and other.delete(0) == 1


def test_a_busy_writer_does_not_starve_another():
    def slow_add():
        index.add(time.sleep(0.1) or row for row in ROWS[:1])

    with filled() as index, tsindex.open("a.db") as other, meanwhile(slow_add):
        time.sleep(0.05)
        before = len(other)
        assert [other.delete(id) for id in range(3)] == [1] * 3
        assert len(other) - before < 20


def test_the_log_stays_short_beside_overlapping_searches(monkeypatch):
    monkeypatch.setattr(file_pool, "LONG_LOG_BYTES", 400_000)
    with filled() as index:
        with meanwhile(lambda: long_read(index, 0.011), lambda: long_read(index, 0.017)):
            for _ in range(80):
                index.add(np.tile(ROWS[0], 1000))
        assert os.path.getsize("a.db-wal") < 10_000_000  # of more than 25 MB written


def test_processes_that_create_write_and_close_at_once_leave_one_file():
    def run():
        for number in range(6):
            together.wait(PATIENCE)
            with tsindex.create(f"{number}.db", exist_ok=True) as index:
                index.add(ROWS[:2])
                together.wait(PATIENCE)

    filled("memory").close()
    together = FORK.Barrier(3)
    with child(run) as first, child(run) as second, child(run) as third:
        first(), second(), third()
    assert sorted(os.listdir()) == [f"{number}.db" for number in range(6)]
    for name in os.listdir():
        with open(name, "rb") as file:
            assert file.read(20)[18:] == b"\1\1"
        with tsindex.open(name) as index:
            assert index.ids() == list(range(6))


@pytest.mark.parametrize("kind", KINDS)
def test_an_iterator_may_read_the_index_but_not_write_it(kind):
    with filled(kind, timeout=1) as index:
        index.add((np.tile(index.get(id).values, 3000) for id in range(20)), ids=range(20), on_conflict="replace")
        assert len(index.get(19).values) == 3000 * LENGTH
        with pytest.raises(tsindex.StorageError, match="inside another write"):
            index.add(index.delete(id) for id in index)
        assert len(index) == 1500 and index.check() == []


def test_closing_lets_a_running_call_finish():
    with filled() as index, in_the_middle_of_an_add(index):
        index.close()
    assert os.listdir() == ["a.db"]
    with tsindex.open("a.db") as index:
        assert len(index) == 1520


@pytest.mark.parametrize("kind", KINDS)
def test_a_child_forked_beside_busy_threads_reads_and_writes(kind):
    def use():
        return index.search(ROWS[3], k=1).ids, index.get(*index.add(ROWS[2000])).values.tolist(), index.check()

    def write():
        index.add(ROWS[2001])
        time.sleep(0.01)

    with filled(kind) as index:
        with meanwhile(lambda: (index.search_many(ROWS[:50]), time.sleep(0.002)), write):
            for _ in range(3):
                assert in_child(use) == ([3], ROWS[2000].tolist(), [])
        assert (index.search(ROWS[2000])[2].distance == 0) == (kind != "memory")
        assert index.check() == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_child_forked_during_a_long_write_refuses_and_harms_nothing(kind, monkeypatch):
    def use():
        with pytest.raises(tsindex.StorageError, match="forked in the middle of a call"):
            index.search(ROWS[0])
        index.close()

    monkeypatch.setattr("tsindex.store.pool.FORK_TIMEOUT", 0.01)
    with filled(kind) as index:
        with in_the_middle_of_an_add(index):
            in_child(use)
        assert len(index) == 1520 and index.check() == []


@pytest.mark.parametrize("kind", ["log", "journal"])
def test_a_child_that_unwinds_its_parents_write_does_not_undo_it(kind):
    def rows():
        yield from np.tile(ROWS[:20], 3000)
        if not (pid := os.fork()):
            signal.alarm(PATIENCE)
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0

    with filled(kind) as index:
        try:
            index.add(rows())
        except SystemExit:
            index.close()
            os._exit(0)
        assert len(index) == 1520 and index.check() == []


def interrupted(call):
    """Whether Ctrl-C ends a call which would otherwise outlast the test's patience."""

    def run():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            call()
        return True

    return in_child(run)


def test_ctrl_c_stops_a_long_search():
    with tsindex.create("a.db") as index:
        index.add(np.random.default_rng(0).normal(size=(100, 20_000)))
        index.search(ROWS[0], metric="dtw", k=1, candidates=1)
        assert interrupted(lambda: index.search_many([index.get(0).values] * 500, 100, metric=tsindex.DTW(20_000)))


def test_ctrl_c_stops_the_wait_for_a_lock():
    def wait():
        with tsindex.open("a.db") as first, writing(first), tsindex.open("a.db", timeout=1000) as second:
            second.delete(0)

    filled().close()
    assert interrupted(wait)


def test_beside_scikit_learn_in_one_process():
    pytest.importorskip("sklearn")
    program = """if True:
        import numpy as np, tsindex
        from sklearn.cluster import KMeans
        rows = np.random.default_rng(0).normal(size=(6000, 32))
        with tsindex.create("a.db") as index:
            index.add(rows)
            for _ in range(2):
                KMeans(3, max_iter=3).fit(rows)
                print(index.search(rows[7], k=1, candidates=50).ids)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=5 * PATIENCE)
    assert done.stdout.split() == ["[7]"] * 2, done.stderr


def test_threads_that_load_a_commit_at_once_get_the_same_segments(tmp_path, monkeypatch):
    with tsindex.create(tmp_path / "a.db") as index:
        index.add(np.random.default_rng(0).normal(size=(300, 16)))
        index.add(np.arange(16))  # the tail
    live_rows, overtaking = Commit.live_rows, []

    def overtaken(commit, connection, info):
        """Another call loads the whole commit while this one is in the middle."""
        monkeypatch.undo()
        overtaking.extend(commit.selections(connection))
        return live_rows(commit, connection, info)

    with tsindex.open(tmp_path / "a.db") as index:
        monkeypatch.setattr(Commit, "live_rows", overtaken)
        selections = index._backend.read(None, lambda snapshot: snapshot.select())
    assert len(selections) == 2 and [each.segment for each in selections] == [each.segment for each in overtaking]
