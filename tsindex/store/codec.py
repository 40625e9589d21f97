"""Ids, values and times as they are stored, and the checksum that guards them."""

import json
import re
import zlib

import numpy as np
from xxhash import xxh3_64_intdigest

from tsindex.records import Id, Values
from tsindex.validate.times import Times, parse_clock

_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NEXT_AFTER_DECIMAL = re.compile(r"1000000[0-9]{12}")


def checksum(header: str, data: bytes | memoryview | None = None) -> int:
    """XXH3 of `data`, seeded with that of `header`, in the 63 bits that SQLite holds."""
    seed = xxh3_64_intdigest(header.encode())
    return (seed if data is None else xxh3_64_intdigest(data, seed)) >> 1


def canonical(id: Id) -> Id:
    """The one stored form of 7 and "7": a number of up to 18 digits, or else text."""
    if isinstance(id, int):
        return id if -(10**18) < id < 10**18 else str(id)
    return int(id) if _DECIMAL.fullmatch(id) else id


def as_counted_number(stored_id: Id) -> int | None:
    """The whole number that a stored id spells, if automatic ids must stay above it.

    Those go on after the largest id of 18 digits, so they can meet the first few of 19 digits, and no higher ones.
    """
    if isinstance(stored_id, int):
        return stored_id
    return int(stored_id) if _NEXT_AFTER_DECIMAL.fullmatch(stored_id) else None


def type_of(values: Values) -> str:
    """The `dtype` column for these values."""
    if isinstance(values, np.ndarray):
        return values.dtype.str
    return "text" if isinstance(values, str) else "tokens"


def pack(values: Values) -> bytes:
    if isinstance(values, np.ndarray):
        return values.tobytes()
    return (values if isinstance(values, str) else json.dumps(values, separators=(",", ":"))).encode()


def join(pieces: list) -> Values:
    """Consecutive pieces of one sequence, as one."""
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces, dtype=pieces[0].dtype)
    return "".join(pieces) if isinstance(pieces[0], str) else [token for piece in pieces for token in piece]


def pack_times(ticks: np.ndarray) -> bytes:
    """The first tick and one step if all steps agree; else the first tick, 8 zero bytes and deflated steps.

    Steps are differences of the ticks' 64 bits taken as integers, so floats too come back exactly.
    """
    bits = ticks.view(np.int64).astype("<i8", copy=False)
    steps = np.diff(bits)
    if (steps == steps[:1]).all():
        return bits[:1].tobytes() + steps[:1].tobytes().ljust(8, b"\0")
    return bits[:1].tobytes() + bytes(8) + zlib.compress(steps.tobytes(), 1)


def unpack_times(packed: bytes, clock: str, length: int) -> Times:
    dtype, zone, sampling = parse_clock(clock)
    first, step = np.frombuffer(packed, "<i8", 2)
    if len(packed) == 16:
        bits = first + step * np.arange(length)
    else:
        bits = np.cumsum(np.concatenate(([first], np.frombuffer(zlib.decompress(packed[16:]), "<i8"))))
    return Times(bits.view(dtype), zone, sampling)
