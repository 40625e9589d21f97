"""Motifs, discords and the profile as users meet them: published answers, times, notes, progress and the commands."""

import csv
import io
import pickle
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from commandline import answer, refusal, succeed

import tsindex
from tsindex import InputError, Record
from tsindex.discovery import profile, runner

matplotlib.use("agg")
CALLS = "discords", "motifs", "profile"


def walk(size, seed=0):
    return np.random.default_rng(seed).normal(size=size).cumsum(axis=0)


def indexed(data, **settings):
    index = tsindex.create(":memory:", **settings)
    index.add(data)
    return index


def windows(matches):
    return [(match.id, match.offset) for match in matches]


def note_of(found):
    return found.attrs["note"] if isinstance(found, pd.DataFrame) else found.note


def test_the_steam_generator_as_in_stumpys_tutorial(data):
    index = indexed({"steam": pd.read_csv(data / "long" / "steamgen.csv")["steam flow"].to_numpy()})
    [motif], [discord] = index.motifs(640, 1), index.discords(640, 1)
    assert [match.offset for match in motif.pair] == [643, 8724] and round(motif.distance, 3) == 5.492
    assert (discord.offset, round(discord.distance, 3)) == (3864, 23.476)


def test_the_holidays_and_the_days_of_the_taxis(data):
    index = indexed(tsindex.read(data / "formats" / "nab_nyc_taxi.csv"))
    discords, motifs = index.discords("1d", 4), index.motifs("1d")
    starts = ["2015-01-27 09:00", "2014-11-02 00:30", "2015-01-25 20:30", "2014-12-31 05:30"]
    assert [match.start for match in discords] == list(map(np.datetime64, starts))
    assert round(discords[0].distance, 2) == 4.55
    found = [(len(motif.matches), pd.Timestamp(motif.pair[0].start).day_name()) for motif in motifs]
    assert found == [(37, "Sunday"), (107, "Wednesday"), (28, "Friday")]


def test_the_first_motifs_matches_are_what_find_gives():
    recordings = {"a": walk((3000, 2)), "b": walk((2000, 2), 1)}
    index = indexed(recordings)
    [motif] = index.motifs(30, 1, min_std=0, radius=4)
    first = motif.pair[0]
    found = index.find(recordings[first.id][first.offset :][:30], k=None, max_distance=4)
    assert isinstance(motif, tsindex.Motif) and len(found) > 5 and windows(motif.matches) == windows(found)
    for field in ("distance", "similarity", "amplitude"):
        ours, theirs = ([getattr(match, field) for match in each] for each in (motif.matches, found))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_duration_compares_recordings_of_different_rates_and_spans_no_outage():
    def sampled(seconds, seed):
        coarse = walk(1500, seed)
        coarse[700:760] = coarse[700] + 9 * np.sin(np.arange(60) / 4) * np.hanning(60)
        times = np.datetime64("2024-01-01T00:00:00") + np.arange(0, 1499 * 60, seconds)
        return pd.Series(np.interp(np.arange(len(times)) * seconds / 60, np.arange(1500), coarse), times)

    slow, other, fast = sampled(60, 1), sampled(60, 2), sampled(30, 3)[1000:2000]
    index = indexed({"slow": slow.drop(slow.index[200:300]), "other": other, "fast": fast})
    [motif] = index.motifs("1h", 1)
    assert sorted(motif.matches.ids[:3]) == ["fast", "other", "slow"]
    assert {match.id: match.length for match in motif.matches[:3]} == {"slow": 60, "other": 60, "fast": 120}
    found = index.profile("1h", min_std=0)
    assert not found[(found.id == "slow") & found.offset.between(141, 199)].size
    assert found[found.id == "fast"].offset.diff().median() == 2
    assert found.attrs["coverage"] == motif.matches.coverage < 1 and "gap in time" in found.attrs["note"]
    evening = index.discords("1h", 50, since="2024-01-01 18:00", until="2024-01-01 23:59")
    for match in (*evening, *evening.neighbors):
        assert np.datetime64("2024-01-01T18:00") <= match.start < match.end < np.datetime64("2024-01-02")
    assert len(evening) > 5


def test_small_holes_are_filled_and_reported():
    values = np.sin(np.arange(2000) / 7) + walk(2000) / 100
    values[1000:1005] += 3
    values[1002] = np.nan
    [discord] = indexed({"a": values}).discords(50, 1)
    assert discord.offset in range(955, 1001) and discord.missing == 0.02


def test_channels_by_name_or_number_and_normalize_for_one_call():
    values = walk((600, 3))
    index = indexed([Record("a", values, channels=["x", "y", "z"])])
    expected = indexed({"a": values[:, [0, 2]]}, normalize=False).profile(20)
    for channels in (["z", "x"], [0, 2]):
        pd.testing.assert_frame_equal(index.profile(20, channels=channels, normalize=False), expected)
    assert index.discords(20, channels="y") == indexed({"a": values[:, 1]}).discords(20)


