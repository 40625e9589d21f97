"""Motifs, discords and the matrix profile, from the whole matrix of distances."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from reference.find import conditioned


class Matrix:
    """`recordings` maps ids to values, in the order of adding. A window with a missing value is left out.

    `queries` and `neighbors` are sets of ids. `windows` lists the (id, offset) of each row and column.
    """

    def __init__(self, recordings, length, normalize=True, min_std=None, queries=None, neighbors=None):
        queries = set(recordings if queries is None else queries)
        neighbors = queries if neighbors is None else set(neighbors)
        self.length, self.normalize, self.windows, kept = length, normalize, [], []
        for id, values in recordings.items():
            values = np.asarray(values, np.float64).reshape(len(values), -1)
            self.channels = values.shape[1]
            if len(values) < length or id not in queries | neighbors:
                continue
            windows = sliding_window_view(values, length, axis=0)
            offsets = np.flatnonzero(np.isfinite(windows).all(axis=(1, 2)))
            deviations = (windows[offsets] - windows[offsets][:, :, :1]).std(axis=2)
            least = np.full(self.channels, min_std or 0.0)
            if min_std is None and len(offsets):
                least = 0.1 * np.percentile(deviations, 95, axis=0)
                least = np.where(least > 0, least, math.inf) if least.any() else least
            offsets = offsets[(deviations >= least).any(axis=1)]
            self.windows += [(id, offset) for offset in offsets.tolist()]
            kept += list(windows[offsets])
        stack = np.array(kept).reshape(-1, self.channels, length)
        self.slack = 1e-12 if normalize else 0  # what rounding may add to a distance
        self.is_flat = (stack == stack[:, :, :1]).all(axis=(1, 2))
        compared = conditioned(stack, normalize).reshape(-1, self.channels * length)
        self.distances = np.array([np.linalg.norm(compared - row, axis=1) for row in compared]).reshape(
            len(kept), len(kept)
        )
        sequences = np.array([list(recordings).index(id) for id, _ in self.windows], int)
        offsets = np.array([offset for _, offset in self.windows], int)
        self.overlap = (sequences[:, None] == sequences) & (abs(offsets[:, None] - offsets) < length)
        is_query = np.array([id in queries for id, _ in self.windows], bool)
        is_neighbor = np.array([id in neighbors for id, _ in self.windows], bool)
        self.allowed = is_query[:, None] & is_neighbor & ~self.overlap

    def first_least(self, values):
        return int(np.argmax(values <= values.min() + self.slack))

    def profile(self):
        """(window, distance, neighbour) for each window that has one."""
        found = []
        for row in np.flatnonzero(self.allowed.any(axis=1)):
            column = self.first_least(np.where(self.allowed[row], self.distances[row], math.inf))
            found.append((self.windows[row], self.distances[row, column], self.windows[column]))
        return found

    def discords(self, k):
        left, found = self.profile(), []
        while left and len(found) < k:
            found.append(left[self.first_least(-np.array([distance for _, distance, _ in left]))])
            id, offset = found[-1][0]
            left = [each for each in left if each[0][0] != id or abs(each[0][1] - offset) >= self.length]
        return found

    def motifs(self, k, radius=None):
        """(the pair, its distance, a (window, distance) for each match)."""
        remaining, found = ~self.is_flat, []
        while len(found) < k:
            allowed = (self.allowed | self.allowed.T) & remaining[:, None] & remaining
            if not allowed.any():
                break
            one, other = divmod(self.first_least(np.where(allowed, self.distances, math.inf).ravel()), len(allowed))
            distance, reach = self.distances[one, other], radius
            if radius is None:
                reach = 2 * distance
                if self.normalize:
                    least, most = (math.sqrt(2 * self.length * self.channels * (1 - each)) for each in (0.95, 0.75))
                    reach = max(distance, min(max(reach, least), most))
            matches, left = (
                [one],
                remaining
                & ~self.overlap[one]
                & (self.distances[one] <= reach * (1 + 1e-12 * self.normalize) + self.slack),
            )
            while left.any():
                matches.append(self.first_least(np.where(left, self.distances[one], math.inf)))
                left &= ~self.overlap[matches[-1]]
            remaining = remaining & ~self.overlap[[*matches, other]].any(axis=0)
            listed = [(self.windows[match], self.distances[one, match]) for match in matches]
            found.append(((self.windows[one], self.windows[other]), distance, listed))
        return found
