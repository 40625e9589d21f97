"""Daily files as recordings, and a folder that is added again and again."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commandline import refusal, succeed

import tsindex
from tsindex import InputError

TWO_DAYS = "time,a\n2024-12-01,1\n2024-12-02,2\n"


def day(path, date, columns="a", hours=(0, 8, 16)):
    """Write a day's file. A value is its day of the month, its hour and its column."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cells = [[f"{date} {hour:02}:00", *(f"{date[-2:]}{hour:02}.{ord(name)}" for name in columns)] for hour in hours]
    Path(path).write_text("".join(",".join(row) + "\n" for row in [["time", *columns], *cells]))


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def lengths(records):
    if isinstance(records, tsindex.Index):
        records = map(records.get, records)
    return {record.id: len(record.values) for record in records}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def client():
    from distributed import Client

    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


@pytest.fixture(params=["file", "shards"])
def index(request, tmp_path):
    if request.param == "file":
        made = tsindex.create(tmp_path / "plant.db")
    else:
        made = tsindex.cluster.create(tmp_path / "plant", shards=3, client=request.getfixturevalue("client"))
    with made:
        yield made


def nightly(index, paths="logs", **options):
    """Returns the number of files that were read."""
    index.add(reading := tsindex.read(paths, **options), on_conflict="append")
    return reading.how.total()


@pytest.mark.parametrize(
    ("pattern", "id"),
    [
        ("north/pump1/%Y-%m-%d.csv", "north/pump1"),
        ("north/pump1_%Y%m%d.csv", "north/pump1"),
        ("%Y/%m/%d/pump1.csv", "pump1"),
        ("%Y/%m/pump1-%Y-%m-%d.csv", "pump1"),
        ("year=%Y/month=%m/day=%d/pump1.csv", "pump1"),
        ("%d.%m.%Y pump1.csv", "pump1"),
        ("pump1_%y%m%d_raw.csv", "pump1_raw"),
        ("pump1/%Y-%m.csv", "pump1"),
        ("pump1_%Y.csv", "pump1"),
        ("line2024/%Y%m%dT060000.csv", "line2024"),
        ("%Y-%m-%d.csv", "logs"),
        *((f"{name}.csv", "p") for name in ["p_%Y%m%d%H%M%S", "p_%Y%m%d%H%M", "p_%s", "p_%s000", "%s/p", "p/%Y/%j"]),
        *((f"{name}.csv", "p") for name in ["p_%d%b%Y", "p_%d_%B_%Y", "p %b %-d, %Y", "%Y/%b/%d/p", "p_%b%Y"]),
        *((f"{name}.csv", "p") for name in ["p_%Y-%-m-%-d", "p_%-d.%-m.%Y", "year=%Y/month=%-m/day=%-d/p"]),
        *((f"{name}.csv", "p") for name in ["%Y/%m/p_%d", "%Y/%-m/p_%-d", "%Y-%m/p/%d", "%Y/%B/%d_p", "%Y/p_%m"]),
        *((f"{name}.csv", "p") for name in ["p_%Y%m%d%H", "%Y/p_%s"]),
        ("%Y/%m/p_1_%d.csv", "p_1"),
        ("sn1234567890_%Y%m%d.csv", "sn1234567890"),
        ("1234567890/%Y.csv", "1234567890"),
    ],
)
def test_files_that_differ_in_a_date_are_one_recording(pattern, id):
    for date in pd.to_datetime(["2024-12-31", "2025-01-01"]):
        day(date.strftime(f"logs/{pattern}"), date.strftime("%Y-%m-%d"))
    [record] = tsindex.read("logs")
    assert (record.id, list(record.values)) == (id, [3100.97, 3108.97, 3116.97, 100.97, 108.97, 116.97])
    assert list(lengths(tsindex.read("logs", join=False)).values()) == [3, 3]


