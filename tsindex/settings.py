"""What an index is set to do, and the forms of a sequence that follow from it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, whole_number


@dataclass(frozen=True)
class SAX:
    """Words of `segments` letters, from an alphabet of `alphabet` equally likely levels."""

    segments: int = 32
    alphabet: int = 8

    def __post_init__(self) -> None:
        object.__setattr__(self, "segments", whole_number("segments", self.segments, 1, limits.WORD_SEGMENTS))
        object.__setattr__(self, "alphabet", whole_number("alphabet", self.alphabet, 2, limits.ALPHABET))

    def words(self, normalized: np.ndarray) -> list[str]:
        """The word of each z-normalised float64 row."""
        from tsindex.represent.sax import letters

        text = letters(normalized, self.segments, self.alphabet).tobytes().decode()
        return [text[start : start + self.segments] for start in range(0, len(text), self.segments)]

    def state(self) -> dict[str, Any]:
        return {"type": "sax", **asdict(self)}


@dataclass(frozen=True)
class Settings:
    """The user's choices, and what the first `add` fixed. Every field is plain JSON data."""

    normalize: bool = True
    length: int | None = None
    words: dict[str, Any] = field(default_factory=SAX().state)  # the `state()` of a SAX or a Shapes
    kind: str | None = None  # "numeric", "text" or "tokens"; None until the first add
    channels: int = 1
    names: list[str] | None = None  # of the channels
    wal: bool = True  # false for a file that several machines share

    @property
    def symbolic(self) -> bool:
        return self.kind in ("text", "tokens")

    @property
    def alphabet(self) -> Any:
        """The SAX or Shapes that spells this index's words."""
        arguments = {name: value for name, value in self.words.items() if name != "type"}
        if self.words["type"] == "sax":
            return SAX(**arguments)
        from tsindex.represent.shapes import Shapes

        return Shapes(**arguments)

    def choose(self, **choices: Any) -> "Settings":
        """These settings with a user's `normalize`, `length` or `words`."""
        for name, value in choices.items():
            if name == "normalize":
                if not isinstance(value, bool | np.bool_):
                    raise InputError(f"normalize must be True or False, not {value!r}")
                choices[name] = bool(value)
            elif name == "length":
                if value is not None:
                    choices[name] = whole_number("length", value, 1, limits.RESAMPLED_LENGTH)
            elif name == "words":
                if isinstance(value, type) or not hasattr(value, "state"):
                    raise InputError(f"words must be a SAX(...) or a Shapes(...), not {value!r}")
                choices[name] = value.state()
            else:
                raise InputError(f"unknown setting {name!r}; the settings are normalize, length and words")
        return replace(self, **choices)

    def insist_on(self, wanted: "Settings", path: str) -> None:
        """Raise unless these stored settings are what a user chose. Shapes not yet fitted agree with fitted ones."""
        words = {name: self.words.get(name) if value is None else value for name, value in wanted.words.items()}
        for name, value in (("normalize", wanted.normalize), ("length", wanted.length), ("words", words)):
            if getattr(self, name) != value:
                raise InputError(
                    f"the index {path} has {name}={getattr(self, name)!r:.80}, not {value!r:.80}; "
                    "open it as it is, or change it with reindex"
                )
