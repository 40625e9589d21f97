"""The rate at which a recording was sampled around each of its steps: a running median."""

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.timeline import RATE_RADIUS


@kernel
def local_steps(steps: np.ndarray) -> np.ndarray:
    """For each float64 step, the lower median of the steps within RATE_RADIUS. It is 0 where a quarter of them are."""
    rates, window = np.empty(len(steps)), np.empty(2 * RATE_RADIUS + 1)
    size = 0  # of the sorted window
    for index in range(-RATE_RADIUS, len(steps)):
        leaves, enters = index - RATE_RADIUS - 1, index + RATE_RADIUS
        if leaves >= 0 and enters < len(steps) and steps[leaves] == steps[enters]:
            rates[index] = rates[index - 1]
            continue
        if leaves >= 0:
            size -= 1
            for at in range(size):
                window[at] = window[at] if window[at] < steps[leaves] else window[at + 1]
        if enters < len(steps):
            window[size] = np.inf
            for at in range(size, 0, -1):
                window[at] = max(window[at - 1], min(window[at], steps[enters]))
            window[0] = min(window[0], steps[enters])
            size += 1
        if index >= 0:
            rates[index] = 0.0 if size > RATE_RADIUS and window[size // 4] == 0 else window[(size - 1) // 2]
    return rates
