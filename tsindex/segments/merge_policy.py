"""Which segments a commit rebuilds: a logarithmic merge policy, as in Lucene, by weight."""

import numpy as np

from tsindex.settings import Settings
from tsindex.store.chunks import CHUNK_VALUES
from tsindex.store.meta import SegmentInfo

MAX_TAIL_ROWS = 256  # this many rows outside any segment become one
# Of a segment. Building it takes about five bytes for each, and a search holds at least one segment's codes in memory.
# Four times as much made a lone query 6 to 24% quicker.
MAX_WEIGHT = 1 << 26
MERGE_FACTOR = 8  # a segment joins a merge unless it outweighs what is being merged by this factor
MAX_DEAD_SHARE = 0.25  # a segment with more dead rows than this is rebuilt


def weights(settings: Settings, lengths: np.ndarray) -> np.ndarray:
    """For each row, about the number of values that a segment's parts hold of it."""
    compared = np.full_like(lengths, settings.length) if settings.length else lengths
    return np.clip(compared * settings.channels, 64, CHUNK_VALUES)


def needs_rebuilding(info: SegmentInfo, compact: bool) -> bool:
    if not compact:
        return info.dead > MAX_DEAD_SHARE * info.rows
    lacks_points = "points" not in info.parts and any(name.startswith("codes") for name in info.parts)  # format 0001
    return bool(info.dead) or info.weight < MAX_WEIGHT // 2 or lacks_points


def merge_partners(segments: list[SegmentInfo], weight: int) -> list[SegmentInfo]:
    """The segments that are merged into a new one of this weight."""
    partners = []
    for info in sorted(segments, key=lambda info: info.weight):
        if info.weight <= MERGE_FACTOR * weight and info.weight + weight <= MAX_WEIGHT:
            weight += info.weight
            partners.append(info)
    return partners


def segment_count(weight: int) -> int:
    """The fewest segments that hold this weight."""
    return -(-weight // MAX_WEIGHT)


def fills_a_segment(weight: int) -> bool:
    """Whether new rows of this weight are worth segments of their own, with no merge."""
    return weight > MAX_WEIGHT // 2
