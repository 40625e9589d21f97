"""Lp distances, with Manhattan and Chebyshev: the means of cells, then the levels, and last the exact norm."""

import numpy as np

from tsindex.kernels import norms, threads
from tsindex.kernels.survey import sift_lp, survey
from tsindex.search.sifting import SiftingMeasure, Trial

DECODED_VALUES = 1 << 16  # at a time


class LpMeasure(SiftingMeasure):
    point_by_point = True
    stages = ("cells",)

    def between(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return norms.lp_rows(query.ravel(), rows.reshape(len(rows), -1), self.metric.p)

    def work(self, query_length: int, length: int) -> int:
        return len(self.channels) * max(64, length)

    def survey(self, trial: Trial, span: slice) -> None:
        slots = trial.roster.slots[span]
        survey(trial.rows.levels, slots, trial.frame, 0, self.metric.p, trial.bounds[span], trial.guesses[span])

    def sift(self, trial: Trial, entries: np.ndarray, heap: np.ndarray, threshold: np.ndarray) -> tuple[int, ...]:
        levels, (slots, starts, *_), frame = trial.rows.levels, trial.roster, trial.frame
        return (
            sift_lp(levels, slots, starts, entries, trial.bounds, frame, self.metric.p, heap, threshold, trial.lowers),
        )

    def tighten(self, query: np.ndarray, trial: Trial, entries: np.ndarray, k: int) -> None:
        """Whole numbers tie in great numbers, and only exact distances end a tie. Their levels are exact too."""
        if k and len(entries) > 2 * k + 16:
            entries = entries[trial.rows.lossless[trial.roster.slots[entries]]]
            for span in threads.spans(len(entries), DECODED_VALUES // query.size):
                rows = trial.rows.decoded(trial.roster.slots[entries[span]], query.shape[1])
                trial.lowers[entries[span]] = self.between(query, rows)
