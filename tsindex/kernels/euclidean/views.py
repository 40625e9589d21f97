"""A segment as the scan sees it, and queries in its coordinates.

Distances in a segment are in its own scale. Thresholds are in the user's, since segments share them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.experimental import structref
from numba.typed import List

from tsindex.kernels.compiler import borrowed, inner_kernel, kernel
from tsindex.kernels.euclidean.quantizer import BLOCK_SIZE, BOX_DIMS, MAX_NORM, MIN_ERROR, QuantizedVectors

# In `ProjectedQueries.norms`: the norm beyond the box dimensions; the rounding error, which is infinite where float32
# cannot hold the query; and a bound on the whole norm, in the user's scale.
SUFFIX_NORM, ROUNDING, WHOLE_NORM = 0, 1, 2


class SlotRows(NamedTuple):
    """The rows in each slot (equal rows share one), and which of them the query may return."""

    starts: np.ndarray  # (slots + 1,) int32, into `positions`
    positions: np.ndarray  # int32, ascending within a slot
    keys: np.ndarray  # int64, by position
    mask: np.ndarray  # bool, by position; empty to allow all
    allowed: np.ndarray  # (lists × LIST_BLOCKS,) uint64: for each block, a bit for each slot that has an allowed row


class SegmentView(NamedTuple):
    """A segment's vectors, its rows, and the way into its coordinates: `(vector − origin)[axes] × scale`."""

    quantized: QuantizedVectors
    rows: SlotRows
    origin: np.ndarray  # float64
    axes: np.ndarray  # int64: the DFT coordinates, by falling variance in this segment
    scale: float


class ProjectedQueries(NamedTuple):
    """Queries in one segment's coordinates."""

    vectors: np.ndarray  # (queries, width) float32
    norms: np.ndarray  # (queries, 3) float64: SUFFIX_NORM, ROUNDING and WHOLE_NORM
    scale: float


@structref.register
class _ViewListType(types.StructRef):
    pass


class ViewList(structref.StructRefProxy):
    """The views that one kernel call scans. Its owner keeps their arrays alive.

    A bare typed list would do, but numba runs Python code to pass one to a kernel, and loses a Ctrl-C that lands there.
    """

    items: Any  # in kernels: a typed list of SegmentView
    _numba_type_: Any = None  # an attribute in place of the base's property, for the same reason

    @classmethod
    def _numba_box_(cls, kind: Any, meminfo: Any) -> "ViewList":
        views: Any = super()._numba_box_(kind, meminfo)
        views._numba_type_ = kind
        return views


structref.define_proxy(ViewList, _ViewListType, ["items"])


@kernel
def new_views(first: SegmentView) -> ViewList:
    items = List()
    items.append(borrowed(first))
    return ViewList(items)


@kernel
def append_view(views: ViewList, view: SegmentView) -> None:
    views.items.append(borrowed(view))


@kernel
def allow_slots(slot_of: np.ndarray, positions: np.ndarray, allowed: np.ndarray) -> None:
    """Set the bits of `SlotRows.allowed` for the rows at some positions."""
    for index in range(len(positions)):
        slot = slot_of[positions[index]]
        if slot >= 0:
            allowed[slot // BLOCK_SIZE] |= np.uint64(1) << np.uint64(slot % BLOCK_SIZE)


@inner_kernel
def project_queries(view: SegmentView, queries: np.ndarray, projected: ProjectedQueries) -> None:
    """Fill in `projected` for (queries, coordinates) float64 DFT vectors."""
    vectors, norms, origin, axes, scale = projected.vectors, projected.norms, view.origin, view.axes, view.scale
    for query in range(len(queries)):
        for axis in range(len(axes), vectors.shape[1]):
            vectors[query, axis] = 0
        squares = suffix_squares = magnitude = 0.0
        for axis in range(len(axes)):
            value = (queries[query, axes[axis]] - origin[axes[axis]]) * scale
            vectors[query, axis] = value
            squares += value * value
            suffix_squares += value * value if axis >= BOX_DIMS else 0.0
            magnitude += abs(queries[query, axis])
        norm = math.sqrt(squares)
        error = 4e-7 * norm + 1e-14 * magnitude * scale + MIN_ERROR
        if not norm + error < MAX_NORM:
            suffix_squares, error, norm = 0.0, math.inf, 0.0
            for axis in range(len(axes)):
                vectors[query, axis] = 0
        norms[query, SUFFIX_NORM] = math.sqrt(suffix_squares)
        norms[query, ROUNDING] = error
        norms[query, WHOLE_NORM] = (norm + error) / scale
