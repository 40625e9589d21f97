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
TICKET_CELLS = 1 << 14
ITEM_CELLS, ITEM_SYMBOLS = 1 << 26, 1 << 22  # rows that are compared one by one go to a thread in such shares

_recipe = lru_cache(64)(WordsRecipe)


class _Target(NamedTuple):
    words: Words
    open: np.ndarray


class _Group:
    """Queries of like length, in the form that `slices.scan` takes."""

    def __init__(self, numbers: list[int], queries: list[Symbols]) -> None:
        self.numbers, self.numbering = numbers, symbols.Numbering()
        padded: list[int] = []
        places, end = [], 0
        for number in numbers:
            query = queries[number]
            padded += [-1] * (-len(query) % slices.STRIP)
            padded += map(self.numbering.__getitem__, query)
            places.append((number, end := len(padded), len(query)))
        self.text = (np.array(padded, np.int64) + 1) * slices.SHEET
        self.places = np.array(places, np.int64)
        self.length, self.total = places[len(places) // 2][2], end + 1

    def plan(self, words: Words) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
        """For one segment: the letters' numbers, the blocks from the nearest length on, blocks a ticket, tickets."""
        letters = np.array([-1, *(words.numbers.get(letter, -1) for letter in self.numbering)], np.int64)
        order = np.abs(words.longest - self.length).argsort(kind="stable")
        return letters, order, 1 + TICKET_CELLS // (self.total * words.widest), np.zeros(1, np.int64)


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

    def prepare(self, queries: list[Any]) -> list[Symbols]:
        settings = self.snapshot.settings
        if settings.symbolic:
            return queries
        return subsequence.spell(queries[0][None] if len(queries) == 1 else np.array(queries, np.float64), settings)

    def screen(self, selections: list[Selection], queries: list[Symbols], shortlist: Shortlist) -> None:
        targets = [self._target(selection, max(map(len, queries))) for selection in selections]
        groups, over = _groups(queries), OVER.index(self.metric.over)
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

    def distances(self, query: Symbols, rows: list[Row]) -> np.ndarray:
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
        return found[0] if len(found) == 1 else np.concatenate(found)
