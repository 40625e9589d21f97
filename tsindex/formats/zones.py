"""`timezone=`: a zone for times that have none."""

import re
import zoneinfo
from datetime import timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument, shown


def parse_zone(given: Any) -> tzinfo:
    """From a name, an offset such as "+01:00", or a tzinfo."""
    if isinstance(given, tzinfo):
        return given
    try:
        if offset := re.fullmatch(r"([-+])(\d\d):?([0-5]\d)?", given):
            return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
        return zoneinfo.ZoneInfo(given)
    except (KeyError, OSError, TypeError, ValueError):
        wanted = "a zone such as 'Europe/Berlin' or '+01:00'"
        raise InputError(argument("timezone"), f" must be {wanted}, not {shown(given)}") from None


def localized(ticks: np.ndarray, zone: tzinfo, may_share_times: bool) -> Any:
    """Times as a local clock showed them, in the file's order, as a DatetimeIndex.

    In an hour that comes twice, the second pass begins where the times step back. For samples that cannot share a
    time, it also begins where they repeat.
    """
    import pandas as pd

    index = pd.DatetimeIndex(ticks)
    early, late = (index.tz_localize(zone, np.full(len(index), flag), "NaT") for flag in (True, False))
    if early.hasnans:
        skipped = index[early.isna()][0]
        raise InputError(
            f"the time {skipped} does not exist in {zone}, whose clocks skip it. Check ", argument("timezone")
        )
    is_second = np.zeros(len(index), bool)
    twice = np.flatnonzero(early != late)
    for hour in np.split(twice, np.flatnonzero(np.diff(ticks[twice]) > np.timedelta64(1, "D")) + 1):
        steps = np.diff(ticks[hour]).astype(np.int64)
        is_back = steps < 0 if may_share_times or (steps < 0).any() else steps == 0
        is_second[hour[1:]] = np.logical_or.accumulate(is_back)
    return early.where(~is_second, late)
