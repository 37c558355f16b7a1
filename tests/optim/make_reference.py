"""Prints reference.inc: what PyTorch gives for the cases of the tests beside it, in their order."""

import torch
from torch import optim
from torch.optim import lr_scheduler as lr

torch.set_default_dtype(torch.float64)

OPTIMIZERS = [
    lambda p: optim.SGD(p, 0.1),
    lambda p: optim.SGD(p, 0.1, 0.9, 0.25, 0.1),
    lambda p: optim.SGD(p, 0.1, 0.9, nesterov=True, maximize=True),
    lambda p: optim.Adam(p),
    lambda p: optim.Adam(p, 0.1, (0.0, 0.5), 0.01, 0.1, True),
    lambda p: optim.AdamW(p, 0.1),
    lambda p: optim.AdamW([{"params": p[:1], "weight_decay": 0}, {"params": p[1:], "lr": 0.1}]),
    lambda p: optim.RMSprop(p),
    lambda p: optim.RMSprop(p, 0.1, 0.9, 0.01, 0.1, 0.5, True),
]
SCHEDULES = [
    lambda o: lr.StepLR(o, 3, 0.5),
    lambda o: lr.MultiStepLR(o, [0, 4, 4, 2], 0.5),
    lambda o: lr.ExponentialLR(o, 0.9),
    lambda o: lr.CosineAnnealingLR(o, 3, 0.1),
    lambda o: lr.LinearLR(o),
    lambda o: lr.LinearLR(o, 1, 0, 4),
    lambda o: lr.ConstantLR(o, 0.25, 3),
    lambda o: lr.LambdaLR(o, lambda epoch: 1 / (1 + epoch)),
    lambda o: lr.SequentialLR(
        o,
        [lr.LinearLR(o, 0.1, 1, 3), lr.CosineAnnealingLR(o, 4, 0.1), lr.ExponentialLR(o, 0.5)],
        [3, 8],
    ),
]


def parameter_sums(make):
    """The last parameter has a gradient on odd steps only."""
    params = [torch.tensor(x, requires_grad=True) for x in ([1.0, -2.0], 0.5, [[3.0], [0.25]])]
    optimizer = make(params)
    for step in range(8):
        optimizer.zero_grad()
        sum(torch.sin(p * (step + 1)).sum() for p in params[: 2 + step % 2]).backward()
        optimizer.step()
        yield sum(p.sum().item() for p in params)


def rates(make):
    """The rate is changed by hand before the seventh step."""
    optimizer = optim.SGD([torch.zeros(1)], 2.0)
    schedule = make(optimizer)
    for epoch in range(12):
        yield optimizer.param_groups[0]["lr"]
        if epoch == 6:
            optimizer.param_groups[0]["lr"] = 0.75
        optimizer.step()
        schedule.step()


def table(name, rows):
    print(f"inline const std::vector<std::vector<double>> {name} = {{")
    for row in rows:
        print("    {" + ", ".join(f"{value:.14g}" for value in row) + "},")
    print("};")


print(f"// Written by make_reference.py with PyTorch {torch.__version__}.")
table("kParameterSums", map(parameter_sums, OPTIMIZERS))
table("kRates", map(rates, SCHEDULES))
