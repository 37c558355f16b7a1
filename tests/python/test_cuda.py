"""The GPU through Python. The kernels have their tests in C++."""

import copy

import numpy as np
import pytest

import tensel as ts
import tensel.nn.functional as F
from tensel import nn

needs_gpu = pytest.mark.skipif(not ts.cuda.is_available(), reason="there is no GPU")


def test_devices_compare_by_name():
    assert ts.device("cuda:0") == ts.device("cuda") != ts.device("cpu")
    assert copy.deepcopy(ts.device("cuda")).type == "cuda"
    with pytest.raises(ValueError, match="'cpu' or 'cuda', got 'cuda:1'"):
        ts.device("cuda:1")


@pytest.mark.skipif(ts.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error_that_says_why():
    model = nn.Linear(2, 2)
    for attempt in (model.cuda, ts.ones(2).cuda, lambda: ts.zeros(2, device="cuda")):
        with pytest.raises(ts.errors.DeviceError, match="cuda: "):
            attempt()
    assert model.weight.is_cpu
    assert ts.cuda.device_count() == 0


@needs_gpu
def test_factories_and_conversions_keep_to_their_device():
    x = ts.tensor([[1.0, 2.0]], device="cuda")
    on_gpu = [
        ts.zeros(2, device="cuda"),
        ts.arange(3, device="cuda"),
        ts.eye(2, device="cuda"),
        ts.randn(2, device="cuda"),
        ts.randperm(3, device="cuda"),
        ts.as_tensor(np.ones(2), device="cuda"),
        ts.ones(2).to(x),
        ts.ones_like(x),
        ts.tensor(x),
        x.new_full((2,), 3),
        x.new_tensor([1]),
        x.double(),
        x.clone().bernoulli_(),
        x[:, [1, 0]],
        x[x > 1],
        copy.deepcopy(x),
    ]
    assert [y.device.type for y in on_gpu] == ["cuda"] * len(on_gpu)
    assert ts.ones_like(x, device="cpu").is_cpu
    assert repr(x) == "tensor([[1., 2.]], device='cuda')"
    assert x.tolist() == x.cpu().numpy().tolist() == x.numpy(force=True).tolist() == [[1, 2]]
    for share in (x.numpy, lambda: np.from_dlpack(x), lambda: memoryview(x)):
        with pytest.raises(TypeError, match="call cpu"):
            share()


@needs_gpu
def test_training_matches_the_cpu_and_resumes_from_a_file(tmp_path):
    def train(device):
        ts.manual_seed(0)
        model = nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Dropout(), nn.Linear(32, 3))
        adam = ts.optim.Adam(model.to(device, ts.float64).parameters())

        @ts.compile
        def step(x, y):
            adam.zero_grad()
            F.cross_entropy(model(x), y).backward()
            adam.step()

        for _ in range(3):
            for _ in range(4):
                x = ts.randn(16, 6, dtype=ts.float64, device=device)
                step(x, x[:, :3].argmax(1))
            ts.save([model.state_dict(), adam.state_dict()], tmp_path / "state")
            step(x, x[:, :3].argmin(1))
            weights, moments = ts.load(tmp_path / "state")
            model.load_state_dict(weights)
            adam.load_state_dict(moments)
        assert model.float()[0].weight.device == ts.device(device)
        return model.cpu()[0].weight.detach().numpy()

    np.testing.assert_allclose(train("cuda"), train("cpu"), rtol=1e-6)
