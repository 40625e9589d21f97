"""DTW distances to windows, by the cascade of the UCR suite: LB_PAA, envelopes, float32 tables, the exact table."""

import math

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.dtw import batch_tables, envelopes
from tsindex.kernels.dtw.lower_bounds import LANES
from tsindex.kernels.windows.dtw_cascade import WIDTH, ScaledTile, dtw_cascade, lb_paa
from tsindex.kernels.windows.moments import moments, moments_rounding
from tsindex.matches import Query
from tsindex.search.metrics import dtw_exact
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.runs import offsets_in
from tsindex.search.windows.scanner import Bounds
from tsindex.search.windows.tiles import Tile

PAA_FRAMES = 32  # in a window
CASCADE_SHARE = 1 / 8  # of the cost of an exact distance, for each value


class DTWScanner(NumericScanner):
    def __init__(self, query: Query, band: int) -> None:
        super().__init__(query)
        channels, length = self.query.shape
        self._band = min(band, length - 1)
        dtw_exact.check_size(length, length, channels, self._band, "a window")
        self._table_cells = channels * envelopes.table_cells(length, length, self._band)
        self.distance_cost = dtw_exact.CELL_COST * self._table_cells
        self._padded_query = np.zeros((channels, envelopes.padded(length)), np.float32)
        self._padded_query[:, :length] = self.scaled_query
        self._envelope = envelopes.query_envelope(self._padded_query, length, length, self._band)

        # The envelope's mean over each frame. Those far from 0 come first, since they prune soonest.
        self._frame_width = max(1, length // PAA_FRAMES)
        frames = length // self._frame_width
        sides = self._envelope[:, :, : frames * self._frame_width].reshape(channels, 2, frames, -1).mean(3, np.float64)
        sides = sides.transpose(0, 2, 1).reshape(-1, 2)
        order = np.argsort(np.minimum(-sides[:, 0], sides[:, 1]))
        self._frame_starts = np.stack([order // frames, order % frames * self._frame_width], axis=1)
        self._frame_sides = sides[order]

    def _scaled(self, tile: Tile) -> ScaledTile:
        return tile.state_of(self, lambda: self._scale_tile(tile))

    def _scale_tile(self, tile: Tile) -> ScaledTile:
        channels, length = self.query.shape
        series = np.zeros((channels, tile.size + WIDTH))
        means, factors = np.zeros((2, channels, tile.size - length + 1 + WIDTH))
        # One value is off by the rounding of the window's statistics and of float32, for the query too.
        errors = np.full(means.shape[1], (3e-7 + moments_rounding(length)) * math.sqrt(length))
        if self.scale > 1e290:
            errors[:] = math.inf
        for channel, column in enumerate(self.channels):
            series[channel, :-WIDTH] = tile.values()[:, column]
            if self.normalize:
                means[channel, :-WIDTH], deviations = moments(series[channel, :-WIDTH], length)
                in_range = (deviations > 1e-290) & (deviations < 1e290)
                np.divide(1, deviations, out=factors[channel, :-WIDTH], where=in_range)
                errors[:-WIDTH][~in_range & (deviations != 0)] = math.inf
            else:
                means[channel], factors[channel] = self.centers[channel], 1 / self.scale
            with np.errstate(over="ignore", invalid="ignore"):
                errors += 1e-15 * np.abs(means[channel]) * factors[channel]
        return ScaledTile(series, means, factors, errors * math.sqrt(2 * length * channels))

    def _cascade(self, tile: Tile, offsets: np.ndarray, threshold: float) -> np.ndarray:
        scaled, with_tables = self._scaled(tile), self._table_cells <= batch_tables.MAX_CELLS
        arguments = self._padded_query, self.length, self._envelope, self._band, with_tables, threshold / self.scale
        window_cost = dtw_exact.CELL_COST * (self._table_cells + 16 * self.query.size)
        spans = threads.spans(len(offsets), max(LANES, int(threads.TASK_COST / window_cost)))
        found = threads.run(lambda span: dtw_cascade(scaled, offsets[span], *arguments), spans)
        with np.errstate(over="ignore"):
            return np.concatenate([np.empty(0), *found]) * self.scale

    def seed(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        """Warping absorbs a small shift, so a sample of the windows comes near the best of them."""
        offsets = offsets_in(runs)[:: max(16, self._band // 2)].copy()
        return offsets, self._cascade(tile, offsets, threshold)

    def nonflat_lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        scaled, width = self._scaled(tile), self._frame_width
        frames = scaled.series.copy()
        for channel in frames if width > 1 else ():
            channel[: 1 - width] = moments(channel, width)[0]
        offsets = lb_paa(scaled, frames, width, self._frame_starts, self._frame_sides, runs, threshold / self.scale)
        bounds = self.skipping_repeats(tile, offsets, CASCADE_SHARE, lambda some: self._cascade(tile, some, threshold))
        return offsets[bounds <= threshold], bounds[bounds <= threshold]
