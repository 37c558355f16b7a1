"""Exports the inference workloads with PyTorch: `python -m bench.onnx_models FOLDER NAMES`.

Each becomes NAME.onnx, with an input in NAME.npy and the size of a call in NAME.json.
BENCH_ENGINE must be `torch`.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tests.parity.networks import resnet

from .cases import INFERENCE_INPUTS
from .models import MODELS, Block, Residual, conv_norm


class LastStep(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True)
        self.head = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


def mobilenet_v2() -> nn.Module:
    layers = [conv_norm(3, 32, 3, 2), nn.ReLU6()]
    inputs = 32
    # Table 2 of Sandler et al., 2018.
    for expansion, outputs, count, stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for index in range(count):
            wide = inputs * expansion
            body = nn.Sequential(
                *([conv_norm(inputs, wide, 1), nn.ReLU6()] if expansion > 1 else []),
                conv_norm(wide, wide, 3, 1 if index else stride, groups=wide),
                nn.ReLU6(),
                conv_norm(wide, outputs, 1),
            )
            layers.append(Residual(body) if index else body)
            inputs = outputs
    layers += [conv_norm(inputs, 1280, 1), nn.ReLU6()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000))


def encoder() -> nn.Module:
    blocks: list[Any] = [Block(384, heads=12, causal=False) for _ in range(6)]
    return nn.Sequential(*blocks, nn.LayerNorm(384))


BUILDERS: dict[str, Callable[[], Any]] = {
    **MODELS,
    "lstm": lambda: LastStep(32, 128, 10),
    "resnet18": lambda: resnet(torch),
    "mobilenet-v2": mobilenet_v2,
    "encoder-16": encoder,
    "encoder-128": encoder,
}


def multiply_adds(layer: Any, x: Tensor, y: Any) -> int:
    """Of the layer's own products, with convolutions done directly."""
    if isinstance(layer, nn.Linear | nn.Conv2d):
        return y.numel() * layer.weight[0].numel()
    if isinstance(layer, nn.LSTM):
        return x.size(1) * sum(weight.numel() for weight in layer.parameters() if weight.dim() == 2)
    return 2 * x.numel() * x.size(1) if isinstance(layer, Block) else 0


def work_of(model: nn.Module, x: Tensor) -> dict[str, int]:
    counts = []
    with nn.modules.module.register_module_forward_hook(
        lambda layer, inputs, y: counts.append(multiply_adds(layer, inputs[0], y))
    ):
        model(x)
    return {"flops": 2 * sum(counts), "weight_bytes": sum(w.nbytes for w in model.parameters())}


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model = BUILDERS[name]().eval()
    x = torch.randn(INFERENCE_INPUTS[name])
    np.save(folder / f"{name}.npy", x.numpy())
    (folder / f"{name}.json").write_text(json.dumps(work_of(model, x)))
    partial = folder / f"{name}.partial"
    torch.onnx.export(model, (x,), partial, input_names=["x"], external_data=False, verbose=False)
    partial.replace(folder / f"{name}.onnx")


if __name__ == "__main__":
    for workload in sys.argv[2:]:
        export(workload, Path(sys.argv[1]))