@pytest.mark.parametrize(
    ("names", "texts"),
    [
        (["run_2024-12-01", "run_2024-12-02"], ["time,a\n0,1\n1,2\n", "time,a\n0,5\n1,6\n"]),
        (["run_2024-12-01", "run_2024-12-02"], ["time,a\n0,1\n4,2\n", "time,a\n1,5\n5,6\n"]),
        (["run_2024-12-01", "run_2024-12-02"], ["1\n2\n", "3\n4\n"]),
        (["fc_2024-12-01", "fc_2024-12-02"], [TWO_DAYS, "time,a\n2024-12-02,3\n2024-12-03,4\n"]),
        (["unit_2001", "unit_2002"], [TWO_DAYS, "time,a\n2024-12-03,3\n2024-12-04,4\n"]),
        (["sn20110512", "sn20110513"], [TWO_DAYS, "time,a\n2024-12-03,3\n2024-12-04,4\n"]),
        *((names, [TWO_DAYS, "time,a\n2024-12-03,3\n2024-12-04,4\n"]) for names in [
            ["sn1234567890", "sn1234567891"], ["sn20110512000001", "sn20110512000002"], ["v2011.1.1", "v2011.1.2"],
            ["2024/101", "2024/102"], ["run_2024_1", "run_2024_2"],
        ]),
        (["sales_2024"], [TWO_DAYS]),
    ],
)  # fmt: skip
def test_files_that_do_not_follow_each_other_or_only_look_dated_stay_apart(names, texts):
    for name, text in zip(names, texts, strict=True):
        put(f"logs/{name}.csv", text)
    assert lengths(tsindex.read("logs")) == dict.fromkeys(names, 2)


@pytest.mark.parametrize("name", ["%Y/%m/pump_{}", "pump_{}_%b_%Y", "%Y-%m/line_{}/pump"])
@pytest.mark.parametrize(("machines", "days"), [(["05"], 31), (["01", "02"], 1), (["15", "16"], 31)])
def test_a_number_beside_a_month_is_a_machine_if_the_times_say_so(name, machines, days):
    with tsindex.create(":memory:") as index:
        for month in pd.to_datetime(["2024-12-01", "2025-01-01"]):
            for machine in machines:
                rows = "".join(f"{date},{machine}\n" for date in pd.date_range(month, periods=2 * days, freq="12h"))
                put(month.strftime(f"logs/{name}.csv").format(machine), "time,a\n" + rows)
            nightly(index)
        assert [list(index.get(id).values) for id in index] == [[int(machine)] * 4 * days for machine in machines]


def test_a_number_that_was_a_day_stays_one(index):
    put("logs/2024/01/p_04.csv", "time,a\n2024-01-04 00:00,1\n2024-01-04 01:00,2\n2024-01-0")
    put("logs/2024/01/p_05.csv", "time,a\n")
    nightly(index)
    put("logs/2024/01/p_20.csv", "time,a\n2024-01-06,3\n2024-01-20,4\n")
    assert (nightly(index), lengths(index)) == (1, {"p": 4})


def test_files_that_stay_apart_keep_their_order():
    names = ["2024-12-01/a", "2024-12-01/b", "2024-12-02/a", "2024-12-02/b", "r_1909", "r_191", "r_1910"]
    for name in names:
        put(f"logs/{name}.csv", "time,a\n0,1\n1,2\n")
    assert list(lengths(tsindex.read("logs"))) == names


def test_overlapping_days_the_current_log_and_counted_times_are_joined():
    put("logs/a_2024-12-01.csv", "time,v\n2024-12-01,1\n2024-12-02,2\n")
    put("logs/a_2024-12-02.csv", "time,v\n2024-12-03,3\n2024-12-02,2\n")
    put("logs/a.csv", "time,v\n2024-12-04,4\n")
    put("logs/b_20241201.csv", "time,v\n10,1\n11,2\n")
    put("logs/b_20241202.csv", "time,v\n12,3\n13,4\n")
    found = {record.id: (list(record.values), record.meta["source"]) for record in tsindex.read("logs")}
    assert found == {"a": ([1, 2, 3, 4], "a_*.csv"), "b": ([1, 2, 3, 4], "b_*.csv")}


def test_the_same_names_in_two_folders_are_told_apart():
    for site in ("north", "south"):
        day(f"{site}/pump/2024-12-01.csv", "2024-12-01")
    assert list(lengths(tsindex.read(["north", "south"]))) == ["north/pump", "south/pump"]
    assert list(lengths(tsindex.read("north/pump/2024-12-01.csv", root="."))) == ["north/pump"]
    with pytest.raises(InputError, match="is not below south"):
        list(tsindex.read("north", root="south"))


