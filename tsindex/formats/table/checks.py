"""What holds for any right reading of a table with a sample in each row.

A Description that fails a check is refused, with the options that decide. An option that was given is not questioned.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from tsindex.errors import InputError, Message, argument, hint, message
from tsindex.formats.cells import BLANK, DATE, NUMERIC, WORD
from tsindex.formats.description import Description
from tsindex.formats.options import NONE, listed, shown
from tsindex.formats.table import names
from tsindex.formats.table.columns import Table
from tsindex.formats.table.keys import NAMED_KEYS, needed_keys, splits
from tsindex.formats.table.repeats import Repeats
from tsindex.formats.table.times import is_epoch, read_times
from tsindex.validate.order import by_group, counts_within, is_even, is_ordered, ticks

_SAMPLE_ROWS = 5000  # in which interleaved signals are looked for
_SWITCHES = {"true", "false", "yes", "no", "on", "off", "y", "n"}


def check_columns(table: Table, description: Description, times: Any, groups: np.ndarray | None) -> None:
    """Run the checks that concern the part that each column plays."""
    _labels_are_constant(table, description)
    _good_values_are_named(table, description)
    if description.layout == "events":
        return
    if not table.options.time:
        _order_rests_on_a_time(table, description, times, groups)
        _no_series_is_an_epoch(table, description, times)


def _labels_are_constant(table: Table, description: Description) -> None:
    label, keys = description.label, list(description.id)
    if label is not None and splits(table, keys, label):
        raise InputError(
            argument("label"),
            f" names column {shown(table.names[label])}, which changes within a sequence "
            f"({listed(table.codes(label)[1], 4)}). Leave it out, or make a sequence for each value with ",
            hint(id=table.references([*keys, label])),
        )


def _good_values_are_named(table: Table, description: Description) -> None:
    if description.quality is None:
        return
    codes, words = table.codes(description.quality)
    if not set(map(str, words)).intersection(table.options.good) and (len(words) > 1 or not table.options.good):
        commonest = str(words[np.bincount(codes).argmax()])
        cause = f"column {shown(table.names[description.quality])} holds {listed(words, 20)}. Name the good ones"
        raise InputError(cause, ", as in ", hint(good=[commonest]))


def _order_rests_on_a_time(table: Table, description: Description, times: Any, groups: np.ndarray | None) -> None:
    """Rows that stand in no order are sorted only by dates, or by numbers that step evenly once sorted."""
    if len(description.time) != 1 or table.kinds[column := description.time[0]] == DATE:
        return
    if times.dtype.kind == "M" and table.roles[column] in (names.TIME, names.MAYBE_TIME):
        return
    keys, order = ticks(times), by_group(groups)
    steps = np.diff(keys if order is None else keys[order])
    if groups is not None:
        steps = steps[np.diff(groups if order is None else groups[order]) == 0]
    against = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0))
    surely_named = table.roles[column] in (names.TIME, names.PART)
    if against <= (len(steps) / 4 if surely_named else 0) or is_even(np.unique(keys)):
        return
    if len(Repeats(times, groups)) < len(table) / 5:  # or else `check_repeats` has more to say
        raise InputError(
            f"column {shown(table.names[column])} is in no order, and may not be the time. To sort by it give ",
            *(hint(time=table.references([column])), "; to keep them as they are, ", hint(time="none")),
        )


def _no_series_is_an_epoch(table: Table, description: Description, times: Any) -> None:
    if (times is not None and times.dtype.kind == "M") or table.options.columns or len(description.columns) < 2:
        return
    for column in description.columns:
        values = table.numbers(column)
        if len(values) < 3 or not is_epoch(values) or names.names_amount(table.names[column]):
            continue
        if (times is None or not table.headed) and is_ordered(values):
            otherwise = table.references(description.time) if description.time else "none"
            raise InputError(
                f"column {shown(table.names[column])} may hold times since 1970. If it does, give ",
                *(hint(time=table.references([column])), "; if not, ", hint(time=otherwise)),
            )


def check_repeats(table: Table, description: Description, repeats: Repeats, conflicts: np.ndarray, reset: bool) -> None:
    """A series has one value for each time, apart from a clock change, or a count that starts again (`reset`)."""
    if not conflicts.any() or repeats.are_clock_changes(conflicts):
        return
    ways = _ways_to_tell_apart(table, description, repeats)
    if reset and (not ways or table.options.id or table.options.layout in ("series", "wide")):
        return
    start = repeats.starts[conflicts.argmax()]
    first, second = (table.location(int(row)) for row in repeats.rows[start : start + 2])
    cause = f"{first} and {second} have the same time and different values"
    cause += f", as have {len(repeats) - 1:,} more. " if len(repeats) > 1 else ". "
    others = message(hint(repeats="keep"), " to keep them all in one series, or ", hint(repeats="last"))
    raise InputError(cause, "Give ", *ways, others, " to keep the last of each time")


def _ways_to_tell_apart(table: Table, description: Description, repeats: Repeats) -> list[Message]:
    keys, times = list(description.id), repeats.times
    used = {*description.time, *keys, *(description.columns if table.options.columns else ()), description.label}
    free = [column for column, kind in enumerate(table.kinds) if column not in used and kind != BLANK]
    free = [
        at for at in free if at not in description.columns or (len(description.columns) > 1 and _is_discrete(table, at))
    ]
    free = [at for at in free if table.count(at) <= len(table) / 2 or table.roles[at] in NAMED_KEYS]
    free = [at for at in free if table.roles[at] != names.QUALITY or table.kinds[at] == WORD]
    free.sort(key=lambda column: (column in description.columns, table.count(column)))
    ways = []
    alone = [[column] for column in free[:20] if not Repeats(times, table.groups([*keys, column]))]
    for more in alone[:2] or [needed_keys(table, keys, free[:8], times)]:
        left = len(Repeats(times, table.groups(keys + more)))
        if more and table.options.id != NONE and left < len(repeats) / 2 and set(description.columns) - set(more):
            ways.append(message(hint(id=table.references(keys + more)), " if that tells sequences apart, "))
    for column, kind in enumerate(table.kinds):
        if kind == DATE and column not in used and not splits(table, [*keys, column], description.columns[0]):
            ways.append(message(hint(time=table.references([column])), " if that is the time, "))
    if len(description.time) == 1 and (clock := description.time[0] + 1) in description.columns[:-1]:
        with suppress(InputError):
            if not Repeats(read_times(table, [clock - 1, clock]), repeats.groups):
                ways.insert(0, message(hint(time=table.references([clock - 1, clock])), " for a date and a clock, "))
    return ways


def _is_discrete(table: Table, column: int) -> bool:
    """Whether a column holds whole numbers, or a few others such as the depths of probes."""
    return table.is_whole(column) or table.count(column) <= min(20, len(table) / 5)


def check_keys(table: Table, description: Description, order: np.ndarray | None) -> None:
    """No column that is not a key tells the rows of a series apart. `order` holds the rows by series and time."""
    options, keys = table.options, list(description.id)
    if options.id or options.layout in ("series", "wide") or options.repeats:
        return
    used = {*description.time, *keys, description.label, description.quality}
    unused = [column for column in range(len(table.names)) if column not in used]
    if options.columns:
        unused = [column for column in unused if column not in description.columns]
    found = []
    for column in unused:
        values = [each for each in description.columns[:4] if each != column]
        if values and _may_be_key(table, description, column, values, order):
            found.append(column)
    if not found:
        return
    several = len(found) > 1 and set(description.columns) - set(found)
    raise InputError(
        f"column {shown(table.names[found[0]])} may tell several sequences apart. If it does, give ",
        hint(id=table.references([*keys, found[0]])),
        *((", or with others like it ", hint(id=table.references(keys + found))) if several else ()),
        *("; if not, ", hint(id=table.references(keys) if keys else "none")),
    )


def _may_be_key(table: Table, description: Description, column: int, values: list[int], order: Any) -> bool:
    kind, role, keys = table.kinds[column], table.roles[column], list(description.id)
    of_words = kind == WORD and role in (None, names.REMARK, *NAMED_KEYS)
    if not of_words and not (role in (None, *NAMED_KEYS) and table.is_whole(column)):
        return False
    rows = np.arange(min(len(table), _SAMPLE_ROWS)) if order is None else order[:_SAMPLE_ROWS]
    if kind == NUMERIC and role is None:
        if len(np.unique(sample := table.numbers(column)[rows])) > len(rows) / 4:
            return False
        following = column + 1 in description.columns and not description.time
        if following and counts_within(table.numbers(column), table.numbers(column + 1)):
            return True
        return any(_is_interleaved(table.numbers(each)[rows], sample) for each in values)
    if not 1 < table.count(column) <= len(table) / 2 or not splits(table, keys, column):
        return False
    if role in NAMED_KEYS:
        return True
    codes, words = table.codes(column)
    if any(_is_interleaved(table.numbers(each)[rows], codes[rows]) for each in values):
        return True
    lower = {str(word).lower() for word in words}
    if "" in lower or lower <= _SWITCHES or {"mon", "tue"} <= {word[:3] for word in lower} or keys or role:
        return False
    in_blocks = np.count_nonzero(np.diff(codes)) == len(words) - 1
    return bool(np.bincount(codes).min() > 1 and (len(description.columns) == 1 or in_blocks))


def _is_interleaved(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether codes change from row to row, and the values of each code are much smoother than all together."""
    if len(values) < 8 or np.count_nonzero(np.diff(codes)) < 0.4 * len(codes):
        return False
    present = np.isfinite(values)
    values, codes = values[present].astype(np.float64), codes[present]
    order = np.argsort(codes, kind="stable")
    within = np.abs(np.diff(values[order]))[np.diff(codes[order]) == 0]
    return bool(within.any() and np.abs(np.diff(values)).mean() > 4 * within.mean())
