"""Typed conditions, such as label=V or year>=2020, as the library's filters."""

import json
import math
import re
from typing import Any

from tsindex.errors import InputError, Message
from tsindex.filters import ID

_WHERE = Message("the filter", "--where")
_OPERATORS = {"=": "$in", "==": "$in", "!=": "$nin", ">": "$gt", ">=": "$gte", "<": "$lt", "<=": "$lte"}
_KEYS = {"id": ID, "meta.id": "id"}
CONDITION = re.compile(r"\s*([^=!<>]*[^=!<>\s])\s*(==|!=|>=|<=|=|<|>)(?![=<>])\s*(.*?)\s*", re.DOTALL)


def typed_values(text: str) -> list[Any]:
    """What a typed value can mean, the likeliest first: 1 is the number and also the text, and "1" is the text."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return [text[1:-1]]
    if (word := text.lower()) in ("true", "false", "null"):
        return [json.loads(word), text]
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,400})", text):
        return [int(text), text]
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)?(\.[0-9]+|(?<=[0-9]))([eE][-+]?[0-9]+)?", text) and math.isfinite(
        float(text)
    ):
        return [float(text), text]
    return [text]


def _condition(text: str) -> Any:
    if text.lstrip().startswith("{"):
        try:
            condition = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(_WHERE, f" {text!r:.80} is not valid JSON: {error}") from None
        if not condition:
            raise InputError(_WHERE, " {} holds no condition")
        return condition
    if not (parts := CONDITION.fullmatch(text)):
        raise InputError(
            _WHERE,
            f" {text!r:.80} is not a condition. Write label=V or ",
            Message("year>=2020", "'year>=2020', in quotes if it holds < or >"),
            "; the signs are = != < <= > >=",
        )
    field, operator, value = _KEYS.get(parts[1], parts[1]), _OPERATORS[parts[2]], parts[3]
    readings = typed_values(value)
    if operator not in ("$in", "$nin"):
        return {field: {operator: readings[0]}}
    if readings == [value] and ("*" in value or "?" in value):
        # Brackets are plain, since names such as "flow [l/s]" are common.
        return {field: {"$glob" if operator == "$in" else "$nglob": value.replace("[", "[[]")}}
    return {field: {operator: readings}}


def parse(conditions: list[str] | None) -> dict[str, Any] | None:
    """The filter under which all conditions hold."""
    return {"$and": [_condition(text) for text in conditions]} if conditions else None
