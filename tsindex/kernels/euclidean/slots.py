"""The way from the slots that a scan has left to rows: into the heap, and into candidates."""

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, kernel
from tsindex.kernels.euclidean.views import SlotRows, ViewList
from tsindex.kernels.heap import CANDIDATE, TopK, offer, set_candidate, with_room

# A slot whose lower `bound` was within the query's threshold when the scan met it.
SLOT_BOUND = np.dtype([("bound", "f8"), ("slot", "i8"), ("segment", "i4"), ("query", "i4")])


@inlined_kernel
def _is_allowed(rows: SlotRows, member: int) -> bool:
    return len(rows.mask) == 0 or rows.mask[rows.positions[member]]


@inlined_kernel
def offer_slot(rows: SlotRows, slot: int, query: int, upper: float, top: TopK) -> None:
    """Offer a slot's upper bound for each of its allowed rows."""
    for member in range(rows.starts[slot], rows.starts[slot + 1]):
        if _is_allowed(rows, member) and not offer(top, query, upper, np.int64(0)):
            break


@kernel
def to_candidates(views: ViewList, found: np.ndarray, top: TopK) -> np.ndarray:
    """The allowed rows of those slots that are still within the threshold. Of equal rows only the first k can match."""
    candidates, used, k = np.empty(0, CANDIDATE), np.int64(0), top.upper_bounds.shape[1]
    segment = np.int64(0)
    rows = views.items.getitem_unchecked(segment).rows
    for index in range(len(found)):
        entry = found[index]
        if entry.bound > top.thresholds[entry.query]:
            continue
        if entry.segment != segment:
            segment = np.int64(entry.segment)
            rows = views.items.getitem_unchecked(segment).rows
        first, stop = np.int64(rows.starts[entry.slot]), np.int64(rows.starts[entry.slot + 1])
        most = min(stop - first, k) if k else stop - first
        if used + most > len(candidates):
            candidates = with_room(candidates, used, most + 32)
        full = used + most
        for member in range(first, stop):
            if _is_allowed(rows, member):
                key = rows.keys[rows.positions[member]]
                set_candidate(candidates, used, np.int64(entry.query), key, entry.bound, np.bool_(False))
                used += 1
                if used == full:
                    break
    return candidates[:used]
