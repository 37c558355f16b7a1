"""Compiled training steps on a GPU, at their batch size and at 32 times it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from .. import cases
from ..contest import CPUS, PROGRAM, Result, Worker
from ..report import (
    ENGINES,
    Report,
    duration_text,
    print_heading,
    print_mean_speed_up,
    print_row,
    speed_up_text,
)

SCALES = 1, 32


def run(report: Report) -> None:
    engines = report.engines("tensel", "tensel-cpp", "torch", "torch-compile", "jax")
    flops = {
        f"{name}*{scale}": scale * n for scale in SCALES for name, n in cases.STEP_FLOPS.items()
    }
    names = list(filter(report.matches, flops))

    def save(name: str) -> None:
        subprocess.run([PROGRAM, "save", name, report.folder / name], check=True)

    def warm_up(name: str, worker: Worker) -> None:
        worker.time(name, 0)

    with ExitStack() as stack, ThreadPoolExecutor(len(CPUS)) as pool:

        def start(engine: str) -> Worker:
            return stack.enter_context(closing(Worker(engine, len(CPUS), report.folder, "cuda")))

        list(pool.map(save, names))
        workers = {name: list(map(start, engines)) for name in names}
        # The peers compile for minutes on the CPU, so all do that at once, before any is timed.
        for warming in [pool.submit(warm_up, n, w) for n in reversed(names) for w in workers[n]]:
            warming.result()

        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        contest = report.contest(rounds=3, duration=0.1)
        for scale in SCALES:
            print_heading(
                f"Training steps on a GPU, at {scale} times the batch size",
                f"{subprocess.check_output(query, text=True).splitlines()[0]}. Float32 without"
                " TF32. torch.compile's whole step is one CUDA graph.",
                "workload",
                *map(ENGINES.__getitem__, engines),
                "speed-up",
                "TFLOP/s",
            )
            table: list[dict[str, Result]] = []
            for name in (name for name in names if name.endswith(f"*{scale}")):
                table.append(results := contest.compare(name, workers[name]))
                times = [duration_text(result.seconds) for result in results.values()]
                rate = flops[name] / results[engines[0]].seconds * 1e-12
                print_row(name.partition("*")[0], *times, speed_up_text(results), f"{rate:.3g}")
            print_mean_speed_up(table)
