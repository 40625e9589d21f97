"""Joining the files of a Group into recordings, if their times follow each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from tsindex.errors import InputError, Message, hint, message
from tsindex.formats.description import Description
from tsindex.formats.sources import Group, Source
from tsindex.records import Record, unmistakable
from tsindex.settings import Settings
from tsindex.validate import merge, sequences, times

Read = Callable[[Source], Iterator[Record]]
Reject = Callable[[Source, Message], None]  # raises, or notes that a file which has been read is left out
Files = list[tuple[Source, list[Record]]]
Identity = tuple[str, str]  # of a sequence within its file: its key and its column. Either may be empty


class _Contradictions(InputError):
    """Files that contradict others of their group, each with the cause."""

    def __init__(self, cause: Message, files: list[tuple[Source, Message]]) -> None:
        super().__init__(cause)
        self.files = files


def in_order(
    sources: list[Source], read: Read, reread: Read, reject: Reject, notes: dict[str, None]
) -> Iterator[tuple[list[Source], Record]]:
    """The Records of some files, each after the files that it comes from. `reread` keeps no account.

    A recording stands where its first file does. Files that stay apart keep their own places.
    """
    firsts = {id(members[0]): members for members in by_group(sources) if members[0].group}
    held: dict[int, Iterable[Record]] = {}  # what is left to yield of the files that have been read, by id
    for source in sources:
        if members := firsts.get(id(source)):
            yield from _joined(members, read, reread, reject, notes, held)
        for record in held.pop(id(source)) if id(source) in held else read(source):
            yield [source], record


def by_group(sources: list[Source]) -> list[list[Source]]:
    """The files of each group, and each other file alone."""
    together = defaultdict(list)
    for source in sources:
        together[id(source.group or source)].append(source)
    return list(together.values())


def _joined(
    sources: list[Source],
    read: Read,
    reread: Read,
    reject: Reject,
    notes: dict[str, None],
    held: dict[int, Iterable[Record]],
) -> list[tuple[list[Source], Record]]:
    """The recordings of a group. If it has none, the Records that were read to find that out stay in `held`."""
    group = sources[0].group
    assert group
    files: Files = []
    for source in () if group.is_joined is False else sources:
        records = read(source)
        held[id(source)] = head = list(islice(records, 1))
        if head and not _may_join(source, head[0], files):
            _keep_apart(group, f"the times of {source.path} do not follow those of the other files")
            held[id(source)] = chain(head, records)
            return []
        if head:
            head += records
            files.append((source, head))
    if len(files) == 1 and group.is_joined is None and not _is_joined_alone(*files[0]):
        group.is_joined = False
    if not files or group.is_joined is False:
        return []
    recordings = None
    while recordings is None:
        try:
            recordings = _recordings(group, files, reread)
        except InputError as error:
            # Files that stay apart do so in all later readings, which one wrong value must not bring about.
            if not (isinstance(error, _Contradictions) and (group.is_joined or sources[0].may_grow)):
                _keep_apart(group, error.message)
                notes[f"kept the files {group.pattern} apart, since {error.message.partition('. ')[0]}"] = None
                return []
            for source, cause in error.files:
                reject(source, message(cause, ". A sequence for each file needs ", hint(join=False)))
                files = [file for file in files if file[0] is not source]
    group.is_joined = True
    held.update(dict.fromkeys(map(id, sources), ()))
    return recordings


def _keep_apart(group: Group, cause: str) -> None:
    if group.is_joined:
        raise InputError(f"{group.pattern}: ", cause, ". A sequence for each file needs ", hint(join=False))
    group.is_joined = False


def _times(record: Record) -> times.Times:
    return times.parse(record.times, len(record.values), f"the sequence {record.id!r}")


def _may_join(source: Source, first: Record, earlier: Files) -> bool:
    """Whether a file's first Record has times, and they do not speak against the date in its path."""
    if first.times is None or not source.names(first.id):
        return False
    date = source.date
    ticks = _times(first).ticks
    if ticks.dtype.kind == "M":
        if date is None or date.is_certain:
            return True
        ends = np.array([ticks.min(), ticks.max()]).astype("M8[D]")
        return date.is_near(*ends.clip(np.datetime64("1000"), np.datetime64("9000")).tolist())
    # Times that start again in each file show at once, which spares holding all of them.
    starts_again = bool(earlier) and _times(earlier[-1][1][0]).ticks[:1].tolist() == ticks[:1].tolist()
    return (date is None or date.digits == 8) and not starts_again


