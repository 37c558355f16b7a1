"""Runs one piece of source on Tensel and on PyTorch, and compares values and gradients."""

from dataclasses import dataclass

import numpy as np
import torch
from hypothesis import strategies as st

import tensel

REALS = ("float32", "float64")
HALVES = ("float16", "bfloat16")
FLOATS = REALS + HALVES
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")

LAYOUTS = ("contiguous", "permuted", "strided", "reversed", "broadcast")

# Relative to the largest magnitude in the expected tensor, or to 1.
TOLERANCE = {"float64": 1e-11, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}

seeds = st.integers(0, 2**32 - 1)


def shapes(min_rank=0, max_rank=4, min_size=0):
    # Mostly small sizes, and some that fill vectors and leave a tail.
    sizes = st.integers(max(min_size, 1), 5) | st.sampled_from([min_size, 8, 17, 33])
    lists = st.lists(sizes, min_size=min_rank, max_size=max_rank)
    return lists.map(tuple).filter(lambda shape: np.prod(shape) <= 6000)


def name_of(dtype):
    return str(dtype).split(".")[-1]


@dataclass
class Input:
    """A recipe for a tensor of random values in [low, high), which each library follows."""

    shape: tuple
    dtype: str = "float32"
    layout: str = "contiguous"
    seed: int = 0
    low: float = -3
    high: float = 3
    differentiable: bool = True

    def values(self):
        rng = np.random.default_rng([self.seed, *self.shape])
        values = rng.uniform(self.low, self.high, self.shape)
        if self.dtype == "bool":
            return np.asarray(values > (self.low + self.high) / 2)
        if self.dtype in INTEGERS:
            return np.asarray(np.floor(np.abs(values) if self.dtype == "uint8" else values))
        return np.asarray(values)

    def make(self, lib):
        values = self.values()

        def new(array):
            return lib.tensor(array.copy()).to(getattr(lib, self.dtype))

        if self.layout == "contiguous" or values.ndim == 0:
            x = new(values)
        elif self.layout == "permuted":
            x = new(np.moveaxis(values, 0, -1)).movedim(-1, 0)
        elif self.layout == "strided":
            x = new(np.repeat(values, 2, axis=-1))[..., 1::2]
        elif self.layout == "broadcast":
            x = new(values[:1]).expand(self.shape)
        else:
            # PyTorch has no negative strides.
            x = new(values[..., ::-1])[..., ::-1] if lib is tensel else new(values)
        return x.detach().requires_grad_(self.differentiable and self.dtype in REALS)


def inputs(shape, dtypes=REALS, layouts=LAYOUTS, **fixed):
    dtypes = [dtypes] if isinstance(dtypes, str) else dtypes
    return st.builds(
        Input,
        shape=st.just(tuple(shape)),
        dtype=st.sampled_from(dtypes),
        layout=st.sampled_from(layouts),
        seed=seeds,
        **{name: st.just(value) for name, value in fixed.items()},
    )


def to_numpy(x):
    x = x.detach()
    return (x.float() if name_of(x.dtype) == "bfloat16" else x).numpy(force=True)


def assert_same(actual, expected, what="result", scale=1, dtype=None):
    """Compares nested results. `dtype` names the least precise one that went into them."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected), what
        for key in expected:
            assert_same(actual[key], expected[key], f"{what}[{key!r}]", scale, dtype)
    elif isinstance(expected, tuple | list):
        assert len(actual) == len(expected), what
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{what}[{i}]", scale, dtype)
    elif isinstance(expected, torch.dtype):
        assert name_of(actual) == name_of(expected), what
    elif not isinstance(expected, torch.Tensor):
        assert type(actual) is type(expected), what
        np.testing.assert_equal(actual, expected, what)
    else:
        assert isinstance(actual, tensel.Tensor), what
        assert tuple(actual.shape) == tuple(expected.shape), what
        assert name_of(actual.dtype) == name_of(expected.dtype), what
        got, wanted = to_numpy(actual), to_numpy(expected)
        if not expected.is_floating_point():
            np.testing.assert_array_equal(got, wanted, what)
            return
        tolerance = scale * max(TOLERANCE[name_of(expected.dtype)], TOLERANCE.get(dtype, 0))
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(got, wanted, 0, tolerance * float(largest), err_msg=what)


def tensors_in(value):
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor | tensel.Tensor) else []


def gradients(lib, result, leaves):
    """The gradients of a fixed random weighting of the results."""
    outputs = [y for y in tensors_in(result) if y.requires_grad]
    leaves = [x for x in leaves if x.requires_grad]
    if not outputs:
        return [lib.zeros_like(x) for x in leaves]
    weights = [
        Input(tuple(y.shape), name_of(y.dtype), seed=i, low=-1, high=1).make(lib).detach()
        for i, y in enumerate(outputs)
    ]
    return (
        list(lib.autograd.grad(outputs, leaves, weights, materialize_grads=True)) if leaves else []
    )


def compare(function, *recipes, compiled=False, scale=1):
    """Checks `function(lib, *tensors)` and its gradients."""

    def run(lib, *tensors):
        result = function(lib, *tensors)
        return {"result": result, "gradients": gradients(lib, result, tensors)}

    def make(lib):
        return [recipe.make(lib) for recipe in recipes]

    expected = run(torch, *make(torch))
    if compiled:
        step = tensel.compile(run)
        step(tensel, *make(tensel))
        actual = step(tensel, *make(tensel))
    else:
        actual = run(tensel, *make(tensel))
    coarsest = max((r.dtype for r in recipes), key=lambda d: TOLERANCE.get(d, 0), default=None)
    assert_same(actual, expected, "", scale, coarsest)


def source(expression, names="xyzw", **constants):
    """A function of a library and tensors, from an expression in T, F, nn and `names`."""
    code = compile(expression, expression, "eval")

    def function(lib, *tensors):
        scope = {"T": lib, "F": lib.nn.functional, "nn": lib.nn, "np": np, **constants}
        return eval(code, scope | dict(zip(names, tensors, strict=False)))

    return function
