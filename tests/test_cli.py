"""The commands that store and show sequences."""

import csv
import inspect
import io
import os
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commandline import answer, attempt, refusal, succeed
from numpy.testing import assert_array_equal

import tsindex
from tsindex.cli import indexes
from tsindex.cli.app import COMMANDS
from tsindex.cli.options import Files, IndexLocation

HOSTILE = ["=1+1", "[red]x[/red]", "\x1b[2Jx", "a\rb\n", '<b>,"$x$"']


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    for name, seed in (("a", 0), ("b", 1)):
        values = np.random.default_rng(seed).normal(size=60).round(3)
        times = pd.date_range("2024-03-01", periods=60, freq="min")
        pd.DataFrame({"time": times, "value": values}).to_csv(f"logs/{name}.csv", index=False)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_fits_a_terminal(command):
    text = succeed(f"{command} --help").out
    assert f"Example:\n    tsindex {command}" in text
    assert max(map(len, text.splitlines())) <= 80


def test_version_and_overview():
    assert succeed("--version").out.startswith("tsindex 0.")
    assert all(f"\n  {command} " in succeed("").out for command in COMMANDS)


def test_every_option_of_read_is_an_option():
    assert {field.name for field in fields(Files)} == set(inspect.signature(tsindex.read).parameters) - {"path"}


def test_add_says_how_it_read_and_how_to_repeat():
    Path("logs/photo.jpg").write_bytes(b"\xff\xd8")
    result = succeed("add a.db logs")
    assert not result.out and "Read 2 files as one series" in result.err and "passed over 1 file" in result.err
    assert "--on-conflict skip" in refusal("add a.db logs")
    assert "Added 0 sequences to a.db and skipped 2" in succeed("add a.db logs --on-conflict skip").err
    assert "replaced 2" in succeed("add a.db logs --on-conflict replace").err
    assert sorted(os.listdir()) == ["a.db", "logs"]


def test_a_failed_add_leaves_nothing_and_a_bad_file_can_be_skipped():
    Path("logs/c.csv").write_text(Path("logs/a.csv").read_text() + "2024-03-01 01:00:00,1x2\n")
    message = refusal("add a.db logs")
    assert "c.csv" in message and "--skip-bad-files" in message and "skip_bad_files" not in message
    assert "no file could be read" in refusal("add a.db logs/c.csv --skip-bad-files")
    assert os.listdir() == ["logs"]
    assert "Skipped logs/c.csv" in succeed("add a.db logs --skip-bad-files").err
    assert answer("grep a.db ''") == ["a", "b"]


def test_an_interrupted_add_leaves_nothing(monkeypatch):
    def interrupt(*given, **named):
        raise KeyboardInterrupt

    monkeypatch.setattr(tsindex.Index, "add", interrupt)
    assert attempt("add a.db logs") == (130, "", "")
    assert os.listdir() == ["logs"]


def test_two_first_adds_both_keep_their_sequences():
    with indexes.created_file(IndexLocation("a.db"), {}, "error") as index:
        index.add({"slow": [1.0, 2.0]})
        succeed("add a.db logs")
    assert answer("grep a.db ''") == ["a", "b", "slow"]


def test_settings_are_made_held_to_and_changed():
    succeed("add a.db logs/a.csv --no-normalize --length 16 --words sax:4,5")
    succeed("add a.db logs/b.csv")
    assert "length=16" in refusal("add a.db logs --length 8")
    assert "--shards" in refusal("add a.db logs --shards 2")
    facts = answer("info a.db")
    assert (facts["normalize"], facts["length"], facts["words"]["alphabet"], facts["sequences"]) == (False, 16, 5, 2)
    succeed("reindex a.db --length 0 --words shapes:6,3,4")
    facts = answer("info a.db")
    assert (facts["normalize"], facts["length"], facts["words"]["type"]) == (False, None, "shapes")
    assert "shapes:6,3,4" in succeed("info a.db").out


def test_options_for_reading_reach_the_reader():
    Path("odd.txt").write_bytes("Köln\nTag|x|y\n01/02/2024|1,5|7\n02/02/2024|-999|8\n".encode("cp1252"))
    succeed(
        "add a.db odd.txt --encoding cp1252 --skip-rows 1 --separator '|' --decimal , --missing -999 "
        "--date-order dmy --time Tag --columns x,y --layout channels --header"
    )
    assert (
        succeed("get a.db odd --format csv").out == "time,x,y\n2024-02-01T00:00:00,1.5,7.0\n2024-02-02T00:00:00,,8.0\n"
    )
    Path("more.csv").write_text("y,x\n1,2\n3,2\n")
    succeed("add a.db more.csv")
    assert answer("get a.db more")["values"] == [[2, 1], [2, 3]]


def test_export_reads_back():
    times = pd.date_range("2024-03-31", periods=4, freq="h", tz="Europe/Berlin")
    with tsindex.create("a.db") as index:
        index.add([tsindex.Record(7, np.array([1, np.nan, 0.1, np.inf], "f4"), times, {"n": [1]})])
        index.add({"other": [1, 2]}, meta=[{"label": "x"}])
    succeed("export a.db all.jsonl.gz")
    succeed("add b.db all.jsonl.gz")
    with tsindex.open("a.db") as before, tsindex.open("b.db") as after:
        assert list(after) == [7, "other"] and after.get(7).meta == {"n": [1]}
        assert list(after.get(7).times) == list(times) and str(after.get(7).times.dtype) == str(times.dtype)
        assert after.get(7).values.tobytes() == before.get(7).values.tobytes()
    assert succeed("export a.db --where label=x").out.count("\n") == 1
    assert answer("get a.db 7")["values"] == [1, None, 0.1, "Infinity"]


