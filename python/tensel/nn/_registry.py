"""The half of a module that keeps its parameters, buffers and children as attributes."""

from __future__ import annotations

import enum
from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from tensel import errors
from tensel._C import Setting, Tensor
from tensel.nn.parameter import Parameter

if TYPE_CHECKING:
    from tensel.nn.module import Module


class Kind(enum.Enum):
    PARAMETER = "parameter"
    BUFFER = "buffer"
    TRANSIENT_BUFFER = "buffer that is not saved"
    MODULE = "module"


BUFFERS = Kind.BUFFER, Kind.TRANSIENT_BUFFER


def is_unchanged(old: Any, new: Any) -> bool:
    """Whether a plan that was traced with `old` is right for `new`."""
    plain = type(old) is type(new) and isinstance(old, int | float | str)
    return old is new or (plain and old == new)


class Registry:
    """Entries are ordinary attributes, so reading one costs nothing. `_kinds` says which they are.

    Every change of an attribute changes `_revision`. A trace reads it, and so its plan is retired.
    """

    _kinds: dict[str, Kind]
    _revision: Setting

    def __init__(self) -> None:
        vars(self).update(_kinds={}, _revision=Setting())

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None keeps the name free for one."""
        self._register(name, param, Kind.PARAMETER)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds state that is not learned. If not `persistent`, it is not in `state_dict()`."""
        self._register(name, tensor, Kind.BUFFER if persistent else Kind.TRANSIENT_BUFFER)

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child module."""
        self._register(name, module, Kind.MODULE)

    register_module = add_module

    def _register(self, name: str, value: Any, kind: Kind) -> None:
        if not isinstance(name, str):
            raise errors.TypeError(f"a {kind.value}'s name must be a string, got {name!r}")
        if not name or "." in name:
            raise errors.KeyError(
                f"a {kind.value}'s name must not be empty or have a dot: {name!r}"
            )
        if name not in vars(self).get("_kinds", ()) and hasattr(self, name):
            raise errors.KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        self._store(name, value, kind)

    def _store(self, name: str, value: Any, kind: Kind | None) -> None:
        """Sets an entry, or with no `kind` a plain attribute."""
        attributes = vars(self)
        if "_kinds" not in attributes:
            if kind is not None:
                raise AttributeError(
                    f"call Module.__init__() before assigning the {kind.value} {name!r}"
                )
            return object.__setattr__(self, name, value)

        changed = name not in attributes or not is_unchanged(attributes[name], value)
        if kind is None:
            object.__setattr__(self, name, value)
        else:
            expected = {Kind.PARAMETER: Parameter, Kind.MODULE: Registry}.get(kind, Tensor)
            if value is not None and not isinstance(value, expected):
                wanted = "Module" if kind is Kind.MODULE else expected.__name__
                raise errors.TypeError(
                    f"the {kind.value} {name!r} must be a {wanted} or None, "
                    f"got {type(value).__name__}"
                )
            attributes[name] = value
            self._kinds[name] = kind
        # A property keeps its value elsewhere.
        if changed and name in attributes:
            self._revision.retire_plans()

    def __setattr__(self, name: str, value: Any) -> None:
        kind: Kind | None
        if isinstance(value, Parameter):
            kind = Kind.PARAMETER
        elif isinstance(value, Registry):
            kind = Kind.MODULE
        else:
            kind = vars(self).get("_kinds", {}).get(name)
        self._store(name, value, kind)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._kinds.pop(name, None)
        self._revision.retire_plans()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _entries(self, *kinds: Kind) -> list[tuple[str, Any]]:
        """The names and values, None included, of the entries of these kinds."""
        self._revision.get()
        attributes = vars(self)
        return [(name, attributes[name]) for name, kind in self._kinds.items() if kind in kinds]

    @property
    def _parameters(self) -> MutableMapping[str, Any]:
        return _Entries(self, Kind.PARAMETER)

    @property
    def _buffers(self) -> MutableMapping[str, Any]:
        return _Entries(self, *BUFFERS)

    @property
    def _modules(self) -> MutableMapping[str, Any]:
        return _Entries(self, Kind.MODULE)


class _Entries(MutableMapping[str, Any]):
    """A live view of some kinds of entries, for source that reaches into PyTorch's dicts."""

    def __init__(self, owner: Registry, *kinds: Kind) -> None:
        self._owner = owner
        self._kinds = kinds

    def __getitem__(self, name: str) -> Any:
        self._owner._revision.get()
        if self._owner._kinds.get(name) not in self._kinds:
            raise KeyError(name)
        return vars(self._owner)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        kind = self._owner._kinds[name] if name in self else self._kinds[0]
        self._owner._register(name, value, kind)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self._owner, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._owner._entries(*self._kinds))

    def __len__(self) -> int:
        return len(self._owner._entries(*self._kinds))
