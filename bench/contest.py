"""Times one case on several engines in alternating rounds, and checks that they agree."""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

ROOT = Path(__file__).parent.parent
PROGRAM = Path(os.environ.get("TENSEL_BUILD_DIR", ROOT / "build/release")) / "bench/tensel_bench"
CPUS = sorted(os.sched_getaffinity(0))
# Relative to the largest of the values compared.
TOLERANCE = 2e-4
# Seconds. Starting and compiling for another worker would be wasted on a case that takes longer.
TOO_LONG_FOR_ONE_THREAD = 0.01


def interpreter(engine: str) -> str:
    """NumPy may have its own, because beside conda's PyTorch it would use MKL too."""
    return (
        os.environ.get("BENCH_NUMPY_PYTHON", sys.executable)
        if engine == "numpy"
        else sys.executable
    )


class Worker:
    """An engine's process, confined to as many CPUs as it has threads. It is stopped between its
    turns, so that its spinning threads take nothing from another engine."""

    def __init__(self, engine: str, threads: int, folder: Path) -> None:
        self.engine = engine
        self.threads = threads
        # The last two would hold OpenBLAS to an older processor's kernels.
        unwanted = ("TENSEL_NUM_THREADS", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        environment = {key: value for key, value in os.environ.items() if key not in unwanted}
        environment["BENCH_ENGINE"] = engine
        for library in ("OMP", "MKL", "OPENBLAS"):
            environment[f"{library}_NUM_THREADS"] = str(threads)
        python = [interpreter(engine), "-m", "bench.worker", str(folder)]
        self.process = subprocess.Popen(
            [str(PROGRAM), "serve"] if engine == "tensel-cpp" else python,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:threads]),
        )

    def time(self, case: str, duration: float) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(duration, case, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.engine} failed on {case}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    def close(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()


@dataclass
class Result:
    seconds: float
    threads: int
    warm_up: float
    peak_bytes: int


class Contest:
    """A set of workers, which are started when first needed and last until the `with` ends."""

    def __init__(self, folder: Path, rounds: int, duration: float, threads: int | None) -> None:
        self.folder = folder
        self.rounds = rounds
        self.duration = duration
        self.threads = threads
        self.workers: dict[tuple[str, int], Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers.values():
            worker.close()

    def worker(self, engine: str, threads: int) -> Worker:
        if (engine, threads) not in self.workers:
            self.workers[engine, threads] = Worker(engine, threads, self.folder)
        return self.workers[engine, threads]

    def fastest_worker(self, engine: str, case: str) -> Worker:
        """Halves the thread count for as long as that is faster."""

        def seconds(worker: Worker) -> float:
            return worker.time(case, self.duration)["seconds"]

        best = self.worker(engine, self.threads or len(CPUS))
        while not self.threads and best.threads > 1:
            to_beat = seconds(best)
            if best.threads // 2 == 1 and to_beat > TOO_LONG_FOR_ONE_THREAD:
                break
            fewer = self.worker(engine, best.threads // 2)
            # It must win twice, lest one disturbance cost the engine half of its threads.
            if seconds(fewer) >= to_beat or seconds(fewer) >= seconds(best):
                break
            best = fewer
        return best

    def run(self, case: str, engines: Sequence[str]) -> dict[str, Result]:
        workers = [self.fastest_worker(engine, case) for engine in engines]
        rounds = [
            [worker.time(case, self.duration) for worker in workers] for _ in range(self.rounds)
        ]
        results = {}
        for worker, answers in zip(workers, zip(*rounds, strict=True), strict=True):
            values, expected = np.array(answers[0]["values"]), np.array(rounds[0][-1]["values"])
            if not np.abs(values - expected).max() <= TOLERANCE * np.abs(expected).max():
                sys.exit(f"{case}: {worker.engine} gives {values}, {engines[-1]} gives {expected}")
            results[worker.engine] = Result(
                statistics.median(answer["seconds"] for answer in answers),
                worker.threads,
                answers[0]["warm_up"],
                worker.peak_bytes(),
            )
        return results
