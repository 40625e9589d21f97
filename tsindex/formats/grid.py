"""Finding the table in rows of text: titles and a header above it, totals and notes below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from tsindex.errors import InputError
from tsindex.formats import names
from tsindex.formats.cells import BLANK, CLOCK, DATA, DATE, GAP, NUMERIC, WORD, kind_of, spread
from tsindex.formats.options import Options, option

Row = list[str]
Numbered = tuple[int, Row]  # with the number of its line

_TOTAL = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg|min|max|minimum|maximum)\W*", re.I)
_UNIT = re.compile(r"[(\[].*|.{0,5}[°%/].{0,5}|[a-zA-Zµ]{1,2}|")
_RULE = re.compile(r"[\s:+|]*[-=]{5,}[-=\s:+|]*")  # the line under a header
_LONGEST_FOOTER = 200


@dataclass
class Outline:
    """Where a table starts, and what its columns hold near the top."""

    start: int  # position of the first row of data among the rows that were looked at
    header: Row | None
    kinds: list[str]

    @property
    def names(self) -> list[str]:
        if self.header is None:
            return [str(column) for column in range(len(self.kinds))]
        padded = self.header + [""] * len(self.kinds)
        return [" ".join(name.splitlines()).strip() for name in padded[: len(self.kinds)]]


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def outline(rows: list[Row], options: Options) -> Outline:
    """Find the header and the first row of data in the top rows of a file, of which none is blank."""
    missing = options.missing
    kinds = _column_kinds(rows, missing)
    if options.header is not None or not any(kind in DATA for kind in kinds):
        start = int(options.header is not False)
        header = rows[0] if start else None
        return Outline(start, header, kinds + [BLANK] * (_extent(rows[0]) - len(kinds)))
    fits = []
    for row in rows:
        fits.append(_fit(row, kinds, missing))
        if fits[-1] == "data":
            break
    start = len(fits) - 1
    # A row with an odd cell is data too, and is refused later. It must not pass for a title.
    while start and fits[start - 1] in ("odd", "gaps", "numbered"):
        if fits[start - 1] == "numbered" and "names" not in fits:
            fits[start - 1] = "names"
            break
        start -= 1
    above = [row for row, fit in zip(rows[:start], fits, strict=False) if fit == "names"]
    if not above and start + 1 < len(rows) and _counts_columns(rows[start], rows[start + 1]):
        above, start = [rows[start]], start + 1
    if not above:
        if start and 1 < _extent(rows[start - 1]) < len(kinds) and len(kinds) < 16:
            above = [rows[start - 1]]  # too short a header, which `body` reports unless the rest is blank
        else:
            return Outline(start, None, kinds)
    header = (max(above[::-1], key=_merit) if len(above) > 1 else above[0]).copy()
    if header[0].startswith("#") and (header[0] != "#" or len(header) > len(kinds)):
        header = header[1:] if header[0] == "#" else [header[0].lstrip("# "), *header[1:]]
    if len(header) == len(kinds) - 1 and [row[0] for row in rows[start : start + 3]] == ["1", "2", "3"]:
        header.insert(0, "")  # R leaves the row numbers without a name
    if len(header) == len(kinds) - 1 and kinds[:2] == [DATE, CLOCK]:
        header.insert(1, "time")  # the space within a timestamp has split it
    width = max(_extent(header), min(len(header), len(kinds)))
    return Outline(start, header, (kinds + [BLANK] * width)[:width])


def _column_kinds(rows: list[Row], missing: tuple[str, ...]) -> list[str]:
    """What each column holds in most of the rows that look like data."""
    for count in (3, 40):
        sample = spread(rows[len(rows) // 2 :], count) if count == 3 else spread(rows, count)
        shapes = [tuple(kind_of(cell, missing) for cell in row) for row in sample]
        if len(shapes) > 2 and len(set(shapes)) == 1 and shapes[0][0] in DATA and set(shapes[0]) <= set(DATA):
            return list(shapes[0])
    shapes = [shape for shape in shapes if any(kind in DATA for kind in shape)] or shapes
    weights: Counter[int] = Counter()
    for shape in reversed(shapes):
        weights[len(shape)] += 1 + sum(kind in DATA for kind in shape) * (WORD not in shape[:1])
    width = weights.most_common(1)[0][0]
    kinds = []
    for column in zip(*(shape for shape in shapes if len(shape) == width), strict=True):
        kind = max((*DATA, WORD), key=column[len(column) // 3 :].count)
        kinds.append(kind if kind in column[len(column) // 3 :] else BLANK)
    return kinds


def _fit(row: Row, kinds: list[str], missing: tuple[str, ...]) -> str:
    """How a row compares with the table's: data, odd, gaps, numbered (a word, then numbers), names or title."""
    if _RULE.fullmatch("".join(row)) and len(row) > 1:
        return "title"
    own = [kind_of(cell, missing) for cell in row]
    pairs = [(found, wanted) for found, wanted in zip(own, kinds, strict=False) if wanted in DATA]
    fitting = sum(found == wanted for found, wanted in pairs)
    foreign = sum(found not in (wanted, BLANK, GAP) for found, wanted in pairs)
    if row[0].startswith("#") and own[0] == WORD and len(row) != len(kinds):
        return "names" if len(row) == len(kinds) + 1 and row[0] == "#" and not fitting else "title"
    if WORD not in own and not foreign:
        if fitting:
            return "data" if len(row) > 1 or len(kinds) == 1 else "gaps"
        return "gaps" if len(row) == len(kinds) else "title"
    if len(row) < len(kinds) - 1 or (len(kinds) - kinds.count(BLANK) > 1 and _extent(row) == 1 and own[0] == WORD):
        return "odd" if own[0] == kinds[0] and own[0] in DATA and fitting > 1 else "title"
    if not fitting:
        return "names" if foreign else "gaps"
    if not foreign:
        return "data" if len(row) >= len(kinds) else "title"
    named = own[0] in (WORD, BLANK) and not any(map(str.isdigit, row[0]))
    return "numbered" if named and (DATE, DATE) not in pairs else "odd"


