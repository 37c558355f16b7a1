"""Models written once. Each function takes the library, `torch` or `tensel`."""

import math
from collections import OrderedDict


def resnet(torch, widths=(64, 128, 256, 512), classes=1000):
    """ResNet-18, under the keys that timm and torchvision use."""
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self, channels, width, stride):
            super().__init__()
            self.conv1 = nn.Conv2d(channels, width, 3, stride=stride, padding=1, bias=False)
            self.bn1 = nn.BatchNorm2d(width)
            self.act = nn.ReLU(inplace=True)
            self.conv2 = nn.Conv2d(width, width, kernel_size=3, padding=1, bias=False)
            self.bn2 = nn.BatchNorm2d(width)
            self.downsample = None
            if stride != 1:
                self.downsample = nn.Sequential(
                    nn.Conv2d(channels, width, 1, stride, bias=False), nn.BatchNorm2d(width)
                )

        def forward(self, x):
            out = self.bn2(self.conv2(self.act(self.bn1(self.conv1(x)))))
            out += x if self.downsample is None else self.downsample(x)
            return self.act(out)

    layers = OrderedDict(
        conv1=nn.Conv2d(3, widths[0], 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(widths[0]),
        act=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for i, width in enumerate(widths):
        first = Block(widths[max(i - 1, 0)], width, 2 if i else 1)
        layers[f"layer{i + 1}"] = nn.Sequential(first, Block(width, width, 1))
    layers.update(pool=nn.AdaptiveAvgPool2d((1, 1)), flatten=nn.Flatten())
    layers.update(fc=nn.Linear(widths[-1], classes))
    return nn.Sequential(layers)


def gpt2(torch, vocabulary=50257, context=1024, width=768, heads=12, depth=6):
    """GPT-2 under Hugging Face's keys, with the head tied to the embedding."""
    nn, F = torch.nn, torch.nn.functional

    class Projection(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.weight = nn.Parameter(torch.empty(inputs, outputs))
            self.bias = nn.Parameter(torch.zeros(outputs))
            nn.init.normal_(self.weight, std=0.02)

        def forward(self, x):
            flat = torch.addmm(self.bias, x.view(-1, x.size(-1)), self.weight)
            return flat.view(x.size()[:-1] + (-1,))  # noqa: RUF005

    class Attention(nn.Module):
        def __init__(self, fused):
            super().__init__()
            self.fused = fused
            self.c_attn = Projection(width, 3 * width)
            self.c_proj = Projection(width, width)
            allowed = torch.tril(torch.ones(context, context))
            self.register_buffer("bias", allowed.view(1, 1, context, context))

        def forward(self, x):
            batch, length, _ = x.shape
            parts = self.c_attn(x).split(width, dim=2)
            q, k, v = (part.view(batch, length, heads, -1).transpose(1, 2) for part in parts)
            if self.fused:
                y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            else:
                scores = q @ k.transpose(-2, -1) * (1.0 / math.sqrt(k.size(-1)))
                hidden = self.bias[:, :, :length, :length] == 0
                y = F.softmax(scores.masked_fill(hidden, float("-inf")), dim=-1) @ v
            return self.c_proj(y.transpose(1, 2).contiguous().view(batch, length, width))

    class Block(nn.Module):
        def __init__(self, fused):
            super().__init__()
            self.ln_1 = nn.LayerNorm(width)
            self.attn = Attention(fused)
            self.ln_2 = nn.LayerNorm(width)
            self.mlp = nn.Sequential(
                OrderedDict(
                    c_fc=Projection(width, 4 * width),
                    act=nn.GELU(approximate="tanh"),
                    c_proj=Projection(4 * width, width),
                )
            )

        def forward(self, x):
            x = x + self.attn(self.ln_1(x))
            return x + self.mlp(self.ln_2(x))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.transformer = nn.ModuleDict(
                {
                    "wte": nn.Embedding(vocabulary, width),
                    "wpe": nn.Embedding(context, width),
                    "h": nn.ModuleList(Block(fused=i % 2 == 0) for i in range(depth)),
                    "ln_f": nn.LayerNorm(width),
                }
            )
            self.lm_head = nn.Linear(width, vocabulary, bias=False)
            self.transformer.wte.weight = self.lm_head.weight

        def forward(self, tokens):
            positions = torch.arange(0, tokens.size(1), dtype=torch.long, device=tokens.device)
            x = self.transformer.wte(tokens) + self.transformer.wpe(positions)
            for block in self.transformer.h:
                x = block(x)
            return self.lm_head(self.transformer.ln_f(x))

    return Model()


def tagger(torch):
    """A recurrent model with attention and a gradient of its own."""
    nn = torch.nn

    class Swish(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, beta):
            ctx.save_for_backward(x)
            ctx.beta = beta
            return x * torch.sigmoid(beta * x)

        @staticmethod
        def backward(ctx, gradient):
            (x,) = ctx.saved_tensors
            gate = torch.sigmoid(ctx.beta * x)
            return gradient * gate * (1 + ctx.beta * x * (1 - gate)), None

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(11, 6, padding_idx=0)
            self.lstm = nn.LSTM(6, 4, num_layers=2, batch_first=True, bidirectional=True)
            self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
            self.gains = nn.ParameterList([nn.Parameter(torch.ones(8)) for _ in range(2)])
            self.head = nn.Linear(8, 11)

        def forward(self, tokens):
            x, _ = self.lstm(self.embedding(tokens))
            attended, _ = self.attention(x, x, x, need_weights=False)
            return self.head(Swish.apply(self.gains[0] * x + self.gains[1] * attended, 1.5))

    return Model()
