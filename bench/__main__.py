"""Times Tensel beside its peers and prints Markdown tables."""

import argparse
import os
import random
import tempfile
from importlib import import_module
from pathlib import Path

from .contest import CPUS
from .report import ENGINES, Report

# Modules of bench/suites, in the order in which they run.
SUITES = [
    "matmul",
    "steps",
    "inference",
    "families",
    "pretrained",
    "ops",
    "sweep",
    "operators",
    "overheads",
    "crowding",
    "graphs",
    "tables",
    "parallel",
]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument(
        "--engines",
        type=lambda text: text.split(","),
        help=f"a comma-separated choice of {', '.join(ENGINES)}",
    )
    parser.add_argument("--match", default="", help="a pattern for the rows to run")
    parser.add_argument(
        "--seed",
        type=int,
        default=os.environ.get("BENCH_SEED", random.randrange(10**6)),
        help="repeats a draw of random sizes",
    )
    parser.add_argument("--threads", type=int, help="use this count instead of each engine's best")
    parser.add_argument(
        "--quick", action="store_true", help="one short round, without torch.compile"
    )
    options = parser.parse_args()
    options.names = options.names or SUITES
    if options.engines is None:
        options.engines = [e for e in ENGINES if not (options.quick and e == "torch-compile")]
    for given, known in ((options.names, SUITES), (options.engines, ENGINES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"expected any of {', '.join(known)}, got {', '.join(unknown)}")
    if options.threads is not None and not 1 <= options.threads <= len(CPUS):
        parser.error(f"--threads must be from 1 to {len(CPUS)}, got {options.threads}")
    return options


def main() -> None:
    options = parse_options()
    # In the environment, so that the workers draw the same sizes.
    os.environ["BENCH_SEED"] = str(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        report = Report(options, Path(folder))
        report.print_machine()
        for name in SUITES:
            if name in options.names:
                import_module(f"bench.suites.{name}").run(report)


main()
