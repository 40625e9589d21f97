"""LB_PAA over the stored frame means, so that a DTW or Lp query need not first read all rows of a segment."""

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.dtw.envelopes import padded
from tsindex.kernels.int16.lb_paa import lb_paa_codes, paa_envelope
from tsindex.kernels.int16.series import ScaledQuery
from tsindex.search.candidates import Candidates
from tsindex.search.metrics.base import Context, Metric
from tsindex.search.rows import FetchedRows
from tsindex.segments.paa import MAX_CODE, PaaCodes, PaaSpec
from tsindex.segments.segment import Selection

SEEDS, SEEDS_PER_MATCH = 64, 3  # the likeliest rows of each segment are measured, for a threshold
MAX_SCALED = 1e9  # a query that lies farther outside the range of the codes gets no bounds


def bounds_of(part: PaaCodes, length: int, query: np.ndarray, band: int, p: float) -> tuple[np.ndarray, np.ndarray]:
    """By position, as float32 in the part's scale: a lower bound on the distance, and an estimate of it."""
    bounds, estimates = np.zeros((2, len(part.known)), np.float32)
    with np.errstate(over="ignore"):
        scaled = (query - part.centers[:, None]) * part.scale
        # Half a step for rounding to a code, then the errors of the query in float32 and of a mean in float64.
        slack = 0.5001 + 3e-7 * np.abs(scaled).max() + 1e-14 * np.abs(query).max() * part.scale
    if slack < 3e-7 * MAX_SCALED:
        values = np.zeros((len(query), padded(query.shape[1])), np.float32)
        values[:, : query.shape[1]] = scaled
        sides = paa_envelope(ScaledQuery(values, query.shape[1], part.centers, part.scale, 0.0), length, band)
        sides[:, 0] = np.minimum(sides[:, 0], MAX_CODE) - slack
        sides[:, 1] = np.maximum(sides[:, 1], -MAX_CODE) + slack
        lb_paa_codes(part.codes, sides, band, p, bounds, estimates)
        bounds *= part.known
    return bounds, estimates


def survivors(
    metric: Metric,
    context: Context,
    specs: dict[Selection, PaaSpec],
    queries: np.ndarray,
    norm: tuple[int, float],
    candidates: Candidates,
) -> dict[Selection, Selection]:
    """Of each selection, the rows that may match a lone query. Lowers its threshold. `norm` is the band and p."""
    parts = [context.snapshot.part(selection, spec) for selection, spec in specs.items()]

    def bound(task: tuple[Selection, PaaCodes]) -> tuple[np.ndarray, np.ndarray]:
        selection, part = task
        bounds, estimates = bounds_of(part, specs[selection].length, queries[0], *norm)
        count = min(SEEDS + SEEDS_PER_MATCH * candidates.k, selection.count)
        estimates = estimates if selection.mask is None else estimates[selection.mask]
        return bounds, selection.keys()[np.argpartition(estimates, count - 1)[:count]]

    all_bounds, seeds = zip(*threads.run(bound, list(zip(specs, parts, strict=True))), strict=True)
    keys, thresholds = np.concatenate(seeds), candidates.thresholds
    if 0 < candidates.k <= len(keys):
        distances = FetchedRows(metric, context).distances(metric, context, queries, np.zeros_like(keys), keys)
        thresholds[0] = min(thresholds[0], np.sort(distances)[candidates.k - 1])
    return {
        selection: selection.where(bounds <= np.float64(thresholds.item() * part.scale))
        for selection, part, bounds in zip(specs, parts, all_bounds, strict=True)
    }
