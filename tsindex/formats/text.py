"""Text files: telling a table from lines of text, and both from what is neither."""

import re
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from itertools import islice
from statistics import mode

from tsindex.errors import InputError, hint
from tsindex.formats.cells import DATA, WORD, kind_of, spread
from tsindex.formats.options import Options, refuse_options
from tsindex.formats.sources import NoSamples, NotData, Source
from tsindex.formats.table import table_records
from tsindex.formats.table.delimited import Dialect, read_regular, read_table, rows_of
from tsindex.formats.table.matrix import matrix_layout, matrix_records
from tsindex.formats.table.outline import is_blank, outline
from tsindex.formats.table.separator import find_separator, split, with_spaced_header
from tsindex.records import Record

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_TEXT_SUFFIXES = (".txt", ".text", ".log", ".dat", "")
_HEAD_LINES = 120
_LONGEST_PREAMBLE = 5000
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
# What a file starts with -> the module that reads it, whatever the file's extension.
_OTHER_FORMATS = {
    "symbols.fasta": re.compile(r">\S.*\n[A-Za-z*-]+\s*$", re.M),
    "jsonl": re.compile(r'\{\s*"|\[\s*(?!\d+[-/:])[-\d\[{"]'),
}
_DOCUMENT = re.compile(r"<(?:\?xml|!doctype|html)", re.I)
_MARKUP = re.compile(r"<[?!a-zA-Z]")
_SIMPLE_START = re.compile(rb"(?:\xef\xbb\xbf)?([^\r\n]{1,2000})\r?\n([-\d][-\d.:,;\t T]{2,2000})\r?\n")
_ONES = bytes.maketrans(b"23456789", b"1" * 8)


def read(source: Source) -> Iterator[Record]:
    options = source.options
    start = _SIMPLE_START.match(source.content() or b"")
    dialect = start and _simple_dialect(start[1], start[2].translate(_ONES), options)
    if dialect and (table := read_regular(source, dialect)):
        return table_records(source, table)
    head = _head(source)
    text = "".join(head).lstrip()
    told = bool(options.layout or options.separator or options.for_columns or options.header is not None)
    is_table = source.suffix in _TABLE_SUFFIXES or told
    refusal = NotData if source.walked and not is_table else InputError
    if not text:
        raise (NoSamples if refusal is InputError else NotData)("it is empty")
    if options.layout == "lines":
        return _lines(source)
    if not is_table or text.startswith('{"') or re.fullmatch(r"\[[-\d][^\[\]]*\]\s*", text):
        for module, opening in _OTHER_FORMATS.items():
            if opening.match(text):
                return import_module(f"tsindex.formats.{module}").read(source)
    if is_table and not told and _DOCUMENT.match(text):
        raise InputError("it is XML or HTML, and no table. For a string per line, give ", hint(layout="lines"))
    dialect = _dialect(head, options)
    if is_table or _is_tabular(dialect, head, source.suffix):
        return _table(source, dialect)
    if source.walked:
        raise NotData
    _check_plain_text(head, source.suffix)
    return _lines(source)


@lru_cache(maxsize=256)
def _simple_dialect(header: bytes, row: bytes, options: Options) -> Dialect | None:
    """The dialect of a file that starts with a line of names and a row of plain times and numbers, or None.

    The files of a folder mostly start alike. Arrow checks every row against the dialect, so if it reads the file, a
    look at more lines would have found the same.
    """
    if options.skip_rows or options.encoding != "utf-8" or options.layout == "lines":
        return None
    separators = [mark for mark in b",;\t" if mark in header]
    if len(separators) != 1 or header.count(separators[0]) != row.count(separators[0]):
        return None
    if not re.search(rb"\d[-.]\d", row):
        return None  # 12,5 may be one number
    dialect = _dialect([f"{header.decode()}\n", *[f"{row.decode()}\n"] * 3], options)
    named = dialect.above == 1 and all(kind_of(name) == WORD for name in dialect.shape.header or [""])
    return dialect if named and dialect.separator == chr(separators[0]) and dialect.is_typed else None


def _head(source: Source) -> list[str]:
    """The top lines of a file, down to well within its table if it has a long preamble."""
    with source.binary() as binary:
        start = binary.read(2000)
    if source.options.encoding == "utf-8" and len(start) > 1 and not any(start[1::2]):
        raise InputError("it is not UTF-8 text. It may be read with ", hint(encoding="utf-16-le"))
    wide = source.options.encoding.startswith(("utf-16", "utf-32"))
    marked = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    decoded = start.decode(source.options.encoding if wide else "latin-1", "ignore")
    if (wide or not marked) and (len(_CONTROL.findall(decoded)) > 3 or start.startswith((b"PK\3\4", b"%PDF-"))):
        walked = source.walked and source.suffix not in _TABLE_SUFFIXES
        raise (NotData if walked else InputError)("it is a binary file, of no format that its extension names")
    with source.text() as stream:
        skipped = source.options.skip_rows
        head = list(islice(stream, skipped, skipped + _HEAD_LINES))
        while len(head) < _LONGEST_PREAMBLE and sum(map(_is_wordy, head[-80::4])) > 5:
            if not (more := list(islice(stream, _HEAD_LINES))):
                break
            head += more
    return head