def _counts_columns(row: Row, below: Row) -> bool:
    """Whether a row of numbers is a header: 0, 1, 2 as pandas writes it, or a name and then years."""
    lead = next((at for at, cell in enumerate(row) if cell.strip().isdecimal()), len(row))
    tail = row[lead : _extent(row)]
    if len(tail) > 1 and not tail[-1].strip().isdecimal() and names.role_of(tail[-1]):
        tail = tail[:-1]
    if not tail or not all(cell.strip().isdecimal() and len(cell) < 9 for cell in tail):
        return False
    if any(kind_of(cell) not in (WORD, BLANK) for cell in row[:lead]):
        return False
    numbers = [int(cell) for cell in tail]
    steps = {after - before for before, after in pairwise(numbers)}
    if lead and not row[0].strip():
        return numbers[0] == 0 and steps <= {1} and bool(below[0].strip())
    if lead and names.role_of(row[0]):
        return len(steps) == 1 and min(steps) > 0
    if lead:
        return len(numbers) > 2 and len(steps) == 1 and 1700 < min(numbers) < max(numbers) < 2200
    return numbers[0] == 0 and len(numbers) > 2 and steps == {1} and not "".join(below).isdecimal()


def _merit(row: Row) -> tuple[bool, int, bool]:
    """Ranks the rows above a table: column names beat group names, units and export details."""
    cells = {cell.strip() for cell in row} - {""}
    timed = any(names.role_of(cell) == names.TIME for cell in cells) and all(
        kind_of(cell) not in DATA for cell in cells
    )
    return timed, len(cells), not all(_UNIT.fullmatch(cell.strip()) for cell in row[1:])


def is_footer(row: Row, shape: Outline, after_blank: bool = False) -> bool:
    """Whether a row at the end of a table is a total or a note."""
    own = [kind_of(cell) for cell in row]
    if WORD not in own:
        return False
    if any(found == wanted == DATE for found, wanted in zip(own, shape.kinds, strict=False)):
        return False
    word = own.index(WORD)
    if _TOTAL.fullmatch(row[word]) and (shape.kinds[word : word + 1] != [WORD] or DATE in shape.kinds):
        return True
    if own[0] != WORD or row[0].strip()[0].isdigit():
        return False
    if len(shape.kinds) == 1:
        return after_blank or row[0].startswith("#")
    fitting = any(found == wanted == NUMERIC for found, wanted in zip(own, shape.kinds, strict=False))
    return not fitting and (
        (after_blank and shape.kinds[0] in DATA) or len(row) != len(shape.kinds) or _extent(row) == 1
    )


def body(rows: Iterable[Numbered], shape: Outline, ragged: bool = False) -> Iterator[Numbered]:
    """The rows of data, from the first on, each cut or padded to the table's width unless `ragged`."""
    width = len(shape.kinds)
    needed = max((at + 1 for at, kind in enumerate(shape.kinds) if kind in DATA), default=width)
    anchor = next((shape.kinds.index(kind) for kind in (DATE, *DATA) if kind in shape.kinds), 0)
    held: list[Numbered] = []  # rows that are a footer if no data follows them
    after_blank = False
    for line, row in rows:
        plain = len(row) == width and row[anchor][-1:].isdigit() and (row[anchor][0].isdigit() or row[anchor][0] == "-")
        if not plain or row == shape.header:
            if is_blank(row) and not (row == [""] and width == 1):  # a lone "" is a missing value
                after_blank = True
                continue
            comment = row[0].startswith(("#", "```")) and kind_of(row[0]) == WORD
            comment = comment and (len(row) != width or shape.kinds[0] in DATA) and row[0][-1] not in "#!"
            if comment or row == shape.header:
                continue
            if len(held) < _LONGEST_FOOTER and is_footer(row, shape, after_blank or bool(held)):
                held.append((line, row))
                continue
        after_blank = False
        if plain and not held:
            yield line, row
            continue
        for at, cells in (*held, (line, row)):
            if not ragged and (len(cells) < needed or _extent(cells) > width):
                raise InputError(
                    f"line {at} has {len(cells)} field{'s' * (len(cells) > 1)} where the table has {width}. "
                    f"Correct it, or check {option('separator')}, {option('decimal')} and {option('skip_rows')}"
                )
            yield at, cells if ragged else (cells + [""] * width)[:width]
        held = []
