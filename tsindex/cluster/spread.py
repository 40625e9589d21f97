"""The quadratic steps of motifs, discords and the matrix profile, spread over the workers.

Every window may meet every other, so each worker gets all the selected samples, and then parts of the tasks.
"""

import pickle
import time
from collections.abc import Callable, Iterator

import numpy as np

from tsindex.cluster.workers import Workers, task
from tsindex.discovery.runner import Progress, Result, Runner

PART_COST = 2e9  # of a worker's tasks in one round; it goes on for so long after a call is cancelled
COST_PER_BYTE = 10  # a part must outweigh unpacking the samples and sending back a result of their size
POLL_SECONDS, POLL_LIMIT = 0.02, 60  # after the limit, `Workers.gather` looks for the reason


def _run_part(function: Callable[..., Result], tasks: list, costs: list[float], shared: bytes) -> bytes:
    return pickle.dumps(function(Runner(), *pickle.loads(shared), tasks, costs), pickle.HIGHEST_PROTOCOL)


class ClusterWork(Runner):
    def __init__(self, workers: Workers, progress: Progress | None) -> None:
        super().__init__(progress, warns=True)
        self._workers = workers

    def spread(
        self, function: Callable[..., Result], shared: tuple, tasks: list, costs: list[float]
    ) -> Iterator[Result]:
        workers, ends = self._workers, np.cumsum([0, *costs])
        if ends[-1] < PART_COST:
            yield from super().spread(function, shared, tasks, costs)
            return
        packed = pickle.dumps(shared, pickle.HIGHEST_PROTOCOL)
        most, done = max(PART_COST, COST_PER_BYTE * len(packed)), 0
        futures = [workers.submit(task(bytes, packed))]
        try:
            while done < len(tasks):
                homes, before = workers.addresses(), done
                each = min(most, (ends[-1] - ends[done]) / len(homes))
                for home in homes:
                    if done < len(tasks):
                        part = slice(done, min(len(tasks), max(done + 1, int(ends.searchsorted(ends[done] + each)))))
                        runner = task(_run_part, function, tasks[part], costs[part])
                        futures.append(workers.submit(runner, futures[0], home=home))
                        done = part.stop
                limit = time.monotonic() + POLL_LIMIT
                while not all(future.done() for future in futures) and time.monotonic() < limit:
                    self.report(ends[before] / ends[-1])
                    time.sleep(POLL_SECONDS)
                yield from map(pickle.loads, workers.gather(futures[1:]))
                del futures[1:]
        finally:
            for future in futures:
                future.release()
