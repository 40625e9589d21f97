"""A segment's rows in memory, and the selections of them that queries run over."""

import numpy as np

from tsindex.segments.parts import expect
from tsindex.store import parts
from tsindex.store.connection import Connection
from tsindex.store.meta import SegmentInfo


class Segment:
    """A fixed set of rows. A row's *position* is its index in `keys`, like a document's number in Lucene."""

    memory_bytes = 0  # a commit holds its segments, outside the cache

    def __init__(self, info: SegmentInfo, keys: np.ndarray, lengths: np.ndarray) -> None:
        self.number, self.weight, self.stored_parts = info.number, info.weight, info.parts
        self.keys, self.lengths = keys, lengths  # by position; keys ascend
        self.rows_read = 0  # by DTW and Lp queries, while its int16 series were not in memory

    @classmethod
    def read(cls, connection: Connection, info: SegmentInfo) -> "Segment":
        arrays = parts.read(connection, info.number, "rows")
        try:
            keys, lengths = (expect(arrays[name], np.int64, info.rows) for name in ("keys", "lengths"))
        except (KeyError, ValueError) as error:
            raise parts.damaged(connection, info.number, "rows") from error
        return cls(info, keys, lengths)


class Selection:
    """The rows of a segment that are live in a commit and pass a filter."""

    def __init__(self, segment: Segment, mask: np.ndarray | None, unfiltered: "Selection | None" = None) -> None:
        self.segment = segment
        self.mask = mask  # a bool for each position, or None for all
        self.count = len(segment.keys) if mask is None else int(np.count_nonzero(mask))
        self.unfiltered = unfiltered  # the live rows, if a filter has been applied
        self._length_range: tuple[int, int] | None = None

    @classmethod
    def read(cls, connection: Connection, info: SegmentInfo, segment: Segment) -> "Selection":
        """The live rows."""
        if not info.dead:
            return cls(segment, None)
        bits = parts.read(connection, info.number, "alive").get("bits", np.zeros(0, np.uint8))
        selection = cls(segment, np.unpackbits(bits.reshape(-1).view(np.uint8), count=info.rows).view(np.bool_))
        if selection.count != info.rows - info.dead:
            raise parts.damaged(connection, info.number, "alive")
        return selection

    def where(self, passing: np.ndarray) -> "Selection":
        """Those of the rows for which `passing`, a bool for each position, is true."""
        return Selection(self.segment, passing if self.mask is None else passing & self.mask, self.unfiltered or self)

    def positions(self) -> np.ndarray:
        return np.arange(self.count) if self.mask is None else np.flatnonzero(self.mask)

    def keys(self) -> np.ndarray:
        return self.segment.keys if self.mask is None else self.segment.keys[self.mask]

    def lengths(self) -> np.ndarray:
        return self.segment.lengths if self.mask is None else self.segment.lengths[self.mask]

    def length_range(self) -> tuple[int, int]:
        """The shortest and the longest stored length."""
        if self._length_range is None:
            of_all = self.unfiltered and self.unfiltered.length_range()
            if of_all and of_all[0] == of_all[1]:
                self._length_range = of_all
            else:
                lengths = self.lengths()
                self._length_range = int(lengths.min()), int(lengths.max())
        return self._length_range
