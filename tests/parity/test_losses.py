import pytest
import torch
from harness import LAYOUTS, REALS, compare, inputs, shapes, source
from hypothesis import given
from hypothesis import strategies as st

reductions = st.sampled_from(["mean", "sum", "none"])
dtypes = st.sampled_from(REALS)


def both_forms(function, layer, operands, options):
    return source(f"F.{function}({operands}, {options}), nn.{layer}({options})({operands})")


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize(
    ("function", "layer", "operands", "options"),
    [
        ("mse_loss", "MSELoss", "x, y", ""),
        ("l1_loss", "L1Loss", "x, y + 0.01", ""),
        ("huber_loss", "HuberLoss", "x, y", "delta=0.7"),
        ("smooth_l1_loss", "SmoothL1Loss", "x, y", "beta=0.4"),
        ("smooth_l1_loss", "SmoothL1Loss", "x, y + 0.01", "beta=0"),
        ("kl_div", "KLDivLoss", "x.log_softmax(-1), y.softmax(-1)", ""),
        ("kl_div", "KLDivLoss", "x.log_softmax(-1), y.log_softmax(-1)", "log_target=True"),
        ("binary_cross_entropy", "BCELoss", "x.sigmoid(), y.sigmoid()", ""),
        ("binary_cross_entropy", "BCELoss", "x.sigmoid(), y.sigmoid()", "weight=z"),
        ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss", "9 * x, y.sigmoid()", ""),
        ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss", "x, y.sigmoid()",
         "weight=z, pos_weight=z.flip(0)"),
    ],
)  # fmt: skip
@given(data=st.data(), shape=shapes(1, 3, min_size=1), dtype=dtypes, compiled=st.booleans())
def test_elementwise_losses(function, layer, operands, options, data, shape, dtype, compiled):
    reduction = data.draw(reductions | st.just("batchmean") if function == "kl_div" else reductions)
    x, y = (data.draw(inputs(shape, dtype)) for _ in range(2))
    weight = data.draw(inputs(shape[-1:], dtype, low=0.1, high=2, differentiable=False))
    call = both_forms(function, layer, operands, f"reduction={reduction!r}, {options}")
    compare(call, x, y, weight, compiled=compiled)


@pytest.mark.parametrize("kind", ["indices", "probabilities", "nll"])
@given(data=st.data(), dtype=dtypes, classes=st.sampled_from([2, 5, 33]), compiled=st.booleans())
def test_class_losses(kind, data, dtype, classes, compiled):
    rows = data.draw(st.sampled_from([(), (1,), (19,), (3, 4), (2, 3, 5)]))
    shape, class_dim = (*rows[:1], classes, *rows[1:]), min(len(rows), 1)
    options = [
        f"reduction={data.draw(reductions)!r}",
        f"weight={data.draw(st.sampled_from(['None', 'z']))}",
    ]
    if kind != "nll":
        options.append(f"label_smoothing={data.draw(st.sampled_from([0.0, 0.2]))}")
    if kind == "probabilities":
        target, operands = data.draw(inputs(shape, dtype)), f"x, y.softmax({class_dim})"
    else:
        target, operands = data.draw(inputs(rows, "int64", low=0, high=classes)), "x, y"
        # If every target is ignored the mean is 0 / 0, and its gradient is anyone's choice.
        if target.make(torch).ne(1).any():
            options.append(f"ignore_index={data.draw(st.sampled_from([-100, 1]))}")
    names = ("nll_loss", "NLLLoss") if kind == "nll" else ("cross_entropy", "CrossEntropyLoss")
    # PyTorch's gradient of nll_loss refuses a permuted input of rank 4.
    layouts = ["contiguous", "reversed"] if kind == "nll" and len(shape) == 4 else LAYOUTS
    x = data.draw(inputs(shape, dtype, layouts))
    weight = data.draw(inputs((classes,), dtype, low=0.1, high=2, differentiable=False))
    compare(both_forms(*names, operands, ", ".join(options)), x, target, weight, compiled=compiled)


@given(x=inputs((6, 5), "float64"), y=inputs((6, 5), "float64"), compiled=st.booleans())
def test_cross_entropy_from_probabilities(x, y, compiled):
    def loss(lib, x, y):
        if lib is torch:
            return lib.nn.functional.cross_entropy(x, y.softmax(1))
        return lib.nn.functional.cross_entropy_from_probabilities(x.softmax(1), y.softmax(1))

    compare(loss, x, y, compiled=compiled)
