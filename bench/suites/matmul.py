"""Matrix products beside MKL and OpenBLAS."""

from .. import cases
from ..report import ENGINES, Report, print_heading, print_mean_speed_up, print_row, speed_up_text


def run(report: Report) -> None:
    engines = report.engines("tensel", "torch", "numpy")
    print_heading(
        "Matrix products",
        "GFLOP/s for M x N x K; t marks an operand that is stored transposed.",
        "product",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
        "of peak",
    )
    all_results = []
    with report.contest(rounds=3, duration=0.05) as contest:
        for case in report.selected(cases.MATMULS):
            results = contest.run(case.name, engines)
            rates = [f"{case.flops / r.seconds / 1e9:.1f} ({r.threads})" for r in results.values()]
            float32_flops = case.flops * (2 if case.dtype == "float64" else 1)
            share = report.share_of_peak(results, float32_flops)
            print_row(case.name, *rates, speed_up_text(results), share)
            all_results.append(results)
    print_mean_speed_up(all_results)
