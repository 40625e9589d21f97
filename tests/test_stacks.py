"""Reading the values of many like rows in one statement."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import tsindex
from tsindex.store import chunks, rows, stacks

VALUES = np.random.default_rng(0).integers(-3, 3, (64, 20, 2)).astype(np.int16)  # with zero and 0xFF bytes


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(rows, "batch_size", lambda longest: 8)


def scanned(index):
    """The values and the ids of all rows, and for each batch whether it came as one stack."""

    def read(snapshot):
        values, ids, are_stacks = [], [], []
        for batch in stacks.scan(snapshot.connection, *snapshot.keys()):
            are_stacks.append(isinstance(batch, stacks.RowStack))
            values += (
                list(batch.values) if are_stacks[-1] else [chunks.read_values(snapshot.connection, r) for r in batch]
            )
            ids += stacks.ids_of(batch)
        return values, ids, are_stacks

    return index._backend.read(None, read)


def test_any_ids_and_metadata_are_read_in_stacks():
    ids = [[number, f'ÿ "{number}"\\ \t None', str(number), 10**20 + number][number % 4] for number in range(64)]
    with tsindex.create(":memory:") as index:
        index.add(VALUES, ids=ids, meta=[{"site": "é" * number} if number % 3 else {} for number in range(64)])
        index.delete(ids[20:28])
        values, found_ids, are_stacks = scanned(index)
    assert found_ids == ids[:20] + ids[28:]
    np.testing.assert_array_equal(values, np.delete(VALUES, range(20, 28), axis=0))
    assert are_stacks == [False] + [True] * 6


@pytest.mark.parametrize(
    "odd",
    [
        tsindex.Record(20, VALUES[20].view(np.uint16)),
        tsindex.Record(20, VALUES[20, :10].astype(np.float32)),  # as many bytes
        tsindex.Record(20, VALUES[20, :7]),
        tsindex.Record(20, VALUES[20], np.arange(20)),
        tsindex.Record(20, VALUES[20], meta={"text": "x" * 2000}),
    ],
)
def test_a_batch_with_an_unlike_row_is_read_row_by_row(odd):
    given = [*VALUES[:20], odd, *VALUES[21:]]
    with tsindex.create(":memory:") as index:
        index.add(given)
        values, _, are_stacks = scanned(index)
    for found, expected in zip(values, [*VALUES[:20], odd.values, *VALUES[21:]], strict=True):
        np.testing.assert_array_equal(found, expected)
    assert are_stacks == [False, True, False, False, True, True, True, True]


@pytest.mark.parametrize("change", ["data = zeroblob(80)", "id = 999", "checksum = 'x'", "key = 999", "meta = '{}'"])
def test_a_damaged_row_is_refused(tmp_path, change):
    with tsindex.create(tmp_path / "a.db") as index:
        index.add(VALUES)
    with closing(sqlite3.connect(tmp_path / "a.db")) as file, file:
        file.execute(f"UPDATE sequences SET {change} WHERE key = 30")
    with tsindex.open(tmp_path / "a.db") as index, pytest.raises(tsindex.StorageError, match="damaged"):
        scanned(index)
