"""The selected sequences as `find` compares them: how many points each has on its grid, and where the gaps are.

A point is named by its *window id*: its sequence's rank in the layout, times ID_STRIDE, plus its offset in that
sequence's grid. A window has the id of its first point. Ties go to the lower id.
"""

from typing import Any, NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, hint
from tsindex.kernels.timeline import MIN_SAMPLES
from tsindex.records import Id
from tsindex.segments.segment import Selection
from tsindex.segments.snapshot import Snapshot
from tsindex.store import rows
from tsindex.store.clocks import keys_with_times
from tsindex.timeline.grid import BlockExtent, Grid
from tsindex.timeline.placement import NO_IRREGULARITIES, GridSpec, Irregularities
from tsindex.timeline.recording import Recording

ID_STRIDE = 1 << 33  # more than the longest sequence plus twice the widest exclusion zone
EXTENT_BYTES = 600


class Timed(NamedTuple):
    """A sequence that has times."""

    id: Id
    clock: str  # of its points
    extents: list[BlockExtent]
    has_other_clock: bool  # whether its times are of another kind than the step of the spec

    @property
    def is_as_stored(self) -> bool:
        return all(extent.is_as_stored for extent in self.extents)

    @property
    def memory_bytes(self) -> int:
        return EXTENT_BYTES * len(self.extents)


class Layout(NamedTuple):
    keys: np.ndarray  # of the sequences, ascending. A sequence's *rank* is its index here
    stored_lengths: np.ndarray
    lengths: np.ndarray  # in points
    timed: dict[int, Timed]  # by rank
    other_clock_ranks: np.ndarray
    gap_ids: np.ndarray  # as in `Irregularities`, with window ids for points
    gap_sizes: np.ndarray
    undersampled: np.ndarray

    def too_coarse(self, length: int) -> np.ndarray:
        """The (start, stop) ids of the stretches where a window of this length spans too few samples."""
        return self.undersampled[self.undersampled[:, 2] > max_sample_spacing(length), :2]

    def check_size(self, length: int) -> None:
        """Refuse grids that would take far longer to scan than the samples that they come from."""
        if not self.timed:
            return
        added = np.maximum(self.lengths - self.stored_lengths, 0).astype(np.float64)
        left_out = self.too_coarse(length)
        total = added.sum() - (left_out[:, 1] - left_out[:, 0]).sum()
        if total > limits.GRID_POINTS or self.lengths.max() > 2 * limits.LENGTH:
            raise InputError(
                f"on a grid of the query's step, {self.timed[int(added.argmax())].id!r} has "
                f"{self.lengths[added.argmax()]:,} points, and a grid may add {limits.GRID_POINTS:,} to the stored "
                "samples; give a query with a longer step, fewer recordings, or ",
                hint(by="sample"),
            )


def max_sample_spacing(length: int) -> float:
    """The most points from one sample to the next at which a window of this length holds a shape."""
    return max(2, length / MIN_SAMPLES)


def _timed_rows(snapshot: Snapshot, selection: Selection, spec: GridSpec) -> dict[int, Timed]:
    """By key."""
    segment, connection = selection.segment, snapshot.connection
    timed_keys = snapshot.cache.get(segment, "timed keys", lambda: keys_with_times(connection, segment.keys))

    def extent() -> dict[int, Timed]:
        found = {}
        longest = selection.length_range()[1] * snapshot.settings.channels
        for batch in rows.scan(connection, np.intersect1d(timed_keys, selection.keys(), True), longest):
            for row in batch:
                if not row.clock:
                    raise connection.damaged(f"a scan of the table misreads the row of {row.id!r}")
                recording = Recording.of(row, snapshot.cache, connection)
                grid = Grid(recording, spec)
                found[row.key] = Timed(
                    row.id, grid.clock, grid.extents, spec.step is not None and grid.spec.step is None
                )
        return found

    key: Any = "extents", spec
    return snapshot.for_selection(selection, key, None, extent) if len(timed_keys) else {}


def lay_out(snapshot: Snapshot, selections: list[Selection], spec: GridSpec | None) -> Layout:
    """Without a spec, times play no part."""
    keys = np.concatenate([selection.keys() for selection in selections])
    order = keys.argsort(kind="stable")
    keys = keys[order]
    stored_lengths = np.concatenate([selection.lengths() for selection in selections])[order]
    by_key: dict[int, Timed] = {}
    has_gaps = False
    if spec:
        has_gaps = spec.max_gap is not None or not snapshot.settings.symbolic
        for selection in selections:
            by_key |= _timed_rows(snapshot, selection, spec)
    timed_keys = sorted(by_key)
    timed = {rank: by_key[key] for rank, key in zip(keys.searchsorted(timed_keys).tolist(), timed_keys, strict=True)}

    lengths, irregular = stored_lengths.copy(), [NO_IRREGULARITIES]
    for rank, sequence in timed.items():
        length = 0
        for extent in sequence.extents:
            points, sizes, coarse = extent.irregularities
            if has_gaps and (len(points) or len(coarse)):
                first_id = rank * ID_STRIDE + min(length, ID_STRIDE)
                irregular.append(Irregularities(points + first_id, sizes, coarse + np.array([first_id, first_id, 0])))
            length += extent.points
        lengths[rank] = min(length, 1 << 62)
    gap_ids, gap_sizes, coarse = map(np.concatenate, zip(*irregular, strict=True))
    other_clock_ranks = np.array([rank for rank, sequence in timed.items() if sequence.has_other_clock], np.int64)
    return Layout(keys, stored_lengths, lengths, timed, other_clock_ranks, gap_ids, gap_sizes, coarse)
