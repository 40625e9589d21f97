"""The one pool of threads on which kernels run. Kernels release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def count() -> int:
    """Threads that one call may use: TSINDEX_THREADS, else OMP_NUM_THREADS, else every usable core."""
    for name in ("TSINDEX_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return max(1, int(os.environ[name]))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, count() - 1), "tsindex")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on the calling thread and as many others as are free.

    The caller works too, so nested and concurrent calls cannot deadlock. After an error or Ctrl-C no
    further item starts: keep items short.
    """
    others = min(count(), len(items)) - 1
    if others < 1:
        return [function(item) for item in items]
    results: list = [None] * len(items)
    waiting = list(range(len(items) - 1, -1, -1))

    def work() -> None:
        try:
            while True:
                try:
                    place = waiting.pop()
                except IndexError:
                    return
                results[place] = function(items[place])
        finally:
            waiting.clear()

    futures = [_pool().submit(work) for _ in range(others)]
    try:
        work()
    except BaseException:
        wait([future for future in futures if not future.cancel()])
        raise
    for future in futures:
        if not future.cancel():
            future.result()
    return results


def spans(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into slices of `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(function, items)`, one item at a time on another thread, while the caller produces and consumes."""
    held: list[Item] = []
    future, process = None, os.getpid()

    def has_started() -> bool:
        # `items` may fork, and the child has no thread that would finish the future.
        return future is not None and os.getpid() == process and not future.cancel()

    def result() -> Result:
        return future.result() if future and has_started() else function(held[0])

    try:
        for item in items:
            done = [result()] if held else []
            # The first item waits for a second: a lone one is not worth a thread.
            future = _pool().submit(function, item) if held and count() > 1 else None
            held = [item]
            yield from done
        if held:
            yield result()
    finally:
        if future and has_started():
            wait([future])
