"""The data of an add as rounds of pieces. Files and Dask arrays give futures: their data stays on the workers."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any

import dask
import numpy as np

from tsindex.cluster import pieces
from tsindex.cluster.pieces import Piece
from tsindex.cluster.workers import Workers, task
from tsindex.formats.reading import Reading
from tsindex.formats.sources import NotData, Source
from tsindex.ingest.batches import Batches, Column
from tsindex.ingest.derive import FIT_BATCHES, needs_fitting
from tsindex.ingest.writer import fitted
from tsindex.settings import Settings
from tsindex.store.rows import batch_size

ROUND_BYTES = 256 << 20  # that a round takes from the client, or from each worker
PIECE_BYTES = 32 << 20  # of the files that one task reads
FILE_BYTES = 64 << 10  # a smaller file costs about as much


def _groups(items: Iterable[Any], size: Callable[[Any], int], most: float) -> Iterator[list[Any]]:
    group, held = [], 0
    for item in items:
        group.append(item)
        if (held := held + size(item)) >= most:
            yield group
            group, held = [], 0
    if group:
        yield group


def is_open(settings: Settings) -> bool:
    """Whether the leading sequences have yet to fix something that all pieces must share."""
    return settings.kind is None or (needs_fitting(settings) and not settings.symbolic)


def _fixed_by(settings: Settings, data: Any) -> Settings:
    source = Batches(data, None, None, settings)
    next(fitted(source), None)
    return source.settings


def _from_client(data: Any, ids: Any, meta: Any, settings: Settings) -> Iterator[list[Piece]]:
    source = Batches(data, ids, meta, settings)
    for batches in _groups(fitted(source), pieces.weight, ROUND_BYTES):
        yield [Piece(batches, source.settings)]


def _of_block(dtype: np.dtype, ids: Any, meta: Any, settings: Settings, first: int, block: Any) -> Piece:
    # Only a contiguous array keeps a foreign byte order on its way between processes.
    if not dtype.isnative and block.dtype in (dtype, dtype.newbyteorder()):
        block = block.astype(dtype, order="C")
    return pieces.of_data(ids, meta, settings, first, block)


def _from_array(workers: Workers, array: Any, ids: Any, meta: Any, settings: Settings) -> Iterator[list[Any]]:
    if array.ndim == 1 and array.dtype.kind in "biuf":  # one sequence
        yield workers.compute([dask.delayed(task(_of_block, array.dtype, ids, meta, settings, 0), pure=False)(array)])
        return
    given_ids, given_metas = Column("ids", ids), Column("meta", meta)
    if np.isnan(array.shape).any():
        with dask.config.set(scheduler=workers.client):
            array = array.copy().compute_chunk_sizes()
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    row_values = int(np.prod(array.shape[1:]))
    if is_open(settings):
        head = array[: FIT_BATCHES * batch_size(row_values) if needs_fitting(settings) else 1]
        [settings] = workers.gather(workers.compute([dask.delayed(task(_fixed_by, settings), pure=False)(head)]))
    counts = array.chunks[0]
    blocks = zip(array.to_delayed().ravel(), counts, np.cumsum([0, *counts]).tolist(), strict=False)
    most = ROUND_BYTES * len(workers.addresses())
    for some in _groups(blocks, lambda block: block[1] * (row_values * array.itemsize + 64), most):
        works = [
            (task(_of_block, array.dtype, given_ids.take(count), given_metas.take(count), settings, first), block)
            for block, count, first in some
        ]
        yield workers.compute([dask.delayed(work, pure=False)(block) for work, block in works])
    given_ids.end()
    given_metas.end()


def _unread_files(data: Any) -> list[Source]:
    """The files of a `read` that has not begun, if the workers can read every one of them."""
    sources = data.unread if isinstance(data, Reading) else []
    # A path such as /dev/stdin means another file in another process.
    private = ("/dev/std", "/dev/fd/", "/proc/")
    shared = all(os.path.isfile(source.path) and not source.path.startswith(private) for source in sources)
    return sources if shared else []


def _reader(sources: list[Source], total: int) -> Reading:
    reading = Reading([], sources[0].options)
    reading.files_total = total
    return reading


def _fixed_by_files(settings: Settings, sources: list[Source]) -> Settings:
    return _fixed_by(settings, _reader(sources, len(sources)).read_all(sources))


def _read(sources: list[Source], total: int, settings: Settings) -> Piece:
    reading = _reader(sources, total)

    def records() -> Iterator[Any]:
        for source in sources:
            try:
                yield from reading.read_one(source)
            except NotData:
                reading.passed_over.append(source.path)

    piece = pieces.of_data(None, None, settings, 0, records())
    piece.account = reading.how, reading.left_out, reading.skipped, reading.passed_over
    return piece


def _from_files(workers: Workers, reading: Reading, given: list[Source], settings: Settings) -> Iterator[list[Any]]:
    sources = [copy(source) for source in given]
    for source in sources:
        source.path = os.path.abspath(source.path)
    as_given = {source.path: old.path for source, old in zip(sources, given, strict=True)}
    sizes = {source.path: max(FILE_BYTES, os.path.getsize(source.path)) for source in sources}
    if is_open(settings):
        [settings] = workers.gather([workers.submit(task(_fixed_by_files, settings, sources))])
    count = len(workers.addresses())
    piece_bytes = min(PIECE_BYTES, sum(sizes.values()) / (2 * count))
    doubtful = []
    for files in _groups(sources, lambda source: sizes[source.path], ROUND_BYTES * count):
        groups = _groups(files, lambda source: sizes[source.path], piece_bytes)
        futures = [workers.submit(task(_read, group, len(sources), settings)) for group in groups]
        for how, left_out, skipped, passed_over in workers.gather(
            [workers.submit(task(_account), future) for future in futures]
        ):
            reading.how.update(how)
            reading.left_out.update(left_out)
            reading.skipped.update({as_given[path]: cause for path, cause in skipped.items()})
            doubtful += [as_given[path] for path in passed_over]
        reading.files_done += len(files)
        yield futures
    if reading.how or reading.skipped:
        reading.passed_over += doubtful
        reading.unread = []
    else:  # files that count as data only where there is nothing else
        reading.files_done = 0
        yield from _from_client(reading, None, None, settings)


def _account(piece: Piece) -> Any:
    return piece.account


def rounds(workers: Workers, data: Any, ids: Any, meta: Any, settings: Settings) -> Iterator[list[Any]]:
    """Lists of Pieces or of their futures, in the order of the data. One list is as much as memory should hold."""
    arrays = sys.modules.get("dask.array")
    if arrays and isinstance(data, arrays.Array) and data.ndim:
        return _from_array(workers, data, ids, meta, settings)
    if ids is None and meta is None and (files := _unread_files(data)):
        return _from_files(workers, data, files, settings)
    return _from_client(data, ids, meta, settings)
