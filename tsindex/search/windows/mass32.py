"""The quick Euclidean bounds: MASS in float32, for several queries at once. Nothing is cached for a length."""

import math
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.windows import fft, mass32
from tsindex.kernels.windows.mass32 import BLOCKS, Queries, Workspace
from tsindex.represent import preprocess
from tsindex.search.candidates import ThreadHeaps
from tsindex.search.windows.scanner import BatchBounder, BatchBounds, Request
from tsindex.search.windows.tiles import Tile
from tsindex.store.parts import aligned

if TYPE_CHECKING:
    from tsindex.search.windows.euclidean import EuclideanScanner

MAX_LENGTH = 1 << 14  # a longer window differs so little from its neighbours that float32 confuses them
MAX_VALUES = 1 << 19  # and so does a window with more values over all its channels
MIN_SIZE = 256  # of an FFT
MAX_QUERIES = 16  # in one call of the kernel, each of which may list every window of the tile
MAX_HEAP = 4096  # with a larger k the kernel keeps no threshold of its own
PADDING = 2 * MAX_LENGTH  # the largest FFT


class Float32Samples(NamedTuple):
    """Channels of a tile as (values − center) / unit. Where windows are normalised, each sequence has its own scale."""

    samples: np.ndarray  # (channels, size + padding)
    centers: np.ndarray
    unit: float


def _float32_samples(tile: Tile, channels: tuple[int, ...], normalize: bool) -> Float32Samples:
    values = tile.values(keep=False)
    samples = np.empty((len(channels), tile.size + _largest_size(tile.reader.overlap)), np.float32)
    samples[:, tile.size :] = 0
    if normalize:
        exact_type = np.result_type(values.dtype, np.float32)
        for column, out in zip(channels, samples, strict=True):
            threads.check_cancelled()
            series = np.require(values[:, column], exact_type, ["C", "A", "W"])
            mass32.each_to_float32(series, tile.layout.starts, out, out.view(np.int32))
        return Float32Samples(samples, np.zeros(len(channels)), 1.0)
    scales = np.array([mass32.robust_scale(tile.channel(column)) for column in channels])
    unit = float(scales[:, 1].max())
    for column, center, out in zip(channels, scales[:, 0], samples, strict=True):
        mass32.to_float32(tile.channel(column), center, unit, out, out.view(np.int32))
    return Float32Samples(samples, scales[:, 0], unit)


def _largest_size(overlap: int) -> int:
    return max(MIN_SIZE, min(2 * overlap, PADDING))


def _fft_size(length: int, overlap: int) -> int:
    """6 lengths waste little on the overlap of blocks. Past 1,024 points, staying in the cache counts for more."""
    size = max(min(1 << (6 * length - 1).bit_length(), 1024), 1 << (2 * length - 1).bit_length())
    return min(max(MIN_SIZE, size), _largest_size(overlap))


def _block_starts(runs: np.ndarray, hop: int) -> np.ndarray:
    """Ascending starts of blocks of `hop` windows that cover some runs, which may overlap."""
    if len(runs) == 1:
        return np.arange(runs.item(0), runs.item(1), hop)
    origin = runs[:, 0].min()
    firsts, stops = (runs[:, 0] - origin) // hop, (runs[:, 1] - origin - 1) // hop + 1
    open_runs = np.bincount(firsts, minlength=stops.max() + 1) - np.bincount(stops)
    return origin + hop * np.flatnonzero(open_runs.cumsum())