UNEVEN_DAYS = {
    "columns": (
        [
            "time,a,b\n{0} 01:00,1,2\n{0} 02:00,1,2\n",
            "time,b\n{0} 01:00,2\n",
            "time,a,b\n",
            "",
            "time,b,a\n{0} 01:00,,1\n",
            "time,a,b\n{0} 01:00,,\n",
            "time,a,b,c\n{0} 01:00,1,2,3\n",
        ],
        {"m/a": [1] * 4, "m/b": [2] * 4, "m/c": [3]},
    ),
    "capitals": (
        ["time,a,b\n{0} 01:00,1,2\n", "TIME,A,B\n{0} 01:00,1,2\n", "time,a,A\n{0} 01:00,1,3\n"],
        {"m/a": [1] * 3, "m/b": [2] * 2, "m/A": [3]},
    ),
    "keys": (
        [
            "time,what,v\n{0} 01:00,A,1\n{0} 01:00,B,2\n{0} 02:00,A,1\n{0} 02:00,B,2\n",
            "time,what,v\n{0} 01:00,B,2\n",
            "time,what,v\n{0} 01:00,A,1\n{0} 02:00,A,1\n",
        ],
        {"m/A": [1] * 4, "m/B": [2] * 3},
    ),
    "cases": (
        [
            "case,activity,time\n7,go,{0} 01:00\n8,go,{0} 01:00\n8,stop,{0} 01:00\n",
            "case,activity,time\n7,stop,{0} 01:00\n",
        ],
        {"m/7": ["go", "stop"], "m/8": ["go", "stop"]},
    ),
}


@pytest.mark.parametrize("case", UNEVEN_DAYS)
def test_a_day_may_lack_a_column_a_key_or_all_rows(index, case):
    texts, expected = UNEVEN_DAYS[case]
    for number, text in enumerate(texts, 1):
        put(f"logs/m/2024-12-0{number}.csv", text.format(f"2024-12-0{number}"))
        nightly(index)
    assert {id: list(index.get(id).values) for id in index} == expected
    assert {record.id: list(record.values) for record in tsindex.read("logs")} == expected


def test_a_column_that_comes_later_leaves_the_first_its_id(index):
    for date, columns in (("2024-12-01", "a"), ("2024-12-02", "ba"), ("2024-12-03", "b")):
        day(f"logs/m/{date}.csv", date, columns)
        nightly(index)
    assert lengths(index) == {"m": 6, "m/b": 6} and set((index.get("m").values % 1).round(2)) == {0.97}


def test_a_channel_that_a_day_lacks_is_missing(index):
    for date, columns in (("2024-12-01", "ab"), ("2024-12-02", "b")):
        day(f"logs/m/{date}.csv", date, columns, [1])
        nightly(index, layout="channels")
    np.testing.assert_array_equal(index.get("m").values, [[101.97, 101.98], [np.nan, 201.98]])


def test_each_run_reads_only_what_is_new(index):
    put("logs/notes.txt", "These are the logs of the pumps in the northern hall.\n")
    for pump in "pq":
        for date in ("2024-12-02", "2024-12-04"):
            day(f"logs/{pump}/{date}.csv", date, hours=[0])
    assert (nightly(index), nightly(index), lengths(index)) == (4, 0, {"p": 2, "q": 2})
    day("logs/p/2024-12-04.csv", "2024-12-04")
    day("logs/q/2024-12-01.csv", "2024-12-01", hours=[0])
    assert (nightly(index), nightly(index), nightly(index, columns="a")) == (2, 0, 5)
    assert {id: list(index.get(id).values) for id in index} == {
        record.id: list(record.values) for record in tsindex.read("logs")
    }
    assert index.check() == []


