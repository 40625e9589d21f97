"""Change one byte of an index. Each answer must then be right or a StorageError, and `check` must know of it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tsindex
from stressing.history import FORK, LENGTH
from tsindex.store.schema import PAGE_SIZE

PATIENCE = 60  # seconds, after which a child counts as hung
OUTCOMES = ("harmless", "caught and repaired by reindex", "caught", "missed")
IDS = [*range(200), *(f"row {number}" for number in range(200, 330))]
QUERY = np.sin(np.arange(LENGTH) / 3)


def build(path: Path) -> None:
    """A segment with deleted rows, a tail, both kinds of id, metadata, times, and a recording in chunks."""
    random = np.random.default_rng(0)
    rows, meta = random.normal(size=(330, LENGTH)).cumsum(axis=1), [{"group": n % 3} for n in range(330)]
    with tsindex.create(path, length=LENGTH) as index:
        index.add(rows[:300], ids=IDS[:300], meta=meta[:300])
        index.add([tsindex.Record(*row, np.arange(LENGTH) ** 2) for row in zip(IDS[300:], rows[300:], strict=True)])
        index.add(tsindex.Record("long", random.integers(99, size=40_000, dtype=np.int8), np.arange(40_000)))
        index.delete(IDS[::11])


def _content(record: tsindex.Record) -> tuple:
    arrays = (record.values, record.times, record.point)
    return record.id, record.meta, record.word, *(each is None or (each.dtype, each.tobytes()) for each in arrays)


def _search_by_codes(path: str) -> list[tsindex.Match]:
    """With no room for its rows in memory, a small index is searched as a large one is."""
    with tsindex.open(path, memory=0) as index:
        return list(index.search(QUERY))


def _probes(index: tsindex.Index) -> list[Callable[[], Any]]:
    return [
        index.ids,
        lambda: len(index),
        lambda: list(index.search(QUERY)),
        lambda: _search_by_codes(index.path),
        lambda: list(index.search(QUERY, where={"group": 1})),
        lambda: list(index.search(QUERY, metric="lcs")),
        lambda: list(index.find(QUERY, k=3)),
        lambda: index.grep("aab"),
        *(lambda id=id: id in index and _content(index.get(id)) for id in [*IDS, "long", -1, 999, "other"]),
    ]


def answers(index: tsindex.Index) -> list[Any]:
    """What each probe returns, or None where it raises a StorageError."""
    found = []
    for probe in _probes(index):
        try:
            found.append(probe())
        except tsindex.StorageError:
            found.append(None)
    return found


def judge(path: Path, truth: list[Any]) -> str:
    """One of OUTCOMES for a damaged copy."""
    try:
        index = tsindex.open(path)
    except tsindex.StorageError:
        return "caught"
    with index:
        found, problems = answers(index), index.check()
        if any(answer not in (None, true) for answer, true in zip(found, truth, strict=True)):
            return "missed"
        if not problems:
            return "harmless" if found == truth else "missed"
        try:
            index.reindex()
        except tsindex.StorageError:
            return "caught"
    with tsindex.open(path) as index:
        if index.check():
            return "caught"
        return "caught and repaired by reindex" if answers(index) == truth else "missed"


def _structure(image: bytes) -> list[np.ndarray]:
    """Groups of places that hold SQLite's own bookkeeping, which a flip anywhere seldom meets."""
    starts = np.arange(0, len(image), PAGE_SIZE)
    used = np.flatnonzero(np.frombuffer(image, np.uint8))
    index_pages = [start // PAGE_SIZE for start in starts if image[start] in (2, 10)]
    return [
        used[used < PAGE_SIZE],  # the file's header and the schema
        (starts[:, None] + np.arange(12)).ravel(),  # the headers of pages, and the links between them
        (starts[:, None] + np.arange(12, 60)).ravel(),  # the pointers to cells
        used[np.isin(used // PAGE_SIZE, index_pages)],  # the indexes and the state
    ]


def _report(path: Path, truth: list[Any], outcome: Any) -> None:
    outcome.value = OUTCOMES.index(judge(path, truth))


def flips(folder: Path, seed: int, count: int, aimed: bool = False) -> dict[str, int]:
    counts, random = dict.fromkeys((*OUTCOMES, "failed", "crashed", "hung"), 0), np.random.default_rng(seed)
    build(sound := folder / "sound.db")
    with tsindex.open(sound) as index:
        truth = answers(index)
    image = sound.read_bytes()
    groups = _structure(image) if aimed else [np.arange(len(image))]
    for number in range(count):
        offset = random.choice(groups[number % len(groups)])
        bits = int(random.integers(1, 256) if random.integers(2) else 1 << random.integers(8))
        path, outcome = folder / f"{number}.db", FORK.RawValue("q")
        path.write_bytes(image[:offset] + bytes([image[offset] ^ bits]) + image[offset + 1 :])
        child = FORK.Process(target=_report, args=(path, truth, outcome), daemon=True)
        child.start()
        child.join(PATIENCE)
        # A child that fails has met an exception that is no StorageError.
        result = {0: OUTCOMES[outcome.value], 1: "failed", None: "hung"}.get(child.exitcode, "crashed")
        child.kill()
        path.unlink()
        counts[result] += 1
        if result not in OUTCOMES[:3]:
            print(f"{result}: byte {offset} xor {bits}", file=sys.stderr)
    return counts
