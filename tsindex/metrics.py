"""The metrics by name. Each is one module of `tsindex.search.metrics`, and docs/distances.md defines them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from tsindex.errors import InputError, Message, shown

if TYPE_CHECKING:
    from tsindex.search.metrics.base import Metric

MetricName = Literal["euclidean", "manhattan", "chebyshev", "spectrum", "dtw", "lcss", "lcs", "levenshtein"]

# The module, and what to call in it. A query imports and compiles its own metric alone.
NAMED = {
    "euclidean": ("euclidean", "Euclidean"),
    "manhattan": ("lp", "manhattan"),
    "chebyshev": ("lp", "chebyshev"),
    "spectrum": ("spectrum", "Spectrum"),
    "dtw": ("dtw", "DTW"),
    "lcss": ("lcss", "LCSS"),
    "lcs": ("lcs", "LCS"),
    "levenshtein": ("levenshtein", "Levenshtein"),
}


@cache
def named(name: str) -> "Metric":
    module, maker = NAMED[name]
    return getattr(import_module(f"tsindex.search.metrics.{module}"), maker)()


def name_of(metric: "Metric") -> str:
    """A metric's name, with any parameters that the name alone does not stand for."""
    own_module = type(metric).__module__.rpartition(".")[2]
    for name, (module, _) in NAMED.items():
        if module == own_module and named(name) == metric:
            return name
    parameters = ", ".join(f"{name} {value}" for name, value in vars(metric).items() if value is not None)
    return f"{type(metric).__name__.lower()} ({parameters})"


def resolve(metric: "Metric | str | None", symbolic: bool) -> "Metric":
    """The metric that a user's argument means for an index of this kind."""
    if metric is None:
        return named("lcs" if symbolic else "euclidean")
    if isinstance(metric, str) and metric.lower() in NAMED:
        chosen = named(metric.lower())
    elif not isinstance(metric, str | type) and hasattr(metric, "simplified"):
        chosen = metric.simplified()
    else:
        others = Message(", or Lp(p), DTW(), LCSS() or LCS()", ", lp")
        raise InputError(f"unknown metric {shown(metric)}; use one of {', '.join(NAMED)}", others)
    if symbolic and chosen.compares != "words":
        raise InputError(f"the metric {metric!r} needs numbers, and this index holds symbols; use 'lcs'")
    return chosen
