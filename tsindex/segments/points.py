"""A segment's DFT points, as its rows store them, and the faiss index over them that gives coarse candidates."""

import math
from typing import Any

import numpy as np

from tsindex.kernels.euclidean.quantizer import LIST_SIZE
from tsindex.kernels.points import rescale_points
from tsindex.represent.preprocess import POINT_SIZE
from tsindex.segments import derived
from tsindex.segments.parts import Builder, PartSpec, RowBatch, SegmentRows, expect
from tsindex.store.parts import Arrays

PROBES = 2  # lists that faiss searches; more gave less recall in the same time than scanning more blocks


class _PointsBuilder(Builder):
    def __init__(self, source: SegmentRows) -> None:
        self._source = source
        self._points = np.zeros((len(source.keys), source.settings.channels, POINT_SIZE), np.float32)

    def add(self, batch: RowBatch) -> None:
        positions, rows = batch.positions, batch.rows
        connection, settings = self._source.connection, self._source.settings
        stored: Any = [row.point or derived.of_row(connection, row, settings)[1] for row in rows]
        self._points[positions] = np.frombuffer(b"".join(stored), "<f4").reshape(len(rows), -1, POINT_SIZE)

    def finish(self) -> Arrays:
        return {"points": self._points}


class PointsSpec(PartSpec[np.ndarray]):
    """The rows' points side by side, as (positions, channels, POINT_SIZE) float32, so that they load in one read."""

    name = "points"
    reads = "derived"

    def builder(self, source: SegmentRows) -> Builder:
        return _PointsBuilder(source)

    def assemble(self, arrays: Arrays, keys: np.ndarray) -> np.ndarray:
        return expect(arrays["points"], np.float32, len(keys), -1, POINT_SIZE)


class PointIndex:
    """A faiss IndexIVFFlat with the inverted lists of the Euclidean scan. It is assembled once and never changed.

    faiss computes in float32, so all points are moved and scaled alike until their usual size is about 1.
    """

    def __init__(self, points: np.ndarray, nprobe: int = PROBES) -> None:
        """`points` is (slots, dimensions) float32."""
        import faiss

        self._faiss: Any = faiss
        slots, dimensions = points.shape
        sample = np.nan_to_num(points[:: 1 + slots // 256].astype(np.float64), posinf=0, neginf=0)
        center = np.median(sample, axis=0)
        usual = float(np.median(np.abs(sample - center).max(axis=1)))
        self._center = center.astype(np.float32)
        self._scale = 2.0 ** -min(120, max(-120, math.frexp(usual)[1]))
        points = rescale_points(points, self._center, self._scale)

        starts = range(0, slots, LIST_SIZE)
        self._quantizer: Any = faiss.IndexFlatL2(dimensions)
        self._quantizer.add(np.array([points[start : start + LIST_SIZE].mean(axis=0) for start in starts]))
        self.index = self._faiss.IndexIVFFlat(self._quantizer, dimensions, len(starts))
        ids = np.arange(slots)
        for list_no, start in enumerate(starts):
            own_ids, own_points = ids[start : start + LIST_SIZE], points[start : start + LIST_SIZE]
            pointers = faiss.swig_ptr(own_ids), faiss.swig_ptr(own_points.view(np.uint8))
            self.index.invlists.add_entries(list_no, len(own_ids), *pointers)
        self.index.ntotal = slots
        self.index.nprobe = nprobe
        self.memory_bytes = points.nbytes + ids.nbytes

    def nearest(self, points: np.ndarray, count: int) -> np.ndarray:
        """For each query's point, `count` near slots from its nearest lists: (queries, count), or −1."""
        faiss = self._faiss
        points = rescale_points(points, self._center, self._scale)
        # With more than one thread, OpenMP would compete with the kernels and hang in a forked child.
        threads_before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            return self.index.search(points, count)[1]
        finally:
            faiss.omp_set_num_threads(threads_before)