def _is_joined_alone(source: Source, records: list[Record]) -> bool:
    """Times in plain numbers, or a year alone, need a second file to show that there is one recording."""
    return _times(records[0]).ticks.dtype.kind == "M" and (source.date is None or source.date.digits > 4)


def _table(source: Source) -> Description | None:
    """How a file was read, if it is one table with a sample in each row."""
    how = source.how
    is_plain = isinstance(how, Description) and how.layout not in ("rows", "ucr") and source.options.sheet != "*"
    return how if is_plain else None  # type: ignore[return-value]


def _key_names(source: Source) -> list[str]:
    return table.named(table.id) if (table := _table(source)) else []


def _identity(source: Source, record: Record) -> Identity:
    """An id leaves out the key or the column if its file has no other, and another day's file may have."""
    table, meta = _table(source), record.meta or {}
    if not table:
        return str(record.id)[len(source.stem) + 1 :], ""
    key = "/".join(str(meta.get(name, "")) for name in _key_names(source))
    if table.layout in ("events", "channels"):
        return key, ""
    return key, meta.get("column") or table.names[table.columns[0]] or str(table.columns[0])


def _with_same_keys(group: Group, files: Files, reread: Read) -> Files:
    """Read again the files in which a column of keys went unnoticed, since it holds one key alone."""
    with_several = [source for source, records in files if len({_identity(source, each)[0] for each in records}) > 1]
    remembered = [] if with_several and group.lone_key else group.key_names
    found = chain.from_iterable(map(_key_names, with_several or [source for source, _ in files]))
    group.key_names = list(dict.fromkeys(chain(remembered, found)))
    result = []
    for source, records in files:
        table = _table(source)
        if table and set(group.key_names) <= set(table.names) and set(group.key_names) - set(_key_names(source)):
            source = copy(source)
            source.options = replace(source.options, id=tuple(name for name in table.names if name in group.key_names))
            records = list(reread(source))
        result.append((source, records))
    return result


def _spellings(names: Iterable[str], known: list[str]) -> dict[str, str]:
    """For each name in one file, the known one that differs at most in case. The others become known."""
    spellings, exact = {name: name for name in names}, set(known)
    absent = {name.casefold(): name for name in known if name not in spellings}
    for name in spellings:
        if name in exact:
            continue
        spellings[name] = absent.pop(name.casefold(), name)
        if spellings[name] == name:
            known.append(name)
    return spellings


def _recordings(group: Group, given: Files, reread: Read) -> list[tuple[list[Source], Record]]:
    pieces: dict[Identity, list[tuple[Source, Record]]] = defaultdict(list)
    for (original, _), (source, records) in zip(given, _with_same_keys(group, given, reread), strict=True):
        identities = [_identity(source, record) for record in records]
        spellings = _spellings([column for _, column in identities], group.columns)
        for (key, column), record in zip(identities, records, strict=True):
            channels = record.channels and list(_spellings(record.channels, group.channels).values())
            pieces[key, spellings[column]].append((original, replace(record, channels=channels)))
    if group.is_joined is None:
        keys, columns = (set(parts) - {""} for parts in zip(*pieces, strict=True))
        group.lone_key = keys.pop() if len(keys) == 1 else ""
        group.lone_column = columns.pop() if len(columns) == 1 else ""
    by_id: dict[str, list[tuple[Source, Record]]] = defaultdict(list)
    columns_by_id = {}
    for (key, column), own in pieces.items():
        column = "" if column == group.lone_column else column
        id = "/".join(filter(None, [group.stem, "" if key == group.lone_key else key, column]))
        by_id[id] += own
        columns_by_id[id] = {"column": column} if column else {}
    return [([source for source, _ in own], _recording(group, id, own, columns_by_id[id])) for id, own in by_id.items()]


