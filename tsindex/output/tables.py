"""Matches as a table: for a terminal, for a notebook and for pandas."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsindex.errors import Message, argument, message
from tsindex.matches import Match, Matches
from tsindex.metrics import name_of
from tsindex.output.text import (
    cells,
    counted,
    extent,
    number,
    percent,
    printable,
    short_times,
    shortened,
    sparkline,
)
from tsindex.records import Values
from tsindex.validate.meta_columns import meta_columns

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 20  # rows in a repr or a notebook
MOST_FIELDS = 8  # columns of metadata
FIELD_WIDTH = 48
SHAPE_WIDTHS = (32, 24, 16, 12)
WINDOW_FIELDS = ("offset", "length", "start", "end")
MEASURES = ("similarity", "missing", "amplitude")
NEIGHBOR_FIELDS = ("neighbor_id", "neighbor_offset", "neighbor_start")
FIELDS = (*WINDOW_FIELDS, *MEASURES, *NEIGHBOR_FIELDS)  # of a match, beside its id, distance and metadata
_GAP = "  "


class Column(NamedTuple):
    """A heading, and a cell for each row. In a table of matches the first row is the query."""

    role: str  # what it shows; "meta" for each field of the metadata
    cells: list[str]

    @property
    def width(self) -> int:
        return max(map(cells, self.cells))

    @property
    def numeric(self) -> bool:
        return self.role in ("rank", "distance", "offset", "size", *MEASURES)


def values_of(matches: Matches, index: int) -> Values:
    """The values of the match at `index`, which has an excerpt, and those of a window as they were compared.

    Numbers are (time, the query's channels).
    """
    match, excerpt = matches[index], matches.excerpts[index]
    if excerpt.compared is not None:
        return excerpt.compared
    values = excerpt.values
    if match.offset is not None:
        values = values[match.offset - excerpt.first :][: match.length]
    return values[:, matches.query.channels] if isinstance(values, np.ndarray) else values


def field_of(match: Match, name: str) -> Any:
    """One of FIELDS, or None."""
    if name in NEIGHBOR_FIELDS:
        return match.neighbor and getattr(match.neighbor, name.removeprefix("neighbor_"))
    return getattr(match, name)


def fields_in_use(matches: Sequence[Match]) -> list[str]:
    return [name for name in FIELDS if any(field_of(match, name) is not None for match in matches)]


def meta_fields(matches: Iterable[Match]) -> list[str]:
    return list(dict.fromkeys(field for match in matches for field in match.meta))


def heading(matches: Matches, with_note: bool = True) -> str:
    """What was asked and how much came back, in one line."""
    asked = matches.query
    line = f"{counted(len(matches), 'match', 'matches')} for {extent(asked.values)} by {name_of(asked.metric)}"
    line += "" if matches.exact else ", approximate"
    return f"{line}: {printable(matches.note)}" if matches.note and with_note else line


def why_empty(matches: Matches) -> str:
    if matches.stats.get("stored") == 0:
        return "the index is empty"
    if matches.note:
        return matches.note
    if matches.stats.get("filtered") == 0:
        return Message("no sequence passes the filter", "no sequence passes --where")
    if matches.stats.get("returned"):
        return "no other sequence qualifies"
    return message("nothing is within ", argument("max_distance"))


def _shapes(matches: Matches, count: int) -> list[Values]:
    """The first channel of the query and of each match whose values are at hand."""
    stored = [values_of(matches, index) for index in range(min(count, len(matches.excerpts)))]
    return [values[:, 0] if isinstance(values, np.ndarray) else values for values in (matches.query.values, *stored)]


def _columns(matches: Matches, count: int, shape_width: int) -> list[Column]:
    shown = matches.matches[:count]

    def column(role: str, title: str, texts: Iterable[str], query: str = "") -> Column:
        return Column(role, [title, query, *texts])

    columns = [
        column("rank", "#", map(str, range(1, len(shown) + 1))),
        column("id", "id", (printable(match.id) for match in shown), "(query)"),
        column("distance", "distance", (number(match.distance) for match in shown)),
    ]
    if shown[0].similarity is not None:
        columns.append(column("similarity", "similarity", (f"{match.similarity:z.3f}" for match in shown)))
    if shown[0].offset is not None:
        columns.append(column("offset", "offset", (str(match.offset) for match in shown)))
        if any(match.length != len(matches.query.values) for match in shown):
            columns.append(column("size", "length", (str(match.length) for match in shown)))
    if any(match.missing for match in shown):
        columns.append(column("missing", "missing", (percent(match.missing or 0) for match in shown)))
    if any(match.start is not None for match in shown):
        times = short_times([time for match in shown for time in (match.start, match.end)])
        columns += [column("start", "start", times[::2]), column("end", "end", times[1::2])]
    query, *lines = [sparkline(values, shape_width) for values in _shapes(matches, count)]
    title = "shape" if isinstance(matches.query.values, np.ndarray) else "symbols"
    columns.append(column("shape", title, lines + [""] * (len(shown) - len(lines)), query))
    if asked := [excerpt.values for excerpt in matches.excerpts[:count] if excerpt.is_asked]:
        channel = matches.query.channels[0]
        lines = [sparkline(each[:, channel] if isinstance(each, np.ndarray) else each, shape_width) for each in asked]
        columns.append(column("shape", "around", lines + [""] * (len(shown) - len(lines))))
    for field in meta_fields(shown)[:MOST_FIELDS]:
        texts = [printable(match.meta[field]) if field in match.meta else "" for match in shown]
        columns.append(column("meta", printable(field), texts))
    return columns


def _narrowed(column: Column, width: int) -> Column:
    return Column(column.role, [shortened(text, width) for text in column.cells])


def _fitted(matches: Matches, count: int, width: float) -> list[Column]:
    """Columns within `width`. What gives way: the sparklines' width, `end`, the metadata and the similarity."""

    def excess() -> float:
        return _total_width(columns) - width

    def without(unwanted: Column | None) -> list[Column]:
        return [column for column in columns if column is not unwanted]

    for shape_width in SHAPE_WIDTHS:
        columns = [_narrowed(c, FIELD_WIDTH) if c.role == "meta" else c for c in _columns(matches, count, shape_width)]
        if excess() > 0:
            # An id that came from a file spells its source already.
            stems = ((str(match.id), str(match.meta.get("source")).partition(".")[0]) for match in matches[:count])
            if all(id.startswith(stem) for id, stem in stems):
                columns = without(next((c for c in columns if (c.role, c.cells[0]) == ("meta", "source")), None))
        if excess() > 0:
            columns = without(next((column for column in columns if column.role == "end"), None))
        if excess() <= 0:
            break
    columns = cut_metadata(columns, width)
    return without(next((c for c in columns if c.role == "similarity"), None)) if excess() > 0 else columns


def _total_width(columns: list[Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def cut_metadata(columns: list[Column], width: float) -> list[Column]:
    """Narrow or drop the last columns of metadata until all fit."""
    while (excess := _total_width(columns) - width) > 0 and columns[-1].role == "meta":
        room = int(columns[-1].width - excess)
        columns[-1:] = [_narrowed(columns[-1], room)] if room >= 6 else []
    return columns


def as_lines(matches: Matches, count: int, width: float) -> list[str]:
    """The headings, the query and the first `count` matches, of which there is at least one."""
    return aligned(_fitted(matches, count, width))


def aligned(columns: Iterable[Column]) -> list[str]:
    """A line for each row, with numbers to the right of their columns and all else to the left."""
    padded = []
    for column in columns:
        widest = column.width
        spaces = [" " * (widest - cells(text)) for text in column.cells]
        pairs = zip(spaces, column.cells, strict=True) if column.numeric else zip(column.cells, spaces, strict=True)
        padded.append([left + right for left, right in pairs])
    return [_GAP.join(row).rstrip() for row in zip(*padded, strict=True)]


def _more(matches: Matches) -> list[str]:
    return [f"and {len(matches) - SHOWN:,} more"] if len(matches) > SHOWN else []


def as_text(matches: Matches) -> str:
    from shutil import get_terminal_size

    table = as_lines(matches, SHOWN, get_terminal_size((120, 0)).columns) if matches else []
    return "\n".join([heading(matches), *table, *_more(matches)])


def as_html(matches: Matches) -> str:
    import html

    def escaped(text: str) -> str:
        # A dollar sign in an element of its own cannot open a formula in a notebook.
        return html.escape(text).replace("$", "<span>$</span>")

    def cell(column: Column, row: int) -> str:
        tag, text = "td" if row else "th", column.cells[row]
        style = f"text-align:{'right' if column.numeric else 'left'}"
        if column.role == "shape" and row:
            style += ";font-family:monospace;white-space:pre;color:#2a6fb0"
        return f'<{tag} style="{style}">{escaped(shortened(text, 200))}</{tag}>'

    columns = _columns(matches, SHOWN, SHAPE_WIDTHS[0]) if matches else []
    rows = ["".join(cell(column, row) for column in columns) for row in range(len(columns[0].cells) if columns else 0)]
    table = "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>" if rows else ""
    more = "".join(f"<p>{line}</p>" for line in _more(matches))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escaped(heading(matches))}</p>{table}{more}</div>'


def as_frame(matches: Matches) -> "pd.DataFrame":
    import pandas as pd

    columns: dict[str, Any] = {
        "rank": np.arange(1, len(matches) + 1),
        "id": pd.Series(matches.ids, dtype=None if matches else object),
        "distance": matches.distances,
    }
    for name in fields_in_use(matches):
        columns[name] = pd.Series([field_of(match, name) for match in matches])
    taken = {*columns, *WINDOW_FIELDS}
    return pd.DataFrame(columns | meta_columns([match.meta for match in matches], taken))
