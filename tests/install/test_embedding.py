"""What the installed library brings into a process, and its use from C."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import onnx
from onnx import TensorProto, helper, numpy_helper

# Loads the library, and prints the process's threads and then the default thread count.
PROBE = """
import ctypes, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
library = ctypes.CDLL(sys.argv[1])
count = ctypes.c_int32()
status = library.tensel_get_num_threads(ctypes.byref(count))
library.tensel_last_error.restype = ctypes.c_char_p
print(len(os.listdir("/proc/self/task")), library.tensel_last_error() if status else count.value)
"""


@pytest.fixture(scope="module")
def library(shared_prefix):
    (library,) = shared_prefix.rglob("libtensel.so")
    return library


def test_stripped_library_is_at_most_six_megabytes(library, run, tmp_path):
    run("strip", library, "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size <= 6_000_000


def test_library_needs_only_small_libraries(library, run):
    needed = set(re.findall(r"^\s*lib([^.]+)\.so", run("ldd", library), re.MULTILINE))
    assert "c" in needed
    run_times = {"c", "dl", "m", "pthread", "gcc_s", "stdc++", "atomic"}
    assert needed <= run_times | {"hwy", "fmt", "z"}


def test_loading_starts_no_thread_and_the_count_follows_affinity(library, run):
    def probe(variable):
        return run(sys.executable, "-S", "-c", PROBE, library, TENSEL_NUM_THREADS=variable)

    assert probe("") == "1 1\n"
    assert probe("5") == "1 5\n"
    assert "TENSEL_NUM_THREADS must be a number" in probe("many")


def test_library_exports_every_function_of_the_c_header(library, run, source):
    declared = set(re.findall(r"(tensel_\w+)\(", (source / "include/tensel/c.h").read_text()))
    symbols = run("nm", "--dynamic", "--defined-only", "-j", library).split()
    assert {symbol for symbol in symbols if symbol.startswith("tensel_")} == declared


def write_perceptron(path):
    generator = np.random.default_rng(0)
    shapes = {"w1": (2, 32), "b1": (32,), "w2": (32, 1), "b2": (1,)}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["pair", "w1", "b1"], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["hidden"]),
            helper.make_node("Gemm", ["hidden", "w2", "b2"], ["product"]),
        ],
        "perceptron",
        [helper.make_tensor_value_info("pair", TensorProto.FLOAT, ["batch", 2])],
        [helper.make_tensor_value_info("product", TensorProto.FLOAT, ["batch", 1])],
        [
            numpy_helper.from_array(generator.normal(0, 0.5, shape).astype(np.float32), name)
            for name, shape in shapes.items()
        ],
    )
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def test_c99_example(prefix, run, source, tmp_path):
    (module,) = prefix.rglob("tensel.pc")
    flags = run("pkg-config", "--cflags", "--libs", "tensel", PKG_CONFIG_PATH=module.parent)
    compiler = [os.environ.get("CC", "cc"), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    program, start, fitted = (tmp_path / name for name in ("fit", "start.onnx", "fitted.onnx"))
    run(*compiler, source / "examples/fit_onnx.c", *shlex.split(flags), "-o", program)

    refused = subprocess.run([program, start, fitted], capture_output=True, text=True)
    assert refused.returncode == 1
    assert refused.stderr.startswith("error 8: ") and "start.onnx" in refused.stderr

    write_perceptron(start)
    output = run(program, start, fitted)
    assert output.startswith("input pair: batch 2\n")
    answer = float(output.split()[-1])
    assert answer == pytest.approx(0.5 * -0.8, abs=0.03)
    session = onnxruntime.InferenceSession(fitted)
    (theirs,) = session.run(None, {"pair": np.array([[0.5, -0.8]], np.float32)})
    assert theirs.item() == pytest.approx(answer, abs=1e-5)
