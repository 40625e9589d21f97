"""Durations and dates as users give them, and the ticks that they stand for on a sequence's clock."""

import datetime
import math
import re
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, shown
from tsindex.validate import times

_ATTOSECONDS = {"as": 1, "fs": 10**3, "ps": 10**6, "ns": 10**9, "us": 10**12, "ms": 10**15, "s": 10**18}
_ATTOSECONDS |= {unit: seconds * 10**18 for unit, seconds in {"m": 60, "h": 3600, "D": 86_400, "W": 604_800}.items()}
_LARGEST = 2**63 - 1
_UNIT_SPELLINGS = {"d": "D", "w": "W", "H": "h", "S": "s"}  # pandas takes one case alone
_ISO_DATE = re.compile(r"\s*\d{4}(?!\d{5}|\.)")


class Ago(NamedTuple):
    """So long before now, on a clock of dates. One without a zone is taken to show this machine's time."""

    span: Any
    now: datetime.datetime  # with this machine's zone

    def __repr__(self) -> str:
        return f"{self.span} ago"


def duration(given: Any, name: str) -> Any:
    """A span of time of at least 0: a timedelta64 in its coarsest exact unit, or a plain int or float."""
    value = given
    with suppress(KeyError, OverflowError, ValueError):
        if isinstance(value, str):
            value = _typed_duration(value)
        if isinstance(value, datetime.timedelta):
            value = value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)
        if isinstance(value, np.timedelta64):
            if not np.isnat(value) and (length := attoseconds(value)) >= 0:
                return timedelta(length)
        elif isinstance(value, Real) and not isinstance(value, bool) and float(value) >= 0:
            return int(value) if isinstance(value, Integral) else float(value)
    raise InputError(name, f" must be a number of at least 0, or a duration such as '5min' or '7d', not {shown(given)}")


