"""Options that several commands share. A dataclass is a group of options, and a command takes it as one parameter."""

import csv
import math
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from typing import Annotated, Any

import typer

import tsindex
from tsindex.errors import InputError

GROUPS = "Windows", "Distance", "The picture", "Settings of the index", "Reading files", "Opening the index"
WINDOWS, METRIC, PICTURE, INDEX, FILES, OPENING = GROUPS


def option(help: str, metavar: str | None = None, *names: str, group: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=group, show_default=False)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def listed(given: list[str] | None) -> list[str] | None:
    """The names in an option that may be repeated, and may hold several with commas between them."""
    if not given:
        return None
    try:
        return [name.strip() for text in given for name in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise InputError(f"{given!r:.80} is not a list with commas between its items") from None


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


OutputFormat = Annotated[Format, option("table (the default), json or csv.", "NAME", "--format")]
Where = Annotated[
    list[str] | None, option("Only sequences whose metadata pass, as in label=V or 'year>=2020'. Repeatable.", "TEST")
]
Meta = Annotated[list[str] | None, option("Metadata for each sequence. Repeatable.", "KEY=VALUE")]
Sampling = Annotated[str | None, option("regular, calendar or changes; auto infers it.", "KIND")]
Channels = Annotated[list[str] | None, option("Use these channels alone.", "NAMES")]
MaxMissing = Annotated[float, option("The share of a window that may be missing. Default: 0.1.", "X", group=WINDOWS)]
MaxGap = Annotated[
    str | None, option("Span the steps in time up to this, such as 5min, and no longer one.", "SPAN", group=WINDOWS)
]
Normalize = Annotated[
    bool | None,
    option("Compare shapes, or values. Default: as the index does.", None, "--normalize/--no-normalize"),
]


@dataclass
class IndexLocation:
    """Where an index is."""

    db: Annotated[str, argument("DB", "An index file, or a folder of shards.")]
    scheduler: Annotated[
        str | None,
        option(
            "The Dask scheduler for a folder of shards. Without it, a local cluster starts.", "ADDRESS", group=OPENING
        ),
    ] = None
    timeout: Annotated[
        float | None, option("How long to wait for another writer. Default: 30.", "SECONDS", group=OPENING)
    ] = None
    memory: Annotated[
        str | None, option("The most to keep in memory between queries, such as 2GB.", "SIZE", group=OPENING)
    ] = None


@dataclass
class Files:
    """The options of `tsindex.read`."""

    layout: Annotated[
        str | None, option("series, wide, long, pairs, rows, ucr, channels, events or lines.", "NAME", group=FILES)
    ] = None
    time: Annotated[list[str] | None, option("The column of times, or 'none'.", "COLUMNS", group=FILES)] = None
    id: Annotated[
        list[str] | None, option("The column that names the sequence, or 'none'.", "COLUMNS", group=FILES)
    ] = None
    columns: Annotated[list[str] | None, option("The columns of values.", "COLUMNS", group=FILES)] = None
    label: Annotated[str | None, option("The column that holds the class.", "COLUMN", group=FILES)] = None
    quality: Annotated[str | None, option("The column that grades the samples.", "COLUMN", group=FILES)] = None
    good: Annotated[list[str] | None, option("A grade of good samples. Repeatable.", "TEXT", group=FILES)] = None
    repeats: Annotated[str | None, option("For values at one time: keep or last.", "WHAT", group=FILES)] = None
    header: Annotated[
        bool | None, option("Whether the first row names the columns.", None, "--header/--no-header", group=FILES)
    ] = None
    skip_rows: Annotated[int, option("The number of lines above the table.", "N", group=FILES)] = 0
    separator: Annotated[str | None, option("One character, 'tab' or 'space'.", "CHAR", group=FILES)] = None
    decimal: Annotated[str | None, option("The decimal mark, '.' or ','.", "CHAR", group=FILES)] = None
    missing: Annotated[list[str] | None, option("A mark for a missing value. Repeatable.", "TEXT", group=FILES)] = None
    unit: Annotated[list[str] | None, option("Convert values such as 1 GiB to this.", "UNIT", group=FILES)] = None
    date_order: Annotated[str | None, option("dmy, mdy or ymd.", "ORDER", group=FILES)] = None
    date_format: Annotated[str | None, option("A strptime format.", "FORMAT", group=FILES)] = None
    sheet: Annotated[str | None, option("The sheet of a workbook, or '*' for all.", "NAME", group=FILES)] = None
    axes: Annotated[
        str | None, option("Of arrays: channels-first, as in aeon, or channels-last.", "ORDER", group=FILES)
    ] = None
    encoding: Annotated[str | None, option("Of text files. Default: UTF-8.", "NAME", group=FILES)] = None
    skip_bad_rows: Annotated[
        bool, option("Leave out rows that cannot be read.", None, "--skip-bad-rows", group=FILES)
    ] = False
    skip_bad_files: Annotated[
        bool, option("Leave out files that cannot be read.", None, "--skip-bad-files", group=FILES)
    ] = False
    join: Annotated[
        bool, option("Join files that differ in a date (the default), or not.", None, "--join/--no-join", group=FILES)
    ] = True
    root: Annotated[str | None, option("The folder from which ids start.", "FOLDER", group=FILES)] = None
    timezone: Annotated[str | None, option("Of times without one, as in Europe/Berlin.", "ZONE", group=FILES)] = None

    def keywords(self, settings: Any = None) -> dict[str, Any]:
        """The arguments of `read`. For an index with these `settings` and several channels, columns are channels."""
        given = asdict(self) | {name: listed(getattr(self, name)) for name in ("time", "id", "columns")}
        if self.layout is None and settings and settings.kind == "numeric" and settings.channels > 1:
            given["layout"] = "channels"
        return given


@dataclass
class SettingOptions:
    """The settings of `create` and `reindex`."""

    normalize: Annotated[
        bool | None,
        option("Compare shapes (the default), or values as they are.", None, "--normalize/--no-normalize", group=INDEX),
    ] = None
    length: Annotated[
        int | None, option("Resample to N points in `search`; 0, the default, does not.", "N", group=INDEX)
    ] = None
    words: Annotated[
        str | None, option("sax:SEGMENTS,ALPHABET or shapes:WIDTH,STEP,COUNT. Default: sax:32,8.", "KIND", group=INDEX)
    ] = None

    def keywords(self) -> dict[str, Any]:
        """The settings that the user named."""
        given: dict[str, Any] = {} if self.normalize is None else {"normalize": self.normalize}
        if self.length is not None:
            given["length"] = self.length or None
        if self.words is not None:
            kind, _, sizes = self.words.lower().partition(":")
            try:
                numbers = [int(size) for size in sizes.split(",")] if sizes else []
                given["words"] = getattr(tsindex, {"sax": "SAX", "shapes": "Shapes"}[kind])(*numbers[:4])
            except InputError:
                raise
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"--words is sax:SEGMENTS,ALPHABET or shapes:WIDTH,STEP,COUNT, not {self.words!r:.80}"
                ) from None
        return given


