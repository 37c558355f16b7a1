"""Times Tensel beside its peers and prints Markdown tables."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from . import cases, sweep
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
NAMES = ["matmul", "steps", *cases.STEP_FLOPS, "inference", "ops", "sweep", "overheads"]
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

    def selected(self, expressions: Sequence[cases.Expression]) -> list[cases.Expression]:
        return [case for case in expressions if re.search(self.options.match, case.name)]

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

    def matmul(self) -> None:
        engines = self.engines("tensel", "torch", "numpy")
        print_heading(
            "Matrix products",
            "GFLOP/s for M x N x K; t marks an operand that is stored transposed.",
            "product",
            *map(ENGINES.__getitem__, engines),
            "speed-up",
            "of peak",
        )
        all_results = []
        with self.contest(rounds=3, duration=0.05) as contest:
            for case in self.selected(cases.MATMULS):
                results = contest.run(case.name, engines)
                rates = [
                    f"{case.flops / r.seconds / 1e9:.1f} ({r.threads})" for r in results.values()
                ]
                float32_flops = case.flops * (2 if case.dtype == "float64" else 1)
                share = self.share_of_peak(results, float32_flops)
                print_row(case.name, *rates, speed_up_text(results), share)
                all_results.append(results)
        print_mean_speed_up(all_results)

    def steps(self, workloads: Sequence[str]) -> None:
        engines = self.engines("tensel", "tensel-cpp", "torch", "torch-compile", "jax")
        columns = ["workload", *map(ENGINES.__getitem__, engines)]
        print_heading(
            "Training steps",
            "Forward, cross-entropy, backward and Adam, in float32.",
            *columns,
            "speed-up",
            "of peak",
        )
        by_workload = {}
        for name in workloads:
            subprocess.run([PROGRAM, "save", name, self.folder / name], check=True)
            # New processes, so that their peak memory is this workload's.
            with self.contest(rounds=5, duration=0.25) as contest:
                results = by_workload[name] = contest.run(name, engines)
            share = self.share_of_peak(results, cases.STEP_FLOPS[name])
            print_row(name, *map(time_text, results.values()), speed_up_text(results), share)
        print_mean_speed_up(list(by_workload.values()))

        print_heading(
            "Tracing and compiling",
            f"What the first {cases.CHECKED_STEPS} steps take beyond as many later ones."
            " torch.compile keeps compiled code on disk, so its first run is much slower.",
            *columns,
        )
        for name, results in by_workload.items():
            extra = (r.warm_up - cases.CHECKED_STEPS * r.seconds for r in results.values())
            print_row(name, *(f"{max(seconds, 0) * 1e3:,.1f} ms" for seconds in extra))

        print_heading("Memory", "The peak resident size of the whole process.", *columns)
        for name, results in by_workload.items():
            print_row(name, *(f"{r.peak_bytes / 1e6:.0f} MB" for r in results.values()))

    def inference(self) -> None:
        engines = self.engines("tensel", "tensel-cpp", "onnxruntime", "openvino")
        columns = ["workload", *map(ENGINES.__getitem__, engines)]
        names = [name for name in cases.INFERENCE_INPUTS if re.search(self.options.match, name)]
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
            with self.contest(rounds=5, duration=0.2) as contest:
                results = by_workload[name] = contest.run(str(file), engines)
            print_row(name, *map(time_text, results.values()), speed_up_text(results))
        print_mean_speed_up(list(by_workload.values()))

        print_heading("Loading", "From the file to the first result.", *columns)
        for name, results in by_workload.items():
            print_row(name, *(duration_text(r.warm_up) for r in results.values()))

    def operations(self) -> None:
        engines = self.engines("tensel", "torch", "numpy")
        print_heading(
            "Single operations",
            "Eager, in float32.",
            "operation",
            *map(ENGINES.__getitem__, engines),
            "speed-up",
        )
        all_results = []
        with self.contest(rounds=3, duration=0.02) as contest:
            for case in self.selected(cases.OPERATIONS):
                results = contest.run(
                    case.name, [e for e in engines if e != "numpy" or case.numpy_source]
                )
                print_row(
                    case.name, *(time_text(results.get(e)) for e in engines), speed_up_text(results)
                )
                all_results.append(results)
        print_mean_speed_up(all_results)

    def worst_of_sweep(self) -> None:
        engines = self.engines("tensel", "torch")
        print_heading(
            "Random sizes",
            f"The ten worst of {len(sweep.CASES)} eager operations, with BENCH_SEED={sweep.SEED}.",
            "operation",
            *map(ENGINES.__getitem__, engines),
            "speed-up",
        )
        with self.contest(rounds=3, duration=0.02) as contest:
            by_case = {name: contest.run(name, engines) for name in sweep.CASES}
        for name in sorted(by_case, key=lambda name: speed_up(by_case[name]) or 0)[:10]:
            print_row(name, *map(time_text, by_case[name].values()), speed_up_text(by_case[name]))
        print_mean_speed_up(list(by_case.values()))

    def overheads(self) -> None:
        engines = self.engines("tensel", "torch")
        print_heading(
            "Overheads", "Operands have four elements.", "what", *map(ENGINES.__getitem__, engines)
        )
        others = [NONE] * (len(engines) - 1)
        with self.contest(rounds=3, duration=0.1) as contest:
            results = contest.run(cases.SMALL_ADD.name, engines)
            print_row(cases.SMALL_ADD.name, *map(time_text, results.values()))
            print_row("import, after NumPy's", *(duration_text(import_seconds(e)) for e in engines))
            if "tensel" not in engines:
                return
            compiled = contest.run(cases.COMPILED_ADD.name, ["tensel"])["tensel"]
            print_row(cases.COMPILED_ADD.name, time_text(compiled), *others)
            print_row(
                "compiling `#include <tensel/tensel.h>`", duration_text(header_seconds()), *others
            )
            chain = contest.run(cases.CHAIN.name, ["tensel"])["tensel"]
        size = 4 * cases.CHAIN.shapes["a"][0]
        rate = 2 * size / chain.seconds / 1e9
        print(
            f"\nA compiled chain of 8 elementwise operations over {size >> 20} MiB moves"
            f" {rate:.1f} GB/s, {rate / self.machine['bandwidth']:.0%} of the copy bandwidth."
        )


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


def import_seconds(module: str) -> float:
    source = f"import numpy, timeit; print(timeit.timeit('import {module}', number=1))"
    runs = (subprocess.check_output([sys.executable, "-c", source]) for _ in range(3))
    return statistics.median(map(float, runs))


def header_seconds() -> float:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", f"-I{ROOT}/include", "-c"]
    start = time.perf_counter()
    source = b"#include <tensel/tensel.h>\n"
    subprocess.run([*compiler, "-xc++", "-", "-o", os.devnull], input=source, check=True)
    return time.perf_counter() - start


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument(
        "--engines",
        type=lambda text: text.split(","),
        help=f"a comma-separated choice of {', '.join(ENGINES)}",
    )
    parser.add_argument(
        "--match", default="", help="a pattern for the rows of matmul, inference, ops"
    )
    parser.add_argument("--threads", type=int, help="use this count instead of each engine's best")
    parser.add_argument(
        "--quick", action="store_true", help="one short round, without torch.compile"
    )
    options = parser.parse_args()
    options.names = options.names or NAMES
    if options.engines is None:
        options.engines = [e for e in ENGINES if not (options.quick and e == "torch-compile")]
    for given, known in ((options.names, NAMES), (options.engines, ENGINES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"expected any of {', '.join(known)}, got {', '.join(unknown)}")
    if options.threads is not None and not 1 <= options.threads <= len(CPUS):
        parser.error(f"--threads must be from 1 to {len(CPUS)}, got {options.threads}")
    return options


def main() -> None:
    options = parse_options()
    names = options.names
    with tempfile.TemporaryDirectory() as folder:
        report = Report(options, Path(folder))
        report.print_machine()
        if "matmul" in names:
            report.matmul()
        if workloads := [name for name in cases.STEP_FLOPS if name in names or "steps" in names]:
            report.steps(workloads)
        if "inference" in names:
            report.inference()
        if "ops" in names:
            report.operations()
        if "sweep" in names:
            report.worst_of_sweep()
        if "overheads" in names:
            report.overheads()


main()
