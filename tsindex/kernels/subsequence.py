"""The longest common subsequence of two sequences of small whole numbers."""

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel

WORDS = 4  # machine words whose additions overlap in one pass
OVER = ("max", "mean", "min")


@inner_kernel
def whole(first: int, second: int, over: int) -> float:
    """What the LCS of two lengths is a share of, for a place in OVER."""
    return (first + second) / 2 if over == 1 else float(max(first, second) if over == 0 else min(first, second))


@inner_kernel
def distance(common: int, first: int, second: int, over: int) -> float:
    """An empty word is at 0 from another, and at 1 from the rest."""
    if first == 0 or second == 0:
        return 0.0 if first == second else 1.0
    return (whole(first, second, over) - common) / whole(first, second, over)


@kernel
def advance(piece: np.ndarray, text: np.ndarray, starts: np.ndarray, gains: np.ndarray, masks: np.ndarray) -> None:
    """Take in the next `piece` of a pattern, against each of the sequences that `starts` cuts `text` into.

    `gains[j]` starts at 0, and is 1 where text[j] makes the LCS with the pattern so far longer. It is the carry
    of the bit-parallel recurrence (Allison and Dix; Hyyrö). `masks` is (symbols, WORDS) uint64 zeros, and stays so.
    """
    flat = np.empty(WORDS, np.uint64)  # a bit is set where the LCS does not grow along the pattern
    for first in range(0, len(piece), 64 * WORDS):
        size = min(64 * WORDS, len(piece) - first)
        for place in range(size):
            masks[piece[first + place], place >> 6] |= np.uint64(1) << np.uint64(place & 63)
        for row in range(len(starts) - 1):
            for word in range(WORDS):
                flat[word] = ~np.uint64(0)
            for column in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                symbol, carry = text[column], np.uint64(gains[column])
                for word in range(WORDS):
                    before = flat[word]
                    matched = before & masks[symbol, word]
                    summed = before + matched + carry
                    carry = (matched | (before & ~summed)) >> np.uint64(63)
                    flat[word] = summed | (before ^ matched)
                gains[column] = carry
        for place in range(size):
            masks[piece[first + place], place >> 6] = 0


@kernel
def distances(gains: np.ndarray, starts: np.ndarray, length: int, over: int, out: np.ndarray) -> None:
    """From what `advance` left for a pattern of `length`, the distance of each sequence."""
    for row in range(len(out)):
        common = 0
        for column in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            common += gains[column]
        out[row] = distance(common, length, starts[row + 1] - starts[row], over)


@kernel
def trace(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (L, 2) offsets of one longest common subsequence, from the whole table."""
    ahead = np.zeros((len(first) + 1, len(second) + 1), np.int32)  # the LCS of what follows each pair of offsets
    for row in range(len(first) - 1, -1, -1):
        for column in range(len(second) - 1, -1, -1):
            diagonal = ahead[row + 1, column + 1] + (first[row] == second[column])
            ahead[row, column] = max(diagonal, ahead[row + 1, column], ahead[row, column + 1])
    pairs = np.empty((np.int64(ahead[0, 0]), 2), np.int64)
    row = column = found = 0
    while found < len(pairs):
        if first[row] == second[column]:
            pairs[found, 0], pairs[found, 1] = row, column
            row, column, found = row + 1, column + 1, found + 1
        elif ahead[row + 1, column] == ahead[row, column]:
            row += 1
        else:
            column += 1
    return pairs
