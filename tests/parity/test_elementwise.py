import itertools
import math

import pytest
import torch
from harness import (
    ALL,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    REALS,
    SIGNED,
    Input,
    assert_same,
    compare,
    inputs,
    name_of,
    shapes,
    source,
    to_numpy,
)  # fmt: skip
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tensel

BITS = (*INTEGERS, "bool")
ANY_VALUE, POSITIVE, UNIT = (-3, 3), (1, 5), (-0.9, 0.9)

# Names of functions, with the dtypes and the range of values that they are tried on.
UNARY = {
    **dict.fromkeys(
        ["neg", "negative", "abs", "absolute", "sign", "sgn", "square", "floor", "ceil", "trunc",
         "fix", "round", "relu"],
        (NUMBERS, ANY_VALUE),
    ),
    **dict.fromkeys(
        ["exp", "exp2", "expm1", "sin", "cos", "atan", "arctan", "sinh", "cosh", "tanh", "asinh",
         "arcsinh", "erf", "erfc", "sigmoid", "isnan", "isinf", "isfinite", "logical_not",
         "nan_to_num"],
        (ALL, ANY_VALUE),
    ),
    **dict.fromkeys(
        ["reciprocal", "sqrt", "rsqrt", "log", "log2", "log10", "log1p"], (NUMBERS, POSITIVE)
    ),
    **dict.fromkeys(["acosh", "arccosh"], (FLOATS, (1.1, 5))),
    **dict.fromkeys(["tan", "asin", "arcsin", "acos", "arccos", "atanh",
                     "arctanh"], (FLOATS, UNIT)),
    "bitwise_not": (BITS, ANY_VALUE),
}  # fmt: skip

# The range is that of the second operand.
BINARY = {
    **dict.fromkeys(
        ["add", "mul", "multiply", "minimum", "maximum", "eq", "ne", "not_equal", "lt", "less",
         "le", "less_equal", "gt", "greater", "ge", "greater_equal", "logical_and", "logical_or",
         "logical_xor"],
        (ALL, ANY_VALUE),
    ),
    **dict.fromkeys(["sub", "subtract"], (NUMBERS, ANY_VALUE)),
    **dict.fromkeys(["div", "divide", "true_divide"], (NUMBERS, POSITIVE)),
    # PyTorch's gradient negates an operand in its own dtype, which wraps around for uint8.
    **dict.fromkeys(["atan2", "arctan2"], (FLOATS + SIGNED, POSITIVE)),
    **dict.fromkeys(["remainder", "fmod"], (REALS + INTEGERS, POSITIVE)),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], (BITS, ANY_VALUE)),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], (INTEGERS, POSITIVE)),
}  # fmt: skip

ACTIVATIONS = [
    "F.relu(x)", "F.relu6(3 * x)", "F.leaky_relu(x)", "F.leaky_relu(x, 0.3)", "F.elu(x)",
    "F.elu(x, alpha=0.4)", "F.celu(x, 0.5)", "F.selu(x)", "F.gelu(x)",
    "F.gelu(x, approximate='tanh')", "F.silu(x)", "F.mish(x)", "F.logsigmoid(x)", "F.softplus(x)",
    "F.softplus(x, beta=2, threshold=3)", "F.softsign(x)", "F.hardtanh(x, -0.5, 2)",
    "F.hardswish(2 * x)", "F.tanh(x)", "F.sigmoid(x)",
    "F.relu(x * 1, inplace=True)", "F.silu(x * 1, True)", "F.elu(x * 1, 2, True)",
    "F.dropout(x, 0.5, training=False)", "F.dropout(x, 0)", "F.dropout(x, 1)",
    # PyTorch's slope is 1/6 rounded to float32, whatever the dtype.
    "F.hardsigmoid(2 * x.float())",
]  # fmt: skip

