from __future__ import annotations

from typing import Any

from tensel import errors
from tensel._C import Tensor, ops


class Parameter(Tensor):
    """A tensor that a module lists among its parameters once it is assigned to an attribute.

    It shares the memory of `data`, and not its history.
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is None:
            data = ops.empty(0)
        if not isinstance(data, Tensor):
            raise errors.TypeError(f"Parameter: needs a tensor, got {type(data).__name__}")
        super().__init__(data.detach())
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    def __copy__(self) -> Parameter:
        return _restore(type(self), self, self.requires_grad, vars(self))

    def __deepcopy__(self, memo: Any) -> Parameter:
        return _restore(type(self), self.detach().clone(), self.requires_grad, vars(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.detach(), self.requires_grad, vars(self))


def _restore(
    cls: type[Parameter], data: Tensor, requires_grad: bool, attributes: dict[str, Any]
) -> Parameter:
    parameter = cls.__new__(cls)
    Parameter.__init__(parameter, data, requires_grad)
    vars(parameter).update(attributes)
    return parameter
