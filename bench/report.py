"""What the suites share: the options, the machine's limits, and Markdown tables."""

import argparse
import json
import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import cases
from .contest import CPUS, PROGRAM, Contest, Result, interpreter

ENGINES = {
    "tensel": "Tensel",
    "tensel-cpp": "Tensel, C++",
    "torch": "PyTorch",
    "torch-compile": "torch.compile",
    "jax": "JAX",
    "numpy": "NumPy",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
OURS = {"tensel", "tensel-cpp"}
NONE = "-"


def duration_text(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * scale >= 0.9995:
            return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"
    return f"{seconds * 1e9:.0f} ns"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(title: str, explanation: str, *columns: str) -> None:
    print(f"\n## {title}\n\n{explanation}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))


def speed_up(results: dict[str, Result]) -> float | None:
    """The fastest peer's time over Tensel's through Python."""
    peers = [result.seconds for name, result in results.items() if name not in OURS]
    return min(peers) / results["tensel"].seconds if peers and "tensel" in results else None


def speed_up_text(results: dict[str, Result]) -> str:
    ratio = speed_up(results)
    return NONE if ratio is None else f"{ratio:.2f}x"


def print_mean_speed_up(all_results: Sequence[dict[str, Result]]) -> None:
    if ratios := [ratio for ratio in map(speed_up, all_results) if ratio is not None]:
        mean, behind = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
        print(f"\nGeometric mean: {mean:.2f}x. Behind in {behind} of {len(ratios)}.")


def time_text(result: Result | None) -> str:
    return f"{duration_text(result.seconds)} ({result.threads})" if result else NONE


def version_text(library: str) -> str:
    source = f"import importlib.metadata as m; print(m.version('{library}'))"
    if library == "numpy":
        blas = "numpy.show_config('dicts')['Build Dependencies']['blas']['name']"
        source += f"; import numpy; print('with', {blas})"
    words = subprocess.check_output([interpreter(library), "-c", source], text=True).split()
    return " ".join([ENGINES[library], *words])


class Report:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.machine = json.loads(
            subprocess.check_output(
                [PROGRAM, "machine", "--threads", str(options.threads or len(CPUS))]
            )
        )

    def engines(self, *candidates: str) -> list[str]:
        return [engine for engine in candidates if engine in self.options.engines]

    def matches(self, name: str) -> bool:
        return re.search(self.options.match, name) is not None

    def selected(self, expressions: Sequence[cases.Expression]) -> list[cases.Expression]:
        return [case for case in expressions if self.matches(case.name)]

    def contest(self, rounds: int, duration: float) -> Contest:
        if self.options.quick:
            rounds, duration = 1, duration / 2
        return Contest(self.folder, rounds, duration, self.options.threads)

    def share_of_peak(self, results: dict[str, Result], flops: float) -> str:
        ours = results.get("tensel") or results.get("tensel-cpp")
        return f"{flops / ours.seconds / (self.machine['gflops'] * 1e9):.0%}" if ours else NONE

    def print_machine(self) -> None:
        machine = self.machine
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        peers = {engine.removesuffix("-compile") for engine in self.options.engines}
        versions = [version_text(name) for name in ENGINES if name in peers - OURS]
        print("# Benchmarks\n")
        print(
            ", ".join(
                [
                    *model[:1],
                    f"{machine['threads']} of {len(CPUS)} CPUs",
                    machine["simd"],
                    *versions,
                ]
            )
            + "."
        )
        print(f"Peak: {machine['gflops']:.1f} GFLOP/s in float32, and half of that in float64.")
        print(f"Copying: {machine['bandwidth']:.1f} GB/s, read plus written.")
        if not self.options.threads:
            print("Each engine runs at its best thread count, which is given in brackets.")
        print("A speed-up is the fastest peer's time over Tensel's, both through Python.")
