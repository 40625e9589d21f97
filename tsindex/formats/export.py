"""Records as JSON Lines that read back to the same Records."""

import json
import os
import stat
from collections.abc import Iterable
from datetime import timedelta, timezone
from typing import IO, Any

import numpy as np

from tsindex.errors import InputError
from tsindex.records import Record, unmistakable
from tsindex.validate.frames import zoned

_VERSION = 1


def write(records: Iterable[Record], target: str | os.PathLike[str] | IO[str]) -> int:
    """Write a line for each Record, and return their number. A path gets the whole file or none of it."""
    if not isinstance(target, str | os.PathLike):
        count = 0
        for count, record in enumerate(records, 1):  # noqa: B007
            target.write(_line(record))
        return count
    import gzip

    path = os.path.expanduser(target)
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
            with opener(path, "wt", encoding="utf-8") as stream:
                return write(records, stream)
        path = os.path.realpath(path)
        partial = os.path.join(os.path.dirname(path), f".tsindex-{os.urandom(6).hex()}.partial")
        try:
            with opener(partial, "xt", encoding="utf-8", newline="\n") as stream:
                if os.path.exists(path):
                    os.chmod(partial, stat.S_IMODE(os.stat(path).st_mode))
                count = write(records, stream)
            with open(partial, "rb+") as written:
                os.fsync(written.fileno())
            os.replace(partial, path)
        finally:
            if os.path.exists(partial):
                os.remove(partial)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror or error}") from None
    return count


def _line(record: Record) -> str:
    item: dict[str, Any] = {"tsindex": _VERSION, "id": record.id, "meta": record.meta}
    if record.channels is not None:
        item["channels"] = list(record.channels)
    if record.sampling is not None:
        item["sampling"] = record.sampling
    values = record.values
    if isinstance(values, str) or (isinstance(values, list) and all(isinstance(each, int | str) for each in values)):
        item["symbols"] = values
    else:
        values = np.asarray(values)
        item.update(dtype=values.dtype.name, values=_numbers(values))
    if (times := record.times) is not None:
        if (zone := getattr(times, "tz", None)) is not None:
            # A zone without a name is a fixed offset, in seconds.
            name = getattr(zone, "key", None) or getattr(zone, "zone", None)
            offset = zone.utcoffset(None)
            item["zone"] = name or (int(offset.total_seconds()) if offset else "UTC")
            times = times.tz_convert(None)
        times = np.asarray(times)
        item["time_dtype"] = times.dtype.name
        if times.dtype.kind == "M":
            item["times"] = np.datetime_as_string(times, timezone="naive" if zone is None else "UTC").tolist()
        else:
            item["times"] = _numbers(times.astype(np.int64) if times.dtype.kind == "m" else times)
    try:
        return json.dumps(item, separators=(",", ":"), allow_nan=False, default=np.generic.item) + "\n"
    except (TypeError, ValueError) as error:
        raise InputError(f"sequence {record.id!r} cannot be written as JSON: {error}") from None


def _numbers(values: np.ndarray) -> list[Any]:
    """Numbers for JSON, which has no NaN or infinity: null stands for the one, and text for the other."""
    if values.dtype.kind != "f":
        return values.tolist()
    wide = values.astype(np.float64)
    if values.itemsize < 8:
        # The shortest digits that name a narrow float, where they lead back to it through float64.
        short = values.astype(str).astype(np.float64)
        wide = np.where(short.astype(values.dtype) == values, short, wide)
    if np.isfinite(wide).all():
        return wide.tolist()
    items = wide.astype(object)
    items[np.isnan(wide)] = None
    items[wide == np.inf] = "Infinity"
    items[wide == -np.inf] = "-Infinity"
    return items.tolist()


def is_exported(item: Any) -> bool:
    return isinstance(item, dict) and "tsindex" in item and ("values" in item or "symbols" in item)


def restore(item: dict[str, Any]) -> Record:
    """The Record that `write` turned into this object."""
    if item["tsindex"] != _VERSION:
        raise ValueError("it was written by a newer version")
    values = item["symbols"] if "symbols" in item else _array(item["values"], item["dtype"])
    times = item.get("times")
    if "zone" in item:
        zone = item["zone"] if isinstance(item["zone"], str) else timezone(timedelta(seconds=item["zone"]))
        times = zoned(_array([each.removesuffix("Z") for each in item["times"]], item["time_dtype"]), zone)
    elif times is not None:
        times = _array(times, item["time_dtype"])
    return Record(
        item["id"], unmistakable(values), times, item.get("meta"), item.get("channels"), sampling=item.get("sampling")
    )


def _array(items: list[Any], name: str) -> np.ndarray:
    dtype = np.dtype(name)
    if dtype.kind not in "iufbMm":
        raise ValueError(f"{name} is not a type of number")
    return np.array(items, np.float64).astype(dtype) if dtype.kind == "f" else np.array(items, dtype)
