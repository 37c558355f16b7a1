import collections
import copy
import dataclasses
import gc
import math
import pickle
import weakref

import numpy as np
import pytest

import tensel as ts
from tensel import nn

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Batch:
    values: ts.Tensor
    scale: float


def vector(*values):
    return ts.tensor(values, dtype=ts.float32)


def test_nested_and_keyword_arguments_and_results():
    @ts.compile
    def combine(pair, *, batch, extras):
        """Its own docstring."""
        total = pair.first + pair.second[0] + batch.values * batch.scale + extras["shift"]
        return {
            "sum": [total, None],
            "pair": Pair(total * 2, total.shape),
            "batch": Batch(total, 1),
        }

    for value in 1, 2, 3:
        x = vector(value)
        result = combine(Pair(x, [x]), batch=Batch(x, 10), extras={"shift": x})
        assert (result["sum"][0].item(), result["sum"][1]) == (13 * value, None)
        assert (result["pair"].first.item(), result["pair"].second) == (26 * value, (1,))
        assert type(result["pair"].second) is ts.Size
        assert result["batch"].values.item() == 13 * value
    assert combine.trace_count() == 1
    assert (combine.__name__, combine.__doc__) == ("combine", "Its own docstring.")


def test_constants_that_compare_equal_get_their_own_plans():
    scale = ts.compile(lambda x, factor: x * factor)
    x = ts.tensor([True])
    for _ in range(2):
        assert [scale(x, k).dtype for k in (1, 1.0, True)] == [ts.int64, ts.float32, ts.bool]
        assert [math.copysign(1, scale(x, k).item()) for k in (0.0, -0.0)] == [1, -1]
        assert math.isnan(scale(x, float("nan")).item())
    assert scale.trace_count() == 6


def test_the_nesting_of_results_may_depend_on_shapes():
    rows = ts.compile(lambda x: x.unbind() if len(x) > 1 else len(x))
    for _ in range(2):
        assert (len(rows(ts.ones(3))), rows(ts.ones(1)), len(rows(ts.ones(2)))) == (3, 1, 2)


def test_the_least_recently_used_combination_is_dropped():
    add = ts.compile(max_plans=2)(lambda x, k: x + k)
    for k in 1, 2, 1, 3, 1, 2:
        assert add(vector(0), k).item() == k
    assert add.trace_count() == 4


@pytest.mark.parametrize(
    ("function", "argument", "error", "message"),
    [
        (lambda x: x.item(), vector(1), ts.TraceError, "item"),
        (lambda x: x.numpy(), vector(1), ts.TraceError, "compiled"),
        (lambda x: x if x > 0 else -x, vector(1), ts.TraceError, "compiled"),
        (lambda x: x.append(x[0] * 2), [vector(1)], ts.TraceError, "changed a list"),
        (lambda x: x.update(a=x["a"] + 1), {"a": vector(1)}, ts.TraceError, "changed a list"),
        (lambda x: iter([x]), vector(1), ts.TraceError, "got list_iterator"),
        (lambda x: x, np.ones(2), TypeError, "hashable"),
        (lambda x: 1 / 0, vector(1), ZeroDivisionError, "division"),
    ],
)
def test_what_a_plan_cannot_repeat_is_an_error(function, argument, error, message):
    with pytest.raises(error, match=message):
        ts.compile(function)(argument)
    assert gc.isenabled()
    assert not ts.is_tracing()


def test_arguments_that_contain_themselves_are_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="nested"):
        ts.compile(len)(loop)


def test_garbage_cycles_do_not_spoil_the_plan():
    @ts.compile
    def double(x):
        cycle = [x * 2]
        cycle.append(cycle)
        return cycle[0] + 0

    assert [double(vector(i)).item() for i in range(3)] == [0, 2, 4]
    assert double.trace_count() == 1


def test_tensors_that_escape_have_their_values():
    seen = []
    record = ts.compile(lambda x: seen.append(x * 2))
    for i in range(3):
        record(vector(i))
    assert [x.item() for x in seen] == [0, 2, 4]


def test_methods_and_collection():
    class Model(nn.Module):
        def __init__(self, gain):
            super().__init__()
            self.gain = nn.Parameter(vector(gain))
            self.twice = ts.compile(lambda x: self(self(x)))

        @ts.compile
        def forward(self, x):
            return x * self.gain

    class Trainer:
        def __init__(self):
            self.step = ts.compile(self.run)

        def run(self, x):
            return x + 1

    assert [Model(gain).twice(vector(1)).item() for gain in (2, 3)] == [4, 9]
    trainer = Trainer()
    assert copy.deepcopy(trainer).step(vector(1)).item() == trainer.step(vector(1)).item() == 2
    alive = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert alive() is None


