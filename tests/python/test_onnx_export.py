"""Exported models pass the checker, and agree with the module in ONNX Runtime and loaded back."""

import io

import numpy as np
import onnxruntime
import pytest

import onnx
import tensel as ts
import tensel.nn.functional as F
from tensel import nn
from tensel.export import Dim

# A shape is a string: numbers, and letters for dynamic axes. Each row gives their sizes.
EXAMPLE = {"b": 3, "l": 6, "s": 5, "h": 12, "w": 10}
OTHERS = [{"b": 1, "l": 11, "s": 17, "h": 19, "w": 24}, {"b": 7, "l": 4, "s": 3, "h": 8, "w": 13}]


def sample(spec, sizes):
    """Prefixes ask for integers from 0 to 3, a mask, positive numbers or the unit interval."""
    kind, _, dims = spec.rpartition(":")
    shape = [sizes[d] if d in sizes else int(d) for d in dims.split()]
    x = ts.randn(shape)
    makers = {"i": ts.randint(0, 4, shape), "m": x > 0.5, "p": x.abs() + 0.5, "u": x.sigmoid()}
    return makers.get(kind, x)


def flat(value):
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in flat(item)]
    return [] if value is None else [value]


def operators(content):
    return [node.op_type for node in onnx.load_from_string(content).graph.node]


def runners(content):
    onnx.checker.check_model(content, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed), ts.onnx.load(content).run


def assert_agrees(runs, model, inputs, tolerance=1e-4):
    feed = {f"x{i}": x.numpy().copy() for i, x in enumerate(inputs)}
    with ts.no_grad():
        expected = [y.detach().numpy() for y in flat(model(*inputs))]
    for run in runs:
        for got, wanted in zip(run(feed), expected, strict=True):
            np.testing.assert_allclose(
                got, wanted, rtol=tolerance, atol=tolerance / 10, strict=True
            )


def check(model, specs, example=EXAMPLE, others=OTHERS, dynamic=True, **options):
    """Exports with the letters of the comma-separated `specs` dynamic, and returns the bytes."""
    specs = specs.split(",")
    names = [f"x{i}" for i in range(len(specs))]
    if dynamic and "dynamic_shapes" not in options:
        options["dynamic_axes"] = {
            name: {i: d for i, d in enumerate(spec.rpartition(":")[2].split()) if d in example}
            for name, spec in zip(names, specs, strict=True)
        }
    inputs = tuple(sample(spec, example) for spec in specs)
    content = ts.onnx.export(model, inputs, input_names=names, **options)
    if isinstance(model, nn.Module):
        model.eval()
    runs = runners(content)
    for sizes in [example, *others] if dynamic else [example]:
        assert_agrees(runs, model, [sample(spec, sizes) for spec in specs])
    return content


def randomized(module):
    """Initial scales of 1 and shifts of 0 would hide a weight in the wrong place."""
    with ts.no_grad():
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point():
                tensor.uniform_(*((0.5, 2) if name.endswith("running_var") else (-0.6, 0.6)))
    return module


