"""The ways in which a function becomes a kernel."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import types
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

from tsindex.kernels.disk_cache import DiskCache

_dispatch = CPUDispatcher.__call__  # quicker than `super()`


class _Kernel(CPUDispatcher):
    def __call__(self, *arguments: Any) -> Any:
        try:
            return _dispatch(self, *arguments)
        except SystemError as error:
            # Ctrl-C during a kernel takes effect while numba converts the result, which numba does not expect.
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return _Kernel(function, targetoptions=options)


def cache_folder() -> str | None:
    """Where compiled kernels are kept, or None if no folder is writable."""
    try:
        return os.path.dirname(DiskCache(cache_folder).cache_path)
    except RuntimeError:
        return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with IEEE arithmetic in the order written."""
    compiled = _compile(function, _nrt=True, fastmath=False)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = DiskCache(function)
    return compiled


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that only kernels call, and that allocates nothing: its arrays need no reference counts.

    It has no entry point for Python, so a call from there crashes.
    """
    return _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=False)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """An inner kernel that becomes part of its caller, so that lanes stay in registers."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """An inner kernel with leave to reorder and fuse arithmetic, so that sums vectorise. NaN and inf still hold."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False, fastmath={"reassoc", "contract"})


def _without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
        return array._getvalue()
    if isinstance(kind, types.BaseTuple):
        members: Any = kind
        for index, member in enumerate(members):
            item = _without_owners(context, builder, member, builder.extract_value(value, index))
            value = builder.insert_value(value, item, index)
    return value


def _borrowed(_: Any, kind: Any) -> Any:
    """In a kernel, a tuple of arrays without their reference counts, which threads would contend for."""
    return kind(kind), lambda context, builder, _, values: _without_owners(context, builder, kind, values[0])


borrowed: Any = intrinsic(_borrowed)
