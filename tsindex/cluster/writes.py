"""The tasks that write. Each is one transaction on one shard, and may run twice."""

from dataclasses import replace
from itertools import chain
from typing import Any

from tsindex.cluster.folder import ClusterManifest, Membership
from tsindex.cluster.pieces import ShardBatches
from tsindex.cluster.shard import Shard
from tsindex.filters import Filter
from tsindex.ingest.files import Appending
from tsindex.ingest.writer import Writer
from tsindex.records import Id
from tsindex.settings import Settings
from tsindex.store import rows


def store(
    manifest: ClusterManifest,
    number: int,
    round: int | None,
    settings: Settings,
    on_conflict: str,
    rules: Appending,
    *shares: ShardBatches,
) -> Any:
    """Returns the items of `Writer.moved_keys`. Without a round it is a dry run."""

    def work(writer: Writer, member: Membership) -> list[tuple[int, int]]:
        # After a `compact` that was cut short, a shard's points may still be on the earlier frequencies.
        frequencies = writer.meta.settings.frequencies if writer.meta.count else settings.frequencies
        writer.meta.settings = replace(settings, frequencies=frequencies)
        writer.add_keyed(chain.from_iterable(share.batches for share in shares), on_conflict, rules)
        if manifest.unfinished == "replace":
            member.shown = writer.meta.next_key
        return list(writer.moved_keys.items())

    shard = Shard(manifest, number)
    return shard.dry_run(work) if round is None else shard.write(round, work)


def undo(manifest: ClusterManifest, number: int, rebuild: bool) -> int:
    """Take back the unfinished add, and return the shard's next key. `rebuild` trusts no derived data.

    A row that may have replaced another stays, since the other is gone. One with an id from the manifest's
    next id on is new, and running the add again must find its number free.
    """
    shard = Shard(manifest, number)
    rebuild = rebuild or shard.read_rows(lambda _, shard_meta: shard_meta.settings) != manifest.settings

    def work(writer: Writer, member: Membership) -> int:
        if writer.meta.next_key > manifest.next_key:
            keys = writer.snapshot.keys()[0] if writer.snapshot else rows.lengths(writer.connection)[:, 0]
            added = keys[keys >= manifest.next_key]
            if manifest.unfinished == "replace":
                stored = chain.from_iterable(rows.scan(writer.connection, added, 4096))
                writer.remove([r.key for r in stored if type(r.stored_id) is int and r.stored_id >= manifest.next_id])
            else:
                writer.remove(added.tolist())
        if rebuild:
            writer.reindex(manifest.settings)
        return writer.meta.next_key

    return shard.write(0, work, trust_derived=not rebuild)


def append(manifest: ClusterManifest, number: int, id: Id, values: Any, times: Any) -> None:
    Shard(manifest, number).write(0, lambda writer, _: writer.append(id, values, times))


def delete(manifest: ClusterManifest, number: int, ids: list[Id] | None, where: Filter | None) -> int:
    return Shard(manifest, number).write(0, lambda writer, _: writer.delete(ids, where))


def change(manifest: ClusterManifest, number: int, is_dry_run: bool, method: str, *arguments: Any) -> Any:
    def work(writer: Writer, _: Membership) -> int:
        return getattr(writer, method)(*arguments)

    shard = Shard(manifest, number)
    return shard.dry_run(work) if is_dry_run else shard.write(0, work)


def compact(manifest: ClusterManifest, number: int) -> None:
    shard = Shard(manifest, number)
    shard.write(0, lambda writer, _: writer.compact(manifest.settings))
    shard.use(lambda backend: backend.vacuum(), write=True)


def reindex(manifest: ClusterManifest, number: int) -> None:
    shard = Shard(manifest, number, any_settings=True)
    shard.write(0, lambda writer, _: writer.reindex(manifest.settings), trust_derived=False)
