"""Keeping the segments in step with a write: deletes, the tail, and merges."""

from array import array
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from tsindex.segments import merge_policy
from tsindex.segments.fields import FieldsSpec, IdsSpec
from tsindex.segments.parts import PartSpec, SegmentRows, build
from tsindex.segments.reader import Commit
from tsindex.segments.words import WordsSpec
from tsindex.settings import Settings
from tsindex.store import parts
from tsindex.store.connection import Connection
from tsindex.store.meta import IndexMeta, Manifest, SegmentInfo
from tsindex.store.rows import Row

MIN_PAA_WEIGHT = 1 << 24  # a lighter segment is read whole in 0.2 s, and stores no frame means


def stored_specs(settings: Settings, lengths: np.ndarray) -> list[PartSpec]:
    """The parts that a new segment keeps in the file. Others are built in memory when a query needs them."""
    from tsindex.kernels.int16.series import FRAME
    from tsindex.segments.paa import PaaSpec
    from tsindex.segments.points import PointsSpec
    from tsindex.segments.quantized import QuantizedSpec

    channels = tuple(range(settings.channels))
    specs: list[PartSpec] = [FieldsSpec(), IdsSpec(), WordsSpec(channels)]
    if not settings.symbolic:
        distinct, counts = np.unique(lengths, return_counts=True)
        quantized = QuantizedSpec(settings.length or int(distinct[counts.argmax()]), channels)
        if quantized.is_possible and (settings.length or 2 * counts.max() > len(lengths)):
            specs += [quantized, PointsSpec()]
            if quantized.length >= FRAME and merge_policy.weights(settings, lengths).sum() >= MIN_PAA_WEIGHT:
                specs.append(PaaSpec(quantized.length, channels))
    return specs


class SegmentWriter:
    """Collects the rows that a transaction adds and removes, and at its end writes the segments.

    Sets of rows pass between its methods as (2, rows) int64: the keys, and below them the lengths.
    """

    def __init__(self, connection: Connection, commit: Commit | None) -> None:
        """Without a commit, start from no segments at all."""
        self._connection, self._commit = connection, commit
        self._segments = list(commit.manifest.segments) if commit else []
        self._live_masks: dict[int, np.ndarray] = {}  # of the segments that lose rows, by number
        # Rows outside any segment. A key's last entry counts, and a length of 0 means removed.
        self._keys, self._lengths = array("q"), array("q")
        if commit and commit.manifest.tail:
            self.add(*map(list, zip(*commit.manifest.tail, strict=True)))
        self._removed = array("q")

    def add(self, keys: list[int], lengths: list[int]) -> None:
        self._keys.extend(keys)
        self._lengths.extend(lengths)

    def add_batches(self, meta: IndexMeta, batches: Iterator[list[Row]], shape: tuple[int, int] | None) -> None:
        """Take in new rows while they are being stored.

        `shape` is their number and their one length, where their keys follow each other and their batches
        are equally large. If they fill segments of their own, those are built at once, without reading them back.
        """
        first = next(batches, [])
        batches = chain([first], batches)
        if shape and len(first) < shape[0]:
            count, length = shape
            weight = count * int(merge_policy.weights(meta.settings, np.array(length)))
            if merge_policy.fills_a_segment(weight):
                batch_count = -(-count // len(first))
                per_segment = -(-batch_count // merge_policy.segment_count(weight))
                for start in range(0, count, per_segment * len(first)):
                    keys = first[0].key + np.arange(start, min(count, start + per_segment * len(first)))
                    self._write(meta, keys, np.full_like(keys, length), islice(batches, per_segment))
        for rows in batches:
            self.add([row.key for row in rows], [row.length for row in rows])

    def remove(self, keys: list[int]) -> None:
        self._removed.extend(keys)
        self.add(keys, [0] * len(keys))

    def _unindexed_rows(self) -> np.ndarray:
        rows = np.array([self._keys, self._lengths], np.int64)
        if not self._removed:
            return rows
        latest_first = rows[:, ::-1]
        rows = latest_first[:, np.unique(latest_first[0], return_index=True)[1]]
        return rows[:, rows[1] > 0]

    def _apply_deletes(self) -> None:
        removed = np.array(self._removed, np.int64)
        committed = self._commit.manifest.segments if self._commit and len(removed) else []
        for index, info in enumerate(committed):
            assert self._commit
            live = self._commit.live_rows(self._connection, info)
            keys = live.segment.keys
            positions = np.searchsorted(keys, removed).clip(max=len(keys) - 1)
            mask = np.ones(len(keys), np.bool_) if live.mask is None else live.mask.copy()
            mask[positions[keys[positions] == removed]] = False
            count = int(np.count_nonzero(mask))
            if count < live.count:
                self._live_masks[info.number] = mask
                self._segments[index] = info._replace(dead=info.rows - count)

    def _drop(self, info: SegmentInfo) -> np.ndarray:
        """Delete a segment, and return its live rows."""
        assert self._commit
        [committed] = (each for each in self._commit.manifest.segments if each.number == info.number)
        live = self._commit.live_rows(self._connection, committed)
        mask = self._live_masks.pop(info.number, live.mask)
        self._segments.remove(info)
        parts.delete(self._connection, info.number)
        rows = np.array([live.segment.keys, live.segment.lengths])
        return rows if mask is None else rows[:, mask]

    def finish(self, meta: IndexMeta, compact: bool = False) -> Manifest:
        """Write what has changed. `compact` leaves no dead row, and as few segments as fit."""
        self._apply_deletes()
        settings = meta.settings
        pending = [self._unindexed_rows()]
        pending += [self._drop(info) for info in list(self._segments) if merge_policy.needs_rebuilding(info, compact)]
        flush = sum(rows.shape[1] for rows in pending) >= (1 if compact else merge_policy.MAX_TAIL_ROWS)
        if flush:
            weight = sum(int(merge_policy.weights(settings, rows[1]).sum()) for rows in pending)
            pending += [self._drop(info) for info in merge_policy.merge_partners(self._segments, weight)]
        for number, mask in self._live_masks.items():
            parts.write(self._connection, number, "alive", {"bits": np.packbits(mask)})
        rows = np.concatenate(pending, axis=1)
        rows = rows[:, np.argsort(rows[0], kind="stable")]
        if not flush:
            return Manifest(self._segments, list(zip(*rows.tolist(), strict=True)))
        running_weight = np.cumsum(merge_policy.weights(settings, rows[1]))
        count = merge_policy.segment_count(int(running_weight[-1]))
        cuts = np.searchsorted(running_weight, running_weight[-1] * np.arange(1, count) // count, side="right")
        for keys, lengths in np.split(rows, cuts, axis=1):
            if len(keys):
                self._write(meta, keys.copy(), lengths.copy())
        return Manifest(self._segments, [])

    def _write(
        self, meta: IndexMeta, keys: np.ndarray, lengths: np.ndarray, batches: Iterator[list[Row]] | None = None
    ) -> None:
        number, settings = meta.next_segment, meta.settings
        meta.next_segment += 1
        specs = stored_specs(settings, lengths)
        parts.write(self._connection, number, "rows", {"keys": keys, "lengths": lengths})
        source = SegmentRows(self._connection, settings, keys, lengths, np.arange(len(keys)))
        for spec, arrays in zip(specs, build(source, specs, batches), strict=True):
            parts.write(self._connection, number, spec.name, arrays)
        weight = int(merge_policy.weights(settings, lengths).sum())
        self._segments.append(SegmentInfo(number, len(keys), 0, weight, [spec.name for spec in specs]))
