"""The ways in which a function becomes a kernel.

numba's cache notices a change to a kernel's own file alone. After editing a function that kernels in other
files call, delete the cached `*.nbi` files.
"""

from collections.abc import Callable
from typing import Any

import numba


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with IEEE arithmetic in the order written."""
    return _compile(function, fastmath=False)


def inner_kernel(function: Callable[..., Any], inline: bool = False) -> Any:
    """A kernel that only kernels call, and that allocates nothing: its arrays need no reference counts."""
    hidden: dict[str, Any] = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(nogil=True, error_model="numpy", forceinline=inline, **hidden)(function)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """An inner kernel that becomes part of its caller, so that lanes stay in registers."""
    return inner_kernel(function, inline=True)


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """Compile with leave to reorder and fuse arithmetic, so that sums vectorise. NaN and inf still hold."""
    return _compile(function, fastmath={"reassoc", "contract"})
