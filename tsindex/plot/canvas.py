"""What all pictures share: the figure, how it is shown and saved, and how long series are drawn."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from tsindex.errors import InputError
from tsindex.plot import picture_format

QUERY, MATCH, SURROUNDINGS, LINK = "#e8710a", "#1f66b0", "#9aa3ad", "#c4c9cf"
# Users' text is never a formula.
STYLE: Any = {
    "text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False,
    "font.size": 9, "axes.titlesize": 9.5, "axes.titlelocation": "left", "axes.titlepad": 4,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": SURROUNDINGS,
    "xtick.labelsize": 8, "ytick.labelsize": 8, "xtick.color": "#5b636b", "ytick.color": "#5b636b",
    "legend.frameon": False,
}  # fmt: skip
DPI = 110
BUCKETS = 2000  # more than a panel has pixels


class Picture(Figure):
    """A figure that a notebook shows once, with or without pyplot."""

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data
        from matplotlib import get_backend, pyplot

        if "inline" in get_backend():
            pyplot.close(self)  # or the end of the cell would show it again
        publish_display_data({"image/png": rendered(self, "png"), "text/plain": repr(self)})


def new_figure(width: float, height: float, shown: bool = False) -> Figure:
    """A figure of this many inches. Only one that is to be shown is known to pyplot."""
    layout = ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.08)
    if not shown:
        return Picture(figsize=(width, height), layout=layout)
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=Picture, figsize=(width, height), layout=layout)


@contextmanager
def styled(figure: Figure) -> Iterator[None]:
    """Draw on a figure in STYLE."""
    with matplotlib.rc_context(STYLE):
        yield
        for panel in figure.axes:  # ticks are made on first use, which must be while the style holds
            panel.xaxis.get_major_ticks(1)
            panel.yaxis.get_major_ticks(1)


def show(figure: Figure) -> None:
    """Open a window where there is a display. A notebook shows the figure when its cell ends."""
    from matplotlib import get_backend, pyplot

    if figure.canvas.required_interactive_framework:
        pyplot.show()
    elif get_backend().lower() == "agg":
        pyplot.close(figure)


def rendered(figure: Figure, format: str) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box, which says as much
        figure.savefig(picture := io.BytesIO(), format=format, dpi=DPI)
    return picture.getvalue()


def save(figure: Figure, path: str | os.PathLike) -> None:
    picture = rendered(figure, picture_format(path))
    try:
        with open(os.path.expanduser(path), "wb") as file:
            file.write(picture)
    except OSError as error:
        raise InputError(f"{os.fsdecode(path)} cannot be written: {error.strerror}") from None


def outline(values: np.ndarray) -> np.ndarray:
    """The offsets worth drawing: all of a short series, and the low and high of each stretch of a long one."""
    size = len(values) // BUCKETS
    if size < 3:
        return np.arange(len(values))
    whole = len(values) // size * size
    stretches, starts = values[:whole].reshape(-1, size), np.arange(0, whole, size)
    present = np.isfinite(stretches)
    lows, highs = np.where(present, stretches, np.inf).argmin(1), np.where(present, stretches, -np.inf).argmax(1)
    return np.unique(np.concatenate([[0], starts + lows, starts + highs, np.arange(whole, len(values))]))
