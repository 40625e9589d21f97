"""Named sets of plain arrays, in which segments keep their derived data."""

import json
import math
from collections.abc import Callable

import numpy as np
from sqlalchemy import bindparam, select

from tsindex.store import schema
from tsindex.store.codec import checksum
from tsindex.store.connection import Connection, Damaged

Arrays = dict[str, np.ndarray]

PIECE_BYTES = 1 << 18  # small enough to stay in the processor's cache between copies

_c = schema.parts.c
_SELECT = schema.compile(
    select(_c.checksum, _c.data).where(
        _c.segment == bindparam("number"), _c.name == bindparam("part"), _c.piece == bindparam("at")
    )
)
_REPLACE = schema.compile(schema.parts.insert().prefix_with("OR REPLACE"))


def aligned(shape: tuple[int, ...], dtype: np.typing.DTypeLike, make: Callable = np.zeros) -> np.ndarray:
    """An array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _pieces(arrays: Arrays) -> list[memoryview]:
    flats = (array.reshape(-1).view(np.uint8).data for array in arrays.values())
    return [flat[at : at + PIECE_BYTES] for flat in flats for at in range(0, len(flat), PIECE_BYTES)]


def write(connection: Connection, segment: int, name: str, arrays: Arrays) -> None:
    """Store piece 0, which lists the arrays' types and shapes as JSON, and then their bytes."""
    header = json.dumps({label: [array.dtype.str, array.shape] for label, array in arrays.items()}).encode()
    pieces = enumerate([memoryview(header), *_pieces(arrays)])
    connection.execute_many(
        _REPLACE, [(segment, name, at, checksum(f"{segment} {name} {at}", data), data) for at, data in pieces]
    )


def damaged(connection: Connection, segment: int, name: str) -> Damaged:
    return connection.damaged(f"the part {name!r} of segment {segment} fails its check", derived=True)


def read(connection: Connection, segment: int, name: str) -> Arrays:
    def piece(at: int) -> bytes:
        found = connection.on_driver(_SELECT, segment, name, at)
        expected, data = found[0] if found else (None, None)
        if not isinstance(data, bytes) or checksum(f"{segment} {name} {at}", data) != expected:
            raise damaged(connection, segment, name)
        return data

    try:
        arrays = {label: aligned(shape, dtype) for label, (dtype, shape) in json.loads(piece(0)).items()}
        for at, target in enumerate(_pieces(arrays), 1):
            target[:] = piece(at)
    except (TypeError, ValueError) as error:
        raise damaged(connection, segment, name) from error
    return arrays


def delete(connection: Connection, segment: int) -> None:
    connection.execute(schema.parts.delete().where(_c.segment == segment))
