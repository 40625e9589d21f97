"""Kill a writer at a random moment; the file must hold what it acknowledged, and the last call whole or not at all."""

import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import tsindex
from stressing.history import FORK, LENGTH, History, holds


def _write(path: Path, history: History, acknowledged: Any) -> None:
    while True:
        with tsindex.open(path) as index:  # opening and closing switch the journal, so they get killed too
            for _ in range(1 + history.done % 5):
                history.step(index)
                acknowledged.value = history.done


def _outcome(path: Path, history: History, query: np.ndarray) -> str:
    with tsindex.open(path) as index:
        if problems := index.check():
            print(*problems, sep="\n", file=sys.stderr)
            return "lost"
        if holds(index, history.state, query):
            return "left out the last call"
        history.step()
        return "kept the last call" if holds(index, history.state, query) else "lost"


def kills(folder: Path, seed: int, count: int) -> dict[str, int]:
    names = ("kills", "calls acknowledged", "left out the last call", "kept the last call", "lost", "failed", "untidy")
    counts, random = dict.fromkeys(names, 0), np.random.default_rng(seed)
    files = [(folder / f"{wal}.db", History(seed, wal)) for wal in (0, 1)]
    for wal, (path, _) in enumerate(files):
        tsindex.create(path, length=LENGTH, wal=bool(wal)).close()
    while counts["kills"] < count and not counts["lost"]:
        path, history = files[counts["kills"] % 4 > 0]
        acknowledged = FORK.RawValue("q", history.done)
        child = FORK.Process(target=_write, args=(path, history, acknowledged), daemon=True)
        child.start()
        awaited = history.done + random.integers(4)
        while acknowledged.value < awaited and child.is_alive():
            time.sleep(0.001)
        time.sleep(10 ** random.uniform(-3.5, -1))  # calls take from milliseconds to tenths of a second
        child.kill()
        child.join()
        counts["kills"] += 1
        counts["failed"] += child.exitcode != -signal.SIGKILL
        counts["calls acknowledged"] += acknowledged.value - history.done
        while history.done < acknowledged.value:
            history.step()
        counts[_outcome(path, history, random.normal(size=LENGTH).cumsum())] += 1
        counts["untidy"] += any(folder.glob("*-wal"))
    return counts
