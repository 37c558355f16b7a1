from __future__ import annotations

import contextlib
import inspect
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from tensel import _C, errors
from tensel._C import Tensor
from tensel._compile import CompiledModule
from tensel._files import Path
from tensel.export import Dim
from tensel.nn._native import NativeModule
from tensel.nn.module import Module

# A tensor's name, a dimension, the axis's name, and its least and greatest size.
Axis = tuple[str, int, str, int, int]

# PyTorch's options that leave the exported function as it is, whatever their value.
_WITHOUT_EFFECT = {"do_constant_folding", "dynamo", "external_data", "optimize", "verbose"}


def _tensors_in(value: Any) -> tuple[Tensor, ...]:
    return _C.flatten_nested(value)[0]


def _argument_names(function: Callable[..., Any], count: int) -> list[str]:
    """The names of the first `count` positional parameters, as far as they have any."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    unnamed = ["input" if count == 1 else f"input_{i}" for i in range(len(names), count)]
    return names[:count] + unnamed


def _input_names(arguments: Mapping[str, Any], given: list[str]) -> list[str]:
    names = []
    for name, value in arguments.items():
        count = len(_tensors_in(value))
        names += [name] if isinstance(value, Tensor) else [f"{name}_{i}" for i in range(count)]
    return given + names[len(given) :]


def _names(option: str, names: Sequence[str] | None) -> list[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names or ()):
        raise errors.TypeError(f"export: {option} must be a list of strings, got {names!r}")
    return list(names or ())


def _axes_of(tensor: str, sizes: Any) -> Iterator[Axis]:
    """`sizes` has a Dim or a name for each dynamic dimension, and None or a number for others."""
    if not isinstance(sizes, Mapping | list | tuple | None) or not isinstance(tensor, str):
        raise errors.TypeError(f"export: the axes of {tensor!r} must be a dict, got {sizes!r}")
    for dim, size in sizes.items() if isinstance(sizes, Mapping) else enumerate(sizes or ()):
        axis = Dim(size) if isinstance(size, str) else size
        if isinstance(axis, Dim):
            yield tensor, operator.index(dim), axis.name, axis.min, axis.max
        elif not isinstance(axis, int | None):
            raise errors.TypeError(f"export: a dynamic size must be a Dim or a name, got {size!r}")


def _for_each_tensor(value: Any, shapes: Any) -> Iterator[Any]:
    """The entry of `shapes`, which is nested as `value` is, for each tensor of `value`."""
    if shapes is None or isinstance(value, Tensor) or not _tensors_in(value):
        yield from [shapes] * len(_tensors_in(value))
    elif isinstance(value, Mapping) and isinstance(shapes, Mapping):
        if unknown := shapes.keys() - value.keys():
            raise errors.ValueError(
                f"export: the keys of dynamic_shapes must be among {list(value)}, got {unknown}"
            )
        for key, item in value.items():
            yield from _for_each_tensor(item, shapes.get(key))
    else:
        items = list(value.values()) if isinstance(value, Mapping) else value
        if not all(isinstance(x, list | tuple) for x in (items, shapes)) or len(items) != len(
            shapes
        ):
            raise errors.ValueError(
                f"export: dynamic_shapes must be nested as the arguments are, got {shapes!r}"
            )
        for item, entry in zip(items, shapes, strict=True):
            yield from _for_each_tensor(item, entry)


@contextlib.contextmanager
def _eval_mode(model: Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        yield
    finally:
        for module, mode in modes:
            module.training = mode


@contextlib.contextmanager
def _attributes_kept(model: Module) -> Iterator[None]:
    """Undoes what `forward` assigns, such as a cached table: a traced tensor has no value."""
    saved = [(vars(module), dict(vars(module))) for module in model.modules()]
    contents = [
        (value, value.copy())
        for _, attributes in saved
        for value in attributes.values()
        if type(value) in (dict, list)
    ]
    try:
        yield
    finally:
        for container, earlier in saved + contents:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(earlier)
        for module in model.modules():
            if isinstance(module, NativeModule):
                for name in module._slots:
                    module._mirror(name)


def export(
    model: Callable[..., Any],
    args: Any = (),
    f: Path | IO[bytes] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Mapping[str, Any] | Sequence[Any] | None = None,
    export_params: bool = True,
    **options: Any,
) -> bytes | None:
    """Writes a module or a function as an ONNX model, in eval mode. The module does not change.

    `args` and `kwargs` are an example: their tensors become the inputs, and all else is fixed. `f`
    is a path, which is replaced atomically, or a binary file. With no `f`, the result is the bytes.

    `dynamic_axes` gives, by input name, the dimensions that may vary: `{"x": {0: "batch"}}`.
    `dynamic_shapes` gives them by argument, and may bound them with a `tensel.export.Dim`.
    """
    if unknown := options.keys() - _WITHOUT_EFFECT:
        raise errors.TypeError(f"export: the option {unknown.pop()!r} is not supported")
    if not export_params:
        raise errors.ValueError("export: export_params=False is not supported")
    if not callable(model):
        raise errors.TypeError(f"export: needs a module or a function, got {type(model).__name__}")
    is_path = isinstance(f, str | os.PathLike)
    if not (is_path or f is None or hasattr(f, "write")):
        raise errors.TypeError(f"export: f must be a path or a file, got {type(f).__name__}")
    model = model._orig_mod if isinstance(model, CompiledModule) else model
    owner = getattr(model, "__self__", model)
    module = owner if isinstance(owner, Module) else Module()

    args = args if isinstance(args, tuple) else (args,)
    kwargs = dict(kwargs or {})
    positional = _argument_names(model.forward if model is module else model, len(args))
    arguments = dict(zip(positional, args, strict=True)) | kwargs
    inputs, layout = _C.flatten_nested((args, kwargs))
    if any(hasattr(value, "__dlpack__") and not _tensors_in(value) for value in arguments.values()):
        raise errors.TypeError("export: an array would be a constant; pass it as a tensor")
    names = _input_names(arguments, _names("input_names", input_names))

    axes: list[Axis] = []
    for name, dims in (dynamic_axes or {}).items():
        axes += _axes_of(name, dict.fromkeys(dims, "") if isinstance(dims, list | tuple) else dims)
    for name, sizes in zip(names, _for_each_tensor(arguments, dynamic_shapes), strict=False):
        axes += _axes_of(name, sizes)

    def body(traced: Sequence[Tensor]) -> tuple[Tensor, ...]:
        traced_args, traced_kwargs = _C.unflatten_nested(layout, traced)
        with _attributes_kept(module):
            return _tensors_in(model(*traced_args, **traced_kwargs))

    state: dict[str, Tensor] = dict(module.named_parameters()) | dict(module.named_buffers())
    outputs = _names("output_names", output_names)
    path: Any = f if is_path else None
    with _eval_mode(module):
        content: bytes | None = _C.export_onnx(
            state, body, inputs, path, names, outputs, axes, opset_version
        )
    if content is None or f is None:
        return content
    f.write(content)  # type: ignore[union-attr]
    return None
