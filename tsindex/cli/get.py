"""`get`: one stored sequence."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np

from tsindex.cli.console import compiling, progress, say
from tsindex.cli.indexes import check_target, opened
from tsindex.cli.options import PICTURE, Channels, Format, IndexLocation, OutputFormat, argument, option
from tsindex.cli.output import width, write_csv, write_facts, write_json
from tsindex.cli.snippets import Range, cut, with_channels
from tsindex.errors import InputError
from tsindex.output.text import extent, plain_time, printable, short_times, shortened, sparkline
from tsindex.plot import picture_format
from tsindex.records import Record

_BLOCK = 1 << 16  # samples that become Python objects at a time


@dataclass
class Reductions:
    """The arguments of `representations`."""

    segments: Annotated[int | None, option("PAA and SAX segments. Default: 32.", "N", group=PICTURE)] = None
    alphabet: Annotated[int, option("SAX letters. Default: 8.", "N", group=PICTURE)] = 8
    k: Annotated[int | None, option("DFT frequencies. Default: 16.", "N", "-k", group=PICTURE)] = None
    pieces: Annotated[int | None, option("PLA pieces. Default: 16.", "N", group=PICTURE)] = None
    method: Annotated[str, option("PLA: bottom-up (the default), equal or changepoints.", "NAME", group=PICTURE)] = (
        "bottom-up"
    )


def _channels(record: Record) -> dict[str, np.ndarray]:
    columns = record.values.reshape(len(record.values), -1).T
    unnamed = ["value"] if len(columns) == 1 else [f"channel {position}" for position in range(len(columns))]
    return dict(zip(record.channels or unnamed, columns, strict=True))


def _describe(record: Record, offset: int) -> None:
    names = [*(f"meta.{field}" for field in record.meta or {}), *(record.channels or ()), "channel 0"]
    room = max(16, int(min(width(), 100)) - max(map(len, names)) - 2)
    facts: dict[str, Any] = {"id": str(record.id), "length": extent(record.values), "offset": offset or None}
    if record.times is not None:
        facts["times"] = " to ".join(short_times([record.times[0], record.times[-1]]))
    facts |= {f"meta.{field}": printable(value) for field, value in (record.meta or {}).items()}
    if not isinstance(record.values, np.ndarray):
        write_facts(facts | {"symbols": sparkline(record.values, room)})
        return
    facts |= {"type": record.values.dtype.name, "word": record.word and shortened(record.word, room)}
    facts["missing"] = int(record.values.size - np.isfinite(record.values).sum()) or None
    for name, values in _channels(record).items():
        present = values[np.isfinite(values)]
        span = f"{present.min():.6g} to {present.max():.6g}" if len(present) else "no value"
        facts[f"channel {name}" if name in facts else name] = f"{sparkline(values, max(8, room - 28))}  {span}"
    write_facts(facts)


def _cells(values: Any) -> Any:
    """Values for CSV, where a missing one is an empty cell."""
    return (
        [value if value == value else None for value in (values * 1).tolist()]
        if isinstance(values, np.ndarray)
        else values
    )


def sample_rows(record: Record, columns: list[Any]) -> Iterator[Any]:
    for start in range(0, len(record.values), _BLOCK):
        block: list[Any] = [_cells(column[start : start + _BLOCK]) for column in columns]
        if record.times is not None:
            block.insert(0, map(plain_time, record.times[start : start + _BLOCK]))
        yield from zip(*block, strict=True)


def columns_of(record: Record) -> dict[str, Any]:
    return _channels(record) if isinstance(record.values, np.ndarray) else {"symbol": record.values}


def _write_samples(record: Record) -> None:
    columns = columns_of(record)
    write_csv([*(["time"] if record.times is not None else []), *columns], sample_rows(record, list(columns.values())))


def _write_record(record: Record) -> None:
    from tsindex.formats import write

    write([record], line := io.StringIO())
    point = None if record.point is None else [x if np.isfinite(x) else None for x in record.point.tolist()]
    write_json(json.loads(line.getvalue()) | {"word": record.word, "point": point})


def _draw(index: Any, record: Record, offset: int, path: str, reductions: Reductions) -> None:
    if not isinstance(record.values, np.ndarray):
        raise InputError(f"{record.id!r} is symbols, and --plot draws the reductions of numbers")
    (name, values), *others = _channels(record).items()
    if not np.isfinite(values).any():
        raise InputError(f"{record.id!r} has no value to draw in this range")
    from tsindex.cli.plot import trend_of
    from tsindex.plot.canvas import save
    from tsindex.plot.trends import draw_reductions
    from tsindex.represent.preprocess import preprocess

    title = printable(record.id) + (f": {printable(name)}" if others or record.channels else "")
    with compiling(), progress("Drawing"):
        filled = preprocess(values.reshape(1, -1, 1), None, normalize=False)[0, 0]
        trend = trend_of(index, str(record.id), offset, offset + len(values), record.channels)
        save(draw_reductions(filled, record.times, trend, shortened(title, 100), **asdict(reductions)), path)
    say(f"Wrote {path}" + (f", of the channel {name}; --channels picks another" if others and record.channels else ""))


def get(
    location: IndexLocation,
    id: Annotated[str, argument("ID", "The sequence.")],
    span: Range,
    reductions: Reductions,
    channels: Channels = None,
    format: OutputFormat = Format.table,
    plot: Annotated[str | None, option("Draw it with its PAA, SAX, DFT and PLA.", "FILE", group=PICTURE)] = None,
) -> None:
    """Show one sequence, or a part of it.

    A table describes it. CSV and JSON hold its values.

    \b
    Example:
      tsindex get plant.db pump-1 --plot pump-1.png
      tsindex get plant.db pump-1 --from 100 --to 220 --format csv > part.csv
    """
    if plot is not None:
        picture_format(plot)
        check_target(plot, location)
    with opened(location) as index:
        offset, record = cut(index, id, span, is_query=False) if span or channels else (0, index.get(id))
        record = with_channels(record, channels, None)
        if plot is not None:
            _draw(index, record, offset, plot, reductions)
    if format == Format.json:
        _write_record(record)
    elif format == Format.csv:
        _write_samples(record)
    else:
        _describe(record, offset)
