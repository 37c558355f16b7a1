"""Functional gradients, and operations with a gradient of your own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tensel import _C, errors
from tensel._C import Tensor, ops

__all__ = ["Function", "FunctionCtx", "grad"]


def _as_list(tensors: Tensor | Iterable[Any]) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Tensor | Iterable[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of the sum of `outputs` for `inputs`. No `grad` attribute changes.

    An input that the outputs do not depend on is an error, or gives None with `allow_unused`, or
    zeros with `materialize_grads`.
    """
    inputs = _as_list(inputs)
    gradients = _C.grad(
        _as_list(outputs),
        inputs,
        [] if grad_outputs is None else _as_list(grad_outputs),
        bool(retain_graph),
        create_graph,
        bool(allow_unused) or materialize_grads,
    )
    if not materialize_grads:
        return gradients
    pairs = zip(gradients, inputs, strict=True)
    return tuple(ops.zeros_like(x) if gradient is None else gradient for gradient, x in pairs)


class FunctionCtx:
    """What `Function.forward` hands to `Function.backward`. It takes any other attribute too."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors as `saved_tensors`. Changing one before `backward` is an error."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Says that these outputs have no gradient."""
        self._non_differentiable = outputs


class _Application:
    """One call of a Function. Between the passes it holds no tensor: the graph has them."""

    def __init__(self, function: type[Function], args: Sequence[Any]) -> None:
        self.function = function
        self.input_count = len(args)
        self.tensor_inputs = [i for i, arg in enumerate(args) if isinstance(arg, Tensor)]
        self.ctx = FunctionCtx(tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args))

    def run(self, args: tuple[Any, ...]) -> Any:
        result: Any = None

        def forward() -> tuple[list[Tensor], list[Tensor]]:
            nonlocal result
            result = self.call_forward(args)
            return self.take_tensors(_as_tuple(result))

        inputs = [args[i] for i in self.tensor_inputs]
        recorded = _C.custom_op(self.function.__name__, inputs, forward, self.backward)
        outputs = list(_as_tuple(result))
        for i, tensor in zip(self.tensor_outputs, recorded, strict=True):
            marked = any(outputs[i] is other for other in self.ctx._non_differentiable)
            outputs[i] = tensor.detach() if marked else tensor
        self.ctx._non_differentiable = ()
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]

    def call_forward(self, args: tuple[Any, ...]) -> Any:
        if self.function.setup_context is Function.setup_context:
            return self.function.forward(self.ctx, *args)
        result = self.function.forward(*args)
        self.function.setup_context(self.ctx, args, result)
        return result

    def take_tensors(self, outputs: tuple[Any, ...]) -> tuple[list[Tensor], list[Tensor]]:
        saved, self.ctx.saved_tensors = self.ctx.saved_tensors, ()
        self.was_saved = [tensor is not None for tensor in saved]
        self.output_count = len(outputs)
        self.tensor_outputs = [i for i, output in enumerate(outputs) if isinstance(output, Tensor)]
        return [outputs[i] for i in self.tensor_outputs], [t for t in saved if t is not None]

    def backward(
        self, saved: Sequence[Tensor], grad_outputs: Sequence[Tensor], needed: Sequence[bool]
    ) -> list[Tensor | None]:
        tensors = iter(saved)
        self.ctx.saved_tensors = tuple(next(tensors) if kept else None for kept in self.was_saved)
        needs = dict(zip(self.tensor_inputs, needed, strict=True))
        self.ctx.needs_input_grad = tuple(needs.get(i, False) for i in range(self.input_count))
        given = dict(zip(self.tensor_outputs, grad_outputs, strict=True))
        try:
            result = self.function.backward(self.ctx, *map(given.get, range(self.output_count)))
        finally:
            self.ctx.saved_tensors = ()

        gradients = _as_tuple(result)
        misplaced = any(g is not None and i not in needs for i, g in enumerate(gradients))
        if misplaced or len(gradients) < self.input_count:
            raise errors.GradientError(
                f"{self.function.__name__}.backward: must return a value for each of the "
                f"{self.input_count} inputs, None where it is no tensor, got {len(gradients)}"
            )
        return [gradients[i] for i in self.tensor_inputs]


class Function:
    """An operation with its own gradient. Subclass it with static `forward` and `backward`.

    Both are ordinary tensor code, so the operation can be compiled. Call it through `apply`.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Takes a `FunctionCtx` and the inputs, and returns the outputs. Nothing is recorded."""
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """If defined, saves what `backward` needs, and `forward` takes no context."""
        raise NotImplementedError

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Takes a gradient for each output, and returns one, or None, for each input."""
        raise NotImplementedError("a Function must define backward to be differentiated")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Runs `forward`, and records `backward` as its gradient."""
        return _Application(cls, args).run(args)
