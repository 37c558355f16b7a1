"""Times many cases briefly, and the worst of them again with care."""

from .contest import Contest, Result
from .report import (
    ENGINES,
    Report,
    print_heading,
    print_mean_speed_up,
    print_row,
    speed_up,
    speed_up_text,
    time_text,
)

SHOWN = 10
BRIEF = 1e-3
CAREFUL = 5e-3


def print_worst(
    report: Report, contest: Contest, title: str, module: str, cases: dict[str, list[str]]
) -> None:
    """`cases` gives the engines for each case of `module`. With a pattern, every row is shown."""
    cases = {name: engines for name, engines in cases.items() if report.matches(name)}
    if not cases:
        return

    def run(name: str, rounds: int, duration: float) -> dict[str, Result]:
        contest.rounds, contest.duration = rounds, duration
        return contest.run(f"@{module} {name}", cases[name])

    def ranked() -> list[str]:
        return sorted(by_case, key=lambda name: speed_up(by_case[name]) or 0)

    by_case = {name: run(name, 1 if report.options.quick else 3, BRIEF) for name in cases}
    if not report.options.quick:
        by_case |= {name: run(name, 5, CAREFUL) for name in ranked()[:SHOWN]}
    shown = ranked() if report.options.match else ranked()[:SHOWN]
    columns = [e for e in ENGINES if any(e in engines for engines in cases.values())]
    print_heading(
        title,
        f"The {len(shown)} worst of {len(cases)}, with --seed {report.options.seed}.",
        "operation",
        *map(ENGINES.__getitem__, columns),
        "speed-up",
    )
    for name in shown:
        results = by_case[name]
        cells = (time_text(results.get(engine)) for engine in columns)
        print_row(name.replace("|", "\\|"), *cells, speed_up_text(results))
    print_mean_speed_up(list(by_case.values()))
