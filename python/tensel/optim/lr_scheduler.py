"""Schedules for the rates of an optimiser's groups. Making one sets the first rates."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from tensel import _C, _types, errors
from tensel._C import ops
from tensel.optim._native import NativeOptimizer
from tensel.optim.optimizer import Optimizer
from tensel.optim.optimizers import SGD

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR",
    "MultiStepLR", "SequentialLR", "StepLR",
]  # fmt: skip


def _rates(optimizer: Optimizer) -> list[float]:
    return [group["lr"] for group in optimizer.param_groups]


def _set_rates(optimizer: Optimizer, rates: Iterable[float]) -> None:
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate


class LRScheduler:
    """The base of all schedules. A subclass defines `get_lr`, and steps outside compiled code."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        if last_epoch == -1:
            for group in optimizer.param_groups:
                group.setdefault("initial_lr", group["lr"])
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self.step()

    def get_lr(self) -> Sequence[float]:
        """The rate of each group at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    def step(self) -> None:
        """Moves on by one epoch, in whatever unit the caller likes."""
        if ops.is_tracing():
            raise errors.TraceError(
                f"{type(self).__name__}.step: a schedule written in Python cannot be compiled; "
                "call it after the compiled step, or use LambdaLR"
            )
        self.last_epoch += 1
        _set_rates(self.optimizer, self.get_lr())

    def get_last_lr(self) -> list[float]:
        """The current rate of each group."""
        return _rates(self.optimizer)

    def state_dict(self) -> dict[str, Any]:
        """The position in the schedule. The current rates are in the optimiser's state."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continues from what `state_dict` gave."""
        vars(self).update(state_dict)


_LRScheduler = LRScheduler


class _NativeScheduler(LRScheduler):
    """Holds the C++ schedule of the same name. It can step inside a compiled function."""

    _constructor: ClassVar[Callable[..., _C.Scheduler]]
    _options: dict[str, Any]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.get_lr is not LRScheduler.get_lr:
            raise errors.TypeError(f"{cls.__name__}: to define get_lr, subclass LRScheduler itself")

    def __init__(self, optimizer: Optimizer, last_epoch: int, **options: Any) -> None:
        if last_epoch != -1:
            raise errors.ValueError(
                f"{type(self).__name__}: last_epoch must be -1, got {last_epoch}; "
                "resume with load_state_dict"
            )
        if not isinstance(optimizer, Optimizer):
            raise errors.TypeError(
                f"{type(self).__name__}: needs an optimiser, got {type(optimizer).__name__}"
            )
        vars(self).update(options, optimizer=optimizer, _options=options)
        self._build()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_options", ()):
            raise AttributeError(f"{type(self).__name__}: {name} is fixed; make a new schedule")
        super().__setattr__(name, value)

    def _build(self) -> None:
        with self._driven() as driven:
            self._native = type(self)._constructor(driven._native, **self._native_options())
        for group, rate in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["initial_lr"] = rate

    def _native_options(self) -> dict[str, Any]:
        return self._options

    @contextlib.contextmanager
    def _driven(self) -> Iterator[NativeOptimizer]:
        """The optimiser itself or, for one written in Python, a C++ one that carries its rates."""
        if isinstance(self.optimizer, NativeOptimizer):
            yield self.optimizer
            return
        if "_rate_carrier" not in vars(self.optimizer):
            groups = [{"params": ops.empty(0)} for _ in self.optimizer.param_groups]
            vars(self.optimizer)["_rate_carrier"] = SGD(groups)
        carrier = vars(self.optimizer)["_rate_carrier"]
        _set_rates(carrier, _rates(self.optimizer))
        yield carrier
        _set_rates(self.optimizer, _rates(carrier))

    def step(self) -> None:
        with self._driven():
            self._native.step()

    @property
    def last_epoch(self) -> int:  # type: ignore[override]
        """How many steps have been taken."""
        return self._native.last_epoch()

    @property
    def base_lrs(self) -> list[float]:  # type: ignore[override]
        """The rates that the schedule started from."""
        state = self._native.state_dict()
        return [rate.item() for key, rate in state.items() if key.startswith("base_lrs.")]

    def _stateful(self) -> _C.Stateful:
        return self._native

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "base_lrs": self.base_lrs}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state = {
            f"base_lrs.{number}": ops.tensor(rate, dtype=_types.float64)
            for number, rate in enumerate(state_dict["base_lrs"])
        }
        self._native.load_state_dict(state | {"last_epoch": ops.tensor(state_dict["last_epoch"])})

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_native"}
        return attributes | {"_saved": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("_saved")
        vars(self).update(state)
        rates = _rates(self.optimizer)
        self._build()
        _set_rates(self.optimizer, rates)
        self.load_state_dict(saved)


class StepLR(_NativeScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    _constructor = _C.optim.StepLR

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch, step_size=step_size, gamma=gamma)


class MultiStepLR(_NativeScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    _constructor = _C.optim.MultiStepLR

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, last_epoch, milestones=list(milestones), gamma=gamma)


class ExponentialLR(_NativeScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    _constructor = _C.optim.ExponentialLR

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, last_epoch, gamma=gamma)


class CosineAnnealingLR(_NativeScheduler):
    """Follows half a cosine wave down to `eta_min` at epoch `T_max`."""

    _constructor = _C.optim.CosineAnnealingLR

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch, T_max=T_max, eta_min=eta_min)


class LinearLR(_NativeScheduler):
    """Scales the rate by a factor that moves in a straight line and then stays: a warm-up."""

    _constructor = _C.optim.LinearLR

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        super().__init__(
            optimizer,
            last_epoch,
            start_factor=start_factor,
            end_factor=end_factor,
            total_iters=total_iters,
        )


class ConstantLR(_NativeScheduler):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    _constructor = _C.optim.ConstantLR

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, last_epoch, factor=factor, total_iters=total_iters)


class LambdaLR(_NativeScheduler):
    """Sets the rate to the initial one times `lr_lambda(epoch)`. A list has one for each group."""

    _constructor = _C.optim.LambdaLR

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        functions = [lr_lambda] * len(optimizer.param_groups) if callable(lr_lambda) else lr_lambda
        super().__init__(optimizer, last_epoch, lr_lambdas=list(functions))


class SequentialLR(_NativeScheduler):
    """Follows each schedule in turn; the next starts from the initial rate at each milestone."""

    _constructor = _C.optim.SequentialLR

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Iterable[int],
        last_epoch: int = -1,
    ) -> None:
        for scheduler in schedulers:
            if not isinstance(scheduler, _NativeScheduler):
                raise errors.TypeError(
                    f"SequentialLR: takes Tensel's own schedules, got {type(scheduler).__name__}"
                )
        super().__init__(optimizer, last_epoch, schedulers=schedulers, milestones=list(milestones))

    def _native_options(self) -> dict[str, Any]:
        options = super()._native_options()
        return options | {"schedulers": [part._native for part in options["schedulers"]]}
