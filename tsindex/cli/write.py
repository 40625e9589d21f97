"""The commands that change an index."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from tsindex.cli.console import progress, report_skipped, report_summary, say
from tsindex.cli.indexes import created_file, created_shards, is_sharded, is_vacant, opened, read_for, running_kernels
from tsindex.cli.options import INDEX, Files, IndexLocation, Meta, Sampling, SettingOptions, Where, argument, option
from tsindex.cli.output import write_lines
from tsindex.cli.period import typed_time
from tsindex.cli.preview import preview
from tsindex.cli.where import refuse_ambiguous
from tsindex.errors import InputError, NotFound
from tsindex.output.text import byte_size, counted, printable, short_step
from tsindex.records import Id
from tsindex.validate import conditions

JUDGED_RECORDINGS = 1000


@dataclass
class Creation:
    """What is fixed when an index is made."""

    shards: Annotated[int | None, option("Make DB a folder of N shards.", "N", group=INDEX)] = None
    no_wal: Annotated[bool, option("Make a file for a network drive.", None, "--no-wal", group=INDEX)] = False


def _require_settings(index: Any, location: IndexLocation, chosen: dict[str, Any], creation: Creation) -> None:
    """Options that describe a new index must agree with one that exists."""
    settings = index._backend.settings()
    settings.check_same(settings.choose(**chosen), location.db)
    if creation.shards not in (None, index.info().get("shards") if is_sharded(index) else None):
        raise InputError(f"{location.db} exists, and not with {creation.shards} shards; leave --shards out")
    if creation.no_wal and settings.wal:
        raise InputError(f"{location.db} exists, and was made without --no-wal; export it and add it to a new index")


def _metadata(pairs: list[str] | None) -> dict[str, Any] | None:
    """`--meta`, whose values are read as those of `--where` are."""
    meta = {}
    for pair in pairs or ():
        key, sign, value = pair.partition("=")
        if not sign or not key.strip():
            raise InputError(f"--meta is KEY=VALUE, as in site=north, not {pair!r:.80}")
        meta[key.strip()] = conditions.typed_values(value.strip())[0]
    return meta or None


def _store(index: Any, reading: Any, **arguments: Any) -> list[Id]:
    """Add what a reading yields."""

    def gauge() -> tuple[int, int | None, str]:
        files = reading.files_total if reading.files_done < reading.files_total > 1 else None
        words = [
            f"{reading.files_done:,} of {files:,} files" if files else "",
            counted(reading.count, "sequence") if reading.count else "",
        ]
        return reading.files_done, files, ", ".join(filter(None, words))

    with running_kernels(index), progress("Adding", gauge):
        return index.add(reading, **arguments)


def _sampling_line(index: Any, ids: list[Id]) -> str | None:
    """How the first of the added recordings are sampled."""
    from tsindex.timeline.description import merge_samplings, samplings

    ids = list(dict.fromkeys(ids))
    with running_kernels(index):
        found = index._backend.read(merge_samplings, samplings, ids[:JUDGED_RECORDINGS])
    if not found:
        return None
    ways = [
        f"{count:,} {kind}" + (f" at {short_step(step)}" if step is not None else "")
        for (kind, step), count in found.most_common()
    ]
    which = f" of the first {JUDGED_RECORDINGS:,}" if ids[JUDGED_RECORDINGS:] else ""
    return f"Sampling{which}: {', '.join(ways[:4])}{', and others' * bool(ways[4:])}"


def add(
    location: IndexLocation,
    paths: Annotated[list[str], argument("PATH...", "Files, folders or globs.")],
    files: Files,
    choices: SettingOptions,
    creation: Creation,
    on_conflict: Annotated[
        str, option("For an id that is taken: error (the default), skip, replace or append.", "WHAT")
    ] = "error",
    meta: Meta = None,
    sampling: Sampling = None,
    dry_run: Annotated[bool, option("Show what would be stored, and leave DB as it is.", None, "--dry-run")] = False,
) -> None:
    """Store the sequences of files and folders.

    Makes DB if it is missing. Stores everything or nothing. With `--on-conflict append` it reads only the files
    that are new or have changed, and is safe to repeat.

    \b
    Example:
      tsindex add plant.db logs/
      tsindex add plant.db logs/ --on-conflict append
      tsindex add gait.db walks/ --layout channels --on-conflict skip
    """
    chosen, new, metadata = choices.keywords(), is_vacant(location.db), _metadata(meta)
    if dry_run:
        return preview(location, paths, files, on_conflict, metadata, sampling)
    if not new:
        target = opened(location, readonly=False)
    elif creation.shards is not None:
        target = created_shards(location, chosen, creation.shards)
    else:
        target = created_file(location, {**chosen, "wal": not creation.no_wal}, on_conflict)
    with target as index:
        if not new:
            _require_settings(index, location, chosen, creation)
        before = len(index)
        samples = index.info()["samples"] if on_conflict == "append" and before else None
        reading = read_for(location, paths, files, index._backend.settings())
        ids = _store(index, reading, on_conflict=on_conflict, meta=metadata, sampling=sampling)
        given = len(ids)
        report_skipped(reading)
        if not given and not reading.files_unchanged:
            raise InputError("no file could be read, so nothing was stored")
        after = len(index)
        new_samples = None if samples is None else index.info()["samples"] - samples
        sampling_line = _sampling_line(index, ids)
    report_summary(reading)
    if sampling_line:
        say(sampling_line)
    line = f"Added {counted(after - before, 'sequence')} to {location.db}"
    if new_samples is not None:
        line = f"Added {counted(new_samples, 'sample')} to {location.db}"
        line += f", with {counted(after - before, 'new sequence')}" if after > before else ""
    elif on_conflict != "append" and (taken := given - (after - before)) > 0:
        line += f" and {'skipped' if on_conflict == 'skip' else 'replaced'} {taken:,}"
    say(line + (f"; it holds {after:,}" if before else ""))


def _require_ids(index: Any, location: IndexLocation, ids: list[str] | None, done: str) -> None:
    for id in ids or ():
        if id not in index:
            raise NotFound(f"{location.db} has no sequence {id!r}; nothing was {done}")


def update(
    location: IndexLocation,
    ids: Annotated[list[str] | None, argument("[ID]...", "The sequences to change.")] = None,
    where: Where = None,
    meta: Meta = None,
    sampling: Sampling = None,
) -> None:
    """Change the metadata or the sampling of sequences.

    Without ids or conditions, changes all.

    \b
    Example:
      tsindex update plant.db pump-3 --meta site=north --meta built=2019
      tsindex update plant.db --where site=north --sampling changes
    """
    metadata, condition = _metadata(meta), conditions.parse(where)
    with opened(location, readonly=False) as index:
        refuse_ambiguous(index, where)
        _require_ids(index, location, ids, "changed")
        with running_kernels(index), progress("Updating"):
            count = index.update(ids or None, where=condition, meta=metadata, sampling=sampling)
    say(f"Updated {counted(count, 'sequence')} in {location.db}")


def trim(
    location: IndexLocation,
    before: Annotated[str, option("A time such as 2024-03-01, or a duration before now such as 90d.", "TIME")],
    ids: Annotated[list[str] | None, argument("[ID]...", "The recordings to trim. Default: all.")] = None,
    where: Where = None,
) -> None:
    """Drop the samples before a time, and recordings that are left empty.

    Adding their files again with `--on-conflict append` does not bring them back.

    \b
    Example:
      tsindex trim plant.db --before 90d
      tsindex trim plant.db pump-3 --before 2024-03-01
    """
    condition = conditions.parse(where)
    with opened(location, readonly=False) as index:
        refuse_ambiguous(index, where)
        _require_ids(index, location, ids, "trimmed")
        held = len(index)
        with running_kernels(index), progress("Trimming"):
            count = index.trim(typed_time(before, "--before"), ids or None, where=condition)
        emptied = held - len(index)
    line = f"Trimmed {counted(count, 'sample')} from {location.db}"
    say(line + (f", and with them {counted(emptied, 'whole recording')}" if emptied else ""))


def delete(
    location: IndexLocation,
    ids: Annotated[list[str] | None, argument("[ID]...", "The sequences to delete.")] = None,
    where: Where = None,
    dry_run: Annotated[bool, option("List the ids that would go, and delete nothing.", None, "--dry-run")] = False,
) -> None:
    """Delete sequences by id or by metadata.

    With both, deletes those of the ids that pass the conditions.

    \b
    Example:
      tsindex delete plant.db pump-3
      tsindex delete beats.db --where label=noise --dry-run
    """
    if not ids and not where:
        raise InputError("name the sequences to delete, or give --where")
    condition = conditions.parse(where)
    with opened(location, readonly=dry_run) as index:
        refuse_ambiguous(index, where)
        _require_ids(index, location, ids, "deleted")
        if dry_run:
            doomed = index.delete(ids or None, where=condition, dry_run=True)
            write_lines(map(printable, doomed))
            say(f"Dry run: this would delete {counted(len(doomed), 'sequence')} of {len(index):,} from {location.db}")
            return
        with progress("Deleting"):
            count = index.delete(ids or None, where=condition)
        say(f"Deleted {counted(count, 'sequence')} from {location.db}; it holds {len(index):,}")


def _size(path: str) -> str:
    files = [entry.path for entry in os.scandir(path)] if os.path.isdir(path) else [path]
    return byte_size(sum(map(os.path.getsize, files)))


def backup(
    location: IndexLocation,
    copy: Annotated[str, argument("COPY", "The file to write, or the folder for a folder of shards.")],
    overwrite: Annotated[bool, option("Replace COPY if it exists.", None, "--overwrite")] = False,
) -> None:
    """Write a whole copy of an index, even while it is in use.

    \b
    Example:
      tsindex backup plant.db backups/plant-monday.db
    """
    with opened(location) as index, progress("Copying"):
        index.backup(copy, overwrite=overwrite)
    say(f"Copied {location.db} to {copy} ({_size(copy)})")


def compact(location: IndexLocation) -> None:
    """Merge the derived data and shrink the file.

    \b
    Example:
      tsindex compact plant.db
    """
    with opened(location, readonly=False) as index, running_kernels(index), progress("Compacting"):
        before = _size(location.db)
        index.compact()
    say(f"Compacted {location.db} from {before} to {_size(location.db)}")


def reindex(location: IndexLocation, choices: SettingOptions) -> None:
    """Rebuild the derived data, with any new settings.

    A setting that is not named stays as it is. The source files are not needed.

    \b
    Example:
      tsindex reindex beats.db --length 128 --words sax:16,6
    """
    chosen = choices.keywords()
    with opened(location, readonly=False) as index:
        with running_kernels(index), progress("Reindexing"):
            index.reindex(**chosen)
        say(f"Reindexed {counted(len(index), 'sequence')} in {location.db}")
