"""How the cost of a graph grows with its size."""

import time
from itertools import pairwise

from ..report import Report, duration_text, print_heading, print_row


def run(report: Report) -> None:
    if not report.engines("tensel"):
        return
    print_heading(
        "Long graphs",
        "The time for each operation of a chain of products of one element, through Python.",
        *("operations", "build", "differentiate", "free", "trace, compile and run"),
    )
    for length in (10_000, 100_000, 1_000_000)[: 2 if report.options.quick else None]:
        print_row(f"{length:,}", *(duration_text(seconds / length) for seconds in phases(length)))


def phases(length: int) -> list[float]:
    import tensel

    def chain(x: tensel.Tensor) -> tensel.Tensor:
        y = x
        for _ in range(length):
            y = y * x
        return y

    x = tensel.ones(1, requires_grad=True)
    marks = [time.perf_counter()]
    y = chain(x)
    marks.append(time.perf_counter())
    y.backward(retain_graph=True)
    marks.append(time.perf_counter())
    del y
    marks.append(time.perf_counter())
    tensel.compile(chain)(x.detach())
    marks.append(time.perf_counter())
    return [end - start for start, end in pairwise(marks)]
