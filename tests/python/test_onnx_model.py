"""A loaded model as a module: calling, running, training, and shapes that depend on data."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import assert_agrees, load, parse, random

import tensel
from onnx import helper


def classifier():
    return parse(
        """g (float[N, 3] x) => (float[N, 2] y) {
          h = Gemm(x, w1, b1)
          n = BatchNormalization(h, gain, shift, mean, variance)
          features = Relu(n)
          scaled = Mul(features, half)
          y = MatMul(scaled, w2)
        }""",
        w1=random(3, 4),
        b1=random(4),
        gain=[1, 2, 3, 4],
        shift=random(4),
        mean=random(4),
        variance=[1, 2, 3, 4],
        half=0.5,
        w2=random(4, 2),
    )


def test_runs_at_any_batch_size():
    model = assert_agrees(classifier(), *({"x": random(n, 3)} for n in (1, 5, 0, 1)))
    assert model.inputs == (("x", tensel.float32, ("N", 3), False, False),)
    assert [output.name for output in model.outputs] == ["y"]


def test_parameters_are_the_learnable_initializers():
    model = load(classifier())
    assert list(dict(model.named_parameters())) == ["w1", "b1", "gain", "shift", "w2"]
    assert list(dict(model.named_buffers())) == ["mean", "variance"]
    assert "half" in dict(load(classifier(), trainable=["half"]).named_parameters())
    with pytest.raises(ValueError, match="'nothing'"):
        load(classifier(), trainable=["nothing"])


def test_scales_and_masks_are_not_parameters():
    source = parse(
        """g (float[1, 1, 2] x) => (float[1, 1, 4] y) {
          scales = Concat<axis = 0>(first, last)
          wide = Resize(x, "", scales)
          y = Add(wide, mask)
        }""",
        first=[1, 1],
        last=[2],
        mask=[0, 0, 0, -np.inf],
    )
    assert list(assert_agrees(source, {"x": random(1, 1, 2)}).parameters()) == []


def test_weights_that_compute_a_bound_are_parameters():
    text = "g (float[2] x) => (float[2] y) { top = MatMul(x, w)  y = Clip(x, low, top) }"
    assert list(load(parse(text, w=[1, 2], low=[0])).state_dict()) == ["w"]


def test_a_zero_initial_state_is_not_a_parameter():
    text = """g (float[T, 1, 2] x) => (float[T, 1, 1, 2] y) {
      y = RNN<hidden_size = 2>(x, w, r, "", "", h)
    }"""
    for h, names in (np.zeros((1, 1, 2), np.float32), "wr"), (random(1, 1, 2), "wrh"):
        model = load(parse(text, w=random(1, 2, 2), r=random(1, 2, 2), h=h))
        assert list(model.state_dict()) == list(names)


@pytest.mark.parametrize("name", ["a.b/c", "run", "training", "_native"])
def test_a_weight_may_have_any_name(name):
    source = parse("g (float[2] x) => (float[2] y) { y = Mul(x, w) }", w=[2, 3])
    source.graph.initializer[0].name = source.graph.node[0].input[1] = name
    model = load(source)
    model.load_state_dict({name: np.float32([4, 5])})
    assert model.get_parameter(name).tolist() == [4, 5]
    assert model.run({"x": np.float32([1, 1])})[0].tolist() == [4, 5]


@pytest.mark.parametrize("compiled", [False, True])
def test_run_sees_what_training_did(compiled):
    model = load(classifier())
    x = random(8, 3)
    optimizer = tensel.optim.SGD(model.parameters(), lr=0.01)

    def step(x):
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    step = tensel.compile(step) if compiled else step
    losses = []
    for _ in range(5):
        losses.append(np.square(model.run({"x": x})[0]).mean())
        assert step(tensel.tensor(x)).item() == pytest.approx(losses[-1], rel=1e-5)
    assert losses == sorted(set(losses), reverse=True)


def test_an_inner_value_as_the_output():
    whole = load(classifier())
    assert "features" in whole.value_names()
    backbone = load(classifier(), outputs=["features"])
    assert "w2" not in backbone.state_dict()
    x = random(2, 3)
    head = backbone.run({"x": x})[0] * 0.5 @ random(4, 2)
    np.testing.assert_allclose(head, whole.run({"x": x})[0], rtol=1e-5)
    with pytest.raises(tensel.FileError, match="'nothing'"):
        load(classifier(), outputs=["nothing"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_has_its_own_weights(duplicate):
    model = load(classifier())
    inputs = {"x": random(2, 3)}
    (expected,) = model.run(inputs)
    other = duplicate(model)
    np.testing.assert_array_equal(other.run(inputs)[0], expected)
    other.get_parameter("w2").detach().zero_()
    assert not other.run(inputs)[0].any()
    np.testing.assert_array_equal(model.run(inputs)[0], expected)


@pytest.mark.parametrize("size", [2, 10000])
def test_results_share_memory_with_nothing(size):
    model = load(
        parse(
            """g (float[N] x) => (float[N] a, float[N] b, int64[N] c, float[N] d, float[N] e) {
              a = Identity(x)  b = Identity(w)  c = Identity(k)  d = Relu(x)  e = Identity(d)
            }""",
            w=np.ones(size, np.float32),
            k=np.ones(size, np.int64),
        )
    )
    x = np.ones(size, np.float32)
    for _ in range(3):
        for result in model.run({"x": x}):
            assert (result == 1).all()
            result[:] = 7
    model(x)[2].zero_()
    assert (model(x)[2] == 1).all()


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, ValueError, "input 'x' is missing"),
        ({"z": random(1, 3)}, ValueError, "no input 'z'; it takes 'x'"),
        ({"x": random(1, 3), "z": random(1)}, ValueError, "no input 'z'"),
        ({"x": random(1, 4)}, tensel.ShapeError, r"'x' must have shape \[N, 3\], got \[1, 4\]"),
        ({"x": random(3)}, tensel.ShapeError, r"got \[3\]"),
        ({"x": np.zeros((1, 3))}, TypeError, "'x' must be float32, got float64"),
    ],
)
def test_wrong_inputs(inputs, error, message):
    model = load(classifier())
    for call in model.run, lambda inputs: model(**inputs):
        with pytest.raises(error, match=message):
            call(inputs)


def test_inputs_of_any_layout():
    model = load(classifier())
    x = random(3, 4).T
    (expected,) = model.run({"x": x.copy()})
    for same in x, x.astype(">f4"), x.tolist(), tensel.tensor(x):
        np.testing.assert_allclose(model.run({"x": same})[0], expected, rtol=1e-5)


def test_an_error_names_the_node():
    source = parse("g (float[N] x) => (float[N] y) { y = Add(x, w) }", w=[1, 2])
    source.graph.node[0].name = "adder"
    with pytest.raises(tensel.ShapeError, match=r"node 'adder' \(Add\)"):
        load(source).run({"x": random(3)})


def test_an_output_that_fusion_could_swallow():
    source = parse("g (float x) => (float s, float y) { s = Sigmoid(x)  y = Mul(x, s) }")
    results = load(source).run({"x": np.float32(2)})
    np.testing.assert_allclose(results, [0.8808, 1.7616], atol=1e-4)


def test_an_overridable_initializer_is_not_folded():
    text = "g (float x, float b) => (float y) { c = Mul(two, b)  y = Add(x, c) }"
    model = load(parse(text, b=1, two=2))
    assert [info.name for info in model.inputs] == ["x"]
    assert [info.name for info in model.overridable_inputs] == ["b"]
    for inputs, expected in [({}, 2), ({"b": 5}, 10), ({"b": 6}, 12), ({}, 2)]:
        assert model.run({"x": 0, **inputs}) == [expected]
        assert model(0, **inputs).item() == expected


def test_shape_arithmetic_leaves_no_kernels():
    source = parse(
        """g (float[N, M, 2] x) => (float[K, 2] y) {
          rows = Shape<end = 2>(x)
          count = ReduceProd(rows)
          last = Constant<value_ints = [2]>()
          shape = Concat<axis = 0>(count, last)
          flat = Reshape(x, shape)
          y = Relu(flat)
        }"""
    )
    model = assert_agrees(source, {"x": random(2, 3, 2)}, {"x": random(4, 1, 2)})
    assert model.plan().kernel_count() == 1


def test_an_input_that_decides_a_shape():
    source = parse("g (float[6] x, int64[2] s) => (float[N, M] y) { r = Reshape(x, s) y = Exp(r) }")
    shapes = [2, 3], [3, 2], [2, 3]
    model = assert_agrees(source, *({"x": random(6), "s": np.array(s)} for s in shapes))
    with pytest.raises(tensel.TraceError, match="decides a shape"):
        tensel.compile(model)(tensel.ones(6), tensel.tensor([2, 3]))


def selector():
    return parse(
        """g (float[N] x) => (float[M] y) {
          h = Mul(x, w)
          zero = Constant<value_float = 0.0>()
          positive = Greater(h, zero)
          kept = Compress(h, positive)
          shape = Shape(kept)
          ones = ConstantOfShape<value = float[1] {1}>(shape)
          y = Add(kept, ones)
        }""",
        w=[1, 2, 3],
    )


def test_shapes_that_depend_on_data():
    cases = [1, -1, 1], [1, 1, -1], [-1, -1, -1], [1, 1, 1]
    model = assert_agrees(selector(), *({"x": np.float32(x)} for x in cases))
    model(np.float32([5, -1, 7])).sum().backward()
    assert model.get_parameter("w").grad.tolist() == [5, 0, 7]
    model.get_parameter("w").detach().mul_(-1)
    assert model.run({"x": np.float32([1, -1, 1])})[0].tolist() == [3]


def test_calls_from_many_threads():
    model = load(selector())
    cases = [np.float32([i % 3 - 1, i % 2, 1]) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(cases, pool.map(lambda x: model.run({"x": x}), cases), strict=True):
            np.testing.assert_array_equal(y, (x * [1, 2, 3])[x > 0] + 1)


def test_a_branch_on_data():
    source = parse(
        """g (float[2] x) => (float[N] y) {
          total = ReduceSum<keepdims = 0>(x)
          zero = Constant<value_float = 0.0>()
          positive = Greater(total, zero)
          y = If(positive) <
            then_branch = a () => (float[N] p) <float[2] w = {2, 3}> { p = Mul(x, w) },
            else_branch = b () => (float[N] q) { q = Concat<axis = 0>(x, x) }>
        }"""
    )
    model = assert_agrees(source, *({"x": np.float32(x)} for x in ([1, 2], [-1, -2], [3, 4])))
    model(np.float32([4, 5])).sum().backward()
    assert model.get_parameter("w").grad.tolist() == [4, 5]


def test_a_branch_on_a_shape_stays_in_the_plan():
    source = parse(
        """g (float[N] x) => (float[N] y) {
          size = Size(x)
          one = Constant<value_int = 1>()
          single = Equal(size, one)
          y = If(single) <then_branch = a () => (float[N] p) { p = Neg(x) },
                          else_branch = b () => (float[N] q) { q = Exp(x) }>
        }"""
    )
    assert assert_agrees(source, {"x": random(1)}, {"x": random(2)}).plan().kernel_count() == 1


def test_a_loop_until_a_condition():
    source = parse(
        """g (float[2] x, int64 most) => (float[2] y, float[T, 2] history) {
          yes = Constant<value = bool {1}>()
          y, history = Loop(most, yes, x) <body = b (int64 i, bool c, float[2] h)
              => (bool more, float[2] next, float[2] kept) {
            next = Mul(h, w)
            kept = Identity(next)
            largest = ReduceMax<keepdims = 0>(next)
            limit = Constant<value_float = 20.0>()
            more = Less(largest, limit)
          }>
        }""",
        w=[2, 3],
    )
    x = np.float32([1, 1])
    model = assert_agrees(source, *({"x": x, "most": np.array(n)} for n in (9, 2, 0)))
    model(x, 9)[0].sum().backward()
    assert model.get_parameter("w").grad.tolist() == [3 * 2**2, 3 * 3**2]


def test_a_counted_loop_ignores_its_condition_and_compiles():
    source = parse(
        """g (float[2] x) => (float[2] y) {
          count = Constant<value_int = 3>()
          y = Loop(count, "", x) <body = b (int64 i, bool c, float[2] h)
              => (bool more, float[2] next) {
            more = Constant<value = bool {0}>()
            next = Mul(h, w)
          }>
        }""",
        w=[2, 3],
    )
    model = load(source)
    assert model.run({"x": [1, 1]})[0].tolist() == [8, 27]
    assert tensel.compile(model)(tensel.ones(2)).tolist() == [8, 27]


def test_a_scan_with_axes_and_directions():
    source = parse(
        """g (float[2] first, float[2, T] x) => (float[2] last, float[2, T] sums) {
          last, sums = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1],
              scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
              body = b (float[2] s, float[2] e) => (float[2] next, float[2] kept) {
            next = Add(s, e)
            kept = Tanh(next)
          }>
        }"""
    )
    assert_agrees(source, *({"first": random(2), "x": random(2, n)} for n in (1, 5)))


def test_local_functions():
    source = parse(
        """g (float[N] x) => (float[N] y) { h = local.outer<slope = 0.5>(x)  y = local.inner(h) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        outer <slope> (a) => (b) { t = Neg(a)  b = local.inner<k: float = @slope>(t) }
        <domain: "local", opset_import: ["": 18]>
        inner <k: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @k>(a) }"""
    )
    assert load(source).run({"x": np.float32([8, -8])})[0].tolist() == [-1, 8]


def test_nodes_out_of_order():
    source = parse("g (float[1] x) => (float[1] y) { y = Neg(h)  h = Abs(x) }")
    assert load(source).run({"x": np.float32([-2])})[0].tolist() == [-2]


def test_one_node_through_the_backend():
    backend = tensel.onnx.backend
    (y,) = backend.run_node(helper.make_node("Sub", ["a", "b"], ["y"]), [[3, 4], [1, 1]])
    assert y.tolist() == [2, 3]
    assert not backend.supports_device("CUDA")
