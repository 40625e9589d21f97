"""`plot`: the trends of stored sequences."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from tsindex.cli.console import progress, say
from tsindex.cli.indexes import check_target, opened, running_kernels
from tsindex.cli.options import Channels, IndexLocation, argument, listed, option
from tsindex.cli.snippets import Range, channel_columns, offsets_of
from tsindex.errors import InputError
from tsindex.plot import picture_format

if TYPE_CHECKING:
    from tsindex.timeline.trend import Trend


def trend_of(index: Any, id: str, start: int, stop: int | None, channels: list[str] | None) -> "Trend":
    """A trend that is fine enough for a picture, of the chosen channels."""
    from tsindex.plot.canvas import BUCKETS

    trend = index.trend(id, start, stop, width=BUCKETS)
    if not channels:
        return trend
    columns = channel_columns(trend.id, channels, trend.channels)
    chosen = {name: getattr(trend, name)[:, columns] for name in ("low", "high", "last", "missing", "after_hole")}
    return replace(trend, channels=channels, **chosen)


def plot(
    location: IndexLocation,
    ids: Annotated[list[str], argument("ID...", "The sequences.")],
    span: Range,
    channels: Channels = None,
    file: Annotated[
        str, option("The .png, .svg or .pdf file to write. Default: trend.png.", "FILE", "--plot", "--output", "-o")
    ] = "trend.png",
) -> None:
    """Draw sequences over time, with a panel for each channel.

    \b
    Example:
      tsindex plot plant.db pump-1 pump-2 -o pumps.png
      tsindex plot plant.db pump-1 --from 2025-03-05 --to 2025-03-06
    """
    from tsindex.plot.canvas import save
    from tsindex.plot.trends import MOST_PANELS, draw

    picture_format(file)
    check_target(file, location)
    trends: list[Trend] = []
    with opened(location) as index, running_kernels(index), progress("Drawing"):
        for id in ids:
            trends.append(trend_of(index, id, *offsets_of(index, id, span), listed(channels)))
            if (panels := len(ids) * trends[0].low.shape[1]) > MOST_PANELS:
                raise InputError(
                    f"this takes {panels:,} panels, and a picture has up to {MOST_PANELS}; "
                    "name fewer sequences, or pick --channels"
                )
        save(draw(trends), file)
    say(f"Wrote {file}")
