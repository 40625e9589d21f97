"""Sets of offsets as *runs*: ascending (start, stop) rows, int64."""

import numpy as np

NONE = np.empty((0, 2), np.int64)
FAR = 1 << 62


def between(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Those that are not empty."""
    return np.stack([starts, stops], axis=1)[starts < stops]


def of_mask(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def offsets_in(runs: np.ndarray) -> np.ndarray:
    sizes = runs[:, 1] - runs[:, 0]
    return np.repeat(runs[:, 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())


def count(runs: np.ndarray) -> int:
    return int(runs[0, 1] - runs[0, 0] if len(runs) == 1 else (runs[:, 1] - runs[:, 0]).sum())


def without(runs: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Less the offsets from each start to its stop. They may overlap and come in any order. An empty one cuts."""
    if not len(starts):
        return runs
    edges = np.concatenate([runs[:, 0], runs[:, 1], starts, stops])
    changes = np.repeat([1, -1, -2, 2], [len(runs), len(runs), len(starts), len(starts)])
    order = edges.argsort(kind="stable")
    edges, is_kept = edges[order], changes[order].cumsum()[:-1] == 1
    return between(edges[:-1][is_kept], edges[1:][is_kept])


def intersection(runs: np.ndarray, others: np.ndarray) -> np.ndarray:
    if len(others) == 1:
        return between(*runs.clip(others[0, 0], others[0, 1]).T)
    return without(runs, np.append(-FAR, others[:, 1]), np.append(others[:, 0], FAR))


def contain(runs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return runs.ravel().searchsorted(offsets, "right") % 2 == 1
