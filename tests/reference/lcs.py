"""Longest common subsequences from the textbook's table."""

import numpy as np


def common(first, second):
    """The length of the LCS, a row of the table at a time."""
    numbers = {}
    others = np.array([numbers.setdefault(symbol, len(numbers)) for symbol in second])
    row = np.zeros(len(second) + 1, np.int64)
    for symbol in first:
        row[1:] = np.maximum.accumulate(np.maximum(row[1:], row[:-1] + (others == numbers.get(symbol, -1))))
    return int(row[-1])


def distance(first, second, over="max"):
    lengths = len(first), len(second)
    if not all(lengths):
        return float(any(lengths))
    whole = {"max": max(lengths), "mean": sum(lengths) / 2, "min": min(lengths)}[over]
    return (whole - common(first, second)) / whole


def nearest(query, sequences, k=10, over="max", max_distance=None):
    """(id, distance) pairs from a dict in the order of adding."""
    ranked = sorted(((id, distance(query, values, over)) for id, values in sequences.items()), key=lambda pair: pair[1])
    return [pair for pair in ranked if max_distance is None or pair[1] <= max_distance][:k]


def windows(query, sequences, k=10, exclusion=None, max_distance=None):
    """(id, offset, distance) of the best window, then of the best that is not within `exclusion` of it, and so on."""
    length = len(query)
    exclusion = length - 1 if exclusion is None else exclusion
    every = [
        (id, offset, distance(query, values[offset : offset + length]))
        for id, values in sequences.items()
        for offset in range(len(values) - length + 1)
    ]
    taken = []
    for id, offset, away in sorted(every, key=lambda window: window[2]):
        if len(taken) == k or (max_distance is not None and away > max_distance):
            break
        if all(id != other or abs(offset - at) > exclusion for other, at, _ in taken):
            taken.append((id, offset, away))
    return taken
