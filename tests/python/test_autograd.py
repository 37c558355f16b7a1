import gc
import weakref

import pytest

import tensel as ts


class ScaledProduct(ts.autograd.Function):
    @staticmethod
    def forward(ctx, a, scale, b):
        ctx.save_for_backward(a, None, b)
        ctx.scale = scale
        sign = a.sign()
        ctx.mark_non_differentiable(sign)
        return a * b * scale, "note", sign

    @staticmethod
    def backward(ctx, gradient, note, sign):
        a, nothing, b = ctx.saved_tensors
        assert nothing is note is None
        needs_a, _, needs_b = ctx.needs_input_grad
        gradient = gradient * ctx.scale
        return gradient * b if needs_a else None, None, gradient * a if needs_b else None


class Exp(ts.autograd.Function):
    @staticmethod
    def forward(x):
        return x.exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]


def leaf(*values):
    return ts.tensor(values, dtype=ts.float64, requires_grad=True)


def test_gradients_accumulate_until_cleared():
    x = leaf(3)
    for expected in 6, 12:
        (x * x).backward()
        assert x.grad.item() == expected
    x.data -= 0.25 * x.grad
    x.grad = None
    assert (x.item(), x.grad) == (0, None)


def test_functional_gradients():
    x, unused = leaf(2), leaf(1)
    (first,) = ts.autograd.grad(x**3, x, create_graph=True)
    second, missing = ts.autograd.grad(
        [first], [x, unused], [ts.full_like(x, 2)], allow_unused=True
    )
    assert (first.item(), second.item(), missing, x.grad) == (12, 24, None, None)
    with pytest.raises(ts.GradientError):
        ts.autograd.grad(x * 2, unused)


def test_modes_as_blocks_and_decorators():
    functions = [ts.set_grad_enabled(False)(ts.is_grad_enabled)]
    functions += [
        wrap(ts.is_grad_enabled) for wrap in (ts.no_grad, ts.no_grad(), ts.inference_mode())
    ]
    for function in functions:
        assert (function(), ts.is_grad_enabled()) == (False, True)
    with pytest.raises(KeyError), ts.no_grad():
        with ts.enable_grad():
            assert (leaf(1) * 2).requires_grad
        assert not (leaf(1) * 2).requires_grad
        raise KeyError
    ts.set_grad_enabled(False)
    with ts.set_grad_enabled(True):
        assert ts.is_grad_enabled()
    assert not ts.is_grad_enabled()
    ts.set_grad_enabled(True)


def test_a_decorated_generator_keeps_its_mode_to_itself():
    @ts.no_grad()
    def modes():
        received = yield ts.is_grad_enabled()
        yield received, ts.is_grad_enabled()

    generator = modes()
    assert (next(generator), ts.is_grad_enabled()) == (False, True)
    assert generator.send(5) == (5, False)
    assert list(generator) == []


@pytest.mark.parametrize("compiled", [False, True])
def test_custom_function(compiled):
    def step(a, b):
        product, note, sign = ScaledProduct.apply(a, 10, b)
        assert note == "note"
        assert not sign.requires_grad
        product.sum().backward()

    step = ts.compile(step) if compiled else step
    for value in 3, 4, 5:
        a, b = leaf(1, 2), leaf(value, 7).detach()
        step(a, b)
        assert a.grad.tolist() == [10 * value, 70]
    assert not compiled or step.trace_count() == 1


def test_custom_function_has_second_derivatives_and_leaks_nothing():
    gc.disable()
    try:
        marker = ts.ones(1).numpy()
        alive = weakref.ref(marker)
        x = ts.from_numpy(marker).requires_grad_()
        (first,) = ts.autograd.grad(Exp.apply(2 * x), x, create_graph=True)
        assert ts.autograd.grad(first, x, retain_graph=True)[0].item() == pytest.approx(4 * ts.e**2)
        del marker, x, first
        assert alive() is None
    finally:
        gc.enable()


def test_faults_in_a_custom_function_are_reported():
    class Forgetful(ScaledProduct):
        @staticmethod
        def backward(ctx, *gradients):
            return gradients[0]

    class Unfinished(ts.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    x = leaf(1)
    with pytest.raises(ts.GradientError, match="each of the 3 inputs"):
        Forgetful.apply(x, 1, leaf(2))[0].backward()
    with pytest.raises(NotImplementedError, match="backward"):
        Unfinished.apply(x).backward()
    factor = ts.ones(1, dtype=ts.float64)
    product = ScaledProduct.apply(x, 1, factor)[0]
    factor += 1
    with pytest.raises(ts.GradientError):
        product.backward()
    assert ts.is_grad_enabled()
