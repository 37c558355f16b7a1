"""What the suites share: the options, the machine's limits, and Markdown tables."""

import argparse
import json
import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import cases, chart
from .contest import CPUS, PROGRAM, ROOT, Contest, Result, interpreter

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


def bar_of(name: str, results: dict[str, Result]) -> chart.Bar:
    peer = min(results.keys() - OURS, key=lambda engine: results[engine].seconds)
    ours, theirs = results["tensel"].seconds, results[peer].seconds
    note = f"{duration_text(ours)}, {ENGINES[peer]} {duration_text(theirs)}"
    return chart.Bar(name, theirs / ours, note)


def print_mean_speed_up(all_results: Sequence[dict[str, Result]]) -> None:
    if ratios := [ratio for ratio in map(speed_up, all_results) if ratio is not None]:
        mean, behind = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
        print(f"\nGeometric mean: {mean:.2f}x. Behind in {behind} of {len(ratios)}.")


def time_text(result: Result | None) -> str:
    return f"{duration_text(result.seconds)} ({result.threads})" if result else NONE


def share_text(results: dict[str, Result], least_seconds: float) -> str:
    ours = results.get("tensel") or results.get("tensel-cpp")
    return f"{least_seconds / ours.seconds:.0%}" if ours else NONE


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
        self.machine = self.measure("machine")
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        self.hardware = ", ".join([*model[:1], f"{self.machine['threads']} of {len(CPUS)} CPUs"])

    def measure(self, *command: str) -> Any:
        threads = str(self.options.threads or len(CPUS))
        return json.loads(subprocess.check_output([PROGRAM, *command, "--threads", threads]))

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

    def seconds_at_peak(self, flops: float) -> float:
        return flops / (self.machine["gflops"] * 1e9)

    def share_of_peak(self, results: dict[str, Result], flops: float) -> str:
        return share_text(results, self.seconds_at_peak(flops))

    def draw_chart(self, name: str, title: str, by_workload: dict[str, dict[str, Result]]) -> None:
        """Replaces one of the README's charts, unless the options reduced the run."""
        options = self.options
        # torch.compile takes minutes to start, and may be left out; the caption names the peers.
        left_out = set(ENGINES) - {*options.engines, "torch-compile"}
        if options.match or options.quick or options.threads or left_out:
            return
        bars = [bar_of(workload, results) for workload, results in by_workload.items()]
        peers = [ENGINES[e] for e in next(iter(by_workload.values())) if e not in OURS]
        svg = chart.draw(title, bars, f"{', '.join(peers)}. Float32; {self.hardware}.")
        (ROOT / f"docs/{name}.svg").write_text(svg, "utf-8")
        print(f"\nDrew docs/{name}.svg.")

    def print_machine(self) -> None:
        machine = self.machine
        peers = {engine.removesuffix("-compile") for engine in self.options.engines}
        versions = [version_text(name) for name in ENGINES if name in peers - OURS]
        print("# Benchmarks\n")
        print(", ".join([self.hardware, machine["simd"], *versions]) + ".")
        print(f"Peak: {machine['gflops']:.1f} GFLOP/s in float32, and half of that in float64.")
        print(f"Copying: {machine['bandwidth']:.1f} GB/s, read plus written.")
        if not self.options.threads:
            print("Each engine runs at its best thread count, which is given in brackets.")
        print("A speed-up is the fastest peer's time over Tensel's, both through Python.")