IMAGE = "b 4 h w"
# A layer's source, its inputs, and an operator that it must become.
LAYERS = [
    ("Linear(5, 3)", "b 5", "Gemm"),
    ("Linear(5, 3, bias=False)", "b l 5", "MatMul"),
    ("Linear(5, 3)", "5", "MatMul"),
    ("Embedding(4, 5, padding_idx=0)", "i:b l", "Gather"),
    ("Identity()", "b 5", "Identity"),
    ("Flatten()", IMAGE, "Reshape"),
    ("Unflatten(1, (2, 2))", IMAGE, "Reshape"),
    ("Dropout(0.5)", "b 5", "Identity"),
    ("Dropout2d(0.5)", IMAGE, "Identity"),
    ("Dropout1d(0.5)", "b 4 l", "Identity"),
    ("Dropout3d(0.5)", "b 4 l 2 2", "Identity"),
    ("Conv1d(4, 6, 3, stride=2, padding=1, groups=2)", "b 4 l", "Conv"),
    ("Conv1d(4, 6, 2)", "4 l", "Conv"),
    ("Conv2d(4, 2, (3, 2), stride=(2, 3), padding=(2, 0), dilation=(2, 1))", IMAGE, "Conv"),
    ("Conv2d(4, 2, 4, padding='same', bias=False)", IMAGE, "Conv"),
    ("Conv2d(4, 2, 3, padding=1, padding_mode='reflect')", IMAGE, "Pad"),
    ("Conv2d(4, 2, 3, padding=1, padding_mode='circular')", IMAGE, "Conv"),
    ("Conv3d(2, 2, 2)", "b 2 l h 3", "Conv"),
    ("ConvTranspose1d(4, 2, 3, stride=3, output_padding=2)", "b 4 l", "ConvTranspose"),
    ("ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2)", IMAGE, "ConvTranspose"),
    ("ConvTranspose3d(2, 2, 2, dilation=2)", "b 2 l 2 3", "ConvTranspose"),
    ("MaxPool1d(2, padding=1, ceil_mode=True)", "b 4 l", "MaxPool"),
    ("MaxPool2d(3, 2, 1)", IMAGE, "MaxPool"),
    ("MaxPool2d(3, 2, ceil_mode=True)", IMAGE, "MaxPool"),
    ("MaxPool2d(2, 3, dilation=2, ceil_mode=True)", IMAGE, "MaxPool"),
    ("MaxPool2d(2, return_indices=True)", IMAGE, "MaxPool"),
    ("MaxPool3d(2)", "b 2 l h 4", "MaxPool"),
    ("AvgPool1d(2, ceil_mode=True)", "b 4 l", "AveragePool"),
    ("AvgPool2d(3, 2, 1)", IMAGE, "AveragePool"),
    ("AvgPool2d(3, 2, 1, ceil_mode=True)", IMAGE, "AveragePool"),
    ("AvgPool2d(3, 3, 1, ceil_mode=True, count_include_pad=False)", IMAGE, "AveragePool"),
    ("AvgPool2d(2, divisor_override=3)", IMAGE, "Conv"),
    ("AvgPool3d(2)", "b 2 l h 4", "AveragePool"),
    ("AdaptiveAvgPool2d(1)", IMAGE, "GlobalAveragePool"),
    ("AdaptiveAvgPool2d(2)", "b 4 6 4", "AveragePool"),
    ("AdaptiveAvgPool2d((3, 2))", "b 4 7 5", "Gather"),
    ("AdaptiveMaxPool1d(1)", "b 4 l", "GlobalMaxPool"),
    ("AdaptiveMaxPool2d(3)", "b 4 7 5", "Gather"),
    ("AdaptiveAvgPool1d(3)", "b 4 6", "AveragePool"),
    ("AdaptiveAvgPool3d(1)", "b 4 l h w", "GlobalAveragePool"),
    ("AdaptiveMaxPool3d(2)", "b 2 4 4 6", "MaxPool"),
    ("Upsample(scale_factor=2)", IMAGE, "Resize"),
    ("Upsample(scale_factor=0.5, mode='nearest-exact')", IMAGE, "Resize"),
    ("Upsample(scale_factor=1.5, mode='bilinear')", IMAGE, "Resize"),
    ("Upsample(size=(7, 30), mode='bilinear', align_corners=True)", IMAGE, "Resize"),
    ("Upsample(size=(7, 30), mode='bicubic')", IMAGE, "Resize"),
    ("Upsample(size=9, mode='linear')", "b 4 l", "Resize"),
    ("BatchNorm1d(4)", "b 4", "BatchNormalization"),
    ("BatchNorm2d(4, eps=0.1, affine=False)", IMAGE, "BatchNormalization"),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGE, "ReduceSum"),
    ("InstanceNorm2d(4, affine=True)", IMAGE, "InstanceNormalization"),
    ("InstanceNorm1d(4, track_running_stats=True)", "b 4 l", "BatchNormalization"),
    ("BatchNorm3d(2)", "b 2 l 2 3", "BatchNormalization"),
    ("InstanceNorm3d(2)", "b 2 l 2 3", "InstanceNormalization"),
    ("GroupNorm(2, 4)", IMAGE, "GroupNormalization"),
    ("LayerNorm(5)", "b l 5", "LayerNormalization"),
    ("LayerNorm((2, 5), elementwise_affine=False)", "b 2 5", "LayerNormalization"),
    ("RMSNorm(5)", "b l 5", "RMSNormalization"),
    ("ReLU(inplace=True)", "b 9", "Relu"),
    ("ReLU6()", "b 9", "Clip"),
    ("LeakyReLU(0.2)", "b 9", "LeakyRelu"),
    ("PReLU(4)", IMAGE, "PRelu"),
    ("ELU(0.7)", "b 9", "Elu"),
    ("SELU()", "b 9", "Selu"),
    ("CELU(0.7)", "b 9", "Celu"),
    ("GELU()", "b 9", "Gelu"),
    ("GELU('tanh')", "b 9", "Gelu"),
    ("SiLU()", "b 9", "Sigmoid"),
    ("Mish()", "b 9", "Mish"),
    ("Sigmoid()", "b 9", "Sigmoid"),
    ("LogSigmoid()", "b 9", "Log"),
    ("Tanh()", "b 9", "Tanh"),
    ("Hardtanh(-0.5, 1)", "b 9", "Clip"),
    ("Hardsigmoid()", "b 9", "HardSigmoid"),
    ("Hardswish()", "b 9", "HardSwish"),
    ("Softplus()", "b 9", "Softplus"),
    ("Softplus(2, 1)", "b 9", "Where"),
    ("Softsign()", "b 9", "Softsign"),
    ("Softmax(1)", "b l 3", "Softmax"),
    ("LogSoftmax(-1)", "b l", "LogSoftmax"),
    ("GLU()", "b 8", "Sigmoid"),
    ("SwiGLU(8, 3)", "b 8", "Sigmoid"),
    ("RotaryEmbedding(4)", "b 2 l 4", "Cos"),
    ("MultiheadAttention(8, 2)", "l b 8,s b 8,s b 8", "Softmax"),
    ("MultiheadAttention(8, 2, batch_first=True, kdim=3)", "b l 8,b s 3,b s 8,m:b s", "Softmax"),
    ("LSTM(5, 4)", "l b 5", "LSTM"),
    ("LSTM(5, 4, 2, batch_first=True, bidirectional=True, dropout=0.5)", "b l 5", "LSTM"),
    ("LSTM(5, 4, bias=False)", "l 5", "LSTM"),
    ("GRU(5, 4, 2, bidirectional=True)", "l b 5,4 b 4", "GRU"),
    ("RNN(5, 4, nonlinearity='relu', bidirectional=True)", "l b 5", "RNN"),
    ("RNN(5, 4, batch_first=True)", "b l 5,1 b 4", "RNN"),
    ("LSTMCell(5, 4)", "b 5", "Gemm"),
    ("GRUCell(5, 4)", "b 5,b 4", "Gemm"),
    ("RNNCell(5, 4)", "b 5,b 4", "Gemm"),
    ("CrossEntropyLoss()", "b 4,i:b", "LogSoftmax"),
    ("CrossEntropyLoss(label_smoothing=0.1, ignore_index=9)", "b 4 l,i:b l", "LogSoftmax"),
    ("NLLLoss()", "b 4,i:b", "GatherElements"),
    ("MSELoss()", "b l,b l", "Sub"),
    ("L1Loss()", "b l,b l", "Abs"),
    ("SmoothL1Loss()", "b l,b l", "Sub"),
    ("HuberLoss()", "b l,b l", "Sub"),
    ("KLDivLoss(reduction='batchmean')", "b l,p:b l", "Log"),
    ("BCELoss()", "u:b l,u:b l", "Log"),
    ("BCEWithLogitsLoss()", "b l,p:b l", "Exp"),
]
RECENT = {"GroupNormalization", "LayerNormalization", "RMSNormalization", "Gelu", "Mish"}


