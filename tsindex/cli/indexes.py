"""Opening and making what a command calls DB: an index file, or a folder of shards."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import tsindex
from tsindex.cli.console import compiling
from tsindex.cli.options import Files, IndexLocation
from tsindex.errors import InputError

if TYPE_CHECKING:
    from tsindex.index import Index


def read_for(location: IndexLocation, paths: list[str], files: Files, settings: Any) -> Any:
    """A reading of the files that `add` is given, less the index's own."""
    from tsindex.backend import index_files

    reading = tsindex.read(paths, **files.keywords(settings))
    reading.exclude(index_files(location.db))
    return reading


def is_sharded(index: Any) -> bool:
    return os.path.isdir(index.path)


def running_kernels(index: Any) -> AbstractContextManager[None]:
    """Around work that may compile. Shards compile on their workers, so this process needs no numba for them."""
    return nullcontext() if is_sharded(index) else compiling()


def _handle_options(location: IndexLocation) -> dict[str, Any]:
    return {"memory": location.memory} | ({} if location.timeout is None else {"timeout": location.timeout})


def _refuse_scheduler(location: IndexLocation) -> None:
    if location.scheduler is not None:
        raise InputError(
            f"--scheduler is for a folder of shards, which `add --shards N` makes; {location.db} is not one"
        )


@contextmanager
def _connected(location: IndexLocation) -> Iterator[Any]:
    """A Dask client. Workers that start here are born ignoring Ctrl-C, and this process stops them."""
    connection = tsindex.cluster.connect(location.scheduler)
    with ExitStack() as stack:
        handler = signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_IGN if location.scheduler is None else handler)
        try:
            client = stack.enter_context(connection)
        finally:
            signal.signal(signal.SIGINT, handler)
        yield client


@contextmanager
def opened(location: IndexLocation, readonly: bool = True) -> Iterator["Index"]:
    """The index at DB. A folder of shards has the same methods."""
    if os.path.isdir(location.db):
        if not any(name == "register.db" or name.startswith("shard-") for name in os.listdir(location.db)):
            raise InputError(f"{location.db} is a folder without shards, and so no index; the index comes first")
        with (
            _connected(location) as client,
            tsindex.cluster.open(location.db, client=client, readonly=readonly, **_handle_options(location)) as index,
        ):
            yield index
    else:
        _refuse_scheduler(location)
        with tsindex.open(location.db, readonly=readonly, **_handle_options(location)) as index:
            yield index


def is_vacant(path: str) -> bool:
    """Whether there is nothing at `path` but perhaps an empty file or folder."""
    return not os.path.exists(path) or not (os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))


@contextmanager
def created_file(location: IndexLocation, settings: dict[str, Any], on_conflict: str) -> Iterator["Index"]:
    """A new index that takes its name only when the block succeeds."""
    from tsindex.store import copies

    _refuse_scheduler(location)
    path = os.path.realpath(location.db)
    if os.path.isdir(path) or location.db.endswith(os.sep):
        raise InputError(f"{location.db} is a folder; name an index file, or give --shards N for a folder of shards")
    with copies.draft_of(location.db) as draft:
        with tsindex.create(draft, **settings) as index:
            yield index
        if not copies.publish(draft, path):
            # The name went to an empty file, or to another process that may be writing there now.
            settings = {**settings, **_handle_options(location), "exist_ok": True}
            with tsindex.open(draft) as ours, tsindex.create(path, **settings) as theirs:
                theirs.add((ours.window(id) for id in ours), on_conflict=on_conflict)


@contextmanager
def created_shards(location: IndexLocation, settings: dict[str, Any], shards: int) -> Iterator["Index"]:
    """A new folder of shards, which goes again if the block fails and nothing was ever stored in it."""
    existed = os.path.exists(location.db)
    with (
        _connected(location) as client,
        tsindex.cluster.create(
            location.db, shards=shards, client=client, **settings, **_handle_options(location)
        ) as index,
    ):
        try:
            yield index
        except BaseException:
            if index._backend.settings().kind is None:
                shutil.rmtree(location.db, ignore_errors=True)
                if existed:
                    os.makedirs(location.db, exist_ok=True)
            raise


def check_target(target: str, location: IndexLocation) -> None:
    """Refuse, before any work, a file that cannot be written or that is the index itself."""
    from tsindex.backend import index_files

    path = os.path.realpath(os.path.expanduser(target))
    if index_files(location.db)(path):
        raise InputError(f"writing {target} would destroy the index; name another file")
    if not os.path.exists(target) and not os.path.isdir(os.path.dirname(path)):
        raise InputError(f"{target} cannot be written: there is no folder {os.path.dirname(path)}")
