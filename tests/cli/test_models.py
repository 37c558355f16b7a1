"""run, inspect and bench, on files that the onnx package writes."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import onnx
from onnx import TensorProto, helper, numpy_helper

ODD_NAME = '../a"b\\N:0'


def save_model(path, activation="Relu", domain=""):
    value = helper.make_tensor_value_info
    weight = np.random.default_rng(0).standard_normal((4, 8), np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "weight"], ["product"]),
            helper.make_node(activation, ["product"], ["y"], "act", domain=domain),
            helper.make_node("MatMul", ["y", "y2"], [ODD_NAME]),
            helper.make_node("Neg", ["count"], ["Y"]),
        ],
        "graph",
        [value("x", TensorProto.FLOAT, ["n", 4]), value("count", TensorProto.INT32, ["n"])],
        [
            value(ODD_NAME, TensorProto.FLOAT, ["n", 4]),
            value("Y", TensorProto.INT32, ["n"]),
            value("y", TensorProto.FLOAT, ["n", 8]),
        ],
        [numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(weight.T, "y2")],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.example", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    save_model("model.onnx")
    np.save("x.npy", np.random.default_rng(1).standard_normal((3, 4)))
    np.save("count.npy", np.arange(3))


def test_run_matches_onnx_runtime(tensel):
    written = tensel.json("run model.onnx --input x=x.npy --input count=count.npy --out a/b")
    inputs = {"x": np.float32(np.load("x.npy")), "count": np.int32(np.load("count.npy"))}
    expected = onnxruntime.InferenceSession("model.onnx").run(None, inputs)
    assert [file["name"] for file in written] == [ODD_NAME, "Y", "y"]
    assert sorted(os.listdir("a/b")) == ["Y.npy", "_._a_b_N_0.npy", "y_2.npy"]
    for file, values in zip(written, expected, strict=True):
        np.testing.assert_allclose(np.load(file["file"]), values, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("inputs", "code", "message"),
    [
        ("-i x=x.npy", 1, "input 'count' is missing"),
        ("-i z=x.npy", 2, "the model takes 'x', 'count'"),
        ("-i x=count.npy -i count=count.npy", 1, "must have shape [n, 4], got [3]"),
        ("-i x=x.npy -i count=x.npy", 1, "since it is int32"),
        ("-i x=none.npy", 1, "none.npy"),
        ("-i x=model.onnx", 1, "model.onnx"),
    ],
)
def test_run_refuses_bad_inputs(inputs, code, message, tensel):
    assert message in tensel.error(f"run model.onnx {inputs} --out results", code=code)
    assert not Path("results").exists()


def test_run_keeps_its_inputs(tensel):
    os.rename("count.npy", "Y.npy")
    assert "would replace" in tensel.error("run model.onnx -i x=x.npy -i count=Y.npy -o .", code=2)


def test_inspect(tensel):
    facts = tensel.json("inspect model.onnx --shape x=1000x4")
    assert [(i["name"], i["dtype"], i["shape"]) for i in facts["inputs"]] == [
        ("x", "float32", ["n", 4]),
        ("count", "int32", ["n"]),
    ]
    assert facts["parameters"] == {"values": 64, "tensors": 2, "bytes": 256}
    assert facts["operators"] == {"MatMul": 2, "Neg": 1, "Relu": 1}
    assert facts["unsupported"] == []
    assert facts["plan"]["inputs"] == {"x": [1000, 4], "count": [1000]}
    assert (facts["plan"]["kernels"], facts["plan"]["flops"]) == (3, 2 * 2 * 1000 * 4 * 8)
    text = tensel("inspect model.onnx").stdout
    assert "x: float32 [n, 4]" in text and "2 MatMul" in text and "an arena of" in text
    assert "written as 1x3" in tensel.error("inspect model.onnx --shape x=3y4", code=2)


def test_inspect_gives_the_arena_of_a_trained_model(tensel, shop):
    tensel("train shop.csv --target sold --hidden 100 --epochs 1")
    assert "colour: 'dark blue', 'grün', 'red'" in tensel("inspect model.onnx").stdout
    arena = tensel.json("inspect model.onnx --shape 500x3")["plan"]["arena_bytes"]
    assert 500 * 100 * 4 <= arena < 2 * 500 * 100 * 4


def test_inspect_lists_what_is_unsupported(tensel):
    save_model("model.onnx", "Mystery", "com.example")
    (lack,) = tensel.json("inspect model.onnx")["unsupported"]
    assert "com.example.Mystery" in lack["what"] and "'act'" in lack["places"][0]
    assert "Mystery" in tensel("inspect model.onnx --dot").stdout
    assert "Mystery" in tensel.error("bench model.onnx")


def drawn_texts(dot):
    graph = json.loads(subprocess.check_output(["dot", "-Tjson"], input=dot.encode()))
    return [op["text"] for node in graph["objects"] for op in node["_ldraw_"] if op["op"] == "T"]


def test_graphviz_draws_the_graph_before_and_after_fusion(tensel):
    before = drawn_texts(tensel("inspect model.onnx --dot").stdout)
    assert {"MatMul", "Relu", "weight [4, 8]", ODD_NAME} <= set(before)
    assert "matmul | relu" in drawn_texts(tensel("inspect model.onnx --dot --fused").stdout)


def test_bench(tensel):
    result = tensel.json("bench model.onnx --input x=x.npy --seconds 0.02 --threads 1")
    latencies = list(result["latency_seconds"].values())
    assert list(result["latency_seconds"]) == ["min", "p50", "p90", "p99", "max"]
    assert latencies == sorted(latencies) and latencies[0] > 0 and result["load_seconds"] > 0
    assert sum(kernel["flops"] for kernel in result["kernels"]) == 2 * 2 * 3 * 4 * 8
    assert result["threads"] == 1
    assert "matmul | relu" in tensel("bench model.onnx --seconds 0").stdout


@pytest.mark.parametrize("command", ["inspect {}", "bench {}", "run {} -o a", "predict {} x.npy"])
@pytest.mark.parametrize("path", ["none.onnx", "cut.onnx", "x.npy", "."])
def test_a_bad_model_is_named(command, path, tensel):
    Path("cut.onnx").write_bytes(Path("model.onnx").read_bytes()[:200])
    assert f"'{path}'" in tensel.error(command.format(path))


def test_help_and_version(tensel):
    assert tensel("--version").stdout.startswith("tensel 0.")
    assert "a command is needed" in tensel.error("", code=2)
    assert "trane" in tensel.error("trane", code=2)
    for command in ("train", "predict", "run", "inspect", "bench"):
        assert f"\n  {command} " in tensel("--help").stdout
        assert f"\n  tensel {command} " in tensel(f"{command} --help").stdout
        assert "is required" in tensel.error(command, code=2)
