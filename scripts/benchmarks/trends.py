"""Trends of one long recording at several zooms, beside reading the samples and reducing them with numpy."""

from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np

import tsindex

WIDTH = 1500


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    random, length = np.random.default_rng(0), int(20_000_000 * scale)
    values = random.normal(size=length).astype(np.float32).cumsum()
    times = np.datetime64("2024-01-01", "s") + np.arange(length)
    with harness.indexed([tsindex.Record("r", values, times)]) as index:
        index.trend("r")

        def by_numpy(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            part = index.window("r", *span).values
            firsts = np.arange(WIDTH) * len(part) // WIDTH
            return np.minimum.reduceat(part, firsts), np.maximum.reduceat(part, firsts)

        for size in (length - 100, length // 10, length // 110):
            spans = [(start, start + size) for start in random.integers(0, length - size, 13).tolist()]
            ours, trends = harness.each(lambda span: index.trend("r", *span, width=WIDTH), spans)
            theirs, expected = harness.each(by_numpy, spans)
            for trend, (low, high) in zip(trends, expected, strict=True):
                assert (trend.low.min(), trend.high.max()) == (low.min(), high.max())
            yield {"work": f"trend of {size:,} samples", "peer": "window and numpy", "peer_ms": theirs, "ours_ms": ours}
