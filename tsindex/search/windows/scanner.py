"""The contract between `find` and a metric."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from tsindex.matches import Query
from tsindex.search.windows.tiles import Tile

Bounds = tuple[np.ndarray, np.ndarray]  # ascending int64 offsets of windows, and float64 lower bounds


class Request(NamedTuple):
    """The arguments of `lower_bounds`, except that `runs` may be empty."""

    runs: np.ndarray
    threshold: float


class BatchBounds(NamedTuple):
    offsets: np.ndarray
    bounds: np.ndarray
    threshold: float  # k windows that lie over 2 × exclusion apart are known to be within this


class BatchBounder(ABC):
    """Bounds for several scanners at once, which need no seeds. It sees each tile once."""

    @abstractmethod
    def __call__(self, tile: Tile, requests: list[Request]) -> dict[int, BatchBounds]:
        """By the scanner's index. Those that are left out are asked one by one."""


class WindowScanner(ABC):
    """One query under one metric. Several threads call it at once, each with a tile of its own.

    `threshold` is a distance, perhaps infinite: a window beyond it is of no interest, and one exactly at it is.
    Where ties can no longer win, the threshold is the float just below them.
    """

    bounds_are_exact = False  # as for LCS or a flat query. If so, only `lower_bounds` is called

    def __init__(self, query: Query) -> None:
        self.channels, self.length = query.channels, len(query.values)
        self.distance_cost = 2.0 * self.length * len(self.channels)  # in rough nanoseconds

    @classmethod
    def batch_bounder(cls, scanners: list[Any], k: int, spacings: list[int], overlap: int) -> BatchBounder | None:
        """For scanners of this class. `k` is 0 for all matches, and `spacings` are twice their exclusion zones."""
        return None

    @abstractmethod
    def lower_bounds(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        """The windows that may be within `threshold`, among `runs`: (start, stop) rows of offsets, at least one."""

    def seed(self, tile: Tile, runs: np.ndarray, threshold: float) -> Bounds:
        """Like `lower_bounds`, but just a few promising windows. They give the first threshold."""
        raise NotImplementedError

    def distances(self, tile: Tile, offsets: np.ndarray) -> np.ndarray:
        """The exact distances of the windows at ascending offsets."""
        raise NotImplementedError
