"""Which of the selected windows are compared: those that vary enough."""

import numpy as np

from tsindex.discovery.runner import Runner
from tsindex.kernels import threads
from tsindex.kernels.windows.moments import moments

MOMENTS_SPAN = 1 << 18  # windows
PERCENTILE, SHARE = 95, 0.1  # of the default `min_std`


def deviations_of(values: np.ndarray, length: int, runner: Runner) -> np.ndarray:
    """Of the window at each of (channels, samples) values, in the same shape."""
    deviations = np.zeros_like(values)

    def compute(span: slice) -> None:
        for own, channel in zip(deviations, values, strict=True):
            own[span] = moments(channel[span.start : span.stop + length - 1], length)[1]

    runner.run(compute, threads.spans(values.shape[1] - length + 1, max(MOMENTS_SPAN, length)))
    return deviations


def varying(
    deviations: np.ndarray, used: np.ndarray, starts: np.ndarray, min_std: float | None, runner: Runner
) -> np.ndarray:
    """The `used` windows in which some channel reaches `min_std`. `starts` has each sequence's first sample.

    Without `min_std`, each channel of each sequence gets a default. A channel whose default is 0 is ignored.
    """
    if min_std is not None:
        return used & (deviations >= min_std).any(axis=0)
    passing = used.copy()
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(used)], strict=False):
        if used[start:stop].any():
            own = deviations[:, start:stop]
            least = SHARE * np.percentile(own[:, used[start:stop]], PERCENTILE, axis=1, overwrite_input=True)
            if least.any():
                passing[start:stop] &= (own >= np.where(least > 0, least, np.inf)[:, None]).any(axis=0)
            runner.report()
    return passing
