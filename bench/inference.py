"""Loads an ONNX file in each engine. The result is a function from named inputs to the outputs."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .engine import ENGINE, lib

Runner = Callable[[dict[str, np.ndarray]], Any]


def load_tensel(path: Path, threads: int) -> Runner:
    return lib.onnx.load(path).run


def load_onnxruntime(path: Path, threads: int) -> Runner:
    options = lib.SessionOptions()
    options.intra_op_num_threads = threads
    run = lib.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run
    return partial(run, None)


def load_openvino(path: Path, threads: int) -> Runner:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    infer = lib.Core().compile_model(path, "CPU", settings).create_infer_request().infer
    return partial(infer, share_inputs=True, share_outputs=True)


LOADERS = {"tensel": load_tensel, "onnxruntime": load_onnxruntime, "openvino": load_openvino}


def load(path: Path) -> Runner:
    return LOADERS[ENGINE](path, len(os.sched_getaffinity(0)))
