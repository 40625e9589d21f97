"""The pairs of windows within a threshold, by a self-join of their points in a k-d tree.

A point has int16 coordinates in an orthonormal basis, so the distance between two bounds that of their windows. Boxes
come 16 to a (dimensions, 16) array, which tests them all at once: the leaves of a branch, or 16 branches.
"""

from typing import Any, NamedTuple

import numpy as np

from tsindex.kernels.compiler import borrowed, inlined_kernel, inner_kernel, kernel
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY, Blocks
from tsindex.kernels.discovery.diagonals import aligned_zeros
from tsindex.kernels.discovery.distances import distance, squared_limit, window_mean
from tsindex.kernels.discovery.neighbors import Nearest, estimate, record
from tsindex.kernels.simd import (
    bits,
    convert,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    popcount,
    smallest,
    splat,
    store,
    total,
)

DIMENSIONS, HEAD = 32, 16  # of a point, and the leading ones that are tested first
MAX_MEANS = 16  # of them that hold a channel's mean, without `normalize`
LEAF, FAN = 64, 16  # the points of a leaf, and the leaves of a branch
RADIUS = 32_000  # of the ball that holds the points
DOT_ROUNDING = 2e-7 * HEAD * RADIUS**2  # of half a squared distance from a float32 dot product
FAR = 1e15  # an empty box runs from FAR to −FAR


class Tree(NamedTuple):
    windows: np.ndarray  # in the tree's order
    points: np.ndarray  # (leaves, DIMENSIONS, LEAF) int16
    leaf_boxes: np.ndarray  # (branches, 2: low and high, DIMENSIONS, FAN) float32
    branch_boxes: np.ndarray  # the same for each FAN branches
    roles: np.ndarray  # (leaves,): all that its windows have
    scale: float  # from a distance to one between points
    slack: float  # the most that rounding adds to the distance between two points


@kernel
def quantize(
    blocks: Blocks, first: int, products: np.ndarray, axes: np.ndarray, origin: int, radius: float, points: np.ndarray
) -> float:
    """Write the points of the blocks from `first` on, given their `products` with the axes: (axes, blocks, windows).

    `axes` has the channel of each. The first coordinate is the norm of what the axes leave out, and the most that it
    is off by is returned. Without `normalize` the levels come next, above the block `origin`. A point beyond `radius`
    is projected onto that ball, which takes no two farther apart.
    """
    blocks, point, error = borrowed(blocks), np.zeros(DIMENSIONS), 0.0
    levels = 0 if blocks.normalize else min(len(blocks.values), MAX_MEANS)
    for block in range(products.shape[1]):
        start = blocks.runs[first + block, 0]
        for window in range(start, blocks.runs[first + block, 1]):
            rest = norm = blocks.energies[window]
            for axis in range(len(axes)):
                coordinate = products[axis, block, window - start] * blocks.gains[axes[axis], window]
                point[1 + levels + axis], rest = coordinate, rest - coordinate**2
            point[0] = np.sqrt(max(rest, 0.0))
            for channel in range(levels):
                point[1 + channel] = window_mean(blocks, channel, window, origin)
                norm += point[1 + channel] ** 2
            scale = RADIUS / max(radius, np.sqrt(norm))
            for axis in range(DIMENSIONS):
                points[window, axis] = np.int16(np.rint(point[axis] * scale))
            margin = blocks.margins[window]
            error = max(error, scale * margin / max(point[0], np.sqrt(margin)))
    return error


