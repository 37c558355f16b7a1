"""A drawn model's folder: draw.json, the weights and a batch, and model.onnx with model.npy.

`BENCH_ENGINE=torch python -m bench.drawn FOLDERS` makes the others from draw.json.
"""

import json
import sys
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .engine import LIBRARY, Case, lib
from .families import Draw
from .worker import prepare_step


def read(folder: Path) -> Draw:
    return Draw(**json.loads((folder / "draw.json").read_text()))


def build(draw: Draw) -> Any:
    builder = getattr(import_module("bench.family_models"), draw.family)
    return builder(**draw.sizes).to(getattr(lib, draw.dtype))


def prepare(text: str, _: Path) -> Case:
    """Adds the model to the workloads, under its folder's name."""
    folder = Path(text)
    draw = read(folder)
    if LIBRARY == "jax":
        models = import_module("bench.jax_models").MODELS
        sizes = {key: draw.sizes[key] for key in ("heads", "depth") if key in draw.sizes}
        models[folder.name] = partial(models[draw.family], **sizes)
    else:
        import_module("bench.models").MODELS[folder.name] = partial(build, draw)
    return prepare_step(folder)


def write_files(folder: Path) -> None:
    draw = read(folder)
    lib.manual_seed(0)
    model = build(draw).eval()
    if "vocabulary" in draw.sizes:
        x = lib.randint(draw.sizes["vocabulary"], draw.input)
    else:
        x = lib.randn(draw.input, dtype=getattr(lib, draw.dtype))
    rows, classes, *pixels = model(x).shape
    (folder / "weights").mkdir(exist_ok=True)
    for key, weight in model.state_dict().items():
        np.save(folder / f"weights/{key}.npy", weight.numpy())
    np.save(folder / "inputs.npy", x[None].numpy())
    np.save(folder / "targets.npy", lib.randint(classes, (1, rows, *pixels)).numpy())
    # The TorchScript exporter takes milliseconds where the newer one takes seconds.
    with warnings.catch_warnings(action="ignore"):
        lib.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"], dynamo=False)
    np.save(folder / "model.npy", x.numpy())


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        write_files(Path(argument))
