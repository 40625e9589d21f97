"""Adding a folder of daily files again after one more day has arrived, beside its first add."""

from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import tsindex

MACHINES = 10
MINUTES = 1440


def write_day(folder: Path, day: int, values: np.ndarray) -> None:
    """A file for each machine, from (machines, days, minutes) values."""
    times = pd.date_range(pd.Timestamp("2024-01-01") + pd.Timedelta(days=day), periods=MINUTES, freq="min")
    stamps = times.strftime("%Y-%m-%d %H:%M:%S").tolist()
    for machine in range(MACHINES):
        (own := folder / f"pump{machine}").mkdir(parents=True, exist_ok=True)
        rows = map("{},{}\n".format, stamps, values[machine, day].tolist())
        (own / f"{times[0]:%Y-%m-%d}.csv").write_text("timestamp,temp_C\n" + "".join(rows))


def run(scale: float = 1.0) -> Iterator[dict]:
    days, nights = max(2, round(150 * scale)), 3
    values = np.random.default_rng(0).normal(80, 5, (MACHINES, days + nights, MINUTES)).round(2)
    with harness.scratch() as folder:
        logs = folder / "logs"

        def add(name: str) -> float:
            def work() -> None:
                with tsindex.create(folder / name, exist_ok=True) as index:
                    index.add_files(logs, on_conflict="append")

            return harness.once(work)[0]

        for day in range(days):
            write_day(logs, day, values)
        add("warm.db")
        first, later = add("plant.db"), []
        for day in range(days, days + nights):
            write_day(logs, day, values)
            later.append(add("plant.db"))
        idle = float(np.median([add("plant.db") for _ in range(nights)]))
        with tsindex.open(folder / "plant.db") as index:
            assert len(index) == MACHINES
            for machine in range(MACHINES):
                np.testing.assert_array_equal(index.get(f"pump{machine}").values, values[machine].ravel())
    files = f"a folder of {days * MACHINES:,} files"
    for work, elapsed in ((f"add a day to {files}", float(np.median(later))), ("add it again, unchanged", idle)):
        yield {"work": work, "peer": "its first add", "peer_ms": first, "ours_ms": elapsed}
