import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import tensel as ts
from tensel import nn

clones = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["deepcopy", "pickle"]
)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.parts = nn.ModuleDict({"norm": nn.BatchNorm1d(4), "gru": nn.GRU(4, 4)})
        self.attention = nn.MultiheadAttention(4, 2)
        self.gains = nn.ParameterList([ts.ones(4)])
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embedding.weight
        self.register_buffer("shift", ts.ones(4))
        self.register_buffer("cache", ts.zeros(1), persistent=False)
        self.activation = nn.functional.relu

    def forward(self, tokens):
        x, _ = self.parts["gru"](self.parts.norm(self.embedding(tokens)))
        x, _ = self.attention(x, x, x)
        return self.head(self.activation(x * self.gains[0] + self.shift))


TOKENS = ts.tensor([0, 3, 4, 1])


def names(pairs):
    return [name for name, _ in pairs]


def test_attributes_register_themselves():
    model = Model()
    assert names(model.named_children()) == ["embedding", "parts", "attention", "gains", "head"]
    assert names(model.named_buffers(recurse=False)) == ["shift", "cache"]
    assert "head.weight" not in names(model.named_parameters())
    assert {"head.weight", "shift", "gains.0", "attention.out_proj.bias"} < {*model.state_dict()}
    assert "cache" not in model.state_dict()
    assert model.get_parameter("parts.norm.bias") is model.parts["norm"].bias
    assert model.get_buffer("shift") is model.shift
    assert model.head.bias is None

    model.shift = ts.zeros(4)
    del model.attention
    model.parts._modules["gru"] = nn.Identity()
    assert model.state_dict()["shift"].tolist() == [0] * 4
    assert not any("attention" in name or "gru" in name for name in model.state_dict())
    assert isinstance(model.parts.gru, nn.Identity)


def test_misuse_is_reported():
    class Hasty(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"Module.__init__"):
        Hasty()
    with pytest.raises(TypeError, match="must be a Parameter"):
        nn.Linear(1, 1).weight = ts.ones(1, 1)
    with pytest.raises(TypeError, match="must be a Module"):
        nn.Sequential(ts.relu)
    with pytest.raises(KeyError, match="already has"):
        nn.ModuleDict({"train": nn.ReLU()})
    with pytest.raises(TypeError, match="proj_size"):
        nn.LSTM(2, 2, proj_size=1)
    with pytest.raises(ValueError, match="cpu"):
        nn.Linear(1, 1, device="cuda")
    with pytest.raises(ts.Error, match="5"):
        nn.MultiheadAttention(5, 2)


def test_tied_weights_get_both_gradients():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[0].weight = model[1].weight = nn.Parameter(ts.tensor([[3.0]]))
    model(ts.ones(1)).backward()
    assert [p.grad.item() for p in model.parameters()] == [6]


def test_assigned_options_take_effect():
    state = ts.get_rng_state()
    dropout, conv = nn.Dropout(0.5), nn.Conv1d(1, 1, 1, bias=False)
    ts.set_rng_state(state)
    dropout.p = 0
    conv.stride = (2,)
    conv.bias = nn.Parameter(ts.ones(1))
    assert ts.equal(ts.get_rng_state(), state)
    assert conv(dropout(ts.ones(1, 6))).tolist() == [[(conv.weight + 1).item()] * 3]
    with pytest.raises(ValueError, match="2"):
        dropout.p = 2
    assert dropout.p == 0


def test_a_replaced_projection_reaches_attention():
    attention, x = nn.MultiheadAttention(4, 2), ts.randn(3, 4)
    attention(x, x, x)
    attention.out_proj = nn.Linear(4, 4)
    attention.out_proj.weight = nn.Parameter(ts.zeros(4, 4))
    attention.dropout = 0.1
    assert ts.equal(attention(x, x, x)[0], attention.out_proj.bias.expand(3, 4))


