"""Single values as text: users' words, times, metrics and sparklines."""

import datetime
import json
import math
import re
import unicodedata
from typing import Any

import numpy as np

from tsindex.records import Values

BLOCKS = "▁▂▃▄▅▆▇█"
SPIKE_DEVIATIONS = 8  # median absolute deviations, which is over 5 standard deviations of normal noise
_STEP_UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_JOINERS = "\u200c\u200d"  # invisible, and part of the spelling in several scripts


def printable(value: object) -> str:
    """Text on one line, with whatever a terminal would obey spelled as an escape. Other values as JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if text.isprintable():
        return text
    return "".join(
        letter
        if letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"
        else letter.encode("unicode_escape").decode()
        for letter in text
    )


def cells(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, width: int) -> str:
    if cells(text) <= width:
        return text
    text = text[: width - 1]
    while cells(text) >= width:
        text = text[:-1]
    return text + "…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def extent(values: Values) -> str:
    """How long a sequence is, in its own kind of element."""
    return counted(len(values), "sample" if isinstance(values, np.ndarray) else "symbol")


def plain_time(time: Any) -> str | float | None:
    """A time for JSON and CSV: a date in ISO 8601, a duration in seconds, or the number that it is."""
    if isinstance(time, np.datetime64):
        text = str(time.astype(np.promote_types(time.dtype, "M8[s]")))
    elif isinstance(time, datetime.datetime):
        text = time.isoformat()
    elif isinstance(time, np.timedelta64):
        monthly = np.datetime_data(time.dtype)[0] in "YM"  # these have no length in seconds
        return str(time) if monthly else float(time / np.timedelta64(1, "s"))
    else:
        return time.item() if isinstance(time, np.generic) else time
    return re.sub(r"\.(?:000)+(?!\d)|(\.(?:\d{3})+?)(?:000)+(?!\d)", lambda found: found[1] or "", text)


def short_times(times: list[Any]) -> list[str]:
    """Times for reading, without the seconds or the clock where these are zero in all of them."""
    plain = [plain_time(time) for time in times]
    dates = [time for time in plain if isinstance(time, str)]
    if all(date.endswith("T00:00:00") for date in dates):
        idle = "T00:00:00"
    else:
        idle = ":00" if all(date[16:19] == ":00" and "." not in date for date in dates) else ""

    def short(time: str | float | None) -> str:
        if isinstance(time, str):
            return (time[:19].removesuffix(idle) + time[19:]).replace("T", " ")
        return "" if time is None else f"{time:.15g}" if isinstance(time, float) else str(time)

    return [short(time) for time in plain]


def number(value: float) -> str:
    """A distance, to a precision that lines up in a column."""
    return f"{value:.4f}" if value == 0 or 1e-3 <= value < 1e6 else f"{value:.3e}"


def short_step(step: Any) -> str:
    """A timedelta64 in its largest unit, a number, or nothing for None."""
    if not isinstance(step, np.timedelta64):
        return "" if step is None else f"{step:.4g}"
    seconds = step / np.timedelta64(1, "s")
    unit = next((unit for unit, length in _STEP_UNITS.items() if abs(seconds) >= length), "s")
    return f"{seconds / _STEP_UNITS[unit]:.4g} {unit}"


def percent(share: float) -> str:
    """A share, which reads as 0% only if it is 0."""
    return "0%" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"


def _with_spikes(means: np.ndarray, lows: np.ndarray, highs: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """The mean of each block, or its extreme where that lies unusually far beyond its own and its neighbours' means.

    Extremes alone would turn noise, or a cycle that is shorter than a block, into a random row of highs and lows.
    """

    def beyond_usual(reaches: np.ndarray) -> np.ndarray:
        usual = np.median(reaches[filled])
        return reaches - usual - SPIKE_DEVIATIONS * np.median(np.abs(reaches[filled] - usual))

    padded = np.pad(np.where(filled, means, np.nan), 1, "edge")
    nearby = np.array([padded[:-2], means, padded[2:]])
    falls, rises = beyond_usual(np.fmin.reduce(nearby) - lows), beyond_usual(highs - np.fmax.reduce(nearby))
    one_level = np.ptp(means[filled]) / len(BLOCKS)
    return np.where(np.maximum(falls, rises) > one_level, np.where(falls > rises, lows, highs), means)


def sparkline(values: Values, width: int) -> str:
    """A (time,) series in up to `width` blocks, with a space where it has no value; or how symbols begin."""
    if not isinstance(values, np.ndarray):
        start = values[: width + 1]
        return shortened(printable(start if isinstance(start, str) else ", ".join(map(str, start))), width)
    present = np.isfinite(values)
    if not present.any():
        return ""
    series = np.where(present, values, values[present.argmax()]).astype(np.float64)
    series = np.ldexp(series, -math.frexp(np.abs(series).max())[1])  # so that no sum overflows
    series -= series[0]
    starts = np.linspace(0, len(series), min(width, len(series)), endpoint=False).astype(np.intp)
    counts = np.add.reduceat(present, starts, dtype=np.intp)
    heights = np.add.reduceat(series * present, starts) / np.maximum(counts, 1)
    series[~present] = np.nan
    heights = _with_spikes(heights, np.fmin.reduceat(series, starts), np.fmax.reduceat(series, starts), counts > 0)
    low, high = heights[counts > 0].min(), heights[counts > 0].max()
    levels = (heights - low) / (high - low) * len(BLOCKS) if high > low else np.full(len(heights), 3)
    return "".join(
        BLOCKS[min(int(level), len(BLOCKS) - 1)] if count else " "
        for level, count in zip(levels.tolist(), counts.tolist(), strict=True)
    )


def byte_size(count: int) -> str:
    power = min(4, max(1, (len(str(count)) - 1) // 3))
    return f"{count / 1000**power:.1f} {' kMGT'[power]}B"