def test_get_grep_delete_compact():
    succeed("add a.db logs")
    word = answer("get a.db a")["word"]
    assert word in succeed("get a.db a").out and succeed("grep a.db", f"^{word}$").out == "a\n"
    part = pd.read_csv(io.StringIO(succeed("get a.db a --from 5 --to 9 --format csv").out))
    assert_array_equal(part.value, pd.read_csv("logs/a.csv").value[5:9])
    assert "nothing was deleted" in refusal("delete a.db a typo")
    assert "Deleted 1 sequence" in succeed("delete a.db --where source=b.csv").err
    succeed("compact a.db")
    assert answer("grep a.db ''") == ["a"]


def test_check_fails_on_damage():
    succeed("add a.db logs")
    assert succeed("check a.db").out == "a.db is sound\n"
    stored = Path("a.db").read_bytes()
    values = pd.read_csv("logs/a.csv").value.to_numpy().tobytes()[:16]
    assert values in stored
    Path("a.db").write_bytes(stored.replace(values, values[::-1]))
    status, out, _ = attempt("check a.db")
    assert status == 1 and "checksum" in out


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("label=1", [0, 1]), ("label='1'", [1]), ("label!=1", [2, 3, 4, 5]), ("label = 01", [2]), ("label>=2.5", [3]),
        ("label>'0'", [1, 2, 5]), ("label=true", [4]), ("label==a=b c", [5]), ('{"label": {"$in": [1, 10]}}', [0, 3]),
    ],
)  # fmt: skip
def test_where(condition, ids):
    with tsindex.create("a.db") as index:
        index.add(np.eye(6), meta=[{"label": label} for label in (1, "1", "01", 10, True, "a=b c")])
    assert answer("grep a.db '' --where", condition) == ids


def test_ids_and_metadata_stay_text():
    with tsindex.create("a.db") as index:
        index.add(np.eye(5), ids=HOSTILE, meta=[{text: text, "id": "-1"} for text in HOSTILE])
    for line in ("search a.db --query 1,0,0,0,0", "grep a.db ''", "get a.db '\x1b[2Jx'"):
        out = succeed(line).out
        assert "\\x1b[2Jx" in out and "\x1b" not in out and "\r" not in out
    assert "[red]x[/red]" in succeed("search a.db --query 1,0,0,0,0", terminal=True).out
    assert "\x1b" not in refusal("get a.db '\x1b[2J'") + refusal("info '\x1b[2J'")
    assert sorted(match["id"] for match in answer("search a.db --query 1,0,0,0,0")) == sorted(HOSTILE)
    rows = list(csv.DictReader(io.StringIO(succeed("search a.db --query 1,0,0,0,0 --format csv").out, newline="")))
    assert sorted(row["id"] for row in rows) == sorted(["'=1+1", *HOSTILE[1:]])
    assert rows[0]["'=1+1"] == "'=1+1" and rows[0]["meta.id"] == "-1"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("info missing.db", "no index"), ("info logs/a.csv", "not a tsindex index"), ("add logs a.db", "folder"),
        ("add no/such.db logs", "cannot be made"), ("add new.db nothing", "no such file"),
        ("add new.db logs --words sax:a", "--words"), ("add new.db logs --words sax:4,99", "alphabet"),
        ("add new.db logs --on-conflict maybe", "--on-conflict"), ("add new.db logs --layout tall", "layout"),
        ("info a.db --scheduler here", "--shards"), ("export a.db a.db", "destroy"), ("export a.db out.csv", ".jsonl"),
        ("export a.db no/out.jsonl", "no folder"), ("delete a.db", "--where"), ("delete a.db --where {}", "condition"),
        ("grep a.db '('", "regular expression"), ("grep a.db a --where year", "not a condition"),
        ("grep a.db a --where 'a=>1'", "not a condition"), ("grep a.db a --where '{a'", "JSON"),
        ("get a.db c", "no sequence 'c'"), ("get a.db a --plot a.gif", ".png"), ("get a.db a --channels x", "names"),
        ("demo --samples logs/a.csv", "logs/a.csv"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_line_and_makes_no_file(line, cause):
    succeed("add a.db logs")
    assert cause in refusal(line)
    assert sorted(os.listdir()) == ["a.db", "logs"]


def test_demo_finds_the_surges_and_overwrites_nothing():
    out = succeed("demo", terminal=True).out
    assert out.count("  pump-") == 10 and "2025-03-05 02:5" in out and "▁" in out
    assert "motif 1: 5 matches" in out
    succeed("demo --samples plant")
    assert "exists already" in refusal("demo --samples plant")


def test_a_folder_of_shards_answers_as_one_file():
    distributed = pytest.importorskip("distributed")
    succeed("add a.db logs")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_port": 0}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        scheduler = "--scheduler", cluster.scheduler_address
        assert "no such file" in refusal("add shards nothing --shards 2", *scheduler)
        assert not os.path.exists("shards")
        assert "Read 2 files" in succeed("add shards logs --shards 2", *scheduler).err
        for line in ("search {} --like a", "find {} --like b --from '2024-03-01 00:10' --to '2024-03-01 00:20'"):
            assert answer(line.format("shards"), *scheduler) == answer(line.format("a.db")) != []
        assert succeed("export shards", *scheduler).out == succeed("export a.db").out
        for line in ("delete shards a", "compact shards", "reindex shards --length 8", "check shards"):
            succeed(line, *scheduler)
        facts = answer("info shards", *scheduler)
        assert (facts["shards"], facts["sequences"], facts["length"]) == (2, 1, 8)
