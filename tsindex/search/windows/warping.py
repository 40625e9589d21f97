"""DTW distances to windows: the means of cells, then envelopes, then float32 tables, and last the exact table."""

import math

import numpy as np

from tsindex.kernels import envelopes, sliding_warp, threads, warp
from tsindex.kernels.moments import drift, moments
from tsindex.kernels.sliding_warp import WIDTH, View
from tsindex.kernels.warp_bounds import LANES
from tsindex.matches import Question
from tsindex.search import tables
from tsindex.search.windows import eligible
from tsindex.search.windows.numeric import NumericScanner
from tsindex.search.windows.strips import Strip

CELLS = 32  # in a window, for the first bound
CALL_CELLS = 1 << 26  # of tables, for one call of a kernel


class DTWScanner(NumericScanner):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        channels, length = self.query.shape
        self._band = min(tables.Rule.of(self.metric, length).band, length - 1)  # type: ignore[arg-type]
        tables.check_size(length, length, channels, self._band, "a window")
        self._work = channels * envelopes.table_cells(length, length, self._band)
        self.batch = min(self.batch, max(1, CALL_CELLS // self._work))
        self._scaled = np.zeros((channels, envelopes.padded(length)), np.float32)
        self._scaled[:, :length] = self.scaled
        self._sides = envelopes.query_envelope(self._scaled, length, length, self._band)

        self._width = max(1, length // CELLS)
        count = length // self._width
        sides = self._sides[:, :, : count * self._width].reshape(channels, 2, count, -1).mean(3, np.float64)
        sides = sides.transpose(0, 2, 1).reshape(-1, 2)
        order = np.argsort(np.minimum(-sides[:, 0], sides[:, 1]))  # far from the mean first: those end it soonest
        self._steps = np.stack([order // count, order % count * self._width], axis=1)
        self._cell_sides = sides[order]

    def between(self, rows: np.ndarray) -> np.ndarray:
        return tables.distances(self.metric, self.query, rows)  # type: ignore[arg-type]

    def _view(self, strip: Strip) -> View:
        channels, length = self.query.shape
        series = np.zeros((channels, strip.size + WIDTH))
        means, factors = np.zeros((2, channels, strip.size - length + 1 + WIDTH))
        # One value is off by the rounding of the window's statistics and of float32, for the query too.
        errors = np.full(means.shape[1], (3e-7 + drift(length)) * math.sqrt(length))
        if self.spread > 1e290:
            errors[:] = math.inf
        for channel, column in enumerate(self.channels):
            series[channel, :-WIDTH] = strip.values()[:, column]
            if self.normalize:
                means[channel, :-WIDTH], spreads = moments(series[channel, :-WIDTH], length)
                usual = (spreads > 1e-290) & (spreads < 1e290)
                np.divide(1, spreads, out=factors[channel, :-WIDTH], where=usual)
                errors[:-WIDTH][~usual & (spreads != 0)] = math.inf
            else:
                means[channel], factors[channel] = self.centres[channel], 1 / self.spread
            with np.errstate(over="ignore", invalid="ignore"):
                errors += 1e-15 * np.abs(means[channel]) * factors[channel]
        return View(series, means, factors, errors * math.sqrt(2 * length * channels))

    def _sift(self, strip: Strip, view: View, places: np.ndarray, limit: float) -> np.ndarray:
        tabled = self._work <= warp.MOST_CELLS

        def sift(span: slice) -> np.ndarray:
            strip.corpus.go_on()
            return sliding_warp.sift_tables(
                view, places[span], self._scaled, self.length, self._sides, self._band, tabled, limit / self.spread
            )

        spans = threads.spans(len(places), max(LANES, CALL_CELLS // (self._work + 16 * self.query.size)))
        with np.errstate(over="ignore"):
            return np.concatenate([np.empty(0), *threads.each(sift, spans)]) * self.spread

    def scout(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """Warping absorbs a small shift, so a sample of the windows comes near the best of them."""
        places = eligible.places(runs)[:: max(16, self._band // 2)].copy()
        return places, self._sift(strip, strip.once("view", lambda: self._view(strip)), places, limit)

    def bound(self, strip: Strip, runs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        view = strip.once("view", lambda: self._view(strip))
        cells = view.series.copy()
        for line in cells if self._width > 1 else ():
            line[: 1 - self._width] = moments(line, self._width)[0]
        places = sliding_warp.sift_cells(
            view, cells, self._width, self._steps, self._cell_sides, runs, limit / self.spread
        )
        # The bounds dismiss most of what is left at a small part of the cost of measuring it.
        lower = self.once_each(strip, places, 1 / 8, lambda distinct: self._sift(strip, view, distinct, limit))
        return places[lower <= limit], lower[lower <= limit]