class _Group:
    """Scanners that share the FFTs of the samples. Those of equal length also share the windows' moments."""

    def __init__(self, scanners: list["EuclideanScanner"], indexes: list[int], size: int, spacings: list[int]) -> None:
        self.indexes, self.channels, self.normalize = indexes, scanners[0].channels, scanners[0].normalize
        self.twiddles, frequencies = fft.tables(size)
        spectra = np.empty((len(scanners), len(self.channels), size), np.complex64)
        for spectrum, scanner in zip(spectra, scanners, strict=True):
            normalized = preprocess.preprocess(scanner.query.T[None], None, True)[0]
            spectrum[:] = np.fft.ifft(normalized / math.sqrt(scanner.length), size)[:, frequencies]
        lengths = np.array([scanner.length for scanner in scanners])
        self.hop = size - int(lengths.max()) + 1
        self._means, self._deviations = np.array([scanner.moments for scanner in scanners]).transpose(2, 0, 1).copy()
        self._queries = Queries(
            spectra.view(np.float32).reshape(*spectra.shape, 2), lengths, self._means, self._deviations,
            np.sqrt(2.0 * lengths), np.empty(0), np.array([scanner.flat_distance() for scanner in scanners]),
            np.array(spacings), np.array(indexes), np.empty(0), np.empty(0), self.normalize,
        )  # fmt: skip

    def queries(self, samples: Float32Samples, requests: list[Request]) -> Queries:
        runs = [request.runs for request in requests]
        queries = self._queries._replace(
            max_distances=np.array([request.threshold for request in requests]),
            runs=runs[0] if len(runs) == 1 else np.concatenate(runs),
            first_runs=np.array([0, *map(len, runs)]).cumsum(),
        )
        if self.normalize:
            return queries
        with np.errstate(over="ignore", invalid="ignore"):
            return queries._replace(
                means=(self._means * 0.5 - samples.centers * 0.5) / (samples.unit * 0.5),
                norms=self._deviations / samples.unit * np.sqrt(queries.lengths)[:, None],
                scales=np.full(len(requests), samples.unit),
            )


class Mass32(BatchBounder):
    def __init__(self, scanners: dict[int, "EuclideanScanner"], k: int, spacings: list[int], overlap: int) -> None:
        self._scanners = scanners
        self._heaps = ThreadHeaps(np.full(len(spacings), math.inf), k if k <= MAX_HEAP else 0)
        self._workspaces: dict[int, Workspace] = {}  # by thread
        alike = defaultdict(list)
        for index, scanner in sorted(scanners.items(), key=lambda item: item[1].length):
            alike[_fft_size(scanner.length, overlap), scanner.channels].append(index)
        self._groups = []
        for (size, channels), indexes in alike.items():
            for span in threads.spans(len(indexes), MAX_QUERIES if len(channels) == 1 else 1):
                own = indexes[span]
                self._groups.append(
                    _Group([scanners[index] for index in own], own, size, [spacings[index] for index in own])
                )

    def _workspace(self, group: _Group) -> Workspace:
        if (thread := threading.get_ident()) not in self._workspaces:
            size = 4 * max(len(group.twiddles) for group in self._groups)
            # The odd length keeps the arrays' lanes out of the same sets of the processor's cache.
            samples, *others = aligned((8, (size + 5) * BLOCKS), np.float32, np.empty)
            self._workspaces[thread] = Workspace._make([samples, samples.view(np.int32), *others])
        samples, bits, spectra, products, norms, means, lower, upper, blocks = self._workspaces[thread]
        if len(group.indexes) == 1:
            products = spectra
        if len(group.channels) == 1:
            lower, upper = products, norms if len(group.indexes) == 1 else upper
        return Workspace(samples, bits, spectra, products, norms, means, lower, upper, blocks)

    def __call__(self, tile: Tile, requests: list[Request]) -> dict[int, BatchBounds]:
        batch_bounds = {}
        for group in self._groups:
            threads.check_cancelled()
            found = self._bound(tile, group, [requests[index] for index in group.indexes])
            if len(group.indexes) > 1:
                found = found.take(found["query"].argsort(kind="stable"))
            cuts = found["query"].searchsorted(np.arange(len(group.indexes) + 1)).tolist()
            offsets, lower, upper = found["offset"], found["lower"], found["upper"]
            thresholds = self._heaps.thresholds.tolist()
            for index, own in zip(group.indexes, map(slice, cuts, cuts[1:]), strict=True):
                least = min(thresholds[index], requests[index].threshold)
                bounds = self._scanners[index].refined(tile, offsets[own], lower[own], upper[own], least)
                batch_bounds[index] = BatchBounds(*bounds, thresholds[index])
        return batch_bounds

    def _bound(self, tile: Tile, group: _Group, requests: list[Request]) -> np.ndarray:
        if not any(len(request.runs) for request in requests):
            return np.empty(0, mass32.WINDOW)
        key = group.channels, group.normalize
        samples = tile.cached(("float32", *key), lambda: _float32_samples(tile, *key))
        queries = group.queries(samples, requests)
        starts, stop = _block_starts(queries.runs, group.hop), tile.layout.windows_stop
        return mass32.bound_windows(
            samples.samples, starts, stop, queries, group.twiddles, self._workspace(group), self._heaps.mine()
        )
