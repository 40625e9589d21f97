"""A request's query as a Record: cut from the index, typed, or read from an uploaded file."""

import os
import re
import secrets
import tempfile
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import tsindex
from tsindex.errors import InputError, NotFound
from tsindex.filters import ID
from tsindex.index import Index
from tsindex.records import Record, Tokens
from tsindex.ui import limits
from tsindex.ui.requests import Source

KEPT_UPLOADS = 16
_GZIP, _HDF5 = b"\x1f\x8b", b"\x89HDF\r\n\x1a\n"


def _check_size(count: int, what: str) -> None:
    if count > limits.QUERY_VALUES:
        raise InputError(f"{what} has more than {limits.QUERY_VALUES:,} values; choose a shorter stretch")


class Queries:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._uploads: deque[tuple[str, list[Record]]] = deque(maxlen=KEPT_UPLOADS)

    def upload(self, name: str, content: bytes) -> dict[str, Any]:
        """Read a file and keep its sequences. Its name gives their ids and its format, and is never used as a path."""
        if content.startswith(_GZIP) or _HDF5 in content:  # HDF5 can refer to other files of this machine
            raise InputError("gzip and HDF5 files cannot be uploaded; unpack the file, or save the query as CSV")
        layout = "channels" if (self._index.info()["channels"] or 1) > 1 else None
        records, size = [], 0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, re.sub(r"[^\w.-]", "_", name)[-60:].lstrip(".") or "query")
            path.write_bytes(content)
            try:
                for record in tsindex.read(path, layout=layout):
                    records.append(record)
                    size += getattr(record.values, "size", len(record.values))
                    _check_size(size, path.name)
            except InputError as error:
                raise InputError(str(error).replace(folder + os.sep, "")) from None
        if not records:
            raise InputError(f"{path.name} holds no sequence")
        key = secrets.token_hex(8)
        self._uploads.append((key, records))
        return {"upload": key, "count": len(records)}

    def record(self, source: Source, channels: list[str] | None) -> Record:
        if [source.id, source.upload, source.values].count(None) != 2:
            raise InputError("a query has one of id, upload and values")
        if source.id is not None:
            record = self._cut(source.id, source.start, source.stop)
        elif source.upload is not None:
            record = self._uploaded(source.upload, source.item)
        else:
            record = Record("query", self._typed(source.values))
        return record if channels is None else _with_channels(record, channels)

    def _cut(self, id: str, start: int, stop: int | None) -> Record:
        channels = np.size(self._index.window(id, 0, 1).values)
        if stop is None:
            stop = int(self._index.describe({ID: id})["length"].iloc[0])
        if start == stop:
            raise InputError("that stretch holds no sample; choose a wider one")
        _check_size((stop - start) * channels, "the query")
        return self._index.window(id, start, stop)

    def _typed(self, values: Any) -> Any:
        """For an index of tokens, a text is split at its commas."""
        stored = next((self._index.window(id, 0, 1).values for id in self._index.ids(limit=1)), None)
        if not (isinstance(values, str) and isinstance(stored, list)):
            return values
        tokens = [token.strip() for token in values.split(",")]
        are_numbers = isinstance(stored[0], int) and all(re.fullmatch(r"-?[0-9]{1,18}", token) for token in tokens)
        return Tokens(map(int, tokens)) if are_numbers else tokens

    def _uploaded(self, key: str, item: int) -> Record:
        records = dict(self._uploads.copy()).get(key)
        if records is None:
            raise NotFound("the server no longer has this file; upload it again")
        if item >= len(records):
            raise InputError(f"item counts from 0, and the file has {len(records):,} sequences")
        return records[item]


def _with_channels(record: Record, wanted: list[str]) -> Record:
    """A query whose channels have no names takes the wanted ones as its names."""
    if not record.channels:
        return replace(record, channels=wanted)
    names = list(record.channels)
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"the query has no channel {unknown[0]!r}, only {', '.join(names)}")
    values = record.values.reshape(len(record.values), -1)
    return replace(record, values=values[:, [names.index(name) for name in wanted]], channels=wanted)
