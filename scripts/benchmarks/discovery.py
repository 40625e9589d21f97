"""Discords, motifs and the matrix profile of 2²⁰ samples, beside SCAMP, stumpy and attimo with as many threads.

tsindex answers from an index that has just been opened, with `min_std=0`, so that it compares the windows that the
peers do. SCAMP and stumpy take the same time on any data and at any length, in proportion to the square of the
samples. So they are timed on fewer samples and scaled, and their answers are checked there.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import corpora
import harness
import numpy as np

import tsindex
from tsindex.kernels import threads

SAMPLES, LENGTHS = 1 << 20, (64, 256, 1024)
SCAMP_SHARE, STUMPY_SHARE, CHECKED_SHARE = 4, 16, 16  # the peers get one in so many of the samples
PROFILE_LENGTHS = {"ECG": 256, "speech": 1024, "random walk": 64}  # one each, since all take about as long
ATTIMO_SECONDS = 45  # after which it is stopped
CALLS = {"10 discords": ("discords", 10), "3 motifs": ("motifs", 3), "profile": ("profile",)}


def signals(size: int, data: Path | None) -> dict[str, np.ndarray]:
    found = {}
    for name, file in corpora.RECORDINGS.items() if data else ():
        with np.load(data / "long" / file) as arrays:
            found[name] = np.concatenate([arrays[key] for key in arrays.files[:2]])[:size].astype(np.float64)
    for name in ("random walks", "white noise"):
        found[name.removesuffix("s")] = corpora.generated(name, 1, size, 1)[0].astype(np.float64)
    return found


def ask(path: Path, call: str, length: Any, **options: Any) -> tuple[float, Any]:
    name, *arguments = CALLS[call]
    with tsindex.open(path) as index:
        return harness.once(lambda: getattr(index, name)(length, *arguments, **options))


def stored(path: Path, recordings: dict[str, Any]) -> Path:
    with tsindex.create(path) as index:
        index.add(recordings)
    return path


def scamp(values: np.ndarray, length: int) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
    import pyscamp

    return harness.once(lambda: pyscamp.selfjoin(values, length, threads=threads.count()))


def check(path: Path, length: int, distances: np.ndarray, neighbors: np.ndarray) -> None:
    """Against a peer's profile. Its neighbours may overlap their windows, and then are at least as near as ours."""
    ours = ask(path, "profile", length, min_std=0)[1]
    apart = np.abs(neighbors - np.arange(len(neighbors))) >= length
    np.testing.assert_allclose(ours.distance[apart] ** 2, distances[apart] ** 2.0, rtol=1e-4, atol=1e-4)
    assert apart.any() and (distances**2.0 <= ours.distance**2 * (1 + 1e-4) + 1e-4).all()
    assert ask(path, "10 discords", length, min_std=0)[1][0].distance == ours.distance.max()
    assert ask(path, "3 motifs", length, min_std=0)[1][0].distance == ours.distance.min()


def _attimo(values: np.ndarray, length: int, pipe: Any) -> None:
    os.chdir(tempfile.gettempdir())  # attimo writes its log, observe.csv, into the working directory
    import pyattimo

    pipe.send(None)
    pipe.send(harness.once(lambda: [motif.distance for motif in pyattimo.MotifsIterator(values, length, top_k=3)]))


