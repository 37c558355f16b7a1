"""Inference by more threads than there are CPUs: two processes at once, each sized for them all."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from ..contest import CPUS, Worker
from ..report import ENGINES, Report, duration_text, print_heading, print_row

# A model of bench/models.py and the shape of its input.
WORKLOADS = [("mlp", (1, 784)), ("cnn", (1, 1, 28, 28)), ("cnn", (16, 1, 28, 28)), ("gpt", (4, 64))]


def run(report: Report) -> None:
    engines = report.engines("tensel", "onnxruntime")
    threads = report.options.threads or len(CPUS)
    print_heading(
        "Two copies at once",
        f"The mean time of a call. Each process has {threads} threads, on the same {threads} CPUs."
        " Sharing them fairly with no loss would take twice as long, or less.",
        "workload",
        *(f"{ENGINES[e]}{what}" for e in engines for what in (", alone", ", two copies")),
    )
    for name, shape in WORKLOADS:
        if not report.matches(name):
            continue
        file = export(name, shape, report.folder)
        cells = []
        for alone, crowded in times(report, engines, threads, str(file)):
            cells += [duration_text(alone), f"{duration_text(crowded)} ({crowded / alone:.1f}x)"]
        print_row(f"{name}, batch {shape[0]}", *cells)


def export(name: str, shape: tuple[int, ...], folder: Path) -> Path:
    os.environ["BENCH_ENGINE"] = "tensel"
    import tensel

    from ..models import MODELS

    x = tensel.randint(0, 96, shape) if name == "gpt" else tensel.randn(shape)
    file = folder / f"{name}-{shape[0]}.onnx"
    tensel.onnx.export(MODELS[name](), (x,), file, input_names=["x"])
    np.save(file.with_suffix(".npy"), x.numpy())
    return file


def times(report: Report, engines: list[str], threads: int, case: str) -> list[tuple[float, ...]]:
    """For each engine, alone and then beside its copy: the medians over alternating rounds."""
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(2))

        def start(engine: str) -> Worker:
            worker = stack.enter_context(closing(Worker(engine, threads, report.folder)))
            worker.time(case, 0.1)
            return worker

        def seconds(workers: list[Worker]) -> float:
            return statistics.fmean(pool.map(lambda w: w.time(case, 0.5)["mean"], workers))

        pairs = [[start(engine), start(engine)] for engine in engines]
        rounds = [
            [(seconds(pair[:1]), seconds(pair)) for pair in pairs]
            for _ in range(1 if report.options.quick else 5)
        ]
    return [tuple(row) for row in np.median(rounds, axis=0)]
