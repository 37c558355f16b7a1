"""Compiling functions and modules, and profiling their plans."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar, overload

from tensel import _C, errors
from tensel.nn.module import Module

__all__ = ["Compiled", "CompiledModule", "Profiler", "compile"]

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)


class Compiled(Protocol[P, R_co]):
    """The type of a compiled function, for annotations."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def plan(self) -> _C.Plan:
        """The plan that ran last."""

    def trace_count(self) -> int:
        """How many times the Python function has run."""


class _CompiledFunction(_C.CompiledFunction):
    def __init__(self, function: Callable[..., Any], optimize: bool, max_plans: int) -> None:
        super().__init__(function, optimize, max_plans)
        self._arguments = function, optimize, max_plans
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        return _CompiledFunction, self._arguments


class CompiledModule(Module):
    """A module whose calls are compiled. All else, such as its state's keys, is the original's."""

    __slots__ = ("_compiled", "_orig_mod")
    _compiled: Any
    _orig_mod: Module

    def __init__(self, module: Module, optimize: bool, max_plans: int) -> None:
        object.__setattr__(self, "__dict__", module.__dict__)
        object.__setattr__(self, "_orig_mod", module)
        object.__setattr__(self, "_compiled", _CompiledFunction(module, optimize, max_plans))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    __call__ = forward

    def plan(self) -> _C.Plan:
        """The plan that ran last."""
        return _C.CompiledFunction.plan(self._compiled)

    def trace_count(self) -> int:
        """How many times the module's Python code has run."""
        return _C.CompiledFunction.trace_count(self._compiled)

    def train(self, mode: bool = True) -> CompiledModule:
        self._orig_mod.train(mode)
        return self

    def _store(self, name: str, value: Any, kind: Any) -> None:
        self._orig_mod._store(name, value, kind)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)

    def __repr__(self) -> str:
        return f"compile({self._orig_mod!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledModule, self._compiled._arguments


@overload
def compile(
    model: Module, *, optimize: bool = True, max_plans: int = 32, fullgraph: bool = True
) -> CompiledModule: ...
@overload
def compile(
    model: Callable[P, R_co], *, optimize: bool = True, max_plans: int = 32, fullgraph: bool = True
) -> Compiled[P, R_co]: ...
@overload
def compile(
    *, optimize: bool = True, max_plans: int = 32, fullgraph: bool = True
) -> Callable[[Callable[P, R_co]], Compiled[P, R_co]]: ...
def compile(
    model: Any = None, *, optimize: bool = True, max_plans: int = 32, fullgraph: bool = True
) -> Any:
    """Returns a function or module that does what `model` does, as one fused plan.

    `model` is traced once for each signature: the shapes, strides and dtypes of its tensor
    arguments, and the values of the others. Tensors, modules and optimisers that it captures stay
    live, so it may call `backward()` and `step()`. Other Python code runs only while tracing.

    `optimize=False` runs the traced operations one by one. `max_plans` bounds both the combinations
    of other arguments and the plans kept for each. The graph is always whole, whatever `fullgraph`
    says. With no `model`, the result is a decorator.
    """
    if model is None:
        return functools.partial(compile, optimize=optimize, max_plans=max_plans)
    if not callable(model):
        raise errors.TypeError(f"compile: needs a function or a module, got {type(model).__name__}")
    if max_plans < 1:
        raise errors.ValueError(f"compile: max_plans must be positive, got {max_plans}")
    wrapper = CompiledModule if isinstance(model, Module) else _CompiledFunction
    return wrapper(model, optimize, max_plans)


def dataclass_items(instance: Any) -> dict[str, Any]:
    """The attributes that the extension module takes a dataclass apart into."""
    if hasattr(instance, "__dict__"):
        return dict(vars(instance))
    names = instance.__dataclass_fields__
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


class ProfileRow(NamedTuple):
    """One kernel's totals. `flops` counts matrix products and convolutions only."""

    kernel: str
    calls: int
    seconds: float
    flops: float
    bytes: float


class Profiler:
    """Times each kernel of each plan that this thread runs in a `with` block. Print it after."""

    def __init__(self) -> None:
        self.rows: list[ProfileRow] = []
        self._table = ""

    def __enter__(self) -> Profiler:
        self._running = _C.Profiler()
        return self

    def __exit__(self, *exception: object) -> None:
        self.rows = [ProfileRow(*row) for row in self._running.rows()]
        self._table = self._running.table()
        del self._running

    def __str__(self) -> str:
        return self._table
