import numpy as np
import pytest
from harness import ALL, REALS, Input, compare, inputs, shapes, source
from hypothesis import given, settings
from hypothesis import strategies as st

import tensel

bounds = st.none() | st.integers(-7, 7)


@st.composite
def keys(draw, shape):
    """Items for the brackets, in which NumPy arrays stand for tensors. No place is named twice."""
    length = draw(st.integers(1, min(shape)))
    items, dims = [], list(shape)
    while dims and (not items or draw(st.integers(0, 5))):
        kind = draw(
            st.sampled_from(["int", "slice", "none", "ellipsis", "indices", "list", "mask"])
        )
        if kind == "none":
            items.append(None)
        elif kind == "ellipsis" and not any(item is ... for item in items):
            # The items after it reach the last dimension.
            items += [..., *(draw(st.integers(-n, n - 1)) for n in dims[draw(st.integers(0, 3)) :])]
            break
        elif kind == "int":
            size = dims.pop(0)
            items.append(draw(st.integers(-size, size - 1)))
        elif kind in ("indices", "list", "mask"):
            size = dims.pop(0)
            chosen = np.array(draw(st.permutations(range(size)))[:length])
            if kind == "mask":
                items.append(np.isin(np.arange(size), chosen))
            else:
                chosen -= size * draw(st.booleans())
                items.append(chosen.tolist() if kind == "list" else chosen)
        else:
            dims.pop(0)
            items.append(slice(draw(bounds), draw(bounds), draw(st.none() | st.integers(1, 3))))
    return tuple(items)


def in_library(lib, key):
    return tuple(lib.tensor(item) if isinstance(item, np.ndarray) else item for item in key)


def can_compile(key):
    return not any(isinstance(item, np.ndarray) and item.dtype == bool for item in key)


@settings(max_examples=16 * settings().max_examples)
@given(data=st.data(), shape=shapes(1, 4, min_size=1), compiled=st.booleans())
def test_reading(data, shape, compiled):
    key = data.draw(keys(shape))
    x = data.draw(inputs(shape, REALS + ALL))
    compare(lambda lib, x: x[in_library(lib, key)], x, compiled=compiled and can_compile(key))


@settings(max_examples=16 * settings().max_examples)
@given(data=st.data(), shape=shapes(1, 4, min_size=1), compiled=st.booleans())
def test_writing(data, shape, compiled):
    key = data.draw(keys(shape))
    x = data.draw(inputs(shape, REALS + ALL))
    kind = data.draw(st.sampled_from(["number", "tensor", "broadcast", "augmented"]))

    def write(lib, x):
        result, items = x.clone(), in_library(lib, key)
        if kind == "augmented":
            result[items] *= x[items]
        elif kind == "number":
            result[items] = 1
        else:
            result[items] = x[items] * x[items] if kind == "tensor" else x.flatten()[0]
        return result

    compare(write, x, compiled=compiled and can_compile(key))


@pytest.mark.parametrize(
    "expression",
    ["x[x > 0]", "x[x[:, :, 0] > 0]", "x[:, x[0] > 0]", "x[[0, 0, 2]]", "x[T.tensor(1)]", "x[[]]",
     "x[np.array([2, 0])]", "x[np.int64(1), np.int32(-1)]", "x[T.tensor([[0], [2]]), :, [1, 1, 3]]",
     "x[range(2), range(2)]", "x[T.tensor([0, 1], dtype=T.int32)]", "x[True]", "x[False]", "x[()]",
     "x[: 10**30]", "x[T.tensor(1) : T.tensor(3)]", "x[[True, False, True]]",
     "x.index_put((T.tensor([0, 0, 1]),), x, accumulate=True)",
     "(x * 1).index_put_([T.tensor([1]), T.tensor([2])], x[0, 0])"],
)  # fmt: skip
def test_forms(expression):
    compare(source(expression), Input((3, 4, 5), layout="permuted"))


@pytest.mark.parametrize("compiled", [False, True])
def test_writing_through_a_mask(compiled):
    def write(lib, x):
        result = x * 1
        result[x < 0] = 0.5
        return result

    compare(write, Input((3, 4, 5)), compiled=compiled)


def test_writing_through_an_index_of_rank_zero():
    compare(source("x[T.tensor(1)].zero_(), x"), Input((3, 4), differentiable=False))
    # A plan cannot make a view at a place that it computes, so it must not lose the write.
    with pytest.raises(tensel.Error, match="read-only"):
        tensel.compile(lambda x, i: x[i].zero_())(tensel.ones(3, 4), tensel.tensor(1))
