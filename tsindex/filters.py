"""`where` filters: checked once, and reduced to a small tree."""

import math
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, shown

ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
GLOBS = ("$glob", "$nglob")
OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in", "$nin", *GLOBS)
ID = "$id"  # the field that holds a sequence's id

_WHOLE_NUMBER = re.compile(rf"0|-?[1-9][0-9]{{0,{limits.ID_CHARACTERS - 1}}}")


class Condition(NamedTuple):
    """One condition on one field. `operator` is "$in", "$nin", an ordering or a glob."""

    field: str
    operator: str
    operands: tuple[tuple[str, Any], ...]  # each with its kind, so that True and 1 stay apart


class Group(NamedTuple):
    operator: str  # "$and" or "$or"
    members: tuple["Condition | Group", ...]


Filter = Condition | Group


def kind_of(value: object) -> str | None:
    """The type within which a JSON value compares; None for lists and objects, which no filter equals."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int | float):
        return "number"
    return "null" if value is None else None


def id_term(id: Any) -> Any:
    """An id as filters compare it. 7 and "7" are one id, so both give the number."""
    return int(id) if isinstance(id, str) and _WHOLE_NUMBER.fullmatch(id) else id


def parse(where: object, depth: int = 0) -> Filter:
    if not isinstance(where, Mapping):
        raise InputError(f"where must be a dict such as {{'label': 'V'}}, not {shown(where)}")
    if depth > limits.FILTER_DEPTH:
        raise InputError(f"where is nested more than {limits.FILTER_DEPTH} levels deep")
    members: list[Filter] = []
    for name, condition in where.items():
        if name in ("$and", "$or"):
            if not isinstance(condition, list | tuple) or not condition:
                raise InputError(f"{name} in where takes a list of at least one filter")
            members.append(Group(name, tuple(parse(member, depth + 1) for member in condition)))
        elif not isinstance(name, str) or (name.startswith("$") and name != ID):
            raise InputError(f"unknown operator {name!r} in where; a key is a field's name, $id, $and or $or")
        elif not isinstance(condition, Mapping):
            members.append(_condition(name, "$eq", condition))
        elif not condition:
            raise InputError(f"where gives no condition for {name!r}")
        else:
            members.extend(_condition(name, operator, operand) for operator, operand in condition.items())
    return members[0] if len(members) == 1 else Group("$and", tuple(members))


def fields_of(where: Filter) -> set[str]:
    """The keys of the metadata that a filter tests."""
    if isinstance(where, Condition):
        return {where.field} - {ID}
    return set().union(*map(fields_of, where.members))


def passes_all(where: Filter) -> bool:
    """Whether a filter has no condition that a sequence could fail."""
    if isinstance(where, Condition):
        return where.operator == "$nin" and not where.operands
    return (all if where.operator == "$and" else any)(map(passes_all, where.members))


def describe_unknown(fields: Iterable[str]) -> str:
    return f"no sequence has the key {' or '.join(map(shown, sorted(fields)))} in its metadata"


def unknown_fields_error(fields: Iterable[str], done: str = "deleted") -> InputError:
    return InputError(f"{describe_unknown(fields)}, so nothing was {done}; check the spelling in the filter")


def _condition(field: str, operator: str, operand: Any) -> Condition:
    if operator not in OPERATORS:
        raise InputError(f"unknown operator {operator!r} for {field!r} in where; use {' '.join(OPERATORS)}")
    if operator not in ("$in", "$nin"):
        operand = [operand]
    elif not isinstance(operand, list | tuple | set | frozenset | range) and np.ndim(operand) != 1:
        raise InputError(f"{operator} for {field!r} in where takes a list, not {shown(operand)}")
    try:
        count = len(operand)
    except OverflowError:  # a huge range
        count = sys.maxsize
    if count > limits.FILTER_VALUES:
        size = f"{count:,}" if count < sys.maxsize else "too many"
        raise InputError(
            f"{operator} for {field!r} in where has {size} values, and the limit is {limits.FILTER_VALUES:,}"
        )
    operands = []
    for given in operand:
        value = given.item() if isinstance(given, np.number | np.bool_) else given
        if field == ID and operator not in (*ORDERINGS, *GLOBS):
            value = id_term(value)
        kind = kind_of(value)
        if operator in GLOBS and (kind != "text" or len(value) > limits.ID_CHARACTERS):
            raise InputError(
                f"{operator} for {field!r} in where takes a pattern such as 'north/*', "
                f"of up to {limits.ID_CHARACTERS:,} characters, not {shown(value)}"
            )
        if operator in ORDERINGS and kind not in ("number", "text"):
            raise InputError(f"{operator} for {field!r} in where takes a number or text, not {shown(value)}")
        if kind is None or (isinstance(value, float) and math.isnan(value)):
            raise InputError(
                f"where compares {field!r} with {shown(value)}; give text, a number, a bool or None, "
                "and $in for any of several"
            )
        operands.append((kind, value))
    return Condition(field, {"$eq": "$in", "$ne": "$nin"}.get(operator, operator), tuple(operands))
