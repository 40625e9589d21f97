"""Discords and motifs as tables."""

from shutil import get_terminal_size
from typing import TYPE_CHECKING

from tsindex.matches import Matches
from tsindex.output import tables
from tsindex.output.tables import Column
from tsindex.output.text import counted, extent, number, printable, short_times, sparkline

if TYPE_CHECKING:
    from tsindex.discovery.answers import Discords, Motif, Motifs

MATCHES_SHOWN = 5  # of a motif


def _where(matches: Matches, prefix: str, shape_width: int, with_offsets: bool) -> list[Column]:
    """The columns that say which windows these are. One with times is named by its start."""
    columns = [Column("id", [prefix or "id", *(printable(match.id) for match in matches)])]
    starts = [match.start for match in matches]
    if with_offsets or None in starts:
        columns.append(Column("offset", ["offset", *(str(match.offset) for match in matches)]))
    if any(start is not None for start in starts):
        columns.append(Column("start", ["start", *short_times(starts)]))
    lines = [sparkline(excerpt.compared[:, 0], shape_width) for excerpt in matches.excerpts]
    return [*columns, Column("shape", ["shape", *lines, *[""] * (len(matches) - len(lines))])]


def discords_heading(discords: "Discords") -> str:
    return f"{counted(len(discords), 'discord')} of {extent(discords.query.values)}" if discords else "no discord"


def discord_lines(discords: "Discords", width: float) -> list[str]:
    """The headings and a row for each. What gives way: the sparklines' width, offsets, and the neighbours' shapes."""
    ranks = Column("rank", ["#", *map(str, range(1, len(discords) + 1))])
    distances = Column("distance", ["distance", *(number(match.distance) for match in discords)])
    for shape_width, with_offsets, dropped in (
        (24, True, 0),
        (16, True, 0),
        (16, False, 0),
        (16, False, 1),
        (12, False, 1),
    ):
        own = _where(discords, "", shape_width, with_offsets)
        theirs = _where(discords.neighbors, "neighbor", shape_width, with_offsets)
        lines = tables.aligned([ranks, own[0], distances, *own[1:], *theirs[: len(theirs) - dropped]])
        if max(map(len, lines)) <= width:
            break
    return lines


def motif_heading(motif: "Motif") -> str:
    matches, sequences = motif.matches, len(set(motif.matches.ids))
    spread = f" in {sequences:,} sequences" if sequences > 1 else ""
    return f"{counted(len(matches), 'match', 'matches')} of {extent(matches.query.values)}{spread}"


def motif_lines(motif: "Motif", rank: int, count: int, width: float) -> list[str]:
    """A title, the headings, and the first `count` matches."""
    headings, _, *rows = tables.as_lines(motif.matches, count, width)
    title = (
        f"motif {rank}: {motif_heading(motif)}, within {number(motif.radius)}; its pair is at {number(motif.distance)}"
    )
    return [title, headings, *rows, *_more(len(motif.matches) - count)]


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []


def _note(note: str | None) -> list[str]:
    return [f"Note: {printable(note)}"] if note else []


def discords_as_text(discords: "Discords") -> str:
    table = discord_lines(discords[: tables.SHOWN], get_terminal_size((120, 0)).columns) if discords else []
    return "\n".join([discords_heading(discords), *table, *_more(len(discords) - tables.SHOWN), *_note(discords.note)])


def motifs_as_text(motifs: "Motifs") -> str:
    width, shown = get_terminal_size((120, 0)).columns, enumerate(motifs[: tables.SHOWN], 1)
    parts = ["\n".join(motif_lines(motif, rank, MATCHES_SHOWN, width)) for rank, motif in shown] or ["no motif"]
    return "\n\n".join([*parts, *_more(len(motifs) - tables.SHOWN), *_note(motifs.note)])
