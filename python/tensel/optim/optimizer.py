"""The base of all optimisers, Tensel's and yours."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from tensel import errors
from tensel._C import Setting, Tensor, ops
from tensel._grad_mode import enable_grad
from tensel.nn._registry import is_unchanged
from tensel.nn.module import clear_gradients

Params = Iterable[Tensor] | Iterable[Mapping[str, Any]]


class WatchedDict(MutableMapping[Any, Any]):
    """A dict whose changes retire the plans that read it."""

    def __init__(self, items: Mapping[Any, Any] | None = None) -> None:
        self._items = dict(items or {})
        self._revision = Setting()

    def __getitem__(self, key: Any) -> Any:
        self._revision.get()
        return self._items[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if key not in self._items or not is_unchanged(self._items[key], value):
            self._revision.retire_plans()
        self._items[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._items[key]
        self._revision.retire_plans()

    def __iter__(self) -> Iterator[Any]:
        self._revision.get()
        return iter(self._items)

    def __len__(self) -> int:
        self._revision.get()
        return len(self._items)

    def __repr__(self) -> str:
        return repr(dict(self))


class _States(WatchedDict):
    """Gives each parameter an empty state when it is first asked for."""

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            self[key] = WatchedDict()
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._revision.get()
        return key in self._items

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class Optimizer:
    """Groups of parameters with options. A subclass defines `step`, and keeps its data in `state`.

    A compiled step of such a subclass is traced again whenever a number in `param_groups` or
    `state` changes, so keep those that change often in tensors.
    """

    # A dict for each parameter, with what the optimiser remembers of it.
    state: Any

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        if isinstance(params, Tensor | set):
            raise errors.TypeError(
                f"{type(self).__name__}: needs tensors or dicts in a list or another ordered "
                f"iterable, got a {type(params).__name__}"
            )
        items: list[Any] = list(params)
        if not items:
            raise errors.ValueError(f"{type(self).__name__}: got no parameters")
        self.defaults = dict(defaults)
        self.param_groups: list[MutableMapping[str, Any]] = []
        self._revision = Setting()
        self._start_state()
        self._add_groups(items if isinstance(items[0], Mapping) else [{"params": items}])

    def _start_state(self) -> None:
        self.state = _States()

    def _completed(self, group: Mapping[str, Any]) -> dict[str, Any]:
        params = group["params"]
        params = [params] if isinstance(params, Tensor) else list(params)
        for param in params:
            if not isinstance(param, Tensor):
                raise errors.TypeError(
                    f"{type(self).__name__}: can only optimise tensors, got {type(param).__name__}"
                )
        return {"params": params, **self.defaults, **group} | {"params": params}

    def _add_groups(self, groups: list[Mapping[str, Any]]) -> None:
        self.param_groups += [WatchedDict(self._completed(group)) for group in groups]
        self._revision.retire_plans()

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds {"params": ..., option: ...}. Options that are left out take their defaults."""
        self._add_groups([param_group])

    def _parameters(self) -> Iterator[Tensor]:
        self._revision.get()
        return (param for group in self.param_groups for param in group["params"])

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clears the gradient of every parameter."""
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient. Calls `closure` first, for its result."""
        raise NotImplementedError(f"{type(self).__name__} does not define step")

    def state_dict(self) -> dict[str, Any]:
        """{"state": ..., "param_groups": ...}, with parameters numbered through all groups.

        Its tensors share memory with the live state.
        """
        numbers = {param: number for number, param in enumerate(self._parameters())}
        return {
            "state": {numbers[param]: dict(state) for param, state in self.state.items()},
            "param_groups": [
                {**group, "params": [numbers[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continues from a copy of what `state_dict` gave. On an error nothing has changed."""
        groups = state_dict["param_groups"]
        saved_sizes = [len(group["params"]) for group in groups]
        sizes = [len(group["params"]) for group in self.param_groups]
        if saved_sizes != sizes:
            raise errors.ValueError(
                f"load_state_dict: the groups have {sizes} parameters, got {saved_sizes}"
            )
        names = [name for group in groups for name in group["params"]]
        if unknown := [name for name in state_dict["state"] if name not in set(names)]:
            raise errors.ValueError(f"load_state_dict: got state for unknown parameters {unknown}")
        self._load(
            [state_dict["state"].get(name, {}) for name in names],
            [{key: value for key, value in group.items() if key != "params"} for group in groups],
        )

    def _load(self, states: list[Mapping[str, Any]], groups: list[dict[str, Any]]) -> None:
        copies = [{key: _copied(value) for key, value in state.items()} for state in states]
        self.state.clear()
        for param, state in zip(self._parameters(), copies, strict=True):
            if state:
                self.state[param].update(state)
        for group, options in zip(self.param_groups, groups, strict=True):
            group.update(options)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


def _copied(value: Any) -> Any:
    return ops.tensor(value) if hasattr(value, "__dlpack__") else copy.deepcopy(value)


@enable_grad()
def evaluate(closure: Callable[[], Any]) -> Any:
    """Calls the closure of a step."""
    return closure()
