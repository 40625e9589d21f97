"""Nearest neighbours of single windows: upper bounds along a diagonal, and the last step of a scan by MASS.

Threads lower shared upper bounds without a lock. A lost update leaves a bound that is looser, and still true.
"""

from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import borrowed, inner_kernel, kernel
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks, may_be_nearest, steps
from tsindex.kernels.discovery.distances import channel_term, covariance, distance, squared_limit, upper_bound
from tsindex.kernels.simd import exchange

NONE, LOCKED = np.iinfo(np.int64).max, -1


class Nearest(NamedTuple):
    """What is known of each window's nearest neighbour. Threads share it."""

    bounds: np.ndarray  # upper bounds; a neighbour beyond one is not looked for
    distances: np.ndarray  # exact, to `neighbors`
    neighbors: np.ndarray  # NONE at first, and LOCKED while a thread writes
    copies: np.ndarray  # a neighbour at 0, or NONE. No later window can beat it.
    stop: np.ndarray  # (1,) bool: the call is cancelled


@inner_kernel
def record(nearest: Nearest, query: int, other: int, found: float) -> None:
    """Keep `other`, at the exact distance `found`, if it is the query's nearest so far."""
    neighbor = LOCKED
    while neighbor == LOCKED:
        neighbor = exchange(nearest.neighbors, query, LOCKED)
    if found < nearest.distances[query] or (found == nearest.distances[query] and other < neighbor):
        nearest.distances[query], neighbor = found, other
        nearest.bounds[query] = min(nearest.bounds[query], found)
        if found == 0:
            nearest.copies[query] = other
    exchange(nearest.neighbors, query, neighbor)


@inner_kernel
def estimate(blocks: Blocks, one: int, other: int) -> float:
    """The squared distance times unit², to within both windows' margins."""
    squared = blocks.energies[one] + blocks.energies[other]
    for channel in range(len(blocks.values)):
        squared += channel_term(blocks, channel, one, other, covariance(blocks, channel, one, other))
    return squared


@inner_kernel
def _estimate_diagonal(blocks: Blocks, one: int, other: int, squares: np.ndarray) -> None:
    """`estimate` for consecutive pairs within the same two blocks."""
    ours, theirs = blocks.block_of[one], blocks.block_of[other]
    for step in range(len(squares)):
        squares[step] = blocks.energies[one + step] + blocks.energies[other + step]
    for channel in range(len(blocks.values)):
        running = covariance(blocks, channel, one, other)
        for step in range(len(squares)):
            if step:
                our_df, our_dg = steps(blocks, channel, ours, one + step)
                their_df, their_dg = steps(blocks, channel, theirs, other + step)
                running += our_df * their_dg + their_df * our_dg
            squares[step] += channel_term(blocks, channel, one + step, other + step, running)


@kernel
def follow(
    blocks: Blocks, roles: np.ndarray, pairs: np.ndarray, reach: int, bounds: np.ndarray, neighbors: np.ndarray
) -> None:
    """Lower the `bounds` of the windows within `reach` of each pair on its diagonal, and note their `neighbors`."""
    blocks, scratch = borrowed(blocks), np.empty(2 * reach + 1)
    for pair in range(len(pairs)):
        one, lag = min(pairs[pair, 0], pairs[pair, 1]), abs(pairs[pair, 0] - pairs[pair, 1])
        end = min(one + reach + 1, len(roles) - lag) if lag >= blocks.length else 0
        one = max(0, one - reach)
        while one < end:
            ours, theirs = blocks.block_of[one], blocks.block_of[one + lag]
            if ours < 0 or theirs < 0:
                one += 1
                continue
            squares = scratch[: min(end, blocks.runs[ours, 1], blocks.runs[theirs, 1] - lag) - one]
            _estimate_diagonal(blocks, one, one + lag, squares)
            for squared in squares:
                margin = blocks.margins[one] + blocks.margins[one + lag]
                for query, other in ((one, one + lag), (one + lag, one)):
                    limit = (bounds[query] * blocks.unit) ** 2
                    # An estimate cannot show that a copy is at 0.
                    may_be_copy = squared <= margin and bounds[query] > 0
                    if (squared + margin < limit or may_be_copy) and roles[query] & QUERY and roles[other] & NEIGHBOR:
                        bound = distance(blocks, query, other) if may_be_copy else upper_bound(blocks, squared + margin)
                        if bound < bounds[query]:
                            bounds[query], neighbors[query] = bound, other
                one += 1


@kernel
def lower_bounds(
    blocks: Blocks, usable: np.ndarray, query: int, first: int, covariances: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `usable` windows apart from `query` that may lie within `limit` of it, and lower bounds of their distances.

    `covariances` is (channels, the blocks from `first` on, windows).
    """
    blocks, size = borrowed(blocks), covariances.shape[1] * covariances.shape[2]
    windows, bounds, squares = np.empty(size, np.int64), np.empty(size), np.empty(covariances.shape[2])
    own, squared, count = blocks.energies[query] - blocks.margins[query], squared_limit(blocks, limit), 0
    for block in range(covariances.shape[1]):
        start, stop = blocks.runs[first + block, 0], blocks.runs[first + block, 1]
        energies, margins = blocks.energies[start:stop], blocks.margins[start:stop]
        for offset in range(stop - start):
            squares[offset] = own + (energies[offset] - margins[offset])
        for channel in range(len(covariances)):
            found, gains = covariances[channel, block], blocks.gains[channel, start:stop]
            if blocks.normalize:  # vectorises
                factor = 2 * blocks.gains[channel, query]
                for offset in range(stop - start):
                    squares[offset] -= found[offset] * gains[offset] * factor
            else:
                for offset in range(stop - start):
                    squares[offset] += channel_term(blocks, channel, query, start + offset, found[offset])
        for offset in range(stop - start):
            if squares[offset] <= squared and usable[start + offset] and abs(start + offset - query) >= blocks.length:
                windows[count] = start + offset
                bounds[count] = np.sqrt(max(squares[offset], 0.0)) * (1 - blocks.tolerance) / blocks.unit - 5e-324
                count += 1
    return windows[:count].copy(), bounds[:count].copy()


@kernel
def nearest_of(
    blocks: Blocks, roles: np.ndarray, query: int, windows: np.ndarray, bounds: np.ndarray, best: float, neighbor: int
) -> tuple[float, int]:
    """The nearer of `neighbor`, at `best`, and the nearest of `windows`, which ascend and have lower `bounds`."""
    blocks, likeliest = borrowed(blocks), 0
    for index in range(len(bounds)):
        if bounds[index] < bounds[likeliest]:
            likeliest = index
    for turn in range(-1 if len(bounds) else 0, len(bounds)):
        index = likeliest if turn < 0 else turn
        may_win = bounds[index] <= best and (best > 0 or windows[index] < neighbor)
        if may_win and may_be_nearest(blocks, roles, query, windows[index]):
            found = distance(blocks, query, windows[index])
            if found < best or (found == best and windows[index] < neighbor):
                best, neighbor = found, windows[index]
    return best, neighbor
