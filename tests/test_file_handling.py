"""The file may be copied, removed, replaced or restored between calls, by this process or another."""

import os
import pickle
import shutil
import signal
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import PureWindowsPath

import numpy as np
import pytest
import stress
from commandline import refusal, succeed
from forking import FORK, PATIENCE, child, in_child
from stressing.handling import User
from stressing.history import LENGTH
from transactions import reading

import tsindex
from tsindex.store import journal
from tsindex.store.connection import file_uri

ROWS = np.random.default_rng(0).normal(size=(900, 32))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def closed_index(path, rows, **options):
    with tsindex.create(path, **options) as index:
        index.add(rows)


def count(path="a.db"):
    with tsindex.open(path, readonly=True) as index:
        assert index.check() == []
        return len(index)


@contextmanager
def another_process(readonly=False):
    """Holds a.db open, and gives a function that calls a method of its index."""

    def serve():
        with tsindex.open("a.db", readonly=readonly, timeout=0.2) as index:
            while call := theirs.recv():
                try:
                    theirs.send(getattr(index, call[0])(*call[1:]))
                except tsindex.StorageError as error:
                    theirs.send(error)

    def call(*arguments):
        ours.send(arguments)
        assert ours.poll(PATIENCE)
        return ours.recv()

    ours, theirs = FORK.Pipe()
    with child(serve) as result:
        call("__len__")
        yield call
        ours.send(None)
        result()


def test_random_histories_lose_nothing(capsys):
    assert stress.main(["--only", "histories", "--histories", "12"]) == 0
    assert "12 histories" in capsys.readouterr().out


def test_removing_and_creating_the_file_beside_open_handles():
    old = tsindex.create("a.db")
    old.add(ROWS[:100])
    with another_process(readonly=True) as other:
        old.add(ROWS[100:200])
        assert other("__len__") == 200
        os.remove("a.db")
        with tsindex.create("a.db") as new:
            new.add(ROWS[:5])
            with pytest.raises(tsindex.StorageError, match="moved, replaced or deleted"):
                old.add(ROWS[0])
            assert other("__len__") == len(old) == 5
        old.close()
    assert count() == 5 and os.listdir() == ["a.db"]


@pytest.mark.parametrize("put", [os.replace, shutil.copy])
def test_a_closed_index_put_over_an_open_one(put):
    closed_index("b.db", ROWS[400:])
    closed_index("a.db", ROWS[:100])
    with another_process() as other, tsindex.open("a.db") as old:
        other("add", ROWS[100:400])
        assert old.search(ROWS[7], 1).ids == [7]
        put("b.db", "a.db")
        assert count() == 500
        assert old.search(ROWS[407], 1).ids == other("search", ROWS[407], 1).ids == [7]
        with tsindex.open("a.db") as new:
            assert new.add(ROWS[0]) == [500]
    assert count() == 501


def test_a_restored_copy_that_is_then_changed_is_not_answered_from_memory():
    closed_index("a.db", ROWS[:10])
    shutil.copy("a.db", "b.db")
    with tsindex.open("a.db") as index:
        index.add(ROWS[100:400])
        assert index.search(ROWS[100], 1).ids == index.find(ROWS[100, :9], 1).ids == [10]
        with tsindex.open("b.db") as copy:
            copy.add(ROWS[99:399])  # the same keys, generation and segment number, with other values
        shutil.copy("b.db", "a.db")
        assert index.search(ROWS[100], 1).ids == index.find(ROWS[100, :9], 1).ids == [11]


@pytest.mark.parametrize("with_reader", [False, True])
def test_a_backup_restored_after_a_crash(with_reader):
    def crash():
        index = tsindex.open("a.db")
        index.add(ROWS[500:600])
        with reading(index) if with_reader else nullcontext():
            index.add(ROWS[600:799])
            os.kill(os.getpid(), signal.SIGKILL)

    closed_index("a.db", ROWS[:500])
    shutil.copy("a.db", "backup.db")
    with pytest.raises(EOFError):
        in_child(crash)
    shutil.copy("a.db", "crashed.db")
    shutil.copy("backup.db", "a.db")
    if with_reader:  # it has kept the last commit in the log
        with pytest.raises(tsindex.StorageError, match=r"remove a\.db-wal"):
            tsindex.open("a.db")
        os.rename("a.db-wal", "crashed.db-wal")
    assert (count(), count("crashed.db")) == (500, 799)


