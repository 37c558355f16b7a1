"""Loads an ONNX file in each engine. The result is a function from an input to the first output."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Runner = Callable[[np.ndarray], np.ndarray]


def load_tensel(lib: Any, path: Path, threads: int) -> Runner:
    run = lib.onnx.load(path).run
    return lambda x: run({"x": x})[0]


def load_onnxruntime(lib: Any, path: Path, threads: int) -> Runner:
    options = lib.SessionOptions()
    options.intra_op_num_threads = threads
    run = lib.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run
    return lambda x: run(None, {"x": x})[0]


def load_openvino(lib: Any, path: Path, threads: int) -> Runner:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    infer = lib.Core().compile_model(path, "CPU", settings).create_infer_request().infer
    return lambda x: infer(x, share_inputs=True, share_outputs=True)[0]


LOADERS = {"tensel": load_tensel, "onnxruntime": load_onnxruntime, "openvino": load_openvino}