def _is_wordy(line: str) -> bool:
    return line.startswith(("#", "%")) or len(re.findall(r"\d", line[:200])) * 8 < len(line[:200].replace(" ", ""))


def _dialect(head: list[str], options: Options) -> Dialect:
    separator = find_separator(head, options)
    numbered = split(head, separator, options.skip_rows, whole=False)
    top = [(line, row) for line, row in numbered if not is_blank(row) and not row[0].startswith(("```", "sep="))]
    if not top:
        raise NoSamples("it has no rows of data")
    shape = outline([row for _, row in top], options)
    data = top[shape.start :][:_HEAD_LINES]
    if separator == " " and shape.header and data and options.header is None:
        lines = [head[line - 1 - options.skip_rows] for line, _ in top[: shape.start + 1]]
        shape = with_spaced_header(shape, lines[:-1], lines[-1], max(len(row) for _, row in data))
    return Dialect(separator, shape, data[0][0] - 1 if data else len(head), [row for _, row in data], options)


def _table(source: Source, dialect: Dialect) -> Iterator[Record]:
    if not dialect.top:
        raise NoSamples("it has no rows of data below its header")
    if layout := matrix_layout(source, dialect.shape, dialect.top):
        return matrix_records(source, rows_of(source, dialect, ragged=True), layout, dialect.separator)
    return table_records(source, read_table(source, dialect))


def _is_tabular(dialect: Dialect, head: list[str], suffix: str) -> bool:
    """Whether a file with a vague extension holds a table, and not prose with the odd number in it."""
    kinds, spaced = dialect.shape.kinds, dialect.separator == " "
    sample = spread(dialect.top, 20)
    if not sample or not any(kind in DATA for kind in kinds):
        return False
    if suffix == ".log" and spaced and WORD in kinds and not dialect.shape.header:
        return False  # messages
    prose = sum(not line.isspace() and not line.startswith(("#", "%")) for line in head[: dialect.above])
    if len(dialect.top) < min(10, prose / 3):
        return False
    if sum(WORD not in map(kind_of, row[:50]) for row in sample) * 2 > len(sample):
        return True
    at = next(at for at, kind in enumerate(kinds) if kind in DATA)
    width = mode(map(len, sample))
    fitting = sum(len(row) == width > at and kind_of(row[at]) == kinds[at] for row in sample)
    wordy = spaced and kinds.count(WORD) > max(2, len(kinds) / 2)
    return not wordy and fitting > max(1, len(sample) / 2)


def _check_plain_text(head: list[str], suffix: str) -> None:
    """Lines become strings unasked only if they are words, prose or the messages of a log."""
    lines = [line.strip() for line in head if not line.isspace()]
    text = "\n".join(lines)
    found = "it looks like XML or HTML" if _MARKUP.match(text) else ""
    counts = ({line.count(mark) for line in lines[-20:]} for mark in ";|,")
    tabbed = all("\t" in line for line in lines[-20:])
    fields = tabbed or (len(lines) > 2 and any(len(each) == 1 and 0 not in each for each in counts))
    many_numbers = sum(len(re.findall(r"\b\d+\b", line)) > 2 for line in lines)
    numeric = many_numbers * 4 > len(lines)
    if not found and _is_fixed_width(lines[-20:]):
        raise InputError(
            "its fields have fixed widths and nothing between them. Cut them with pandas.read_fwf(path, colspecs=...), "
            "and read the DataFrame or save it as CSV. For a string per line, give ",
            hint(layout="lines"),
        )
    unknown = suffix not in _TEXT_SUFFIXES and not all(map(str.isalpha, lines))
    if found or unknown or (suffix != ".log" and (fields or numeric)):
        cause = found or "it holds neither a table of numbers nor plain text"
        raise InputError(cause, ". For a string per line, give ", hint(layout="lines"))


def _is_fixed_width(lines: list[str]) -> bool:
    """Whether long lines of one length are mostly digits, with hardly a space."""
    text = "".join(lines)
    dense = sum(map(str.isdigit, text)) > 0.7 * len(text) and text.count(" ") < 0.1 * len(text)
    return len(lines) > 2 and len(lines[0]) > 64 and len(set(map(len, lines))) == 1 and dense


def _lines(source: Source) -> Iterator[Record]:
    refuse_options(source.options.for_columns, "a string per line")
    source.how = "a string per line"
    return source.records((row, line) for row, (_, line) in enumerate(source.lines()))
