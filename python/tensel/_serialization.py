"""`save` and `load`: nested state in a safetensors file, so that loading runs no code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensel import _types, errors, safetensors
from tensel._C import Tensor
from tensel._files import Path

__all__ = ["load", "save"]

# The metadata entry that holds the nesting as JSON, where each container is {kind: content}.
_STRUCTURE = "tensel.structure"


def _encode(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    def encode_item(key: Any, item: Any) -> Any:
        return _encode(item, f"{name}.{key}" if name else str(key), tensors)

    if isinstance(value, Tensor):
        key = name or "value"
        while key in tensors:
            key += "'"
        tensors[key] = value.detach()
        return {"tensor": key}
    if isinstance(value, Mapping):
        return {"dict": [[encode_item(k, k), encode_item(k, v)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [encode_item(i, item) for i, item in enumerate(value)]}
    if isinstance(value, _types.dtype):
        return {"dtype": value.name}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise errors.TypeError(
        "save: takes tensors, numbers, strings and None in dicts, lists and tuples, got "
        f"{type(value).__name__}{f' at {name!r}' if name else ''}; save a module's state_dict()"
    )


def _decode(node: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "dtype":
        return _types.DTYPES[content]
    if kind == "dict":
        return {_decode(key, tensors): _decode(item, tensors) for key, item in content}
    return {"list": list, "tuple": tuple}[kind](_decode(item, tensors) for item in content)


def save(obj: Any, f: Path) -> None:
    """Writes tensors, numbers, strings and None, nested in dicts, lists and tuples.

    The file is safetensors, so any library can read a saved `state_dict()` by its own keys. It is
    replaced atomically.
    """
    import json

    tensors: dict[str, Tensor] = {}
    structure = json.dumps(_encode(obj, "", tensors), separators=(",", ":"))
    safetensors.save_file(tensors, f, {_STRUCTURE: structure})


def load(
    f: Path,
    map_location: _types.device | str | None = None,
    *,
    weights_only: bool = True,
    mmap: bool = False,
) -> Any:
    """Reads what `save` wrote, or the tensors of any other safetensors file.

    With `mmap` the tensors are mapped, not copied, and the file must not be rewritten in place
    while they live. No code is ever run, whatever `weights_only` says.
    """
    import json

    _types.device(map_location or "cpu")
    tensors, metadata = _read(f)
    if not mmap:
        tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    if _STRUCTURE not in metadata:
        return tensors
    try:
        return _decode(json.loads(metadata[_STRUCTURE]), tensors)
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise errors.FileError(f"load: {f}: the saved structure is broken: {error!r}") from error


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        return safetensors.load_with_metadata(path)
    except errors.FileError:
        import zipfile

        if not zipfile.is_zipfile(path):
            raise
        raise errors.FileError(
            f"load: {path} is a zip archive, such as torch.save writes; have PyTorch save its "
            "tensors with safetensors.torch.save_file"
        ) from None
