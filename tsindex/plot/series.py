"""Panels of numbers: the query over a match, a warping, two spectra, and a window in its recording."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from tsindex.kernels.timeline import LONG
from tsindex.matches import Excerpt, Match
from tsindex.output.text import printable, shortened
from tsindex.plot.canvas import LINK, MATCH, QUERY, SURROUNDINGS, outline
from tsindex.timeline.sampling import local_steps
from tsindex.validate import times

MOST_CHANNELS = 6
MOST_LINKS = 70


def _line(panel: Axes, values: np.ndarray, color: str, positions: Any = None, width: float = 1.2, **style: Any) -> None:
    kept = outline(values)
    marker = "." if len(values) < 12 else None
    panel.plot(
        kept if positions is None else positions[kept],
        values[kept],
        color=color,
        linewidth=width,
        marker=marker,
        **style,
    )


def in_lanes(sides: list[np.ndarray], scale_by: slice = slice(None)) -> list[np.ndarray]:
    """Series of several channels, each channel scaled into a lane of its own. The first lane is on top."""
    both = np.concatenate(sides)[scale_by] / 2  # halves, whose difference cannot overflow
    low, span = np.nanmin(both, axis=0), np.nanmax(both, axis=0) - np.nanmin(both, axis=0)
    return [(side / 2 - low) / np.where(span > 0, span, 1) * 0.85 - 0.425 - np.arange(side.shape[1]) for side in sides]


def name_lanes(panel: Axes, names: list[str]) -> None:
    panel.set_yticks(-np.arange(len(names)), [shortened(printable(name), 16) for name in names], parse_math=False)
    panel.tick_params(axis="y", length=0)


def overlay(panel: Axes, query: np.ndarray, match: np.ndarray, names: list[str], pairs: np.ndarray | None) -> None:
    """Draw (time, channels) values over each other. With `pairs`, draw them apart and join the samples."""
    query, match = query[:, : len(names)], match[:, : len(names)]
    if len(names) > 1:
        query, match = in_lanes([query, match])
        name_lanes(panel, names)
    else:
        panel.yaxis.set_major_locator(MaxNLocator(3))
    if pairs is not None:
        if len(names) > 1:
            lanes = np.arange(len(names))
            query, match = (query + lanes) / 2 + 0.22 - lanes, (match + lanes) / 2 - 0.22 - lanes
        else:
            query = query + 0.8 * (np.ptp(np.concatenate([query, match])) or 1)
            panel.set_yticks([])
        left, right = pairs[:: -(-len(pairs) // MOST_LINKS) or 1].T
        for channel in range(len(names)):
            ends = np.column_stack([left, query[left, channel], right, match[right, channel]])
            panel.add_collection(LineCollection(list(ends.reshape(-1, 2, 2)), colors=LINK, linewidths=0.6, zorder=1))
    for channel in range(len(names)):
        _line(panel, match[:, channel], MATCH, width=1.4)
        _line(panel, query[:, channel], QUERY, width=1.1)
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    panel.margins(x=0.01)


def spectra(panel: Axes, query: np.ndarray, match: np.ndarray, names: list[str]) -> None:
    """Draw the magnitudes that the spectrum distance compares, by cycles in a sequence."""
    ours, theirs = (np.abs(np.fft.rfft(side, axis=0, norm="ortho")) for side in (query, match))
    overlay(panel, ours, theirs, names, None)
    panel.set_xscale("symlog", linthresh=10, linscale=1.5)
    ticks = [0, 2, 4, 6, 8, *(step * 10**power for power in range(1, 9) for step in (1, 3))]
    panel.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    panel.set_xlim(0, max(1, len(ours) - 1))


def time_axis(panel: Axes, shown: Any) -> np.ndarray:
    """The index of each sample, on an axis that suits these times."""
    zone = getattr(shown, "tz", None)
    ticks = np.asarray(shown if zone is None else shown.tz_convert(None))
    if ticks.dtype.kind == "m":
        panel.xaxis.set_major_formatter("{x:,.10g} s")
        return ticks.astype("m8[ns]") / np.timedelta64(1, "s")
    if ticks.dtype.kind == "M":
        locator = dates.AutoDateLocator(tz=zone, minticks=3, maxticks=9)
        panel.xaxis.set_major_locator(locator)
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone, show_offset=False))
        return dates.date2num(ticks)
    return ticks


def _in_view(positions: np.ndarray, window: slice, ends: np.ndarray) -> slice:
    """A window, and on each side what follows in time within about its own duration."""
    reach = 1.5 * (ends[1] - ends[0])
    is_far = (positions < ends[0] - reach) | (positions > ends[1] + reach)
    cuts = np.flatnonzero((np.diff(positions) < 0) | is_far[1:] | is_far[:-1]) + 1
    return slice(cuts[cuts <= window.start].max(initial=0), cuts[cuts >= window.stop].min(initial=len(positions)))


def _stretch(
    panel: Axes, positions: np.ndarray, values: np.ndarray, color: str, width: float, sampling: str | None
) -> None:
    """Draw consecutive samples of one channel: as steps if they are changes, and with a hole at each outage."""
    if sampling is not None:
        positions, values = positions[~np.isnan(values)], values[~np.isnan(values)]
    if sampling == "regular":
        steps = np.diff(positions).astype(np.float64)
        holes = np.flatnonzero(steps > LONG * local_steps(steps)) + 1
        positions, values = np.insert(positions, holes, positions[holes]), np.insert(values, holes, np.nan)
    _line(panel, values, color, positions, width, drawstyle="steps-post" if sampling == "changes" else "default")


def recording(
    panel: Axes, match: Match, excerpt: Excerpt, channels: tuple[int, ...], names: list[str], color: str = MATCH
) -> None:
    """Draw a window of `find` amid the stored values around it."""
    assert isinstance(excerpt.values, np.ndarray)
    values = excerpt.values[:, channels[: len(names)]].astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    window = slice(match.offset - excerpt.first, match.offset - excerpt.first + match.length)
    panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panel.ticklabel_format(axis="x", style="plain", useOffset=False)
    if excerpt.times is None:
        positions, ends = excerpt.first + np.arange(len(values)), np.array([0, match.length - 1]) + match.offset
    else:
        ends = time_axis(panel, times.parse([match.start, match.end], 2, "the match").shown())
        positions = time_axis(panel, excerpt.times)
    if positions[window.start] > positions[window.stop - 1]:  # newest first
        positions, values = positions[::-1], values[::-1]
        window = slice(len(values) - window.stop, len(values) - window.start)
    around = slice(None) if excerpt.is_asked or excerpt.sampling == "changes" else _in_view(positions, window, ends)
    if len(names) > 1:
        [values] = in_lanes([values], window)
        name_lanes(panel, names)
        panel.set_ylim(0.3 - len(names), 0.7)
    else:
        panel.yaxis.set_major_locator(MaxNLocator(3))
        # A spike or a fill value nearby may leave the panel, and not flatten the window.
        low, high = np.nanmin(values[window]), np.nanmax(values[window])
        reach = 3 * (high - low) or np.inf
        values = np.clip(values, low - 2 * reach, high + 2 * reach)
        bottom, top = max(np.nanmin(values[around]), low - reach), min(np.nanmax(values[around]), high + reach)
        if top > bottom:
            panel.set_ylim(bottom - (top - bottom) * 0.06, top + (top - bottom) * 0.06)
    own_positions = positions[window]
    if excerpt.sampling == "changes":  # the first value holds from before the window, and the last to its end
        own_positions = np.append(own_positions.clip(*ends), ends[1])
    for channel in values.T:
        _stretch(panel, positions[around], channel[around], SURROUNDINGS, 0.8, excerpt.sampling)
        own = np.append(channel[window], channel[window.stop - 1])[: len(own_positions)]
        _stretch(panel, own_positions, own, color, 1.2, excerpt.sampling)
    panel.axvspan(*ends, color=color, alpha=0.08, linewidth=0)
    panel.margins(x=0)
    if excerpt.sampling == "changes" and not excerpt.is_asked:
        panel.set_xlim(2 * ends[0] - ends[1], 2 * ends[1] - ends[0])
