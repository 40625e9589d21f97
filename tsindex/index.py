"""The index that users hold. It checks the arguments, and its backend runs the operations on a file or on shards."""

import os
import re
import sys
import warnings
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tsindex import filters, limits, operations
from tsindex.backend import MANIFEST_FILE, Backend, LocalBackend, NewData, OpenOptions
from tsindex.errors import InputError, StorageError, argument, real_number, shown, whole_number
from tsindex.matches import Match, Matches
from tsindex.metrics import MetricName
from tsindex.records import Id, Record
from tsindex.search import answers
from tsindex.search.query import ResultLimit
from tsindex.segments import pages
from tsindex.settings import SAX, Settings
from tsindex.store import copies
from tsindex.timeline import description, offsets
from tsindex.timeline.trend import Trend, trend
from tsindex.validate import sequences, times

if TYPE_CHECKING:
    import pandas as pd

    from tsindex.discovery.answers import Discords, Motifs
    from tsindex.discovery.runner import Progress
    from tsindex.search.metrics.base import Metric

TIMEOUT = 30.0  # seconds that a writer waits for another

Where = dict[str, Any] | None


def _parsed(where: Where) -> filters.Filter | None:
    return None if where is None else filters.parse(where)


def _warn_of(unknown_fields: frozenset[str]) -> None:
    """For an answer that has no `note`."""
    if unknown_fields:
        warnings.warn(filters.describe_unknown(unknown_fields), stacklevel=3)


def _close_quietly(backend: Backend) -> None:
    with suppress(StorageError):
        backend.close()


