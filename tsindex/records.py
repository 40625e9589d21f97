"""One sequence with all that belongs to it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Id = int | str
Token = int | str
# Numbers are (time,) or (time, channels). Symbols are a string or a list of tokens.
Values = np.ndarray | str | list[Token]


class Tokens(list):
    """A list that is known to hold tokens, even if all of them are whole numbers."""


def unmistakable(values: Any) -> Any:
    """Stored values in a form that `add` takes for the same kind again."""
    return Tokens(values) if isinstance(values, list) and not any(isinstance(item, str) for item in values) else values


@dataclass(eq=False)
class Record:
    """A sequence on its way into an index, or back out of one.

    `id` may be None on the way in, and the index then numbers the sequence. `times` holds one time for
    each sample: datetime64 values, a pandas DatetimeIndex (the way to carry a zone) or plain numbers.
    `channels` names the columns of (time, channels) values. `Index.get` fills in `word` and `point`.
    """

    id: Id | None
    values: Any
    times: Any = None
    meta: dict[str, Any] | None = None
    channels: Any = None
    word: str | None = field(default=None, kw_only=True)
    point: np.ndarray | None = field(default=None, kw_only=True, repr=False)
