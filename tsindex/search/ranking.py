"""The one order of matches, within a segment, across segments and across shards."""

from collections.abc import Iterable
from typing import TypeVar

from tsindex.search.asking import Cut

Entry = TypeVar("Entry", bound=tuple)


def best(entries: Iterable[Entry], cut: Cut) -> list[Entry]:
    """The entries that make an answer, in order. Each begins with its distance, its key and any offset."""
    return sorted(entry for entry in entries if entry[0] <= cut.max_distance)[: cut.k]