def _recording(group: Group, id: str, parts: list[tuple[Source, Record]], more_meta: dict[str, Any]) -> Record:
    name = f"the sequence {id!r}"
    records = [record for _, record in parts]
    if any(record.times is None for record in records):
        raise InputError(f"{name} has no times in some of them")
    values = [_values(group, record, name) for record in records]
    pieces = [merge.Samples.of(own, _times(record)) for own, record in zip(values, records, strict=True)]
    kinds = {
        (type(own), piece.values.shape[1:], repr((record.meta or {}).get("label")))
        for own, piece, record in zip(values, pieces, records, strict=True)
    }
    if len(kinds) > 1:
        raise InputError(f"they differ in the label of {name}, or in its kind of values")
    _require_one_kind_of_times([source for source, _ in parts], pieces, name)
    if pieces[0].times.ticks.dtype.kind != "M":
        spans = sorted((piece.times.ticks.min(), piece.times.ticks.max()) for piece in pieces)
        if any(later[0] < earlier[1] for earlier, later in pairwise(spans)):
            raise InputError(f"the times of {name} overlap")
    try:
        samples = merge.merge_all(pieces, name)
    except merge.Conflict as error:
        files = list(_contradicting([source for source, _ in parts], pieces, name))
        raise (_Contradictions(error.message, files) if files else error) from None
    meta = {key: value for record in records for key, value in (record.meta or {}).items()}
    channels = list(group.channels) if records[0].channels else None
    joined_values = unmistakable(samples.values_like(values[0]))
    return Record(id, joined_values, samples.times.shown(), meta | more_meta | {"source": group.pattern}, channels)


def _require_one_kind_of_times(sources: list[Source], pieces: list[merge.Samples], name: str) -> None:
    kinds = [merge.kind_of_times(piece.times) for piece in pieces]
    [(usual, _)] = Counter(kinds).most_common(1)
    other = sources[kinds.index(usual)].path
    files = [
        (source, message(f"it has {kind}, and {other} has {usual}"))
        for source, kind in zip(sources, kinds, strict=True)
        if kind != usual
    ]
    if files:
        raise _Contradictions(message(f"they differ in the kind of times of {name}"), files)


def _contradicting(sources: list[Source], pieces: list[merge.Samples], name: str) -> Iterator[tuple[Source, Message]]:
    """Each file whose piece contradicts an earlier one, with the cause. It then no longer counts as an earlier one."""
    earlier: list[tuple[Source, merge.Samples]] = []
    for source, piece in sorted(zip(sources, pieces, strict=True), key=lambda pair: pair[1].times.ticks.min()):
        earlier = [pair for pair in earlier if pair[1].times.ticks.max() >= piece.times.ticks.min()]
        for other, other_piece in earlier:
            try:
                merge.merge_all([other_piece, piece], name)
            except merge.Conflict as error:
                yield source, message(f"it contradicts {other.path}, where ", error.message)
                break
        else:
            earlier.append((source, piece))


def _values(group: Group, record: Record, name: str) -> Any:
    """A Record's values, with NaN for the group's channels that it lacks."""
    values = sequences.parse(record, Settings(), name).values
    if not record.channels or list(record.channels) == group.channels:
        return values
    full = np.full((len(values), len(group.channels)), np.nan, np.result_type(values, np.float32))
    full[:, [group.channels.index(channel) for channel in record.channels]] = values.reshape(len(values), -1)
    return full
