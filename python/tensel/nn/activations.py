"""Activations. Each calls the function of the same name in lower case."""

from __future__ import annotations

from tensel.nn._native import Device, DType, InPlaceLayer, Layer, LearnedModule
from tensel.nn.parameter import Parameter

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Softsign",
    "Tanh",
]


class _Plain(Layer):
    """An activation with no options."""

    def __init__(
        self,
    ) -> None:
        super().__init__()


class _PlainInPlace(InPlaceLayer):
    """An activation whose only option is `inplace`."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)


class ReLU(_PlainInPlace):
    """max(x, 0). NaN comes through."""


class ReLU6(_PlainInPlace):
    """Clamps to [0, 6]."""


class SELU(_PlainInPlace):
    """The self-normalising ELU."""


class SiLU(_PlainInPlace):
    """x * sigmoid(x)."""


class Mish(_PlainInPlace):
    """x * tanh(softplus(x))."""


class Hardsigmoid(_PlainInPlace):
    """relu6(x + 3) / 6."""


class Hardswish(_PlainInPlace):
    """x * hardsigmoid(x)."""


class Sigmoid(_Plain):
    """1 / (1 + exp(-x))."""


class LogSigmoid(_Plain):
    """log(sigmoid(x)), computed stably."""


class Tanh(_Plain):
    """The hyperbolic tangent."""


class Softsign(_Plain):
    """x / (1 + |x|)."""


class LeakyReLU(InPlaceLayer):
    """x, or `negative_slope * x` below 0."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope=negative_slope, inplace=inplace)


class ELU(InPlaceLayer):
    """x, or alpha * (exp(x) - 1) below 0."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)


class CELU(InPlaceLayer):
    """x, or alpha * (exp(x / alpha) - 1) below 0."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)


class Hardtanh(InPlaceLayer):
    """Clamps to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(min_val=min_val, max_val=max_val, inplace=inplace)


class PReLU(Layer, LearnedModule):
    """A leaky ReLU that learns one slope, or one for each channel."""

    weight: Parameter

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(num_parameters=num_parameters, init=init, device=device, dtype=dtype)


class GELU(Layer):
    """x times the normal distribution function of x, exact or by "tanh"."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=approximate)


class Softplus(Layer):
    """log(1 + exp(beta * x)) / beta."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(beta=beta, threshold=threshold)


class GLU(Layer):
    """a * sigmoid(b), for the halves a and b of `dim`."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim=dim)


class Softmax(Layer):
    """exp(x) / sum(exp(x)) along `dim`."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim=dim)


class LogSoftmax(Layer):
    """The logarithm of the softmax along `dim`, computed stably."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim=dim)
