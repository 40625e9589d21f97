"""Finding windows that repeat an earlier one, so that a flat or periodic series is measured once a period."""

import numpy as np

from tsindex.kernels.compiler import kernel

BASE = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _prefix_hashes(marks: np.ndarray) -> np.ndarray:
    hashes = np.zeros(marks.shape[1] + 1, np.uint64)
    for line in range(len(marks)):
        for place in range(marks.shape[1]):
            mixed = hashes[place + 1] ^ marks[line, place]
            mixed = (mixed ^ (mixed >> np.uint64(32))) * BASE
            hashes[place + 1] = mixed ^ (mixed >> np.uint64(29))
    for place in range(marks.shape[1]):
        hashes[place + 1] += hashes[place] * BASE
    return hashes


@kernel
def distinct(marks: np.ndarray, places: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the ascending places, and for every place the index of one with the same `length` uint64 `marks`.

    A rolling hash proposes the latest such window, and a comparison decides. Overlapping windows that repeat
    at the same lag share their comparison, so a periodic series takes linear time.
    """
    hashes, power = _prefix_hashes(marks), np.uint64(1)
    for _ in range(length):
        power *= BASE
    latest, twins, firsts = np.full(1 << 16, -1, np.int32), np.empty_like(places), np.empty_like(places)
    count = 0
    lag = agreed = 0  # from the latest window up to `agreed`, the marks equal those `lag` earlier
    for at in range(len(places)):
        place = places[at]
        slot = ((hashes[place + length] - hashes[place] * power) * BASE) >> np.uint64(48)
        other, latest[slot] = latest[slot], at
        same = other >= 0
        if same and (place - places[other] != lag or agreed < place):
            lag, agreed = place - places[other], place
        while same and agreed < place + length:
            for line in range(len(marks)):
                same &= marks[line, agreed] == marks[line, agreed - lag]
            agreed += same
        if same:
            twins[at] = twins[other]
        else:
            twins[at], firsts[count] = count, place
            count += 1
    return firsts[:count], twins


@kernel
def exact_steps(series: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
    """Each step to the next sample, as a rounded part and its error (Knuth's two-sum), and 0 at the end.

    A step that overflows is given by its two samples, which no part and error can equal.
    """
    for place in range(len(series) - 1):
        after, before = series[place + 1], -series[place]
        step = after + before
        part = step - after
        error = (after - (step - part)) + (before - part)
        sound = abs(error) < np.inf
        steps[place], errors[place] = step if sound else after, error if sound else before
    steps[-1] = errors[-1] = 0.0
