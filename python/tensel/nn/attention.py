"""Attention and rotary positions."""

from __future__ import annotations

from tensel import _C, errors
from tensel._C import Tensor
from tensel.nn._native import Device, DType, NativeModule
from tensel.nn.basic import Linear
from tensel.nn.module import Module
from tensel.nn.parameter import Parameter

__all__ = ["MultiheadAttention", "RotaryEmbedding"]


class MultiheadAttention(NativeModule):
    """Attention with several heads, over [L, N, E], or [N, L, E] with `batch_first`."""

    _optional_parameters = (
        "in_proj_weight",
        "q_proj_weight",
        "k_proj_weight",
        "v_proj_weight",
        "in_proj_bias",
        "bias_k",
        "bias_v",
    )
    in_proj_weight: Parameter
    in_proj_bias: Parameter

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            embed_dim=embed_dim,
            num_heads=num_heads,
            dropout=dropout,
            bias=bias,
            add_bias_kv=add_bias_kv,
            add_zero_attn=add_zero_attn,
            kdim=embed_dim if kdim is None else kdim,
            vdim=embed_dim if vdim is None else vdim,
            batch_first=batch_first,
        )
        self.head_dim = embed_dim // num_heads
        self.out_proj = Linear.__new__(Linear)
        Module.__init__(self.out_proj)
        options = {"in_features": embed_dim, "out_features": embed_dim, "bias": bias}
        self.out_proj._adopt(self._native.get_submodule("out_proj"), options)
        self.to(device, dtype)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the output, and the weights or None. Without them memory is linear in length.

        A bool mask is true where a key is left out; a floating-point one is added to the scores.
        """
        self._link_projection()
        return _C.call_attention(
            self._native,
            query,
            key,
            value,
            key_padding_mask,
            need_weights,
            attn_mask,
            average_attn_weights,
            is_causal,
        )

    def _link_projection(self) -> None:
        """Gives C++ the present `out_proj`. Either C++ module may have been made anew since."""
        if not isinstance(self.out_proj, Linear):
            raise errors.TypeError(
                f"MultiheadAttention: out_proj must be a Linear, got {type(self.out_proj).__name__}"
            )
        self._native.link_module("out_proj", self.out_proj._native)


class RotaryEmbedding(NativeModule):
    """Rotary positions for queries and keys [..., L, dim]."""

    def __init__(self, dim: int, base: float = 10000.0, interleaved: bool = False) -> None:
        super().__init__(dim=dim, base=base, interleaved=interleaved)

    def forward(self, input: Tensor, positions: Tensor | None = None) -> Tensor:
        """`positions` broadcasts to the leading dimensions, and is 0 to L - 1 by default."""
        return _C.call_rotary(self._native, input, positions)