@pytest.mark.parametrize(("source", "specs", "operator"), LAYERS, ids=[row[0] for row in LAYERS])
def test_layer(source, specs, operator):
    layer = randomized(eval(source, vars(nn)))
    content = check(layer, specs)
    assert operator in operators(content)
    stored = {
        t.name: onnx.numpy_helper.to_array(t)
        for t in onnx.load_from_string(content).graph.initializer
    }
    for name, parameter in layer.named_parameters():
        np.testing.assert_array_equal(stored[name], parameter.detach().numpy(), strict=True)
    check(layer, specs, dynamic=False)
    if operator in RECENT:
        assert operator not in operators(check(layer, specs, opset_version=14))


def attend(q, k, v, **options):
    return F.scaled_dot_product_attention(q, k, v, **options)


UNARY = (
    "neg abs sign floor ceil trunc round exp expm1 exp2 sin cos tan atan sinh cosh asinh erf erfc"
)
QKV = "b 2 l 4,b 2 s 4,b 2 s 3"
# The body of a function of x, y, z and m, and its inputs.
OPERATIONS = [
    (f"[getattr(ts, name)(x) for name in {UNARY!r}.split()]", "b 5"),
    ("x.sqrt(), x.rsqrt(), x.log(), x.log2(), x.log10(), x.log1p(), x.reciprocal()", "p:b 5"),
    ("x.tanh().asin(), x.tanh().acos(), (x / 9).atanh(), (x * x + 1.5).acosh()", "b 5"),
    ("(x * 1e-9).expm1() * 1e9, (x * 1e-9).log1p() * 1e9", "b 5"),
    ("x + y, 2 - x, x * y, x / y, x // y, x % y, x.fmod(y), y**x, 2**x, x**2", "b l,p:l"),
    ("ts.atan2(x, y), ts.atan2(x * 0, y), ts.div(x, y, rounding_mode='trunc')", "b l,b 1"),
    ("x.maximum(y), x.minimum(y), x.clamp(-1, 0.5), x.lerp(y, 0.3), ts.logaddexp(x, y)", "b l,l"),
    ("x < y, x <= y, x > y, x >= y, x == y, x != y, (x / y).isnan(), (x / y).isinf()", "i:b l,i:l"),
    ("(x - 9) // (y + 1), (x - 9) % (y + 1), (x - 9).fmod(y + 1), (x - 2).relu()", "i:b l,i:l"),
    ("x & y, x | y, x ^ y, ~x, x << y, (x - 9) >> y, x**y", "i:b l,i:l"),
    ("x & y, x | y, x ^ y, ~x, x == y, x < y, ts.where(x, y, ~y), x.any(1), x.all(0)", "m:b l,m:l"),
    ("x.byte() * 100, -x.byte(), x.short().amax(1), x.int().sum(0), x.double() / 3", "i:b l"),
    ("(x.half() * 3 + x.half()).float(), x.half().sum(1), x.long(), x.bool()", "b l"),
    ("x.sum(), x.mean(1), x.mean(), x.prod(0), x.amax((0, 1)), x.amin(1, keepdim=True)", "b l"),
    ("x.var(1), x.std(), x.norm(dim=1), x.logsumexp(1), F.normalize(x)", "b l"),
    ("x.argmax(1), x.argmin(), x.max(0), x.cumsum(1), x.cumprod(1)", "b l"),
    ("x.topk(2), x.sort(0, descending=True), x.argsort(1)", "b l"),
    ("x.sort(dim=1, stable=True), x.sort(dim=1, stable=True, descending=True)", "i:b l"),
    ("x @ y, x[0, 0] @ y, x @ y[:, 0], x @ x.mT, ts.einsum('bij,jk->kb', x, y)", "b l 4,4 s"),
    ("x @ x.T, ts.outer(x[0], x[0])", "i:b l"),
    ("x.reshape(-1, 2), x.permute(2, 0, 1).flatten(1), x[None].squeeze(0)", "b l 4"),
    ("x.reshape(x.shape[1], x.shape[0], 4), x[:, None].expand(-1, 3, -1, -1)", "b l 4"),
    ("x[:, 1:], x[:, -1], x[..., ::2], x[:, -5:], x[:, :8], x[0, 2:-1:3], x.flip(1)", "b l 4"),
    ("x[:, -16:] * 2, x.argmax(1), x.roll((5, -1), (1, 0))", "b l"),
    ("x.chunk(2, -1), x.unbind(2), x.split([1, x.shape[1] - 1], 1), x.narrow(1, 1, 2)", "b l 4"),
    ("ts.cat([x, y], 1).reshape(x.shape[0], -1, 2), ts.stack([x, x])", "b l 4,b s 4"),
    ("x.repeat(2, 1, 3), x.repeat_interleave(2, 1), x.roll(1, 1), x.tril(), x.triu(1)", "b l 4"),
    ("F.pad(x, (1, 2, -1, 0), value=3), F.pad(x, (2, 1), mode='replicate')", "b l 4"),
    ("x.diagonal(0, 1, 2), ts.diag(x[0, 0]), ts.eye(x.shape[1])", "b l l"),
    (
        "F.pixel_shuffle(x, 2), F.interpolate(x, size=y.shape[2:], mode='bilinear')",
        IMAGE + ",1 1 l s",
    ),
    ("x.gather(1, y), x[:, y[0]], x.index_select(1, y[0]), F.one_hot(y, 4)", "b 4,i:b l"),
    (
        "x[ts.arange(len(x)), y[:, 0]], x.scatter(1, y, 2.0), x.scatter_add(1, y, z)",
        "b 4,i:b l,b l",
    ),
    ("x.masked_fill(y, -2), ts.where(y, x, 0.5)", "b l,m:b l"),
    ("ts.zeros_like(x), ts.ones(x.shape[1], 2), ts.full((2,), x.shape[0]) + 1", "b l"),
    ("x + ts.arange(x.shape[1]), ts.arange(y.shape[0], y.shape[0] + x.shape[1])", "b l,s"),
    ("x / x.shape[1] ** 0.5, x * (1 / x.numel()), x * (2 * x.shape[1] - 1)", "b l"),
    ("x[:, : x.shape[1] // 2], F.pad(x, (0, -x.shape[1] % 8))", "b l"),
    ("x * ts.tensor([1.0, 2.0]), ts.tensor([x.shape[0], 5]), ts.tensor([2.0] * len(x))", "b 2"),
    ("x, x, x.detach().clone(), x[:, :0].reshape(len(x), 0, 2)", "b l"),
    ("attend(x, y, z), attend(x, y, z, is_causal=True, scale=0.3)", QKV),
    (
        "attend(x, y, z, attn_mask=m), attend(x, y, z, attn_mask=m[0, 0].float())",
        QKV + ",m:b 1 l s",
    ),
    ("attend(x, y, z, attn_mask=m)", QKV + ",m:b 1 1 s"),
    ("attend(x, y, z, is_causal=True)", "b l 4,b s 4,b s 3"),
    ("attend(x, y, z, enable_gqa=True)", "b 4 l 4,b 2 s 4,b 2 s 3"),
    ("ts.bernoulli(x.float()), ts.multinomial(ts.eye(4)[y], 1)", "m:b l,i:b"),
]


