"""The base of the optimisers whose update is in C++."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

from tensel import _C, _types, errors
from tensel._C import Tensor, ops
from tensel.optim.optimizer import Optimizer, WatchedDict, evaluate

_FLAGS = {"amsgrad", "centered", "maximize", "nesterov"}


def _native_options(key: str, value: Any) -> dict[str, Any]:
    """An option under its names in C++."""
    if key != "betas":
        return {key: value}
    if len(value) != 2:
        raise errors.ValueError(f"betas must be two numbers, got {value}")
    return {"beta1": value[0], "beta2": value[1]}


class NativeGroup(WatchedDict):
    """A parameter group that reads and writes its options in C++. It keeps any other key itself."""

    def __init__(self, native: _C.ParamGroup, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self._native = native
        self._names = {*native.option_names()}
        if "beta1" in self._names:
            self._names = self._names - {"beta1", "beta2"} | {"betas"}
        if "initial_lr" in items:
            self["initial_lr"] = items["initial_lr"]

    def __getitem__(self, key: str) -> Any:
        if key == "initial_lr" and key in self._items:
            return self._native.initial_lr_tensor().item()
        if key not in self._names:
            return super().__getitem__(key)
        if key == "betas":
            return self._native.option("beta1"), self._native.option("beta2")
        value = self._native.option(key)
        return value != 0 if key in _FLAGS else value

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "params":
            raise errors.ValueError("a group's parameters are fixed; call add_param_group")
        if key == "initial_lr":
            self._native.initial_lr_tensor().fill_(value)
            self._items[key] = None
        elif key == "lr" and isinstance(value, Tensor):
            self._native.lr_tensor().copy_(value.detach().reshape(()))
        elif key in self._names:
            for name, number in _native_options(key, value).items():
                self._native.set_option(name, number)
        else:
            super().__setitem__(key, value)

    def __delitem__(self, key: str) -> None:
        if key in self._names or key == "params":
            raise errors.ValueError(f"a group cannot do without {key!r}")
        super().__delitem__(key)


class _LiveState(Mapping[str, Tensor]):
    """The state of one parameter. Assigning to an entry copies into its tensor."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.tensors[name].copy_(ops.as_tensor(value))

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def __repr__(self) -> str:
        return repr(self.tensors)


class NativeOptimizer(Optimizer):
    """Holds the C++ optimiser of the same name. Its options stay live in a compiled step."""

    _constructor: ClassVar[Callable[..., _C.Optimizer]]
    # Options of PyTorch's groups that would change the update, at the values that give this one.
    _fixed_options: ClassVar[dict[str, bool]] = {"differentiable": False}
    _native: _C.Optimizer

    def _numbers(self, group: Mapping[str, Any]) -> dict[str, float]:
        for key, value in self._fixed_options.items():
            if group.get(key, value) != value:
                raise errors.ValueError(f"{type(self).__name__}: {key}={group[key]} is unsupported")
        return {
            name: number
            for key in self.defaults
            for name, number in _native_options(key, group[key]).items()
        }

    def _add_groups(self, groups: list[Mapping[str, Any]]) -> None:
        completed = [self._completed(group) for group in groups]
        pairs = [(group["params"], self._numbers(group)) for group in completed]
        if self.param_groups:
            self._native.add_param_group(*pairs[0])
        else:
            self._native = type(self)._constructor(pairs)
        for group in completed:
            native = self._native.param_group(len(self.param_groups))
            # A tuple, because changes to it would not reach C++.
            self.param_groups.append(
                NativeGroup(native, group | {"params": tuple(group["params"])})
            )
        self._group_ids = [*map(id, self.param_groups)]
        self._revision.retire_plans()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if [*map(id, self.param_groups)] != self._group_ids:
            raise errors.ValueError(
                "step: param_groups was changed; only add_param_group may do so"
            )
        result = None if closure is None else evaluate(closure)
        self._native.step()
        return result

    def zero_grad(self, set_to_none: bool = True) -> None:
        if set_to_none:
            self._native.zero_grad()
        else:
            super().zero_grad(set_to_none)

    def _stateful(self) -> _C.Stateful:
        return self._native

    def _start_state(self) -> None:
        """It is in C++."""

    @property
    def state(self) -> Mapping[Tensor, _LiveState]:
        """The live tensors of each parameter, by name."""
        parameters = list(self._parameters())
        states: dict[Tensor, _LiveState] = defaultdict(_LiveState)
        for key, tensor in self._native.state_dict().items():
            section, number, name = key.split(".")
            if section == "state":
                states[parameters[int(number)]].tensors[name] = tensor
        return MappingProxyType(states)

    def _load(self, states: list[Mapping[str, Any]], groups: list[dict[str, Any]]) -> None:
        flat = {
            key: tensor
            for key, tensor in self._native.state_dict().items()
            if key.startswith("param_groups.")
        }
        for number, group in enumerate(groups):
            if missing := [key for key in self.defaults if key not in group]:
                raise errors.ValueError(f"load_state_dict: group {number} lacks {missing}")
            for name, value in self._numbers(group).items():
                flat[f"param_groups.{number}.{name}"] = ops.tensor(value, dtype=_types.float64)
        for number, state in enumerate(states):
            entries = {name: value for name, value in state.items() if value is not None}
            if entries.keys() == {"momentum_buffer"}:
                entries["step"] = 1  # PyTorch's SGD does not count its steps.
            flat |= {f"state.{number}.{name}": ops.as_tensor(v) for name, v in entries.items()}
        self._native.load_state_dict(flat)
        for own, group in zip(self.param_groups, groups, strict=True):
            own.update({key: value for key, value in group.items() if key not in self.defaults})

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_native"}
        groups = [dict(group) for group in self.param_groups]
        return attributes | {"param_groups": groups, "_saved": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("_saved")
        vars(self).update(state, param_groups=[])
        self._add_groups(state["param_groups"])
        self.load_state_dict(saved)
