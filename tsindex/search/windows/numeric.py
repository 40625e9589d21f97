"""What the scanners of numbers share: the preprocessed query, flat queries, and exact distances to windows."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.windows import repeats
from tsindex.kernels.windows.moments import moments
from tsindex.matches import Query
from tsindex.represent import preprocess
from tsindex.search.windows.runs import offsets_in
from tsindex.search.windows.scanner import Bounds, WindowScanner
from tsindex.search.windows.tiles import Tile

BATCH_VALUES = 1 << 15
REPEATS_COST = 8  # looking for repeats costs about as much as comparing this many values for each sample of a tile


class NumericScanner(WindowScanner):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.metric: Any = query.metric
        self.normalize = query.settings.normalize
        self.query = preprocess.preprocess(np.asarray(query.values)[None], None, self.normalize)[0]  # (channels, time)
        self.bounds_are_exact = self.normalize and not self.query.any()
        # The mean and the standard deviation of each channel.
        self.moments = np.transpose(preprocess.moments_of(self.query)).tolist()
        # Bounds work on values less `centers` and over `scale`, where the query's variance is at most 1.
        self.centers, self.scale, self.scaled_query = np.zeros(len(self.query)), 1.0, self.query
        if not self.normalize:
            self.centers, deviations = np.array(self.moments).T
            self.scale = min(max(float(deviations.max()), 1e-290), 1e300) if deviations.any() else 1.0
            self.scaled_query = (self.query * 0.5 - self.centers[:, None] * 0.5) / (self.scale * 0.5)
        self.batch_size = BATCH_VALUES // self.query.size  # windows whose distances are computed at a time

    def lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        if not self.bounds_are_exact:
            return self.nonflat_lower_bounds(tile, runs, threshold)
        # To a flat query, each channel of a window is at 0 or at exactly the root of the length. Computing that
        # from the samples would let rounding break the ties.
        varying = sum(moments(tile.channel(column), self.length)[1] > 0 for column in self.channels)
        offsets = offsets_in(runs)
        distances = np.sqrt(np.asarray(varying)[offsets] * float(self.length))
        return offsets[distances <= threshold], distances[distances <= threshold]

    @abstractmethod
    def nonflat_lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        """`lower_bounds`, for a query that is not flat."""

    def distances(self, tile: Tile, offsets: np.ndarray) -> np.ndarray:
        return self.skipping_repeats(tile, offsets, 1, lambda distinct: self._distances(tile, distinct))

    def skipping_repeats(
        self, tile: Tile, offsets: np.ndarray, cost: float, work: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`work(offsets)`, which has a `cost` for each value. Where that is much, repeated windows share a result."""
        if len(offsets) * self.length * cost <= REPEATS_COST * tile.size:
            return work(offsets)
        distinct, representatives = self.distinct(tile, offsets)
        return work(distinct)[representatives]

    def _distances(self, tile: Tile, offsets: np.ndarray) -> np.ndarray:
        values = tile.values()
        shape, strides = (tile.size - self.length + 1, values.shape[1], self.length), values.strides
        windows = np.ndarray(shape, values.dtype, values, 0, (*strides, strides[0]))  # overlapping views
        distances, columns = np.empty(len(offsets)), np.array(self.channels)
        for span in threads.spans(len(offsets), self.batch_size):
            threads.check_cancelled()
            stack = windows[offsets[span, None], columns].transpose(0, 2, 1)
            distances[span] = self.metric.between(self.query, preprocess.preprocess(stack, None, self.normalize))
        return distances

    def distinct(self, tile: Tile, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets less most of those that repeat an earlier window, and for each offset the index of its equal.

        Windows with the very same steps normalise to the very same values, as all those of a counter do.
        """
        features = np.empty((len(self.channels), 1 + self.normalize, tile.size))
        for own, column in zip(features, self.channels, strict=True):
            if self.normalize:
                repeats.exact_steps(tile.channel(column), *own)
            else:
                own[0] = tile.values()[:, column]
        return repeats.distinct(features.reshape(-1, tile.size).view(np.uint64), offsets, self.length - self.normalize)
