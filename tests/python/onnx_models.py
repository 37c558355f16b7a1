"""Small ONNX models from text, and ONNX Runtime as their oracle."""

import numpy as np
import onnxruntime

import onnx
import tensel
from onnx import numpy_helper


def parse(text, opset=18, **initializers):
    """`text` is a graph in ONNX's own syntax, and any functions of the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(header + text)
    for name, value in initializers.items():
        array = value if isinstance(value, np.ndarray) else np.asarray(value, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def load(model, **options):
    return tensel.onnx.load(model.SerializeToString(), **options)


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def run_in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def assert_agrees(model, *cases):
    """Compares eager calls, first runs and warm runs on one module, which it returns."""
    loaded = load(model)
    for inputs in cases:
        expected = run_in_onnxruntime(model, inputs)
        called = loaded(**inputs)
        called = [x.detach().numpy() for x in (called if isinstance(called, tuple) else [called])]
        for results in called, *(loaded.run(inputs) for _ in range(3)):
            for actual, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)
    return loaded
