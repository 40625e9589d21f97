"""Tables as people save them: each reads as the clean file does, or is refused with the way on."""

import gzip
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsindex import InputError
from tsindex.formats import read, sources

NAN = float("nan")
DAYS = ["2024-01-13", "2024-01-14", "2024-01-15"]


@pytest.fixture(params=["small", "large"])
def load(request, tmp_path, monkeypatch):
    """Reads text, once as a small file is read and once as a large one is."""
    if request.param == "large":
        monkeypatch.setattr(sources, "SMALL_BYTES", 0)

    def load(text, name="f.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(read(tmp_path / name, **options))

    return load


def values_of(records):
    return {record.id: record.values for record in records}


CLEAN = "date,temp\n2024-01-13,1200.5\n2024-01-14,-2.25\n2024-01-15,3\n"
SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no header": CLEAN.partition("\n")[2],
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "padded": CLEAN.replace(",", "    "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Plant 7, hall 2\nExported:,2024-02-01\nRows:,3\n\n" + CLEAN,
    "comments": "# a logger\n# id: 4\n" + CLEAN + "# end\n",
    "long preamble": "# remark, with a comma\n" * 300 + CLEAN,
    "units": CLEAN.replace("temp\n", "temp\n,°C\n"),
    "totals": CLEAN + "Total,1201.25\n",
    "legend": CLEAN + "\ntemp: in degrees, as measured\n(c) 2024\n",
    "empty rows": CLEAN.replace("5\n", "5\n\n,\n  \n") + ",\n",
    "header again": CLEAN.replace("2024-01-15", "date,temp\n2024-01-15"),
    "german": "Datum;Wert\n13.01.2024;1.200,5\n14.01.2024;-2,25\n15.01.2024;3\n",
    "decimal comma": "Datum;Wert\n2024-01-13;1200,5\n2024-01-14;-2,25\n2024-01-15;3\n",
    "french": 'date,v\n13/01/2024,"1\u202f200,5"\n14/01/2024,"−2,25"\n15/01/2024,3\n',
    "accounts": 'Date,Sum\n1/13/24,"$1,200.50"\n1/14/24,($2.25)\n1/15/24,$3.00\n',
    "with units": "date,v\n13-Jan-2024,1200.5 kW\n14-Jan-2024,-2.25 kW\n15-Jan-2024,3 kW\n",
    "long dates": 'date,v\n"January 13, 2024",1200.5\n"Sun, 14 Jan 2024",-2.25\n15 January 2024,3\n',
    "newest first": "date,temp\n2024-01-15,3\n2024-01-14,-2.25\n2024-01-13,1200.5\n",
    "unordered": "date,temp\n2024-01-14,-2.25\n2024-01-15,3\n2024-01-13,1200.5\n",
    "pandas index": ",date,temp\n0,2024-01-13,1200.5\n4,2024-01-14,-2.25\n5,2024-01-15,3\n",
    "pandas index twice": ",Unnamed: 0,date,t1\n0,0,2024-01-13,1200.5\n1,1,2024-01-14,-2.25\n2,2,2024-01-15,3\n",
    "r row names": '"date","temp"\n"1",2024-01-13,1200.5\n"2",2024-01-14,-2.25\n"3",2024-01-15,3\n',
    "row ids": "id,date,temp\n71,2024-01-13,1200.5\n72,2024-01-14,-2.25\n73,2024-01-15,3\n",
    "epoch": "ts,v\n1705104000,1200.5\n1705190400,-2.25\n1705276800,3\n",
    "epoch ms, no header": "1705104000000,1200.5\n1705190400000,-2.25\n1705276800000,3\n",
    "epoch ns": "time,v\n1705104000000000000,1200.5\n1705190400000000000,-2.25\n1705276800000000000,3\n",
    "digits": "date,v\n20240113,1200.5\n20240114,-2.25\n20240115,3\n",
    "serial": "date,v\n45304,1200.5\n45305,-2.25\n45306,3\n",
    "parts": "Year,Month,Day,v\n2024,1,13,1200.5\n2024,1,14,-2.25\n2024,1,15,3\n",
    "month names": "year,month,day,v\n2024,Jan,13,1200.5\n2024,Jan,14,-2.25\n2024,Jan,15,3\n",
    "date and clock": "Date,Time,v\n1/13/2024,12:00 AM,1200.5\n1/14/2024,12:00 AM,-2.25\n1/15/2024,0:00,3\n",
    "split timestamp": "when v\n2024-01-13 00:00 1200.5\n2024-01-14 00:00 -2.25\n2024-01-15 00:00 3\n",
    "status": "date,v,status\n2024-01-13,1200.5,ok\n2024-01-14,-2.25,ok\n2024-01-15,3,low\n",
    "two-line name": "A title\r\n\r\n\r\n" + CLEAN.replace("temp", '"temp\n(°C)"').replace("\n", "\r\n"),
    "two-line name alone": CLEAN.replace("temp", '"temp\n(°C)"'),
    "blank lines above": "\n\n" + CLEAN.replace("temp\n", "temp\n\n"),
    "ruled": CLEAN.replace("temp\n", "temp\n----------,----\n").replace(",", "  "),
    "zone abbreviation": CLEAN.replace("3,", "3 00:00 CET,").replace("4,", "4 00:00 CET,"),
    "row commented out": CLEAN.replace("2024-01-15", "#2024-01-14,7\n2024-01-15"),
    "numbered column": CLEAN.replace("temp", "101"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_series(load, spelling):
    (record,) = load(SPELLINGS[spelling])
    assert (record.id, record.meta) == ("f", {"source": "f.csv"})
    assert record.values.tolist() == [1200.5, -2.25, 3]
    np.testing.assert_array_equal(record.times, np.array(DAYS, "M8[s]"))


@pytest.mark.parametrize("name", ["q.csv", "q.txt", "q"])
@pytest.mark.parametrize(
    "text",
    [
        *("1.5\n2\n-3\n", "value\n1.5\n2\n-3", "1.5,2,-3\n", "1.5 2 -3", "1.5, 2, -3", "1,5;2;-3\n"),
        *("Wert\n1,5\n2\n-3\n", "1,5\n2\n-3\n", "0,1.5\n1,2\n2,-3\n", "t,y\n0,1.5\n0.1,2\n0.2,-3\n"),
        *(",0\n0,1.5\n1,2\n2,-3\n", "# v\n1.5\n2\n-3\n", "value,\n1.5,\n2,\n-3,\n", "1.5,\n2,\n-3\n"),
        *("```\n1.5\n2\n-3\n```\n", "flow rate\n1.5\n2\n-3\n", "[1.5, 2, -3]", "x\n1.5\n2\n-3\n"),
        "time,value\n10:00,1.5\n10:01,2\n10:02,-3\n",
    ],
)
def test_snippets(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (record,) = read(tmp_path / name)
    assert (record.id, record.values.tolist()) == ("q", [1.5, 2, -3])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b\n1,4\n2,5\n3,6\n", {}, {"f/a": [1, 2, 3], "f/b": [4, 5, 6]}),
        ("a,a\n1,4\n2,5\n", {}, {"f/a": [1, 2], "f/a (2)": [4, 5]}),
        ("a,b\n1,4\n2,5\n", {"layout": "channels"}, {"f": [[1, 4], [2, 5]]}),
        ("a,b\n1,4\n2,5\n", {"columns": "B"}, {"f": [4, 5]}),
        ("a,b\n2,4\n1,5\n", {"time": "a"}, {"f": [5, 4]}),
        ("a,b\n1,NA\n,\nNA,NA\n#N/A,2\n", {}, {"f/a": [1, NAN, NAN], "f/b": [NAN, NAN, 2]}),
        ('v\n1\n""\n-999\nERR\n2\n3\n', {"missing": [-999, "ERR"]}, {"f": [1, NAN, NAN, NAN, 2, 3]}),
        ("NaN\n1\n2\n", {}, {"f": [NAN, 1, 2]}),
        ("time,T,p\n0,20,1\n1,19,2\n2,21,3\n", {}, {"f/T": [20, 19, 21], "f/p": [1, 2, 3]}),
        ("a;b\n1.234;0,5\n2.000;1,5\n", {}, {"f/a": [1234, 2000], "f/b": [0.5, 1.5]}),
        ("a;b\n1.234;1\n2.000;2\n", {"decimal": "."}, {"f/a": [1.234, 2], "f/b": [1, 2]}),
        ("id,t,v\n01,0,1\n1,0,2\n01,1,3\n1,1,4\n", {}, {"f/01": [1, 3], "f/1": [2, 4]}),
        ("id,v\nNA,1\nNA,2\nb,3\nb,4\n", {}, {"f/NA": [1, 2], "f/b": [3, 4]}),
        ("time,room,v\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n", {}, {"f/a": [1, 3], "f/b": [2, 4]}),
        ("time,sensor,v\n0,a,1\n1,b,2\n2,a,3\n3,b,4\n", {}, {"f/a": [1, 3], "f/b": [2, 4]}),
        ("time,store,v\n0,7,1\n0,8,2\n1,7,3\n1,8,4\n", {}, {"f/7": [1, 3], "f/8": [2, 4]}),
        ("time,store,v\n0,7,1\n1,7,3\n", {}, {"f": [1, 3]}),
        (
            "time,p,q,v\n0,a,x,1\n0,a,y,2\n0,b,x,3\n1,a,x,4\n",
            {},
            {"f/a/x": [1, 4], "f/a/y": [2], "f/b/x": [3]},
        ),
        (
            "id,time,u,v\na,0,1,2\nb,0,3,4\na,1,5,6\n",
            {"layout": "channels"},
            {"f/a": [[1, 2], [5, 6]], "f/b": [[3, 4]]},
        ),
        ("country,2001,2002,2003\nFR,1,2,3\nDE,4,5,\n", {}, {"f/FR": [1, 2, 3], "f/DE": [4, 5]}),
        ("id,t1,t2,t3\n7,1,2,3\n9,4,5,6\n", {}, {"f/7": [1, 2, 3], "f/9": [4, 5, 6]}),
        ("name,2024-01-02,2024-01-01\na,1,2\nb,4,5\n", {}, {"f/a": [2, 1], "f/b": [5, 4]}),
        ("5,2,3\n4,1\n", {"layout": "rows"}, {"f/0": [5, 2, 3], "f/1": [4, 1]}),
        ("5\n4,1,2\n4,1,3\n", {"layout": "rows"}, {"f/0": [5], "f/1": [4, 1, 2], "f/2": [4, 1, 3]}),
        ("5,2,3\n4,1,0\n", {"layout": "wide"}, {"f/0": [5, 4], "f/1": [2, 1], "f/2": [3, 0]}),
        ("1,2,3\n2,1,NaN\n", {"layout": "ucr"}, {"f/0": [2, 3], "f/1": [1]}),
        ("7,8\n1,2\n3,4\n", {"header": True, "layout": "wide"}, {"f/7": [1, 3], "f/8": [2, 4]}),
        ("9,9\na,b\n1,2\n", {"skip_rows": 1}, {"f/a": [1], "f/b": [2]}),
        ("time,v\n23:59:59,1\n00:00:00,2\n00:00:01,3\n", {}, {"f": [1, 2, 3]}),
        ("when,v\n2024|02,1\n2024|01,2\n", {"date_format": "%Y|%m", "separator": ","}, {"f": [2, 1]}),
        ("case,activity,time,cost\nNA,b,2,5\nNA,a,1,6\n7,c,1,7\n", {}, {"f/NA": ["a", "b"], "f/7": ["c"]}),
        ("who,what\nx,go\ny,go\nx,stop\n", {"layout": "events"}, {"f/x": ["go", "stop"], "f/y": ["go"]}),
    ],
)
def test_layouts(load, text, options, expected):
    np.testing.assert_equal(values_of(load(text, **options)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,v\n01/02/2024,1\n01/03/2024,2\n", "line 2.*--date-order dmy.*--date-order mdy"),
        ("date,v\n24/01/15,1\n24/01/16,2\n", "--date-order ymd"),
        ("date,v\n2024-02-28,1\n2024-02-30,2\n", "line 3.*2024-02-30"),
        ("date,v\n2024-02-27,1\n,2\n2024-02-29,3\n", "line 3 has no time"),
        ("time,v\n2024-01-01T00:00Z,1\n2024-01-01T01:00,2\n", "line 3.*zone"),
        ('date,v\n2024-01-01,"1,234"\n2024-01-02,567\n', "line 2.*--decimal"),
        ("a;b\n1.234;1\n2.000;2\n", "--decimal"),
        ("a,b\n1,2\n\n3,oops\n5,6\n", "line 4, column 'b'.*--missing oops"),
        ("a,b\n1,oops\n3,4\n5,6\n7,8\n", "line 2, column 'b'"),
        ("v\n1\n2\n3\noops\n", "line 5"),
        ("v\n1\n2\noops\n3\n4\n5\n6\n", "line 4"),
        ("a,b\n1,2\n3,5k\n5,6\n", "line 3"),
        ("a,b\n1,2 kW\n3,5 MW\n5,6 kW\n", "line 3"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "line 3 has 2 fields"),
        ("date,v\n2024-01-01,1,5\n2024-01-02,2,5\n2024-01-03,2,5\n", "line 2 has 3 fields"),
        ("5,2,3\n4,1,0\n7,7,1\n", "--layout rows"),
        ("time,room,v\n0,a,1\n1,b,2\n2,a,3\n3,b,4\n", "--id room"),
        ("time,k,v\n0,1,.5\n0,2,.6\n1,1,.7\n1,2,.8\n", "--id k"),
        ("time,v\nsoon,1\nlater,2\n", "--date-format"),
        ("time,sensor,v\n0,7,1\n1,8,2\n2,7,3\n3,8,4\n", "--id sensor"),
        ("1.5,2,oops,4\n", "line 1, field 3"),
        ('t,v,note\n0,1,a\n1,2,"b\n2,3,c\n3,4,d\n', "line 3 opens a quote"),
        ("a,b\n1,2\n3,4\n5,6\nx,y\n", "line 5"),
        ("t,v,w\n0,<0.5,1\n1,<0.4,2\n2,3,3\n", "line 2, column 'v'"),
        ("date,v\n", "no rows"),
        ("", "empty"),
        ("v\né\n".encode("cp1252"), "--encoding"),
        ("v\n1\n".encode("utf-16"), "--encoding"),
    ],
)
def test_doubts_and_faults_are_named(load, text, message):
    with pytest.raises(InputError, match=rf"f\.csv: .*{message}"):
        load(text)


def test_oddities_far_below_the_top(load):
    rows = [f"{row},{row % 7}.5\n" for row in range(1000)]
    rows[700] = "700,n/a\n"
    (record,) = load("time,v\n" + "".join(rows) + "Total,9\n")
    np.testing.assert_equal(record.values, [NAN if row == 700 else row % 7 + 0.5 for row in range(1000)])
    rows[900] = "900,1..5\n"
    with pytest.raises(InputError, match="line 902, column 'v'"):
        load("time,v\n" + "".join(rows))


def test_gzip_encoding_and_odd_paths(load):
    assert load(gzip.compress(CLEAN.encode()), "a [1].CSV.gz")[0].id == "a [1]"
    assert list(values_of(load("é,b\n1,2\n".encode("cp1252"), encoding="cp1252"))) == ["f/é", "f/b"]
    with pytest.raises(InputError, match="cannot be read"):
        load(gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("minutes", [10, 30, 60])
def test_an_hour_repeated_at_a_clock_change_keeps_its_order(load, minutes, step):
    times = pd.date_range("2023-10-29", periods=300 // minutes, freq=f"{minutes}min", tz="Europe/Berlin")
    for written in (times.tz_localize(None), times):
        lines = [f"{time},{row}\n" for row, time in enumerate(written)]
        (record,) = load("time,v\n" + "".join(lines[::step]))
        assert record.values.tolist() == list(range(len(times)))
        assert list(record.times) == list(written)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "times", [[*range(9), *range(5), *range(20)], [*range(1200, 1700, 10), *range(1213, 1900, 10)]]
)
def test_a_logger_that_was_reset_keeps_its_order(load, times, step):
    lines = [f"{time},{row}\n" for row, time in enumerate(times)]
    (record,) = load("time,v\n" + "".join(lines[::step]))
    assert (record.times.tolist(), record.values.tolist()) == (times, list(range(len(times))))


@pytest.mark.parametrize(
    "times", [[*range(0, 40, 2), *range(1, 40, 2)], [*range(20, 30), *range(10)], [*range(9), *range(15, 40), 11]]
)
def test_runs_of_one_recording_are_put_in_order(load, times):
    (record,) = load("time,v\n" + "".join(f"{time},{time / 2}\n" for time in times))
    assert (2 * record.values).tolist() == record.times.tolist() == sorted(times)


def test_zones_and_nanoseconds(load):
    assert str(load("time,v\n2024-01-01T05:30:00+05:30,1\n")[0].times[0]) == "2024-01-01 05:30:00+05:30"
    assert str(load("time,v\n2024-01-01T05:30:00Z,1\n")[0].times[0]) == "2024-01-01 05:30:00+00:00"
    for text in ("2024-01-13 00:00:00.000000001", "1705104000000000001"):
        assert load(f"time,v\n{text},1\n")[0].times[0] == np.datetime64("2024-01-13T00:00:00.000000001")


FORMS = [
    *("%Y-%m-%d %H:%M:%S", "%Y/%m/%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"),
    *("%d %b %Y %H:%M:%S", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%d/%m/%Y, %H:%M:%S"),
]


@given(
    steps=st.lists(st.integers(3601, 10**8), min_size=1, max_size=12),
    form=st.sampled_from(FORMS),
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
    data=st.data(),
)
def test_what_is_written_is_read(tmp_path_factory, steps, form, separator, comma, data):
    times = [datetime(1965, 3, 25) + timedelta(seconds=sum(steps[:row])) for row in range(len(steps) + 1)]
    values = [0.5, *(data.draw(st.floats()) for _ in steps)]
    order = data.draw(st.permutations(range(len(times))))
    path = tmp_path_factory.mktemp("written") / "f.csv"
    frame = pd.DataFrame({"time": times, "v": values}).iloc[order]
    frame.to_csv(path, sep=separator, decimal="," if comma else ".", date_format=form, index=data.draw(st.booleans()))
    (record,) = read(path)
    np.testing.assert_array_equal(record.values, values)
    assert record.times.tolist() == times


def test_a_rising_x_is_a_channel_like_any_other(tmp_path):
    (tmp_path / "track.csv").write_text("x,y\n0.1,5\n0.4,3\n0.5,4\n1.9,8\n2.0,1\n")
    [record] = read(tmp_path / "track.csv", layout="channels")
    assert (list(record.channels), record.times) == (["x", "y"], None)
