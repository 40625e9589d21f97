"""`--before` and `--after`: matches with what led up to them and what followed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from tsindex.cli.get import columns_of, sample_rows
from tsindex.cli.options import option
from tsindex.cli.output import Answers, write_csv
from tsindex.matches import Match, Matches
from tsindex.output.text import plain_time
from tsindex.records import Record


@dataclass
class Surroundings:
    before: Annotated[
        str | None, option("Show so many samples, or a duration such as 1h, before each match.", "SPAN")
    ] = None
    after: Annotated[str | None, option("And after it. With either, CSV has a row for each sample.", "SPAN")] = None

    def __bool__(self) -> bool:
        return self.before is not None or self.after is not None

    def read(self, index: Any, match: Match) -> tuple[int, Record]:
        """A match with its surroundings, and the offset at which they start."""
        from tsindex.timeline.offsets import around_offsets

        start, stop = index._backend.read_one(match.id, around_offsets, match, self.before or 0, self.after or 0)
        return start, index.window(match.id, start, stop)

    def widen_excerpts(self, index: Any, matches: Matches) -> None:
        for number, (match, excerpt) in enumerate(zip(matches, matches.excerpts, strict=False)):
            first, record = self.read(index, match)
            values = record.values
            values = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else values
            matches.excerpts[number] = excerpt._replace(values=values, times=record.times, first=first, is_asked=True)

    def as_json(self, index: Any, match: Match) -> dict[str, Any]:
        first, record = self.read(index, match)
        times = None if record.times is None else list(map(plain_time, record.times))
        columns = columns_of(record)
        cells = zip(*sample_rows(Record(None, record.values), list(columns.values())), strict=True)
        finite = ([None if cell in (np.inf, -np.inf) else cell for cell in column] for column in cells)
        return {"offset": first, "times": times, "values": dict(zip(columns, finite, strict=True))}

    def write_samples(self, index: Any, answers: Answers) -> None:
        """CSV with a row for each sample of each match. `part` is before, match or after."""
        ranked = [(name, rank, match) for name, matches in answers for rank, match in enumerate(matches, 1)]

        def rows() -> Iterator[list[Any]]:
            for name, rank, match in ranked:
                first, record = self.read(index, match)
                is_newest_first = record.times is not None and record.times[0] > record.times[-1]
                parts = ("before", "match", "after")[:: -1 if is_newest_first else 1]
                for offset, cells in enumerate(sample_rows(record, list(columns_of(record).values())), first):
                    part = parts[(offset >= match.offset) + (offset >= match.offset + match.length)]
                    yield [name, rank, match.id, match.distance, part, offset, *[None][: record.times is None], *cells]

        names = list(columns_of(self.read(index, ranked[0][2])[1])) if ranked else ["value"]
        write_csv(["query", "rank", "id", "distance", "part", "offset", "time", *names], rows())
