"""The exact re-rank: float64 distances from the stored rows, in the order of the candidates' lower bounds."""

from typing import Any

import numpy as np

from tsindex.matches import EXCERPTS, Hit
from tsindex.search.metrics.base import Context, Metric
from tsindex.search.query import ResultLimit
from tsindex.segments.snapshot import Snapshot
from tsindex.store import chunks, codec, rows
from tsindex.store.rows import Row

MAX_FETCH = 512  # rows at a time
SPARE_ROWS = 8  # fetched beyond k at first, which mostly saves a second fetch
MAX_HELD_BYTES = 2 << 20  # of values, after which an answer keeps its rows without them
MAX_EXCERPT_VALUES = 1 << 20  # a longer match is not kept for showing

Ranked = list[tuple[float, int, Row]]  # distance, key and row


def rerank(
    metric: Metric, context: Context, query: Any, candidates: np.ndarray, limit: ResultLimit
) -> tuple[Ranked, int]:
    """The matches among CANDIDATEs that are sorted by bound and key, and the number of rows that were read."""
    snapshot = context.snapshot
    if len(candidates) and candidates[0]["exact"] and candidates["exact"][: limit.k].all():
        candidates = candidates[: limit.k]
    ranked: Ranked = []
    read = sorted_count = held_bytes = 0
    size = min((limit.k or MAX_FETCH) + SPARE_ROWS, MAX_FETCH)
    while read < len(candidates):
        batch = candidates[read : read + size].tolist()  # bound, key, query, exact
        if sorted_count == limit.k:  # stop at the first bound that cannot beat the k-th match
            batch = [candidate for candidate in batch if candidate[:2] < ranked[-1][:2]]
            if not batch:
                break
        keys = [candidate[1] for candidate in batch]
        fetched = rows.fetch(snapshot.connection, keys, True) if metric.needs_derived else snapshot.rows(keys)
        distances = _distances(metric, context, query, batch, fetched)
        read += len(keys)
        size = min(2 * size, MAX_FETCH)
        held_bytes += sum([len(row.data or "") for row in fetched])
        if held_bytes > MAX_HELD_BYTES:
            fetched = [Row(*row[:8], None, None, 0, None, None, 0) for row in fetched]
        ranked += zip(distances, keys, fetched, strict=True)
        # Sorting only when the list can be cut, or has doubled, keeps a long answer near linear.
        if len(ranked) >= (limit.k or 2 * sorted_count):
            ranked = limit.best(ranked)
            sorted_count = len(ranked)
    return ranked if sorted_count == len(ranked) else limit.best(ranked), read


def _distances(metric: Metric, context: Context, query: Any, batch: list[tuple], fetched: list[Row]) -> list[float]:
    """The distance of each candidate: its bound where that is exact, and else from its row."""
    inexact = [row for candidate, row in zip(batch, fetched, strict=True) if not candidate[3]]
    computed = metric.distances(context, query, inexact).tolist() if inexact else []
    if len(inexact) == len(batch):
        return computed
    remaining = iter(computed)
    return [bound if exact else next(remaining) for bound, _, _, exact in batch]


def as_hits(snapshot: Snapshot, ranked: Ranked) -> list[Hit]:
    hits: list[Hit] = []
    excerpts = EXCERPTS
    for distance, key, row in ranked:
        excerpt = None
        if len(hits) < excerpts:
            data = row.data or _packed_values(snapshot, key)
            excerpt = data and (data, row.dtype, row.channels or 1)
            excerpts = excerpts if data else 0
        hits.append((distance, key, None, row.id, row.meta_json, excerpt))
    return hits


def _packed_values(snapshot: Snapshot, key: int) -> bytes | None:
    """None for a sequence that is too long to show."""
    [row] = snapshot.rows([key])
    if row.data is not None or row.length * (row.channels or 1) > MAX_EXCERPT_VALUES:
        return row.data
    return codec.pack(chunks.read_values(snapshot.connection, row))
