"""The ONNX operators on plain tensors, in the corners that the standard's node tests leave out."""

import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnx
import tensel
import tensel.onnx
from onnx import TensorProto, helper, numpy_helper

INTEGERS = ["uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
NUMBERS = [*INTEGERS, "float16", "float32", "float64"]
REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceProd": np.prod,
    "ReduceL1": lambda x, **k: np.sum(np.abs(x), **k),
    "ReduceSumSquare": lambda x, **k: np.sum(x * x, **k),
    "ReduceL2": lambda x, **k: np.sqrt(np.sum(x * x, **k)),
    "ReduceLogSum": lambda x, **k: np.log(np.sum(x, **k)),
    "ReduceLogSumExp": lambda x, **k: np.log(np.sum(np.exp(x), **k)),
    "ReduceMax": lambda x, **k: np.max(x, initial=-np.inf, **k),
    "ReduceMin": lambda x, **k: np.min(x, initial=np.inf, **k),
}


def real(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(0.2, 0.9, shape))


def whole(low, high, *shape):
    return np.asarray(np.random.default_rng(shape).integers(low, high, shape))


class Node:
    """A model of one node. An input of None is left out."""

    def __init__(self, op, *inputs, opset=None, outputs=1, **attributes):
        self.op, self.outputs, self.attributes = op, outputs, attributes
        self.opset = opset or onnx.defs.onnx_opset_version()
        self.names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.inputs = {n: np.asarray(x) for n, x in zip(self.names, inputs, strict=True) if n}

    def __repr__(self):
        return self.op

    def proto(self, constants=()):
        results = [f"y{i}" for i in range(self.outputs)]
        nodes = [
            helper.make_node("Constant", [], [n], value=numpy_helper.from_array(self.inputs[n]))
            for n in constants
        ]
        nodes.append(helper.make_node(self.op, self.names, results, **self.attributes))
        inputs = [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in self.inputs.items()
            if n not in constants
        ]
        outputs = [helper.make_empty_tensor_value_info(n) for n in results]
        graph = helper.make_graph(nodes, "test", inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def load(self, constants=()):
        return tensel.onnx.load(self.proto(constants).SerializeToString())

    def run(self):
        return self.load().run(self.inputs)[0]

    def check(self, *expected):
        """Runs eagerly and compiled, with the later inputs given and constant. The expected values
        are those of the standard's reference evaluator by default."""
        expected = expected or ReferenceEvaluator(self.proto()).run(None, self.inputs)
        for constants in ([], list(self.inputs)[1:]):
            model = self.load(constants)
            given = {n: x for n, x in self.inputs.items() if n not in constants}
            eager = model(*(tensel.from_numpy(x.copy()) for x in given.values()))
            eager = [y.numpy() for y in (eager if self.outputs > 1 else [eager])]
            for results in (eager, model.run(given)):
                for actual, wanted in zip(results, map(np.asarray, expected), strict=True):
                    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
                    if wanted.dtype.kind == "f":
                        bound = {2: 1e-3, 4: 2e-6, 8: 1e-11}[wanted.itemsize]
                        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                        np.testing.assert_allclose(actual, wanted, rtol=0, atol=bound * scale)
                    else:
                        np.testing.assert_array_equal(actual, wanted)


def typed_nodes(dtype):
    x, y = whole(1, 5, 2, 3, 4).astype(dtype), whole(1, 3, 3, 4).astype(dtype)
    yield from (Node(op, x) for op in ["Identity", "Transpose", "Flatten", "NonZero"])
    yield Node("Equal", x, y)
    yield Node("Where", x > 2, x, y)
    yield Node("Concat", x, x, axis=-2)
    yield Node("Tile", x, [2, 1, 3])
    yield Node("Pad", x, [1, 0, 2, 0, 1, 1], np.ones((), dtype))
    yield Node("Trilu", x, -1)
    yield Node("Gather", x, [[-1, 0], [2, -3]], axis=1)
    yield Node("ScatterND", x, [[-1]], y[None])
    yield Node("OneHot", [1, -1, 7], 3, np.array([0, 1], dtype))
    yield Node("Unique", x, outputs=4, sorted=0)
    yield Node("ReduceMax", x, [1])
    if dtype == "bool":
        return
    arithmetic = ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less", "GreaterOrEqual"]
    yield from (Node(op, x, y) for op in arithmetic)
    yield from (Node(op, x, [-1]) for op in ["ReduceSum", "ReduceMean", "ReduceL1"])
    yield from (Node(op, x) for op in ["Abs", "Sign", "ArgMax", "ArgMin"])
    yield Node("Clip", x, np.array(2, dtype), np.array(3, dtype))
    yield Node("TopK", x, [2], outputs=2, largest=0)


@pytest.mark.parametrize("dtype", ["bool", *NUMBERS])
def test_results_keep_their_dtype(dtype):
    for node in typed_nodes(dtype):
        node.check()


def test_bfloat16_is_float32_rounded_once():
    narrow = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    for node, wide in zip(typed_nodes(narrow), typed_nodes("float32"), strict=True):
        inputs = [tensel.from_numpy(x.copy()) for x in wide.inputs.values()]
        y = node.load()(*(x.to(tensel.bfloat16) if x.is_floating_point() else x for x in inputs))
        y, expected = y[0] if node.outputs > 1 else y, wide.run()
        if expected.dtype == np.float32:
            assert y.dtype == tensel.bfloat16
            y, expected = y.float(), expected.astype(narrow).astype(np.float32)
        np.testing.assert_array_equal(y.numpy(), expected)


def test_integer_division():
    Node("Div", [-9, 9], [4, -4]).check([-2, -2])
    Node("Mod", [-9, -(2**63)], [4, -1]).check([3, 0])
    Node("Mod", [-9, -(2**63)], [4, -1], fmod=1).check([-1, 0])
    Node("ReduceMean", [2**61 + 1, 2**61 + 2], keepdims=0).check(2**61 + 1)


def test_nan_comes_through():
    x = [2.0, np.nan, 5.0]
    Node("Clip", x, 3.0, 4.0).check([3, np.nan, 4])
    Node("Max", x, 3.0).check([3, np.nan, 5])
    Node("ReduceMax", x).check([np.nan])


def test_powers_take_the_type_of_the_base():
    Node("Pow", [-3.0, -2.0], [2, 3]).check([9.0, -8.0])
    Node("Pow", np.float32([-1]), [2**24 + 1, 2]).check(np.float32([-1, 1]))
    Node("Pow", [3], np.int32([39])).check([3**39])
    Node("Pow", [9, 10], 0.5).check([3, 3])
    Node("Pow", [2.0, 3.0], [[2.0]]).check([[4.0, 9.0]])


def test_older_versions():
    x = real(2, 3, 4)
    Node("Add", x, real(3), opset=6, broadcast=1, axis=1).check(x + real(3)[:, None])
    Node("Clip", x, opset=7, max=0.5).check(np.minimum(x, 0.5))
    Node("Slice", x, opset=9, starts=[1], ends=[-1], axes=[2]).check(x[..., 1:-1])
    Node("Pad", real(2), opset=10, pads=[1, 0], value=7.0).check([7, *real(2)])
    Node("Split", x, opset=11, outputs=2, split=[1, 2], axis=-2).check(x[:, :1], x[:, 1:])
    Node("Unsqueeze", x, opset=11, axes=[-1, 1]).check(x[:, None, ..., None])
    Node("Squeeze", x[None, :1], opset=11, axes=[1]).check(x[:1])
    Node("ReduceMean", x, opset=17, axes=[0, -1], keepdims=0).check(x.mean((0, 2)))
    Node("TopK", [1.0, 3.0, 2.0], opset=9, outputs=2, k=2).check([3.0, 2.0], [1, 2])
    Node("OneHot", [-1, 1], 2, [0, 1], opset=9).check([[0, 0], [0, 1]])
    Node("OneHot", [-1, 1], 2, [0, 1], opset=11).check([[0, 1], [0, 1]])


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_reductions_of_empty_and_scalar_tensors(op):
    reduce, no_axes = REDUCTIONS[op], np.zeros(0, np.int64)
    for x, axis in itertools.product([real(0, 3), real(2, 3)], [0, -1]):
        Node(op, x, [axis], keepdims=0).check(reduce(x, axis=axis))
    for x in (real(), real(2, 3)):
        Node(op, x, no_axes).check(reduce(x, keepdims=True))
        Node(op, x, no_axes, noop_with_empty_axes=1).check(reduce(x, axis=()))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_extremes_of_no_integers(dtype):
    Node("ReduceMax", np.zeros(0, dtype)).check(np.array([np.iinfo(dtype).min], dtype))
    Node("ReduceMin", np.zeros(0, dtype)).check(np.array([np.iinfo(dtype).max], dtype))


def test_empty_tensors():
    x, none = real(0, 3, 4), np.zeros(0, np.int64)
    Node("Reshape", x, [0, -1]).check(real(0, 12))
    Node("Flatten", x).check(real(0, 12))
    Node("Gather", x, [1, -1], axis=1).check(real(0, 2, 4))
    Node("Gather", real(2, 3), none).check(real(0, 3))
    Node("GatherND", real(2, 3), none.reshape(0, 1)).check(real(0, 3))
    Node("ScatterND", real(2, 3), none.reshape(0, 2), real(0), reduction="max").check(real(2, 3))
    Node("Concat", x, real(2, 3, 4), axis=0).check(real(2, 3, 4))
    Node("Pad", x, [1, 0, 0, 0, 0, 0]).check(np.zeros((1, 3, 4)))
    Node("Pad", x, [0, 1, 0, 0, 0, 5], mode="reflect").check(real(0, 4, 9))
    Node("Slice", x, [-1], [-9], [0], [-1]).check(x)
    Node("CumSum", x, 0, exclusive=1).check(x)
    Node("TopK", x, [2], outputs=2).check(real(0, 3, 2), whole(0, 1, 0, 3, 2))
    Node("Unique", real(0), outputs=4).check(real(0), none, none, none)
    Node("DFT", real(0, 100, 1)).check(real(0, 100, 2))
    Node("Range", 5, 1, 1).check(none)
    Node("Tile", real(2), [0]).check(real(0))


def test_triangles_take_any_diagonal():
    x = real(2, 3)
    Node("Trilu", x, 2**63 - 1, upper=0).check(x)
    Node("Trilu", x, -(2**63)).check(x)


def test_scalars():
    x, none = real(), np.zeros(0, np.int64)
    for op in ["Transpose", "Squeeze", "Shape", "Size"]:
        Node(op, x).check()
    for op in ["Reshape", "Expand", "Tile", "Pad"]:
        Node(op, x, none).check(x)
    Node("Flatten", x, axis=0).check([[x]])
    Node("Gather", real(3), -1).check(real(3)[-1])
    Node("OneHot", 1, 3, [0, 1]).check([0, 1, 0])
    Node("ConstantOfShape", none).check(np.float32(0))


def test_slices_clamp_as_the_standard_says():
    x = np.arange(5)
    Node("Slice", x, [2**63 - 1], [-(2**63)], [0], [-2]).check([4, 2, 0])
    Node("Slice", x, [-9], [-9], [0], [-1]).check([0])
    Node("Slice", x, [1], [2**63 - 1], [-1], [2**63 - 1]).check([1])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_padding_crops_first_and_may_exceed_the_size(mode):
    x = real(1, 5, 3)
    expected = np.pad(x[:, 1:], [(2, 0), (0, 2), (7, 4)], mode)
    Node("Pad", x, [2, -1, 7, 0, 2, 4], mode=mode).check(expected)


def test_cropping_past_the_end_takes_from_the_other_pad():
    for before, after in itertools.product(range(-5, 6), repeat=2):
        if before + 3 + after >= 0:
            expected = np.pad([1, 2, 3], 8, constant_values=9)[8 - before : 11 + after]
            Node("Pad", [1, 2, 3], [before, after], 9).check(expected)


@pytest.mark.parametrize(
    ("reduction", "combine"),
    [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)],
)
def test_scatters_combine_repeated_indices(reduction, combine):
    x, indices, updates = real(4, 3), whole(-4, 4, 21, 2), real(21, 2)
    expected = x.copy()
    combine.at(expected, (indices, np.arange(2)), updates)
    Node("ScatterElements", x, indices, updates, reduction=reduction).check(expected)
    expected = x.copy()
    combine.at(expected, indices[:, 0], real(21, 3))
    Node("ScatterND", x, indices[:, :1], real(21, 3), reduction=reduction).check(expected)


