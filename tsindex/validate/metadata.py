"""A sequence's metadata as the JSON text that is stored."""

import datetime
import json
import math
from typing import Any

import numpy as np

from tsindex import limits
from tsindex.errors import InputError
from tsindex.validate import frames


def _iso_text(value: Any) -> str | None:
    """The text that Python's date or datetime gives for the same time, whatever the unit."""
    if np.isnat(value):
        return None
    is_day = np.datetime_data(value.dtype)[0] in ("Y", "M", "W", "D")
    for unit in ["D"] if is_day else ["s", "us"]:
        if (coarse := value.astype(f"M8[{unit}]")) == value:
            return str(coarse)
    return str(value)


def _as_json(value: object) -> Any:
    """The encoder's hook for a value of a type that JSON lacks."""
    if frames.is_null(value):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"{type(value).__name__} is not JSON data")
    if value.dtype.kind == "M":
        return list(np.asarray(value)) if value.ndim else _iso_text(np.asarray(value)[()])
    if value.dtype.kind == "U" or (value.dtype.kind in "biuf" and value.dtype.char != "g"):
        return _without_nan(value.tolist())
    raise TypeError(f"{value.dtype.type.__name__} is not JSON data")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_as_json, check_circular=False).encode


def _check_nesting(value: Any, depth: int) -> None:
    if depth > limits.META_DEPTH:
        raise ValueError(f"it is nested more than {limits.META_DEPTH} levels deep")
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise TypeError("its keys must be text")
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list | tuple):
            _check_nesting(item, depth + 1)


def overlaid(*texts: str | None) -> dict[str, Any]:
    """Stored metadata, each laid over those before it."""
    return {key: value for text in texts if text for key, value in json.loads(text).items()}


def meta_json(meta: object, owner: str) -> str | None:
    """A sequence's metadata as it is stored, with dates as ISO text and NaN as null. None if there is none."""
    if meta is not None and not isinstance(meta, dict):
        raise InputError(f"the metadata of {owner} must be a dict, not {meta!r:.80}")
    if not meta:
        return None
    try:
        _check_nesting(meta, 1)
        try:
            text = _encode(meta)
        except ValueError:  # a float that is not finite
            text = _encode(_without_nan(meta))
    except (TypeError, ValueError) as error:
        raise InputError(f"the metadata of {owner} cannot be stored as JSON: {error}") from error
    if len(text) > limits.META_BYTES:
        raise InputError(f"the metadata of {owner} takes {len(text):,} bytes, and the limit is {limits.META_BYTES:,}")
    return text