class Index:
    """Sequences in one file, or in a folder of shards. Threads may share an Index, and processes may share its file.

    It pickles as its path and options, and is opened again where it is unpickled.
    """

    def __init__(self, backend: Backend) -> None:
        self.path = backend.path
        self._backend = backend
        self._finalizer = weakref.finalize(self, _close_quietly, backend)

    def close(self) -> None:
        """Raises a StorageError if a full disk keeps the latest changes from reaching the file itself."""
        if self._finalizer.detach():
            self._backend.close()

    def __enter__(self) -> "Index":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tsindex.Index {self.path!r}{', closed' if self._backend.closed else ''}>"

    def __reduce__(self) -> tuple:
        return Index, (self._backend,)

    def __len__(self) -> int:
        return self._backend.read(operations.merge_counts, operations.count)

    def __contains__(self, id: object) -> bool:
        try:
            checked = sequences.check_id(id)
        except InputError:
            return False
        return self._backend.read_one(checked, operations.contains)

    def __iter__(self) -> Iterator[Id]:
        """The ids as they are now, in the order of adding."""
        return iter(self.ids())

    def ids(self, where: Where = None, *, limit: int | None = None, offset: int = 0) -> list[Id]:
        """The ids that pass a filter, in the order of adding: up to `limit` of them, after the first `offset`."""
        return pages.read_page(self._backend.read, pages.id_of, _parsed(where), limit, offset)

    def count(self, where: Where = None) -> int:
        """The number of sequences that pass a filter."""
        return self._backend.read(operations.merge_counts, pages.count, _parsed(where))

    def describe(self, where: Where = None, *, limit: int | None = None, offset: int = 0) -> "pd.DataFrame":
        """A row for each of `ids(...)`: its length, start, end, step, sampling, missing share and metadata."""
        found = pages.read_page(self._backend.read, description.describe, _parsed(where), limit, offset)
        return description.as_frame(found)

    def add(
        self,
        data: Any,
        *,
        ids: Any = None,
        meta: Any = None,
        on_conflict: str = "error",
        axes: str | None = None,
        sampling: str | None = None,
    ) -> list[Id]:
        """Store sequences, all of them or none, and return the id of each.

        `data` is one sequence, an array with one to a row, a list or iterator of sequences or Records, or a
        dict from id to sequence. `meta` has a dict for each, or one for all of an iterator. `on_conflict` is
        "error", "replace", "skip" or "append". `axes="channels-first"` says that arrays are (channels, time).
        `sampling` is "regular", "calendar" or "changes", and is otherwise inferred.
        """
        if not isinstance(on_conflict, str) or on_conflict not in ("error", "replace", "skip", "append"):
            raise InputError(
                argument("on_conflict"), f" must be 'error', 'replace', 'skip' or 'append', not {shown(on_conflict)}"
            )
        times.check_sampling(sampling)
        new = NewData(data, ids, meta, axes, sampling, on_conflict == "append")
        reading = sys.modules.get("tsindex.formats.reading")
        if reading and isinstance(data, reading.Reading):
            from tsindex.ingest.files import add_naming_conflicts

            data.exclude(self._backend.owns)
            return add_naming_conflicts(self._backend, new, on_conflict)
        return self._backend.add(new, on_conflict)

    def add_files(self, paths: Any, *, on_conflict: str = "error", **read_options: Any) -> list[Id]:
        """`add(tsindex.read(paths, **read_options))`."""
        from tsindex.formats import read

        return self.add(read(paths, **read_options), on_conflict=on_conflict)

    def append(self, id: Id, values: Any, times: Any = None) -> None:
        """Extend a recording. Stored samples are passed over, and late ones take their place in time."""
        self._backend.append(sequences.check_id(id), values, times)

    def trim(self, before: Any, ids: Any = None, *, where: Where = None) -> int:
        """Drop the samples before a time, and the recordings that are left empty. Returns the count of samples."""
        return self._backend.change("trim", None if ids is None else sequences.check_ids(ids), _parsed(where), before)

    def update(self, ids: Any = None, *, where: Where = None, meta: Any = None, sampling: str | None = None) -> int:
        """Lay `meta` over the metadata of the sequences that have one of `ids` and pass `where`, and count them.

        `meta` is one dict for all, or has a row for each. `sampling="auto"` returns to inference.
        """
        from tsindex.ingest.recordings import parse_update

        parsed = _parsed(where)
        if parsed is not None and filters.passes_all(parsed):
            raise InputError("the where filter of update needs a condition that not every sequence passes")
        checked, changes = parse_update(ids, meta, sampling, partial(self.ids, where))
        return self._backend.change("update", checked, parsed, changes)

    def delete(self, ids: Any = None, *, where: Where = None, dry_run: bool = False) -> Any:
        """Delete the sequences that have one of `ids` and pass `where`, and count them.

        A filter that has no condition, or a key that no sequence has, is an error. `dry_run` deletes nothing, and
        returns the ids that would go.
        """
        parsed = _parsed(where)
        if (ids is None and parsed is None) or (parsed is not None and filters.passes_all(parsed)):
            raise InputError("delete needs ids or a where filter with a condition that not every sequence passes")
        checked = None if ids is None else sequences.check_ids(ids)
        if not dry_run:
            return self._backend.delete(checked, parsed)
        unknown, doomed = self._backend.read(operations.merge_deletions, operations.deletions, checked, parsed)
        if unknown:
            raise filters.unknown_fields_error(unknown)
        return [id for _, id in doomed]

    def compact(self) -> None:
        """Merge the derived data, drop what deleted sequences left behind, and shrink the file."""
        self._backend.compact()

    def reindex(self, **settings: Any) -> None:
        """Rebuild all derived data from the stored values, with any new `normalize`, `length` or `words`."""
        self._backend.reindex(settings)

    def backup(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write a whole, closed copy of the index as it is now. Others may go on using it meanwhile."""
        target = check_path(path, "a backup")
        if self._backend.owns(target):
            raise InputError(f"{target} is the index itself, or one of its files; name another")
        if os.path.lexists(target) and not overwrite:
            raise copies.exists_error(target)
        if os.path.isdir(target) and not os.path.exists(os.path.join(target, MANIFEST_FILE)):
            raise InputError(f"{target} is a folder that holds no index, so a backup does not replace it")
        with copies.draft_of(target) as draft:
            self._backend.copy_to(draft)
            if not copies.publish(draft, target, overwrite):
                raise copies.exists_error(target)

    def get(self, id: Id) -> Record:
        """One sequence as it was given, with its word and its DFT point."""
        return self._backend.read_one(sequences.check_id(id), operations.get)

    def window(self, id: Id, start: int = 0, stop: int | None = None) -> Record:
        """The samples of a sequence from offset `start` up to, and without, `stop`. Only those are read."""
        return self._backend.read_one(sequences.check_id(id), operations.window, start, stop)

    def locate(self, id: Id, first: Any = None, last: Any = None) -> tuple[int, int]:
        """The `start` and `stop` of the earliest run of samples whose times lie from `first` to `last`, inclusive.

        A date such as "2024-03" covers its whole period.
        """
        return self._backend.read_one(sequences.check_id(id), offsets.locate, first, last)

    def around(self, match: Match, before: Any = 0, after: Any = 0) -> Record:
        """A match and its surroundings, in all channels. Each side is a number of samples, or a duration like "1h"."""
        if not isinstance(match, Match):
            raise InputError(f"around takes one Match, such as matches[0], not {type(match).__name__}")
        return self._backend.read_one(sequences.check_id(match.id), offsets.around, match, before, after)

    def trend(self, id: Id, start: int = 0, stop: int | None = None, *, width: int = 1000) -> Trend:
        """The samples from offset `start` to `stop` in up to `width` buckets of time, each with its low and high."""
        return self._backend.read_one(sequences.check_id(id), trend, start, stop, width)

    def info(self) -> dict[str, Any]:
        """The settings, the frequencies of the DFT points, and how much is stored."""
        found = self._backend.read(operations.merge_info, operations.info)
        return {"path": self.path, **found, **self._backend.describe()}

    def check(self) -> list[str]:
        """Read everything, and list what is damaged."""
        return self._backend.check()

    def search(
        self,
        query: Any,
        k: int | None = 10,
        *,
        metric: "Metric | MetricName | None" = None,
        max_distance: float | None = None,
        where: Where = None,
        candidates: int | None = None,
    ) -> Matches:
        """The k whole sequences that are nearest to `query`. `k=None` gives all.

        metric: a name, or one of Lp, DTW, LCSS and LCS. By default "euclidean" on numbers, and "lcs" on symbols.
        max_distance: the limit for a match, inclusive.
        where: a filter on the sequences.
        candidates: re-rank at most so many, which is quicker and may miss a nearer sequence.
        """
        return self._search([query], None, metric, ResultLimit.parse(k, max_distance), where, candidates)[0]

    def search_many(
        self,
        queries: Any,
        k: int | None = 10,
        *,
        metric: "Metric | MetricName | None" = None,
        max_distance: float | None = None,
        where: Where = None,
        candidates: int | None = None,
        axes: str | None = None,
    ) -> list[Matches]:
        """`search` for each of `queries`, on one snapshot and faster than one call each. `axes` is as in `add`."""
        queries = list(queries) if isinstance(queries, Iterator) else queries
        return self._search(queries, axes, metric, ResultLimit.parse(k, max_distance), where, candidates)

    def _search(
        self, queries: Any, axes: str | None, metric: Any, limit: ResultLimit, where: Where, candidates: int | None
    ) -> list[Matches]:
        candidates = None if candidates is None else whole_number("candidates", candidates, 1)
        arguments = queries, axes, metric, limit, _parsed(where), candidates
        found = self._backend.read_resident(partial(answers.merge, limit), operations.search, *arguments)
        return answers.with_notes(found)

    def kneighbors(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        metric: "Metric | MetricName | None" = None,
        where: Where = None,
        axes: str | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the ids that `search_many` gives, as two arrays of (queries, k).

        Without `queries`, the rows are those of `ids(where)`, and none is its own neighbour. `metric`, `where` and
        `axes` are as for `search_many`. There are fewer than `k` columns if fewer sequences qualify.
        """
        from tsindex.search import arrays

        k = whole_number("k", k, 1, limits.K)
        request, own_keys = self._request(queries, axes, metric, where)
        k += own_keys is not None
        found = self._backend.read(partial(arrays.merge_neighbors, k), arrays.kneighbors, request, k)
        found = found if own_keys is None else found.without(own_keys)
        _warn_of(found.unknown_fields)
        return found.distances, found.narrowed_ids()

    def distances(
        self,
        queries: Any = None,
        *,
        metric: "Metric | MetricName | None" = None,
        where: Where = None,
        axes: str | None = None,
    ) -> np.ndarray:
        """Every distance, as (queries, sequences). The columns are those of `ids(where)`.

        So are the rows, without `queries`. `metric`, `where` and `axes` are as for `search_many`.
        """
        from tsindex.search import arrays

        request, _ = self._request(queries, axes, metric, where)
        found = self._backend.read(arrays.merge_distances, arrays.distances, request)
        _warn_of(found.unknown_fields)
        return found.distances

    def _request(self, queries: Any, axes: str | None, metric: Any, where: Where) -> tuple[Any, np.ndarray | None]:
        """One file reads its own rows as queries. Shards are sent those of all, whose keys are returned too."""
        from tsindex.search import arrays

        request = arrays.Request(
            list(queries) if isinstance(queries, Iterator) else queries, axes, metric, _parsed(where)
        )
        if queries is not None or self._backend.is_one_file:
            return request, None
        stored = self._backend.read(operations.merge_ids, arrays.stored_values, request.where)
        keys = np.array([key for key, _ in stored], np.int64)
        return request._replace(queries=[values for _, values in stored], axes=None), keys

    def find(
        self,
        query: Any,
        k: int | None = 10,
        *,
        metric: "Metric | MetricName | None" = None,
        max_distance: float | None = None,
        where: Where = None,
        since: Any = None,
        until: Any = None,
        by: Literal["time", "sample"] = "time",
        max_missing: float = 0.1,
        max_gap: Any = None,
        stretch: tuple[float, float] | None = None,
        amplitude: tuple[float, float] | None = None,
        min_std: float = 0,
        min_similarity: float | None = None,
        normalize: bool | None = None,
        exclusion: int | None = None,
        without: tuple[Id, int] | None = None,
    ) -> Matches:
        """The k windows that are nearest to `query`, anywhere in any sequence. `k=None` gives all.

        metric: "euclidean" or "dtw" on numbers, and "lcs" on symbols.
        max_distance, min_similarity: the limit for a match, as a distance or as a correlation.
        where: a filter on the sequences.
        since, until: keep the windows within two times, inclusive, or two offsets where there are no times.
        by: "time" lets a match last as long as a query that has times. "sample" compares one to one.
        max_missing: the share of a window, or of the query, that may be missing. It is filled linearly.
        max_gap: the longest step in time that a window may span. Shorter steps then count as complete.
        stretch: the least and the greatest duration of a match, as multiples of the query's.
        amplitude: the least and the greatest standard deviation of a match, as multiples of the query's.
        min_std: leave out windows whose standard deviation is lower in every channel.
        normalize: overrides the index's setting.
        exclusion: a match hides the windows within so many offsets. By default, those that overlap it.
        without: the (id, offset) that the query was cut from. That window counts as picked already.
        """
        options = {name: value for name, value in locals().items() if name not in ("self", "query")}
        return self.find_many([query], **options)[0]

    def find_many(
        self,
        queries: Any,
        k: int | None = 10,
        *,
        metric: "Metric | MetricName | None" = None,
        max_distance: float | None = None,
        where: Where = None,
        since: Any = None,
        until: Any = None,
        by: Literal["time", "sample"] = "time",
        max_missing: float = 0.1,
        max_gap: Any = None,
        stretch: tuple[float, float] | None = None,
        amplitude: tuple[float, float] | None = None,
        min_std: float = 0,
        min_similarity: float | None = None,
        normalize: bool | None = None,
        exclusion: int | None = None,
        without: tuple[Id, int] | None = None,
        axes: str | None = None,
    ) -> list[Matches]:
        """`find` for each of `queries`, on one snapshot and faster than one call each. `axes` is as in `add`."""
        from tsindex.search.windows.options import FindOptions
        from tsindex.search.windows.selected import Scope

        limit, parsed = ResultLimit.parse(k, max_distance), _parsed(where)
        options = FindOptions.parse(
            Scope.parse(since, until, max_missing, max_gap), by=by, exclusion=exclusion, min_std=min_std,
            without=without, stretch=stretch, amplitude=amplitude, normalize=normalize, min_similarity=min_similarity,
        )  # fmt: skip
        queries = list(queries) if isinstance(queries, Iterator) else queries
        asked, read = operations.RawQueries(queries, axes, metric), self._backend.read
        gridded: Any = asked
        if not self._backend.is_one_file and asked.may_have_times:  # shards must agree on the grid
            gridded = read(operations.merge_gridded, operations.grid_queries, asked, parsed, options)
        found = read(partial(answers.merge, limit), operations.find, gridded, limit, parsed, options)
        return answers.with_window_notes(found, limit, options)

    def grid(self, id: Id, matches: Matches) -> Record:
        """A sequence as the `find` that gave `matches` compared it, with NaN where points are missing."""
        if not isinstance(matches, Matches) or matches.query.grid is None:
            raise InputError(f"grid takes an id and an answer of find, not {shown(matches)}")
        return self._backend.read_one(sequences.check_id(id), operations.grid, matches.query)

    def discords(
        self,
        length: Any,
        k: int = 10,
        *,
        where: Where = None,
        against: Where = None,
        since: Any = None,
        until: Any = None,
        channels: Any = None,
        min_std: float | None = None,
        max_missing: float = 0.1,
        max_gap: Any = None,
        normalize: bool | None = None,
        progress: "Progress | None" = None,
    ) -> "Discords":
        """The k windows whose nearest neighbours are farthest. `length` is a number of samples or a duration.

        Neighbours come from the sequences that pass `against`, by default `where`. `progress(share, words)` is called
        as the work goes on, and an exception from it cancels the call.
        """
        from tsindex.discovery.calls import Discovery

        call = Discovery(length, where, against, (since, until, max_missing, max_gap), channels, min_std, normalize)
        return self._backend.discover(partial(call.discords, k), progress)

    def motifs(
        self,
        length: Any,
        k: int = 3,
        *,
        radius: float | None = None,
        where: Where = None,
        against: Where = None,
        since: Any = None,
        until: Any = None,
        channels: Any = None,
        min_std: float | None = None,
        max_missing: float = 0.1,
        max_gap: Any = None,
        normalize: bool | None = None,
        progress: "Progress | None" = None,
    ) -> "Motifs":
        """A list of the k closest pairs of windows, each with the windows within `radius` of it. See `discords`."""
        from tsindex.discovery.calls import Discovery

        call = Discovery(length, where, against, (since, until, max_missing, max_gap), channels, min_std, normalize)
        return self._backend.discover(partial(call.motifs, k, radius), progress)

    def profile(
        self,
        length: Any,
        *,
        where: Where = None,
        against: Where = None,
        since: Any = None,
        until: Any = None,
        channels: Any = None,
        min_std: float | None = None,
        max_missing: float = 0.1,
        max_gap: Any = None,
        normalize: bool | None = None,
        progress: "Progress | None" = None,
    ) -> "pd.DataFrame":
        """The matrix profile: a row for each window, with its nearest neighbour. See `discords`."""
        from tsindex.discovery.calls import Discovery

        call = Discovery(length, where, against, (since, until, max_missing, max_gap), channels, min_std, normalize)
        return self._backend.discover(call.profile, progress)

    def grep(self, pattern: str, *, where: Where = None) -> list[Id]:
        """The ids whose word, or symbol string, holds a match of a regular expression, in the order of adding."""
        return [id for _, id in self._backend.read(operations.merge_ids, operations.grep, pattern, _parsed(where))]


def check_path(path: Any, what: str) -> str:
    name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
    if not name or "\0" in name:
        raise InputError(f"the path of {what} is a str or a Path that names a file or a folder, not {shown(path)}")
    return name


def _memory_bytes(memory: Any) -> int:
    """From an int, or from text such as "2GB" or "512 MiB"."""
    if isinstance(memory, float) and memory.is_integer():
        memory = int(memory)
    if not isinstance(memory, str):
        return whole_number(argument("memory"), memory, 0)
    parts = re.fullmatch(r"\s*([0-9]{1,30}(?:\.[0-9]*)?)\s*(?:([kmgt])(i?))?b?\s*", memory.lower())
    if not parts:
        raise InputError(argument("memory"), f" must be a number of bytes, or text such as '2GB', not {shown(memory)}")
    number, prefix, binary = parts.groups()
    return int(float(number) * (1024 if binary else 1000) ** (" kmgt".index(prefix or " ")))


def open_options(readonly: bool, timeout: Any, memory: Any) -> OpenOptions:
    timeout = min(real_number("timeout", timeout), 1e6)
    return OpenOptions(bool(readonly), timeout, None if memory is None else _memory_bytes(memory))


def check_existing(index: Index, wanted: Settings, exist_ok: bool) -> None:
    """For a `create` that has found an index. Closes it unless it is to be used."""
    try:
        if not exist_ok:
            raise InputError(f"the index {index.path} exists already; open it, or pass exist_ok=True")
        index._backend.settings().check_same(wanted, index.path)
    except BaseException:
        index.close()
        raise


def create(
    path: str | os.PathLike,
    *,
    normalize: bool = True,
    length: int | None = None,
    words: Any = SAX(),  # noqa: B008
    exist_ok: bool = False,
    timeout: float = TIMEOUT,
    wal: bool = True,
    memory: int | str | None = None,
) -> Index:
    """Make an index at `path`, or in ":memory:". With `exist_ok`, one that exists opens if its settings agree.

    `wal=False` is for a file on a network drive: searches then wait for a write to end.
    """
    settings = Settings(wal=bool(wal)).choose(normalize=normalize, length=length, words=words)
    backend, is_new = LocalBackend.open(check_path(path, "an index"), open_options(False, timeout, memory), settings)
    index = Index(backend)
    if not is_new:
        check_existing(index, settings, exist_ok)
    return index


def open(
    path: str | os.PathLike, *, readonly: bool = False, timeout: float = TIMEOUT, memory: int | str | None = None
) -> Index:
    """Open an index. A write waits up to `timeout` seconds for another writer.

    `memory` is the bytes that the index may keep between queries: an int, or text such as "2GB".
    """
    return Index(LocalBackend.open(check_path(path, "an index"), open_options(readonly, timeout, memory))[0])