@kernel
def split(points: np.ndarray, windows: np.ndarray) -> int:
    """Partition `windows` in place near the median of their widest coordinate, and return where the halves meet."""
    sums, squares, stride = np.zeros(DIMENSIONS), np.zeros(DIMENSIONS), max(1, len(windows) // 64)
    for index in range(0, len(windows), stride):
        for axis in range(DIMENSIONS):
            value = float(points[windows[index], axis]) - float(points[windows[0], axis])
            sums[axis] += value
            squares[axis] += value * value
    widest, most = 0, -1.0
    for axis in range(DIMENSIONS):
        spread = squares[axis] - sums[axis] ** 2 / -(-len(windows) // stride)
        if spread > most:
            widest, most = axis, spread
    unit = LEAF
    while len(windows) > unit * FAN:
        unit *= FAN
    middle = -(-len(windows) // unit) // 2 * unit

    # Radix selection, by the high byte and then the low one.
    keys, before = np.empty(len(windows), np.int32), windows.copy()
    for index in range(len(windows)):
        keys[index] = points[windows[index], widest] + 32768
    median = below = 0
    for shift in (8, 0):
        counts = np.zeros(256, np.int64)
        for key in keys:
            counts[(key >> shift) & 255] += key >> (shift + 8) == median
        digit = 0
        while below + counts[digit] < middle:
            below, digit = below + counts[digit], digit + 1
        median = median * 256 + digit
    low, high, ties = 0, middle, middle - below
    for index in range(len(windows)):
        tied = (keys[index] == median) & (ties > 0)
        is_low = (keys[index] < median) | tied
        windows[low if is_low else high] = before[index]
        low, high, ties = low + is_low, high + 1 - is_low, ties - tied
    return middle


@kernel
def split_to_leaves(points: np.ndarray, windows: np.ndarray, size: int) -> None:
    """Sort `windows` into the order of a k-d tree whose leaves have at most `size`."""
    stops, start, depth = np.full(64, len(windows)), 0, 0
    while depth >= 0:
        if stops[depth] - start > size:
            stops[depth + 1] = start + split(points, windows[start : stops[depth]])
            depth += 1
        else:
            start, depth = stops[depth], depth - 1


@kernel
def fill_leaves(points: np.ndarray, roles: np.ndarray, tree: Tree, start: int, stop: int) -> None:
    """Write all that `tree` holds for some leaves, given its windows."""
    for leaf in range(start, stop):
        box = tree.leaf_boxes[leaf // FAN, :, :, leaf % FAN]
        for lane in range(LEAF):
            window = tree.windows[leaf * LEAF + lane]
            tree.roles[leaf] |= roles[window]
            for axis in range(DIMENSIONS):
                tree.points[leaf, axis, lane] = points[window, axis]
        for axis in range(DIMENSIONS):
            coordinates = load(tree.points[leaf, axis], 0, LEAF)
            box[0, axis], box[1, axis] = smallest(coordinates), largest(coordinates)


@inlined_kernel
def _gaps(lows: np.ndarray, highs: np.ndarray, low: np.ndarray, high: np.ndarray, limit: float) -> int:
    """A bit for each of 16 boxes, (DIMENSIONS, 16), that lies within a squared `limit` of one box."""
    squares = splat(np.float32(0), 16)
    for stage in range(0, DIMENSIONS, 8):
        for axis in range(stage, stage + 8):
            gap = maximum(maximum(load(lows, axis * 16, 16) - high[axis], low[axis] - load(highs, axis * 16, 16)), 0)
            squares += gap * gap
        if not bits(squares <= limit):
            break
    return bits(squares <= limit)


@inlined_kernel
def _points_near(head: np.ndarray, low: np.ndarray, high: np.ndarray, limit: float) -> int:
    """A bit for each point of a leaf whose `head` lies within a squared `limit` of a box."""
    squares = splat(np.float32(0), LEAF)
    for axis in range(HEAD):
        coordinates = load(head, axis * LEAF, LEAF)
        gap = coordinates - minimum(maximum(coordinates, low[axis]), high[axis])
        squares += gap * gap
    return bits(squares <= limit)


@inlined_kernel
def _take_head(points: np.ndarray, head: np.ndarray) -> None:
    """A leaf's leading coordinates as float32, and then half their summed squares: (HEAD + 1, LEAF)."""
    squares = splat(np.float32(0), LEAF)
    for axis in range(HEAD):
        coordinates = convert(load(points, axis * LEAF, LEAF), np.float32)
        store(head, axis * LEAF, coordinates)
        squares += coordinates * coordinates
    store(head, HEAD * LEAF, squares * 0.5)


@inlined_kernel
def _pop(rows: Any, otherwise: Any) -> tuple[Any, Any]:
    """The lowest set bit of a uint64, or `otherwise`, and the bits that remain."""
    return np.uint64(lowest_bit(rows) if rows else otherwise), rows & (rows - np.uint64(1))


@inlined_kernel
def _heads_near(ours: np.ndarray, theirs: np.ndarray, rows: int, limit: float) -> Any:
    """Our `rows` whose heads lie within a squared `limit` of one of theirs, by dot products, four at a time."""
    kept, half = np.uint64(0), np.float32(limit / 2 + DOT_ROUNDING)
    while rows:
        a, rows = _pop(rows, 0)
        b, rows = _pop(rows, np.int64(a))
        c, rows = _pop(rows, np.int64(a))
        d, rows = _pop(rows, np.int64(a))
        of_a = of_b = of_c = of_d = load(theirs, HEAD * LEAF, LEAF)
        for axis in range(HEAD):
            coordinates = load(theirs, axis * LEAF, LEAF)
            of_a, of_b = of_a - coordinates * ours[axis, a], of_b - coordinates * ours[axis, b]
            of_c, of_d = of_c - coordinates * ours[axis, c], of_d - coordinates * ours[axis, d]
        for row, found in ((a, of_a), (b, of_b), (c, of_c), (d, of_d)):
            kept |= np.uint64(bits(found <= half - ours[HEAD, row]) != 0) << row
    return kept


@inner_kernel
def _limit(tree: Tree, threshold: float) -> Any:
    """The squared distance within which the points of a pair lie."""
    return np.float32(min((threshold * tree.scale + tree.slack) ** 2 * 1.0001, FAR))


@inlined_kernel
def _may_pair(ours: int, theirs: int) -> bool:
    return bool((ours & QUERY and theirs & NEIGHBOR) or (theirs & QUERY and ours & NEIGHBOR))


@inner_kernel
def _join_rows(
    blocks: Blocks,
    roles: np.ndarray,
    tree: Tree,
    nearest: Nearest,
    leaves: tuple[int, int],
    rows: int,
    threshold: float,
) -> float:
    """Pair some points of one leaf with all of another, and return the cost."""
    ours, theirs, cost = tree.points[leaves[0]], tree.points[leaves[1]], 0.0
    while rows:
        row, rows = _pop(rows, 0)
        squares = splat(np.float32(0), LEAF)
        for axis in range(DIMENSIONS):
            difference = convert(load(theirs, axis * LEAF, LEAF), np.float32) - ours[axis, row]
            squares += difference * difference
        close, one = bits(squares <= _limit(tree, threshold)), tree.windows[leaves[0] * LEAF + np.int64(row)]
        cost += 50
        while close:
            lane, close = _pop(close, 0)
            other = tree.windows[leaves[1] * LEAF + np.int64(lane)]
            cost += 3
            if abs(one - other) < blocks.length or not _may_pair(roles[one], roles[other]):
                continue
            if other >= nearest.copies[one] and one >= nearest.copies[other]:
                continue
            cost += 50 + 0.15 * blocks.length * len(blocks.values)
            lower = estimate(blocks, one, other) - blocks.margins[one] - blocks.margins[other]
            if lower <= squared_limit(blocks, min(threshold, max(nearest.distances[one], nearest.distances[other]))):
                found = distance(blocks, one, other)
                for query, neighbor in ((one, other), (other, one)):
                    if roles[query] & QUERY and roles[neighbor] & NEIGHBOR:
                        record(nearest, query, neighbor, found)
    return cost


@kernel
def join(
    blocks: Blocks,
    roles: np.ndarray,
    tree: Tree,
    nearest: Nearest,
    branch: int,
    start: int,
    threshold: float,
    budget: float,
) -> tuple[int, float]:
    """Record the neighbours within `threshold`, pairing the leaves of a branch with those from `start` on.

    Stops after the leaf that exhausts `budget`. Returns the leaf to go on with, and the cost.
    """
    blocks, tree, nearest = borrowed(blocks), borrowed(tree), borrowed(nearest)
    heads = aligned_zeros((FAN + 1) * (HEAD + 1) * LEAF, tree.leaf_boxes).reshape(FAN + 1, HEAD + 1, LEAF)
    for leaf in range(branch * FAN, min(branch * FAN + FAN, len(tree.points))):
        _take_head(tree.points[leaf], heads[leaf % FAN])
    lows, highs, box = tree.leaf_boxes[branch, 0], tree.leaf_boxes[branch, 1], tree.branch_boxes[branch // FAN]
    low, high, limit, cost = box[0, :, branch % FAN], box[1, :, branch % FAN], _limit(tree, threshold), 0.0
    for group in range(start // FAN**2, len(tree.branch_boxes)):
        branches = _gaps(tree.branch_boxes[group, 0], tree.branch_boxes[group, 1], low, high, limit)
        while branches:
            lane, branches = _pop(branches, 0)
            other = group * FAN + np.int64(lane)
            boxes = tree.leaf_boxes[other]
            leaves = _gaps(boxes[0], boxes[1], low, high, limit)
            cost += 30
            while leaves:
                lane, leaves = _pop(leaves, 0)
                leaf = int(other * FAN + np.int64(lane))
                if leaf < start:
                    continue
                if cost > budget and leaf > start:
                    return leaf, cost
                near = _gaps(lows, highs, boxes[0, :, lane], boxes[1, :, lane], limit)
                cost += 200 if near else 30
                if near:
                    _take_head(tree.points[leaf], heads[FAN])
                while near:
                    lane, near = _pop(near, 0)
                    own = branch * FAN + np.int64(lane)
                    if own <= leaf and _may_pair(tree.roles[own], tree.roles[leaf]):
                        rows = _points_near(heads[FAN], lows[:, lane], highs[:, lane], limit)
                        cost += 30 + 10.0 * total(popcount(splat(rows, 1)))
                        rows = _heads_near(heads[FAN], heads[lane], rows, limit)
                        if rows:
                            cost += _join_rows(blocks, roles, tree, nearest, (leaf, own), rows, threshold)
    return len(tree.points), cost
