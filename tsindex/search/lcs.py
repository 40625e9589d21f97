"""LCS over words and symbols: a scan of every block whose lengths allow a match gives exact distances."""

from functools import lru_cache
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
ITEM_CELLS, ITEM_SYMBOLS = 1 << 26, 1 << 22  # rows that are compared one by one go to a thread in such shares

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
        padded: list[int] = []
        places = []
        for number in numbers:
            query = queries[number]
            places.append((number, len(padded), len(query)))
            padded += [-1] * (-len(query) % slices.STRIP)
            padded += map(self.numbering.__getitem__, query)
        self.text = (np.array(padded, np.int64) + 1) * slices.SHEET
        self.places = np.array(places, np.int64)
        self.length, self.total = places[len(places) // 2][2], len(padded) + 1

    def plan(self, words: Words) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
        """For one segment: the letters' numbers, the blocks from the nearest length on, blocks a ticket, tickets."""
        letters = np.array([-1, *(words.numbers.get(letter, -1) for letter in self.numbering)], np.int64)
        order = words.mixed[np.abs(words.longest[words.mixed] - self.length).argsort(kind="stable")]
        run = 1 + min(TICKET_BLOCKS // len(self.numbers), TICKET_CELLS // (self.total * words.widest))
        return letters, order, run, np.zeros(1, np.int64)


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


class LCSMeasure(Measure):
    needs_words = True

    def prepare(self, queries: list[Any]) -> list[_Query]:
        if not self.snapshot.settings.symbolic:
            queries = subsequence.spell(np.array(queries, np.float64), self.snapshot.settings)
        return [_Query(query, {}) for query in queries]

    def screen(self, selections: list[Selection], queries: list[_Query], shortlist: Shortlist) -> None:
        groups, over = _groups([query.symbols for query in queries]), OVER.index(self.metric.over)
        targets = [self._target(selection, int(groups[0].places[0, 2])) for selection in selections]
        cells = sum(len(words.planes) for words, _ in targets) * slices.STRIP * sum(group.total for group in groups)
        workers = min(threads.count(), 1 + cells // THREAD_CELLS)
        plans = [[group.plan(words) for words, _ in targets] for group in groups]
        stopped = False

        def work(place: int) -> np.ndarray:
            nonlocal stopped
            group, counts = groups[place % len(groups)], np.zeros(len(queries), np.int64)
            heaps = np.full((len(group.numbers), shortlist.k, 2), np.inf)
            try:
                for (words, open), (letters, order, run, tickets) in zip(
                    targets, plans[place % len(groups)], strict=True
                ):
                    while tickets[0] * run < len(order) and not stopped:
                        found = slices.scan(
                            words.planes, words.blocks, words.keys, words.lengths, open,
                            letters, group.text, group.places, over,
                            order, run, tickets, heaps, shortlist.thresholds, counts,
                        )  # fmt: skip
                        if len(found):
                            shortlist.found.append(found)
            except BaseException:
                stopped = True
                raise
            for number, heap in zip(group.numbers, heaps.tolist(), strict=True):
                queries[number].known.update(heap)
            best = np.empty((*heaps.shape[:2], 3))
            best[:, :, 0], best[:, :, 1:] = group.places[:, :1], heaps
            shortlist.found.append(best[heaps[:, :, 0] < np.inf])
            return counts

        # With fewer groups than threads, several threads draw one group's tickets.
        items = range(len(groups) * -(-workers // len(groups)))
        counts, *others = threads.each(work, items) if workers > 1 else map(work, items)
        shortlist.stages["lengths"] = sum(others, counts)

    def _target(self, selection: Selection, query_length: int) -> _Target:
        connection, settings = self.snapshot.connection, self.snapshot.settings
        longest = int(symbols.word_lengths(selection.length_range()[1], settings, len(self.channels)))
        if query_length * longest > limits.TABLE_CELLS:
            [row] = stored_rows.fetch(connection, [int(selection.keys()[selection.lengths().argmax()])])
            way = "shorten the query, or leave that sequence out with where="
            subsequence.check_table(query_length, longest, f"the sequence {row.id!r}", way)
        words = selection.part(connection, _recipe(self.channels))
        return _Target(words, selection.memo(words, lambda: words.open(selection.mask)))

    def _symbols(self, row: Row) -> Symbols:
        settings = self.snapshot.settings
        if row.dtype == "tokens":
            return samples.read(self.snapshot.connection, row, timed=False)[0]
        return symbols.of_channels(contents.word(self.snapshot, row), self.channels, settings)

    def distances(self, query: _Query, rows: list[Row]) -> np.ndarray:
        if unknown := [row for row in rows if row.key not in query.known]:
            found = self._compare(query.symbols, unknown).tolist()
            query.known.update(zip([row.key for row in unknown], found, strict=True))
        return np.array([query.known.pop(row.key) for row in rows])

    def _compare(self, query: Symbols, rows: list[Row]) -> np.ndarray:
        found: list[np.ndarray] = []
        shares: list[list[Symbols]] = [[]]
        held = 0
        for place, row in enumerate(rows, 1):
            shares[-1].append(self._symbols(row))
            held += len(shares[-1][-1])
            if place == len(rows) or held >= min(ITEM_SYMBOLS, ITEM_CELLS // (len(query) + 1)):
                if place == len(rows) or len(shares) == 2 * threads.count():
                    found += threads.each(lambda some: subsequence.distances(query, some, self.metric.over), shares)
                    shares = []
                shares.append([])
                held = 0
        return np.concatenate(found)
