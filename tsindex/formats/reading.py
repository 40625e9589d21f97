"""`read`: which reader takes which file, and the account of how it went."""

import csv
import os
import re
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tsindex.errors import InputError, Message, hint, message
from tsindex.formats.description import Description
from tsindex.formats.join import in_order
from tsindex.formats.naming import name_files
from tsindex.formats.options import Cells, Columns, Options, checked, listed, refuse_options
from tsindex.formats.signatures import read_through_headers, recognised
from tsindex.formats.sources import NoSamples, NotData, Source, discover
from tsindex.formats.zones import localized
from tsindex.records import Record
from tsindex.validate.frames import zoned
from tsindex.validate.times import parse as parse_times

if TYPE_CHECKING:
    from tsindex.store.sources import FileEntry

# The module that reads each extension, unless `recognised` finds another format in the file.
_SUFFIXES = {
    "text": ".csv .tsv .tab .psv .txt .dat .log",
    "arrays.npy": ".npy .npz",
    "parquet": ".parquet .pq",
    "workbook": ".xlsx .xlsm .xls .ods",
    "jsonl": ".jsonl .ndjson .json",
    "archives.ts": ".ts",
    "archives.tsf": ".tsf",
    "archives.arff": ".arff",
    "symbols.fasta": ".fasta .fa .fna .faa .ffn .fas",
    "symbols.fastq": ".fastq .fq",
    "symbols.xes": ".xes",
    "databases.prometheus": ".prom .om .openmetrics",
    "databases.influxdb": ".lp .line",
    "signals.wav": ".wav .wave",
    "arrays.matlab": ".mat",
    "signals.edf": ".edf .bdf",
    "signals.wfdb": ".hea",
    "arrays.hdf5": ".h5 .hdf5 .hdf .he5",
    "signals.netcdf": ".nc .nc4 .netcdf",
}
_READERS = {suffix: module for module, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# Hidden files, the lock files of office programs, and the papers that come with a data set.
_NEVER_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|copying|changelog|requirements)(\.\w+)?$", re.I)
_HELD_BYTES = 32 << 20
_IN_UTC = (
    "databases.prometheus",
    "databases.influxdb",
    "signals.netcdf",
)  # formats without local times


def read(
    path: Any,
    *,
    layout: str | None = None,
    time: Columns = None,
    id: Columns = None,
    columns: Columns = None,
    label: str | int | None = None,
    quality: str | int | None = None,
    good: Cells = None,
    repeats: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    separator: str | None = None,
    decimal: str | None = None,
    missing: Cells = None,
    unit: str | list[str] | None = None,
    date_order: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    axes: str | None = None,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    skip_bad_files: bool = False,
    join: bool = True,
    root: str | os.PathLike | None = None,
    timezone: Any = None,
) -> "Reading":
    """Yield the sequences of a file, a folder, a glob, a DataFrame or a list of these, one at a time.

    layout: "series", "wide", "long", "pairs", "rows", "ucr", "channels", "events" or "lines".
    time, id, columns, label: the columns that hold the times, the sequence's name, the values and
        the class, by name or by position from 0. `time="none"` and `id="none"` say that there is none.
    quality, good: a column that grades the samples, and its values for good ones. The others become NaN.
    repeats: "keep" or "last", for rows of one series that have the same time and different values.
    header: whether the first row holds the names of the columns.
    skip_rows: the number of lines above the table.
    separator: the character between fields, or "tab" or "space".
    decimal: the decimal mark, "." or ",".
    missing: more marks for a missing value, such as -999.
    unit: the unit to which numbers such as "1.1 GiB" and "900 MiB" are converted.
    date_order: "dmy", "mdy" or "ymd". date_format: a strptime format.
    sheet: the sheet of a workbook, or "*" for all.
    axes: "channels-first" or "channels-last", the order of the last two axes of an array.
    encoding: of text files; UTF-8 by default.
    skip_bad_rows: leave out rows with the wrong number of fields, or without a time or an id.
    skip_bad_files: leave out a file that cannot be read or appended, and list it in `.skipped`.
    join: files whose paths differ only in a date, and whose times follow each other, are one recording.
    root: the folder from which ids start.
    timezone: the zone of times that have none, such as "Europe/Berlin".
    """
    arguments = dict(locals())
    del arguments["path"]
    return Reading(path, checked(**arguments))


