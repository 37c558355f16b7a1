"""Stopping a long call from another thread, or at a deadline."""

from __future__ import annotations

import contextvars
from collections.abc import Callable

from tensel import _C, errors

__all__ = ["CancelScope"]

_active: contextvars.ContextVar[tuple[Callable[[], object], ...]] = contextvars.ContextVar(
    "tensel_cancel_scopes", default=()
)


class CancelScope:
    """Within a `with` block, long calls raise `CancelledError` once `should_stop()` is true.

    It is asked on the calling thread, up to ten times a second, between the nodes and iterations
    of an ONNX model and between the kernels of a long plan. Ctrl-C needs no scope.
    """

    def __init__(self, should_stop: Callable[[], object]) -> None:
        if not callable(should_stop):
            raise errors.TypeError(
                f"CancelScope: needs a function, got {type(should_stop).__name__}"
            )
        self._should_stop = should_stop

    def __enter__(self) -> None:
        _active.set((*_active.get(), self._should_stop))

    def __exit__(self, *exception: object) -> None:
        functions = list(_active.get())
        functions.remove(self._should_stop)
        _active.set(tuple(functions))


def _check_scopes() -> None:
    if any(should_stop() for should_stop in _active.get()):
        raise errors.CancelledError("the call was cancelled")


_C.enable_interrupts(_check_scopes)
