"""Pretrained models: streams in which the shapes keep changing, and fine-tuning from ONNX."""

import statistics
from dataclasses import replace

from ..files import cache_folder, downloaded, run_with_torch
from ..report import ENGINES, Report, print_heading, print_row, speed_up_text, time_text

STREAMS = {
    "minilm": "all-MiniLM-L6-v2, 64 sentences of 4 to 128 tokens",
    "distilgpt2": "distilgpt2, 48 tokens after a prompt of 16",
}
TUNINGS = {
    "tune-minilm": "all-MiniLM-L6-v2, 8 sentences of 32 tokens",
    "tune-resnet18": "ResNet-18, 8 images of 96x96",
}


def case_of(name: str) -> str:
    model = name.removeprefix("tune-")
    if model == "minilm":
        path = downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    else:
        folder = cache_folder("bench/pretrained_models.py", "tests/parity/networks.py")
        path = folder / f"{model}.onnx"
        if not path.exists():
            run_with_torch("bench.pretrained_models", model, path)
    return f"@pretrained {name} {path}"


def streams(report: Report, cases: dict[str, str]) -> None:
    engines = report.engines("tensel", "onnxruntime")
    print_heading(
        "Changing shapes",
        "A pass over a stream. The first follows loading and one call of another shape.",
        "stream",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
    )
    for name, case in cases.items():
        runs = []
        # A process has only one first pass.
        for _ in range(1 if report.options.quick else 3):
            with report.contest(rounds=1, duration=0) as contest:
                runs.append(contest.run(case, engines))
        for label, field in ("first pass", "warm_up"), ("later", "seconds"):
            results = {e: runs[0][e] for e in engines}
            for engine, result in results.items():
                seconds = statistics.median(getattr(run[engine], field) for run in runs)
                results[engine] = replace(result, seconds=seconds)
            row = map(time_text, results.values())
            print_row(f"{STREAMS[name]}: {label}", *row, speed_up_text(results))


def tunings(report: Report, cases: dict[str, str]) -> None:
    engines = report.engines("tensel", "torch")
    print_heading(
        "Fine-tuning",
        "A step with Adam. Tensel trains the ONNX file, and PyTorch the model that it came from.",
        "model",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
    )
    for name, case in cases.items():
        with report.contest(rounds=3, duration=0.4) as contest:
            results = contest.run(case, engines)
        print_row(TUNINGS[name], *map(time_text, results.values()), speed_up_text(results))


def run(report: Report) -> None:
    for names, table in (STREAMS, streams), (TUNINGS, tunings):
        if cases := {name: case_of(name) for name in filter(report.matches, names)}:
            table(report, cases)
