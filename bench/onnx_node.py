"""Times a model of one node in this worker's engine."""

import os
import timeit
from pathlib import Path

import numpy as np

import onnx
from onnx import helper, numpy_helper

from .cases import samples
from .engine import ENGINE, Case, lib
from .onnx_table import NODES, Node, Random


def draw(operand: Random, seed: int) -> np.ndarray:
    generator = np.random.default_rng(seed)
    values = generator.random(operand.shape, np.float32)
    values = operand.low + (operand.high - operand.low) * values
    return np.asarray(values if operand.dtype == "f" else np.floor(values), operand.dtype)


def constant(value: object) -> np.ndarray:
    array = np.asarray(value)
    return array.astype("f") if array.dtype == "d" else array


def build(node: Node) -> tuple[bytes, dict[str, np.ndarray]]:
    """The model, and its inputs."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(node.operands)]
    inputs, weights = {}, []
    for seed, (name, x) in enumerate(zip(names, node.operands, strict=True)):
        if isinstance(x, Random) and not x.is_weight:
            inputs[name] = draw(x, seed)
        elif name:
            array = draw(x, seed) if isinstance(x, Random) else constant(x)
            weights.append(numpy_helper.from_array(array, name))
    outputs = [f"y{i}" for i in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op, names, outputs, **node.attributes)],
        node.op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        weights,
    )
    opsets = [helper.make_opsetid("", node.opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=min(onnx.IR_VERSION, 10))
    return model.SerializeToString(), inputs


def prepare(name: str, folder: Path) -> Case:
    model, inputs = build(NODES[name])
    if ENGINE == "tensel":
        source, run = "run(inputs)", lib.onnx.load(model).run
    else:
        options = lib.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        options.log_severity_level = 3
        source, run = "run(None, inputs)", lib.InferenceSession(model, options).run
    scope = {"run": run, "inputs": inputs}
    values = samples(eval(source, scope)[0])
    return Case(timeit.Timer(source, globals=scope).timeit, values)