def test_a_scattered_mean_does_not_overflow():
    most = 2**63 - 1
    node = Node("ScatterElements", [most, -2], [0, 0, 1], [most, most - 1, -3], reduction="mean")
    node.check([most - 1, -3])


def test_tuples_with_batch_axes():
    x, indices = real(2, 3, 4, 5, 2), whole(-4, 4, 2, 3, 6, 2)
    i, j, _ = np.indices((2, 3, 6))
    Node("GatherND", x, indices, batch_dims=2).check(x[i, j, indices[..., 0], indices[..., 1]])


def test_unique_orders_every_value():
    x = [0.0, np.nan, -np.inf, -0.0, np.nan, -1.0]
    Node("Unique", x, outputs=2).check([-np.inf, -1, 0, np.nan], [2, 5, 0, 1])
    Node("Unique", np.uint64([2**63, 1])).check(np.uint64([1, 2**63]))
    Node("Unique", whole(-1, 1, 2, 9, 2), outputs=4, axis=1, sorted=0).check()


def test_log_cum_sum_exp_is_stable_for_each_prefix():
    x = np.array([-np.inf, -1000, -1000, 1000, 0, np.inf, 1])
    Node("LogCumSumExp", x).check(np.logaddexp.accumulate(x))


@pytest.mark.parametrize("length", [1, 2, 63, 67, 134, 400, 257, 2 * 263, 67 * 71, 2**13])
def test_fourier_transforms_of_any_length(length):
    def as_pairs(z):
        return np.stack([z.real, z.imag], -1)

    x = real(2, length, 2) - 0.55
    z = x[..., 0] + 1j * x[..., 1]
    Node("DFT", x).check(as_pairs(np.fft.fft(z)))
    Node("DFT", x.astype("f4"), inverse=1).check(as_pairs(np.fft.ifft(z)).astype("f4"))
    Node("DFT", x[..., :1], onesided=1).check(as_pairs(np.fft.rfft(z.real)))
    Node("DFT", x, length, inverse=1, onesided=1).check(np.fft.irfft(z, length)[..., None])


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "size"), [(2, 1), (256, 1), (3, 5), (2, 62), (255, 7), (16, 2)])
def test_packing_round_trip(word, radix, size):
    codes = whole(0, radix, 67, 2).astype(np.uint8)
    packing = Node("Pack", codes, radix=radix, group_size=size, axis=0, output_type=word)
    packing.check()
    Node("Unpack", packing.run(), 67, radix=radix, group_size=size, axis=0).check(codes)


