"""Windows that are exactly alike, as in a flat or periodic recording. They tie, so few need to be compared."""

import numpy as np

from tsindex.discovery.windows import Windows
from tsindex.kernels.discovery.blocks import COPY, NEIGHBOR
from tsindex.kernels.windows import repeats

SPAN_VALUES = 1 << 22  # that are hashed at a time; copies in different spans are not recognised


class Copies:
    """The classes of equal windows that have several members."""

    def __init__(self, windows: Windows) -> None:
        blocks, self._length = windows.blocks, windows.length
        members, firsts, size = [], [], max(SPAN_VALUES // len(blocks.values), 4 * blocks.length)
        for start in range(0, len(blocks.block_of), size):
            windows.runner.report()
            values = blocks.values[:, start : start + size + blocks.length - 1]
            features = np.empty((len(values), 1 + blocks.normalize, values.shape[1]))
            for own, channel in zip(features, values, strict=True):
                if blocks.normalize:
                    repeats.exact_steps(channel, *own)
                else:
                    own[0] = channel
            offsets = np.flatnonzero(blocks.block_of[start : start + size] >= 0)
            bits = features.reshape(-1, values.shape[1]).view(np.uint64)
            distinct, which = repeats.distinct(bits, offsets, blocks.length - blocks.normalize)
            is_shared = np.bincount(which)[which] > 1
            members.append(start + offsets[is_shared])
            firsts.append(start + distinct[which[is_shared]])
        self._members = np.concatenate(members)
        self._classes = np.unique(np.concatenate(firsts), return_inverse=True)[1]

    def _extreme(self, pick: np.ufunc, among: np.ndarray) -> np.ndarray:
        """For each member, the first or the last of its class `among` the members. NaN if there is none."""
        found = np.full(self._classes.max(initial=0) + 1, np.nan)
        pick.at(found, self._classes[among], self._members[among].astype(np.float64))
        return found[self._classes]

    def thinned(self, roles: np.ndarray, role: int) -> np.ndarray:
        """Take a role from the windows that lose every tie, since any window is apart from an earlier copy."""
        members, roles = self._members, roles.copy()
        has_role = roles[members] & role > 0
        lags = members - self._extreme(np.fmin, has_role)
        is_far = has_role & (lags >= 2 * self._length)
        roles[members[is_far & (members > self._extreme(np.fmin, is_far))]] ^= role
        if role == NEIGHBOR:
            roles[members[has_role & ~is_far & (lags > 0)]] |= COPY
        return roles

    def bounds(self, roles: np.ndarray) -> np.ndarray:
        """On each window's nearest distance: 0 if a copy is a neighbour apart from it, and otherwise inf."""
        found, is_neighbor = np.full(len(roles), np.inf), roles[self._members] & NEIGHBOR > 0
        for pick in (np.fmin, np.fmax):
            found[self._members[np.abs(self._members - self._extreme(pick, is_neighbor)) >= self._length]] = 0
        return found
