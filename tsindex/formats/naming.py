"""The names from which ids start: below a root, as an index has them from earlier readings, and without dates."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsindex.errors import InputError, argument
from tsindex.formats.path_dates import PathDate, find_dates, with_a_number, without_dates
from tsindex.formats.sources import Group, Source, below, printable

if TYPE_CHECKING:
    from tsindex.store.sources import FileEntry

Ticks = Callable[[Source], np.ndarray | None]  # reads the times of a file's first sequence. None if it has no sample
_FILES_TRIED = 3  # to tell whether a number is part of the date


class _DatedPath(NamedTuple):
    source: Source
    path: str  # the real one, without its extension
    name_start: int
    dates: list[PathDate]

    @property
    def key(self) -> str:
        return without_dates(self.path, self.dates)


def name_files(sources: list[Source], known: "list[FileEntry]", stored_groups: set[str], ticks: Ticks) -> None:
    """Fix the name, the stem and the group of each file. `stored_groups` has the paths of those in the index."""
    files = [source for source in sources if source.path]
    if not files:
        return
    options, real = files[0].options, cache(os.path.realpath)
    for source in files:
        folder, name = os.path.split(source.path)
        source.real_path = os.path.join(real(folder), name)
    if options.root is None:
        fixed = _name_as_before(files, known)
    else:
        fixed, known = set(), []
        _name_below_root(files, options.root)
    if options.join:
        _group_by_date(files, known, stored_groups, ticks)
    _tell_apart(files, fixed)


def _name_below_root(files: list[Source], root: str) -> None:
    real_root = os.path.realpath(root)
    for source in files:
        names = below(source.path, root), below(source.real_path, real_root)
        name = next((name for name in names if name != "." and not f"{name}/".startswith("../")), None)
        if name is None:
            raise InputError(f"{source.path} is not below {root}, the folder that ", argument("root"), " names")
        source.rename(name, real_root)


def _name_as_before(files: list[Source], known: "list[FileEntry]") -> set[str]:
    """Name files as the index has them, or by the nearest folder that it has read. Returns the paths of the former."""
    entries = {entry.path: entry for entry in known}
    folders = {entry.folder for entry in known}

    @cache
    def known_folder(folder: str) -> str | None:
        parent = os.path.dirname(folder)
        return folder if folder in folders else None if parent == folder else known_folder(parent)

    fixed = set()
    for source in files:
        entry = entries.get(source.real_path)
        if not (entry and entry.folder) and (folder := known_folder(os.path.dirname(source.real_path))):
            source.rename(below(source.real_path, folder), folder)
        elif entry and (entry.folder or not source.folder):
            source.rename(entry.name, entry.folder)
            if entry.stem and not (entry.group and entry.group["is_joined"]):
                source.stem = entry.stem
            fixed.add(source.path)
    return fixed


def _are_dated_so(files: list[_DatedPath], ticks: Ticks) -> bool:
    """Whether the times of a few files lie within a day of their dates, and follow each other.

    Only the middle half of a file's times counts, so that an overlap or a wrong stamp does not decide.
    """
    read = ((file, ticks(file.source)) for file in [files[-1], *files[:-1]])
    spans = []
    for file, own in islice(((file, own) for file, own in read if own is not None), _FILES_TRIED):
        if own.dtype.kind != "M":
            continue
        start, end = np.sort(own)[[len(own) // 4, -1 - len(own) // 4]].astype("M8[s]")
        first, last = np.array(file.dates[0].periods[0], "M8[D]")
        if start < first - 1 or end >= last + 2:
            return False
        spans.append((start, end))
    return bool(spans) and all(earlier[1] < later[0] for earlier, later in pairwise(sorted(spans)))


def _with_numbers(files: list[_DatedPath], stored_groups: set[str], ticks: Ticks) -> list[_DatedPath]:
    """Take a number into the date where the times bear that out: `2024/01/p_05` may be a day or a machine."""
    candidates = defaultdict(list)
    for file in files:
        for dates in with_a_number(file.path, file.dates, file.name_start):
            if file.key not in stored_groups:
                candidate = file._replace(dates=dates)
                candidates[candidate.key].append(candidate)
    chosen: dict[str, _DatedPath] = {}
    for key in sorted(candidates, key=lambda key: (key not in stored_groups, -len(candidates[key]))):
        members = [file for file in candidates[key] if file.source.path not in chosen]
        if members and (key in stored_groups or _are_dated_so(members, ticks)):
            chosen |= {file.source.path: file for file in members}
    return [chosen.get(file.source.path, file) for file in files]


def _group_by_date(files: list[Source], known: "list[FileEntry]", stored_groups: set[str], ticks: Ticks) -> None:
    """Give one Group to the files whose paths are the same without their dates, if any of them has a date."""
    groups: dict[str, Group] = {}
    dated, undated = [], []
    for source in files:
        above = printable(source.real_path).replace(os.sep, "/").rsplit("/", source.name.count("/") + 1)[0] + "/"
        path = above + source.name[: len(source.name) - len(source.extension)]
        if dates := find_dates(path, len(above)):
            dated.append(_DatedPath(source, path, len(above), dates))
        else:
            undated.append((path.lstrip("/"), source))
    for source, path, name_start, dates in _with_numbers(dated, stored_groups, ticks):
        key = without_dates(path, dates)
        if key not in groups:
            stem = without_dates(path, dates, name_start) or key.rpartition("/")[2] or path[name_start:]
            groups[key] = Group(key, stem, without_dates(path, dates, name_start, "*") + source.extension)
        source.group, source.date = groups[key], dates[0]
    for key, source in undated:  # such as the log that is being written, beside those of earlier days
        source.group = groups.get(key)
    in_folders = {source.group.path for source in files if source.group and source.folder}
    earlier: dict[str, Any] = {
        entry.group["path"]: entry.group
        for entry in known
        if entry.group and (entry.folder or entry.group["path"] not in in_folders)
    }
    for key in earlier.keys() & groups.keys():
        groups[key].stem, groups[key].pattern = earlier[key]["stem"], earlier[key]["pattern"]
    owners = defaultdict(set)
    for key, stem in [(key, group.stem) for key, group in groups.items()] + [(key, each.stem) for key, each in undated]:
        owners[stem].add(key)
    for key, group in groups.items():
        if len(owners[group.stem]) > 1 and key not in earlier:
            common = os.path.commonpath([f"/{other}".removesuffix(group.stem) for other in owners[group.stem]])
            group.stem = below(f"/{key}", common)


def _tell_apart(files: list[Source], fixed: set[str]) -> None:
    """Lengthen the stems that several files share: by their folders, and then by their extensions."""
    counts = Counter(source.stem for source in files)
    clashing = [source for source in files if counts[source.stem] > 1]
    if not clashing:
        return
    common = os.path.commonpath([os.path.abspath(source.path)[: -len(source.name)] or os.sep for source in clashing])
    clashing = [source for source in clashing if source.path not in fixed]
    for source in clashing:
        source.rename(below(source.path, common), source.folder)
    counts = Counter(source.stem for source in files)
    for source in clashing:
        if counts[source.stem] > 1:
            source.stem = source.name