def test_random_values_follow_their_distributions():
    normal = Node("RandomNormal", shape=[20000], mean=3.0, scale=2.0).run()
    np.testing.assert_allclose([normal.mean(), normal.std()], [3, 2], atol=0.06)
    uniform = Node("RandomUniformLike", real(20000), low=-1.0, high=3.0).run()
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.5, 1]), [-1, 1, 3], atol=0.06)
    assert Node("Bernoulli", np.full(20000, 0.2)).run().mean() == pytest.approx(0.2, abs=0.02)
    classes = Node("Multinomial", np.log([[1, 3, 4]]) + 900, sample_size=20000).run()
    np.testing.assert_allclose(np.bincount(classes[0]) / 20000, [1 / 8, 3 / 8, 1 / 2], atol=0.02)


@pytest.mark.parametrize(
    ("make", "seeds"),
    [
        (lambda **seed: Node("RandomUniform", shape=[8], **seed), [1.0, 2.0]),
        (lambda **seed: Node("Dropout", real(64), 0.5, True, **seed), [1, 2]),
        (lambda **seed: Node("Dropout", real(64), 0.5, True, outputs=2, **seed), [-1, 2**40]),
    ],
)
def test_a_seed_fixes_the_draw_and_spares_the_generator(make, seeds):
    fresh, inputs = make().load(), make().inputs
    assert not np.array_equal(fresh.run(inputs)[0], fresh.run(inputs)[0])
    state = tensel.get_rng_state().numpy()
    first, other = (make(seed=seed).run() for seed in seeds)
    again = make(seed=seeds[0]).load()
    for _ in range(3):
        assert np.array_equal(again.run(inputs)[0], first)
    assert not np.array_equal(first, other)
    np.testing.assert_array_equal(tensel.get_rng_state().numpy(), state)


