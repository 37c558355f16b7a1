"""Saving loaded models, external data, and files that are wrong."""

import contextlib

import numpy as np
import pytest
from onnx_models import assert_agrees, load, parse, random, run_in_onnxruntime

import onnx
import tensel
from onnx import TensorProto, helper, numpy_helper

X = {"x": random(2, 32)}


def linear():
    model = parse(
        "g (float[N, 32] x) => (float[N, 16] y) { h = MatMul(x, w)  y = Add(h, b) }",
        w=random(32, 16),
    )
    model.graph.initializer[0].data_location = TensorProto.DEFAULT
    # Not raw, as `w` is.
    model.graph.initializer.append(helper.make_tensor("b", TensorProto.FLOAT, [16], random(16)))
    model.doc_string = model.graph.node[0].doc_string = model.graph.initializer[0].doc_string = "a"
    helper.set_model_props(model, {"author": "someone"})
    return model


def save_with_external_data(folder, **entries):
    path = folder / "model.onnx"
    onnx.save(linear(), path, save_as_external_data=True, location="weights.bin")
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return path


def assert_refused(source, message):
    data = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    with pytest.raises(tensel.FileError, match=message):
        tensel.onnx.load(data)


def test_saving_changes_only_the_weights(tmp_path):
    unknown_field = b"\xf8\x7f\x01"
    source = linear()
    path = tmp_path / "model.onnx"
    path.write_bytes(source.SerializeToString() + unknown_field)
    model = tensel.onnx.load(path)
    assert model.metadata == {"author": "someone"}
    assert model.to_bytes() == path.read_bytes()

    for parameter in model.parameters():
        parameter.detach().mul_(2)
    model.save(path)
    source.graph.initializer[0].raw_data = (2 * random(32, 16)).tobytes()
    source.graph.initializer[1].float_data[:] = 2 * random(16)
    assert path.read_bytes() == source.SerializeToString() + unknown_field


def test_saving_keeps_the_dtypes_and_shapes_of_the_file(tmp_path):
    model = load(linear()).double()
    assert model.to_bytes() == linear().SerializeToString()
    model.get_parameter("b").data = tensel.ones(3)
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")
    with pytest.raises(tensel.FileError, match=r"'b' must keep the shape \[16\]"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_saving_a_weight_inside_a_branch():
    text = """g (bool c, float[2] x) => (float[2] y) {
      y = If(c) <then_branch = a () => (float[2] p) <float[2] w = {2, 3}> { p = Mul(x, w) },
                 else_branch = b () => (float[2] q) <float[2] w = {4, 5}> { q = Mul(x, w) }>
    }"""
    model = load(parse(text))
    for parameter in model.parameters():
        parameter.detach().neg_()
    saved = onnx.load_from_string(model.to_bytes())
    for c, expected in (True, [-2, -3]), (False, [-4, -5]):
        (y,) = run_in_onnxruntime(saved, {"c": np.array(c), "x": np.float32([1, 1])})
        assert y.tolist() == expected


@pytest.mark.parametrize("external_data", [False, True])
def test_external_data(tmp_path, external_data):
    original = save_with_external_data(tmp_path)
    model = tensel.onnx.load(original)
    np.testing.assert_allclose(model.run(X), run_in_onnxruntime(original, X), atol=1e-5)
    assert_refused(original.read_bytes(), "must be loaded by its path")

    path = tmp_path / "elsewhere" / "model.onnx"
    path.parent.mkdir()
    for _ in range(3):
        model.get_parameter("w").detach().add_(1)
        model.save(path, external_data=external_data)
        assert len(list(path.parent.iterdir())) == 1 + external_data
        onnx.checker.check_model(path, full_check=True)
        np.testing.assert_allclose(run_in_onnxruntime(path, X), model.run(X), atol=1e-4)
        np.testing.assert_array_equal(tensel.onnx.load(path).run(X), model.run(X))


def test_moving_weights_to_external_data(tmp_path):
    model = load(linear())
    model.save(tmp_path / "model.onnx", external_data=True)
    assert (tmp_path / "model.onnx.data").read_bytes() == random(32, 16).tobytes()
    assert onnx.load(tmp_path / "model.onnx") == linear()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, r"'absent\.bin': cannot open it"),
        ({"location": "../weights.bin"}, "outside the model's folder"),
        ({"location": "{outside}"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "."}, "it is a folder"),
        ({"offset": "8"}, "cut short"),
        ({"offset": str(2**64 - 1)}, "cut short"),
        ({"offset": "-1"}, "must be a number"),
        ({"length": "4"}, "takes 2048 bytes, got 4"),
    ],
)
def test_wrong_external_data(tmp_path, entries, message):
    folder, outside = tmp_path / "model", tmp_path / "weights.bin"
    folder.mkdir()
    outside.write_bytes(bytes(4096))
    (folder / "link").symlink_to(outside)
    entries = {key: value.format(outside=outside) for key, value in entries.items()}
    assert_refused(save_with_external_data(folder, **entries), f"model.onnx.*'w'.*{message}")


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    save_with_external_data(tmp_path / "blobs")
    for name in "model.onnx", "weights.bin":
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    model = tensel.onnx.load(tmp_path / "snapshot" / "model.onnx")
    np.testing.assert_array_equal(model.run(X), load(linear()).run(X))


