"""Eager operations, small and large."""

from .. import cases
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
    engines = report.engines("tensel", "torch", "numpy")
    print_heading(
        "Single operations",
        "Eager, in float32.",
        "operation",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
    )
    all_results = []
    with report.contest(rounds=3, duration=0.02) as contest:
        for case in report.selected(cases.OPERATIONS):
            results = contest.run(
                case.name, [e for e in engines if e != "numpy" or case.numpy_source]
            )
            print_row(
                case.name, *(time_text(results.get(e)) for e in engines), speed_up_text(results)
            )
            all_results.append(results)
    print_mean_speed_up(all_results)
