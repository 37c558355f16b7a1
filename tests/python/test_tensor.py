"""Arguments, errors and Python's protocols."""

import copy
import pickle
import weakref

import numpy as np
import pytest

import tensel as ts
from tensel import nn
from tensel.nn import functional as F

DTYPES = [value for name, value in vars(ts).items() if getattr(value, "name", None) == name]


def test_shapes_are_one_sequence_or_its_items():
    for x in ts.zeros(2, 3), ts.zeros((2, 3)), ts.zeros([2, np.int8(3)]), ts.zeros(size=(2, 3)):
        assert x.shape == (2, 3)
    assert x.view(-1).shape == x.reshape(shape=[6]).shape == (6,)
    assert x.permute(1, 0).size() == x.T.shape == (3, 2)
    assert isinstance(x.shape[1:], ts.Size)
    assert (x.shape + x.shape).numel() == 36
    assert repr(x.shape) == "tensel.Size([2, 3])"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.sum(dims=0), "sum: does not support the argument 'dims'"),
        (lambda x: x.sum("0"), r"'dim' must be int \| Sequence\[int\] \| None, got str"),
        (lambda x: x.sum(0, dim=0), "two values for 'dim'"),
        (lambda x: x.abs(1), "at most 1 positional arguments, got 2"),
        (lambda x: x.unsqueeze(), "needs the argument 'dim'"),
        (lambda x: x.view(2, 1.5), "got tuple of int, float"),
        (lambda x: x.max("a"), "fit none of its forms"),
        (lambda x: ts.zeros(2, pin_memory=True), "'pin_memory'"),
        (lambda x: ts.cat([x, None]), "got list of Tensor, NoneType"),
        (lambda x: F.interpolate(x, 2, antialias=True), "'antialias'"),
        (lambda x: x.long().exp_(), "float32 cannot be stored as int64"),
        (lambda x: ts.tensor([1j]), "complex"),
        (lambda x: ts.tensor(np.ones(2, complex)), "complex128"),
        (lambda x: ts.Tensor.__new__(ts.Tensor).sum(), "must be Tensor"),
        (lambda x: ts.full((2,), x[0].requires_grad_()), "'fill_value' must be float"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(TypeError, match=message) as error:
        call(ts.ones(3))
    assert isinstance(error.value, ts.Error)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: ts.ones(2) + ts.ones(3), RuntimeError),
        (lambda: ts.ones(2)[2], IndexError),
        (lambda: ts.ones(2)[10**30], IndexError),
        (lambda: ts.ones(2, 2)[[[0], [1]]], IndexError),
        (lambda: ts.ones(2, requires_grad=True).unsqueeze_(0), ts.GradientError),
        (lambda: ts.ones(2).to("cuda"), ValueError),
        (lambda: ts.ones(2) + 2**64, ValueError),
        (lambda: ts.ones([1] * 13), ValueError),
        (lambda: ts.empty(2**40, 2**40), RuntimeError),
        (lambda: ts.empty(2**58), MemoryError),
        (lambda: ts.tensor([[1], 2]), ValueError),
        (lambda: ts.tensor([1, [2]]), ValueError),
        (lambda: ts.tensor([[], [1]]), ValueError),
        (lambda: ts.tensor([-1], dtype=ts.uint8), ValueError),
        (lambda: ts.tensor(2**63, dtype=ts.int64), ValueError),
        (lambda: ts.tensor(ts.nan, dtype=ts.int32), ValueError),
        (lambda: ts.ones(1).pow_(ts.ones(3)), ts.ShapeError),
        (lambda: ts.set_num_threads(0), ValueError),
        (lambda: ts.set_default_dtype(ts.float64), ValueError),
    ],
)
def test_errors_are_tensels_and_pythons(call, kind):
    with pytest.raises(kind) as error:
        call()
    assert isinstance(error.value, ts.Error)


def test_data_that_contains_itself_is_refused():
    data = []
    data.append(data)
    with pytest.raises(ts.ShapeError):
        ts.tensor(data)


def test_extreme_integers_are_exact():
    for dtype, values in (ts.int64, [-(2**63), 2**63 - 1]), (ts.uint64, [1, 2**64 - 1]):
        x = ts.tensor(values)
        assert (x.dtype, x.tolist(), x[1].item()) == (dtype, values, values[1])


