"""The cost of a call, of the import and of the header."""

import os
import statistics
import subprocess
import sys
import time

from .. import cases
from ..contest import ROOT
from ..report import ENGINES, NONE, Report, duration_text, print_heading, print_row, time_text


def run(report: Report) -> None:
    engines = report.engines("tensel", "torch")
    print_heading(
        "Overheads", "Operands have four elements.", "what", *map(ENGINES.__getitem__, engines)
    )
    others = [NONE] * (len(engines) - 1)
    with report.contest(rounds=3, duration=0.1) as contest:
        results = contest.run(cases.SMALL_ADD.name, engines)
        print_row(cases.SMALL_ADD.name, *map(time_text, results.values()))
        print_row("import, after NumPy's", *(duration_text(import_seconds(e)) for e in engines))
        if "tensel" not in engines:
            return
        compiled = contest.run(cases.COMPILED_ADD.name, ["tensel"])["tensel"]
        print_row(cases.COMPILED_ADD.name, time_text(compiled), *others)
        print_row(
            "compiling `#include <tensel/tensel.h>`", duration_text(header_seconds()), *others
        )
        chain = contest.run(cases.CHAIN.name, ["tensel"])["tensel"]
    size = 4 * cases.CHAIN.shapes["a"][0]
    rate = 2 * size / chain.seconds / 1e9
    print(
        f"\nA compiled chain of 8 elementwise operations over {size >> 20} MiB moves"
        f" {rate:.1f} GB/s, {rate / report.machine['bandwidth']:.0%} of the copy bandwidth."
    )


def import_seconds(module: str) -> float:
    source = f"import numpy, timeit; print(timeit.timeit('import {module}', number=1))"
    runs = (subprocess.check_output([sys.executable, "-c", source]) for _ in range(3))
    return statistics.median(map(float, runs))


def header_seconds() -> float:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++23", "-O2", f"-I{ROOT}/include", "-c"]
    start = time.perf_counter()
    source = b"#include <tensel/tensel.h>\n"
    subprocess.run([*compiler, "-xc++", "-", "-o", os.devnull], input=source, check=True)
    return time.perf_counter() - start
