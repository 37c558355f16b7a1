"""The ONNX operators on plain tensors beside ONNX Runtime, with seeded random arguments."""

import numpy as np
import onnxruntime
import pytest

import tensel.onnx
from onnx import TensorProto, helper


def make_node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def compare(nodes, opset, **inputs):
    inputs = {name: np.asarray(x) for name, x in inputs.items()}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    graph = helper.make_graph(nodes, "test", declared, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    source = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(source, options).run(None, inputs)
    for actual, wanted in zip(tensel.onnx.load(source).run(inputs), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5, err_msg=str(nodes), strict=True)


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


def draw(rng, least_rank=1):
    """A tensor with many ties, and one of its axes."""
    shape = rng.integers(1, 6, rng.integers(least_rank, 5))
    return rng.integers(-3, 4, shape).astype("f4"), int(rng.integers(-len(shape), len(shape)))


def flags(rng, names):
    return {name: int(rng.integers(2)) for name in names.split()}


def test_reductions(rng):
    x, axis = draw(rng)
    for op in ["Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSumExp"]:
        for typed in (x, x.astype("i4"))[: 1 if op == "LogSumExp" else 2]:
            node = make_node(f"Reduce{op}", "x", "y", axes=[axis], **flags(rng, "keepdims"))
            compare([node], 13, x=typed)
    for op in ["ArgMax", "ArgMin"]:
        options = flags(rng, "keepdims select_last_index")
        compare([make_node(op, "x", "y", axis=axis, **options)], 12, x=x)
    compare([make_node("CumSum", "x a", "y", **flags(rng, "exclusive reverse"))], 11, x=x, a=axis)
    node = make_node("TopK", "x k", "y i", axis=axis, **flags(rng, "largest"))
    compare([node], 11, x=x, k=[rng.integers(x.shape[axis]) + 1])
    compare([make_node("Unique", "x", "y i j n", axis=axis, **flags(rng, "sorted"))], 11, x=x)


def test_slices_and_pads(rng):
    x, axis = draw(rng)
    for step in [-3, -1, 1, 2]:
        start, end = rng.integers(-8, 8, (2, 1))
        compare([make_node("Slice", "x s e a p", "y")], 11, x=x, s=start, e=end, a=[axis], p=[step])
    pads = rng.integers(0, x.shape * 2)
    for mode in ["constant", "reflect", "edge", "wrap"]:
        compare([make_node("Pad", "x p", "y", mode=mode)], 19, x=x, p=pads)
    compare([make_node("CenterCropPad", "x s", "y")], 18, x=x, s=rng.integers(1, 7, x.ndim))


def test_sequences(rng):
    x, axis = draw(rng)
    size = x.shape[axis]
    nodes = [
        make_node("SplitToSequence", "x", "parts", axis=axis, **flags(rng, "keepdims")),
        make_node("SequenceAt", "parts i", "part"),
        make_node("SequenceInsert", "parts part j", "longer"),
        make_node("SequenceErase", "longer i", "shorter"),
        make_node("ConcatFromSequence", "shorter", "y", axis=-1, new_axis=1),
    ]
    compare(nodes, 11, x=x, i=rng.integers(-size, size), j=rng.integers(-size, size + 1))


def test_weighted_grams(rng):
    node = make_node(
        "TfIdfVectorizer",
        "x",
        "y",
        mode=str(rng.choice(["TF", "IDF", "TFIDF"])),
        min_gram_length=int(rng.integers(1, 3)),
        max_gram_length=int(rng.integers(2, 4)),
        max_skip_count=int(rng.integers(3)),
        pool_int64s=[0, 2, 1, 1, 2, 0, 0, 1, 2],
        ngram_counts=[0, 2, 6],
        ngram_indexes=[0, 1, 2, 3, 4],
        weights=rng.random(5).tolist(),
    )
    compare([node], 9, x=rng.integers(0, 3, (3, 20)))


def test_signals(rng):
    length, step = rng.integers(2, 90, 2)
    nodes = [
        make_node(str(rng.choice(["Hann", "Hamming", "Blackman"])) + "Window", "n", "window"),
        make_node("STFT", "x step window", "y", **flags(rng, "onesided")),
    ]
    compare(nodes, 17, x=rng.normal(0, 0.01, (2, 200, 1)).astype("f4"), step=step, n=length)
    node = make_node("MelWeightMatrix", "n d r a b", "y", output_datatype=TensorProto.DOUBLE)
    low, high = np.float32(rng.uniform([0, 4000], [300, 7900]))
    compare([node], 17, n=length, d=400, r=16000, a=low, b=high)