def test_idle_noise_is_left_out_with_a_note():
    values = np.sin(np.arange(3000) / 5) + walk(3000) / 100
    values[1000:1500] = np.random.default_rng(1).normal(0, 0.001, 500)
    index = indexed({"a": values})
    found, every = index.discords(40, 1), index.discords(40, 1, min_std=0)
    assert not 1000 <= found[0].offset <= 1460 and "hardly vary; min_std=0" in found.note
    assert 1000 <= every[0].offset <= 1460 and every.note is None


@pytest.mark.parametrize("normalize", [True, False])
def test_of_flat_and_periodic_recordings_few_pairs_are_compared(normalize, monkeypatch):
    costs, spread = [], runner.Runner.spread
    monkeypatch.setattr(runner.Runner, "spread", lambda *given: costs.append(sum(given[-1])) or spread(*given))
    index = indexed({"flat": np.ones(200_000), "saw": np.arange(200_000) % 50}, normalize=normalize)
    found = index.profile(64)
    assert len(found) == 2 * 199_937 and not found.distance.any() and found.neighbor_offset.max() == 199
    assert windows(index.discords(64, 2)) == [("flat", 0), ("flat", 64)]
    assert windows(index.motifs(64, 1)[0].pair) == [("saw", 0), ("saw", 100)]
    assert max(costs) < 400_000**2 / 2 * profile.CELL_COST / 5


def test_periods_that_differ_by_rounding_alone_are_copies():
    [motif] = indexed({"a": np.sin(np.arange(20_000) * 2 * np.pi / 100)}).motifs(100)
    assert motif.matches.offsets.tolist() == list(range(0, 20_000, 100)) and not motif.matches.distances.any()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("length", "options", "cause"),
    [
        (101, {}, "the longest has length 100, and a window 101"), (10**9, {}, "shorter than a window"),
        (60, {}, "no two windows"), (10, {"where": {"$id": "b"}}, "no sequence passes the filter"),
        (10, {"against": {"kind": 1}}, "no sequence passes against; no sequence has"),
        (10, {"since": 95}, "within since"), (10, {"min_std": 99}, "below min_std"),
    ],
)  # fmt: skip
def test_an_empty_answer_says_why(call, length, options, cause):
    found = getattr(indexed({"a": walk(100)}), call)(length, **options)
    assert len(found) == 0 and cause in note_of(found) and repr(found)


@pytest.mark.parametrize("call", CALLS)
def test_an_empty_index_and_symbols(call):
    assert note_of(getattr(tsindex.create(":memory:"), call)("1h")) == "the index is empty"
    with pytest.raises(InputError, match="holds symbols"):
        getattr(indexed(["GATTACA"]), call)(3)


@pytest.mark.parametrize(
    "options",
    [
        {"length": 1}, {"length": 2.5}, {"length": None}, {"length": 10**30}, {"length": "1h"}, {"k": 0},
        {"min_std": np.nan}, {"channels": "x"}, {"channels": []}, {"channels": 1}, {"progress": 1}, {"normalize": "no"},
        {"max_missing": 1}, {"radius": -1},
    ],
)  # fmt: skip
def test_a_wrong_argument_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        indexed({"a": walk(100)}).motifs(**{"length": 10} | options)


@pytest.mark.parametrize("call", CALLS)
def test_progress_rises_to_one_and_can_cancel_at_any_report(call, monkeypatch):
    monkeypatch.setattr(runner, "REPORT_SECONDS", 0)
    index, reports = indexed({"a": walk(60_000)}), []
    getattr(index, call)(32, progress=lambda *report: reports.append(report))
    shares = [share for share, _ in reports]
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    for stage in dict.fromkeys(words for _, words in reports):
        seen = []

        def cancel(share, words, stage=stage, seen=seen):
            seen.append(words)
            if words == stage:
                raise ZeroDivisionError

        with pytest.raises(ZeroDivisionError):
            getattr(index, call)(32, progress=cancel)
        assert seen.count(stage) == 1 and seen[-1] == stage
    assert index.add({"b": walk(10)}) == ["b"]


