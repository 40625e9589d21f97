"""The errors that tsindex raises, and the checks on plain arguments."""

import math
from numbers import Integral, Real


class Error(Exception):
    """The base of every error that tsindex raises."""


class InputError(Error, ValueError):
    """An argument, a sequence or a file cannot be used as given."""


class NotFound(Error, KeyError):
    """No such sequence or index."""

    def __str__(self) -> str:
        # KeyError would show the message in quotes.
        return Exception.__str__(self)


class StorageError(Error):
    """The index file cannot be read or written, or is damaged."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return the argument `name` as an int, or raise an InputError that states its range."""
    if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")


def real_number(name: str, value: object, least: float = 0) -> float:
    """Return the argument `name` as a float. Infinity passes and NaN does not."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if not math.isnan(number) and number >= least:
            return number
    raise InputError(f"{name} must be a number of at least {least}, not {value!r}")
