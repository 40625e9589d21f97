"""Choosing the strongest coefficients of spectra."""

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import bits, largest, load, lowest_bit, maximum
from tsindex.kernels.series import extremes, unit_scale


@kernel
def energies(parts: np.ndarray, out: np.ndarray) -> None:
    """Squared magnitudes of finite coefficients, given as (rows, 2 × count) real and imaginary parts.

    Each row is scaled so that its squares neither overflow nor vanish. Further columns of `out` get -1.
    """
    count = parts.shape[1] // 2
    for row in range(len(parts)):
        least, greatest = extremes(parts[row])
        scale = unit_scale(max(-least, greatest))
        for place in range(count):
            real, imaginary = parts[row, 2 * place] * scale, parts[row, 2 * place + 1] * scale
            out[row, place] = real * real + imaginary * imaginary
        for spare in range(count, out.shape[1]):
            out[row, spare] = -1.0


@kernel
def take_largest(values: np.ndarray, places: np.ndarray) -> None:
    """Fill each row of `places` with the columns of that row's largest values, the earliest of equals first.

    `values` has a multiple of 8 columns and is used up. One pass for each place, so for few places only.
    """
    width = values.shape[1]
    for row in range(len(values)):
        start = row * width
        for rank in range(places.shape[1]):
            high = load(values, start, 8)
            for block in range(8, width, 8):
                high = maximum(high, load(values, start + block, 8))
            best, found = largest(high), 0
            for block in range(width - 8, -1, -8):
                equal = bits(load(values, start + block, 8) == best)
                found = block + lowest_bit(equal) if equal else found
            places[row, rank] = found
            values[row, found] = -1.0
