"""One index across several machines: a folder of shards, worked on by a Dask cluster."""

from tsindex.cluster.sharded import ShardedIndex, create, open
from tsindex.cluster.workers import connect

__all__ = ["ShardedIndex", "connect", "create", "open"]