def test_containers():
    a, b, c, d = nn.ReLU(), nn.Tanh(), nn.GELU(), nn.SiLU()
    for container in nn.Sequential(a, b), nn.ModuleList([a, b]):
        container.append(c).insert(1, d)
        assert (list(container), container[-1], len(container)) == ([a, d, b, c], c, 4)
        assert (type(container[1:3]), list(container[1:3])) == (type(container), [d, b])
        del container[0]
        container += [container.pop(0)]
        assert list(container.named_children()) == [("0", b), ("1", c), ("2", d)]
        with pytest.raises(IndexError):
            container[3]
    parameters = nn.ParameterDict({"b": ts.ones(1), "a": ts.zeros(1)})
    assert ("a" in parameters, list(parameters)) == (True, ["b", "a"])
    assert parameters.pop("b").requires_grad
    assert names(parameters.named_parameters()) == ["a"]


def test_modes_apply_and_hooks():
    class Frozen(nn.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Frozen(2), nn.Sequential(nn.Dropout(1.0))).train()
    assert [m.training for m in model.modules()] == [True, False, True, True]
    model[1][0].training = False
    with model[1].register_forward_pre_hook(lambda module, args: args[0] * 2):
        assert model(ts.ones(3, 2)).mean().item() == pytest.approx(2, rel=1e-4)
    assert model(ts.ones(3, 2)).mean().item() == pytest.approx(1, rel=1e-4)
    visited = []
    assert model.apply(visited.append) is model
    assert visited == [model[0], model[1][0], model[1], model]


def test_conversion_keeps_the_objects():
    model = Model()
    parameters = list(model.parameters())
    model(TOKENS).sum().backward()
    assert model.to("cpu") is model.double()
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert {p.grad.dtype for p in parameters} == {model(TOKENS).dtype} == {ts.float64}
    assert model.parts.norm.num_batches_tracked.dtype is ts.int64
    assert nn.Linear(1, 1, dtype=ts.float16).weight.dtype is ts.float16
    model.zero_grad(set_to_none=False)
    assert not any(p.grad.any() for p in parameters)
    with pytest.raises(TypeError):
        model.to(ts.int32)


def test_loading_is_strict_and_all_or_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    before = copy.deepcopy(model.state_dict())
    state = {
        "0.weight": ts.zeros(2, 2),
        "0.bias": ts.zeros(3),
        "1.weight": np.eye(2),
        "2.x": ts.ones(1),
    }
    with pytest.raises(RuntimeError) as error:
        model.load_state_dict(state)
    assert all(name in str(error.value) for name in ("0.bias", "1.bias", "2.x"))
    assert all(ts.equal(value, before[name]) for name, value in model.state_dict().items())

    del state["0.bias"]
    assert model.load_state_dict(state, strict=False) == (["0.bias", "1.bias"], ["2.x"])
    assert model[1].weight.tolist() == [[1, 0], [0, 1]]


@clones
def test_copies_of_a_model_are_equal_and_independent(clone):
    model = Model().eval()
    state = ts.get_rng_state()
    twin = clone(model)
    assert ts.equal(ts.get_rng_state(), state)
    expected = model(TOKENS)
    assert ts.equal(twin(TOKENS), expected)
    assert twin.head.weight is twin.embedding.weight

    twin.train()(TOKENS).sum().backward()
    assert all(p.grad is not None for p in twin.parameters())
    assert all(p.grad is None for p in model.parameters())
    assert ts.equal(model(TOKENS), expected)


@clones
def test_losses_with_weights_are_copied(clone):
    loss = nn.CrossEntropyLoss(ts.tensor([1.0, 3.0]), reduction="sum")
    assert clone(loss)(ts.zeros(1, 2), ts.tensor([1])).item() == pytest.approx(3 * np.log(2))


def test_reset_parameters():
    layer = nn.BatchNorm1d(2)
    layer(ts.randn(4, 2))
    nn.init.zeros_(layer.weight)
    layer.reset_parameters()
    assert (layer.weight.tolist(), layer.running_mean.tolist()) == ([1, 1], [0, 0])


def test_a_model_is_freed_without_the_collector():
    gc.disable()
    try:
        model = Model()
        model(TOKENS).sum().backward()
        alive = weakref.ref(model.head.weight)
        del model
        assert alive() is None
    finally:
        gc.enable()


def test_printing():
    model = nn.Sequential(nn.Linear(2, 3), nn.Sequential(nn.ReLU(inplace=True)))
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=2, out_features=3, bias=True)",
        "  (1): Sequential(",
        "    (0): ReLU(inplace=True)",
        "  )",
        ")",
    ]
