"""The windows' DFT points, turned to their principal axes. faiss guesses neighbours from them, and a join
of a k-d tree finds all that are close.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from tsindex.discovery import profile
from tsindex.discovery.runner import Runner
from tsindex.discovery.windows import Windows
from tsindex.kernels import threads
from tsindex.kernels.discovery import join, neighbors
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks
from tsindex.kernels.discovery.join import DIMENSIONS, FAN, FAR, LEAF, MAX_MEANS, RADIUS
from tsindex.kernels.euclidean.quantizer import LIST_SIZE
from tsindex.represent import fourier
from tsindex.segments.points import PointIndex

SAMPLE_VALUES = 1 << 21  # of the windows from which the axes are chosen
COORDINATES = 192  # the strongest Fourier coordinates of a channel, within which its axes lie
PILOT = 0.01  # the share of a tree's branches that are joined to learn what all of them cost
NOISY = 1.6  # times the threshold: a point that is nearer to the origin tells little, and slows the join
SPLIT_TASK = 1 << 16  # points
# Denser guesses cost more than the scans and joins that they saved, on 2²⁰ samples of ECG, speech and a walk.
STORED_EVERY = 4  # faiss holds the point of one window in so many
MAX_STORED = 1 << 20  # the time of a query grows with the inverted lists
ASKED_EVERY = 32  # and is asked about one in so many, each followed for twice as many windows both ways
NEAR_POINTS, GUESSES = 24, 6  # that it returns, and how many of those that are apart from the query are followed


def _principal_axes(sample: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of (channels, windows, length) values: each axis's channel, and orthonormal (axes, length) values of mean 0."""
    length, found = sample.shape[2], []
    for channel, windows in enumerate(sample):
        coordinates = fourier.coordinates(windows)[:, 1:]
        strongest = np.argsort(-np.square(coordinates).sum(axis=0))[:COORDINATES]
        variances, vectors = np.linalg.eigh(coordinates[:, strongest].T @ coordinates[:, strongest])
        found += [(-variances[at], channel, strongest, vectors[:, at]) for at in range(len(variances))[-count:]]
    found = sorted(found, key=lambda axis: axis[0])[:count]
    parts = np.zeros((len(found), length // 2 * 2 + 2))  # of a half spectrum: real and imaginary by turns
    for row, (_, _, strongest, vector) in zip(parts, found, strict=True):
        row[strongest + 2] = vector * 0.5**0.5
    if length % 2 == 0:
        parts[:, length] *= 2**0.5  # the highest frequency has no mirror image
    return np.array([axis[1] for axis in found]), fft.irfft(parts.view(np.complex128), length, norm="ortho")


def _join(
    runner: Runner,
    blocks: Blocks,
    roles: np.ndarray,
    tree: join.Tree,
    threshold: float,
    branches: list,
    costs: list[float],
) -> tuple[np.ndarray, np.ndarray]:
    nearest = profile.unknown_within(np.full(len(roles), threshold))

    def run(branch: int) -> None:
        leaf = branch * FAN
        while leaf < len(tree.points):
            threads.check_cancelled()
            runner.report()
            leaf, _ = join.join(blocks, roles, tree, nearest, branch, leaf, threshold, float(threads.TASK_COST))

    runner.run(run, branches, costs)
    return nearest.distances, nearest.neighbors


class JoinPlan(NamedTuple):
    tree: join.Tree
    cost: float
    left_out: np.ndarray | None  # a mask of the windows that are not in the tree


class Embeddings:
    def __init__(self, windows: Windows) -> None:
        self._windows, self._runner = windows, windows.runner
        blocks = windows.blocks
        channels, used = len(blocks.values), np.flatnonzero(blocks.block_of >= 0)
        count = min(2048, max(16, SAMPLE_VALUES // (channels * blocks.length)))
        some = np.random.default_rng(0).choice(used, count)
        levels = 0 if blocks.normalize else min(channels, MAX_MEANS)
        origin = int(blocks.block_of[some[np.argsort(blocks.values[0, some])[count // 2]]])
        above = (
            blocks.pivots[:levels, blocks.block_of[some]] * blocks.unit - blocks.pivots[:levels, [origin]] * blocks.unit
        )
        norms = np.sqrt(
            blocks.energies[some] + blocks.length * ((above + blocks.means[:levels, some]) ** 2).sum(axis=0)
        )
        radius = (channels * blocks.length) ** 0.5 if blocks.normalize else max(2 * np.quantile(norms, 0.9), 1e-140)
        sample = windows.centered(some) * (blocks.gains[:, some] / np.maximum(norms, radius))[:, :, None]
        axes, patterns = _principal_axes(sample, DIMENSIONS - 1 - levels)
        spectra = windows.spectra_of(patterns[:, None])
        self.values = np.zeros((len(blocks.block_of), DIMENSIONS), np.int16)

        def project(group: int) -> float:
            products = windows.products(spectra, group, axes if channels > 1 else slice(None))
            return join.quantize(blocks, windows.block_groups[group].start, products, axes, origin, radius, self.values)

        errors = self._runner.run(project, range(len(windows.block_groups)))
        self._scale = blocks.unit / radius * RADIUS
        self._slack = DIMENSIONS**0.5 + 1 + 4 * max(errors)

    def _sort(self, windows: np.ndarray, leaf: int) -> None:
        """Into the order of a k-d tree, in place."""

        def split(part: np.ndarray) -> list[np.ndarray]:
            if len(part) > SPLIT_TASK:
                return np.split(part, [join.split(self.values, part)])
            join.split_to_leaves(self.values, part, leaf)
            return []

        parts = [windows]
        while parts:
            parts = [half for halves in self._runner.run(split, parts) for half in halves]

    def _tree(self, roles: np.ndarray) -> join.Tree:
        """Of the windows that have a role."""
        windows = np.flatnonzero(roles)
        self._sort(windows, LEAF)
        windows = np.pad(windows, (0, -len(windows) % LEAF), "edge")
        leaves = len(windows) // LEAF
        self._runner.report()
        groups = -(-leaves // FAN**2)
        boxes = np.empty((groups * FAN, 2, DIMENSIONS, FAN), np.float32)
        boxes[:, 0], boxes[:, 1] = FAR, -FAR
        branches = np.empty((groups, 2, DIMENSIONS, FAN), np.float32)
        points = np.empty((leaves, DIMENSIONS, LEAF), np.int16)
        tree = join.Tree(windows, points, boxes, branches, np.zeros(leaves, np.uint8), self._scale, self._slack)
        spans = threads.spans(leaves, 4 * FAN**2)
        self._runner.run(lambda span: join.fill_leaves(self.values, roles, tree, span.start, span.stop), spans)
        for side, extreme in enumerate((np.min, np.max)):
            branches[:, side] = extreme(boxes[:, side], axis=2).reshape(groups, FAN, -1).transpose(0, 2, 1)
        return tree

    def _join_cost(self, roles: np.ndarray, tree: join.Tree, threshold: float, most: float) -> float:
        """As a few branches suggest, or inf if that is over `most`."""
        count, spent = -(-len(tree.points) // FAN), 0.0
        pilots = min(count, 4 + int(PILOT * count))
        allowed, nearest = most * pilots / max(count, 1), profile.unknown_within(np.full(len(roles), threshold))
        for pilot in range(pilots):
            branch = (2 * pilot + 1) * count // (2 * pilots)
            leaf = branch * FAN
            while leaf < len(tree.points):
                self._runner.report()
                budget = min(float(threads.TASK_COST), allowed - spent)
                leaf, cost = join.join(self._windows.blocks, roles, tree, nearest, branch, leaf, threshold, budget)
                if (spent := spent + cost) >= allowed:
                    return np.inf
        return spent * count / max(pilots, 1)

    def plan_join(self, roles: np.ndarray, threshold: float) -> JoinPlan | None:
        """None if a walk of all pairs costs less."""
        walk_cost, tree = profile.cost(self._windows.blocks, roles), self._tree(roles)
        cost = self._join_cost(roles, tree, threshold, walk_cost)
        plan = JoinPlan(tree, cost, None) if cost < walk_cost else None
        # Noisy windows have little on the axes, so their points all lie close. A walk may take their pairs.
        least_rest = max(0.0, RADIUS**2 - min(NOISY * threshold * self._scale, RADIUS) ** 2) ** 0.5
        noisy = (self.values[:, 0] > least_rest) & (roles > 0)
        noisy_cost = 2 * walk_cost * np.count_nonzero(noisy) / np.count_nonzero(roles)
        if 0 < noisy_cost < min(cost, walk_cost) / 2:
            most, tree = min(cost, walk_cost) - noisy_cost, self._tree(roles * ~noisy)
            if (cost := self._join_cost(roles, tree, threshold, most)) < most:
                return JoinPlan(tree, cost, noisy)
        return plan

    def run_join(self, roles: np.ndarray, plan: JoinPlan, threshold: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Parts for `profile.merged`: the neighbours within the threshold among the tree's windows."""
        count = -(-len(plan.tree.points) // FAN)
        branches = np.random.default_rng(0).permutation(count).tolist()  # the early ones take longer
        shared = self._windows.blocks, roles, plan.tree, threshold
        return self._runner.spread(_join, shared, branches, [plan.cost / count + 50_000] * count)

    def guess(self, roles: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Lower the upper `bounds` on the queries' nearest distances, and return the neighbours that did, or NONE.

        faiss gives near points for some of the queries, and each such pair is followed along its diagonal.
        """
        blocks, random = self._windows.blocks, np.random.default_rng(0)
        nearest = np.full(len(roles), neighbors.NONE)

        def one_in(every: int, windows: np.ndarray) -> np.ndarray:
            self._runner.report()
            starts = np.arange(0, len(windows), every)  # at random, since a fixed step may keep to a period
            return windows[np.minimum(starts + random.integers(every, size=len(starts)), len(windows) - 1)]

        stored, asked = np.flatnonzero(roles & NEIGHBOR), np.flatnonzero(roles & QUERY)
        stored = one_in(max(STORED_EVERY, blocks.length // 256, len(stored) // MAX_STORED), stored)
        reach = 2 * max(ASKED_EVERY, blocks.length // 16)
        asked = one_in(reach // 2, asked)
        self._runner.report()
        self._sort(stored, LIST_SIZE)
        index = PointIndex(self.values[stored].astype(np.float32), nprobe=1)

        def follow(span: slice) -> None:
            slots = index.nearest(self.values[asked[span]].astype(np.float32), NEAR_POINTS)
            apart = (slots >= 0) & (np.abs(stored[slots] - asked[span, None]) >= blocks.length)
            rows, columns = np.nonzero(apart & (apart.cumsum(axis=1) <= GUESSES))
            pairs = np.stack([asked[span][rows], stored[slots[rows, columns]]], axis=1)
            neighbors.follow(blocks, roles, pairs, reach, bounds, nearest)

        cost = 20_000 + 10.0 * GUESSES * reach * len(blocks.values)
        spans = threads.spans(len(asked), int(threads.TASK_COST / 10 / cost))
        self._runner.run(follow, spans, [cost * (span.stop - span.start) for span in spans])
        return nearest