X = real(2, 3, 4)
DIFFERENTIABLE = [
    *(Node(op, X) for op in ["Abs", "Neg", "Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Atanh"]),
    *(Node(op, X, real(3, 1)) for op in ["Sub", "Div", "Pow", "Mod", "Min", "Max", "Mean"]),
    *(Node(op, X, [0, -1]) for op in [*REDUCTIONS, "ReduceMean"]),
    *(Node("Pad", X, [0, -1, 6, 1, 1, 2], mode=mode) for mode in ["reflect", "edge", "wrap"]),
    *(
        Node("ScatterND", X, [[1, 2], [0, 0], [-1, -1], [1, 2]], real(4, 4), reduction=reduction)
        for reduction in ["none", "add", "mul", "max", "min", "mean"]
    ),
    Node("Pad", X, [0, 1, 0, 1, 0, -1], 0.5),
    Node("Clip", X, 0.4, 0.7),
    Node("Where", X > 0.5, X, real(4)),
    Node("CumSum", X, 1, exclusive=1, reverse=1),
    Node("CumProd", X, -1, exclusive=1),
    Node("LogCumSumExp", X, axis=1),
    Node("TopK", X, [2]),
    Node("Slice", X, [-1], [0], [2], [-2]),
    Node("Tile", X, [2, 1, 2]),
    Node("Expand", real(3, 1), [2, 1, 4]),
    Node("Concat", X, real(2, 1, 4), axis=1),
    Node("Trilu", X),
    Node("CenterCropPad", X, [2, 6, 1]),
    Node("DepthToSpace", real(1, 8, 2, 3), blocksize=2),
    Node("SpaceToDepth", real(1, 2, 4, 2), blocksize=2),
    Node("ReverseSequence", X, [2, 1, 2]),
    Node("Gather", X, [2, 0, -1], axis=1),
    Node("GatherElements", X, whole(-4, 4, 2, 2, 6), axis=2),
    Node("GatherND", X, [[1, -1], [1, 2]]),
    Node("TensorScatter", X, real(2, 2, 4), [2, 0], mode="circular"),
    Node("Compress", X, [True, False, True], axis=1),
    Node("Unique", X),
    Node("DFT", real(1, 514, 2)),
    Node("STFT", real(1, 30, 1), 4, real(8)),
    Node("STFT", real(1, 30), 4, real(8)),
]


