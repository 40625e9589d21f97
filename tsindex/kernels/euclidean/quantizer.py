"""Scalar quantisation of residuals to 8 bits, as in faiss's IVF-SQ8, with the error of each vector kept.

A *slot* holds one distinct vector. 64 slots are a *block*, and 16 blocks are an *inverted list* of near neighbours.
A vector is coded as its list's centroid plus a residual, whose coordinate is `scale[slot] × step[list, level] × code`.
A *level* is a run of coordinates. As in faiss's Panorama, a block can be pruned after any level.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel, kernel
from tsindex.kernels.series import extremes, sum_of_squares
from tsindex.kernels.simd import absolute, convert, largest, load, maximum, rint, splat, store, total

BLOCK_SIZE = 64
LIST_BLOCKS = 16  # blocks in a list, and lists in a group of bounding boxes: one to each vector lane
LIST_SIZE = BLOCK_SIZE * LIST_BLOCKS
BOX_DIMS = 32  # coordinates in a bounding box. The norm of all the others is one more dimension of it
SCALE, NORM, ERROR = 0, 1, 2  # in `scale_norm_error`; NORM is that of the decoded residual
MAX_NORM = 2.0**50  # in a segment's scale; float32 squares of larger vectors could overflow
MIN_ERROR = 1e-16  # float32 squares below its square vanish, so every error bound includes it


class QuantizedVectors(NamedTuple):
    """`width` is the number of coordinates, rounded up to a multiple of 16."""

    codes: np.ndarray  # (width / 16, blocks | 1, 4, BLOCK_SIZE, 4) uint8, each 128 above its value
    scale_norm_error: np.ndarray  # (blocks, 3, BLOCK_SIZE) float32
    suffix_norms: np.ndarray  # (blocks, levels, BLOCK_SIZE) uint8: of the later levels, in 255ths of NORM, rounded up
    centroids: np.ndarray  # (lists, width) float32
    steps: np.ndarray  # (lists, levels) float32
    block_boxes: np.ndarray  # (lists, box dimensions + 1, 2, LIST_BLOCKS) float32: the low and the high sides
    list_boxes: np.ndarray  # (lists / LIST_BLOCKS, box dimensions + 1, 2, LIST_BLOCKS) float32
    level_ends: np.ndarray  # (levels,) int64: multiples of 16, up to the width


@inner_kernel
def sum_rounding(width: int) -> float:
    """A bound on the relative rounding error of a float32 sum of squares or products, taken in 16 lanes."""
    return (width / 16 + 32) * 2.0**-22


@inlined_kernel
def code_offset(codes: np.ndarray, block: int, axis: int) -> int:
    """The flat index of a block's 16 coordinates from `axis`, which is a multiple of 16.

    Most blocks are pruned early, so like coordinates of all blocks lie together. An odd count of blocks keeps one
    block's pieces in different sets of the processor's cache.
    """
    return (axis * codes.shape[1] + 16 * block) * BLOCK_SIZE


@kernel
def to_float32(vectors: np.ndarray, origin: np.ndarray, noise: float, out: np.ndarray, sizes: np.ndarray) -> None:
    """Subtract `origin` from float64 vectors and narrow them to float32, each on a scale of its own.

    `sizes` is (vectors, 3). It gets each vector's largest coordinate, by which it was divided, then its norm, and
    then its error: that of narrowing, plus the `noise` of a transform of values as large as the origin.
    """
    centered = np.empty(len(origin))
    for row in range(len(vectors)):
        vector = vectors[row]
        for axis in range(len(origin)):
            centered[axis] = vector[axis] - origin[axis]
        least, greatest = extremes(centered)
        peak = max(-least, greatest, 1e-300)
        for axis in range(len(origin)):
            centered[axis] *= 1 / peak
            out[row, axis] = centered[axis]
        norm = math.sqrt(sum_of_squares(centered)) * peak
        if not norm < math.inf:  # the transform overflowed
            peak = norm = math.inf
        sizes[row, 0], sizes[row, 1], sizes[row, 2] = peak, norm, 4e-7 * norm + noise + 1e-300


@inner_kernel
def _fit_boxes(quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, errors: np.ndarray) -> None:
    """Widen the box of each block of a list around its vectors and their errors."""
    boxes, width = quantized.block_boxes, vectors.shape[1]
    dims, rounding = boxes.shape[1] - 1, sum_rounding(width)
    for slot in range(len(vectors)):
        suffix = splat(np.float32(0), 16)
        for axis in range(dims, width, 16):
            values = load(vectors, slot * width + axis, 16)
            suffix += values * values
        block = slot // BLOCK_SIZE
        for dim in range(dims + 1):
            value = vectors[slot, dim] if dim < dims else math.sqrt(total(suffix))
            error = errors[slot] + MIN_ERROR + (0.0 if dim < dims else rounding * value)
            boxes[list_no, dim, 0, block] = min(boxes[list_no, dim, 0, block], value - error)
            boxes[list_no, dim, 1, block] = max(boxes[list_no, dim, 1, block], value + error)


@inner_kernel
def _fit_steps(quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, peaks: np.ndarray) -> None:
    """Set a list's steps. `peaks` gets each residual's largest coordinate: in each level, and last in all."""
    centroids, steps, ends, width = quantized.centroids, quantized.steps, quantized.level_ends, vectors.shape[1]
    for slot in range(len(vectors)):
        peak = np.float32(1e-30)
        for level in range(len(ends)):
            high = splat(np.float32(0), 16)
            for axis in range(ends[level - 1] if level else 0, ends[level], 16):
                residual = load(vectors, slot * width + axis, 16) - load(centroids, list_no * width + axis, 16)
                high = maximum(high, absolute(residual))
            peaks[slot, level] = largest(high)
            peak = max(peak, peaks[slot, level])
        peaks[slot, len(ends)] = peak
        for level in range(len(ends)):
            steps[list_no, level] = max(steps[list_no, level], peaks[slot, level] / peak, np.float32(1e-4))


@kernel
def encode_list(quantized: QuantizedVectors, list_no: int, vectors: np.ndarray, errors: np.ndarray) -> None:
    """Code a list's (slots, width) float32 vectors, which are within `errors` of the truth. Its centroid is set."""
    codes, scale_norm_error, suffix_norms, centroids, steps, _, _, ends = quantized
    count, width = vectors.shape
    levels, rounding = len(ends), sum_rounding(width)
    peaks = np.empty((count, levels + 1), np.float32)
    _fit_boxes(quantized, list_no, vectors, errors)
    _fit_steps(quantized, list_no, vectors, peaks)

    sixteen_codes = np.empty(16, np.uint8)
    source_quads, target_quads = sixteen_codes.view(np.uint32), codes.reshape(-1).view(np.uint32)
    suffix_squares = np.empty(levels)
    for slot in range(count):
        block, lane = list_no * LIST_BLOCKS + slot // BLOCK_SIZE, slot % BLOCK_SIZE
        scale = peaks[slot, levels] / np.float32(127)
        error_squares, squares = splat(np.float32(0), 16), 0.0
        for level in range(levels - 1, -1, -1):
            suffix_squares[level] = squares
            step = scale * steps[list_no, level]
            level_squares = splat(np.float32(0), 16)
            for axis in range(ends[level - 1] if level else 0, ends[level], 16):
                residual = load(vectors, slot * width + axis, 16) - load(centroids, list_no * width + axis, 16)
                code = rint(residual * (np.float32(1) / step))
                store(sixteen_codes, 0, convert(convert(code, np.int32) + 128, np.uint8))
                for quad in range(4):
                    target_quads[code_offset(codes, block, axis) // 4 + quad * BLOCK_SIZE + lane] = source_quads[quad]
                decoded = code * step
                level_squares += decoded * decoded
                error_squares += (residual - decoded) * (residual - decoded)
            squares += total(level_squares)
        norm = math.sqrt(squares)
        error = (math.sqrt(total(error_squares)) + errors[slot]) * (1 + rounding) + rounding * norm + MIN_ERROR
        scale_norm_error[block, SCALE, lane] = scale
        scale_norm_error[block, NORM, lane] = norm
        scale_norm_error[block, ERROR, lane] = error
        for level in range(levels):
            share = math.sqrt(suffix_squares[level] / max(squares, 1e-300))
            suffix_norms[block, level, lane] = min(255, math.ceil(255 * share))
