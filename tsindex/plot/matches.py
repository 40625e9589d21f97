"""A picture of the leading matches of one query, or of a few."""

import math
import os
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from tsindex.matches import Match, Matches
from tsindex.output.alignment import compared
from tsindex.output.tables import heading
from tsindex.output.text import number, printable, short_times, shortened
from tsindex.plot import canvas, picture_format, series, symbols

MOST_MATCHES = 12
MOST_QUERIES = 4
WIDTH = 11.0  # inches
LETTERS_AN_INCH = 14  # of a title
_KEY_COLUMNS = 5


class Section(NamedTuple):
    """One query's part of the picture."""

    name: str
    matches: Matches
    count: int  # type: ignore[assignment]  # of the matches that are drawn

    @property
    def numeric(self) -> bool:
        return isinstance(self.matches.query.values, np.ndarray)

    @property
    def windows(self) -> bool:
        return self.matches[0].offset is not None

    @property
    def channels(self) -> list[str]:
        asked = self.matches.query
        names = asked.settings.names
        return [names[column] if names else str(column) for column in asked.channels[: series.MOST_CHANNELS]]

    @property
    def two_abreast(self) -> bool:
        """Whether a match takes one narrow panel, so that two go side by side."""
        paired = self.matches.query.metric.compares != "samples"
        return self.count > 1 and not paired and not self.windows

    @property
    def warped(self) -> bool:
        metric = self.matches.query.metric
        return metric.compares == "samples" and not metric.needs_equal_lengths

    @property
    def rows(self) -> int:
        return -(-self.count // 2) if self.two_abreast else self.count

    @property
    def height(self) -> float:
        lanes = len(self.channels) if self.numeric else 1
        row = max(1.6 if self.two_abreast or self.count < 4 else 1.2, 0.5 + 0.4 * lanes) * (1.2 if self.warped else 1)
        return 0.8 + self.rows * (row if self.numeric else 1.2)


def _title(panel: Axes, rank: int, match: Match, inches: float) -> None:
    details = [f"distance {number(match.distance)}"]
    if match.offset is not None and match.similarity is not None:
        details = [f"similarity {match.similarity:z.3f}"]
    if match.start is not None:
        start, end = short_times([match.start, match.end])
        same_day = " " in start and start[:11] == end[:11]
        details.insert(0, f"{start} to {end[11:] if same_day else end}")
    elif match.offset is not None:
        details.insert(0, f"offset {match.offset:,}")
    if "label" in match.meta:
        details.append(f"label {shortened(printable(match.meta['label']), 16)}")
    rest = "  ·  ".join(details)
    room = max(16, int(inches * LETTERS_AN_INCH) - len(rest) - 4)
    id = printable(match.id)
    # Ids from one folder begin alike, so a long one keeps its end.
    panel.set_title(f"{rank}.  {shortened(id[::-1], room)[::-1]}  ·  {rest}")


def _draw_numbers(part: SubFigure, section: Section) -> None:
    matches, names = section.matches, section.channels
    asked = matches.query
    metric, scale = asked.metric, "z-normalised" if asked.settings.normalize else "as stored"
    twofold = section.windows or metric.compares != "samples"
    widths = [2.3, 1] if section.windows else [1, 1.3] if metric.compares == "words" else [1, 1]
    columns = 2 if twofold or section.two_abreast else 1
    grid = part.subplots(section.rows, columns, squeeze=False, width_ratios=widths[:columns])
    for index in range(section.count):
        panels = grid[index] if twofold else [grid.flat[index]]
        query, match = compared(matches, index)
        pairs = matches.alignment(index + 1).pairs if section.warped else None
        series.overlay(panels[1 if section.windows else 0], query, match, names, pairs)
        caption = scale
        if section.windows:
            series.recording(panels[0], matches[index], matches.excerpts[index], asked.channels, names)
        elif metric.compares == "spectra":
            series.spectra(panels[1], query, match, names)
            caption = "magnitude by frequency"
        elif metric.compares == "words":
            symbols.ribbons(panels[1], matches.alignment(index + 1), {}, WIDTH / 2)
            caption = "words"
        _title(panels[0], index + 1, matches[index], WIDTH * widths[0] / sum(widths[:columns]) - 0.7)
        if twofold and not index:
            panels[1].set_title(caption, loc="right", color="0.4", fontsize="small")
    if section.two_abreast and section.count % 2:
        grid[-1, -1].remove()
    colors = {"query": canvas.QUERY, "match" if twofold else f"match, both {scale}": canvas.MATCH}
    colors |= {"recording": canvas.SURROUNDINGS} if section.windows else {}
    handles = [Line2D([], [], color=color, label=label) for label, color in colors.items()]
    part.legend(handles=handles, loc="upper right", ncols=3, borderaxespad=0.4)


def _draw_symbols(part: SubFigure, section: Section) -> None:
    alignments = [section.matches.alignment(rank) for rank in range(1, section.count + 1)]
    numbers = symbols.palette(alignments)
    for index, panel in enumerate(part.subplots(section.count, squeeze=False)[:, 0]):
        match = section.matches[index]
        symbols.ribbons(panel, alignments[index], numbers, WIDTH - 1, match.offset or 0)
        _title(panel, index + 1, match, WIDTH - 1)
    if numbers:
        part.legend(handles=symbols.key(numbers), loc="outside lower center", ncols=_KEY_COLUMNS, fontsize="small")


def _draw(part: SubFigure, section: Section) -> None:
    matches = section.matches
    title = heading(matches, with_note=not matches)
    if matches and matches.coverage < 1:
        title += f", in {math.floor(100 * matches.coverage)}% of the windows"
    if section.count < len(matches):
        title += f"; the first {section.count}" if section.count else "; too long to draw"
    if section.count and section.numeric and len(matches.query.channels) > series.MOST_CHANNELS:
        title += f"; {series.MOST_CHANNELS} of {len(matches.query.channels)} channels"
    if section.name:  # in the room that the legend leaves
        title = f"{shortened(printable(section.name), max(12, 82 - len(title)))}: {title}"
    if not section.count:
        part.text(0.5, 0.5, title, ha="center", va="center", wrap=True)
        return
    part.suptitle(title, x=0.008, ha="left", fontsize=10.5, fontweight="bold")
    (_draw_numbers if section.numeric else _draw_symbols)(part, section)


def plot(answers: list[tuple[str, Matches]], path: str | os.PathLike | None, show: bool) -> Figure:
    """Draw the answers to the first few queries, each given with its name."""
    if path is not None:
        picture_format(path)
    drawn = ([answer for answer in answers if answer[1]] or answers)[:MOST_QUERIES]
    each = MOST_MATCHES // len(drawn)
    sections = [Section(name, matches, min(each, len(matches.excerpts))) for name, matches in drawn]
    heights = [section.height if section.count else 0.8 for section in sections]
    # pyplot's first figure sets a notebook up through the same settings, which the end of the style would undo.
    figure = canvas.new_figure(WIDTH, sum(heights), show)
    with canvas.styled(figure):
        parts: Any = figure.subfigures(len(sections), squeeze=False, height_ratios=heights)
        for part, section in zip(parts[:, 0], sections, strict=True):
            _draw(part, section)
        if len(drawn) < len(answers):
            figure.supxlabel(f"{len(drawn)} of {len(answers):,} queries", color="0.4", fontsize="medium")
    if path is not None:
        canvas.save(figure, path)
    if show:
        canvas.show(figure)
    return figure
