from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensel import _C, _types, errors
from tensel._C import Plan, Tensor, ops
from tensel._files import Path, existing
from tensel.nn._registry import Kind
from tensel.nn.module import Module
from tensel.nn.parameter import Parameter


class ValueInfo(NamedTuple):
    """An input or output as the file declares it. None stands for anything undeclared."""

    name: str
    dtype: _types.dtype | None
    # A dynamic axis has its name in place of a size.
    shape: tuple[int | str | None, ...] | None
    is_sequence: bool
    is_optional: bool


def _to_tensor(value: Any, dtype: _types.dtype | None) -> Tensor:
    """Python's own numbers and lists have no dtype, so they take the declared one."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name == "bfloat16":
        return ops.as_tensor(np.asarray(value, np.float32)).to(_types.bfloat16)
    if isinstance(value, np.generic):
        return ops.as_tensor(np.asarray(value))
    tensor = ops.as_tensor(value)
    if dtype is None or not isinstance(value, bool | int | float | list | tuple):
        return tensor
    would_truncate = tensor.is_floating_point() and not dtype.is_floating_point
    return tensor if would_truncate else ops.as_tensor(value, dtype=dtype)


def _to_array(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_array(item) for item in value]
    if value is not None and value.dtype == _types.bfloat16:
        return value.float().numpy()
    return None if value is None else value.numpy()


class Model(Module):
    """A loaded ONNX model. See `load`.

    Its parameters are the graph's learnable initializers, and its buffers are the running
    statistics, under their ONNX names.
    """

    inputs: tuple[ValueInfo, ...]
    # The inputs that have an initializer as their default.
    overridable_inputs: tuple[ValueInfo, ...]
    outputs: tuple[ValueInfo, ...]
    # The fast path of `run`, which gives None for arguments that it does not take.
    _run_arrays: Callable[[Any], Any]

    def __init__(
        self, source: Path | bytes, outputs: Sequence[str] = (), trainable: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._choices = tuple(outputs), tuple(trainable)
        self._open(source)
        parameters = self._native.own_parameters().items()
        # ONNX names may be anything, so the weights are not attributes.
        self._weights: dict[Kind, dict[str, Tensor]] = {
            Kind.PARAMETER: {name: Parameter(tensor) for name, tensor in parameters},
            Kind.BUFFER: self._native.own_buffers(),
        }
        self._share_weights()
        self.inputs = tuple(ValueInfo(*row) for row in self._native.inputs())
        self.overridable_inputs = tuple(
            ValueInfo(*row) for row in self._native.overridable_inputs()
        )
        self.outputs = tuple(ValueInfo(*row) for row in self._native.outputs())
        self._declared = {info.name: info for info in self.inputs + self.overridable_inputs}

    def _open(self, source: Path | bytes) -> None:
        self._native = _C.load_onnx(source, *self._choices)
        self._run_arrays = _C.OnnxArrayRunner(self._native).run

    def _share_weights(self) -> None:
        for name, parameter in self._weights[Kind.PARAMETER].items():
            self._native.set_parameter(name, parameter)
        for name, buffer in self._weights[Kind.BUFFER].items():
            self._native.set_buffer(name, buffer)

    def _entries(self, *kinds: Kind) -> list[tuple[str, Any]]:
        own = [entry for kind in kinds for entry in self._weights.get(kind, {}).items()]
        return own + super()._entries(*kinds)

    def _get_entry(self, target: str, *kinds: Kind) -> Any:
        weights = self._weights.get(kinds[0], {})
        return weights[target] if target in weights else super()._get_entry(target, *kinds)

    def _to_values(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        values = dict(inputs)
        for name, value in inputs.items():
            info = self._declared.get(name)
            if info is None or value is None:
                values[name] = None
            elif info.is_sequence and isinstance(value, list | tuple):
                values[name] = [_to_tensor(item, info.dtype) for item in value]
            elif not isinstance(value, Tensor):
                values[name] = _to_tensor(value, info.dtype)
        return values

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        """A tensor, or a tuple for several outputs. It is differentiable.

        Inputs are given in the order of `inputs`, or by name.
        """
        names = [info.name for info in self.inputs]
        if len(args) > len(names):
            raise errors.ValueError(f"onnx: the model takes the inputs {names}, got {len(args)}")
        if twice := kwargs.keys() & names[: len(args)]:
            raise errors.ValueError(f"onnx: input {twice.pop()!r} is given twice")
        inputs = dict(zip(names, args, strict=False)) | kwargs
        results = self._native.forward(self._to_values(inputs))
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Mapping[str, Any]) -> list[Any]:
        """Compiled inference with the current weights: a NumPy array for each of `outputs`.

        A sequence is a list, and an empty optional is None. NumPy has no bfloat16, so such an
        output comes as float32.
        """
        arrays: list[Any] | None = self._run_arrays(inputs)
        if arrays is not None:
            return arrays
        if not isinstance(inputs, Mapping):
            raise errors.TypeError(f"onnx: run needs a dict, got {type(inputs).__name__}")
        return [_to_array(value) for value in self._native.run(self._to_values(inputs))]

    def plan(self) -> Plan:
        """The plan of the last `run`, for a model whose shapes do not depend on data."""
        return self._native.plan()

    def value_names(self) -> list[str]:
        """What the graph's nodes compute, for the `outputs` of `load`."""
        return self._native.value_names()

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the file's metadata."""
        return self._native.metadata()

    def save(self, path: Path, *, external_data: bool = False) -> None:
        """Writes the file that was loaded, with the current weights. It is replaced atomically.

        With `external_data`, and past 2 GB in any case, large tensors go to a file beside it.
        """
        self._native.save(path, external_data)

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return self._native.to_bytes()

    def extra_repr(self) -> str:
        return self._native.settings()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_native": self.to_bytes(), "_run_arrays": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._open(state["_native"])
        self._share_weights()


def load(
    source: Path | bytes, *, outputs: Sequence[str] = (), trainable: Sequence[str] = ()
) -> Model:
    """Loads a model from a path or from its bytes.

    `outputs` names any values of the graph, in place of its own outputs. `trainable` names
    initializers that are parameters although they look like constants.
    """
    if isinstance(outputs, str) or isinstance(trainable, str):
        raise errors.TypeError("onnx.load: outputs and trainable must be lists of names")
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(bytes(source), outputs, trainable)
    if not isinstance(source, str | os.PathLike):
        raise errors.TypeError(f"onnx.load: needs a path or bytes, got {type(source).__name__}")
    return Model(existing(source), outputs, trainable)


def supported_operators() -> dict[str, tuple[int, int]]:
    """For each operator of the default domain, the first and last opset in which it loads."""
    return _C.onnx_operators()
