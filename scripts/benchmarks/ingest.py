"""Building an index of 1,000,000 × 256 float32, its size, and what a whole `tsindex search` process costs."""

import compileall
import json
import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import corpora
import harness
import numpy as np

import tsindex

IMPORTS = "import numpy, sqlalchemy, faiss, numba"
MEMORY = """
import sys, numpy, faiss, tsindex
def peak():
    return int(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]) * 1024
queries = numpy.load(sys.argv[2])
with tsindex.create(":memory:") as index:
    index.add(queries[:2])
    index.search(queries[0])
before = peak()
with tsindex.open(sys.argv[1]) as index:
    for query in queries:
        index.search(query)
print(peak() - before)
"""


def bare_insert(rows: np.ndarray, path: Path) -> None:
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA page_size=16384")
        file.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB)")
        file.executemany("INSERT INTO rows VALUES (?, ?)", enumerate(row.tobytes() for row in rows))
        file.commit()


def process(*arguments: object, repeats: int = 5, **environment: str) -> tuple[float, str]:
    """The median milliseconds of a whole Python process, and its output."""
    command, variables = [sys.executable, *map(str, arguments)], os.environ | environment
    runs = [
        harness.once(lambda: subprocess.run(command, env=variables, check=True, capture_output=True, text=True).stdout)
        for _ in range(repeats)
    ]
    return sorted(runs)[repeats // 2]


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    rows, queries = corpora.corpus("random walks", int(1_000_000 * scale), 256, 100, data)
    compileall.compile_dir(Path(tsindex.__file__).parent, quiet=1)
    with harness.indexed(rows[:5000]) as index:  # compiles the kernels
        index.search(queries[0])
    with harness.scratch() as folder:
        path, plain = folder / "index.db", corpora.normalized(rows)
        theirs, ours = [], []
        for _ in range(3):  # the disk and fresh memory make single runs differ by half
            for file in folder.iterdir():
                file.unlink()
            inserting, _ = harness.once(lambda: bare_insert(rows, folder / "bare.db"))
            theirs.append(inserting + harness.once(lambda: harness.panorama(plain).ntotal)[0])
            (folder / "bare.db").unlink()
            with tsindex.create(path) as index:
                ours.append(harness.once(lambda: (index.add(rows), index.search(queries[0])))[0])
                expected = index.search(queries[0])
        harness.agree([expected], [harness.Scan(plain).one(corpora.normalized(queries)[0])], 256)
        yield {
            "work": "add, then the first search", "peer": "sqlite3 insert, then Panorama",
            "peer_ms": float(np.median(theirs)), "ours_ms": float(np.median(ours)),
            "note": f"the file is {path.stat().st_size / rows.nbytes:.2f} times the raw data",
        }  # fmt: skip

        np.save(folder / "one.npy", queries[0])
        np.save(folder / "all.npy", queries)
        floor, _ = process("-c", IMPORTS)
        search = "-m", "tsindex", "search", path, folder / "one.npy", "--format", "json"
        cold = {"repeats": 1, "NUMBA_CACHE_DIR": str(folder / "cache")}
        for work, options in (("`tsindex search`, whole process", {}), ("the same, compiling its kernels", cold)):
            elapsed, output = process(*search, **options)
            assert [match["id"] for match in json.loads(output)] == expected.ids
            yield {"work": work, "peer": f"`{IMPORTS}`", "peer_ms": floor, "ours_ms": elapsed}
        if sys.platform == "linux":
            held = int(process("-c", MEMORY, path, folder / "all.npy", repeats=1)[1])
            note = f"{held / 1e6:.0f} MB, {held / rows.nbytes:.2f} of the raw data"
            yield {"work": "peak memory of 100 searches, beyond imports", "note": note}