def test_a_contradiction_stores_nothing_and_the_next_run_makes_up_for_it(index):
    for pump in "pqrstu":
        day(f"logs/{pump}/2024-12-01.csv", "2024-12-01")
    nightly(index)
    for pump in "pqrstu":
        day(f"logs/{pump}/2024-12-02.csv", "2024-12-02")
    put("logs/r/2024-12-03.csv", "time,a\n2024-12-01 08:00,5\n")
    with pytest.raises(InputError, match=r"r/2024-12-03.csv: .* has 108\.97 at 2024-12-01T08:00, and what is .* 5"):
        nightly(index)
    assert lengths(index) == dict.fromkeys("pqrstu", 3)
    os.remove("logs/r/2024-12-03.csv")
    assert (nightly(index), lengths(index)) == (6, dict.fromkeys("pqrstu", 6))


def test_files_that_contradict_the_index_are_named_or_skipped(index):
    for path in ("p/2024-12-01", "q/2024-12-01"):
        day(f"logs/{path}.csv", path[-10:], "ab")
    put("logs/plain.csv", "1\n2\n")
    nightly(index)
    bad = {
        "logs/p/2024-12-01.csv": "time,a,b\n2024-12-01 08:00,108.97,109\n2024-12-01 20:00,1,2\n",
        "logs/plain.csv": "3\n4\n",
        "logs/q/2024-12-01.csv": "time,a,b\n2024-12-01 08:00Z,1,2\n",
    }
    for path, text in bad.items():
        put(path, text)
    day("logs/p/2024-12-02.csv", "2024-12-02", "ab")
    with pytest.raises(InputError, match=r"^logs/p/2024-12-01.csv: the sequence 'p/b' has 108\.98") as caught:
        nightly(index)
    assert caught.value.hints == ({"on_conflict": "replace"}, {"skip_bad_files": True})
    for new_files in (1, 0):
        index.add(reading := tsindex.read("logs", skip_bad_files=True), on_conflict="append")
        assert (list(reading.skipped), reading.how.total(), reading.files_done) == (list(bad), new_files, 4)
        assert lengths(index) == {"p/a": 6, "p/b": 6, "q/a": 3, "q/b": 3, "plain": 2}


def test_days_that_contradict_each_other_are_not_split_by_the_first_append(index):
    for number in (1, 2, 3):
        day(f"logs/p/2024-12-0{number}.csv", f"2024-12-0{number}")
    put("logs/p/2024-12-01.csv", "time,a\n2024-12-01 00:00,1\n2024-12-02 00:00,7\n")
    with pytest.raises(InputError, match=r"p/2024-12-02.csv: it contradicts .*p/2024-12-01.csv") as caught:
        nightly(index)
    assert ({"join": False} in caught.value.hints, lengths(index)) == (True, {})
    index.add(reading := tsindex.read("logs", skip_bad_files=True), on_conflict="append")
    assert (list(reading.skipped), reading.how.total(), lengths(index)) == (["logs/p/2024-12-02.csv"], 2, {"p": 5})
    day("logs/p/2024-12-02.csv", "2024-12-02", hours=[8])
    assert (nightly(index), lengths(index)) == (1, {"p": 6})


def test_a_day_with_another_kind_of_times_is_not_split_off_by_the_first_append(index):
    put("logs/2024/12/p_01.csv", "time,a\n45627.25,1\n45627.5,2\n")
    for number in (2, 3):
        day(f"logs/2024/12/p_0{number}.csv", f"2024-12-0{number}")
    with pytest.raises(InputError, match=r"p_01.csv: it has numbers for times, and .*p_02.csv has datetimes"):
        nightly(index)
    assert (nightly(index, skip_bad_files=True), lengths(index)) == (2, {"p": 6})


@pytest.mark.parametrize("name", ["m/2024-12-02.csv", "m.csv"])
def test_a_file_may_be_read_at_any_moment_while_it_grows(name):
    day("logs/other.csv", "2024-12-01")
    head, rest = "time,a,b\n2024-12-02 00:00,1.25,-2.5\n", "2024-12-02 01:00,13.75,-41.5\n2024-12-02 02:00,5.5,6.5"
    with tsindex.create(":memory:") as index:
        for stop in range(len(rest) + 1):
            put(f"logs/{name}", head + rest[:stop])
            nightly(index)
        assert [list(index.get(id).values) for id in ("m/a", "m/b")] == [[1.25, 13.75, 5.5], [-2.5, -41.5, 6.5]]


