"""Optimisers, schedules, loaders and checkpoints."""

import copy
import pickle

import numpy as np
import pytest

import tensel as ts
from tensel import nn
from tensel.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR, StepLR
from tensel.utils.data import DataLoader, Dataset, TensorDataset, random_split


class Run:
    def __init__(self, seed):
        ts.manual_seed(0)
        x = ts.randn(40, 4)
        self.loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), 16, shuffle=True)
        ts.manual_seed(seed)
        self.model = nn.Sequential(
            nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2)
        )
        self.optimizer = ts.optim.AdamW(self.model.parameters(), lr=0.05)
        phases = [
            LinearLR(self.optimizer, 0.1, total_iters=2),
            CosineAnnealingLR(self.optimizer, 9),
        ]
        self.scheduler = SequentialLR(self.optimizer, phases, [2])

    def step(self, x, y):
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(x), y)
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()
        return loss.detach()

    def train(self, count, step=None):
        losses = []
        while True:
            for x, y in self.loader:
                losses.append((step or self.step)(x, y).item())
                if len(losses) == count:
                    return losses


def test_xor_is_learned():
    x, y = ts.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), ts.tensor([0, 1, 1, 0])
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))
    optimizer = ts.optim.Adam(model.parameters(), lr=0.05)

    def closure():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        return loss

    with ts.no_grad():
        losses = [optimizer.step(closure).item() for _ in range(150)]
    assert losses[-1] < 0.01
    assert ts.equal(model(x).argmax(1), y)


@pytest.mark.parametrize("compiled", [False, True])
def test_resuming_from_a_checkpoint_is_bit_identical(tmp_path, compiled):
    first, second = Run(1), Run(2)
    steps = [ts.compile(run.step) if compiled else run.step for run in (first, second)]
    second.train(2, steps[1])
    first.train(4, steps[0])
    ts.checkpoint.save({**vars(first), "epoch": 1, "best": 0.1}, tmp_path / "run")
    parts = {**vars(first), "epoch": 0, "best": 0.0}
    ts.checkpoint.load(parts, tmp_path / "run")
    expected = first.train(6, steps[0])

    parts = {**vars(second), "epoch": 0, "best": 0.0}
    ts.checkpoint.load(parts, tmp_path / "run")
    assert (parts["epoch"], parts["best"]) == (1, 0.1)
    assert second.train(6, steps[1]) == expected


def test_a_checkpoint_within_a_pass_goes_on_with_it(tmp_path):
    loaders = [DataLoader(list(range(10)), 3, shuffle=True) for _ in range(2)]
    batches = iter(loaders[0])
    next(batches)
    ts.checkpoint.save({"loader": loaders[0]}, tmp_path / "run")
    rest = [batch.tolist() for batch in batches]
    ts.checkpoint.load({"loader": loaders[1]}, tmp_path / "run")
    assert [batch.tolist() for batch in loaders[1]] == rest


def test_resuming_from_state_dicts_is_bit_identical(tmp_path):
    first, second = Run(1), Run(2)
    names = "model", "optimizer", "scheduler"
    first.train(3)
    state = {name: getattr(first, name).state_dict() for name in names}
    ts.save(state | {"random": ts.get_rng_state()}, tmp_path / "run")
    expected = first.train(6)

    state = ts.load(tmp_path / "run", map_location="cpu")
    for name in names:
        getattr(second, name).load_state_dict(state[name])
    ts.set_rng_state(state["random"])
    assert second.train(6) == expected


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_whole_run_can_be_copied(clone):
    run = Run(1)
    run.train(3)
    twin, state = clone(run), ts.get_rng_state()
    expected = run.train(6)
    ts.set_rng_state(state)
    assert twin.train(6) == expected


