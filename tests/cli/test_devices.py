"""--device, with or without a GPU."""

import numpy as np
import pytest

from tensel import cuda

TRAIN = "train shop.csv --target sold --epochs 30"


@pytest.mark.skipif(cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named(tensel, shop):
    assert "cuda: " in tensel.error(f"{TRAIN} --device cuda")
    assert "cpu,cuda" in tensel.error(f"{TRAIN} --device tpu", code=2)


@pytest.mark.skipif(not cuda.is_available(), reason="there is no GPU")
def test_the_gpu_trains_and_predicts_like_the_cpu(tensel, shop):
    def chances(model, device):
        rows = tensel.predict(f"{model}.onnx shop.csv --device {device}")
        return [float(row["probability_yes"]) for row in rows]

    for device in ("cpu", "cuda"):
        progress = tensel(f"{TRAIN} --out {device}.onnx --device {device}").stderr
        assert ("using cuda" in progress) == (device == "cuda")
    np.testing.assert_allclose(chances("cuda", "cpu"), chances("cpu", "cpu"), atol=1e-2)
    np.testing.assert_allclose(chances("cuda", "cuda"), chances("cuda", "cpu"), atol=1e-5)
    assert tensel.json("bench cuda.onnx --seconds 0.05 --device cuda")
