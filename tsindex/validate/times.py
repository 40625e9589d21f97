"""The times of samples: from what users hold to plain arrays, and back."""

import datetime
import zoneinfo
from typing import Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, StorageError, argument, shown
from tsindex.records import SAMPLINGS
from tsindex.validate import frames


class Times(NamedTuple):
    """One tick for each sample: datetime64, timedelta64, int64 or float64. With a zone, ticks are in UTC."""

    ticks: np.ndarray
    zone: str | None = None  # a name such as "Europe/Berlin", or seconds east of UTC
    sampling: str | None = None  # if the user has stated it

    @property
    def clock(self) -> str:
        """The ticks' type, the zone and the sampling, as they are stored."""
        clock = f"{self.ticks.dtype.name} {self.zone or ''}".strip()
        return f"{clock};{self.sampling}" if self.sampling else clock

    def shown(self) -> Any:
        """The times as users get them: the ticks, or a pandas DatetimeIndex where there is a zone."""
        return self.ticks if self.zone is None else frames.zoned(self.ticks, zone_named(self.zone))


def parse_clock(clock: str) -> tuple[str, str | None, str | None]:
    """The type, the zone and the sampling in a `Times.clock`."""
    rest, _, sampling = clock.partition(";")
    dtype, _, zone = rest.partition(" ")
    return dtype, zone or None, sampling or None


def zone_named(name: str) -> datetime.tzinfo:
    if name.lstrip("-").isdecimal():
        return datetime.timezone(datetime.timedelta(seconds=int(name)))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError) as error:
        raise StorageError(f"the time zone {name!r} is unknown here; install the tzdata package") from error


def parse(given: Any, length: int, owner: str) -> Times:
    """Check a user's times against the `length` of the sequence that `owner` names."""
    try:
        times = Times(*frames.ticks_and_zone(given))
    except (TypeError, ValueError) as error:
        raise InputError(f"the times of {owner} are not datetimes or numbers: {error}") from error
    ticks = times.ticks
    if ticks.dtype.kind not in "Mmiuf" or ticks.shape != (length,):
        raise InputError(
            f"{owner} needs one datetime or number for each of its {length:,} samples, "
            f"and its times are {ticks.dtype} of shape {ticks.shape}"
        )
    if not np.isfinite(ticks).all():
        raise InputError(f"{owner} has no time for the sample at offset {np.isfinite(ticks).argmin():,}")
    if ticks.dtype.kind == "u" and ticks.max() >= 2**63:
        raise InputError(f"the times of {owner} do not fit in 63 bits")
    plain = {"i": np.int64, "u": np.int64, "f": np.float64}.get(ticks.dtype.kind, ticks.dtype.name)
    return Times(np.ascontiguousarray(ticks, plain), times.zone)


def check_sampling(sampling: Any) -> None:
    if sampling is not None and (not isinstance(sampling, str) or sampling not in (*SAMPLINGS, "auto")):
        choices = ", ".join(map(repr, SAMPLINGS))
        raise InputError(argument("sampling"), f" must be {choices} or 'auto', not {shown(sampling)}")


def with_sampling(given: Any, length: int, sampling: Any, owner: str) -> Times | None:
    """`parse` for times that may be absent, with the sampling that the user has stated."""
    check_sampling(sampling)
    stated = None if sampling == "auto" else sampling
    if given is None and stated:
        raise InputError(f"{owner} has no times, so it has no sampling")
    return None if given is None else parse(given, length, owner)._replace(sampling=stated)


def stating(clock: str, sampling: str) -> str:
    """A `Times.clock` with another stated sampling, or with none for "auto"."""
    dtype, zone, _ = parse_clock(clock)
    return Times(np.empty(0, dtype), zone, None if sampling == "auto" else sampling).clock
