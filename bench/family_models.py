"""The models that families.py draws, written once for Tensel and PyTorch. Each gives logits."""

from typing import Any

from .models import GPT, F, Residual, SwiGLU, Tensor, conv_norm, nn

CLASSES = 10


def mlp(inputs: int, first: int, second: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, first),
        nn.ReLU(),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Linear(second, classes),
    )


def gated(inputs: int, first: int, second: int, classes: int) -> nn.Module:
    return nn.Sequential(
        SwiGLU(inputs, first), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, classes)
    )


def normalized_mlp(inputs: int, first: int, second: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, first),
        nn.LayerNorm(first),
        nn.GELU(),
        nn.Linear(first, second),
        nn.LayerNorm(second),
        nn.Tanh(),
        nn.Linear(second, classes),
    )


def pooled_head(width: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES))


def convnet(channels: int, width: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, width, kernel, padding=kernel // 2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(width, 2 * width, kernel, stride, kernel // 2),
        nn.ReLU(),
        nn.AvgPool2d(2),
        pooled_head(2 * width),
    )


def residual(channels: int, width: int) -> nn.Module:
    def block(width: int) -> nn.Module:
        body = nn.Sequential(conv_norm(width, width, 3), nn.ReLU(), conv_norm(width, width, 3))
        return nn.Sequential(Residual(body), nn.ReLU())

    return nn.Sequential(
        conv_norm(channels, width, 3),
        nn.ReLU(),
        block(width),
        conv_norm(width, 2 * width, 3, 2),
        nn.ReLU(),
        block(2 * width),
        pooled_head(2 * width),
    )


def grouped(channels: int, width: int, groups: int) -> nn.Module:
    body = nn.Sequential(
        conv_norm(width, width, 1),
        nn.ReLU(),
        nn.Conv2d(width, width, 3, padding=1, groups=groups),
        nn.GroupNorm(groups, width),
        nn.SiLU(),
        conv_norm(width, width, 1),
    )
    return nn.Sequential(
        conv_norm(channels, width, 3), nn.ReLU(), Residual(body), pooled_head(width)
    )


def depthwise(channels: int, width: int, kernel: int) -> nn.Module:
    def inverted(stride: int) -> nn.Module:
        return nn.Sequential(
            conv_norm(width, 4 * width, 1),
            nn.Hardswish(),
            conv_norm(4 * width, 4 * width, kernel, stride, groups=4 * width),
            nn.ReLU6(),
            conv_norm(4 * width, width, 1),
        )

    stem = conv_norm(channels, width, 3, 2)
    return nn.Sequential(stem, nn.ReLU6(), Residual(inverted(1)), inverted(2), pooled_head(width))


def transposed(channels: int, width: int, kernel: int) -> nn.Module:
    """Gives a class for each pixel."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 3, 2, 1),
        nn.LeakyReLU(),
        nn.Conv2d(width, 2 * width, 3, 2, 1),
        nn.LeakyReLU(),
        nn.ConvTranspose2d(2 * width, width, kernel, 2, kernel // 2 - 1),
        nn.ReLU(),
        nn.ConvTranspose2d(width, CLASSES, kernel, 2, kernel // 2 - 1),
    )


def temporal(channels: int, width: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(channels, width, kernel, padding=kernel // 2),
        nn.BatchNorm1d(width),
        nn.ReLU(),
        nn.Conv1d(width, width, kernel, dilation=2),
        nn.GELU(),
        nn.MaxPool1d(2),
        nn.Conv1d(width, width, kernel, 2, kernel // 2),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(width, CLASSES),
    )


class Tagger(nn.Module):
    """Gives a class for each step."""

    def __init__(self, kind: Any, inputs: int, hidden: int, layers: int, directions: int) -> None:
        super().__init__()
        self.cells = kind(inputs, hidden, layers, batch_first=True, bidirectional=directions == 2)
        self.head = nn.Linear(directions * hidden, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.cells(x)[0]).flatten(0, 1)


def lstm(**sizes: int) -> nn.Module:
    return Tagger(nn.LSTM, **sizes)


def gru(**sizes: int) -> nn.Module:
    return Tagger(nn.GRU, **sizes)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm1(x + self.attention(x, x, x, need_weights=False)[0])
        return self.norm2(x + self.down(F.relu(self.up(x))))


class MeanOfTokens(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(1)


def encoder(vocabulary: int, tokens: int, width: int, heads: int, depth: int) -> nn.Module:
    layers = (EncoderLayer(width, heads) for _ in range(depth))
    return nn.Sequential(
        nn.Embedding(vocabulary, width), *layers, MeanOfTokens(), nn.Linear(width, CLASSES)
    )


def bag(vocabulary: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Embedding(vocabulary, width), MeanOfTokens(), mlp(width, width, width, CLASSES)
    )


gpt = GPT