@pytest.mark.parametrize(("source", "specs"), OPERATIONS, ids=[row[0] for row in OPERATIONS])
def test_operations(source, specs):
    function = eval(f"lambda x, y=None, z=None, m=None: ({source})")
    check(function, specs)
    check(function, specs, dynamic=False, opset_version=18)


@pytest.mark.parametrize(("source", "operator"), [("size=4", "Gather"), ("size=12", "Resize")])
def test_nearest_resizing_of_fixed_sizes_takes_the_same_inputs(source, operator):
    function = eval(f"lambda x: F.interpolate(x, {source})")
    assert operator in operators(check(function, "b 2 6"))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(4, 8)
        self.positions = nn.Embedding(20, 8)
        self.norm = nn.LayerNorm(8)
        self.qkv = nn.Linear(8, 24)
        self.head = nn.Linear(8, 4, bias=False)
        self.head.weight = self.tokens.weight
        self.register_buffer("allowed", ts.ones(20, 20).tril().bool())

    def forward(self, ids):
        batch, length = ids.shape
        assert length <= 20
        x = self.tokens(ids) + self.positions(ts.arange(length))
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4)
        scores = (q @ k.mT).masked_fill(~self.allowed[:length, :length], float("-inf"))
        mixed = scores.softmax(-1) @ v + attend(q, k, v, is_causal=True)
        x += mixed.transpose(1, 2).contiguous().view(batch, length, 8)
        return self.head(x)


