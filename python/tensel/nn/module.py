from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tensel import _C, _types, errors
from tensel._C import Setting, Tensor, ops
from tensel._C.ops import is_tracing
from tensel.nn._registry import BUFFERS, Kind, Registry
from tensel.nn.parameter import Parameter

if TYPE_CHECKING:
    from typing_extensions import Self


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` did not load."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class RemovableHandle:
    """Removes a hook when asked to, or at the end of a `with` block."""

    def __init__(self, module: Module, hooks: str, hook: Callable[..., Any]) -> None:
        self._module, self._hooks, self._hook = module, hooks, hook
        self._active = True
        setattr(module, hooks, (*getattr(module, hooks), hook))

    def remove(self) -> None:
        """Stops the hook from being called."""
        if self._active:
            hooks = list(getattr(self._module, self._hooks))
            hooks.remove(self._hook)
            setattr(self._module, self._hooks, tuple(hooks))
            self._active = False

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _not_implemented(self: Module, *args: Any, **kwargs: Any) -> Any:
    """What a call computes. Subclasses define it."""
    raise NotImplementedError(f"{type(self).__name__} does not define forward")


class Module(Registry):
    """The base of all models. Parameters and modules that are assigned to attributes register.

    A compiled function that calls a module is traced again after an attribute of that module, or
    of one below it, changes.
    """

    _mode: Setting
    _forward_hooks: tuple[Callable[..., Any], ...] = ()
    _forward_pre_hooks: tuple[Callable[..., Any], ...] = ()

    forward: Callable[..., Any] = _not_implemented

    def __init__(self) -> None:
        super().__init__()
        vars(self)["_mode"] = Setting(1)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            # `forward` may read the attributes of modules that it never calls.
            for module in self.modules():
                module._revision.get()
        if not (self._forward_pre_hooks or self._forward_hooks):
            return self.forward(*args, **kwargs)
        for hook in self._forward_pre_hooks:
            if (replaced := hook(self, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        output = self.forward(*args, **kwargs)
        for hook in self._forward_hooks:
            if (replaced := hook(self, args, output)) is not None:
                output = replaced
        return output

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`. A result replaces the arguments."""
        return RemovableHandle(self, "_forward_pre_hooks", hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`. A result replaces the output."""
        return RemovableHandle(self, "_forward_hooks", hook)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The direct children and their names, each child once."""
        seen = set()
        for name, child in self._entries(Kind.MODULE):
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        """The direct children, each once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, with their dotted names."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._entries(Kind.MODULE):
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all below it, each once."""
        return (module for _, module in self.named_modules())

    def _named_tensors(
        self, kinds: tuple[Kind, ...], prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        modules = (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        )
        for path, module in modules:
            for name, tensor in module._entries(*kinds):
                if tensor is not None and not (remove_duplicate and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield _join(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters and their dotted names. A tied one is listed once by default."""
        return self._named_tensors((Kind.PARAMETER,), prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers and their dotted names."""
        return self._named_tensors(BUFFERS, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _get_entry(self, target: str, *kinds: Kind) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if owner._kinds.get(name) not in kinds or getattr(owner, name) is None:
            raise AttributeError(f"{type(owner).__name__} has no {kinds[0].value} {name!r}")
        return getattr(owner, name)

    def get_submodule(self, target: str) -> Module:
        """The module with this dotted name."""
        module: Module = self._get_entry(target, Kind.MODULE) if target else self
        return module

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with this dotted name."""
        parameter: Parameter = self._get_entry(target, Kind.PARAMETER)
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with this dotted name."""
        buffer: Tensor = self._get_entry(target, *BUFFERS)
        return buffer

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """Parameters and persistent buffers under all their names, sharing their memory."""
        state = OrderedDict()
        for kind in Kind.PARAMETER, Kind.BUFFER:
            for name, tensor in self._entries(kind):
                if tensor is not None:
                    state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._entries(Kind.MODULE):
            if child is not None:
                state.update(child.state_dict(prefix=f"{prefix}{name}.", keep_vars=keep_vars))
        return state

    def _stateful(self) -> _C.Module:
        """A C++ module with the same state, all of it at the top."""
        flat = _C.Module()
        for name, tensor in Module.state_dict(self).items():
            flat.set_buffer(name, tensor)
        return flat

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies tensors or arrays in place, converting dtypes. On an error nothing has changed.

        The error names every misshapen entry and, if `strict`, every missing and extra one.
        """
        if not isinstance(state_dict, Mapping):
            raise errors.TypeError(
                f"load_state_dict: needs a dict, got {type(state_dict).__name__}"
            )
        state = {}
        for name, value in state_dict.items():
            try:
                state[name] = ops.as_tensor(value)
            except TypeError as error:
                raise errors.TypeError(f"load_state_dict: {name!r}: {error}") from None
        return IncompatibleKeys(*self._stateful().load(state, strict))

    @property
    def training(self) -> bool:
        """True at first. It selects a compiled function's plan."""
        return self._mode.get() != 0

    @training.setter
    def training(self, mode: bool) -> None:
        self._set_mode(bool(mode))

    def _set_mode(self, training: bool) -> None:
        self._mode.set(training)

    def train(self, mode: bool = True) -> Self:
        """Sets `training` here and in every module below."""
        if not isinstance(mode, bool):
            raise errors.ValueError(f"train: the mode must be a bool, got {mode!r}")
        self._set_mode(mode)
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freezes or thaws every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clears the gradient of every parameter."""
        clear_gradients(self.parameters(), set_to_none)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Converts floating-point parameters, gradients and buffers, which stay the same objects.

        It takes the arguments of `Tensor.to`.
        """
        # Two probes tell a dtype that was named from one that was kept.
        probes = _types.float32, _types.float64
        dtypes = {ops.empty(0, dtype=probe).to(*args, **kwargs).dtype for probe in probes}
        if len(dtypes) == 1:
            flat = _C.Module()
            for name, parameter in self.named_parameters():
                flat.set_parameter(name, parameter)
            for name, buffer in self.named_buffers():
                flat.set_buffer(name, buffer)
            flat.to(dtypes.pop())
        return self

    def cpu(self) -> Self:
        """The module itself."""
        return self

    def half(self) -> Self:
        """`to(float16)`."""
        return self.to(_types.float16)

    def bfloat16(self) -> Self:
        """`to(bfloat16)`."""
        return self.to(_types.bfloat16)

    def float(self) -> Self:
        """`to(float32)`."""
        return self.to(_types.float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return self.to(_types.float64)

    def extra_repr(self) -> str:
        """The settings to show when the module is printed."""
        return ""

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        children = [f"({name}): {child!r}" for name, child in self._entries(Kind.MODULE)]
        if not children and len(lines) <= 1:
            return f"{type(self).__name__}({''.join(lines)})"
        body = "\n".join(lines + children).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"

    def __getstate__(self) -> dict[str, Any]:
        own = {"_kinds": dict(self._kinds), "_revision": Setting(), "_mode": Setting(self.training)}
        return vars(self) | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def clear_gradients(parameters: Iterator[Tensor], set_to_none: bool) -> None:
    """Makes each gradient None, or else zeros with no history."""
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (gradient := parameter.grad) is not None:
            parameter.grad = gradient.detach().zero_()
