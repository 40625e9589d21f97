"""The three calls, from their arguments to their answers. The searches between work on plain arrays."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from tsindex import filters, limits, metrics
from tsindex.discovery import discords, motifs, profile, reads
from tsindex.discovery.answers import Discords, Motif, Motifs
from tsindex.discovery.copies import Copies
from tsindex.discovery.min_std import deviations_of, varying
from tsindex.discovery.runner import Runner
from tsindex.discovery.windows import Windows
from tsindex.errors import InputError, Message, argument, hint, message, real_number, shown, whole_number
from tsindex.kernels.discovery.blocks import NEIGHBOR, QUERY
from tsindex.kernels.discovery.neighbors import NONE
from tsindex.matches import Matches, Query
from tsindex.search.coverage import Coverage
from tsindex.search.windows.answer import deviation_of
from tsindex.search.windows.end_to_end import grid_for
from tsindex.search.windows.selected import Scope
from tsindex.settings import Settings
from tsindex.timeline.placement import GridSpec
from tsindex.validate import periods

if TYPE_CHECKING:
    import pandas as pd

TRENDS = 3  # recordings of a motif that its picture shows


def _columns(given: Any, settings: Settings) -> tuple[int, ...]:
    """Channels are given by their names or their numbers."""
    if given is None:
        return tuple(range(settings.channels))
    wanted = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    known = {str(column): column for column in range(settings.channels)}
    named = {name: column for column, name in enumerate(settings.names or ())}
    columns = [(known | named if isinstance(each, str) else known).get(str(each), -1) for each in wanted]
    if not columns or -1 in columns:
        choices = ", ".join(named) if named else f"the numbers 0 to {settings.channels - 1}"
        raise InputError(argument("channels"), f" takes some of {choices:.200}, not {shown(given)}")
    return tuple(sorted(set(columns)))


class Discovery:
    """One call's checked arguments. A backend runs one of `discords`, `motifs` and `profile` with `read` and `work`."""

    def __init__(
        self,
        length: Any,
        where: dict | None,
        against: dict | None,
        scope: tuple,
        channels: Any,
        min_std: float | None,
        normalize: bool | None,
    ) -> None:
        self._given_length, self._scope, self._channels = length, Scope.parse(*scope), channels
        self._is_duration = isinstance(span := periods.duration(length, argument("length")), np.timedelta64)
        if not self._is_duration:
            whole_number(argument("length"), span, 2, limits.LENGTH)
        queries = None if where is None else filters.parse(where)
        self._filters = reads.Filters(queries, queries, queries)
        if against is not None:
            neighbors = filters.parse(against)
            either = None if queries is None else filters.Group("$or", (queries, neighbors))
            self._filters = reads.Filters(queries, neighbors, either)
        self._min_std = None if min_std is None else real_number(argument("min_std"), min_std)
        if normalize not in (None, True, False):
            raise InputError(f"normalize is True, False or None, not {shown(normalize)}")
        self._normalize = normalize

    def _select(self, read: Callable[..., Any], runner: Runner, with_flat: bool) -> None:
        """Read the windows and give them their roles."""
        runner.stage("reading", 0.02)
        self._read, self._runner = read, runner
        self._survey = survey = read(reads.merge_surveys, reads.survey, self._filters, self._is_duration)
        self._settings = settings = survey.settings
        if settings.symbolic:
            raise InputError("motifs, discords and the profile compare numbers, and this index holds symbols")
        if self._normalize is not None:
            self._settings = replace(settings, normalize=bool(self._normalize))
        channels = _columns(self._channels, settings) if settings.kind else (0,)
        spec, length = grid_for(self._given_length, channels, survey.steps) if survey.counts.all() else (GridSpec(), 2)
        whole_number(argument("length"), length, 2, limits.LENGTH)
        self._window_spec = reads.WindowSpec(self._filters.either, self._scope, spec, channels, length)
        spans, self._coverage = [], Coverage()
        if survey.counts.all():
            spans, self._coverage = read(reads.merge_spans, reads.spans, self._filters, self._window_spec)

        self._starts = np.cumsum([0, *(len(span.roles) for span in spans)])
        self._values = np.empty((len(channels), self._starts[-1]))
        self._roles = np.empty(self._starts[-1], np.uint8)
        for number, (start, stop) in enumerate(pairwise(self._starts.tolist())):
            self._values[:, start:stop], self._roles[start:stop] = spans[number].values.T, spans[number].roles
            runner.report()
        self._spans = [span._replace(values=None, roles=None) for span in spans]  # frees their copy
        self._keys, self._firsts = (np.array([span[at] for span in spans], np.int64) for at in (0, 1))
        del spans

        runner.stage("preparing windows", 0.05)
        deviations, used = deviations_of(self._values, length, runner), self._roles > 0
        self._unbroken = int(np.count_nonzero(used))
        used = varying(deviations, used, self._starts[:-1][np.diff(self._keys, prepend=-1) != 0], self._min_std, runner)
        self._eligible = int(np.count_nonzero(used))
        if not with_flat:
            used &= (deviations > 0).any(axis=0)
        self._roles *= used
        self._windows = None
        if (self._roles & QUERY).any() and (self._roles & NEIGHBOR).any():
            self._windows = Windows(self._values, deviations, used, length, self._settings.normalize, runner)

    def _roles_and_bounds(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        copies = Copies(windows)
        return copies.thinned(self._roles, NEIGHBOR), copies.bounds(self._roles)

    def _span_of(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each window's span, and its point in the sequence."""
        numbers = self._starts.searchsorted(windows, "right") - 1
        return numbers, windows - self._starts[numbers] + self._firsts[numbers]

    def _window(self, window: int) -> np.ndarray:
        return self._values[:, window : window + self._window_spec.length].T

    def _wanted(self, windows: Any, distances: Any, deviation: float = 0) -> reads.Wanted:
        numbers, points = self._span_of(np.array(windows, np.int64))
        ids, digests = [self._spans[at].id for at in numbers], [reads.digest(self._window(at)) for at in windows]
        return reads.Wanted(ids, self._keys[numbers], points, np.array(distances, np.float64), digests, deviation)

    def _hits(self, groups: list[reads.Wanted], ranges: dict) -> tuple[list[list], dict]:
        self._runner.stage("reading the answer", 1.0)
        found, trends = {}, {}
        if any(group.ids for group in groups):
            found, trends = self._read(reads.merge_hits, reads.hits, self._window_spec, groups, ranges)
        return [[found[number, at] for at in range(len(each.ids))] for number, each in enumerate(groups)], trends

    def _matches_fields(self, hits: list, query: int | None) -> dict[str, Any]:
        """`query` is the window that stands for the query."""
        _, _, spec, channels, length = self._window_spec
        values = np.broadcast_to(0.0, (length, len(channels))) if query is None else self._window(query).copy()
        stored, filtered, _ = self._survey.counts.tolist()
        stats = {"stored": stored, "filtered": filtered, "unbroken": self._unbroken, "eligible": self._eligible}
        return {
            "hits": hits,
            "query": Query(values, channels, metrics.resolve("euclidean", False), self._settings, spec),
            "stats": stats | {"returned": len(hits)},
            "coverage": self._coverage.share,
        }

    def _why_empty(self) -> str | None:
        (stored, queries, neighbors), coverage = self._survey.counts, self._coverage
        if not stored:
            return "the index is empty"
        if not queries or not neighbors:
            return message("no sequence passes ", argument("against") if queries else Message("the filter", "--where"))
        if coverage.longest < self._window_spec.length:
            lengths = f"the longest has length {coverage.longest:,}, and a window {self._window_spec.length:,}"
            return f"every sequence is shorter than a window: {lengths}"
        if not coverage.selected:
            return message("no window lies within ", argument("since"), " and ", argument("until"))
        if not self._unbroken:
            return None  # the coverage says why
        if not self._eligible:
            return message("every window has a standard deviation below ", argument("min_std"))
        if not self._roles.any():
            return "every window is flat"
        which = (
            ""
            if self._filters.queries == self._filters.neighbors
            else message(", one of them in ", argument("against"))
        )
        return message("there are no two windows that share no sample", which, "; try a shorter ", argument("length"))

    def _note(self, is_empty: bool) -> str | None:
        notes = [self._why_empty() if is_empty else None]
        if self._survey.unknown_fields and self._survey.counts[0]:
            notes.append(filters.describe_unknown(self._survey.unknown_fields))
        notes.append(self._coverage.note(self._scope.max_missing, self._scope.max_gap is not None))
        if self._min_std is None and (idle := self._unbroken - self._eligible):
            text = f"left out {idle:,} of {self._unbroken:,} windows that hardly vary; "
            notes.append(message(text, hint(min_std=0), " brings them in"))
        parts = list(chain.from_iterable(("; ", note) for note in notes if note))
        return message(*parts[1:]) if parts else None

    def discords(self, k: int, read: Callable[..., Any], runner: Runner) -> Discords:
        k = whole_number("k", k, 1, limits.K)
        self._select(read, runner, with_flat=True)
        found = discords.discords(self._windows, *self._roles_and_bounds(self._windows), k) if self._windows else []
        windows, distances, nearest = zip(*found, strict=True) if found else ((), (), ())
        (own, theirs), _ = self._hits([self._wanted(windows, distances), self._wanted(nearest, distances)], {})
        query = windows[0] if found else None
        neighbors = Matches(**self._matches_fields(theirs, query))
        own = [(*hit, None, neighbor) for hit, neighbor in zip(own, neighbors, strict=True)]
        runner.finish()
        return Discords(**self._matches_fields(own, query), note=self._note(not found), neighbors=neighbors)

    @cached_property
    def _stored_ranges(self) -> dict[Any, tuple[int, int]]:
        ranges: dict[Any, tuple[int, int]] = {}
        for span in self._spans:
            start, stop = ranges.get(span.id, span.stored)
            ranges[span.id] = min(start, span.stored[0]), max(stop, span.stored[1])
        return ranges

    def motifs(self, k: int, radius: float | None, read: Callable[..., Any], runner: Runner) -> Motifs:
        k = whole_number("k", k, 1, limits.K)
        radius = None if radius is None else real_number(argument("radius"), radius)
        self._select(read, runner, with_flat=False)
        found = motifs.motifs(self._windows, self._roles, k, radius) if self._windows else []
        groups = []
        for (distance, *pair), _, windows, distances in found:
            deviation = deviation_of(self._window(pair[0]))
            groups += [self._wanted(pair, [distance] * 2, deviation), self._wanted(windows, distances, deviation)]
        shown_ids = [[id for id, _ in Counter(group.ids).most_common(TRENDS)] for group in groups[1::2]]
        hits, trends = self._hits(groups, {id: self._stored_ranges[id] for id in chain.from_iterable(shown_ids)})
        answer = Motifs()
        answer.note, answer.coverage = self._note(not found), self._coverage.share
        for each, pair_hits, own, ids in zip(found, hits[::2], hits[1::2], shown_ids, strict=True):
            first, second = Matches(**self._matches_fields(pair_hits, each.pair[1]))
            matches = Matches(**self._matches_fields(own, each.pair[1]), note=answer.note)
            answer.append(Motif((first, second), each.pair[0], matches, each.radius, [trends[id] for id in ids]))
        runner.finish()
        return answer

    def profile(self, read: Callable[..., Any], runner: Runner) -> "pd.DataFrame":
        import pandas as pd

        self._select(read, runner, with_flat=True)
        distances, nearest = np.empty(0), np.empty(0, np.int64)
        if self._windows:
            distances, nearest = profile.profile(self._windows, *self._roles_and_bounds(self._windows))
        self._windows, windows = None, np.flatnonzero(nearest != NONE)
        offsets = np.empty(len(self._roles), np.int64)
        for span, start, stop in zip(self._spans, self._starts, self._starts[1:], strict=False):
            own = span.offsets
            offsets[start:stop] = span.first + np.arange(stop - start) if own is None else own
        ids = pd.Series([span.id for span in self._spans]).array
        columns: dict[str, Any] = {}
        for prefix, own in (("", windows), ("neighbor_", nearest[windows])):
            columns |= {f"{prefix}id": ids.take(self._span_of(own)[0]), f"{prefix}offset": offsets[own]}
            columns.setdefault("distance", distances[windows])
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs |= {"note": self._note(frame.empty), "coverage": self._coverage.share}
        runner.finish()
        return frame
