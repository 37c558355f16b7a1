"""Recurrent layers and their single steps. A state of None is zeros."""

from __future__ import annotations

from tensel import _C, errors
from tensel._C import Tensor
from tensel.nn._native import Device, DType, LearnedModule

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell"]


Pair = tuple[Tensor, Tensor]


class RNNBase(LearnedModule):
    """Inputs are [L, N, input_size], or [N, L, input_size] with `batch_first`.

    The state is [num_layers * directions, N, hidden_size]. Both may lack N.
    """

    def flatten_parameters(self) -> None:
        """Does nothing, as on PyTorch's CPU."""


class RNN(RNNBase):
    """A plain recurrent layer, with "tanh" or "relu". Returns its outputs and last state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            input_size=input_size,
            hidden_size=hidden_size,
            num_layers=num_layers,
            nonlinearity=nonlinearity,
            bias=bias,
            batch_first=batch_first,
            dropout=dropout,
            bidirectional=bidirectional,
            device=device,
            dtype=dtype,
        )

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Pair:
        return _C.call_rnn(self._native, input, hx)


class _Gated(RNNBase):
    """`dropout` applies to the output of each layer but the last."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            input_size=input_size,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            batch_first=batch_first,
            dropout=dropout,
            bidirectional=bidirectional,
            device=device,
            dtype=dtype,
        )


class GRU(_Gated):
    """Gated recurrent units. Returns its outputs and last state."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Pair:
        return _C.call_gru(self._native, input, hx)


class LSTM(_Gated):
    """Long short-term memory. Returns its outputs and last state, which is (h, c)."""

    def forward(self, input: Tensor, hx: Pair | None = None) -> tuple[Tensor, Pair]:
        output, h, c = _C.call_lstm(self._native, input, *_unpack(hx))
        return output, (h, c)


class RNNCell(LearnedModule):
    """One step of a plain recurrent layer."""

    _optional_parameters = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            input_size=input_size,
            hidden_size=hidden_size,
            bias=bias,
            nonlinearity=nonlinearity,
            device=device,
            dtype=dtype,
        )

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return _C.call_rnn_cell(self._native, input, hx)


class _GatedCell(LearnedModule):
    """The input is [N, input_size] and the state [N, hidden_size]. Both may lack N."""

    _optional_parameters = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            input_size=input_size, hidden_size=hidden_size, bias=bias, device=device, dtype=dtype
        )


class GRUCell(_GatedCell):
    """One step of gated recurrent units."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return _C.call_gru_cell(self._native, input, hx)


class LSTMCell(_GatedCell):
    """One step of long short-term memory. The state is (h, c)."""

    def forward(self, input: Tensor, hx: Pair | None = None) -> Pair:
        return _C.call_lstm_cell(self._native, input, *_unpack(hx))


def _unpack(state: Pair | None) -> Pair | tuple[None, None]:
    if state is None:
        return None, None
    if isinstance(state, Tensor) or len(state) != 2:
        raise errors.TypeError("an LSTM's state must be a pair (h, c)")
    return state
