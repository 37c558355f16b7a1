"""Times an Expression in this worker's library."""

import timeit
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from . import sweep
from .cases import EXPRESSIONS, Expression, Shape, samples
from .engine import ENGINE, Case, from_numpy, lib


@lru_cache(maxsize=8)
def operand(name: str, shape: Shape, dtype: str) -> np.ndarray:
    generator = np.random.default_rng(list(name.encode()))
    if name == "index":
        return generator.permutation(shape[0])
    if name in ("i", "j"):
        return generator.integers(1, 30, shape)
    values = generator.random(shape, np.float32).astype(dtype)
    if name.startswith("mask"):
        return values < 0.5
    if name in ("p", "q"):
        return 0.02 + 0.96 * values
    return values + 0.5 if name == "a" else 6 * values - 3


def arranged(name: str, case: Expression) -> Any:
    """An operand whose dimensions lie in memory in the case's order."""
    shape = case.shapes[name]
    order = case.orders.get(name, tuple(range(len(shape))))
    stored = from_numpy(operand(name, tuple(shape[dim] for dim in order), case.dtype))
    if name not in case.orders:
        return stored
    back = np.argsort(order).tolist()
    return stored.transpose(back) if ENGINE == "numpy" else stored.permute(back)


def first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def prepare(name: str, folder: Path) -> Case:
    case = EXPRESSIONS.get(name) or sweep.CASES[name]
    source = case.numpy_source if ENGINE == "numpy" else case.source
    assert source is not None
    scope: dict[str, Any] = {
        "lib": lib,
        "F": None if ENGINE == "numpy" else import_module(f"{lib.__name__}.nn.functional"),
    }
    used = compile(f"{case.setup}\n{source}", case.name, "exec").co_names
    operands = {name: arranged(name, case) for name in case.shapes if name in used}
    scope |= operands
    if case.is_backward:
        floats = [x.requires_grad_() for x in operands.values() if x.is_floating_point()]
    exec(case.setup, scope)
    if case.is_backward:
        output = first(eval(source, scope))
        upstream = lib.empty_like(output).copy_(from_numpy(operand("a", tuple(output.shape), "f")))
        scope |= {"output": output, "floats": floats, "upstream": upstream}
        source = "lib.autograd.grad(output, floats, upstream, retain_graph=True)"
    result = np.asarray(first(eval(source, scope)))
    values = [0.0, *result.shape] if case.is_random else samples(result)
    return Case(timeit.Timer(source, globals=scope).timeit, values)
