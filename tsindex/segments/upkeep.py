"""Keeping the segments in step with a write: tombstones, the tail, and merging."""

from array import array
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from tsindex.segments.fields import FieldsRecipe
from tsindex.segments.recipes import Recipe, Source, build
from tsindex.segments.snapshot import Generation
from tsindex.segments.words import WordsRecipe
from tsindex.settings import Settings
from tsindex.store import parts
from tsindex.store.connection import Connection
from tsindex.store.rows import Row
from tsindex.store.samples import CHUNK_VALUES
from tsindex.store.state import Ledger, Listing, Manifest

TAIL_ROWS = 256  # so many rows outside any segment become one
CAPACITY = 1 << 26  # the weight of the largest segment; building it takes about five bytes for each
GROWTH = 8  # a segment joins a merge unless it outweighs what is being merged by this factor
DEAD_SHARE = 0.25  # a segment with more dead rows than this is rebuilt


def stored_recipes(settings: Settings, lengths: np.ndarray) -> list[Recipe]:
    """The parts that a new segment keeps in the file. Others are built in memory when a query needs them."""
    from tsindex.segments.codes import CodesRecipe

    recipes: list[Recipe] = [FieldsRecipe(), WordsRecipe(tuple(range(settings.channels)))]
    if not settings.symbolic:
        distinct, counts = np.unique(lengths, return_counts=True)
        codes = CodesRecipe(settings.length or int(distinct[counts.argmax()]), tuple(range(settings.channels)))
        if codes.is_possible and (settings.length or 2 * counts.max() > len(lengths)):
            recipes.append(codes)
    return recipes


def _weights(settings: Settings, lengths: np.ndarray) -> np.ndarray:
    compared = np.full_like(lengths, settings.length) if settings.length else lengths
    return np.clip(compared * settings.channels, 64, CHUNK_VALUES)


