"""Models that PyTorch exported to ONNX, with their load times."""

import json
from collections.abc import Sequence
from pathlib import Path

from .. import cases
from ..files import cache_folder, run_with_torch
from ..report import (
    ENGINES,
    Report,
    duration_text,
    print_heading,
    print_mean_speed_up,
    print_row,
    share_text,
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
        "From an ONNX file that PyTorch exported, at batch 1, in float32. The limit is the"
        " longer of doing the arithmetic at the peak and of reading the weights once.",
        *columns,
        "speed-up",
        "of limit",
        "limit",
    )
    by_workload = {}
    for name, file in zip(names, files, strict=True):
        # New processes, so that no model is loaded into memory that an earlier one warmed.
        with report.contest(rounds=5, duration=0.2) as contest:
            results = by_workload[name] = contest.run(str(file), engines)
        seconds, cause = limit_of(report, file)
        times = map(time_text, results.values())
        print_row(name, *times, speed_up_text(results), share_text(results, seconds), cause)
    print_mean_speed_up(list(by_workload.values()))
    report.draw_chart("speed-inference", "ONNX inference", by_workload)

    print_heading("Loading", "From the file to the first result.", *columns)
    for name, results in by_workload.items():
        print_row(name, *(duration_text(r.warm_up) for r in results.values()))


def limit_of(report: Report, file: Path) -> tuple[float, str]:
    """The least seconds that a call could take, and what sets them."""
    work = json.loads(file.with_suffix(".json").read_text())
    reading = report.measure("read", str(work["weight_bytes"]))
    return max((report.seconds_at_peak(work["flops"]), "arithmetic"), (reading, "weights"))


def exported_files(names: Sequence[str]) -> list[Path]:
    folder = cache_folder(
        "bench/cases.py", "bench/models.py", "bench/onnx_models.py", "tests/parity/networks.py"
    )
    if missing := [name for name in names if not (folder / f"{name}.onnx").exists()]:
        run_with_torch("bench.onnx_models", folder, *missing)
    return [folder / f"{name}.onnx" for name in names]
