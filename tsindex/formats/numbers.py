"""Numbers as people write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tsindex.formats.cells import GAP, MISSING, NUMBER, BadCell, kind_of, plain
from tsindex.formats.options import option, shown


def _proof(mark: str, other: str) -> re.Pattern[str]:
    """Matches where `mark` can only be the decimal mark: 1.5, 0.125, 1234.567, 1,234.567 and 1,234,567."""
    return re.compile(
        rf"[{mark}](?:\d\d?(?!\d)(?![.,]\d)|\d{{4}}|\d+[eE][-+\d])|(?<![\d.,])0?[{mark}]\d"
        rf"|(?:\d{{4}}|\d[{other}'’ \xa0\u202f]\d{{3}})[{mark}]\d|\d[{other}]\d{{2,3}}[{other}]\d{{3}}"
    )


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    """Matches digits in groups of three (or the Indian two and three) and a fraction."""
    return re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{other}'’_\s]\d{{2,3}})*[{other}'’_\s]\d{{3}})(?:[{mark}](\d*))?")


_PROOFS = {".": _proof(".", ","), ",": _proof(",", ".")}
_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_DIGIT_MARK = re.compile(r"\d[.,]\d")
_NOT_DIGIT = re.compile(r"\D")


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells prove one. Where both are found, the commoner."""
    text = "\n".join(cells)
    marks = [mark for mark, proof in _PROOFS.items() if mark in text and proof.search(text)]
    if len(marks) == 2:
        return max(marks, key=lambda mark: len(_PROOFS[mark].findall(text)))
    return marks[0] if marks else None


def settle_mark(cells: Sequence[str], elsewhere: str | None, point_is_usual: bool) -> str:
    """The decimal mark of a column: by its own proof, or else by that found `elsewhere` in the table."""
    if mark := proven_mark(cells) or elsewhere:
        return mark
    for row, cell in enumerate(cells):
        if ("," in cell or ("." in cell and not point_is_usual)) and _DIGIT_MARK.search(cell):
            raise BadCell(
                row,
                f"{shown(cell)} may have a decimal mark or a thousands separator, and no other value settles "
                f"it. Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}",
            )
    return "."


def parse_numbers(cells: Sequence[str], mark: str = ".", missing: tuple[str, ...] = ()) -> np.ndarray:
    """Read cells as float64, with NaN for the marks of a missing value. Raises BadCell for any other word."""
    try:
        if mark != ".":
            raise ValueError
        values = np.array(cells, np.float64)
    except ValueError:
        values = _parse_each(cells, mark, missing)
    return blank_out(values, missing, mark)


def blank_out(values: np.ndarray, missing: tuple[str, ...], mark: str = ".") -> np.ndarray:
    """Put NaN for the numbers that the user has named as missing, such as -999."""
    for text in missing:
        try:
            found = values == float(text.replace(mark, "."))
        except ValueError:
            continue
        if found.any():
            values = np.where(found, np.nan, values)
    return values


def _parse_each(cells: Sequence[str], mark: str, missing: tuple[str, ...]) -> np.ndarray:
    values = []
    unit = None
    for row, cell in enumerate(cells):
        try:
            if mark == "." or "." not in cell:
                values.append(float(cell if mark == "." else cell.replace(",", ".")))
                continue
        except ValueError:
            pass
        cell = plain(cell)
        if cell.lower() in MISSING or kind_of(cell, missing) == GAP:
            values.append(np.nan)
            continue
        parts = NUMBER.fullmatch(cell)
        digits = parts and _SPELLINGS[mark].fullmatch(parts["digits"])
        # A unit is dropped only if all numbers share it: "5 kW" is not on the scale of "3 MW", nor "5k" of 3.
        own_unit = (parts["unit"] or "") if parts else ""
        if own_unit and unit is None:
            unit = own_unit
        if not parts or not digits or own_unit not in ("", unit) or ("(" in cell) != (")" in cell):
            raise _not_a_number(row, cell, mark if parts and not digits else None)
        number = f"{_NOT_DIGIT.sub('', digits[1])}.{digits[2] or 0}{parts['exponent'] or ''}"
        negative = any(sign in parts["before"] + parts["after"][:1] for sign in "-−–(")
        values.append(float(number.replace("−", "-")) * (-1 if negative else 1))
    if unit and unit.isalpha():
        present = [row for row, value in enumerate(values) if value == value and value]
        marked = [row for row in present if unit in cells[row]]
        if len(marked) < len(present) and marked:
            odd = marked[0] if 2 * len(marked) <= len(present) else min(set(present) - set(marked))
            raise BadCell(odd, f"{shown(cells[odd])} is not in the unit of the other values. Correct it")
    return np.array(values, np.float64)


def _not_a_number(row: int, cell: str, mark: str | None) -> BadCell:
    cause = f"is not a number with the decimal mark {mark!r}" if mark else "is not a number"
    return BadCell(row, f"{shown(cell)} {cause}. Correct it, or read it as a gap with {option('missing', cell)}")
