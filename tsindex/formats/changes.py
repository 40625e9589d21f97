"""Holding the files of a reading against those that an index has read before."""

import os
import stat
from dataclasses import replace

from xxhash import xxh3_64_hexdigest

from tsindex.errors import InputError, argument, hint
from tsindex.formats.sources import Group, Source
from tsindex.store.sources import FileEntry


def sign(files: list[Source], arguments: str) -> None:
    """Give each regular file a signature, which changes with its content and with the way in which it is read."""
    options = repr(replace(files[0].options, skip_bad_files=False, root=None)) + arguments if files else ""
    for source in files:
        try:
            status = os.stat(source.path)
        except OSError:  # reading it reports the cause
            continue
        if stat.S_ISREG(status.st_mode):
            way = xxh3_64_hexdigest(ascii((options, source.name, source.group and source.group.stem)).encode())
            source.signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {way}"


def resume_groups(files: list[Source], stored: list[FileEntry]) -> None:
    """Give groups what earlier readings have settled, so that their ids and channels stay the same."""
    groups = {(source.group.path, source.group.stem): source.group for source in files if source.group}
    for entry in stored:
        group = groups.get((entry.group["path"], entry.group["stem"])) if entry.group else None
        if group and entry.group and entry.group["readings"] >= group.readings:
            vars(group).update(vars(Group(**entry.group)), readings=entry.group["readings"] + 1)


def refuse_overwriting(files: list[Source], stored: list[FileEntry]) -> None:
    """For `on_conflict="replace"`: raise if the files would replace what other files gave."""
    by_stem = {source.stem: source for source in files} | {each.group.stem: each for each in files if each.group}
    paths = {source.real_path for source in files}
    for entry in stored:
        source = by_stem.get(entry.stem or "")
        if source is None or entry.path in paths:
            continue
        exists, group, has_root = os.path.exists(entry.path), source.group, source.options.root is not None
        if group and entry.group and group.path == entry.group["path"] and ("*" in group.pattern or not has_root):
            if exists or not source.walked:
                raise InputError(
                    f"{source.path} is one part of {entry.stem!r}, and would replace {entry.path} too. Name all of "
                    "its files, delete it first, or extend it with ",
                    hint(on_conflict="append"),
                )
        elif exists and not has_root:
            raise InputError(
                f"{source.path} would replace {entry.stem!r}, which is from another file: {entry.path}. Give ",
                argument("root", "="),
                " a folder above both to store it beside that, or its own folder to replace that",
            )


def entry_of(source: Source, runs: list[list[int]], has_own_ids: bool) -> FileEntry:
    """`has_own_ids` says that the file's name is no part of its ids."""
    group = source.group
    stem = None if has_own_ids else group.stem if group and group.is_joined else source.stem
    fields = source.real_path, source.folder, source.name, stem, vars(group) if group else None, source.signature
    return FileEntry(*fields, source.ends_mid_line, runs)
