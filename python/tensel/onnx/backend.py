"""The Backend API of the ONNX standard. This module needs the `onnx` package."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx.backend import base

import onnx
from tensel import _types, errors
from tensel.onnx._model import Model, ValueInfo, load


def _as_declared(value: Any, info: ValueInfo) -> Any:
    """The `onnx` package gives NumPy the bfloat16 that it lacks."""
    if isinstance(value, list):
        return [_as_declared(item, info) for item in value]
    if value is None or info.dtype != _types.bfloat16:
        return value
    return value.astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the order of the inputs, or a dict."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [info.name for info in self.model.inputs + self.model.overridable_inputs]
            if len(values) > len(names):
                raise errors.ValueError(f"onnx: the model takes {names}, got {len(values)} inputs")
            inputs = dict(zip(names, values, strict=False))
        outputs = self.model.outputs
        results = map(_as_declared, self.model.run(inputs), outputs)
        return base.namedtupledict("Outputs", [info.name for info in outputs])(*results)


class Backend(base.Backend):
    """Runs models on the CPU."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device)
        except errors.Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes a ModelProto, its bytes or a path."""
        if not cls.supports_device(device):
            raise errors.ValueError(f"onnx: the device must be the CPU, got {device!r}")
        is_proto = isinstance(model, onnx.ModelProto)
        return BackendRep(load(model.SerializeToString() if is_proto else model))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, in `opset_version` or the newest opset."""
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [onnx.ValueInfoProto(name=name) for name in feeds],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", version)])
        return cls.prepare(model, device).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
