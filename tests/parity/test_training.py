"""Optimisers, schedules and whole training runs, step by step, eager and compiled."""

import networks
import numpy as np
import pytest
import torch
from harness import Input, assert_same, source

import tensel

modes = pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])

OPTIMIZERS = [
    "SGD(p, lr=0.1)",
    "SGD(p, 0.1, momentum=0.9, dampening=0.2, weight_decay=0.05)",
    "SGD(p, 0.1, momentum=0.8, nesterov=True, maximize=True)",
    "Adam(p)",
    "Adam(p, 0.05, (0.7, 0.9), 1e-3, 0.1, amsgrad=True)",
    "Adam(p, 0.05, maximize=True, fused=True)",
    "AdamW(p, 0.05)",
    "AdamW(p, lr=0.05, weight_decay=0.3, amsgrad=True)",
    "AdamW([{'params': p[:1], 'lr': 0.2, 'weight_decay': 0}, {'params': p[1:]}], betas=(0.5, 0.6))",
    "RMSprop(p)",
    "RMSprop(p, 0.03, alpha=0.8, eps=1e-3, weight_decay=0.1, momentum=0.7, centered=True)",
    "RMSprop(p, maximize=True)",
]

SCHEDULES = [
    "S.StepLR(o, 3, gamma=0.5)",
    "S.MultiStepLR(o, [2, 2, 7], 0.3)",
    "S.ExponentialLR(o, 0.9)",
    "S.CosineAnnealingLR(o, T_max=5, eta_min=0.01)",
    "S.LinearLR(o, 0.1, 0.8, total_iters=4)",
    "S.ConstantLR(o, 0.25, 3)",
    "S.LambdaLR(o, lambda epoch: 1 / (1 + epoch))",
    "S.LambdaLR(o, [lambda epoch: 0.9**epoch, lambda epoch: min(1, epoch / 4)])",
    "S.SequentialLR(o, [S.LinearLR(o, 0.1, total_iters=3), S.CosineAnnealingLR(o, 8)], [3])",
]


class Problem:
    """Three parameters, one of which gets a gradient only now and then."""

    def __init__(self, lib, optimizer, dtype="float64"):
        shapes = [(5, 7), (), (33,)]
        self.params = [lib.nn.Parameter(Input(shape, dtype).make(lib)) for shape in shapes]
        self.optimizer = source(f"T.optim.{optimizer}", p=self.params)(lib)

    def step(self, use_all):
        self.optimizer.zero_grad()
        sum(p.sin().sum() for p in self.params[: 3 if use_all else 2]).backward()
        self.optimizer.step()


def maybe_compile(function, compiled):
    return tensel.compile(function) if compiled else function


@modes
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizer(optimizer, dtype, compiled):
    theirs, ours = Problem(torch, optimizer, dtype), Problem(tensel, optimizer, dtype)
    step = maybe_compile(ours.step, compiled)
    for i in range(12):
        for problem in theirs, ours:
            problem.optimizer.param_groups[0]["lr"] *= 0.9
            if i == 8:
                problem.optimizer.param_groups[-1]["weight_decay"] = 0.02
        theirs.step(i % 3 == 1)
        step(i % 3 == 1)
        assert_same(ours.params, theirs.params, f"step {i}")


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizer_continues_from_pytorch_and_back(optimizer):
    reference, theirs, ours = (Problem(lib, optimizer) for lib in (torch, torch, tensel))
    for problem in reference, theirs:
        for _ in range(3):
            problem.step(True)
    ours.optimizer.load_state_dict(theirs.optimizer.state_dict())
    for mine, other in zip(ours.params, theirs.params, strict=True):
        mine.data.copy_(tensel.from_dlpack(other.detach()))
    for problem in reference, ours:
        problem.step(True)
    assert_same(ours.params, reference.params)

    state, expected = ours.optimizer.state_dict(), reference.optimizer.state_dict()
    assert state["state"].keys() == expected["state"].keys()
    for number, entries in expected["state"].items():
        for name, value in entries.items():
            np.testing.assert_allclose(state["state"][number][name].numpy(), value.numpy(), 1e-10)
    assert state["param_groups"] == expected["param_groups"]


@modes
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedule(schedule, compiled):
    def run(lib):
        problem = Problem(lib, "SGD([{'params': p[:1], 'lr': 0.5}, {'params': p[1:]}], lr=0.1)")
        scheduler = source(schedule, S=lib.optim.lr_scheduler, o=problem.optimizer)(lib)

        def step():
            problem.step(True)
            scheduler.step()

        step = maybe_compile(step, compiled and lib is tensel)
        rates = [scheduler.get_last_lr()]
        for _ in range(13):
            step()
            rates.append([group["lr"] for group in problem.optimizer.param_groups])
        assert scheduler.last_epoch == 13
        return rates, problem.params

    (rates, params), (expected_rates, expected_params) = run(tensel), run(torch)
    np.testing.assert_allclose(rates, expected_rates, 1e-10, 1e-15)
    assert_same(params, expected_params)


