"""Longest common subsequences of given strings and token lists: how long they are, and where they lie."""

from itertools import accumulate
from typing import Any

import numpy as np

from tsindex import forms, limits
from tsindex.errors import InputError
from tsindex.kernels import subsequence, threads
from tsindex.matches import Excerpt, Question
from tsindex.settings import Settings
from tsindex.symbols import Numbering, Symbols

CALL_CELLS = 1 << 32  # of one kernel call
TRACED_CELLS = 1 << 18  # a table up to this size is kept whole


def check_table(first: int, second: int, owner: str, way: str) -> None:
    """Refuse to compare sequences of these lengths if their table is past the limit."""
    if first * second > limits.TABLE_CELLS:
        raise InputError(
            f"the query has {first:,} symbols and {owner} has {second:,}, so that their LCS table has "
            f"{first * second:,} cells, and the limit is {limits.TABLE_CELLS:,}; {way}"
        )


def _gains(pattern: np.ndarray, text: np.ndarray, starts: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """For each symbol of the sequences in `text`, 1 if it makes their LCS with `pattern` longer."""
    gains = np.zeros(len(text), np.uint8)
    for span in threads.spans(len(pattern), max(64 * subsequence.WORDS, CALL_CELLS // (len(text) + 1))):
        subsequence.advance(pattern[span], text, starts, gains, masks)
    return gains


def distances(query: Symbols, others: list[Symbols], over: str) -> np.ndarray:
    """The LCS distance from `query` to each of `others`."""
    numbering = Numbering()
    numbers = numbering.encode([query, *others])
    starts = np.array([0, *accumulate(map(len, others))], np.int64)
    masks = np.zeros((len(numbering), subsequence.WORDS), np.uint64)
    gains, found = _gains(numbers[: len(query)], numbers[len(query) :], starts, masks), np.empty(len(others))
    subsequence.distances(gains, starts, len(query), subsequence.OVER.index(over), found)
    return found


def aligned_pairs(a: Symbols, b: Symbols) -> np.ndarray:
    """The offsets in `a` and in `b` of one longest common subsequence, as ascending (L, 2) int64.

    Halving the table (Hirschberg) keeps memory in proportion to the lengths.
    """
    check_table(len(a), len(b), "the match", "align shorter pieces")
    numbering = Numbering()
    sides = numbering.encode([a]), numbering.encode([b])
    masks = np.zeros((len(numbering), subsequence.WORDS), np.uint64)

    def prefix_lengths(pattern: np.ndarray, text: np.ndarray) -> np.ndarray:
        gains = _gains(pattern.copy(), text.copy(), np.array([0, len(text)], np.int64), masks)
        return np.append(0, np.cumsum(gains, dtype=np.int64))

    def align(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(first) < len(second):
            return align(second, first)[:, ::-1]
        if not len(second):
            return np.empty((0, 2), np.int64)
        if len(first) * len(second) <= TRACED_CELLS:
            return subsequence.trace(first, second)
        half = len(first) // 2
        before, after = prefix_lengths(first[:half], second), prefix_lengths(first[half:][::-1], second[::-1])
        cut = int((before + after[::-1]).argmax())
        rest = align(first[half:], second[cut:]) + np.array([half, cut])
        return np.concatenate([align(first[:half], second[:cut]), rest])

    return np.ascontiguousarray(align(*sides))


def spell(stack: np.ndarray, settings: Settings) -> list[Any]:
    """The words of (sequences, time, channels) numbers."""
    return forms.words(forms.condition(stack, settings.length, True), settings)


def words_of(question: Question, excerpt: Excerpt) -> tuple[Symbols, Symbols]:
    """What LCS compares of a query and of stored values: their symbols, or the words of the query's channels."""
    query, stored = question.values, excerpt.values
    if isinstance(query, np.ndarray) and isinstance(stored, np.ndarray):
        chosen = stored.reshape(len(stored), -1)[:, list(question.channels)]
        return spell(query[None], question.settings)[0], spell(chosen[None], question.settings)[0]
    return query, stored  # type: ignore[return-value]
