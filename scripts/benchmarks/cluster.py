"""Rows of 256 float32 in two shards, on one and on two one-thread workers, against one index on both cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import corpora
import dask
import dask.array as da
import distributed
import harness
import numpy as np

import tsindex

QUERIES = 2048
BLOCK_ROWS = 32768


@contextmanager
def workers(count: int) -> Iterator[Any]:
    with (
        distributed.LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as local,
        distributed.Client(local, direct_to_workers=True) as client,
    ):  # fmt: skip
        yield client


def on_disk(rows: np.ndarray, folder: Path) -> Any:
    """The rows as a Dask array whose blocks the workers load themselves."""
    blocks = []
    for start in range(0, len(rows), BLOCK_ROWS):
        np.save(path := folder / f"{start}.npy", block := rows[start : start + BLOCK_ROWS])
        blocks.append(da.from_delayed(dask.delayed(np.load)(path), block.shape, block.dtype))
    return da.concatenate(blocks)


def row(work: str, peer: str, theirs: tuple[float, Any], ours: tuple[float, Any]) -> dict:
    if theirs[1] != ours[1]:
        raise AssertionError(f"{work}: the answers differ")
    return {"work": work, "peer": peer, "peer_ms": theirs[0], "ours_ms": ours[0]}


def fixed_cost(client: Any) -> Iterator[dict]:
    """Calls with next to no work in them. This also loads the kernels that an add needs on the workers."""
    rows, queries = corpora.corpus("random walks", 1024, 256, 53, None)
    with harness.scratch() as folder, harness.indexed(rows) as single:
        sharded = tsindex.cluster.create(folder, shards=2, client=client)
        sharded.add(rows)
        for work, method in (("a query", "search"), ("an add", "add")):
            timed = [harness.each(getattr(index, method), queries) for index in (single, sharded)]
            yield row(f"Fixed cost of {work}, 2 workers", "one index", *timed)


def compare(kind: str, count: int, data: Path | None, one: Any, two: Any) -> Iterator[dict]:
    rows, queries = corpora.corpus(kind, count, 256, QUERIES, data)
    name = f"{kind} ({count:,})"
    with harness.scratch() as folder, tsindex.create(folder / "single.db") as single:
        array = on_disk(rows, folder)
        sharded = tsindex.cluster.create(folder / "shards", shards=2, client=two)
        added = harness.once(lambda: single.add(rows)), harness.once(lambda: sharded.add(array))
        yield row(f"{name}, add, 2 workers", "one index", *added)
        alone = tsindex.cluster.open(folder / "shards", client=one)
        ours = harness.batch(sharded.search_many, queries)
        for peer, index in (("1 worker", alone), ("one index", single)):
            yield row(f"{name}, batch of {QUERIES:,}, 2 workers", peer, harness.batch(index.search_many, queries), ours)
        timed = [harness.each(index.search, queries[:33]) for index in (single, sharded)]
        yield row(f"{name}, single, 2 workers", "one index", *timed)


def run(scale: float = 1.0, data: Path | None = None) -> list[dict]:
    """Milliseconds for each query or add. Every answer must equal that of the single index."""
    with workers(1) as one, workers(2) as two:
        results = list(fixed_cost(two))
        for kind, count in (("random walks", 1_000_000), ("speech" if data else "white noise", 300_000)):
            results += compare(kind, max(1024, int(count * scale)), data, one, two)
    return results
