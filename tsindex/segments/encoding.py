"""Building a segment's codebook: from rows to vectors, to cells of near neighbours, to codes."""

import math
from collections.abc import Callable

import numpy as np
from xxhash import xxh3_128_intdigest

from tsindex.kernels import threads
from tsindex.kernels.codebook import BLOCK, CELL, FAN, FAR, LEAD, Codebook, encode_cell, shrink
from tsindex.segments.recipes import Builder, Source
from tsindex.store import samples
from tsindex.store.parts import Arrays, aligned
from tsindex.store.rows import Row


def stage_ends(size: int) -> np.ndarray:
    """16, 32, 48, 64, 96, 128, 192, ... up to `size`, which is rounded up to a multiple of 16."""
    width = -(-size // 16) * 16
    ends = {16, *(factor << power for power in range(4, 20) for factor in (2, 3))}
    return np.array([*sorted(end for end in ends if end < width), width], np.int64)


def shapes(slots: int, size: int) -> dict[str, tuple[type, tuple[int, ...]]]:
    """The type and shape of each stored array of a Codebook."""
    ends = stage_ends(size)
    width, blocks, cells = int(ends[-1]), -(-slots // BLOCK), -(-slots // CELL)
    box = (min(LEAD, width) + 1, 2, FAN)
    return {
        "codes": (np.uint8, (blocks, width // 4, BLOCK, 4)),
        "figures": (np.float32, (blocks, 3, BLOCK)),
        "tails": (np.uint8, (blocks, len(ends), BLOCK)),
        "centres": (np.float32, (cells, width)),
        "steps": (np.float32, (cells, len(ends))),
        "block_boxes": (np.float32, (cells, *box)),
        "cell_boxes": (np.float32, (-(-cells // FAN), *box)),
    }


def _split(lead: np.ndarray, order: np.ndarray, smallest: int) -> list[np.ndarray]:
    """Sort `order` in place by median splits on the widest coordinate, into runs of at most `smallest`."""
    if len(order) <= smallest:
        return [order]
    unit = CELL if len(order) > CELL else BLOCK
    middle = -(-len(order) // unit) // 2 * unit
    sample = lead[order[:: max(1, len(order) // 128)]]
    sample -= sample[0]
    spread = np.einsum("ij,ij->j", sample, sample) - sample.sum(axis=0) ** 2 / len(sample)
    order[:] = order[np.argpartition(lead[order, spread.argmax()], middle)]
    return _split(lead, order[:middle], smallest) + _split(lead, order[middle:], smallest)


class Encoder(Builder):
    """Codes the rows of one length. `condition` gives their compared values, and `transform` their vectors."""

    def __init__(
        self,
        source: Source,
        fits: np.ndarray,
        size: int,
        condition: Callable[[np.ndarray], np.ndarray],
        transform: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._source, self._fits, self._condition, self._transform = source, fits, condition, transform
        most = int(np.count_nonzero(fits[source.live]))
        self._vectors, self._sizes = np.empty((most, size), np.float32), np.empty((most, 3))
        self._origin: np.ndarray | None = None
        self._numbers: dict[int, int] = {}  # of the distinct vectors, by the 128-bit digest of their values
        self._number_of = np.full(len(fits), -1, np.int32)  # by position

    def feed(self, positions: np.ndarray, rows: list[Row]) -> None:
        fitting = np.flatnonzero(self._fits[positions])
        if len(fitting) < len(rows):
            positions, rows = positions[fitting], [rows[place] for place in fitting]
        for places, stack in samples.stacks(self._source.connection, rows):
            conditioned, numbers, before = self._condition(stack), self._numbers, len(self._numbers)
            found = [numbers.setdefault(xxh3_128_intdigest(row), len(numbers)) for row in conditioned]
            self._number_of[positions[places]] = found
            if len(numbers) - before < len(found):
                distinct, firsts = np.unique(found, return_index=True)
                conditioned = conditioned[firsts[distinct >= before]]
            if len(conditioned):
                vectors, new = self._transform(conditioned), slice(before, len(numbers))
                if self._origin is None:
                    self._origin = np.nan_to_num(
                        np.sort(vectors[:63], axis=0)[min(63, len(vectors)) // 2], posinf=0, neginf=0
                    )
                shrink(
                    vectors,
                    self._origin,
                    float((np.abs(self._origin) * 1e-14).sum()),
                    self._vectors[new],
                    self._sizes[new],
                )

    def finish(self) -> Arrays:
        count, size = len(self._numbers), self._vectors.shape[1]
        self._numbers.clear()
        vectors, (peaks, norms, errors) = self._vectors[:count], self._sizes[:count].T
        usual = np.sort(norms[(norms > 0) & (peaks < np.inf)])
        scale = 2.0 ** -min(900, max(-900, math.frexp(usual[len(usual) // 2])[1])) if len(usual) else 1.0
        with np.errstate(over="ignore", invalid="ignore"):
            tame = np.flatnonzero((norms + errors) * scale < FAR)
            floor = np.nan_to_num(np.delete(norms - errors, tame)).min(initial=np.inf)
            factors = (peaks * scale).astype(np.float32)[:, None]

        # Coordinates go by their mean share of a vector, which one huge row cannot sway.
        sample = vectors[tame[:: max(1, len(tame) // 4096)]]
        sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1)
        axes = np.argsort(-sample.var(axis=0), kind="stable") if len(tame) else np.arange(size)
        lead = np.empty((len(tame), min(LEAD, size)), np.float32)

        def take_lead(span: slice) -> None:
            np.multiply(vectors[tame[span]].take(axes[:LEAD], axis=1), factors[tame[span]], out=lead[span])

        threads.each(take_lead, threads.spans(len(tame), max(1, (1 << 18) // size)))
        order = np.arange(len(tame))
        cells = _split(lead, order, CELL) if len(tame) else []
        arrays = {name: aligned(shape, dtype) for name, (dtype, shape) in shapes(len(tame), size).items()}
        book = Codebook(**arrays, ends=stage_ends(size))
        for boxes in (book.block_boxes, book.cell_boxes):
            boxes[:, :, 0], boxes[:, :, 1] = np.inf, -np.inf

        def encode(cell: int) -> None:
            _split(lead, cells[cell], BLOCK)
            numbers = tame[cells[cell]]
            padded = np.zeros((len(numbers), book.ends[-1]), np.float32)
            np.multiply(vectors[numbers].take(axes, axis=1), factors[numbers], out=padded[:, :size])
            # Spikes stay out of the centre, or they would coarsen the codes of the whole cell.
            typical = norms[numbers] <= 4 * np.sort(norms[numbers])[len(numbers) // 2]
            book.centres[cell] = (padded if typical.all() else padded[typical]).mean(axis=0)
            encode_cell(book, cell, padded, errors[numbers] * scale)
            sides = book.cell_boxes[cell // FAN, :, :, cell % FAN]
            sides[:, 0], sides[:, 1] = (
                book.block_boxes[cell, :, 0].min(axis=1),
                book.block_boxes[cell, :, 1].max(axis=1),
            )

        threads.each(encode, range(len(cells)))
        slot_by_number = np.full(count + 1, -1, np.int32)  # the last entry answers for −1
        slot_by_number[tame[order]] = np.arange(len(tame))
        slot_of = slot_by_number[self._number_of]
        positions = np.argsort(slot_of, kind="stable")[np.count_nonzero(slot_of < 0) :]
        return arrays | {
            "axes": axes,
            "origin": np.zeros(size) if self._origin is None else self._origin,
            "scalars": np.array([scale, floor]),
            "positions": positions.astype(np.int32),
            "starts": np.searchsorted(slot_of[positions], np.arange(len(tame) + 1)).astype(np.int32),
        }
