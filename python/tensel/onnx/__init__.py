"""ONNX models as modules that run, train and save."""

from tensel.onnx._export import export
from tensel.onnx._model import Model, ValueInfo, load, supported_operators

__all__ = ["Model", "ValueInfo", "export", "load", "supported_operators"]