def test_an_event_that_was_half_written_is_corrected():
    with tsindex.create(":memory:") as index:
        for last in ("sto", "stop\n7,2024-12-02 03:00,go\n"):
            put("logs/m.csv", f"case,time,activity\n7,2024-12-02 01:00,go\n7,2024-12-02 02:00,{last}")
            nightly(index)
        assert index.get("m").values == ["go", "stop", "go"]


def test_trimmed_days_stay_away_and_a_deleted_recording_comes_back(index):
    for path in ("p/2024-12-01", "p/2024-12-02", "old/2024-12-01"):
        day(f"logs/{path}.csv", path[-10:])
    nightly(index)
    assert index.trim("2024-12-02 08:00") == 7
    assert (nightly(index), lengths(index)) == (0, {"p": 2})
    for path in Path("logs").rglob("*.csv"):
        path.write_text(path.read_text() + "\n")
    index.compact()
    index.reindex()
    assert (nightly(index), nightly(index), lengths(index)) == (3, 0, {"p": 2})
    day("logs/old/2024-12-03.csv", "2024-12-03")
    assert (nightly(index), lengths(index)) == (1, {"p": 2, "old": 3})
    index.delete(["p", "old"])
    assert (nightly(index), lengths(index)) == (4, {"p": 6, "old": 6})


def test_a_bad_trim_or_update_changes_no_shard(index):
    index.add([tsindex.Record(id, [1, 2], np.array(["2020", "2022"], "M8[D]")) for id in "abcdef"])
    index.add(tsindex.Record("counted", [1, 2], [5, 6]))
    index.add({"plain": [1, 2]}, meta=[{"site": "n"}])
    with pytest.raises(InputError, match="'counted' are numbers"):
        index.trim("2021-01-01")
    with pytest.raises(InputError, match="'plain' has no times"):
        index.update(index.ids(), sampling="changes")
    assert index.info()["samples"] == 16 and not any(index.get(id).sampling for id in index)
    assert index.update(sampling="changes") == 7 and index.update(where={"site": "n"}, meta={"x": 1}) == 1
    assert (index.get("f").sampling, index.get("plain").meta) == ("changes", {"site": "n", "x": 1})


def test_a_file_of_an_added_folder_has_one_id_however_it_is_named(index, monkeypatch, tmp_path):
    day("logs/north/pump/2024-12-01.csv", "2024-12-01")
    day("logs/north/fan.csv", "2024-12-01")
    index.add_files("logs")
    day("logs/north/pump/2024-12-02.csv", "2024-12-02")
    day("logs/north/valve.csv", "2024-12-01")
    os.symlink("logs/north", "link")
    monkeypatch.chdir("logs/north")
    assert index.add_files("fan.csv", on_conflict="replace") == ["north/fan"]
    assert index.add_files("valve.csv") == ["north/valve"]
    for paths in ("pump/2024-12-02.csv", "pump", ".", "*/*.csv", tmp_path / "link", tmp_path / "logs"):
        nightly(index, paths)
        assert lengths(index) == {"north/pump": 6, "north/fan": 3, "north/valve": 3}


def test_one_file_does_not_replace_another_in_silence(index):
    day("north/pump.csv", "2024-12-01")
    day("south/pump.csv", "2024-12-02", hours=[1])
    index.add_files("north/pump.csv")
    with pytest.raises(InputError, match=r"would replace 'pump', which is from another file: .*north/pump\.csv"):
        index.add_files("south/pump.csv", on_conflict="replace")
    assert index.add_files("south/pump.csv", root=".", on_conflict="replace") == ["south/pump"]
    assert index.add_files("south/pump.csv", root="south", on_conflict="replace") == ["pump"]
    for date in ("2024-12-01", "2024-12-02"):
        day(f"logs/fan/{date}.csv", date)
    index.add_files("logs")
    with pytest.raises(InputError, match="is one part of 'fan'"):
        index.add_files("logs/fan/2024-12-02.csv", on_conflict="replace")
    index.add_files("logs", on_conflict="replace")
    assert lengths(index) == {"south/pump": 1, "pump": 1, "fan": 6}


