"""Modules that hold other modules or parameters."""

from __future__ import annotations

import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, ClassVar, Generic, SupportsIndex, TypeVar, overload

from tensel import errors
from tensel._C import Tensor
from tensel.nn._registry import Kind, _Entries
from tensel.nn.module import Module
from tensel.nn.parameter import Parameter

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

T = TypeVar("T")


class _Container(Module, Generic[T]):
    _item_kind: ClassVar[Kind] = Kind.MODULE

    @property
    def _items(self) -> _Entries:
        return _Entries(self, self._item_kind)

    def _put(self, name: str, item: Any) -> None:
        if self._item_kind is Kind.PARAMETER and type(item) is Tensor:
            item = Parameter(item)
        self._register(name, item, self._item_kind)

    def __len__(self) -> int:
        return len(self._items)

    def extra_repr(self) -> str:
        return "\n".join(
            f"({name}): Parameter({list(parameter.shape)}, {parameter.dtype})"
            for name, parameter in self.named_parameters(recurse=False)
        )


class _List(_Container[T]):
    def __iter__(self) -> Iterator[T]:
        self._revision.get()
        attributes, wanted = self.__dict__, self._item_kind
        return iter([attributes[name] for name, kind in self._kinds.items() if kind is wanted])

    def _name(self, index: SupportsIndex) -> str:
        names = [name for name, _ in self._entries(self._item_kind)]
        if not -len(names) <= operator.index(index) < len(names):
            raise errors.IndexError(f"index {index} is out of range for {len(names)} entries")
        return names[index]

    def _slice(self, index: slice) -> Self:
        return type(self)().extend(list(self)[index])

    def _renumber(self, items: list[T]) -> None:
        self._items.clear()
        self.extend(items)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        return self._slice(index) if isinstance(index, slice) else getattr(self, self._name(index))

    def __setitem__(self, index: SupportsIndex, item: T) -> None:
        self._put(self._name(index), item)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self, items: Iterable[T]) -> Self:
        return self.extend(items)

    def __add__(self, items: Iterable[T]) -> Self:
        return self._slice(slice(None)).extend(items)

    def append(self, item: T, /) -> Self:
        """Adds an entry at the end."""
        return self.extend([item])

    def extend(self, items: Iterable[T], /) -> Self:
        """Adds entries at the end."""
        number = len(self)
        for item in list(items):
            while str(number) in self._kinds:
                number += 1
            self._put(str(number), item)
        return self

    def insert(self, index: int, item: T, /) -> Self:
        """Adds an entry before `index`, and numbers all entries anew."""
        items = list(self.append(item))
        items.insert(index, items.pop())
        self._renumber(items)
        return self

    def pop(self, index: int = -1, /) -> T:
        """Removes and returns an entry, and numbers the others anew."""
        item = self[index]
        del self[index]
        return item


class _Dict(_Container[T]):
    def __getitem__(self, key: str) -> T:
        item: T = self._items[key]
        return item

    def __setitem__(self, key: str, item: T) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, key: str) -> bool:
        return key in self._items

    def keys(self) -> KeysView[str]:
        """The names, in the order of insertion."""
        return self._items.keys()

    def values(self) -> ValuesView[T]:
        """The entries, in the order of insertion."""
        return self._items.values()

    def items(self) -> ItemsView[str, T]:
        """The names and entries, in the order of insertion."""
        return self._items.items()

    def pop(self, key: str) -> T:
        """Removes and returns an entry."""
        item: T = self._items.pop(key)
        return item

    def clear(self) -> None:
        """Removes every entry."""
        self._items.clear()

    def update(self, items: Mapping[str, T] | Iterable[tuple[str, T]], /) -> None:
        """Adds or replaces entries."""
        for key, item in dict(items).items():
            self[key] = item


class Sequential(_List[Module]):
    """Calls its children in order. They are numbered, or named by one dict."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        super().__init__()
        named = (
            args[0] if len(args) == 1 and isinstance(args[0], Mapping) else dict(enumerate(args))
        )
        for name, module in named.items():
            self._put(str(name), module)

    def _slice(self, index: slice) -> Any:
        return Sequential(dict(self._entries(Kind.MODULE)[index]))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_List[Module]):
    """A list of modules, for their owner to call as it likes."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)


class ModuleDict(_Dict[Module]):
    """Modules by name, for their owner to call as it likes."""

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


class ParameterList(_List[Tensor]):
    """A list of parameters. A plain tensor becomes one."""

    _item_kind = Kind.PARAMETER

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)


class ParameterDict(_Dict[Tensor]):
    """Parameters by name. A plain tensor becomes one."""

    _item_kind = Kind.PARAMETER

    def __init__(
        self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
