"""A consecutive piece of an add: checked where its data is, then numbered and split by shard."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tsindex.backend import NewData
from tsindex.cluster.folder import ClusterManifest
from tsindex.errors import InputError
from tsindex.ingest.batches import Batch
from tsindex.ingest.fit import fitted
from tsindex.ingest.writer import assign_ids
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store.meta import IndexMeta

Counters = tuple[int, int]  # the next key and the next id


class Summary(NamedTuple):
    """What the client needs of a piece to hand out keys and ids, and to return them."""

    ids: list[Id | None]  # as given
    settings: Settings  # as the piece leaves them


@dataclass
class ShardBatches:
    """One shard's share of a piece."""

    batches: list[Batch]

    def __sizeof__(self) -> int:
        # Dask spills and moves data by its size, and takes an unknown object for a few bytes.
        return sum(map(weight, self.batches))


@dataclass
class Piece(ShardBatches):
    """Batches for all shards, without keys so far."""

    settings: Settings
    reading: Any = None  # what the Reading of its files has noted


def weight(batch: Batch) -> int:
    """About the bytes that a batch takes."""
    if isinstance(batch.values, np.ndarray):
        held = batch.values.nbytes
    else:
        held = sum(getattr(values, "nbytes", 8 * len(values)) + 128 for values in batch.values)
    timed = sum(times.ticks.nbytes for times in batch.times if times)
    return held + timed + sum(map(len, filter(None, batch.metas))) + 64 * len(batch.ids)


def of_data(new: NewData, settings: Settings, first: int = 0) -> Piece:
    """`first` is the number that messages give to the first row of an array."""
    source = new.batches(settings, first)
    return Piece(list(fitted(source)), source.settings)


def summary(piece: Piece) -> Summary:
    return Summary([id for batch in piece.batches for id in batch.ids], piece.settings)


def _joined(batches: list[Batch], column: str) -> Any:
    columns = [getattr(batch, column) for batch in batches]
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns, dtype=columns[0].dtype)
    return list(chain.from_iterable(columns))


def _picked(column: Any, indexes: list[int]) -> Any:
    return column.take(indexes, axis=0) if isinstance(column, np.ndarray) else [column[index] for index in indexes]


def split(manifest: ClusterManifest, start: Counters, end: Counters, piece: Piece) -> list[ShardBatches]:
    """A share for each shard. `end` is where the piece should end, as the client has counted."""
    counter = IndexMeta(piece.settings, next_key=start[0], next_id=start[1])
    shares = [ShardBatches([]) for _ in range(manifest.shards)]
    # This many batches together leave each shard with about one of the usual size.
    for first in range(0, len(piece.batches), manifest.shards):
        some = piece.batches[first : first + manifest.shards]
        ids = assign_ids(counter, _joined(some, "ids"))[0]
        columns = _joined(some, "values"), ids, _joined(some, "times"), _joined(some, "metas")
        by_shard: dict[int, list[int]] = {}
        for index, id in enumerate(ids):
            by_shard.setdefault(manifest.shard_of(id), []).append(index)
        for shard, indexes in by_shard.items():
            values, own_ids, times, metas = (_picked(column, indexes) for column in columns)
            keys = [counter.next_key + index for index in indexes]
            shares[shard].batches.append(Batch(values, own_ids, times, metas, keys))
        counter.next_key += len(ids)
    if (counter.next_key, counter.next_id) != end:  # Dask read the piece again for a lost worker
        raise InputError("the data changed while it was being added; add it again when it is at rest")
    return shares


def for_shard(number: int, shares: list[ShardBatches]) -> ShardBatches:
    return shares[number]