@pytest.mark.parametrize("opset", [14, 17, 20, 23])
@pytest.mark.parametrize("example", [{"b": 1, "l": 1}, {"b": 4, "l": 4}, {"b": 2, "l": 20}])
def test_transformer_with_dynamic_batch_and_length(opset, example):
    others = [*OTHERS, {"b": 1, "l": 1}, {"b": 2, "l": 20}]
    content = check(Transformer(), "i:b l", example, others, opset_version=opset)
    graph = onnx.load_from_string(content).graph
    assert ("Attention" in operators(content)) == (opset >= 23)
    assert [d.dim_param or d.dim_value for d in graph.output[0].type.tensor_type.shape.dim] == [
        "b",
        "l",
        4,
    ]
    assert [t.name for t in graph.initializer if t.dims == [4, 8]] == ["tokens.weight"]


def test_sizes_after_strides_and_sizes_that_must_be_multiples():
    down, up = nn.Conv2d(4, 4, 3, 2, 1), nn.ConvTranspose2d(4, 4, 2, 2)

    def tokens(x):
        y = down(down(x))
        return y.flatten(2).mT.relu().mT.reshape(y.shape) / (y.shape[2] * y.shape[3])

    check(tokens, IMAGE)
    even = [{"b": 1, "h": 4, "w": 30}, {"b": 2, "h": 22, "w": 2}]
    check(lambda x: ts.cat([x, up(down(x))], 1), IMAGE, others=even)


