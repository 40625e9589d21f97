"""What DTW and LCSS share: a Sakoe–Chiba band, the cascade of bounds, and the table whose path is the alignment."""

from abc import abstractmethod

import numpy as np

from tsindex import limits
from tsindex.errors import whole_number
from tsindex.kernels.dtw import batch_tables, envelopes
from tsindex.kernels.heap import TopK
from tsindex.kernels.int16.dtw_cascade import Warping, dtw_cascade
from tsindex.kernels.int16.series import SegmentScan
from tsindex.search.metrics import dtw_exact, dtw_path
from tsindex.search.metrics.base import Context
from tsindex.search.metrics.dtw_exact import TableRule
from tsindex.search.metrics.int16_scan import Int16Metric
from tsindex.segments.segment import Selection
from tsindex.store import rows


class WarpingMetric(Int16Metric):
    band: int | None

    drops_padding = True
    stages = ("cells", "envelopes")

    def __post_init__(self) -> None:
        if self.band is not None:
            object.__setattr__(self, "band", whole_number("band", self.band, 0))

    def band_for(self, query_length: int) -> int:
        """The band in samples, before it is widened by a difference in length."""
        return -(-query_length // 10) if self.band is None else min(self.band, limits.LENGTH)

    @abstractmethod
    def warping(self, query_length: int) -> Warping:
        """The parameters for the float32 cascade."""

    @abstractmethod
    def table_rule(self, query_length: int) -> TableRule:
        """The parameters for the exact table."""

    def check_sizes(self, context: Context, selections: list[Selection], queries: np.ndarray) -> None:
        for selection in selections:
            self._check_sizes(context, selection, queries.shape[2])

    def _check_sizes(self, context: Context, selection: Selection, query_length: int) -> None:
        """Refuse before any work, whether or not a bound would have spared the table."""
        resampled, channels = context.snapshot.settings.length, len(context.channels)
        band = self.band_for(query_length)
        if resampled or query_length * selection.length_range()[1] * channels <= limits.WARPING_CELLS:
            dtw_exact.check_size(query_length, resampled or 1, channels, band)
            return
        # A short row widens the band, so the largest table need not be the longest row's.
        lengths, firsts = np.unique(selection.lengths(), return_index=True)
        cells = [envelopes.table_cells(query_length, length, band) for length in lengths.tolist()]
        if max(cells) * channels > limits.WARPING_CELLS:
            [row] = rows.fetch(context.snapshot.connection, [int(selection.keys()[firsts[np.argmax(cells)]])])
            dtw_exact.check_size(query_length, row.length, channels, band, f"the sequence {row.id!r}")

    def row_size(self, query: np.ndarray, length: int) -> int:
        channels, query_length = query.shape
        cells = envelopes.table_cells(query_length, length, self.band_for(query_length))
        return min(batch_tables.MAX_CELLS, channels * (cells + 8 * (query_length + length)))

    def paa_norm(self, query_length: int) -> tuple[int, float]:
        return self.band_for(query_length), 2.0

    def refine_bounds(self, scan: SegmentScan, entries: np.ndarray, top: TopK) -> tuple[int, ...]:
        return dtw_cascade(scan, entries, self.warping(scan.query.length), top)

    def align(self, query: np.ndarray, match: np.ndarray) -> np.ndarray:
        return dtw_path.pairs(query, match, self.table_rule(len(query)))
