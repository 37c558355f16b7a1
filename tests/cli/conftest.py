"""The tests run the program as its users do. TENSEL_BUILD_DIR names the build to use."""

import csv
import io
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import onnx

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TENSEL_BUILD_DIR", ROOT / "build/release"))

# ONNX Runtime would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Program:
    """Arguments are given as one string, and then one by one."""

    def __init__(self, *command):
        self.command = [*map(str, command)]

    def line(self, words, *more):
        return [*self.command, *words.split(), *map(str, more)]

    def __call__(self, words, *more, code=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        result = subprocess.run(self.line(words, *more), timeout=120, **options)
        assert result.returncode == code, result.stderr
        return result

    def json(self, words, *more):
        return json.loads(self(words, *more, "--json").stdout)

    def error(self, words, *more, code=1):
        result = self(words, *more, code=code)
        assert result.stdout == ""
        return result.stderr

    def predict(self, words):
        return list(csv.DictReader(io.StringIO(self(f"predict {words}").stdout)))

    def start_until_checkpoint(self, words):
        process = subprocess.Popen(
            self.line(f"{words} --checkpoint-every 0.05"), stderr=subprocess.PIPE, text=True
        )
        while not Path("model.onnx.checkpoint").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        return process


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tensel():
    return Program(BUILD / "cli/tensel")


@pytest.fixture(scope="session")
def under_mpirun():
    def under_mpirun(ranks, program="tensel"):
        return Program(ROOT / "scripts/mpirun_here", "-n", ranks, BUILD / "cli" / program)

    return under_mpirun


@pytest.fixture
def shop():
    """Writes shop.csv, in which `size` and `colour` decide `sold`, and returns its rows."""
    random = np.random.default_rng(0)
    rows = [["size", "colour", "price", "sold"]]
    for _ in range(200):
        size, colour = random.uniform(-4, 4), random.choice(["red", "dark blue", "grün"])
        price = 1000 + 100 * size + 500 * (colour == "red")
        sold = "yes" if (size > 0) == (colour == "red") else "no"
        rows.append([f"{size:.2f}", str(colour), f"{price:.1f}", sold])
    Path("shop.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return rows


@pytest.fixture(scope="session")
def weights():
    def weights(path):
        tensors = onnx.load(path).graph.initializer
        return np.concatenate([onnx.numpy_helper.to_array(tensor).ravel() for tensor in tensors])

    return weights
