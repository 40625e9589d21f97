"""`find` on recordings in real time: grids, holes, coverage, periods and stretch."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import find as reference
from reference import grid as on_grid

import tsindex
from tsindex import InputError, Record
from tsindex.search.windows import mass32, tiles
from tsindex.segments import reader
from tsindex.store import chunks
from tsindex.timeline import recording

SEEDS = st.integers(0, 2**32 - 1)
MANY = settings(max_examples=settings().max_examples * 3 // 2)
START = 1_700_000_040  # seconds since 1970, on a whole minute
WALK = np.random.default_rng(0).normal(size=3000).cumsum()


def holding(data, **settings):
    index = tsindex.create(":memory:", **settings)
    index.add(data)
    return index


def dated(seconds):
    return np.asarray(seconds).astype("M8[s]")


def minutes(count, start=START):
    return dated(start + 60 * np.arange(count))


def shrink(patch, random):
    """Chunks, blocks and tiles so small that every border is met."""
    patch.setattr(chunks, "CHUNK_VALUES", int(random.choice([16, 50, 32768])))
    patch.setattr(recording, "BLOCK_CHUNKS", int(random.choice([2, 8])))
    patch.setattr(tiles, "TILE_SAMPLES", int(random.choice([16, 1 << 18])))
    patch.setattr(reader, "BASE_MEMORY", int(random.choice([0, 1 << 30], p=[0.1, 0.9])))
    patch.setattr(mass32, "MAX_LENGTH", int(random.choice([0, 1 << 14, 1 << 14])))


def with_holes(random, count):
    """Which rows are present. Holes lie far enough apart for the rate between them to show."""
    present, at = np.ones(count, bool), 20
    while (at := at + int(random.integers(20, 200))) < count - 20:
        size = int(random.choice([1, 1, 2, 4, 30, 150]))
        present[at : min(at + size, count - 20)] = False
        at += size
    return present


def logged(random, id):
    """A recording, and its points on a grid of minutes."""
    kind = random.choice(["same", "finer", "coarser", "changes"])
    step = {"same": 60, "finer": int(random.choice([7, 10, 30])), "coarser": int(random.choice([90, 120]))}.get(kind)
    count = int(random.choice([45, 300, 900]))
    if kind == "changes":
        seconds, present = START + (random.integers(1, 400, count) | 1).cumsum(), np.ones(count, bool)
    else:
        seconds, present = START + int(random.choice([0, 17])) + step * np.arange(count), with_holes(random, count)
    values = random.normal(size=count).cumsum()
    known = seconds[present].tolist(), values[present], 60
    by_kind = {"same": on_grid.one_to_one, "finer": on_grid.means, "changes": on_grid.held}
    points = by_kind[kind](*known) if kind in by_kind else on_grid.lines(*known, step)
    if random.random() < 0.5:
        values, present = np.where(present, values, np.nan), np.ones(count, bool)
    order = -1 if random.random() < 0.2 else 1
    times = dated(seconds[present][::order]).astype(random.choice(["M8[s]", "M8[ns]"]))
    return Record(id, values[present][::order], times, sampling="changes" if kind == "changes" else "regular"), points


@MANY
@given(seed=SEEDS)
def test_answers_equal_the_brute_force_over_a_plain_grid(seed):
    random = np.random.default_rng(seed)
    records, grids = zip(*(logged(random, id) for id in range(random.integers(1, 4))), strict=True)
    length, k = int(random.choice([12, 20, 31])), random.choice([1, 4, None])
    query = random.normal(size=length).cumsum()
    options = {"max_missing": random.choice([0, 0.1, 0.3]), "normalize": bool(random.random() < 0.7)}
    stretch = (0.8, 1.25) if random.random() < 0.3 else (1, 1)
    amplitude = (0.5, 1.2) if random.random() < 0.3 else None
    since, until = (
        START + int(random.integers(*span)) if random.random() < 0.3 else None for span in ((9000,), (900, 40_000))
    )

    profiles = {}
    for id, points in enumerate(grids):
        times, values = np.array(list(points)), np.array(list(points.values()))
        profiles[id] = {}
        for own in reference.stretched(query, *stretch):
            deviations = amplitude and np.multiply(amplitude, query.std()).tolist()
            found = reference.profile(values, own, deviations=deviations, **options) * math.sqrt(length / len(own))
            found[(times[: len(found)] < (since or 0)) | (times[len(own) - 1 :] > (until or math.inf))] = np.nan
            profiles[id][len(own)] = found

    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, random)
        index = holding(records)
        period = {"since": since and dated(since)[()], "until": until and dated(until)[()]}
        matches = index.find(
            Record(None, query, minutes(length)), k, stretch=stretch, amplitude=amplitude, **period, **options
        )
        shown = [index.grid(id, matches) for id in range(len(records))]
    # Held values and lines make windows that tie but for rounding, so each match is checked as the best that was left.
    for match in matches:
        times = list(grids[match.id])
        offset = times.index(match.start.astype("M8[s]").astype(int))
        size = times.index(match.end.astype("M8[s]").astype(int)) - offset + 1
        assert match.distance == pytest.approx(profiles[match.id][size][offset], abs=1e-7)
        assert match.distance <= reference.greedy_over_lengths(profiles, 1)[0][3] + 1e-7
        window = np.array(list(grids[match.id].values()))[offset : offset + size]
        assert match.missing == pytest.approx(np.isnan(window).mean())
        if not match.missing:
            assert match.amplitude == pytest.approx(window.std() / query.std(), abs=1e-9)
        stored = records[match.id].times[match.offset : match.offset + match.length]
        assert stored.min() < match.start + np.timedelta64(60, "s") and stored.max() < match.end + np.timedelta64(
            60, "s"
        )
        for own, found in profiles[match.id].items():
            found[max(0, offset - own + 1) : offset + size] = np.nan
    assert len(matches) == k or not reference.greedy_over_lengths(profiles, 1)
    for record, points in zip(shown, grids, strict=True):
        values, known = np.array(list(points.values())), np.isfinite(record.values)
        np.testing.assert_allclose(record.values[known], values[np.isfinite(values)], atol=1e-9)
        np.testing.assert_array_equal(record.times[known], dated(list(points))[np.isfinite(values)])


def any_times(random, count):
    """Seconds: stretches of unlike rates, with jitter, absent rows, outages, nights, repeats or no rate at all."""
    steps = []
    while sum(map(len, steps)) < count:
        size, rate = int(random.integers(3, count + 3)), float(random.choice([1, 1, 10, 60, 3600]))
        steps.append(rate * [
            np.ones(size),
            random.uniform(0.85, 1.15, size),
            random.choice([1, 2, 3, 500], size, p=[0.93, 0.04, 0.02, 0.01]),
            random.exponential(1, size),
            np.resize([1, 1, 1, 1, 1, 1, 18], size),
            random.choice([0, 1], size, p=[0.1, 0.9]),
        ][random.integers(6)])  # fmt: skip
    return np.concatenate(steps)[:count].cumsum()


@MANY
@given(seed=SEEDS)
def test_a_stretch_that_is_cut_from_a_recording_finds_itself_or_is_refused(seed):
    random = np.random.default_rng(seed)
    count, channels = int(random.choice([30, 400])), random.choice([1, 1, 2])
    seconds, values = any_times(random, count), random.normal(size=(count, channels))
    if channels == 1:
        values[random.integers(1, count, random.choice([0, 3]))] = np.nan
    times = [seconds, (seconds * 1000).astype(int), (START * 1e3 + seconds * 1e3).astype("M8[ms]")][random.integers(3)]
    start = int(random.integers(count - 5))
    cut = slice(start, min(count, start + int(random.choice([5, 8, 12, 25, 100]))))
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, random)
        sampling = random.choice([None, None, "regular", "calendar", "changes"])
        index = holding(
            [
                Record("other", random.normal(size=(count, channels)), times),
                Record("own", values, times, sampling=sampling),
            ]
        )
        try:
            matches = index.find(Record(None, values[cut], times[cut]), None, max_distance=1e-6, exclusion=0)
        except InputError as error:
            assert error.hints == ({"by": "sample"},) or "no value at all" in str(error)
            return
    present = start + np.flatnonzero(np.isfinite(values[cut, 0]))
    first = times[present[0]]
    assert any(match.id == "own" and times[match.offset] == first for match in matches), matches


@pytest.mark.parametrize(
    "times",
    [
        np.arange(400) * 60.0,
        np.arange(400) * 3,
        minutes(400),
        dated(START + np.arange(400) * 7),
    ],
)
def test_an_even_stretch_is_never_refused(times):
    index = holding(Record("a", WALK[:400], times))
    for length in (2, 3, 9, 50):
        matches = index.find(
            Record(None, WALK[100 : 100 + length], times[100 : 100 + length]), None, max_distance=0, exclusion=0
        )
        assert (100, length) in [(match.offset, match.length) for match in matches]


@given(seed=SEEDS)
def test_an_absent_row_and_an_empty_cell_give_the_same_answer(seed):
    random = np.random.default_rng(seed)
    times, values = (START * 1e3 + any_times(random, 500) * 1e3).astype("M8[ms]"), random.normal(size=500).cumsum()
    present = random.random(500) > random.choice([0.01, 0.1, 0.5])
    step = int(random.choice([1, 10, 60]))
    query = Record(None, WALK[:40], dated(START + step * np.arange(40)))
    cells = holding(Record(0, np.where(present, values, np.nan), times)).find(query)
    rows = holding(Record(0, values[present], times[present])).find(query)
    assert [(m.start, m.distance, m.missing) for m in cells] == [(m.start, m.distance, m.missing) for m in rows]
    assert (cells.coverage, cells.note) == (rows.coverage, rows.note)


@given(seed=SEEDS)
def test_a_query_without_times_counts_absent_rows_and_compares_one_to_one(seed):
    random = np.random.default_rng(seed)
    present = with_holes(random, 900)
    values, offsets = np.where(random.random(900) < 0.02, np.nan, WALK[:900])[present], np.flatnonzero(present)
    query, share = random.normal(size=30).cumsum(), random.choice([0, 0.1, 0.2])
    truth = reference.profile(values, query, absent=np.diff(offsets) - 1.0, max_missing=share)
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, random)
        matches = holding(Record(0, values, minutes(900)[present], sampling="regular")).find(query, max_missing=share)
    reference.assert_greedy(matches, {0: truth}, 10, 29)
    for match in matches:
        absent = offsets[match.offset + 29] - offsets[match.offset] - 29
        assert match.missing * 30 == pytest.approx(absent + np.isnan(values[match.offset :][:30]).sum())


@given(seed=SEEDS, warped=st.booleans())
def test_find_many_gives_what_find_gives(seed, warped):
    random = np.random.default_rng(seed)
    lengths = random.choice([9, 9, 20, 33] if warped else [9, 9, 33, 100, 300], random.integers(0, 20))
    queries = [random.normal(size=length).cumsum() for length in lengths]
    queries = [Record(None, query, minutes(len(query))) if random.random() < 0.3 else query for query in queries]
    options = {"k": 3, "metric": "dtw" if warped else None, "stretch": (0.95, 1.05) if random.random() < 0.3 else None}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "TILE_SAMPLES", int(random.choice([512, 1 << 18])))
        index = holding([logged(random, 0)[0], Record(1, WALK[:1500])])
        assert index.find_many(queries, **options) == [index.find(query, **options) for query in queries]


def test_a_jittered_clock_compares_one_to_one():
    seconds = START + 60 * np.arange(3000) + np.random.default_rng(1).uniform(-9, 9, 3000)
    index = holding(Record("a", WALK, (seconds * 1000).astype("M8[ms]")))
    [match] = matches = index.find(Record(None, WALK[700:760], minutes(60)), 1)
    assert (match.offset, match.length, match.distance, match.missing, matches.coverage) == (700, 60, 0, 0, 1)


@pytest.mark.parametrize("with_times", [False, True])
def test_a_logger_may_change_its_rate(with_times):
    times = dated(START + np.r_[np.arange(1000) * 60, 60_000 + np.arange(1100)])
    index = holding(Record("x", WALK[:2100], times))
    for start in (500, 1500):
        cut = slice(start, start + 100)
        [match] = index.find(Record(None, WALK[cut], times[cut] if with_times else None), 1)
        assert (match.offset, match.length, match.distance) == (start, 100, 0)


@pytest.mark.parametrize("count", [300, 3000])
def test_a_series_that_is_newest_first_is_searched(count, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 512)
    series = pd.Series(WALK[:count], minutes(count))
    index = holding({"a": series[::-1]})
    for query in (series[100:140], series[100:140][::-1], series[100:140].to_numpy()[::-1]):
        [match] = index.find(query, 1)
        assert (match.offset, match.start, match.end, match.distance) == (count - 140, *series.index[[100, 139]], 0)
        assert index.find(query, 1, without=("a", count - 140))[0].distance > 0
        assert index.find(query, 1, since=series.index[100], until=series.index[139]) == [match]


def test_channels_of_two_rates_and_sparse_changes():
    frame = pd.DataFrame({"fast": WALK[:600], "slow": WALK[600:1200]}, dated(START + 30 * np.arange(600)))
    frame.iloc[1::2, 1] = np.nan
    [match] = holding({"a": frame}).find(frame[200:260], 1)
    assert (match.offset, match.length, match.distance, match.missing) == (200, 60, 0, 0)
    frame.iloc[1:500, 1] = np.nan
    index = holding(Record("a", frame, sampling="changes"))
    matches = index.find(Record(None, frame.ffill()[480:520], sampling="regular"), 1)
    assert (matches[0].offset, matches[0].distance, matches.coverage) == (480, 0, 1)


def test_prices_follow_each_other_over_nights_and_weekends():
    days = pd.bdate_range("2024-01-01", periods=300, tz="America/New_York")
    prices = pd.Series(WALK[:300], days)
    index = holding({"stock": prices})
    for query in (prices[33:38], prices[33:38] * 2 + 1, prices[33:60] * 2, prices[33:38].to_numpy()):
        matches = index.find(query, 1)
        assert (matches[0].offset, matches[0].start, matches.coverage) == (33, days[33], 1)
        assert matches[0].distance < 1e-9


def test_coverage_names_what_was_left_out_and_the_way_in():
    times = np.delete(minutes(1000), np.s_[400:600])
    index = holding([Record("fine", WALK[:100], minutes(100)), Record("down", WALK[:800], times)])
    query = Record(None, WALK[:50], minutes(50))
    for asked in (query, WALK[:50]):
        matches = index.find(asked)
        assert matches.coverage == pytest.approx((51 + 2 * 351) / (51 + 951))
        assert "25% of the windows" in matches.note and "'down'" in matches.note and "max_missing" in matches.note
        assert not any(match.start < times[400] <= match.end for match in matches)
    assert index.find(query, where={"$id": "fine"}).coverage == index.find(query, until=times[399]).coverage == 1
    assert index.find(query, max_gap="1d").note is None


def test_a_recording_too_coarse_for_the_shape_is_reported_and_not_matched():
    query = Record(None, WALK[:120], minutes(120))
    for step in (3600, 86_400):
        matches = holding(
            [Record("slow", WALK[:500], dated(START + step * np.arange(500))), Record("ok", WALK[:200], minutes(200))]
        ).find(query)
        assert set(matches.ids) == {"ok"} and matches.coverage < 0.01
        assert "too far apart" in matches.note and "'slow'" in matches.note


def test_an_absurd_grid_is_refused_unless_the_filter_leaves_it_out():
    times = dated(START + np.random.default_rng(0).integers(1, 10**6, 300).cumsum())
    fast = (START * 1000 + np.arange(200)).astype("M8[ms]")
    index = holding([Record("historian", WALK[:300], times), Record("fast", WALK[:200], fast)])
    query = Record(None, WALK[:50], fast[:50])
    with pytest.raises(InputError, match=r"'historian' has [0-9,]+ points"):
        index.find(query)
    assert index.find(query, where={"$id": "fast"})[0].distance == index.find(query, by="sample")[0].distance == 0


def test_a_query_is_refused_with_the_cause():
    times = np.delete(minutes(1000), np.s_[400:600])
    index = holding(Record("down", WALK[:800], times))
    with pytest.raises(InputError, match="83% of the query is missing"):
        index.find(index.window("down", 380, 420))
    with pytest.raises(InputError, match="steps back at offset 20"):
        index.find(Record(None, WALK[:40], np.r_[times[20:40], times[:20]]))
    with pytest.raises(InputError, match=r"missing value .* at offset 3, and 5 of 40"):
        index.find(np.where(np.isin(np.arange(40), [3, 9, 10, 11, 12]), np.nan, WALK[:40]))


def test_since_and_until_keep_whole_windows():
    times = pd.date_range("2024-02-28", periods=3000, freq="h", tz="Europe/Berlin")
    index = holding([Record("zoned", WALK, times), Record("plain", WALK[:100], meta={"plain": True})])
    every = {"k": None, "exclusion": 0, "where": {"$id": "zoned"}}
    march = index.find(WALK[:24], since="2024-03", until="2024-03", **every)
    assert str(min(m.start for m in march)) == "2024-03-01 00:00:00+01:00"
    assert str(max(m.end for m in march)) == "2024-03-31 23:00:00+02:00"
    assert sorted(index.find(WALK[:24], None, exclusion=0, since=5, until=30, where={"plain": True}).offsets) == [
        5,
        6,
        7,
    ]
    assert "no window lies within since and until" in index.find(WALK[:24], since="2607", **every).note
    with pytest.raises(InputError, match="'plain' has no times"):
        index.find(WALK[:24], since="2024-03")
    with pytest.raises(InputError, match="'zoned' are dates"):
        index.find(WALK[:24], since=5)


def test_stretch_amplitude_and_similarity():
    shape = np.sin(np.linspace(0, 9, 100)) * np.linspace(1, 3, 100)
    values = np.random.default_rng(0).normal(size=2000) * 0.01
    values[300:427] += 3 * np.interp(np.linspace(0, 99, 127), np.arange(100), shape)
    values[1000:1100] += shape
    index = holding(values)
    slow, plain = sorted(index.find(shape, None, stretch=(0.7, 1.4), min_similarity=0.99), key=lambda m: m.offset)
    assert (slow.offset, slow.length, plain.offset, plain.length) == (300, 127, 1000, 100)
    assert slow.amplitude == pytest.approx(3, rel=0.02)
    assert plain.similarity == pytest.approx(np.corrcoef(shape, values[1000:1100])[0, 1])
    assert index.find(shape, 1, stretch=(0.7, 1.4), amplitude=(2, 4)) == [slow]
    assert index.find(values[700:800], 1, amplitude=(1, 1))[0].amplitude == 1
    alignment = index.find(shape, 1, stretch=(1.2, 1.4)).alignment()
    assert np.linalg.norm(alignment.query - alignment.match) * math.sqrt(100 / 127) == pytest.approx(slow.distance)
    [raw] = index.find(shape * 3 + 1, 1, normalize=False)
    assert raw.similarity is None and raw.distance > 1
    assert slow.offset not in index.find(shape, stretch=(0.7, 1.4), without=(0, 420)).offsets


@pytest.mark.parametrize(
    "options",
    [
        {"stretch": 1.2}, {"stretch": (1.4, 0.7)}, {"stretch": (0, 2)}, {"stretch": (1, 11)},
        {"stretch": (1.001, 1.002)},
        {"amplitude": (-1, 2)}, {"amplitude": "big"}, {"max_missing": 1}, {"max_missing": -0.1}, {"by": "offset"},
        {"min_similarity": 1.5}, {"min_similarity": 0.5, "normalize": False}, {"normalize": "no"}, {"since": "soon"},
    ],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        holding(WALK).find(WALK[:50], **options)


def test_an_append_changes_only_the_end_of_a_grid(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 16)
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 16)
    times = dated(START + 7 * np.flatnonzero(with_holes(np.random.default_rng(2), 3000)))
    query = Record(None, WALK[:10], minutes(10))
    index = holding(Record("a", WALK[:128], times[:128]))
    for stop in (129, 256, 260, 1024, len(times)):
        index.find(query)
        length = index.info()["samples"]
        index.append("a", WALK[length:stop], times[length:stop])
        fresh = holding(Record("a", WALK[:stop], times[:stop]))
        assert index.find(query, None, exclusion=0) == fresh.find(query, None, exclusion=0)


SMOOTH = np.convolve(np.random.default_rng(3).normal(size=6000), np.hanning(15), "same")


def sampled_at(seconds):
    """One signal, whose value at minute i is SMOOTH[i]."""
    return pd.Series(np.interp(seconds / 60, np.arange(6000), SMOOTH), (START * 1e3 + seconds * 1e3).astype("M8[ms]"))


@pytest.mark.parametrize(
    ("recording_seconds", "query_seconds"),
    [
        (np.cumsum(60 + np.random.default_rng(0).uniform(0, 8, 5000)), np.arange(2000, 2361) * 60.0),
        (np.arange(5000) * 64 + np.random.default_rng(0).uniform(-3, 3, 5000), np.arange(2000, 2361) * 60.0),
        (np.arange(5000) * 60.0, 120_000 + np.arange(520) * 41.667 // 15 * 15),
        (np.arange(10_000) // 2 * 60.0, np.arange(2000, 2361) * 60.0),
    ],
    ids=["a logger that sleeps", "jitter about another step", "rounded times", "two samples to a stamp"],
)
def test_jitter_and_rounding_hide_no_other_rate(recording_seconds, query_seconds):
    query = sampled_at(query_seconds)
    [match] = holding({"a": sampled_at(recording_seconds)}).find(query, 1)
    assert match.similarity > 0.98
    assert max(abs(match.start - query.index[0]), abs(match.end - query.index[-1])) <= pd.Timedelta("90s")


def test_max_gap_splices_only_with_no_missing_share():
    series = sampled_at(np.arange(3000) * 60.0)
    index, query = holding({"a": series[np.random.default_rng(0).random(3000) > 0.3]}), series[1000:1181]
    [filled], [spliced] = (index.find(query, 1, max_gap="15min", max_missing=share) for share in (0.1, 0))
    assert (filled.start, filled.end, filled.missing) == (query.index[0], query.index[-1], 0)
    assert spliced.end - spliced.start > filled.end - filled.start


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_days_begin_at_midnight_in_the_zone(zone):
    hours = pd.Series(np.repeat(WALK[:100], 24), pd.date_range("2023-11-06", periods=2400, freq="h", tz=zone))
    days = hours.resample("1D").mean()[30:60]
    [match] = holding({"meter": hours}).find(days, 1)
    assert (match.start, match.distance) == (days.index[0], pytest.approx(0, abs=1e-9))


def test_a_query_of_weekdays_lasts_as_long_in_a_recording_of_all_days():
    series = pd.Series(SMOOTH[:700], pd.date_range("2023", periods=700))
    query = series[series.index.day_of_week < 5]["2023-06-05":"2023-08-01"]
    [match] = holding({"a": series}).find(query, 1)
    assert (match.start, match.end) == (query.index[0], query.index[-1])


def by_deadband(values, width, heartbeat):
    kept = [0]
    for at, value in enumerate(values):
        if abs(value - values[kept[-1]]) >= width or at - kept[-1] >= heartbeat:
            kept.append(at)
    return np.array(kept)


def samplings():
    random, count = np.random.default_rng(0), 20_000
    even, quiet = np.arange(count) * 10, random.normal(size=count) * 0.01
    quiet[9000:10_000] += 3 * np.sin(np.arange(1000) / 70) * np.hanning(1000)
    hours = even[: 24 * 40] * 360
    yield from (("changes", even[kept], quiet[kept]) for kept in (by_deadband(quiet, 0.1, beat) for beat in (30, 360)))
    yield "changes", even[kept := by_deadband(WALK, 0.5, count)], WALK[kept]
    yield "changes", random.exponential(100, 300).cumsum(), quiet
    yield "changes", np.exp(SMOOTH[:300] / 3 + 5 + random.normal(size=300) * 0.4).cumsum(), quiet
    yield "calendar", hours[(hours // 3600 % 24 < 7)], quiet
    yield "calendar", np.flatnonzero(np.arange(100) % 7 < 5) * 86_400, quiet
    yield "regular", even + random.uniform(-2, 2, count), quiet
    yield "regular", even[random.random(count) > 0.3], quiet
    yield "regular", np.delete(even, np.r_[100:900, 5000:12_000]), quiet
    yield "regular", np.r_[np.arange(1000) * 600, 600_000 + np.arange(300)], quiet
    yield "regular", np.sort(np.r_[even, random.integers(0, 200_000, 40)]), quiet


@pytest.mark.parametrize(("sampling", "seconds", "values"), list(samplings()))
def test_the_sampling_is_what_a_person_would_say(sampling, seconds, values):
    index = holding(Record("a", np.resize(values, len(seconds)), (START * 1e3 + seconds * 1e3).astype("M8[ms]")))
    assert index.describe()["sampling"].tolist() == [sampling]


def test_notes_name_a_clock_change_and_times_of_another_kind():
    times = np.r_[minutes(200), minutes(200, START + 140 * 60)]
    index = holding([Record("local", WALK[:400], times), Record("counted", WALK[:400], np.arange(400))])
    note = index.find(Record(None, WALK[:50], minutes(50))).note
    assert "timezone=" in note and "compared 'counted' sample by sample" in note
