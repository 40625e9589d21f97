"""A recording as the series of *points* that `find` compares. It is derived, and worked out one block at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.timeline import LONG, RATE_RADIUS
from tsindex.segments.cache import Priority
from tsindex.store import chunks
from tsindex.timeline import placement, sampling
from tsindex.timeline.placement import NO_IRREGULARITIES, GridSpec, Irregularities, Placement, in_ticks
from tsindex.timeline.recording import Recording, Samples

CONTEXT = RATE_RADIUS + 2  # samples on each side of a block that decide how its own are placed
PROBES = 1024  # points whose times are looked at in one round of a search


class BlockExtent(NamedTuple):
    """What is kept of a block while its Placement is not needed."""

    points: int
    earliest: Any  # of the points' times; None without a point
    latest: Any
    is_as_stored: bool  # whether it is known that each sample is one point
    even_step: Any  # if so, and all steps are this
    irregularities: Irregularities
    is_settled: bool  # whether appending leaves the block as it is
    token: object  # for what is derived from this very object


class Grid:
    """One recording under one GridSpec. Offsets and points count from the oldest sample, where the spec has a step."""

    def __init__(self, recording: Recording, spec: GridSpec, extents: list[BlockExtent] | None = None) -> None:
        self.recording, self.spec = recording, spec.for_clock(recording.dtype)
        self._latest_placement: tuple[int, Any] | None = None  # with its block, in case the cache keeps none
        self.extents = extents or threads.run(self._extent, range(self._block_count))

    @property
    def _block_count(self) -> int:
        return -(-self.recording.length // self.recording.block_length)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first point of each block, and last the number of points."""
        return np.cumsum([0, *(extent.points for extent in self.extents)])

    @property
    def clock(self) -> str:
        """The type and the zone of the points' times, as in `Times.clock`."""
        return f"{self.spec.tick_type(self.recording.dtype)} {self.recording.zone or ''}".strip()

    @property
    def is_reversed(self) -> bool:
        return self.spec.step is not None and self.recording.is_newest_first

    def _samples(self, start: int, stop: int) -> Samples:
        length = self.recording.length
        if not self.is_reversed:
            return self.recording.stored(start, stop)
        samples = self.recording.stored(length - min(stop, length), length - start).take(slice(None, None, -1))
        return samples._replace(offsets=length - 1 - samples.offsets)

    @property
    def _drops_empty_samples(self) -> bool:
        return self.spec.step is not None and self.spec.max_gap is None

    def _present(self, start: int, stop: int) -> Samples:
        samples = self._samples(start, stop)
        return samples.present(self.spec.channels) if self._drops_empty_samples else samples

    def _neighbours(self, offset: int, forward: bool) -> Iterator[Samples]:
        """The samples after an offset or before it, piece by piece from the nearest."""
        size, length = CONTEXT, self.recording.length
        while offset < length if forward else offset > 0:
            threads.check_cancelled()
            start, stop = (offset, offset + size) if forward else (max(0, offset - size), offset)
            yield self._present(start, stop)
            offset, size = stop if forward else start, self.recording.block_length

    def _context(self, offset: int, forward: bool) -> list[Samples]:
        pieces: list[Samples] = []
        wanted = CONTEXT
        for piece in self._neighbours(offset, forward):
            pieces.append(piece.take(slice(wanted) if forward else slice(-wanted, None)))
            if not (wanted := wanted - len(pieces[-1].ticks)):
                break
        return pieces if forward else pieces[::-1]

    def _cached(self, name: str, number: int, make: Callable[[], Any], priority: Priority) -> Any:
        """`make()`, from the cache. A result that says it is settled stays valid after an append."""
        recording = self.recording
        if recording.row.data is not None:
            return make()
        key, traits = (name, number, self.spec), recording.traits
        jitter = placement.jitter_of(recording, self.spec)
        settled = traits.sampling, traits.is_newest_first, jitter, recording.length * self.is_reversed
        found = recording.peek(key, settled) or recording.cached(key, make, recording.length, priority)
        is_settled = found.is_settled if isinstance(found, BlockExtent) else found[-1]
        return recording.cached(key, lambda: found, settled, priority) if is_settled else found

    def _place(self, number: int) -> tuple[Placement, Irregularities, bool]:
        def place() -> tuple[Placement, Irregularities, bool]:
            start = number * self.recording.block_length
            stop = start + self.recording.block_length
            own = self._present(start, stop)
            if not len(own.ticks):
                return Placement(own.offsets, own.ticks, np.zeros(1, np.int64), None), NO_IRREGULARITIES, False
            before, after = self._context(start, False), self._context(stop, True)
            first = sum(len(piece.ticks) for piece in before)
            method = placement.one_to_one if self.spec.step is None else placement.in_time
            samples = Samples.joined([*before, own, *after])
            found = method(self.recording, self.spec, samples, slice(first, first + len(own.ticks)))
            # Where times repeat, the step of the whole recording stands in for the local rate.
            has_repeats = bool((samples.ticks[1:] == samples.ticks[:-1]).any())
            return *found, len(samples.ticks) - first - len(own.ticks) == CONTEXT and not has_repeats

        latest = self._latest_placement
        if latest is None or latest[0] != number:
            self._latest_placement = latest = number, self._cached("placement", number, place, Priority.LOW)
        return latest[1]

    def _extent(self, number: int) -> BlockExtent:
        def extent() -> BlockExtent:
            threads.check_cancelled()
            if found := self._even_extent(number) or self._jittered_extent():
                return found
            placed, irregularities, is_settled = self._place(number)
            count = int(placed.points[-1])
            found = BlockExtent(count, None, None, False, None, irregularities, is_settled, object())
            if not count:
                return found
            ends = _stretches(found) - [0, 1]
            times = self._times_of(placed, ends.ravel())
            return found._replace(earliest=times.min(), latest=times.max())

        return self._cached("extent", number, extent, Priority.HIGH)

    def _even_extent(self, number: int) -> BlockExtent | None:
        """For a block whose packed times show that its samples are its points, with no gap."""
        recording, spec = self.recording, self.spec
        start = number * recording.block_length
        count = min(recording.block_length, recording.length - start)
        is_short = recording.row.data is not None
        if (start and count < CONTEXT) or (
            len(recording.row.times or "") != 16 if is_short else recording.is_newest_first
        ):
            return None
        found = recording.chunks(start, start + count + 1)
        pair = chunks.first_step(found)
        if pair is None or pair[1] <= pair[0] or (pair.dtype.kind == "M" and np.datetime_data(pair.dtype)[0] in "YM"):
            return None
        step = pair[1] - pair[0]
        if spec.max_gap is not None or (spec.step is not None and spec.step != step):
            return None
        has_floats = self._drops_empty_samples and "f" in recording.row.dtype
        if has_floats and not all(np.isfinite(chunk.values()).all() for chunk in found):
            return None
        first = pair[0].astype(spec.tick_type(pair.dtype))
        is_settled = start + count < recording.length
        return BlockExtent(
            count, first, first + (count - 1) * step, True, step, NO_IRREGULARITIES, is_settled, object()
        )

    def _jittered_extent(self) -> BlockExtent | None:
        """The same for a short recording whose steps differ a little. Many such rows are slow to place."""
        recording, spec = self.recording, self.spec
        if recording.row.data is None or spec.max_gap is not None or recording.stated_sampling == "changes":
            return None
        [chunk] = recording.chunks(0, recording.length)
        ticks = chunk.ticks().ticks
        steps = sampling.steps_of(ticks)
        if not len(steps) or not 0 < steps.max() <= LONG * steps.min():
            return None
        if spec.step is not None:
            from tsindex.kernels.timeline.grid import agree_throughout

            steps = steps / in_ticks(spec.step, ticks.dtype)
            if (
                not agree_throughout(steps, placement.max_jitter(float(steps.mean())))
                or not np.isfinite(chunk.values()).all()
            ):
                return None
        return BlockExtent(len(ticks), ticks[0], ticks[-1], True, None, NO_IRREGULARITIES, False, object())

    def _times_of(self, placed: Placement, points: np.ndarray) -> np.ndarray:
        if placed.kinds is None:
            return placed.ticks[points]
        from tsindex.kernels.timeline.grid import MEAN, OUTAGE, OWN

        samples = placed.points.searchsorted(points, "right") - 1
        ticks, kinds, later = placed.ticks[samples], placed.kinds[samples] % OUTAGE, points - placed.points[samples]
        positions = placement.positions_of(ticks, placed.origin, self.spec)
        on_grid = np.where(kinds == MEAN, np.floor(positions), np.ceil(positions)).astype(np.int64)
        return np.where(kinds == OWN, ticks, placed.origin + on_grid * self.spec.step) + later * self.spec.step

    def _block_times(self, number: int, points: np.ndarray) -> np.ndarray:
        extent = self.extents[number]
        if extent.even_step is not None:
            return extent.earliest + points * extent.even_step
        return self._times_of(self._place(number)[0], points)

    def _by_block(self, points: np.ndarray, work: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        if len(self.extents) == 1:
            return work(0, points)
        numbers = self.starts.searchsorted(points, "right") - 1
        order = numbers.argsort(kind="stable")
        cuts = [0, *(np.flatnonzero(np.diff(numbers[order])) + 1).tolist(), len(order)]
        local, numbers = (points - self.starts[numbers])[order], numbers[order].tolist()
        return np.concatenate([work(numbers[low], local[low:high]) for low, high in pairwise(cuts)])[order.argsort()]

    def times(self, points: np.ndarray) -> np.ndarray:
        """The ticks of some points, of which there is at least one."""
        return self._by_block(points, self._block_times)

    def stored_ranges(self, firsts: np.ndarray, lasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and the lengths of the stored samples that give the points from each first to its last."""
        if self.is_as_stored:
            return firsts, lasts - firsts + 1
        low, high = self._by_block(firsts, self._first_offsets), self._by_block(lasts, self._last_offsets)
        return self.recording.length - 1 - high if self.is_reversed else low, high - low + 1

    def _last_offsets(self, number: int, points: np.ndarray) -> np.ndarray:
        """For each of a block's points, the last sample at or before it, or in its mean."""
        if self.extents[number].even_step is not None:
            return points + number * self.recording.block_length
        placed = self._place(number)[0]
        return placed.offsets[placed.points.searchsorted(points, "right") - 1]

    def _first_offsets(self, number: int, points: np.ndarray) -> np.ndarray:
        """`_last_offsets`, but the first sample of a mean. That may lie in an earlier block."""
        from tsindex.kernels.timeline.grid import MEAN, OUTAGE

        offsets, base = self._last_offsets(number, points), self.starts[number]
        earliest = max(0, int(self.starts.searchsorted(base + points.min())) - 1)
        for block in range(number, earliest - 1, -1):
            placed = None if self.extents[block].even_step is not None else self._place(block)[0]
            if placed is not None and placed.kinds is not None:
                own = points + (base - self.starts[block])
                samples = placed.points.searchsorted(own).clip(max=len(placed.kinds) - 1)
                is_mean = (placed.points[samples] == own) & (placed.kinds[samples] % OUTAGE == MEAN)
                offsets[is_mean] = placed.offsets[samples[is_mean]]
        return offsets

    def point_of(self, offset: int) -> int:
        """The point that a stored sample falls on, or the next."""
        if self.spec.step is None:
            return offset
        offset = self.recording.length - 1 - offset if self.is_reversed else offset
        number, within = divmod(offset, self.recording.block_length)
        if self.extents[number].even_step is None:
            placed = self._place(number)[0]
            within = placed.points[placed.offsets.searchsorted(offset)]
        return int(self.starts[number] + within)

    @property
    def is_as_stored(self) -> bool:
        """Whether it is known that each sample is one point."""
        return self.spec.step is None or all(extent.is_as_stored for extent in self.extents)

    def read(self, first: int, stop: int) -> np.ndarray:
        """The (points, channels) values from `first` to `stop`, with NaN where they are missing."""
        starts, recording = self.starts, self.recording
        # A mean may begin in earlier blocks, which then end at its point.
        numbers = range(max(0, int(starts.searchsorted(first)) - 1), int(starts[:-1].searchsorted(stop)))
        if self.is_as_stored:
            return recording.values(first, stop)
        from tsindex.kernels.timeline import grid

        out = np.full((stop - first, recording.row.channels or 1), np.nan)
        means = grid.Means(np.zeros(out.shape), np.zeros(out.shape))
        for number in numbers:
            threads.check_cancelled()
            shift = int(starts[number]) - first
            if self.extents[number].even_step is None:
                self._emit(self._place(number)[0], shift, out, means)
                continue
            low, high = max(0, -shift), min(self.extents[number].points, len(out) - shift)
            if low < high:
                start = number * recording.block_length
                out[low + shift : high + shift] = recording.values(start + low, start + high)
        grid.finish_means(out, means)
        return out

    def _emit(self, placed: Placement, shift: int, out: np.ndarray, means: Any) -> None:
        from tsindex.kernels.timeline import grid

        low = max(0, int(placed.points.searchsorted(-shift)) - 1)
        high = min(len(placed.offsets), int(placed.points.searchsorted(len(out) - shift)))
        if placed.kinds is None or low >= high:
            return
        offsets = placed.offsets[low : high + 1]
        start, stop = int(offsets[0]), int(offsets[-1]) + 1
        values = self._samples(start, stop).values if self.is_reversed else self.recording.values(start, stop)
        values = np.concatenate(
            [values if len(offsets) == stop - start else values[offsets - start], placed.next_values], dtype=np.float64
        )
        if self.recording.sampling == "changes" and not np.isfinite(values).all():
            values = self._held(values, start)
        positions = placement.positions_of(placed.ticks[low : high + 1], placed.origin, self.spec)
        grid.emit(values, positions, placed.points[low : high + 1] + shift, placed.kinds[low:high], out, means)

    def _held(self, values: np.ndarray, start: int) -> np.ndarray:
        """The values from offset `start`, with each channel's last value in its empty cells."""
        values = _forward_filled(values)
        channels = list(self.spec.channels)
        for earlier in self._neighbours(start, False):
            if np.isfinite(values[0, channels]).all():
                break
            if len(earlier.ticks):
                values = np.where(np.isfinite(values), values, _forward_filled(earlier.values)[-1])
        return values

    def points_within(self, earliest: Any, latest: Any) -> list[tuple[int, int]]:
        """The runs of points whose times lie between two ticks, inclusive. None is no limit."""
        runs: list[tuple[int, int]] = []
        for number, extent in enumerate(self.extents):
            overlap = overlap_of(extent, earliest, latest)
            stretches = _stretches(extent).tolist() if overlap == "part" else [(0, extent.points)] if overlap else []
            for low, high in stretches:
                if overlap == "part":
                    low, high = self._search(number, low, high, earliest, latest)
                low, high = low + int(self.starts[number]), high + int(self.starts[number])
                if low < high:
                    runs.append((runs.pop()[0] if runs and runs[-1][1] == low else low, high))
        return runs

    def _search(self, number: int, low: int, high: int, earliest: Any, latest: Any) -> tuple[int, int]:
        """`points_within` for a stretch of a block in which time runs one way."""

        def first_where(has_passed: Callable[[np.ndarray], np.ndarray]) -> int:
            left, right = low, high
            while left < right:
                probes = np.arange(left, right, -(-(right - left) // PROBES))
                before = len(probes) - int(np.count_nonzero(has_passed(self._block_times(number, probes))))
                left = int(probes[before - 1]) + 1 if before else left
                right = int(probes[before]) if before < len(probes) else right
            return left

        if self.spec.step is None and self.extents[number].even_step is None and self.recording.is_newest_first:
            start = low if latest is None else first_where(lambda times: times <= latest)
            return start, high if earliest is None else first_where(lambda times: times < earliest)
        start = low if earliest is None else first_where(lambda times: times >= earliest)
        return start, high if latest is None else first_where(lambda times: times > latest)


def overlap_of(extent: BlockExtent, earliest: Any, latest: Any) -> str | None:
    """Whether "all" of a block's points may lie between two ticks, or "part" of them, or none."""
    if not extent.points or (earliest is not None and extent.latest < earliest):
        return None
    if latest is not None and extent.earliest > latest:
        return None
    is_cut = (earliest is not None and extent.earliest < earliest) or (latest is not None and extent.latest > latest)
    return "part" if is_cut else "all"


def _stretches(extent: BlockExtent) -> np.ndarray:
    """The (start, stop) of the points between the breaks of a block."""
    points, sizes, _ = extent.irregularities
    edges = np.unique(np.concatenate([[0, extent.points], points[np.isinf(sizes)]]))
    return np.stack([edges[:-1], edges[1:]], axis=1)


def _forward_filled(values: np.ndarray) -> np.ndarray:
    rows = np.maximum.accumulate(np.isfinite(values) * np.arange(len(values))[:, None], axis=0)
    return np.take_along_axis(values, rows, axis=0)