class Upkeep:
    """Collects the rows that a transaction adds and removes, and at its end writes the segments."""

    def __init__(self, connection: Connection, generation: Generation | None) -> None:
        """Without a generation, start from no segments at all."""
        self._connection, self._generation = connection, generation
        self._listings = list(generation.manifest.segments) if generation else []
        self._masks: dict[int, np.ndarray] = {}  # of the segments that lose rows
        # Rows outside any segment. A key's last entry counts, and a length of 0 means removed.
        self._keys, self._lengths = array("q"), array("q")
        if generation and generation.manifest.tail:
            self.add(*map(list, zip(*generation.manifest.tail, strict=True)))
        self._removed = array("q")

    def add(self, keys: list[int], lengths: list[int]) -> None:
        self._keys.extend(keys)
        self._lengths.extend(lengths)

    def absorb(self, ledger: Ledger, batches: Iterator[list[Row]], known: tuple[int, int] | None) -> None:
        """Take in new rows while they are being stored.

        `known` is their number and their one length, where their keys follow each other and their batches
        are equally large. If they fill segments of their own, those are built at once.
        """
        first = next(batches, [])
        batches = chain([first], batches)
        weight = known[0] * int(_weights(ledger.settings, np.array(known[1]))) if known else 0
        if known and weight > CAPACITY // 2:
            (count, length), size = known, len(first)
            share = -(-count // size // -(-weight // CAPACITY))  # batches to a segment
            for start in range(0, count, share * size):
                keys = first[0].key + np.arange(start, min(count, start + share * size))
                self._listings.append(self._write(ledger, keys, np.full_like(keys, length), islice(batches, share)))
        for rows in batches:
            self.add([row[0] for row in rows], [row[3] for row in rows])

    def remove(self, keys: list[int]) -> None:
        self._removed.extend(keys)
        self.add(keys, [0] * len(keys))

    def _fresh(self) -> np.ndarray:
        """The rows outside any segment: (2, rows), keys above lengths."""
        fresh = np.array([self._keys, self._lengths], np.int64)
        if (np.diff(fresh[0]) <= 0).any():
            fresh = fresh[:, ::-1][:, np.unique(fresh[0, ::-1], return_index=True)[1]]
        return fresh[:, fresh[1] > 0]

    def _bury(self) -> None:
        removed = np.array(self._removed, np.int64)
        for place, listing in enumerate(self._listings if len(removed) else []):
            assert self._generation
            alive = self._generation.selection(self._connection, listing)
            keys = alive.segment.keys
            positions = np.searchsorted(keys, removed).clip(max=len(keys) - 1)
            mask = np.ones(len(keys), np.bool_) if alive.mask is None else alive.mask.copy()
            mask[positions[keys[positions] == removed]] = False
            if (count := int(np.count_nonzero(mask))) < alive.count:
                self._masks[listing.number] = mask
                self._listings[place] = listing._replace(dead=listing.rows - count)

    def _dissolve(self, listing: Listing) -> np.ndarray:
        """Drop a segment, and return its live rows as (2, rows)."""
        assert self._generation
        [committed] = (line for line in self._generation.manifest.segments if line.number == listing.number)
        alive = self._generation.selection(self._connection, committed)
        mask = self._masks.pop(listing.number, alive.mask)
        self._listings.remove(listing)
        parts.delete(self._connection, listing.number)
        rows = np.array([alive.segment.keys, alive.segment.lengths])
        return rows if mask is None else rows[:, mask]

    def finish(self, ledger: Ledger, compact: bool = False) -> Manifest:
        """Write what has changed. `compact` leaves no dead row, and as few segments as fit."""
        self._bury()
        settings = ledger.settings
        loose = [self._fresh()]
        for listing in list(self._listings):
            if listing.dead > DEAD_SHARE * listing.rows or (
                compact and (listing.dead or listing.weight < CAPACITY // 2)
            ):
                loose.append(self._dissolve(listing))
        flush = sum(rows.shape[1] for rows in loose) >= (1 if compact else TAIL_ROWS)
        if flush:
            weight = sum(int(_weights(settings, rows[1]).sum()) for rows in loose)
            for listing in sorted(self._listings, key=lambda listing: listing.weight):
                if listing.weight <= GROWTH * weight and listing.weight + weight <= CAPACITY:
                    weight += listing.weight
                    loose.append(self._dissolve(listing))
        for number, mask in self._masks.items():
            parts.write(self._connection, number, "alive", {"bits": np.packbits(mask)})
        keys, lengths = rows = np.concatenate(loose, axis=1)
        rows[:] = rows[:, np.argsort(keys, kind="stable")]
        if not flush:
            return Manifest(self._listings, list(zip(keys.tolist(), lengths.tolist(), strict=True)))
        running = np.cumsum(_weights(settings, lengths))
        count = -(-int(running[-1]) // CAPACITY)
        cuts = np.searchsorted(running, running[-1] * np.arange(1, count) // count, side="right")
        for some in np.split(rows, cuts, axis=1):
            if some.size:
                self._listings.append(self._write(ledger, some[0].copy(), some[1].copy()))
        return Manifest(self._listings, [])

    def _write(
        self, ledger: Ledger, keys: np.ndarray, lengths: np.ndarray, batches: Iterator[list[Row]] | None = None
    ) -> Listing:
        number, settings = ledger.next_segment, ledger.settings
        ledger.next_segment += 1
        recipes = stored_recipes(settings, lengths)
        parts.write(self._connection, number, "rows", {"keys": keys, "lengths": lengths})
        source = Source(self._connection, settings, keys, lengths, np.arange(len(keys)))
        for recipe, arrays in zip(recipes, build(source, recipes, batches), strict=True):
            parts.write(self._connection, number, recipe.name, arrays)
        weight = int(_weights(settings, lengths).sum())
        return Listing(number, len(keys), 0, weight, [recipe.name for recipe in recipes])
