"""Exact similarity search over time series and symbol sequences, in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tsindex.errors import Error, InputError, NotFound, StorageError

if TYPE_CHECKING:
    from tsindex.discovery.answers import Motif
    from tsindex.formats import read
    from tsindex.index import Index, create, open
    from tsindex.matches import Match, Matches
    from tsindex.records import Record
    from tsindex.represent import Shapes
    from tsindex.search.metrics.dtw import DTW
    from tsindex.search.metrics.lcs import LCS
    from tsindex.search.metrics.lcss import LCSS
    from tsindex.search.metrics.lp import Lp
    from tsindex.settings import SAX
    from tsindex.timeline.trend import Trend

__version__ = "0.2.0"

__all__ = [
    "DTW", "LCS", "LCSS", "SAX", "Error", "Index", "InputError", "Lp", "Match", "Matches", "Motif",
    "NotFound", "Record", "Shapes", "StorageError", "Trend", "create", "open", "read",
]  # fmt: skip

# Names load on first use, so that a command pays only for the libraries it needs.
_MODULES = {
    "discovery.answers": ("Motif",),
    "formats": ("read",),
    "index": ("Index", "create", "open"),
    "matches": ("Match", "Matches"),
    "search.metrics.dtw": ("DTW",),
    "search.metrics.lcs": ("LCS",),
    "search.metrics.lcss": ("LCSS",),
    "search.metrics.lp": ("Lp",),
    "records": ("Record",),
    "represent": ("Shapes",),
    "settings": ("SAX",),
    "timeline.trend": ("Trend",),
}


def __getattr__(name: str) -> Any:
    if name in ("cluster", "formats", "limits", "metrics", "plot", "represent", "sklearn"):
        return import_module(f"tsindex.{name}")
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"tsindex.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'tsindex' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
