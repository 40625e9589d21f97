"""The progress of one call, and where its long steps run."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from tsindex.errors import InputError, shown
from tsindex.kernels import threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[float, str], object]

REPORT_SECONDS = 0.05  # between two calls of `progress` within a stage
LONG_SECONDS = 60


class Runner:
    """Runs tasks on this process's threads. `progress` is called on the thread that made the Runner alone."""

    def __init__(self, progress: Progress | None = None, warns: bool = False) -> None:
        if progress is not None and not callable(progress):
            raise InputError(f"progress is a function of the share done and a few words, not {shown(progress)}")
        self._progress, self._warns, self._thread = progress, warns, threading.get_ident()
        self._start = self._end = self._done = self._reported = 0.0
        self._label, self._lock = "", threading.Lock()
        self._first: tuple[float, float] | None = None  # the time and the share of the stage's first progress

    @property
    def _share(self) -> float:
        return self._start + self._done * (self._end - self._start)

    def stage(self, label: str, end: float) -> None:
        """Begin a step that takes the share done up to `end`."""
        self._label, self._start, self._end = label, self._share, max(end, self._share)
        self._first, self._reported, self._done = None, 0.0, 0.0
        self.report()

    def report(self, done: float = 0.0) -> None:
        """Say what share of the stage is done. An exception from `progress` passes through."""
        with self._lock:
            self._done = done = max(self._done, min(done, 1))
        if threading.get_ident() != self._thread or (now := time.monotonic()) < self._reported + REPORT_SECONDS:
            return
        self._reported, label = now, self._label
        if done > 0 and not self._first:  # the first task may have compiled its kernel
            self._first = now, done
        began, before = self._first or (now, done)
        if now > began + 2 and done > before and (left := (now - began) * (1 - done) / (done - before)) > LONG_SECONDS:
            label += f", for about {round(left / 60)} more min"
            if self._warns:
                self._warns = False
                logging.getLogger("tsindex").warning("%s; a filter or a range of times would shorten it", label)
        if self._progress:
            self._progress(self._share, label)

    def finish(self) -> None:
        self._start = self._end = 1.0
        self.stage("done", 1.0)

    def run(self, function: Callable[[Item], Result], items: Sequence[Item], costs: Any = None) -> list[Result]:
        """`threads.run`, with reports. Items that have `costs` make up the whole stage."""
        finished, total = [0.0], None if costs is None else float(sum(costs))

        def reporting(index: int) -> Result:
            result = function(items[index])
            finished[0] += costs[index] / total if total else 0
            self.report(finished[0])
            return result

        return threads.run(reporting, range(len(items)), total)

    def watch(self, function: Callable[[], object], stop: Any) -> None:
        """Report while another thread runs `function`, whose kernels end as soon as `stop[0]` is set."""
        with ThreadPoolExecutor(1, "tsindex") as runner:
            try:
                future = runner.submit(function)
                while not wait([future], max(REPORT_SECONDS, 0.001)).done:
                    self.report()
                future.result()
            finally:
                stop[0] = True

    def spread(
        self, function: Callable[..., Result], shared: tuple, tasks: list, costs: list[float]
    ) -> Iterator[Result]:
        """`function(runner, *shared, some tasks, their costs)` for parts of the tasks, here or on other machines."""
        yield function(self, *shared, tasks, costs)