def test_a_copy_by_the_writer_is_whole_and_drops_no_lock():
    with tsindex.create("a.db") as index:
        with another_process() as other:
            index.add(ROWS[:100])
            shutil.copy("a.db", "copy.db")
            other("close")
            index.add(ROWS[100:300])
        assert in_child(count) == len(index) == 300
    assert (count(), count("copy.db")) == (300, 100)


def test_another_program_that_closes_the_file_does_not_take_the_log_away():
    def look():
        ready.wait(PATIENCE)
        with closing(sqlite3.connect("a.db")) as connection:
            return connection.execute("SELECT count(*) FROM sequences").fetchone()

    ready = FORK.Event()
    with child(look) as looked, tsindex.create("a.db") as index:
        index.add(ROWS[:100])
        shutil.copytree(".", "../copied", dirs_exist_ok=True)
        ready.set()
        assert looked() == (100,) and os.path.exists("a.db-wal")
        index.add(ROWS[100:300])
        assert count() == 300


@pytest.mark.parametrize("wal", [True, False])
def test_reading_the_file_in_the_middle_of_an_add_lets_no_second_writer_in(wal):
    def rows():
        yield from np.tile(ROWS[:20], 3000)  # more than SQLite's cache holds
        shutil.copytree(".", "../copied", dirs_exist_ok=True)
        assert "locked by another writer" in str(other("delete", 0))
        assert other("__len__") == 100 if wal else "locked" in str(other("__len__"))

    closed_index("a.db", ROWS[:100], wal=wal, length=32)
    with another_process() as other, tsindex.open("a.db") as index:
        index.add(rows())
    assert count() == 120


@pytest.mark.parametrize("wal", [True, False])
@pytest.mark.parametrize("change", [lambda index: index.add(ROWS[100:]), lambda index: index.compact()])
def test_what_a_crash_left_is_not_applied_to_a_sibling_of_its_commit(wal, change):
    closed_index("base.db", ROWS[:100], wal=wal, length=LENGTH)
    with tsindex.open(shutil.copy("base.db", "sibling.db")) as index:
        change(index)
        expected = len(index)
    shutil.copy("base.db", "a.db")
    with pytest.raises(EOFError):
        in_child(lambda: User("a.db", False, wal).crash([5000]))
    shutil.copy("sibling.db", "a.db")
    stray = "a.db-wal" if wal else "a.db-journal"
    with pytest.raises(tsindex.StorageError, match=f"remove {stray}"):
        tsindex.open("a.db")
    os.remove(stray)
    assert count() == expected


def test_a_crash_during_the_switch_to_the_log_is_rolled_back():
    def crash():
        connection = sqlite3.connect("a.db", isolation_level=None)
        link = connection.execute("PRAGMA user_version").fetchone()[0]
        connection.executescript(f"PRAGMA cache_size=1; BEGIN; PRAGMA user_version={link}; DELETE FROM sequences")
        with open("a.db", "r+b") as file:
            file.seek(18)
            file.write(b"\2\2")  # WAL mode
        os._exit(1)

    closed_index("a.db", ROWS)
    with pytest.raises(EOFError):
        in_child(crash)
    assert os.path.getsize("a.db-journal")
    with tsindex.open("a.db", timeout=1) as index:
        assert len(index) == len(ROWS) and index.check() == []


def test_the_last_call_to_end_empties_the_log():
    with tsindex.create("a.db") as index:
        index.add(ROWS[:100])
        with reading(index):
            index.add(ROWS[100:200])
            assert os.path.getsize("a.db-wal")
        assert not os.path.getsize("a.db-wal") and count(shutil.copy("a.db", "copy.db")) == 200


