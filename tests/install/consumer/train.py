"""Learns XOR and prints the four predictions."""

import tensel
from tensel import nn

inputs = tensel.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
targets = tensel.tensor([0, 1, 1, 0])
net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
adam = tensel.optim.Adam(net.parameters(), lr=0.05)


@tensel.compile
def step(x, y):
    adam.zero_grad()
    nn.functional.cross_entropy(net(x), y).backward()
    adam.step()


for _ in range(200):
    step(inputs, targets)
print(*net(inputs).argmax(1).numpy())
