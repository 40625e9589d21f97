"""The scan over the tiles: lower bounds for every eligible window, and exact distances for the few that need one."""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.search.query import ResultLimit
from tsindex.search.windows import runs
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.scanner import BatchBounder, BatchBounds, Request, WindowScanner
from tsindex.search.windows.selected import EligibleWindows, SelectedWindows
from tsindex.search.windows.tiles import Tile
from tsindex.search.windows.top_k import ExclusionTopK, WindowCandidates, concatenate

# Where exclusion zones are so wide that k of them cover much of the data, no threshold forms and every window would
# be kept. From these sizes on, matches are then picked one by one.
MIN_WIDE_EXCLUSION = 1 << 12
MIN_WIDE_SAMPLES = 1 << 20
FEW_CANDIDATES = 2048  # if a BatchBounder leaves no more in a tile, they are not pruned before the greedy pick


class Variant(NamedTuple):
    """A query at one length. There are several under `stretch`."""

    scanner: WindowScanner
    windows: EligibleWindows
    exclusion: int
    factor: float  # on its distances


class WindowScan:
    """One query's scan. A candidate's id is its window id × the number of variants + the index of its variant."""

    def __init__(self, selected: SelectedWindows, variants: list[Variant], limit: ResultLimit) -> None:
        self.selected, self.variants, self.limit = selected, variants, limit
        self.exclusions = [variant.exclusion for variant in variants]
        self._excluded: dict[int, list[tuple[int, int]]] = {}  # by a tile's first id: window ids, with their exclusions
        self._screened: dict[tuple[int, int], int] = {}  # by a tile's first id and a variant
        self._reranked: list[int] = []  # threads append

    def stage_counts(self) -> dict[str, int]:
        """The windows left after each stage."""
        stages = np.sum([variant.windows.counts() for variant in self.variants], axis=0).tolist()
        counts = {"windows": stages[0], "unbroken": stages[2], "eligible": stages[3]}
        return counts | {"screened": sum(self._screened.values()), "reranked": sum(self._reranked)}

    def exclude_around(self, window_id: int, exclusion: int) -> range:
        """Leave out a window and its exclusion zone, as if it had been picked. Returns the tiles that this touches."""
        first_ids = self.selected.reader.tiling.first_ids
        zone = max(window_id - max(self.exclusions), window_id - window_id % ID_STRIDE), window_id + exclusion
        first, stop = first_ids.searchsorted(zone, "right").tolist()
        for first_id in first_ids[first - 1 : stop].tolist():
            self._excluded.setdefault(first_id, []).append((window_id, exclusion))
        return range(first - 1, stop)

    @property
    def has_wide_exclusion(self) -> bool:
        exclusion, k = max(self.exclusions), self.limit.k
        if exclusion < max(MIN_WIDE_EXCLUSION, 4 * max(each.scanner.length for each in self.variants)) or k == 1:
            return False
        lengths = self.selected.reader.layout.lengths
        zone, points = min(exclusion, int(lengths.max())), int(lengths.sum())
        return (k is None or 8 * k * zone > points) and zone >= MIN_WIDE_EXCLUSION and points >= MIN_WIDE_SAMPLES

    def pick_one_by_one(self) -> WindowCandidates:
        """Keep the best window of each tile, pick the best of those, and scan again the tiles that its zone touches."""

        def best_of_tile(number: int) -> WindowCandidates:
            top = ExclusionTopK(self.limit._replace(k=1), [0] * len(self.variants))
            return _scan_tiles([self], [top], [number])[0]

        picks: list[WindowCandidates] = []
        best: dict[int, WindowCandidates] = {}
        numbers, count = self.selected.tile_numbers, len(self.variants)
        while len(picks) != self.limit.k:
            best.update(zip(numbers, threads.run(best_of_tile, numbers), strict=True))
            best = {number: window for number, window in best.items() if len(window.ids)}
            if not best:
                break
            picks.append(min(best.values(), key=lambda window: (window.bounds[0], window.ids[0])))
            picked, exclusion = int(picks[-1].ids[0]) // count, self.exclusions[0]
            touched = self.exclude_around(picked, exclusion)
            numbers = [n for n in touched if n in best and abs(int(best[n].ids[0]) // count - picked) <= exclusion]
        return concatenate(picks)

    def request(self, tile: Tile, index: int, top: ExclusionTopK) -> Request:
        """What a variant has yet to look for in a tile."""
        variant, starts = self.variants[index], tile.layout.starts
        eligible = variant.windows.eligible(tile)
        for window_id, exclusion in self._excluded.get(tile.first_id, ()):
            member, offset = window_id // ID_STRIDE - tile.layout.rank, int(tile.offsets(np.array(window_id)))
            zone = np.array([[offset - variant.exclusion], [offset + exclusion + 1]])
            eligible = runs.without(eligible, *zone.clip(starts[member], starts[member + 1]))
        threshold = self._threshold(tile, variant, top)
        return Request(eligible if threshold >= 0 else runs.NONE, max(0.0, threshold))

    def _threshold(self, tile: Tile, variant: Variant, top: ExclusionTopK) -> float:
        threshold = top.threshold_from(tile.first_id * len(self.variants))
        return threshold if variant.factor == 1 else threshold / variant.factor * (1 + 1e-15)

    def scan_tile(
        self, tile: Tile, index: int, eligible: np.ndarray, top: ExclusionTopK, batch_bounds: BatchBounds | None
    ) -> None:
        """Hand `top` the windows of one variant that may be matches."""
        variant = self.variants[index]
        scanner = variant.scanner
        if batch_bounds:
            offsets, bounds, threshold = batch_bounds
            top.lower_to(threshold * variant.factor)
        else:
            if top.needs_seeds and not scanner.bounds_are_exact:
                seeds = scanner.seed(tile, eligible, top.threshold.distance / variant.factor)
                self._tighten_and_prune(tile, self._candidates(tile, index, *seeds), top)
            offsets, bounds = scanner.lower_bounds(tile, eligible, max(0.0, self._threshold(tile, variant, top)))
        if not len(offsets):
            return
        self._screened[tile.first_id, index] = len(offsets)
        windows = self._candidates(tile, index, offsets, bounds)
        if not batch_bounds or len(offsets) > FEW_CANDIDATES or batch_bounds.threshold == math.inf:
            windows = self._tighten_and_prune(tile, windows, top)
        if not scanner.bounds_are_exact and not top.has_room(len(windows.ids)):
            self._make_exact(tile, windows, np.arange(len(windows.ids)))
            windows = self._tighten_and_prune(tile, top.prune(windows), top)
        tile.keep_values()
        top.add(windows)

    def _candidates(self, tile: Tile, index: int, offsets: np.ndarray, bounds: np.ndarray) -> WindowCandidates:
        variant = self.variants[index]
        ids = tile.window_ids(offsets)
        if len(self.variants) > 1:
            ids = ids * len(self.variants) + index
        exact = np.ones(len(ids), np.bool_) if variant.scanner.bounds_are_exact else np.zeros(len(ids), np.bool_)
        return WindowCandidates(ids, bounds * variant.factor, exact)

    def _tighten_and_prune(self, tile: Tile, windows: WindowCandidates, top: ExclusionTopK) -> WindowCandidates:
        """Lower the threshold by the most promising windows, and drop those that are then beyond it."""
        promising = top.most_promising(windows)
        self._make_exact(tile, windows, promising)
        top.tighten(windows.take(promising))
        return top.prune(windows)

    def _make_exact(self, tile: Tile, windows: WindowCandidates, chosen: np.ndarray) -> None:
        chosen = chosen[~windows.exact[chosen]]
        if len(chosen):
            windows.bounds[chosen] = self._distances(tile, windows.ids[chosen])
            windows.exact[chosen] = True

    def _distances(self, tile: Tile, ids: np.ndarray) -> np.ndarray:
        self._reranked.append(len(ids))
        if len(self.variants) == 1:
            return self.variants[0].scanner.distances(tile, tile.offsets(ids)) * self.variants[0].factor
        window_ids, indexes = np.divmod(ids, len(self.variants))
        distances = np.empty(len(ids))
        for index in set(indexes.tolist()):
            variant, own = self.variants[index], indexes == index
            distances[own] = variant.scanner.distances(tile, tile.offsets(window_ids[own])) * variant.factor
        return distances

    def distances_in_any_tile(self, ids: np.ndarray) -> np.ndarray:
        def in_tile(part: tuple[int, slice]) -> np.ndarray:
            return self._distances(self.selected.tile(part[0]), ids[part[1]])

        parts = self.selected.by_tile(ids // len(self.variants))
        return np.concatenate(threads.run(in_tile, parts, len(ids) * self.variants[0].scanner.distance_cost))


def _scan_tiles(scans: list[WindowScan], tops: list[ExclusionTopK], numbers: list[int]) -> list[WindowCandidates]:
    selected = scans[0].selected
    jobs = [(scan, index, top) for scan, top in zip(scans, tops, strict=True) for index in range(len(scan.variants))]
    scanners = [scan.variants[index].scanner for scan, index, _ in jobs]
    spacings = [2 * top.exclusion for _, _, top in jobs]
    bounder: BatchBounder | None = scanners[0].batch_bounder(
        scanners, tops[0].k or 0, spacings, selected.reader.overlap
    )

    def scan_tile(number: int) -> None:
        tile = selected.tile(number)
        requests = [scan.request(tile, index, top) for scan, index, top in jobs]
        batch_bounds = bounder(tile, requests) if bounder else {}
        for job, (scan, index, top) in enumerate(jobs):
            if len(requests[job].runs):
                scan.scan_tile(tile, index, requests[job].runs, top, batch_bounds.get(job))

    threads.run(scan_tile, numbers)
    return [top.finish(scan.distances_in_any_tile) for scan, top in zip(scans, tops, strict=True)]


def run(scans: list[WindowScan]) -> list[WindowCandidates]:
    """The matches of scans over the same windows, under one metric and one k. They share each tile's work."""
    if any(scan.has_wide_exclusion for scan in scans):
        return [scan.pick_one_by_one() if scan.has_wide_exclusion else run([scan])[0] for scan in scans]
    return _scan_tiles(
        scans, [ExclusionTopK(scan.limit, scan.exclusions) for scan in scans], scans[0].selected.tile_numbers
    )
