"""The nearest neighbour of every window, from all pairs."""

from collections.abc import Iterator

import numpy as np

from tsindex.discovery.runner import Runner
from tsindex.discovery.windows import Windows, mask_of, runs_of
from tsindex.kernels import threads
from tsindex.kernels.discovery import diagonals
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks
from tsindex.kernels.discovery.neighbors import NONE, Nearest

MAX_STRIP = 4096  # windows; it bounds the time of one tile
CELL_COST = 0.06  # in float32, for each channel; float64 takes twice as long
FLOAT32_MARGIN = 0.02  # the usual margin, as a share of the squared bound, up to which float32 is faster
PARTNERS = (0, NEIGHBOR, QUERY, QUERY | NEIGHBOR)  # for each role, the roles that it is compared with


def _strip_overhead(blocks: Blocks) -> int:
    """The covariances on a tile's edge cost as much as so many more windows."""
    return 16 + blocks.length // 3


def _measuring_cost(blocks: Blocks) -> float:
    """Of the exact distances for one query."""
    return 100 + 0.5 * blocks.length * len(blocks.values)


def cost(blocks: Blocks, roles: np.ndarray) -> float:
    """Roughly, of `all_nearest`."""
    queries, neighbors, both = (
        float(np.count_nonzero(roles & (QUERY | NEIGHBOR) == role)) for role in (QUERY, NEIGHBOR, QUERY | NEIGHBOR)
    )
    sizes = blocks.runs[:, 1] - blocks.runs[:, 0]
    padding = 1 + _strip_overhead(blocks) * np.ceil(sizes / MAX_STRIP).sum() / sizes.sum()
    cells = (queries * neighbors + both * (queries + neighbors + both / 2)) * padding**2
    return cells * CELL_COST * len(blocks.values) + (queries + both) * _measuring_cost(blocks)


def _strips(blocks: Blocks, roles: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(strips, 2) runs within one block each, all the roles in each, and whether it is `among` some windows.

    The strips that are `among` them come first, and those with the same roles follow each other.
    """
    used, among = (mask_of(runs_of(mask, blocks.length // 2), len(roles)) for mask in (roles > 0, among))
    own = np.where(used & (blocks.block_of >= 0), 2 * blocks.block_of + among, -1)
    edges = np.flatnonzero(np.diff(own, prepend=-1, append=-1))
    long = np.flatnonzero(np.diff(edges) > MAX_STRIP)
    edges = np.unique(np.concatenate([edges, *(np.arange(edges[at], edges[at + 1], MAX_STRIP) for at in long)]))
    strips, is_among = np.stack([edges[:-1], edges[1:]], axis=1), among[edges[:-1]]
    held = np.bitwise_or.reduceat(roles, edges[:-1]) & (QUERY | NEIGHBOR)
    order = np.lexsort(((strips[:, 0] - strips[:, 1]) // 32, held, ~is_among))
    order = order[held[order] > 0]
    return strips[order], held[order], is_among[order]


def unknown_within(bounds: np.ndarray) -> Nearest:
    size = len(bounds)
    return Nearest(
        bounds.copy(), np.full(size, np.inf), np.full(size, NONE), np.full(size, NONE), np.zeros(1, np.bool_)
    )


def merged(parts: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of each window's distances and neighbours in one or more parts."""
    distances, neighbors = next(parts)
    for found, own in parts:
        better = (found < distances) | ((found == distances) & (own < neighbors))
        distances, neighbors = np.where(better, found, distances), np.where(better, own, neighbors)
    return distances, neighbors


def _walk(
    runner: Runner,
    blocks: Blocks,
    roles: np.ndarray,
    bounds: np.ndarray,
    dtype_token: np.ndarray,
    tasks: list,
    costs: list[float],
) -> tuple[np.ndarray, np.ndarray]:
    nearest = unknown_within(bounds)

    def walk(task: tuple[np.ndarray, np.ndarray]) -> None:
        if not nearest.stop[0]:
            diagonals.walk(blocks, roles, nearest, *task, dtype_token)

    # Where many pairs nearly tie, one task may take any time.
    runner.watch(lambda: runner.run(walk, tasks, costs), nearest.stop)
    return nearest.distances, nearest.neighbors


def all_nearest(
    windows: Windows, roles: np.ndarray, bounds: np.ndarray, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's distance and neighbour, if one lies within its bound. Otherwise a farther one, or inf and NONE.

    With the mask `among`, pairs that have neither window in it may be passed over.
    """
    blocks = windows.blocks
    some = np.flatnonzero(roles & QUERY)
    some = some[:: 1 + len(some) // 10_000]
    share = FLOAT32_MARGIN * min(1, 1024 / blocks.length) ** 2  # long windows have more near ties, and dearer ones
    with np.errstate(over="ignore"):
        precise_enough = (blocks.margins32[some] < share * bounds[some] ** 2) & (bounds[some] < np.inf)
    # Little work is not worth compiling a second kernel for.
    single = blocks.normalize and 2 * precise_enough.sum() > len(some) and worth_pruning(blocks, roles)
    dtype_token = np.empty(0, np.float32 if single else np.float64)
    lanes, tasks, costs = 64 // dtype_token.itemsize, [], []
    strips, held, is_row = _strips(blocks, roles, roles > 0 if among is None else among)
    sizes = strips[:, 1] - strips[:, 0]
    partners = [strips[is_row & (held & wanted > 0)] for wanted in PARTNERS]
    counts = [np.cumsum(is_row & (held & wanted > 0)) for wanted in PARTNERS]
    ends = [np.concatenate([[0], np.cumsum(own[:, 1] - own[:, 0] + _strip_overhead(blocks))]) for own in partners]
    for group in threads.spans(len(strips), lanes):
        role, columns = np.bitwise_or.reduce(held[group]), np.sort(strips[group], axis=0)
        row_cost = (sizes[group].max() + _strip_overhead(blocks)) * 16 * CELL_COST * len(blocks.values)
        row_cost += _measuring_cost(blocks)
        count, rows, end = counts[role][group.stop - 1], partners[role], ends[role]
        cuts = np.unique([*end.searchsorted(np.arange(0, end[count], threads.TASK_COST / 2 / row_cost)), count])
        tasks += [(rows[start:stop], columns) for start, stop in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
        costs += (np.diff(end[cuts]) * row_cost).tolist()
        windows.runner.report()
    return merged(windows.runner.spread(_walk, (blocks, roles, bounds, dtype_token), tasks, costs))


def worth_pruning(blocks: Blocks, roles: np.ndarray) -> bool:
    """Whether all pairs cost more than points and guesses do."""
    return cost(blocks, roles) > 2e7 + 1000 * int(np.count_nonzero(roles))


def profile(windows: Windows, roles: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each query's distance and neighbour, or inf and NONE. `bounds` are upper bounds, which this may lower."""
    if worth_pruning(windows.blocks, roles):
        from tsindex.discovery.embeddings import Embeddings

        windows.runner.stage("guessing neighbours", 0.1)
        Embeddings(windows).guess(roles, bounds)
    windows.runner.stage("comparing all windows", 0.99)
    return all_nearest(windows, roles, bounds)
