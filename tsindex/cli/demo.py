"""`demo`: generated data, indexed and queried."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np

import tsindex
from tsindex.cli.console import compiling, progress, say
from tsindex.cli.discovery import write_motif_tables
from tsindex.cli.options import Format, option
from tsindex.cli.output import write_answers, write_lines
from tsindex.errors import InputError
from tsindex.plot import picture_format
from tsindex.records import Record

PUMPS, DAYS, SURGE_MINUTES = 6, 14, 120
SURGES = {1: [3050], 2: [15890], 4: [7415, 18130], 5: [11260]}  # the minutes at which each pump surges
SERIES, LENGTH = 20_000, 128


def _surge(random: np.random.Generator) -> np.ndarray:
    """A dip in pressure, an overshoot, and ringing that dies away."""
    minutes = np.maximum(np.arange(SURGE_MINUTES) - 18.0, 0)
    period, decay = random.uniform(29, 33), random.uniform(30, 42)
    return -random.uniform(0.9, 1.6) * np.sin(2 * np.pi * minutes / period) * np.exp(-minutes / decay)


def _pressure(random: np.random.Generator, minutes: int) -> np.ndarray:
    daily = 0.25 * np.sin(2 * np.pi * (np.arange(minutes) / 1440 + random.random()))
    drift = np.convolve(random.normal(0, 0.02, minutes + 119), 0.96 ** np.arange(120), "valid")
    return random.uniform(3, 7) + daily + drift + random.normal(0, 0.025, minutes)


def plant() -> tuple[list[Record], Record]:
    """Two weeks of pressure from each of some pumps, and a later surge to look for in them."""
    random = np.random.default_rng(7)
    times = np.datetime64("2025-03-03T00:00") + np.arange(DAYS * 1440)
    logs = []
    for pump in range(1, PUMPS + 1):
        pressure = _pressure(random, len(times))
        for start in SURGES.get(pump, ()):
            pressure[start : start + SURGE_MINUTES] += _surge(random)
        logs.append(Record(f"pump-{pump}", pressure.round(3), times))
    later = np.datetime64("2025-04-01T09:00") + np.arange(SURGE_MINUTES)
    return logs, Record("snippet", (_pressure(random, SURGE_MINUTES) + _surge(random)).round(3), later)


def shapes(count: int, random: np.random.Generator) -> tuple[np.ndarray, list[str]]:
    """Noisy plateaus, rises and falls of random position, width and height, with their labels."""
    kinds = random.integers(3, size=count)
    phase = (np.arange(LENGTH) - random.uniform(10, 45, (count, 1))) / random.uniform(35, 75, (count, 1))
    outline = np.choose(kinds[:, None], [np.ones_like(phase), phase, 1 - phase]) * ((phase >= 0) & (phase <= 1))
    series = outline * random.uniform(4, 8, (count, 1)) + random.normal(0, 0.4, phase.shape)
    return series.astype(np.float32), [("plateau", "rise", "fall")[kind] for kind in kinds]


def _write_samples(folder: Path) -> None:
    logs, snippet = plant()
    files = {folder / "logs" / f"{log.id}.csv": log for log in logs} | {folder / "snippet.csv": snippet}
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already; name another folder")
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for path, record in files.items():
        rows = (f"{time},{value}\n" for time, value in zip(record.times.astype(str), record.values, strict=True))
        path.write_text("time,pressure\n" + "".join(rows).replace("T", " "), encoding="utf-8")
    say(f"Wrote {len(logs)} recordings to {folder / 'logs'}, and {folder / 'snippet.csv'}")


def demo(
    plot: Annotated[str | None, option("Draw the windows that `find` finds.", "FILE")] = None,
    samples: Annotated[str | None, option("Only write sample CSV files, to try the commands on.", "FOLDER")] = None,
) -> None:
    """Index generated data and query it.

    \b
    Example:
      tsindex demo
      tsindex demo --samples plant
    """
    if samples is not None:
        if plot is not None:
            raise InputError("give --samples or --plot, not both")
        _write_samples(Path(samples))
        return
    if plot is not None:
        picture_format(plot)
    series, labels = shapes(SERIES + 1, np.random.default_rng(3))
    logs, snippet = plant()
    with tempfile.TemporaryDirectory() as folder, compiling():
        with tsindex.create(Path(folder, "shapes.db")) as index, progress("Indexing"):
            index.add(series[1:], meta=[{"label": label} for label in labels[1:]])
            nearest = index.search(series[0], k=5)
        write_lines([f"search: which of {SERIES:,} series are most like this one?", ""])
        write_answers([(f"a new {labels[0]}", nearest)], Format.table, windows=False)
        with tsindex.create(Path(folder, "plant.db")) as index:
            with progress("Indexing"):
                index.add(logs)
                found = index.find(snippet, k=5)
            write_lines(["", f"find: where in {DAYS} days of logs from {PUMPS} pumps did this surge happen?", ""])
            write_answers([("the surge", found)], Format.table, windows=True)
            # Last, so that the other answers can be read while a first run compiles this one's kernels.
            with progress("Searching"):
                motifs = index.motifs("2h", k=1)
        write_lines(["", "motifs: with no example to go by, which two hours repeat most closely?", ""])
        write_motif_tables(motifs)
    if plot is not None:
        found.plot(plot)
        say(f"Wrote {plot}")
    write_lines([
        "", "Try the same on files:", "  tsindex demo --samples plant", "  tsindex add plant.db plant/logs",
        "  tsindex find plant.db plant/snippet.csv --plot matches.png",
        "  tsindex motifs plant.db --length 2h --plot motifs.png",
    ])  # fmt: skip
