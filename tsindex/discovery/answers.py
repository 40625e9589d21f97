"""What `Index.discords` and `Index.motifs` return."""

import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tsindex.matches import Match, Matches

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tsindex.timeline.trend import Trend


@dataclass(eq=False, repr=False, kw_only=True)
class Discords(Matches):
    """The most unusual windows, farthest first. `neighbors` has the `neighbor` of each, with its values."""

    neighbors: Matches

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, hits=self.hits[index], neighbors=self.neighbors[index])
        return self.matches[index]

    def __repr__(self) -> str:
        from tsindex.output.discovery import discords_as_text

        return discords_as_text(self)

    _repr_html_ = None  # type: ignore[assignment]

    def plot(self, path: str | os.PathLike | None = None, *, show: bool | None = None) -> "Figure":
        """Draw each discord beside its nearest neighbour. The arguments are those of `Matches.plot`."""
        from tsindex.plot.discovery import plot_discords

        return plot_discords(self, path, path is None if show is None else show)


@dataclass(repr=False)
class Motif:
    """A shape that repeats: the closest `pair` of windows, the earlier first, and the `matches` of that one."""

    pair: tuple[Match, Match]
    distance: float
    matches: Matches  # within `radius` of the first of the pair, itself included
    radius: float
    trends: list["Trend"] = field(default_factory=list, compare=False)  # of the recordings with the most matches

    def __repr__(self) -> str:
        return repr(Motifs([self]))

    def plot(self, path: str | os.PathLike | None = None, *, show: bool | None = None) -> "Figure":
        return Motifs([self]).plot(path, show=show)


class Motifs(list[Motif]):
    """A list, closest pair first. `note` and `coverage` are those of a Matches."""

    note: str | None = None
    coverage = 1.0

    def __repr__(self) -> str:
        from tsindex.output.discovery import motifs_as_text

        return motifs_as_text(self)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each match, with the number of its `motif` from 1."""
        import pandas as pd

        frames = [motif.matches.to_pandas().rename(columns={"motif": "meta.motif"}) for motif in self]
        if not frames:
            return pd.DataFrame(columns=["motif", "rank", "id", "distance"])
        return pd.concat(frames, keys=range(1, len(self) + 1), names=["motif"]).reset_index(0).reset_index(drop=True)

    def plot(self, path: str | os.PathLike | None = None, *, show: bool | None = None) -> "Figure":
        """Draw each motif's matches over each other, and mark them in their recordings. As `Matches.plot`."""
        from tsindex.plot.discovery import plot_motifs

        return plot_motifs(self, path, path is None if show is None else show)