def test_groups_are_live_dicts():
    a, b = nn.Parameter(ts.zeros(1)), nn.Parameter(ts.zeros(1))
    optimizer = ts.optim.Adam([{"params": a, "name": "first"}], lr=0.5)
    optimizer.add_param_group({"params": [b], "lr": 0.25})
    first, second = optimizer.param_groups
    first["betas"] = (0.5, 0.75)
    second["lr"] = ts.tensor(2.0)
    assert (first["name"], first["betas"], first["amsgrad"]) == ("first", (0.5, 0.75), False)
    assert first["params"][0] is a
    assert optimizer.state[a] == {}

    (a + b).backward()
    optimizer.step()
    assert (a.item(), b.item()) == pytest.approx((-0.5, -2))
    assert optimizer.state[a]["exp_avg"].item() == 0.5
    optimizer.state[a]["exp_avg"] = ts.zeros(1)
    assert optimizer.state_dict()["state"][0]["exp_avg"].item() == 0
    StepLR(optimizer, 1).step()
    assert (second["initial_lr"], second["lr"]) == pytest.approx((2, 0.2))

    with pytest.raises(ValueError, match="-1"):
        first["lr"] = -1
    with pytest.raises(ValueError, match="fixed"):
        first["params"] = [b]
    with pytest.raises(ValueError, match="only once"):
        optimizer.add_param_group({"params": [a]})
    assert len(optimizer.param_groups) == 2


def test_changes_that_would_not_reach_the_update_are_refused():
    optimizer = ts.optim.SGD([ts.ones(1)])
    with pytest.raises(AttributeError):
        optimizer.state.clear()
    with pytest.raises(AttributeError, match="fixed"):
        StepLR(optimizer, 1).gamma = 0.5
    with pytest.raises(TypeError, match="get_lr"):
        type("Mine", (StepLR,), {"get_lr": lambda self: [1.0]})
    optimizer.param_groups.append({"params": [ts.ones(1)]})
    with pytest.raises(ValueError, match="add_param_group"):
        optimizer.step()


def test_a_state_that_does_not_fit_changes_nothing():
    run = Run(1)
    run.train(1)
    before = copy.deepcopy(run.optimizer.state_dict())
    state = copy.deepcopy(before)
    state["param_groups"][0]["lr"] = 9.0
    state["state"][1]["exp_avg"] = ts.zeros(3)
    with pytest.raises(ValueError, match="exp_avg"):
        run.optimizer.load_state_dict(state)
    with pytest.raises(ValueError, match="parameters"):
        ts.optim.AdamW([ts.ones(1)]).load_state_dict(before)
    assert run.optimizer.state_dict()["param_groups"] == before["param_groups"]


def test_loaders():
    class Squares(Dataset):
        def __len__(self):
            return 7

        def __getitem__(self, i):
            return {"x": np.full(2, i, "f"), "pair": (i * i, str(i))}

    batches = list(DataLoader(Squares(), batch_size=3))
    assert [len(batch["x"]) for batch in batches] == [3, 3, 1]
    assert (batches[1]["pair"][0].tolist(), batches[1]["pair"][1]) == ([9, 16, 25], ("3", "4", "5"))
    assert list(DataLoader(range(5), 2, collate_fn=sum, drop_last=True)) == [1, 5]

    loader = DataLoader(TensorDataset(ts.arange(20)), 8, shuffle=True)
    passes = [
        [i for (x,) in loader if len(list(loader)) == 3 for i in x.tolist()] for _ in range(2)
    ]
    assert passes[0] != passes[1]
    assert sorted(passes[0]) == sorted(passes[1]) == list(range(20))

    orders = [
        list(
            DataLoader(range(9), 9, True, collate_fn=list, generator=ts.Generator().manual_seed(3))
        )
        for _ in range(2)
    ]
    assert orders[0] == orders[1]
    parts = random_split(range(11), [0.8, 0.2])
    assert [len(part) for part in parts] == [9, 2]
    assert sorted([*parts[0], *parts[1]]) == list(range(11))
