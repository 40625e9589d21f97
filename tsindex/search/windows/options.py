"""The arguments that only `find` takes."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tsindex import limits
from tsindex.errors import InputError, argument, real_number, shown, whole_number
from tsindex.records import Id
from tsindex.search.windows.selected import Scope
from tsindex.validate import sequences

STRETCH_STEP = 1.02


def _range(name: str, given: Any, least: float, most: float) -> tuple[float, float] | None:
    if given is None:
        return None
    is_pair = isinstance(given, tuple | list | np.ndarray) and len(given) == 2
    if is_pair and all(isinstance(end, Real) for end in given) and least <= given[0] <= given[1] <= most:
        return real_number(name, given[0]), real_number(name, given[1])
    span = f" from {least:g} to {most:g}" if most < math.inf else ""
    raise InputError(
        argument(name), f" is the least and the greatest multiple{span}, as in 0.7, 1.4, not {shown(given)}"
    )


class FindOptions(NamedTuple):
    scope: Scope
    by_sample: bool
    exclusion: int | None
    min_std: float
    without: tuple[Id, Any] | None
    stretch: tuple[float, float] | None
    amplitude: tuple[float, float] | None
    normalize: bool | None
    min_similarity: float | None

    @classmethod
    def parse(
        cls, scope: Scope, *, by: Any, exclusion: Any, min_std: Any, without: Any, stretch: Any, amplitude: Any,
        normalize: Any, min_similarity: Any,
    ) -> "FindOptions":  # fmt: skip
        if without is not None and (not isinstance(without, tuple | list) or len(without) != 2):
            raise InputError(f"without must be a pair (id, offset), not {shown(without)}")
        if not isinstance(by, str) or by not in ("time", "sample"):
            raise InputError(argument("by"), f" must be 'time' or 'sample', not {shown(by)}")
        if not isinstance(normalize, bool | np.bool_ | None):
            raise InputError(f"normalize must be True, False or None, not {shown(normalize)}")
        if min_similarity is not None and real_number(argument("min_similarity"), min_similarity, -1) > 1:
            raise InputError(argument("min_similarity"), f" is a correlation from -1 to 1, not {shown(min_similarity)}")
        return cls(
            scope=scope,
            by_sample=by == "sample",
            exclusion=None if exclusion is None else min(whole_number("exclusion", exclusion, 0), limits.LENGTH),
            min_std=real_number(argument("min_std"), min_std),
            without=None if without is None else (sequences.check_id(without[0]), without[1]),
            stretch=_range("stretch", stretch, 1 / limits.STRETCH, limits.STRETCH),
            amplitude=_range("amplitude", amplitude, 0, math.inf),
            normalize=None if normalize is None else bool(normalize),
            min_similarity=None if min_similarity is None else float(min_similarity),
        )

    def lengths(self, length: int) -> list[int]:
        """Of the windows for a query of this length, from the nearest to it."""
        if self.stretch is None:
            return [length]
        low, high = (math.log(factor, STRETCH_STEP) for factor in self.stretch)
        powers = range(math.ceil(low - 1e-9), math.floor(high + 1e-9) + 1)
        lengths = {round(length * STRETCH_STEP**power) for power in powers} - {0, 1}
        if not lengths:
            raise InputError(
                argument("stretch"),
                f" holds no length of at least 2 that is a power of {STRETCH_STEP} times the query's; widen it",
            )
        return sorted(lengths, key=lambda own: (abs(own - length), own))