def test_a_compiled_module_is_the_same_model():
    model = nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5))
    compiled, x = ts.compile(model), ts.randn(8, 3)
    assert list(compiled.state_dict()) == ["0.weight", "0.bias"]
    assert next(compiled.parameters()) is model[0].weight
    assert not ts.equal(compiled(x), compiled(x))
    compiled.eval()
    assert not model[1].training
    compiled(x).sum().backward()
    assert ts.allclose(model[0].weight.grad, x.sum(0).expand(4, 3), atol=1e-5)
    assert ts.allclose(pickle.loads(pickle.dumps(compiled))(x), model(x), atol=1e-6)
    assert compiled.trace_count() == 2


CHANGES = {
    "attribute": lambda m: setattr(m, "gain", 3.0),
    "child": lambda m: m.body.__setitem__(1, nn.Tanh()),
    "appended": lambda m: m.body.append(nn.Sigmoid()),
    "parameter": lambda m: setattr(m.body[0], "weight", nn.Parameter(ts.randn(3, 3))),
    "uncalled module": lambda m: setattr(m.table, "weight", nn.Parameter(ts.randn(1, 3))),
    "option": lambda m: setattr(m.body[1], "negative_slope", 0.5),
    "data": lambda m: setattr(m.body[0].bias, "data", ts.randn(3)),
    "loaded": lambda m: m.load_state_dict({k: -v for k, v in m.state_dict().items()}),
    "hook": lambda m: m.body.register_forward_hook(lambda module, args, output: -output),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changes_to_a_module_reach_its_compiled_form(change):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(3, 3), nn.LeakyReLU())
            self.table = nn.Embedding(1, 3)
            self.gain = 2.0

        def forward(self, x):
            return self.body(x) * self.gain + self.table.weight

    model, x = Model(), ts.randn(9, 3)
    compiled = ts.compile(model)
    before = compiled(x)
    CHANGES[change](model)
    assert not ts.allclose(model(x), before)
    for _ in range(2):
        assert ts.allclose(compiled(x), model(x), atol=1e-6)
    assert compiled.trace_count() <= 2


def test_a_counter_in_forward_counts():
    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * self.calls

    compiled = ts.compile(Counting())
    assert [compiled(vector(1)).item() for _ in range(4)] == [1, 2, 3, 4]


@pytest.mark.parametrize("optimize", [False, True])
def test_a_training_step_keeps_one_plan_while_the_rate_changes(optimize):
    def train(wrap):
        ts.manual_seed(1)
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3))
        optimizer = ts.optim.SGD(model.parameters(), momentum=0.9)

        @wrap
        def step(x, y):
            optimizer.zero_grad()
            loss = nn.CrossEntropyLoss()(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        losses = []
        for i in range(8):
            optimizer.param_groups[0]["lr"] = 0.1 / (1 + i)
            losses.append(step(ts.randn(16, 4), ts.randint(3, (16,))).item())
        return step, losses

    step, losses = train(ts.compile(optimize=optimize))
    np.testing.assert_allclose(losses, train(lambda f: f)[1], 1e-4)
    assert step.trace_count() <= 2


def test_an_update_written_by_hand():
    weight = vector(8).requires_grad_()

    @ts.compile
    def step():
        (weight * weight).sum().backward()
        weight.data -= 0.25 * weight.grad
        weight.grad.zero_()

    for expected in 4, 2, 1, 0.5:
        step()
        assert weight.item() == expected


def test_settings_select_plans():
    power = ts.Setting(2)
    function = ts.compile(lambda x: x ** power.get())
    for value in 2, 3, 2, 3:
        power.set(value)
        assert function(vector(2)).item() == 2**value
    assert function.trace_count() == 2


def test_inspection():
    weight = ts.randn(8, 8)
    function = ts.compile(lambda x: ts.relu(x @ weight + 1))
    with pytest.raises(ValueError, match="not been called"):
        function.plan()
    function(weight)
    with ts.Profiler() as profile:
        for _ in range(3):
            function(weight)
    plan = function.plan()
    assert plan.kernel_count() == len(profile.rows) == 1
    assert (profile.rows[0].calls, profile.rows[0].flops) == (3, 3 * 2 * 8**3)
    assert "matmul" in str(plan).lower()
    assert "matmul" in str(profile).lower()
    assert plan.to_dot().startswith("digraph")
    assert ts.fuse(lambda: (weight * 2 - weight).sum()).item() == pytest.approx(weight.sum().item())
