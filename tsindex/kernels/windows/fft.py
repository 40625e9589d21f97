"""Complex FFTs in float32, of WIDTH signals at once: one to a lane, so that no butterfly needs a shuffle.

A point is WIDTH real parts and then WIDTH imaginary parts. Sizes are powers of two. The forward transform decimates in
frequency and leaves its points in bit-reversed order, and the inverse takes them so (Gentleman and Sande 1966). Two
radix-2 stages make one pass.
"""

from functools import lru_cache

import numpy as np

from tsindex.kernels.compiler import inlined_kernel, inner_kernel
from tsindex.kernels.simd import load, store

WIDTH = 16
POINT = 2 * WIDTH
CACHED_POINTS = 256  # a part of this size fits the first-level cache, and is taken through all of its passes at once


@lru_cache(maxsize=16)
def tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The twiddle factors, as (size / 4, 6) float32 for w, w² and w³, and the frequency of each point."""
    twiddles = np.exp(-2j * np.pi / size * np.outer(np.arange(size // 4), [1, 2, 3])).astype(np.complex64)
    frequencies = np.zeros(1, np.int64)
    while len(frequencies) < size:
        frequencies = np.concatenate([2 * frequencies, 2 * frequencies + 1])
    return twiddles.view(np.float32), frequencies


@inlined_kernel
def _point(points: np.ndarray, index: int) -> tuple:
    return load(points, index * POINT, WIDTH), load(points, index * POINT + WIDTH, WIDTH)


@inlined_kernel
def _put(points: np.ndarray, index: int, value: tuple) -> None:
    store(points, index * POINT, value[0])
    store(points, index * POINT + WIDTH, value[1])


@inlined_kernel
def _times(value: tuple, real: float, imaginary: float) -> tuple:
    return value[0] * real - value[1] * imaginary, value[0] * imaginary + value[1] * real


@inlined_kernel
def _sum_and_difference(left: tuple, right: tuple) -> tuple:
    return (left[0] + right[0], left[1] + right[1]), (left[0] - right[0], left[1] - right[1])


@inner_kernel
def _forward_pass(points: np.ndarray, start: int, stop: int, span: int, twiddles: np.ndarray) -> None:
    quarter, stride = span // 4, 4 * len(twiddles) // span
    for first in range(start, stop, span):
        for index in range(quarter):
            at, row = first + index, np.uint64(index * stride)
            even_sum, even = _sum_and_difference(_point(points, at), _point(points, at + 2 * quarter))
            odd_sum, odd = _sum_and_difference(_point(points, at + quarter), _point(points, at + 3 * quarter))
            zeroth, second = _sum_and_difference(even_sum, odd_sum)
            _put(points, at, zeroth)
            _put(points, at + quarter, _times(second, twiddles[row, 2], twiddles[row, 3]))
            _put(
                points,
                at + 2 * quarter,
                _times((even[0] + odd[1], even[1] - odd[0]), twiddles[row, 0], twiddles[row, 1]),
            )
            _put(
                points,
                at + 3 * quarter,
                _times((even[0] - odd[1], even[1] + odd[0]), twiddles[row, 4], twiddles[row, 5]),
            )


@inner_kernel
def _inverse_pass(points: np.ndarray, start: int, stop: int, span: int, twiddles: np.ndarray) -> None:
    quarter, stride = span // 4, 4 * len(twiddles) // span
    for first in range(start, stop, span):
        for index in range(quarter):
            at, row = first + index, np.uint64(index * stride)
            second = _times(_point(points, at + quarter), twiddles[row, 2], -twiddles[row, 3])
            one = _times(_point(points, at + 2 * quarter), twiddles[row, 0], -twiddles[row, 1])
            third = _times(_point(points, at + 3 * quarter), twiddles[row, 4], -twiddles[row, 5])
            even_sum, even = _sum_and_difference(_point(points, at), second)
            odd_sum, odd = _sum_and_difference(one, third)
            zeroth, half = _sum_and_difference(even_sum, odd_sum)
            _put(points, at, zeroth)
            _put(points, at + quarter, (even[0] - odd[1], even[1] + odd[0]))
            _put(points, at + 2 * quarter, half)
            _put(points, at + 3 * quarter, (even[0] + odd[1], even[1] - odd[0]))


@inner_kernel
def _part_size(size: int) -> int:
    while size > CACHED_POINTS:
        size //= 4
    return size


@inner_kernel
def forward(points: np.ndarray, twiddles: np.ndarray) -> None:
    """Transform in place, all but a last radix-2 stage where the size is no power of 4. `convolve` makes that one."""
    size = 4 * len(twiddles)
    part = _part_size(size)
    for start in range(0, size, part):
        span = size
        while span >= 4:
            if start % span == 0:
                _forward_pass(points, start, start + max(span, part), span, twiddles)
            span //= 4


@inner_kernel
def convolve(points: np.ndarray, factors: np.ndarray, twiddles: np.ndarray, out: np.ndarray) -> None:
    """Multiply what `forward` gave by (size, 2) `factors`, and transform that back without dividing by the size."""
    size = 4 * len(twiddles)
    part, has_radix_2 = _part_size(size), size & 0x55555555 == 0
    for start in range(0, size, part):
        for index in range(start, start + part, 2):
            even, odd = _point(points, index), _point(points, index + 1)
            if has_radix_2:
                even, odd = _sum_and_difference(even, odd)
            even = _times(even, factors[np.uint64(index), 0], factors[np.uint64(index), 1])
            odd = _times(odd, factors[np.uint64(index + 1), 0], factors[np.uint64(index + 1), 1])
            if has_radix_2:
                even, odd = _sum_and_difference(even, odd)
            _put(out, index, even)
            _put(out, index + 1, odd)
        span, stop = 8 if has_radix_2 else 4, start + part
        while span <= size and stop % span == 0:
            _inverse_pass(out, stop - max(span, part), stop, span, twiddles)
            span *= 4
