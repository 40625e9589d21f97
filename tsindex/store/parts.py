"""Named sets of plain arrays, in which segments keep their derived data."""

import json
import math

import numpy as np
from sqlalchemy import bindparam, select

from tsindex.store import schema
from tsindex.store.codec import checksum
from tsindex.store.connection import Connection, Damaged

Arrays = dict[str, np.ndarray]

PIECE_BYTES = 1 << 18  # small enough to stay in the processor's cache between copies

_c = schema.parts.c
_SEGMENT, _NAME = _c.segment == bindparam("number"), _c.name == bindparam("part")
_SELECT = schema.sql(select(_c.checksum, _c.data).where(_SEGMENT, _NAME, _c.piece == bindparam("at")))
_REPLACE = schema.sql(schema.parts.insert().prefix_with("OR REPLACE"))
_DELETE = schema.sql(schema.parts.delete().where(_SEGMENT))
_DELETE_ALL = schema.sql(schema.parts.delete())


def aligned(shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
    """An array of zeros that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _pieces(arrays: Arrays) -> list[memoryview]:
    flats = (array.reshape(-1).view(np.uint8).data for array in arrays.values())
    return [flat[at : at + PIECE_BYTES] for flat in flats for at in range(0, len(flat), PIECE_BYTES)]


def write(connection: Connection, segment: int, name: str, arrays: Arrays) -> None:
    """Store piece 0, which lists the arrays' types and shapes as JSON, and then their bytes."""
    header = json.dumps({label: [array.dtype.str, array.shape] for label, array in arrays.items()}).encode()
    pieces = enumerate([memoryview(header), *_pieces(arrays)])
    connection.write(
        _REPLACE, [(segment, name, at, checksum(f"{segment} {name} {at}", data), data) for at, data in pieces]
    )


def broken(connection: Connection, segment: int, name: str) -> Damaged:
    return connection.damaged(f"the part {name!r} of segment {segment} fails its check", derived=True)


def read(connection: Connection, segment: int, name: str) -> Arrays:
    def piece(at: int) -> bytes:
        [(expected, data)] = connection.read(_SELECT, segment, name, at)[:1] or [(None, None)]
        if not isinstance(data, bytes) or checksum(f"{segment} {name} {at}", data) != expected:
            raise broken(connection, segment, name)
        return data

    try:
        arrays = {label: aligned(shape, dtype) for label, (dtype, shape) in json.loads(piece(0)).items()}
        for at, target in enumerate(_pieces(arrays), 1):
            target[:] = piece(at)
    except (TypeError, ValueError) as error:
        raise broken(connection, segment, name) from error
    return arrays


def delete(connection: Connection, segment: int) -> None:
    connection.write(_DELETE, [(segment,)])


def delete_all(connection: Connection) -> None:
    connection.read(_DELETE_ALL)