@pytest.mark.parametrize("node", DIFFERENTIABLE, ids=repr)
def test_gradients_match_finite_differences(node):
    model, step = node.load(), 1e-6
    tensors = {
        n: tensel.from_numpy(x.copy()).requires_grad_(x.dtype.kind == "f")
        for n, x in node.inputs.items()
    }
    y = model(*tensors.values())
    weights = real(*y.shape, seed=1) - 0.5
    y.backward(tensel.from_numpy(np.asarray(weights)))
    for name, x in node.inputs.items():
        if x.dtype.kind != "f":
            continue
        direction = real(*x.shape, seed=2) - 0.5
        above, below = (
            model.run({**node.inputs, name: np.asarray(x + h * direction)})[0]
            for h in (step, -step)
        )
        slope = np.sum((above - below) * weights) / (2 * step)
        assert np.sum(tensors[name].grad.numpy() * direction) == pytest.approx(slope, 1e-5, 1e-8)


MALFORMED = [
    (Node("Add", [1.0], [1]), "must be float64"),
    (Node("Sqrt", [4]), "floating-point"),
    (Node("Div", [1], [0]), "divisor"),
    (Node("BitShift", [1], [1], direction="UP"), "LEFT, RIGHT"),
    (Node("BitCast", [1], to=TensorProto.FLOAT), "equally wide"),
    (Node("Clip", X, [0.0, 1.0]), "one element"),
    (Node("ReduceSum", X, [1, -2]), "only once"),
    (Node("ArgMax", X, axis=3), "out of range"),
    (Node("TopK", X, [5], outputs=2), "k must"),
    (Node("Reshape", X, [2, 3, 4, 0]), "size to copy"),
    (Node("Reshape", X, [24.0]), "int32 or int64"),
    (Node("Squeeze", X, [0]), "size 1"),
    (Node("Expand", [1], [-1]), "negative"),
    (Node("Transpose", X, perm=[0, 0, 1]), "permute"),
    (Node("Split", X, outputs=2, axis=1, opset=13), "does not divide"),
    (Node("Slice", X, [0], [1], [0], [0]), "step"),
    (Node("Slice", X, [0, 0], [1]), "equally long"),
    (Node("Pad", X, [1, 1]), "6 pads"),
    (Node("Pad", real(2), [-(2**63), 0]), "cannot crop"),
    (Node("Pad", real(2), [2**63 - 1, 2**63 - 1], mode="wrap"), "overflow"),
    (Node("Pad", real(0), [1, 0], mode="edge"), "empty axis"),
    (Node("DepthToSpace", X[None], blocksize=0), "blocksize"),
    (Node("ReverseSequence", X, [3, 1, 1]), "out of range"),
    (Node("Gather", X, [0, -3]), "index -3"),
    (Node("GatherND", X, [[0, 3]]), "index 3"),
    (Node("GatherND", X, [[0, 0, 0, 0]]), "do not fit"),
    (Node("ScatterND", X, [[0]], real(1, 4, 3)), "updates must"),
    (Node("TensorScatter", X, real(2, 2, 4), [2, 0]), "out of range"),
    (Node("Range", 0, 5, 0), "step"),
    (Node("ConstantOfShape", [2**40, 2**40]), "overflow"),
    (Node("DFT", real(1, 4, 2), onesided=1), "real signal"),
    (Node("STFT", real(1, 4, 1), 0), "do not fit"),
    (Node("Unpack", np.uint8([1]), 9, bits=1), "2 words"),
]


