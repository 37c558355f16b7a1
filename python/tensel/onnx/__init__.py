"""ONNX models as modules that run, train and save."""

import importlib
from types import ModuleType

from tensel.onnx._export import export
from tensel.onnx._model import Model, ValueInfo, load, supported_operators

__all__ = ["Model", "ValueInfo", "export", "load", "supported_operators"]


def __getattr__(name: str) -> ModuleType:
    # `backend` needs the `onnx` package, so it is imported on first use.
    if name != "backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("tensel.onnx.backend")
