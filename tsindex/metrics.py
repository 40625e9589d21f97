"""The distances that a query can ask for. docs/distances.md defines them."""

import math
from dataclasses import dataclass

from tsindex.errors import InputError, real_number, whole_number


@dataclass(frozen=True)
class Euclidean:
    """The root of the summed squared differences."""


@dataclass(frozen=True)
class Spectrum:
    """The Euclidean distance between the magnitudes of the orthonormal DFTs."""


@dataclass(frozen=True)
class Lp:
    """The Lp norm of the difference, for p from 1 to infinity."""

    p: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", real_number("p", self.p, 1))


class _Banded:
    band: int | None

    def __post_init__(self) -> None:
        if self.band is not None:
            object.__setattr__(self, "band", whole_number("band", self.band, 0))

    def band_for(self, query_length: int) -> int:
        """The band in samples, before it is widened by a difference in length."""
        return -(-query_length // 10) if self.band is None else self.band


@dataclass(frozen=True)
class DTW(_Banded):
    """Dynamic time warping within `band` samples; by default a tenth of the query's length."""

    band: int | None = None


@dataclass(frozen=True)
class LCSS(_Banded):
    """The share of points left unmatched, where points match within `epsilon` and `band` samples."""

    epsilon: float = 0.25
    band: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon))


@dataclass(frozen=True)
class LCS:
    """1 − L / d for the longest common subsequence, where d is the "max", "mean" or "min" of the lengths."""

    over: str = "max"

    def __post_init__(self) -> None:
        if self.over not in ("max", "mean", "min"):
            raise InputError(f"over must be 'max', 'mean' or 'min', not {self.over!r}")


Metric = Euclidean | Spectrum | Lp | DTW | LCSS | LCS

NAMED: dict[str, Metric] = {
    "euclidean": Euclidean(),
    "manhattan": Lp(1),
    "chebyshev": Lp(math.inf),
    "spectrum": Spectrum(),
    "dtw": DTW(),
    "lcss": LCSS(),
    "lcs": LCS(),
}


def resolve(metric: object, symbolic: bool) -> Metric:
    """The metric that a user's argument means for an index of this kind."""
    if metric is None:
        return NAMED["lcs" if symbolic else "euclidean"]
    chosen = NAMED.get(metric.lower()) if isinstance(metric, str) else metric
    if not isinstance(chosen, Metric):
        raise InputError(f"unknown metric {metric!r}; use one of {', '.join(NAMED)}, or Lp(p), DTW(), LCSS() or LCS()")
    if symbolic and not isinstance(chosen, LCS):
        raise InputError(f"the metric {metric!r} needs numbers, and this index holds symbols; use 'lcs'")
    return Euclidean() if chosen == Lp(2) else chosen
