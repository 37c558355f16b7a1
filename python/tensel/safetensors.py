"""Safetensors files, under the names of `safetensors.torch`."""

from collections.abc import Mapping

from tensel import _C, _types
from tensel._C import Tensor
from tensel._files import Path, existing


def load_with_metadata(filename: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The file's tensors and its metadata.

    The file is mapped into memory, and writes to the tensors never reach it. While they live, it
    may be replaced or deleted, but not rewritten in place.
    """
    return _C.load_safetensors(existing(filename))


def load_file(filename: Path, device: _types.device | str = "cpu") -> dict[str, Tensor]:
    """The tensors of `load_with_metadata`."""
    _types.device(device)
    return load_with_metadata(filename)[0]


def save_file(
    tensors: Mapping[str, Tensor], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """Replaces the file atomically. Tensors may have any strides and may share memory."""
    _C.save_safetensors(dict(tensors), filename, dict(metadata or {}))
