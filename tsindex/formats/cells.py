"""What a cell of text looks like, and the error for one that cannot be used."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from tsindex.errors import InputError

MISSING_MARKS = (
    *("", "NA", "N/A", "N.A.", "NaN", "-NaN", "NaT", "<NA>", "Null", "None", "Nil", "Missing", "\\N", "?"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "*", "**", "***", "****", "*****"),
    *("#N/A", "#NA", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
MISSING = frozenset(mark.lower() for mark in MISSING_MARKS)

# A number in any locale's spelling, with what people put around it: signs, brackets, a currency, a unit.
NUMBER = re.compile(
    r"""(?P<before>[-+−–(]?\s?[$€£¥₹]?\s?[-+−–]?)
    (?P<digits>\d+(?:[.,'’_\s]\d+)*[.,]?|[.,]\d+)(?P<exponent>[eE][-+−]?\d+)?
    (?P<after>[-−]?\s?(?P<unit>[%‰$€£¥₹℃℉]|°?[^\W\d_]{1,6}[²³]?(?:/[^\W\d_]{1,4}[²³]?)?|°)?\)?)""",
    re.X,
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]\.?m\.?)?"
_DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?:\d{{4}}([-/.])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d) | \d{{8}}(?=[T\s:_-]\d\d)
      | \d{{4}}(?:[-/M]\d\d?|[-\s]?Q[1-4]|-W\d\d(?:-\d)?) | (?:\d\d?/|Q[1-4][-\s])\d{{4}}
      | \d{{4}}年\d\d?月\d\d?日
      | (?:\d{{1,4}}(?:st|nd|rd|th|\.)?[-\s/]?)?{_MONTH}[-\s/]*\d{{1,4}}(?:st|nd|rd|th)?(?:[-,\s/]+\d{{2,4}}(?!:))?
    )(?:[T\s:_,-]+\d\d?(?:[:.-]?\d\d(?:[:.-]?\d\d(?:[.,:]\d+)?)?)?(?:\s?[ap]\.?m\.?)?
        (?:\s?[a-z]{{1,4}})?(?:\s?[-+]\d\d?(?::?\d\d)?)?(?:\s\d{{4}})?|Z)?""",
    re.X | re.I,
)
_CLOCK_ALONE = re.compile(_CLOCK, re.I)
_QUICK = re.compile(r"(-?\d+(?:\.\d+)?)|\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?")
_INFINITE = frozenset(sign + word for sign in ("", "-", "+") for word in ("inf", "infinity"))

BLANK, GAP, NUMERIC, DATE, CLOCK, WORD = "blank", "gap", "number", "date", "clock", "word"
DATA = (NUMERIC, DATE, CLOCK)


class BadCell(InputError):
    """A cell cannot be read. Whoever knows where its row lies in the file adds that to the message."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def plain(cell: str) -> str:
    """A cell without the spaces around it, and with full-width digits as ordinary ones."""
    cell = cell.strip()
    return unicodedata.normalize("NFKC", cell) if cell[-1:] > "\uff00" else cell


def kind_of(cell: str, missing: tuple[str, ...] = ()) -> str:
    """Tell what a cell looks like. `missing` holds the user's own marks for a missing value."""
    if quick := _QUICK.fullmatch(cell):
        return NUMERIC if quick.lastindex else DATE
    cell = plain(cell)
    if not cell:
        return BLANK
    lower = cell.lower()
    if lower in MISSING or cell in missing:
        return GAP
    if len(cell) > 80:
        return WORD
    if _DATE.fullmatch(cell) and not ("," in cell and ":" not in cell and cell[0].isdigit() and " " not in cell):
        return DATE
    if _CLOCK_ALONE.fullmatch(cell):
        return CLOCK
    return NUMERIC if NUMBER.fullmatch(cell.lstrip("<>≤≥~")) or lower in _INFINITE else WORD


def kind_of_column(cells: Sequence[str], missing: tuple[str, ...] = ()) -> str:
    """Tell what a column holds. Odd cells do not make words of it, unless they outnumber the rest."""
    kinds = {kind_of(cell, missing) for cell in spread(cells, 3)}
    if len(kinds) == 1 and (kind := kinds.pop()) in DATA:
        return kind
    found = [kind_of(cell, missing) for cell in spread(list(dict.fromkeys(cells)), 200)]
    kind = max((DATE, CLOCK, NUMERIC, WORD), key=found.count)
    return kind if kind in found else BLANK


def spread(items: Any, count: int) -> Any:
    """About `count` of `items`, evenly spaced."""
    return items[:: max(1, len(items) // count)]
