"""DLPack between Tensel and PyTorch, and the exceptions that both raise."""

import gc

import numpy as np
import pytest
import safetensors.torch
import torch
from harness import ALL, assert_same, inputs, shapes, source
from hypothesis import given, settings
from hypothesis import strategies as st

import tensel


@settings(max_examples=8 * settings().max_examples)
@given(data=st.data(), shape=shapes())
def test_values_cross_in_both_directions(data, shape):
    recipe = data.draw(
        inputs(shape, (*ALL, "uint16", "uint32", "uint64"), low=0, differentiable=False)
    )
    assert_same(tensel.from_dlpack(recipe.make(torch)), recipe.make(torch))
    assert_same(recipe.make(tensel), torch.from_dlpack(recipe.make(tensel)))


@pytest.mark.parametrize(("owner", "borrower"), [(torch, tensel), (tensel, torch)])
def test_memory_is_shared_and_outlives_its_owner(owner, borrower):
    original = owner.arange(300_000.0).reshape(-1, 3)[::2].T
    borrowed = borrower.from_dlpack(original)
    assert borrowed.data_ptr() == original.data_ptr()
    assert borrowed.stride() == original.stride()
    borrowed[0, 0] = -1
    assert original[0, 0].item() == -1

    del original
    gc.collect()
    reuse = [owner.zeros(300_000) for _ in range(4)]
    assert borrowed[:, -1].tolist() == [299_994, 299_995, 299_996]
    assert reuse


def test_capsules_are_taken():
    capsule = torch.utils.dlpack.to_dlpack(torch.arange(3))
    assert tensel.from_dlpack(capsule).tolist() == [0, 1, 2]
    with pytest.raises(TypeError):
        tensel.from_dlpack(capsule)


def test_a_tensor_that_needs_a_gradient_is_refused():
    with pytest.raises(tensel.GradientError, match="detach"):
        torch.from_dlpack(tensel.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="gradient"):
        tensel.from_dlpack(torch.ones(2, requires_grad=True))


def test_a_compiled_function_sees_writes_by_pytorch():
    weight, x = torch.ones(64, 64), tensel.ones(8, 64)
    shared = tensel.from_dlpack(weight)
    product = tensel.compile(lambda x: x @ shared)
    for value in 1, 2, 3:
        weight.fill_(value)
        assert product(x).numpy().tolist() == np.full((8, 64), 64 * value).tolist()


def test_bfloat16_files(tmp_path):
    expected = {"x": torch.randn(3, 5).bfloat16()}
    safetensors.torch.save_file(expected, tmp_path / "theirs")
    tensel.save(tensel.load(tmp_path / "theirs"), tmp_path / "ours")
    assert torch.equal(safetensors.torch.load_file(tmp_path / "ours")["x"], expected["x"])


@pytest.mark.parametrize(
    "expression",
    ["x + T.ones(4)", "x @ x", "x.view(4)", "x[2]", "x[0, 0, 0]", "x[:, [3]]", "x.sum(2)", "x[1.5]",
     "x[::0]", "x.item()", "bool(x)", "float(x)", "len(x[0, 0])", "iter(x[0, 0])", "x.size(-3)",
     "x.sum(dims=1)", "x.sum('a')", "T.zeros(2.5)", "T.zeros(-1)", "T.tensor([[1], [1, 2]])",
     "T.tensor([300], dtype=T.uint8)", "T.tensor('a')", "T.cat([x, x[0]])", "x.backward()",
     "x.long().requires_grad_()", "x.clone().requires_grad_().add_(1)", "x.long().div_(2)",
     "x.long().mean()", "x[0].add_(x)", "x.long() // 0", "x.clone().requires_grad_().numpy()",
     "F.mse_loss(x, x, reduction='average')", "F.cross_entropy(x, T.tensor([0, 3]))",
     "F.embedding(T.tensor([2]), x)", "F.dropout(x, 1.5)", "nn.Dropout(-1)", "nn.Linear(2, 2)(x)",
     "nn.Conv2d(3, 4, 1, groups=2)", "nn.Sequential()[0]", "nn.Module()(x)", "nn.Module().weight",
     "nn.Linear(1, 1).load_state_dict({})", "setattr(nn.Linear(1, 1), 'weight', x)",
     "nn.Module().register_buffer('a.b', x)", "T.optim.SGD([])", "T.optim.SGD(x)",
     "T.optim.Adam([x], lr=-1)", "T.load('no such file')", "T.finfo(T.int8)"],
)  # fmt: skip
def test_errors_have_pytorchs_type(expression):
    with pytest.raises(Exception) as theirs:
        source(expression)(torch, torch.ones(2, 3))
    with pytest.raises(theirs.type):
        source(expression)(tensel, tensel.ones(2, 3))
