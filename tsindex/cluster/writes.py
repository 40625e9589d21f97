"""The tasks that write. Each is one transaction on one shard, and may run twice."""

from itertools import chain
from typing import Any

import numpy as np

from tsindex.cluster.folder import Membership, Register
from tsindex.cluster.pieces import Parcel
from tsindex.cluster.shard import Shard
from tsindex.ingest.writer import Writer
from tsindex.kernels import threads
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store import rows


def store(register: Register, number: int, round: int, settings: Settings, on_conflict: str, *parcels: Parcel) -> None:
    def work(writer: Writer, member: Membership) -> None:
        writer.ledger.settings = settings
        writer.add_keyed(chain.from_iterable(parcel.batches for parcel in parcels), on_conflict)
        if register.unfinished == "replace":
            member.shown = writer.ledger.next_key

    Shard(register, number).change(round, work)


def undo(register: Register, number: int, rebuild: bool) -> int:
    """Take back the unfinished add, and return the shard's next key. `rebuild` trusts no derived data.

    A row that may have replaced another stays, since the other is gone. One with an id from the register's
    next id on is new, and running the add again must find its number free.
    """
    shard = Shard(register, number)
    rebuild = rebuild or shard.settings != register.settings

    def work(writer: Writer, member: Membership) -> int:
        writer.ledger.settings = register.settings
        if writer.ledger.next_key > register.next_key:
            keys = writer.snapshot.keys()[0] if writer.snapshot else rows.lengths(writer.connection)[:, 0]
            keys = keys[keys >= register.next_key]
            if register.unfinished == "replace":
                added = chain.from_iterable(rows.scan(writer.connection, keys, 4096))
                new = [row.key for row in added if type(row.stored_id) is int and row.stored_id >= register.next_id]
                keys = np.array(new, np.int64)
            for span in threads.spans(len(keys), 65536):
                writer.remove(keys[span].tolist())
        if rebuild:
            writer.reindex({})
        return writer.ledger.next_key

    return shard.change(0, work, trust_derived=not rebuild)


def append(register: Register, number: int, id: Id, values: Any, times: Any) -> None:
    Shard(register, number).change(0, lambda writer, _: writer.append(id, values, times))


def delete(register: Register, number: int, ids: list[Id] | None, where: Any) -> int:
    return Shard(register, number).change(0, lambda writer, _: writer.delete(ids, where))


def compact(register: Register, number: int) -> None:
    shard = Shard(register, number)
    shard.change(0, lambda writer, _: writer.compact())
    shard._database.vacuum()


def reindex(register: Register, number: int) -> None:
    def work(writer: Writer, member: Membership) -> None:
        writer.ledger.settings = register.settings
        writer.reindex({})

    Shard(register, number, any_settings=True).change(0, work, trust_derived=False)
