"""LCS over words and symbols: a scan of every block whose lengths allow a match gives exact distances."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tsindex import contents, limits, symbols
from tsindex.kernels import slices, threads
from tsindex.kernels.subsequence import OVER
from tsindex.search import subsequence
from tsindex.search.measure import Measure, Shortlist
from tsindex.segments.segment import Selection
from tsindex.segments.words import Words, WordsRecipe
from tsindex.store import rows as stored_rows
from tsindex.store import samples
from tsindex.store.rows import Row
from tsindex.symbols import Symbols

# Queries that pass over a block together share its match bits: at most so many, so long and so varied.
GROUP_QUERIES, GROUP_LENGTH, GROUP_LETTERS = 64, 4096, 64
THREAD_CELLS = 1 << 18  # less work than this, in cells of whole blocks, is done before a second thread wakes
TICKET_BLOCKS, TICKET_CELLS = 15, 1 << 14
SHARE_CELLS, SHARE_SYMBOLS = 1 << 25, 1 << 20  # rows that are compared one by one go to a thread in such shares

_recipe = lru_cache(64)(WordsRecipe)


class _Query(NamedTuple):
    symbols: Symbols
    known: dict[float, float]  # the distances that the scan has found, by key


class _Target(NamedTuple):
    words: Words
    open: np.ndarray


class _Group:
    """Queries of like length, in the form that `slices.scan` takes."""

    def __init__(self, numbers: list[int], queries: list[Symbols]) -> None:
        self.numbers, self.numbering = numbers, symbols.Numbering()
        places, self.total = [], 0
        for number in numbers:
            places.append((number, self.total, len(queries[number])))
            self.total += len(queries[number]) + -len(queries[number]) % slices.STRIP
        self.places, self.length = np.array(places, np.int64), places[len(places) // 2][2]
        self.text = np.full(self.total, -1, np.int64)
        for number, start, length in places:
            self.text[start + -length % slices.STRIP :][:length] = self.numbering.encode([queries[number]])
        self.text = (self.text + 1) * slices.SHEET

    def plan(self, words: Words) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
        """For one segment: the letters' numbers, the order of the blocks, the blocks to a ticket, and tickets."""
        letters = np.array([-1, *(words.numbers.get(letter, -1) for letter in self.numbering)], np.int64)
        run = 1 + min(TICKET_BLOCKS // len(self.numbers), TICKET_CELLS // (1 + self.total * words.widest))
        return letters, words.order(self.length), run, np.zeros(1, np.int64)


def _groups(queries: list[Symbols]) -> list[_Group]:
    most = min(GROUP_QUERIES, -(-len(queries) // threads.count()))
    members: list[list[int]] = []
    letters: set = set()
    length = 0
    for number in sorted(range(len(queries)), key=lambda number: -len(queries[number])):
        letters.update(queries[number])
        length += len(queries[number])
        if not members or len(members[-1]) == most or length > GROUP_LENGTH or len(letters) > GROUP_LETTERS:
            members.append([])
            letters, length = set(queries[number]), len(queries[number])
        members[-1].append(number)
    return [_Group(numbers, queries) for numbers in members]


class _Scan:
    """The groups of one batch on their way through the segments. Several threads may draw one group's tickets."""

    def __init__(self, groups: list[_Group], targets: list[_Target], over: int, shortlist: Shortlist) -> None:
        self._groups, self._targets, self._over, self._shortlist = groups, targets, over, shortlist
        self._plans = [[group.plan(words) for words, _ in targets] for group in groups]
        self._stopped = False
        self._listed: list[np.ndarray] = []

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows as `slices.scan` lists them, and for each query the rows whose length allowed a match."""
        groups, k = self._groups, self._shortlist.k
        columns = slices.STRIP * sum(len(words.planes) for words, _ in self._targets)
        workers = min(threads.count(), 1 + columns * sum(group.total for group in groups) // THREAD_CELLS)
        items = [*range(len(groups))] * -(-workers // len(groups))
        heaps, counts = zip(*(threads.each(self._work, items) if workers > 1 else map(self._work, items)), strict=True)
        for place, group in enumerate(groups if k else []):
            best = heaps[place]
            if len(items) > len(groups):  # of the threads' ties, only the first can be matches
                best = np.concatenate(heaps[place :: len(groups)], axis=1)
                best = best[np.arange(len(best))[:, None], np.lexsort(best.transpose(2, 0, 1))[:, :k]]
            found = np.empty((len(best), k, 3))
            found[:, :, 0], found[:, :, 1:] = group.places[:, :1], best
            self._listed.append(found[best[:, :, 0] < np.inf])
        return np.concatenate([np.empty((0, 3)), *self._listed]), sum(counts[1:], counts[0])

    def _work(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        group, thresholds = self._groups[place], self._shortlist.thresholds
        heaps, counts = np.full((len(group.numbers), self._shortlist.k, 2), np.inf), np.zeros(len(thresholds), np.int64)
        try:
            for (words, open), (letters, order, run, tickets) in zip(self._targets, self._plans[place], strict=True):
                while tickets[0] * run < len(order) and not self._stopped:
                    found = slices.scan(
                        words.planes, words.blocks, words.keys, words.lengths, open,
                        letters, group.text, group.places, self._over, order, run, tickets, heaps, thresholds, counts,
                    )  # fmt: skip
                    if len(found):
                        self._listed.append(found.copy())
        except BaseException:
            self._stopped = True
            raise
        return heaps, counts


class LCSMeasure(Measure):
    def prepare(self, queries: list[Any]) -> list[_Query]:
        if not self.snapshot.settings.symbolic:
            queries = subsequence.spell(np.array(queries, np.float64), self.snapshot.settings)
        return [_Query(query, {}) for query in queries]

    def screen(self, selections: list[Selection], queries: list[_Query], shortlist: Shortlist) -> None:
        longest = max(len(query.symbols) for query in queries)
        targets = [self._target(selection, longest) for selection in selections]
        scan = _Scan(_groups([query.symbols for query in queries]), targets, OVER.index(self.metric.over), shortlist)
        found, shortlist.stages["lengths"] = scan.run()
        exact = found[:, 0] >= 0
        for number, key, distance in found[exact].tolist():
            queries[int(number)].known[key] = distance
        found[:, 0] = np.where(exact, found[:, 0], -1 - found[:, 0])
        shortlist.found.append(found)

    def _target(self, selection: Selection, query_length: int) -> _Target:
        connection, settings = self.snapshot.connection, self.snapshot.settings
        longest = int(symbols.word_lengths(selection.length_range()[1], settings, len(self.channels)))
        if query_length * longest > limits.TABLE_CELLS:
            [row] = stored_rows.fetch(connection, [int(selection.keys()[selection.lengths().argmax()])])
            way = "shorten the query, or leave that sequence out with where="
            subsequence.check_table(query_length, longest, f"the sequence {row.id!r}", way)
        words = selection.part(connection, _recipe(self.channels))
        return _Target(words, selection.memo(words, lambda: words.open(selection.mask)))

    def distances(self, query: _Query, rows: list[Row]) -> np.ndarray:
        if unknown := [row for row in rows if row.key not in query.known]:
            found = self._compare(query.symbols, unknown).tolist()
            query.known.update(zip([row.key for row in unknown], found, strict=True))
        return np.array([query.known.pop(row.key) for row in rows])

    def _symbols(self, row: Row) -> Symbols:
        connection, settings = self.snapshot.connection, self.snapshot.settings
        if settings.symbolic:
            return samples.read(connection, row, timed=False)[0]
        [row] = stored_rows.fetch(connection, [row.key], words=True)
        return symbols.of_channels(contents.word(self.snapshot, row), self.channels, settings)

    def _shares(self, query: Symbols, rows: list[Row]) -> Iterator[list[Symbols]]:
        share, held = [], 0
        for place, row in enumerate(rows, 1):
            share.append(self._symbols(row))
            held += len(share[-1])
            if place == len(rows) or held >= min(SHARE_SYMBOLS, SHARE_CELLS // (len(query) + 1)):
                yield share
                share, held = [], 0

    def _compare(self, query: Symbols, rows: list[Row]) -> np.ndarray:
        """Distances to rows one by one. Only as many are in memory as keep the threads busy."""
        shares, found = self._shares(query, rows), []
        while some := list(islice(shares, 4 * threads.count())):
            found += threads.each(lambda share: subsequence.distances(query, share, self.metric.over), some)
        return np.concatenate(found)
