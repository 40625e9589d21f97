"""Several segments' codebooks as one argument, so that one kernel call can sweep them all.

A shelf is a byte array with a row for each *volume*, which holds the addresses and shapes of its arrays. Unlike
a typed list it counts no references, for which threads would contend. So whoever keeps a shelf must keep its
volumes alive, and only inner kernels may `peek`.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from tsindex.kernels.codebook import Codebook
from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import address, primitive

VOLUME_BYTES = 2048


class Members(NamedTuple):
    """The rows in each slot (equal rows share one), and which of them a query may return."""

    starts: np.ndarray  # (slots + 1,) int32, into `positions`
    positions: np.ndarray  # int32, ascending within a slot
    keys: np.ndarray  # int64, by position
    mask: np.ndarray  # bool, by position; empty to allow all
    open: np.ndarray  # (cells × FAN,) uint64: a bit for each slot of a block that has an allowed row


class Volume(NamedTuple):
    """A codebook, its rows, and the way into its coordinates: `(vector − origin)[axes] × scale`."""

    book: Codebook
    members: Members
    origin: np.ndarray  # float64
    axes: np.ndarray  # int64
    scale: float


def _empty(*kinds: str) -> list[np.ndarray]:
    return [np.empty((0,) * int(kind[-1]), kind[:-2]) for kind in kinds]


_VOLUME = numba.typeof(
    Volume(
        Codebook(*_empty("u1 4", "f4 3", "u1 3", "f4 2", "f4 2", "f4 4", "f4 4", "i8 1")),
        Members(*_empty("i4 1", "i4 1", "i8 1", "? 1", "u8 1")),
        *_empty("f8 1", "i8 1"),  # type: ignore[call-arg, arg-type]
        1.0,
    )
)


def _row(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    layout = context.get_value_type(_VOLUME)
    assert context.get_abi_sizeof(layout) <= VOLUME_BYTES
    place = builder.mul(values[1], values[1].type(VOLUME_BYTES))
    return address(context, builder, signature.args, (values[0], place), layout), layout


@primitive
def _put(typing: Any, shelf: Any, number: Any, volume: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature, values)[0], align=1)

    return (types.void(shelf, types.int64, volume), emit) if volume == _VOLUME else None


@primitive
def peek(typing: Any, shelf: Any, number: Any) -> Any:
    """The volume of that number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, layout = _row(context, builder, signature, values)
        return builder.load(pointer, align=1, typ=layout)

    return _VOLUME(shelf, types.int64), emit


@kernel
def shelve(shelf: np.ndarray, number: int, volume: Volume) -> None:
    _put(shelf, number, volume)
