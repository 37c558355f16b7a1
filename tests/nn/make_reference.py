"""Prints reference.inc: what PyTorch gives for each case of layers_test.cpp, in the same order."""

import math

import torch
from torch import nn

torch.set_default_dtype(torch.float64)


def wave(shape, phase):
    return 4 * torch.sin(torch.arange(math.prod(shape)) * 1.7 + phase).reshape(shape)


def checksum(tensor):
    return (tensor * wave(tensor.shape, 0.5)).sum()


def calling(module, function):
    forward = module.forward
    module.forward = lambda x: function(forward, x)
    return module


def flat(results):
    return torch.cat([result.flatten() for result in results if result is not None])


def first(module):
    return calling(module, lambda forward, x: forward(x)[0])


def attend(module, **options):
    return calling(module, lambda forward, x: flat(forward(x, x, x, **options)))


def cross(module, kdim, vdim):
    key, value = wave((2, 5, kdim), 7), wave((2, 5, vdim), 8)
    return calling(module, lambda forward, x: flat(forward(x, key, value)))


def against(module, target):
    return calling(module, lambda forward, x: forward(x, target))


CAUSAL = torch.ones(3, 3, dtype=torch.bool).triu(1)
PADDED = {"key_padding_mask": torch.tensor([[False, False, True], [False, True, False]])}
NO_WEIGHTS = {"need_weights": False}
WEIGHT = torch.tensor([1.0, 2.0, 4.0])
CLASSES = torch.tensor([2, 0])
SOFT = torch.sigmoid(wave((2, 3), 6))

