"""Models that PyTorch exported to ONNX, with their load times."""

import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from .. import cases
from ..contest import ROOT
from ..report import (
    ENGINES,
    Report,
    duration_text,
    print_heading,
    print_mean_speed_up,
    print_row,
    speed_up_text,
    time_text,
)


def run(report: Report) -> None:
    engines = report.engines("tensel", "tensel-cpp", "onnxruntime", "openvino")
    columns = ["workload", *map(ENGINES.__getitem__, engines)]
    names = list(filter(report.matches, cases.INFERENCE_INPUTS))
    files = exported_files(names)
    print_heading(
        "Inference",
        "From an ONNX file that PyTorch exported, at batch 1, in float32.",
        *columns,
        "speed-up",
    )
    by_workload = {}
    for name, file in zip(names, files, strict=True):
        # New processes, so that no model is loaded into memory that an earlier one warmed.
        with report.contest(rounds=5, duration=0.2) as contest:
            results = by_workload[name] = contest.run(str(file), engines)
        print_row(name, *map(time_text, results.values()), speed_up_text(results))
    print_mean_speed_up(list(by_workload.values()))

    print_heading("Loading", "From the file to the first result.", *columns)
    for name, results in by_workload.items():
        print_row(name, *(duration_text(r.warm_up) for r in results.values()))


def exported_files(names: Sequence[str]) -> list[Path]:
    """Exports take seconds each, so they are kept until the models' source changes."""
    files = "bench/cases.py", "bench/models.py", "bench/onnx_models.py", "tests/parity/networks.py"
    source = b"".join((ROOT / file).read_bytes() for file in files)
    folder = ROOT / "build/models" / f"{zlib.crc32(source):08x}"
    folder.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in names if not (folder / f"{name}.onnx").exists()]:
        command = [sys.executable, "-m", "bench.onnx_models", str(folder), *missing]
        environment = os.environ | {"BENCH_ENGINE": "torch"}
        subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)
    return [folder / f"{name}.onnx" for name in names]
