"""The check on `--where` for commands that write."""

from typing import Any

from tsindex.errors import InputError
from tsindex.filters import Condition
from tsindex.validate.conditions import CONDITION


def _has_key_id(snapshot: Any) -> bool:
    return not snapshot.unknown_fields(Condition("id", "$in", ()))


def refuse_ambiguous(index: Any, conditions: list[str] | None) -> None:
    """For a command that changes what passes: `id` must say which it means, if the metadata has that key too."""
    named = any((parts := CONDITION.fullmatch(text)) and parts[1] == "id" for text in conditions or ())
    if named and index._backend.read(any, _has_key_id):
        raise InputError(
            "the metadata has a key id too, so nothing was changed; "
            "write '$id' in --where for the id of a sequence, or meta.id for that key"
        )
