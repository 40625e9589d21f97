"""Euclidean distances to windows. MASS bounds them: in float32, and in float64 where that is too coarse."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tsindex.kernels.windows.mass import least_of_each
from tsindex.search.windows import mass32
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.scanner import BatchBounder, Bounds
from tsindex.search.windows.tiles import Tile

if TYPE_CHECKING:
    from tsindex.search.windows.mass import Mass

SEED_WINDOWS = 64  # a seed is the best of so many
NEAR_TIE = 1e-6  # of the distance to an uncorrelated window
PASS_COST = 6  # a further pass over a tile costs about as much as comparing so many values for each of its samples
MEASURED_SHARE = 1 / 16  # of undecided windows that do not repeat, once there is a threshold that goes on falling
CANDIDATE_COST = 128  # a candidate costs at least so many values on its way through the greedy pick


class EuclideanScanner(NumericScanner):
    @classmethod
    def batch_bounder(cls, scanners: list[Any], k: int, spacings: list[int], overlap: int) -> BatchBounder | None:
        suited = {
            row: scanner
            for row, scanner in enumerate(scanners)
            if scanner.length <= mass32.MAX_LENGTH
            and scanner.query.size <= mass32.MAX_VALUES
            and not scanner.bounds_are_exact
        }
        return mass32.Mass32(suited, k, spacings, overlap) if suited else None

    def flat_distance(self) -> float:
        """The distance of all flat windows, if they are normalised and have one channel. Otherwise 0."""
        if not self.normalize or len(self.channels) > 1:
            return 0.0
        return self.metric.between(self.query, np.zeros_like(self.query)[None]).item()

    @cached_property
    def _mass(self) -> "Mass":
        from tsindex.search.windows.mass import Mass  # scipy takes long to import

        return Mass(self)

    def _squared_bounds(self, tile: Tile) -> np.ndarray:
        return tile.state_of(self, lambda: self._mass.squared_bounds(tile))

    def seed(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        squared_bounds = self._squared_bounds(tile)
        offsets = least_of_each(squared_bounds, runs, SEED_WINDOWS)
        return offsets, self._mass.bounds(squared_bounds[offsets])

    def nonflat_lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        squared_bounds = self._squared_bounds(tile)
        offsets = self._mass.within(squared_bounds, runs, threshold)
        bounds = self._mass.bounds(squared_bounds[offsets])
        near_ties = bounds >= threshold - NEAR_TIE * math.sqrt(2 * self.query.size) * self.scale
        has_many_ties = np.count_nonzero(near_ties) * max(self.length, CANDIDATE_COST) > PASS_COST * tile.size
        return (has_many_ties and self._of_repeats(tile, offsets, threshold)) or (offsets, bounds)

    def refined(
        self, tile: Tile, offsets: np.ndarray, lower: np.ndarray, upper: np.ndarray, threshold: float
    ) -> Bounds:
        """The float32 bounds of some windows, or tighter ones if they leave too many undecided."""
        most = PASS_COST * tile.size / max(self.length, CANDIDATE_COST)
        if len(offsets) <= most:
            return offsets, lower
        # The greedy pick measures every window whose bounds overlap those of a match, such as the tile's best.
        near_best = np.count_nonzero(lower <= upper.min())
        undecided = max(np.count_nonzero(upper >= threshold), near_best)
        if undecided <= most:
            return offsets, lower
        offsets = offsets.copy()
        if exact := self._of_repeats(tile, offsets, threshold):
            return exact
        share = MEASURED_SHARE if threshold < math.inf else 1
        if undecided * max(self.length * share, CANDIDATE_COST) <= PASS_COST * tile.size:
            return offsets, lower
        bounds = np.maximum(lower, self._mass.bounds(self._squared_bounds(tile)[offsets]))
        return offsets[bounds <= threshold], bounds[bounds <= threshold]

    def _of_repeats(self, tile: Tile, offsets: np.ndarray, threshold: float) -> Bounds | None:
        """A bound lies a little below its distance, so it cannot prune a tie. Repeats need one distance in all."""
        distinct, representatives = self.distinct(tile, offsets)
        if len(distinct) * self.length > tile.size:
            return None
        distances = self.distances(tile, distinct)
        within = (distances <= threshold)[representatives]
        return offsets[within], distances[representatives[within]]
