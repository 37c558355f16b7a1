"""The base of the layers whose logic is a C++ module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from tensel import _C, _types
from tensel._C import Tensor, ops
from tensel.nn._registry import Kind, is_unchanged
from tensel.nn.module import Module
from tensel.nn.parameter import Parameter

Device = _types.device | str | None
DType = _types.dtype | None
Ints = int | Sequence[int]


def per_dimension(value: Any, count: int) -> Any:
    """One number as a tuple of `count`, and a sequence as a tuple."""
    if value is None or isinstance(value, str):
        return value
    return tuple(value) if isinstance(value, Sequence) else (value,) * count


class NativeModule(Module):
    """Holds the C++ module of the same name, and keeps it in step with the Python attributes.

    The constructor's options become attributes, and assigning to one makes the C++ module anew.
    Its tensors become parameters and buffers, and assigning to one replaces it in C++ too.
    """

    # Names that are None where the options leave the tensor out.
    _optional_parameters: ClassVar[tuple[str, ...]] = ()
    _optional_buffers: ClassVar[tuple[str, ...]] = ()
    _constructor: ClassVar[Callable[..., _C.Module]]

    _native: _C.Module
    _options: dict[str, Any]
    # The names that the C++ module looks up, and as what.
    _slots: dict[str, Kind]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("tensel.") and hasattr(_C.layers, cls.__name__):
            cls._constructor = getattr(_C.layers, cls.__name__)

    def __init__(self, device: Device = None, dtype: DType = None, **options: Any) -> None:
        super().__init__()
        if "bias" in options:
            # PyTorch source also says None, 0 or 1.
            options["bias"] = bool(options["bias"])
        self._adopt(type(self)._constructor(**options), options)
        if device is not None or dtype is not None:
            self.to(device, dtype)

    def _adopt(self, native: _C.Module, options: dict[str, Any]) -> None:
        parameters = {
            name: Parameter(tensor, tensor.requires_grad)
            for name, tensor in native.own_parameters().items()
        }
        buffers = native.own_buffers()
        slots = dict.fromkeys([*self._optional_parameters, *parameters], Kind.PARAMETER)
        slots |= dict.fromkeys([*self._optional_buffers, *buffers], Kind.BUFFER)
        vars(self).update({name: value for name, value in options.items() if name not in slots})
        vars(self).update(_native=native, _options=options, _slots=slots)
        for name, kind in slots.items():
            self._store(name, parameters.get(name, buffers.get(name)), kind)

    def _rebuild(self, options: dict[str, Any]) -> None:
        """Makes a new C++ module around the present tensors, using up no random numbers."""
        random_state = ops.get_rng_state()
        try:
            native = type(self)._constructor(**options)
        finally:
            ops.set_rng_state(random_state)
        vars(self).update(_native=native, _options=options)
        native.train(self.training)
        for name in self._slots:
            self._mirror(name)

    def _mirror(self, name: str) -> None:
        value = vars(self).get(name)
        if self._slots[name] is Kind.PARAMETER:
            self._native.set_parameter(name, value)
        else:
            self._native.set_buffer(name, value)

    def _store(self, name: str, value: Any, kind: Kind | None) -> None:
        slots = vars(self).get("_slots", ())
        is_option = name in vars(self).get("_options", ()) and name not in slots
        if is_option and not is_unchanged(self._options[name], value):
            self._rebuild(self._options | {name: value})
        super()._store(name, value, kind)
        if name in slots:
            self._mirror(name)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name in self._slots:
            self._mirror(name)

    def _set_mode(self, training: bool) -> None:
        super()._set_mode(training)
        self._native.train(training)

    def extra_repr(self) -> str:
        return self._native.settings()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        del state["_native"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._rebuild(self._options)


class LearnedModule(NativeModule):
    """A C++ module that has parameters."""

    def reset_parameters(self) -> None:
        """Gives the parameters and buffers the values that a new layer would have."""
        fresh = type(self)._constructor(**self._options)
        for name, tensor in (fresh.own_parameters() | fresh.own_buffers()).items():
            if (own := vars(self).get(name)) is not None:
                own.detach().copy_(tensor.detach())


class Layer(NativeModule):
    """A C++ module from one tensor to one tensor."""

    def forward(self, input: Tensor) -> Tensor:
        return _C.call_layer(input, self._native)


class InPlaceLayer(NativeModule):
    """A layer that overwrites its input with its result if `inplace` is set."""

    def __init__(self, inplace: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return _C.call_layer(input, self._native, self.inplace)

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [super().extra_repr(), "inplace=True" * self.inplace]))


class AffineLayer(Layer, LearnedModule):
    """A layer with a weight and a bias, either of which may be None."""

    _optional_parameters: ClassVar[tuple[str, ...]] = ("weight", "bias")
    weight: Parameter
    bias: Parameter
