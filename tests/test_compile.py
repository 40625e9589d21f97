"""`tsindex compile` leaves out no kernel, and the metrics' names have one list."""

import subprocess
import sys
from typing import get_args

from tsindex import metrics

# A kernel that is loaded from disk holds its callees, so only those that plain Python calls can be checked.
PROGRAM = """
import pkgutil, re, sys
from importlib import import_module
from pathlib import Path

import tsindex.kernels
from tsindex.cli.app import run
from tsindex.kernels.compiler import _Kernel

assert run(["compile"]) == 0
sources = [path for path in Path(tsindex.__file__).parent.rglob("*.py") if "kernels" not in path.parts[-3:]]
sources = [path.read_text(encoding="utf-8") for path in sources]
for info in pkgutil.walk_packages(tsindex.kernels.__path__, "tsindex.kernels."):
    own = info.name.rpartition(".")[2]
    for name, kernel in vars(import_module(info.name)).items():
        if isinstance(kernel, _Kernel) and kernel.__module__ == info.name and not kernel.signatures:
            use = re.compile(rf"\\b{own}\\.{name}\\(|{info.name} import (\\([^)]*|.*)\\b{name}\\b")
            if any(map(use.search, sources)):
                print(info.name, name)
"""


def test_every_kernel_is_compiled():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0 and "The kernels are ready" in done.stderr, done.stderr
    assert done.stdout.splitlines() == []


def test_the_type_of_a_metric_name_lists_every_metric():
    assert get_args(metrics.MetricName) == tuple(metrics.NAMED)
