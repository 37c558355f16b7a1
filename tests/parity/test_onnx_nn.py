"""The ONNX operators for neural networks, beyond the standard's node tests."""

import numpy as np
import pytest
import torch
from hypothesis import settings
from onnx_nn_cases import CASES, Draw
from onnx_node import Node

import tensel

SEEDS = range(settings().max_examples)


def floats(*values):
    return np.array(values, np.float32)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    make, oracle, _ = CASES[name]
    for seed in SEEDS:
        node = make(Draw(seed))
        node.expect(oracle(node))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[2]])
def test_gradients(name):
    for seed in SEEDS:
        draw = Draw(seed)
        CASES[name][0](draw).check_gradients(draw.rng)


def test_ceil_mode_drops_a_window_in_the_padding_and_never_counts_the_overhang():
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    Node("MaxPool", floats([[1, 2, 3]]), pads=[1, 1], **window).expect([floats([[1, 3]])], 0)
    average = Node("AveragePool", floats([[2, 4, 9]]), count_include_pad=1, **window)
    average.expect([floats([[3, 9]])], 0)


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [("half_pixel", [10, 10, 10, 20, 20, 30]), ("asymmetric", [10, 10, 20, 20, 30, 30])],
)
def test_nearest_resize(mapping, expected):
    attributes = {"coordinate_transformation_mode": mapping, "nearest_mode": "floor"}
    Node("Resize", floats(10, 20, 30), None, floats(2), **attributes).expect([floats(*expected)], 0)


@pytest.mark.parametrize(("opset", "share"), [(11, 0.125), (13, 0.25)])
def test_softmax_changed_with_the_opset(opset, share):
    Node("Softmax", zeros(1, 2, 4), opset=opset).expect([zeros(1, 2, 4) + share], 0)


@pytest.mark.parametrize(
    "op", ["Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Shrink"]
)
def test_nan_comes_through(op):
    assert np.isnan(Node(op, floats(2, np.nan, 5)).run()[0]).tolist() == [False, True, False]


def test_group_normalization_18_scales_each_group():
    d = Draw(0)
    x, scale, bias = d.real(2, 6, 3), d.real(2), d.real(2)
    affine = [torch.from_numpy(values.repeat(3)) for values in (scale, bias)]
    expected = torch.group_norm(torch.from_numpy(x), 2, *affine).numpy()
    Node("GroupNormalization", x, scale, bias, opset=18, num_groups=2).expect([expected])


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_batch_first_layout(name):
    for seed in range(4):
        node = CASES[name][0](Draw(seed))
        sequence, *states = node.runtime()
        node.opset, node.attributes["layout"] = 14, 1
        for swapped in {"x0", "x5", "x6"} & node.inputs.keys():
            node.inputs[swapped] = node.inputs[swapped].swapaxes(0, 1)
        node.expect([sequence.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)])


def test_attention_outputs_its_raw_scores_before_the_cap():
    x = floats([[[3.0]]])
    scores = Node("Attention", x, x, x, opset=23, outputs=4, softcap=1.0).run()[3]
    assert scores.item() == 9


def test_dropout_draws_a_new_mask_on_each_run():
    node = Node("Dropout", np.ones(4000, np.float32), np.float32(0.75), True, outputs=2)
    model = node.load()
    (y, mask), (_, other) = model.run(node.inputs), model.run(node.inputs)
    np.testing.assert_array_equal(y, 4 * mask)
    assert 0.2 < mask.mean() < 0.3
    assert (mask != other).any()


# The elements and the bytes of a block.
BLOCKS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22)},
    **{"q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110)},
    **{"q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292)},
    **{"iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66)},
    **{"mxfp4": (32, 17), "nvfp4": (64, 36)},
}


@pytest.mark.parametrize("name", BLOCKS)
def test_packed_formats(name):
    elements, size = BLOCKS[name]
    x = Draw(0).whole(np.uint8, 60 * size)
    node = Node("DequantizePacked", x, opset=29, format=f"gguf:{name}", shape=[20, 3 * elements])
    with np.errstate(all="ignore"):
        node.expect(node.reference(), 1e-6)


IMAGE, KERNEL = zeros(1, 2, 4, 4), zeros(2, 2, 3, 3)
RECURRENT = (zeros(3, 1, 2), zeros(1, 2, 2), zeros(1, 2, 2))
MALFORMED = [
    (Node("Conv", IMAGE, KERNEL, auto_pad="SAME"), "auto_pad"),
    (Node("Conv", IMAGE, KERNEL, auto_pad="VALID", pads=[1] * 4), "together"),
    (Node("Conv", IMAGE, KERNEL, pads=[1, 1]), "pads"),
    (Node("Conv", IMAGE, KERNEL, strides=[0, 1]), "strides"),
    (Node("Conv", IMAGE, KERNEL, group=2), "channels"),
    (Node("Conv", IMAGE, KERNEL, kernel_shape=[2, 2]), "kernel_shape"),
    (Node("Conv", IMAGE, KERNEL, dilations=[2, 2]), "must fit"),
    (Node("Conv", IMAGE, KERNEL, zeros(3)), "bias"),
    (Node("ConvTranspose", IMAGE, KERNEL, pads=[3] * 4), "positive"),
    (Node("Col2Im", zeros(1, 4, 5), [3, 3], [2, 2]), "must be"),
    (Node("MaxPool", IMAGE), "kernel"),
    (Node("MaxUnpool", IMAGE, zeros(1, 2, 4, 4, dtype=int) + 99, kernel_shape=[2, 2]), "range"),
    (Node("Gemm", zeros(2, 3), zeros(3, 4), zeros(3)), "broadcast"),
    (Node("Det", zeros(2, 3)), "square"),
    (Node("Softmax", IMAGE, axis=4), "axis"),
    (Node("BatchNormalization", IMAGE, *[zeros(3)] * 4), "shape"),
    (Node("RNN", *RECURRENT, activations=["Swirl"]), "Swirl"),
    (Node("RNN", *RECURRENT, hidden_size=3), "hidden_size"),
    (Node("RNN", *RECURRENT, None, np.array([4], np.int32)), "range"),
    (Node("LSTM", *RECURRENT), "shape"),
    (Node("Attention", zeros(1, 3, 2, 4), IMAGE, IMAGE, opset=23), "must be"),
    (Node("Resize", IMAGE), "scales or sizes"),
    (Node("Resize", IMAGE, None, floats(1, 1, np.nan, 1)), "scale"),
    (Node("Resize", IMAGE, None, None, [1, 2, 1 << 40, 1 << 40]), "overflows"),
    (Node("Resize", IMAGE, None, floats(1, 1, 2, 2), mode="area"), "mode"),
    (Node("GridSample", IMAGE, zeros(1, 2, 2, 3)), "grid"),
    (Node("RoiAlign", IMAGE, zeros(1, 4), [1]), "batch index"),
    (Node("RoiAlign", IMAGE, floats([0, 0, 1e9, 1e9]), [0]), "samples"),
    (Node("QuantizeLinear", IMAGE, zeros(3)), "scale"),
    (Node("DequantizePacked", zeros(1), opset=29, format="gguf:iq1_s", shape=[256]), "iq1_s"),
]


@pytest.mark.parametrize(("node", "message"), MALFORMED, ids=lambda x: getattr(x, "op", x))
def test_malformed_nodes_are_refused(node, message):
    with pytest.raises(tensel.Error, match=message):
        node.run()
