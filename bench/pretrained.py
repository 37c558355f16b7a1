"""The pretrained workloads in a worker. A case is `@pretrained NAME FILE`."""

import time
import timeit
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .cases import CHECKED_OUTPUTS
from .engine import LIBRARY, Case, from_numpy, lib
from .inference import Runner, load
from .worker import time_steps

SENTENCES = 64
PROMPT_TOKENS = 16
NEW_TOKENS = 48


def stream_case(run_stream: Callable[[], np.ndarray]) -> Case:
    """The first pass, in which every shape is new, is the warm-up."""
    start = time.perf_counter()
    last = run_stream()
    cold = time.perf_counter() - start
    return Case(timeit.Timer(run_stream).timeit, last.ravel()[-CHECKED_OUTPUTS:].tolist(), cold)


def embed_sentences(run: Runner) -> Case:
    generator = np.random.default_rng(0)

    def sentence(length: int) -> dict[str, np.ndarray]:
        return {
            "input_ids": generator.integers(1000, 20000, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }

    run(sentence(3))
    lengths = np.exp(generator.uniform(np.log(4), np.log(128), SENTENCES)).round()
    stream = [sentence(int(length)) for length in lengths]
    return stream_case(lambda: np.concatenate([run(inputs)[0][0, -1, :15] for inputs in stream]))


def decode(run: Runner) -> Case:
    names = [f"past{i}" for i in range(12)]
    empty = dict.fromkeys(names, np.zeros((1, 12, 0, 64), np.float32))
    prompt = np.random.default_rng(0).integers(1000, 20000, (1, PROMPT_TOKENS))

    def generate() -> np.ndarray:
        inputs = empty | {"tokens": prompt}
        for _ in range(NEW_TOKENS):
            logits, *present = run(inputs)
            inputs = dict(zip(names, present, strict=True)) | {"tokens": logits[:, -1:].argmax(2)}
        return logits

    run(empty | {"tokens": prompt[:, :3]})
    return stream_case(generate)


def fine_tune(name: str, path: Path) -> Case:
    generator = np.random.default_rng(0)
    model: Any
    x: np.ndarray
    if LIBRARY == "tensel":
        model = import_module("tensel.onnx").load(path)
    else:
        models = import_module("bench.pretrained_models")
        model = models.MiniLM() if name == "minilm" else models.resnet18()
    if name == "minilm":
        x = generator.integers(1000, 20000, (8, 32))
        mask = from_numpy((np.arange(32) < generator.integers(8, 33, (8, 1))).astype(np.int64))
        types = from_numpy(np.zeros_like(x))

        def logits_of(x: Any) -> Any:
            return model(x, mask, types)[:, 0]
    else:
        x = generator.standard_normal((8, 3, 96, 96), np.float32)
        logits_of = model
    adam = lib.optim.Adam(
        model.parameters(), 1e-5, **({"fused": True} if LIBRARY == "torch" else {})
    )

    def step(x: Any, y: Any) -> Any:
        adam.zero_grad()
        loss = lib.nn.functional.cross_entropy(logits_of(x), y)
        loss.backward()
        adam.step()
        return loss.detach()

    batch = from_numpy(x), from_numpy(generator.integers(384, size=8))
    return time_steps(lib.compile(step) if LIBRARY == "tensel" else step, [batch])


def prepare(text: str, _: Path) -> Case:
    name, file = text.split(" ", 1)
    if name.startswith("tune-"):
        return fine_tune(name.removeprefix("tune-"), Path(file))
    return {"minilm": embed_sentences, "distilgpt2": decode}[name](load(Path(file)))
