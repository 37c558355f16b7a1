"""Linear layers, embeddings, dropout and changes of shape."""

from __future__ import annotations

from collections.abc import Sequence

from tensel._C import Tensor, functional
from tensel.nn._native import AffineLayer, Device, DType, InPlaceLayer, Ints, Layer, LearnedModule
from tensel.nn.module import Module
from tensel.nn.parameter import Parameter

__all__ = [
    "Dropout",
    "Dropout1d",
    "Dropout2d",
    "Dropout3d",
    "Embedding",
    "Flatten",
    "Identity",
    "Linear",
    "SwiGLU",
    "Unflatten",
    "Upsample",
]


class Identity(Module):
    """Returns its input. It stands in for any layer, so it takes any arguments."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(AffineLayer):
    """input @ weight.T + bias, where `weight` is [out_features, in_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            in_features=in_features,
            out_features=out_features,
            bias=bias,
            device=device,
            dtype=dtype,
        )


class SwiGLU(Module):
    """The gated layer `silu(gate(x)) * up(x)`, whose two children are Linear."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.gate = Linear(in_features, out_features, bias, device, dtype)
        self.up = Linear(in_features, out_features, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return functional.swiglu(self.gate(input), self.up(input))


class Embedding(Layer, LearnedModule):
    """Looks up rows of `weight`. Row `padding_idx` starts as zeros and gets no gradient."""

    weight: Parameter

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            num_embeddings=num_embeddings,
            embedding_dim=embedding_dim,
            padding_idx=padding_idx,
            device=device,
            dtype=dtype,
        )
        if padding_idx is not None and padding_idx < 0:
            self.padding_idx = padding_idx + num_embeddings

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None
    ) -> Embedding:
        """A layer whose weight shares the memory of `embeddings`."""
        rows, columns = embeddings.shape
        layer = cls(rows, columns, padding_idx)
        layer.weight = Parameter(embeddings, requires_grad=not freeze)
        return layer


class Flatten(Layer):
    """Merges a range of dimensions."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__(start_dim=start_dim, end_dim=end_dim)


class Unflatten(Layer):
    """Splits a dimension. One size may be -1."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__(dim=dim, unflattened_size=unflattened_size)


class Upsample(Layer):
    """Resizes the spatial dimensions to `size`, or by `scale_factor`."""

    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        super().__init__(
            size=size, scale_factor=scale_factor, mode=mode, align_corners=align_corners
        )


class _Dropout(InPlaceLayer):
    """Acts in training mode only."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p=p, inplace=inplace)


class Dropout(_Dropout):
    """In training, zeroes each element with probability `p` and scales the others up."""


class Dropout1d(_Dropout):
    """Dropout of whole channels of [N, C, L]."""


class Dropout2d(_Dropout):
    """Dropout of whole channels of [N, C, H, W]."""


class Dropout3d(_Dropout):
    """Dropout of whole channels of [N, C, D, H, W]."""
