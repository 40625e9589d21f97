"""Text files: telling a table from plain lines, and finding what separates its fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice

from tsindex.errors import InputError
from tsindex.formats.cells import DATA, GAP, NUMERIC, WORD, kind_of, spread
from tsindex.formats.delimited import Delimited, split
from tsindex.formats.grid import is_blank, outline
from tsindex.formats.options import option
from tsindex.formats.sources import NotData, Source
from tsindex.records import Record

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_HEAD_LINES = 120
_DIGITS = re.compile(r"\d")
_OTHER_FORMATS = {
    "fasta": re.compile(r">\S.*\n[A-Za-z*-]+\s*$", re.M),
    "jsonl": re.compile(r'\{\s*"|\[\s*[-\d\[{"]'),
}


def read(source: Source) -> Iterator[Record]:
    options = source.options
    if options.layout == "lines":
        return _lines(source)
    with source.text() as stream:
        head = list(islice(stream, options.skip_rows, options.skip_rows + _HEAD_LINES))
        # A long preamble must not fill the head.
        while sum(line.startswith(("#", "%")) for line in head[-20:]) > 10 and (more := list(islice(stream, 100))):
            head += more
    text = "".join(head).lstrip()
    is_table = source.suffix in _TABLE_SUFFIXES or bool(options.layout or options.separator)
    if not text:
        raise (NotData if source.walked and not is_table else InputError)("it is empty")
    if "\0\0" in text[:200] or text[:200].count("\0") > 3 or text.startswith(("PK\3\4", "SQLite format")):
        if source.walked and not is_table:
            raise NotData
        raise InputError(f"it is not a text file, or needs {option('encoding', 'utf-16')}")
    if not is_table or text.startswith('{"') or re.fullmatch(r"\[[-\d][^\[\]]*\]\s*", text):
        for module, opening in _OTHER_FORMATS.items():
            if opening.match(text) and not (module == "jsonl" and re.match(r"\[\d+[-/:]", text)):
                return import_module(f"tsindex.formats.{module}").read(source)
    stated = re.match(r'"?sep=(.)"?\n', text)
    separator = options.separator or (stated[1] if stated else _separator(head, options.decimal))
    top = [
        (line, row)
        for line, row in split(head, separator, options.skip_rows, whole=False)
        if not is_blank(row) and not row[0].startswith(("```", "sep="))
    ]
    if not top:
        raise InputError("it has no rows of data")
    rows = [row for _, row in top]
    shape = outline(rows, options)
    messages = source.suffix == ".log" and separator == " " and WORD in shape.kinds and not shape.header
    if not is_table and (messages or not _is_tabular(rows[shape.start :], shape.kinds, separator, len(rows))):
        if source.walked:
            raise NotData
        return _lines(source)
    if shape.start == len(top):
        raise InputError("it has no rows of data below its header")
    return Delimited(source, separator, shape, top[shape.start :]).records()


def _lines(source: Source) -> Iterator[Record]:
    source.how = "a string per line"
    return source.records((row, line) for row, (_, line) in enumerate(source.lines()))


def _is_tabular(rows: list[list[str]], kinds: list[str], separator: str, lines: int) -> bool:
    """Whether a file with a vague extension holds a table, and not prose with the odd number in it."""
    sample = spread(rows, 20)
    if not sample or not any(kind in DATA for kind in kinds):
        return False
    found = [[kind_of(cell) for cell in row[:50]] for row in sample]
    if sum(WORD not in row for row in found) * 2 > len(found):
        return len(rows) * 4 >= lines
    at = next(at for at, kind in enumerate(kinds) if kind in DATA)
    fitting = sum(len(row) == len(kinds) and kind_of(row[at]) == kinds[at] for row in sample)
    wordy = separator == " " and kinds.count(WORD) > max(2, len(kinds) / 2)
    return not wordy and fitting > max(1, len(sample) / 2) and len(rows) * 4 >= lines


def _separator(head: list[str], decimal: str | None) -> str:
    """The separator under which most digits fall into cells that are numbers or dates. " " is any space."""
    lines = [line for line in head if not line.isspace() and not line.startswith(("#", "```"))] or head
    probe = [line[:2000].strip("\r\n ") for line in spread(lines[len(lines) // 3 :], 8)]
    text = "\n".join(probe)
    found = [separator for separator in "\t;|," if separator in text]
    if _is_one_column(lines, probe, found, decimal):
        return "\t"
    if not found:
        return " "
    if len(found) == 1 and (" " not in text or (found != [","] and all(found[0] in line for line in probe))):
        return found[0]
    if found == [","] and "," in lines[0] and kind_of(lines[0].split(",")[0]) == WORD and " " not in lines[0]:
        return ","
    scores = {separator: _digits_placed(probe, separator) for separator in [*found, " "]}
    best = max(found, key=lambda separator: (scores[separator], sum(separator in line for line in probe)))
    everywhere = sum(best in line for line in probe) * 2 > len(probe)
    if scores[" "] > scores[best] and (not everywhere or scores[" "] == len(_DIGITS.findall(text))):
        return " "
    return best


def _is_one_column(lines: list[str], probe: list[str], found: list[str], decimal: str | None) -> bool:
    """Whether each line is one number, even if it could be cut in two, as "1,5" and "12 kW" can."""
    if found not in ([], [","]) or any(kind_of(line) not in (NUMERIC, GAP) or line[-1:] == "," for line in probe):
        return False
    mark = "," if found else " "
    named = [line.strip() for line in lines[:10] if kind_of(line) == WORD]
    if not all(mark in line for line in probe) or (found and decimal == ","):
        return True
    return bool(named) and mark not in named[-1]


def _digits_placed(lines: Iterable[str], separator: str) -> int:
    try:
        cells = [cell for line in lines for _, row in split([line], separator, 0, whole=False) for cell in row]
    except csv.Error:
        return 0
    return len(_DIGITS.findall("".join(cell for cell in cells if kind_of(cell) in DATA)))
