"""Real architectures through both of PyTorch's exporters, against ONNX Runtime and PyTorch."""

import networks
import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from torch import nn

import onnx
import tensel

pytestmark = pytest.mark.filterwarnings("ignore")
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


def mobilenet_v2():
    def unit(inputs, outputs, kernel=1, stride=1, groups=1):
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU6()]

    class Bottleneck(nn.Sequential):
        def __init__(self, inputs, outputs, stride, expansion):
            wide = inputs * expansion
            widen = unit(inputs, wide) if expansion > 1 else []
            super().__init__(*widen, *unit(wide, wide, 3, stride, wide), *unit(wide, outputs)[:2])
            self.is_residual = stride == 1 and inputs == outputs

        def forward(self, x):
            return super().forward(x) + x if self.is_residual else super().forward(x)

    layers, width = [*unit(3, 32, 3, 2), Bottleneck(32, 16, 1, 1)], 16
    stages = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, count, stride in stages:
        for i in range(count):
            layers.append(Bottleneck(width, outputs, 1 if i else stride, 6))
            width = outputs
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(1280, 1000)
    return with_statistics(nn.Sequential(*layers, *unit(width, 1280), *head))


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(32, 128, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(256, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


def with_statistics(model):
    """Without them an untrained network's output hardly depends on its input."""
    torch.optim.swa_utils.update_bn([images(4, 64)], model)
    return model


def pretrained(repository, model):
    path = hf_hub_download(repository, "model.safetensors")
    model.load_state_dict(safetensors.torch.load_file(path), strict=False)
    return model


def images(batch, size):
    return torch.randn(batch, 3, size, size)


def tokens(batch, length):
    return torch.randint(50, (batch, length))


def series(batch, length):
    return torch.randn(batch, length, 32)


def export(model, example, path, dynamo, axes=(0,), **options):
    names = {axis: f"axis{axis}" for axis in axes}
    options |= {"dynamic_shapes": (names,)} if dynamo else {"dynamic_axes": {"x": names}}
    torch.onnx.export(
        model.eval(), (example,), path, input_names=["x"], dynamo=dynamo, verbose=False, **options
    )
    return tensel.onnx.load(path)


def assert_close(actual, expected, what="output"):
    assert actual.shape == expected.shape, what
    assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max(), what


def assert_runs_alike(model, path, cases):
    session = onnxruntime.InferenceSession(path)
    for inputs in cases:
        expected = session.run(None, inputs)
        for _ in range(2):
            for actual, wanted in zip(model.run(inputs), expected, strict=True):
                assert_close(actual, wanted)


@both_exporters
@pytest.mark.parametrize(
    ("build", "make_input", "sizes", "axes"),
    [
        pytest.param(
            lambda: pretrained("timm/resnet18.a1_in1k", networks.resnet(torch)),
            images,
            [(2, 224), (1, 224), (3, 97)],
            (0, 2, 3),
            id="resnet18",
            marks=pytest.mark.pretrained,
        ),
        pytest.param(mobilenet_v2, images, [(2, 224), (1, 224), (3, 224)], (0,), id="mobilenet"),
        pytest.param(Tagger, series, [(2, 9), (1, 64), (3, 1)], (0, 1), id="lstm"),
        pytest.param(
            lambda: pretrained("distilbert/distilgpt2", networks.gpt2(torch)),
            tokens,
            [(2, 9), (1, 1), (3, 33)],
            (0, 1),
            id="distilgpt2",
            marks=pytest.mark.pretrained,
        ),
    ],
)
def test_outputs_match_onnxruntime(tmp_path, dynamo, build, make_input, sizes, axes):
    torch.manual_seed(0)
    path = tmp_path / "model.onnx"
    model = export(build(), make_input(*sizes[0]), path, dynamo, axes)
    assert_runs_alike(model, path, [{"x": make_input(*size).numpy()} for size in sizes])


@pytest.mark.pretrained
def test_minilm_runs_trains_and_saves(tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    generator = np.random.default_rng(0)

    def sentences(batch, length):
        lengths = generator.integers(1, length + 1, (batch, 1))
        return {
            "input_ids": generator.integers(1000, 20000, (batch, length)),
            "attention_mask": (np.arange(length) < lengths).astype(np.int64),
            "token_type_ids": np.zeros((batch, length), np.int64),
        }

    cases = [sentences(1, 16), sentences(4, 7), sentences(2, 128)]
    model = tensel.onnx.load(path)
    assert_runs_alike(model, path, cases)
    assert str(model.plan()).lower().count("attention") == 6

    losses = []
    optimizer = tensel.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(2):
        optimizer.zero_grad()
        losses.append(model(**cases[0]).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[1].item() < losses[0].item()
    assert all(parameter.grad is not None for parameter in model.parameters())
    model.save(tmp_path / "tuned.onnx")
    onnx.checker.check_model(tmp_path / "tuned.onnx", full_check=True)
    assert_runs_alike(model, tmp_path / "tuned.onnx", cases[:1])


@both_exporters
@pytest.mark.parametrize(
    ("build", "make_input"),
    [
        pytest.param(
            lambda: with_statistics(networks.resnet(torch, (4, 8, 8, 16), 5)),
            lambda: images(2, 32),
            id="resnet",
        ),
        pytest.param(Tagger, lambda: series(2, 5), id="lstm"),
        pytest.param(lambda: networks.gpt2(torch, 50, 8, 16, 2, 2), lambda: tokens(2, 8), id="gpt"),
    ],
)
def test_gradients_match_pytorch(tmp_path, dynamo, build, make_input):
    torch.manual_seed(0)
    source, x = build(), make_input()
    with torch.no_grad():
        # An exporter merges weights that are equal, as fresh biases are.
        for parameter in source.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    # Folding would merge and rename the weights.
    options = {"optimize": False} if dynamo else {"do_constant_folding": False}
    model = export(source, x, tmp_path / "model.onnx", dynamo, **options)

    expected = source(x)
    upstream = torch.randn_like(expected)
    expected.backward(upstream)
    model(x.numpy()).backward(tensel.from_numpy(upstream.numpy()))
    weights = dict(source.named_parameters(remove_duplicate=False))
    learned = dict(model.named_parameters())
    assert learned.keys() <= weights.keys()
    assert {id(weights[name]) for name in learned} == set(map(id, weights.values()))
    for name, parameter in learned.items():
        assert_close(parameter.grad.numpy(), weights[name].grad.numpy(), name)


def test_a_model_of_over_2_gb(tmp_path):
    rows = 2**19 + 1
    with open(tmp_path / "table.bin", "wb") as file:
        file.seek((rows - 1) * 4096)
        file.write(np.arange(1024, dtype=np.float32).tobytes())
    source = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]>'
        "g (int64[N] x) => (float[N, 1024] y) { y = Gather(table, x) }"
    )
    table = source.graph.initializer.add(name="table", dims=[rows, 1024])
    table.data_type, table.data_location = table.FLOAT, table.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())

    model = tensel.onnx.load(tmp_path / "model.onnx")
    model.get_parameter("table").detach()[-1].add_(1)
    with pytest.raises(tensel.FileError, match="2 GB"):
        model.to_bytes()
    model.save(tmp_path / "model.onnx")
    (y,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": [0, rows - 1]})
    (tmp_path / "model.onnx.data").unlink()
    assert y.tolist() == [[0] * 1024, list(range(1, 1025))]