@pytest.mark.parametrize(("node", "message"), MALFORMED, ids=repr)
def test_malformed_nodes_are_errors(node, message):
    with pytest.raises(tensel.Error, match=message):
        node.run()


@pytest.mark.parametrize(("left", "right"), list(itertools.product(["uint8", "int8"], repeat=2)))
@pytest.mark.parametrize("zeros", [None, (), (37,)])
def test_integer_products_are_exact(left, right, zeros):
    a, b = whole(0, 256, 2, 7, 1201).astype(left), whole(0, 256, 1201, 37).astype(right)
    a_zero = np.array(201).astype(left)
    b_zero = None if zeros is None else whole(0, 256, *zeros).astype(right)
    centered = b.astype("int64") - (0 if b_zero is None else b_zero)
    expected = (a.astype("int64") - a_zero) @ centered
    Node("MatMulInteger", a, b, a_zero, b_zero).check(expected.astype("int32"))


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"pads": [1, 2, 0, 1], "strides": [2, 1], "dilations": [1, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [3, 2]},
        {"group": 2},
    ],
)
def test_integer_convolutions_are_exact(attributes):
    x, x_zero = whole(0, 256, 2, 6, 9, 11).astype("uint8"), np.array(131, "uint8")
    w = whole(-128, 128, 20, 6 // attributes.get("group", 1), 3, 2).astype("int8")
    w_zero = whole(-128, 128, 20).astype("int8")
    centered = x.astype("float64") - x_zero, w.astype("float64") - w_zero.reshape(-1, 1, 1, 1)
    real_node = Node("Conv", *centered, **attributes)
    (expected,) = ReferenceEvaluator(real_node.proto()).run(None, real_node.inputs)
    Node("ConvInteger", x, w, x_zero, w_zero, **attributes).check(expected.astype("int32"))