@dataclass
class MetricOptions:
    """A metric and its parameters."""

    metric: Annotated[
        str | None,
        option(
            "euclidean (the default on numbers), manhattan, chebyshev, lp, spectrum, dtw, lcss, lcs (the default "
            "on symbols) or levenshtein. `find` takes euclidean, dtw and lcs.",
            "NAME",
            group=METRIC,
        ),
    ] = None
    band: Annotated[
        int | None, option("dtw, lcss: the greatest shift. Default: a tenth of the query.", "N", group=METRIC)
    ] = None
    epsilon: Annotated[float | None, option("lcss: how near two points must be. Default: 0.25.", "X", group=METRIC)] = (
        None
    )
    p: Annotated[float | None, option("lp: the power, from 1 to inf.", "X", "--p", group=METRIC)] = None
    over: Annotated[
        str | None, option("lcs: divide by the max (the default), mean or min length.", "NAME", group=METRIC)
    ] = None

    def chosen(self) -> Any:
        """The library's `metric` argument. Without --metric, a parameter stands for the metric that takes it."""
        from tsindex.metrics import NAMED, named

        owners = {"epsilon": "lcss", "band": "dtw", "p": "lp", "over": "lcs"}
        given = {name: getattr(self, name) for name in owners if getattr(self, name) is not None}
        name = self.metric.lower() if self.metric else next((owners[parameter] for parameter in given), None)
        if name == "lp" and self.p is None:
            raise InputError("--metric lp needs --p, such as --p 3")
        if not given or name not in (*NAMED, "lp"):
            return name
        metric: Any = tsindex.Lp(math.inf) if name == "lp" else named(name)
        takes = [field.name for field in fields(metric) if field.name != "p" or name == "lp"]
        for parameter in given.keys() - takes:
            raise InputError(f"--{parameter} does not apply to {name}; it goes with --metric {owners[parameter]}")
        return replace(metric, **given)
