"""Time tsindex beside its peers, in one run and with both sides' answers checked.

    python scripts/benchmark.py --data FOLDER                  everything, at full size
    python scripts/benchmark.py euclidean lcs --scale 0.1      two suites on generated data, a tenth of the size

FOLDER holds the recordings and sequences that docs/performance.md lists. The peers are in the dependency group
`peers`. Each suite runs in a process of its own, and prints a Markdown table.
"""

import argparse
import importlib
import inspect
import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

SUITES = (
    "euclidean", "neighbors", "shapes", "candidates", "ingest", "upkeep", "scale", "lcs", "windows", "recordings",
    "elastic", "first", "awkward", "trends", "serve", "representations", "reading", "nightly", "discovery", "cluster",
)  # fmt: skip
PACKAGES = (
    "numpy", "scipy", "numba", "faiss-cpu", "rapidfuzz", "stumpy", "dtaidistance", "tslearn", "aeon", "pyts",
    "duckdb", "pyarrow", "pandas", "distributed", "pyscamp", "pyattimo",
)  # fmt: skip


def machine() -> str:
    from llvmlite import binding

    from tsindex.kernels import threads

    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    processor = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    return f"{processor}, {threads.count()} threads, Python {platform.python_version()}, {versions}"


def cell(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def run_suite(name: str, scale: float, data: Path | None) -> None:
    """A suite's `run` gives a dict for each row: work, peer, peer_ms, ours_ms and perhaps a note."""
    sys.path.insert(0, str(Path(__file__).with_name("benchmarks")))
    run = importlib.import_module(name).run
    print(f"\n### {name}\n\n| work | peer | peer, ms | tsindex, ms | speed-up | note |\n|---|---|--:|--:|--:|---|")
    for row in run(scale, data) if "data" in inspect.signature(run).parameters else run(scale):
        theirs, ours = row.get("peer_ms"), row.get("ours_ms")
        ratio = f"{cell(theirs / ours)}x" if theirs and ours else ""
        cells = row["work"], row.get("peer") or "", cell(theirs), cell(ours), ratio, row.get("note", "")
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, default=os.environ.get("TSINDEX_DATA"), help="default: $TSINDEX_DATA")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full sizes")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if options.alone:
        run_suite(options.suites[0], options.scale, options.data)
        return 0
    print(machine(), flush=True)
    # These two settings slow numpy down, and so would flatter tsindex.
    slowing = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in slowing}
    command = [sys.executable, __file__, "--alone", f"--scale={options.scale}"]
    command += [f"--data={options.data}"] if options.data else []
    return max(subprocess.call([*command, suite], env=environment) for suite in options.suites or SUITES)


if __name__ == "__main__":
    sys.exit(main())
