"""Compiled training steps, with their compile times and memory."""

import subprocess

from .. import cases
from ..contest import PROGRAM
from ..report import (
    ENGINES,
    Report,
    print_heading,
    print_mean_speed_up,
    print_row,
    speed_up_text,
    time_text,
)


def run(report: Report) -> None:
    engines = report.engines("tensel", "tensel-cpp", "torch", "torch-compile", "jax")
    columns = ["workload", *map(ENGINES.__getitem__, engines)]
    print_heading(
        "Training steps",
        "Forward, cross-entropy, backward and Adam, in float32.",
        *columns,
        "speed-up",
        "of peak",
    )
    by_workload = {}
    for name in filter(report.matches, cases.STEP_FLOPS):
        subprocess.run([PROGRAM, "save", name, report.folder / name], check=True)
        # New processes, so that their peak memory is this workload's.
        with report.contest(rounds=5, duration=0.25) as contest:
            results = by_workload[name] = contest.run(name, engines)
        share = report.share_of_peak(results, cases.STEP_FLOPS[name])
        print_row(name, *map(time_text, results.values()), speed_up_text(results), share)
    print_mean_speed_up(list(by_workload.values()))
    report.draw_chart("speed-training", "Training steps", by_workload)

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
