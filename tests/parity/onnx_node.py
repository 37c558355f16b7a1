"""Models of one node, run by Tensel, by ONNX Runtime and by the standard's reference evaluator."""

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator

import onnx
import tensel
import tensel.onnx
from onnx import helper


class Node:
    """An input or attribute of None is left out. `fixed` names the inputs that get no gradient."""

    def __init__(self, op, *inputs, opset=22, outputs=1, fixed=(), **attributes):
        while inputs[-1] is None:
            inputs = inputs[:-1]
        self.op, self.opset, self.outputs = op, opset, outputs
        self.attributes = {name: value for name, value in attributes.items() if value is not None}
        self.names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.inputs = {n: np.asarray(x) for n, x in zip(self.names, inputs, strict=True) if n}
        self.fixed = {f"x{i}" for i in fixed}

    def __repr__(self):
        shapes = {name: x.tolist() if x.size < 9 else x.shape for name, x in self.inputs.items()}
        return f"{self.op}-{self.opset} {self.attributes} {shapes}"

    def proto(self):
        results = [f"y{i}" for i in range(self.outputs)]
        node = helper.make_node(self.op, self.names, results, **self.attributes)
        inputs = [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(n) for n in results]
        graph = helper.make_graph([node], "test", inputs, outputs)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=min(onnx.IR_VERSION, 10))

    def load(self):
        return tensel.onnx.load(self.proto().SerializeToString())

    def run(self):
        return self.load().run(self.inputs)

    def runtime(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(self.proto().SerializeToString(), options)
        return session.run(None, self.inputs)

    def reference(self):
        return ReferenceEvaluator(self.proto()).run(None, self.inputs)

    def expect(self, expected, tolerance=1e-4):
        """Checks the compiled results, and the eager ones for inputs in another memory order."""
        model = self.load()
        strided = [tensel.from_numpy(x.copy(order="F")) for x in self.inputs.values()]
        eager = [y.detach().numpy() for y in as_tuple(model(*strided))]
        for results in (model.run(self.inputs), eager):
            for result, wanted in zip(results, expected, strict=True):
                limit = tolerance if result.dtype.kind == "f" else 0
                np.testing.assert_allclose(
                    result, wanted, rtol=limit, atol=limit, err_msg=repr(self), strict=True
                )

    def check_gradients(self, rng):
        """Compares each input's gradient, along a random direction, with a finite difference."""
        varied = [n for n, x in self.inputs.items() if x.dtype.kind == "f" and n not in self.fixed]
        self.inputs |= {name: self.inputs[name].astype(np.float64) for name in varied}
        model = self.load()
        leaves = {name: tensel.from_numpy(x.copy()) for name, x in self.inputs.items()}
        for name in varied:
            leaves[name].requires_grad_()
        result = as_tuple(model(*leaves.values()))[0]
        upstream = np.asarray(rng.standard_normal(tuple(result.shape)))
        result.backward(tensel.from_numpy(upstream))
        for name in varied:
            x = self.inputs[name]
            step = 1e-7 * rng.standard_normal(x.shape)
            above, below = (model.run(self.inputs | {name: x + d})[0] for d in (step, -step))
            gradient = leaves[name].grad
            np.testing.assert_allclose(
                0 if gradient is None else np.sum(gradient.numpy() * step),
                np.sum((above - below) * upstream) / 2,
                rtol=1e-5,
                atol=1e-12,
                err_msg=f"{name} of {self}",
            )


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)
