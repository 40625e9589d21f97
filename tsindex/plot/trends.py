"""A picture of sequences over time, with their holes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsindex.errors import InputError
from tsindex.output.text import counted, printable, short_times, shortened
from tsindex.plot import canvas
from tsindex.plot.representations import representations
from tsindex.plot.series import time_axis

if TYPE_CHECKING:
    from tsindex.timeline.trend import Trend

MOST_PANELS = 64
LARGEST = 1e306  # matplotlib's margins and ticks overflow near the largest float
WIDTH = 11.0  # inches
HOLE, HOLE_MARK = "#fbe9e7", "#d9534f"


def positions(panel: Axes, trend: "Trend") -> tuple[np.ndarray, np.ndarray]:
    """Where each bucket begins and ends, on an axis that suits the times."""
    if trend.start is None:
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        return trend.offsets[:-1].astype(float), trend.offsets[1:] - 1.0
    return time_axis(panel, trend.start).astype(float), time_axis(panel, trend.end).astype(float)


def time_span(trend: "Trend") -> str:
    if trend.start is None:
        return f"offsets {trend.offsets[0]:,} to {trend.offsets[-1]:,}"
    return " to ".join(short_times([trend.start.min(), trend.end.max()]))


def mark_holes(panel: Axes, trend: "Trend", channel: int, ends: tuple[np.ndarray, np.ndarray], zorder: float) -> None:
    """Shade each hole. On the axis, also mark the buckets that lack some of their values."""
    if trend.sampling == "changes":
        return
    starts, stops = ends
    filled = np.flatnonzero(~np.isnan(trend.low[:, channel]))
    left, right = np.append(0, filled), np.append(filled, len(starts) - 1)
    is_hole = trend.after_hole[right, channel]
    is_hole[[0, -1]] = np.isnan(trend.low[[0, -1], channel])
    left, right = left[is_hole], right[is_hole]
    lows, highs = np.minimum(stops[left], stops[right]), np.maximum(starts[left], starts[right])
    style: Any = {"transform": panel.get_xaxis_transform(), "zorder": zorder}
    boxes = [[(low, 0), (low, 1), (high, 1), (high, 0)] for low, high in zip(lows, highs, strict=True)]
    panel.add_collection(PolyCollection(boxes, facecolors=HOLE, linewidths=0, **style), autolim=False)
    partial = filled[trend.missing[filled, channel] > 0]
    lows, highs = np.append(lows, starts[partial]), np.append(highs, stops[partial])
    marks = np.column_stack([lows, highs, np.full(len(lows), np.nan)]).ravel()
    panel.plot(marks, np.zeros(len(marks)), color=HOLE_MARK, linewidth=2.5, clip_on=False, scaley=False, **style)


def line(
    panel: Axes, trend: "Trend", channel: int, ends: tuple[np.ndarray, np.ndarray], color: str = canvas.MATCH
) -> None:
    """Each bucket as its low, its high and its last value."""
    filled = np.flatnonzero(~np.isnan(trend.low[:, channel]))
    holes = trend.after_hole[filled[1:], channel]
    if ends[0][0] > ends[0][-1]:  # newest first
        filled, holes = filled[::-1], holes[::-1]
    starts, stops = ends[0][filled], ends[1][filled]
    times = np.column_stack([starts, (starts + stops) / 2, stops]).ravel()
    values = np.column_stack([field[filled, channel] for field in (trend.low, trend.high, trend.last)]).ravel()
    breaks = 3 * (np.flatnonzero(holes) + 1)  # a NaN lifts the pen
    style = "steps-post" if trend.sampling == "changes" else "default"
    points = np.insert(times, breaks, np.nan), np.insert(values, breaks, np.nan)
    panel.plot(*points, color=color, linewidth=0.9, drawstyle=style)
    # A sample between two holes makes no line.
    edges = np.concatenate([[0], breaks, [len(values)]])
    alone = edges[:-1][np.diff(edges) == 3]
    panel.plot(times[alone], values[alone], ".", color=color, markersize=2.5)


def _clock(trend: "Trend") -> tuple[str, str]:
    """Trends share an axis if this is the same."""
    return ("", "") if trend.start is None else (trend.start.dtype.kind, str(getattr(trend.start, "tz", "")))


def draw(trends: list["Trend"]) -> Figure:
    """A panel for each channel of each trend."""
    lanes = [(trend, channel) for trend in trends for channel in range(trend.low.shape[1])]
    figure = canvas.new_figure(WIDTH, 0.5 + len(lanes) * max(1.15, 3.2 / len(lanes) ** 0.5))
    is_shared = len(set(map(_clock, trends))) == 1
    with canvas.styled(figure):
        panels = figure.subplots(len(lanes), sharex=is_shared, squeeze=False)[:, 0]
        for panel, (trend, channel) in zip(panels, lanes, strict=True):
            ends = positions(panel, trend)
            if any((np.abs(each) > LARGEST).any() for each in (*ends, trend.low, trend.high)):
                raise InputError(f"{trend.id!r} has values or times beyond {LARGEST:g}, which no axis can hold")
            line(panel, trend, channel, ends)
            mark_holes(panel, trend, channel, ends, zorder=1)
            panel.margins(x=0.005)
            panel.yaxis.set_major_locator(MaxNLocator(4))
            if trend.channels or trend.low.shape[1] > 1:
                panel.set_ylabel(shortened(printable(trend.channels[channel] if trend.channels else channel), 18))
            if not channel:
                details = [time_span(trend), counted(int(trend.offsets[-1] - trend.offsets[0]), "sample")]
                id = shortened(printable(trend.id)[::-1], 60)[::-1]
                panel.set_title("  ·  ".join([id, *details, *filter(None, [trend.sampling])]))
    return figure


def draw_reductions(values: np.ndarray, times: Any, trend: "Trend", title: str, **sizes: Any) -> Figure:
    """`representations` of filled values, on their own axis, with the holes of the trend's first channel on top."""

    def axis(panel: Axes) -> np.ndarray:
        return trend.offsets[0] + np.arange(len(values)) if times is None else time_axis(panel, times)

    figure = representations(values, title=title, axis=axis, **sizes)
    for panel in figure.axes:
        mark_holes(panel, trend, 0, positions(panel, trend), zorder=4)
    figure.axes[-1].set_xlabel(time_span(trend))
    return figure
