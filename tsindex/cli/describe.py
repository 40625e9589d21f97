"""`list`: a line for each sequence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from tsindex import filters
from tsindex.cli.console import progress, say
from tsindex.cli.indexes import opened, running_kernels
from tsindex.cli.options import Format, IndexLocation, OutputFormat, Where, option
from tsindex.cli.output import bold, width, write_csv, write_json, write_lines
from tsindex.output import tables
from tsindex.output.tables import Column
from tsindex.output.text import counted, percent, plain_time, printable, short_step, short_times, shortened
from tsindex.validate import conditions
from tsindex.validate.meta_columns import meta_heading

if TYPE_CHECKING:
    from tsindex.timeline.description import Description


def list(
    location: IndexLocation,
    where: Where = None,
    limit: Annotated[int | None, option("List at most N sequences.", "N")] = None,
    offset: Annotated[int, option("Pass over the first N.", "N")] = 0,
    format: OutputFormat = Format.table,
) -> None:
    """List the sequences, with their times and their metadata.

    \b
    Example:
      tsindex list plant.db
      tsindex list plant.db --where 'id=north/*' --format csv
    """
    from tsindex import operations
    from tsindex.segments import pages
    from tsindex.timeline.description import COLUMNS, describe

    condition = conditions.parse(where)
    parsed = None if condition is None else filters.parse(condition)
    with opened(location) as index, running_kernels(index), progress("Reading"):
        found = pages.read_page(index._backend.read, describe, parsed, limit, offset)
        count, stored = index.count(condition), len(index)
        unknown = index._backend.read(_in_all, operations.unknown_fields, parsed)
    keys = [*dict.fromkeys(key for each in found for key in each.meta)]
    if format == Format.json:
        write_json(_fields(each) for each in found)
    elif format == Format.csv:
        rows = ([*map(_fields(each).get, COLUMNS), *map(each.meta.get, keys)] for each in found)
        write_csv([*COLUMNS, *(meta_heading(key, COLUMNS) for key in keys)], rows)
    elif found:
        _write_table(found, keys)
    if not stored:
        say("The index is empty")
    elif unknown:
        say(f"Note: {filters.describe_unknown(unknown)}")
    elif not count:
        say("No sequence passes --where")
    elif len(found) < count:
        say(f"Listed {len(found):,} of {counted(count, 'sequence')}")


def _in_all(results: Sequence[frozenset[str]]) -> frozenset[str]:
    return frozenset.intersection(*results)


def _fields(description: "Description") -> dict[str, Any]:
    return {name: plain_time(value) for name, value in description._asdict().items()}


def _write_table(found: Sequence["Description"], keys: Sequence[str]) -> None:
    """Write the columns that hold anything, and as much of the metadata as fits."""
    times = short_times([time for each in found for time in (each.start, each.end)])
    columns = [
        Column("id", ["id", *(printable(str(each.id)) for each in found)]),
        Column("size", ["length", *(f"{each.length:,}" for each in found)]),
        Column("start", ["start", *times[::2]]),
        Column("end", ["end", *times[1::2]]),
        Column("step", ["step", *(short_step(each.step) for each in found)]),
        Column("sampling", ["sampling", *(each.sampling or "" for each in found)]),
        Column("missing", ["missing", *(percent(each.missing) if each.missing else "" for each in found)]),
    ]
    for key in keys[: tables.MOST_FIELDS]:
        texts = [meta_heading(key, found[0]._fields), *(each.meta.get(key, "") for each in found)]
        columns.append(Column("meta", [shortened(printable(text), tables.FIELD_WIDTH) for text in texts]))
    heading, *lines = tables.aligned(tables.cut_metadata([each for each in columns if any(each.cells[1:])], width()))
    write_lines([bold(heading), *lines])
