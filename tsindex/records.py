"""One sequence with all that belongs to it."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Id = int | str
Token = int | str
# Numbers are (time,) or (time, channels). Symbols are a string or a list of tokens.
Values = np.ndarray | str | list[Token]

SAMPLINGS = "regular", "calendar", "changes"


class Tokens(list):
    """A list that is known to hold tokens, even if all of them are whole numbers."""


def unmistakable(values: Any) -> Any:
    """Stored values in a form that `add` takes for the same kind again."""
    return Tokens(values) if isinstance(values, list) and not any(isinstance(item, str) for item in values) else values


def unpack_values(data: bytes, dtype: str, channels: int | None) -> Values:
    """The values of a stored row or chunk. An array is a read-only view of `data`."""
    if dtype == "text":
        return data.decode()
    if dtype == "tokens":
        return json.loads(data)
    values = np.frombuffer(data, dtype)
    return values if channels is None else values.reshape(-1, channels)


@dataclass(eq=False)
class Record:
    """A sequence on its way into an index, or back out of one.

    `id` may be None on the way in, and the index then numbers the sequence. `times` holds one time for
    each sample: datetime64 values, a pandas DatetimeIndex (the way to carry a zone) or plain numbers.
    `channels` names the columns of (time, channels) values. `sampling` is one of SAMPLINGS if the user has stated
    it, and None if it is inferred. `Index.get` fills in `word` and `point`.
    """

    id: Id | None
    values: Any
    times: Any = None
    meta: dict[str, Any] | None = None
    channels: Any = None
    sampling: str | None = field(default=None, kw_only=True)
    word: str | None = field(default=None, kw_only=True)
    point: np.ndarray | None = field(default=None, kw_only=True, repr=False)
