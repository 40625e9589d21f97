"""The commands that look at a whole index."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from tsindex.cli.console import progress, say
from tsindex.cli.indexes import check_target, opened
from tsindex.cli.options import Format, IndexLocation, OutputFormat, Where, argument
from tsindex.cli.output import write_csv, write_facts, write_json, write_lines
from tsindex.errors import InputError
from tsindex.output.text import byte_size, counted, printable
from tsindex.records import Record
from tsindex.validate import conditions


def grep(
    location: IndexLocation,
    pattern: Annotated[str, argument("PATTERN", "A Python regular expression. '' lists every id.")],
    where: Where = None,
    format: OutputFormat = Format.table,
) -> None:
    """List the ids whose word or symbols hold a pattern.

    \b
    Example:
      tsindex grep beats.db 'a+[b-g]*h+'
      tsindex grep beats.db '' --where label=V
    """
    condition = conditions.parse(where)
    with opened(location) as index, progress("Searching"):
        ids = index.grep(pattern, where=condition) if pattern else index.ids(condition)
    if format == Format.json:
        write_json(ids)
    elif format == Format.csv:
        write_csv(["id"], ([id] for id in ids))
    else:
        write_lines(map(printable, ids))
    if not ids:
        say("No sequence matches")


def export(
    location: IndexLocation,
    file: Annotated[str | None, argument("[FILE]", "A .jsonl or .jsonl.gz file. Default: standard output.")] = None,
    where: Where = None,
) -> None:
    """Write sequences as JSON Lines that `add` reads back.

    \b
    Example:
      tsindex export plant.db plant.jsonl.gz
    """
    from tsindex.formats import write

    file = None if file == "-" else file
    if file is not None:
        check_target(file, location)
        if not file.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
            raise InputError(f"export writes JSON Lines, so give {file} a name that ends in .jsonl or .jsonl.gz")
    condition, done = conditions.parse(where), 0
    with opened(location) as index:
        ids = index.ids(condition)

        def records() -> Iterator[Record]:
            nonlocal done
            for done, id in enumerate(ids, 1):  # noqa: B007
                yield index.window(id)

        if file is None and sys.stdout.isatty():  # a bar would cut through the lines
            write(records(), sys.stdout)
        else:
            with progress("Exporting", lambda: (done, len(ids), f"{done:,} of {len(ids):,}")):
                write(records(), file or sys.stdout)
    if file is not None:
        say(f"Wrote {counted(len(ids), 'sequence')} to {file}")


def _readable(facts: dict[str, Any]) -> dict[str, Any]:
    shortest, longest = facts.pop("shortest"), facts.pop("longest")
    kind, *sizes = facts["words"].values()
    names = facts.pop("channel_names")
    numeric = facts["kind"] != "symbolic"
    wording = {
        "samples": shortest
        and f"{facts['samples']:,}, {shortest:,}{f' to {longest:,}' * (longest > shortest)} a sequence",
        "channels": ", ".join(names) if names else facts["channels"],
        "normalize": ("yes" if facts["normalize"] else "no") if numeric else None,
        "length": (facts["length"] or "as given") if numeric else None,
        "words": f"{kind}:{','.join(map(str, sizes))}" if numeric else None,
        "frequencies": facts["frequencies"] and ", ".join(map(str, facts["frequencies"])),
        "bytes": byte_size(facts["bytes"]),
    }
    return {"size" if name == "bytes" else name: value for name, value in (facts | wording).items()}


def info(location: IndexLocation, format: OutputFormat = Format.table) -> None:
    """Show an index's settings and how much it holds.

    \b
    Example:
      tsindex info plant.db
    """
    with opened(location) as index:
        facts = index.info()
    if format == Format.json:
        write_json(facts)
    elif format == Format.csv:
        write_csv(list(facts), [facts.values()])
    else:
        write_facts(_readable(facts))


def check(location: IndexLocation) -> None:
    """Read the whole index, and list what is damaged.

    The exit status is 1 if anything is.

    \b
    Example:
      tsindex check plant.db
    """
    with opened(location) as index, progress("Checking"):
        problems = index.check()
    write_lines(map(printable, problems or [f"{location.db} is sound"]))
    if problems:
        raise typer.Exit(1)
