"""A picture of what each reduction keeps of one series."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tsindex import represent
from tsindex.errors import InputError
from tsindex.represent.rows import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LETTERS = 80  # more would overlap, and are left out


def representations(
    x: ArrayLike,
    *,
    segments: int | None = None,
    alphabet: int = 8,
    k: int | None = None,
    pieces: int | None = None,
    method: str = "bottom-up",
    title: str | None = None,
    axis: Callable[["Axes"], np.ndarray] | None = None,
) -> "Figure":
    """Draw a series with its PAA, SAX word, strongest frequencies and straight pieces, one to a panel.

    `segments` is for PAA and SAX, `k` for the DFT, and `pieces` and `method` for PLA. By default they are
    32, 16 and 16, or as many as a short series allows. `axis` sets up a panel's x axis, and returns the position
    of each sample on it.
    """
    from tsindex.plot.canvas import new_figure, outline

    rows = Rows.of(x)
    if not rows.single:
        raise InputError(f"x must be one series, not of shape {rows.values.shape}; pass one of its rows")
    series, length = rows.copy(slice(0, 1))[0], rows.length
    segments = min(32, length) if segments is None else segments
    means = represent.paa(series, segments)
    word = represent.sax(series, segments, alphabet)
    spectrum = represent.dft(series, min(16, length // 2 + 1) if k is None else k)
    lines = represent.pla(series, min(16, (length + 1) // 2) if pieces is None else pieces, method=method)

    figure = new_figure(10, 9)
    panels = figure.subplots(4, sharex=True, height_ratios=[1, 1.6, 1, 1])
    headings = [
        f"PAA: {segments} means",
        f"SAX: {segments} letters from an alphabet of {alphabet}",
        f"DFT: the {len(spectrum.frequencies)} strongest frequencies",
        f"PLA: {len(lines)} straight pieces, {method}",
    ]
    positions = np.arange(length) if axis is None else axis(panels[3])

    def at(offsets: np.ndarray) -> np.ndarray:
        return offsets if axis is None else np.interp(offsets, np.arange(length), positions)

    shown = [series, represent.znormalize(series), series, series]
    for panel, heading, values in zip(panels, headings, shown, strict=True):
        kept = outline(values)
        panel.plot(at(kept), values[kept], color="0.6", linewidth=1)
        panel.set_title(heading, loc="left", fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)

    bounds = at(np.linspace(-0.5, length - 0.5, segments + 1))
    panels[0].stairs(means, bounds, baseline=None, color="tab:blue", linewidth=1.6, zorder=3)
    _draw_word(panels[1], word, bounds, alphabet)
    waves = spectrum.reconstruct()
    kept = outline(waves)
    panels[2].plot(at(kept), waves[kept], color="tab:green")
    _draw_lines(panels[3], lines, at)
    panels[3].set(xlabel="sample")
    if bounds[0] != bounds[-1]:
        panels[3].set_xlim(bounds.min(), bounds.max())
    if title is not None:
        figure.suptitle(title, parse_math=False, usetex=False)
    return figure


def _draw_word(panel: "Axes", word: str, bounds: np.ndarray, alphabet: int) -> None:
    levels = represent.inverse_sax(word, len(word), alphabet)
    panel.hlines(represent.breakpoints(alphabet), *bounds[[0, -1]], color="0.75", linewidth=0.7, linestyle=":")
    panel.hlines(levels, bounds[:-1], bounds[1:], color="tab:orange", linewidth=2.5, zorder=3)
    panel.set_ylabel("z-normalised")
    panel.margins(y=0.12)
    if len(word) <= MOST_LETTERS:
        for letter, centre in zip(word, (bounds[:-1] + bounds[1:]) / 2, strict=True):
            index = panel.get_xaxis_transform()
            panel.text(centre, 0.01, letter, transform=index, ha="center", va="bottom", family="monospace")


def _draw_lines(panel: "Axes", lines: represent.Lines, at: Callable[[np.ndarray], np.ndarray]) -> None:
    # A NaN after each piece lifts the pen.
    starts, spans, gaps = lines.edges[:-1], np.diff(lines.edges) - 1, np.full(len(lines), np.nan)
    times = np.column_stack([starts, starts + spans, gaps])
    values = np.column_stack([lines.intercepts, lines.intercepts + lines.slopes * spans, gaps])
    panel.plot(at(times.ravel()), values.ravel(), color="tab:red", marker="o", markersize=2.5)
