"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable

from tensel import _C, errors
from tensel._C import Tensor
from tensel.autograd import _as_list

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scales the gradients to a joint norm of at most `max_norm`, and returns their earlier norm.

    `error_if_nonfinite` reads the gradients on the host, which a compiled function may not do.
    """
    tensors = _as_list(parameters)
    if error_if_nonfinite and not all(p.grad is None or p.grad.isfinite().all() for p in tensors):
        raise errors.GradientError("clip_grad_norm_: a gradient holds NaN or an infinity")
    return _C.clip_grad_norm_(tensors, max_norm, float(norm_type))


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clamps each element of the gradients to [-clip_value, clip_value]."""
    _C.clip_grad_value_(_as_list(parameters), clip_value)
