"""Eager operations at random sizes."""

from .. import sweep
from ..report import (
    ENGINES,
    Report,
    print_heading,
    print_mean_speed_up,
    print_row,
    speed_up,
    speed_up_text,
    time_text,
)


def run(report: Report) -> None:
    engines = report.engines("tensel", "torch")
    print_heading(
        "Random sizes",
        f"The ten worst of {len(sweep.CASES)} eager operations, with BENCH_SEED={sweep.SEED}.",
        "operation",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
    )
    with report.contest(rounds=3, duration=0.02) as contest:
        by_case = {name: contest.run(name, engines) for name in sweep.CASES}
    for name in sorted(by_case, key=lambda name: speed_up(by_case[name]) or 0)[:10]:
        print_row(name, *map(time_text, by_case[name].values()), speed_up_text(by_case[name]))
    print_mean_speed_up(list(by_case.values()))
