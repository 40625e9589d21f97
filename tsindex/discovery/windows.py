"""The windows that one call compares, and their covariances with any one window by MASS (overlap-save FFT)."""

import numpy as np
from scipy import fft

from tsindex.discovery.runner import Runner
from tsindex.kernels import threads
from tsindex.kernels.discovery import neighbors
from tsindex.kernels.discovery.blocks import Blocks, condition, cut_blocks
from tsindex.kernels.discovery.distances import ROUNDING
from tsindex.kernels.windows.greedy import greedy_pick
from tsindex.kernels.windows.moments import moments_rounding
from tsindex.search.windows.runs import of_mask

GROUP_VALUES = 1 << 15  # transformed at a time; with their spectra they fit a level 2 cache
MIN_FFT_SIZE = 1024  # for long runs; a walk of the diagonals needs long blocks


def runs_of(mask: np.ndarray, shortest_hole: int = 1) -> np.ndarray:
    """The (start, stop) of each run of a mask, joined across holes that are shorter than `shortest_hole`."""
    edges = of_mask(mask).ravel()
    short = np.flatnonzero(edges[2::2] - edges[1:-1:2] < shortest_hole)
    return np.delete(edges, np.concatenate([2 * short + 1, 2 * short + 2])).reshape(-1, 2)


def mask_of(runs: np.ndarray, size: int) -> np.ndarray:
    """`runs` ascend, and do not overlap."""
    edges = np.concatenate([[0], runs.ravel(), [size]])
    return np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))


def _fft_size(runs: np.ndarray, length: int) -> int:
    """The size that covers the runs with the fewest values. Above 4 lengths the margins would grow for little gain."""
    largest = max(min(MIN_FFT_SIZE, 32 * length), 4 * length)
    sizes = [fft.next_fast_len(size, True) for size in (length + ((largest - length) >> shift) for shift in range(8))]
    return min(sizes, key=lambda size: size * (-((runs[:, 0] - runs[:, 1]) // (size - length + 1))).sum())


class Windows:
    """`values` is (channels, samples) float64, and `deviations` (channels, samples) has that of each `used` window."""

    def __init__(
        self, values: np.ndarray, deviations: np.ndarray, used: np.ndarray, length: int, normalize: bool, runner: Runner
    ) -> None:
        channels, samples = values.shape
        self.length, self.runner = length, runner
        # To pass a short hole costs less than to begin a block. Its samples are those of the windows around it.
        runs = runs_of(used, length // 2)
        self.fft_size = size = _fft_size(runs, length)
        runs = cut_blocks(runs, deviations, size - length + 1, normalize)
        unit = 1.0
        if not normalize:  # the largest value becomes 2⁴⁰⁰, which leaves room for the squares of far smaller ones
            largest = max(float(np.abs(channel).max(initial=0, where=np.isfinite(channel))) for channel in values)
            unit = 2.0 ** min(1000, 400 - int(np.frexp(largest)[1]))
        tolerance = 8 * moments_rounding(length) + 2e-15 * (size + channels) + 4 * ROUNDING
        of_blocks = np.empty((channels, len(runs))), np.empty((channels, len(runs)))
        of_windows = np.zeros((channels, samples)), np.zeros((channels, samples)), np.zeros(samples), np.zeros(samples)
        block_of, margins32 = np.full(samples, -1, np.int32), np.zeros(samples, np.float32)
        self.blocks = Blocks(
            values, length, normalize, unit, tolerance, runs, *of_blocks, block_of, *of_windows, margins32
        )
        self.block_groups = threads.spans(len(runs), GROUP_VALUES // (channels * size))  # of the blocks
        self.group_cost = 4.0 * max(GROUP_VALUES, channels * size)
        self._spectra = runner.run(self._prepare, self.block_groups, [5 * self.group_cost] * len(self.block_groups))

    def _prepare(self, group: slice) -> np.ndarray:
        samples = np.zeros((len(self.blocks.values), group.stop - group.start, self.fft_size))
        condition(self.blocks, group.start, samples)
        return fft.rfft(samples)

    def centered(self, windows: np.ndarray) -> np.ndarray:
        """Conditioned samples less their means: (channels, windows, length)."""
        blocks, own = self.blocks, self.blocks.block_of[windows]
        values, scales = blocks.values[:, windows[:, None] + np.arange(self.length)], blocks.scales[:, own, None]
        return values * scales - blocks.pivots[:, own, None] * scales - blocks.means[:, windows, None]

    def spectra_of(self, patterns: np.ndarray) -> np.ndarray:
        """Of (patterns, 1, length) values, each with a mean of 0."""
        return fft.rfft(patterns, self.fft_size).conj()

    def products(self, spectra: np.ndarray, group: int, channels: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Of each pattern with its channel of a group's windows: (patterns, blocks, windows and some more)."""
        return fft.irfft(self._spectra[group][channels] * spectra, self.fft_size, overwrite_x=True)


class Scan:
    """One window against all others, a group of blocks at a time."""

    def __init__(self, windows: Windows, query: int) -> None:
        self._windows, self.query = windows, query
        self._spectra = windows.spectra_of(windows.centered(np.array([query])))

    def candidates(self, group: int, usable: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """The `usable` windows apart from the query that may lie within `limit`, and their lower bounds."""
        windows = self._windows
        products = windows.products(self._spectra, group)
        return neighbors.lower_bounds(
            windows.blocks, usable, self.query, windows.block_groups[group].start, products, limit
        )


def greedy(windows: np.ndarray, scores: np.ndarray, length: int, k: int) -> np.ndarray:
    """The indexes of up to k ascending `windows`: the first of least score that overlaps none before it, and so on."""
    order = np.argsort(scores, kind="stable")
    return greedy_pick(windows, np.ones(len(windows), np.bool_), order, np.array([length - 1]), 0, max(k, 1), 1)[0]