CASES = [
    (nn.ReLU(), (2, 3, 4)),
    (nn.ReLU6(), (2, 3, 4)),
    (nn.SELU(), (2, 3, 4)),
    (nn.SiLU(), (2, 3, 4)),
    (nn.Mish(), (2, 3, 4)),
    (nn.Sigmoid(), (2, 3, 4)),
    (nn.LogSigmoid(), (2, 3, 4)),
    (nn.Tanh(), (2, 3, 4)),
    (nn.Softsign(), (2, 3, 4)),
    # PyTorch's own gradient has 1/6 in float32, even for float64, so this spells the function out.
    (calling(nn.Hardsigmoid(), lambda _, x: (x + 3).clamp(0, 6) / 6), (2, 3, 4)),
    (nn.Hardswish(), (2, 3, 4)),
    (nn.GELU(), (2, 3, 4)),
    (nn.GLU(), (2, 3, 4)),
    (nn.Identity(), (2, 3, 4)),
    (nn.Flatten(), (2, 3, 4)),
    (nn.LeakyReLU(0.2), (2, 3, 4)),
    (nn.PReLU(3), (2, 3, 4)),
    (nn.ELU(0.5), (2, 3, 4)),
    (nn.CELU(0.5), (2, 3, 4)),
    (nn.Softplus(2, 3), (2, 3, 4)),
    (nn.Hardtanh(-2, 1), (2, 3, 4)),
    (nn.Softmax(1), (2, 3, 4)),
    (nn.LogSoftmax(1), (2, 3, 4)),
    (nn.Linear(4, 5), (2, 3, 4)),
    (nn.GELU("tanh"), (2, 3)),
    (nn.Linear(4, 5, False), (4,)),
    (nn.Unflatten(1, (2, 2)), (3, 4)),
    (nn.Upsample(scale_factor=2, mode="bilinear"), (1, 2, 3, 3)),
    (nn.Conv1d(4, 6, 3, 2, 1, groups=2), (2, 4, 7)),
    (nn.Conv2d(2, 3, (2, 3), dilation=2, bias=False), (2, 2, 5, 6)),
    (nn.Conv2d(2, 3, 3, padding=(1, 2), padding_mode="reflect"), (2, 4, 5)),
    (nn.Conv2d(2, 3, (2, 4), padding="same", padding_mode="circular"), (1, 2, 4, 5)),
    (nn.Conv3d(2, 2, 3, padding="same"), (1, 2, 3, 3, 4)),
    (nn.ConvTranspose1d(4, 6, 3, 2, 1, 1, 2), (2, 4, 5)),
    (nn.ConvTranspose2d(2, 3, 2, dilation=2), (2, 2, 3, 3)),
    (nn.ConvTranspose3d(2, 1, 2), (1, 2, 2, 2, 3)),
    (nn.MaxPool1d(3, 2, 1, ceil_mode=True), (2, 2, 8)),
    (nn.AvgPool1d(3, 2, 1, count_include_pad=False), (2, 2, 8)),
    (nn.MaxPool2d(2), (2, 3, 4, 5)),
    (nn.AvgPool2d(2), (2, 3, 4, 5)),
    (nn.MaxPool3d(2), (2, 3, 4, 4, 3)),
    (nn.AvgPool3d(2), (2, 3, 4, 4, 3)),
    (nn.AdaptiveAvgPool1d(2), (2, 3, 5)),
    (nn.AdaptiveMaxPool1d(2), (2, 3, 5)),
    (nn.BatchNorm1d(3), (2, 3, 5)),
    (nn.InstanceNorm1d(3), (2, 3, 5)),
    (nn.AdaptiveAvgPool2d(2), (2, 3, 4, 5)),
    (nn.AdaptiveMaxPool2d(2), (2, 3, 4, 5)),
    (nn.BatchNorm2d(3), (2, 3, 4, 5)),
    (nn.InstanceNorm2d(3), (2, 3, 4, 5)),
    (nn.AdaptiveAvgPool3d(2), (2, 3, 4, 4, 3)),
    (nn.AdaptiveMaxPool3d(2), (2, 3, 4, 4, 3)),
    (nn.BatchNorm3d(3), (2, 3, 4, 4, 3)),
    (nn.InstanceNorm3d(3), (2, 3, 4, 4, 3)),
    (nn.BatchNorm1d(3, momentum=None), (5, 3)),
    (nn.BatchNorm1d(3, affine=False, track_running_stats=False), (5, 3)),
    (nn.InstanceNorm1d(3, affine=True, track_running_stats=True), (3, 5)),
    (nn.LayerNorm((3, 4)), (2, 3, 4)),
    (nn.LayerNorm(4, 0.1, bias=False), (2, 4)),
    (nn.RMSNorm(4), (2, 4)),
    (nn.GroupNorm(2, 4), (2, 4, 3)),
    (first(nn.RNN(3, 4, 2, "relu")), (5, 2, 3)),
    (first(nn.GRU(3, 4, bias=False, batch_first=True)), (2, 5, 3)),
    (first(nn.LSTM(3, 4, 2, bidirectional=True)), (5, 2, 3)),
    (nn.RNNCell(3, 4), (2, 3)),
    (nn.GRUCell(3, 4), (2, 3)),
    (first(nn.LSTMCell(3, 4)), (2, 3)),
    (attend(nn.MultiheadAttention(4, 2)), (3, 2, 4)),
    (attend(nn.MultiheadAttention(4, 2), average_attn_weights=False), (3, 4)),
    (attend(nn.MultiheadAttention(4, 2), attn_mask=CAUSAL, need_weights=False), (3, 2, 4)),
    (attend(nn.MultiheadAttention(4, 2), attn_mask=CAUSAL, **PADDED, **NO_WEIGHTS), (3, 2, 4)),
    (attend(nn.MultiheadAttention(4, 2, bias=False), attn_mask=wave((4, 3, 3), 9)), (3, 2, 4)),
    (
        attend(nn.MultiheadAttention(4, 2, 0, True, True, True), attn_mask=CAUSAL, **PADDED),
        (3, 2, 4),
    ),
    (cross(nn.MultiheadAttention(4, 2, batch_first=True), 4, 4), (2, 3, 4)),
    (cross(nn.MultiheadAttention(4, 2, kdim=3, vdim=2, batch_first=True), 3, 2), (2, 3, 4)),
    (against(nn.CrossEntropyLoss(WEIGHT, label_smoothing=0.1), CLASSES), (2, 3)),
    (against(nn.NLLLoss(WEIGHT, reduction="sum"), CLASSES), (2, 3)),
    (against(nn.MSELoss(), SOFT), (2, 3)),
    (against(nn.L1Loss(reduction="none"), SOFT), (2, 3)),
    (against(nn.HuberLoss(delta=2), SOFT), (2, 3)),
    (against(nn.SmoothL1Loss(beta=2), SOFT), (2, 3)),
    (against(nn.KLDivLoss(reduction="batchmean"), SOFT), (2, 3)),
    (against(nn.BCEWithLogitsLoss(pos_weight=WEIGHT), SOFT), (2, 3)),
    (nn.Sequential(nn.Sigmoid(), against(nn.BCELoss(WEIGHT), SOFT)), (2, 3)),
    (nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.ReLU(), nn.BatchNorm1d(4))), (5, 3)),
]

print(f"// Written by make_reference.py with PyTorch {torch.__version__}.")
for layer, shape in CASES:
    with torch.no_grad():
        for phase, parameter in enumerate(layer.parameters()):
            parameter.copy_(wave(parameter.shape, phase + 1) / 8)
    layer(wave(shape, 3))
    x = wave(shape, 0.25).requires_grad_()
    y = layer(x)
    checksum(y).backward()
    sums = [
        checksum(y),
        checksum(x.grad),
        sum((checksum(parameter.grad) for parameter in layer.parameters()), torch.zeros(())),
        sum((checksum(buffer) for buffer in layer.buffers()), torch.zeros(())),
        checksum(layer.eval()(x)),
    ]
    keys = "".join(f"{key}{list(value.shape)} " for key, value in layer.state_dict().items())
    numbers = ", ".join(f"{value.item():.12g}" for value in sums)
    print(f'{{"{type(layer).__name__}", "{keys}-> {list(y.shape)}", {{{numbers}}}}},')
