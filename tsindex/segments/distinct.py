"""Equal rows, which share one slot of a part so that their distance is bounded once."""

from collections.abc import Iterator

import numpy as np
from xxhash import xxh3_128_intdigest

from tsindex.segments.parts import RowBatch, SegmentRows


class DistinctRows:
    """Numbers the distinct preprocessed values among some of a segment's rows, by their 128-bit digests."""

    def __init__(
        self, source: SegmentRows, channels: tuple[int, ...], included: np.ndarray, drop_padding: bool
    ) -> None:
        """`included` has a bool for each position."""
        self._source, self._channels, self._included = source, channels, included
        self._drop_padding = drop_padding
        self.has_dropped_padding = False
        self._numbers: dict[int, int] = {}
        self.number_of = np.full(len(source.keys), -1, np.int32)  # by position

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, batch: RowBatch) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the values that are new, as (rows, channels, time) float64, each time with the first one's number."""
        is_resampled, lengths = self._source.settings.length is not None, self._source.lengths
        for positions, values in batch.compared(self._included, self._channels, self._drop_padding):
            self.has_dropped_padding |= not is_resampled and values.shape[2] < lengths.item(positions[0])
            first = len(self._numbers)
            new_values = self._number(positions, values)
            if len(new_values):
                yield first, new_values

    def _number(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Returns those of `values` that got a new number."""
        numbers, first = self._numbers, len(self._numbers)
        found = [numbers.setdefault(digest, len(numbers)) for digest in map(xxh3_128_intdigest, values)]
        self.number_of[positions] = found
        if len(numbers) - first == len(found):
            return values
        distinct, first_rows = np.unique(found, return_index=True)
        return values[first_rows[distinct >= first]]