def test_operations_that_change_nothing_or_write_in_place_return_the_same_object():
    x = alias = ts.ones(2)
    x += 1
    x **= 2
    assert x is alias
    assert x.float() is x.contiguous() is x.to("cpu") is x.neg_() is x.add_(1, alpha=2) is x
    assert F.relu(x, inplace=True) is x
    assert x.tolist() == [0, 0]
    assert x.to(ts.float32, copy=True) is not x


def test_other_operands_get_their_turn():
    class Other:
        def __radd__(self, tensor):
            return "other"

    x = ts.ones(2)
    assert x + Other() == "other"
    assert (x == None) is False  # noqa: E711
    for result in np.ones(2, "f") + x, x + np.ones(2, "f"), np.float64(2) * x:
        assert (result.dtype, result.tolist()) == (ts.float32, [2, 2])


def test_tensors_are_keys_by_identity():
    x, y = ts.ones(2), ts.ones(2)
    assert {x: 1, y: 2}[y] == 2
    assert weakref.ref(x)() is x
    x.note = "mine"
    del x
    assert not hasattr(ts.ones(2), "note")


def test_results_are_named():
    result = ts.tensor([[1, 5], [7, 2]]).max(dim=1)
    values, indices = result
    assert result.values is values
    assert (values.tolist(), result.indices.tolist()) == ([5, 7], indices.tolist())


def test_negative_steps():
    values = np.arange(12).reshape(3, 4)
    assert ts.tensor(values)[::-1, 3:0:-2].tolist() == values[::-1, 3:0:-2].tolist()


def test_printing():
    assert repr(ts.tensor([1.5, 2.0])) == "tensor([1.5000, 2.0000])"
    assert f"{ts.tensor(0.25):.1e} {ts.tensor([1])}" == "2.5e-01 tensor([1])"
    assert repr(nn.Parameter(ts.ones(1))).startswith("Parameter containing:\ntensor([1.]")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickling(dtype, protocol):
    whole = ts.arange(24).reshape(2, 3, 4).to(dtype)
    for x in whole, whole.permute(2, 0, 1)[::-2], whole[0, 0, 1], whole[:, :0]:
        restored = pickle.loads(pickle.dumps(x, protocol))
        assert (restored.dtype, restored.shape, restored.tolist()) == (dtype, x.shape, x.tolist())
        assert restored.is_writable()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent(clone):
    parameter = nn.Parameter(ts.ones(2))
    parameter.role = "gain"
    original = [parameter, parameter, ts.ones(1, requires_grad=True), F.relu, ts.Tensor.abs]
    first, second, tensor, function, method = clone(original)
    assert first is second
    assert (type(first), first.requires_grad, first.role) == (nn.Parameter, True, "gain")
    assert tensor.requires_grad
    assert (function, method) == (F.relu, ts.Tensor.abs)
    first.data.zero_()
    assert parameter.tolist() == [1, 1]
    values = ts.float16, ts.device("cpu"), ts.Size([2]), ts.ShapeError("text").args
    assert clone(values) == values


def test_generators_are_apart_from_the_global_one():
    expected = ts.rand(3), ts.rand(3)
    ts.manual_seed(0)
    generator = ts.Generator().manual_seed(7)
    state = generator.get_state()
    assert ts.equal(ts.rand(3), expected[0])
    drawn = ts.randn(4, generator=generator)
    assert ts.equal(ts.rand(3), expected[1])
    assert not ts.equal(ts.randn(4, generator=generator), drawn)
    generator.set_state(state)
    assert ts.equal(copy.deepcopy(generator).get_state(), state)
    assert ts.equal(ts.empty(4).normal_(generator=generator), drawn)


