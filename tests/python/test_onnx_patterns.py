"""Spelled-out composites: fused where that is right, and only there."""

import numpy as np
import pytest
from onnx_models import assert_agrees, parse, random


def model_of(nodes, inputs, outputs="y", **initializers):
    def declare(names):
        return ", ".join(f"float[] {name}" for name in names)

    return parse(f"g ({declare(inputs)}) => ({declare(outputs)}) {{ {nodes} }}", 13, **initializers)


def plan_of(nodes, inputs, outputs="y", **initializers):
    return str(
        assert_agrees(model_of(nodes, inputs, outputs, **initializers), inputs).plan()
    ).lower()


def layer_norm(axes="-1", square="Pow(d, two)"):
    return f"""m = ReduceMean<axes = [{axes}]>(x)  d = Sub(x, m)  s = {square}
        v = ReduceMean<axes = [{axes}]>(s)  e = Add(v, eps)  r = Sqrt(e)  n = Div(d, r)
        t = Mul(n, w)  y = Add(t, b)"""


@pytest.mark.parametrize(
    ("nodes", "shape", "outputs", "fused"),
    [
        (layer_norm(), (4,), "y", True),
        (layer_norm(square="Mul(d, d)"), (4,), "y", True),
        (layer_norm("1, 2"), (4, 4), "y", True),
        (layer_norm("1"), (4,), "y", False),
        (layer_norm(), (4, 1), "y", False),
        (layer_norm(square="Mul(d, x)").replace("Sqrt(e)", "Exp(e)"), (4,), "y", False),
        (layer_norm(), (4,), "yd", False),
    ],
)
def test_layer_norm(nodes, shape, outputs, fused):
    weights = {"w": random(*shape), "b": random(*shape) + 1}
    plan = plan_of(nodes, {"x": random(2, 4, 4)}, outputs, two=2, eps=1e-3, **weights)
    assert ("norm" in plan) == fused


@pytest.mark.parametrize(
    ("grouped", "restored", "fused"),
    [
        ("0, 2, -1", "Shape(c)", True),
        ("3, 2, 60", "Constant<value_ints = [0, 6, -1, 5]>()", True),
        ("1, 2, -1", "Shape(c)", False),
        ("0, 2, -1", "Constant<value_ints = [3, 6, 5, 4]>()", False),
    ],
)
def test_group_norm(grouped, restored, fused):
    nodes = f"""c = Conv(x, w)  to = Constant<value_ints = [{grouped}]>()  g = Reshape(c, to)
        n = InstanceNormalization<epsilon = 0.01>(g, s, b)
        back = {restored}  y = Reshape(n, back)"""
    weights = {"w": random(6, 2, 1, 1), "s": random(2), "b": random(2) + 1}
    plan = plan_of(nodes, {"x": random(3, 2, 4, 5)}, **weights)
    assert ("sum [3, 6, 4, 5]" in plan) == fused


ERF = "a = Div(x, root)  e = Erf(a)  s = Add(e, one)"
TANH = """c = Pow(x, three)  k = Mul(c, cubic)  u = Add(x, k)  a = Mul(u, slope)  e = Tanh(a)
    s = Add(one, e)"""


@pytest.mark.parametrize("curve", [ERF, TANH])
@pytest.mark.parametrize(
    "product",
    [
        "p = Mul(x, s)  y = Mul(p, half)",
        "p = Mul(x, half)  y = Mul(p, s)",
        "p = Mul(half, s)  y = Mul(x, p)",
    ],
)
@pytest.mark.parametrize(
    "change", [{}, {"root": 1.41, "cubic": 0.045}, {"one": 2}, {"half": [[[0.5]]]}]
)
def test_gelu(curve, product, change):
    numbers = {"root": 2**0.5, "one": 1, "half": 0.5, "three": 3, "cubic": 0.044715}
    numbers["slope"] = (2 / np.pi) ** 0.5
    plan = plan_of(f"{curve} {product}", {"x": 3 * random(2, 9)}, **numbers | change)
    assert ("gelu" in plan) == (not change)


@pytest.mark.parametrize(("axis", "fused"), [(1, True), (0, False)])
def test_log_softmax(axis, fused):
    nodes = f"""m = ReduceMax<axes = [{axis}]>(x)  d = Sub(x, m)  e = Exp(d)
        s = ReduceSum(e, axes)  l = Log(s)  y = Sub(d, l)"""
    assert ("softmax" in plan_of(nodes, {"x": random(3, 3)}, axes=np.array([1]))) == fused


SCORES = "s = MatMul(q, k)  t = Div(s, root)  u = Add(t, m)"
QKV = {"q": random(2, 3, 4), "k": random(2, 4, 5), "v": random(2, 5, 6)}


@pytest.mark.parametrize("masking", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize(
    "softmax", ["p = Softmax(u)", "r = Softmax(u)  n = IsNaN(r)  p = Where(n, zero, r)"]
)
def test_attention_with_a_fully_masked_row(masking, softmax):
    mask = np.float32([[0] * 5, [0, masking, 0, masking, 0], [masking] * 5])
    nodes = f"{SCORES} {softmax} y = MatMul(p, v)"
    assert "attention" in plan_of(nodes, QKV | {"m": mask}, root=2, zero=0)


@pytest.mark.parametrize(
    ("nodes", "mask", "outputs", "fused"),
    [
        ("a = Mul(q, root)  b = Mul(root, k)  u = MatMul(a, b)  p = Softmax(u)", (1,), "y", True),
        ("a = Mul(q, m)  u = MatMul(a, k)  p = Softmax(u)", (3, 1), "y", True),
        ("s = MatMul(q, k)  u = Add(m, s)  p = Softmax(u)", (2, 1, 5), "y", True),
        ("s = MatMul(q, k)  u = Mul(s, m)  p = Softmax(u)", (5,), "y", False),
        (f"{SCORES} p = Softmax<axis = 1>(u)", (5,), "y", False),
        (f"{SCORES} p = Softmax(u)", (2, 2, 3, 5), "y", False),
        (f"{SCORES} p = Softmax(u)", (5,), "yp", False),
    ],
)
def test_attention(nodes, mask, outputs, fused):
    plan = plan_of(f"{nodes} y = MatMul(p, v)", QKV | {"m": random(*mask)}, outputs, root=2)
    assert ("attention" in plan) == fused
