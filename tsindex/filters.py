"""`where` filters: checked once, and reduced to a small tree."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError

ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in", "$nin")


class Test(NamedTuple):
    """One condition on one field. `operator` is "$in", "$nin" or an ordering."""

    field: str
    operator: str
    operands: tuple[tuple[str, Any], ...]  # each with its kind, so that True and 1 stay apart


class Group(NamedTuple):
    operator: str  # "$and" or "$or"
    members: tuple["Test | Group", ...]


Filter = Test | Group


def kind_of(value: object) -> str | None:
    """The type within which a JSON value compares; None for lists and objects, which no filter equals."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int | float):
        return "number"
    return "null" if value is None else None


def parse(where: object, depth: int = 0) -> Filter:
    if not isinstance(where, Mapping):
        raise InputError(f"where must be a dict such as {{'label': 'V'}}, not {where!r:.80}")
    if depth > limits.FILTER_DEPTH:
        raise InputError(f"where is nested more than {limits.FILTER_DEPTH} levels deep")
    members: list[Filter] = []
    for name, condition in where.items():
        if name in ("$and", "$or"):
            if not isinstance(condition, list | tuple) or not condition:
                raise InputError(f"{name} in where takes a list of at least one filter")
            members.append(Group(name, tuple(parse(member, depth + 1) for member in condition)))
        elif not isinstance(name, str) or name.startswith("$"):
            raise InputError(f"unknown operator {name!r} in where; a key is a field's name, $and or $or")
        elif not isinstance(condition, Mapping):
            members.append(_test(name, "$eq", condition))
        elif not condition:
            raise InputError(f"where gives no condition for {name!r}")
        else:
            members.extend(_test(name, operator, operand) for operator, operand in condition.items())
    return members[0] if len(members) == 1 else Group("$and", tuple(members))


def _test(field: str, operator: str, operand: Any) -> Test:
    if operator not in OPERATORS:
        raise InputError(f"unknown operator {operator!r} for {field!r} in where; use {' '.join(OPERATORS)}")
    if operator not in ("$in", "$nin"):
        operand = [operand]
    elif not isinstance(operand, list | tuple | set | frozenset | range) and np.ndim(operand) != 1:
        raise InputError(f"{operator} for {field!r} in where takes a list, not {operand!r:.80}")
    if len(operand) > limits.FILTER_VALUES:
        raise InputError(
            f"{operator} for {field!r} in where has {len(operand):,} values, and the limit is {limits.FILTER_VALUES:,}"
        )
    operands = []
    for given in operand:
        value = given.item() if isinstance(given, np.number | np.bool_) else given
        kind = kind_of(value)
        if operator in ORDERINGS and kind not in ("number", "text"):
            raise InputError(f"{operator} for {field!r} in where takes a number or text, not {value!r:.80}")
        if kind is None or (isinstance(value, float) and math.isnan(value)):
            raise InputError(
                f"where compares {field!r} with {value!r:.80}; give text, a number, a bool or None, "
                "and $in for any of several"
            )
        operands.append((kind, value))
    return Test(field, {"$eq": "$in", "$ne": "$nin"}.get(operator, operator), tuple(operands))
