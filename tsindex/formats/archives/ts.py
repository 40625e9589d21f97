"""The .ts files of aeon and sktime."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tsindex.errors import InputError, hint
from tsindex.formats.archives.declarations import declarations, each_line, numbers, row_records, stacked
from tsindex.formats.dates import parse_dates
from tsindex.formats.numbers import trimmed
from tsindex.formats.option_checks import TEXT, accept, chosen
from tsindex.formats.options import NONE, shown
from tsindex.formats.sources import Entry, Source
from tsindex.records import Record
from tsindex.validate.order import ticks

_PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
_COLON_BETWEEN_PAIRS = re.compile(r":(?![^()]*\))")


def read(source: Source) -> Iterator[Record]:
    options = ("columns", "missing", "time=none", "date_order", "date_format", *TEXT)
    accept(source, ".ts files", *options, layouts=("rows", "ucr", "channels", "wide"))
    found, lines = declarations(source)
    declared = {keyword: rest.lower().split() or [""] for keyword, rest in found}
    has_times, has_class, has_target = (
        declared.get(keyword, [""])[0] == "true" for keyword in ("timestamps", "classlabel", "targetlabel")
    )
    counts = [int(each) for each in declared.get("dimensions", [])[:1] if each.isdecimal()]
    by_channel = source.options.layout == "wide"
    source.how = f"a series per {'channel of each ' if by_channel else ''}row (.ts)"

    def series(parts: list[str]) -> tuple[np.ndarray, Any]:
        values, times = _stamped(source, parts) if has_times else (_unstamped(source, parts), None)
        return values, None if source.options.time == NONE else times

    def parse(row: int, line: str) -> list[Entry]:
        parts = _COLON_BETWEEN_PAIRS.split(line) if has_times else line.split(":")
        meta: dict[str, Any] = {}
        if has_class or has_target:
            if len(parts) == 1:
                raise InputError("the label after the last ':' is missing")
            label = parts.pop().strip()
            target = numbers(source, [label])[0] if has_target else np.nan
            meta["label"] = float(target) if np.isfinite(target) else label
        if not counts:
            counts.append(len(parts))
        if len(parts) != counts[0]:
            raise InputError(f"it has {len(parts)} channels where the file has {counts[0]}")
        channels = chosen(source, [str(channel) for channel in range(len(parts))])
        if by_channel:
            return [(f"{row}/{each}", *series([parts[each]]), {**meta, "column": str(each)}) for each in channels]
        return [(row, *series([parts[channel] for channel in channels]), meta)]

    return row_records(source, chain.from_iterable(each_line(lines, parse)))


def _unstamped(source: Source, parts: list[str]) -> np.ndarray:
    channels = [numbers(source, part.split(",")) for part in parts]
    lengths = sorted(set(map(len, channels)))
    if len(lengths) > 1:
        raise InputError(
            f"its channels have from {lengths[0]:,} to {lengths[-1]:,} samples and no times, so it is unknown which "
            "samples belong together. Read a series for each channel with ",
            hint(layout="wide"),
        )
    return trimmed(stacked(channels))


def _stamped(source: Source, parts: list[str]) -> tuple[np.ndarray, Any]:
    """Channels of (time, value) pairs, laid over all the times that any of them has."""
    pairs = [_PAIR.findall(part) for part in parts]
    for part in parts:
        if rest := _PAIR.sub("", part).strip(", ?"):
            raise InputError(f"{shown(rest)} is not a (time,value) pair")
    stamps = [stamp.strip() for channel in pairs for stamp, _ in channel]
    if not stamps:
        return np.empty(0), None
    try:
        times = np.array(stamps, np.int64 if all(map(str.isdecimal, stamps)) else np.float64)
    except (ValueError, OverflowError):
        times = parse_dates(stamps, source.options)
    flat = numbers(source, [value for channel in pairs for _, value in channel])
    if all([stamp for stamp, _ in channel] == [stamp for stamp, _ in pairs[0]] for channel in pairs):
        return stacked(np.split(flat, len(pairs))), times[: len(pairs[0])]
    _, firsts, rows = np.unique(ticks(times), return_index=True, return_inverse=True)
    values = np.full((len(firsts), len(pairs)), np.nan)
    values[rows, np.repeat(np.arange(len(pairs)), list(map(len, pairs)))] = flat
    source.how = "a series per row, with NaN where a channel lacks a time that another has (.ts)"
    return values, times[firsts]