def test_lstm_with_a_given_state():
    lstm = nn.LSTM(5, 4, 2)
    check(lambda x, h, c: lstm(x, (h, c)), "l b 5,2 b 4,2 b 4")


def test_writes_through_views():
    def function(x, index):
        y = x * 2
        column = y[:, 0]
        y[:, 1:3] = 5
        y.mT[0, :, -1] += 1
        y.view(len(y), -1)[:, ::3].mul_(2)
        y.chunk(2, -1)[1].detach().sub_(x[..., :2])
        y[y > 9] = 0
        y[:, index] = 7
        out = ts.empty(len(x), 2)
        out[:, 0], out[:, 1] = column[:, 0], x.relu_()[:, 0, 0]
        return y, column, out, x

    check(function, "b l 4,i:2")


def test_the_module_and_the_generator_stay_as_they_were():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Dropout().eval())
            self.register_buffer("calls", ts.zeros(()))
            self.table = None
            self.seen = []

        def forward(self, x):
            self.calls += 1
            if self.table is None:
                self.table = ts.arange(4.0)
            self.seen.append(x)
            return self.body(x) + self.table + 0 * ts.rand_like(x)

    net, x = Net(), ts.randn(3, 4)
    state, generator = {k: v.clone() for k, v in net.state_dict().items()}, ts.get_rng_state()
    content = ts.onnx.export(net, x, input_names=["x0"], dynamic_axes={"x0": [0]})
    assert [m.training for m in net.modules()] == [True, True, True, True, False]
    assert all(ts.equal(tensor, state[name]) for name, tensor in net.state_dict().items())
    assert ts.equal(ts.get_rng_state(), generator)
    assert net.table is None and net.seen == []
    assert_agrees(runners(content), net.eval(), [x])


def test_a_loaded_model_inside_a_larger_module():
    class Classifier(nn.Module):
        def __init__(self, backbone):
            super().__init__()
            self.backbone = backbone
            self.head = nn.Linear(4, 2)

        def forward(self, ids):
            return self.head(self.backbone(ids).mean(1))

    for opset in (17, 23):
        model = Classifier(ts.onnx.load(check(Transformer(), "i:b l", opset_version=opset)))
        again = ts.onnx.load(check(model, "i:b l"))
        assert dict(again.named_parameters()).keys() == dict(model.named_parameters()).keys()


@pytest.mark.parametrize(
    ("source", "specs", "operator"),
    [
        ("LSTM(5, 4, bidirectional=True)", "l b 5", "LSTM"),
        ("AvgPool2d(3, 2, 1, ceil_mode=True)", IMAGE, "AveragePool"),
        ("Upsample(size=(7, 30), mode='bicubic')", IMAGE, "Resize"),
        ("BatchNorm2d(4)", IMAGE, "BatchNormalization"),
    ],
)
def test_a_loaded_model_keeps_its_operators(source, specs, operator):
    loaded = ts.onnx.load(check(randomized(eval(source, vars(nn))), specs, opset_version=14))
    assert operator in operators(check(loaded, specs))


