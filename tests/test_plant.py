"""The plant's logs, as an engineer would ask about them on the command line."""

import csv
import io

import pandas as pd
import pytest
from commandline import answer, attempt, refusal, succeed

import tsindex


@pytest.fixture
def plant(data, tmp_path, monkeypatch):
    monkeypatch.chdir(data / "plant")

    def added(path):
        succeed("add", tmp_path / "plant.db", path)
        return tmp_path / "plant.db"

    return added


def is_near(match, time):
    return abs(pd.Timestamp(match["start"]) - pd.Timestamp(time)) <= pd.Timedelta("2min")


@pytest.mark.parametrize(
    ("path", "id", "start", "distance"),
    [
        ("every_5min.csv", "every_5min", "2024-12-22 08:00", 1.74),
        ("every_10s.csv", "every_10s", "2024-12-18 12:00", 0.72),
        ("empty_cell.csv", "empty_cell", "2024-12-20 09:00", 0.44),
        ("two_rates.csv", "two_rates/temp_C", "2024-12-20 09:00", 0.44),
        ("overlapping_export.csv", "overlapping_export", "2024-12-20 09:00", 0.44),
        ("days", "north/pump1", "2024-12-27 23:00", 0.49),
    ],
)
def test_the_incident_is_found_however_it_was_logged(plant, path, id, start, distance):
    first = answer("find", plant(path), "incident.csv")[0]
    assert first["id"] == id and is_near(first, start) and first["distance"] == pytest.approx(distance, abs=0.01)
    assert pd.Timestamp(first["end"]) - pd.Timestamp(first["start"]) == pd.Timedelta("2h")


def test_a_historian_holds_its_values(plant, tmp_path):
    assert "Sampling: 3 changes" in succeed("add", tmp_path / "other.db", "historian.csv").err
    matches = answer("find", plant("historian.csv"), "incident.csv", "-k", 6)
    for pump, start in [
        ("PUMP1", "2025-01-14 14:00"), ("PUMP1", "2024-12-20 09:00"), ("PUMP1", "2024-12-27 23:00"),
        ("PUMP3", "2024-12-29 17:00"), ("PUMP2", "2025-01-05 10:00"), ("PUMP2", "2024-12-23 03:12"),
    ]:  # fmt: skip
        assert any(pump in match["id"] and is_near(match, start) and match["distance"] < 2.3 for match in matches)
    like = "--like", matches[0]["id"], "--from", "2025-01-14 14:00", "--to", "2025-01-14 16:00", "-k", 5
    others = answer("find", tmp_path / "plant.db", *like)
    assert {match["start"][:10] for match in others} == {match["start"][:10] for match in matches[1:]}


@pytest.mark.parametrize("name", ["outage_rows", "outage_cells"])
def test_an_outage_is_never_spliced(plant, name):
    db = plant(f"{name}.csv")
    for match in answer("find", db, "incident.csv", "--all", "--exclusion", 0):
        assert pd.Timestamp(match["end"]) - pd.Timestamp(match["start"]) == pd.Timedelta("2h") and not match["missing"]
    assert "left out 42% of the windows" in succeed("find", db, "incident.csv").err
    across = "--like", name, "--from", "2024-12-20 08:00", "--to", "2024-12-20 18:00"
    assert "of the query is missing" in refusal("find", db, *across)


def test_a_query_may_have_an_empty_cell(plant):
    plant("empty_cell_in_query.csv")
    like = "--like", "empty_cell_in_query", "--from", "2025-01-14 14:00", "--to", "2025-01-14 16:00"
    assert is_near(answer("find", plant("empty_cell.csv"), *like)[0], "2024-12-20 09:00")


def test_prices_and_events_have_no_gaps(data):
    with tsindex.create(":memory:") as index:
        [id] = index.add(tsindex.read(data / "plant" / "trading_hours.csv"))
        for query in (index.get(id).values[33:38], index.window(id, 33, 38)):
            assert [(match.offset, match.distance) for match in index.find(query, 1)] == [(33, 0)]
    with tsindex.create(":memory:") as index:
        index.add(tsindex.read(next(data.rglob("events_sepsis.csv"))))
        assert len(set(index.find(["Release A", "Return ER"], k=None, max_distance=0).ids)) == 276


def test_the_surroundings_of_a_match_in_every_form(plant, tmp_path):
    db, around = plant("every_5min.csv"), ("-k", 1, "--before", "1h", "--after", 3)
    [match] = answer("find", db, "incident.csv", *around)
    assert match["around"]["times"][0] == "2024-12-22T07:00:00"
    assert len(match["around"]["values"]["value"]) == match["offset"] + match["length"] + 3 - match["around"]["offset"]
    rows = list(csv.DictReader(io.StringIO(succeed("find", db, "incident.csv", *around, "--format", "csv").out)))
    assert [float(row["value"]) for row in rows] == match["around"]["values"]["value"]
    assert [row["part"] for row in rows] == ["before"] * 11 + ["match"] * match["length"] + ["after"] * 3
    assert "around" in succeed("find", db, "incident.csv", *around, "--plot", tmp_path / "around.png").out


def test_the_exit_code_tells_of_a_match(plant):
    ask = "find", plant("empty_cell.csv"), "incident.csv", "--min-similarity", 0.9, "--exit-code"
    assert attempt(*ask).status == attempt(*ask, "--since", "20.12.2024 08:30", "--until", "2024-12").status == 3
    assert attempt(*ask, "--since", "2024-12-20 10:00").status == 0
    status, _, said = attempt(*ask, "--since", "1d")
    assert status == 0 and "no window lies within --since" in said
    assert "--since is a date" in refusal(*ask, "--since", "soon") and "0.7,1.4" in refusal(*ask, "--stretch", "2")
