"""A pytest plugin that keeps the small files which the tests load, in $TENSEL_FUZZ_SEEDS."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

import onnx
import tensel
from onnx import numpy_helper

LARGEST = 8192


def keep(reader: str, content: bytes) -> None:
    if len(content) <= LARGEST:
        folder = Path(os.environ["TENSEL_FUZZ_SEEDS"], reader)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def keeping(reader: str, load: Callable[..., Any]) -> Callable[..., Any]:
    def keep_and_load(source: Any, *args: Any) -> Any:
        with contextlib.suppress(OSError):
            keep(reader, source if isinstance(source, bytes) else Path(source).read_bytes())
        return load(source, *args)

    return keep_and_load


def keeping_inputs(run: Callable[..., Any]) -> Callable[..., Any]:
    """Also keeps each model with its inputs as initializers, where the fuzzer can change them."""

    def run_and_keep(model: tensel.onnx.Model, inputs: Any) -> Any:
        results = run(model, inputs)
        try:
            proto = onnx.ModelProto.FromString(model.to_bytes())
        except DecodeError:  # A test has damaged a field that Tensel skips.
            return results
        for info in model.inputs:
            value = inputs.get(info.name)
            if isinstance(value, np.ndarray | np.generic) and value.dtype.isnative:
                proto.graph.initializer.append(numpy_helper.from_array(np.array(value), info.name))
        keep("onnx", proto.SerializeToString())
        return results

    return run_and_keep


def pytest_configure() -> None:
    for reader in "idx", "npy", "onnx", "safetensors":
        name = f"load_{reader}"
        setattr(tensel._C, name, keeping(reader, getattr(tensel._C, name)))
    tensel.onnx.Model.run = keeping_inputs(tensel.onnx.Model.run)  # type: ignore[method-assign]
