"""The data of an add as rounds of pieces. Files and Dask arrays give futures: their data stays on the workers."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import chain
from typing import Any

import dask
import numpy as np

from tsindex.backend import NewData
from tsindex.cluster import pieces
from tsindex.cluster.pieces import Piece
from tsindex.cluster.workers import Workers, task
from tsindex.formats.join import by_group
from tsindex.formats.reading import Reading
from tsindex.formats.sources import Source
from tsindex.ingest.batches import Column
from tsindex.ingest.files import reading_of, with_keys
from tsindex.ingest.fit import ALPHABET_BATCHES, fitted, is_fitted, needs_alphabet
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


def _fit(settings: Settings, new: NewData, data: Any) -> Settings:
    """The settings that all pieces must share, from the leading sequences."""
    source = new._replace(data=data).batches(settings)
    fitted(source)
    return source.settings


def _from_client(new: NewData, settings: Settings) -> Iterator[list[Piece]]:
    source = new.batches(settings)
    for batches in _groups(fitted(source), pieces.weight, ROUND_BYTES):
        yield [Piece(batches, source.settings)]


def _of_block(dtype: np.dtype, new: NewData, settings: Settings, first: int, block: Any) -> Piece:
    # Only a contiguous array keeps a foreign byte order on its way between processes.
    if not dtype.isnative and block.dtype in (dtype, dtype.newbyteorder()):
        block = block.astype(dtype, order="C")
    return pieces.of_data(new._replace(data=block), settings, first)


def _from_array(workers: Workers, new: NewData, settings: Settings) -> Iterator[list[Any]]:
    def piece_of(block: Any, ids: Any, meta: Any, first: int) -> Any:
        work = task(_of_block, array.dtype, new._replace(data=None, ids=ids, meta=meta), settings, first)
        return dask.delayed(work, pure=False)(block)

    array = new.data
    if array.ndim == 1 and array.dtype.kind in "biuf":  # one sequence
        yield workers.compute([piece_of(array, new.ids, new.meta, 0)])
        return
    ids, metas = Column("ids", new.ids), Column("meta", new.meta)
    if np.isnan(array.shape).any():
        with dask.config.set(scheduler=workers.client):
            array = array.copy().compute_chunk_sizes()
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    row_values = int(np.prod(array.shape[1:]))
    if not is_fitted(settings):
        head = array[: batch_size(row_values) * (ALPHABET_BATCHES if needs_alphabet(settings) else 1)]
        [settings] = workers.gather(
            workers.compute([dask.delayed(task(_fit, settings, NewData(None, axes=new.axes)), pure=False)(head)])
        )
    counts = array.chunks[0]
    blocks = zip(array.to_delayed().ravel(), counts, np.cumsum([0, *counts]).tolist(), strict=False)
    round_bytes = ROUND_BYTES * len(workers.addresses())
    for group in _groups(blocks, lambda block: block[1] * (row_values * array.itemsize + 64), round_bytes):
        yield workers.compute([piece_of(block, ids.take(n), metas.take(n), first) for block, n, first in group])
    ids.end()
    metas.end()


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


def _fit_to_files(settings: Settings, new: NewData, sources: list[Source]) -> Settings:
    return _fit(settings, new, _reader(sources, len(sources)).read_all(sources))


def _read(sources: list[Source], total: int, settings: Settings, new: NewData) -> Piece:
    reading = _reader(sources, total)
    piece = pieces.of_data(new._replace(data=reading.read_files(sources)), settings)
    doubtful = [source.path for source in reading.doubtful]
    piece.reading = (
        reading.how,
        reading.left_out,
        reading.notes,
        reading.skipped,
        doubtful,
        reading.entries,
        reading.count,
    )
    return piece


def _from_files(workers: Workers, new: NewData, given: list[Source], settings: Settings) -> Iterator[list[Any]]:
    def size(members: list[Source]) -> int:
        return sum(sizes[source.path] for source in members)

    reading, arguments = new.data, new._replace(data=None)
    sources = [copy(source) for source in given]
    for source in sources:
        source.path = os.path.abspath(source.path)
    as_given = {source.path: old.path for source, old in zip(sources, given, strict=True)}
    sizes = {source.path: max(FILE_BYTES, os.path.getsize(source.path)) for source in sources}
    if not is_fitted(settings):
        [settings] = workers.gather([workers.submit(task(_fit_to_files, settings, arguments, sources))])
    count = len(workers.addresses())
    piece_bytes = min(PIECE_BYTES, sum(sizes.values()) / (2 * count))
    doubtful = []
    for files in _groups(by_group(sources), size, ROUND_BYTES * count):
        shares = (list(chain(*share)) for share in _groups(files, size, piece_bytes))
        futures = [workers.submit(task(_read, share, len(sources), settings, arguments)) for share in shares]
        for how, left_out, notes, skipped, passed_over, entries, records in workers.gather(
            [workers.submit(task(_noted), future) for future in futures]
        ):
            reading.how.update(how)
            reading.left_out.update(left_out)
            reading.notes.update(notes)
            reading.entries += with_keys(entries, reading.count, {})
            reading.count += records
            reading.skipped.update({as_given[path]: cause for path, cause in skipped.items()})
            doubtful += [as_given[path] for path in passed_over]
        reading.files_done += sum(map(len, files))
        yield futures
    if reading.how or reading.skipped or reading.files_unchanged:
        reading.passed_over += doubtful
        reading.unread = []
    else:  # files that count as data only where there is nothing else
        reading.files_done = 0
        yield from _from_client(new, settings)


def _noted(piece: Piece) -> Any:
    return piece.reading


def rounds(workers: Workers, new: NewData, settings: Settings) -> Iterator[list[Any]]:
    """Lists of Pieces or of their futures, in the order of the data. One list is as much as memory should hold."""
    arrays = sys.modules.get("dask.array")
    if arrays and isinstance(new.data, arrays.Array) and new.data.ndim:
        return _from_array(workers, new, settings)
    if reading_of(new) and new.axes is None and (files := _unread_files(new.data)):
        return _from_files(workers, new, files, settings)
    return _from_client(new, settings)