class Reading(Iterator[Record]):
    """The Records of some files, with an account that grows as they are read."""

    def __init__(self, path: Any, options: Options) -> None:
        self.options = options
        self.passed_over: list[str] = []  # paths of the files that are not data
        self._where = os.fspath(path) if isinstance(path, str | os.PathLike) else "the paths given"
        self._found = []
        for source in discover(path, options):
            name = source.name.rpartition("/")[2]
            if source.walked and (source.suffix not in _READERS or _NEVER_DATA.match(name)):
                self.passed_over.append(source.path)
            else:
                self._found.append(source)
        self._start({})

    def _start(self, skipped: dict[str, Message]) -> None:
        """Set the account to where no file has been read."""
        vars(self).pop("unread", None)
        self.skipped = skipped  # path of a bad file -> the cause
        self.how: Counter[Description | str] = Counter()  # a way of reading -> the number of files read so
        self.left_out: dict[str, None] = {}  # in order, the columns and sequences that gave no Record
        self.notes: dict[str, None] = {}  # on files that were not joined
        self.files_total = len(self._found)
        self.files_done = 0
        self.files_unchanged = 0  # that an index has read before, and so passes over
        self.count = 0  # of the Records so far
        self.entries: list[FileEntry] = []
        self.grown_stems: set[str] = set()
        self.doubtful: list[Source] = []  # prose and JSON documents, which count as data only where nothing else does
        self.current = ""  # the path being read
        self._known: list[FileEntry] = []
        self._stored_groups: set[str] = set()
        self._changed: list[Source] = []  # the files that `on_conflict="append"` reads
        self._records = self._read_unread()

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def __next__(self) -> Record:
        return next(self._records)

    def __repr__(self) -> str:
        return f"<Reading: {self.files_done} of {_files(self.files_total)} done>"

    def exclude(self, is_excluded: Callable[[str], bool]) -> None:
        """Before reading begins, pass over some of the files unopened. `add` does so for the index's own files."""
        if "unread" in vars(self):
            return
        excluded = [source.path for source in self._found if source.path and is_excluded(source.path)]
        self.passed_over += excluded
        self.files_total -= len(excluded)
        self._found = [source for source in self._found if source.path not in excluded]

    def resume(self, known: "list[FileEntry]", kept: dict[str, bool], on_conflict: str, arguments: str) -> bool:
        """Before reading begins, take in the files that an index has read. False if it has begun.

        `kept` has the paths of which the index still holds sequences, and says whether it holds all. `arguments`
        stands for what the `add` lays over the Records.
        """
        from tsindex.formats import changes

        if "unread" in vars(self):
            return False
        self._known = known
        stored = [entry for entry in known if entry.path in kept]
        self._stored_groups = {entry.group["path"] for entry in stored if entry.group}
        files = [source for source in self.unread if source.path]
        changes.sign(files, arguments)
        changes.resume_groups(files, stored)
        for source in files:
            source.on_conflict = on_conflict
        if on_conflict == "replace":
            changes.refuse_overwriting(files, stored)
        if on_conflict == "append":
            signatures = {entry.path: entry.signature for entry in stored if kept[entry.path]}
            changed = [source for source in self.unread if signatures.get(source.real_path) != source.signature]
            self.files_unchanged = len(self.unread) - len(changed)
            self.files_done = self.files_unchanged + len(self.skipped)
            self.unread = self._changed = [source for source in changed if source.path not in self.skipped]
            paths = {source.real_path for source in changed}
            self.grown_stems = {each.stem for each in stored if each.stem and each.ends_mid_line and each.path in paths}
        return True

    def restart_without(self, conflict: Callable[[Record], Message | None]) -> bool:
        """After an append has failed, start again without the files that have a Record in conflict with the index.

        Without `skip_bad_files`, raise for the first of them. False if there is none, or if a pipe has been read.
        """
        if any(os.path.exists(source.path) and not source.signature for source in self._changed):
            return False
        bad = {}
        for source in filter(lambda source: source.path, self._changed):
            cause = None
            with suppress(InputError):  # the next reading reports it
                records = in_order([source], _records, _records, self._reject, {})
                cause = next(filter(None, (conflict(record) for _, record in records)), None)
            source.release()
            if cause:
                way_on = hint(on_conflict="replace"), " keeps only what the files hold now"
                bad[source.path] = message(cause, ". ", *way_on)
                self._refuse(source, bad[source.path])
        if bad:
            paths = {source.path for source in self._found}
            self.passed_over = [path for path in self.passed_over if path not in paths]
            self._start(bad)
        return bool(bad)

    @cached_property
    def unread(self) -> list[Source]:
        """The files to read. Whoever reads them, here or on the workers of a cluster, empties it.

        Its first use begins the reading: it opens the headers of WFDB records and fixes the ids.
        """
        in_records = read_through_headers(self._found)
        sources = [replace(source, left_out=[]) for source in self._found if source.path not in in_records]
        self.files_total = len(sources)
        name_files(sources, self._known, self._stored_groups, _first_ticks)
        for source in sources:
            source.is_alone = len(sources) == 1 and not source.walked
        return sources

    def summary(self) -> str:
        """One line on how the files were read so far."""
        ways: Counter[str] = Counter()
        for how, count in self.how.items():
            ways[str(how)] += count
        parts = [f"{_files(count)} as {way}" for way, count in ways.most_common(3)]
        if others := ways.total() - sum(count for _, count in ways.most_common(3)):
            parts.append(f"{_files(others)} in other ways")
        line = "read " + ("; ".join(parts) or "no files")
        if self.files_unchanged:
            line += f"; passed over {_files(self.files_unchanged)} as unchanged"
        line += "".join(f"; {note}" for note in islice(self.notes, 2))
        if self.left_out:
            line += f"; left out {listed(self.left_out, 4)}"
        if self.passed_over:
            line += f"; passed over {_files(len(self.passed_over))} as not data"
        if self.skipped:
            line += f"; skipped {_files(len(self.skipped))} as bad"
        return line

    def _read_unread(self) -> Iterator[Record]:
        sources, self.unread = self.unread, []
        if sources or not self.files_total:
            yield from self.read_all(sources)

    def read_all(self, sources: list[Source]) -> Iterator[Record]:
        yield from self.read_files(sources)
        doubtful, self.doubtful = self.doubtful, []
        if self.how or self.skipped or self.files_unchanged:
            self.passed_over += [source.path for source in doubtful]
            return
        if not doubtful:
            seen = f" (passed over {listed(self.passed_over, 3)})" if self.passed_over else ""
            raise InputError(
                f"no data files in {self._where}{seen}. Name a file itself to read it whatever its extension"
            )
        for source in doubtful:
            source.walked, source.group, source.on_conflict = False, None, ""
        self.files_done -= len(doubtful)
        yield from self.read_files(doubtful)

    def read_files(self, sources: list[Source]) -> Iterator[Record]:
        """The Records of whole groups and of other files. Notes an entry for each file that has a signature."""
        runs: dict[str, list[list[int]]] = defaultdict(list)  # by path, the numbers of its Records
        with_own_ids = set()  # the paths of files whose names are no part of their ids
        paths_by_id: dict[Any, str] = {}
        for origins, record in in_order(sources, self._read_one, _records, self._reject, self.notes):
            source, path = origins[0], origins[0].path
            if path not in runs and not (source.names(record.id) or (source.group and source.group.is_joined)):
                with_own_ids.add(path)
            may_replace = source.on_conflict == "replace" and path not in with_own_ids
            if may_replace and paths_by_id.setdefault(record.id, path) != path:
                raise InputError(f"{paths_by_id[record.id]} and {path} both give the id {record.id!r}; rename one")
            for origin in origins:
                own = runs[origin.path]
                if own and own[-1][1] >= self.count:
                    own[-1][1] = self.count + 1
                else:
                    own.append([self.count, self.count + 1])
            self.count += 1
            yield record
        if signed := [source for source in sources if source.signature and source.path in runs]:
            from tsindex.formats.changes import entry_of

            self.entries += [entry_of(each, runs[each.path], each.path in with_own_ids) for each in signed]

    def _read_one(self, source: Source) -> Iterator[Record]:
        self.current = source.path
        try:
            if not self.options.skip_bad_files:
                yield from _records(source)
            elif source.path and os.path.isfile(source.path) and os.path.getsize(source.path) > _HELD_BYTES:
                # A bad file must give nothing, and this one is too large to hold back: try it first.
                deque(_records(source), maxlen=0)
                yield from _records(source)
            else:
                yield from list(_records(source))
        except NotData:
            self.doubtful.append(source)
        except InputError as error:
            if isinstance(error, NoSamples) and not source.is_alone and (source.group or source.may_grow):
                self.doubtful.append(source)
            else:
                self._refuse(source, error.message)
        else:
            self.how[source.how] += 1
            self.left_out.update(dict.fromkeys(source.left_out))
        finally:
            source.release()
        self.files_done += 1

    def _refuse(self, source: Source, cause: Message) -> None:
        """Raise for a bad file, or with `skip_bad_files` list it."""
        if not self.options.skip_bad_files:
            way_on = message(". Or leave such files out with ", hint(skip_bad_files=True))
            raise InputError(f"{source.path or 'DataFrame'}: ", cause, way_on if self.files_total > 1 else "") from None
        self.skipped[source.path or "DataFrame"] = cause

    def _reject(self, source: Source, cause: Message) -> None:
        """`_refuse` a file that has been counted as read."""
        self._refuse(source, cause)
        self.how -= Counter([source.how])


