"""8-bit codes for vectors, laid out for the sweep, and the kernel that writes them.

Vectors lie in *slots*. 64 slots are a *block* and 16 blocks are a *cell* of near neighbours. A vector is
coded as its cell's centre plus a residual, whose coordinate is `scale[slot] × step[cell, stage] × code`.
A *stage* is a run of coordinates; a block can be dropped at the end of any stage.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.lanes import absolute, convert, largest, load, maximum, nearest, splat, store, total
from tsindex.kernels.series import extremes, sum_of_squares

BLOCK, FAN = 64, 16
CELL = BLOCK * FAN
LEAD = 32  # coordinates in a bounding box. The norm of all the others is one more side of it
SCALE, NORM, ERROR = 0, 1, 2  # the figures of a slot; NORM is that of its decoded residual
FAR = 2.0**50  # in the codebook's scale; float32 squares of larger vectors could overflow
TINY = 1e-16  # float32 squares below its square vanish, so every error bound includes it


class Codebook(NamedTuple):
    codes: np.ndarray  # (blocks, width / 4, BLOCK, 4) uint8, each 128 above its value
    figures: np.ndarray  # (blocks, 3, BLOCK) float32
    tails: np.ndarray  # (blocks, stages, BLOCK) uint8: the norm after each stage, in 255ths of NORM, rounded up
    centres: np.ndarray  # (cells, width) float32
    steps: np.ndarray  # (cells, stages) float32
    block_boxes: np.ndarray  # (cells, lead + 1, 2, FAN) float32: low and high sides
    cell_boxes: np.ndarray  # (cells / FAN, lead + 1, 2, FAN) float32
    ends: np.ndarray  # (stages,) int64: multiples of 16, up to the width


@inner_kernel
def slack(width: int) -> float:
    """A bound on the relative rounding error of a float32 sum of squares or products, taken in 16 lanes."""
    return (width / 16 + 32) * 2.0**-22


@kernel
def shrink(vectors: np.ndarray, origin: np.ndarray, noise: float, out: np.ndarray, sizes: np.ndarray) -> None:
    """Take `origin` off float64 vectors and narrow them to float32, each on a scale of its own.

    `sizes` gets for each vector its largest coordinate, by which it was divided, then its norm, and then
    its error: that of narrowing, and the `noise` of a transform of values as large as the origin.
    """
    offset = np.empty(len(origin))
    for row in range(len(vectors)):
        vector = vectors[row]
        for axis in range(len(origin)):
            offset[axis] = vector[axis] - origin[axis]
        least, greatest = extremes(offset)
        peak = max(-least, greatest, 1e-300)
        for axis in range(len(origin)):
            offset[axis] *= 1 / peak
            out[row, axis] = offset[axis]
        norm = math.sqrt(sum_of_squares(offset)) * peak
        if not norm < math.inf:  # the transform overflowed
            peak = norm = math.inf
        sizes[row, 0], sizes[row, 1], sizes[row, 2] = peak, norm, 4e-7 * norm + noise + 1e-300


@inner_kernel
def _widen(boxes: np.ndarray, group: int, lane: int, side: int, low: float, high: float) -> None:
    boxes[group, side, 0, lane] = min(boxes[group, side, 0, lane], low)
    boxes[group, side, 1, lane] = max(boxes[group, side, 1, lane], high)


@kernel
def encode_cell(book: Codebook, cell: int, vectors: np.ndarray, errors: np.ndarray) -> None:
    """Code a cell's (slots, width) float32 vectors, which are within `errors` of the truth, around its centre."""
    codes, figures, tails, centres, steps, block_boxes, _, ends = book
    count, width = vectors.shape
    stages, lead, margin = len(ends), block_boxes.shape[1] - 1, slack(width)
    peaks = np.empty((count, stages + 1), np.float32)  # of each stage, and last of them all
    for slot in range(count):
        rest = splat(np.float32(0), 16)
        for axis in range(lead, width, 16):
            values = load(vectors, slot * width + axis, 16)
            rest += values * values
        for side in range(lead + 1):
            value = vectors[slot, side] if side < lead else math.sqrt(total(rest))
            error = errors[slot] + TINY + (0.0 if side < lead else margin * value)
            _widen(block_boxes, cell, slot // BLOCK, side, value - error, value + error)
        peak = np.float32(1e-30)
        for stage in range(stages):
            high = splat(np.float32(0), 16)
            for axis in range(ends[stage - 1] if stage else 0, ends[stage], 16):
                high = maximum(
                    high,
                    absolute(load(vectors, slot * width + axis, 16) - load(centres, cell * width + axis, 16)),
                )
            peaks[slot, stage] = largest(high)
            peak = max(peak, peaks[slot, stage])
        peaks[slot, stages] = peak
        for stage in range(stages):
            steps[cell, stage] = max(steps[cell, stage], peaks[slot, stage] / peak, np.float32(1e-4))

    letters = np.empty(16, np.uint8)
    quads, words = letters.view(np.uint32), codes.reshape(-1).view(np.uint32)
    after = np.empty(stages)
    for slot in range(count):
        block, lane = cell * FAN + slot // BLOCK, slot % BLOCK
        scale = peaks[slot, stages] / np.float32(127)
        missed, squares = splat(np.float32(0), 16), 0.0
        for stage in range(stages - 1, -1, -1):
            after[stage] = squares
            step = scale * steps[cell, stage]
            kept = splat(np.float32(0), 16)
            for axis in range(ends[stage - 1] if stage else 0, ends[stage], 16):
                residual = load(vectors, slot * width + axis, 16) - load(centres, cell * width + axis, 16)
                code = nearest(residual * (np.float32(1) / step))
                store(letters, 0, convert(convert(code, np.int32) + 128, np.uint8))
                for quad in range(4):
                    words[(block * (width // 4) + axis // 4 + quad) * BLOCK + lane] = quads[quad]
                decoded = code * step
                kept += decoded * decoded
                missed += (residual - decoded) * (residual - decoded)
            squares += total(kept)
        norm = math.sqrt(squares)
        figures[block, SCALE, lane], figures[block, NORM, lane] = scale, norm
        figures[block, ERROR, lane] = (math.sqrt(total(missed)) + errors[slot]) * (1 + margin) + margin * norm + TINY
        for stage in range(stages):
            tails[block, stage, lane] = min(255, math.ceil(255 * math.sqrt(after[stage] / max(squares, 1e-300))))


@kernel
def decode_lead(book: Codebook, out: np.ndarray) -> None:
    """The first stage of every slot, decoded into (slots, 16) float32."""
    codes, figures, _, centres, steps, _, _, _ = book
    for slot in range(len(out)):
        cell, block, lane = slot // CELL, slot // BLOCK, slot % BLOCK
        step = figures[block, SCALE, lane] * steps[cell, 0]
        for group in range(4):
            code = convert(
                convert(load(codes, ((block * codes.shape[1] + group) * BLOCK + lane) * 4, 4), np.int32) - 128,
                np.float32,
            )
            store(out, slot * 16 + 4 * group, load(centres, cell * centres.shape[1] + 4 * group, 4) + code * step)
