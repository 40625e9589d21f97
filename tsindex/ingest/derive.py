"""The words and points that rows store beside their values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tsindex import forms
from tsindex.settings import Settings
from tsindex.store import samples
from tsindex.store.connection import Connection
from tsindex.store.rows import Row

FIT_BATCHES = 16  # a learned alphabet is fitted on so many of the first batches

Derived = tuple[list[Any], list[Any]]  # words, and points as bytes


def _stacks(values: Any) -> Iterator[tuple[list[int], np.ndarray]]:
    groups: dict[int, list[int]] = {}
    if isinstance(values, np.ndarray):
        yield list(range(len(values))), values.reshape(*values.shape[:2], -1)
        return
    for place, sequence in enumerate(values):
        groups.setdefault(len(sequence), []).append(place)
    for length, places in groups.items():
        members = [values[place].reshape(length, -1) for place in places]
        yield places, np.array(members, np.float64) if len(members) > 1 else members[0][None]


def _describe(count: int, stacks: Iterable[tuple[list[int], np.ndarray]], settings: Settings) -> Derived:
    words: list[Any] = [None] * count
    points = words.copy()
    for places, stack in stacks:
        spelled, found = forms.describe(stack, settings)
        packed = map(bytearray, found.view(f"V{found[0].nbytes}").ravel().tolist())
        for place, word, point in zip(places, spelled, packed, strict=True):
            words[place], points[place] = word, point
    return words, points


def derive(values: Any, settings: Settings) -> Derived:
    """For a batch's values. A long symbolic sequence is its own word, and does not store it twice."""
    if settings.symbolic:
        short = samples.chunk_length(None)
        return [forms.symbol_string(one) if len(one) <= short else None for one in values], [None] * len(values)
    return _describe(len(values), _stacks(values), settings)


def derive_stored(connection: Connection, rows: list[Row], settings: Settings) -> Derived:
    if settings.symbolic:
        return derive([samples.read(connection, row, timed=False)[0] for row in rows], settings)
    return _describe(len(rows), samples.stacks(connection, rows), settings)


def derive_long(connection: Connection, row: Row, settings: Settings) -> tuple[str, bytes | None]:
    """The word and point of a row that stores none."""
    if settings.symbolic:
        return forms.symbol_string(samples.read(connection, row, timed=False)[0]), None
    [word], [point] = derive_stored(connection, [row], settings)
    return word, point


def needs_fitting(settings: Settings) -> bool:
    return settings.words["type"] == "shapes" and settings.words["centroids"] is None


def fit_alphabet(settings: Settings, values: list[Any]) -> Settings:
    """The settings with their Shapes fitted to these sequences."""
    if settings.symbolic or not values:
        return settings
    series = [
        channel
        for _, stack in _stacks(values)
        for row in forms.condition(stack, settings.length, True)
        for channel in row
    ]
    return replace(settings, words=settings.alphabet.fit(series).state())
