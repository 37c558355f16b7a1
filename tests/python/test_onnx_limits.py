"""Small models that ask for very much, and indices that lead outside their tensors."""

import numpy as np
import pytest
from onnx_models import load, parse, random

import onnx
import tensel
from onnx import helper, numpy_helper


def ints(*values):
    return np.array(values, np.int64)


def assert_call_fails(source, error, message, **inputs):
    """Eagerly, on the first run, and on later ones, which may compile more."""
    model = load(source)
    with pytest.raises(error, match=message):
        model(**inputs)
    for _ in range(3):
        with pytest.raises(error, match=message):
            model.run(inputs)


def tenfold_calls(count, innermost):
    """Each of `count` functions calls the next ten times, and passes on the attribute `a`."""
    text = "g (float[1] x) => (float[1] y) { y = local.f0<a = [0]>(x) }"
    for i in range(count + 1):
        calls = (f"v{j + 1} = local.f{i + 1}<a: ints = @a>(v{j})" for j in range(10))
        body = " ".join(calls) if i < count else innermost
        text += f'<domain: "local", opset_import: ["": 18]> f{i} <a> (v0) => (v10) {{ {body} }}'
    return parse(text)


def test_functions_may_not_multiply_a_long_name_past_the_limit():
    source = tenfold_calls(5, "v10 = Neg(v0)")
    source.functions[-1].node[0].name = "n" * 30_000
    with pytest.raises(tensel.FileError, match="at most 2147483648 bytes with its functions"):
        load(source)


def test_functions_may_not_multiply_an_attribute_past_the_limit():
    source = tenfold_calls(3, "v10 = Neg(v0)")
    assert load(source).run({"x": [1]})[0].tolist() == [1]
    source.graph.node[0].attribute[0].CopyFrom(helper.make_attribute("a", b"a" * 4_000_000))
    with pytest.raises(tensel.FileError, match="passed to functions may take at most 268435456"):
        load(source)


def test_the_entries_of_a_file_are_limited():
    empty_metadata = b"\x72\x00"
    with pytest.raises(tensel.FileError, match="at most 4000000 attributes"):
        tensel.onnx.load(empty_metadata * 4_000_001)