def custom_training(lib, compiled):
    class SignDescent(lib.optim.Optimizer):
        def __init__(self, params):
            super().__init__(params, {"lr": 0.1})

        @lib.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    state = self.state[p]
                    if not state:
                        state.update(count=0, average=lib.zeros_like(p))
                    state["count"] += 1
                    state["average"].lerp_(p.grad, 1 / state["count"])
                    p.add_(state["average"].sign(), alpha=-group["lr"])

    class Harmonic(lib.optim.lr_scheduler.LRScheduler):
        def get_lr(self):
            return [rate / (1 + self.last_epoch) for rate in self.base_lrs]

    problem = Problem(lib, "SGD(p)")
    problem.optimizer = SignDescent(problem.params)
    schedulers = Harmonic(problem.optimizer), lib.optim.lr_scheduler.StepLR(problem.optimizer, 2)
    step = maybe_compile(problem.step, compiled)
    for i in range(8):
        step(True)
        schedulers[i // 4].step()
    return problem.params


@modes
def test_optimizer_and_schedule_written_in_python(compiled):
    assert_same(custom_training(tensel, compiled), custom_training(torch, False))


def images(rng, count):
    return rng.standard_normal((count, 3, 40, 40)), rng.integers(0, 5, count)


def sentences(rng, count):
    tokens = rng.integers(0, 11, (count, 8))
    return tokens[:, :-1].copy(), tokens[:, 1:].copy()


MODELS = {
    "resnet": (lambda lib: networks.resnet(lib, (4, 6, 8), 5), images),
    "gpt": (lambda lib: networks.gpt2(lib, 11, 8, 16, 2, 2), sentences),
    "tagger": (networks.tagger, sentences),
}


def train(lib, model, batches, compiled):
    """Yields what each step gave and left, while the run changes all that it may."""
    first, *others = model.parameters()
    groups = [
        {"params": [first, *(p for p in others if p.dim() >= 2)], "weight_decay": 0.1},
        {"params": [p for p in others if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimizer = lib.optim.AdamW(groups, lr=3e-3, betas=(0.9, 0.95), eps=1e-4)
    scheduler = lib.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20)

    def step(x, y, *, update):
        logits = model(x)
        loss = lib.nn.functional.cross_entropy(logits.view(-1, logits.size(-1)), y.view(-1))
        (loss / 2).backward()
        if not update:
            return {"loss": loss.detach()}
        norm = lib.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        lib.nn.utils.clip_grad_value_(model.parameters(), 0.05)
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        return {"loss": loss.detach(), "norm": norm}

    step = maybe_compile(step, compiled)
    predict = maybe_compile(model, compiled)
    for i, batch in enumerate(batches):
        x, y = map(lib.from_numpy, batch)
        model.train(i not in (6, 7))
        first.requires_grad = i not in (8, 9)
        if i == 10:
            optimizer.param_groups[1]["lr"] = 0.02
        yield step(x, y, update=i % 2 == 1)
        if i % 2 == 1:
            scheduler.step()
        with lib.inference_mode():
            yield predict.eval()(x)
        yield model.state_dict()


@modes
@pytest.mark.parametrize(("dtype", "scale"), [("float64", 100), ("float32", 50)])
@pytest.mark.parametrize("name", MODELS)
def test_training_run(name, dtype, scale, compiled):
    build, make_batch = MODELS[name]
    rng = np.random.default_rng(0)
    batches = [make_batch(rng, 3 if i == 5 else 4) for i in range(14)]
    batches = [(x.astype(dtype) if x.dtype.kind == "f" else x, y) for x, y in batches]
    torch.manual_seed(0)
    theirs, ours = (build(lib).to(getattr(lib, dtype)) for lib in (torch, tensel))
    ours.load_state_dict(theirs.state_dict())
    assert [*dict(ours.named_parameters())] == [*dict(theirs.named_parameters())]
    assert [*dict(ours.named_modules())] == [*dict(theirs.named_modules())]

    runs = train(tensel, ours, batches, compiled), train(torch, theirs, batches, False)
    for i, (actual, expected) in enumerate(zip(*runs, strict=True)):
        assert_same(actual, expected, f"step {i // 3}", scale)


@pytest.mark.parametrize(
    "call",
    ["xavier_uniform_(x, 2)", "xavier_normal_(x)", "kaiming_uniform_(x, a=5**0.5)",
     "kaiming_normal_(x, mode='fan_out', nonlinearity='relu')", "uniform_(x, -1, 3)",
     "normal_(x, 1, std=0.02)", "constant_(x, 3)", "ones_(x)", "zeros_(x)",
     "xavier_normal_(x, nn.init.calculate_gain('leaky_relu', 0.2))"],
)  # fmt: skip
def test_initialisation_has_pytorchs_distribution(call):
    def quantiles(lib):
        lib.manual_seed(0)
        x = source(f"nn.init.{call}")(lib, lib.empty(60, 200, 3, 3))
        return np.quantile(x.numpy(), [0.01, 0.2, 0.5, 0.8, 0.99])

    expected = quantiles(torch)
    np.testing.assert_allclose(quantiles(tensel), expected, 0, 0.02 * np.ptp(expected))
