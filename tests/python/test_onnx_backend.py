"""The test suites of the `onnx` package, through the standard's Backend API."""

import dataclasses
import os
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from onnx.backend.test import loader
from onnx_refusals import MISSED, RANDOM, REFUSED

import onnx
import tensel
from onnx import numpy_helper
from tensel.onnx import backend

ORDINARY = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
ORDINARY_TYPES = {0, *map(onnx.TensorProto.DataType.Value, ORDINARY.split())}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    NODE_CASES = loader.load_model_tests(kind="node")
STORED_CASES = loader.load_model_tests(kind="simple")
# The package no longer ships the suites from PyTorch. This names a folder with onnx 1.21 in it.
if older := os.environ.get("TENSEL_OLDER_ONNX"):
    for kind in "pytorch-converted", "pytorch-operator":
        STORED_CASES += loader.load_model_tests(f"{older}/onnx/backend/test/data", kind)


def element_type(type_proto):
    kind = type_proto.WhichOneof("value")
    if kind == "tensor_type":
        return type_proto.tensor_type.elem_type
    if kind in ("sequence_type", "optional_type"):
        return element_type(getattr(type_proto, kind).elem_type)
    return 0 if kind is None else None


def has_ordinary_types(graph):
    declared = {element_type(info.type) for info in (*graph.input, *graph.output)}
    return declared | {tensor.data_type for tensor in graph.initializer} <= ORDINARY_TYPES


def matches(name, patterns):
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def read_values(folder, prefix, infos):
    messages = {"sequence_type": onnx.SequenceProto, "optional_type": onnx.OptionalProto}
    return [
        messages.get(info.type.WhichOneof("value"), onnx.TensorProto).FromString(path.read_bytes())
        for i, info in enumerate(infos)
        if (path := folder / f"{prefix}_{i}.pb").exists()
    ]


def model_and_data(case):
    if case.model is not None:
        return case.model, case.data_sets
    model = onnx.load(Path(case.model_dir, "model.onnx"))
    graph = model.graph
    return model, [
        (read_values(folder, "input", graph.input), read_values(folder, "output", graph.output))
        for folder in Path(case.model_dir).glob("test_data_set*")
    ]


def plain(value):
    """None, an array or a list of arrays."""
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, onnx.SequenceProto):
        return numpy_helper.to_list(value)
    if isinstance(value, onnx.OptionalProto):
        return numpy_helper.to_optional(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if value is None else np.asarray(value)


def assert_matches(actual, expected, case):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for part, expected_part in zip(actual, expected, strict=True):
            assert_matches(part, expected_part, case)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if matches(case.name, RANDOM):
            return
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected)
        else:
            # The standard's own runner allows bfloat16 two units in the last place.
            rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(
                actual.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=case.atol
            )


def test_the_suites_are_found():
    assert len(NODE_CASES) >= 1000
    assert STORED_CASES


@pytest.mark.skipif(not older, reason="TENSEL_OLDER_ONNX is not set")
def test_the_suites_from_pytorch_are_found():
    assert sum(case.kind.startswith("pytorch") for case in STORED_CASES) >= 100


def test_few_node_cases_of_ordinary_types_fail():
    names = [
        case.name
        for case in NODE_CASES
        if has_ordinary_types(case.model.graph)
        and not matches(case.name, [*RANDOM, "test_image_decoder_.*"])
    ]
    assert sum(matches(name, REFUSED | MISSED) for name in names) <= 0.02 * len(names)


@pytest.mark.parametrize("case", [*NODE_CASES, *STORED_CASES], ids=lambda case: case.name)
def test_case(case):
    model, data_sets = model_and_data(case)
    assert data_sets
    if not has_ordinary_types(model.graph):
        with pytest.raises(tensel.FileError, match="not supported"):
            backend.prepare(model)
    elif matches(case.name, REFUSED):
        with pytest.raises(tensel.Error):
            backend.run_model(model, plain(data_sets[0][0]))
    elif bounds := [MISSED[pattern] for pattern in MISSED if matches(case.name, [pattern])]:
        inputs, outputs = map(plain, data_sets[0])
        results = list(backend.run_model(model, inputs))
        with pytest.raises(AssertionError):
            assert_matches(results, outputs, case)
        assert_matches(results, outputs, dataclasses.replace(case, atol=bounds[0]))
    else:
        prepared = backend.prepare(model)
        # A region that depends on data runs eagerly at first, is then traced, and then reused.
        for inputs, outputs in list(data_sets) * 3:
            assert_matches(list(prepared.run(plain(inputs))), plain(outputs), case)


def test_the_operator_table_is_current():
    root = Path(__file__).parents[2]
    page = runpy.run_path(str(root / "scripts/onnx_operators.py"))["page"]()
    assert (root / "docs/onnx-operators.md").read_text() == page + "\n"