def test_tensors_may_share_external_data_up_to_a_limit(tmp_path):
    def load_copies(count):
        source = parse("g (float[4] x) => (float[4] y) { y = Add(x, w0) }")
        for i in range(count):
            tensor = numpy_helper.from_array(random(4), f"w{i}")
            # Two names for one file do not count as two files.
            onnx.external_data_helper.set_external_data(tensor, "./" * i + "data")
            tensor.ClearField("raw_data")
            source.graph.initializer.append(tensor)
        (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
        return tensel.onnx.load(tmp_path / "model.onnx")

    (tmp_path / "data").write_bytes(random(4).tobytes())
    np.testing.assert_array_equal(load_copies(32).run({"x": random(4)})[0], 2 * random(4))
    with pytest.raises(tensel.FileError, match="at most 32 times the 16 bytes"):
        load_copies(33)


def test_many_branches_may_use_one_name_for_their_weights():
    branch = "b () => (float[2] p) <float[2] w = {2, 3}> { p = Mul(x, w) }"
    nodes = (f"y{i} = If(c) <then_branch = {branch}, else_branch = {branch}>" for i in range(100))
    total = ", ".join(f"y{i}" for i in range(100))
    text = f"g (bool c, float[2] x) => (float[2] y) {{ {' '.join(nodes)} y = Sum({total}) }}"
    names = list(load(parse(text)).state_dict())
    assert (len(names), names[:3], names[-1]) == (200, ["w", "w_", "w__"], "w_199")


SCAN = "Scan<num_scan_inputs = 1, body = b (float[1] u) => (float[1] v) { v = Neg(u) }>(x)"
LONG = 1_000_001


@pytest.mark.parametrize(
    ("node", "shape", "message"),
    [
        ("y = ReduceSum(x)", [2**20, 2**20], r"2\^36 elements"),
        ("y = Relu(x)", [2**40, 0], r"2\^36 elements"),
        (f"y = {SCAN}", [LONG, 1], "1000000 steps"),
        ("y = RNN(x, w, w)", [LONG, 1, 1], "1000000 steps"),
        ("y = LRN<size = 2000000>(x)", [0, LONG, 1], "1000000 steps"),
        ("y = Unique<axis = 0>(x)", [LONG, 0], "1000000 steps"),
        ("s = SplitToSequence(x)  y = ConcatFromSequence<axis = 0>(s)", [LONG], "1000000 steps"),
    ],
)
def test_a_tensor_that_takes_no_memory_may_not_ask_for_endless_work(node, shape, message):
    text = f"g (int64[R] shape) => (y) {{ x = ConstantOfShape(shape)  {node} }}"
    source = parse(text, w=[[[1]]])
    assert_call_fails(source, tensel.ShapeError, message, shape=ints(*shape))


def test_a_sample_may_not_blend_a_million_pixels():
    source = parse('g (x, grid) => (y) { y = GridSample<mode = "cubic">(x, grid) }', opset=20)
    x, grid = random(*[1] * 12), random(*[1] * 11, 10)
    assert_call_fails(source, tensel.ShapeError, "1000000 steps", x=x, grid=grid)


@pytest.mark.parametrize("index", [3, -4, 2**31, 2**32, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("node", "index_shape"),
    [
        ("y = Gather(x, i)", []),
        ("y = Gather<axis = 1>(x, i)", [2]),
        ("y = GatherElements(x, i)", [3, 3]),
        ("y = GatherND(x, i)", [1, 2]),
        ("y = ScatterElements(x, i, x)", [3, 3]),
        ('y = ScatterElements<reduction = "max">(x, i, x)', [3, 3]),
        ("y = ScatterND(x, i, x)", [3, 1]),
        ("y = NegativeLogLikelihoodLoss(x, i)", [3]),
        ("y = SoftmaxCrossEntropyLoss(x, i)", [3]),
        ("s = SplitToSequence(x)  y = SequenceAt(s, i)", []),
        ("y = MaxUnpool<kernel_shape = [1]>(line, i)", [1, 1, 3]),
        ("y = RoiAlign(images, box, i)", [1]),
    ],
)
def test_an_index_out_of_range_is_an_error(node, index_shape, is_constant, index):
    given = {"x": random(3, 3)}
    constants = {"line": random(1, 1, 3), "images": random(3, 1, 2, 2), "box": [[0, 0, 1, 1]]}
    (constants if is_constant else given)["i"] = np.full(index_shape, index)
    source = parse(f"g ({', '.join(given)}) => (y) {{ {node} }}", **constants)
    assert_call_fails(source, IndexError, "node", **given)


@pytest.mark.parametrize("last", ["Neg", "NonZero"], ids=["one plan", "regions"])
def test_a_warm_plan_names_the_node_that_divides_by_zero(last):
    model = load(parse(f"g (a, b) => (y) {{ q = Div(a, b)  y = {last}(q) }}"))
    for _ in range(3):
        model.run({"a": ints(6), "b": ints(3)})
    with pytest.raises(tensel.Error, match=r"Div node of 'q'.*divisor"):
        model.run({"a": ints(6), "b": ints(0)})


# What the fuzzer found. These models are also its seeds, so it runs them under the sanitizers.


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
@pytest.mark.parametrize("right", [(0, 7), (2, 0, 7)])
def test_a_batch_of_products_of_no_terms(dtype, right):
    model = load(parse("g (a, b) => (y) { y = MatMul(a, b) }"))
    (y,) = model.run({"a": np.zeros((2, 3, 0), dtype), "b": np.zeros(right, dtype)})
    np.testing.assert_array_equal(y, np.zeros((2, 3, 7), dtype), strict=True)
