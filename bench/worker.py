"""One engine in a process of its own: `BENCH_ENGINE=name python -m bench.worker FOLDER`.

Each line of input is a duration and the name of a case. The answer is a line of JSON: the median
`seconds` of a call over that duration and their `mean`, `values` to compare with other engines, and
the seconds of `warm_up` that a training step's first steps took, or a model's loading and first
result. FOLDER holds the weights and batches; the name of an inference case is the path of its ONNX
file. A case named `@MODULE TEXT` is made by `prepare(TEXT, folder)` of that module of this package.
"""

import json
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from . import eager
from .cases import CHECKED_OUTPUTS, CHECKED_STEPS, EXPRESSIONS
from .engine import ENGINE, LIBRARY, Case, from_numpy, lib
from .inference import load

SHORTEST_SAMPLE = 1e-3


def make_step(name: str, weights: dict[str, Any]) -> Callable[[Any, Any], Any]:
    if ENGINE == "jax":
        from . import jax_models

        return jax_models.make_step(jax_models.MODELS[name], weights)

    from .models import MODELS, F

    model = MODELS[name]()
    model.load_state_dict(weights)
    adam = lib.optim.Adam(model.parameters(), **({"fused": True} if LIBRARY == "torch" else {}))

    def loss_of(x: Any, y: Any) -> Any:
        return F.cross_entropy(model(x), y)

    # torch.compile cannot capture `backward`; it compiles the gradient along with the loss.
    forward = lib.compile(loss_of) if ENGINE == "torch-compile" else loss_of

    def step(x: Any, y: Any) -> Any:
        adam.zero_grad()
        loss = forward(x, y)
        loss.backward()
        adam.step()
        return loss.detach()

    return lib.compile(step) if ENGINE == "tensel" else step


def prepare_step(folder: Path) -> Case:
    step = make_step(
        folder.name, {path.stem: from_numpy(np.load(path)) for path in folder.glob("weights/*")}
    )
    inputs, targets = (map(from_numpy, np.load(folder / f)) for f in ("inputs.npy", "targets.npy"))
    return time_steps(step, list(zip(inputs, targets, strict=True)))


def time_steps(step: Callable[[Any, Any], Any], batches: list[tuple[Any, Any]]) -> Case:
    start = time.perf_counter()
    losses = [step(*batches[0]).item() for _ in range(CHECKED_STEPS)]
    warm_up = time.perf_counter() - start
    upcoming = cycle(batches)

    def time_calls(calls: int) -> float:
        start = time.perf_counter()
        for x, y in islice(upcoming, calls):
            loss = step(x, y)
        loss.item()  # JAX runs ahead of Python until a value is read.
        return time.perf_counter() - start

    return Case(time_calls, losses, warm_up)


def prepare_inference(path: Path) -> Case:
    x = np.load(path.with_suffix(".npy"))
    start = time.perf_counter()
    run = load(path)
    first = run({"x": x})[0]
    warm_up = time.perf_counter() - start
    timer = timeit.Timer("run({'x': x})[0]", globals={"run": run, "x": x})
    return Case(timer.timeit, np.ravel(first)[-CHECKED_OUTPUTS:].tolist(), warm_up)


def median_and_mean(time_calls: Callable[[int], float], duration: float) -> tuple[float, float]:
    samples: list[float] = []
    counts: list[int] = []
    calls = 1
    while not samples or duration > 0:
        seconds = time_calls(calls)
        duration -= seconds
        if seconds < SHORTEST_SAMPLE:
            calls *= 2
        else:
            samples.append(seconds / calls)
            counts.append(calls)
    return statistics.median(samples), statistics.fmean(samples, counts)


def serve(folder: Path) -> None:
    @lru_cache(maxsize=1)
    def prepare(name: str) -> Case:
        if name.startswith("@"):
            module, text = name[1:].split(" ", 1)
            return import_module(f"bench.{module}").prepare(text, folder)
        if name in EXPRESSIONS:
            return eager.prepare(name, folder)
        if name.endswith(".onnx"):
            return prepare_inference(Path(name))
        return prepare_step(folder / name)

    for line in sys.stdin:
        duration, name = line.strip().split(" ", 1)
        case = prepare(name)
        median, mean = median_and_mean(case.time_calls, float(duration))
        answer = {"seconds": median, "mean": mean, "values": case.values, "warm_up": case.warm_up}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
