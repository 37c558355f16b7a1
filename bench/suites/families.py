"""Training steps and inference of models at random sizes."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path

from ..families import Draw, draws
from ..files import cache_folder, run_with_torch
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
from ..worst import SHOWN

IN_JAX = "mlp", "gated", "gpt"


def folders_of(drawn: list[Draw]) -> list[Path]:
    root = cache_folder("bench/models.py", "bench/family_models.py", "bench/drawn.py")
    folders = [root / f"{draw.family}-{zlib.crc32(draw.name.encode()):08x}" for draw in drawn]
    for draw, folder in zip(drawn, folders, strict=True):
        folder.mkdir(exist_ok=True)
        (folder / "draw.json").write_text(json.dumps(asdict(draw)))
    if missing := [folder for folder in folders if not (folder / "model.npy").exists()]:
        run_with_torch("bench.drawn", *missing)
    return folders


def print_worst(report: Report, title: str, cases: dict[str, tuple[str, list[str]]]) -> None:
    """`cases` gives each row's case and engines."""
    engines = [e for e in ENGINES if any(e in used for _, used in cases.values())]
    if not engines:
        return
    print_heading(
        title,
        f"The worst of {len(cases)} models, with `--seed {report.options.seed}`.",
        "model",
        *map(ENGINES.__getitem__, engines),
        "speed-up",
    )
    with report.contest(rounds=3, duration=0.05) as contest:
        by_name = {name: contest.run(case, used) for name, (case, used) in cases.items()}
    for name in sorted(by_name, key=lambda name: speed_up(by_name[name]) or 0)[
        : None if report.options.match else SHOWN
    ]:
        times = (time_text(by_name[name].get(engine)) for engine in engines)
        print_row(name, *times, speed_up_text(by_name[name]))
    print_mean_speed_up(list(by_name.values()))


def run(report: Report) -> None:
    drawn = [
        draw
        for draw in draws(report.options.seed)
        if any(report.matches(f"{use} {draw.name}") for use in ("train", "infer"))
    ]
    steps, inference = {}, {}
    for draw, folder in zip(drawn, folders_of(drawn), strict=True):
        # The peers' float64 is left out where it is off by default or lacks operators.
        is_float32 = draw.dtype == "float32"
        if report.matches(f"train {draw.name}"):
            jax = ["jax"] if is_float32 and draw.family in IN_JAX else []
            steps[draw.name] = f"@drawn {folder}", report.engines("tensel", *jax, "torch")
        if is_float32 and report.matches(f"infer {draw.name}"):
            engines = report.engines("tensel", "openvino", "onnxruntime")
            inference[draw.name] = str(folder / "model.onnx"), engines
    print_worst(report, "Training steps at random sizes", steps)
    print_worst(report, "Inference at random sizes", inference)
