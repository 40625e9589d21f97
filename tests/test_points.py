"""The DFT point: on the strongest frequencies, stored in the row, held by faiss, and never a matter of exactness."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from transactions import cache_of

import tsindex
from tsindex.search.metrics import coarse
from tsindex.segments import derived

RANDOM = np.random.default_rng(0)
TONES = [50, 37, 20, 44, 29, 61, 13, 55]  # strongest first


def tones(count, frequencies=TONES, length=128):
    phases = RANDOM.uniform(0, 2 * np.pi, (count, len(frequencies), 1))
    waves = np.cos(2 * np.pi * np.outer(frequencies, np.arange(length)) / length + phases)
    return np.einsum("f,nft->nt", np.linspace(2, 1, len(frequencies)), waves)


def point(row, frequencies):
    spectrum = np.fft.rfft((row - row.mean()) / row.std(), norm="ortho")
    return (spectrum[frequencies] * 2**0.5).view(float)


def test_the_row_and_faiss_hold_the_series_on_its_strongest_frequencies(tmp_path):
    rows = tones(5000)
    with tsindex.create(tmp_path / "a.db") as index:
        index.add(rows)
        assert index.info()["frequencies"] == TONES
        np.testing.assert_allclose(index.get(7).point, point(rows[7], TONES), atol=1e-4)
        # The points hold all of these series, so few candidates find the true neighbours.
        assert index.search(rows[7], 3, candidates=400).ids == index.search(rows[7], 3).ids
        [held_by] = [entry.value for entry in cache_of(index).entries() if "faiss" in entry.key]
    with closing(sqlite3.connect(tmp_path / "a.db")) as file:
        stored = np.array([np.frombuffer(data, "<f4") for (data,) in file.execute("SELECT point FROM sequences")])
    held_by.index.make_direct_map()
    held = held_by.index.reconstruct_n(0, len(rows))
    np.testing.assert_array_equal(np.sort(held, axis=0), np.sort((stored - held_by._center) * held_by._scale, axis=0))


def test_candidates_come_from_the_stored_points_and_exact_answers_do_not(monkeypatch):
    rows, of_values = tones(5000), derived.of_values

    def with_shuffled_points(values, settings):
        words, points = of_values(values, settings)
        return words, points[::-1]

    with tsindex.create(":memory:") as sound, tsindex.create(":memory:") as misled:
        sound.add(rows)
        monkeypatch.setattr(derived, "of_values", with_shuffled_points)
        misled.add(rows)
        assert misled.search_many(rows[:20]) == sound.search_many(rows[:20])
        monkeypatch.setattr(coarse, "_by_boxes", lambda *_: None)
        own = [[found.ids[0] for found in index.search_many(rows[:20], 1, candidates=5)] for index in (sound, misled)]
        assert own[0] == list(range(20)) and len(set(own[0]) & set(own[1])) < 10  # faiss gives 16 of 79 blocks


@pytest.mark.parametrize("rebuild", ["compact", "reindex"])
def test_frequencies_are_chosen_again_from_all_rows(rebuild):
    rows = np.concatenate([tones(1, range(1, 9)), tones(400)])
    with tsindex.create(":memory:") as index:
        index.add(rows[0])
        index.add(rows[1:])
        before = index.search_many(rows[:5])
        assert index.info()["frequencies"] == list(range(1, 9))
        getattr(index, rebuild)()
        assert index.info()["frequencies"] == TONES and index.search_many(rows[:5]) == before and index.check() == []
        np.testing.assert_allclose(index.get(300).point, point(rows[300], TONES), atol=1e-4)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("length", [1, 2, 5, 16, 17])
def test_a_short_series_fits_its_point_whole(length, normalize):
    rows = RANDOM.normal(size=(20, min(length, 15), 2)) + 3
    with tsindex.create(":memory:", normalize=normalize) as index:
        index.add(rows, axes="channels-last")
        distance = {match.id: match.distance for match in index.search(rows[0], None)}[1]
        assert np.linalg.norm(index.get(0).point - index.get(1).point) == pytest.approx(distance, abs=1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e25])
@pytest.mark.parametrize("metric", ["euclidean", "spectrum"])
def test_candidates_at_any_scale(scale, metric):
    rows = (tones(600) + RANDOM.normal(size=(600, 128))) * scale
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(rows)
        assert index.search(rows[9], 1, metric=metric, candidates=3).ids == [9]
