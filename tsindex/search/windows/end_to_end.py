"""All selected windows in one array, for the calls that compare windows with each other."""

from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, whole_number
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.search.coverage import Coverage
from tsindex.search.windows import runs
from tsindex.search.windows.eligible import WindowFilter
from tsindex.search.windows.selected import EligibleWindows, Scope, SelectedWindows
from tsindex.segments.snapshot import Snapshot
from tsindex.store import rows
from tsindex.timeline.placement import GridSpec
from tsindex.timeline.recording import Recording
from tsindex.timeline.steps import grid_step
from tsindex.validate import periods

JUDGED_SAMPLES = 4096  # the latest so many of a recording give its step


def grid_steps(snapshot: Snapshot, where: Filter | None) -> Counter:
    """The steps that suit the selected recordings with clock times, each with its count of samples. Shards add up."""
    steps: Counter = Counter()
    for row in chain.from_iterable(rows.scan(snapshot.connection, *snapshot.keys(where))):
        recording = row.clock and Recording.of(row, snapshot.cache, snapshot.connection)
        if recording and recording.dtype.kind in "Mm" and recording.step is not None:
            samples = recording.stored(max(0, row.length - JUDGED_SAMPLES), row.length).in_order(recording)
            if samples.ticks.min() < samples.ticks.max():
                steps[periods.attoseconds(grid_step(samples, slice(None), recording.sampling))] += row.length
    return steps


def grid_for(length: Any, channels: tuple[int, ...], steps: Counter) -> tuple[GridSpec, int]:
    """The spec and the points of a window, whose length is a number of samples or a duration. That needs `steps`."""
    span = periods.duration(length, "length")
    if not isinstance(span, np.timedelta64):
        return GridSpec(), whole_number("length", span, 2)
    if not steps:
        raise InputError(f"length is the duration {length}, and no selected sequence has clock times; give samples")
    step = max(steps, key=lambda each: (steps[each], -each))
    if (points := round(periods.attoseconds(span) / step)) < 2:
        raise InputError(f"length is {length}, and a window needs two steps of {periods.timedelta(step)}")
    return GridSpec(periods.timedelta(step), channels=channels), points


class EndToEnd(NamedTuple):
    """The points of the tiles that hold a selected window. A *position* is an index into `values`."""

    values: np.ndarray  # (positions, channels) float64, filled. Outside the runs they may be anything
    runs: np.ndarray  # the positions at which eligible windows start
    stretch_starts: np.ndarray  # int64, ascending: a stretch is consecutive points of one sequence
    stretch_ids: np.ndarray  # the window id of each stretch's first point, ascending
    coverage: Coverage
    selected: SelectedWindows  # for `answer.as_hits`

    def window_ids(self, positions: np.ndarray) -> np.ndarray:
        stretches = self.stretch_starts.searchsorted(positions, "right") - 1
        return self.stretch_ids[stretches] + positions - self.stretch_starts[stretches]


def end_to_end(
    snapshot: Snapshot, where: Filter | None, scope: Scope, spec: GridSpec, channels: tuple[int, ...], length: int
) -> EndToEnd:
    """For numbers, and a filter that at least one sequence passes. No window of `runs` has a gap or too many holes."""
    selected = SelectedWindows(snapshot, where, scope, spec, length)
    windows = EligibleWindows(selected, WindowFilter(length, channels, scope.max_missing))
    tiles = [selected.tile(number) for number in selected.tile_numbers]
    positions: list[int] = []
    end = 0
    for index, tile in enumerate(tiles):
        previous = tiles[index - 1].layout if index else None
        continues = (
            previous and previous.is_piece and tiles[index - 1].first_id + previous.windows_stop == tile.first_id
        )
        positions.append(positions[-1] + previous.windows_stop if previous and continues else end)
        end = positions[-1] + tile.size
    values = np.empty((end, len(channels)))

    def place(index: int) -> np.ndarray:
        tile = selected.tile(selected.tile_numbers[index])
        eligible = windows.eligible(tile)
        values[positions[index] :][: tile.size] = tile.values(keep=False)[:, channels]
        return eligible + positions[index]

    found = np.concatenate([runs.NONE, *threads.run(place, range(len(tiles)))])
    # Runs meet only where one piece ends and the next begins.
    edges, counts = np.unique(found, return_counts=True)
    starts = [np.empty(0, np.int64), *(tile.layout.starts[:-1] + at for tile, at in zip(tiles, positions, strict=True))]
    ids = [starts[0], *(tile.window_ids(tile.layout.starts[:-1]) for tile in tiles)]
    stretch_starts, stretch_ids = np.concatenate(starts), np.concatenate(ids)
    is_new = np.diff(stretch_ids - stretch_starts, prepend=-1) != 0
    return EndToEnd(
        values,
        edges[counts == 1].reshape(-1, 2),
        stretch_starts[is_new],
        stretch_ids[is_new],
        windows.coverage(),
        selected,
    )
