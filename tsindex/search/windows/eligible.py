"""Which windows may be matches at all. They come as *runs*: ascending (start, stop) rows of places, int64."""

from typing import NamedTuple

import numpy as np

from tsindex.search.windows import gaps
from tsindex.search.windows.cache import DEAR
from tsindex.search.windows.strips import Strip


class Rules(NamedTuple):
    length: int
    channels: tuple[int, ...]  # none for symbols
    max_gap: gaps.MaxGap | None
    min_std: float


class Eligible(NamedTuple):
    runs: np.ndarray
    counts: tuple[int, int, int]  # all windows, those with no gap or missing value, and those that pass min_std


def count(runs: np.ndarray) -> int:
    return int((runs[:, 1] - runs[:, 0]).sum())


def places(runs: np.ndarray) -> np.ndarray:
    """Every place in the runs."""
    sizes = runs[:, 1] - runs[:, 0]
    return np.repeat(runs[:, 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())


def _runs(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    return np.stack([starts, stops], axis=1)[starts < stops]


def without(runs: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The runs less the places from `start` to `stop`."""
    starts, stops = runs.T
    return np.concatenate([_runs(starts, np.minimum(stops, start)), _runs(np.maximum(starts, stop), stops)])


def _edges(mask: np.ndarray) -> np.ndarray:
    """The places where a mask turns true or false, by turns."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False))


def _lively(strip: Strip, rules: Rules, runs: np.ndarray) -> np.ndarray:
    """The windows in which some channel's standard deviation reaches min_std."""
    from tsindex.kernels.moments import moments

    lively = np.zeros(strip.size - rules.length + 1, np.bool_)
    for column in rules.channels:
        lively |= moments(strip.channel(column), rules.length)[1] >= rules.min_std
    inside, chosen = np.zeros_like(lively), places(runs)
    inside[chosen] = lively[chosen]
    return _edges(inside).reshape(-1, 2)


def _find(strip: Strip, rules: Rules) -> Eligible:
    def between(cuts: np.ndarray) -> np.ndarray:
        return _runs(cuts[:-1], np.minimum(cuts[1:] - rules.length + 1, strip.extent.owned))

    def missing() -> np.ndarray:
        values = strip.values()
        columns = rules.channels if values.dtype.kind == "f" else ()
        mask = np.zeros(strip.size, np.bool_)
        for column in columns:
            mask |= ~np.isfinite(values[:, column])
        return _edges(mask)

    holes = strip.kept(("missing", rules.channels), missing, DEAR) if rules.channels else np.empty(0, np.int64)
    runs = between(np.sort(np.concatenate([strip.extent.starts, gaps.breaks(strip, rules.max_gap), holes])))
    runs = runs[holes.searchsorted(runs[:, 0], "right") % 2 == 0]
    lively = _lively(strip, rules, runs) if rules.min_std and len(runs) else runs
    return Eligible(lively, (count(between(strip.extent.starts)), count(runs), count(lively)))


def eligible(strip: Strip, rules: Rules) -> Eligible:
    """The windows that lie within one sequence, hold no gap or missing value, and pass min_std."""
    version = strip.extent.version, gaps.rule(strip, rules.max_gap)
    return strip.corpus.cache.get((strip.extent.slot, rules), version, lambda: _find(strip, rules), DEAR)
