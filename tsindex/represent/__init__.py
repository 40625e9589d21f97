"""Reductions of a series, as plain functions on one series or on a matrix of rows.

Kernels, faiss and scipy load inside the functions that need them. The name `sax` is the function; reach its
module with `from tsindex.represent.sax import ...`.
"""

from tsindex.represent.fourier import PiecewiseSpectrum, Spectrum, dft, piecewise_dft
from tsindex.represent.linear import Lines, pla
from tsindex.represent.sax import breakpoints, inverse_paa, inverse_sax, mindist, paa, sax, znormalize
from tsindex.represent.shapes import Shapes

__all__ = [
    "Lines", "PiecewiseSpectrum", "Shapes", "Spectrum", "breakpoints", "dft", "inverse_paa", "inverse_sax",
    "mindist", "paa", "piecewise_dft", "pla", "sax", "znormalize",
]  # fmt: skip