WITH_NUMBERS = {
    ALL: ["x + 2", "2.5 + x", "x * True", "3 * x", "x * 0.5", "x / 4", "x == 1", "x != 0.5",
          "x < 1", "0 <= x", "x > -0.5", "x >= 2", "T.where(x > 0, x, 2)", "T.where(x > 0, 1.5, x)",
          "x.masked_fill(x > 1, 1)", "T.result_type(x, 1.0)", "x + np.float32(2)",
          "np.float64(2) * x", "x + T.tensor(2.0, dtype=T.float64)", "x * T.tensor(2)"],
    NUMBERS: ["-x", "+x", "abs(x)", "x - 1", "1 - x", "x ** 2", "x ** 3", "x.pow(1)", "x ** 0",
              "1.5 ** x", "T.pow(2, x.abs())", "7 / (x.abs() + 1)", "x.clamp(0, 1)",
              "x.clamp(min=0.5)", "x.clip(max=1)", "x.clamp_min(1)", "x.clamp_max(1)",
              "x.add(2, alpha=3)"],
    REALS + SIGNED: ["x % 2", "x % -2", "x.fmod(2)", "x.detach() // 2", "x.detach() // -2",
                     "7 // (x.detach().abs() + 1)", "7 % (x.detach().abs() + 1)",
                     "x.detach().floor_divide(2)", "x.div(2, rounding_mode='floor')",
                     "x.div(-2, rounding_mode='trunc')"],
    REALS: ["(x.abs() + 0.1) ** 0.5", "(x.abs() + 0.5) ** -1.5", "(x.abs() + 0.5) ** -2"],
    INTEGERS: ["~x", "x & 1", "2 | x", "x ^ 3", "x << 2", "x >> 1", "1 << x.abs()",
               "64 >> x.abs()"],
}  # fmt: skip

TERNARY = [
    "T.where(z > 0, x, y)", "x.where(z > 0, y)", "T.lerp(x, y, z)", "x.lerp(y, 0.3)",
    "T.addcmul(x, y, z)", "x.addcmul(y, z, value=0.5)", "x.addcdiv(y, z.abs() + 1, value=-2)",
    "(x + z).clamp(y - z.abs(), y + z.abs())", "x.add(y, alpha=0.5)", "T.sub(x, y, alpha=2)",
    "(x.abs() + 0.1) ** y", "T.logaddexp(30 * x, y)", "T.max(x, y)", "x.min(y)",
    "T.isclose(x, y, rtol=0.5, atol=0.1)", "T.broadcast_tensors(x, y, z)",
]  # fmt: skip

IN_PLACE = [
    "h.add_(y)", "h.add_(y, alpha=2)", "h.sub_(1)", "h.mul_(y)", "h.mul_(h)", "h.div_(y.abs() + 1)",
    "h.pow_(2)", "h.relu_()", "h.sigmoid_()", "h.tanh_()", "h.exp_()", "h.abs_().add_(1).sqrt_()",
    "h.neg_()", "h.clamp_(-1, 1)", "h.lerp_(y, 0.2)", "h.addcmul_(y, y, value=0.1)",
    "h.addcdiv_(y, y.abs() + 1)", "h.masked_fill_(y > 0, -1)", "h.copy_(y)", "h.fill_(2)",
    "h.zero_()", "h.__iadd__(y)", "h.__isub__(y)", "h.__imul__(3)", "h.__itruediv__(2)",
    "h.__ipow__(2)", "h.__imod__(2)", "h[..., None].mul_(2)",
]  # fmt: skip

SPECIAL_VALUES = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, -2.5, 1e-30, 80.0, -80.0, 1e30, -1e30]
SPECIAL_VALUES += [math.inf, -math.inf, math.nan]


def broadcasting_to(shape):
    """Shapes that broadcast to `shape`."""
    sizes = st.tuples(*(st.sampled_from([size, size, 1]) for size in shape))
    return st.builds(lambda kept, start: kept[start:], sizes, st.integers(0, len(shape)))


@pytest.mark.parametrize("name", UNARY)
@given(data=st.data(), shape=shapes(), compiled=st.booleans())
def test_unary(name, data, shape, compiled):
    dtypes, (low, high) = UNARY[name]
    x = data.draw(inputs(shape, dtypes, low=low, high=high))
    compare(source(f"T.{name}(x), x.{name}()"), x, compiled=compiled)


@pytest.mark.parametrize("name", BINARY)
@given(data=st.data(), shape=shapes(), compiled=st.booleans())
def test_binary_with_promotion_and_broadcasting(name, data, shape, compiled):
    dtypes, (low, high) = BINARY[name]
    x = data.draw(inputs(data.draw(broadcasting_to(shape)), dtypes))
    y = data.draw(inputs(data.draw(broadcasting_to(shape)), dtypes, low=low, high=high))
    compare(source(f"T.{name}(x, y), x.{name}(other=y)"), x, y, compiled=compiled)


@pytest.mark.parametrize("expression", ACTIVATIONS)
@given(data=st.data(), shape=shapes(), compiled=st.booleans())
def test_activation(expression, data, shape, compiled):
    compare(source(expression), data.draw(inputs(shape, FLOATS)), compiled=compiled)


@pytest.mark.parametrize(
    ("expression", "dtypes"), [(e, dtypes) for dtypes, group in WITH_NUMBERS.items() for e in group]
)
@given(data=st.data(), shape=shapes(), compiled=st.booleans())
def test_operators_with_numbers(expression, dtypes, data, shape, compiled):
    compare(source(expression), data.draw(inputs(shape, dtypes)), compiled=compiled)


