"""Normalisation layers."""

from __future__ import annotations

from tensel._C import Tensor
from tensel.nn._native import AffineLayer, Device, DType, Ints, per_dimension

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
]


class _RunningNorm(AffineLayer):
    """The buffers are None unless `track_running_stats` is set."""

    _optional_buffers = ("running_mean", "running_var", "num_batches_tracked")
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def reset_running_stats(self) -> None:
        """Forgets the batches seen so far."""
        for name, buffer in self.named_buffers(recurse=False):
            if name in self._optional_buffers:
                buffer.fill_(1 if name == "running_var" else 0)


class _BatchNorm(_RunningNorm):
    """With no `momentum`, the running statistics are the plain average over all batches."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            num_features=num_features,
            eps=eps,
            momentum=momentum,
            affine=affine,
            track_running_stats=track_running_stats,
            device=device,
            dtype=dtype,
        )


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of [N, C] or [N, C, L] over the batch."""


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of [N, C, H, W] over the batch."""


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of [N, C, D, H, W] over the batch."""


class _InstanceNorm(_RunningNorm):
    """By default it has no parameters and no running statistics."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            num_features=num_features,
            eps=eps,
            momentum=momentum,
            affine=affine,
            track_running_stats=track_running_stats,
            device=device,
            dtype=dtype,
        )


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, L]."""


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, H, W]."""


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, D, H, W]."""


class LayerNorm(AffineLayer):
    """Gives the trailing dimensions mean 0 and variance 1, then scales and shifts them."""

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            normalized_shape=per_dimension(normalized_shape, 1),
            eps=eps,
            elementwise_affine=elementwise_affine,
            bias=bias,
            device=device,
            dtype=dtype,
        )


class RMSNorm(AffineLayer):
    """Divides the trailing dimensions by their root mean square, then scales them."""

    _optional_parameters = ("weight",)

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            normalized_shape=per_dimension(normalized_shape, 1),
            eps=eps,
            elementwise_affine=elementwise_affine,
            device=device,
            dtype=dtype,
        )


class GroupNorm(AffineLayer):
    """Normalises each group of channels of each sample."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            num_groups=num_groups,
            num_channels=num_channels,
            eps=eps,
            affine=affine,
            device=device,
            dtype=dtype,
        )
