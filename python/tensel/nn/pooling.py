"""Pooling. A size takes one value for all spatial dimensions, or one for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from tensel._C import Tensor, functional
from tensel.nn._native import Ints, Layer
from tensel.nn.module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
]


class _MaxPool(Layer):
    """The stride is the kernel size by default."""

    _with_indices: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            dilation=dilation,
            ceil_mode=ceil_mode,
        )
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        if self.return_indices:
            return type(self)._with_indices(input, **self._options)
        return super().forward(input)


class MaxPool1d(_MaxPool):
    """The largest value of each window of [N, C, L]."""

    _with_indices = functional.max_pool1d_with_indices


class MaxPool2d(_MaxPool):
    """The largest value of each window of [N, C, H, W]."""

    _with_indices = functional.max_pool2d_with_indices


class MaxPool3d(_MaxPool):
    """The largest value of each window of [N, C, D, H, W]."""

    _with_indices = functional.max_pool3d_with_indices


class _AvgPool(Layer):
    """The stride is the kernel size by default."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            divisor_override=divisor_override,
        )


class AvgPool1d(_AvgPool):
    """The mean of each window of [N, C, L]."""


class AvgPool2d(_AvgPool):
    """The mean of each window of [N, C, H, W]."""


class AvgPool3d(_AvgPool):
    """The mean of each window of [N, C, D, H, W]."""


class _AdaptivePool(Module):
    """A size of None keeps that of the input."""

    _pool: ClassVar[Callable[..., Tensor]]

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._pool(input, self.output_size)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveMaxPool1d(_AdaptivePool):
    """The maxima of the windows of [N, C, L] that give `output_size`."""

    _pool = functional.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptivePool):
    """The maxima of the windows of [N, C, H, W] that give `output_size`."""

    _pool = functional.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptivePool):
    """The maxima of the windows of [N, C, D, H, W] that give `output_size`."""

    _pool = functional.adaptive_max_pool3d


class AdaptiveAvgPool1d(_AdaptivePool):
    """The means of the windows of [N, C, L] that give `output_size`."""

    _pool = functional.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptivePool):
    """The means of the windows of [N, C, H, W] that give `output_size`."""

    _pool = functional.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptivePool):
    """The means of the windows of [N, C, D, H, W] that give `output_size`."""

    _pool = functional.adaptive_avg_pool3d
