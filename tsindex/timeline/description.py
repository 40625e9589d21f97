"""What `describe` says about each sequence."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsindex.records import Id, unpack_values
from tsindex.segments.snapshot import Snapshot
from tsindex.store import rows
from tsindex.store.chunks import CHUNK_VALUES
from tsindex.store.rows import Row
from tsindex.timeline.recording import Recording
from tsindex.timeline.summaries import Summaries
from tsindex.validate.meta_columns import meta_columns

if TYPE_CHECKING:
    import pandas as pd


class Description(NamedTuple):
    """`start`, `end`, `step` and `sampling` are None without times."""

    id: Id
    length: int
    start: Any  # the earliest time
    end: Any
    step: Any
    sampling: str | None
    missing: float  # the share of empty cells and, in a regular recording, of absent rows
    meta: dict[str, Any]


COLUMNS = Description._fields[:-1]


def describe(snapshot: Snapshot, row: Row) -> Description:
    if not row.clock and (row.data is not None or snapshot.settings.symbolic):
        return Description(row.id, row.length, None, None, None, None, _empty_share(row), row.meta)
    summaries = Summaries(snapshot, row)
    empty, absent, ends = 0.0, 0.0, []
    for runs in summaries.blocks(0, row.length):
        empty += runs.empty.sum() / runs.empty.shape[1]
        absent += runs.absent_before.sum() + runs.absent_within.sum()
        ends += [runs.earliest.min(), runs.latest.max()]
    start = end = step = None
    if summaries.recording:
        times = summaries.shown([min(ends), max(ends)])
        start, end = times.tolist() if times.dtype.kind in "if" else times
        step = summaries.recording.step
    missing = float((empty + absent) / (row.length + absent))
    return Description(row.id, row.length, start, end, step, summaries.sampling, missing, row.meta)


def samplings(snapshot: Snapshot, ids: list[Id]) -> Counter:
    """How many of these recordings of numbers have each sampling and, unless they log changes, each step."""
    found: Counter = Counter()
    for batch in rows.scan(snapshot.connection, snapshot.keys_among(ids, None), CHUNK_VALUES):
        for row in batch:
            if row.clock and not snapshot.settings.symbolic:
                recording = Recording.of(row, snapshot.cache, snapshot.connection)
                found[recording.sampling, None if recording.sampling == "changes" else recording.step] += 1
    return found


def merge_samplings(results: list[Counter]) -> Counter:
    return sum(results, Counter())


def _empty_share(row: Row) -> float:
    """Of symbols, or of a sequence that lies in its row."""
    if row.data is None or row.dtype in ("text", "tokens"):
        return 0.0
    is_finite = np.isfinite(unpack_values(row.data, row.dtype, None))
    return (is_finite.size - np.count_nonzero(is_finite)) / is_finite.size


def as_frame(descriptions: list[Description]) -> "pd.DataFrame":
    import pandas as pd

    columns = {}
    for position, name in enumerate(COLUMNS):
        values = [description[position] for description in descriptions]
        kinds = {type(value) for value in values if value is not None}
        try:  # inference would take a number among durations for nanoseconds
            columns[name] = pd.Series(values, dtype=object if len(kinds) > 1 else None)
        except (ValueError, OverflowError, TypeError):  # no one unit of pandas holds these times
            columns[name] = pd.Series(values, dtype=object)
    return pd.DataFrame(columns | meta_columns([description.meta for description in descriptions], COLUMNS))
