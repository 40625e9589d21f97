"""Motifs, discords and the profile equal the whole matrix of distances, by every way that they are searched for."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.discovery import Matrix

import tsindex
from tsindex.discovery import discords, embeddings, profile, windows
from tsindex.discovery.min_std import deviations_of
from tsindex.discovery.runner import Runner
from tsindex.kernels.discovery import distances

WAYS = "all pairs", "pruned", "pruning gives up"
SEEDS = st.integers(0, 2**32)


@contextmanager
def searching_by(way):
    """Small inputs take the paths of large ones, in many small pieces."""
    changes = [(profile, "MAX_STRIP", 70), (windows, "GROUP_VALUES", 128), (windows, "MIN_FFT_SIZE", 32)]
    if way != "all pairs":
        changes += [
            (profile, "worth_pruning", lambda *_: True),
            (discords, "RUN_LENGTH", 8),
            (embeddings, "ASKED_EVERY", 4),
        ]
        changes += [(profile, "cost", lambda *_: 1e30 if way == "pruned" else 1.0), (profile, "FLOAT32_MARGIN", 1e30)]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        yield


def recording(random, size, channels, features):
    shape = size, channels
    if "ties" in features:
        values = random.integers(3, size=shape).astype(float)
    else:
        values = random.normal(size=shape).cumsum(axis=0)

    def some(most):
        start = random.integers(size)
        return slice(start, start + random.integers(1, most))

    if "periodic" in features:
        part = values[some(size + 1)]
        part[:] = np.resize(part[: random.integers(1, 12)], part.shape)
    if "quiet" in features:
        values[some(60)] *= 1e-3
    if "flat" in features:
        values[some(60), : random.integers(1, channels + 1)] = 1
    if "offset" in features:
        values[some(size + 1)] += 1e12
    if "fill" in features:
        values[some(4)] = 1e36
    if "gap" in features:
        values[some(5), 0] = np.nan
    return values if np.isfinite(values).any(axis=0).all() else np.zeros(shape)


def case_of(seed):
    random = np.random.default_rng(seed)
    features = {
        each for each in ("ties", "periodic", "quiet", "flat", "offset", "fill", "gap") if random.random() < 0.3
    }
    channels, length = random.choice([1, 1, 2, 3]), int(random.choice([2, 3, 5, 8, 17, 40, 70]))
    sizes = random.integers(1, 260, random.integers(1, 5))
    recordings = {f"r{at}": recording(random, size, channels, features) for at, size in enumerate(sizes)}
    subsets = [set(random.choice(list(recordings), 2).tolist()) if random.random() < 0.3 else None for _ in range(2)]
    return recordings, length, random.random() < 0.65, random.choice([None, 0, 0, 0.61]), *subsets


def assert_same(found, expected):
    """Nested tuples and lists, whose floats may differ by rounding."""
    if isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-9), (found, expected)
    elif isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected, (found, expected)


def window(match):
    return match.id, match.offset


def prepare(values, length, normalize):
    """Every window of (channels, samples) values."""
    used = np.arange(values.shape[1]) <= values.shape[1] - length
    return windows.Windows(values, deviations_of(values, length, Runner()), used, length, normalize, Runner()), used


def measure_as_the_product(matrix, recordings):
    """Beside huge values, distances differ in their last bits alone, and the order of a sum decides which wins."""
    starts = dict(zip(recordings, np.cumsum([0, *map(len, recordings.values())]), strict=False))
    positions = np.array([starts[id] + offset for id, offset in matrix.windows])
    blocks = prepare(np.nan_to_num(np.concatenate([*recordings.values()])).T.copy(), matrix.length, matrix.normalize)[
        0
    ].blocks
    measured = distances.distances(blocks, positions.repeat(len(positions)), np.tile(positions, len(positions)))
    np.testing.assert_allclose(measured, matrix.distances.ravel(), rtol=1e-11, atol=1e-8 * matrix.normalize)
    matrix.distances, matrix.slack = measured.reshape(matrix.distances.shape), 0


def check(recordings, length, normalize, min_std, queries, neighbors, way, k=4, radius=None):
    matrix = Matrix(recordings, length, normalize, min_std, queries, neighbors)
    if matrix.windows and (not normalize or max(map(np.nanmax, recordings.values())) > 1e9):
        measure_as_the_product(matrix, recordings)
    where, against = (ids and {"$id": {"$in": sorted(ids)}} for ids in (queries, neighbors))
    options = {"where": where, "against": against, "min_std": min_std, "max_missing": 0}
    with tsindex.create(":memory:", normalize=normalize) as index, searching_by(way):
        index.add(recordings)
        rows = index.profile(length, **options).itertuples(index=False)
        assert_same([(row[:2], row[2], row[3:]) for row in rows], matrix.profile())
        found = index.discords(length, k, **options)
        assert_same([(window(each), each.distance, window(each.neighbor)) for each in found], matrix.discords(k))
        motifs = [
            ([*map(window, motif.pair)], motif.distance, [(window(each), each.distance) for each in motif.matches])
            for motif in index.motifs(length, k, radius=radius, **options)
        ]
        assert_same(motifs, matrix.motifs(k, radius))


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=settings().max_examples * 2 // 3)
@given(SEEDS, st.integers(1, 12), st.sampled_from([None, None, 0.0, 1.7]))
def test_the_answers_are_those_of_the_whole_matrix(way, seed, k, radius):
    check(*case_of(seed), way, k, radius)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("normalize", [True, False])
def test_with_several_branches_and_groups_of_strips(way, normalize):
    random = np.random.default_rng(1)
    recordings = {name: recording(random, 1100, 1, {"quiet", "gap"}) for name in "ab"}
    check(recordings, 36, normalize, 0, None, None, way)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
def test_values_whose_squares_leave_float64(way, normalize, scale):
    values, answers = np.random.default_rng(2).normal(size=300).cumsum(), []
    for factor in (1, scale):
        with tsindex.create(":memory:", normalize=normalize) as index, searching_by(way):
            index.add({"a": values * factor})
            found = [*index.discords(20, 3), *(match for motif in index.motifs(20) for match in motif.matches)]
            answers.append([(match.offset, match.distance / (1 if normalize else factor)) for match in found])
    assert_same(*answers)


@pytest.mark.parametrize("neighbors", [None, {"b"}])
def test_noisy_windows_are_walked_and_the_others_joined(neighbors):
    random, plan_join, plans = np.random.default_rng(3), embeddings.Embeddings.plan_join, []
    recordings = {name: random.normal(size=(800, 1)).cumsum(axis=0) for name in "ab"}
    noise = random.normal(size=(130, 1))
    for values in recordings.values():
        values[300:430] = values[300] + noise + random.normal(0, 0.2, noise.shape)

    def plan_without_noise(self, roles, threshold):
        noisy = (self.values[:, 0] > 0.4 * embeddings.RADIUS) & (roles > 0)
        plans.append(plan_join(self, roles * ~noisy, threshold)._replace(left_out=noisy))
        return plans[-1]

    with (
        mock.patch.multiple(embeddings.Embeddings, plan_join=plan_without_noise),
        mock.patch.object(embeddings, "NOISY", 0),
    ):
        check(recordings, 100, True, 0, None, neighbors, "pruned", k=2)
    assert 50 < plans[0].left_out.sum() < 600


@given(SEEDS)
def test_no_lower_bound_exceeds_its_distance(seed):
    recordings, length, normalize, *_ = case_of(seed)
    values = np.nan_to_num(np.concatenate([*recordings.values()] * 2 + [recordings["r0"]] * length)[:700]).T.copy()
    prepared, used = prepare(values, length, normalize)
    for query in np.flatnonzero(used)[::37].tolist():
        scan = windows.Scan(prepared, query)
        found = [scan.candidates(group, used, np.inf) for group in range(len(prepared.block_groups))]
        others, bounds = map(np.concatenate, zip(*found, strict=True))
        assert others.tolist() == [other for other in np.flatnonzero(used) if abs(other - query) >= length]
        assert (bounds <= distances.distances(prepared.blocks, np.full(len(others), query), others)).all()
