"""The rows that pass a filter, a page at a time, in the order of adding. Only the rows of the page are read."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from tsindex.errors import argument, whole_number
from tsindex.filters import Filter
from tsindex.records import Id
from tsindex.segments.snapshot import Snapshot
from tsindex.store import rows
from tsindex.store.rows import Row

Item = TypeVar("Item")


def read_page(
    read: Callable[..., Any], of_row: Callable[[Snapshot, Row], Item], where: Filter | None, limit: Any, offset: Any
) -> list[Item]:
    """`of_row` for up to `limit` rows after the first `offset`. `read` is a backend's.

    No shard knows where the page begins, so a first read finds its key from the keys alone.
    """
    limit = None if limit is None else whole_number(argument("limit"), limit, 0)
    offset, first_key = whole_number(argument("offset"), offset, 0), 0
    if offset:
        keys = read(partial(_merge_keys, offset + 1), _leading_keys, where, offset + 1)
        if len(keys) <= offset:
            return []
        first_key = int(keys[offset])
    return [item for _, item in read(partial(_merge_items, limit), _items, of_row, where, first_key, limit)]


def id_of(snapshot: Snapshot, row: Row) -> Id:
    return row.id


def count(snapshot: Snapshot, where: Filter | None) -> int:
    return sum(selection.count for selection in snapshot.select(where))


def _leading_keys(snapshot: Snapshot, where: Filter | None, limit: int) -> np.ndarray:
    return snapshot.keys(where)[0][:limit]


def _merge_keys(limit: int, results: list[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate(results), kind="stable")[:limit]


def _items(
    snapshot: Snapshot, of_row: Callable[[Snapshot, Row], Item], where: Filter | None, first_key: int, limit: int | None
) -> list[tuple[int, Item]]:
    snapshot.cache.start_query()
    keys, longest = snapshot.keys(where)
    batches = rows.scan(snapshot.connection, keys[keys.searchsorted(first_key) :][:limit], longest)
    return [(row.key, of_row(snapshot, row)) for batch in batches for row in batch]


def _merge_items(limit: int | None, results: list[list[tuple[int, Item]]]) -> list[tuple[int, Item]]:
    return sorted(chain.from_iterable(results), key=itemgetter(0))[:limit]
