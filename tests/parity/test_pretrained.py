"""Published weights load by their own keys and give PyTorch's logits."""

import networks
import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

import tensel

pytestmark = pytest.mark.pretrained


def assert_logits_match(repository, build, inputs, missing=()):
    """Returns Tensel's logits."""
    path = hf_hub_download(repository, "model.safetensors")
    logits = []
    for lib, load_file in (
        (torch, safetensors.torch.load_file),
        (tensel, tensel.safetensors.load_file),
    ):
        model = build(lib).eval()
        keys = model.load_state_dict(load_file(path), strict=not missing)
        assert (keys.missing_keys, keys.unexpected_keys) == (list(missing), [])
        with lib.no_grad():
            logits.append(model(lib.from_numpy(inputs)).numpy())
            if lib is tensel:
                compiled = tensel.compile(model)
                logits += [compiled(lib.from_numpy(inputs)).numpy() for _ in range(2)]
    expected = logits[0]
    for actual in logits[1:]:
        assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max()
    return logits[1]


def test_resnet18():
    images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    assert_logits_match("timm/resnet18.a1_in1k", networks.resnet, images)


def test_distilgpt2():
    # A trained model goes on with a sequence that it has seen repeated.
    phrase = np.random.default_rng(0).integers(300, 5000, 8)
    tokens = np.tile(phrase, 4)[None]
    logits = assert_logits_match("distilbert/distilgpt2", networks.gpt2, tokens, ["lm_head.weight"])
    assert logits[0, -8:].argmax(-1).tolist() == np.roll(phrase, -1).tolist()
