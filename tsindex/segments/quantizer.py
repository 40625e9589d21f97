"""Building a segment's quantised vectors: from rows to DFT vectors, to the leaves of a k-d tree, to codes."""

import math
from collections.abc import Callable

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.euclidean.quantizer import (
    BLOCK_SIZE,
    BOX_DIMS,
    LIST_BLOCKS,
    LIST_SIZE,
    MAX_NORM,
    QuantizedVectors,
    encode_list,
    to_float32,
)
from tsindex.segments.distinct import DistinctRows
from tsindex.segments.parts import Builder, RowBatch, SegmentRows
from tsindex.store.parts import Arrays, aligned

ORIGIN_ROWS = 63  # the origin is the median of this many leading vectors
AXES_ROWS = 4096  # about this many vectors decide the order of the coordinates


def level_ends(size: int) -> np.ndarray:
    """16, 32, 48, 64, 96, 128, 192, ... up to `size`, which is rounded up to a multiple of 16."""
    width = -(-size // 16) * 16
    ends = {16, *(factor << power for power in range(4, 20) for factor in (2, 3))}
    return np.array([*sorted(end for end in ends if end < width), width], np.int64)


def stored_arrays(slots: int, size: int) -> dict[str, tuple[type, tuple[int, ...]]]:
    """The type and shape of the fields of QuantizedVectors, in their order, under the names that the file uses."""
    ends = level_ends(size)
    width, blocks, lists = int(ends[-1]), -(-slots // BLOCK_SIZE), -(-slots // LIST_SIZE)
    box = (min(BOX_DIMS, width) + 1, 2, LIST_BLOCKS)
    return {
        "staged_codes": (np.uint8, (width // 16, blocks | 1, 4, BLOCK_SIZE, 4)),
        "figures": (np.float32, (blocks, 3, BLOCK_SIZE)),  # scale_norm_error
        "tails": (np.uint8, (blocks, len(ends), BLOCK_SIZE)),  # suffix_norms
        "centres": (np.float32, (lists, width)),
        "steps": (np.float32, (lists, len(ends))),
        "block_boxes": (np.float32, (lists, *box)),
        "cell_boxes": (np.float32, (-(-lists // LIST_BLOCKS), *box)),  # list_boxes
    }


def _kd_split(leading: np.ndarray, order: np.ndarray, leaf_size: int) -> list[np.ndarray]:
    """Sort `order` in place by median splits on the coordinate of most variance, and return the leaves as views."""
    if len(order) <= leaf_size:
        return [order]
    unit = LIST_SIZE if len(order) > LIST_SIZE else BLOCK_SIZE
    middle = -(-len(order) // unit) // 2 * unit
    sample = leading[order[:: max(1, len(order) // 128)]]
    sample -= sample[0]
    variances = np.einsum("ij,ij->j", sample, sample) - sample.sum(axis=0) ** 2 / len(sample)
    order[:] = order[np.argpartition(leading[order, variances.argmax()], middle)]
    return _kd_split(leading, order[:middle], leaf_size) + _kd_split(leading, order[middle:], leaf_size)


class Quantizer(Builder):
    """Codes the `included` rows. `transform` turns their preprocessed values into vectors of `size` coordinates."""

    def __init__(
        self,
        source: SegmentRows,
        channels: tuple[int, ...],
        included: np.ndarray,
        size: int,
        transform: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._distinct = DistinctRows(source, channels, included, drop_padding=False)
        self._transform = transform
        most = int(np.count_nonzero(included[source.live]))
        # By distinct row, as `to_float32` leaves them.
        self._vectors, self._sizes = np.empty((most, size), np.float32), np.empty((most, 3))
        self._origin = np.zeros(size)

    def add(self, batch: RowBatch) -> None:
        for first, values in self._distinct.add(batch):
            vectors = self._transform(values)
            if first == 0:
                median = np.sort(vectors[:ORIGIN_ROWS], axis=0)[min(ORIGIN_ROWS, len(vectors)) // 2]
                self._origin = np.nan_to_num(median, posinf=0, neginf=0)
            noise = float((np.abs(self._origin) * 1e-14).sum())
            new = slice(first, first + len(vectors))
            to_float32(vectors, self._origin, noise, self._vectors[new], self._sizes[new])

    def _order_axes(self, numbers: np.ndarray) -> np.ndarray:
        """The coordinates by their variance among vectors of norm 1, which one huge row cannot sway."""
        if not len(numbers):
            return np.arange(self._vectors.shape[1])
        sample = self._vectors[numbers[:: max(1, len(numbers) // AXES_ROWS)]]
        sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1)
        return np.argsort(-sample.var(axis=0), kind="stable")

    def finish(self) -> Arrays:
        count, size = len(self._distinct), self._vectors.shape[1]
        number_of = self._distinct.number_of
        del self._distinct  # its digests take as much memory as the codes will
        vectors = self._vectors[:count]
        peaks, norms, errors = self._sizes[:count].T

        # A power of two brings the median norm near 1. Vectors that float32 then cannot square are outliers.
        usual = np.sort(norms[(norms > 0) & (peaks < np.inf)])
        scale = 2.0 ** -min(900, max(-900, math.frexp(usual[len(usual) // 2])[1])) if len(usual) else 1.0
        with np.errstate(over="ignore", invalid="ignore"):
            coded = np.flatnonzero((norms + errors) * scale < MAX_NORM)
            min_outlier_norm = np.nan_to_num(np.delete(norms - errors, coded)).min(initial=np.inf)
            factors = (peaks * scale).astype(np.float32)[:, None]

        axes = self._order_axes(coded)
        leading = np.empty((len(coded), min(BOX_DIMS, size)), np.float32)

        def take_leading(span: slice) -> None:
            np.multiply(vectors[coded[span]].take(axes[:BOX_DIMS], axis=1), factors[coded[span]], out=leading[span])

        threads.run(take_leading, threads.spans(len(coded), (1 << 18) // size))
        order = np.arange(len(coded))
        lists = _kd_split(leading, order, LIST_SIZE) if len(coded) else []

        arrays = {name: aligned(shape, dtype) for name, (dtype, shape) in stored_arrays(len(coded), size).items()}
        quantized = QuantizedVectors(*arrays.values(), level_ends=level_ends(size))  # type: ignore[misc]
        for boxes in (quantized.block_boxes, quantized.list_boxes):
            boxes[:, :, 0], boxes[:, :, 1] = np.inf, -np.inf

        def encode(list_no: int) -> None:
            _kd_split(leading, lists[list_no], BLOCK_SIZE)
            numbers = coded[lists[list_no]]
            padded = np.zeros((len(numbers), quantized.level_ends[-1]), np.float32)
            np.multiply(vectors[numbers].take(axes, axis=1), factors[numbers], out=padded[:, :size])
            # Spikes stay out of the centroid, or they would coarsen the codes of the whole list.
            typical = norms[numbers] <= 4 * np.sort(norms[numbers])[len(numbers) // 2]
            quantized.centroids[list_no] = (padded if typical.all() else padded[typical]).mean(axis=0)
            encode_list(quantized, list_no, padded, errors[numbers] * scale)
            box = quantized.list_boxes[list_no // LIST_BLOCKS, :, :, list_no % LIST_BLOCKS]
            box[:, 0] = quantized.block_boxes[list_no, :, 0].min(axis=1)
            box[:, 1] = quantized.block_boxes[list_no, :, 1].max(axis=1)

        threads.run(encode, range(len(lists)))
        slot_by_number = np.full(count + 1, -1, np.int32)  # the last entry answers for −1
        slot_by_number[coded[order]] = np.arange(len(coded))
        slot_of = slot_by_number[number_of]
        positions = np.argsort(slot_of, kind="stable")[np.count_nonzero(slot_of < 0) :]
        return arrays | {
            "axes": axes,
            "origin": self._origin,
            "scalars": np.array([scale, min_outlier_norm]),
            "positions": positions.astype(np.int32),
            "starts": np.searchsorted(slot_of[positions], np.arange(len(coded) + 1)).astype(np.int32),
        }
