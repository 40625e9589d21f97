"""Lp norms for any p from 1 to infinity: nearly in float32 lanes, and exactly in float64."""

import math
from typing import Any

import numpy as np
from numba import types

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD
from tsindex.kernels.lanes import Lanes, convert, load, maximum, minimum, nearest, primitive, splat, total
from tsindex.kernels.series import extremes, sum_of

FLAT_POWER = 1e7  # from here on, the largest gap is within `rounding` of the norm


@primitive
def _same_bits(typing: Any, lanes: Any) -> Any:
    """float32 lanes as int32, or the other way."""
    result = Lanes(types.int32 if lanes.dtype == types.float32 else types.float32, lanes.count)
    return result(lanes), lambda context, builder, s, values: builder.bitcast(values[0], context.get_value_type(result))


@inner_kernel
def _power(ratios, p: float):  # type: ignore[no-untyped-def]
    """Lanes from 0 to 1 raised to p, as 2 ** (p × log2). The logarithm is within 2e-5, and the rest within 4e-6."""
    pattern = _same_bits(ratios)
    mantissas = _same_bits(pattern & 0x7FFFFF | 0x3F800000)
    odd = (mantissas - 1) / (mantissas + 1)
    even = odd * odd
    logarithms = odd * (2.8853901 + even * (0.9617967 + even * (0.5770780 + even * 0.4121986)))
    exponents = maximum(minimum((logarithms + convert((pattern >> 23) - 127, np.float32)) * p, 0), -100)
    whole = nearest(exponents)
    part = (exponents - whole) * math.log(2)
    series = 1 + part * (1 + part * (1 / 2 + part * (1 / 6 + part * (1 / 24 + part * (1 / 120)))))
    return series * _same_bits(convert(whole, np.int32) + 127 << 23)


@inner_kernel
def rounding(count: int) -> float:
    """The relative error of a float32 norm of `count` gaps."""
    return 3e-5 + 2e-8 * count


@inner_kernel
def norm(gaps: np.ndarray, most: float, p: float) -> float:
    """The Lp norm of float32 gaps from 0 to `most`, whose count is a multiple of PAD, for p below FLAT_POWER."""
    if most < 1e-30:
        return most
    sums = splat(np.float32(0), PAD)
    whole = int(p) if p <= 8 and p == int(p) else 0
    for place in range(0, len(gaps), PAD):
        powers = ratios = load(gaps, place, PAD) * (1 / most)
        for _ in range(1, whole):
            powers *= ratios
        sums += powers if whole else _power(ratios, p)
    return most * math.exp(math.log(max(1.0, total(sums))) / p)


@kernel
def lp_rows(query: np.ndarray, rows: np.ndarray, p: float) -> np.ndarray:
    """The Lp distance from a flat query to each row, at any scale that float64 can hold."""
    distances, gaps = np.empty(len(rows)), np.empty(len(query))
    for row in range(len(rows)):
        for place in range(len(query)):
            gaps[place] = abs(rows[row, place] - query[place])
        most = extremes(gaps)[1]
        if p == 1:
            distances[row] = sum_of(gaps)
        elif p == math.inf or most == 0 or most == math.inf:
            distances[row] = most
        else:
            # A power of two changes no digit, so whole numbers give what the plain formula does, and ties tie.
            # For a large p, only the largest gap itself keeps the powers in range.
            unit = math.ldexp(1.0, math.frexp(most)[1] - 1) if p <= 900 else most
            if abs(math.log2(most)) * p < 900:
                unit = 1.0
            for place in range(len(query)):
                gaps[place] = (gaps[place] / unit) ** p
            distances[row] = sum_of(gaps) ** (1 / p) * unit
    return distances