def test_a_damaged_record_of_files_is_reported_and_reindex_drops_it():
    day("logs/p/2024-12-01.csv", "2024-12-01")
    day("logs/p/2024-12-02.csv", "2024-12-02")
    succeed("add plant.db logs")
    with closing(sqlite3.connect("plant.db")) as connection, connection:
        connection.execute("UPDATE files SET body = replace(body, 'p/', 'q/') WHERE name LIKE '%01.csv'")
    with tsindex.open("plant.db") as index:
        assert "'files' fails its checksum" in index.check()[0]
        with pytest.raises(tsindex.StorageError, match="reindex"):
            nightly(index)
        index.reindex()
        assert (index.check(), nightly(index), lengths(index)) == ([], 1, {"p": 6})


def test_two_files_with_one_id_do_not_replace_each_other():
    day("logs/m.csv", "2024-12-01", "ab")
    day("logs/m/a.csv", "2024-12-01")
    assert "both give the id 'm/a'" in refusal("add plant.db logs --on-conflict replace")


def test_timezone_names_the_zone_of_local_times_and_of_epochs():
    times = pd.date_range("2024-10-27", periods=12, freq="30min", tz="Europe/Berlin")
    for stop in (6, 12):
        pd.DataFrame({"time": times[:stop].tz_localize(None), "v": np.arange(stop) ** 2}).to_csv("a.csv", index=False)
        pd.DataFrame({"time": times[:stop].as_unit("s").asi8, "v": np.arange(stop) ** 2}).to_csv("b.csv", index=False)
        for record in tsindex.read(["a.csv", "b.csv"], timezone="Europe/Berlin"):
            assert (list(record.times), str(record.times.tz)) == (list(times[:stop]), "Europe/Berlin")
    assert next(tsindex.read("a.csv", timezone="-03:30")).times[0] == pd.Timestamp("2024-10-27 03:30Z")
    put("c.csv", "time,v\n2024-03-31 01:30,1\n2024-03-31 02:30,2\n")
    assert "02:30:00 does not exist in Europe/Berlin" in refusal("add a.db c.csv --timezone Europe/Berlin")
    assert "--timezone must be a zone" in refusal("add a.db c.csv --timezone Mars")


def test_the_command_says_what_a_run_has_added():
    line = "add plant.db logs --on-conflict append --meta site=north --sampling changes"
    day("logs/p/2024-12-01.csv", "2024-12-01")
    assert "Added 1 sequence to plant.db" in succeed(line).err
    day("logs/p/2024-12-02.csv", "2024-12-02")
    day("logs/q/2024-12-02.csv", "2024-12-02")
    assert [row.split()[0] for row in succeed(line, "--dry-run").out.splitlines()] == ["id", "p", "q"]
    said = succeed(line).err
    assert "passed over 1 file as unchanged" in said and "Added 6 samples to plant.db, with 1 new sequence" in said
    assert "Added 0 samples" in succeed(line).err
    with tsindex.open("plant.db") as index:
        assert (index.get("p").meta, index.get("p").sampling) == ({"source": "p/*.csv", "site": "north"}, "changes")


def test_the_plants_days(data):
    days = data / "plant/days"
    succeed("add all.db", days)
    for pump in ("pump1", "pump2"):
        succeed("add two.db --on-conflict replace", days / f"north/{pump}/2024-12-27.csv")
    for _ in range(2):
        succeed("add twice.db --on-conflict append", days / "north/pump1/2024-12-27.csv")
    with tsindex.open("all.db") as whole, tsindex.open("two.db") as two, tsindex.open("twice.db") as twice:
        assert lengths(whole) == {"north/pump1": 2880, "north/pump2": 1440}
        [best] = whole.find(next(tsindex.read(data / "plant/incident.csv")), k=1)
        assert (best.id, best.offset, round(best.distance, 2)) == ("north/pump1", 23 * 60, 0.49)
        assert lengths(two) == {"pump1": 1440, "pump2": 1440}
        twice.append("pump1", twice.get("pump1"))
        assert lengths(twice) == {"pump1": 1440}


def test_a_parquet_file_is_asked_in_its_own_zone(data):
    succeed("add berlin.db", data / "plant/berlin.parquet")
    out = succeed("get berlin.db berlin --format csv --from", "2025-01-14 14:00").out
    assert "92.02" in out.splitlines()[1]
