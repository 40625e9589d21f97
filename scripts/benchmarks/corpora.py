"""Corpora of equal-length float32 rows, each with queries from outside it."""

from pathlib import Path

import numpy as np

RECORDINGS = {"ECG": "ecg_mitdb.npz", "speech": "audio_fsdd.npz"}


def normalized(rows: np.ndarray) -> np.ndarray:
    """Z-normalised rows as float32, for the peers."""
    out = np.empty(rows.shape, np.float32)
    for start in range(0, len(rows), 4096):
        some = rows[start : start + 4096].astype(np.float64)
        out[start : start + 4096] = (some - some.mean(axis=1, keepdims=True)) / np.maximum(
            some.std(axis=1, keepdims=True), 1e-300
        )
    return out


def generated(kind: str, count: int, length: int, seed: int) -> np.ndarray:
    rows = np.random.default_rng(seed).standard_normal((count, length), np.float32)
    return np.cumsum(rows, axis=1, out=rows) if kind == "random walks" else rows


def windows(signal: np.ndarray, count: int, length: int) -> np.ndarray:
    starts = np.linspace(0, len(signal) - length, count).astype(np.int64)
    return np.lib.stride_tricks.sliding_window_view(signal.astype(np.float32), length)[starts]


def corpus(kind: str, count: int, length: int, queries: int, data: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Rows and queries. Of each recording, the last twentieth gives the queries and the rest the rows."""
    if kind not in RECORDINGS:
        return generated(kind, count, length, 1), generated(kind, queries, length, 2)
    assert data
    with np.load(data / "long" / RECORDINGS[kind]) as file:
        cut = [np.split(file[name], [len(file[name]) * 19 // 20]) for name in file.files]
    inside, outside = (np.concatenate(side) for side in zip(*cut, strict=True))
    held_out = windows(outside, queries, length)
    return windows(inside, count, length), np.random.default_rng(3).permutation(held_out)


def kinds(data: Path | None) -> list[str]:
    return ["random walks", *(RECORDINGS if data else ()), "white noise"]
