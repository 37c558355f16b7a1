"""Every eager operation, at random sizes."""

from .. import sweep
from ..report import Report
from ..worst import BRIEF, print_worst


def run(report: Report) -> None:
    with report.contest(rounds=1, duration=BRIEF) as contest:
        for title, is_small in (("Large random sizes", False), ("Small random sizes", True)):
            cases = {
                name: report.engines("tensel", *["numpy"] * bool(case.numpy_source), "torch")
                for name, case in sweep.CASES.items()
                if name.startswith(sweep.SMALL) == is_small
            }
            print_worst(report, contest, title, "eager", cases)
