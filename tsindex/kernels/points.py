"""DFT points. These are kernels because a query has one, and numpy's fixed cost would be most of the work."""

import numpy as np

from tsindex.kernels.compiler import kernel

MAX_COORDINATE = 1e15  # faiss squares float32, and returns nothing for a point that is much farther


@kernel
def take_points(coordinates: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """From (rows, channels, n) Fourier coordinates to (rows, channels × axes) float32. An axis past n gives 0."""
    rows, channels, count = coordinates.shape
    points = np.empty((rows, channels * len(axes)), np.float32)
    for row in range(rows):
        for channel in range(channels):
            for index in range(len(axes)):
                is_present = axes[index] < count
                points[row, channel * len(axes) + index] = coordinates[row, channel, axes[index]] if is_present else 0
    return points


@kernel
def rescale_points(points: np.ndarray, center: np.ndarray, scale: float) -> np.ndarray:
    """(points − center) × scale, clipped to MAX_COORDINATE. NaN is clipped too."""
    scaled = np.empty(points.shape, np.float32)
    for row in range(len(points)):
        for axis in range(len(center)):
            value = (points[row, axis] - center[axis]) * scale
            scaled[row, axis] = max(value, -MAX_COORDINATE) if value < MAX_COORDINATE else MAX_COORDINATE
    return scaled