def _typed_duration(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    import pandas as pd

    return pd.Timedelta(re.sub(r"(?<=[\d ])[dwHS](?![a-zA-Z])", lambda unit: _UNIT_SPELLINGS[unit[0]], text))


def attoseconds(time: Any) -> int:
    """A timedelta64, or a datetime64 since 1970, as a whole number that cannot overflow."""
    time = in_fixed_unit(time)
    unit, count = np.datetime_data(time.dtype)
    return int(time.astype(np.int64)) * count * _ATTOSECONDS[unit]


def timedelta(length: int) -> np.timedelta64:
    """From attoseconds, in the coarsest exact unit up to days."""
    unit: Any = next(unit for unit in reversed(_ATTOSECONDS) if unit != "W" and length % _ATTOSECONDS[unit] == 0)
    return np.timedelta64(length // _ATTOSECONDS[unit], unit)


def in_fixed_unit(ticks: Any) -> Any:
    """Ticks in a unit of one length, which months and years are not."""
    if ticks.dtype.kind in "Mm" and np.datetime_data(ticks.dtype)[0] in ("Y", "M"):
        return ticks.astype("M8[D]" if ticks.dtype.kind == "M" else "m8[s]")
    return ticks


def kind_of_clock(dtype: Any) -> str:
    return {"M": "dates", "m": "durations"}.get(np.dtype(dtype).kind, "numbers")


def period(given: Any, clock: str, owner: str) -> tuple[Any, Any]:
    """The first and the last tick that a user's time covers, in the type of a `Times.clock`.

    A date such as "2024-03" covers its whole period, and one without a zone is taken in the clock's zone. A time
    between two ticks has its first after its last. `owner` names the sequence in messages, as in "'pump'".
    """
    name, zone, _ = times.parse_clock(clock)
    dtype = np.dtype(name)
    if dtype.kind == "M" and isinstance(given, Ago):
        now = given.now.astimezone(datetime.UTC) if zone else given.now
        first = attoseconds(np.datetime64(now.replace(tzinfo=None))) - attoseconds(given.span)
        stop = first + 1
    elif dtype.kind == "M":
        first, stop = _dated_period(given, zone, owner)
    else:
        value = _typed_time(given, dtype, owner)
        if dtype.kind == "f":
            return np.float64(value), np.float64(value)
        if dtype.kind != "m":
            value = min(max(value, -_LARGEST), _LARGEST)
            return np.int64(math.ceil(value)), np.int64(math.floor(value))
        first = attoseconds(value)
        stop = first + 1
    return _last_tick_before(first, dtype) + _one_tick(dtype), _last_tick_before(stop, dtype)


def _one_tick(dtype: Any) -> Any:
    unit: Any = np.datetime_data(dtype)
    return np.timedelta64(1, unit)


def _last_tick_before(time: int, dtype: np.dtype) -> Any:
    fixed = in_fixed_unit(np.ones((), dtype)).dtype
    count = (time - 1) // attoseconds(np.ones((), fixed))
    return np.array(min(max(count, -_LARGEST), _LARGEST - 1)).astype(fixed).astype(dtype)[()]


def _other_kind(given: Any, kind: str, owner: str) -> InputError:
    return InputError(f"the times of {owner} are {kind}, and {given} is not one")


def _typed_time(given: Any, dtype: np.dtype, owner: str) -> Any:
    value = given.span if isinstance(given, Ago) else given
    with suppress(ValueError, OverflowError):
        value = _typed_duration(value) if isinstance(value, str) else value
    if dtype.kind == "m" and isinstance(value, datetime.timedelta | np.timedelta64):
        return times.parse([value], 1, f"the range in {owner}").ticks[0]
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64) and value == value
    if dtype.kind != "m" and is_number:
        return value
    raise _other_kind(given, kind_of_clock(dtype), owner)


def _dated_period(given: Any, zone: str | None, owner: str) -> tuple[int, int]:
    """The start of a date's period and the start of the next, in attoseconds since 1970."""
    ends, has_zone = _written_period(given, owner)
    if has_zone and not zone:
        raise InputError(f"the times of {owner} have no zone, so give {given} without one")
    if has_zone or not zone:
        return ends
    import pandas as pd

    def from_local(time: int) -> int:
        second = min(max(time // 10**18, -(9 * 10**9)), 9 * 10**9)  # zones are known for these years at most
        naive = pd.Timestamp(second, unit="s")
        local = naive.tz_localize(times.zone_named(zone), ambiguous="NaT", nonexistent="shift_forward")
        if local is pd.NaT:
            raise InputError(f"{given} comes twice in {zone}; add its offset from UTC, such as +01:00")
        return time + (round(local.timestamp()) - second) * 10**18

    return from_local(ends[0]), from_local(ends[1] - 1) + 1


def _written_period(given: Any, owner: str) -> tuple[tuple[int, int], bool]:
    """`_dated_period` as written, and whether that is in UTC."""
    if type(given) is datetime.date:
        given = np.datetime64(given)
    if isinstance(given, np.datetime64) and not np.isnat(given):
        is_period = np.datetime_data(given.dtype)[0] in ("Y", "M", "W", "D")
        first = attoseconds(given)
        return (first, attoseconds(given + _one_tick(given.dtype)) if is_period else first + 1), False
    if isinstance(given, datetime.datetime):
        moment = times.parse([given], 1, f"the range in {owner}")
        return (attoseconds(moment.ticks[0]), attoseconds(moment.ticks[0]) + 1), bool(moment.zone)
    import pandas as pd

    if isinstance(given, pd.Period) or (isinstance(given, str) and _ISO_DATE.match(given)):
        with suppress(ValueError):
            if isinstance(given, str) and ":" in given and pd.Timestamp(given).tzinfo:
                return _written_period(pd.Timestamp(given), owner)
            span = pd.Period(given)
            unit = span.freqstr if span.freqstr in ("ms", "us", "ns") else "s"
            first, last = span.asfreq(unit, "start").ordinal, span.asfreq(unit, "end").ordinal
            return (first * _ATTOSECONDS[unit], (last + 1) * _ATTOSECONDS[unit]), False
    raise InputError(f"the times of {owner} are dates, and {given} is not one; write it as in '2024-03-01 14:30'")