def attimo(values: np.ndarray, length: int) -> tuple[float, list[float]] | None:
    """Its three closest pairs, which are probably exact. None if it takes too long."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_attimo, args=(values, length, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(ATTIMO_SECONDS) else None
    finally:
        process.kill()
        process.join()


def _with_peak(path: Path, call: str, length: int) -> tuple[float, float]:
    elapsed = ask(path, call, length)[0]
    if sys.platform == "linux":  # where ru_maxrss carries over from the parent
        return elapsed, int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def whole_corpora(folder: Path, scale: float, data: Path) -> Iterator[dict[str, Any]]:
    """With default arguments, each call in a new process."""
    for name, file, length in (("ECG", "ecg_mitdb.npz", 256), ("6-channel accelerometer", "imu_hapt.npz", 128)):
        with np.load(data / "long" / file) as arrays:
            recordings = {key: arrays[key] for key in arrays.files[: max(1, round(len(arrays.files) * scale))]}
        path, samples = stored(folder / f"{file}.db", recordings), sum(map(len, recordings.values()))
        for call in ("10 discords", "3 motifs"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                elapsed, peak = pool.submit(_with_peak, path, call, length).result()
            work = f"{call}, {samples:,} samples of {name} in {len(recordings)} recordings, length {length}"
            yield {"work": work, "ours_ms": elapsed, "note": f"peak memory {peak:.1f} GB"}


def taxi(folder: Path, data: Path, stump: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    [record] = tsindex.read(data / "formats" / "nab_nyc_taxi.csv")
    path, values = folder / "taxi.db", np.asarray(record.values, np.float64)
    with tsindex.create(path) as index:
        index.add([record])
    theirs = min(harness.once(lambda: stump(values, 48))[0] for _ in range(5))
    for call in CALLS:
        ours = min(ask(path, call, "1d")[0] for _ in range(5))
        yield {"work": f"{call}, taxi, {len(values):,} samples", "peer": "stumpy", "peer_ms": theirs, "ours_ms": ours}


def run(scale: float, data: Path | None) -> Iterator[dict[str, Any]]:
    size = int(SAMPLES * scale)
    series, scamp_ms = signals(size, data), None
    with harness.scratch() as folder:
        for name, values in series.items() if find_spec("pyscamp") else ():
            some = values[: max(size // CHECKED_SHARE, 8 * max(LENGTHS))]
            for length in LENGTHS:  # this also compiles the kernels
                check(stored(folder / f"{name} {length}.db", {name: some}), length, *scamp(some, length)[1])
        first = next(iter(series.values()))
        if find_spec("pyscamp"):
            scamp_ms = scamp(first[: size // SCAMP_SHARE], 256)[0] * SCAMP_SHARE**2
        note = f"SCAMP scaled from {size // SCAMP_SHARE:,} samples"
        warm = stored(folder / "warm.db", {"noise": series["white noise"][: 1 << 17]})
        for call in CALLS:
            ask(warm, call, 256)

        first_profile = {}
        for name, values in series.items():
            path = stored(folder / f"{name}.db", {name: values})
            for length in (256,) if name == "white noise" else LENGTHS:
                for call in CALLS:
                    if call == "profile" and length != PROFILE_LENGTHS.get(name):
                        continue
                    elapsed, answer = ask(path, call, length, min_std=0)
                    row = {"work": f"{call}, {name}, length {length}", "ours_ms": elapsed}
                    yield row | {"peer": "SCAMP", "peer_ms": scamp_ms, "note": note}
                    if call == "profile":
                        first_profile = first_profile or row
                    if call == "3 motifs" and length == 256 and values is first and find_spec("pyattimo"):
                        found = attimo(values, length)
                        assert not found or answer[0].distance <= found[1][0] * (1 + 1e-6)
                        stopped = "" if found else f"attimo was stopped after {ATTIMO_SECONDS} s"
                        yield row | {"peer": "attimo, 3 pairs", "peer_ms": found and found[0], "note": stopped}

        if find_spec("stumpy"):
            import stumpy

            some = first[: size // STUMPY_SHARE]
            stumpy.stump(some[:1000], 48)
            elapsed, theirs = harness.once(lambda: stumpy.stump(some, 256))
            check(stored(folder / "stumpy.db", {"some": some}), 256, theirs.P_, theirs.I_)
            note = f"stumpy scaled from {len(some):,} samples"
            yield first_profile | {"peer": "stumpy", "peer_ms": elapsed * STUMPY_SHARE**2, "note": note}
            yield from taxi(folder, data, stumpy.stump) if data else ()
        yield from whole_corpora(folder, scale, data) if data else ()