def test_long_work_says_so_once(monkeypatch, caplog):
    clock, reports = iter(range(100, 200)), []
    monkeypatch.setattr(runner, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    slow = runner.Runner(lambda _, words: reports.append(words), warns=True)
    slow.stage("comparing", 1)
    for second in range(1, 7):
        slow.report(second / 600)
    assert reports == ["comparing"] * 4 + ["comparing, for about 10 more min"] * 3
    assert caplog.text.count("10 more min") == 1


def test_a_write_during_the_call_does_not_reach_its_answer(tmp_path):
    with tsindex.create(tmp_path / "a.db") as index:
        index.add({"a": walk(500), "b": walk(500, 1)})
        expected = index.discords(20)
        assert (
            index.discords(20, progress=lambda _, words: words == "preparing windows" and index.delete("a")) == expected
        )
        assert index.ids() == ["b"]


def test_answers_slice_pickle_print_and_draw_after_closing(tmp_path):
    times = pd.date_range("2024-03-30", periods=800, freq="h", tz="Europe/Berlin")
    with indexed([Record("$a$", walk((800, 2)), times, {"motif": 7}), Record(3, walk((300, 2), 1))]) as index:
        discords, motifs = pickle.loads(pickle.dumps((index.discords(24), index.motifs(24))))
        assert set(index.profile(24).id) == {"$a$", 3}
    assert windows(discords[2:4].neighbors) == windows(match.neighbor for match in discords[2:4])
    assert discords.to_pandas().neighbor_offset.tolist() == discords.neighbors.offsets.tolist()
    assert "10 discords of 24 samples" in repr(discords) and "motif 3: " in repr(motifs)
    assert motifs.to_pandas().motif.tolist() == [at for at, each in enumerate(motifs, 1) for _ in each.matches]
    assert len(discords[:2].plot(tmp_path / "a.png").axes) == 6
    assert len(motifs[0].plot(tmp_path / "b.svg").axes) == 1 + len(set(motifs[0].matches.ids))


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = pd.date_range("2024-01-01", periods=900, freq="min")
    with tsindex.create("a.db") as index:
        index.add([Record(id, walk(900, at), times, {"ok": at}) for at, id in enumerate(["=a", "b"])])
        discords = index.discords("30min", 2, where={"ok": 0}, against={"ok": 1})
        motifs, distances = index.motifs(30, 2, radius=3), index.profile(30).distance.tolist()
    line = "discords a.db --length 30min -k 2 --where ok=0 --against ok=1"
    listed = [(each["id"], each["offset"], each["neighbor_id"], each["distance"]) for each in answer(line)]
    assert listed == [("=a", match.offset, "b", match.distance) for match in discords]
    rows = list(csv.DictReader(io.StringIO(succeed(line, "--format", "csv").out)))
    assert [(row["id"], int(row["neighbor_offset"])) for row in rows] == [
        ("'=a", at) for at in discords.neighbors.offsets
    ]
    assert max(map(len, succeed(line, terminal=True).out.splitlines()[2:])) <= 80

    line = "motifs a.db --length 30 -k 2 --radius 3"
    assert [[match["offset"] for match in each["matches"]] for each in answer(line)] == [
        motif.matches.offsets.tolist() for motif in motifs
    ]
    count = sum(len(motif.matches) for motif in motifs)
    assert len(succeed(line, "--format", "csv").out.splitlines()) == 1 + count
    assert succeed(line, "--all").out.count("2024-01-01") == 2 * count > succeed(line).out.count("2024-01-01")
    assert [row["distance"] for row in answer("profile a.db --length 30")] == distances

    for call in CALLS:
        assert "Wrote" in succeed(call, "a.db", "--length", 30, "--plot", f"{call}.png").err
        assert Path(f"{call}.png").stat().st_size
        empty = succeed(call, "a.db", "--length", 901, "--plot", "none.png")
        assert not empty.out and "shorter than a window" in empty.err and not Path("none.png").exists()
        assert "--length" in refusal(call, "a.db", "--length", "soon")


def test_shards_give_the_answers_of_one_file(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from tsindex.cluster import spread

    monkeypatch.setattr(spread, "PART_COST", 1e6)
    monkeypatch.setattr(spread, "COST_PER_BYTE", 5)
    times = pd.date_range("2024-01-01", periods=12_000, freq="min")
    records = [Record(f"r{at}", walk(12_000, at % 5), times, {"even": at % 2 == 0}) for at in range(6)]
    single = indexed(records)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as local,
        tsindex.cluster.connect(local.scheduler_address) as client,
        tsindex.cluster.create(tmp_path / "shards", shards=3, client=client) as sharded,
    ):
        sharded.add(records)
        parts, submit = [], client.submit
        monkeypatch.setattr(
            client, "submit", lambda *given, **more: parts.append((len(given), more)) or submit(*given, **more)
        )
        for asked in ({}, {"where": {"even": True}, "against": {"even": False}, "until": "2024-01-07"}):
            assert sharded.discords("1h", **asked) == single.discords("1h", **asked)
            assert sharded.motifs("1h", **asked) == single.motifs("1h", **asked)
            pd.testing.assert_frame_equal(sharded.profile("1h", **asked), single.profile("1h", **asked))
        assert len({more["workers"][0] for inputs, more in parts if inputs == 2}) == 2

        def delete(_, words):
            return words == "reading the answer" and sharded.delete("r0")

        with pytest.raises(tsindex.StorageError, match="changed or deleted"):
            sharded.motifs(60, 1, progress=delete)


def test_a_duration_takes_the_step_of_most_samples_wherever_they_were_added():
    random = np.random.default_rng(0)

    def walk(count, step):
        return pd.Series(random.normal(size=count).cumsum(), pd.date_range("2024", periods=count, freq=step))

    with tsindex.create(":memory:") as index:
        index.add({number: walk(20, "2min") for number in range(100)} | {"long": walk(3000, "1min")})
        assert len(index.discords("30min", 1).query.values) == 30