@pytest.mark.parametrize("options", [[], ["--no-wal"]])
def test_add_passes_over_the_index_without_opening_it(options, monkeypatch):
    def opening(file, *arguments, **keywords):
        assert "plant.db" not in str(file) or str(file).endswith("-journal")  # a write reads its own
        return real_open(file, *arguments, **keywords)

    real_open = open
    np.save("first.npy", ROWS[0])
    succeed("add", "plant.db", "first.npy", *options)
    np.save("second.npy", ROWS[1])
    os.symlink("plant.db", "alias.csv")
    with tsindex.open("plant.db") as index:
        index.delete(-1)  # so that the side files are there
        monkeypatch.setattr("builtins.open", opening)
        succeed("add", "plant.db", *sorted(os.listdir()), "--on-conflict", "skip")
        assert index.add(tsindex.read(sorted(os.listdir())), on_conflict="skip") == index.ids() == ["first", "second"]


@pytest.mark.parametrize("path", ["a.db", ":memory:"])
def test_backup(path):
    with tsindex.create(path) as index:
        index.add(ROWS[:300])
        index.backup("copy.db")
        index.add(ROWS[300])
        with pytest.raises(tsindex.InputError, match="exists already") as error:
            index.backup("copy.db")
        assert count("copy.db") == 300
        index.backup("copy.db", **error.value.hints[0])
        for target, cause in [("no/copy.db", "cannot be made"), (".", "is a folder"), (7, "a str or a Path")]:
            with pytest.raises(tsindex.InputError, match=cause):
                index.backup(target, overwrite=True)
    assert count("copy.db") == 301 and set(os.listdir()) - {path} == {"copy.db"}
    with open("copy.db", "rb") as file:
        assert file.read(20)[18:] == b"\1\1"  # not in WAL mode


def test_the_backup_command_copies_an_index_in_the_middle_of_a_write():
    def rows():
        yield from np.tile(ROWS[:20], 3000)
        assert other("backup", "copy.db") is None

    closed_index("a.db", ROWS[:100], length=32)
    with another_process(readonly=True) as other, tsindex.open("a.db") as index:
        index.add(rows())
        succeed("backup", "a.db", "later.db")
        assert "--overwrite" in refusal("backup", "a.db", "later.db")
        assert "the index itself" in refusal("backup", "a.db", "a.db-wal", "--overwrite")
    assert (count("copy.db"), count("later.db")) == (100, 120)


def test_an_index_pickles_as_its_path_and_options():
    closed_index("a.db", ROWS[:100])
    with tsindex.open("a.db", readonly=True, memory="3MB") as index:
        os.chdir("/")
        with ProcessPoolExecutor(1, FORK) as pool:
            assert pool.submit(index.search, ROWS[7], 1).result().ids == [7]
        with pickle.loads(pickle.dumps(index)) as again, pytest.raises(tsindex.StorageError, match="readonly"):
            assert again._backend.reader.memory == 3_000_000 and len(pickle.dumps(index)) < 500
            again.delete(0)
    with tsindex.create(":memory:") as index, pytest.raises(tsindex.InputError, match="in memory"):
        pickle.dumps(index)


def test_a_windows_share_gets_a_uri_without_a_host():
    assert file_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\data\a.db")) == "file:///C:/data/a.db"


def test_a_log_that_is_emptied_while_it_is_read_is_not_taken_for_that_of_another_file(tmp_path, monkeypatch):
    path, parse = tmp_path / "plain.db", journal.Header.parse
    with closing(sqlite3.connect(path, isolation_level=None)) as file:
        for statement in ("journal_mode=WAL", "user_version=1", "user_version=2", "wal_checkpoint(FULL)"):
            file.execute(f"PRAGMA {statement}").fetchall()
        header = parse(path.read_bytes())
        assert journal.wal_belongs(f"{path}-wal", header)

        def parse_and_empty_the_log(data):  # after the first commit, and before the one that the file holds
            file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            return parse(data)

        monkeypatch.setattr(journal.Header, "parse", parse_and_empty_the_log)
        assert journal.wal_belongs(f"{path}-wal", header) is None
