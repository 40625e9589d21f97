"""The tasks that read. Those that end in `numbers` run once on each worker, over the shards at home there."""

import pickle
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tsindex import contents
from tsindex.cluster import answers
from tsindex.cluster.folder import Register
from tsindex.cluster.shard import Shard, keep_only
from tsindex.errors import NotFound, StorageError
from tsindex.records import Id
from tsindex.search.asking import Cut
from tsindex.store import codec, rows, samples
from tsindex.store.ids import keys_of


def _each(register: Register, numbers: range, any_settings: bool = False) -> Iterator[Shard]:
    keep_only(register, numbers)
    return (Shard(register, number, any_settings) for number in numbers)


def verify(register: Register, any_settings: bool, numbers: range) -> None:
    for _ in _each(register, numbers, any_settings):
        pass


def call(register: Register, method: str, numbers: range) -> list[Any]:
    return [getattr(shard, method)() for shard in _each(register, numbers)]


def check(register: Register, numbers: range) -> list[tuple[int, str]]:
    problems = []
    for number in numbers:
        try:
            found = Shard(register, number).check()
        except StorageError as error:
            found = [str(error)]
        problems += [(number, problem) for problem in found]
    return problems


def listed(register: Register, patterns: list[Any], where: Any, numbers: range) -> list[tuple[int, Id]]:
    """The key and id of each row that passes the filter, and the pattern if `patterns` holds one."""
    found = []
    for shard in _each(register, numbers):
        with shard._reading() as snapshot:
            if patterns:
                passing = contents.grep(snapshot, patterns[0], where)
            else:
                passing = chain.from_iterable(rows.scan(snapshot.connection, *snapshot.keys(where)))
            found += [(row.key, row.id) for row in passing]
    return found


def holds(register: Register, id: Id) -> bool:
    shard = Shard(register, register.shard_of(id))
    with shard._reading() as snapshot:
        return any(key < shard.limit(snapshot) for key in keys_of(snapshot.connection, [codec.canonical(id)]).values())


def of_sequence(register: Register, id: Id, method: str, arguments: tuple) -> bytes:
    """Call a method of Index on one sequence. Pickled here, as Dask may use a protocol that changes byte orders."""
    if not holds(register, id):
        raise NotFound(f"{register.path} has no sequence {id!r}")
    found = getattr(Shard(register, register.shard_of(id)), method)(id, *arguments)
    return pickle.dumps(found, pickle.HIGHEST_PROTOCOL)


def search(register: Register, queries: Any, cut: Cut, options: dict[str, Any], numbers: range) -> bytes:
    return answers.reply((shard.search_many(queries, cut.k, **options) for shard in _each(register, numbers)), cut)


def find(register: Register, query: Any, cut: Cut, options: dict[str, Any], without: Any, numbers: range) -> bytes:
    # Any shard can say what is wrong with a `without` that is no pair.
    home = register.shard_of(without[0]) if isinstance(without, tuple | list) and without else 0
    found = (
        [shard.find(query, cut.k, without=without if shard.number == home else None, **options)]
        for shard in _each(register, numbers)
    )
    return answers.reply(found, cut)


def longest(register: Register, where: Any, numbers: range) -> int:
    """The greatest length among the rows that pass a filter."""
    lengths = [0]
    for shard in _each(register, numbers):
        with shard._reading() as snapshot:
            lengths += [selection.length_range()[1] for selection in snapshot.select(where)]
    return max(lengths)


def leading_keys(register: Register, count: int, numbers: range) -> tuple[np.ndarray, int]:
    """The first `count` keys of these shards and their greatest length, from the rows alone."""
    keys, longest = np.empty(0, np.int64), 0
    for shard in _each(register, numbers, any_settings=True):
        with shard._database.connection() as connection:
            found, lengths = rows.lengths(connection).T
        keys, longest = np.union1d(keys, found[:count])[:count], max(longest, int(lengths.max(initial=0)))
    return keys, longest


def leading_values(register: Register, last: int, longest: int, numbers: range) -> list[tuple[int, Any]]:
    """The key and the values of each row up to the key `last`."""
    found = []
    for shard in _each(register, numbers, any_settings=True):
        with shard._database.connection() as connection:
            keys = rows.lengths(connection)[:, 0]
            stored = chain.from_iterable(rows.scan(connection, keys[keys <= last], longest))
            found += [(row.key, samples.read(connection, row, timed=False)[0]) for row in stored]
    return found
