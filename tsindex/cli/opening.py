"""Opening and making what a command calls DB: an index file, or a folder of shards."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import tsindex
from tsindex.cli.console import compiling
from tsindex.cli.options import Place
from tsindex.errors import InputError

if TYPE_CHECKING:
    from tsindex.index import Index


def is_sharded(index: Any) -> bool:
    return not isinstance(index, tsindex.Index)


def running_kernels(index: Any) -> AbstractContextManager[None]:
    """Around work that may compile. Shards compile on their workers, so this process needs no numba for them."""
    return nullcontext() if is_sharded(index) else compiling()


def _waiting(place: Place) -> dict[str, Any]:
    return {} if place.timeout is None else {"timeout": place.timeout}


def _refuse_scheduler(place: Place) -> None:
    if place.scheduler is not None:
        raise InputError(f"--scheduler is for a folder of shards, which `add --shards N` makes; {place.db} is not one")


@contextmanager
def _connected(place: Place) -> Iterator[Any]:
    """A Dask client. Workers that start here are born ignoring Ctrl-C, and this process stops them."""
    connection = tsindex.cluster.connect(place.scheduler)
    with ExitStack() as stack:
        handler = signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_IGN if place.scheduler is None else handler)
        try:
            client = stack.enter_context(connection)
        finally:
            signal.signal(signal.SIGINT, handler)
        yield client


@contextmanager
def opened(place: Place, readonly: bool = True) -> Iterator["Index"]:
    """The index at DB. A folder of shards has the same methods."""
    if os.path.isdir(place.db):
        if not any(name == "register.db" or name.startswith("shard-") for name in os.listdir(place.db)):
            raise InputError(f"{place.db} is a folder without shards, and so no index; the index comes first")
        with (
            _connected(place) as client,
            tsindex.cluster.open(place.db, client=client, readonly=readonly, **_waiting(place)) as index,
        ):
            yield index
    else:
        _refuse_scheduler(place)
        with tsindex.open(place.db, readonly=readonly, **_waiting(place)) as index:
            yield index


def is_vacant(path: str) -> bool:
    """Whether there is nothing at `path` but perhaps an empty file or folder."""
    return not os.path.exists(path) or not (os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))


@contextmanager
def created_file(place: Place, settings: dict[str, Any], on_conflict: str) -> Iterator["Index"]:
    """A new index that takes its name only when the block succeeds."""
    _refuse_scheduler(place)
    path = os.path.realpath(place.db)
    folder, name = os.path.split(path)
    if os.path.isdir(path) or place.db.endswith(os.sep):
        raise InputError(f"{place.db} is a folder; name an index file, or give --shards N for a folder of shards")
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".tsindex-", dir=folder)
    except OSError as error:
        raise InputError(f"{place.db} cannot be made: {error.strerror}: {folder}") from None
    with scratch:
        draft = os.path.join(scratch.name, name)
        with tsindex.create(draft, **settings) as index:
            yield index
        if not _publish(draft, path):
            # The name went to an empty file, or to another process that may be writing there now.
            settings = {**settings, **_waiting(place), "exist_ok": True}
            with tsindex.open(draft) as ours, tsindex.create(path, **settings) as theirs:
                theirs.add((ours.window(id) for id in ours), on_conflict=on_conflict)


def _publish(draft: str, path: str) -> bool:
    """Give a closed index its name for good, unless the name is taken."""
    try:
        os.link(draft, path)
    except OSError:
        if os.path.exists(path):
            return False
        os.rename(draft, path)  # a file system without hard links
    with suppress(OSError):  # not every system can open a folder
        descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    return True


@contextmanager
def created_shards(place: Place, settings: dict[str, Any], shards: int) -> Iterator["Index"]:
    """A new folder of shards, which goes again if the block fails and nothing was ever stored in it."""
    existed = os.path.exists(place.db)
    with (
        _connected(place) as client,
        tsindex.cluster.create(place.db, shards=shards, client=client, **settings, **_waiting(place)) as index,
    ):
        try:
            yield index
        except BaseException:
            if index._settings().kind is None:
                shutil.rmtree(place.db, ignore_errors=True)
                if existed:
                    os.makedirs(place.db, exist_ok=True)
            raise


def check_target(target: str, place: Place) -> None:
    """Refuse, before any work, a file that cannot be written or that is the index itself."""
    path, db = os.path.realpath(os.path.expanduser(target)), os.path.realpath(place.db)
    if os.path.exists(path) and os.path.exists(db) and os.path.samefile(path, db):
        raise InputError(f"writing {target} would destroy the index; name another file")
    if not os.path.exists(target) and not os.path.isdir(os.path.dirname(path)):
        raise InputError(f"{target} cannot be written: there is no folder {os.path.dirname(path)}")
