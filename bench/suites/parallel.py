"""Two ranks of one thread against one, beside PyTorch's DistributedDataParallel."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..contest import PROGRAM, ROOT, TOLERANCE
from ..report import ENGINES, Report, duration_text, print_heading, print_row

STEPS = {"cnn": 20, "gpt": 10}


def measure(engine: str, ranks: int, folder: Path) -> np.ndarray:
    """The seconds of a step and a loss, for each case that ddp.py describes."""
    steps = str(STEPS[folder.name])
    with tempfile.TemporaryDirectory() as meeting:
        ours = [str(PROGRAM.with_name("tensel_bench_mpi")), folder.name, steps]
        theirs = [sys.executable, "-m", "bench.ddp", str(folder), steps, f"{meeting}/file"]
        launch = [str(ROOT / "scripts/mpirun_here"), "-n", str(ranks), "--bind-to", "core"]
        output = subprocess.check_output(
            launch + (theirs if engine == "torch" else ours),
            cwd=ROOT,
            env=os.environ | {"BENCH_ENGINE": engine, "GLOO_SOCKET_IFNAME": "lo"},
            text=True,
        )
    return np.loadtxt(output.splitlines())


def run(report: Report) -> None:
    print_heading(
        "Data-parallel steps",
        "Each rank has one thread, on this host. The speed-ups are in rows a second, over a plain"
        " step on one thread. The last is what the host gives ranks that send nothing.",
        *("workload", "engine", "1 rank", "2 ranks, batch split", "speed-up"),
        *("2 ranks, a batch each", "speed-up", "split, with no exchange"),
    )
    entries = [
        (engine, ranks) for engine in report.engines("tensel-cpp", "torch") for ranks in (1, 2)
    ]
    for name in filter(report.matches, STEPS):
        folder = report.folder / name
        subprocess.run([PROGRAM, "save", name, folder], check=True)
        rounds = [
            [measure(engine, ranks, folder) for engine, ranks in entries]
            for _ in range(1 if report.options.quick else 3)
        ]
        results = dict(zip(entries, np.median(rounds, axis=0), strict=True))
        losses = [result[0, 1] for result in results.values()]
        if not np.ptp(losses) <= TOLERANCE * max(losses):
            sys.exit(f"{name}: the losses of {entries} differ: {losses}")
        for engine, _ in entries[::2]:
            alone = np.median(results[engine, 1][:, 0])
            split, each, apart = results[engine, 2][:, 0]
            print_row(
                *(name, ENGINES[engine], duration_text(alone)),
                *(duration_text(split), f"{alone / split:.2f}x"),
                *(duration_text(each), f"{2 * alone / each:.2f}x", f"{alone / apart:.2f}x"),
            )
