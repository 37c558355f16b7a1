"""PyTorch's side of the pretrained workloads.

`BENCH_ENGINE=torch python -m bench.pretrained_models NAME FILE` exports one.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tests.parity.networks import gpt2, resnet

from .files import downloaded

HEADS = 12


def weights_of(repository: str) -> dict[str, Tensor]:
    return safetensors.torch.load_file(downloaded(repository, "model.safetensors"))


def split_heads(x: Tensor) -> Tensor:
    return x.view(x.size(0), x.size(1), HEADS, -1).transpose(1, 2)


class MiniLM(nn.Module):
    """BERT over the checkpoint's own names."""

    def __init__(self) -> None:
        super().__init__()
        stored = weights_of("sentence-transformers/all-MiniLM-L6-v2")
        used = [key for key in stored if key.endswith(("weight", "bias")) and "pooler" not in key]
        self.named = {key: nn.Parameter(stored[key]) for key in used}
        self.weights = nn.ParameterList(self.named.values())

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self.named[f"{name}.weight"], self.named[f"{name}.bias"])

    def norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = (self.named[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return F.layer_norm(x, weight.shape, weight, bias, 1e-12)

    def forward(self, tokens: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        indices = {"word": tokens, "token_type": types, "position": torch.arange(tokens.size(1))}
        word, kind, position = (
            F.embedding(index, self.named[f"embeddings.{name}_embeddings.weight"])
            for name, index in indices.items()
        )
        x = self.norm("embeddings", word + kind + position)
        for layer in (f"encoder.layer.{i}" for i in range(6)):
            q, k, v = (
                split_heads(self.linear(f"{layer}.attention.self.{part}", x))
                for part in ("query", "key", "value")
            )
            mixed = F.scaled_dot_product_attention(q, k, v, mask[:, None, None].bool())
            out = f"{layer}.attention.output"
            x = self.norm(out, x + self.linear(f"{out}.dense", mixed.transpose(1, 2).flatten(2)))
            hidden = F.gelu(self.linear(f"{layer}.intermediate.dense", x))
            x = self.norm(f"{layer}.output", x + self.linear(f"{layer}.output.dense", hidden))
        return x


def resnet18() -> nn.Module:
    model = resnet(torch)
    model.load_state_dict(weights_of("timm/resnet18.a1_in1k"))
    return model.eval()


class Decoder(nn.Module):
    """distilgpt2 with a key/value cache, and attention spelled out as its usual exports have it."""

    def __init__(self) -> None:
        super().__init__()
        self.model: Any = gpt2(torch)
        self.model.load_state_dict(weights_of("distilbert/distilgpt2"), strict=False)

    def forward(self, tokens: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        body = self.model.transformer
        start = past[0].size(2)
        end = start + tokens.size(1)
        x = body.wte(tokens) + body.wpe(torch.arange(start, end))
        present = []
        for block, old_k, old_v in zip(body.h, past[::2], past[1::2], strict=True):
            q, k, v = map(split_heads, block.attn.c_attn(block.ln_1(x)).split(768, 2))
            k, v = torch.cat([old_k, k], 2), torch.cat([old_v, v], 2)
            present += [k, v]
            allowed = block.attn.bias[:, :, start:end, :end].bool()
            scores = torch.where(allowed, q @ k.transpose(2, 3) / 8, torch.finfo(q.dtype).min)
            x = x + block.attn.c_proj((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))
            x = x + block.mlp(block.ln_2(x))
        return self.model.lm_head(body.ln_f(x)), *present


def export(name: str, path: Path) -> None:
    model: nn.Module
    if name == "resnet18":
        # Folding would merge the batch norms' weights into the convolutions'.
        model, options = resnet18(), {"do_constant_folding": False}
        inputs = {"x": torch.zeros(2, 3, 64, 64)}
        axes = {"x": {0: "batch", 2: "height", 3: "width"}}
    else:
        model, options = Decoder().eval(), {}
        past = {f"past{i}": torch.zeros(1, HEADS, 3, 64) for i in range(12)}
        inputs = {"tokens": torch.zeros(1, 2, dtype=torch.long), **past}
        axes = {"tokens": {1: "tokens"}} | {key: {2: "past"} for key in past}
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            partial,
            input_names=list(inputs),
            dynamic_axes=axes,
            dynamo=False,
            **options,
        )
    partial.replace(path)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
