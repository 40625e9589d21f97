"""Pictures of motifs, of discords and of a matrix profile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsindex.matches import Matches
from tsindex.output.alignment import compared
from tsindex.output.discovery import discords_heading, motif_heading
from tsindex.output.text import counted, number, printable, short_times, shortened
from tsindex.plot import canvas, picture_format, series, trends
from tsindex.validate import times

if TYPE_CHECKING:
    import pandas as pd

    from tsindex.discovery.answers import Discords, Motif, Motifs
    from tsindex.timeline.trend import Trend

MOST_DISCORDS, MOST_MOTIFS, MOST_PROFILES = 10, 6, 8
WIDTH = 11.0  # inches
Path = str | os.PathLike | None


@contextmanager
def _drawing(height: float, title: str, path: Path, show: bool) -> Iterator[Figure]:
    if path is not None:
        picture_format(path)
    figure = canvas.new_figure(WIDTH, 0.5 + height, show)
    with canvas.styled(figure):
        figure.suptitle(title, x=0.008, ha="left", fontsize=10.5, fontweight="bold")
        yield figure
    if path is not None:
        canvas.save(figure, path)
    if show:
        canvas.show(figure)


def _first(drawn: int, count: int) -> str:
    return "" if drawn == count else f"; the first {drawn}" if drawn else "; too long to draw"


def _short_id(id: Any, width: int = 24) -> str:
    return shortened(printable(id)[::-1], width)[::-1]  # ids from one folder begin alike


def _channel_names(matches: Matches) -> list[str]:
    names = matches.query.settings.names
    return [names[column] if names else str(column) for column in matches.query.channels[: series.MOST_CHANNELS]]


def _scale(matches: Matches) -> str:
    return "z-normalised" if matches.query.settings.normalize else "as stored"


def plot_discords(discords: "Discords", path: Path, show: bool) -> Figure:
    """A row for each: the discord in its recording, its neighbour in its own, and one over the other."""
    count, names = (
        min(MOST_DISCORDS, len(discords.excerpts), len(discords.neighbors.excerpts)),
        _channel_names(discords),
    )
    title = discords_heading(discords) + _first(count, len(discords))
    with _drawing(count * max(1.35, 0.5 + 0.35 * len(names)), title, path, show) as figure:
        grid: Any = figure.subplots(count, 3, squeeze=False, width_ratios=[1.5, 1.5, 1]) if count else []
        for index, panels in enumerate(grid):
            sides = (f"{index + 1}.  ", discords, canvas.QUERY), ("nearest:  ", discords.neighbors, canvas.MATCH)
            for panel, (lead, matches, color) in zip(panels, sides, strict=False):
                match = matches[index]
                series.recording(panel, match, matches.excerpts[index], matches.query.channels, names, color)
                start = f"offset {match.offset:,}" if match.start is None else short_times([match.start])[0]
                panel.set_title(f"{lead}{_short_id(match.id)}  ·  {start}")
            series.overlay(panels[2], compared(discords, index)[1], compared(discords.neighbors, index)[1], names, None)
            panels[2].set_title(f"distance {number(discords[index].distance)}, {_scale(discords)}")
    return figure


def _overlay_all(panel: Axes, matches: Matches, names: list[str]) -> None:
    windows = [compared(matches, index)[1][:, : len(names)] for index in range(len(matches.excerpts))]
    if len(names) > 1 and windows:
        windows = series.in_lanes(windows)
        series.name_lanes(panel, names)
    else:
        panel.yaxis.set_major_locator(MaxNLocator(3))
    for index, window in enumerate(windows):
        style: Any = {"color": canvas.MATCH, "linewidth": 0.8, "alpha": max(0.15, 1.5 / (1 + len(windows)))}
        for channel in window.T:
            kept = canvas.outline(channel)
            panel.plot(kept, channel[kept], **style if index else {"color": canvas.QUERY, "zorder": 3})
    panel.margins(x=0.01)


def _mark(panel: Axes, trend: "Trend", matches: Matches) -> None:
    """Draw the first compared channel of a recording, with its matches shaded."""
    own = [match for match in matches if match.id == trend.id]
    ends = np.array([(match.offset, match.offset + match.length - 1) for match in own], np.float64)
    if trend.start is not None:
        shown = times.parse(
            [time for match in own for time in (match.start, match.end)], ends.size, "the matches"
        ).shown()
        ends = series.time_axis(panel, shown).astype(np.float64).reshape(-1, 2)
    trends.line(panel, trend, matches.query.channels[0], trends.positions(panel, trend), canvas.SURROUNDINGS)
    colors = [canvas.QUERY if match is matches[0] else canvas.MATCH for match in own][::-1]
    for top, alpha in ((1, 0.16), (0.07, 1)):  # the edges keep a match visible in a long recording
        boxes = [[(start, 0), (start, top), (end, top), (end, 0)] for start, end in ends[::-1]]
        style: Any = {"alpha": alpha, "linewidths": 0.5, "transform": panel.get_xaxis_transform(), "zorder": 3}
        panel.add_collection(PolyCollection(boxes, facecolors=colors, edgecolors=colors, **style), autolim=False)
    panel.margins(x=0.005, y=0.12)
    panel.yaxis.set_major_locator(MaxNLocator(3))
    panel.set_title(f"{_short_id(trend.id, 50)}  ·  {counted(len(own), 'match', 'matches')}")


def _motif_height(motif: "Motif") -> float:
    return max(1.9, 0.95 * len(motif.trends), 0.5 + 0.4 * len(_channel_names(motif.matches)))


def plot_motifs(motifs: "Motifs", path: Path, show: bool) -> Figure:
    """A row for each: its nearest matches over each other, and the recordings that hold the most of them."""
    drawn = motifs[:MOST_MOTIFS]
    heights, title = list(map(_motif_height, drawn)), counted(len(motifs), "motif") + _first(len(drawn), len(motifs))
    title += f", {_scale(drawn[0].matches)} on the left" if drawn else ""
    with _drawing(sum(heights), title, path, show) as figure:
        grid = figure.add_gridspec(len(drawn) or 1, 2, width_ratios=[1, 2], height_ratios=heights or None)
        for row, motif in enumerate(drawn):
            panel = figure.add_subplot(grid[row, 0])
            _overlay_all(panel, motif.matches, _channel_names(motif.matches))
            panel.set_title(f"{row + 1}.  {motif_heading(motif)}")
            recordings = grid[row, 1].subgridspec(len(motif.trends) or 1, 1, hspace=0)
            for at, trend in enumerate(motif.trends):
                _mark(figure.add_subplot(recordings[at]), trend, motif.matches)
    return figure


def plot_profile(profile: "pd.DataFrame", path: Path, show: bool) -> Figure:
    """A panel for each sequence, with the distance of each window by its offset."""
    groups = profile.groupby("id", sort=False)
    count = min(MOST_PROFILES, groups.ngroups)
    title = f"distance to the nearest window, in {counted(groups.ngroups, 'sequence')}{_first(count, groups.ngroups)}"
    with _drawing(count * max(1.15, 3.2 / count**0.5), title, path, show) as figure:
        for panel, (id, own) in zip(figure.subplots(count, sharey=True, squeeze=False)[:, 0], groups, strict=False):
            first = own.offset.min()
            distances = np.full(own.offset.max() + 1 - first, np.nan)
            distances[own.offset - first] = own.distance
            kept = canvas.outline(distances)
            panel.plot(first + kept, distances[kept], color=canvas.MATCH, linewidth=0.9)
            panel.xaxis.set_major_formatter("{x:,.0f}")
            panel.margins(x=0.005)
            panel.set_title(_short_id(id.item() if isinstance(id, np.generic) else id, 60))
    return figure