def test_a_sparse_initializer():
    source = parse("g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([5, 6]), "w")
    indices = numpy_helper.from_array(np.array([[0, 1], [1, 0]]))
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    assert list(assert_agrees(source, {"x": random(2, 2)}).parameters()) == []
    source.graph.sparse_initializer[0].dims[:] = [2**20, 2**20]
    assert_refused(source, "sparse tensors may take at most")


def test_all_that_is_unsupported_is_reported_at_once():
    source = parse(
        """g (float[2] x, string[1] s) => (float[2] y) {
          a = Novel(x)  b = vendor.Special(a)  c = Relu<sharpness = 2>(b)  y = Novel(c)
        }"""
    )
    for i, node in enumerate(source.graph.node):
        node.name = f"n{i}"
    for part in "Novel.*'n0'.*'n3'", "vendor.Special.*'n1'", "'sharpness'.*'n2'", "string.*'s'":
        assert_refused(source, part)


def test_what_an_inner_value_does_not_need_may_be_unsupported():
    source = parse("g (float[1] x) => (float[1] y) { h = Neg(x)  y = Novel(h) }")
    assert load(source, outputs=["h"]).run({"x": [1]})[0].tolist() == [-1]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "cycle"),
        ("y = Identity(y)", "cycle"),
        ("y = Neg(z)", "nothing defines its input 'z'"),
        ("z = Neg(x)", "nothing computes the output 'y'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Neg(x, x)", "at most 1 inputs"),
        ("y = Constant()", "one value"),
        ("y = If(x)", "needs the graph 'then_branch'"),
        ("y = Loop(x) <body = b () => (float z) { z = Neg(x) }>", "wrong number"),
    ],
)
def test_an_inconsistent_graph(nodes, message):
    assert_refused(parse(f"g (float[1] x) => (float[1] y) {{ {nodes} }}"), message)


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ([32, 15], "takes 1920 bytes, got 2048"),
        ([2**20, 2**20], "cut short"),
        ([2**40, 2**40], "'w'"),
        ([-32, -16], "'w'"),
        ([1] * 11 + [32, 16], "12"),
    ],
)
def test_a_declared_size_must_match_the_data(dims, message):
    source = linear()
    source.graph.initializer[0].dims[:] = dims
    assert_refused(source, message)


def test_limits_on_nesting_and_expansion():
    def calls(count, times):
        text = "g (float[1] x) => (float[1] y) { y = local.f0(x) }"
        for i in range(count):
            callee = "Neg" if i == count - 1 else f"local.f{i + 1}"
            body = " ".join(f"v{j + 1} = {callee}(v{j})" for j in range(times))
            text += f'<domain: "local", opset_import: ["": 18]> f{i} (v0) => (v{times}) {{{body}}}'
        return parse(text)

    assert load(calls(32, 1)).run({"x": [1]})[0].tolist() == [-1]
    assert_refused(calls(33, 1), "at most 32 deep")
    assert_refused(calls(20, 10), "at most 1000000 nodes")
    recursive = calls(1, 1)
    recursive.functions[0].node[0].op_type, recursive.functions[0].node[0].domain = "f0", "local"
    assert_refused(recursive, "must not call itself")

    def field(key, content):
        return key + bytes([len(content) & 127 | 128, len(content) >> 7]) + content

    graph = b""
    for _ in range(1000):
        graph = field(b"\x0a", field(b"\x2a", field(b"\x32", graph)))
    assert_refused(field(b"\x3a", graph), "at most 32 deep")


def test_files_that_are_no_models(tmp_path):
    assert_refused(b"", "it is empty")
    assert_refused(b"version https://git-lfs", "not an ONNX model")
    assert_refused(tmp_path, "it is a folder")
    assert_refused(parse("g (float x) => (float y) { y = Neg(x) }", opset=1000), "opset 1000")
    with pytest.raises(FileNotFoundError):
        tensel.onnx.load(tmp_path / "absent.onnx")


def test_every_cut_is_refused():
    source = linear()
    del source.metadata_props[:], source.opset_import[1:]
    data = source.SerializeToString()
    for length in range(len(data)):
        assert_refused(data[:length], "onnx.load")


def test_damage_gives_an_error_or_a_model():
    data = parse(
        """g (float[2] x, bool c) => (float[2] y) {
          h = local.f<a = 0.5>(x)
          y = If(c) <then_branch = a () => (float[2] p) { p = Mul(h, w) },
                     else_branch = b () => (float[2] q) { q = Softmax<axis = 0>(h) }>
        }
        <domain: "local", opset_import: ["": 18]>
        f <a> (u) => (v) { v = LeakyRelu<alpha: float = @a>(u) }""",
        w=[1, 2],
    ).SerializeToString()
    generator = np.random.default_rng(0)
    survivors = 0
    for _ in range(3000):
        damaged = bytearray(data)
        damaged[generator.integers(len(data))] = generator.choice([*data, *range(256)])
        with contextlib.suppress(tensel.Error):
            model = tensel.onnx.load(damaged)
            model.run({"x": random(2), "c": np.array(True)})
            tensel.onnx.load(model.to_bytes())
            survivors += 1
    assert 0 < survivors < 3000