@pytest.mark.parametrize("expression", TERNARY)
@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(REALS), compiled=st.booleans())
def test_several_operands(expression, data, shape, dtype, compiled):
    operands = [data.draw(inputs(data.draw(broadcasting_to(shape)), dtype)) for _ in range(3)]
    for i, operand in enumerate(operands):
        operand.seed += i
    compare(source(expression), *operands, compiled=compiled)


@pytest.mark.parametrize("expression", IN_PLACE)
@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(REALS), compiled=st.booleans())
def test_in_place(expression, data, shape, dtype, compiled):
    x = data.draw(inputs(shape, dtype, [layout for layout in LAYOUTS if layout != "broadcast"]))
    y = data.draw(inputs(data.draw(broadcasting_to(shape)), dtype))
    # PyTorch cannot differentiate a write to a value that an earlier write's gradient needs.
    x.differentiable = y.differentiable = expression.count("_(") == 1 and "(h)" not in expression
    compare(source(f"(lambda h: ({expression}, h))(x * 1)"), x, y, compiled=compiled)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", [name for name in UNARY if "float32" in UNARY[name][0]])
def test_special_values(name, dtype):
    actual, expected = (
        to_numpy(getattr(lib, name)(lib.tensor(SPECIAL_VALUES, dtype=getattr(lib, dtype))))
        for lib in (tensel, torch)
    )
    assert_allclose(actual, expected, rtol=2e-6 if dtype == "float32" else 1e-14, atol=1e-37)


@pytest.mark.parametrize(
    "name", ["add", "mul", "div", "pow", "atan2", "minimum", "maximum", "eq", "ne", "lt", "ge"]
)
def test_pairs_of_special_values(name):
    left, right = zip(*itertools.product(SPECIAL_VALUES, repeat=2), strict=True)
    actual, expected = (
        to_numpy(getattr(lib, name)(lib.tensor(left), lib.tensor(right))) for lib in (tensel, torch)
    )
    assert_allclose(actual, expected, rtol=2e-6, atol=1e-37)


@pytest.mark.parametrize(
    "expression",
    ["x.abs()", "x.relu()", "x.clamp(-1, 1)", "T.maximum(x, x * 0)", "x ** 2", "x ** 0", "x.amax()",
     "F.leaky_relu(x)", "F.hardtanh(x)", "F.elu(x)", "x.prod()", "x.cumprod(0)", "(x * 0).norm()"],
)  # fmt: skip
def test_gradients_at_kinks_ties_and_zeros(expression):
    whole_numbers = f"(lambda x: {expression})(x + (x.floor() - x).detach())"
    compare(source(whole_numbers), Input((12,), "float64", low=-2, high=2))


@pytest.mark.parametrize("source_dtype", ALL)
@pytest.mark.parametrize(
    "method",
    ["bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double"],
)
def test_conversion(source_dtype, method):
    # A negative float has no defined value as an unsigned integer.
    x = Input((3, 17), source_dtype, "permuted", low=0 if method == "byte" else -100, high=100)
    x.differentiable = method in ("float", "double")
    compare(source(f"x.{method}(), x.to(x.{method}().dtype), x.type_as(x.{method}())"), x)


def test_promotion_table_and_limits():
    for a, b in itertools.product(ALL, repeat=2):
        assert_same(
            *(lib.promote_types(getattr(lib, a), getattr(lib, b)) for lib in (tensel, torch))
        )
    for dtype in NUMBERS:
        kind = "finfo" if dtype in FLOATS else "iinfo"
        ours, theirs = (getattr(lib, kind)(getattr(lib, dtype)) for lib in (tensel, torch))
        fields = ["bits", "min", "max"] + ["eps", "tiny", "resolution"] * (dtype in FLOATS)
        for field in fields:
            assert getattr(ours, field) == pytest.approx(getattr(theirs, field), rel=1e-15, abs=0)
        assert name_of(ours.dtype) == theirs.dtype


@pytest.mark.parametrize("name", [n for n in UNARY | BINARY if hasattr(tensel.Tensor, n + "_")])
def test_every_in_place_form(name):
    dtypes, (low, high) = (UNARY | BINARY)[name]
    dtype = "float32" if "float32" in dtypes else "int32"
    x, y = (
        Input((3, 5), dtype, "strided", seed, low, high, differentiable=False) for seed in (0, 1)
    )
    compare(source(f"x.{name}_({'y' if name in BINARY else ''}), x"), x, y)
