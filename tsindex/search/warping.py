"""DTW and LCSS distances: the means of cells, then envelopes, then float32 tables, and last the exact table."""

import numpy as np

from tsindex.kernels import envelopes, warp
from tsindex.kernels.sift import sift_warping
from tsindex.kernels.survey import survey
from tsindex.metrics import LCSS
from tsindex.search import tables
from tsindex.search.measure import Shortlist
from tsindex.search.sifting import SiftingMeasure, Trial
from tsindex.segments.segment import Selection
from tsindex.store import rows as stored_rows


class DTWMeasure(SiftingMeasure):
    stages = ("cells", "envelopes")

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return tables.distances(self.metric, query, rows)

    def screen(self, selections: list[Selection], queries: np.ndarray, shortlist: Shortlist) -> None:
        query_length = queries.shape[2]
        self._band = tables.Rule.of(self.metric, query_length).band
        for selection in selections:
            self._check_sizes(selection, query_length)
        super().screen(selections, queries, shortlist)

    def _check_sizes(self, selection: Selection, query_length: int) -> None:
        """Refuse before any work, whether or not a bound would have spared the table."""
        resampled, channels = self.snapshot.settings.length, len(self.channels)
        if resampled or tables.fits(query_length * selection.length_range()[1] * channels):
            tables.check_size(query_length, resampled or 1, channels, self._band)
            return
        # A short row widens the band, so the largest table need not be the longest row's.
        lengths, firsts = np.unique(selection.lengths(), return_index=True)
        cells = [envelopes.table_cells(query_length, length, self._band) for length in lengths.tolist()]
        if not tables.fits(max(cells) * channels):
            [row] = stored_rows.fetch(self.snapshot.connection, [int(selection.keys()[firsts[np.argmax(cells)]])])
            tables.check_size(query_length, row.length, channels, self._band, f"the sequence {row.id!r}")

    def work(self, query_length: int, length: int) -> int:
        cells = envelopes.table_cells(query_length, length, self._band)
        return min(warp.MOST_CELLS, len(self.channels) * (cells + 8 * (query_length + length)))

    def survey(self, trial: Trial, span: slice) -> None:
        slots = trial.roster.slots[span]
        survey(trial.rows.levels, slots, trial.frame, self._band, 2.0, trial.bounds[span], trial.guesses[span])

    def sift(self, trial: Trial, entries: np.ndarray, heap: np.ndarray, threshold: np.ndarray) -> tuple[int, ...]:
        epsilon = self.metric.epsilon if isinstance(self.metric, LCSS) else -1.0
        levels, (slots, starts, *_), frame = trial.rows.levels, trial.roster, trial.frame
        return sift_warping(
            levels, slots, starts, entries, trial.bounds, frame, self._band, epsilon, heap, threshold, trial.lowers
        )


class LCSSMeasure(DTWMeasure):
    def survey(self, trial: Trial, span: slice) -> None:
        """One stray point moves a mean as far as it likes, so the means only guess."""
        super().survey(trial, span)
        trial.bounds[span] = 0
