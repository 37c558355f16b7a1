"""Constants, and other names that PyTorch has for things that exist already."""

from __future__ import annotations

from collections.abc import Sequence
from math import e, inf, nan, pi
from numbers import Integral
from typing import Any

from tensel import _C, _types, errors
from tensel._C import Tensor, ops

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor",
    "broadcast_shapes", "e", "get_default_dtype", "inf", "nan", "newaxis", "pi",
    "set_default_dtype",
]  # fmt: skip

newaxis = None


def get_default_dtype() -> _types.dtype:
    """float32, always."""
    return _types.float32


def set_default_dtype(d: _types.dtype) -> None:
    """Takes float32 only."""
    if d is not _types.float32:
        raise errors.ValueError(
            f"set_default_dtype: the default is always float32, got {d}; pass dtype= or call to()"
        )


def broadcast_shapes(*shapes: int | Sequence[int]) -> _types.Size:
    """The shape that all of them broadcast to."""
    common: tuple[int, ...] = ()
    for shape in shapes:
        common = _C.broadcast_shapes(common, shape)
    return _types.Size(common)


class _TypedTensor:
    """Makes a tensor of one dtype from sizes or from values."""

    def __init__(self, dtype: _types.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *args: Any) -> Tensor:
        if len(args) == 1 and not isinstance(args[0], Integral | _types.Size):
            return ops.tensor(args[0], dtype=self.dtype)
        return ops.empty(*(args or (0,)), dtype=self.dtype)


BoolTensor = _TypedTensor(_types.bool)
ByteTensor = _TypedTensor(_types.uint8)
IntTensor = _TypedTensor(_types.int32)
LongTensor = _TypedTensor(_types.int64)
FloatTensor = _TypedTensor(_types.float32)
DoubleTensor = _TypedTensor(_types.float64)
