"""Convolutions. A size takes one value for all spatial dimensions, or one for each."""

from __future__ import annotations

from typing import ClassVar

from tensel import errors
from tensel.nn._native import AffineLayer, Device, DType, Ints, per_dimension

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _Conv(AffineLayer):
    """`weight` is [out_channels, in_channels / groups, kernel...]."""

    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=per_dimension(kernel_size, self._rank),
            stride=per_dimension(stride, self._rank),
            padding=per_dimension(padding, self._rank),
            dilation=per_dimension(dilation, self._rank),
            groups=groups,
            bias=bias,
            padding_mode=padding_mode,
            device=device,
            dtype=dtype,
        )


class Conv1d(_Conv):
    """Convolves [N, C, L]. `padding` may also be "same" or "valid"."""

    _rank = 1


class Conv2d(_Conv):
    """Convolves [N, C, H, W]. `padding` may also be "same" or "valid"."""

    _rank = 2


class Conv3d(_Conv):
    """Convolves [N, C, D, H, W]. `padding` may also be "same" or "valid"."""

    _rank = 3


class _ConvTranspose(AffineLayer):
    """`weight` is [in_channels, out_channels / groups, kernel...]."""

    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        if padding_mode != "zeros":
            raise errors.ValueError(
                f"{type(self).__name__}: padding_mode must be 'zeros', got {padding_mode!r}"
            )
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=per_dimension(kernel_size, self._rank),
            stride=per_dimension(stride, self._rank),
            padding=per_dimension(padding, self._rank),
            output_padding=per_dimension(output_padding, self._rank),
            groups=groups,
            bias=bias,
            dilation=per_dimension(dilation, self._rank),
            device=device,
            dtype=dtype,
        )


class ConvTranspose1d(_ConvTranspose):
    """The transposed convolution of [N, C, L]."""

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """The transposed convolution of [N, C, H, W]."""

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """The transposed convolution of [N, C, D, H, W]."""

    _rank = 3