@pytest.mark.parametrize(
    ("layer", "opset"), [(nn.ReLU(), 18), (nn.GELU(), 20), (nn.RMSNorm(4), 23)]
)
def test_the_default_opset_is_the_oldest_that_has_the_operators(layer, opset):
    assert onnx.load_from_string(check(layer, "b 4")).opset_import[0].version == opset


def test_pytorchs_arguments(tmp_path):
    def function(x, pair, scale, *, mask):
        return {"sum": (x + pair[0]) * scale, "rest": (pair[1], None, mask)}

    x, batch = ts.randn(2, 3), Dim("batch", max=64)
    arguments = (x, (x + 1, x[0]), 2.0)
    options = {
        "kwargs": {"mask": x > 0},
        "output_names": ["sum"],
        "dynamic_shapes": {"x": {0: batch}, "pair": ((batch, None), None), "mask": {1: Dim.AUTO}},
        "dynamo": True,
    }
    file = io.BytesIO()
    ts.onnx.export(function, arguments, file, **options)
    ts.onnx.export(function, arguments, tmp_path / "model.onnx", **options)
    assert file.getvalue() == (tmp_path / "model.onnx").read_bytes()
    model = ts.onnx.load(file.getvalue())
    assert [(info.name, info.shape) for info in model.inputs + model.outputs] == [
        ("x", ("batch", 3)),
        ("pair_0", ("batch", 3)),
        ("pair_1", (3,)),
        ("mask", (2, "mask_dim1")),
        ("sum", ("batch", 3)),
        ("output_1", (3,)),
        ("output_2", (2, "mask_dim1")),
    ]


def test_unnamed_axes_that_must_be_equal_are_one():
    check(lambda x, y: x + y, "b 4,b 4", dynamic_shapes=({0: Dim.AUTO}, {0: Dim.AUTO}))


def test_a_compiled_module():
    check(ts.compile(nn.Linear(4, 2)), "b 4")


def branch_on_size(x):
    return x * 2 if len(x) < 50 else x + 2


def test_a_range_keeps_a_branch_out():
    check(branch_on_size, "b 4", dynamic_shapes=({0: Dim("b", max=49)},))


STATE = ts.zeros(4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x * x.sum().item(), "cannot be read on the host"),
        (lambda x: x if x.sum() > 0 else -x, "cannot be read on the host"),
        (lambda x: x[x > 0], "cannot be read on the host"),
        (lambda x: ts.tensor(x.numpy()), "cannot be read on the host"),
        (lambda x: x + STATE.add_(1), "keeps no state"),
        (lambda x: sum(row for row in x), "other operations at b=4 than at b=3"),
        (branch_on_size, "other operations"),
        (lambda x: x * min(len(x), 100), "no simple function"),
        (lambda x: x * float(np.log(len(x))), "no simple function"),
        (lambda x: x + ts.tensor(np.tri(len(x), 4, dtype="f")), "made on the host"),
        (lambda x: x.view(12), "too few other sizes of the axis 'b'"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_the_file_is_kept(function, message, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")
    with pytest.raises(ts.TraceError, match=message):
        ts.onnx.export(function, ts.ones(3, 4), path, dynamic_axes={"x": {0: "b"}})
    assert path.read_bytes() == b"earlier"
    assert not STATE.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opset_version": 9}, "must be from 14 to"),
        ({"input_names": ["a", "b"]}, "got 2 input names for 1"),
        ({"input_names": ["weight"]}, "must differ"),
        ({"output_names": ["a", "b"]}, "got 2 output names for 1"),
        ({"dynamic_axes": {"nothing": [0]}}, "must name an input or an output"),
        ({"dynamic_axes": {"input": [2]}}, "has no dynamic dim 2"),
        ({"dynamic_axes": {"input": {0: "n", 1: "n"}}}, "must have one size"),
        ({"dynamic_shapes": {"nothing": None}}, "keys of dynamic_shapes"),
        ({"dynamic_shapes": ({0: Dim("n", max=2)},)}, "must be from 0 to 2, got 3"),
        ({"custom_opsets": {}}, "not supported"),
        ({"f": "/no/such/folder/model.onnx"}, "/no/such/folder"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ts.Error, match=message):
        ts.onnx.export(nn.Linear(4, 2), ts.ones(3, 4), **options)
