"""Ending a transaction that Ctrl-C has cut off at its very edge."""

import contextlib
import inspect
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except KeyboardInterrupt as error:
            # Raised inside contextlib's own __enter__ or __exit__, it leaves the generator suspended, and with it
            # the locks, for as long as a notebook keeps the traceback. Letting go of the generator closes it.
            for frame, _ in traceback.walk_tb(error.__traceback__):
                if frame.f_globals is vars(contextlib):
                    frame.clear()
            raise

    return call


def interruptible(cls: Class) -> Class:
    """Let no public method of a class leave a transaction open after Ctrl-C."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (not name.startswith("_") or name in ("__len__", "__contains__")):
            setattr(cls, name, _guarded(method))
    return cls