def _first_ticks(source: Source) -> np.ndarray | None:
    """The times of a file's first sequence, which are empty if it has none. None if no sequence can be read."""
    if not os.path.isfile(source.path):
        return None
    # A file that has a signature and is appended may end in a line that is cut short.
    growing = replace(source, is_alone=False, left_out=[], signature="any", on_conflict="append")
    with suppress(InputError):
        record = next(_records(growing))
        return np.empty(0) if record.times is None else parse_times(record.times, len(record.values), source.path).ticks
    return None


def _started(module: str, source: Source) -> Iterator[Record]:
    """The Records of a source, of which the first has been read."""
    records = import_module(f"tsindex.formats.{module}").read(source)
    first = list(islice(records, 1))
    if not first:
        raise NoSamples("it holds no sequence")
    return chain(first, records)


def _with_zone(record: Record, zone: Any, module: str) -> Record:
    times = record.times
    if isinstance(times, np.ndarray) and times.dtype.kind == "M":
        is_symbolic = not isinstance(record.values, np.ndarray)
        record.times = zoned(times, zone) if module in _IN_UTC else localized(times, zone, is_symbolic)
    return record


def _records(source: Source) -> Iterator[Record]:
    """Run the reader of one source, and put the failures that all formats share in the user's terms."""
    try:
        module = recognised(source, _READERS.get(source.suffix, "text")) if source.path else "dataframe"
        if source.is_alone and module in ("text", "jsonl", "parquet", "workbook", "dataframe"):
            foreign = ("axes",) if module == "workbook" else ("axes", "sheet")
            refuse_options((name for name in foreign if getattr(source.options, name)), "a table of this kind")
        if source.signature and module in ("text", "jsonl") and not source.gzipped:
            source.note_last_line()
        try:
            records = _started(module, source)
        except InputError as error:
            if not (source.may_grow and source.ends_mid_line):
                raise
            source.drop_last_line()
            try:
                records = _started(module, source)
            except InputError as other:
                raise (other if isinstance(other, NoSamples) else error) from None
        zone = source.options.timezone
        yield from (_with_zone(record, zone, module) for record in records) if zone else records
    except UnicodeError as error:
        marked = getattr(error, "object", b"")[:2] in (b"\xff\xfe", b"\xfe\xff")
        usual = "cp1252" if source.options.encoding == "utf-8" else "latin-1"
        cause = f"it is not {source.options.encoding.upper()} text. Name its encoding, as in "
        raise InputError(cause, hint(encoding="utf-16" if marked else usual)) from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _files(count: int) -> str:
    return f"{count:,} file{'' if count == 1 else 's'}"
