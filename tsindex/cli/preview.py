"""`add --dry-run`: what would be stored, without storing it."""

from typing import Any

import numpy as np

from tsindex.cli.console import report_skipped, report_summary, say
from tsindex.cli.indexes import is_vacant, opened, read_for
from tsindex.cli.options import Files, IndexLocation
from tsindex.cli.output import bold, width, write_lines
from tsindex.errors import InputError
from tsindex.output.tables import Column, aligned
from tsindex.output.text import counted, printable, short_step, short_times, sparkline
from tsindex.records import Record

_HEADINGS = ["id", "length", "start", "end", "step", "shape"]
_SHAPE_WIDTHS = (8, 32)


def preview(
    location: IndexLocation, paths: list[str], files: Files, on_conflict: str, meta: Any, sampling: Any
) -> None:
    """List each sequence that `add` would read. An index that exists gives its settings and its record of files."""
    from tsindex.backend import NewData

    if is_vacant(location.db):
        reading = read_for(location, paths, files, None)
    else:
        with opened(location) as index:
            reading = read_for(location, paths, files, index._backend.settings())
            index._backend.resume(NewData(reading, meta=meta, sampling=sampling), on_conflict)
    rows = [_row(record) for record in reading]
    report_skipped(reading)
    if not rows and not reading.files_unchanged:
        raise InputError("no file could be read, so nothing would be stored")
    if rows:
        _write_table(rows)
    report_summary(reading)
    say(f"Dry run: the files hold {counted(len(rows), 'sequence')}; nothing was stored")


def _row(record: Record) -> list[str]:
    values, times = record.values, record.times
    length = f"{len(values):,}"
    if isinstance(values, np.ndarray) and values.ndim == 2:
        length += f" x {values.shape[1]}"
        values = values[:, 0]
    span = ["", ""] if times is None else short_times([times[0], times[-1]])
    return [printable(str(record.id)), length, *span, _step(times), sparkline(values, _SHAPE_WIDTHS[1])]


def _step(times: Any) -> str:
    """The median step between times, with "~" in front if the steps differ."""
    if times is None or len(times) < 2:
        return ""
    steps = np.asarray(times[1:] - times[:-1])
    step = np.median(steps)
    return ("" if (abs(steps - step) * 1000 <= abs(step)).all() else "~") + short_step(step)


def _write_table(rows: list[list[str]]) -> None:
    """Write the columns that hold anything. On a narrow terminal the sparklines lose blocks evenly."""
    *texts, shapes = map(list, zip(_HEADINGS, *rows, strict=True))
    columns = [Column("size" if text[0] == "length" else text[0], text) for text in texts if any(text[1:])]
    room = max(_SHAPE_WIDTHS[0], width() - sum(column.width + 2 for column in columns))
    heading, *lines = aligned([*columns, Column("shape", [_shrunk(shape, room) for shape in shapes])])
    write_lines([bold(heading), *lines])


def _shrunk(shape: str, room: float) -> str:
    if len(shape) <= room:
        return shape
    of_blocks = not any(map(str.isalnum, shape))
    return "".join(shape[int(at * len(shape) / room) if of_blocks else at] for at in range(int(room)))
