"""The options of `read`, and how messages quote cells and names."""

import codecs
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from tsindex.errors import InputError, argument, whole_number
from tsindex.formats.zones import parse_zone
from tsindex.validate.axes import check_axes

LAYOUTS = ("series", "wide", "long", "pairs", "rows", "ucr", "channels", "events", "lines")
DATE_ORDERS = ("dmy", "mdy", "ymd")
NONE = ("none",)  # as `time` or `id`: the table has no such column
_CHOICES = {
    "layout": LAYOUTS,
    "date_order": DATE_ORDERS,
    "decimal": (".", ","),
    "header": (True, False),
    "join": (True, False),
    "repeats": ("keep", "last"),
}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}

# One column or several, each by its name or by its position from 0.
Columns = str | int | Sequence[str | int] | None
Cells = str | float | Iterable[str | float] | None


@dataclass(frozen=True)
class Options:
    """What the user has said about the files. None and () leave a matter to inference."""

    layout: str | None = None
    time: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    label: str | None = None
    quality: str | None = None
    good: tuple[str, ...] = ()
    repeats: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    unit: tuple[str, ...] = ()
    date_order: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    axes: str | None = None
    encoding: str = "utf-8"
    skip_bad_rows: bool = False
    skip_bad_files: bool = False
    join: bool = True
    root: str | None = None
    timezone: tzinfo | None = None

    @property
    def for_columns(self) -> list[str]:
        """The options that were given and that name columns."""
        names = ("time", "id", "columns", "label", "quality")
        return [name for name in names if getattr(self, name) not in (None, (), NONE)]


def checked(**given: Any) -> Options:
    """Return the arguments of `read` as Options, or raise an InputError for the first that is wrong."""
    for name, allowed in _CHOICES.items():
        if given[name] is not None and given[name] not in allowed:
            raise InputError(argument(name), f" must be one of {listed(allowed)}, not {given[name]!r}")
    for name in ("time", "id", "columns", "missing", "good", "unit"):
        value = () if given[name] is None else given[name]
        several = isinstance(value, Iterable) and not isinstance(value, str)
        given[name] = tuple(map(str, value)) if several else (str(value),)
    for name in ("label", "quality", "sheet", "date_format", "separator"):
        given[name] = None if given[name] is None else str(given[name])
    separator = given["separator"] = _SEPARATORS.get(given["separator"], given["separator"])
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(argument("separator"), f" must be one character, 'tab' or 'space', not {separator!r}")
    check_axes(given["axes"])
    given["skip_rows"] = whole_number(argument("skip_rows"), given["skip_rows"], 0)
    try:
        given["encoding"] = codecs.lookup(given["encoding"] or "utf-8").name
        "".encode(given["encoding"])
    except (LookupError, TypeError):
        raise InputError(argument("encoding"), f" {given['encoding']!r} is unknown; try 'cp1252' or 'utf-16'") from None
    if given["good"] and given["quality"] is None:
        raise InputError(argument("good"), " lists values of the column that ", argument("quality"), " names")
    if (root := given["root"]) is not None:
        if not isinstance(root, str | os.PathLike) or not os.path.isdir(root := os.path.expanduser(os.fsdecode(root))):
            raise InputError(argument("root"), f" must name a folder, not {shown(root)}")
        given["root"] = root
    if given["timezone"] is not None:
        given["timezone"] = parse_zone(given["timezone"])
    return Options(**given)


def refuse_options(names: Iterable[str], reading: str) -> None:
    """Raise an InputError for the first of some options that were given and that a way of reading cannot honour."""
    for name in names:
        raise InputError(argument(name), f" does not apply to {reading}. Leave it out")


def shown(value: object) -> str:
    """Quote a cell or a name for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few of `values` for a message."""
    items = list(values)
    return ", ".join(map(shown, items[:most])) + (f" and {len(items) - most} more" if items[most:] else "")
