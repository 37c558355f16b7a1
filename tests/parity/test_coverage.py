"""Fails when something that PyTorch has too is added with no comparison."""

import re
from pathlib import Path

import pytest
import torch

import tensel

# These have no value to compare. tests/python checks them.
ELSEWHERE = {
    "Generator", "bernoulli", "enable_grad", "get_default_dtype", "get_num_threads",
    "get_rng_state", "is_grad_enabled", "multinomial", "normal", "rand", "rand_like", "randint",
    "random", "randperm", "set_default_dtype", "set_grad_enabled", "set_num_threads",
    "set_rng_state", "ParameterDict", "RNNBase",
}  # fmt: skip

# They differ only in their dtype from one that is compared.
ELSEWHERE |= {"BoolTensor", "ByteTensor", "DoubleTensor"}


def stem(name):
    """Tests build the names of in-place forms, and of each rank's and each kind's variant."""
    return re.sub(r"\{rank\}d|[123]d|_\b|\{kind[.a-z()]*\}|Max|Avg|Batch|Instance", "", name)


@pytest.mark.parametrize(
    "path", ["", "Tensor", "nn", "nn.functional", "nn.init", "optim", "optim.lr_scheduler"]
)
def test_every_shared_name_is_compared(path):
    ours, theirs = tensel, torch
    for part in filter(None, path.split(".")):
        ours, theirs = getattr(ours, part), getattr(theirs, part)
    sources = [
        file.read_text() for file in Path(__file__).parent.glob("*.py") if file != Path(__file__)
    ]
    text = " ".join(sources)
    words = {*re.findall(r"\w+", stem(text)), *ELSEWHERE}
    exported = getattr(ours, "__all__", dir(ours))
    names = [name for name in exported if name[0] != "_" and callable(getattr(ours, name))]
    assert [name for name in names if hasattr(theirs, name) and stem(name) not in words] == []
