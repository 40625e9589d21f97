"""`find` at a realistic size: hard values, ties, the cache, and threads."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import find as reference
from transactions import cache_of

import tsindex
from tsindex.search.windows import tiles
from tsindex.search.windows.euclidean import EuclideanScanner
from tsindex.segments import reader
from tsindex.store import rows

SIZE = 100_000
NOISE = np.random.default_rng(0).normal(size=SIZE)
WALK = NOISE.cumsum()


def scattered(value, each):
    return np.where(np.random.default_rng(1).integers(each, size=SIZE) == 0, value, WALK)


HARD = {
    "latitude": 48.137 + WALK * 1e-6,
    "1e12": 1e12 + NOISE * 1000,
    "fill values": scattered(9.96921e36, 700),
    "missing": scattered(np.nan, 700),
    "jumps": NOISE + 1e9 * (np.arange(SIZE) // 3000 % 2),
    "bursts": NOISE * 10.0 ** (np.arange(SIZE) // 500 % 13 - 6),
    "meter": np.random.default_rng(2).poisson(100, SIZE).cumsum(),
}


def holding(data, path=":memory:", **settings):
    index = tsindex.create(path, **settings)
    index.add(data)
    return index


def found(matches):
    return [(match.id, match.offset) for match in matches]


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("name", HARD)
def test_hard_values_are_exact_and_few_windows_are_measured(name, normalize):
    values, index = HARD[name], holding(HARD[name], normalize=normalize)
    start = next(at for at in range(50_000, SIZE) if (np.abs(values[at : at + 100]) < 1e30).all())
    copy = values[start : start + 100]
    for query in (copy, copy + NOISE[:100] * copy.std()):
        matches, truth = index.find(query), {0: reference.profile(values, query, normalize)}
        assert found(matches) == [match[:2] for match in reference.greedy(truth, 10, 99)]
        reference.assert_greedy(matches, truth, 10, 99, atol=1e-9 if normalize else 0)
        assert matches.stats["reranked"] < SIZE / 20
    assert found(index.find(copy, max_distance=0)) == [(0, start)]


@pytest.mark.parametrize("name", ["latitude", "1e12", "fill values"])
def test_hard_values_under_warping(name):
    query = HARD[name][777:801] + NOISE[:24] * HARD[name][777:801].std() / 3
    truth = {0: reference.profile(HARD[name], query, band=3)}
    reference.assert_greedy(holding(HARD[name]).find(query, metric="dtw"), truth, 10, 23)


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
@pytest.mark.parametrize("period", [1, 2, 50, "ramp"])
def test_ties_go_to_the_earliest_and_are_measured_once(period, metric, monkeypatch):
    from tsindex.represent import preprocess

    values = np.arange(600_000) if period == "ramp" else np.resize(NOISE[:period], 600_000)
    index, query, conditioned = holding(values), WALK[:200], []
    condition = preprocess.preprocess
    monkeypatch.setattr(
        preprocess, "preprocess", lambda stack, *rest: conditioned.append(len(stack)) or condition(stack, *rest)
    )
    truth = reference.profile(values[:5000], query, band=20 if metric == "dtw" else None)
    matches = index.find(query, metric=metric)
    assert found(matches) == [match[:2] for match in reference.greedy({0: truth}, 10, 199)]
    assert sum(conditioned) < 15_000


def test_few_windows_are_measured_when_there_are_hardly_k_matches():
    matches = holding(WALK[:15_000]).find(WALK[-1000:], None)
    reference.assert_greedy(matches, {0: reference.profile(WALK[:15_000], WALK[-1000:])}, None, 999)
    assert matches.stats["reranked"] < 1000


def test_a_very_long_query_needs_few_exact_distances():
    values = np.random.default_rng(5).normal(size=900_000).cumsum()
    matches = holding(values).find(values[600_000:] + np.resize(NOISE, 300_000))
    assert matches[0].offset == 600_000 and matches.stats["reranked"] < 1500


def test_windows_cross_the_borders_of_chunks_strips_and_appends():
    values = np.random.default_rng(3).integers(-999, 999, 600_000).astype(np.float64)
    values[550_000:] += 0.5  # the last append widens the stored type
    index = holding(values[:300_000].astype(np.int16))
    for stop in (300_000, 550_000, 600_000):
        if stop > 300_000:
            index.append(0, values[index.info()["samples"] : stop])
        for border in (32_768, 262_144, 300_000, 524_288, 550_000):
            for start, length in ((border - 1, 40), (border, 40), (border - 4500, 9000)):
                expected = [(0, start)] if start + length <= stop else []
                assert found(index.find(values[start : start + length], max_distance=0)) == expected


@pytest.mark.parametrize("jump", [-2, 5])
@pytest.mark.parametrize("after", [32_768, 262_144, 262_145, 300_000, 327_680])
def test_a_gap_in_regular_times_is_seen_at_any_border(after, jump):
    ticks = np.arange(327_681) + jump * (np.arange(327_681) >= after)
    index = holding(tsindex.Record(0, np.resize(NOISE, len(ticks)), ticks.astype("datetime64[ms]")))
    for max_gap, broken in ((None, True), ("6ms", jump < 0)):
        stats = index.find(NOISE[:10], max_gap=max_gap).stats
        assert stats["windows"] - stats["unbroken"] == broken * min(9, len(ticks) - after)


def test_later_queries_read_only_what_a_commit_changed(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 4096)
    index, read = holding(NOISE.reshape(2000, 50)), []
    index.find(NOISE[:20], 1)
    index.delete(700)
    index.append(1500, NOISE[:20] * 2)
    fetch = rows.fetch
    monkeypatch.setattr(
        rows, "fetch", lambda connection, keys, *rest: read.extend(keys) or fetch(connection, keys, *rest)
    )
    assert found(index.find(NOISE[:20], 2)) == [(0, 0), (1500, 50)]
    assert 2 < len(read) < 200


def test_beyond_the_budget_the_cache_keeps_a_part_and_memory_stays_flat(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 1 << 15)
    monkeypatch.setattr(reader, "BASE_MEMORY", 4 << 20)
    monkeypatch.setattr("tsindex.kernels.threads.count", lambda: 1)
    peaks = []
    for size in (1_500_000, 1_500_000, 6_000_000):
        index = holding(np.random.default_rng(4).normal(size=size))
        tracemalloc.start()
        first = index.find(NOISE[:500])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    cache = cache_of(index)
    assert cache.size <= cache.budget < 5 << 20
    kept = {entry.key for entry in cache.entries() if "float32" in str(entry.key)}
    assert index.find(NOISE[:500]) == first
    assert len(kept & {entry.key for entry in cache.entries()}) >= len(kept) - 1 > 1


def test_searches_beside_a_writer_each_see_one_state(tmp_path):
    index, query = holding(WALK[:1000], tmp_path / "a.db"), NOISE[:30]

    def search(_):
        matches = index.find(query, None, max_distance=0)
        return len(matches), matches.stats["windows"]

    with ThreadPoolExecutor(3) as pool:
        answers = []
        for _ in range(12):
            answers += [pool.submit(search, turn) for turn in range(3)]
            index.append(0, np.r_[WALK[:39_970], query])
    assert all(windows == 971 + 40_000 * copies for copies, windows in (answer.result() for answer in answers))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_was_forked_during_a_query_can_search(tmp_path):
    index = holding(WALK, tmp_path / "a.db")
    index.find(WALK[:50])

    def search():
        assert found(index.find(WALK[70:130], 1)) == [(0, 70)]

    with cache_of(index)._lock:
        child = multiprocessing.get_context("fork").Process(target=search, daemon=True)
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_real_recordings_with_six_channels(data):
    with np.load(data / "long" / "imu_hapt.npz") as file:
        *stored, other = (file[name] for name in file.files[:4])
    query = other[8000:8128]
    truth = {id: reference.profile(values, query) for id, values in enumerate(stored)}
    reference.assert_greedy(holding(stored).find(query), truth, 10, 127)


@pytest.mark.parametrize(("samples", "channels", "length"), [(6000, 400, 1500), (12_000, 100, 4000)])
def test_a_long_query_over_many_channels_measures_few_windows(samples, channels, length):
    random = np.random.default_rng(0)
    with tsindex.create(":memory:") as index:
        index.add(tsindex.Record(0, random.normal(size=(samples, channels)).cumsum(axis=0)))
        assert index.find(random.normal(size=(length, channels)).cumsum(axis=0)).stats["reranked"] < 100


def test_flat_windows_that_tie_are_listed_only_until_k_are_known(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 4096)
    values = np.where(np.arange(SIZE) % 5000 < 300, NOISE, 7.0)
    values[90_000:90_100] = WALK[:100]
    index, listed = holding(values), []
    refined = EuclideanScanner.refined
    monkeypatch.setattr(EuclideanScanner, "refined", lambda *given: listed.append(len(given[2])) or refined(*given))
    matches = index.find(WALK[:100], 40)
    truth = {0: reference.profile(values, WALK[:100])}
    reference.assert_greedy(matches, truth, 40, 99)
    flat = [match.offset for match in matches if match.distance == matches[-1].distance]
    assert matches[0].offset == 90_000 and len(flat) > 5 and max(flat) < 5000
    assert sum(listed) < SIZE / 4


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_excerpts_hold_the_stored_values_wherever_a_match_lies_in_its_tile(monkeypatch, dtype):
    monkeypatch.setattr(tiles, "TILE_SAMPLES", 1024)
    values = np.column_stack([WALK[:5000], NOISE[:5000] * 100]).astype(dtype)
    if dtype is np.float32:
        values[2500, 1] = np.nan
    query = values[700:760]
    matches = holding(tsindex.Record(0, values)).find(query, 50)
    assert len(matches.excerpts) == 50
    for match, excerpt in zip(matches, matches.excerpts, strict=True):
        assert excerpt.first == max(0, match.offset - 60)
        np.testing.assert_array_equal(excerpt.values, values[excerpt.first : match.offset + 120], strict=True)
        spreads = [np.hypot(*window.astype(float).std(axis=0)) for window in (excerpt.compared, query)]
        assert match.amplitude == pytest.approx(spreads[0] / spreads[1])
