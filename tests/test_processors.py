"""The integer dot product has a body for each kind of processor. Each is compiled, and run where it can be."""

import os
import platform
import subprocess
import sys

import pytest
from llvmlite import binding

PROGRAM = """
import sys, numba, numpy as np
from tsindex.kernels.euclidean.dot import add_dots, query_limit
from tsindex.kernels.simd import splat, store

@numba.njit("void(uint8[::1], int8[::1], int32[::1])")
def dots(codes, query, out):
    store(out, 0, add_dots(splat(np.int32(5), 64), codes, 0, query, 0))

QUERY_LIMIT = int(numba.njit("float32()")(lambda: query_limit())()) if sys.argv[1] == "run" else 0
assembly = dots.inspect_asm(dots.signatures[0])
assert [name for name in ("vpdpbusd", "vpmaddubsw") if name in assembly] == sys.argv[2:], assembly
rng = np.random.default_rng(0)
for trial in range(200 * (sys.argv[1] == "run")):
    codes, query = rng.integers(-127, 128, (4, 64, 4)), rng.integers(-QUERY_LIMIT, QUERY_LIMIT + 1, (4, 4))
    if trial % 2:  # the largest sums, which come closest to overflowing
        codes, query = np.sign(codes[:1, :, :1] + 0 * codes) * 127, np.sign(query[0, 0] + 0 * query) * QUERY_LIMIT
    out = np.empty(64, np.int32)
    dots((codes + 128).astype(np.uint8).ravel(), query.astype(np.int8).ravel(), out)
    assert (out == 5 + np.einsum("grc,gc->r", codes, query)).all()
"""


@pytest.mark.parametrize(
    ("features", "instructions"),
    [((), []), (("avx2",), ["vpmaddubsw"]), (("avx512f", "avx512bw", "avx2", "avx512vnni"), ["vpdpbusd"])],
)
def test_every_body_of_the_dot_product(features, instructions):
    if features and platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip("these instructions are x86's")
    runs_here = all(binding.get_host_cpu_features().get(feature) for feature in features)
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in features)}
    command = [sys.executable, "-c", PROGRAM, "run" if runs_here else "compile", *instructions]
    result = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