@pytest.mark.parametrize(
    ("sample", "mean", "deviation"),
    [
        (lambda x: ts.rand_like(x), 0.5, 12**-0.5),
        (lambda x: ts.randn_like(x), 0, 1),
        (lambda x: ts.randint(3, 7, x.shape), 4.5, 1.25**0.5),
        (lambda x: ts.randint(2, size=x.shape), 0.5, 0.5),
        (lambda x: x.random_(2, 4), 2.5, 0.5),
        (lambda x: ts.randperm(len(x)) / len(x), 0.5, 12**-0.5),
        (lambda x: ts.normal(2, 3, x.shape), 2, 3),
        (lambda x: ts.normal(x + 1, 2), 1, 2),
        (lambda x: x.uniform_(-2, 4), 1, 3**0.5),
        (lambda x: x.bernoulli_(0.1), 0.1, 0.3),
        (lambda x: ts.bernoulli(x + 0.9), 0.9, 0.3),
        (lambda x: ts.multinomial(ts.tensor([1.0, 0, 4]), len(x), replacement=True), 1.6, 0.8),
        (lambda x: F.dropout(x + 1, 0.2), 1, 0.5),
        (lambda x: nn.Dropout1d(0.5)(x.view(1, -1, 1) + 1), 1, 1),
        (lambda x: F.dropout2d(x.view(1, -1, 1, 1) + 1), 1, 1),
        (lambda x: F.dropout3d(x.view(1, -1, 1, 1, 1) + 1), 1, 1),
    ],
)
def test_distributions(sample, mean, deviation):
    values = sample(ts.zeros(40_000)).numpy()
    assert values.mean() == pytest.approx(mean, abs=0.025 * deviation)
    assert values.std() == pytest.approx(deviation, rel=0.025)


def test_product_with_a_post_operation_or_an_output():
    a, b, bias = ts.randn(5, 7), ts.randn(7, 3), ts.randn(3).requires_grad_()
    product = a.numpy() @ b.numpy()
    result = ts.matmul(a, b, lambda y: ts.relu(y + bias))
    result.sum().backward()
    expected = np.maximum(product + bias.numpy(force=True), 0)
    np.testing.assert_allclose(result.detach(), expected, atol=1e-5)
    np.testing.assert_array_equal(bias.grad, (expected > 0).sum(0))

    out = ts.full((5, 3), ts.nan)
    ts.matmul(a, b, out=out)
    ts.matmul(a, b, ts.abs, out=out, accumulate=True)
    np.testing.assert_allclose(out, product + abs(product), atol=1e-5)
    np.testing.assert_allclose(ts.add_bias(a, b[:5, 0], 0), a.numpy() + b.numpy()[:5, :1])
    with pytest.raises(ZeroDivisionError):
        ts.matmul(a, b, lambda y: 1 / 0)


@pytest.mark.parametrize("wrap", [lambda f: f, ts.compile], ids=["eager", "compiled"])
def test_map(wrap):
    cube = wrap(lambda x: ts.map(x, lambda v: v**3, lambda v: 3 * v * v))
    for _ in range(2):
        x = ts.randn(50_000, dtype=ts.float64, requires_grad=True)
        cube(x).sum().backward()
        np.testing.assert_allclose(x.grad, 3 * x.numpy(force=True) ** 2)
    inverse = wrap(lambda x: ts.map(x, lambda v: 1 / v))
    assert inverse(ts.ones(50_000)).sum() == 50_000
    with pytest.raises(ZeroDivisionError):
        inverse(ts.zeros(50_000))


@pytest.mark.parametrize("size", [10, 70_000])
@pytest.mark.parametrize(
    "source",
    [
        "x.relu@()",
        "x.clamp@(-1, 0.5)",
        "x.addcmul@(y, y, value=ts.tensor(2.0))",
        "x.addcdiv@(y, y.exp())",
        "x.lerp@(y, 0.25)",
        "x[1:].lerp@(x[:-1], 0.25)",
        "F.leaky_relu(x, 0.1, '@' == '_')",
    ],
)
def test_in_place_forms_give_the_same_values_and_gradients(source, size):
    def run(suffix, a, b):
        return eval(source.replace("@", suffix), {"ts": ts, "F": F, "x": a * 1, "y": b})

    ts.manual_seed(0)
    leaves = [ts.randn(size).requires_grad_(), ts.randn(size).requires_grad_()]
    expected = run("", *leaves)
    actual = run("_", *leaves)
    assert ts.equal(actual, expected)
    with ts.no_grad():
        assert ts.equal(run("_", *leaves), expected)
    gradients = [ts.autograd.grad(y.sum() + leaves[1].sum(), leaves) for y in (actual, expected)]
    assert all(map(ts.allclose, *gradients))


def test_large_in_place_operations_match_numpy():
    values = np.random.default_rng(0).standard_normal((301, 250), np.float32)
    x = ts.tensor(values)
    x[:, 1:].clamp_(-1, 0.5).relu_().tril_(3)
    expected = values.copy()
    expected[:, 1:] = np.tril(values[:, 1:].clip(0, 0.5), 3)
    np.testing.assert_array_equal(x.numpy(), expected)
