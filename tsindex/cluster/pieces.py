"""A consecutive piece of an add: checked where its data is, then numbered and split by shard."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tsindex.cluster.folder import Register
from tsindex.errors import InputError
from tsindex.ingest.batches import Batch, Batches
from tsindex.ingest.writer import number
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store.state import Ledger

Place = tuple[int, int]  # the next key and the next id


class Summary(NamedTuple):
    """What the client needs of a piece to hand out keys and ids, and to return them."""

    ids: list[Id | None]  # as given
    settings: Settings  # as the piece leaves them


@dataclass
class Parcel:
    """One shard's share of a piece."""

    batches: list[Batch]

    def __sizeof__(self) -> int:
        # Dask spills and moves data by its size, and takes an unknown object for a few bytes.
        return sum(map(weight, self.batches))


@dataclass
class Piece(Parcel):
    """Batches for all shards, without keys so far."""

    settings: Settings
    account: Any = None  # of the files that it was read from


def weight(batch: Batch) -> int:
    """About the bytes that a batch takes."""
    if isinstance(batch.values, np.ndarray):
        held = batch.values.nbytes
    else:
        held = sum(getattr(values, "nbytes", 8 * len(values)) + 128 for values in batch.values)
    timed = sum(times.ticks.nbytes for times in batch.times if times)
    return held + timed + sum(map(len, filter(None, batch.metas))) + 64 * len(batch.ids)


def of_data(ids: Any, meta: Any, settings: Settings, first: int, data: Any) -> Piece:
    source = Batches(data, ids, meta, settings, first)
    return Piece(list(source), source.settings)


def summary(piece: Piece) -> Summary:
    return Summary([id for batch in piece.batches for id in batch.ids], piece.settings)


def _joined(batches: list[Batch], column: str) -> Any:
    columns = [getattr(batch, column) for batch in batches]
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns, dtype=columns[0].dtype)
    return list(chain.from_iterable(columns))


def _picked(column: Any, places: list[int]) -> Any:
    return column.take(places, axis=0) if isinstance(column, np.ndarray) else [column[place] for place in places]


def split(register: Register, start: Place, end: Place, piece: Piece) -> list[Parcel]:
    """A parcel for each shard. `end` is where the piece should end, as the client has counted."""
    counter = Ledger(piece.settings, next_key=start[0], next_id=start[1])
    parcels = [Parcel([]) for _ in range(register.shards)]
    # So many batches together leave each shard with about one of the usual size.
    for first in range(0, len(piece.batches), register.shards):
        some = piece.batches[first : first + register.shards]
        ids = number(counter, _joined(some, "ids"))[0]
        columns = _joined(some, "values"), ids, _joined(some, "times"), _joined(some, "metas")
        shares: dict[int, list[int]] = {}
        for place, id in enumerate(ids):
            shares.setdefault(register.shard_of(id), []).append(place)
        for shard, places in shares.items():
            values, own_ids, times, metas = (_picked(column, places) for column in columns)
            keys = [counter.next_key + place for place in places]
            parcels[shard].batches.append(Batch(values, own_ids, times, metas, keys))
        counter.next_key += len(ids)
    if (counter.next_key, counter.next_id) != end:  # Dask read the piece again for a lost worker
        raise InputError("the data changed while it was being added; add it again when it is at rest")
    return parcels


def share(number: int, parcels: list[Parcel]) -> Parcel:
    return parcels[number]
