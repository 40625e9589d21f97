"""The bit-sliced LCS scan over the words of some segments, which gives exact LCS distances."""

from functools import lru_cache

import numpy as np

from tsindex.kernels import threads
from tsindex.kernels.lcs.bitsliced import STRIPE, STRIPE_LIMBS, BlockQueue, QueryGroup, SlicedWords, scan_words
from tsindex.represent import symbols
from tsindex.represent.symbols import Symbols
from tsindex.search.candidates import Candidates
from tsindex.search.metrics import lcs_exact
from tsindex.search.metrics.base import Context
from tsindex.segments.segment import Selection
from tsindex.segments.words import Words, WordsSpec
from tsindex.store import rows

# Queries that pass over a block together share its match bits: at most this many, so long and so varied.
GROUP_QUERIES, GROUP_LENGTH, GROUP_LETTERS = 64, 4096, 64
CELL_COST = 1.0  # nanoseconds for one cell of the tables of a whole block
MAX_RUN_BLOCKS, MAX_RUN_CELLS = 15, 1 << 14  # that a thread takes from the queue at a time, beyond one block

_spec = lru_cache(64)(WordsSpec)


class _Group:
    """Queries of like length, in the form that the kernel takes."""

    def __init__(self, numbers: list[int], queries: list[Symbols]) -> None:
        self.numbering = symbols.Numbering()
        members, self.total_length = [], 0
        for number in numbers:
            length = len(queries[number])
            members.append((number, self.total_length, length))
            self.total_length += length + -length % STRIPE
        self.members, self.median_length = np.array(members, np.int64), members[len(members) // 2][2]
        text = np.full(self.total_length, -1, np.int64)
        for number, start, length in members:
            text[start + -length % STRIPE :][:length] = self.numbering.encode([queries[number]])
        self.text = (text + 1) * STRIPE_LIMBS

    def for_segment(self, words: Words, over: int) -> tuple[QueryGroup, BlockQueue]:
        letters = np.array([-1, *(words.numbers.get(letter, -1) for letter in self.numbering)], np.int64)
        block_cells = 1 + self.total_length * words.widest
        run_length = 1 + min(MAX_RUN_BLOCKS // len(self.members), MAX_RUN_CELLS // block_cells)
        queue = BlockQueue(words.order(self.median_length), run_length, np.zeros(1, np.int64))
        return QueryGroup(letters, self.text, self.members, over), queue


def _groups(queries: list[Symbols]) -> list[_Group]:
    most = min(GROUP_QUERIES, -(-len(queries) // threads.count()))
    groups: list[list[int]] = []
    letters: set = set()
    length = 0
    for number in sorted(range(len(queries)), key=lambda number: -len(queries[number])):
        letters.update(queries[number])
        length += len(queries[number])
        if not groups or len(groups[-1]) == most or length > GROUP_LENGTH or len(letters) > GROUP_LETTERS:
            groups.append([])
            letters, length = set(queries[number]), len(queries[number])
        groups[-1].append(number)
    return [_Group(numbers, queries) for numbers in groups]


def check_sizes(context: Context, selections: list[Selection], queries: np.ndarray, max_cells: int) -> None:
    """Refuse before any work if some pair's table would be past a limit."""
    snapshot, channels = context
    query_length = max(map(len, queries))
    for selection in selections:
        longest = int(symbols.word_lengths(selection.length_range()[1], snapshot.settings, len(channels)))
        if query_length * longest > max_cells:
            [row] = rows.fetch(snapshot.connection, [int(selection.keys()[selection.lengths().argmax()])])
            remedy = "shorten the query, or leave that sequence out with where="
            lcs_exact.check_table(query_length, longest, f"the sequence {row.id!r}", remedy, max_cells)


def _sliced(context: Context, selection: Selection) -> tuple[Words, SlicedWords]:
    snapshot, spec = context.snapshot, _spec(context.channels)
    words = snapshot.part(selection, spec)
    allowed = snapshot.for_selection(selection, spec.name, words.token, lambda: words.allowed(selection.mask))
    return words, SlicedWords(words.planes, words.blocks, words.keys, words.lengths, allowed)


def scan(context: Context, selections: list[Selection], queries: list[Symbols], over: int, found: Candidates) -> None:
    """`Metric.scan` for the distance that `over` stands for in `bitparallel.distance`."""
    segments = [_sliced(context, selection) for selection in selections]
    groups = _groups(queries)
    plans = [[(sliced, *group.for_segment(words, over)) for words, sliced in segments] for group in groups]

    def work(plan: list[tuple[SlicedWords, QueryGroup, BlockQueue]]) -> np.ndarray:
        top, counts = found.heaps.mine(), np.zeros(len(queries), np.int64)
        for sliced, group, queue in plan:
            while queue.next_run[0] * queue.run_length < len(queue.blocks):
                threads.check_cancelled()
                candidates = scan_words(sliced, group, queue, top, counts)
                if len(candidates):
                    found.batches.append(candidates.copy())  # without the spare room behind it
        return counts

    columns = STRIPE * sum(len(words.planes) for words, _ in segments)
    cost = CELL_COST * columns * sum(group.total_length for group in groups)
    # Where there are fewer groups than threads, several threads take blocks from one group's queues.
    counts = threads.run(work, plans * -(-threads.count_for(cost) // len(groups)), cost)
    found.count_stage("lengths", sum(counts[1:], counts[0]))
