"""`find` against the brute force, with tiles so small that every border is met."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import find as reference
from transactions import reading

import tsindex
from tsindex.kernels.windows.moments import moments
from tsindex.represent.preprocess import moments_of
from tsindex.search.windows import mass32, scan, tiles, top_k
from tsindex.search.windows.scanner import Request
from tsindex.segments import reader

SEEDS = st.integers(0, 2**32 - 1)
MANY = settings(max_examples=2 * settings().max_examples)


def signal(random, size):
    """Stretches of unlike kinds, levels and scales, with spikes and missing values."""
    pieces = []
    while sum(map(len, pieces)) < size:
        count = random.integers(1, size + 1)
        shape = [
            random.normal(size=count),
            random.normal(size=count).cumsum(),
            random.integers(0, 3, count),
            np.zeros(count),
            np.resize(random.integers(0, 9, random.integers(2, 9)), count),
            np.arange(count),
            np.arange(count) + random.normal(size=count) * 1e-3,
        ][random.integers(7)]
        scale = random.choice([1, 1, 1, 1, 1, 1e-3, 2.0**-30, 1e6, 1e-200, 1e200])
        pieces.append((shape + random.choice([0, 0, 0, 48.1, 1e9, -1e12])) * scale)
    values = np.concatenate(pieces)[:size]
    for odd in (np.nan, np.inf, 9.96921e36, -9999):
        if random.random() < 0.15:
            values[random.integers(0, size, 1 + size // 100)] = odd
    return values


def ticks(random, size):
    steps = random.choice([1, 2, 0, 7, 40, -3], size, p=random.dirichlet([60, 20, 3, 1, 1, 0.5]))
    return steps.cumsum() + random.choice([0, 1_700_000_000_000_000_000])


def shrink(patch, random):
    patch.setattr(tiles, "TILE_SAMPLES", int(random.choice([16, 128, 1 << 18])))
    patch.setattr(top_k, "MIN_CAPACITY", int(random.choice([0, 1 << 14])))
    patch.setattr(reader, "BASE_MEMORY", int(random.choice([0, 30_000, 1 << 30])))
    patch.setattr(mass32, "MAX_LENGTH", int(random.choice([0, 1 << 14, 1 << 14])))
    patch.setattr(scan, "MIN_WIDE_SAMPLES", 0)
    patch.setattr(scan, "MIN_WIDE_EXCLUSION", int(random.choice([1, 1 << 12])))


def check(index, stored, random, warped):
    names = list(next(iter(stored.values()))[0])
    length = int(random.choice([2, 3, 5, 8, 17, 33] if warped else [2, 3, 5, 8, 17, 40, 130]))
    asked = list(random.permutation(names)[: random.integers(1, len(names) + 1)])
    source = stored[list(stored)[random.integers(len(stored))]][0]
    start = random.integers(max(1, len(source[names[0]]) - length + 1))
    query = np.stack([np.resize(source[name][start : start + length], length) for name in asked], axis=1)
    query = np.nan_to_num(query, posinf=0)
    if random.random() < 0.6:
        query = query + random.normal(size=query.shape) * np.ptp(query, axis=0) * random.choice([1e-4, 0.1, 3])
    band = int(random.choice([0, 1, 4, 1000])) if warped else None
    options = {"max_gap": random.choice([1, 7, math.inf]), "min_std": 0, "max_missing": random.choice([0, 0.1, 0.4])}
    if not any((np.abs(column) > 1e10).any() for values, _ in stored.values() for column in values.values()):
        options["min_std"] = random.choice([0, 0.3137, 2.1713])
    normalize = index.info()["normalize"]
    profiles, limits = {}, {name: options[name] for name in ("min_std", "max_missing")}
    for id, (values, times) in stored.items():
        present = np.isfinite(list(values.values())).any(axis=0)
        absent = None if times is None else np.where(reference.breaks(times, options["max_gap"], present), math.inf, 0)
        columns = np.array([*map(values.get, asked)]).T
        profiles[id] = reference.profile(columns, query, normalize, absent=absent, band=band, **limits)
    known = np.concatenate(list(profiles.values()))
    known = known[~np.isnan(known)]
    most = random.choice(known) if len(known) and random.random() < 0.3 else math.inf
    k, exclusion = random.choice([1, 1, 3, 10, None]), random.choice([None, 0, 1, length // 4, 3 * length])
    reach, without = length - 1 if exclusion is None else exclusion, None
    if random.random() < 0.3:
        id = list(stored)[random.integers(len(stored))]
        without = id, int(random.integers(len(stored[id][0][names[0]])))
        profiles[id][max(0, without[1] - reach) : without[1] + reach + 1] = np.nan
    matches = index.find(
        dict(zip(asked, query.T, strict=True)), k, metric=tsindex.DTW(band) if warped else None,
        max_distance=most, exclusion=exclusion, without=without, **options,
    )  # fmt: skip
    reference.assert_greedy(matches, profiles, k, reach, most, atol=1e-9 if normalize else 0)
    assert bool(matches.note) == (not matches or matches.coverage < 1)
    for match in matches:
        times = stored[match.id][1]
        ends = (None, None) if times is None else tuple(sorted(times[[match.offset, match.offset + length - 1]]))
        assert (match.start, match.end) == ends


@pytest.mark.parametrize("warped", [False, True])
@MANY
@given(seed=SEEDS)
def test_answers_equal_the_brute_force_as_the_index_changes(warped, seed):
    random = np.random.default_rng(seed)
    names, stored = ["x", "y", "z"][: random.choice([1, 1, 2, 3])], {}

    def recording():
        size = int(random.choice([1, 7, 60, 400]))
        values = {name: signal(random, size) for name in names}
        for column in values.values():
            column[0] = column[0] if np.isfinite(column[0]) else 0
        return values, ticks(random, size)

    with pytest.MonkeyPatch.context() as patch, tsindex.create(":memory:", normalize=random.random() < 0.6) as index:
        shrink(patch, random)
        for id in range(random.integers(1, 5)):
            values, times = recording()
            times = times if id else np.sort(times)  # an append would put them in order
            stored[id] = values, times if random.random() < 0.5 else None
            index.add(tsindex.Record(id, values, stored[id][1]))
        check(index, stored, random, warped)
        (more, later), (values, times) = recording(), stored[0]
        later = None if times is None else np.sort(later) - later.min() + times[-1] + 1
        index.append(0, more, later)
        joined = {name: np.concatenate([values[name], more[name]]) for name in names}
        stored[0] = joined, None if times is None else np.concatenate([times, later])
        if len(stored) > 2:
            index.delete(1)
            del stored[1]
        check(index, stored, random, warped)


@given(seed=SEEDS, warped=st.booleans(), normalize=st.booleans())
def test_no_bound_is_above_the_distance(seed, warped, normalize):
    from tsindex.search.query import parse

    random = np.random.default_rng(seed)
    values, length = np.nan_to_num(signal(random, 1500), posinf=0), int(random.choice([2, 9, 70, 300]))
    query = values[700 : 700 + length] * random.choice([1, 1.001, -1]) + random.choice([0, 1e-3])
    runs = np.array([[0, len(values) - length + 1]])
    with tsindex.create(":memory:", normalize=normalize) as index:
        index.add(values)
        with reading(index) as snapshot:
            tile_reader = tiles.TileReader(snapshot, None, length, None)
            tile = tiles.Tile(tile_reader, tile_reader.tiling.tiles[0])
            parsed = parse(query, "dtw" if warped else None, snapshot.settings)
            scanner = parsed.metric.window_scanner(parsed)
            offsets, lower = scanner.nonflat_lower_bounds(tile, runs, math.inf)
            distances = scanner.distances(tile, offsets)
            assert len(offsets) == runs[0, 1] and (lower <= distances).all()
            if screen := scanner.batch_bounder([scanner], 0, [0], tile_reader.overlap):
                for limit in [*np.quantile(distances, [0, 0.01, 0.3], method="lower").tolist(), math.inf]:
                    found = screen._bound(tile, screen._groups[0], [Request(runs, limit)])
                    assert np.isin(np.flatnonzero(distances <= limit), found["offset"]).all()
                    assert (found["lower"] <= distances[found["offset"]]).all()
                    assert (found["upper"] >= distances[found["offset"]]).all()


@given(seed=SEEDS, length=st.integers(2, 50) | st.just(2100))
def test_window_statistics_depend_on_the_window_alone(seed, length):
    values = signal(np.random.default_rng(seed), length + 150)
    for offset, (mean, spread) in enumerate(zip(*moments(values, length), strict=True)):
        window = values[offset : offset + length]
        if not np.isfinite(window).all():
            assert np.isnan(spread)
            continue
        alone = tuple(moments_of(window))
        if height := np.ptp(window):
            for own_mean, own_spread in ((mean, spread), alone):
                expected = ((window - window.min()) / height).std() * height
                assert own_spread == pytest.approx(expected, rel=1e-11, abs=0)
                assert abs(own_mean - window.mean()) <= 1e-13 * np.abs(window).max()
        else:
            assert (mean, spread) == alone == (window[0], 0)
