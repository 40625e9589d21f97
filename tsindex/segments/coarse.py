"""The faiss index over a segment's DFT points, which gives a query its coarse candidates."""

from typing import Any

import numpy as np

from tsindex.kernels.codebook import CELL, Codebook, decode_lead

POINT = 16  # the segment's strongest Fourier coordinates


class CoarseIndex:
    """An inverted file with one list for each cell of a codebook. It is assembled once and never changed."""

    def __init__(self, book: Codebook, slots: int) -> None:
        import faiss

        self._faiss: Any = faiss
        self._cells = len(book.centres)
        centres = faiss.IndexFlatL2(POINT)
        centres.add(book.centres[:, :POINT])
        self._index = self._faiss.IndexIVFFlat(centres, POINT, self._cells)
        points, ids = np.empty((slots, POINT), np.float32), np.arange(slots)
        decode_lead(book, points)
        for cell in range(self._cells):
            span = slice(cell * CELL, (cell + 1) * CELL)
            pointers = faiss.swig_ptr(ids[span]), faiss.swig_ptr(points[span].view(np.uint8))
            self._index.invlists.add_entries(cell, len(ids[span]), *pointers)
        self._index.ntotal = slots

    def nearest(self, points: np.ndarray, count: int, cells: int = 1, open: np.ndarray | None = None) -> np.ndarray:
        """For each query, `count` near slots from its nearest `cells`: (queries, count), padded with −1.

        `open` has a bit for each slot that may be returned.
        """
        faiss, options = self._faiss, None
        if cells > 1 or open is not None:
            selector = None if open is None else faiss.IDSelectorBitmap(open.view(np.uint8))
            options = faiss.SearchParametersIVF(nprobe=min(cells, self._cells), sel=selector)
        lead = np.ascontiguousarray(points[:, :POINT])
        gaps, slots = np.empty((len(lead), count), np.float32), np.empty((len(lead), count), np.int64)
        # With more than one thread, OpenMP would compete with the kernels and hang in a forked child.
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            self._index.search_c(
                len(lead), faiss.swig_ptr(lead), count, faiss.swig_ptr(gaps), faiss.swig_ptr(slots), options
            )
        finally:
            faiss.omp_set_num_threads(before)
        return slots
