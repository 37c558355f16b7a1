"""Switching the recording of operations, for a block or a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from tensel import _C
from tensel._C.ops import is_grad_enabled

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

F = TypeVar("F", bound=Callable[..., Any])


class _GradMode:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._earlier: list[bool] = []

    def __enter__(self) -> None:
        self._earlier.append(is_grad_enabled())
        _C.set_grad_enabled(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self._earlier.pop())

    def __call__(self, function: F) -> F:
        enabled = self._enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            with _GradMode(enabled):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while it is suspended.
            generator = function(*args, **kwargs)
            resume, message = generator.send, None
            while True:
                try:
                    with _GradMode(enabled):
                        item = resume(message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield item)
                except BaseException as error:
                    resume, message = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(F, functools.wraps(function)(wrapper))


class _BareDecorator(_GradMode):
    """Also decorates with no parentheses."""

    def __new__(cls, mode: Any = None) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)


class no_grad(_BareDecorator):
    """Records nothing within a `with` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_BareDecorator):
    """Records again within a `with` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(_BareDecorator):
    """`no_grad` if `mode` is true, and otherwise `enable_grad`."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode)


class set_grad_enabled(_GradMode):
    """Sets the mode from now on, or within a `with` block or a decorated function."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self._earlier:
            super().__enter__()

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)
