"""The steps of `find` that every metric shares, from the queries through the scan to the answers."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from tsindex.errors import InputError, argument, whole_number
from tsindex.filters import Filter
from tsindex.kernels import threads
from tsindex.matches import Matches, Query
from tsindex.records import Record
from tsindex.represent.preprocess import preprocess
from tsindex.search.coverage import Coverage
from tsindex.search.query import ResultLimit, parse_timed
from tsindex.search.windows import scan, timed_query
from tsindex.search.windows.answer import Picks, as_hits, deviation_of
from tsindex.search.windows.eligible import WindowFilter, allowed_missing
from tsindex.search.windows.layout import ID_STRIDE
from tsindex.search.windows.options import FindOptions
from tsindex.search.windows.scan import Variant, WindowScan
from tsindex.search.windows.scanner import WindowScanner
from tsindex.search.windows.selected import SelectedWindows
from tsindex.search.windows.tiles import overlap_for
from tsindex.search.windows.timed_query import GriddedQuery, GridSource
from tsindex.search.windows.top_k import WindowCandidates
from tsindex.segments.snapshot import Snapshot

STAGES = "windows", "unbroken", "eligible", "screened", "reranked", "returned"
MAX_BATCH = 128  # queries that are scanned together


def grid_query(
    snapshot: Snapshot, given: Any, name: str, metric: Any, where: Filter | None, options: FindOptions
) -> GriddedQuery:
    """A query as this file would have it compared."""
    query, times = parse_timed(given, metric, snapshot.settings, name, not options.by_sample)
    if options.normalize is not None:
        query = query._replace(settings=replace(query.settings, normalize=options.normalize))
    if times is None or not isinstance(query.values, np.ndarray):
        return GriddedQuery(GridSource.OWN_TIMES, 0, timed_query.by_sample(query, options))
    times = times._replace(sampling=given.sampling if isinstance(given, Record) else None)
    return timed_query.grid_query(snapshot, query, times, where, options)


def _filled(query: Query, name: str, options: FindOptions) -> Query:
    """A checked query with no missing value."""
    values = query.values
    if options.min_similarity is not None and not (query.settings.normalize and query.metric.has_similarity):
        raise InputError(argument("min_similarity"), " needs the Euclidean distance between normalised windows")
    if not isinstance(values, np.ndarray):
        for option in ("min_std", "stretch", "amplitude"):
            if getattr(options, option):
                raise InputError(argument(option), f" needs numbers, and {name} is symbols; leave it out")
        return query
    if len(values) < 2:
        raise InputError(f"{name} has 1 sample, and find needs at least 2; arrays are (time, channels)")
    is_missing = ~np.isfinite(values).all(axis=1)
    if not is_missing.any():
        return query
    if is_missing.sum() > allowed_missing(options.scope.max_missing, len(values)):
        raise InputError(
            f"{name} has a missing value (NaN or infinite) at offset {is_missing.argmax():,}, and "
            f"{is_missing.sum():,} of {len(values):,} in all, where ", argument("max_missing"),
            f" allows {options.scope.max_missing:.0%}; raise that, or choose another stretch",
        )  # fmt: skip
    return query._replace(values=preprocess(values[None], None, False)[0].T)


def _scanner(query: Query) -> WindowScanner:
    scanner = query.metric.window_scanner(query)
    if scanner is None:
        raise InputError(
            f"find takes 'euclidean' or 'dtw' on numbers and 'lcs' on symbols, not {query.metric!r}; "
            "search takes every metric"
        )
    return scanner


def _variants(selected: SelectedWindows, query: Query, deviation: float, options: FindOptions) -> list[Variant]:
    values, variants = query.values, []
    if options.amplitude and not deviation:
        raise InputError(
            argument("amplitude"), " is a multiple of the query's standard deviation, and the query is flat"
        )
    deviations = None
    if options.amplitude:  # with room for rounding, so that a copy has the amplitude 1
        deviations = options.amplitude[0] * deviation * (1 - 1e-10), options.amplitude[1] * deviation * (1 + 1e-10)
    channels = query.channels if isinstance(values, np.ndarray) else ()
    for length in options.lengths(len(values)):
        resampled = values if length == len(values) else preprocess(np.asarray(values)[None], length, False)[0].T
        window_filter = WindowFilter(length, channels, options.scope.max_missing, options.min_std, deviations)
        variants.append(
            Variant(
                scanner=_scanner(query._replace(values=resampled)),
                windows=selected.windows(window_filter),
                exclusion=length - 1 if options.exclusion is None else options.exclusion,
                factor=math.sqrt(len(values) / length),
            )
        )
    if len(variants) * len(selected.reader.layout.keys) * ID_STRIDE >= 2**63:
        raise InputError(argument("stretch"), " has too many lengths for so many sequences; narrow it, or the filter")
    return variants


def _scan(
    snapshot: Snapshot,
    selected: SelectedWindows,
    query: Query,
    deviation: float,
    limit: ResultLimit,
    options: FindOptions,
) -> WindowScan:
    length = len(query.values)
    if options.min_similarity is not None:
        most = math.sqrt(2 * length * len(query.channels) * (1 - options.min_similarity))
        limit = limit._replace(max_distance=min(limit.max_distance, most))
    window_scan = WindowScan(selected, _variants(selected, query, deviation, options), limit)
    if options.without and snapshot.is_home_of(options.without[0]):
        row, reader = snapshot.row(options.without[0]), selected.reader
        point = whole_number(f"the offset in {row.id!r}", options.without[1], 0, row.length - 1)
        rank = int(reader.layout.keys.searchsorted(row.key))
        if rank < len(reader.layout.keys) and reader.layout.keys[rank] == row.key:
            if rank in reader.layout.timed:
                grid = reader.grid(rank, row)
                point = max(0, grid.point_of(point) - (length - 1) * grid.is_reversed)
            window_scan.exclude_around(
                rank * ID_STRIDE + point, length - 1 if options.exclusion is None else options.exclusion
            )
    return window_scan


def _answer(
    window_scan: WindowScan, found: WindowCandidates, query: Query, deviation: float, stats: dict[str, int]
) -> tuple[Matches, Coverage]:
    variants = window_scan.variants
    order = np.lexsort((found.ids, found.bounds))
    window_ids, indexes = np.divmod(found.ids[order], len(variants))
    lengths = np.array([variant.scanner.length for variant in variants])
    picks = Picks(window_ids, lengths[indexes], found.bounds[order])
    hits = as_hits(window_scan.selected, picks, variants[0].windows.filter.channels, deviation)
    coverage = Coverage()
    for variant in variants:
        coverage = coverage.merge(variant.windows.coverage())
    return Matches(hits, query, stats | window_scan.stage_counts() | {"returned": len(hits)}), coverage


def find(
    snapshot: Snapshot, queries: dict[str, Query], limit: ResultLimit, where: Filter | None, options: FindOptions
) -> list[tuple[Matches, Coverage]]:
    """For queries that have their grids, by their names in messages."""
    checked = [_filled(query, name, options) for name, query in queries.items()]
    stats = {"stored": snapshot.count, "filtered": sum(selection.count for selection in snapshot.select(where))}
    stats |= dict.fromkeys(STAGES, 0)
    if not stats["filtered"]:  # wrong arguments are refused all the same
        for query in checked:
            _scanner(query)
        if options.without and snapshot.is_home_of(options.without[0]):
            snapshot.row(options.without[0])
        return [(Matches([], query, dict(stats)), Coverage()) for query in checked]

    # Queries are scanned together if they have the same tiles.
    longest = [max(options.lengths(len(query.values))) for query in checked]
    groups = defaultdict(list)
    for index, query in enumerate(checked):
        groups[query.grid, overlap_for(longest[index], snapshot.settings.channels)].append(index)
    answers: list[Any] = [None] * len(checked)
    for (spec, _), indexes in groups.items():
        selected = SelectedWindows(snapshot, where, options.scope, spec, max(longest[index] for index in indexes))
        for span in threads.spans(len(indexes), MAX_BATCH // len(options.lengths(len(checked[indexes[0]].values)))):
            batch = [checked[index] for index in indexes[span]]
            deviations = [deviation_of(query.values) if isinstance(query.values, np.ndarray) else 0 for query in batch]
            scans = [_scan(snapshot, selected, *pair, limit, options) for pair in zip(batch, deviations, strict=True)]
            for index, *arguments in zip(indexes[span], scans, scan.run(scans), batch, deviations, strict=True):
                answers[index] = _answer(*arguments, stats)  # type: ignore[call-arg, arg-type]
    return answers
